"""Each option of a reader is obeyed with DuckDB's meaning, or its value is refused."""

import datetime as dt

import polars as pl
import pytest

import sqlmr

TEXTS = "columns = {a: 'VARCHAR', b: 'VARCHAR'}"
AS_DUCKDB = [
    ("t.csv", "Ann,Oslo\nBob,Rome\n", f"auto_detect = false, {TEXTS}"),
    ("t.csv", "a,b\nBob,Rome\n", f"auto_detect = false, header = true, {TEXTS}"),
    ("t.csv", ",\n# x,y\na;b,c\n,\nTotal,3\n", f"auto_detect = false, {TEXTS}"),
    ("t.csv", "x\n1;2\n", f"auto_detect = false, skip = 1, delim = ';', {TEXTS}"),
    ("t.csv", '"C:\\",1.500\n"\\"," 7"\n', "auto_detect = false, columns = {a: 'VARCHAR', b: 'DOUBLE'}"),
    ("t.csv", "a,b\n1,2\n3,4\n", "auto_detect = true, sample_size = -1, strict_mode = true, parallel = true"),
    ("t.csv", "a,b\n1,2\n3,4\n", "sample_size = 20480, parallel = false, union_by_name = false"),
    ("t.csv", 'a,b\r\n"x\ny",2\r\n', r"new_line = '\r\n', max_line_size = 100, buffer_size = 1000"),
    ("t.csv", f"1,2\n3,{'4' * 30}\n5,6\n", f"max_line_size = 20, ignore_errors = true, auto_detect = false, {TEXTS}"),
    ("t.csv", 'a,b\n#no\nx,2 # "so, so\n"#y",4#\n', "comment = '#'"),
    ("t.csv", 'a,b\nx,2\n,4\n"NA",\nNA,5\n', f"nullstr = 'NA', header = true, {TEXTS}"),
    ("t.csv", 'a,b\nx,2\n,4\n"NA",5\nNA,6\n', "nullstr = 'NA', allow_quoted_nulls = false"),
    ("t.csv", "a,b\nx,2\n,4\nNA,5\n", "nullstr = ['NA', '']"),
    ("t.csv", 'a,b\n"1,000",1 000\n', "thousands = ''"),
    ("t.csv", 'a,b\n"1,000",1 000\n', "thousands = ','"),
    ("t.csv", "a,b\n1,2\n", "all_varchar = true, types = {a: 'INT'}"),
    ("t.csv", "a,b\n01/02/2024,1\nsoon,2\n", "types = {a: 'DATE'}, dateformat = '%d/%m/%Y', ignore_errors = true"),
    ("t.csv", "a;b\n1,5;1\nx;2\n02,5;3\n", "types = {a: 'DOUBLE'}, decimal_separator = ',', ignore_errors = true"),
    ("t.json", '{"a":1}\n{"a":2}\n', "auto_detect = false, columns = {a: 'INT'}, maximum_object_size = 100000000"),
    ("t.json", '{"a":1}\n{bad\n{"a":2}\n', "ignore_errors = true"),
    ("t.json", '[{"a":2},{"a":"x"}]', "ignore_errors = true, columns = {a: 'INT'}"),
    ("t.json", '{"a":["x",1]}\n{"a":7}\n', "ignore_errors = true, columns = {a: 'INT[]'}"),
    ("t.json", '[{"a":1}]\n[{"a":2}]', "format = 'unstructured'"),
    ("t.json", '[{"a":1},\n{"a":2}]', "format = 'array'"),
]


@pytest.mark.parametrize(("name", "text", "options"), AS_DUCKDB, ids=[case[2] for case in AS_DUCKDB])
def test_an_option_means_what_it_does_in_duckdb(name, text, options, con, oracle, here, small_blocks):
    (here / name).write_bytes(text.encode())
    sql = f"FROM read_{name[2:]}('{here / name}', {options})"
    ours, theirs = con.sql(sql), oracle.sql(sql)
    assert (ours.columns, ours.fetchall()) == (theirs.columns, theirs.fetchall())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("read_csv('t.csv', auto_detect = false)", "give the option columns"),
        ("read_json('t.json', auto_detect = false)", "give the option columns"),
        ("read_csv('t.csv', auto_detect = 'maybe')", "true or false"),
        ("read_csv('t.csv', auto_detect = false, columns = {a: 'INT', b: 'INT'})", "line 1 has 'a'"),
        ("read_csv('t.csv', strict_mode = false)", "strict_mode takes only true"),
        ("read_csv('t.csv', sample_size = 1)", "more than sample_size = 1 rows"),
        ("read_csv('t.csv', sample_size = 0)", "number of rows"),
        (r"read_csv('t.csv', new_line = '\r\n')", "line 2 ends with .* new_line"),
        ("read_csv('t.csv', new_line = ';')", "new_line takes"),
        ("read_csv('t.csv', maximum_line_size = 4)", "line 3 is longer than max_line_size"),
        ("read_csv('t.csv', buffer_size = 0)", "number of bytes"),
        ("read_csv('t.csv', maximum_object_size = 9)", "no option"),
        ("read_csv('t.csv', sep = ',', delim = ';')", "given twice"),
        ("read_csv('t.csv', header = true, header = false)", "given twice"),
        ("read_csv('t.csv', delim = '|', quote = '|')", "cannot both be"),
        ("read_csv('t.csv', thousands = ',', decimal_separator = ',')", "cannot both be"),
        ("read_csv('t.csv', types = ['INT', 'INT', 'INT'])", "3 types .* 2 columns"),
        ("read_csv('*.csv', union_by_name = false)", "different columns"),
        ("read_parquet('*.parquet', union_by_name = false)", "different columns"),
        ("read_parquet('t.parquet', auto_detect = false)", "no option"),
        ("read_json('t.json', format = 'array')", "must be one array"),
    ],
)
def test_refused(call, message, con, here):
    (here / "t.csv").write_text("a,b\n1,2\n3,456\n")
    (here / "u.csv").write_text("b,a\n1,2\n")
    (here / "t.json").write_text('{"a": 1}\n')
    pl.DataFrame({"a": [1]}).write_parquet("t.parquet")
    pl.DataFrame({"b": [1]}).write_parquet("u.parquet")
    with pytest.raises((sqlmr.BindError, sqlmr.SourceError, sqlmr.DataError), match=message):
        con.sql(f"FROM {call}")


def test_copy_from_detects_nothing_if_told_so(con, here):
    (here / "t.csv").write_text("Ann,2024-01-02\nBob,2024-01-03\n")
    con.sql("CREATE TABLE t (name VARCHAR, day DATE); COPY t FROM 't.csv' (AUTO_DETECT false)")
    assert con.sql("FROM t").fetchall() == [("Ann", dt.date(2024, 1, 2)), ("Bob", dt.date(2024, 1, 3))]


def test_a_larger_limit_admits_a_longer_record(con, here, small_blocks, monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.sources.text.content.LONGEST_RECORD", 1000)
    (here / "t.jsonl").write_text(f'{{"a": "{"x" * 200_000}"}}\n')
    with pytest.raises(sqlmr.SourceError, match="more than 1,000 bytes"):
        con.sql("FROM 't.jsonl'")
    assert con.sql("SELECT length(a) FROM read_json('t.jsonl', maximum_object_size = 300000)").fetchall() == [
        (200_000,)
    ]
