"""Aggregates whose method changes with the size of a group: selection, sketches, group limits and pregrouping."""

import importlib

import pytest
from oracle import assert_same_answer
from test_sql import FOLDER, run_script

# The package's attributes of these names are the rules themselves.
narrow_quantiles = importlib.import_module("sqlmr.compiler.optimizer.narrow_quantiles")
pregroup_aggregates = importlib.import_module("sqlmr.compiler.optimizer.pregroup_aggregates")

TABLE = """CREATE TABLE t AS SELECT i, CASE WHEN i % 100 = 0 THEN NULL WHEN i < 9 THEN i ELSE 10 + i % 2 END AS g,
    CASE WHEN i % 13 > 0 THEN i * 7919 % 60013 END AS x, i * i % 7 AS few FROM range(60000) r(i)"""


@pytest.fixture(params=["", "SET split_rows = 14000; SET reducers = 3"], ids=["whole", "split"])
def loaded(request, con, oracle):
    oracle.sql(TABLE)
    con.sql(f"{request.param}; {TABLE}".lstrip("; "))


@pytest.mark.parametrize("passes", [1, 2])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT g, quantile_cont(x, [0, 0.001, 0.5, 0.5001, 1]), quantile_disc(x, -0.3), count(*) FROM t GROUP BY g",
        "SELECT median(few), quantile_disc(few, 1 / 7), median(i), median(x::VARCHAR) FROM t",
        "SELECT g, quantile_disc(CASE WHEN few = 1 THEN 'nan'::DOUBLE ELSE -x END, [0.7, 0.72]) FROM t GROUP BY g",
    ],
)
def test_quantiles_are_exact(sql, passes, loaded, con, oracle, monkeypatch):
    monkeypatch.setattr(narrow_quantiles, "_HUGE_GROUP", 0 if passes == 2 else 10**9)
    assert ("weighted_quantile" in str(con.explain(sql))) == (passes == 2)
    assert_same_answer(con, oracle, sql)


def test_two_passes_are_exact_for_small_groups_too(con, oracle, monkeypatch):
    monkeypatch.setattr(narrow_quantiles, "_HUGE_GROUP", 0)
    con.sql("SET split_rows = 5; SET reducers = 2")
    script = FOLDER / "operators/leaders_and_quantiles.sql"
    run_script(script, con, oracle, lambda number, sql: "median" in sql or "quantile" in sql)


def test_the_modes_of_huge_groups(loaded, con, oracle, monkeypatch):
    monkeypatch.setattr(narrow_quantiles, "_HUGE_GROUP", 0)
    sql = "SELECT g, mode(x ORDER BY -i), mode(few ORDER BY i) FILTER (i > 3), sum(i) FROM t WHERE i < 99 GROUP BY g"
    assert "mode(" not in con.explain(sql).to_dict()["optimized"]["tree"]
    assert_same_answer(con, oracle, sql)


def test_a_second_pass_leaves_the_order_of_rows_alone(loaded, con, oracle, monkeypatch):
    monkeypatch.setattr(narrow_quantiles, "_HUGE_GROUP", 0)
    sql = "SELECT median(x), mode(few // 3), first(i), last(i), list(i)[9] FROM (FROM t ORDER BY x DESC, i)"
    assert_same_answer(con, oracle, sql)


def test_a_sketch_keeps_to_its_error(loaded, con):
    fractions = [0, 0.01, 0.5, 0.999, 1]
    [(found, distinct)] = con.sql(f"SELECT approx_quantile(i, {fractions}), approx_count_distinct(i) FROM t").fetchall()
    assert found == [pytest.approx(fraction * 59_999, abs=31) for fraction in fractions]
    assert (found[0], found[-1]) == (0, 59_999)
    assert distinct == pytest.approx(60_000, rel=0.03)


def test_merged_registers_are_those_of_one_pass(con):
    sql = "SELECT i % 2, approx_count_distinct(i // 3) FROM range(60000) r(i) GROUP BY 1 ORDER BY 1"
    whole = con.sql(sql).fetchall()
    con.sql("SET split_rows = 14000; SET reducers = 3")
    assert "combine" in str(con.explain(sql))
    assert con.sql(sql).fetchall() == whole


@pytest.mark.parametrize("rank", ["row_number", "rank", "dense_rank"])
@pytest.mark.parametrize("window", ["PARTITION BY g ORDER BY few DESC, x", "PARTITION BY i % 999 ORDER BY x / -7"])
def test_the_first_few_of_each_group(rank, window, loaded, con, oracle):
    sql = f"SELECT r, count(*), sum(x) FROM (SELECT x, {rank}() OVER ({window}) AS r FROM t) WHERE r <= 4 GROUP BY r"
    assert_same_answer(con, oracle, sql)


@pytest.mark.parametrize(
    "each",
    [
        "count(*) FILTER (few = {n})",
        "sum(x) FILTER (few > {n} OR g IS NULL), min(x::VARCHAR) FILTER (few IN (1, {n}))",
        "sum(CASE WHEN few = {n} THEN x / 4 ELSE 0 END), avg(x::DECIMAL(12, 2)) FILTER (few = {n})",
        "sum(g + {n}), max(few * {n} - g)",
    ],
)
@pytest.mark.parametrize("rest", ["GROUP BY i % 3", "WHERE x + i = 1"])
def test_many_aggregates_of_few_values(each, rest, loaded, con, oracle, monkeypatch):
    monkeypatch.setattr(pregroup_aggregates, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(pregroup_aggregates, "_MOST_GROUPS", 1)
    sql = f"SELECT stddev(x), {', '.join(each.format(n=n) for n in range(1, 13))} FROM t {rest}"
    assert "pregroup_aggregates" in [step["rule"] for step in con.explain(sql, verbose=True).to_dict()["steps"]]
    assert_same_answer(con, oracle, sql)


@pytest.mark.parametrize(
    "text",
    [
        "'https://shop.example/' || x",
        "if(x % 2 = 0, 'a', 'b') || repeat('-', 20) || x",
        "['', 'a', 'a' || chr(0), 'é', 'zzzzzzzzzzzzzzzz'][x % 5 + 1]",
        "encode(md5(x::VARCHAR))",
        "if(x >= 0, 'the same for all', NULL)",
    ],
)
def test_quantiles_of_texts_are_selected_by_their_leading_bytes(text, loaded, con, oracle):
    for key in ("g", "i % 5000", "i % 13"):  # the last has a group of NULLs
        calls = f"median({text}), quantile_disc({text}, [0, 0.9]), quantile_disc({text}, -0.25)"
        assert_same_answer(con, oracle, f"SELECT {key}, {calls} FROM t GROUP BY ALL")


@pytest.mark.parametrize(
    "calls",
    [
        "arg_min_null(few, few), arg_max(x % 3, x % 3), first(i ORDER BY few, i), last(x ORDER BY few DESC, i)",
        "last(i ORDER BY x % 2 - 0.5::DOUBLE, i) FILTER (few = 2), first(i ORDER BY md5(few::VARCHAR) DESC, -i)",
        "min(x, 3), max(x::VARCHAR, 2), arg_min(x::VARCHAR, i, 3), arg_max(i, x, 2), max([few, x], 2)",
        "kahan_sum(x / 7), favg(x * 1e290), fsum(x * 0), fsum(x) FILTER (i < 20)",
        "mad(x), mad(few), mad(x::FLOAT), mad(x * 0.01), mad(make_timestamp(x * 1000003))",
    ],
)
def test_aggregates_that_go_by_group_numbers_or_lists(calls, loaded, con, oracle):
    for key in ("g", "i % 13 * 5"):
        assert_same_answer(con, oracle, f"SELECT {key}, {calls} FROM t GROUP BY ALL")
    assert_same_answer(con, oracle, f"SELECT {calls} FROM t WHERE i < 0")


@pytest.mark.parametrize("setting", ["", "SET split_rows = 14000"])
def test_of_rows_that_tie_first_takes_the_first_and_last_the_last(setting, con):
    con.sql(f"{setting}; {TABLE}".lstrip("; "))
    tied = "SELECT g, first(i ORDER BY few), last(i ORDER BY few) FROM t GROUP BY g ORDER BY g"
    assert con.sql(tied).fetchall() == con.sql(tied.replace("BY few", "BY few, i")).fetchall()


@pytest.mark.parametrize(
    "frame",
    [
        "PARTITION BY g",
        "PARTITION BY i % 13 ORDER BY i ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING",
        "ORDER BY i ROWS 6 PRECEDING",
        "PARTITION BY g ORDER BY i ROWS BETWEEN 3 FOLLOWING AND 250 FOLLOWING",
        "ORDER BY i ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW",
        "ORDER BY i ROWS BETWEEN 1 PRECEDING AND 2 PRECEDING",
    ],
)
def test_frames_whose_values_are_gathered(frame, con, oracle, monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.kernels.frame_aggregates._LISTED_AT_ONCE", 20_000)
    for connection in (con, oracle):
        connection.sql(TABLE.replace("60000", "700"))
    calls = (
        "mad(x)",
        "mad(few)",
        "mad(x * 0.01)",
        "fsum(x / 3)",
        "max(x, 2)",
        "list(few) FILTER (few > 1)",
        "list({a: x})",
    )
    calls = calls if "ORDER" in frame else calls[:-2]  # a list has no certain order there
    windows = ", ".join(f"{call} OVER w" for call in calls)
    assert_same_answer(con, oracle, f"SELECT i, {windows} FROM t WINDOW w AS ({frame})")


def test_the_median_deviation_of_extreme_doubles(con, oracle):
    lists = "[1e308, -1e308, 0], [1, 2, 'inf'::DOUBLE, 4, 9], [5], [], [NULL], [-0.0, 0.0], [1, 1, 1, 9], [1, 9, 9, 9]"
    for rows in (lists, lists.replace("'inf'", "7")):
        assert_same_answer(con, oracle, f"SELECT l, list_mad(l) FROM (SELECT unnest([{rows}]) l)")
