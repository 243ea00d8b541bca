"""What macros and collations do that DuckDB cannot judge."""

import pytest

import sqlmr


def test_a_body_and_its_arguments_keep_their_own_names(con):
    con.sql("CREATE MACRO inner_i(x) AS (SELECT x + i FROM range(1) t(i)); CREATE MACRO free(x) AS x + y")
    assert con.sql("SELECT inner_i(i) FROM range(5, 6) t(i)").fetchall() == [(5,)]
    with pytest.raises(sqlmr.BindError, match='In the macro "free": There is no column "y"'):
        con.sql("SELECT (SELECT free(1)) FROM range(1) t(y)")


def test_an_argument_is_computed_once(con):
    con.sql("CREATE MACRO zero(x) AS x - x")
    assert con.sql("SELECT DISTINCT zero(random()) FROM range(100)").fetchall() == [(0,)]


def test_a_cycle_is_an_error(con):
    con.sql("CREATE MACRO a(x) AS b(x); CREATE MACRO b(x) AS a(x)")
    with pytest.raises(sqlmr.BindError, match="depends on itself"):
        con.sql("SELECT a(1)")


def test_a_database_keeps_its_macros(tmp_path):
    with sqlmr.connect(database=tmp_path, scheduler="sync") as first:
        first.sql('CREATE MACRO "A/b"(x) AS x + 1; CREATE MACRO f(n) AS TABLE FROM range(n); CREATE MACRO f() AS 7')
        first.sql("CREATE TEMP MACRO own() AS 1; CREATE TABLE _definitions AS SELECT 1 AS a; VACUUM")
        with sqlmr.connect(database=tmp_path, scheduler="sync") as second:
            assert second.sql('SELECT "a/B"(range), f() FROM f(1)').fetchall() == [(1, 7)]
            assert second.sql("SHOW TABLES").fetchall() == [("_definitions",)]
            with pytest.raises(sqlmr.BindError, match="no function"):
                second.sql("SELECT own()")
            second.sql("CREATE OR REPLACE MACRO f() AS 8; DROP MACRO TABLE f")
        assert first.sql("SELECT f()").fetchall() == [(8,)]
        with pytest.raises(sqlmr.BindError, match="no table function"):
            first.sql("FROM f(1)")


def test_explain_stores_no_macro(tmp_path):
    with sqlmr.connect(database=tmp_path, scheduler="sync") as con:
        assert con.explain("CREATE MACRO f() AS 1; SELECT f()").to_dict()["stages"]
        with pytest.raises(sqlmr.BindError, match="no function"):
            con.sql("SELECT f()")


def test_a_database_keeps_collations(tmp_path):
    with sqlmr.connect(database=tmp_path, scheduler="sync") as con:
        con.sql("CREATE TABLE t (s VARCHAR COLLATE NOCASE); INSERT INTO t VALUES ('a'), ('B'); CREATE INDEX i ON t (s)")
        con.sql("CREATE TABLE u AS FROM t; UPDATE u SET s = s")
    with sqlmr.connect(database=tmp_path, scheduler="sync") as con:
        con.sql("CACHE TABLE c AS FROM t")
        for table in "tuc":
            assert con.sql(f"FROM {table} WHERE s = 'b'").fetchall() == [("B",)]
