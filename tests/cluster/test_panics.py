"""A Rust panic in any stage fails its statement, and changes nothing."""

import itertools

import polars as pl
import pytest

import sqlmr
from sqlmr.runtime.execution import tasks

STATEMENTS = {
    "scan": "FROM t WHERE i % 2 = 0",
    "aggregate": "SELECT k, sum(i) FROM t GROUP BY k",
    "join": "SELECT count(*) FROM t a JOIN t b ON a.i = b.k",
    "sort": "FROM t ORDER BY k, i",
    "window": "SELECT sum(i) OVER (ORDER BY k, i), rank() OVER (PARTITION BY k ORDER BY i) FROM t",
    "recursion": "WITH RECURSIVE r(n) AS (SELECT k FROM t UNION SELECT n + 10 FROM r WHERE n < 15) FROM r",
    "cache": "CACHE TABLE c AS FROM t",
    "copy": "COPY (FROM t ORDER BY k) TO 'out.parquet'",
    "insert": "INSERT INTO t SELECT max(i), k FROM t GROUP BY k",
    "alter": "ALTER TABLE t ALTER k TYPE VARCHAR",
}


def then_panicking(rows):
    """The same rows, and after them a panic: Polars cannot spell the greatest timestamp."""
    spelt = pl.col("stamp").cast(pl.Datetime("us")).cast(pl.String)
    panic = pl.LazyFrame({"stamp": [2**63 - 1]}).filter(spelt == "").join(rows.head(1), how="cross").drop("stamp")
    return pl.concat([rows, panic])


def test_the_injected_fault_is_a_panic():
    with pytest.raises(pl.exceptions.PanicException):
        then_panicking(pl.LazyFrame({"a": [1]})).collect()


@pytest.mark.parametrize("options", [{"scheduler": "sync"}, {}], ids=["sync", "embedded"])
@pytest.mark.parametrize("name", STATEMENTS)
def test_a_panic_in_each_stage(name, options, here, monkeypatch):
    read, stages = tasks._Task._read, []

    def panicking(task, *arguments, **keywords):
        stages.extend({task._program.stage} - set(stages))
        rows = read(task, *arguments, **keywords)
        return then_panicking(rows) if stages.index(task._program.stage) == victim else rows

    with sqlmr.connect("db", **options) as connection:
        connection.sql("CREATE TABLE t AS SELECT i, i % 10 AS k FROM range(100) r(i)")
        connection.sql("SET split_rows = 50; SET reducers = 2; SET broadcast_bytes = 0")
        for victim in itertools.count():
            stages.clear()
            with monkeypatch.context() as patch:
                patch.setattr(tasks._Task, "_read", panicking)
                try:
                    connection.sql(STATEMENTS[name])
                except sqlmr.Error:
                    assert len(stages) > victim
                else:
                    assert 0 < len(stages) == victim
                    return
            assert connection.sql("SELECT count(*), sum(k) FROM t").fetchall() == [(100, 450)]
            assert [path.name for path in here.iterdir()] == ["db"]
