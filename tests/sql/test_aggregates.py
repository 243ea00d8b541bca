"""Aggregates where DuckDB is no oracle, or too slow a one."""

import math

import pytest

import sqlmr
from sqlmr.runtime.kernels import pages


def test_mode_takes_the_least_of_equally_common_values(con):
    rows = con.sql(
        "SELECT mode(x) OVER (ORDER BY x ROWS 9 PRECEDING), mode(x) OVER (), "
        "mode(x::VARCHAR) OVER (PARTITION BY x // 10) FROM range(10, 100) t(x) ORDER BY x"
    ).fetchall()
    assert rows == [(max(x - 9, 10), 10, str(x // 10 * 10)) for x in range(10, 100)]


@pytest.mark.parametrize("value", ["x", "x + 0"])
@pytest.mark.parametrize("source", ["({}) AS t", "({}) AS t(a, b)", "in_with", "in_view"])
def test_grouping_sets_tell_two_columns_of_one_value_apart(source, value, con):
    twice = f"SELECT {value} AS a, {value} AS b FROM range(1) AS r(x)"
    con.sql(f"CREATE VIEW in_view AS {twice}")
    rows = con.sql(
        f"WITH in_with AS ({twice}) SELECT a, b, grouping(a, b) FROM {source.format(twice)} "
        "GROUP BY CUBE (a, b) ORDER BY 3"
    ).fetchall()
    assert rows == [(0, 0, 0), (0, None, 1), (None, 0, 2), (None, None, 3)]


def test_one_task_counts_more_than_2_to_the_32_rows(con):
    assert con.sql("SELECT count(*) FROM range(66000) a, range(66000) b").fetchall() == [(66_000**2,)]


def test_one_task_sums_32_bit_values_past_64_bits(con):
    con.sql("CREATE TABLE t AS SELECT 4294967295::UINTEGER AS u FROM range(46400)")
    assert con.sql("SELECT sum(u) FROM t, range(46400)").fetchall() == [(4294967295 * 46_400**2,)]


@pytest.mark.parametrize("clause", ["OFFSET 3", "LIMIT 1000 OFFSET 3"])
def test_a_limit_never_ends_quietly_at_the_greatest_index(clause, con, monkeypatch):
    monkeypatch.setattr(pages, "_MOST_ROWS", 100)
    assert con.sql(f"SELECT count(*) FROM (FROM range(99) {clause})").fetchall() == [(96,)]
    with pytest.raises(sqlmr.LimitError, match="cannot count past 99 rows"):
        con.sql(f"SELECT count(*) FROM (FROM range(200) {clause})").fetchall()


def test_summarize_with_infinite_moments(con):
    rows = (
        "VALUES ('infinity'::TIMESTAMP, '-infinity'::DATE, DATE '2020-01-01'), ('2020-01-01', 'infinity', '2020-01-03')"
    )
    means = con.sql(f"SELECT avg FROM (SUMMARIZE FROM ({rows}))").fetchall()
    assert means == [("infinity",), (None,), ("2020-01-02 00:00:00",)]


@pytest.mark.parametrize("grouping", ["", "GROUP BY x IS NULL"])
def test_a_deviation_that_overflows_is_not_finite(grouping, con):
    [(deviation,)] = con.sql(f"SELECT stddev(x) FROM (VALUES (1e308), (-1e308)) AS t(x) {grouping}").fetchall()
    assert not math.isfinite(deviation)
