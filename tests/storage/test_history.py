"""Earlier versions of a table: AT, DESCRIBE HISTORY, RESTORE and VACUUM. And the folder's format versions."""

import datetime as dt
import json
import os
import shutil
import time
from pathlib import Path

import pytest
from deltalake import DeltaTable

import sqlmr
from sqlmr.runtime.sources import session_table

DATABASES = Path(__file__).parents[1] / "databases"
OPERATIONS = {
    "CREATE TABLE t (a INT PRIMARY KEY)": "CREATE TABLE",
    "INSERT INTO t VALUES (1), (2)": "WRITE",
    "UPDATE t SET a = a + 1": "UPDATE",
    "DELETE FROM t WHERE a = 2": "DELETE",
    "MERGE INTO t USING range(5, 7) s(a) USING (a) WHEN NOT MATCHED THEN INSERT": "MERGE",
    "ALTER TABLE t ADD b INT": "ADD COLUMNS",
    "ALTER TABLE t RENAME b TO c": "RENAME COLUMN",
    "ALTER TABLE t DROP c": "DROP COLUMNS",
    "OPTIMIZE t": "OPTIMIZE",
    "TRUNCATE t": "TRUNCATE",
    "CREATE OR REPLACE TABLE t AS SELECT 'x' AS s": "CREATE OR REPLACE TABLE AS SELECT",
    "RESTORE TABLE t TO VERSION AS OF 2": "RESTORE",
}


def test_every_version_can_be_read_by_its_number_and_its_time(either):
    states = []
    for statement in OPERATIONS:
        time.sleep(0.002)  # the log's times are in milliseconds
        states.append(either.sql(f"{statement}; FROM t").fetchall())
    history = either.sql("SELECT version, timestamp, operation FROM (DESCRIBE HISTORY t) ORDER BY version").fetchall()
    assert [operation for *_, operation in history] == list(OPERATIONS.values())
    either.sql("VACUUM")
    for (version, timestamp, _), state in zip(history, states, strict=True):
        assert either.sql("FROM t AT (VERSION => ?)", [version]).fetchall() == state
        assert either.sql("SELECT old.* FROM t AS old AT (TIMESTAMP => ?)", [timestamp]).fetchall() == state
    assert states[-1] == states[2] == either.sql("FROM t AT (TIMESTAMP => now()) latest").fetchall()
    with pytest.raises(sqlmr.IntegrityError):
        either.sql("INSERT INTO t VALUES (2)")
    for moment, message in [("VERSION => 12", "has 0 to 11"), ("TIMESTAMP => DATE '2000-01-01'", "starts later")]:
        with pytest.raises(sqlmr.BindError, match=message):
            either.sql(f"FROM t AT ({moment})")


def test_restore_writes_no_file_and_deltalake_agrees(db):
    db.sql("CREATE TABLE t PARTITIONED BY (day) AS SELECT i AS n, i % 2 AS day FROM range(4) r(i)")
    db.sql("CREATE INDEX i ON t (n); UPDATE t SET n = -n WHERE day = 1; ALTER TABLE t ADD v INT")
    files = sorted(Path("db/t").rglob("*.parquet"))
    db.sql("RESTORE t VERSION AS OF 0")
    assert sorted(Path("db/t").rglob("*.parquet")) == files
    assert DeltaTable("db/t").to_pyarrow_table().sort_by("n").to_pydict() == {"n": [0, 1, 2, 3], "day": [0, 1, 0, 1]}
    assert [each["operation"] for each in DeltaTable("db/t").history(2)] == ["RESTORE", "ADD COLUMNS"]
    assert db.sql("VACUUM RETAIN 0 HOURS; FROM t WHERE n = 3").fetchall() == [(3, 1)]


def backdate(version, days):
    path = Path(f"db/t/_delta_log/{version:020}.json")
    info, *others = map(json.loads, path.read_text().splitlines())
    info["commitInfo"]["timestamp"] -= days * 86_400_000
    path.write_text("\n".join(map(json.dumps, [info, *others])))


def test_vacuum_keeps_a_week_unless_told_otherwise(db):
    db.sql("CREATE TABLE t AS SELECT 0 AS n" + "; UPDATE t SET n = n + 1" * 3)
    for version, days in enumerate([20, 8, 6, 2]):
        backdate(version, days)
    foreign = shutil.copy(next(Path("db/t").glob("*.parquet")), "db/t/part-00000-uncommitted.parquet")

    def readable(statement):
        db.sql(statement)
        for version in range(4):
            try:
                yield db.sql(f"FROM t AT (VERSION => {version})").fetchall()[0][0]
            except sqlmr.SourceError as error:
                assert "VACUUM has deleted its files" in str(error)

    assert list(readable("VACUUM t RETAIN 2 WEEKS")) == [0, 1, 2, 3]
    assert list(readable("VACUUM")) == [1, 2, 3]
    DeltaTable("db/t").alter.set_table_properties({"delta.deletedFileRetentionDuration": "interval 3 days"})
    assert (list(readable("VACUUM t")), os.path.exists(foreign)) == ([2, 3], True)
    assert (list(readable("VACUUM RETAIN 0 HOURS")), os.path.exists(foreign)) == ([3], False)


def test_the_history_in_memory_is_bounded(con, monkeypatch):
    monkeypatch.setattr(session_table, "_MOST_HISTORY_BYTES", 20_000)
    con.sql("CREATE TABLE t AS FROM range(1000); CREATE MATERIALIZED VIEW m AS SELECT sum(range) FROM t")
    con.sql("; ".join(["UPDATE t SET range = range + 1"] * 5))
    assert con.sql("SELECT version FROM (DESCRIBE HISTORY t)").fetchall() == [(5,), (4,), (3,)]
    assert (con.sql("REFRESH m").fetchall()[0][1], con.sql("FROM m").fetchall()) == ("full", [(504_500,)])
    con.sql("CREATE TABLE u (n INT)" + "".join(f"; INSERT INTO u VALUES ({n})" for n in range(110)))
    assert con.sql("DELETE FROM u WHERE n % 50 > 0; FROM u").fetchall() == [(0,), (50,), (100,)]
    assert con.sql("DESCRIBE HISTORY u").row_count == 100


def test_a_view_is_computed_in_full_once_the_rows_to_subtract_are_gone(db):
    db.sql("CREATE TABLE t AS FROM range(5); CREATE MATERIALIZED VIEW m AS SELECT count(*) FROM t")
    methods = [
        db.sql(f"DELETE FROM t WHERE range = {n}; {then}; REFRESH m").fetchall()[0][1]
        for n, then in enumerate(["VACUUM", "VACUUM RETAIN 0 HOURS", "OPTIMIZE t"])
    ]
    assert (methods, db.sql("FROM m").fetchall()) == (["incremental", "full", "full"], [(2,)])


def test_format_1_is_migrated_by_the_first_write(here):
    shutil.copytree(DATABASES / "format-1", "db")
    with sqlmr.connect("db", scheduler="sync") as con:
        assert con.sql("SELECT count(*) FROM small").fetchall() == [(2,)]
        assert json.loads(Path("db/_sqlmr.json").read_text()) == {"format": 1}
        con.sql("ALTER TABLE items ADD PRIMARY KEY (id); ALTER TABLE items ALTER code SET DEFAULT 5")
    assert json.loads(Path("db/_sqlmr.json").read_text()) == {"format": 2}
    with sqlmr.connect("db", scheduler="sync") as con:
        assert con.sql("INSERT INTO items (id) VALUES (-1) RETURNING *").fetchall() == [(-1, 5, "new")]
        methods = [con.sql(f"DELETE FROM items WHERE id = {n}; REFRESH per_kind").fetchall()[0][1] for n in (0, 1)]
        assert methods == ["full", "incremental"]
        assert con.sql("FROM per_kind ORDER BY kind").fetchall() == [("even", 9_999), ("new", 1), ("odd", 9_998)]


def test_a_database_of_format_2_opens(here):
    """tests/databases/format-2.sql made it. It must never be made again."""
    shutil.copytree(DATABASES / "format-2", "db")
    with sqlmr.connect("db", scheduler="sync") as con:
        assert con.sql("SHOW TABLES").fetchall() == [("shop.Orders",), ("shop.large",), ("shop.totals",)]
        assert [name for _, name, _ in con.sql("SHOW SCHEMAS").fetchall()] == ["empty", "main", "shop"]
        assert con.sql("SELECT count(*), sum(amount) FROM shop.orders AT (VERSION => 1)").fetchall() == [(6, 21)]
        for row, constraint in [("1, 1", "sales_id_pkey"), ("9, 0", "positive")]:
            with pytest.raises(sqlmr.IntegrityError, match=constraint):
                con.sql(f"INSERT INTO shop.orders (id, amount) VALUES ({row})")
        con.sql("INSERT OVERWRITE shop.orders PARTITION (day = '2024-01-02') (id, amount) VALUES (9, doubled(50))")
        assert con.sql("FROM shop.large").fetchall() == [(9, 100, dt.date(2024, 1, 2), "none")]
        assert con.sql("REFRESH shop.totals").fetchall()[0][1] == "incremental"
        assert con.sql("SELECT total FROM shop.totals ORDER BY day").fetchall() == [(19,), (100,)]
        assert con.sql("SHOW INDEXES").fetchall() == [("by_amount", "shop.Orders", "amount", "*")]
