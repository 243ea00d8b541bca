"""JSON, text, Excel, Arrow and Delta; folders, globs and partitions."""

import datetime as dt
import gzip
import json

import openpyxl
import polars as pl
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from processes import run_sqlmr

import sqlmr

RECORDS = [
    {"id": 1, "day": "2024-01-15", "who": {"name": "Zoë", "tags": ["a", "b"]}},
    {"who": {"age": 7}, "id": 2, "x": 0.5},
    {"id": 3, "day": "2024-02-01", "x": 1, "who": None},
]
JSON_ROWS = [
    (1, dt.date(2024, 1, 15), {"name": "Zoë", "tags": ["a", "b"], "age": None}, None),
    (2, None, {"name": None, "tags": None, "age": 7}, 0.5),
    (3, dt.date(2024, 2, 1), None, 1.0),
]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
JSON_FORMS = {
    "t.jsonl": LINES.encode(),
    "t.ndjson.gz": gzip.compress(LINES.encode()),
    "windows.json": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "wide.jsonl": LINES.encode("utf-16"),
    "array.json": json.dumps(RECORDS).encode(),
    "indented.JSON": json.dumps(RECORDS, indent=2).encode(),
    "objects.json": "".join(json.dumps(record, indent=1) for record in RECORDS).encode(),
}


@pytest.mark.parametrize("name", JSON_FORMS)
def test_json(name, con, here):
    (here / name).write_bytes(JSON_FORMS[name])
    for split_rows in (0, 1, 2):
        con.set("split_rows", split_rows)
        assert con.sql(f"FROM '{name}'").fetchall() == JSON_ROWS
    assert con.sql(f"SELECT who.tags[2] FROM read_json('{name}') WHERE who.name = 'Zoë'").fetchall() == [("b",)]


@pytest.mark.parametrize(
    ("first", "last", "kind", "values"),
    [
        (1, 0.5, "DOUBLE", [1.0, 0.5]),
        (1, "x", "VARCHAR", ["1", "x"]),
        (1, True, "VARCHAR", ["1", "true"]),
        (1, {"a": [1]}, "VARCHAR", ["1", '{"a":[1]}']),
        (1, 10**30, "HUGEINT", [1, 10**30]),
        (0.5, 2**53 + 1, "VARCHAR", ["0.5", str(2**53 + 1)]),
        ([0.5], [2**53 + 1], "VARCHAR[]", [["0.5"], [str(2**53 + 1)]]),
        (None, [1], "BIGINT[]", [None, [1]]),
        ("2024-01-01", "soon", "VARCHAR", ["2024-01-01", "soon"]),
        ("2024-01-01", 5, "VARCHAR", ["2024-01-01", "5"]),
        ("007", "1", "VARCHAR", ["007", "1"]),
    ],
)
def test_a_json_value_far_down_decides_the_type(first, last, kind, values, con, here, small_blocks):
    (here / "t.jsonl").write_text("".join(json.dumps({"x": x}) + "\n" for x in [first] * 900 + [last]))
    result = con.sql("FROM 't.jsonl'")
    assert (result.types, result.fetchall()) == ([kind], [(values[0],)] * 900 + [(values[1],)])


def test_broken_json_names_its_line(con, here, small_blocks):
    (here / "t.jsonl").write_text('{"a": 1}\n' * 900 + '\n{"a": 1\n{"a": 2}\n')
    with pytest.raises(sqlmr.SourceError, match=r"t.jsonl: line 902 is not a JSON object"):
        con.sql("FROM 't.jsonl'")
    assert con.sql("SELECT count(*), sum(a) FROM read_json('t.jsonl', ignore_errors = true)").fetchall() == [(902, 902)]
    (here / "t.json").write_text('[\n{"a": 1},\n]')
    with pytest.raises(sqlmr.SourceError, match=r"line \d.*a comma stands after the last item"):
        con.sql("FROM 't.json'")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines(end, con, here, small_blocks):
    lines = ["x^ starts like zlib", "", ' "a, b ', *[f"línea {n}" for n in range(900)]]
    (here / "a.txt").write_bytes(end.join(lines).encode())
    (here / "b.txt").write_bytes(b"")
    (here / "c.txt").write_bytes(gzip.compress(f"last{end}".encode()))
    for split_rows in (0, 97):
        con.set("split_rows", split_rows)
        result = con.sql("FROM read_lines('*.txt')")
        assert result.columns == ["path", "line"]
        assert result.fetchall() == [*[(str(here / "a.txt"), line) for line in lines], (str(here / "c.txt"), "last")]


def test_excel(con, here):
    book = openpyxl.Workbook()
    rows = [(1, "007", 0.1 + 0.7, dt.date(2024, 1, 2), True), (2, 'a "b",\nc', 1.125, None, False)]
    for row in [["Sales"], [], [None, "id", "code ", "x", "day", "ok"], *[[None, *row] for row in rows]]:
        book.active.append(row)
    book.create_sheet("other").append(["a", "b"])
    book.save("t.xlsx")
    result = con.sql("FROM 't.xlsx'")
    assert (result.columns, result.fetchall()) == (["id", "code", "x", "day", "ok"], rows)
    assert con.sql("FROM read_xlsx('t.xlsx', sheet = 'other')").columns == ["a", "b"]
    assert con.sql("FROM read_xlsx('t.xlsx', range = 'B4:C4')").fetchall() == [(1, "007")]
    with pytest.raises(sqlmr.SourceError, match=r'no sheet "othre"\. Did you mean "other"'):
        con.sql("FROM read_xlsx('t.xlsx', sheet = 'othre')")
    (here / "bad.xlsx").write_text("a,b\n")
    with pytest.raises(sqlmr.SourceError, match=r"bad.xlsx as a workbook"):
        con.sql("FROM 'bad.xlsx'")


def test_arrow(con, here):
    pl.DataFrame({"a": [1, 2, 3], "s": [{"x": 1}] * 3}).write_ipc("1.arrow", compression="zstd")
    pl.DataFrame({"b": ["x"], "A": [4]}).write_ipc_stream("2.arrow")
    con.set("split_rows", 2)
    assert con.sql("SELECT a, s.x, b FROM '*.arrow'").fetchall() == [
        (1, 1, None),
        (2, 1, None),
        (3, 1, None),
        (4, None, "x"),
    ]


def test_delta(con, here):
    write_deltalake("d", pa.table({"k": ["a b/c", None], "n": [1, 2]}), partition_by="k")
    write_deltalake("d", pa.table({"k": ["x"], "n": [3], "new": [True]}), mode="append", schema_mode="merge")
    con.register("d", "d")
    assert con.sql("SELECT k, n, new FROM d ORDER BY n").fetchall() == [
        ("a b/c", 1, None),
        (None, 2, None),
        ("x", 3, True),
    ]
    assert "1 of 3 files" in con.explain("FROM d WHERE k = 'x'").render()
    write_deltalake("d", pa.table({"k": ["y"], "n": [4], "new": [False]}), mode="overwrite")
    assert con.sql("SELECT n FROM d").fetchall() == [(4,)]
    assert con.sql("SELECT sum(n) FROM delta_scan('d', version = 0)").fetchall() == [(3,)]


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_filters_prune_partitions(suffix, con, here):
    write = {"parquet": pl.DataFrame.write_parquet, "csv": pl.DataFrame.write_csv, "jsonl": pl.DataFrame.write_ndjson}
    for n, folder in enumerate(["year=2023/zip=007", "year=2024/zip=a%2Fb", "year=2024/zip=NULL", "year=2025/zip=1"]):
        (here / "t" / folder).mkdir(parents=True)
        write[suffix](pl.DataFrame({"n": [n], "s": ["x"]}), here / "t" / folder / f"data.{suffix}")
    (here / "t" / "README.md").write_text("Not data.")
    (here / "t" / folder / f"data.{suffix}").write_text('{"broken')
    con.register("t", "t")
    assert con.sql("SELECT zip, n, year FROM t WHERE year < 2025 ORDER BY n").fetchall() == [
        ("007", 0, 2023),
        ("a/b", 1, 2024),
        (None, 2, 2024),
    ]
    assert con.sql("SELECT count(*) FROM t WHERE zip IS NULL OR (year = 2023 AND n = 0)").fetchall() == [(2,)]
    assert con.sql("SELECT count(*), max(n) FROM t WHERE year = 1").fetchall() == [(0, None)]
    assert "pruned to 2 of 4 files" in con.explain("FROM t WHERE year = 2024").render()
    if suffix != "csv":
        with pytest.raises(sqlmr.SourceError, match="year=2025"):
            con.sql("FROM t")


def test_filters_prune_row_groups(con, here):
    pl.select(n=pl.int_range(1000)).with_columns(s=pl.format("k{}", pl.col("n") + 1000)).write_parquet(
        "t.parquet", row_group_size=100
    )
    for condition, rows, read in [
        ("n = 150", 1, 100),
        ("n IN (5, 999, NULL)", 2, 200),
        ("n BETWEEN 99 AND 100 OR n > 998", 3, 300),
        ("s LIKE 'k12_0'", 10, 100),
        ("n < 0", 0, 0),
    ]:
        assert con.sql(f"SELECT count(*) FROM 't.parquet' WHERE {condition}").fetchall() == [(rows,)]
        assert f" {read} of 1,000 rows" in con.explain(f"FROM 't.parquet' WHERE {condition}").render()


def test_csv_files_line_up_by_name_and_type(con, here):
    (here / "1.csv").write_text("a,b,c,d\n1,1,,12345678901234567\n")
    (here / "0.csv").touch()
    (here / "2.csv").write_text("C;B;a;d\n2024-01-01;x;0,5;0,5\n")
    result = con.sql("FROM read_csv(['0.csv', '1.csv', '2.csv'], union_by_name = true)")
    assert result.fetchall() == [(1.0, "1", None, "12345678901234567"), (0.5, "x", dt.date(2024, 1, 1), "0,5")]


def test_the_data_option(here):
    (folder := here / "my [data]").mkdir()
    (folder / "a.CSV").write_text("x\n1\n")
    (folder / "b.jsonl.gz").write_bytes(gzip.compress(b'{"x": 2}\n'))
    (folder / "broken.parquet").write_text("?")
    (folder / "notes.txt").write_text("?")
    done = run_sqlmr(
        "--data", folder, "--data", f"c={folder}/*.CSV", "-c", "SHOW TABLES; SELECT a.x + b.x + c.x AS x FROM a, b, c"
    )
    assert (done.stdout, done.stderr) == ("name\na\nb\nbroken\nc\nx\n4\n", "")


def test_a_folder_of_two_formats_is_refused(con, here):
    (here / "a.csv").write_text("x\n1\n")
    (here / "b.json").write_text("{}")
    with pytest.raises(sqlmr.SourceError, match="different formats"):
        con.sql("FROM '.'")
    con.register("t", here, format="csv", header=False)
    assert con.sql("FROM t").fetchall() == [("x",), ("1",)]
