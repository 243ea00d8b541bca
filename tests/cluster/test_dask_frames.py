"""Dask DataFrames as tables, and results as Dask DataFrames."""

import contextlib
import datetime as dt
import os
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import dask
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from clusters import Gate, wait_for, worker_pids
from processes import dask_cluster

import sqlmr

ROWS = pd.DataFrame(
    {
        "n": np.arange(600),
        "k": pd.array([None if n % 7 == 0 else f"k{n % 5}" for n in range(600)], "string"),
        "x": np.where(np.arange(600) % 11 == 0, np.nan, np.arange(600) / 4),
        "m": pd.array([None if n % 3 == 0 else n % 50 for n in range(600)], "Int32"),
        "ts": pd.date_range("2024-01-01", periods=600, freq="h", unit="us"),
        "level": pd.Categorical(["low", "high", None] * 200, ["low", "high"], ordered=True),
        "part": np.arange(600) // 100,
    }
)


@pytest.fixture(scope="module", params=["sync", "embedded", "processes", "client"])
def anywhere(request, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        options = {"sync": {"scheduler": "sync"}, "processes": {"workers": 2}}.get(request.param, {})
        if request.param == "client":
            options["scheduler"] = stack.enter_context(dask_cluster(tmp_path_factory.mktemp("cluster"), 2))[0]
        yield stack.enter_context(sqlmr.connect(**options))


@pytest.fixture(scope="module")
def cluster():
    with sqlmr.connect(workers=2) as connection:
        yield connection


def logged_frame(log, partitions=6):
    """Each partition notes who computed it, and for which columns."""

    def partition(number, columns=None):
        with log.open("a") as file:
            file.write(f"{os.getpid()} {number} {','.join(columns or ['all'])}\n")
        rows = pd.DataFrame({"a": np.arange(100) + 100 * number, "b": number, "c": 1.5})
        return rows[columns or list(rows)]

    log.write_text("")
    return dd.from_map(partition, range(partitions), meta={"a": "int64", "b": "int64", "c": "float64"})


def entries(log):
    return [line.split() for line in log.read_text().splitlines()]


FRAMES = {
    "plain": lambda frame: frame,
    "shuffled": lambda frame: frame.shuffle("m"),
    "sorted": lambda frame: frame.set_index("n").reset_index(),
    "reduced": lambda frame: frame.assign(x=frame.n - frame.n.mean(), part=frame.part.cumsum()),
}


@pytest.mark.parametrize("name", FRAMES)
def test_the_rows_are_those_that_dask_computes(name, anywhere):
    frame = FRAMES[name](dd.from_pandas(ROWS, npartitions=5))
    anywhere.register("t", frame)
    anywhere.register("wanted", ROWS if name != "reduced" else ROWS.assign(x=ROWS.n - 299.5, part=ROWS.part.cumsum()))
    for sql in [
        "FROM {0} ORDER BY n",
        "SELECT count(*) FROM {0}",
        "SELECT a.k, max(b.level), sum(b.x) FROM {0} a JOIN {0} b ON a.m = b.n WHERE b.part < 1 GROUP BY 1 ORDER BY 1",
    ]:
        got, wanted = (anywhere.sql(sql.format(table)) for table in ("t", "wanted"))
        assert (got.types, got.fetchall()) == (wanted.types, wanted.fetchall())


def test_only_the_wanted_columns_are_computed_and_only_by_a_query(anywhere, tmp_path):
    anywhere.register("t", logged_frame(log := tmp_path / "log", 40))
    assert (anywhere.sql("DESCRIBE t").row_count, entries(log)) == (3, [])
    assert anywhere.sql("SELECT a FROM t WHERE b % 2 = 0").to_polars()["a"].to_list() == [
        n for n in range(4000) if n // 100 % 2 == 0
    ]
    assert sorted((int(number), columns) for _, number, columns in entries(log)) == [(n, "a,b") for n in range(40)]
    deployment = anywhere._session.engine.cluster.deployment
    assert (str(os.getpid()) in {pid for pid, *_ in entries(log)}) != bool(deployment.workers or deployment.is_remote)
    log.write_text("")
    assert anywhere.sql("SELECT a FROM t LIMIT 2").fetchall() == [(0,), (1,)]
    assert len(entries(log)) < 40


def test_a_failure_in_the_frame_names_it(anywhere):
    frame = dd.from_pandas(ROWS, npartitions=3).map_partitions(lambda rows: 1 // 0, meta=ROWS[:0])
    anywhere.register("t", frame)
    with pytest.raises(sqlmr.SourceError, match='Dask could not compute "t": ZeroDivisionError'):
        anywhere.sql("SELECT k, count(*) FROM t GROUP BY k")


@pytest.mark.parametrize("is_large", [False, True])
def test_to_dask_has_the_rows_and_dtypes_of_to_pandas(is_large, anywhere, monkeypatch):
    if is_large:
        monkeypatch.setattr("sqlmr.runtime.scheduler.driver.SMALL_ANSWER", 0)
        monkeypatch.setattr("sqlmr.runtime.cluster.results._PARTITION_BYTES", 20_000)
    anywhere.sql("SET split_rows = 300")
    result = anywhere.sql("""SELECT i, i AS i, nullif(i, 999) AS gap, i * 0.5 AS d, if(i = 5, 1e30, i)::HUGEINT AS huge,
        'v' || i AS s, [i] AS l, i * INTERVAL 1 DAY AS span FROM range(1000) r(i) ORDER BY 1 DESC""")
    anywhere.sql("RESET split_rows")
    frame, wanted = result.to_dask(), result.to_pandas()
    del result
    assert list(frame.dtypes) == list(wanted.dtypes)
    pd.testing.assert_frame_equal(frame.compute().reset_index(drop=True), wanted)
    assert (len(frame), frame.d.sum().compute(), frame.npartitions > 1 or not is_large) == (1000, 249_750, True)
    anywhere.register("back", frame)
    assert anywhere.sql("SELECT sum(i_1), max(l), count(gap) FROM back").fetchall() == [(499_500, [999], 999)]
    assert list(anywhere.sql("SELECT 1 AS a WHERE false").to_dask().compute().dtypes) == ["int32"]
    assert anywhere.sql("FROM range(9)").head(2).to_dask().compute()["range"].tolist() == [0, 1]


CONDITIONS = [
    "part = 2 OR part >= 5",
    "part = 9",
    "k <> 'k1' AND n % 2 = 0",
    "k IN ('k1', NULL) OR x < 3",
    "k > 'k2' OR m = 4",
    "m NOT IN (1, 2)",
    "x <> 1",
    "x <= 10.25 AND level = 'low'",
    "ts >= '2024-01-20' AND n < 1e3",
]


@pytest.mark.parametrize("reader", ["arrow", "fsspec", "memory"])
def test_pushed_filters_lose_no_row(reader, con, tmp_path):
    ROWS.drop(columns="level").assign(level="low").to_parquet(tmp_path, partition_cols=["part"], index=False)
    frame = dd.from_pandas(ROWS, npartitions=4) if reader == "memory" else dd.read_parquet(tmp_path, filesystem=reader)
    con.register("t", frame)
    con.register("wanted", frame.compute(scheduler="sync"))
    assert "filter pushed down on k" in con.explain("FROM t WHERE k = 'k1'").render()
    for condition in CONDITIONS:
        got, wanted = (con.sql(f"SELECT n, k FROM {table} WHERE {condition} ORDER BY n") for table in ("t", "wanted"))
        assert got.fetchall() == wanted.fetchall(), condition


def test_a_filter_reaches_the_reader(con, tmp_path):
    ROWS[["n", "part"]].to_parquet(tmp_path, partition_cols=["part"], index=False)
    con.register("t", dd.read_parquet(tmp_path, filesystem="arrow"))
    next(tmp_path.glob("part=3/*")).write_bytes(b"damaged")
    assert con.sql("SELECT min(n), count(*) FROM t WHERE part IN (1, 2)").fetchall() == [(100, 200)]


def test_no_filter_goes_below_a_change_of_type(con):
    con.register("t", dd.from_pandas(pd.DataFrame({"x": [3.7, 1.2, 3.0]}), npartitions=2).astype("int64"))
    assert con.sql("FROM t WHERE x = 3").fetchall() == [(3,), (3,)]


def of_partitions(meta, *columns):
    with dask.config.set({"dataframe.convert-string": False}):
        parts = [dask.delayed(pd.DataFrame)({"x": column}) for column in columns]
        return dd.from_delayed(parts, meta={"x": meta}, verify_meta=False)


@pytest.mark.parametrize(
    ("meta", "columns", "kind", "values"),
    [
        ("int64", [[1], [2.0, np.nan], []], "BIGINT", [1, 2, None]),
        ("bool", [[True], [None, False]], "BOOLEAN", [True, None, False]),
        ("float64", [[1], [2.5]], "DOUBLE", [1, 2.5]),
        ("object", [[None], [], [dt.date(2024, 1, 2)]], "DATE", [None, dt.date(2024, 1, 2)]),
        ("object", [[Decimal("1.25")], [Decimal("123456.5")]], "DECIMAL(38,2)", [1.25, 123456.5]),
        ("object", [[[1]], [[], None]], "BIGINT[]", [[1], [], None]),
        ("object", [["a"], [7]], "VARCHAR", ["a", "7"]),
        ("object", [[None]], "VARCHAR", [None]),
        ("category", [pd.Categorical([3]), pd.Categorical([1, None])], "BIGINT", [3, 1, None]),
        ("category", [pd.Categorical(["b"], ordered=True), pd.Categorical(["a"])], "VARCHAR", ["b", "a"]),
    ],
)
def test_partitions_that_differ_from_what_is_declared(meta, columns, kind, values, con):
    con.register("t", of_partitions(meta, *columns))
    assert (con.sql("FROM t").types, [x for (x,) in con.sql("FROM t").fetchall()]) == ([kind], values)


@pytest.mark.parametrize(
    ("meta", "columns"),
    [
        ("int64", [[1], [2.5]]),
        ("int8", [[1], [300]]),
        ("float64", [[2**53 + 1]]),
        ("int64", [["1"]]),
        ("object", [[Decimal("1.2")], [Decimal("1.25")]]),
        ("object", [[{"a": 1}], [{"a": 1, "b": 2}]]),
        ("object", [[dt.date(2024, 1, 2)], [dt.datetime(2024, 1, 2, 3)]]),
    ],
)
def test_no_value_is_changed_to_fit(meta, columns, con):
    con.register("t", of_partitions(meta, *columns))
    with pytest.raises(sqlmr.SourceError, match=r'column "x" of "t".*do not fit'):
        con.sql("FROM t")


def test_odd_labels_and_a_series(con):
    frame = dd.from_pandas(ROWS, npartitions=2)
    con.register("s", frame.n)
    con.register("numbered", dd.from_array(np.arange(6).reshape(3, 2)))
    con.register("nested", frame.groupby("part").agg({"n": ["min", "max"]}))
    con.register("periods", frame[["n"]].assign(month=frame.ts.dt.to_period("M")))
    sql = """SELECT (SELECT max(n) FROM s), (SELECT sum("1") FROM numbered), (SELECT max(#2) FROM nested),
        (SELECT count(n) FROM periods)"""
    assert con.sql(sql).fetchall() == [(599, 9, 599, 600)]
    with pytest.raises(sqlmr.SourceError, match='"month"'):
        con.sql("FROM periods")


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_in_this_process_shared_work_is_done_once(con, tmp_path):
    frame = logged_frame(log := tmp_path / "log", 40)
    for derived in (frame.shuffle("a"), frame.cumsum()):
        log.write_text("")
        con.register("t", derived)
        assert con.sql("SELECT count(a) FROM t").fetchall() == [(4000,)]
        assert len(entries(log)) == 40


@pytest.mark.parametrize("workers", [None, 2])
def test_a_persisted_frame_is_read_where_it_lies(workers, cluster, tmp_path):
    with cluster.session() if workers else sqlmr.connect() as con:
        client = con.dask_client()
        distributed.wait(frame := logged_frame(log := tmp_path / "log").persist())
        con.register("t", frame)
        con.register("derived", frame[frame.b > 3])
        assert con.sql("SELECT b, sum(a) FROM t WHERE b < 2 GROUP BY b ORDER BY b").fetchall() == [
            (0, 4950),
            (1, 14950),
        ]
        assert (con.sql("SELECT count(*) FROM derived").fetchall(), len(entries(log))) == ([(200,)], 6)
        plan = con.explain("CREATE TABLE copied AS FROM t; SELECT count(*) FROM copied")
        assert plan.to_dict()["stages"]
        with sqlmr.connect(scheduler="sync") as other:
            other.register("t", frame)
            with pytest.raises(sqlmr.SourceError, match=r"another cluster.*connect\(scheduler=client\)"):
                other.sql("FROM t")
        client.cancel(frame)
        with pytest.raises(sqlmr.SourceError, match='Dask could not compute "t"'):
            con.sql("FROM t")


def test_frames_that_have_only_just_been_persisted_or_dropped(cluster, monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.scheduler.driver.SMALL_ANSWER", 0)
    for _ in range(5):
        cluster.register("t", cluster.sql("FROM range(2000000)").to_dask().persist())
        assert cluster.sql("SELECT count(range) FROM t").fetchall() == [(2_000_000,)]


def test_unregister_frees_a_persisted_frame(cluster, tmp_path):
    client = cluster.dask_client()
    cluster.register("t", frame := logged_frame(tmp_path / "log").persist())
    keys = {future.key for future in distributed.futures_of(frame)}
    assert cluster.sql("SELECT count(DISTINCT b) FROM t").fetchall() == [(6,)]
    del frame
    cluster.unregister("t")
    wait_for(lambda: keys.isdisjoint(client.who_has()))


def test_neighbours_on_different_workers_keep_their_order_where_it_shows(cluster):
    client = cluster.dask_client()
    workers = list(worker_pids(cluster))
    parts = [client.submit(pd.DataFrame, {"a": [n]}, workers=workers[n % 2]) for n in range(8)]
    cluster.register("t", dd.from_delayed(parts, meta={"a": "int64"}).persist())
    assert cluster.sql("FROM t").fetchall() == [(n,) for n in range(8)]
    assert cluster.sql("SELECT max(n - a) FROM (SELECT a, row_number() OVER () AS n FROM t)").fetchall() == [(1,)]
    assert cluster.sql("SELECT sum(a) FROM t").fetchall() == [(28,)]
    tasks = [cluster.explain(sql).to_dict()["stages"][0]["tasks"] for sql in ("FROM t", "SELECT sum(a) FROM t")]
    assert tasks[0] > tasks[1]


@pytest.mark.parametrize("is_persisted", [False, True])
def test_a_query_on_a_frame_survives_a_lost_worker(is_persisted, cluster, tmp_path, nothing_inline):
    pids = worker_pids(cluster)
    cluster.dask_client()
    frame = logged_frame(tmp_path / "log")
    cluster.register("t", frame.persist() if is_persisted else frame)
    gate = Gate(cluster, tmp_path, "gate", is_open=False)
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(
            cluster.sql, "SELECT count(*), sum(s) FROM (SELECT gate(sum(a)::BIGINT) s FROM t GROUP BY a)"
        )
        os.kill(wait_for(lambda: next((pid for pid in pids.values() if gate.rows(pid)), None)), signal.SIGKILL)
        gate.open()
        assert query.result().fetchall() == [(600, 179_700)]
    assert cluster.sql("SELECT sum(a) FROM t").fetchall() == [(179_700,)]


def test_a_frame_of_a_result_survives_a_lost_worker(cluster, monkeypatch, nothing_inline, tmp_path):
    monkeypatch.setattr("sqlmr.runtime.scheduler.driver.SMALL_ANSWER", 0)
    pids = worker_pids(cluster)
    with cluster.session() as con:
        con.register("t", logged_frame(tmp_path / "log"))
        con.sql("SET reducers = 4")
        grouped = con.sql("SELECT a % 50 AS k, sum(a) AS s FROM t GROUP BY k").to_dask()
        drawn = con.sql("SELECT a, random() FROM t").to_dask()
        for pid in pids.values():
            os.kill(pid, signal.SIGKILL)
        assert (len(grouped), grouped.s.sum().compute()) == (50, 179_700)
        with pytest.raises(sqlmr.ClusterError, match="came out differently"):
            drawn.compute()


def test_a_query_that_waits_for_a_partition_can_be_interrupted(cluster, tmp_path):
    def slow(_):
        (tmp_path / "started").touch()
        while not (tmp_path / "done").exists():
            time.sleep(0.02)
        return pd.DataFrame({"a": [1]})

    cluster.register("t", dd.from_map(slow, [0], meta={"a": "int64"}))
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(cluster.sql, "SELECT a FROM t GROUP BY a")
        wait_for((tmp_path / "started").exists)
        cluster.interrupt()
        assert isinstance(query.exception(), sqlmr.Interrupted)
    (tmp_path / "done").touch()


LARGE = """
    import dask.dataframe as dd, numpy as np, pandas as pd, sqlmr

    def partition(number):
        ids = np.arange(500_000) + 500_000 * number
        return pd.DataFrame({"id": ids, "shop": ids % 100, **{name: ids * 1.0 for name in "abcdef"}})

    frame = dd.from_map(partition, range(40), meta=partition(0).head(0))
    with sqlmr.connect(workers=2, memory_limit="1GB") as con:
        con.sql("COPY (SELECT range AS shop, range % 2 AS region FROM range(100)) TO 'shops.parquet'")
        con.register("sales", frame)
        joined = con.sql("FROM sales JOIN 'shops.parquet' USING (shop)").to_dask()
        totals = joined.groupby("region").f.sum().compute().sort_index()
        peak = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) * 1024
        print(len(joined), *totals.astype("int64"), joined.memory_usage().sum().compute(), peak)
"""
CLIENT_LIMIT = 600_000_000


def test_a_frame_larger_than_the_clients_memory_goes_through_sql_and_back(here):
    script = textwrap.dedent(LARGE)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    rows, even, odd, size, peak = map(int, done.stdout.split())
    assert (rows, even, odd) == (20_000_000, sum(range(0, 20_000_000, 2)), sum(range(1, 20_000_000, 2)))
    assert peak < CLIENT_LIMIT < size / 2
