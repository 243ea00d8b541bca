import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sqlmr

EVERY_TYPE = """
SELECT true b, 1::TINYINT i8, 2::UBIGINT u64, 3::HUGEINT h, 1.5::FLOAT f, 1.25 d, 'é' s, x'00' bin,
    DATE '2020-01-02' AS day, TIME '01:02:03' t, TIMESTAMP '2020-01-02 03:04:05.678' ts,
    TIMESTAMPTZ '2020-01-02 03:04:05+02' tz, INTERVAL '1 month 2 days 3 seconds' iv,
    [1, NULL] l, {'a b': [INTERVAL 1 DAY], '^x$': 4::HUGEINT} r, NULL::INTERVAL gap
"""


def test_arrow_has_duckdbs_values(con, oracle):
    assert con.sql(EVERY_TYPE).to_arrow().to_pylist() == oracle.sql(EVERY_TYPE).to_arrow_table().to_pylist()
    assert con.sql("SELECT sum(1) AS total").to_arrow().schema.types == [pa.decimal128(38, 0)]


def test_polars_and_pandas(con):
    result = con.sql("SELECT 1 AS a, 2.5::DOUBLE AS a, {'x y': 'z'} AS \"*\", TIMESTAMPTZ '2020-01-01' AS at")
    row = 1, 2.5, {"x y": "z"}, dt.datetime(2020, 1, 1, tzinfo=dt.UTC)
    assert result.columns == ["a", "a", "*", "at"]
    assert result.to_polars().columns == list(result.to_pandas().columns) == ["a", "a_1", "*", "at"]
    assert result.to_polars().rows() == list(result.to_pandas().itertuples(index=False, name=None)) == [row]


def test_an_empty_result_keeps_its_types(con):
    result = con.sql(f"FROM ({EVERY_TYPE}) WHERE false")
    assert result.fetchall() == []
    assert result.to_arrow().schema == con.sql(EVERY_TYPE).to_arrow().schema


@pytest.mark.parametrize("convert", [lambda f: f, pl.DataFrame.lazy, pl.DataFrame.to_arrow, pl.DataFrame.to_pandas])
def test_registered_frames(convert, con):
    columns = {"^k$": ["x", "y", "x"], "n": [1, 2, 3], "gap": [dt.timedelta(hours=25)] * 3, "p": [{"q": 1}] * 3}
    con.register("My Table", convert(pl.DataFrame(columns, schema_overrides={"^k$": pl.Categorical})))
    rows = con.sql('SELECT "^k$", sum(n), max(gap)::TEXT, max(p.q) FROM "my table" GROUP BY 1 ORDER BY 1').fetchall()
    assert rows == [("x", 4, "1 day 01:00:00", 1), ("y", 2, "1 day 01:00:00", 1)]


def test_nanoseconds_survive(con):
    con.register("t", pd.DataFrame({"at": pd.to_datetime([1, 2, 2000], unit="ns")}))
    rows = con.sql('SELECT count(DISTINCT "at"), min("at")::TEXT, max(year("at")) FROM t WHERE "at" > \'1970-01-01\'')
    assert rows.fetchall() == [(3, "1970-01-01 00:00:00.000000001", 1970)]


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 7, 2**100, 1.5, Decimal("-0.050"), Decimal("1E+3"), "'; DROP TABLE t; --", b"\xff"),
        *(dt.date(2020, 1, 2), dt.time(1, 2), dt.datetime(2020, 1, 2, 3), dt.timedelta(days=-1, seconds=5)),
        *(dt.datetime(2020, 1, 2, tzinfo=dt.timezone(dt.timedelta(hours=2))), [1, None], {"a": ["b"]}),
    ],
    ids=repr,
)
def test_a_parameter_is_a_value(value, con):
    assert con.sql("SELECT ?, ?", [value, 1]).fetchall() == [(value, 1)]
    assert con.sql("SELECT $Name, $name IS NULL", {"name": value}).fetchall() == [(value, value is None)]


def test_parameters_in_any_clause(con):
    con.sql("CREATE TABLE t (d DATE); INSERT INTO t VALUES ($1), ($2)", ["2020-01-01", dt.date(2021, 1, 1)])
    assert con.sql("FROM t WHERE d > ? AND d IN ? LIMIT ?", ["2020-06-01", [dt.date(2021, 1, 1)], 1]).fetchall() == [
        (dt.date(2021, 1, 1),)
    ]


@pytest.mark.parametrize(
    ("sql", "parameters", "kind", "message"),
    [
        ("SELECT ?", None, sqlmr.BindError, "No value was given"),
        ("SELECT ?", [1, 2], sqlmr.BindError, "2 parameters were given"),
        ("SELECT ?", [object()], sqlmr.BindError, "cannot be of type object"),
        ("SELECT ?", "a", sqlmr.BindError, "a list or a dict"),
        ("CREATE TABLE t (a BIT)", None, sqlmr.UnsupportedError, "type BIT"),
        ("FROM range(3) POSITIONAL JOIN range(2)", None, sqlmr.UnsupportedError, "POSITIONAL JOIN is not supported"),
        ("SAVEPOINT s", None, sqlmr.UnsupportedError, "savepoint is not supported"),
        ("SET reducer = 2", None, sqlmr.BindError, 'Did you mean "reducers"'),
        ("SET shuffle = 'tape'", None, sqlmr.BindError, "one of auto, memory, disk"),
        ("SELECT 1 AS a\nFORM t", None, sqlmr.ParseError, "Did you mean FROM"),
        ("SELECT a form t", None, sqlmr.ParseError, 'at "form". Did you mean FROM'),
        ("SELECT 'open", None, sqlmr.ParseError, "no closing quote"),
        ("SELECT 1 < 2 < 3", None, sqlmr.ParseError, "do not chain"),
    ],
)
def test_refusals(sql, parameters, kind, message, con):
    with pytest.raises(kind, match=message):
        con.sql(sql, parameters)


def test_an_error_points_at_its_place(con):
    with pytest.raises(sqlmr.ParseError) as caught:
        con.sql("SELECT 1,\n  (2 + ) FROM t")
    assert str(caught.value) == (
        'Syntax error at ")": expected an expression.\nline 2, column 8:\n    (2 + ) FROM t\n         ^'
    )
    with pytest.raises(sqlmr.BindError) as caught:
        con.sql("SELECT 1 + rang FROM range(1)")
    assert (caught.value.line, caught.value.column) == (1, 12)


def test_a_syntax_error_stops_the_whole_script(con):
    with pytest.raises(sqlmr.ParseError):
        con.sql("CREATE TABLE t (a INT); SELECT FROM")
    assert con.sql("SHOW TABLES").fetchall() == []


def test_explain_changes_nothing(con):
    con.explain("CREATE TABLE t AS SELECT 1 AS a; SET integer_division = true; FROM t")
    assert con.sql("SHOW TABLES").fetchall() == []
    assert con.sql("SELECT 1 / 2").fetchall() == [(0.5,)]


def test_concurrent_inserts_lose_nothing(con):
    con.sql("CREATE TABLE t (a INT)")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: con.sql("INSERT INTO t VALUES (?)", [n]), range(100)))
    assert con.sql("SELECT count(DISTINCT a) FROM t").fetchall() == [(100,)]


def test_approximate_count_is_close_under_any_partitioning(con):
    sql = "SELECT approx_count_distinct(i // 2) FROM range(600000) t(i)"
    [(whole,)] = con.sql(sql).fetchall()
    assert whole == pytest.approx(300_000, rel=0.03)
    assert con.sql(f"SET split_rows = 70000; SET reducers = 3; {sql}").fetchall() == [(whole,)]


@pytest.mark.parametrize(
    "options",
    [{"workers": 0}, {"workers": 2, "scheduler": "sync"}, {"memory_limit": "lots"}, {"dialect": "cobol"}],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises(sqlmr.Error):
        sqlmr.connect(**options)


def test_a_closed_connection_says_so(con):
    con.close()
    with pytest.raises(sqlmr.Error, match="closed"):
        con.sql("SELECT 1")
