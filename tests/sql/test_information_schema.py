"""The views of information_schema."""

import polars as pl
import pytest

import sqlmr

SCRIPT = """
    CREATE SCHEMA shop;
    CREATE TABLE shop."order lines" (
        a INT PRIMARY KEY, b DECIMAL(9, 2) DEFAULT 1.5, c VARCHAR NOT NULL, d DOUBLE, e TIMESTAMP, f HUGEINT,
        g UBIGINT, h FLOAT, i INT[], j TINYINT, k STRUCT(x DATE), UNIQUE (d, b));
    CREATE TABLE plain (n BIGINT);
    CREATE VIEW v (x) AS SELECT 1 AS one, n, 'a' AS s FROM plain;
    CREATE TEMP TABLE scratch (n SMALLINT);
"""


@pytest.fixture(params=["memory", "folder"])
def con(request, tmp_path):
    with sqlmr.connect(tmp_path / "db" if request.param == "folder" else None, scheduler="sync") as connection:
        connection.sql(SCRIPT)
        yield connection


@pytest.mark.parametrize(
    "sql",
    [
        "FROM information_schema.tables",
        "FROM INFORMATION_SCHEMA.COLUMNS",
        "SELECT * EXCLUDE (schema_owner) FROM information_schema.schemata WHERE catalog_name <> 'system'",
        "FROM information_schema.key_column_usage",
        "FROM information_schema.table_constraints WHERE constraint_type <> 'CHECK'",
        "SELECT columns.column_name FROM information_schema.columns WHERE table_name = 'v' AND true",
        "SELECT column_name FROM information_schema.columns WHERE table_name = 'v' OR table_name = 'plain'",
        "SELECT table_name FROM information_schema.tables t(table_name) WHERE table_name = 'temp'",
        """SELECT t.table_name, count(*) AS n FROM system.information_schema.tables t
            JOIN information_schema.columns c USING (table_schema, table_name) WHERE table_name = 'v' GROUP BY 1""",
    ],
)
def test_they_have_duckdbs_columns_and_rows(sql, con, oracle):
    oracle.sql(SCRIPT)
    got, wanted = con.sql(sql), oracle.sql(sql)
    assert (got.columns, got.types) == (wanted.columns, list(map(str, wanted.types)))
    assert sorted(got.fetchall(), key=str) == sorted(wanted.fetchall(), key=str)


def test_registered_tables_are_listed_and_a_broken_one_hides_no_other(con, here):
    (here / "good.csv").write_text("a,b\n1,x\n")
    (here / "broken.parquet").write_text("no Parquet")
    con.register_folder(here)
    con.register("lazy", pl.scan_csv(here / "good.csv"))
    sql = """SELECT table_name, table_type, is_insertable_into, count(data_type) FROM information_schema.tables
        LEFT JOIN information_schema.columns USING (table_name) WHERE table_name < 'm' GROUP BY ALL"""
    assert sorted(con.sql(sql).fetchall()) == [
        ("broken", "BASE TABLE", "NO", 0),
        ("good", "BASE TABLE", "NO", 2),
        ("lazy", "BASE TABLE", "NO", 2),
    ]


def test_a_question_about_one_table_opens_no_other(con, here, monkeypatch):
    (here / "t.csv").write_text("a\n1\n")
    con.register_folder(here)
    monkeypatch.setattr("sqlmr.runtime.sources.formats.Source.table", lambda *_, **__: pytest.fail("it was opened"))
    assert con.sql("FROM information_schema.tables").row_count == 5
    assert con.sql("FROM information_schema.columns WHERE table_name = ?", ["plain"]).row_count == 1


def test_views_indexes_and_checks(con):
    con.sql("""CREATE MATERIALIZED VIEW m AS SELECT count(*) AS n FROM plain; CREATE UNIQUE INDEX one ON plain (n);
        ALTER TABLE plain ADD CONSTRAINT positive CHECK (n > 0); CREATE VIEW names AS FROM information_schema.tables""")
    assert con.sql("SELECT table_type FROM names WHERE table_name = 'm'").fetchall() == [("MATERIALIZED VIEW",)]
    [(text,)] = con.sql("SELECT view_definition FROM information_schema.views WHERE table_name = 'v'").fetchall()
    assert text == "CREATE VIEW v (x) AS SELECT 1 AS one, n, 'a' AS s FROM plain"
    sql = "SELECT table_name, index_name, column_name, seq_in_index, non_unique FROM information_schema.statistics"
    assert con.sql(sql).fetchall() == [("plain", "one", "n", 1, False)]
    sql = "SELECT constraint_name, check_clause FROM information_schema.check_constraints"
    assert con.sql(sql).fetchall() == [("positive", "n > 0")]
    assert con.sql("FROM information_schema.columns WHERE table_name = 'names'").row_count == 13


def test_a_view_of_the_columns_lists_the_others(con):
    con.sql("CREATE VIEW everything AS FROM information_schema.columns")
    assert con.sql("FROM everything WHERE table_name = 'plain'").row_count == 1


def test_what_is_refused(con):
    for sql in ("FROM information_schema.routines", "DELETE FROM information_schema.tables"):
        with pytest.raises(sqlmr.Error, match="information_schema"):
            con.sql(sql)
