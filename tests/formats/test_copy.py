"""COPY: values stay values, and the output appears whole or not at all."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import polars as pl
import pyarrow.parquet as pq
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
        ("COPY (SELECT [INTERVAL 1 DAY]) TO 'x.parquet'", "INTERVAL"),
        ("COPY (SELECT ['nan'::DOUBLE]) TO 'x.jsonl'", "no NaN"),
        ("COPY t TO 'x' (APPEND)", "APPEND adds files to a folder"),
        ("COPY t TO 'x/' (APPEND, OVERWRITE)", "only one of APPEND and OVERWRITE"),
        ("COPY t TO 'x' (OVERWRITE_OR_IGNOR)", "The options are"),
        ("COPY t TO 'x' (FORCE_QUOTE (dya))", 'Did you mean "day"'),
        ("COPY t TO 'x' (SEP ';', DELIM ',')", "given twice"),
        ("COPY t TO 'x' (HEADER, HEADER false)", "given twice"),
        ("COPY t TO 'x' (QUOTE '')", "at least one character"),
        ("COPY t TO 'x' (QUOTE ',')", "must differ"),
        ("COPY t TO 'x' (NULL 'a,b')", "cannot hold the delimiter"),
        ("COPY t TO 'x' (DATEFORMAT '%Q')", "%Q"),
        ("COPY t TO 'x.parquet' (ROW_GROUP_SIZE)", "a number above 0"),
        ("COPY t TO 'x.csv.bz2'", "only with gzip or zstd"),
        ("COPY t TO 'x.xlsx' (SHEET 'a/b')", "sheetname"),
        ("COPY t TO 'a' (OVERWRITE false)", "OVERWRITE is false"),
        ("COPY t TO 'a/x.csv'", "Cannot write"),
        ("COPY t TO '.' (OVERWRITE)", "working folder"),
        ("COPY (SELECT repeat('x', 40000)) TO 'x.xlsx'", "32,767 characters"),
    ]:
        with pytest.raises(sqlmr.Error, match=message):
            con.sql(statement)
    assert sorted(os.listdir()) == ["a", "b", "c.csv"]


def test_formats_reach_every_timestamp_and_null_differs_from_any_value(con, here):
    moments = ", ".join(f"'2024-01-02 03:04:05'::{kind}" for kind in ("TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_NS"))
    con.sql(f"COPY (SELECT {moments}, 0, NULL::INT) TO 'a' (TIMESTAMPFORMAT '%-d/%H.%f', NULL '0', HEADER false)")
    assert (here / "a").read_text() == "2/03.000000," * 3 + '"0",0\n'
    con.sql("SET split_rows = 2")
    con.sql("COPY (SELECT DATE '2024-01-01' + i::INT d FROM range(5) r(i) ORDER BY i DESC) TO 'a' (DATEFORMAT '%d')")
    assert (here / "a").read_text().split() == ["d", "05", "04", "03", "02", "01"]


def test_raw_csv_has_no_quotes(con, here):
    con.sql("""COPY (SELECT 'a,"b"', '', NULL) TO 'a.csv' (RAW, HEADER false, NULL '-')""")
    assert (here / "a.csv").read_text() == 'a,"b",,-\n'


def test_row_groups_have_the_size_asked_for(con, here):
    con.sql("COPY (SELECT repeat('x', 20000) || range FROM range(2000)) TO 't.parquet' (ROW_GROUP_SIZE 1000)")
    assert pq.read_metadata("t.parquet").row_group(0).num_rows == 1000


def test_a_workbook_keeps_every_double_and_date(con, here):
    doubles = [0.1 + 0.2, 1 / 3, 1.2345678901234568e17, sys.float_info.max, -sys.float_info.min, 1e22, 5.0]
    con.register("t", pl.DataFrame({"d": doubles}))
    con.sql("COPY t TO 't.xlsx'")
    assert [row[0] for row in openpyxl.load_workbook("t.xlsx").active.values] == ["d", *doubles]
    assert con.sql("FROM 't.xlsx'").fetchall() == [(value,) for value in doubles]
    far = "SELECT 5e-324::DOUBLE, DATE '0001-01-01', [to_days(2000000000)], TIMESTAMP '1900-01-01 00:00:00'"
    con.sql(f"COPY ({far}) TO 't.xlsx' (HEADER false)")
    assert list(openpyxl.load_workbook("t.xlsx").active.values) == con.sql(far).to_text().rows()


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


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("a\n1\n")


@pytest.mark.parametrize("options", ["PER_THREAD_OUTPUT", "OVERWRITE", "FORMAT parquet, PARTITION_BY k, OVERWRITE"])
@pytest.mark.parametrize(
    "name",
    [
        "thesis.docx",
        "k=1/notes.txt",
        "Makefile",
        "budget.xlsx",
        "package.json",
        ".keys.csv",
        ".git/a.csv",
        "t/_delta_log/0.json",
    ],
)
def test_overwrite_refuses_a_folder_with_anything_but_data(name, options, con, here):
    make(here / "out", "a.csv", name)
    before = tree(here)
    with pytest.raises(sqlmr.SourceError, match="replaces only data files") as raised:
        con.sql(f"COPY (SELECT 1 AS k, 2 AS n) TO 'out' ({options})")
    assert (tree(here), "OVERWRITE" in str(raised.value)) == (before, False)


def test_overwrite_replaces_what_other_jobs_wrote_and_follows_no_link(con, here):
    make(here, "out/_SUCCESS", "out/.a.parquet.crc", "out/k=1/000000_0", "out/part-00000-x.json", "out/a.csv.gz")
    make(here, "other/a.csv", "thesis.docx")
    for link, target in (("out/link", "other"), ("out/link.csv", "other/a.csv")):
        (here / link).symlink_to(here / target)
        with pytest.raises(sqlmr.SourceError, match="the link"):
            con.sql("COPY (SELECT 2 AS n) TO 'out' (OVERWRITE)")
        (here / link).unlink()
    with pytest.raises(sqlmr.SourceError, match="replaces only data files"):
        con.sql("COPY (SELECT 2 AS n) TO 'thesis.docx' (PER_THREAD_OUTPUT, OVERWRITE)")
    con.sql("COPY (SELECT 2 AS n) TO 'out' (OVERWRITE)")
    assert (con.sql("FROM 'out'").fetchall(), len(os.listdir("out"))) == ([(2,)], 1)


def test_copy_never_touches_a_database(here):
    with sqlmr.connect("db", scheduler="sync") as con:
        con.sql("CREATE TABLE t AS SELECT 1 AS n; CREATE INDEX i ON t (n); CREATE VIEW v AS FROM t")
        (here / "link.parquet").symlink_to(next(here.glob("db/t/*.parquet")))
        before = tree(here)
        for path in ["db", "link.parquet", "db/t/new.csv", "db/u/_delta_log/0.json", *here.glob("db/**/*")]:
            with pytest.raises(sqlmr.SourceError):
                con.sql("COPY t TO ? (OVERWRITE)", [str(path)])
        assert tree(here) == before
        assert con.sql("COPY t TO 'db/export.csv'; FROM 'db/export.csv'").fetchall() == [(1,)]


# It dies just before it renames or removes something of the given name.
KILLED = """
import os, sys, sqlmr
def die(event, arguments):
    if event in ("os.rename", "shutil.rmtree") and os.path.basename(arguments[0]) == sys.argv[1]:
        os._exit(9)
sys.addaudithook(die)
sqlmr.connect(scheduler="sync").sql("COPY (SELECT 1 AS k, 'new' AS s) TO 'out' (PARTITION_BY k, OVERWRITE)")
"""


@pytest.mark.parametrize(("step", "survivor"), [("out", "old"), ("new", "old"), ("old", "new")])
def test_the_next_copy_clears_up_after_a_killed_one(step, survivor, con, here):
    con.sql("COPY (SELECT 1 AS k, 'old' AS s) TO 'out' (PARTITION_BY k)")
    assert subprocess.run([sys.executable, "-c", KILLED, step]).returncode == 9
    assert list(here.glob(".sqlmr-*"))
    con.sql("COPY (SELECT 1) TO 'a.csv'")
    assert (sorted(os.listdir()), con.sql("SELECT s FROM 'out'").fetchall()) == (["a.csv", "out"], [(survivor,)])


def test_a_running_copy_is_not_cleared_up(con, here):
    def copy_meanwhile(n):
        with sqlmr.connect(scheduler="sync") as other:
            other.sql("COPY (SELECT 1) TO 'other.csv'")
        return n

    con.create_function("meanwhile", copy_meanwhile, ["BIGINT"], "BIGINT", volatile=True)
    con.sql("SET split_rows = 1; COPY (SELECT meanwhile(range) FROM range(3)) TO 't.csv'")
    assert con.sql("FROM 't.csv'").fetchall() == [(0,), (1,), (2,)]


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
        while len(list(here.glob(".sqlmr-*/pieces/*"))) < count:
            assert not copying.done()
            time.sleep(0.005)

    with sqlmr.connect(workers=2) as con, ThreadPoolExecutor() as pool:
        con.create_function("slowly", lambda n: (time.sleep(0.03), n)[1], ["BIGINT"], "BIGINT", batch=True)
        con.set("split_rows", 10)
        copy = "COPY (SELECT slowly(i) AS i, i % 2 AS k FROM range({}) t(i)) TO 'out' (PARTITION_BY k, OVERWRITE)"
        pids = con._session.engine.cluster.executor().client.run(os.getpid)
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
