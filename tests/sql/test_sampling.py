"""Samples, and the other clauses whose answers DuckDB cannot judge."""

import pytest

import sqlmr
from sqlmr.compiler.planner.repeatable import is_repeatable


@pytest.fixture(params=[0, 3000], ids=["one-task", "seven-tasks"])
def rows(con, request):
    con.sql(f"CREATE TABLE t AS SELECT i, 1 AS same FROM range(20000) r(i); SET split_rows = {request.param}")
    return con


@pytest.mark.parametrize(
    ("clause", "count"),
    [
        ("USING SAMPLE 7", 7),
        ("USING SAMPLE 0 ROWS", 0),
        ("USING SAMPLE 30000 ROWS (system, 1)", 20000),
        ("USING SAMPLE reservoir(2.5%)", 500),
        ("TABLESAMPLE 10 PERCENT (reservoir)", 2000),
        ("TABLESAMPLE bernoulli(100%)", 20000),
        ("TABLESAMPLE (0%)", 0),
    ],
)
def test_exact_sizes(rows, clause, count):
    assert rows.sql(f"SELECT count(*), count(DISTINCT i) FROM t {clause}").fetchall() == [(count, count)]


@pytest.mark.parametrize("sample", ["10% (bernoulli, 3)", "system(10%) REPEATABLE (4)", "2000 ROWS (reservoir, 5)"])
def test_a_seed_gives_the_same_even_sample(rows, sample):
    def drawn():
        return sorted(i for (i,) in rows.sql(f"SELECT i FROM t USING SAMPLE {sample}").fetchall())

    assert (first := drawn()) == drawn()
    for tenth in range(10):  # each has 200 rows, give or take 14
        assert 140 < sum(i // 2000 == tenth for i in first) < 260
    assert len({i % 3000 for i in first}) > 1300  # tasks do not draw alike
    assert rows.sql(f"SELECT sum(same) FROM t USING SAMPLE {sample}").fetchall() == [(len(first),)]


def test_samples_without_a_seed_differ(rows):
    query = "SELECT list(i ORDER BY i) FROM t USING SAMPLE 20"
    assert rows.sql(query).fetchall() != rows.sql(query).fetchall()
    both = "SELECT count(*) FROM t a TABLESAMPLE 100 JOIN t b TABLESAMPLE 100 USING (i)"
    assert rows.sql(both).fetchall()[0][0] < 20


def test_a_sample_is_taken_before_where(rows):
    [(count,)] = rows.sql("SELECT count(*) FROM t WHERE i < 10000 USING SAMPLE 1000 (reservoir, 1)").fetchall()
    assert 420 < count < 580


def test_a_correlated_sample_is_taken_for_each_row(rows):
    sample = "FROM (FROM t WHERE i >= k AND i < 9) USING SAMPLE 2"
    query = f"SELECT k, count(*), min(i) >= k FROM range(3) r(k), ({sample}) GROUP BY k"
    assert sorted(rows.sql(query).fetchall()) == [(k, 2, True) for k in range(3)]


def test_a_sample_under_exists(rows):
    query = "FROM range(19998, 20002) r(k) WHERE EXISTS (FROM (FROM t WHERE i = k) USING SAMPLE 100%)"
    assert sorted(rows.sql(query).fetchall()) == [(19998,), (19999,)]


def test_a_cached_sample_stays(rows):
    rows.sql("CACHE TABLE s AS FROM t USING SAMPLE 1%")
    assert rows.sql("SELECT sum(i) FROM s").fetchall() == rows.sql("SELECT sum(i) FROM s").fetchall()


def test_a_task_that_samples_a_scan_may_be_run_again(rows, monkeypatch):
    session = rows._open()
    compile_query, stages = session.engine.compile, []

    def recording(*arguments, **options):
        compiled = compile_query(*arguments, **options)
        stages.extend(compiled.plan.stages)
        return compiled

    monkeypatch.setattr(session.engine, "compile", recording)
    rows.sql("FROM t USING SAMPLE 1%")
    assert stages and all(map(is_repeatable, stages))


@pytest.mark.parametrize(
    ("sample", "message"),
    [("101%", "from 0 to 100"), ("bernoulli(3)", "takes a percentage"), ("3 (fast)", "no sampling method")],
)
def test_bad_samples(con, sample, message):
    with pytest.raises(sqlmr.BindError, match=message):
        con.sql(f"FROM range(9) USING SAMPLE {sample}")


@pytest.mark.parametrize(
    ("clause", "values"),
    [
        ("LIMIT 1 WITH TIES", [0, 0, 0]),
        ("FETCH FIRST 4 ROWS WITH TIES", [0, 0, 0, 1, 1, 1]),
        ("OFFSET 2 ROWS FETCH NEXT 2 ROWS WITH TIES", [0, 1, 1, 1]),
        ("OFFSET 1 FETCH FIRST 0 ROWS WITH TIES", []),
        ("FETCH FIRST 0.01 PERCENT ROWS ONLY", [0, 0]),
        ("LIMIT 0.01% WITH TIES", [0, 0, 0]),
    ],
)
def test_ties(rows, clause, values):
    assert [value for (value,) in rows.sql(f"SELECT i // 3 AS k FROM t ORDER BY k {clause}").fetchall()] == values


def test_ties_need_an_order(con):
    with pytest.raises(sqlmr.BindError, match="needs an ORDER BY"):
        con.sql("FROM range(3) LIMIT 1 WITH TIES")


def test_summarize_estimates_quartiles(rows):
    [(q25, q50, q75, unique)] = rows.sql(
        "SELECT q25, q50, q75, approx_unique FROM (SUMMARIZE SELECT i FROM t)"
    ).fetchall()
    assert [int(q25), int(q50), int(q75), unique] == pytest.approx([5000, 10000, 15000, 20000], rel=0.03)
