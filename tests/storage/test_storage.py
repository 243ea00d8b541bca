"""Stored tables: they persist, change whole or not at all, and stay inside their folder."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake
from oracle import assert_same_answer

import sqlmr

EVERY_TYPE = """SELECT true AS b, 1::TINYINT AS i1, 2::SMALLINT AS i2, 3 AS i4, 4::BIGINT AS i8, sum(5) AS huge,
    18446744073709551615::UBIGINT AS u, 1.5::FLOAT AS f, 'nan'::DOUBLE AS d, 1.25 AS n, 'é' AS "a b", 'x'::BLOB AS blob,
    DATE '2024-01-02' AS day, TIMESTAMP '2024-01-02 03:04:05.678901' AS ts, TIMESTAMPTZ '2024-01-02 03:04:05+01' AS tz,
    [1::UTINYINT, NULL] AS l, {'a': [{'b': 1}]} AS s, NULL AS nothing"""


def connect(folder="db"):
    return sqlmr.connect(folder, scheduler="sync")


def files_in(folder):
    return sorted(path.name for path in Path(folder).glob("*.parquet"))


def test_everything_persists(here):
    with connect() as con:
        con.sql(f"""CREATE TABLE Every AS {EVERY_TYPE};
            CREATE TABLE t (k INT NOT NULL, s TEXT DEFAULT 'it''s' || '!'); INSERT INTO t (k) VALUES (1), (2), (2);
            CREATE VIEW v (n) AS SELECT k FROM t WHERE k BETWEEN 2 AND 3; CREATE INDEX by_k ON t (k); ANALYZE t;
            CREATE TEMP TABLE gone AS SELECT INTERVAL 1 DAY AS i""")
        statistics = con.sql("SHOW STATS t").fetchall()
    os.rename("db", "moved")
    with connect("moved") as con:
        assert con.sql("SHOW TABLES").fetchall() == [("Every",), ("t",), ("v",)]
        stored, wanted = con.sql("FROM every"), con.sql(EVERY_TYPE)
        assert (stored.types[:-1], stored.to_text().rows()) == (wanted.types[:-1], wanted.to_text().rows())
        assert con.sql("SHOW STATS t").fetchall() == statistics
        assert con.sql("SHOW INDEXES").fetchall() == [("by_k", "t", "k", "*")]
        con.sql("INSERT INTO t (k) VALUES (3)")
        assert con.sql("SELECT DISTINCT n, s FROM v JOIN t ON n = k ORDER BY n").fetchall() == [
            (2, "it's!"),
            (3, "it's!"),
        ]
        with pytest.raises(sqlmr.IntegrityError):
            con.sql("INSERT INTO t (s) VALUES ('x')")
    theirs = DeltaTable("moved/every").to_pyarrow_table()
    assert theirs.drop_columns("d").to_pylist() == wanted.to_arrow().drop_columns("d").to_pylist()


@pytest.mark.parametrize("seed", range(3))
def test_changes_give_duckdbs_table(seed, db, oracle):
    chance = random.Random(seed)
    db.set("split_rows", 20)
    for engine, order in ((db, "SORTED BY (k)" * (seed == 1)), (oracle, "")):
        engine.sql(f"CREATE TABLE t (k INT, v INT) {order}")
    for step in range(14):
        n = chance.randrange(100)
        statement = chance.choice(
            [
                f"INSERT INTO t SELECT {n} + i, nullif(i % 5, 0) FROM range(40) r(i)",
                f"INSERT INTO t SELECT k + 1, v FROM t WHERE k % 7 = {n % 7}",
                f"DELETE FROM t WHERE k BETWEEN {n} AND {n + 9} AND v > 1",
                f"UPDATE t SET k = k + v, v = 1 WHERE k < {n} AND v IN (SELECT max(v) FROM t)",
                "ALTER TABLE t ALTER v TYPE BIGINT",
            ][: 5 if step else 1]
        )
        db.sql(statement), oracle.sql(statement)
        assert_same_answer(db, oracle, "FROM t")
    db.sql("OPTIMIZE t; VACUUM")
    assert_same_answer(db, oracle, "FROM t ORDER BY k, v")
    assert DeltaTable("db/t").to_pyarrow_table().num_rows == db.sql("FROM t").row_count


def test_only_the_files_with_chosen_rows_are_written_and_vacuum_frees_the_rest(db):
    db.sql("SET split_rows = 10; CREATE TABLE t AS FROM range(30)")
    before = files_in("db/t")
    db.sql("DELETE FROM t WHERE range = 15; DELETE FROM t WHERE range < 0")
    Path("db/t/mine.txt").touch()
    assert [db.sql(f"VACUUM t {retain}").fetchall()[0][0] for retain in ("", "RETAIN 0 HOURS")] == ["0", "1"]
    assert (len(files_in("db/t")), len({*before} & {*files_in("db/t")}), Path("db/t/mine.txt").exists()) == (3, 2, True)
    assert db.sql("SELECT count(*) FROM t").fetchall() == [(29,)]


def test_a_failed_statement_leaves_nothing(db):
    db.sql("SET split_rows = 2; CREATE TABLE t AS SELECT 1 AS n")
    before = sorted(Path("db").rglob("*"))
    bad = "SELECT (CASE WHEN i = 9 THEN 'x' ELSE '1' END)::INT FROM range(10) r(i)"
    for statement in (f"INSERT INTO t {bad}", f"CREATE OR REPLACE TABLE t AS {bad}", f"CREATE TABLE u AS {bad}"):
        with pytest.raises(sqlmr.DataError):
            db.sql(statement)
    for value in ("INTERVAL 1 DAY", "[TIME '01:02']", "(1, 2)"):
        with pytest.raises(sqlmr.UnsupportedError, match="Delta Lake table cannot hold"):
            db.sql(f"CREATE TABLE u AS SELECT {value}")
    with pytest.raises(sqlmr.UnsupportedError, match="changes no files"):
        db.explain("DELETE FROM t; FROM t")
    db.explain("CREATE TABLE w AS FROM t; FROM w")
    assert sorted(Path("db").rglob("*")) == before


def test_no_name_reaches_outside_the_folder(db, here):
    names = ["../x", "/abs", "..", ".", "_indexes", "_sqlmr.json", "a/b", "a-2fb", "é" * 300, "a%20b", "con"]
    for number, name in enumerate(names):
        db.sql(f'CREATE TABLE "{name}" AS SELECT {number} AS n; CREATE INDEX "{name}" ON "{name}" (n)')
    with connect() as other:
        assert [other.sql(f'FROM "{name}"').fetchall() for name in names] == [[(n,)] for n in range(len(names))]
        for name in names:
            other.sql(f'DROP TABLE "{name}"')
    assert sorted(map(str, here.rglob("*"))) == [str(here / name) for name in ("db", "db/_indexes", "db/_sqlmr.json")]


def test_users_files_are_never_deleted(db):
    write_deltalake("db/theirs", pl.DataFrame({"n": [1]}).to_arrow())
    db.register("theirs", "db/theirs")
    db.sql("CREATE INDEX i ON theirs (n); DROP TABLE theirs; VACUUM")
    with pytest.raises(sqlmr.UnsupportedError, match="Another program made"):
        db.sql("CREATE OR REPLACE TABLE theirs AS SELECT 2")
    os.mkdir("db/notes")
    with pytest.raises(sqlmr.SourceError, match="not sqlmr's"):
        db.sql("CREATE TABLE notes AS SELECT 2")
    assert db.sql("FROM 'db/theirs'").fetchall() == [(1,)]


@pytest.mark.parametrize("folder", ["my%20db", "a%2Fb", "a b#c?d", "back\\slash", "é[*]"])
def test_any_folder_can_be_a_database(folder, here):
    with connect(folder) as con:
        con.sql("CREATE TABLE t AS FROM range(3); CREATE INDEX i ON t (range); UPDATE t SET range = range + 1; VACUUM")
    with connect(folder) as con:
        con.register("outside", f"{folder}/t")
        assert con.sql("FROM t").fetchall() == con.sql("FROM outside").fetchall() == [(1,), (2,), (3,)]
    assert os.listdir() == [folder]


def test_a_newer_format_is_refused(db):
    Path("db/_sqlmr.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(sqlmr.SourceError, match="format version 3"):
        connect()


def test_a_database_of_format_1_opens(here):
    """tests/databases/format-1.sql made it. It must never be made again."""
    shutil.copytree(Path(__file__).parents[1] / "databases" / "format-1", "db")
    with connect() as con:
        assert con.sql("SHOW TABLES").fetchall() == [("Odd name",), ("items",), ("per_kind",), ("small",)]
        assert con.sql('FROM "odd name"').to_text().rows() == [("5", "[1.50]", "{'at': '2024-01-02 03:04:05'}")]
        assert con.sql("SELECT count(*), sum(id) FROM items").fetchall() == [(19_999, 199_989_993)]
        assert "through the index by_code" in con.explain("FROM items WHERE code = 15").render()
        assert con.sql("SELECT id FROM items WHERE code = 15").fetchall() == [(5,)]
        assert "analyzed" in str(con.sql("SHOW STATS items").fetchall())
        con.sql("INSERT INTO items (id) VALUES (-1); REFRESH per_kind")
        assert con.sql("FROM small ORDER BY id").fetchall() == [(-1, "new"), (0, "even"), (1, "odd")]
        assert con.sql("FROM per_kind ORDER BY kind").fetchall() == [("even", 10_000), ("new", 1), ("odd", 9_999)]


def test_a_reader_sees_one_snapshot_and_a_late_writer_a_conflict(db):
    db.sql("CREATE TABLE t AS FROM range(3)")

    def meanwhile(statement):
        def change(n):
            with sqlmr.connect("db", scheduler="sync") as other:
                other.sql(statement)
            return n

        db.create_function("meanwhile", change, ["BIGINT"], "BIGINT", volatile=True)

    meanwhile("DELETE FROM t WHERE range = 2")
    assert db.sql("SELECT count(*) FROM t WHERE range >= (SELECT meanwhile(min(range)) FROM t)").fetchall() == [(3,)]
    meanwhile("INSERT INTO t VALUES (7)")
    with pytest.raises(sqlmr.ConflictError):
        db.sql("UPDATE t SET range = meanwhile(9) WHERE range = 0")
    db.sql("INSERT INTO t SELECT meanwhile(8)")
    assert db.sql("FROM t ORDER BY 1").fetchall() == [(0,), (1,), (7,), (7,), (8,)]


WRITER = """
import sqlmr
with sqlmr.connect("db", scheduler="sync") as con:
    for n in range(12):
        con.sql("INSERT INTO log VALUES (?)", [n])
        try:
            con.sql("UPDATE counter SET n = n + 1")
            print()
        except sqlmr.ConflictError:
            pass
        con.sql("VACUUM")
"""


def test_two_processes_lose_no_write(db):
    db.sql("CREATE TABLE log (n INT); CREATE TABLE counter AS SELECT 0 AS n")
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(lambda _: subprocess.check_output([sys.executable, "-c", WRITER]), range(2)))
    assert db.sql("SELECT count(*) FROM log").fetchall() == [(24,)]
    assert db.sql("FROM counter").fetchall() == [(sum(map(len, outputs)),)]


# It waits, loaded, for each round. A fork before Polars has run is safe, and saves the time of the imports.
VICTIM = """
import os, sys, sqlmr, deltalake, pyarrow.parquet
sqlmr.connect
for _ in sys.stdin:
    if not (child := os.fork()):
        con = sqlmr.connect("db", scheduler="sync")
        con.sql("SET split_rows = 40; FROM t")
        print(os.getpid(), flush=True)
        while True:
            con.sql('''INSERT INTO t SELECT range, (SELECT min(round) FROM t) FROM range(100); REFRESH counts;
                UPDATE t SET round = round + 1; REFRESH counts; CREATE OR REPLACE TABLE t AS FROM t LIMIT 100;
                REFRESH counts; VACUUM''')
    os.waitpid(child, 0)
    print(flush=True)
"""


def test_a_killed_writer_leaves_the_old_table_or_the_new(db):
    db.sql("""CREATE TABLE t AS SELECT range AS k, 0 AS round FROM range(100); CREATE INDEX i ON t (k);
        CREATE MATERIALIZED VIEW counts AS SELECT k, count(*) AS n FROM t GROUP BY k""")
    chance, rounds = random.Random(0), set()
    with subprocess.Popen(
        [sys.executable, "-c", VICTIM], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as victim:
        for attempt in range(30):
            if attempt >= 20 and len(rounds) > 1:
                break
            victim.stdin.write(b"\n")
            pid = int(victim.stdout.readline())
            time.sleep(chance.uniform(0, 0.5 if attempt < 20 else 5))  # a busy machine needs longer to get anywhere
            os.kill(pid, 9)
            victim.stdout.readline()
            [(rows, keys, first, last)] = db.sql(
                "SELECT count(*), count(DISTINCT k), min(round), max(round) FROM t"
            ).fetchall()
            assert (rows % 100, keys, first) == (0, 100, last)
            assert DeltaTable("db/t").to_pyarrow_table().num_rows == rows
            assert db.sql("REFRESH counts; SELECT DISTINCT n FROM counts").fetchall() == [(rows // 100,)]
            rounds.add(last)
    assert len(rounds) > 1


def test_a_sorted_table_needs_no_shuffle_or_sort(db, oracle):
    rows = "SELECT nullif(i * 7919 % 400, 5) AS k, i FROM range(2000) r(i)"
    db.sql(f"SET split_rows = 100; CREATE TABLE t SORTED BY (k, i) AS {rows}; CREATE TABLE u AS {rows} ORDER BY k")
    oracle.sql(f"CREATE TABLE t AS {rows}; CREATE TABLE u AS {rows}")
    db.sql("SET split_rows = 700; SET broadcast_bytes = 0")
    queries = ["FROM t ORDER BY k, i", "SELECT k, median(i) FROM t GROUP BY k", "FROM t FULL JOIN u USING (k)"]
    for sql in [*queries, "SELECT i, rank() OVER (PARTITION BY k ORDER BY i) FROM t"]:
        plan = db.explain(sql).to_dict()
        assert not plan["shuffles"]
        assert "sort" not in [operator["operator"] for operator in plan["stages"][0]["operators"]], sql
        assert_same_answer(db, oracle, sql)
    for engine in (db, oracle):
        engine.sql("INSERT INTO t VALUES (0, -1), (399, -1), (NULL, -1)")
    for sql in queries:
        assert_same_answer(db, oracle, sql)


def test_workers_write_the_files(here):
    with sqlmr.connect("db", workers=2) as con:
        con.sql("SET split_rows = 30000; CREATE TABLE t AS SELECT i * 7 % 100000 AS k, i FROM range(100000) r(i)")
        con.sql("CREATE INDEX by_k ON t (k); DELETE FROM t WHERE i = 1; SET split_rows = 1")
        lookup = "SELECT i FROM range(0, 15, 7) r(n) JOIN t ON k = n ORDER BY i"
        assert "through the index" in con.explain(lookup).render()
        assert con.sql(lookup).fetchall() == [(0,), (2,)]
