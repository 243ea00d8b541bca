"""What the dialects of standard SQL refuse, where PostgreSQL's NUMERIC meets our limits, and statements."""

from decimal import Decimal

import polars as pl
import pytest

import sqlmr


def answer(dialect, sql, **tables):
    with sqlmr.connect(scheduler="sync", dialect=dialect) as connection:
        for name, table in tables.items():
            connection.register(name, table)
        result = connection.sql(sql)
        return list(result.columns), result.fetchall()


@pytest.mark.parametrize(
    ("dialect", "sql", "message"),
    [
        ("postgres", "SELECT 1 +\nFROM WHERE", "Syntax error in postgres SQL"),
        ("mysql", "SELECT 'open", "Syntax error in mysql SQL"),
        ("postgres", "SELECT strftime(now(), '%Y')", "function strftime is not supported.*Write to_char"),
        ("postgres", "SELECT (1 / 3.0)::text", "scale varies"),
        ("postgres", "SELECT 1e30 / 3", "does not fit"),
        ("postgres", "SELECT 1 / 3e15", "more than 20 decimal places"),
        ("postgres", "SELECT 1e20::float8::numeric", "Cannot convert"),
        ("postgres", "SELECT ARRAY[ARRAY[1]]", "several dimensions"),
        ("postgres", "SELECT substring('abc' FROM 'a|ab')", "start of a later one"),
        ("postgres", "SELECT 'ab' ~ 'a(?=b)'", r"\(\?= in the regular expression"),
        ("postgres", "SELECT 1 ORDER BY '[1]'::jsonb", "Ordering by JSON"),
        ("postgres", 'SELECT "a" FROM (SELECT 1 AS "A", 2 AS a) t', "differ only in case"),
        ("postgres", "SELECT to_char(1, 'RN')", "RN in a number's pattern"),
        ("mysql", "SELECT date_format(now(), '%X')", "%X in a date's pattern"),
        ("mysql", "UPDATE t SET a = a + 1, b = a", "Reading a after it is assigned"),
        ("sqlite", "SELECT 1 = '1'", "Comparing text with a number"),
        ("sqlite", "SELECT CAST('2024-01-31' AS DATE)", "gives a number in SQLite"),
        ("sqlite", "SELECT coalesce(3, 2.5) / 2", "mix of integers and floats"),
        ("trino", "SELECT now() AT TIME ZONE 'Asia/Tokyo'", "at time zone is not supported"),
        ("bigquery", "SELECT CAST(1 AS BIGNUMERIC)", "BIGNUMERIC is not supported"),
        ("snowflake", "SELECT parse_json('1')", "parse_json is not supported"),
    ],
)
def test_refusal(dialect, sql, message):
    with pytest.raises(sqlmr.Error, match=message):
        answer(dialect, sql)


def test_a_small_quotient_is_rounded_at_the_twentieth_place():
    assert answer("postgres", "SELECT 2 / 30000.0")[1] == [(Decimal("0.00006666666666666667"),)]


def test_postgres_names_its_columns():
    sql = "SELECT 1 AS Total, 2 AS \"Total\", 1 + 1, count(*), 1::int, CASE WHEN true THEN 1 END, upper('a')::text"
    assert answer("postgres", sql)[0] == ["total", "Total", "?column?", "count", "int4", "case", "upper"]


def test_types_that_postgres_lacks_are_widened():
    table = pl.DataFrame({"a": pl.Series([100], dtype=pl.Int8), "b": pl.Series([7], dtype=pl.UInt64)})
    assert answer("postgres", "SELECT a + a, b / 2 FROM t", t=table)[1] == [(200, Decimal("3.5"))]


def test_postgres_changes_tables():
    script = """
        CREATE TABLE t (k integer PRIMARY KEY, amount numeric NOT NULL DEFAULT 1 / 4.0 CHECK (amount >= 0),
            tags text[], j jsonb);
        INSERT INTO t (k, tags, j) VALUES (1, '{a,b}', '{"b":1,"a":2}'), (2, ARRAY['c'], NULL);
        INSERT INTO t (k, amount) VALUES (1, 2.5) ON CONFLICT (k) DO UPDATE SET amount = t.amount + excluded.amount;
        MERGE INTO t USING (VALUES (2), (3)) s(k) ON t.k = s.k
            WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (k, amount) VALUES (s.k, s.k / 2);
        ALTER TABLE t ADD COLUMN note varchar(10);
        UPDATE t SET note = to_char(amount, 'FM0.00') WHERE k = ANY (ARRAY[1, 3]);
        SELECT k, amount, tags, j::text, note FROM t ORDER BY k
    """
    assert answer("postgres", script)[1] == [
        (1, Decimal("2.75"), ["a", "b"], '{"a": 2, "b": 1}', "2.75"),
        (3, 1, None, None, "1.00"),
    ]


@pytest.mark.parametrize(
    ("dialect", "integer", "half"),
    [("mysql", "INT", 4), ("sqlite", "INTEGER", 3), ("trino", "INTEGER", 3), ("snowflake", "INT", 4)],
)
def test_changes_compute_in_the_dialect(dialect, integer, half):
    script = f"""
        CREATE TABLE t (k {integer}); INSERT INTO t (k) VALUES (7), (8);
        DELETE FROM t WHERE k = 8; UPDATE t SET k = k / 2 WHERE true; SELECT k FROM t
    """
    assert answer(dialect, script)[1] == [(half,)]


def test_mysql_updates_on_a_duplicate_key():
    script = """
        CREATE TABLE t (k INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 5);
        INSERT INTO t VALUES (1, 2), (2, 3) ON DUPLICATE KEY UPDATE n = n + VALUES(n); SELECT * FROM t ORDER BY k
    """
    assert answer("mysql", script)[1] == [(1, 7), (2, 3)]


def test_a_star_takes_the_columns_of_a_table_function():
    assert answer("postgres", """SELECT (jsonb_each_text('{"a": 1}')).*""") == (["key", "value"], [("a", "1")])
