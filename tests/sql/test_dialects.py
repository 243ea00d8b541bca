"""Where dialects differ in meaning. The wanted values are those of each system's manual."""

import sqlite3

import pytest

import sqlmr

CASES = [
    ("postgres", "SELECT a / b, -a / b, a / 2.0 FROM t WHERE a = 7", [(3, -3, 3.5)]),
    ("trino", "SELECT a / b FROM t WHERE a = 7", [(3,)]),
    (
        "sqlite",
        "SELECT a / b, a / 0, a % 0, CAST(a / 2.0 AS INTEGER) FROM t WHERE a = 7",
        [(3, None, None, 3)],
    ),
    ("mysql", "SELECT a / b, a DIV b, a / 0 FROM t WHERE a = 7", [(3.5, 3, None)]),
    ("hive", "SELECT a / b, CAST(a / b AS INT), CAST(s AS INT) FROM t WHERE a = 7", [(3.5, 3, None)]),
    ("spark", "SELECT a / b, a DIV b FROM t WHERE a = 7", [(3.5, 3)]),
    ("bigquery", "SELECT a / b, SAFE_DIVIDE(a, 0) FROM t WHERE a = 7", [(3.5, None)]),
    ("snowflake", "SELECT a / b, IFF(a > 1, 'x', 'y'), NVL(NULL, 1) FROM t WHERE a = 7", [(3.5, "x", 1)]),
    *[
        (d, "SELECT a FROM t ORDER BY a", [(None,), (1,), (7,)])
        for d in ("mysql", "sqlite", "hive", "spark", "bigquery")
    ],
    *[(d, "SELECT a FROM t ORDER BY a DESC", [(None,), (7,), (1,)]) for d in ("postgres", "snowflake")],
    ("trino", "SELECT a FROM t ORDER BY a DESC", [(7,), (1,), (None,)]),
    ("mysql", "SELECT first_value(a) OVER (ORDER BY a) FROM t LIMIT 1, 1", [(None,)]),
    *[(d, 'SELECT `a`, "a" FROM t WHERE a = 1', [(1, "a")]) for d in ("mysql", "hive", "spark", "bigquery")],
    *[(d, "SELECT \"a\", 'it''s' FROM t WHERE a = 1", [(1, "it's")]) for d in ("postgres", "trino", "sqlite")],
    *[(d, "SELECT l[1], l[a] FROM t WHERE a = 1", [(10, 10)]) for d in ("postgres", "trino")],
    *[(d, "SELECT l[1], l[a], l[a - 1] FROM t WHERE a = 1", [(20, 20, 10)]) for d in ("hive", "spark", "snowflake")],
    ("bigquery", "SELECT l[OFFSET(a)], l[ORDINAL(a)], l[0] FROM t WHERE a = 1", [(20, 10, 10)]),
    ("postgres", r"SELECT s FROM t WHERE s LIKE 'a\_b' OR NOT s LIKE '%b'", [("a_b",)]),
    (
        "postgres",
        "SELECT to_char(DATE '2024-03-05', 'DD.MM.YYYY'), 'abc' ~ 'b', concat(NULL, 'x')",
        [("05.03.2024", True, "x")],
    ),
    ("mysql", "SELECT concat(NULL, 'x'), a = 1 || a = 2 FROM t WHERE a = 1", [(None, True)]),
    ("spark", "SELECT i FROM t LATERAL VIEW explode(l) e AS i WHERE a = 1 ORDER BY i", [(10,), (20,)]),
    ("trino", "SELECT sum(i) FROM t CROSS JOIN UNNEST(l) AS u(i)", [(30,)]),
    ("postgres", "SET reducers = 2; RESET reducers; SELECT $1::int + 1", [(3,)]),
]


@pytest.fixture(scope="module")
def table():
    with sqlmr.connect(scheduler="sync") as connection:
        rows = "(7, 2, 'a_b', NULL), (1, 1, 'axb', [10, 20]), (NULL, NULL, NULL, NULL)"
        return connection.sql(f"FROM (VALUES {rows}) t(a, b, s, l)").to_polars()


@pytest.mark.parametrize(("dialect", "sql", "wanted"), CASES)
def test_meaning(dialect, sql, wanted, table):
    with sqlmr.connect(scheduler="sync", dialect=dialect) as connection:
        connection.register("t", table)
        assert connection.sql(sql, [2] if "$1" in sql else None).fetchall() == wanted


@pytest.mark.parametrize(("sql", "wanted"), [case[1:] for case in CASES if case[0] == "sqlite"])
def test_sqlite_itself_agrees(sql, wanted):
    database = sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE t (a, b); INSERT INTO t VALUES (7, 2), (1, 1), (NULL, NULL)")
    assert database.execute(sql).fetchall() == wanted


@pytest.mark.parametrize(
    ("dialect", "sql", "message"),
    [
        ("postgres", "SELECT 1 +\nFROM WHERE", "Syntax error in postgres SQL"),
        ("mysql", "SELECT 'open", "Syntax error in mysql SQL"),
        ("postgres", "VACUUM FULL", "Cannot translate this VACUUM statement"),
        ("trino", "SELECT approx_distinct(1, 0.01)", "Cannot translate this from trino"),
        ("bigquery", "SELECT 1 / 0", "Division by zero"),
        ("duckdb", "SELECT TOP 3 * FROM t", "Write LIMIT n"),
        ("duckdb", "SELECT to_char(now(), 'YYYY')", "Write strftime"),
        ("duckdb", "SELECT to_date('2020', 'YYYY')", "Write strptime"),
        ("duckdb", "SELECT `a`", "backticks"),
        ("duckdb", "SELECT 1 LIMIT 1, 2", "OFFSET"),
    ],
)
def test_refusal(dialect, sql, message):
    with (
        sqlmr.connect(scheduler="sync", dialect=dialect) as connection,
        pytest.raises(sqlmr.Error, match=message),
    ):
        connection.sql(sql)
