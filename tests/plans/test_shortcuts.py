"""What files' footers let the planner leave out, and where it must not."""

import polars as pl
import pytest
from oracle import assert_same_answer

import sqlmr
from sqlmr.compiler.algebra.relations import Aggregate, Project
from sqlmr.compiler.pipeline import bind_statement
from sqlmr.grammar import parse
from sqlmr.runtime.session.catalog import StatementCatalog

N = pl.int_range(20_000)


def optimized(con, sql):
    session = con._session
    query = bind_statement(parse(sql)[0], StatementCatalog(session.catalog), session.engine.settings, {})
    return list(session.engine.compile(query).steps[-1][1].walk())


@pytest.fixture
def t(con, oracle, here):
    """The extremes are in one row each, where no sample need find them."""
    columns = {
        "k": N % 7,
        "small": (N % 1000).cast(pl.Int32),
        "rare": pl.when(N == 12_345).then(2**31 - 1).otherwise(1).cast(pl.Int32),
        "holed": pl.when(N % 7 > 0).then(N),
        "price": (N / 100).cast(pl.Decimal(15, 2)),
        "vast": pl.when(N < 9).then(2**62).otherwise(N),
    }
    pl.select(**columns).write_parquet("t.parquet", row_group_size=3000)
    con.register("t", "t.parquet")
    oracle.read_parquet(str(here / "t.parquet")).create_view("t")


@pytest.mark.parametrize(
    ("value", "is_checked"),
    [
        ("small * small - 1", False),
        ("price * (1 - price)", False),
        ("rare - 1", False),
        ("rare + 1", True),
        ("small * 2200000", True),
    ],
)
def test_a_check_goes_only_where_bounds_prove_it_needless(value, is_checked, t, con, oracle):
    sql = f"SELECT {value} AS x FROM t"
    effects = [
        each.effect for node in optimized(con, sql) if isinstance(node, Project) for each in node.computed.values()
    ]
    assert any(effects) == is_checked
    if is_checked:
        with pytest.raises(sqlmr.DataError, match="Overflow"):
            con.sql(sql)
    else:
        assert_same_answer(con, oracle, sql)


def test_sums_and_counts_keep_their_nulls_and_digits(t, con, oracle):
    [aggregate] = [n for n in optimized(con, "SELECT count(small), count(holed) FROM t") if isinstance(n, Aggregate)]
    assert [len(call.args) for _, call in aggregate.calls] == [0, 1]
    con.set("split_rows", 9000)
    for sql in [
        "SELECT k, sum(small), sum(holed), count(holed), sum(vast), avg(price) FROM t GROUP BY k",
        "SELECT sum(small), count(small) FROM t WHERE k > 9",
        "SELECT k, sum(small) FILTER (k = 1) FROM t GROUP BY ROLLUP (k)",
        "SELECT i, count(small), sum(small) FROM range(9) r(i) LEFT JOIN t ON k = i GROUP BY i",
        "SELECT count(*) FROM t a JOIN (SELECT DISTINCT holed FROM t) b ON a.holed IS NOT DISTINCT FROM b.holed",
    ]:
        assert_same_answer(con, oracle, sql)


def test_files_that_are_clustered_by_a_key_need_no_shuffle(oracle, here):
    rows = pl.int_range(600_000)
    pl.select(k=pl.when(rows != 5).then(rows // 3), v=rows).write_parquet("a.parquet", row_group_size=10_000)
    pl.select(k=rows // 3 + 7, w=rows).write_parquet("b.parquet", row_group_size=7_001)
    pl.select(k=rows * 7919 % 200_000, u=rows).write_parquet("c.parquet", row_group_size=10_000)
    with sqlmr.connect(scheduler="sync", memory_limit="150MB") as con:
        con.set("broadcast_bytes", 0)
        for name in "abc":
            con.register(name, f"{name}.parquet")
            oracle.read_parquet(str(here / f"{name}.parquet")).create_view(name)
        for sql, shuffles in [
            ("SELECT count(*), sum(m) FROM (SELECT median(v) AS m FROM a GROUP BY k)", []),
            ("SELECT count(*), count(w), sum(v - w) FROM a LEFT JOIN b USING (k)", []),
            (
                "SELECT count(*), sum(v - u) "
                "FROM (FROM a QUALIFY rank() OVER (PARTITION BY k ORDER BY v) > 0) JOIN c USING (k)",
                ["range"],
            ),
            ("SELECT count(*), sum(m) FROM (SELECT median(u) AS m FROM c GROUP BY k)", ["hash"]),
        ]:
            moved = [shuffle["partitioning"] for shuffle in con.explain(sql).to_dict()["shuffles"]]
            assert [kind for kind in moved if kind in ("hash", "range")] == shuffles, sql
            assert_same_answer(con, oracle, sql)


@pytest.mark.parametrize("kind", ["INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
def test_filtering_a_scan_by_the_other_sides_keys(kind, t, con, oracle, monkeypatch):
    monkeypatch.setattr("sqlmr.compiler.planner.joins._FEWEST_FILTERED", 0)
    few = "(VALUES (1::BIGINT), (8), (8), (NULL), (-1)) v(n)"
    for left, right in ((few, "t"), ("t", few)):
        assert_same_answer(con, oracle, f"FROM {left} {kind} JOIN {right} ON n = holed AND small < 5")
