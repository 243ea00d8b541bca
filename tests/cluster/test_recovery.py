"""Workers die, freeze, retire and join while queries run. The answers stay right, and little work is repeated."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import distributed
import polars as pl
import pytest
from clusters import Gate, client_of, is_busy, wait_for, worker_pids
from processes import LOOPBACK, dask_cluster, program, running

import sqlmr

SPREAD = "SET split_rows = 50000; SET reducers = 4; SET broadcast_bytes = 0"
ROWS = 400_000
TOTAL = [(ROWS, ROWS * (ROWS - 1) // 2)]
# The maps pass their rows through `mapped`, and the reducers through `reduced`.
TWO_STAGES = f"""
SELECT sum(n), sum(reduced(s)) FROM (
    SELECT len(list(i)) AS n, sum(i)::BIGINT AS s
    FROM (SELECT mapped(i) AS i FROM range({ROWS}) t(i)) GROUP BY i % 99991)
"""


@pytest.fixture(scope="module")
def shared():
    with sqlmr.connect(workers=2) as connection:
        yield connection


@pytest.fixture
def cluster(shared):
    worker_pids(shared)
    monitor = shared._session.engine.cluster.executor()._monitor
    wait_for(lambda: max(monitor.fresh().view.silence.values()) < 1)  # one may just have been thawed
    with shared.session() as session:
        session.sql(SPREAD)
        yield session


@contextlib.contextmanager
def held_at(gate, connection, sql):
    """The body runs while the query waits at the gate. Gives a list that then has the rows."""
    rows = []
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(lambda: connection.sql(sql).fetchall())
        try:
            wait_for(lambda: gate.rows() or query.done())
            yield rows
        finally:
            gate.open()
        rows += query.result()


@pytest.mark.parametrize("medium", ["memory", "disk"])
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_worker_costs_only_its_own_maps(ending, medium, cluster, tmp_path):
    mapped, reduced = Gate(cluster, tmp_path, "mapped"), Gate(cluster, tmp_path, "reduced", is_open=False)
    pids = worker_pids(cluster).values()
    with held_at(reduced, cluster, f"SET shuffle = '{medium}'; {TWO_STAGES}") as rows:
        victim = max(pids, key=mapped.rows)
        os.kill(victim, ending)
    if ending == signal.SIGSTOP:
        os.kill(victim, signal.SIGCONT)
    assert rows == TOTAL
    assert mapped.rows() == ROWS + mapped.rows(victim)


def test_a_worker_dies_while_it_maps(cluster, tmp_path):
    mapped, _ = Gate(cluster, tmp_path, "mapped", is_open=False), Gate(cluster, tmp_path, "reduced")
    pids = worker_pids(cluster).values()
    with held_at(mapped, cluster, TWO_STAGES) as rows:
        os.kill(max(pids, key=mapped.rows), signal.SIGKILL)
    assert rows == TOTAL


def test_a_stage_that_differs_rolls_back_only_its_descendants(cluster, tmp_path):
    """The rows go to random buckets, so mixing two runs of a map would lose some and double others."""
    mapped, reduced = Gate(cluster, tmp_path, "mapped"), Gate(cluster, tmp_path, "reduced", is_open=False)
    pids = worker_pids(cluster).values()
    one_reducer_done = "if(n > 0 AND part = 0, reduced(s), s)"
    sql = f"""
    SELECT sum(n), sum({one_reducer_done}) FROM (
        SELECT len(list(i)) AS n, sum(i)::BIGINT AS s, part
        FROM (SELECT mapped(i) AS i, floor(random() * 99) AS part FROM range({ROWS}) t(i)) GROUP BY part)
    """
    with held_at(reduced, cluster, sql) as rows:
        wait_for(lambda: any(stage.work == "reduce" and stage.done for stage in cluster.progress()))
        victim = max(pids, key=reduced.rows)
        os.kill(victim, signal.SIGKILL)
    assert rows == TOTAL
    assert mapped.rows() == ROWS + mapped.rows(victim)


def test_a_straggler_gets_a_backup(cluster, tmp_path):
    def stalling(values, marker=tmp_path / "stalled"):
        with contextlib.suppress(FileExistsError):
            marker.touch(exist_ok=False)
            while marker.exists():
                time.sleep(0.02)
        return values

    cluster.create_function("stalling", stalling, [int], int, batch=True)
    assert cluster.sql(f"SELECT count(*), sum(stalling(i)) FROM range({ROWS}) t(i)").fetchall() == TOTAL
    assert is_busy(client_of(cluster))
    (tmp_path / "stalled").unlink()
    wait_for(lambda: not is_busy(client_of(cluster)))


@pytest.mark.parametrize("key", ["i * 7919 % 400009", "random()"])
def test_a_result_that_is_being_read(key, cluster, monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.scheduler.driver.SMALL_ANSWER", 0)
    batches = cluster.sql(f"FROM range({ROWS}) t(i) ORDER BY {key}").batches()
    first = next(batches).to_polars()
    for pid in worker_pids(cluster).values():
        os.kill(pid, signal.SIGKILL)
    if key == "random()":
        with pytest.raises(sqlmr.ClusterError, match="came out differently"):
            list(batches)
    else:
        numbers = pl.concat([first, *[batch.to_polars() for batch in batches]])["i"]
        assert numbers.to_list() == sorted(range(ROWS), key=lambda i: i * 7919 % 400009)


def test_a_result_is_not_awaited_from_a_frozen_worker(cluster, monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.scheduler.driver.SMALL_ANSWER", 0)
    monkeypatch.setattr("sqlmr.runtime.shuffle.transfer._SILENCE_SECONDS", 3600)
    result, pids = cluster.sql(f"SELECT i + 1 AS i FROM range({ROWS}) t(i)"), worker_pids(cluster)
    holder = next(workers[0] for workers in client_of(cluster).who_has().values() if workers)
    with ThreadPoolExecutor(1) as pool:
        os.kill(pids[holder], signal.SIGSTOP)
        try:
            assert pool.submit(result.to_polars).result(timeout=30).height == ROWS
        finally:
            os.kill(pids[holder], signal.SIGCONT)


def test_workers_retire_and_join(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.scheduler.driver.SMALL_ANSWER", 0)
    monkeypatch.setattr("sqlmr.runtime.scheduler.partitions._MESSAGE_BYTES", 1)
    with (
        dask_cluster(tmp_path, 2) as (client, _, _),
        sqlmr.connect(scheduler=client) as con,
        contextlib.ExitStack() as stack,
    ):
        mapped, reduced = Gate(con, tmp_path, "mapped"), Gate(con, tmp_path, "reduced", is_open=False)
        con.sql(f"{SPREAD}; SET reducers = 16; CACHE TABLE c AS SELECT mapped(i) AS i FROM range({ROWS}) t(i)")
        before, pids = mapped.rows(), worker_pids(con)
        with held_at(reduced, con, TWO_STAGES) as rows:
            worker = program("dask"), "worker", client.scheduler.address, "--no-nanny", "--nthreads", 1, *LOOPBACK
            new = stack.enter_context(running(*worker, "--local-directory", tmp_path / "new"))
            wait_for(lambda: reduced.rows(new.pid))
            assert client.retire_workers([max(pids, key=lambda address: mapped.rows(pids[address]))])
        assert rows == TOTAL
        assert con.sql("FROM c").to_polars()["i"].equals(pl.int_range(ROWS, eager=True))
        assert mapped.rows() == before + ROWS


def test_blocks_that_have_left_a_living_worker_are_not_computed_again(tmp_path):
    """A worker that retires gives its blocks up before it leaves, so a reader can be told that it has none."""

    def drop_copies(dask_scheduler, worker):
        keys = [task.key for task in dask_scheduler.workers[worker].has_what]
        dask_scheduler.request_remove_replicas(worker, keys, stimulus_id="moved")

    def holds_nothing():
        from sqlmr.runtime.shuffle.outputs import OUTPUTS

        return OUTPUTS.is_empty

    with dask_cluster(tmp_path, 3) as (client, _, _), sqlmr.connect(scheduler=client) as con:
        mapped, reduced = Gate(con, tmp_path, "mapped"), Gate(con, tmp_path, "reduced", is_open=False)
        pids = worker_pids(con, 3)
        with held_at(reduced, con, f"{SPREAD}; SET reducers = 16; {TWO_STAGES}") as rows:
            leaving = max(pids, key=lambda address: mapped.rows(pids[address]))
            assert client.retire_workers([leaving], close_workers=False, remove=False)
            client.run_on_scheduler(drop_copies, worker=leaving)
            wait_for(lambda: client.run(holds_nothing, workers=[leaving])[leaving])
        assert rows == TOTAL
        assert mapped.rows() == ROWS


def test_an_adaptive_cluster_starts_from_no_workers():
    options = {
        "processes": False,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.ERROR,
    }
    with distributed.LocalCluster(n_workers=0, protocol="tcp://", **options) as local:
        local.adapt(minimum=0, maximum=2, interval="100ms")
        with distributed.Client(local, set_as_default=False) as client, sqlmr.connect(scheduler=client) as con:
            sql = f"{SPREAD}; SELECT count(*), sum(i) FROM range({ROWS}) a(i) JOIN range({ROWS}) b(i) USING (i)"
            for _ in range(2):
                assert con.sql(sql).fetchall() == TOTAL
                wait_for(lambda: not local.workers)


def test_a_short_chaos_run():
    script = Path(__file__).parents[2] / "benchmarks" / "chaos.py"
    done = subprocess.run([sys.executable, script, "--faults", "6", "--rows", "300000"], capture_output=True, text=True)
    assert "0 wrong, 0 failed, 0 hung" in done.stdout, done.stdout + done.stderr
