"""PEP 249, Arrow, notebooks, functions written in Python, and cached tables."""

import datetime as dt
import os
import signal
from collections import Counter
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sqlmr


@pytest.fixture(scope="module")
def cluster():
    with sqlmr.connect(workers=2) as connection:
        connection.sql("SET split_rows = 250; SET broadcast_bytes = 0; SET reducers = 3")
        yield connection


def test_a_cursor(con):
    with con.cursor() as cursor:
        assert cursor.execute("CREATE TABLE t (n INT, s TEXT)").description is None
        assert cursor.executemany("INSERT INTO t VALUES (?, ?)", [(n, "'; --") for n in range(4)]).rowcount == 4
        with pytest.raises(sqlmr.InterfaceError, match="no rows"):
            cursor.fetchone()
        cursor.execute("FROM t WHERE n >= $least", {"least": 0})
        assert [column[:2] for column in cursor.description] == [("n", sqlmr.NUMBER), ("s", sqlmr.STRING)]
        assert (cursor.rowcount, cursor.fetchone(), len(cursor.fetchmany()), len(cursor.fetchmany(5))) == (
            4,
            (0, "'; --"),
            1,
            2,
        )
        assert (cursor.fetchone(), cursor.fetchall()) == (None, [])
        for sql, kind in [
            ("SELEC", sqlmr.ProgrammingError),
            ("SELECT 'x'::INT", sqlmr.DataError),
            ("FROM 'no.csv'", sqlmr.OperationalError),
        ]:
            with pytest.raises(kind):
                cursor.execute(sql)
    with pytest.raises(sqlmr.InterfaceError, match="closed"):
        cursor.execute("SELECT 1")
    assert (sqlmr.apilevel, sqlmr.paramstyle, sqlmr.Date(2024, 1, 2)) == ("2.0", "qmark", dt.date(2024, 1, 2))


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_pandas_reads_through_it(con):
    assert pd.read_sql("SELECT range AS n FROM range(?)", con, params=[3])["n"].tolist() == [0, 1, 2]
    assert list(map(len, pd.read_sql("FROM range(5)", con, chunksize=2))) == [2, 2, 1]
    with pytest.raises(Exception, match="no table"):
        pd.read_sql("FROM nowhere", con)


def test_the_arrow_stream(con):
    result = con.sql("SELECT range AS n, 'x' AS s, INTERVAL 1 DAY AS i FROM range(250000)")
    assert [len(batch) for batch in pa.RecordBatchReader.from_stream(result)][:1] <= [100_000]
    assert pa.table(result).equals(result.to_arrow())
    assert pl.DataFrame(con.sql("SELECT 1 AS n LIMIT 0")).schema == {"n": pl.Int32}


def test_notebooks(con):
    page = con.sql("""SELECT range, '<script>' AS "<b>", NULL FROM range(1000)""")._repr_html_()
    assert ("<script>" in page, "<b>" in page, page.count("&lt;script&gt;")) == (False, False, 20)
    assert all(text in page for text in (">0<", ">999<", "1,000 rows", "<i>NULL</i>"))
    assert con.explain("SELECT 1")._repr_svg_().startswith("<svg")


def test_the_ends_of_a_result_that_stays_on_the_workers(cluster, monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.scheduler.driver.SMALL_ANSWER", 0)
    result = cluster.sql("FROM range(1000)")
    assert (result.head(2).fetchall(), result.tail(300).fetchall()) == ([(0,), (1,)], [(n,) for n in range(700, 1000)])


def test_functions_run_on_the_workers(cluster):
    def words(text: str, most: int):
        yield from enumerate(text.split()[:most])

    def label(n: int, day: dt.date | None) -> list[str]:
        return [str(n), str(day)]

    cluster.create_function("pid", lambda n: os.getpid(), return_type=int)
    cluster.create_function("label", label, nulls=True)
    cluster.create_function("halved", lambda n: n.to_numpy() / 2, ["BIGINT"], "DOUBLE", batch=True)
    cluster.create_table_function("words", words, {"place": int, "word": "VARCHAR"})
    cluster.create_aggregate("commonest", Counter, Counter.__add__, lambda seen: seen.most_common(1)[0][0], [int], int)
    assert os.getpid() not in [pid for (pid,) in cluster.sql("SELECT DISTINCT pid(range) FROM range(1000)").fetchall()]
    assert cluster.sql("SELECT label(1, NULL), sum(halved(nullif(range, 1))) FROM range(1000)").fetchall() == [
        (["1", "None"], 249_749.5)
    ]
    assert cluster.sql(
        "SELECT word, sum(place) FROM range(1000) r(i), words('a b ' || i, 2) GROUP BY word ORDER BY word"
    ).fetchall() == [("a", 0), ("b", 1000)]
    grouped = """SELECT i % 2 AS k, commonest(least(i, 600 + i % 2)), commonest(i) FILTER (i = 3), commonest(DISTINCT 7)
        FROM range(1000) r(i) GROUP BY k ORDER BY k"""
    assert cluster.sql(grouped).fetchall() == [(0, 600, None, 7), (1, 601, 3, 7)]
    assert "commonest.combine" in cluster.explain("SELECT commonest(range) FROM range(1000)").render()
    assert cluster.sql("SELECT commonest(range) FROM range(0)").fetchall() == [(None,)]


def test_a_failure_shows_the_users_traceback(cluster):
    def inverse(n: int) -> float:
        return 1 / n

    cluster.create_function("inverse", inverse)
    with pytest.raises(sqlmr.FunctionError) as raised:
        cluster.sql("SELECT inverse(range) FROM range(1000)")
    assert all(text in str(raised.value) for text in ("test_python.py", "return 1 / n", "ZeroDivisionError"))
    assert "kernels" not in str(raised.value)
    assert cluster.sql("SELECT max(CASE WHEN range > 0 THEN inverse(range) END) FROM range(1000)").fetchall() == [
        (1.0,)
    ]


def test_what_a_function_takes_and_gives(con):
    for value, kind in [
        (Decimal("1.50"), "DECIMAL(4,2)"),
        ({"a": [1]}, "STRUCT(a INT[])"),
        (dt.timedelta(days=1), "INTERVAL"),
    ]:
        con.create_function("same", lambda x: x, [kind], kind)
        assert con.sql("SELECT same(?), same(NULL)", [value]).fetchall() == [(value, None)]
    for function, options, message in [
        (lambda n: "x", {}, "no INTEGER: 'x'"),
        (lambda n: 1.5, {}, "no INTEGER"),
        (lambda n: 2**40, {}, "no INTEGER"),
        (lambda n: n / 2, {"batch": True}, "no INTEGER"),
        (lambda n: n.to_numpy().reshape(1, 1), {"batch": True}, "no INTEGER"),
        (lambda n: [1, 2], {"batch": True}, "got 1 rows, and returned 2"),
    ]:
        con.create_function("f", function, [int], "INT", **options)
        with pytest.raises(sqlmr.FunctionError, match=message):
            con.sql("SELECT f(1)")
    with pytest.raises(sqlmr.BindError, match=r"does not take \(DATE\)"):
        con.sql("SELECT f(DATE '2024-01-01')")
    for name, message in [("list_value", "built-in"), ("g", "return_type")]:
        with pytest.raises(sqlmr.InterfaceError, match=message):
            con.create_function(name, len)
    con.remove_function("f")
    with pytest.raises(sqlmr.BindError, match="no function"):
        con.sql("SELECT f(1)")


def test_a_cached_table_keeps_its_partitions_and_survives_a_lost_worker(cluster, tmp_path, nothing_inline):
    def noted(numbers):
        with open(tmp_path / "rows", "ab") as log:
            log.write(b"." * len(numbers))
        return numbers

    def computed():
        return (tmp_path / "rows").stat().st_size

    cluster.create_function("noted", noted, [int], int, batch=True)
    cluster.sql("CACHE TABLE c PARTITION BY (k) AS SELECT noted(i) % 100 AS k, i FROM range(1000) r(i)")
    sql = "SELECT count(*), sum(n) FROM (SELECT a.k, count(*) AS n FROM c a JOIN c b USING (k) GROUP BY a.k)"
    assert [shuffle["partitioning"] for shuffle in cluster.explain(sql).to_dict()["shuffles"]] == ["gather"]
    before = computed()
    assert (cluster.sql(sql).fetchall(), computed()) == ([(100, 10_000)], before)
    client = cluster._session.engine.cluster.executor().client
    holder = next(address for address, keys in client.has_what().items() if keys)
    os.kill(client.run(os.getpid)[holder], signal.SIGKILL)
    assert cluster.sql(sql).fetchall() == [(100, 10_000)]
    assert computed() > before
    cluster.sql("UNCACHE TABLE c")
    assert "cached" not in cluster.explain(sql).render()


def test_a_cached_table_never_goes_stale(con, here):
    (here / "t.csv").write_text("n\n1\n")
    con.register("t", "t.csv")
    con.sql("CREATE TABLE u AS SELECT 10 AS m; CREATE VIEW v AS SELECT n + m AS total FROM t, u")
    con.sql("CACHE TABLE v; CACHE TABLE u")
    assert "cached" in con.explain("FROM v").render()
    (here / "t.csv").write_text("n\n20\n")
    assert con.sql("FROM v").fetchall() == [(30,)]
    assert con.sql("UPDATE u SET m = m + 1; FROM v, u").fetchall() == [(31, 11)]
    with pytest.raises(sqlmr.DataError):
        con.sql("CACHE TABLE bad AS SELECT ('x' || m)::INT FROM u")
    assert con.sql("SHOW TABLES").fetchall() == [("t",), ("u",), ("v",)]


def test_a_cached_sample_stays_the_same(con):
    con.sql("CACHE TABLE r AS SELECT random() AS x FROM range(3)")
    con.create_function("unrelated", abs, [int], int)
    assert con.sql("SELECT count(*) FROM r a JOIN r b USING (x)").fetchall() == [(3,)]


def test_executemany_inserts_all_rows_or_none(con):
    con.sql("CREATE TABLE t (n INT NOT NULL, at TIMESTAMP, x DOUBLE DEFAULT random())")
    with pytest.raises(sqlmr.IntegrityError):
        con.executemany("INSERT INTO t (at, n) VALUES (?, ?)", [(None, 1), (None, None)])
    con.executemany("INSERT INTO t (at, n) VALUES (?, ?)", [(pd.NaT, 1), ("2024-01-02", "2")])
    con.executemany("INSERT INTO t (n) SELECT max(n) + ? FROM t", [[1], [1]])
    assert con.sql("SELECT list(n), count(at), count(DISTINCT x) FROM t").fetchall() == [([1, 2, 3, 4], 1, 4)]


def test_a_function_hides_the_built_in_one_of_its_name(con):
    for name in ("levenshtein", "try", "list_reduce", "entropy"):
        con.create_function(name, lambda number: number + 1, [int], int)
    con.create_table_function("query", lambda number: [number], {"n": "BIGINT"}, [int])
    sql = "SELECT levenshtein(n), try(n), list_reduce(n), entropy(n) FROM query(1)"
    assert con.sql(sql).fetchall() == [(2, 2, 2, 2)]
