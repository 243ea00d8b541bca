"""Partitioned tables, INSERT OVERWRITE, and COPY into a folder that has other partitions."""

import datetime as dt
import os
from decimal import Decimal
from pathlib import Path

import pytest
from deltalake import DeltaTable, write_deltalake

import sqlmr

VALUES = {
    "TEXT": ["a/b =%é", "..", "NULL", "__HIVE_DEFAULT_PARTITION__", "a%20b", " ", "x" * 400, "x" * 401],
    "DATE": [dt.date(2024, 2, 29), dt.date(1, 1, 1)],
    "TIMESTAMP": [dt.datetime(2024, 1, 2, 3, 4, 5, 600), dt.datetime(1960, 1, 1)],
    "TIMESTAMPTZ": [dt.datetime(2024, 1, 2, 3, 4, 5, 600000, dt.UTC), dt.datetime(2024, 1, 1, tzinfo=dt.UTC)],
    "BOOLEAN": [True, False],
    "TINYINT": [-128, 0],
    "DECIMAL(9, 2)": [Decimal("1.50"), Decimal("0.01")],
    "UINTEGER": [4_000_000_000],
    "ENUM('b', 'a')": ["a", "b"],
}


def theirs(path="db/t"):
    return sorted(tuple(row.values()) for row in DeltaTable(path).to_pyarrow_table().to_pylist())


@pytest.mark.parametrize("kind", VALUES)
def test_partition_values_mean_the_same_to_deltalake(kind, db, other):
    rows = list(enumerate([*VALUES[kind], None]))
    db.sql(f"""SET TimeZone = 'Asia/Tokyo'; CREATE TABLE t (n INT, "the key" {kind}) PARTITIONED BY ("the key")""")
    db.executemany("INSERT INTO t VALUES (?, ?)", rows)
    assert theirs() == rows == other.sql("FROM t ORDER BY n").fetchall()
    write_deltalake("db/t", DeltaTable("db/t").to_pyarrow_table().sort_by("n")[:1], mode="append")
    for n, value in rows:
        db.sql('INSERT OVERWRITE t PARTITION ("the key" = ?) VALUES (?)', [value, n + 100])
    assert theirs() == [(n + 100, value) for n, value in rows] == other.sql("FROM t ORDER BY n").fetchall()
    db.sql("TRUNCATE t; VACUUM RETAIN 0 HOURS")
    assert sorted(os.listdir("db/t")) == ["_delta_log", "_sqlmr"]


@pytest.mark.parametrize(
    ("mode", "statement", "left"),
    [
        ("auto", "t SELECT 9, 1, 1", [9]),
        ("auto", "t PARTITION (day = 1) SELECT 9, 1", [3, 9]),
        ("auto", "t PARTITION (hour = 2, day = 1) SELECT 9", [1, 3, 9]),
        ("auto", "t PARTITION (day = 1, hour = 2) SELECT 9 WHERE false", [1, 3]),
        ("auto", "t PARTITION (day = 1, hour) SELECT 9, 1", [2, 3, 9]),
        ("auto", "TABLE t PARTITION (day, hour) SELECT n + 10, day, hour FROM t WHERE n > 1", [1, 12, 13]),
        ("static", "t PARTITION (day = 1, hour) SELECT 9, 1", [3, 9]),
        ("static", "t PARTITION (day, hour) SELECT 9, 1, 1", [9]),
        ("dynamic", "t SELECT 9, 1, 1", [2, 3, 9]),
        ("dynamic", "t PARTITION (day = 1) SELECT 9, 1 WHERE false", [1, 2, 3]),
    ],
)
def test_what_insert_overwrite_replaces(mode, statement, left, either):
    either.sql("CREATE TABLE t (n INT) PARTITIONED BY (day INT, hour INT)")
    either.sql("INSERT INTO t VALUES (1, 1, 1), (2, 1, 2), (3, 2, 1)")
    either.sql(f"SET partition_overwrite_mode = {mode}; INSERT OVERWRITE {statement}")
    assert [n for (n,) in either.sql("SELECT n FROM t ORDER BY n").fetchall()] == left


def test_a_day_stays_if_its_replacement_fails(either):
    either.sql("SET split_rows = 2; CREATE TABLE t PARTITIONED BY (day) AS SELECT i n, i % 2 AS day FROM range(6) r(i)")
    with pytest.raises(sqlmr.DataError):
        either.sql("INSERT OVERWRITE t PARTITION (day = 1) SELECT if(i = 7, 'x', '1')::INT FROM range(8) r(i)")
    assert either.sql("SELECT count(*), sum(n) FROM t").fetchall() == [(6, 15)]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("INSERT INTO t VALUES (1, '', NULL)", "no empty text"),
        ("INSERT INTO t VALUES (1, 'a', 'infinity')", "outside the years"),
        ("INSERT OVERWRITE t PARTITION (n = 1) VALUES ('a', NULL)", 'not partitioned by "n"'),
        ("INSERT INTO t PARTITION (s = 'a') (n, s) VALUES (1, 'b')", "from PARTITION already"),
        ("ALTER TABLE t DROP s", "in PARTITIONED BY"),
        ("ALTER TABLE t DROP n", "a column that is not in"),
        ("CREATE TABLE u (a INT, b DOUBLE) PARTITIONED BY (b)", "by a DOUBLE"),
        ("CREATE TABLE u (a INT) PARTITIONED BY (b)", 'no column "b"'),
    ],
)
def test_refusals(statement, message, db):
    db.sql("CREATE TABLE t (n INT, s TEXT, day DATE) PARTITIONED BY (s, day)")
    with pytest.raises(sqlmr.Error, match=message):
        db.sql(statement)
    assert list(Path("db").rglob("*.parquet")) == []


@pytest.fixture(params=["folder", "store"])
def target(request, here):
    if request.param == "store":
        request.getfixturevalue("s3")
    return "out" if request.param == "folder" else "s3://data/out"


def test_copy_leaves_other_partitions_alone(target, con):
    def copy(rows, mode):
        con.sql(f"COPY (FROM (VALUES {rows}) r(day, n)) TO '{target}' (FORMAT parquet, PARTITION_BY (day), {mode})")
        return [n for (n,) in con.sql(f"SELECT n FROM '{target}' ORDER BY n").fetchall()]

    assert copy("(1, 1), (2, 2), (10, 3)", "APPEND") == [1, 2, 3]
    assert copy("(1, 4), (3, 5)", "APPEND") == [1, 2, 3, 4, 5]
    for _ in range(2):
        assert copy("(1, 6), (4, 7)", "OVERWRITE_OR_IGNORE") == [2, 3, 5, 6, 7]
    with pytest.raises(sqlmr.DataError):
        copy("(2, 'x'::INT)", "OVERWRITE_OR_IGNORE")
    assert copy("(4, 8)", "OVERWRITE_OR_IGNORE") == [2, 3, 5, 6, 8]


def test_copy_replaces_only_data_files(con, here):
    copy = "COPY (SELECT 1 AS day, 2 AS n) TO 'out' (FORMAT csv, PARTITION_BY (day), {})"
    con.sql(copy.format("APPEND"))
    Path("out/README.md").touch()
    con.sql(copy.format("OVERWRITE_OR_IGNORE"))
    Path("out/day=1/notes.md").touch()
    with pytest.raises(sqlmr.SourceError, match=r"notes\.md is not one"):
        con.sql(copy.format("OVERWRITE_OR_IGNORE"))
    con.sql(copy.format("APPEND"))
    assert (os.listdir(), len(list(Path("out").rglob("*.*")))) == (["out"], 4)
