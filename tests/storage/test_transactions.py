"""BEGIN, COMMIT and ROLLBACK, and what happens when two connections write at once."""

from pathlib import Path

import pytest
from deltalake import DeltaTable

import sqlmr


def rows(con, table="t"):
    return con.sql(f"FROM {table} ORDER BY ALL").fetchall()


def files():
    return sorted(path for path in Path("db").rglob("*") if path.is_file())


def test_a_transaction_sees_its_changes_and_publishes_one_commit(db, other):
    db.sql("CREATE TABLE t AS SELECT 1 AS a; CREATE INDEX i ON t (a)")
    db.sql("BEGIN; INSERT INTO t VALUES (2), (3); DELETE FROM t WHERE a < 3; ALTER TABLE t ADD extra INT")
    assert (db.in_transaction, rows(db), rows(other)) == (True, [(3, None)], [(1,)])
    assert db.sql("FROM t WHERE a = 3").fetchall() == [(3, None)]
    assert "extra" in db.explain("SELECT extra FROM t").render() and "extra" in db.schema()["t"]
    db.commit()
    assert (db.in_transaction, rows(other), DeltaTable("db/t").version()) == (False, [(3, None)], 1)
    assert len(list(Path("db/t").glob("*.parquet"))) == 2  # the file that came and went is not kept


def test_rollback_undoes_everything(either):
    either.sql("CREATE TABLE t AS SELECT 1 AS a; CREATE VIEW v AS FROM t; CREATE MACRO m() AS 1")
    before = files()
    for statements in [
        "UPDATE t SET a = 2; CREATE TEMP TABLE u AS FROM t; ALTER TABLE t RENAME a TO b; CREATE INDEX i ON t (b)",
        "DROP TABLE t; CREATE TABLE t (s TEXT)",
        "CREATE TABLE u AS FROM t; INSERT INTO u FROM u",
        "CREATE OR REPLACE VIEW v AS SELECT 5",
        "CREATE MATERIALIZED VIEW u AS SELECT sum(a) FROM t",
        "DROP MACRO m",
        "CREATE SCHEMA s",
    ]:
        either.sql(f"BEGIN; {statements}")
        either.rollback()
        assert (either.sql("SELECT a, m() FROM v").fetchall(), files()) == ([(1, 1)], before), statements
        assert [either.sql(f"SHOW {what}").row_count for what in ("TABLES", "INDEXES", "SCHEMAS")] == [2, 0, 1]


@pytest.mark.parametrize("failing", ["INSERT INTO t VALUES ('x')", "INSERT INTO t FROM 'absent.csv'", "INSRT INTO t"])
def test_after_a_failure_nothing_can_be_committed(failing, either):
    either.sql("CREATE TABLE t AS SELECT 1 AS a")
    either.sql("BEGIN; DELETE FROM t")
    with pytest.raises(sqlmr.Error):
        either.sql(failing)
    with pytest.raises(sqlmr.TransactionError, match="waits for ROLLBACK"):
        either.sql("FROM t")
    with pytest.raises(sqlmr.TransactionError, match="was rolled back"):
        either.sql("COMMIT")
    assert (either.in_transaction, rows(either)) == (False, [(1,)])


def test_closing_rolls_back(db, other):
    db.sql("CREATE TABLE t AS SELECT 1 AS a")
    before = files()
    db.sql("BEGIN; INSERT INTO t VALUES (2)")
    db.close()
    assert (files(), rows(other), other.sql("VACUUM").fetchall()) == (before, [(1,)], [("0", "0")])


def test_pep_249_inside_a_transaction(either):
    either.execute("CREATE TABLE t (a INT)")
    either.begin()
    assert either.executemany("INSERT INTO t VALUES (?)", [[1], [2]]).rowcount == 2
    assert either.executemany("UPDATE t SET a = a + 10 WHERE a <= ?", [[1], [11]]).rowcount == 3
    either.commit()
    either.begin()
    assert either.execute("DELETE FROM t RETURNING a").fetchall() == [(21,), (12,)]
    either.rollback()
    either.rollback()
    assert rows(either) == [(12,), (21,)]
    assert either.sql("SELECT operation FROM (DESCRIBE HISTORY t)").fetchall() == [("TRANSACTION",), ("CREATE TABLE",)]


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("BEGIN; INSERT INTO t VALUES (2); INSERT INTO u VALUES (2)", 'only one stored table.*"t".*"u"'),
        ("BEGIN; DELETE FROM t; DROP TABLE u", "only one stored table"),
        ("BEGIN; DELETE FROM t; CREATE VIEW v AS FROM t", "only one stored table"),
        ("BEGIN; DROP TABLE t; CREATE VIEW t AS SELECT 1", "a table of the view"),
        ("BEGIN; ALTER TABLE t RENAME TO v", "renamed in a transaction"),
        ("BEGIN; VACUUM", "VACUUM cannot run"),
        ("BEGIN; BEGIN", "open already"),
        ("BEGIN READ ONLY; DELETE FROM t", "READ ONLY"),
        ("COMMIT", "no transaction"),
    ],
)
def test_what_a_transaction_refuses(statements, message, db):
    db.sql("CREATE TABLE t AS SELECT 1 AS a; CREATE TABLE u AS FROM t")
    db.commit()
    before = files()
    with pytest.raises((sqlmr.UnsupportedError, sqlmr.TransactionError), match=message):
        db.sql(statements)
    db.rollback()
    assert files() == before


def test_tables_in_memory_change_together(con):
    con.sql("CREATE TABLE t AS SELECT 1 AS a; CREATE TABLE u AS FROM t")
    con.sql("CREATE MATERIALIZED VIEW m AS SELECT sum(a) FROM t")
    changes = "BEGIN; UPDATE t SET a = 2; REFRESH m; ALTER TABLE u RENAME TO w; INSERT INTO w FROM m"
    con.sql(f"{changes}; ROLLBACK")
    assert [rows(con, name) for name in "tum"] == [[(1,)]] * 3
    con.sql(f"{changes}; UPDATE t SET a = 3; COMMIT; REFRESH m")
    assert [rows(con, name) for name in "twm"] == [[(3,)], [(1,), (2,)], [(3,)]]


def test_a_transaction_reads_one_version(db, other):
    db.sql("CREATE TABLE t AS SELECT 1 AS a; BEGIN; FROM t")
    other.sql("UPDATE t SET a = 2")
    assert rows(db) == [(1,)]
    db.commit()
    assert rows(db) == [(2,)]


INSERT, FIRST_DAY = "INSERT INTO t VALUES (3, 1)", "INSERT OVERWRITE t PARTITION (day = 1) VALUES (3)"


@pytest.mark.parametrize(
    ("ours", "theirs", "outcome"),
    [
        (INSERT, "INSERT INTO t VALUES (4, 1)", [1, 2, 3, 4]),
        (INSERT, "DELETE FROM t", [3]),
        (INSERT, "INSERT INTO t VALUES (3, 2)", sqlmr.IntegrityError),
        (INSERT, "UPDATE t SET k = 3 WHERE k = 1", sqlmr.IntegrityError),
        (INSERT, "ALTER TABLE t ADD CHECK (k < 3)", sqlmr.ConflictError),
        (INSERT, "DROP TABLE t; CREATE TABLE t (k INT, day INT)", sqlmr.ConflictError),
        (FIRST_DAY, "INSERT OVERWRITE t PARTITION (day = 2) VALUES (4)", [3, 4]),
        (FIRST_DAY, "INSERT INTO t VALUES (4, 1)", sqlmr.ConflictError),
        (FIRST_DAY, "INSERT INTO t VALUES (3, 2)", sqlmr.IntegrityError),
        ("INSERT OVERWRITE t VALUES (3, 1)", "INSERT INTO t VALUES (4, 5)", sqlmr.ConflictError),
        ("INSERT OR IGNORE INTO t VALUES (3, 1)", "INSERT INTO t VALUES (3, 2)", sqlmr.ConflictError),
        ("ALTER TABLE t ADD UNIQUE (day)", "INSERT INTO t VALUES (3, 2)", sqlmr.ConflictError),
        ("DELETE FROM t WHERE k = 1", INSERT, sqlmr.ConflictError),
        (f"DELETE FROM t WHERE day = 7; {INSERT}", "INSERT INTO t VALUES (4, 7)", sqlmr.ConflictError),
        *[
            (f"{reading}; {change}", "INSERT INTO t VALUES (4, 2)", sqlmr.ConflictError)
            for reading, change in [
                ("SELECT max(k) FROM t", INSERT),
                ("SELECT max(k) FROM t", FIRST_DAY),
                ("SET VARIABLE n = (SELECT max(k) FROM t)", INSERT),
                ("INSERT INTO mine SELECT max(k) FROM t", INSERT),
                ("CREATE TEMP TABLE kept AS FROM t", INSERT),
                ("DESCRIBE t", "DROP TABLE t"),
            ]
        ],
        (f"DESCRIBE t; {INSERT}; INSERT INTO t VALUES (5, 1)", "INSERT INTO t VALUES (4, 1)", [1, 2, 3, 4, 5]),
        ("DROP TABLE t", "DROP TABLE t; CREATE TABLE t AS SELECT 9 AS k", sqlmr.ConflictError),
    ],
)
def test_a_commit_after_another_writers(ours, theirs, outcome, db, other):
    db.sql("CREATE TABLE t (k INT PRIMARY KEY, day INT) PARTITIONED BY (day); INSERT INTO t VALUES (1, 1), (2, 2)")
    db.sql(f"BEGIN; CREATE TEMP TABLE mine (a INT); {ours}")
    after_theirs = other.sql(f"{theirs}; FROM t ORDER BY k").fetchall()
    if isinstance(outcome, list):
        db.commit()
        assert [k for k, _ in rows(other)] == outcome
        return
    with pytest.raises(outcome):
        db.commit()
    assert (rows(db), db.sql("SHOW TABLES").fetchall()) == (after_theirs, [("t",)])
    assert db.sql("VACUUM").fetchall() == [("0", "0")]
