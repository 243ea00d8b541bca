"""INTERSECT and EXCEPT give the same rows by a join as by counting."""

import sys

import pytest
from oracle import assert_same_answer

from sqlmr.compiler.optimizer import join_set_operations

TABLE = """
CREATE TABLE t AS SELECT i, nullif(i * 7 % 23, 5) AS a, nullif(i % 6, 0)::VARCHAR AS b, [i % 4, NULL] AS items,
    if(i % 9 = 0, 'nan'::DOUBLE, i % 9) AS real, {'term': to_days((i % 5)::INT)} AS fields
FROM range(200) t(i)
"""


@pytest.fixture
def con(con, oracle, monkeypatch):
    rule = sys.modules[join_set_operations.__module__]
    monkeypatch.setattr(rule, "_FEWEST_GROUPS", 0)
    monkeypatch.setattr(rule, "_MOST_COPIES", 1e9)
    con.sql(TABLE), oracle.sql(TABLE)
    return con


def is_joined(con, sql):
    return "left_rows" not in con.explain(sql).to_dict()["optimized"]["tree"]


@pytest.mark.parametrize("settings", ["SET reducers = 1", "SET split_rows = 70; SET broadcast_bytes = 0"])
@pytest.mark.parametrize("operator", ["INTERSECT", "EXCEPT"])
def test_rows(operator, settings, con, oracle):
    con.sql(settings)
    for columns in ("a", "a, b", "a, a", "b, 1, NULL::INT", "items, real", "fields, a", "a + 0.5, upper(b)"):
        sql = f"SELECT {columns} FROM t WHERE i > 30 {operator} SELECT {columns} FROM t WHERE i < 40 AND i % 3 < 2"
        assert is_joined(con, sql), sql
        assert_same_answer(con, oracle, sql)
    for sql in (
        f"SELECT a, b FROM t {operator} SELECT a, b FROM t WHERE i < 90 {operator} SELECT i, b FROM t",
        f"SELECT count(*), max(b) FROM (SELECT a, b FROM t {operator} SELECT i, b FROM t) WHERE a > 3",
        f"SELECT i, (SELECT count(*) FROM (SELECT a FROM t {operator} SELECT i FROM t WHERE i < o.a)) FROM t o",
    ):
        assert_same_answer(con, oracle, sql)


@pytest.mark.parametrize("operator", ["INTERSECT ALL", "EXCEPT ALL"])
def test_copies_are_still_counted(operator, con, oracle):
    sql = f"SELECT a FROM t {operator} SELECT a FROM t WHERE i < 40"
    assert not is_joined(con, sql)
    assert_same_answer(con, oracle, sql)


def test_counts_that_a_query_shows_are_kept(con, oracle):
    marked = "SELECT a, true AS l, NULL::BOOLEAN AS r FROM t UNION ALL SELECT i, NULL, true FROM t"
    assert_same_answer(
        con, oracle, f"SELECT a, count(l) FROM ({marked}) GROUP BY a HAVING count(l) > 0 AND count(r) > 0"
    )
