"""Aggregates where DuckDB is no oracle, or too slow a one."""

import math
import statistics

import pytest
from oracle import assert_same_answer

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


@pytest.mark.parametrize(
    "values", ["i * 7919 % 3", "i * 7919 % 211", "if(i % 3, i * 31 % 97, 50)", "i // 23", "NULL::INT"]
)
@pytest.mark.parametrize(
    "frame",
    [
        "ROWS 40 PRECEDING",
        "ROWS BETWEEN 2 FOLLOWING AND 300 FOLLOWING",
        "ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING",
        "RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
        "ROWS BETWEEN 30 PRECEDING AND 9 FOLLOWING EXCLUDE CURRENT ROW",
        "ROWS i % 50 PRECEDING",
        "ROWS CURRENT ROW",
    ],
)
def test_the_mode_of_a_frame_is_the_least_of_its_commonest_values(values, frame, con):
    rows = f"SELECT i, if(i % 11 > 0, {values}, NULL) AS x FROM range(700) t(i)"
    window = f"PARTITION BY i // 400 ORDER BY i {frame}"
    found = con.sql(f"SELECT mode(x) OVER w, list(x) OVER w FROM ({rows}) WINDOW w AS ({window})").fetchall()
    assert len(found) == 700
    for mode, listed in found:
        assert mode == min(statistics.multimode(x for x in listed or () if x is not None), default=None)


@pytest.mark.parametrize("settings", ["SET reducers = 1", "SET split_rows = 3000"])
@pytest.mark.parametrize("kind", ["INTEGER", "DECIMAL(9, 2)", "DOUBLE"])
@pytest.mark.parametrize(("values", "total"), [("1", 4000), ("k % 2", 0), ("1 - i // 3 % 2 * 2", 0)])
def test_a_sum_is_null_only_for_a_group_without_values(values, total, kind, settings, con):
    rows = f"SELECT i % 3 AS k, if(k > 0, {values}, NULL)::{kind} AS x FROM range(12000) t(i)"
    con.sql(f"CREATE TABLE t AS {rows}; {settings}")
    assert con.sql("SELECT k, sum(x) FROM t WHERE k <> 1 GROUP BY k ORDER BY k").fetchall() == [(0, None), (2, total)]
    assert con.sql("SELECT sum(if(k = 1, x, 0)) FROM t WHERE k + x = -9").fetchall() == [(None,)]
    assert con.sql("SELECT sum(x), sum(x + 1) FROM t WHERE k = 0").fetchall() == [(None, None)]


def test_the_bins_of_a_histogram_may_differ_only_between_groups(con):
    sql = "SELECT histogram(nullif(i, 9), [if(i = 9, 0, i % 2 + 2), 8]) FROM range(10) t(i)"
    assert con.sql(f"{sql} GROUP BY i % 2 ORDER BY i % 2").fetchall() == [({2: 2, 8: 3},), ({3: 2, 8: 2},)]
    with pytest.raises(sqlmr.DataError, match="same in all rows of a group"):
        con.sql(sql)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("DECIMAL(9, 2)", "'-1.25', '7', NULL, '0.01'"),
        ("DECIMAL(38, 30)", "'-1.25', '7', NULL, '0.01'"),
        ("DATE", "'2020-01-01', '-infinity', NULL, 'infinity', '1900-02-28'"),
        ("TIME", "'10:00', '23:59:59.999999', NULL, '00:00'"),
        ("TIMESTAMP", "'2020-01-01 10:00', '1900-01-01', NULL, '2020-01-01 10:00:00.000001'"),
        ("TIMESTAMPTZ", "'2020-01-01 10:00+02', 'infinity', NULL, '1900-01-01'"),
        ("TIMESTAMP_NS", "'2020-01-01 10:00:00.000000001', '1990-01-01', NULL"),
        ("BIGINT", f"'{2**63 - 1}', NULL, NULL, '{-(2**63)}'"),
    ],
)
def test_sliding_extremes_of_values_that_are_held_as_integers(kind, values, con, oracle):
    rows = f"SELECT i, list_extract([{values}], i % 7)::{kind} AS x FROM range(12) t(i)"
    frame = "OVER (ORDER BY i ROWS 1 PRECEDING)"
    assert_same_answer(con, oracle, f"SELECT i, (min(x) {frame})::VARCHAR a, (max(x) {frame})::VARCHAR b FROM ({rows})")
