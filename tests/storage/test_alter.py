"""ALTER TABLE, schemas, and what follows a table's changes."""

import shutil
from pathlib import Path

import pytest
from deltalake import DeltaTable

import sqlmr


def test_adding_a_column_writes_no_file(db, other):
    db.sql("CREATE TABLE t AS SELECT 1 AS a")
    files = list(Path("db").rglob("*.parquet"))
    db.sql("""ALTER TABLE t ADD COLUMNS (b TEXT, c TIMESTAMP); ALTER TABLE t ADD d STRUCT(x INT)[];
        ALTER TABLE t ALTER b SET DEFAULT 'it''s' -- a comment
        || '!'; ALTER TABLE t ALTER a SET NOT NULL; ALTER TABLE t ADD PRIMARY KEY (a)""")
    assert list(Path("db").rglob("*.parquet")) == files
    wanted = [(1, None, None, None), (2, "it's!", None, None)]
    assert other.sql("INSERT INTO t (a) VALUES (2); FROM t").fetchall() == wanted
    assert sorted(tuple(row.values()) for row in DeltaTable("db/t").to_pyarrow_table().to_pylist()) == wanted
    assert other.sql("UPDATE t SET c = '2024-01-01' WHERE b IS NULL RETURNING a").fetchall() == [(1,)]


def test_a_dropped_columns_values_do_not_come_back(either):
    either.sql("CREATE TABLE t AS SELECT 1 AS a, 2 AS b, 3 AS c; ALTER TABLE t DROP b; ALTER TABLE t RENAME c TO d")
    assert either.sql("ALTER TABLE t ADD b INT, ADD c INT; FROM t").fetchall() == [(1, 3, None, None)]
    assert either.sql("ALTER TABLE t DROP d, ADD d INT; FROM t").fetchall() == [(1, None, None, None)]


def test_constraints_and_defaults_follow_new_names(either):
    either.sql("""CREATE TABLE t (a INT UNIQUE, l INT[], s STRUCT(a INT, b TEXT) DEFAULT {'a': 1, 'b': 'x, ''y'''},
        CHECK (t.A > 0 AND list_sum(list_transform(l, lambda a: a)) < a + 9))""")
    either.sql('ALTER TABLE t RENAME a TO "b c"; ALTER TABLE t RENAME TO u; ALTER TABLE u RENAME s.a TO z')
    assert either.sql("INSERT INTO u VALUES (1, [2], DEFAULT) RETURNING s").fetchall() == [({"z": 1, "b": "x, 'y'"},)]
    for row in ("1, []", "0, []", "2, [20]"):
        with pytest.raises(sqlmr.IntegrityError):
            either.sql(f"INSERT INTO u VALUES ({row}, NULL)")


def test_fields_inside_lists_and_maps(either):
    either.sql("CREATE TABLE t AS FROM (VALUES ([{'a': 1}, NULL], MAP {1: {'a': 1, 'b': 2}}), (NULL, NULL)) r(l, m)")
    either.sql("ALTER TABLE t ADD l.element.b TEXT DEFAULT 'x'; ALTER TABLE t DROP m.value.a")
    assert either.sql("FROM t").fetchall() == [([{"a": 1, "b": "x"}, None], {1: {"b": 2}}), (None, None)]


def test_indexes_and_views_follow_or_are_named(either):
    either.sql("""CREATE TABLE t AS SELECT i AS k, 1 AS a, 2 AS b, 3 AS c FROM range(20000) r(i);
        CREATE INDEX by_k ON t (k); CREATE VIEW everything AS FROM t; CREATE VIEW of_a AS SELECT a FROM everything;
        CREATE MATERIALIZED VIEW total AS SELECT sum(b) FROM t""")
    for change, named in [
        ("DROP k", 'index "by_k"'),
        ("RENAME k TO j", 'index "by_k"'),
        ("RENAME a TO z", 'break the view "of_a"[.]'),
        ("DROP b", 'break the view "total"[.]'),
        ("RENAME TO u", '"everything", the view "of_a", the view "total"'),
    ]:
        with pytest.raises(sqlmr.BindError, match=named):
            either.sql(f"ALTER TABLE t {change}")
    either.sql("ALTER TABLE t RENAME c TO d; ALTER TABLE t ADD e INT; ALTER MATERIALIZED VIEW total RENAME TO Sum")
    found = either.sql("FROM everything WHERE k = 7")
    assert (found.columns, found.fetchall()) == (list("kabde"), [(7, 1, 2, 3, None)])
    assert either.sql("REFRESH sum; FROM sum").fetchall() == [(40000,)]
    either.sql("DROP VIEW of_a; DROP VIEW everything; DROP MATERIALIZED VIEW sum; ALTER TABLE t RENAME TO U")
    assert either.sql("SHOW TABLES").fetchall() == [("U",)]
    assert either.sql("SHOW INDEXES").fetchall() == [("by_k", "U", "k", "*")]
    assert either.sql("SELECT d FROM u WHERE k = 7").fetchall() == [(3,)]


def test_a_unique_index_is_a_constraint(either):
    either.sql("CREATE TABLE t AS SELECT 1 AS a; CREATE UNIQUE INDEX once ON t (a)")
    assert either.sql("INSERT INTO t VALUES (1) ON CONFLICT (a) DO NOTHING").row_count == 0
    either.sql("DROP INDEX once; INSERT INTO t VALUES (1)")
    with pytest.raises(sqlmr.IntegrityError):
        either.sql("CREATE UNIQUE INDEX once ON t (a)")
    assert either.sql("SHOW INDEXES").fetchall() == []


def test_names_are_found_along_the_search_path(either):
    either.sql("""CREATE TABLE t AS SELECT 'main' AS place; CREATE TABLE only_main AS SELECT 1;
        CREATE SCHEMA Raw; USE raw; CREATE TABLE t AS SELECT 'raw' AS place; CREATE VIEW v AS FROM t""")
    places = either.sql("SELECT raw.t.place, m.place, current_schema() FROM t, main.t m, only_main").fetchall()
    assert places == [("raw", "main", "Raw")]
    either.sql("USE main; CREATE VIEW w AS FROM t; SET search_path = 'raw,main'")
    assert either.sql("FROM v UNION ALL FROM w").fetchall() == [("raw",), ("main",)]
    assert either.sql("SHOW TABLES FROM raw").fetchall() == [("t",), ("v",)]
    assert either.schema()["t"] == either.schema()["Raw.t"] == {"place": "VARCHAR"}
    either.sql("CREATE TABLE x AS SELECT 1; CREATE TEMP TABLE x AS SELECT 2")
    assert either.sql("FROM x, raw.x AS y").fetchall() == [(2, 1)]
    for statement, message in [
        ("DROP SCHEMA raw", "CASCADE"),
        ("CREATE SCHEMA RAW", "exists"),
        ("USE no", "no schema"),
    ]:
        with pytest.raises(sqlmr.BindError, match=message):
            either.sql(statement)
    either.sql("DROP SCHEMA raw CASCADE; DROP SCHEMA IF EXISTS raw")
    assert either.sql("SELECT place, current_schema() FROM t").fetchall() == [("main", "main")]
    assert (either.sql("SHOW SCHEMAS").row_count, either.sql("SHOW TABLES").row_count) == (1, 4)


def test_dotted_names_of_format_1_are_in_schemas(here):
    """tests/databases/format-1-dotted.sql made it."""
    shutil.copytree(Path(__file__).parents[1] / "databases" / "format-1-dotted", "db")
    with sqlmr.connect("db", scheduler="sync") as con:
        for name in ("raw.events", '"raw.events"', "memory.raw.events"):
            assert con.sql(f"FROM {name}").fetchall() == [("raw", 1)]
        assert con.sql('FROM a.b.c, "v1.2"').fetchall() == [(3, 4)]
        con.sql("USE raw; INSERT INTO events (place) VALUES ('new')")
        assert con.sql("FROM events").fetchall() == [("raw", 1), ("new", -7)]
        assert con.sql("FROM latest").fetchall() == [("main",)]
