import os

import polars as pl
import pytest

import sqlmr

ROWS = 200_000


@pytest.fixture
def skewed(con, tmp_path):
    """Half of `k` is 0, and a tenth is NULL. `x` grows as the square of the row number."""
    k = "CASE WHEN i % 2 = 0 THEN 0 WHEN i % 10 = 1 THEN NULL ELSE i // 10 END"
    rows = con.sql(f"SELECT {k} AS k, (i * i)::DOUBLE AS x, 'v' || i % 3 AS s, [i] AS l FROM range({ROWS}) t(i)")
    rows.to_polars().write_parquet(path := tmp_path / "t.parquet", row_group_size=20_000)
    con.register("t", path)
    return path


def estimate(con, sql):
    return con.explain(sql).to_dict()["stages"][-1]["rows"]


def shown(con, column, part):
    return [row[2:5] for row in con.sql("SHOW STATS t").fetchall() if row[0] == column and row[1].startswith(part)]


@pytest.mark.parametrize("condition", ["s = 'v1'", "s LIKE '%2'", "k IS NULL", "k = 0 AND s <> 'v0'"])
def test_a_sample_gives_estimates_unasked(condition, con, skewed):
    [(actual,)] = con.sql(f"SELECT count(*) FROM t WHERE {condition}").fetchall()
    assert estimate(con, f"FROM t WHERE {condition}") == pytest.approx(actual, rel=0.1)


def test_analyze_keeps_counts_sketches_and_histograms(skewed):
    with sqlmr.connect() as con:
        con.register("t", skewed)
        con.sql("SET split_rows = 50000; SET reducers = 3; ANALYZE t WITH (buckets = 10)")
        assert shown(con, "k", "all (analyzed)") == [("0 to 19999", ROWS, pytest.approx(20_000, rel=0.03))]
        assert shown(con, "k", "null") == [("", ROWS // 10, 0)]
        assert shown(con, "k", "frequent") == [("0", pytest.approx(ROWS / 2, rel=0.05), 1)]
        assert [rows for _, rows, _ in shown(con, "x", "bucket")] == [pytest.approx(ROWS / 10, rel=0.01)] * 10
        assert {values for values, _, _ in shown(con, "s", "frequent")} == {"v0", "v1", "v2"}
        assert "█" * 24 in [row[-1] for row in con.sql("SHOW STATS t").fetchall()]


def test_equal_widths_on_request(con, skewed):
    con.sql("ANALYZE t WITH (histogram = 'equi_width', buckets = 4)")
    wanted = [ROWS * (((n + 1) / 4) ** 0.5 - (n / 4) ** 0.5) for n in range(4)]
    assert [rows for _, rows, _ in shown(con, "x", "bucket")] == pytest.approx(wanted, rel=0.1)


def test_histograms_and_sketches_improve_estimates(con, skewed):
    """The keys of u and v are too sparse for their ranges to tell how many they share."""
    con.sql("CREATE TABLE u AS FROM range(0, 4000000, 100) r(a)")
    con.sql("CREATE TABLE v AS FROM range(3600000, 7600000, 100) r(a)")
    wanted = {
        "FROM t WHERE x < 4e8": 20_000,
        "FROM t a JOIN t b USING (k)": (ROWS / 2) ** 2,
        "FROM u JOIN v USING (a)": 4000,
    }
    assert not any(0.5 < estimate(con, sql) / rows < 2 for sql, rows in wanted.items())
    con.sql("ANALYZE")
    assert [estimate(con, sql) for sql in wanted] == pytest.approx(list(wanted.values()), rel=0.3)


def test_a_changed_file_loses_its_statistics(con, skewed):
    con.sql("ANALYZE t")
    pl.DataFrame({"k": [1, 2]}).write_parquet(skewed)
    os.utime(skewed, ns=(1, 1))
    assert con.sql("SHOW STATS t").fetchall() == [("k", "all (sampled)", "1 to 2", 2, 2, "")]


def test_analyze_of_no_rows(con):
    con.sql("CREATE TABLE t (a INT); ANALYZE t")
    assert con.sql("SHOW STATS t").fetchall() == [("a", "all (analyzed)", "", 0, 0, "")]
    assert con.sql("FROM t JOIN t u USING (a) WHERE a > 1").fetchall() == []


def test_a_declared_table_plans_but_does_not_run(con):
    con.sql(
        "CREATE TABLE t (a INT STATISTICS (distinct_values = 50), s TEXT STATISTICS (width = 96)) WITH (rows = 1e9)"
    )
    assert estimate(con, "FROM t WHERE a = 1") == 2e7
    assert con.explain("FROM t").to_dict()["stages"][0]["bytes"] == 1e11
    for sql in ("SELECT count(*) FROM t", "EXPLAIN ANALYZE FROM t", "ANALYZE t", "INSERT INTO t VALUES (1, 'a')"):
        with pytest.raises(sqlmr.Error, match="declared by its statistics"):
            con.sql(sql)
    with pytest.raises(sqlmr.BindError, match='Did you mean "rows"'):
        con.sql("CREATE TABLE u (a INT) WITH (row = 5)")
