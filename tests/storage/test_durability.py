"""Writes under a power cut, a full disk, a panic and a task that runs twice; and what `rollback` admits."""

import contextlib
import os
import resource
import subprocess
from pathlib import Path

import polars as pl
import pytest

import sqlmr
from sqlmr.runtime.storage.datafiles import DataFiles
from sqlmr.runtime.writing import copy

NOISE = "SELECT sin(i)::VARCHAR AS s FROM range(60000) r(i)"


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_files_and_their_names_are_on_disk_before_the_commit(here, monkeypatch):
    steps, fsync, link = [], os.fsync, os.link
    monkeypatch.setattr(os, "fsync", lambda handle: (steps.append(os.fstat(handle).st_ino), fsync(handle)))
    monkeypatch.setattr(os, "link", lambda *paths: (steps.append("commit"), link(*paths)))
    with sqlmr.connect("db", scheduler="sync") as con:
        con.sql("CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM range(3)")
    commit, log = steps.index("commit"), here / "db/v/_delta_log"
    unsynced = [path for path in [here, *here.rglob("*")] if path.stat().st_ino not in steps[:commit]]
    assert set(unsynced) <= {log, here / "db/v/_sqlmr/claimed"}  # which is empty
    assert log.stat().st_ino in steps[commit:]


@contextlib.contextmanager
def file_size_limit(folder):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, before[1]))
    try:
        yield "File too large"
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextlib.contextmanager
def small_disk(folder):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200k", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("Mounting a small disk needs root.")
    try:
        yield "the disk is full"
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("limit", [file_size_limit, small_disk])
def test_a_full_disk_is_named_and_nothing_is_left(limit, tmp_path):
    statements = [
        f"{start} {NOISE}" for start in ("INSERT INTO t", "CREATE TABLE u AS", "CREATE OR REPLACE TABLE t AS")
    ]
    statements += [f"CREATE MATERIALIZED VIEW v AS SELECT s, count(*) FROM ({NOISE}) GROUP BY s"]
    statements += [
        f"COPY ({NOISE}) TO '{tmp_path}/{name}'" for name in ("a.parquet", "a.csv", "a.arrow", "a.xlsx", "d/")
    ]
    with limit(tmp_path) as cause, sqlmr.connect(tmp_path / "db", scheduler="sync") as con:
        con.sql(f"CREATE TABLE t AS SELECT 'x' AS s; COPY t TO '{tmp_path}/a.csv'")
        before = tree(tmp_path)
        # Here the pieces fit, and the file that joins them does not.
        rows = 30_000 if limit is file_size_limit else 14_000
        joined = f"SET split_rows = 2000; COPY (SELECT sin(i) FROM range({rows}) r(i)) TO '{tmp_path}/b.parquet'"
        for statement in [*statements, joined]:
            with pytest.raises(sqlmr.SourceError, match=cause):
                con.sql(statement)
            assert tree(tmp_path) == before, statement
        assert con.sql("INSERT INTO t VALUES ('y'); FROM t").fetchall() == [("x",), ("y",)]


def test_an_index_that_cannot_be_written_does_not_fail_a_committed_insert(here, monkeypatch):
    write = DataFiles.write

    def fail_for_indexes(self, *batch):
        if self.description.startswith("index"):
            raise OSError(28, "No space left on device")
        return write(self, *batch)

    with sqlmr.connect("db", scheduler="sync") as con:
        con.sql("CREATE TABLE t (k INT); CREATE INDEX i ON t (k)")
        monkeypatch.setattr(DataFiles, "write", fail_for_indexes)
        assert con.sql("INSERT INTO t FROM range(9); FROM t WHERE k = 5").fetchall() == [(5,)]


@pytest.mark.parametrize(
    "statement", ["OPTIMIZE t", "UPDATE t SET k = 0", "ALTER TABLE t ALTER k TYPE INT", "CREATE INDEX i ON t (k)"]
)
def test_a_rewrite_that_loses_rows_is_not_committed(statement, here, monkeypatch):
    with sqlmr.connect("db", scheduler="sync") as con:
        con.sql("CREATE TABLE t AS SELECT range AS k FROM range(5)")
        write = DataFiles.write
        monkeypatch.setattr(DataFiles, "write", lambda self, rows, *numbers: write(self, rows[1:], *numbers))
        with pytest.raises(sqlmr.InternalError, match="4 rows came out where 5 went in"):
            con.sql(statement)
        assert len(list(here.rglob("*.parquet"))) == 1
        assert con.sql("SELECT sum(k) FROM t").fetchall() == [(10,)]


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_joining_pieces_neither_loses_rows_nor_lets_a_panic_out(name, con, here, monkeypatch):
    def panic(*_):
        raise pl.exceptions.PanicException("out of range")

    write = copy._write_tables
    for fault, message in [(panic, "panicked.*out of range"), (lambda parts, *rest: write(parts[1:], *rest), "rows")]:
        monkeypatch.setattr(copy, "_write_tables", fault)
        with pytest.raises(sqlmr.InternalError, match=message):
            con.sql(f"SET split_rows = 2; COPY (FROM range(6)) TO '{name}'")
        assert os.listdir() == []


@pytest.mark.parametrize(
    ("destination", "statement"),
    [
        (DataFiles, "CREATE TABLE t AS FROM range(3); FROM t"),
        (copy._Staged, "COPY (FROM range(3)) TO 't/' (FORMAT parquet); FROM 't/'"),
    ],
)
def test_only_the_winning_attempt_leaves_files(destination, statement, here, monkeypatch):
    attempts, write = [], destination.write

    def twice(*arguments):
        attempts.append(arguments)
        write(*arguments)
        return write(*arguments)

    monkeypatch.setattr(destination, "write", twice)
    with sqlmr.connect("db", scheduler="sync") as con:
        assert con.sql(statement).fetchall() == [(0,), (1,), (2,)]
    before = tree(here)
    with pytest.raises(sqlmr.SourceError):  # an attempt that finishes after the statement
        write(*attempts[0])
    assert (tree(here), len(list(Path().rglob("*.parquet")))) == (before, 1)


@pytest.mark.parametrize("database", [None, "db"])
def test_rollback_raises_if_something_changed_since_the_commit(database, here):
    with sqlmr.connect(database, scheduler="sync") as con:
        con.sql("CREATE TABLE t AS SELECT range AS k FROM range(5)")
        con.commit()
        con.sql("FROM t; ANALYZE t; OPTIMIZE t; VACUUM; DELETE FROM t WHERE k < 0; INSERT INTO t FROM t LIMIT 0")
        with pytest.raises(sqlmr.DataError):
            con.execute("INSERT INTO t VALUES ('x')")
        con.rollback()
        for change in (
            lambda: con.execute("DELETE FROM t WHERE k = 0"),
            lambda: con.executemany("INSERT INTO t VALUES (?)", [[7], [8]]),
            lambda: con.sql("UPDATE t SET k = -k"),
            lambda: con.sql("CREATE VIEW v AS FROM t"),
            lambda: con.sql("COPY t TO 't.csv'"),
            lambda: con.sql("DROP TABLE t"),
        ):
            change()
            with pytest.raises(sqlmr.NotSupportedError, match=r"(?s)Cannot roll back.*absent"):
                try:
                    con.execute("FROM absent")
                except sqlmr.Error:
                    con.rollback()
            con.commit()
            con.rollback()


def test_a_cursor_does_not_seem_to_end_after_a_failed_fetch(con):
    cursor = con.execute("SELECT to_days(2000000000 * range::INT) FROM range(2)")
    with pytest.raises(sqlmr.DataError):
        cursor.fetchall()
    with pytest.raises(sqlmr.InterfaceError, match="rows are missing"):
        cursor.fetchone()
