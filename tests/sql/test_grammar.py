"""How text is parsed where the grammar alone does not decide."""

import pytest
from sqlglot import exp

import sqlmr
from sqlmr import grammar
from sqlmr.compiler.rewrites.name_outputs import spell


def _item(text: str) -> exp.Expr:
    [select] = grammar.parse(f"SELECT {text}")
    return select.expressions[0]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("j->'a'->>'b' = 'c' AND x", "((((j -> 'a') ->> 'b') = 'c') AND x)"),
        ("j->>'a' || 'x'", "((j ->> 'a') || 'x')"),
        ("j->'$.' || k", "(j -> ('$.' || k))"),
        ("j->-1", "(j -> -1)"),
        ("coalesce(a, j -> 'a' ->> 0)", "coalesce(a, ((j -> 'a') ->> 0))"),
        ("MAP {1: 'a', k: 'b',}", "map(ARRAY(1, k), ARRAY('a', 'b'))"),
        ("map {}", "map(ARRAY(), ARRAY())"),
    ],
)
def test_json_arrows_and_map_literals(text: str, meant: str) -> None:
    assert spell(_item(text)) == meant


@pytest.mark.parametrize(
    ("text", "body"),
    [
        ("list_filter(j -> 'a', x -> x -> 'b' > 1 AND NOT x)", "(((x -> 'b') > 1) AND (NOT x))"),
        ("list_transform([1, 2], (x, i) -> x + i)", "(x + i)"),
        ("l.apply(x -> 1)", "1"),
        ("list_transform(l, lambda x: x -> 0)", "(x -> 0)"),
    ],
)
def test_an_arrow_starts_a_lambda_only_where_one_is_taken(text: str, body: str) -> None:
    [found] = _item(text).find_all(exp.Lambda)
    assert spell(found.this) == body


def test_new_keywords_stay_names(con):
    con.sql("CREATE TABLE sample (show INT, describe INT, map INT, percent INT, ties INT, variable INT, macro INT)")
    con.sql("INSERT INTO sample VALUES (1, 2, 3, 4, 5, 6, 7)")
    query = "SELECT (show + describe), (show), map, 9 % percent, ties variables, variable, macro overlay FROM sample"
    assert con.sql(query).fetchall() == [(3, 1, 3, 1, 5, 6, 7)]


def test_ctes_before_a_change_and_variables_as_parameters(con):
    con.sql("CREATE TABLE t (a INT); SET VARIABLE least = 2")
    con.sql("WITH r AS (FROM range(4)) INSERT INTO t FROM r")
    con.sql("WITH k AS (SELECT 3 AS b) DELETE FROM t USING k WHERE a = b")
    assert con.sql("FROM t WHERE a >= $least").fetchall() == [(2,)]
    assert con.sql("SHOW VARIABLES").fetchall() == [("least", "2", "INTEGER")]
    assert con.sql("SHOW ALL TABLES").fetchall() == [("t", ["a"], ["INTEGER"])]


@pytest.mark.parametrize(
    ("sql", "feature"),
    [
        ("ROLLBACK TO SAVEPOINT s", "savepoint"),
        ("ATTACH 'other.db'", "ATTACH"),
        ("PRAGMA threads = 2", "PRAGMA"),
        ("PREPARE q AS SELECT 1", "PREPARE"),
        ("CREATE OR REPLACE TEMP SEQUENCE ids", "CREATE SEQUENCE"),
        ("DROP TRIGGER audit ON t", "DROP TRIGGER"),
        ("CREATE PERSISTENT SECRET s (TYPE s3)", "CREATE SECRET"),
        ("CREATE TABLE t (a INT, b INT, c INT, d INT, e INT, f INT, g INT REFERENCES u)", "foreign key"),
        ("ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES u", "foreign key"),
        ("ALTER TABLE t SET PARTITIONED BY (a)", "SET PARTITIONED BY"),
        ("ALTER SEQUENCE s OWNED BY t", "ALTER SEQUENCE"),
        ("CREATE TABLE t (a INT, b AS (a + 1))", "generated column"),
        ("CREATE TABLE t (a INT, b INT GENERATED ALWAYS AS (a))", "generated column"),
        ("CREATE TABLE t (u UNION(a INT, b TEXT))", "type UNION"),
        ("WITH d AS (DELETE FROM t RETURNING a) FROM d", "DELETE in a CTE"),
        ("WITH RECURSIVE r(a) USING KEY (a) AS (SELECT 1) FROM r", "USING KEY"),
        ("FROM a POSITIONAL JOIN b", "POSITIONAL JOIN"),
        ("FROM a JOIN b NEAREST 2 BY DISTANCE x", "NEAREST"),
        ("SET GLOBAL threads = 1", "GLOBAL"),
        ("EXPLAIN DROP TABLE t", "EXPLAIN of DROP"),
        ("EXPLAIN ANALYZE INSERT INTO t VALUES (1)", "EXPLAIN ANALYZE of INSERT"),
        ("SELECT b'01'", "BIT"),
        ("SELECT 1::VARIANT", "VARIANT"),
        ("SELECT 'a' COLLATE de", 'collation "de"'),
        ("SELECT nextval('ids')", "sequences"),
        ("SELECT union_tag(1)", "UNION"),
        ("SELECT ST_Point(1, 2)", "GEOMETRY"),
        ("FROM duckdb_tables()", "SHOW"),
        ("FROM pg_catalog.pg_class", "SHOW"),
        ("SET threads = 2", "threads"),
    ],
)
def test_what_is_unsupported_is_named(con, sql, feature):
    with pytest.raises(sqlmr.UnsupportedError, match=feature):
        con.sql(sql)


def test_no_far_fetched_suggestion(con):
    with pytest.raises(sqlmr.BindError, match=r'no function "cry"\.\n'):
        con.sql("SELECT cry(1)")


@pytest.mark.parametrize("name", ["cro\u00df", "\u0131n", "o\ufb00set", "\u017felect"])
def test_a_name_that_only_unicode_makes_a_keyword_of(name, con):
    assert con.sql(f"SELECT {name} FROM (SELECT 1 {name})").fetchall() == [(1,)]
