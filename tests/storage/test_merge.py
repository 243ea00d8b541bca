"""MERGE, upserts, RETURNING and constraints. test_random_changes.py compares their rows with DuckDB's."""

from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError

import sqlmr

UPSERT = "ON t.k = s.k WHEN MATCHED THEN UPDATE SET v = s.v WHEN NOT MATCHED THEN INSERT"


def test_a_row_that_matches_twice_is_an_error_unless_it_is_only_deleted(either):
    either.sql("CREATE TABLE t AS FROM (VALUES (1, 0), (1, 0), (2, 0)) r(k, v)")
    merge = "MERGE INTO t USING (VALUES (1, 5), (1, 6), (3, 7), (3, 7)) s(k, v)"
    for clauses in (UPSERT, "USING (k) WHEN MATCHED AND s.v = 5 THEN DELETE WHEN MATCHED THEN UPDATE"):
        with pytest.raises(sqlmr.DataError, match="matches 2 rows of the source"):
            either.sql(f"{merge} {clauses}")
    assert either.sql(f"{merge} USING (k) WHEN MATCHED AND s.v = 5 THEN UPDATE").row_count == 2
    clauses = "WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT"
    done = either.sql(f"{merge} USING (k) {clauses} RETURNING merge_action, *")
    assert sorted(done.fetchall()) == [("DELETE", 1, 5)] * 2 + [("INSERT", 3, 7)] * 2
    assert either.sql("FROM t").fetchall() == [(2, 0), (3, 7), (3, 7)]


def test_only_files_with_a_changed_row_are_written_again(db):
    db.sql("SET split_rows = 10; CREATE TABLE t AS SELECT i AS k, 0 AS v FROM range(40) r(i)")

    def replaced(statement):
        before = set(DeltaTable("db/t").file_uris())
        rows = db.sql(statement).row_count
        after = set(DeltaTable("db/t").file_uris())
        return rows, len(before - after), len(after - before)

    source = "(VALUES (3, 0), (15, 1), (50, 1)) s(k, v) ON t.k = s.k"
    assert replaced(f"MERGE INTO t USING {source} WHEN MATCHED AND t.v <> s.v THEN UPDATE") == (1, 1, 1)
    assert replaced(f"MERGE INTO t USING {source} WHEN NOT MATCHED THEN INSERT") == (1, 0, 1)
    assert replaced(f"MERGE INTO t USING {source} WHEN NOT MATCHED THEN INSERT") == (0, 0, 0)
    assert replaced("UPDATE t SET v = 2 FROM range(2) r(n) WHERE k = 25 + n") == (2, 1, 1)
    assert replaced("DELETE FROM t WHERE k < 10") == (10, 1, 0)
    assert (DeltaTable("db/t").version(), len(list(Path("db/t").rglob("*.parquet")))) == (4, 7)


@pytest.mark.parametrize("settings", ["SET split_rows = 7", "SET split_rows = 7; SET broadcast_bytes = 0"])
def test_rows_keep_their_order(settings, either):
    either.sql(f"{settings}; CREATE TABLE t AS SELECT i * 7 % 50 AS k, 0 AS v FROM range(50) r(i)")
    before = either.sql("SELECT k FROM t WHERE k % 5 > 0").fetchall()
    either.sql("""MERGE INTO t USING range(50) s(k) USING (k)
        WHEN MATCHED AND k % 5 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET v = k""")
    assert either.sql("SELECT v FROM t").fetchall() == before


def test_a_random_value_is_drawn_once(either):
    either.sql("SET split_rows = 30; CREATE TABLE t AS SELECT i AS k, 0.0::DOUBLE AS v FROM range(100) r(i)")
    updated = either.sql("UPDATE t SET v = 1 + random() WHERE random() < 0.5 RETURNING *").fetchall()
    assert sorted(updated) == either.sql("FROM t WHERE v > 0 ORDER BY k").fetchall()
    deleted = either.sql("DELETE FROM t WHERE k IN (SELECT k FROM t USING SAMPLE 20) RETURNING k").fetchall()
    assert sorted([*deleted, *either.sql("SELECT k FROM t").fetchall()]) == [(k,) for k in range(100)]


def test_a_value_is_computed_only_for_the_rows_that_get_it(either):
    either.sql("""CREATE TABLE t AS FROM (VALUES (1, 0), (2, 0)) r(k, v);
        CREATE TABLE s AS FROM (VALUES (1, '5'), (2, 'x'), (3, 'y')) r(k, v);
        MERGE INTO t USING s ON t.k = s.k
        WHEN MATCHED AND s.v = 'x' THEN DELETE WHEN MATCHED AND s.v::INT > 0 THEN UPDATE""")
    assert either.sql("UPDATE s SET k = v::INT WHERE k = 1 RETURNING k").fetchall() == [(5,)]
    with pytest.raises(sqlmr.IntegrityError, match=r"NOT MATCHED, which is an ERROR\. no y"):
        either.sql("MERGE INTO t USING s ON t.k = s.k WHEN NOT MATCHED AND s.k = 3 THEN ERROR 'no ' || s.v")
    assert either.sql("FROM t").fetchall() == [(1, 5)]


def test_every_type_passes_through_the_changes(either):
    values = """1::HUGEINT, 2::UBIGINT, uuid(), 'a'::ENUM('a'), [{'x': 1.5}], MAP {'k': [1]}, '[1]'::JSON, now(),
        'nan'::DOUBLE, 'x'::BLOB"""
    either.sql(f"CREATE TABLE s AS FROM (VALUES (1, {values}), (2, {values})); CREATE TABLE t AS FROM s LIMIT 0")
    either.sql("INSERT INTO t (col0) VALUES (1)")
    either.sql("MERGE INTO t USING s USING (col0) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT")
    assert either.sql("FROM t ORDER BY 1").to_text().rows() == either.sql("FROM s ORDER BY 1").to_text().rows()


@pytest.mark.parametrize(
    ("kind", "one", "same"),
    [
        ("DOUBLE", "0.0", "'-0.0'"),
        ("DOUBLE", "'nan'", "'-nan'"),
        ("DECIMAL(9, 2)", "1.5", "1.499"),
        ("UBIGINT", "18446744073709551615", "18446744073709551615"),
        ("UUID", f"'{'a' * 32}'", f"'{'A' * 32}'"),
        ("DATE", "'infinity'", "'infinity'"),
        ("TIMESTAMPTZ", "'2024-01-01 01:00:00+01'", "'2024-01-01 00:00:00+00'"),
        ("TEXT", "repeat('é', 300)", "repeat('é', 300)"),
    ],
)
def test_equal_keys_collide(kind, one, same, either):
    either.sql(f"CREATE TABLE t (k {kind} UNIQUE); INSERT INTO t VALUES ({one}), (NULL); INSERT INTO t VALUES (NULL)")
    with pytest.raises(sqlmr.IntegrityError, match='its unique key "t_k_key"'):
        either.sql(f"INSERT INTO t VALUES ({same})")
    assert either.sql(f"INSERT OR IGNORE INTO t VALUES ({same})").row_count == 0


def test_every_way_in_is_checked(either, here):
    (here / "twice.csv").write_text("k,v\n5,1\n5,2\n")
    either.sql("CREATE TABLE t (k INT, v INT CONSTRAINT small CHECK (v < 9), PRIMARY KEY (k))")
    either.sql("INSERT INTO t VALUES (1, 1), (2, NULL)")
    for statement, message in [
        ("COPY t FROM 'twice.csv'", "k = 5"),
        ("INSERT OVERWRITE t FROM 'twice.csv'", "k = 5"),
        ("CREATE OR REPLACE TABLE t (k INT UNIQUE) AS FROM 'twice.csv'", "k = 5"),
        ("CREATE OR REPLACE TABLE t (k INT CHECK (k < 5)) AS FROM 'twice.csv'", "k is 5"),
        (f"MERGE INTO t USING 'twice.csv' s {UPSERT}", "k = 5"),
        ("UPDATE t SET k = 1", "k = 1"),
        ("UPDATE t SET k = NULL", "NOT NULL"),
        ("UPDATE t SET v = 9 FROM range(1)", '"small".*v is 9'),
        ("INSERT OR REPLACE INTO t VALUES (1, 9)", '"small"'),
        ("ALTER TABLE t ALTER k TYPE BIGINT USING k // 9", "k = 0"),
        ("ALTER TABLE t ALTER v TYPE BIGINT USING v * 9", '"small"'),
        ("ALTER TABLE t ADD CHECK (v > 1)", "v is 1"),
        ("ALTER TABLE t ADD w INT DEFAULT 1 UNIQUE", "w = 1"),
    ]:
        with pytest.raises(sqlmr.IntegrityError, match=message):
            either.sql(statement)
    assert either.sql("UPDATE t SET k = 3 - k; FROM t").fetchall() == [(2, 1), (1, None)]
    assert either.sql("ALTER TABLE t DROP CONSTRAINT small; INSERT INTO t VALUES (3, 9)").row_count == 1
    assert either.executemany("INSERT OR REPLACE INTO t VALUES (?, ?)", [[7, 1], [7, 2]]).rowcount == 2
    assert either.sql("SELECT v FROM t WHERE k = 7").fetchall() == [(2,)]


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        ("n > 0", (None, "a"), (0, "a")),
        ('n * 2.5 BETWEEN -1 AND 5 OR "S s" IS NULL', (2, "a"), (3, "a")),
        ("""lower("S s") IN ('a', 'b') AND "S s" NOT LIKE 'B%'""", (1, "A"), (1, "B")),
        ('length("S s") <> abs(n)', (1, "ab"), (-2, "ab")),
    ],
)
def test_other_writers_enforce_a_check(check, good, bad, db):
    db.sql(f'CREATE TABLE t (n INT, "S s" TEXT, CONSTRAINT Rule CHECK ({check}))')

    def append(row):
        write_deltalake("db/t", pa.table({"n": pa.array(row[:1], pa.int32()), "S s": row[1:]}), mode="append")

    append(good)
    with pytest.raises(DeltaError):
        append(bad)
    with pytest.raises(sqlmr.IntegrityError):
        db.sql("INSERT INTO t VALUES (?, ?)", bad)
    db.sql("ALTER TABLE t DROP CONSTRAINT rule")
    append(bad)
    assert db.sql("FROM t").fetchall() == [good, bad]


def test_a_check_that_other_writers_would_misread_is_ours_alone(db):
    db.sql(r"CREATE TABLE t (n INT CHECK (n / 2 < 1.2), s TEXT CHECK (s <> 'a\b'))")
    assert DeltaTable("db/t").metadata().configuration == {}
    with pytest.raises(sqlmr.IntegrityError):
        db.sql("INSERT INTO t VALUES (3, '')")


def test_workers_merge(here):
    with sqlmr.connect("db", workers=2) as con:
        con.sql("""SET split_rows = 30000; CREATE TABLE t (k INT PRIMARY KEY, v INT, day INT) PARTITIONED BY (day);
            INSERT INTO t SELECT i, 0, i % 12 FROM range(100000) r(i)""")
        assert len(DeltaTable("db/t").file_uris()) == 12
        merged = con.sql(f"MERGE INTO t USING (SELECT i * 7 AS k, 1 AS v, 0 AS day FROM range(20000) r(i)) s {UPSERT}")
        assert (merged.row_count, con.sql("SELECT count(*), sum(v) FROM t").fetchall()) == (20000, [(105714, 20000)])
        con.sql("CREATE TEMP TABLE u AS FROM t")
        assert con.sql("DELETE FROM u USING t WHERE u.k = t.k AND t.v = 1 RETURNING u.k").row_count == 20000
