"""CSV files as people save them give what the clean file gives, or an error that names the cause."""

import csv
import datetime as dt
import gzip
import io
import random
import re
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest

import sqlmr

NAMES = ["id", "name", "amount", "day", "stock", "code"]
TYPES = ["BIGINT", "VARCHAR", "DOUBLE", "DATE", "BIGINT", "VARCHAR"]
ROWS = [
    (1, "Zoë Müller", 1234.5, dt.date(2024, 1, 15), 10, "007"),
    (2, 'Bob, "Jr."', 20.25, dt.date(2024, 2, 29), 2000, "010"),
    (3, "two\nlines; or | more", -3.75, dt.date(2024, 12, 1), None, "123"),
    (4, None, 1000000.1, dt.date(2023, 7, 4), 5, "456"),
]


def written(rows=ROWS, names=NAMES, changes=None, **dialect):
    """`changes` respells the values of some types."""
    text = io.StringIO()
    cells = [[(changes or {}).get(type(value), lambda same: same)(value) for value in row] for row in rows]
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows([names, *cells] if names else cells)
    return text.getvalue()


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def dated(format):
    return written(changes={dt.date: lambda day: day.strftime(format)})


CLEAN = written()
HEADER, BODY = CLEAN.split("\n", 1)
SAME = {
    "clean": CLEAN,
    "semicolons": written(delimiter=";"),
    "tabs": written(delimiter="\t"),
    "pipes": written(delimiter="|"),
    "crlf": written(lineterminator="\r\n"),
    "cr": re.sub(r"(?<=[0-9e])\n(?=[0-9]|$)", "\r", CLEAN),
    "mixed line ends": CLEAN.replace("007\n", "007\r\n"),
    "no last line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16": written(delimiter="\t").encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zstd": pa.Codec("zstd").compress(CLEAN.encode("utf-16"), asbytes=True),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "backslashes": written(doublequote=False, escapechar="\\"),
    "spaces": written(delimiter="\1").replace("\1", " , ").replace('Bob, "', '"Bob, "').replace('""Bob', '"Bob'),
    "blank rows": f"\n{HEADER}\n\n" + BODY.replace("007\n", "007\n  \n,,,,,\n") + "\n\n,,,,,\n",
    "trailing separator": written([(*row, None) for row in ROWS], [*NAMES, None]),
    "trailing separator on rows": written([(*row, None) for row in ROWS]),
    "trailing separator on header": written(names=[*NAMES, None]),
    "title": f"Sales, first quarter\n\n{CLEAN}",
    "padded title": f"Sales,,,,,\n,,,,,\n{CLEAN}",
    "remarks": f"# Exported: 2024-03-01\n# By: a, b\n{CLEAN}",
    "sep line": "sep=;\n" + written(delimiter=";"),
    "decimal commas": written(delimiter=";", changes={float: lambda x: str(x).replace(".", ",")}),
    "thousands commas": written(changes={float: "{:,}".format, int: "{:,}".format}),
    "thousands points": written(delimiter=";", changes={float: european, int: european}),
    "thousands spaces": written(delimiter=";", changes={float: lambda x: european(x).replace(".", "\u00a0")}),
    "brackets": CLEAN.replace("-3.75", "(3.75)"),
    "wide digits": CLEAN.replace("20.25", "\uff12\uff10\uff0e\uff12\uff15"),
    "exponents": written(changes={float: "{:.7E}".format}),
    **{
        f"missing as {word}": CLEAN.replace("01,,", f"01,{word},") for word in ("NA", "n/a", "NULL", "-", "#N/A", "NaN")
    },
    **{
        f"dates as {format}": dated(format)
        for format in (
            "%d/%m/%Y",
            "%-m/%-d/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%d %b %Y",
            "%d-%b-%y",
            "%B %-d, %Y",
        )
    },
}


def read(con, folder, content, options=""):
    (folder / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return con.sql(f"FROM read_csv('t.csv'{options and ', '}{options})")


@pytest.mark.parametrize("form", SAME)
def test_the_same_as_the_clean_file(form, con, here):
    result = read(con, here, SAME[form])
    assert (result.columns, result.types) == (NAMES, TYPES)
    for split_rows in (0, 1, 3):
        con.set("split_rows", split_rows)
        assert con.sql("FROM 't.csv'").fetchall() == ROWS


REFUSED = [
    (
        "d\n01/02/2024\n03/04/2024\n",
        "ambiguous: line 2 .*01/02/2024.*dateformat",
        "dateformat = '%d/%m/%Y'",
        (dt.date(2024, 2, 1),),
    ),
    ("a;n\nx;7\ny;1.500\n", "ambiguous: line 3 .*1.500.*decimal_separator", "decimal_separator = ','", ("x", 7)),
    ("a,n\nx,1.500\ny,20\n", "ambiguous: line 2 .*decimal_separator", "decimal_separator = '.'", ("x", 1.5)),
    ("a;n\nx;1,500\n", "ambiguous: line 2", "thousands = ','", ("x", 1500)),
    ("a,n\nx,1\ny,2\nTotal,3\n", r"line 4 looks like a totals row.*skip_lines = \[4\]", "skip_lines = [4]", ("x", 1)),
    ("a,n\n,kg\nx,1\ny,2\n", r"line 2 looks like units.*skip_lines = \[2\]", "skip_lines = [2]", ("x", 1)),
    ("A,,B,\nx,y,x,y\n1,2,3,4\n", "line 2 looks like a second header row.*skip = 1", "skip = 1", (1, 2, 3, 4)),
    ("a,n\nx,1\nSource: us,\n", "line 3 looks like a footnote", "skip_lines = [3]", ("x", 1)),
    ("a,n\nx,1\na,n\ny,2\n", "line 3 repeats the header", "skip_lines = [3]", ("x", 1)),
    (
        "a,b,c\n1,2\n4,5,6\n7,8,9\n",
        "t.csv: line 2 has 2 fields, but the table has 3",
        "null_padding = true",
        (1, 2, None),
    ),
    ('a,b\n1,"x\ny"\n2,z,3\n4,w\n', "t.csv: line 4 has 3 fields", "ignore_errors = true", (1, "x\ny")),
    ("land,2020\nx,1\ny,2\n", "line 1 may be a header", "header = true", ("x", 1)),
    ("a,b\nc,d\ne,f\ng,h,i\nj,k,5\nl,m,6\n", "line 4 has 3 fields", "null_padding = true", ("c", "d", None)),
    ("a,b,n\nx,y,1\nTOTAL SALES,all,1\n", "line 3 looks like a totals row", "skip_lines = []", ("x", "y", 1)),
    ("a,b\n1,2,3\n4,5,6\n", "line 2 has 3 fields", "header = false, skip = 1", (1, 2, 3)),
    ("a,b\n1,2,\n3,4,\n5,6,7\n", "line 4 has 3 fields", "ignore_errors = true", (1, 2)),
    ('a,b\n1,"x\n2,y\n', "line 2 has a quote that is not closed", "quote = ''", (1, '"x')),
    (
        "名前,年齢\n山田,25\n佐藤,30\n鈴木,1\n".encode("shift_jis"),
        "name its encoding",
        "encoding = 'shift_jis'",
        ("山田", 25),
    ),
]


@pytest.mark.parametrize(("content", "message", "option", "first"), REFUSED, ids=[case[2] for case in REFUSED])
def test_the_message_names_the_option_that_settles_it(content, message, option, first, con, here):
    with pytest.raises(sqlmr.SourceError, match=message):
        read(con, here, content)
    assert read(con, here, content, option).fetchall()[0] == first


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        ("1 007", "VARCHAR", ["1", "007"]),
        ("1 +4915112345678", "VARCHAR", ["1", "+4915112345678"]),
        ("9223372036854775807 1", "BIGINT", [2**63 - 1, 1]),
        (f"{2**63} 1", "HUGEINT", [2**63, 1]),
        (f"{10**40} 1", "VARCHAR", [str(10**40), "1"]),
        ("12345678901234567891 0.5", "DECIMAL(38,10)", [12345678901234567891, Decimal("0.5")]),
        ("1.234 5.678", "DOUBLE", [1.234, 5.678]),
        ("1e400 1", "VARCHAR", ["1e400", "1"]),
        ("1.7e308 1", "DOUBLE", [1.7e308, 1]),
        ("10.11.12 10.12.13", "VARCHAR", ["10.11.12", "10.12.13"]),
        ("1.5 -inf", "DOUBLE", [1.5, float("-inf")]),
        ("NA US", "VARCHAR", ["NA", "US"]),
        ("NA NULL", "VARCHAR", ["NA", "NULL"]),
        ("192.168.100.200 172.116.254.101", "VARCHAR", ["192.168.100.200", "172.116.254.101"]),
        ("(1) (2)", "VARCHAR", ["(1)", "(2)"]),
        ("TRUE false", "BOOLEAN", [True, False]),
        ("2024-02-29 2023-02-29", "VARCHAR", ["2024-02-29", "2023-02-29"]),
        ("2024-01-02 2024-01-02T03:04", "TIMESTAMP", [dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 3, 4)]),
        (
            "1/31/2024_12:05_AM 2/1/2024_1:00:07_pm",
            "TIMESTAMP",
            [dt.datetime(2024, 1, 31, 0, 5), dt.datetime(2024, 2, 1, 13, 0, 7)],
        ),
        ("2024-01-02T03:04:05+01:00", "TIMESTAMP WITH TIME ZONE", [dt.datetime(2024, 1, 2, 2, 4, 5, tzinfo=dt.UTC)]),
        ("01/01/2024 02/02/2024", "DATE", [dt.date(2024, 1, 1), dt.date(2024, 2, 2)]),
        ("9:30 23:59:59", "TIME", [dt.time(9, 30), dt.time(23, 59, 59)]),
    ],
)
def test_types(cells, kind, values, con, here):
    result = read(con, here, "n,x\n" + "".join(f"1,{cell.replace('_', ' ')}\n" for cell in cells.split()))
    assert (result.types[1], [row[1] for row in result.fetchall()]) == (kind, values)


@pytest.mark.parametrize(
    ("content", "columns", "rows"),
    [
        ("1,x\n2,y\n", ["column0", "column1"], [(1, "x"), (2, "y")]),
        ("a,b\n", ["a", "b"], []),
        (" a , A ,a\n1,2,3\n", ["a", "A_1", "a_2"], [(1, 2, 3)]),
        (",x\n0,a\n1,b\n", ["column0", "x"], [(0, "a"), (1, "b")]),
        ("land,2019,2020\nx,1,2\n", ["land", "2019", "2020"], [("x", 1, 2)]),
        ('"a";"b"\n"r1";1;2\n"r2";3;4\n', ["column0", "a", "b"], [("r1", 1, 2), ("r2", 3, 4)]),
        ("name,\nAl,\nBo,x\n", ["name", "column1"], [("Al", None), ("Bo", "x")]),
        ("tags\na|b\nc|d\ne|f\n", ["tags"], [("a|b",), ("c|d",), ("e|f",)]),
        ("My friends\nname,city\nAl,Rome\n", ["name", "city"], [("Al", "Rome")]),
        ("land,2021,2020\nx,1999,2\ny,3,4\n", ["land", "2021", "2020"], [("x", 1999, 2), ("y", 3, 4)]),
        (",0,1\n0,5,6\n", ["column0", "0", "1"], [(0, 5, 6)]),
        ("01234,a\n12345,b\n", ["column0", "column1"], [("01234", "a"), ("12345", "b")]),
        ('"a","b"\n' + '"x","y"\n' * 500 + '"x",""\n"x",\n', ["a", "b"], [("x", "y")] * 500 + [("x", ""), ("x", None)]),
        ('n\ts\n1\t"' + "x y\n" * 5000 + '"\n', ["n", "s"], [(1, "x y\n" * 5000)]),
        ("a,b\n\ufeffx,y\n", ["a", "b"], [("\ufeffx", "y")]),
        ("x^y\nx^z\n", ["x^y"], [("x^z",)]),
        ('a,b\n5" pipe,1\nx,2\n6" nail,3\n', ["a", "b"], [('5" pipe', 1), ("x", 2), ('6" nail', 3)]),
        ('a,b\n"",1\n,2\n" x ",3\n', ["a", "b"], [("", 1), (None, 2), (" x ", 3)]),
        ('p,n\n"C:\\dir\\",1\n"D:\\",2\n', ["p", "n"], [("C:\\dir\\", 1), ("D:\\", 2)]),
        ("name,n\nAnn,unknown\nBob,3\nCy,4\n", ["name", "n"], [("Ann", "unknown"), ("Bob", "3"), ("Cy", "4")]),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_layouts(content, columns, rows, con, here):
    result = read(con, here, content)
    assert (result.columns, result.fetchall()) == (columns, rows)


def test_options(con, here):
    text = "#no\nA b:c\n1:?\n002:0.10\n"
    result = read(con, here, text, "sep = ':', comment = '#', nullstr = '?', normalize_names = true, filename = true")
    assert result.columns == ["a_b", "c", "filename"]
    assert result.fetchall() == [("1", None, str(here / "t.csv")), ("002", 0.1, str(here / "t.csv"))]
    result = read(
        con, here, text, "delim := ':', skip := 2, header := false, columns := {'x': 'INT', 'y': 'DECIMAL(3,2)'}"
    )
    assert (result.types, result.fetchall()) == (["INTEGER", "DECIMAL(3,2)"], [(1, None), (2, Decimal("0.10"))])
    assert read(con, here, "a,b\n1,2\n", "all_varchar = true, names = ['x']").to_arrow().to_pylist() == [
        {"x": "1", "b": "2"}
    ]
    for options, message in [
        ("types = {'b': 'TINYINT'}", 'line 3 has .300. in the column "b", which is TINYINT'),
        ("types = {'c': 'INT'}", '"c", which is no column'),
        ("types = {'b': 'INT); DROP'}", "is not a type"),
        ("heder = true", 'Did you mean "header"'),
        ("delim = 'ab'", "takes one ASCII character"),
    ]:
        with pytest.raises(sqlmr.Error, match=message):
            read(con, here, "a,b\n1,2\n3,300\n", options)
    with pytest.raises(sqlmr.SourceError, match="empty"):
        read(con, here, "")


def test_an_ambiguous_column_spoils_only_the_queries_that_read_it(con, here):
    (here / "t.csv").write_text("d,n\n01/02/2024,4\n")
    assert con.sql("SELECT sum(n) FROM 't.csv'").fetchall() == [(4,)]


def test_other_columns_and_files_settle_a_doubt(con, here):
    (here / "1.csv").write_text("d;n;x\n01/02/2024;1.500;0,5\n")
    (here / "2.csv").write_text("x;D\n2;13/02/2024\n")
    assert con.sql("FROM '*.csv'").fetchall() == [(dt.date(2024, 2, 1), 1500, 0.5), (dt.date(2024, 2, 13), None, 2.0)]


@pytest.mark.parametrize(
    ("last", "kind", "value"),
    [
        ("0.5", "DOUBLE", 0.5),
        ("many", "VARCHAR", "many"),
        ("007", "VARCHAR", "007"),
        ("NA", "BIGINT", None),
        ("é", "VARCHAR", "é"),
    ],
)
def test_a_value_far_down_decides_the_type(last, kind, value, con, here):
    rows = pl.select(a=pl.int_range(200_000), b=pl.int_range(200_000)).write_csv()
    result = read(con, here, f"{rows}7,{last}\n".encode("cp1252"))
    assert (result.types[1], result.row_count, result.tail(1).fetchall()) == (kind, 200_001, [(7, value)])


def test_an_error_says_why_a_column_is_text(con, here):
    read(con, here, "a,price\n1,5\n2,6\n3,$7\n")
    with pytest.raises(sqlmr.BindError, match=r'"price" is text because line 4 of .*t.csv has .\$7'):
        con.sql("SELECT sum(price) FROM 't.csv'")


def test_explain_says_that_its_types_are_sampled(con, here, monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.sources.formats._SMALL_TEXT", 0)
    (here / "t.csv").write_text("a,b\n" + "1,2\n" * 50_000 + "1,x\n")
    plan = con.explain("SELECT b FROM 't.csv'")
    assert "from a sample" in plan.render()
    assert con.sql("SELECT max(b) FROM 't.csv'").fetchall() == [("x",)]
    assert con.explain("SELECT b FROM 't.csv'").to_dict()["columns"] == [{"name": "b", "type": "VARCHAR"}]


@pytest.mark.parametrize("seed", range(8))
def test_no_record_is_cut_lost_or_doubled(seed, con, here, small_blocks):
    """Quoted fields hold lines that look like records."""
    chance = random.Random(seed)
    pieces = ["a", "é", '"', ",", "\n", "\n7,x,8\n", "\r\n", "\n9,y,1" * 300 * (seed % 2)]
    rows = [
        (n, "<" + "".join(chance.choices(pieces, [9, 3, 2, 2, 2, 2, 1, 0.1], k=chance.randrange(6))) + ">", n / 4)
        for n in range(600)
    ]
    text = written(rows, ["n", "text", "x"], lineterminator="\r\n" if seed % 3 else "\n")
    data = gzip.compress(text.encode()) if seed == 7 else text.encode("cp1252" if seed == 6 else "utf-8")
    assert read(con, here, data).fetchall() == rows
    con.set("split_rows", chance.randrange(30, 200))
    assert con.sql("FROM 't.csv'").fetchall() == rows
    with pytest.raises(sqlmr.SourceError, match=f"line {text.count(chr(10)) + 1} has 2 fields"):
        read(con, here, f"{text}1,x\n")


def test_a_spelling_that_late_values_favour_is_checked_against_all(con, here, small_blocks):
    """The exponent fits DOUBLE, which is assumed, but not the DECIMAL that the long number would need."""
    cells = ["0.5"] * 1000 + ["1e300"] + ["0.5"] * 1000 + ["12345678901234567891"]
    assert read(con, here, "n,x\n" + "".join(f"1,{cell}\n" for cell in cells)).to_polars()["x"].to_list() == cells


def test_workers_survey_and_read_a_file(here, monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.sources.formats._SMALL_TEXT", 0)
    monkeypatch.setattr("sqlmr.runtime.sources.text.survey.RANGE_BYTES", 300_000)
    pl.select(n=pl.int_range(100_000), text=pl.lit("a\n1,b")).write_csv("t.csv")
    with sqlmr.connect(workers=2) as con:
        con.set("split_rows", 45_000)
        assert con.sql("SELECT count(*), sum(n), max(text) FROM 't.csv'").fetchall() == [
            (100_000, 4_999_950_000, "a\n1,b")
        ]


@pytest.mark.parametrize("last", ["z", '"two\nlines"'])
def test_blanks_around_text_are_dropped_in_a_large_file_too(last, con, here, small_blocks):
    cells = {" a": "a", "b\t": "b", '" c, "': " c, ", "d e": "d e", "  ": None, "": None, " NIL ": None}
    lines = [f"{n},{cell},x\r\n" for n in range(100) for cell in cells]
    result = read(con, here, "n,s,t\r\n" + "".join(lines) + f" ,     , \r\n7,{last},x", "nullstr = ['NIL', '']")
    expected = [(n, value, "x") for n in range(100) for value in cells.values()]
    assert result.fetchall() == [*expected, (7, last.strip('"'), "x")]
    con.set("split_rows", 333)
    assert con.sql("SELECT count(*) FROM 't.csv' WHERE s = 'a'").fetchall() == [(100,)]
