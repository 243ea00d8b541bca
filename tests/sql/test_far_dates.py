"""Dates that Python cannot hold, where they pass through the client: in sort samples and in statistics."""

import pytest

DAYS = ["-infinity", "0500-01-01 (BC)", "2024-01-01", "12000-01-01", "infinity"]


def fill(con, kind):
    values = ", ".join(f"({number}, '{day}'::{kind})" for number, day in enumerate(DAYS))
    con.sql(f"CREATE TABLE t AS SELECT n, d FROM range(8), (VALUES {values}, (5, NULL)) v(n, d)")
    con.sql("SET split_rows = 7; SET reducers = 6")


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP"])
@pytest.mark.parametrize("key", ["d", "[d]", "{'a': 1.5, 'b': [d]}"])
def test_sorting_across_tasks(key, kind, con):
    fill(con, kind)
    assert con.sql(f"SELECT n FROM t ORDER BY {key}").fetchall() == [(n // 8,) for n in range(48)]


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP", "TIMESTAMPTZ"])
def test_analyze(kind, con):
    fill(con, kind)
    con.sql("ANALYZE t")
    assert con.sql("SELECT count(*) FROM t WHERE d > '2000-01-01'").fetchall() == [(24,)]
