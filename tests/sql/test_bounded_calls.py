"""Calls whose arguments have known bounds, and so become Polars expressions with no checks."""

import importlib

import duckdb
import polars as pl
import pytest
from oracle import assert_same_answer

import sqlmr
from sqlmr.compiler.functions.date_parts import PART_FUNCTIONS

# The package's attribute of this name is the rule itself.
drop_checks = importlib.import_module("sqlmr.compiler.optimizer.drop_checks")

MOMENTS = {
    "recent": ("2017-07-14 02:40:00.5", "2023-12-31 23:59:59.999999", "2020-02-29", "2021-01-03 12:30:00.0005"),
    "around 1970": ("1969-12-31 23:59:59.999999", "1970-01-01", "1969-12-28 00:00:00.5", "1970-01-05 00:00:00.0015"),
    "centuries": ("1700-02-28 23:00:00", "1900-03-01", "2000-02-29 01:02:03", "2100-12-31", "2100-01-01", "2200-03-01"),
    "all years": ("0001-01-01", "0400-12-31 23:59:59.5", "1582-10-10", "9999-12-31 23:59:59.999999"),
    "constant": ("2024-06-15 10:11:12.131415",),
    "infinite": ("infinity", "2024-06-15", "-infinity"),
}
UNITS = ("year", "quarter", "month", "week", "day", "hour", "second", "millisecond", "microsecond", "decade")
TYPES = ("DATE", "TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS", "TIME", "TIMETZ")
CALLS = [
    *[f"{part}({value})" for part in (*PART_FUNCTIONS, "dayname", "monthname") for value in ("d", "ts", "ns")],
    *[f"{name}('{unit}', ts, other)" for name in ("date_diff", "date_sub") for unit in UNITS],
    *[f"date_diff('{unit}', d, other::DATE)" for unit in UNITS],
    *[f"date_trunc('{unit}', ts)" for unit in UNITS],
    *[f"{value}::{kind}" for kind in TYPES for value in ("d", "ts", "tz", "ns")],
    *[f"{value} {sign} INTERVAL '{by}'" for value in ("d", "ts", "tz") for sign in "+-" for by in ("1 day", "90 min")],
    *[f"time_bucket(INTERVAL '{width}', ts)" for width in ("15 minutes", "2 days", "3 months")],
    *("d + n", "d - n", "d + 1", "d + NULL::INT", "DATE '2000-01-01' + n", "DATE 'infinity' + n", "d + 2147483000"),
    *("ts - other", "d + TIME '23:59:59.5'", "d + TIMETZ '01:00:00+05:30'", "hour(tz)", "day(tz)", "year(ts::DATE)"),
    *("to_days(n)", "to_years(n)", "to_hours(n)", "to_millennia(n * 100000)", "make_timestamp(n::BIGINT)"),
    "year(coalesce(d, DATE '1066-10-14'))",
]


@pytest.fixture(autouse=True)
def all_tables_have_bounds(monkeypatch):
    monkeypatch.setattr(drop_checks, "_FEWEST_ROWS", 0)


def outcomes(connection, calls):
    """Each call's values as text, or None if it fails."""
    try:
        rows = connection.sql(f"SELECT {', '.join(f'({call})::VARCHAR' for call in calls)} FROM t").fetchall()
    except sqlmr.Error:
        half = len(calls) // 2
        return outcomes(connection, calls[:half]) | outcomes(connection, calls[half:]) if half else {calls[0]: None}
    return dict(zip(calls, zip(*rows, strict=True), strict=True))


@pytest.mark.parametrize(("moments", "zone"), [*[(name, "UTC") for name in MOMENTS], ("around 1970", "Asia/Kolkata")])
def test_bounds_change_no_answer(moments, zone, con, monkeypatch):
    """The kernels that see the rows are compared with DuckDB elsewhere."""
    texts = [*MOMENTS[moments], None]
    rows = {"a": texts * len(texts), "b": [text for text in texts for _ in texts]}
    con.register("texts", pl.DataFrame(rows).with_columns(n=pl.int_range(pl.len(), dtype=pl.Int32) * 37 - 50))
    con.sql(f"""SET TimeZone = '{zone}'; CREATE TABLE t AS SELECT a::TIMESTAMP::DATE d, a::TIMESTAMP ts,
        a::TIMESTAMPTZ tz, try_cast(a AS TIMESTAMP_NS) ns, b::TIMESTAMP other, nullif(n, 24) n FROM texts""")
    bounded = outcomes(con, CALLS)
    monkeypatch.setattr(drop_checks, "_FEWEST_ROWS", 10**9)
    assert bounded == outcomes(con, CALLS)
    assert sum(values is None for values in bounded.values()) < len(CALLS) / 10


@pytest.mark.parametrize("first", ["0001-01-01", "1899-12-01", "1900-03-05", "2000-03-05"])
def test_the_calendar_of_every_day(first, con, oracle):
    days = 150_000 if first < "19" else 72_000 if first < "2" else 36_000
    for connection in (con, oracle):
        connection.sql(f"CREATE TABLE t AS SELECT i, DATE '{first}' + i::INT AS d FROM range({days}) r(i)")
    parts = ("year", "month", "day", "dayofyear", "week", "isoyear", "isodow", "century", "quarter")
    assert_same_answer(con, oracle, f"SELECT {', '.join(f'sum({part}(d) * i)' for part in parts)} FROM t")


@pytest.mark.parametrize(
    "values",
    [
        "0, 0.5, 1.49, 126.5, 127.49",
        "-128.49, -0.5, -0.49, 2.5",
        "127.5, 3",
        "-128.5, 255.49",
        "7, 7",
        "NULL",
        "9223372036854775807.49, -9223372036854775808, 92233720368547758.07",
    ],
)
@pytest.mark.parametrize("source", ["DECIMAL(30, 2)", "BIGINT"])
def test_casts_between_exact_numbers(values, source, con, oracle):
    for connection in (con, oracle):
        connection.sql(f"CREATE TABLE t AS SELECT unnest([{values}, NULL])::DECIMAL(30, 2)::{source} AS x")
    for to in ("TINYINT", "UTINYINT", "INTEGER", "BIGINT", "UBIGINT", "UHUGEINT", "DECIMAL(4, 1)", "DECIMAL(22, 4)"):
        try:
            oracle.sql(sql := f"SELECT x, x::{to} FROM t").fetchall()
        except duckdb.ConversionException:
            with pytest.raises(sqlmr.DataError, match="Cannot convert"):
                con.sql(sql)
        else:
            assert_same_answer(con, oracle, sql)


def test_the_rows_of_a_bounded_call_never_reach_python(con, here, monkeypatch):
    con.sql("""CREATE TABLE t AS SELECT DATE '2020-01-01' + i::INT AS d, make_timestamp(i * 999999937) AS ts
        FROM range(500) r(i); COPY t TO 't.parquet'""")
    monkeypatch.setattr("sqlmr.runtime.kernels.temporal.vectorize.compute", None)
    for table in ("t", "'t.parquet'"):
        calls = "max(year(d)), max(month(d)), max(hour(ts)), count(ts::DATE), count(date_trunc('day', ts))"
        assert con.sql(f"SELECT {calls}, count(d + 7) FROM {table}").fetchall() == [(2021, 12, 23, 500, 500, 500)]


def test_bounds_follow_a_table_as_it_changes(con):
    con.sql("CREATE TABLE t AS SELECT DATE '2020-06-01' AS d")
    assert con.sql("SELECT year(d) FROM t").fetchall() == [(2020,)]
    con.sql("INSERT INTO t VALUES ('1800-01-01'); UPDATE t SET d = 'infinity' WHERE year(d) = 2020")
    assert con.sql("SELECT year(d) FROM t ORDER BY d").fetchall() == [(1800,), (None,)]
