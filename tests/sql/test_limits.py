"""Statements as large as generated SQL gets work, and those past a limit are refused."""

import gc
import sys

import pytest

import sqlmr


@pytest.fixture
def con(con):
    con.sql("CREATE TABLE t AS SELECT i::INTEGER AS a FROM range(5) r(i)")
    return con


def nested(template, levels, core):
    for level in range(levels):
        core = template.format(core, n=level, m=level + 1)
    return core


def joined(count):
    return "SELECT count(*) FROM t t0 " + " ".join(f"JOIN t t{n + 1} ON t{n}.a = t{n + 1}.a" for n in range(count - 1))


def chained_ctes(count):
    ctes = ", ".join(f"c{n + 1} AS (SELECT a + 1 AS a FROM c{n})" for n in range(count))
    return f"WITH c0 AS (FROM t), {ctes} SELECT min(a) FROM c{count}"


WITHIN = {
    "in-list": (f"SELECT count(*) FROM t WHERE a IN ({', '.join(map(str, range(2, 10_002)))})", 3),
    "in-list-of-rows": (
        f"SELECT count(*) FROM t WHERE (a, a) IN ({', '.join(f'({n}, {n})' for n in range(2, 10_002))})",
        3,
    ),
    "values": (
        "SELECT count(d) FROM (VALUES "
        + ", ".join(f"({n}, -1.5, DATE '2020-01-02')" for n in range(10_000))
        + ") v(n, x, d)",
        10_000,
    ),
    "or-terms": ("SELECT count(*) FROM t WHERE " + " OR ".join(f"a = {n}" for n in range(2, 2002)), 3),
    "or-of-ands": ("SELECT count(*) FROM t WHERE " + " OR ".join(f"(a > {n} AND a < {n + 2})" for n in range(2000)), 4),
    "or-terms-that-can-fail": (
        "SELECT count(*) FROM t WHERE " + " OR ".join(f"a + {n} = {2 * n}" for n in range(2, 2002)),
        3,
    ),
    "union-branches": (
        "SELECT count(*) FROM (" + " UNION ALL ".join(f"SELECT a + {n} FROM t" for n in range(500)) + ")",
        2500,
    ),
    "joined-tables": (joined(64), 5),
    "parentheses": ("SELECT max(" + nested("({} + 1)", 100, "a") + ") FROM t", 104),
    "divisions": ("SELECT max(" + nested("abs({} // (a - a + 1))", 100, "a") + ") FROM t", 4),
    "cases": ("SELECT max(" + nested("CASE WHEN a = -{m} THEN 0 ELSE {} END", 100, "a + 1") + ") FROM t", 5),
    "simple-cases": ("SELECT max(" + nested("CASE {} WHEN 1 THEN 1 WHEN 2 THEN 2 END", 100, "a") + ") FROM t", 2),
    "betweens": ("SELECT sum(" + nested("({} BETWEEN 1 AND 2)::INT", 100, "a") + ") FROM t", 2),
    "coalesces": ("SELECT max(" + nested("nullif(coalesce({}, 0), 9)", 100, "a") + ") FROM t", 4),
    "derived-tables": (
        "SELECT max(a) FROM ("
        + nested("SELECT a + a - a AS a FROM ({}) WHERE a >= 0", 100, "FROM t")
        + ") WHERE a < 3",
        2,
    ),
    "in-subqueries": ("SELECT count(*) FROM (" + nested("SELECT a FROM t WHERE a IN ({})", 100, "FROM t") + ")", 5),
    "not-in-subqueries": (
        "SELECT count(*) FROM (" + nested("SELECT a FROM t WHERE a NOT IN ({})", 100, "SELECT 1") + ")",
        1,
    ),
    "scalar-subqueries": (nested("SELECT ({}) + 1", 100, "SELECT max(a) FROM t"), 104),
    "correlated": (
        "SELECT count(*) FROM t t100 WHERE " + nested("EXISTS (FROM t t{n} WHERE t{n}.a = t{m}.a AND {})", 100, "true"),
        5,
    ),
    "correlated-scalars": (
        "SELECT sum("
        + nested("(SELECT max(a) + {} FROM t t{n} WHERE t{n}.a = t{m}.a GROUP BY a)", 30, "0")
        + ") FROM t t30",
        300,
    ),
    "ctes": (chained_ctes(100), 100),
}
BEYOND = {
    "text": ("SELECT '" + "x" * 5_000_000 + "'", "characters"),
    "terms": ("SELECT " + " OR ".join(["true"] * 10_001), "terms"),
    "branches": (" UNION ALL ".join(["SELECT 1"] * 2001), "branches"),
    "tables": (joined(201), "tables"),
    "parentheses": ("SELECT " + "(" * 5000 + "1" + ")" * 5000, "levels"),
    "sums": ("SELECT " + " + ".join(["1"] * 5000), "levels"),
    "subqueries": (nested("SELECT * FROM ({})", 1000, "FROM t"), "levels"),
    "ctes": (chained_ctes(3000), "nested too deeply"),
    "cube": (f"SELECT 1 FROM t GROUP BY CUBE ({', '.join(f'a + {n}' for n in range(40))})", "grouping sets"),
}


@pytest.mark.parametrize("name", WITHIN)
def test_within_the_limits(name, con):
    sql, wanted = WITHIN[name]
    assert con.sql(sql).fetchall() == [(wanted,)]


@pytest.mark.parametrize("name", BEYOND)
def test_beyond_the_limits(name, con):
    sql, message = BEYOND[name]
    before = sys.getrecursionlimit()
    with pytest.raises(sqlmr.LimitError, match=message):
        con.sql(sql)
    assert sys.getrecursionlimit() == before


def test_endless_recursion_names_the_setting(con):
    counting = "WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i <= {}) SELECT max(i) FROM r"
    con.sql("SET recursion_limit = 20")
    assert con.sql(counting.format(20)).fetchall() == [(21,)]
    with pytest.raises(sqlmr.LimitError, match="recursion_limit"):
        con.sql(counting.format(21))


@pytest.mark.parametrize("union", ["UNION", "UNION ALL"])
def test_a_limit_ends_an_endless_recursion_in_one_task(union, con):
    sql = f"WITH RECURSIVE r(n) AS (SELECT 1 {union} SELECT n + 1 FROM r) FROM r WHERE n % 7 = 0 LIMIT 3"
    assert con.sql(sql).fetchall() == [(7,), (14,), (21,)]


def test_a_limit_ends_a_huge_range(con):
    assert con.sql("FROM range(1e15::BIGINT) t(i) WHERE i % 7 = 3 LIMIT 2").fetchall() == [(3,), (10,)]


def test_a_statement_leaves_the_interpreter_as_it_was(con):
    before = sys.getrecursionlimit(), gc.get_threshold()
    con.sql("SELECT 1")
    with pytest.raises(sqlmr.BindError):
        con.sql("SELECT nothing_of_that_name")
    assert (sys.getrecursionlimit(), gc.get_threshold()) == before
