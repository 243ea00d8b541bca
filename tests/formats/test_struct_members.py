"""A scan reads only the members of a struct that the query uses."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

ROWS = """
    SELECT i, if(i % 9 = 0, NULL, {
        a: i % 5, "B c": 'text ' || i, list: [i, NULL], more: if(i % 4 = 0, NULL, {x: i / 4, a: 'é' || i % 3})
    }) AS s FROM range(300) AS r(i)
"""
QUERIES = {
    "SELECT s.a, s.more.a FROM t ORDER BY i": "[i, s.a, s.more.a]",
    "SELECT s.more, s.more.x, s.list[1] FROM t WHERE s.a = 2 ORDER BY i": "[i, s.a, s.list, s.more]",
    "SELECT m.a, sum(m.x) FROM (SELECT s.more AS m FROM t) GROUP BY 1 ORDER BY 1": "[s.more.x, s.more.a]",
    'SELECT v.s."B c" FROM range(400) AS r(i) LEFT JOIN t AS v USING (i) ORDER BY i': "[i#2, s.B c]",
    "SELECT count(*) FROM t AS u WHERE u.s.a IN (SELECT s.more.x FROM t)": "s.more.x]",
    "SELECT max(s.a) OVER (PARTITION BY s.more.a ORDER BY i) FROM t ORDER BY i": "[i, s.a, s.more.a]",
    "SELECT s.a, s IS NULL FROM t ORDER BY i": "[i, s]",
    "SELECT s.a FROM (SELECT DISTINCT s FROM t) ORDER BY 1": "[s]",
}


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl", "t.json", "delta"])
def test_only_used_members_are_read(name, con, oracle, here):
    oracle.sql(f"CREATE TABLE t AS {ROWS}")
    if name == "delta":
        write_deltalake(here / name, pa.table(oracle.sql("FROM t")))
    else:
        oracle.sql(f"COPY t TO '{here / name}' {'(ARRAY)' if name == 't.json' else ''}")
    con.register("t", str(here / name))
    con.sql("SET split_rows = 70")
    for sql, scanned in QUERIES.items():
        assert con.sql(sql).fetchall() == oracle.sql(sql).fetchall(), sql
        assert scanned in str(con.sql(f"EXPLAIN {sql}").fetchall()).replace('"', ""), sql


def test_members_of_a_table_in_memory(con, oracle):
    for connection in con, oracle:
        connection.sql(f"CREATE TABLE t AS {ROWS}")
    con.sql("SET split_rows = 70")
    for sql in QUERIES:
        assert con.sql(sql).fetchall() == oracle.sql(sql).fetchall(), sql


@pytest.mark.parametrize("source", ["'t.parquet'", "rows_in_memory"])
def test_inner_structs_as_keys(source, con, oracle, here):
    rows = "SELECT i, {a: i, b: if(i % 5 = 0, NULL, {c: i % 2, e: {g: i % 4}})} AS s FROM range(40) AS r(i)"
    oracle.sql(f"CREATE TABLE t AS {rows}; COPY t TO '{here / 't.parquet'}'")
    con.sql(f"CREATE TABLE rows_in_memory AS {rows}; CREATE VIEW t AS FROM {source}")
    for sql in [
        "SELECT DISTINCT s.b FROM t",
        "SELECT s.b, s.b.e, count(*) FROM t GROUP BY ALL",
        "SELECT s.b, count(*) FROM t GROUP BY CUBE (1)",
        "SELECT s.b FROM t ORDER BY s.b.e, i LIMIT 9",
        "SELECT s.b, count(*) OVER (PARTITION BY s.b.e) FROM t",
        "SELECT s.b, s.b.e FROM t UNION ALL SELECT s.b, s.b.e FROM t",
        "SELECT inner_one.g, b FROM (SELECT b.e AS inner_one, b FROM (SELECT DISTINCT s.b AS b FROM t))",
    ]:
        assert sorted(con.sql(sql).fetchall(), key=repr) == sorted(oracle.sql(sql).fetchall(), key=repr), sql
        assert '"s.b"]' in str(con.sql(f"EXPLAIN {sql}").fetchall()) or source == "rows_in_memory", sql


def test_files_whose_structs_differ(con, here):
    pq.write_table(pa.table({"s": [{"a": 1, "^.*$": "x"}, None]}), here / "1.parquet")
    pq.write_table(pa.table({"s": [{"b": True, "a": 2.5}]}), here / "2.parquet")
    pq.write_table(pa.table({"n": [1]}), here / "3.parquet")
    sql = """SELECT s.a, s.b, s."^.*$" FROM read_parquet('*.parquet', union_by_name = true)"""
    assert con.sql(sql).fetchall() == [(1, None, "x"), (None, None, None), (2.5, True, None), (None, None, None)]
    assert con.sql("""SELECT s."^.*$" FROM '1.parquet'""").fetchall() == [("x",), (None,)]


def test_the_other_members_are_not_decoded(con, here):
    pq.write_table(pa.table({"s": [{"a": n, "b": f"text {n}"} for n in range(1000)]}), here / "t.parquet")
    chunk = pq.read_metadata(here / "t.parquet").row_group(0).column(1)
    with open(here / "t.parquet", "r+b") as file:
        file.seek(chunk.dictionary_page_offset)
        file.write(b"\xff" * chunk.total_compressed_size)
    assert con.sql("SELECT sum(s.a) FROM 't.parquet'").fetchall() == [(sum(range(1000)),)]
