"""COPY: values stay values, and the output appears whole or not at all."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import polars as pl
import pytest

import sqlmr

TEXTS = [None, "", "NULL", " x ", "a,b;c", 'say "hi"', "two\nlines", "=1+1", "\\", "#", "é\t", "<r>x</r>"]
TYPED = """SELECT i, i / 8 AS x, i % 2 = 0 AS even, DATE '2024-01-30' + i::INT AS day,
    TIMESTAMP '2024-01-01 01:02:03.5' + to_days(i) AS at, CASE WHEN i > 0 THEN 'n' || i END AS s FROM range(7) t(i)"""
FAILING = "SELECT i % 2 AS k, (CASE WHEN i = 9 THEN 'x' ELSE '1' END)::INT AS n FROM range(10) t(i)"


def tree(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("split_rows", [0, 2])
@pytest.mark.parametrize("name", ["t.parquet", "t.csv", "t.tsv.zst", "t.csv.gz", "t.jsonl", "t.xlsx", "t.arrow"])
def test_round_trip(name, split_rows, con, here):
    con.set("split_rows", split_rows)
    wanted = con.sql(f"{TYPED} ORDER BY i DESC")
    assert con.sql(f"COPY ({TYPED} ORDER BY i DESC) TO '{name}'").row_count == 7
    got = con.sql(f"FROM '{name}'")
    assert (got.columns, got.types, got.fetchall()) == (wanted.columns, wanted.types, wanted.fetchall())
    assert os.listdir() == [name]
    if "jsonl" not in name:
        con.sql(f"COPY ({TYPED} LIMIT 0) TO '{name}'")
        assert (con.sql(f"FROM '{name}'").columns, con.sql(f"FROM '{name}'").row_count) == (wanted.columns, 0)


@pytest.mark.parametrize("columns", ["s", "s, s AS t", "1 AS n, s"])
def test_null_and_the_empty_string_survive_csv(columns, con, oracle, here):
    con.register("t", pl.DataFrame({"s": [*TEXTS, None]}))
    con.sql(f"COPY (SELECT {columns} FROM t) TO 't.csv'")
    wanted = con.sql(f"SELECT {columns} FROM t").fetchall()
    assert con.sql("FROM 't.csv'").fetchall() == wanted
    assert oracle.sql(f"FROM read_csv('{here}/t.csv', allow_quoted_nulls = false, header = true)").fetchall() == wanted


@pytest.mark.parametrize(
    ("query", "name", "options"),
    [
        ("SELECT 1, 2", "t.csv", ""),
        ("SELECT 'x' AS land, 1 AS \"2020\"", "t.xlsx", ""),
        ("FROM (VALUES (' a '), (NULL), ('b')) t(s)", "t.xlsx", ""),
        ("FROM (VALUES ('a, b', ''), ('c, d', 'e,f')) t(\"x, y\", \"z, w\")", "t.csv", ""),
        ("FROM (VALUES ('a', NULL), ('b', 'x'), ('c', 'y')) t(column0, column1)", "t.csv", "header = false"),
        ("SELECT [1.5, NULL] AS l, {'*': {'^a$': 2.25}} AS \"^b$\"", "t.jsonl", ""),
    ],
)
def test_awkward_tables(query, name, options, con, here):
    con.sql(f"COPY ({query}) TO '{name}' {options and f'({options})'}")
    got, wanted = con.sql(f"FROM read_csv('{name}', {options})" if options else f"FROM '{name}'"), con.sql(query)
    assert (got.columns, got.fetchall()) == (wanted.columns, wanted.fetchall())


def test_options(con, here):
    con.sql("CREATE TABLE t AS SELECT 1.50 AS d, NULL AS n, 'NA' AS s, DATE '2024-01-02' AS day, [1] AS l")
    con.sql(
        "COPY t TO 'a' (FORMAT csv, DELIMITER ';', NULL 'NA', HEADER false, DATEFORMAT '%d.%m.%Y', FORCE_QUOTE (d))"
    )
    assert (here / "a").read_text() == '"1.50";NA;"NA";02.01.2024;[1]\n'
    con.sql("COPY t (d, day, l) TO ? (FORMAT json, ARRAY true)", ["b"])
    assert json.loads((here / "b").read_text()) == [{"d": 1.5, "day": "2024-01-02", "l": [1]}]
    con.sql("CREATE TABLE u (code TEXT, d DECIMAL(20,2), n INT DEFAULT 5)")
    (here / "c.csv").write_text("1,123456789012345678.91\n")
    con.sql("COPY u (code, d) FROM 'c.csv' (HEADER false)")
    assert con.sql("SELECT code, d::TEXT, n FROM u").fetchall() == [("1", "123456789012345678.91", 5)]
    for statement, message in [
        ("COPY t TO 'x.parquet' (DELIMITER ',')", 'no option "delimiter"'),
        ("COPY t TO 'x' (PARTITION_BY (dya))", 'Did you mean "day"'),
        ("COPY (SELECT INTERVAL 1 DAY) TO 'x.parquet'", "INTERVAL"),
        ("COPY (SELECT ['nan'::DOUBLE]) TO 'x.jsonl'", "no NaN"),
        ("COPY t TO 'a/x.csv'", "Cannot write"),
        ("COPY t TO '.' (OVERWRITE)", "working folder"),
        ("COPY (SELECT repeat('x', 40000)) TO 'x.xlsx'", "32,767 characters"),
    ]:
        with pytest.raises(sqlmr.Error, match=message):
            con.sql(statement)
    assert sorted(os.listdir()) == ["a", "b", "c.csv"]


def test_text_in_a_workbook_is_never_a_formula(con, here):
    con.register("t", pl.DataFrame({"=A1": ["=1+1", "@x", "http://a.b", "007", "<r>x</r>"], "n": [2**60] * 5}))
    con.sql("COPY t TO 't.xlsx' (SHEET 'Data')")
    cells = [cell for row in openpyxl.load_workbook("t.xlsx")["Data"] for cell in row]
    assert {cell.data_type for cell in cells} == {"s"}
    assert [cell.value for cell in cells[::2]] == ["=A1", "=1+1", "@x", "http://a.b", "007", "<r>x</r>"]
    assert cells[3].value == str(2**60)


@pytest.mark.parametrize("format", ["parquet", "csv", "json", "xlsx"])
def test_a_partition_value_cannot_escape(format, con, here):
    keys = ["../../up", "/abs", "..", "", None, "NULL", "__HIVE_DEFAULT_PARTITION__", "a=b%2F", "é *", "007"]
    con.register("t", pl.DataFrame({"n": range(20), "../k": keys * 2}))
    con.set("split_rows", 7)
    con.sql(f"""COPY t TO 'out' (FORMAT {format}, PARTITION_BY ("../k"))""")
    assert (os.listdir(), len(os.listdir("out")), os.listdir(here.parent)) == (["out"], 10, ["here"])
    assert con.sql("FROM 'out' ORDER BY n").fetchall() == list(enumerate(keys * 2))


def test_a_folder_is_replaced_only_with_overwrite(con, here):
    con.sql("COPY (SELECT 1 AS k, 2 AS n) TO 'out' (PARTITION_BY k)")
    before = tree(here)
    with pytest.raises(sqlmr.SourceError, match="OVERWRITE"):
        con.sql("COPY (SELECT 3 AS k, 4 AS n) TO 'out' (PARTITION_BY k)")
    assert tree(here) == before
    con.sql("COPY (SELECT k + 2 AS k, n FROM 'out') TO 'out' (PARTITION_BY k, OVERWRITE)")
    assert (con.sql("FROM 'out'").fetchall(), os.listdir()) == ([(2, 3)], ["out"])


@pytest.mark.parametrize("target", ["'t.csv'", "'t.xlsx'", "'out' (PARTITION_BY k, OVERWRITE)"])
def test_a_failed_copy_leaves_what_was_there(target, con, here):
    con.sql(f"COPY (SELECT 1 AS k, 2 AS n) TO {target}")
    before = tree(here)
    con.set("split_rows", 2)
    with pytest.raises(sqlmr.DataError):
        con.sql(f"COPY ({FAILING}) TO {target}")
    assert tree(here) == before


def test_a_replaced_file_keeps_its_permissions(con, here):
    (here / "t.csv").touch(0o600)
    con.sql("COPY (SELECT 1) TO 't.csv'")
    assert (here / "t.csv").stat().st_mode & 0o777 == 0o600


def test_workers_write_and_neither_a_retry_nor_a_cancel_leaves_a_trace(here):
    def wait_for_files(count):
        while len(list(here.glob(".sqlmr-*/*"))) < count:
            assert not copying.done()
            time.sleep(0.005)

    with sqlmr.connect(workers=2) as con, ThreadPoolExecutor() as pool:
        con.create_function("slowly", lambda n: (time.sleep(0.03), n)[1], ["BIGINT"], "BIGINT", batch=True)
        con.set("split_rows", 10)
        copy = "COPY (SELECT slowly(i) AS i, i % 2 AS k FROM range({}) t(i)) TO 'out' (PARTITION_BY k, OVERWRITE)"
        pids = con._session.engine.cluster().client.run(os.getpid)
        copying = pool.submit(con.sql, copy.format(300))
        wait_for_files(12)
        os.kill(next(iter(pids.values())), signal.SIGKILL)
        copying.result()
        assert con.sql("SELECT i FROM 'out' ORDER BY i").fetchall() == [(n,) for n in range(300)]
        before = tree(here)
        copying = pool.submit(con.sql, copy.format(3000))
        wait_for_files(4)
        con.interrupt()
        with pytest.raises(sqlmr.Interrupted):
            copying.result()
    assert tree(here) == before
