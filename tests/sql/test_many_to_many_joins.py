"""A join whose keys have many rows on both sides sorts and merges them, with the answers of a hash join."""

import pytest
from oracle import assert_same_answer

MERGES = "each key has many rows"
TABLES = """
CREATE TABLE a AS SELECT CASE WHEN i % 31 > 0 THEN (i * 7919) % 40 END::{kind} AS k, i % 2 AS half, i AS x
FROM range(300) t(i);
CREATE TABLE b AS SELECT CASE WHEN i % 29 > 0 THEN (i * 104729) % 35 + 10 END::{kind} AS k, i % 2 AS half, i AS y
FROM range(200) t(i)
"""
QUERIES = [
    "FROM a JOIN b ON a.k = b.k",
    "FROM b JOIN a ON a.k IS NOT DISTINCT FROM b.k",
    "FROM a JOIN b ON a.k = b.k AND a.half = b.half",
    "FROM a JOIN b ON a.k = b.k AND x < y",
    "FROM a LEFT JOIN b ON a.k = b.k",
    "FROM b LEFT JOIN a ON a.k = b.k",
    "FROM a FULL JOIN b ON a.k = b.k",
    "FROM a LEFT JOIN b ON a.k = b.k AND (x + y) % 5 = 0",
    "FROM a FULL JOIN b ON a.k = b.k AND x < y",
    "FROM a WHERE EXISTS (FROM b WHERE a.k = b.k AND (x + y) % 9 = 0)",
    "FROM a WHERE NOT EXISTS (FROM b WHERE a.k = b.k AND (x + y) % 9 = 0)",
    "SELECT a.k, sum(x * y) FROM a JOIN b ON a.k = b.k GROUP BY a.k",
    "SELECT a.k, sum(x * y), count(*) FROM a LEFT JOIN b ON a.k = b.k AND (x + y) % 5 = 0 GROUP BY a.k",
    "FROM a JOIN (FROM b ORDER BY k NULLS FIRST LIMIT 150 OFFSET 6) b ON a.k = b.k SELECT x, b.k",
    "SELECT a.k, x, y, rank() OVER (PARTITION BY a.k ORDER BY x + y) FROM a JOIN b ON a.k = b.k",
]


@pytest.fixture
def free_merges(monkeypatch):
    """The planner merges wherever it may, and broadcasts wherever it may."""
    for name in ("_FEWEST_UNCACHED_ROWS", "_FEWEST_PAIRS_PER_ROW"):
        monkeypatch.setattr(f"sqlmr.compiler.planner.joins.{name}", 0)
    for name in ("sort", "merge_join"):
        monkeypatch.setattr(f"sqlmr.compiler.planner.joins.{name}", lambda *_: [])
    monkeypatch.setattr("sqlmr.compiler.planner.joins._LEAST_SAVING", 1)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("INTEGER", "SET reducers = 1"),
        ("DOUBLE", "SET split_rows = 70; SET broadcast_bytes = 1000000"),
        ("DECIMAL(20, 2)", "SET split_rows = 70; SET broadcast_bytes = 0; SET reducers = 3"),
    ],
)
def test_merged_pairs(kind, settings, con, oracle, free_merges):
    con.sql(settings)
    for engine in (con, oracle):
        engine.sql(TABLES.format(kind=kind))
    for sql in QUERIES:
        assert MERGES in str(con.explain(sql)), sql
        assert_same_answer(con, oracle, sql)


def test_which_joins_merge(con):
    con.sql("CREATE TABLE views AS SELECT i, (hash(i) % 100000)::INT AS k, i // 10 AS run FROM range(2000000) t(i)")

    def merges(join):
        return MERGES in str(con.explain(f"SELECT max(a.i * 1.0 * b.i) FROM views a {join}"))

    assert merges("JOIN views b USING (k)")
    assert not merges("JOIN views b USING (i)")
    assert not merges("JOIN views b USING (run)")
    assert not merges("JOIN views b ON a.k::VARCHAR = b.k::VARCHAR")
    con.sql("SET join_algorithm = 'hash'")
    assert not merges("JOIN views b USING (k)")
