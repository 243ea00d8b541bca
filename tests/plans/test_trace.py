"""EXPLAIN (TRACE), and the rows that EXPLAIN ANALYZE counts. SQLMR_REWRITE_PLANS=1 records the manual's traces."""

import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from processes import program

import sqlmr

ROOT = Path(__file__).parents[2]
TABLES = """CREATE TABLE t AS
    FROM (VALUES (1, 'a', 10), (2, 'b', 20), (2, 'a', NULL), (NULL, 'c', 5), (3, 'a', 7)) r(k, s, v);
    CREATE TABLE u AS FROM (VALUES (1, 100), (2, 200), (2, 201), (9, 900)) r(k, w); CREATE TABLE nothing (k INT)"""
QUERIES = [
    "SELECT 1",
    "SELECT count(*) FROM t WHERE v > 6",
    "SELECT s, avg(v), count(DISTINCT k), median(v) FROM t GROUP BY s",
    "SELECT DISTINCT s FROM t",
    "SELECT s, k, sum(v) FROM t GROUP BY ROLLUP (s, k)",
    "SELECT v FROM t ORDER BY v DESC",
    "SELECT v FROM t ORDER BY v LIMIT 2 OFFSET 1",
    "SELECT v, w FROM t FULL JOIN u USING (k)",
    "SELECT v, w FROM t JOIN u ON t.k < u.k",
    "SELECT v, w FROM t ASOF JOIN u ON t.v * 100 >= u.w",
    "SELECT v FROM t WHERE k NOT IN (SELECT k FROM u)",
    "SELECT v, (SELECT max(w) FROM u WHERE u.k = t.k) FROM t",
    "SELECT v, sum(v) OVER (PARTITION BY s ORDER BY v), rank() OVER (ORDER BY v) FROM t",
    "SELECT k FROM t UNION ALL SELECT k FROM u UNION ALL SELECT k FROM nothing",
    "SELECT k FROM t EXCEPT SELECT k FROM u",
    "WITH c AS MATERIALIZED (SELECT s, count(*) n FROM t GROUP BY s) SELECT a.s, b.s FROM c a JOIN c b USING (n)",
    "SELECT i % 2, count(*) FROM range(7) r(i) GROUP BY ALL",
    "SELECT x, y FROM (VALUES (1), (2)) a(x), (VALUES (3), (4)) b(y)",
    "SELECT k, count(*) FROM nothing GROUP BY k",
    "WITH RECURSIVE r(n) AS (SELECT k FROM u UNION SELECT n + 1 FROM r WHERE n < 4) SELECT n FROM r",
]


def trace_of(con, sql):
    return con.explain(sql, trace=True).to_dict()


def lines_of(panel):
    return [line for task in panel["tasks"] for line in task["lines"]]


@pytest.mark.parametrize("name", ["word_count", "join"])
def test_the_manual_shows_the_real_trace(name):
    command = ["explain", "--trace", "-f", f"examples/{name}.sql"]
    text, picture = (
        subprocess.check_output([program("sqlmr"), *command, "--format", style], cwd=ROOT, encoding="utf-8")
        for style in ("text", "svg")
    )
    page, drawn = ROOT / "docs/trace.md", ROOT / f"docs/{name}.svg"
    block = re.compile(f"(?s)(?<=\\$ sqlmr {' '.join(command)}\n).+?(?=```)")
    if os.environ.get("SQLMR_REWRITE_PLANS"):
        page.write_text(block.sub(lambda _: text, page.read_text("utf-8")), "utf-8")
        drawn.write_text(picture, "utf-8")
    assert (block.findall(page.read_text("utf-8")), drawn.read_text("utf-8")) == ([text], picture)


def test_each_word_meets_its_counts_in_one_reducer(con):
    maps, reducers, _ = trace_of(con, (ROOT / "examples/word_count.sql").read_text())["stages"]
    _, emitted, combined = maps["panels"]
    words = Counter(line["key"] for line in lines_of(emitted))
    assert words == {"car": 3, "bear": 2, "deer": 2, "river": 2}
    for bucket, task in enumerate(reducers["panels"][0]["tasks"]):
        assert {line["key"] for line in task["lines"]} == {
            e["key"] for e in lines_of(combined) if e["bucket"] == bucket
        }
        assert all(sum(json.loads(line["value"])) == words[line["key"]] for line in task["lines"])


@pytest.mark.parametrize("sql", QUERIES)
def test_on_small_tables_it_ends_in_the_answer(sql, con):
    con.sql(TABLES)
    explanation = con.explain(sql, trace=True)
    rows = [[value or "NULL" for value in row] for row in con.sql(f"SELECT COLUMNS(*)::TEXT FROM ({sql})").fetchall()]
    returned = [line["value"] for line in lines_of(explanation.to_dict()["stages"][-1]["panels"][-1])]
    assert sorted(returned) == sorted(row[0] if len(row) == 1 else f"({', '.join(row)})" for row in rows)
    assert "Stage 1" in explanation.render() and ElementTree.fromstring(explanation.render("svg")).tag.endswith("svg")


def test_of_large_tables_it_takes_rows_that_reach_the_answer(con, tpch):
    con.register_folder(tpch)
    sql = """SELECT n_name, sum(l_quantity) FROM lineitem JOIN orders ON l_orderkey = o_orderkey
        JOIN customer ON o_custkey = c_custkey JOIN nation ON c_nationkey = n_nationkey
        WHERE n_name = 'PERU' AND o_orderdate > '1998-01-01' AND l_shipmode = 'AIR' GROUP BY ALL"""
    trace = trace_of(con, sql)
    assert [0 < each["rows"] <= 6 < each["table_rows"] for each in trace["excerpts"]] == [True] * 4
    assert lines_of(trace["stages"][-1]["panels"][-1])[0]["value"].startswith("(PERU, ")
    assert trace_of(con, "SELECT count(*) FROM range(10000000000) WHERE range % 2 = 0")["excerpts"][0]["rows"] == 6


def test_it_changes_nothing(con, here):
    con.sql(TABLES)
    for statement in ("DELETE FROM t WHERE k = 2", "INSERT INTO u SELECT k, v FROM t"):
        assert con.sql(f"EXPLAIN (TRACE) {statement}").fetchall()[0][0].startswith("Trace of all 5 rows of t")
    con.explain("COPY t TO 'out.csv'", trace=True)
    assert (con.sql("SELECT count(*) FROM t, u").fetchall(), os.listdir()) == ([(20,)], [])


def test_text_stays_text(con):
    con.sql(
        """CREATE TABLE "<t>" AS
        FROM (VALUES (e'<script>\\x1b[2J'), ('NULL'), (NULL), (''), (repeat('長', 99))) r("&")"""
    )
    explanation = con.explain('SELECT "&", count(*) FROM "<t>" GROUP BY ALL', trace=True)
    drawn = [each.text for each in ElementTree.fromstring(explanation.render("svg")).iter() if each.text]
    assert {"'<script>\\x1b[2J'", "'NULL'", "NULL", "''"} <= set(drawn)
    assert "\x1b" not in explanation.render() and "長…" in explanation.render().replace(" …", "…")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("TRACE, ANALYZE", "neither ANALYZE"),
        ("TRACE, VERBOSE", "nor VERBOSE"),
        ("TRACE, FORMAT dot", "text, json or svg"),
    ],
)
def test_what_does_not_go_with_it(options, message, con):
    with pytest.raises(sqlmr.Error, match=message):
        con.sql(f"EXPLAIN ({options}) SELECT 1")


@pytest.mark.parametrize("settings", ["", "SET split_rows = 3000; SET reducers = 3; SET broadcast_bytes = 0;"])
@pytest.mark.parametrize("condition", ["a.k = b.k", "a.k BETWEEN b.k AND b.k"])
def test_analyze_counts_each_operator(settings, condition):
    with sqlmr.connect() as con:
        con.sql(
            "CREATE TABLE a AS SELECT i, i % 100 AS k FROM range(10000) r(i); CREATE TABLE b AS FROM range(50) r(k)"
        )
        sql = f"{settings} SELECT a.k, count(*) n FROM a JOIN b ON {condition} WHERE i % 2 = 0 GROUP BY ALL"
        explanation = con.explain(sql, analyze=True)
    counts = {}
    for entry in (entry for stage in explanation.to_dict()["stages"] for entry in stage["operators"]):
        counts.setdefault(entry["operator"].split()[-1], set()).add(entry.get("actual_rows"))
    assert (counts["scan"], max(counts["filter"]), max(counts["join"])) == ({10000, 50}, 5000, 2500)
    assert 25 in counts["aggregate"]
    assert re.search(r"filter .*\(~[\d.k]+ rows; actual 5,000\)", explanation.render())


def test_plans_use_the_querys_names(con):
    sql = """SET split_rows = 100; SET reducers = 2;
        SELECT word, avg(price) AS mean FROM (SELECT range::DECIMAL(9, 2), ['a', 'b'] FROM range(1000)) s(price, words),
        unnest(words) u(word) GROUP BY word"""
    text = con.explain(sql).render()
    assert "shuffle by hash of word " in text and "combine sum(price), count(" in text
    assert not re.search("unscaled|part_|#|expr\\b", text)
