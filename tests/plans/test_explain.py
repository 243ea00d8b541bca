import json
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import polars as pl
import pytest

import sqlmr
from sqlmr.compiler.planner import formulas

AT_SCALE = (Path(__file__).parents[2] / "examples/cooccurrence/at_scale.sql").read_text()
SPREAD = "SET broadcast_bytes = 0; SET split_rows = 20000; SET reducers = 5"


def test_the_textbook_figures():
    pages = formulas.join_pages(3750, 3750, 5625, same=True) + formulas.sort_pages(5625, 3000) + 563
    assert pages == 28_688
    assert round(formulas.seconds(pages, 64_000_000, 0.01, 100_000_000)) == 18_647
    assert [formulas.pages(size, 64_000_000) for size in (24e10, 45e9 * 8)] == [3750, 5625]


def test_the_other_forms_of_the_formulas():
    assert [formulas.sort_pages(n, 10) for n in (1, 22, 23, 220, 221)] == [2, 44, 92, 880, 1326]
    assert formulas.join_pages(10, 20, 5) == 95
    assert formulas.join_pages(10, 20, 5, moved=(False, False)) == 35


def test_the_reference_case(con):
    plan = con.explain(AT_SCALE).to_dict()
    [pairs] = [op["rows"] for stage in plan["stages"] for op in stage["operators"] if "sort-merge" in op["operator"]]
    assert 45e9 / 2 <= pairs <= 45e9 * 2
    join, sort, answer = (item["terms"] for item in plan["cost"])
    assert (join["P(R)"], join["OUT"], sort["N"]) == (1250, pairs * 8 / 64e6, pairs * 8 / 64e6)
    assert plan["io_pages"] == 3 * join["P(R)"] + join["OUT"] + formulas.sort_pages(sort["N"], 3000) + answer["OUT"]
    assert plan["io_seconds"] == pytest.approx(plan["io_pages"] * 0.65)
    in_memory = con.explain(AT_SCALE.replace("'disk'", "'memory'")).to_dict()
    assert in_memory["io_pages"] == join["P(R)"] + answer["OUT"]
    on_ten = con.explain(AT_SCALE.replace("workers = 1", "workers = 10")).to_dict()
    assert on_ten["network_bytes"] > 0 and on_ten["io_seconds"] < plan["io_seconds"] / 5
    assert on_ten["seconds"] < plan["seconds"] / 5


@pytest.fixture
def views(con):
    con.sql("CREATE TABLE views AS SELECT i % 10000 AS who, i * 7919 % 1009 AS what, i AS id FROM range(100000) t(i)")
    con.sql(SPREAD)
    return con


@pytest.mark.parametrize(
    ("sql", "hash_shuffles"),
    [
        ("SELECT id FROM views WHERE what < 5", 0),
        ("SELECT what, count(*) FROM views GROUP BY what", 1),
        (
            """SELECT rank() OVER (PARTITION BY who ORDER BY id) FROM views
            JOIN (SELECT who, avg(what) AS mean FROM views GROUP BY who) USING (who) WHERE what > mean""",
            1,
        ),
        ("SELECT a.what, b.what, count(*) FROM views a JOIN views b USING (who) WHERE a.id < b.id GROUP BY ALL", 2),
    ],
)
def test_jobs_are_merged(sql, hash_shuffles, views):
    plan = views.explain(sql).to_dict()
    assert [shuffle["partitioning"] for shuffle in plan["shuffles"]].count("hash") == hash_shuffles
    assert sum(stage["reads"] == ["views"] for stage in plan["stages"]) == 1
    spread = sorted(views.sql(sql).fetchall())
    assert spread == sorted(views.sql(f"RESET split_rows; RESET reducers; {sql}").fetchall())


@pytest.mark.parametrize(
    ("sql", "operator"),
    [
        ("SELECT count(*), sum(v.id) FROM big v JOIN (FROM views WHERE id < 50) few ON v.id = few.what", "key filter"),
        (
            "SELECT count(*), sum(v.id) FROM (FROM views WHERE id < 50) few LEFT JOIN big v ON v.id = few.what",
            "summarize",
        ),
        ("SELECT w, count(*), sum(id) FROM big JOIN range(0, 7) r(w) ON w = kind GROUP BY w % 2, w", "aggregate"),
        ("SELECT w, count(id), max(id) FROM range(0, 9) r(w) LEFT JOIN big ON w = kind GROUP BY w", "aggregate"),
    ],
)
def test_plans_for_large_inputs_give_duckdbs_answer(sql, operator, views, oracle):
    big = "CREATE TABLE big AS SELECT i AS id, i % 7 AS kind FROM range(300000) t(i)"
    oracle.sql(big)
    oracle.register("views", views.sql("FROM views").to_arrow())
    plan = views.explain(f"{big}; {sql}").to_dict()
    assert any(op["operator"] == operator for stage in plan["stages"] for op in stage["operators"])
    assert sorted(views.sql(f"{big}; {sql}").fetchall()) == sorted(oracle.sql(sql).fetchall())


def test_polars_really_merges(views, monkeypatch):
    graphs, collect = [], pl.LazyFrame.sink_batches

    def recording(frame, *arguments, **options):
        graphs.append(frame.show_graph(plan_stage="physical", engine="streaming", raw_output=True))
        return collect(frame, *arguments, **options)

    monkeypatch.setattr(pl.LazyFrame, "sink_batches", recording)
    views.sql("SET join_algorithm = 'sort_merge'; SELECT a.id, b.id FROM views a JOIN views b ON a.who = b.id")
    assert any(all(node in graph for node in ("merge-sorted", "merge-join")) for graph in graphs)


@pytest.mark.parametrize("medium", ["memory", "disk"])
def test_explain_analyze(medium):
    with sqlmr.connect() as con:
        con.sql(f"SET split_rows = 250; SET reducers = 2; SET shuffle = '{medium}'")
        sql = "SELECT i // 2000, median(i) FROM range(1000) t(i) GROUP BY 1"
        first, second = (stage["actual"] for stage in con.explain(sql, analyze=True).to_dict()["stages"])
        assert (first["rows"], first["shuffled_bytes"], first["skew"], second["rows"]) == (1000, 16_000, 2.0, 1)
        assert first["spilled_bytes"] == (16_000 if medium == "disk" else 0) and first["seconds"] > 0
        assert "actual 1,000 rows in" in con.sql(f"EXPLAIN ANALYZE {sql}").plan


def test_the_algebra_and_its_steps(views):
    sql = "SELECT a.who, count(*) FROM views a, views b WHERE a.id = b.what AND b.id < 9 GROUP BY 1"
    plan = json.loads(views.sql(f"EXPLAIN (VERBOSE, FORMAT json) {sql}").plan)
    assert plan["algebra"]["formula"] == "γ[count(*) by a.who](σ[a.id = b.what AND b.id < 9]((views × views)))"
    assert "⋈[a.id = what] σ[b.id < 9](views)" in plan["optimized"]["formula"]
    assert [step["rule"] for step in plan["steps"]] == ["push_filters", "prune_columns"]


def test_pictures_keep_names_as_text(views):
    plan = views.explain("""SELECT who AS "<b>&\x01", count(*) FROM views WHERE id::TEXT <> '</text>"];' GROUP BY 1""")
    texts = [element.text for element in ElementTree.fromstring(plan.render("svg")).iter() if element.text]
    assert any("'</text>\"];'" in text for text in texts) and "shuffle by hash of who" in texts
    assert "'</text>\\\"];'" in plan.render("dot") and "s1 -> s2" in plan.render("dot")
