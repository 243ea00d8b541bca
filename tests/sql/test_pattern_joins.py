"""A join with a table of patterns searches for them one by one, and gives the answers of a nested loop."""

import pytest
from oracle import assert_same_answer

import sqlmr
from sqlmr.runtime.kernels import joins

TABLES = """
CREATE TABLE pages AS
SELECT i AS id, nullif('/Shop/é' || i * 37 % 101 || '_x', '/Shop/é7_x') AS url FROM range(900) t(i);
CREATE TABLE rules AS SELECT i AS rule, nullif(i % 37, 5)::VARCHAR AS word FROM range(40) t(i)
"""
CONDITIONS = [
    "url LIKE '%é' || word || '__'",
    "url ILIKE '%shop/É' || word || '%' AND id % 3 <> rule % 3",
    "url LIKE '%' || word || '!_x' ESCAPE '!'",
    "url GLOB '*[é1]' || word || '*'",
    "regexp_matches(url, 'É' || word || '\\d', 'i')",
    "lower(url) SIMILAR TO '.*p/.' || word || '_x'",
    "starts_with(url, '/Shop/é' || word)",
    "suffix(url, word || '_x')",
    "contains(url, word) AND 100 // (id - 900) <= rule",
]


@pytest.fixture
def used(con, oracle, monkeypatch):
    """What each pattern join gave."""
    con.sql(TABLES), oracle.sql(TABLES)
    results, join = [], joins.pattern_join
    monkeypatch.setattr(joins, "pattern_join", lambda *args: results.append(join(*args)) or results[-1])
    return results


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("tables", ["pages {} JOIN rules", "rules {} JOIN pages"])
@pytest.mark.parametrize("kind", ["INNER", "LEFT", "FULL", "SEMI", "ANTI"])
def test_each_kind_of_join(kind, tables, condition, con, oracle, used):
    assert_same_answer(con, oracle, f"FROM {tables.format(kind)} ON {condition}")
    assert used
    assert all(each is not None for each in used)


def test_no_patterns_and_a_limit(con, used):
    assert con.sql("FROM pages JOIN (FROM rules WHERE word = 'no') ON contains(url, word)").fetchall() == []
    assert len(con.sql("FROM pages JOIN rules ON contains(url, word) LIMIT 3").fetchall()) == 3


def test_a_malformed_pattern_fails_only_where_it_is_reached(con, used):
    con.sql("INSERT INTO rules VALUES (5000, '(')")
    sql = "SELECT count(*) FROM pages JOIN rules ON id + {} <> rule + id * 2 - id AND regexp_matches(url, word)"
    assert con.sql(sql.format(5000)).fetchall()[0][0] > 0
    with pytest.raises(sqlmr.Error, match="regular expression"):
        con.sql(sql.format(1))
