"""LazyFrames, PyArrow datasets and Arrow streams as tables, and `unregister`."""

import datetime as dt
import gc
import weakref
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from clusters import wait_for
from polars.io.plugins import register_io_source

import sqlmr

ROWS = pa.table(
    {
        "n": range(600),
        "k": [None if n % 7 == 0 else f"k{n % 5}" for n in range(600)],
        "x": [float("nan") if n % 11 == 0 else n / 4 for n in range(600)],
        "price": pa.array([Decimal(n).scaleb(-2) for n in range(600)], pa.decimal128(6, 2)),
        "day": [dt.date(2024, 1, 1) + dt.timedelta(n // 10) for n in range(600)],
        "ts": pa.array([n * 1500 for n in range(600)], pa.timestamp("ms", "Asia/Tokyo")),
        "tags": [[n, None] for n in range(600)],
        "part": pa.array([n // 100 for n in range(600)], pa.int32()),
    }
)
CONDITIONS = [
    "true",
    "part = 2 OR part >= 5",
    "part = 9",
    "k <> 'k1' AND n % 2 = 0",
    "k IN ('k1', NULL) OR x < 3",
    "k NOT IN ('k1', 'k2')",
    "x > 140",
    "x <> 1",
    "x = 'NaN'",
    "x <= 'NaN'",
    "price BETWEEN 1.005 AND 2",
    "day >= '2024-02-01' AND part < 5",
    "ts < TIMESTAMPTZ '1970-01-01 00:00:03.000001+00'",
    "k IS NULL OR n = 3",
]


@pytest.fixture(scope="module")
def cluster():
    with sqlmr.connect(workers=2) as connection:
        yield connection


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    options = {"partitioning": ["part"], "partitioning_flavor": "hive", "max_rows_per_group": 40}
    ds.write_dataset(ROWS, folder, format="parquet", preserve_order=True, **options)
    return folder


SOURCES = {
    "dataset": lambda folder: ds.dataset(folder, partitioning="hive"),
    "dictionaries": lambda folder: ds.dataset(folder, partitioning=ds.HivePartitioning.discover(infer_dictionary=True)),
    "filtered dataset": lambda folder: ds.dataset(folder, partitioning="hive").filter(ds.field("n") >= 0),
    "dataset in memory": lambda folder: ds.dataset(ROWS),
    "scanner": lambda folder: ds.dataset(folder, partitioning="hive").scanner(),
    "stream": lambda folder: ROWS.to_reader(7),
    "LazyFrame": lambda folder: pl.scan_parquet(folder, hive_partitioning=True).filter(pl.col("n") >= 0),
}


@pytest.mark.parametrize("name", SOURCES)
def test_the_rows_are_those_of_the_table(name, folder, con):
    con.register("t", SOURCES[name](folder))
    con.register("wanted", ROWS)
    for condition in CONDITIONS:
        sql = f"SELECT n, COLUMNS(*)::TEXT FROM {{}} WHERE {condition}"
        assert con.sql(sql.format("t")).fetchall() == con.sql(sql.format("wanted")).fetchall(), condition
    assert con.sql("SELECT count(*) FROM t").fetchall() == [(600,)]


@pytest.mark.parametrize("name", ["dataset", "stream", "LazyFrame"])
def test_on_worker_processes(name, folder, cluster):
    cluster.register("t", SOURCES[name](folder))
    sql = "SELECT a.part, count(*) FROM t a JOIN t b ON a.n = b.n + 1 WHERE a.part < 2 GROUP BY 1 ORDER BY 1"
    assert cluster.sql(sql).fetchall() == [(0, 99), (1, 100)]


def test_a_lazy_frame_is_computed_by_each_query_for_its_columns_and_rows(con):
    asked = []

    def source(columns, predicate, most, _):
        asked.append((columns, predicate is not None))
        rows = pl.DataFrame({"a": [1, 2], "b": [3, 4], "c": [5, 6]}).select(columns or pl.all())
        yield rows if predicate is None else rows.filter(predicate)

    con.register("t", register_io_source(source, schema=dict.fromkeys("abc", pl.Int64)))
    assert asked == []
    for _ in range(2):
        assert con.sql("SELECT b FROM t WHERE a = 2").fetchall() == [(4,)]
    assert asked == [(["a", "b"], True)] * 2


def test_estimates_come_from_a_sample(folder, con):
    for name in ("dataset", "LazyFrame"):
        con.register("t", SOURCES[name](folder))
        con.explain("SELECT k, count(*) FROM t GROUP BY k")
        _, origin, _, rows, distinct, _ = next(row for row in con.sql("SHOW STATS t").fetchall() if row[0] == "k")
        assert (origin, 600 <= rows <= 720, distinct) == ("all (sampled)", True, 5)


def test_a_dataset_opens_only_the_files_that_the_filter_leaves(con, tmp_path):
    ds.write_dataset(ROWS, tmp_path, format="parquet", partitioning=["part"], partitioning_flavor="hive")
    con.register("t", ds.dataset(tmp_path, partitioning="hive"))
    next(tmp_path.glob("part=3/*")).write_bytes(b"damaged")
    assert con.sql("SELECT k IS NULL, count(*) FROM t WHERE part = 1 GROUP BY 1 ORDER BY 1").fetchall() == [
        (False, 86),
        (True, 14),
    ]
    assert "pruned to 1 of 6 files" in con.explain("FROM t WHERE part = 1").render()
    with pytest.raises(sqlmr.SourceError, match=r'PyArrow could not read "t".*part=3'):
        con.sql("SELECT sum(n) FROM t")


def test_datasets_of_text_of_no_rows_and_of_no_files(con, tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,x\n2,y\n")
    pq.write_table(ROWS[:0], tmp_path / "empty.parquet")
    con.register("t", ds.dataset(tmp_path / "a.csv", format="csv"))
    assert con.sql("SELECT b, sum(a) FROM t WHERE a > 1 GROUP BY b").fetchall() == [("y", 2)]
    for files in ([tmp_path / "empty.parquet"], []):
        con.register("t", ds.dataset(files, schema=ROWS.schema))
        assert con.sql("SELECT k, count(*) FROM t WHERE n > 1 GROUP BY k").fetchall() == []


def test_a_long_stream_goes_to_the_disk(con, monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.sources.streams._MOST_IN_MEMORY", 0)
    monkeypatch.setattr("sqlmr.runtime.sources.streams.LARGEST_SPILLED_BLOCK", 100_000)
    before, held = pa.total_allocated_bytes(), []

    def batches():
        for number in range(50):
            held.append(pa.total_allocated_bytes() - before)
            times = pa.array([2**62 if number == 40 else 0] * 10_000, pa.timestamp("s"))
            yield pa.record_batch({"s": pa.array(["text" * 5] * 10_000), "late": times})

    con.register("t", pa.RecordBatchReader.from_batches(next(batches()).schema, batches()))
    assert max(held) < 3_000_000
    assert con.sql("SELECT count(*), sum(length(s)) FROM t").fetchall() == [(500_000, 10_000_000)]
    with pytest.raises(sqlmr.SourceError, match=r'"late".*out of range'):
        con.sql("SELECT max(late) FROM t")


def test_local_workers_read_a_stream_from_files_that_go_with_it(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    cluster.register("s", ROWS.to_reader())
    assert cluster.sql("SET split_rows = 250; SELECT sum(n) FROM s").fetchall() == [(179_700,)]
    assert cluster.sql("INSERT INTO s FROM s; SELECT sum(n) FROM s").fetchall() == [(359_400,)]
    assert any(tmp_path.glob("sqlmr-*/*"))
    cluster.sql("DROP TABLE s; RESET split_rows")
    wait_for(lambda: not any(tmp_path.glob("sqlmr-*/*")))


def test_failures_name_the_table(con):
    def broken():
        yield ROWS.to_batches()[0]
        raise RuntimeError("the server went away")

    with pytest.raises(sqlmr.SourceError, match=r'"s".*the server went away'):
        con.register("s", pa.RecordBatchReader.from_batches(ROWS.schema, broken()))
    with pytest.raises(sqlmr.SourceError, match=r'"t".*nowhere'):
        con.register("t", pl.LazyFrame({"a": [1]}).select("nowhere"))
    con.register("t", pl.LazyFrame({"a": ["x"]}).select(pl.col("a").cast(pl.Int64)))
    with pytest.raises(sqlmr.SourceError, match=r'Polars could not compute "t".*conversion'):
        con.sql("FROM t ORDER BY a")


def test_a_lazy_table_is_cached_and_refreshed_but_not_changed_or_indexed(con, tmp_path):
    (path := tmp_path / "t.csv").write_text("a\n1\n")
    con.register("t", pl.scan_csv(path))
    con.sql("CREATE MATERIALIZED VIEW m AS SELECT sum(a) AS total FROM t")
    path.write_text("a\n1\n2\n")
    assert con.sql("REFRESH MATERIALIZED VIEW m; FROM m").fetchall() == [(3,)]
    for sql in ("INSERT INTO t VALUES (1)", "DELETE FROM t", "CREATE INDEX i ON t (a)"):
        with pytest.raises(sqlmr.UnsupportedError, match='"t"'):
            con.sql(sql)
    con.sql("ANALYZE t; CACHE TABLE t")
    path.unlink()
    assert con.sql("SELECT sum(a) FROM t").fetchall() == [(3,)]


def test_unregister(con, folder):
    frame = pl.LazyFrame({"a": [1]}).select(pl.col("a") + 1)
    con.register("Frame", frame)
    con.register("files", folder)
    con.sql("CREATE TABLE made AS FROM frame")
    reference = weakref.ref(frame)
    con.unregister("FRAME")
    con.unregister("files")
    del frame
    gc.collect()
    assert (reference(), con.sql("SHOW TABLES").fetchall(), any(folder.iterdir())) == (None, [("made",)], True)
    for name, message in [("files", "not a registered table"), ("made", "use DROP")]:
        with pytest.raises(sqlmr.InterfaceError, match=message):
            con.unregister(name)
