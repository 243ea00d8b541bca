"""Wherever a statement is killed, the database has the old state or the new. Writers in two processes lose nothing."""

import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from deltalake import DeltaTable

import sqlmr

SETUP = """CREATE TABLE t (k INT PRIMARY KEY, day INT, v INT) PARTITIONED BY (day);
    INSERT INTO t SELECT i, i % 2, i FROM range(6) r(i); UPDATE t SET v = -v WHERE k = 1; CREATE INDEX by_v ON t (v);
    CREATE SCHEMA s; CREATE TABLE s.a AS SELECT 1 AS a; CREATE VIEW s.b AS SELECT 2 AS b"""
STATEMENTS = [
    "MERGE INTO t USING range(4, 8) s(k) USING (k) WHEN MATCHED AND k = 4 THEN DELETE "
    "WHEN MATCHED THEN UPDATE SET day = 7 WHEN NOT MATCHED THEN INSERT VALUES (k, 0, 0)",
    "UPDATE t SET v = n FROM range(3) s(n) WHERE k = n + 1 RETURNING k",
    "DELETE FROM t USING range(3) s(n) WHERE k = n",
    "INSERT OR REPLACE INTO t VALUES (1, 0, 0), (9, 1, 9)",
    "INSERT OVERWRITE t PARTITION (day = 1) VALUES (9, 9)",
    "INSERT OVERWRITE t VALUES (8, 8, 8), (9, 9, 9)",
    "BEGIN; DELETE FROM t WHERE day = 0; INSERT INTO t VALUES (0, 0, 9); ALTER TABLE t ADD w INT; COMMIT",
    "ALTER TABLE t ADD w INT DEFAULT 1",
    "ALTER TABLE t RENAME day TO d",
    "ALTER TABLE t ALTER v SET DEFAULT 3",
    "ALTER TABLE t RENAME TO u",
    "ALTER VIEW s.b RENAME TO c",
    "RESTORE t TO VERSION AS OF 1",
    "CREATE SCHEMA other",
    "DROP SCHEMA s CASCADE",
    "VACUUM RETAIN 0 HOURS",
]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def crash_images(folder, action, monkeypatch):
    """Copies of a folder as a kill would leave it just before each step that changes a name in it."""
    images = []

    def watched(step):
        def run(*paths, **options):
            is_within_staging = "dir_fd" in options or all("/.sqlmr-" in os.fspath(path) for path in paths)
            if not is_within_staging:
                images.append(shutil.copytree(folder, folder.parent / f"image-{len(images)}"))
            return step(*paths, **options)

        return run

    with monkeypatch.context() as patch:
        for name in ("link", "rename", "replace", "unlink", "remove"):
            patch.setattr(os, name, watched(getattr(os, name)))
        action()
    return images


def state_of(folder):
    with sqlmr.connect(folder, scheduler="sync") as con:
        names = [name for (name,) in con.sql("SHOW TABLES").fetchall()]
        tables = {n: [con.sql(f"{start} {n}").fetchall() for start in ("DESCRIBE", "SELECT * FROM")] for n in names}
        for name in {"t", "u"} & set(names):
            assert DeltaTable(folder / name).to_pyarrow_table().num_rows == len(tables[name][1])
        return tables, con.sql("SHOW SCHEMAS").fetchall(), con.sql("SHOW INDEXES").fetchall()


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    with sqlmr.connect(folder := tmp_path_factory.mktemp("start"), scheduler="sync") as con:
        con.sql(SETUP)
    return folder, state_of(folder)


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_kill_at_any_step_leaves_the_old_state_or_the_new(statement, start, tmp_path, monkeypatch):
    folder, old = shutil.copytree(start[0], tmp_path / "db"), start[1]
    with sqlmr.connect(folder, scheduler="sync") as con:
        images = crash_images(folder, lambda: con.sql(statement), monkeypatch)
    new, states = state_of(folder), [state_of(image) for image in images]
    assert states and (new != old or statement.startswith("VACUUM"))
    first_new = states.index(new) if new in states else len(states)
    assert states == [old] * first_new + [new] * (len(states) - first_new)


@pytest.mark.parametrize("mode", ["APPEND", "OVERWRITE_OR_IGNORE"])
def test_a_killed_copy_is_whole_or_refused_and_the_next_one_mends_it(mode, con, tmp_path, monkeypatch):
    def copy(folder, first, end, option):
        rows = f"SELECT i % 3 + {first // 10} AS day, i FROM range({first}, {end}) r(i)"
        con.sql(f"COPY ({rows}) TO '{folder}/out' (FORMAT parquet, PARTITION_BY day, {option})")

    def rows_in(folder):
        return con.sql(f"SELECT i FROM '{folder}/out' WHERE i < 90 ORDER BY i").fetchall()

    copy(folder := tmp_path / "files", 0, 6, "OVERWRITE")
    old = rows_in(folder)
    images = crash_images(folder, lambda: copy(folder, 10, 16, mode), monkeypatch)
    new, refused = rows_in(folder), 0
    assert len(new) == (12 if mode == "APPEND" else 8)
    for image in images:
        try:
            assert rows_in(image) in (old, new)
        except sqlmr.SourceError as error:
            refused += 1
            assert "is incomplete" in str(error)
        copy(image, 90, 91, "APPEND")
        assert (rows_in(image) in (old, new), os.listdir(image)) == (True, ["out"])
    assert 0 < refused < len(images)


# It waits, loaded, for each round. A fork before Polars has run is safe, and saves the time of the imports.
VICTIM = """
import os, sys, sqlmr, deltalake, pyarrow.parquet
sqlmr.connect
for _ in sys.stdin:
    if not (child := os.fork()):
        con = sqlmr.connect("db", scheduler="sync")
        con.sql("SET split_rows = 10; FROM t")
        print(os.getpid(), flush=True)
        while True:
            con.sql('''MERGE INTO t USING range(30) s(k) USING (k) WHEN MATCHED THEN UPDATE SET round = round + 1;
                BEGIN; CREATE OR REPLACE TEMP TABLE old AS FROM t; DELETE FROM t WHERE day = 1;
                INSERT INTO t FROM old WHERE day = 1; UPDATE t SET round = round + 1; COMMIT;
                INSERT OVERWRITE t PARTITION (day) SELECT k, day, round + 1 FROM t;
                INSERT OR REPLACE INTO t SELECT k, day, round + 1 FROM t; VACUUM RETAIN 0 HOURS''')
    os.waitpid(child, 0)
    print(flush=True)
"""


def test_a_process_that_is_killed_leaves_whole_statements(db):
    db.sql("""CREATE TABLE t (k INT PRIMARY KEY, day INT, round INT) PARTITIONED BY (day);
        INSERT INTO t SELECT range, range % 3, 0 FROM range(30)""")
    chance, rounds = random.Random(0), set()
    with subprocess.Popen([sys.executable, "-c", VICTIM], bufsize=0, **PIPES) as victim:
        for attempt in range(20):
            if attempt >= 10 and len(rounds) > 2:
                break
            victim.stdin.write(b"\n")
            pid = int(victim.stdout.readline())
            time.sleep(chance.uniform(0, 0.8 if attempt < 10 else 5))  # a busy machine needs longer to get anywhere
            os.kill(pid, 9)
            victim.stdout.readline()
            counts = db.sql("SELECT count(*), count(DISTINCT k), min(round), max(round) FROM t").fetchall()
            [(rows, keys, first, last)] = counts
            assert (rows, keys, first, DeltaTable("db/t").to_pyarrow_table().num_rows) == (30, 30, last, 30)
            rounds.add(last)
    assert len(rounds) > 2


WRITER = """
import sys, sqlmr
writer = int(sys.argv[1])
with sqlmr.connect("db", scheduler="sync") as con:
    print(flush=True), input()
    for n in range(15):
        try:
            con.sql("INSERT INTO claims VALUES (?, ?)", [n, writer])
            print(n, writer)
        except sqlmr.IntegrityError:
            pass
        con.sql("INSERT OVERWRITE days PARTITION (day = ?) VALUES (?)", [writer, n])
        while True:
            try:
                con.sql("INSERT INTO counts VALUES (?, 1) ON CONFLICT DO UPDATE SET n = n + 1", [n % 5])
                break
            except sqlmr.ConflictError:
                pass
"""


def test_two_writers_lose_no_row_and_break_no_key(db):
    db.sql("""CREATE TABLE claims (k INT PRIMARY KEY, writer INT); CREATE TABLE counts (k INT PRIMARY KEY, n INT);
        CREATE TABLE days (n INT, day INT) PARTITIONED BY (day)""")
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, str(n)], text=True, **PIPES) for n in range(2)]
    assert [writer.stdout.readline() for writer in writers] == ["\n"] * 2
    with ThreadPoolExecutor() as pool:
        outputs = "".join(pool.map(lambda writer: writer.communicate("\n")[0], writers))
    assert [writer.returncode for writer in writers] == [0, 0]
    won = sorted(tuple(map(int, line.split())) for line in outputs.splitlines())
    assert ([k for k, _ in won], db.sql("FROM claims ORDER BY k").fetchall()) == (list(range(15)), won)
    assert db.sql("FROM counts ORDER BY k").fetchall() == [(k, 6) for k in range(5)]
    assert db.sql("FROM days ORDER BY day").fetchall() == [(14, 0), (14, 1)]
    assert len(list(Path("db/claims").glob("*.parquet"))) == 15
