"""A value that has a type in JSON or in a workbook keeps it, and all its digits."""

import datetime as dt
import zipfile
from decimal import Decimal

import openpyxl
import pytest

import sqlmr

DAY = dt.date(2024, 1, 2)


@pytest.mark.parametrize("form", ["lines", "array"])
@pytest.mark.parametrize(
    ("written", "kind", "values"),
    [
        (["1234567890123456.78", "1", '"2.5"'], "DECIMAL(20,2)", [Decimal("1234567890123456.78"), 1, Decimal("2.5")]),
        (["0.1234567890123456789"], "DECIMAL(20,19)", [Decimal("0.1234567890123456789")]),
        (["1.005", "1e2", "1e-7"], "DECIMAL(9,2)", [Decimal("1.01"), 100, 0]),
        (["[123456789012.345678]"], "DECIMAL(18,6)[]", [[Decimal("123456789012.345678")]]),
        (['{"n": 123456789012.345678, "o": 1}'], "STRUCT(n DECIMAL(18,6))", [{"n": Decimal("123456789012.345678")}]),
        (["1e30", str(10**37 + 1), "2.5"], "HUGEINT", [10**30, 10**37 + 1, 2]),
        (["9007199254740993.0", "true", '"7"'], "BIGINT", [2**53 + 1, 1, 7]),
        (["0", "1.5", "true"], "BOOLEAN", [False, True, True]),
        (['{"a": "x, y"}', '{"b": [2, null, "é"]}'], "VARCHAR", ['{"a":"x, y"}', '{"b":[2,null,"é"]}']),
        (["1234567890123456.78", "1.50", "1e3", "false"], "VARCHAR", ["1234567890123456.78", "1.5", "1000.0", "false"]),
        (['[{"a": 1}, "x"]'], "VARCHAR[]", [['{"a":1}', "x"]]),
        (['{"a": {"b": 1}}'], "STRUCT(a VARCHAR, z INT)", [{"a": '{"b":1}', "z": None}]),
        (['{"m": 1, "M": 2}'], "STRUCT(M INT)", [{"M": 2}]),
        (['"2024-01-02"'], "VARCHAR", ["2024-01-02"]),
        (['"x"', "1234567890123456.78", '{"a": 1}'], None, ["x", "1234567890123456.78", '{"a":1}']),
        (["[[1], 2]"], None, [["[1]", "2"]]),
        (["1e400"], None, ["1e400"]),
        (['"2024-01-02"', '"-"'], None, ["2024-01-02", "-"]),
        (['"\\ud83d\\ude00"', '"\\\\ud800"'], None, ["😀", "\\ud800"]),
    ],
)
def test_json_values(written, kind, values, form, con, here):
    records = [f'{{"x": {value}}}' for value in written]
    (here / "t.json").write_text("\n".join(records) if form == "lines" else "[\n" + ",\n".join(records) + "]")
    columns = f", columns = {{x: '{kind}'}}" if kind else ""
    assert con.sql(f"FROM read_json('t.json'{columns})").fetchall() == [(value,) for value in values]


@pytest.mark.parametrize(
    ("written", "kind", "message"),
    [
        ('"\\ud800x"', "VARCHAR", "line 1 .* surrogate"),
        ('["\\udc00"]', "VARCHAR[]", "line 1 .* surrogate"),
        ('"2024-01-02"', "INT", "Cannot convert '2024-01-02' to INTEGER"),
        ("1700000000", "TIMESTAMP", "Cannot convert '1700000000'"),
        ("300", "TINYINT", "Cannot convert 300"),
        ('{"a": 1}', "INT", "Cannot convert"),
        ("[1]", "STRUCT(a INT)", 'line 1 has .* under the key "x"'),
    ],
)
def test_a_bad_json_value_is_an_error_or_ignored(written, kind, message, con, here):
    (here / "t.jsonl").write_text(f'{{"x": {written}}}\n')
    call = f"FROM read_json('t.jsonl', columns = {{x: '{kind}'}}"
    with pytest.raises((sqlmr.SourceError, sqlmr.DataError), match=message):
        con.sql(f"{call})")
    assert con.sql(f"{call}, ignore_errors = true)").fetchall() == [(None,)]


def test_json_keys_that_differ_in_case(con, here):
    (here / "t.jsonl").write_text('{"a": 1, "A": 2, "A_1": 3, "b": 4, "s": {"m": 5, "M": 6}}\n')
    assert con.sql("FROM 't.jsonl'").fetchall() == [(1, 2, 3, 4, {"m": 5, "M": 6})]
    assert con.sql("SELECT s['M'], s.m FROM 't.jsonl'").fetchall() == [(6, 5)]
    assert con.sql("FROM read_json('t.jsonl', columns = {A: 'INT', A_1: 'INT', B: 'INT'})").fetchall() == [(2, 3, 4)]


def sheet(con, cells, options=""):
    """The cells go under the name x, beside a column of text with decimal commas."""
    book = openpyxl.Workbook()
    for row in [("price", "x"), *[("2,5", cell) for cell in cells]]:
        book.active.append(row)
    book.save("t.xlsx")
    return [x for (x,) in con.sql(f"SELECT x FROM read_xlsx('t.xlsx'{options and ', '}{options})").fetchall()]


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        ([1.125, 2.375], "", [1.125, 2.375]),
        ([1.125, "2,5", "1.000,5", 7], "", [1.125, 2.5, 1000.5, 7]),
        ([1.25, 1.125], "decimal_separator = ','", [1.25, 1.125]),
        ([1.125, 20], "thousands = '.'", [1.125, 20]),
        ([1.125, "1,5"], "types = {x: 'DECIMAL(9,3)'}", [Decimal("1.125"), Decimal("1.5")]),
        ([1.125, "(3)"], "", [1.125, -3]),
        ([1e-7, 1e20, -3], "", [1e-7, 1e20, -3]),
        ([1.125, "9007199254740993"], "", ["1.125", "9007199254740993"]),
        ([7, "007", " -- x"], "", ["7", "007", " -- x"]),
        ([DAY, "13/02/2024"], "", [DAY, dt.date(2024, 2, 13)]),
        ([DAY, "2024-03-02"], "dateformat = '%Y-%d-%m'", [DAY, dt.date(2024, 2, 3)]),
        ([DAY, dt.datetime(2024, 1, 2, 3, 4, 5)], "", [dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 3, 4, 5)]),
        ([dt.timedelta(hours=25, seconds=1.5)], "", ["25:00:01.500000"]),
        ([True, "false"], "", [True, False]),
        ([True, 2], "", ["True", "2"]),
        ([True, 2], "types = {x: 'INT'}", [1, 2]),
        ([1, "#N/A", "n/a"], "", [1, None, None]),
        ([1, "#DIV/0!"], "ignore_errors = true", [1, None]),
        ([1, "#DIV/0!"], "all_varchar = true", ["1", "#DIV/0!"]),
    ],
)
def test_cells(cells, options, values, con, here):
    assert sheet(con, cells, options) == values


def test_an_error_cell_spoils_only_the_queries_that_read_it(con, here):
    with pytest.raises(sqlmr.SourceError, match=r'"x" has the error #REF! in row 3 .*ignore_errors'):
        sheet(con, [1, "#REF!"])
    assert con.sql("SELECT sum(price) FROM 't.xlsx'").fetchall() == [(5,)]


def test_a_late_cell_decides_the_type(con, here, small_blocks):
    cells = [*range(1, 900), 1.125]
    assert sheet(con, cells) == cells


def test_a_cell_that_fails_the_checksum_is_an_error(con, here):
    sheet(con, [123456])
    with zipfile.ZipFile("t.xlsx") as packed, zipfile.ZipFile("u.xlsx", "w") as stored:
        for name in packed.namelist():
            stored.writestr(name, packed.read(name))
    (here / "u.xlsx").write_bytes((here / "u.xlsx").read_bytes().replace(b"123456", b"123457"))
    with pytest.raises(sqlmr.SourceError, match="damaged"):
        con.sql("FROM 'u.xlsx'")
