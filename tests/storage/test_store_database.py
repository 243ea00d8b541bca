"""A database in an S3 server on loopback. The proxy before it holds up, loses and refuses single requests."""

import contextlib
import json
import os
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from deltalake import DeltaTable
from processes import run_sqlmr
from s3 import DENIED, DROP_ANSWER, keys, serving

import sqlmr


@pytest.fixture
def url(s3, tmp_path):
    return f"s3://data/{tmp_path.name}/db"


def connect(url):
    return sqlmr.connect(url, scheduler="sync")


@pytest.fixture
def db(url, here):
    with connect(url) as connection:
        yield connection
    assert os.listdir() == []


def objects_of(store, url):
    prefix = url.removeprefix("s3://data/")
    return [key.removeprefix(f"{prefix}/") for key in keys(store, prefix)]


def by_deltalake(url):
    return DeltaTable(url, storage_options={"allow_http": "true"})


def is_commit(request):
    return request.method == "PUT" and "_delta_log" in request.key


def meanwhile(s3, url, statement, when=is_commit):
    """Another connection runs a statement while the next such request is on its way."""
    first = threading.Lock()

    def hold_up(request):
        if when(request) and first.acquire(blocking=False):
            with connect(url) as other:
                other.sql(statement)

    s3.fault = hold_up


SCRIPT = """
CREATE SCHEMA shop; CREATE MACRO twice(x) AS 2 * x;
CREATE TABLE shop.Sales (id INT PRIMARY KEY, region TEXT, amount INT CHECK (amount >= 0)) PARTITIONED BY (region);
INSERT INTO shop.sales SELECT i, ['a b', 'é/%', NULL][i % 3 + 1], i FROM range(30) r(i);
CREATE INDEX by_amount ON shop.sales (amount); CREATE VIEW big AS FROM shop.sales WHERE amount > 25;
CREATE MATERIALIZED VIEW totals AS SELECT region, sum(amount) AS total FROM shop.sales GROUP BY ALL;
UPDATE shop.sales SET amount = twice(amount) WHERE id = 20; DELETE FROM shop.sales WHERE region IS NULL AND id < 9;
MERGE INTO shop.sales s USING (VALUES (1), (40)) n(id) ON s.id = n.id
    WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (n.id, 'new', 7);
BEGIN; INSERT INTO shop.sales VALUES (50, 'gone', 1); ROLLBACK;
REFRESH totals; ANALYZE shop.sales; CREATE TABLE old AS SELECT 1 AS n; ALTER TABLE old RENAME TO "New one"; VACUUM
"""
QUERIES = [
    *[f"FROM {table} ORDER BY ALL" for table in ("shop.sales", "big", "totals", '"new one"')],
    *["SHOW TABLES", "SHOW INDEXES", "SELECT twice(id) FROM shop.sales WHERE amount = 40"],
    "SELECT count(*) FROM shop.sales AT (VERSION => 1)",
]


def answers(location):
    with connect(location) as con:
        return [con.sql(query).fetchall() for query in QUERIES]


def test_it_does_what_a_folder_does_with_keys_for_it_alone(url, s3, store, tmp_path):
    prefix = url.removeprefix("s3://data/")
    s3.fault = lambda request: None if request.key.startswith(f"{prefix}/") or "delete" in request.query else DENIED
    for location in (url, tmp_path / "db"):
        with connect(location) as con:
            con.sql(SCRIPT)
    assert answers(url) == answers(tmp_path / "db")
    assert not [name for name in objects_of(store, url) if "writing-" in name]
    s3.reset()
    for path in filter(Path.is_file, (tmp_path / "db").rglob("*")):
        store.put(f"{prefix}-copy/{path.relative_to(tmp_path / 'db')}", path.read_bytes())
    assert answers(f"{url}-copy") == answers(tmp_path / "db")


def test_workers_and_the_command_line_need_no_shared_disk(url):
    with sqlmr.connect(url, workers=2) as con:
        con.sql("SET split_rows = 30; CREATE TABLE t AS FROM range(100); DELETE FROM t WHERE range < 10")
        assert con.session().sql("SELECT count(*) FROM t").fetchall() == [(90,)]
    assert run_sqlmr("--database", url, "-c", "SELECT min(range) AS n FROM t").stdout == "n\n10\n"
    assert by_deltalake(f"{url}/t").to_pyarrow_table().num_rows == 90


def test_only_the_partitions_that_a_query_needs_are_opened(db, url, s3):
    db.sql("CREATE TABLE t (k INT, n INT) PARTITIONED BY (k); INSERT INTO t SELECT i, i FROM range(8) r(i)")
    with connect(url) as con:
        s3.reset()
        assert con.sql("INSERT INTO t VALUES (5, 50); SELECT sum(n) FROM t WHERE k = 5").fetchall() == [(55,)]
        assert len({request.key for request in s3.requests if request.key.endswith(".parquet")}) == 3  # and the first
        assert con.sql("DELETE FROM t WHERE n = 3; SELECT sum(n) FROM t").fetchall() == [(75,)]
    assert db.sql("CREATE INDEX i ON t (n); INSERT INTO t VALUES (1, 9); FROM t WHERE n = 9").fetchall() == [(1, 9)]


def test_drop_and_failure_leave_nothing(db, url, store):
    db.sql("CREATE TABLE t AS FROM range(3); CREATE INDEX i ON t (range); CREATE VIEW v AS FROM t")
    before = objects_of(store, url)
    for start in ("INSERT INTO t", "CREATE TABLE u AS", "CREATE OR REPLACE TABLE t AS"):
        with pytest.raises(sqlmr.DataError):
            db.sql(f"SET split_rows = 2; {start} SELECT if(range = 5, 'x', '1')::INT FROM range(6)")
        assert objects_of(store, url) == before
    db.sql("DROP VIEW v; DROP TABLE t")
    assert objects_of(store, url) == ["_sqlmr.json"]
    db.sql("CREATE TABLE t AS SELECT 5 AS n; ALTER TABLE t RENAME TO u; CREATE TABLE t AS SELECT 6 AS n")
    assert db.sql("FROM t, u").fetchall() == [(6, 5)]
    assert by_deltalake(f"{url}/t").to_pyarrow_table().to_pydict() == {"n": [5]}


@pytest.mark.parametrize(
    ("own", "other", "fails", "rows"),
    [
        ("INSERT INTO t VALUES (2)", "INSERT INTO t VALUES (3)", None, [1, 2, 3]),
        ("INSERT INTO t VALUES (2)", "INSERT INTO t VALUES (2)", sqlmr.IntegrityError, [1, 2]),
        ("UPDATE t SET n = n + 10", "UPDATE t SET n = n + 100", sqlmr.ConflictError, [101]),
        ("DELETE FROM t", "DROP TABLE t; CREATE TABLE t AS SELECT 7", None, [7]),
        ("INSERT INTO t VALUES (2)", "DROP TABLE t; CREATE TABLE t AS SELECT 7; VACUUM", None, [7]),
        ("INSERT INTO t VALUES (2)", "CREATE OR REPLACE TABLE t (n INT PRIMARY KEY); VACUUM", None, [2]),
        ("INSERT INTO t VALUES (2)", "VACUUM t RETAIN 0 HOURS", sqlmr.ConflictError, [1]),
    ],
)
def test_a_second_writer_gets_in_just_before_the_commit(own, other, fails, rows, db, url, s3):
    db.sql("CREATE TABLE t (n INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    meanwhile(s3, url, other)
    with pytest.raises(fails) if fails else contextlib.nullcontext():
        db.sql(own)
    assert db.sql("FROM t ORDER BY 1").fetchall() == [(n,) for n in rows]


@pytest.mark.parametrize("other", ["CREATE TABLE t AS SELECT 2 AS n", "CREATE VIEW t AS SELECT 2 AS n"])
def test_two_create_one_name(other, db, url, s3):
    meanwhile(s3, url, other)
    with pytest.raises(sqlmr.ConflictError):
        db.sql("CREATE TABLE t AS SELECT 1 AS n")
    assert db.sql("FROM t").fetchall() == [(2,)]


def test_two_change_the_catalog(db, url, s3):
    def is_catalog(request):
        return request.method == "PUT" and request.key.endswith("_sqlmr.json")

    meanwhile(s3, url, "CREATE MACRO b() AS 2", is_catalog)
    assert db.sql("CREATE MACRO a() AS 1; SELECT a() + b()").fetchall() == [(3,)]
    meanwhile(s3, url, "CREATE MACRO c() AS 2", is_catalog)
    with pytest.raises(sqlmr.ConflictError):
        db.sql("CREATE MACRO c() AS 1")
    assert db.sql("SELECT c()").fetchall() == [(2,)]


def test_a_commit_whose_answer_is_lost_counts_once(db, s3):
    lost = set()

    def lose_once(request):
        write = request.key, request.headers["If-Match"], request.headers["If-None-Match"]
        if request.method == "PUT" and any(write[1:]) and write not in lost:
            lost.add(write)
            return DROP_ANSWER
        return None

    s3.fault = lose_once
    db.sql(
        "CREATE TABLE t AS SELECT 1 AS n; INSERT INTO t VALUES (2); UPDATE t SET n = n * 10; CREATE VIEW v AS FROM t"
    )
    assert len(lost) > 4
    assert db.sql("FROM v ORDER BY n").fetchall() == [(10,), (20,)]


def test_a_commit_of_unknown_outcome_keeps_its_files(db, s3):
    db.sql("CREATE TABLE t AS SELECT 1 AS n")

    def cut_off(request):
        commits = list(filter(is_commit, s3.requests))
        return None if not commits or "delete" in request.query else DROP_ANSWER if commits == [request] else DENIED

    s3.reset()
    s3.fault = cut_off
    with pytest.raises(sqlmr.SourceError, match="may have been made"):
        db.sql("INSERT INTO t VALUES (2)")
    s3.reset()
    assert db.sql("FROM t ORDER BY n").fetchall() == [(1,), (2,)]


def test_vacuum_and_checkpoints(db, url, store):
    db.sql("CREATE TABLE t AS SELECT 1 AS n")
    by_deltalake(f"{url}/t").alter.set_table_properties({"delta.checkpointInterval": "3"})
    store.put(f"{url.removeprefix('s3://data/')}/t/notes.txt", b"mine")
    db.sql("UPDATE t SET n = 2; UPDATE t SET n = 3")
    assert [db.sql(f"VACUUM t {how}").fetchall()[0][0] for how in ("", "RETAIN 0 HOURS")] == ["0", "2"]
    left = objects_of(store, f"{url}/t")
    assert {"notes.txt", "_delta_log/_last_checkpoint"} <= set(left)
    assert sum(name.startswith("part-") for name in left) == 1
    with pytest.raises(sqlmr.SourceError, match="VACUUM has deleted"):
        db.sql("FROM t AT (VERSION => 0)")
    assert db.sql("FROM t").fetchall() == [(3,)]


def test_what_is_refused(db, url, store, tmp_path):
    prefix = url.removeprefix("s3://data/")
    store.put(f"{prefix}/mine/a.csv", b"n\n1\n")
    with pytest.raises(sqlmr.SourceError, match="in the way"):
        db.sql("CREATE TABLE mine (n INT)")
    assert db.sql("VACUUM; SHOW TABLES").fetchall() == []
    assert "mine/a.csv" in objects_of(store, url)
    marker = json.loads(bytes(store.get(f"{prefix}/_sqlmr.json").bytes()))
    outside = {"t": {"folder": "../other", "record": None, "claim": "", "change": ""}}
    for change, message in ({"format": 99}, "newer sqlmr"), ({"catalog": outside}, "outside the database"):
        store.put(f"{prefix}/_sqlmr.json", json.dumps(marker | change).encode())
        with pytest.raises(sqlmr.SourceError, match=message):
            connect(url)
    (tmp_path / "_sqlmr.json").write_text(json.dumps(marker))
    for location, message in (tmp_path, "opens only in one"), ("memory://db", "conditional writes"):
        with pytest.raises(sqlmr.SourceError, match=message):
            connect(location)


def test_a_store_that_ignores_conditions_is_refused(tmp_path):
    def ignore_conditions(request):
        del request.headers["If-Match"]

    with serving(tmp_path, any_keys=True) as proxy:  # since the proxy changes what was signed
        proxy.fault = ignore_conditions
        with pytest.raises(sqlmr.SourceError, match="ignores conditional writes"):
            connect("s3://data/db")
        assert keys(proxy.store()) == []


WRITER = """
import sys, sqlmr
with sqlmr.connect(sys.argv[1], scheduler="sync") as con:
    for n in range(4):
        con.sql("INSERT INTO log VALUES (?)", [n])
        try:
            con.sql("UPDATE counter SET n = n + 1")
            print()
        except sqlmr.ConflictError:
            pass
        con.sql("VACUUM")
"""


def test_two_processes_lose_no_write(db, url):
    db.sql("CREATE TABLE log (n INT); CREATE TABLE counter AS SELECT 0 AS n")
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(lambda _: subprocess.check_output([sys.executable, "-c", WRITER, url]), range(2)))
    assert db.sql("SELECT count(*) FROM log").fetchall() == [(8,)]
    assert db.sql("FROM counter").fetchall() == [(sum(map(len, outputs)),)]


# It waits, loaded, for each round. A fork before Polars has run is safe, and saves the time of the imports.
VICTIM = """
import os, sys, sqlmr, botocore.session, deltalake, pyarrow.parquet
sqlmr.connect
for statements in sys.stdin:
    if not (child := os.fork()):
        print(os.getpid(), flush=True)
        sqlmr.connect(sys.argv[1], scheduler="sync").sql("SET split_rows = 60;" + statements)
        os._exit(0)
    print(os.waitpid(child, 0)[1], flush=True)
"""
CHANGES = [
    "INSERT INTO t SELECT range, (SELECT min(round) FROM t) FROM range(100); REFRESH counts",
    "UPDATE t SET round = round + 1; REFRESH counts",
    "CREATE OR REPLACE TABLE t AS FROM t LIMIT 100; VACUUM RETAIN 0 HOURS",
    "DROP TABLE IF EXISTS v; CREATE TABLE IF NOT EXISTS u AS FROM range(100); ALTER TABLE u RENAME TO v",
]


def test_a_killed_writer_leaves_the_old_table_or_the_new(db, url, s3, store):
    """The writer dies as one of its writes is on its way, which then arrives or not."""
    db.sql("""CREATE TABLE t AS SELECT range AS k, 0 AS round FROM range(100); CREATE INDEX i ON t (k);
        CREATE MATERIALIZED VIEW counts AS SELECT k, count(*) AS n FROM t GROUP BY k""")
    chance, states, kills = random.Random(0), set(), 0
    command = [sys.executable, "-c", VICTIM, url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as victim:
        for attempt in range(int(os.environ.get("SQLMR_KILLS", 8))):
            countdown, arrives, started = [chance.randint(1, 9)], chance.random() < 0.5, threading.Event()

            def kill(request, countdown=countdown, arrives=arrives, started=started):
                if request.method in ("PUT", "POST", "DELETE"):
                    countdown[0] -= 1
                    if countdown[0] == 0 and started.wait():
                        os.kill(countdown[1], 9)
                        return None if arrives else DENIED
                return None

            s3.fault = kill
            victim.stdin.write(f"{CHANGES[attempt % len(CHANGES)]}\n".encode())
            countdown.append(int(victim.stdout.readline()))
            started.set()
            status = int(victim.stdout.readline())
            assert status in (0, 9)
            kills += status == 9
            time.sleep(0.1)  # for its last request
            s3.reset()
            summary = "SELECT count(*), count(DISTINCT k), min(round), max(round) FROM t"
            [(rows, distinct, first, last)] = db.sql(summary).fetchall()
            assert (rows % 100, distinct, first) == (0, 100, last)
            assert by_deltalake(f"{url}/t").to_pyarrow_table().num_rows == rows
            assert db.sql("REFRESH counts; SELECT DISTINCT n FROM counts").fetchall() == [(rows // 100,)]
            assert db.sql("FROM t WHERE k = 5").row_count == rows // 100
            for name in {"u", "v"} & {name for (name,) in db.sql("SHOW TABLES").fetchall()}:
                assert db.sql(f"FROM {name}").row_count == 100
            states.add((rows, last))
    assert kills > 3 and len(states) > 1
    db.sql("VACUUM RETAIN 0 HOURS")
    files = [name for name in objects_of(store, f"{url}/t") if not name.startswith("_delta_log")]
    assert len(files) == len(by_deltalake(f"{url}/t").file_uris())
