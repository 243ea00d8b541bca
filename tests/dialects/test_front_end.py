"""What holds in every dialect: refusals by name, places of errors, parameters, our own statements, and what is kept."""

import pytest

import sqlmr
from sqlmr.grammar import DIALECTS

OTHERS = DIALECTS[1:]
FOUR = "SELECT a FROM (SELECT 1 AS a UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4) t ORDER BY a "


def rows(dialect, sql, parameters=None, **options):
    with sqlmr.connect(scheduler="sync", dialect=dialect, **options) as connection:
        return connection.sql(sql, parameters).fetchall()


@pytest.mark.parametrize("dialect", OTHERS)
def test_a_function_of_ours_is_refused_by_name_at_its_place(dialect):
    with pytest.raises(sqlmr.UnsupportedError, match=f"function list_sum is not supported in the {dialect}") as raised:
        rows(dialect, "SELECT 1;\nSELECT 2,\n  list_sum(1)")
    assert (raised.value.line, raised.value.column) == (3, 3)


@pytest.mark.parametrize(
    ("dialect", "sql", "message"),
    [
        ("postgres", "SELECT 1 +\nFROM WHERE", "Syntax error in postgres SQL"),
        ("mysql", "SELECT 'open", "Syntax error in mysql SQL"),
        ("spark", "SELECT 'open", "Syntax error in spark SQL"),
        ("spark", "SELECT trim(BOTH FROM 'a'", "Syntax error in spark SQL"),
        ("postgres", "SELECT 1 FROM t FOR UPDATE", "LOCKS in SELECT is not supported"),
        ("postgres", "SELECT 1::money", "The type MONEY is not supported"),
        ("postgres", "CREATE TABLE t (a int REFERENCES u)", "A foreign key is not supported"),
        ("postgres", "CREATE TABLE t (a int) INHERITS (u)", "INHERITS is not supported"),
        ("sqlite", "INSERT OR FAIL INTO t VALUES (1)", "INSERT OR FAIL is not supported"),
        ("hive", "SELECT a FROM t TABLESAMPLE (BUCKET 1 OUT OF 4)", "BUCKET .* is not supported"),
        ("hive", "SELECT TRANSFORM (a) USING 'cat' FROM t", "TRANSFORM"),
        ("hive", "SELECT CAST('x' AS BOOLEAN)", "depends on Hive's version"),
        ("spark", "SELECT monotonically_increasing_id()", "Use row_number"),
        ("spark", "SELECT from_json('{}', 'a INT', map('mode', 'FAILFAST'))", "The option mode is not supported"),
        ("spark", "UPDATE t SET s.a = 1", "struct's field is not supported"),
        ("spark", "SET spark.sql.legacy.timeParserPolicy=LEGACY", "timeparserpolicy is not supported"),
        ("spark", "SET spark.sql.ansi.enabled=false", "Choose by the dialect"),
        ("spark", "SELECT ${missing}", "has no value"),
        ("spark", "SELECT '${env:HOME}'", "is not supported"),
        ("duckdb", "SELECT TOP 3 * FROM t", "Write LIMIT n"),
        ("duckdb", "SELECT to_char(now(), 'YYYY')", "Write strftime"),
        ("duckdb", "SELECT to_date('2020', 'YYYY')", "Write strptime"),
        ("duckdb", "SELECT `a`", "backticks"),
        ("duckdb", "SELECT 1 LIMIT 1, 2", "OFFSET"),
    ],
)
def test_refusal(dialect, sql, message):
    with pytest.raises(sqlmr.Error, match=message):
        rows(dialect, sql)


def test_an_error_points_into_the_text_before_substitution():
    with pytest.raises(sqlmr.BindError, match="nope") as raised:
        rows("hive", "SET hivevar:items=1 AS a, 2 AS b, 3 AS c;\nSELECT ${items}, nope -- ${unset}")
    assert (raised.value.line, raised.value.column) == (2, 18)


def test_a_variable_holds_for_later_scripts_and_a_parameter_is_one():
    with sqlmr.connect(scheduler="sync", dialect="spark") as connection:
        connection.sql("SET folder=/data/*/it's")
        assert connection.sql('SELECT "${folder}", ${n}, :n', {"n": 2}).fetchall() == [("/data/*/it's", 2, 2)]


@pytest.mark.parametrize(("dialect", "tail"), [("mysql", "LIMIT ?, ?"), ("trino", "OFFSET ? LIMIT ?")])
def test_parameters_keep_their_written_order(dialect, tail):
    assert rows(dialect, FOUR + tail, [1, 3]) == [(2,), (3,), (4,)]


@pytest.mark.parametrize("dialect", OTHERS)
def test_our_own_statements(dialect, here):
    with sqlmr.connect(scheduler="sync", dialect=dialect) as connection:
        connection.sql("SET reducers = 3; RESET reducers; SET VARIABLE v = 1 + 1")
        connection.sql(f"COPY ({FOUR}) TO 'four.csv' (HEADER true)")
        connection.sql("CREATE TABLE t AS SELECT * FROM read_csv('four.csv', header = true)")
        connection.sql("CREATE MATERIALIZED VIEW m AS SELECT max(a) AS most FROM t")
        connection.sql("BEGIN; INSERT INTO t VALUES (9); UPDATE t SET a = a + 1 WHERE a = 9; COMMIT")
        connection.sql("DELETE FROM t WHERE a < 3; REFRESH MATERIALIZED VIEW m; ANALYZE t")
        connection.sql("CREATE MACRO next_of(x) AS x + 1")
        query = "SELECT next_of(most), getvariable('v'), (SELECT count(*) FROM 'four.csv') FROM m"
        assert connection.sql(query).fetchall() == [(11, 2, 4)]
        assert "Stage 1" in connection.sql(f"EXPLAIN {FOUR}").fetchall()[0][0]
        assert "Stage 1" in connection.sql("EXPLAIN INSERT INTO t SELECT a FROM t").fetchall()[0][0]


def test_what_is_stored_keeps_its_dialect(tmp_path):
    database = tmp_path / "db"
    rows("duckdb", "CREATE VIEW ours AS SELECT [10, 20][1] AS x", database=database)
    script = """
        SET shift=1;
        CREATE VIEW theirs AS SELECT array(10, 20)[${shift}] AS x;
        CREATE MATERIALIZED VIEW kept AS SELECT array(10, 20)[1] AS x;
        CREATE MACRO item(items) AS items[1];
        CREATE TABLE t (a INT, b INT DEFAULT array(10, 20)[1], CONSTRAINT even CHECK (a DIV 2 * 2 = a));
        SELECT ours.x, theirs.x FROM ours, theirs
    """
    assert rows("spark", script, database=database) == [(10, 20)]
    script = "REFRESH kept FULL; INSERT INTO t (a) VALUES (2);"
    script += "SELECT theirs.x, kept.x, item([10, 20]), b FROM theirs, kept, t"
    assert rows("duckdb", script, database=database) == [(20, 20, 20, 20)]
    with pytest.raises(sqlmr.IntegrityError, match="even"):
        rows("duckdb", "INSERT INTO t (a) VALUES (3)", database=database)


def test_a_long_condition_and_deep_nesting():
    assert rows("spark", "SELECT " + " OR ".join(["false"] * 3000)) == [(False,)]
    with pytest.raises(sqlmr.LimitError):
        rows("spark", "SELECT " + "(" * 3000 + "1" + ")" * 3000)


def test_the_first_rows_of_each_group_are_found_before_the_shuffle():
    with sqlmr.connect(scheduler="sync", dialect="spark") as connection:
        ranked = "SELECT id, row_number() OVER (PARTITION BY id % 7 ORDER BY id) AS n FROM range(1000)"
        assert "group limit" in str(connection.explain(f"SELECT id FROM ({ranked}) WHERE n = 1")).lower()
