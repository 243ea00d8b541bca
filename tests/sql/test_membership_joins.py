"""A join on a list's items, or on one of several equalities, gives each pair once."""

import pytest
from oracle import assert_same_answer

TABLES = """
CREATE TABLE posts AS SELECT
    i AS post, nullif(i % 7, 2) AS x, nullif(i % 5, 3) AS y,
    CASE i % 9 WHEN 0 THEN NULL WHEN 1 THEN [] ELSE [x, y, i % 30, x] END AS tags, array_to_string(tags, ',') AS words
FROM range(60) t(i);
CREATE TABLE tags AS SELECT i AS id, nullif(i % 33, 4) AS tag FROM range(40) t(i)
"""


@pytest.fixture
def con(con, oracle):
    con.sql(TABLES), oracle.sql(TABLES)
    return con


@pytest.mark.parametrize(
    "condition",
    [
        "list_contains(tags, tag)",
        "tag = ANY(tags) AND id < post",
        "list_contains(string_split(words, ','), tag::VARCHAR)",
        "tag IN (x, y, 20)",
        "x = tag OR tag = y",
    ],
)
def test_each_kind_of_join(condition, con, oracle):
    for tables in ["posts JOIN tags t", *[f"tags t {kind} JOIN posts" for kind in ("INNER", "LEFT", "SEMI", "ANTI")]]:
        sql = f"FROM {tables} ON {condition}"
        assert "nested loop" not in str(con.explain(sql)), sql
        assert_same_answer(con, oracle, sql)
    for kind in ("LEFT", "FULL", "SEMI", "ANTI"):
        assert_same_answer(con, oracle, f"FROM posts {kind} JOIN tags t ON {condition}")
    assert_same_answer(con, oracle, f"SELECT id, EXISTS (FROM posts WHERE {condition}) FROM tags t")


@pytest.mark.parametrize(
    "condition", ["tag = x OR id = y", "tag = x OR tag = id", "list_contains([x / 0, -0.0], tag / 1)"]
)
def test_other_alternatives(condition, con, oracle):
    assert_same_answer(con, oracle, f"FROM posts JOIN tags t ON {condition}")
