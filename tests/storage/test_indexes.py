"""An index is used unasked where it is cheaper, and never changes an answer."""

import os

import polars as pl
import pytest
from oracle import assert_same_answer

import sqlmr
from sqlmr.runtime.storage import indexes
from sqlmr.runtime.writing.encoders import Parquet

ROWS = """SELECT nullif(i * 7919 % 3000, 11)::INT AS k, 'w' || i * 31 % 3000 AS s, (i * 13 % 3000) / 4 AS x,
    DATE '2020-01-01' + (i * 17 % 3000)::INT AS day, i FROM range({}, {}) r(i)"""
LOOKUPS = [
    ("by_k", "FROM t WHERE k = 1500"),
    ("by_k", "SELECT count(*) FROM t WHERE k IN (1, 2, 2999, NULL)"),
    ("by_k", "SELECT s FROM t WHERE k BETWEEN 10 AND 40 AND i % 2 = 0"),
    ("by_k", "FROM t WHERE k < 5 OR k >= 2995"),
    ("by_k", "FROM t WHERE k = -1"),
    ("by_k", "FROM (VALUES (3::BIGINT), (3), (NULL), (-5), (2000)) v(n) LEFT JOIN t ON k = n"),
    ("by_k", "FROM t WHERE k IN (SELECT k + 1 FROM t WHERE k = 7)"),
    ("by_s", "SELECT s, i FROM t WHERE s LIKE 'w123%'"),
    ("by_s", "SELECT i FROM t WHERE starts_with(s, 'w29') AND s > 'w298'"),
    ("by_x", "FROM t WHERE x > 100 AND x <= 102.5"),
    ("by_day", "FROM t WHERE day = '2021-03-04' AND k > 0"),
    (None, "FROM t WHERE k > 100"),
    (None, "FROM t WHERE k IS NULL OR k = 1"),
    (None, "FROM t WHERE s = 'w5'"),
    (None, "FROM t WHERE s LIKE '%99'"),
]


@pytest.fixture(autouse=True)
def short_pages(monkeypatch):
    monkeypatch.setattr(indexes, "PAGE_ROWS", 32)
    monkeypatch.setattr(indexes, "_PAGES", Parquet("lz4", 32))
    monkeypatch.setattr(indexes, "_FEWEST_NEW_ROWS", 100)


def index_of(con, sql):
    text = con.explain(sql).render()
    return text.split("through the index ")[1].split(":")[0] if "through the index" in text else None


def test_through_every_change(here, oracle):
    with sqlmr.connect("db", scheduler="sync") as con:
        con.set("split_rows", 2000)
        for engine in (con, oracle):
            engine.sql(f"CREATE TABLE t AS {ROWS.format(0, 6000)}")
        con.sql("""CREATE INDEX by_k ON t (k); CREATE INDEX by_s ON t (s) INCLUDE (i); CREATE INDEX by_x ON t (x);
            CREATE INDEX by_day ON t (day, k)""")
        for change in [
            "SELECT 1",
            f"INSERT INTO t {ROWS.format(6000, 6020)}",
            f"INSERT INTO t {ROWS.format(7000, 7500)}",
            "DELETE FROM t WHERE i BETWEEN 100 AND 1500",
            "UPDATE t SET k = 1500 WHERE i IN (5999, 7001)",
            "ALTER TABLE t ALTER k TYPE BIGINT",
        ]:
            con.sql(change), oracle.sql(change), con.sql("VACUUM")
            for index, sql in LOOKUPS:
                assert index_of(con, sql) == index, (change, sql)
                assert_same_answer(con, oracle, sql)
        con.sql("INSERT INTO t (x) SELECT 'nan' FROM range(200); DROP INDEX by_k")
        assert con.sql("SELECT count(*) FROM t WHERE x > 1000").fetchall() == [(200,)]
        assert index_of(con, LOOKUPS[0][1]) is None


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
@pytest.mark.parametrize("database", ["db", None])
def test_on_a_file_until_it_changes(name, database, here):
    lookup = "SELECT i FROM t WHERE k = 1919"
    with sqlmr.connect(database, scheduler="sync") as con:
        con.sql(f"COPY ({ROWS.format(0, 3000)}) TO '{name}'")
        con.register("t", name)
        con.sql("CREATE INDEX by_k ON t (k)")
        assert (index_of(con, lookup), con.sql(lookup).fetchall()) == ("by_k", [(1,)])
        with sqlmr.connect(database, scheduler="sync") as other:
            other.register("t", name)
            assert index_of(other, lookup) == (database and "by_k")
        con.sql(f"COPY ({ROWS.format(3000, 6000)}) TO '{name}'")
        assert (index_of(con, lookup), con.sql(lookup).fetchall()) == (None, [(3001,)])
        con.sql("CREATE OR REPLACE INDEX by_k ON t (k)")
        assert (index_of(con, lookup), con.sql(lookup).fetchall()) == ("by_k", [(3001,)])
        con.sql("DROP TABLE t")
        assert (con.sql("SHOW INDEXES").fetchall(), os.path.exists(name)) == ([], True)


def test_on_a_table_in_memory(con):
    con.register("t", pl.DataFrame({"k": range(1000)}))
    con.sql("CREATE INDEX i ON t (k); CREATE INDEX IF NOT EXISTS i ON t (k)")
    assert index_of(con, "FROM t WHERE k = 5") == "i"
    assert con.sql("INSERT INTO t VALUES (5); FROM t WHERE k = 5").fetchall() == [(5,), (5,)]
    for statement, message in [
        ("CREATE INDEX i ON t (k)", "exists"),
        ("CREATE INDEX j ON t (kk)", "no column"),
        ("DROP INDEX j", "no index"),
    ]:
        with pytest.raises(sqlmr.BindError, match=message):
            con.sql(statement)
