"""Stored tables that other programs have changed too: Delta's protocol is kept, or the statement is refused."""

import datetime as dt
import json
import os
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import sqlmr

STATEMENTS = {
    "insert": "INSERT INTO t (a) VALUES (5)",
    "update": "UPDATE t SET a = -a",
    "alter": "ALTER TABLE t ALTER a TYPE BIGINT",
    "replace": "CREATE OR REPLACE TABLE t AS SELECT -9 AS a",
    "delete": "DELETE FROM t WHERE a = 1",
    "optimize": "OPTIMIZE t",
    "vacuum": "VACUUM t",
}
NO_NEW_VALUES, ONLY_NEW_ROWS = {"delete", "optimize", "vacuum"}, {"insert", "optimize", "vacuum"}


def entries():
    return sorted(Path("db/t/_delta_log").glob("*.json"))


def actions(kind):
    lines = [json.loads(line) for entry in entries() for line in entry.read_text().splitlines()]
    return [line[kind] for line in lines if kind in line]


def commit(*new):
    """As another program would."""
    Path(f"db/t/_delta_log/{len(entries()):020}.json").write_text("\n".join(map(json.dumps, new)))


def change_table(version=2, features=None, properties=None, column=None, nested=None):
    metadata = actions("metaData")[-1]
    schema = json.loads(metadata["schemaString"])
    schema["fields"][0]["metadata"] |= column or {}
    if nested:
        schema["fields"][1]["type"]["fields"][0] |= nested
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7 if features else version}
    commit(
        {"metaData": metadata | {"schemaString": json.dumps(schema), "configuration": properties or {}}},
        {"protocol": protocol | ({"writerFeatures": features} if features else {})},
    )


INVARIANT = {"delta.invariants": json.dumps({"expression": {"expression": "a > 0"}})}


@pytest.mark.parametrize(
    ("change", "named", "allowed"),
    [
        ({"column": INVARIANT}, 'invariant on "a"', NO_NEW_VALUES),
        ({"nested": {"metadata": INVARIANT}}, 'invariant on "x"', NO_NEW_VALUES),
        ({"nested": {"nullable": False}}, "nested NOT NULL", {"vacuum"}),
        ({"version": 3, "properties": {"delta.constraints.positive": "a > 0"}}, '"positive"', NO_NEW_VALUES),
        ({"version": 4, "column": {"delta.generationExpression": "s.x"}}, "generated column", NO_NEW_VALUES),
        ({"features": ["identityColumns"], "column": {"delta.identity.start": 1}}, "identity column", NO_NEW_VALUES),
        ({"features": ["allowColumnDefaults"], "column": {"CURRENT_DEFAULT": "1"}}, "a default", NO_NEW_VALUES),
        ({"properties": {"delta.appendOnly": "true"}}, "appendOnly", ONLY_NEW_ROWS),
        ({"version": 4, "properties": {"delta.enableChangeDataFeed": "true"}}, "change data feed", ONLY_NEW_ROWS),
        ({"features": ["rowTracking", "domainMetadata"]}, "writer feature", set()),
        ({"features": ["inCommitTimestamp"]}, "inCommitTimestamp", set()),
        ({"features": ["appendOnly", "checkConstraints"], "properties": {"delta.appendOnly": "false"}}, "", STATEMENTS),
    ],
)
def test_a_writer_rule_is_kept_or_named(change, named, allowed, db):
    db.sql("CREATE TABLE t AS SELECT i::INT AS a, {'x': 1} AS s FROM range(1, 3) r(i)")
    change_table(**change)
    for name, statement in STATEMENTS.items():
        if name in allowed:
            db.sql(statement)
            continue
        before = sorted(Path("db").rglob("*"))
        with pytest.raises(sqlmr.UnsupportedError, match=named):
            db.sql(statement)
        assert sorted(Path("db").rglob("*")) == before
    assert db.sql("FROM t").row_count == 2 + ("insert" in allowed) - ("delete" in allowed) - ("replace" in allowed)


def test_a_rule_that_arrives_during_a_statement_counts(db):
    db.sql("CREATE TABLE t AS SELECT 1 AS a")
    db.create_function("meanwhile", lambda n: change_table(column=INVARIANT) or n, ["INT"], "INT", volatile=True)
    with pytest.raises(sqlmr.UnsupportedError, match="invariant"):
        db.sql("INSERT INTO t SELECT meanwhile(-1)")
    assert len(list(Path("db/t").glob("*.parquet"))) == 1


def test_a_new_schema_keeps_all_else(db):
    db.sql("CREATE TABLE t AS SELECT DATE '2020-01-01' AS a; CREATE INDEX i ON t (a)")
    db.sql("CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t")
    change_table(version=3, properties={"owner": "me"}, column={"comment": "a day"})
    DeltaTable("db/t").alter.set_table_description("days")
    before = str(DeltaTable("db/t").metadata())
    for statement, rows in [
        ("ALTER TABLE t ALTER a TYPE TIMESTAMP", 1),
        ("CREATE OR REPLACE TABLE t AS SELECT DATE '2020-01-02' AS a, range AS b FROM range(2)", 2),
    ]:
        db.sql(statement)
        table = DeltaTable("db/t")
        assert (str(table.metadata()), table.schema().fields[0].metadata["comment"]) == (before, "a day")
        assert {*table.protocol().writer_features} == {"appendOnly", "invariants", "checkConstraints", "timestampNtz"}
        assert (table.to_pyarrow_table().num_rows, db.sql("REFRESH v; FROM v").fetchall()) == (rows, [(rows,)])
    assert db.sql("FROM t WHERE a = DATE '2020-01-01'").fetchall() == []
    assert DeltaTable("db/t", version=0).to_pyarrow_table().num_rows == 1


def test_another_programs_files_are_removed_by_their_own_paths(db):
    db.sql("CREATE TABLE t AS SELECT 1 AS a")
    [added] = actions("add")
    shutil.copy(f"db/t/{added['path']}", "db/t/a b%=é.parquet")
    commit({"add": added | {"path": "a%20b%25=%C3%A9.parquet"}})
    write_deltalake("db/t", pa.table({"a": pa.array([1], pa.int32())}), mode="append")
    assert db.sql("UPDATE t SET a = 2; FROM t").fetchall() == [(2,)] * 3
    assert {each["path"] for each in actions("remove")} == {each["path"] for each in actions("add")[:3]}


def test_checkpoints_let_old_entries_go(db):
    db.sql("CREATE TABLE t AS SELECT TIMESTAMP '2020-01-01' AS a")
    DeltaTable("db/t").alter.set_table_properties({"delta.checkpointInterval": "3"})
    for _ in range(5):
        db.sql("INSERT INTO t FROM t LIMIT 1")
    assert json.loads(Path("db/t/_delta_log/_last_checkpoint").read_text())["version"] == 5
    for entry in entries()[:5]:
        entry.unlink()
    with sqlmr.connect("db", scheduler="sync") as other:
        assert other.sql("FROM t").row_count == DeltaTable("db/t").to_pyarrow_table().num_rows == 6


@pytest.mark.parametrize(
    "damage",
    [
        lambda: DeltaTable("db/t").alter.set_table_properties({"delta.columnMapping.mode": "name"}),
        lambda: commit({"protocol": {"minReaderVersion": 9, "minWriterVersion": 9}}),
        lambda: entries()[0].write_text("{"),
        lambda: next(Path("db/t").glob("*.parquet")).write_bytes(b""),
    ],
)
def test_an_unreadable_table_is_listed_spared_by_vacuum_and_can_be_dropped(damage, db):
    db.sql("CREATE TABLE good AS SELECT 1 AS a; CREATE TABLE t AS SELECT 1 AS a; CREATE INDEX i ON t (a)")
    damage()
    with sqlmr.connect("db", scheduler="sync") as con:
        for statement in ("FROM t", "DROP VIEW t", "VACUUM t"):
            with pytest.raises((sqlmr.SourceError, sqlmr.UnsupportedError)):
                con.sql(statement)
        assert con.sql("SHOW TABLES").fetchall() == [("good",), ("t",)]
        assert (con.sql("VACUUM").fetchall(), con.schema()) == ([("0", "0")], {"good": {"a": "INTEGER"}, "t": {}})
        assert con.sql("DROP TABLE IF EXISTS t; SHOW INDEXES").fetchall() == []
    assert sorted(os.listdir("db")) == ["_indexes", "_sqlmr.json", "good"]


def test_a_partitioned_table_that_deltalake_made_is_read_and_written(db):
    days = [dt.date(2026, 1, n) for n in (1, 1, 2, 3)]
    rows = pa.table({"day": days, "k": [1, 2, 3, 4], "shop": ["a b", "ü/=%", None, "a b"], "v": [1.0, 2.0, 3.0, 4.0]})
    write_deltalake("db/t", rows, partition_by=["shop", "day"])
    assert db.sql("SHOW TABLES").fetchall() == [("t",)]
    db.sql("""MERGE INTO t USING (VALUES (2, 20), (5, 50)) s(k, v) USING (k) WHEN MATCHED THEN UPDATE SET v = s.v
        WHEN NOT MATCHED THEN INSERT VALUES ('2026-01-02', k, NULL, v);
        INSERT OVERWRITE t PARTITION (day = '2026-01-03') VALUES (6, 'ü/=%', 6);
        ALTER TABLE t ADD note TEXT; CREATE INDEX by_k ON t (k); ANALYZE t""")
    DeltaTable("db/t").delete("k = 1")
    expected = [(2, "ü/=%", 1, 20), (3, None, 2, 3), (5, None, 2, 50), (6, "ü/=%", 3, 6)]
    assert db.sql("SELECT k, shop, day(day), v FROM t ORDER BY k").fetchall() == expected
    theirs = DeltaTable("db/t").to_pyarrow_table().sort_by("k").to_pylist()
    assert [(row["k"], row["shop"], row["day"].day, row["v"]) for row in theirs] == expected
    assert db.sql("SELECT count(*) FROM t AT (VERSION => 0)").fetchall() == [(4,)]


@pytest.mark.parametrize(
    "statement",
    ["DROP TABLE t", "CREATE OR REPLACE TABLE t (b INT)", "ALTER TABLE t RENAME TO u", "VACUUM t RETAIN 0 HOURS"],
)
@pytest.mark.parametrize("is_linked", [False, True])
def test_no_file_of_another_programs_table_is_deleted(statement, is_linked, db):
    write_deltalake(folder := "elsewhere" if is_linked else "db/t", pa.table({"a": [1, 2]}))
    if is_linked:
        os.symlink("../elsewhere", "db/t")
    db.sql("UPDATE t SET a = -a")
    before = sorted(Path(folder).rglob("*"))
    with pytest.raises(sqlmr.UnsupportedError, match='Another program made "t"'):
        db.sql(statement)
    db.sql("VACUUM RETAIN 0 HOURS")
    assert (sorted(Path(folder).rglob("*")), db.sql("SELECT sum(a) FROM t").fetchall()) == (before, [(-3,)])
