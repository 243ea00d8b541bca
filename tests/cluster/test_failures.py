"""Failures of real processes that end a query: each gives a clear error, and leaves the cluster usable."""

import gc
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import distributed
import polars as pl
import psutil
import pytest
from clusters import client_of, is_busy, meanwhile, wait_for, worker_pids
from processes import LOOPBACK, dask_cluster, program, run_sqlmr, running

import sqlmr
from sqlmr.runtime.scheduler.statements import StatementTracker

SPREAD = "SET split_rows = 50000; SET reducers = 4; SET broadcast_bytes = 0"
JOIN = "SELECT count(*), sum(i + j) FROM range(400000) t(i) JOIN range(0, 400000, 2) u(j) ON i = j"
ANSWER = [(200_000, 79_999_600_000)]
ENDLESS = "SELECT max(xor(a, b)) FROM range(3000000) t(a), range(3000000) u(b)"


@pytest.fixture(scope="module")
def cluster():
    with sqlmr.connect(workers=2) as connection:
        connection.sql(SPREAD)
        yield connection


def scratch_files(pid):
    return [
        path
        for fd in Path(f"/proc/{pid}/fd").iterdir()
        if "dask-scratch" in (path := os.path.realpath(fd)) and "(deleted)" in path
    ]


def test_interrupt_frees_the_cluster_and_its_scratch_files(cluster):
    client = client_of(cluster)
    with ThreadPoolExecutor(1) as pool:
        sql = f"SET shuffle = 'disk'; SELECT median(a), ({ENDLESS}) FROM range(400000) t(a) GROUP BY a % 9"
        query = pool.submit(cluster.sql, sql)
        wait_for(lambda: is_busy(client))
        cluster.interrupt()
        assert isinstance(query.exception(), sqlmr.Interrupted)
    wait_for(lambda: not is_busy(client))
    assert cluster.sql(JOIN).fetchall() == ANSWER
    wait_for(lambda: not any(map(scratch_files, worker_pids(cluster).values())))


@pytest.mark.parametrize("kind", ["INNER", "LEFT", "SEMI"])
@pytest.mark.parametrize("condition", ["i + j = -1", "xor(i, j) = -1"])
def test_interrupt_ends_a_nested_loop_that_finds_nothing(kind, condition, cluster):
    client = client_of(cluster)
    with meanwhile(cluster, f"SELECT count(*) FROM range(1000000) a(i) {kind} JOIN range(1000000) b(j) ON {condition}"):
        wait_for(lambda: is_busy(client))
        time.sleep(0.3)  # so that the pairs are being tried
    wait_for(lambda: not is_busy(client))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_the_command(ending):
    with running(program("sqlmr"), "--workers", 2, "-c", ENDLESS) as process:
        wait_for(lambda: sum(sum(child.cpu_times()[:2]) > 2 for child in psutil.Process(process.pid).children()))
        workers = psutil.Process(process.pid).children()
        process.send_signal(ending)
        assert process.wait(30) == (130 if ending == signal.SIGINT else -ending)
    wait_for(lambda: all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in workers))


def test_a_full_disk(cluster):
    def limit_files(size):
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    worker_pids(cluster)
    client_of(cluster).run(limit_files, 10_000)
    with pytest.raises(sqlmr.ClusterError, match=r"Cannot write scratch data .* TMPDIR"):
        cluster.sql(f"SET shuffle = 'disk'; {JOIN}")
    client_of(cluster).run(limit_files, -1)
    assert cluster.sql(JOIN).fetchall() == ANSWER


@pytest.mark.parametrize(("change", "message"), [("unlink", "A worker cannot see"), ("touch", "changed while")])
def test_a_file_that_changes_during_the_query(change, message, cluster, tmp_path):
    def change_while_reading(values, path=tmp_path / "t.parquet"):
        path.touch() if change == "touch" else path.unlink(missing_ok=True)
        return values

    pl.select(a=pl.int_range(200_000)).write_parquet(path := tmp_path / "t.parquet")
    cluster.create_function("changing", change_while_reading, [int], int, batch=True)
    with pytest.raises(sqlmr.SourceError, match=message):
        cluster.sql(f"SELECT sum(changing(a)) FROM '{path}'")
    assert cluster.sql(JOIN).fetchall() == ANSWER


@pytest.mark.parametrize("options", [{"scheduler": "sync"}, {}], ids=["sync", "embedded"])
def test_a_failed_query_frees_its_scratch_files_at_once(options):
    def open_files():
        return [fd for fd in Path("/proc/self/fd").iterdir() if "(deleted)" in os.path.realpath(fd)]

    sql = "SELECT median(if(i < 390000, i, error('late'))) FROM range(400000) t(i) GROUP BY i % 9"
    with sqlmr.connect(**options) as connection:
        connection.sql(f"{SPREAD}; SET shuffle = 'disk'; {JOIN}")
        gc.collect()
        gc.disable()
        try:
            before = open_files()
            with pytest.raises(sqlmr.DataError, match="late") as kept:
                connection.sql(sql)
            wait_for(lambda: open_files() == before)
            assert kept.value.__traceback__
        finally:
            gc.enable()


def test_sessions_share_a_cluster_until_the_last_closes(tmp_path):
    first = sqlmr.connect(tmp_path / "db", workers=1)
    with first.session() as second:
        first.sql(f"CREATE TABLE stored AS SELECT 1 AS a; CREATE TEMP TABLE own AS SELECT 2 AS a; {SPREAD}")
        assert first.sql(JOIN).fetchall() == ANSWER
        assert second.sql("SHOW TABLES").fetchall() == [("stored",)]
        assert len(second.explain(JOIN).to_dict()["stages"]) < len(first.explain(JOIN).to_dict()["stages"])
        [pid] = worker_pids(first, 1).values()
        first.close()
        assert second.sql(f"{SPREAD}; {JOIN}").fetchall() == ANSWER
        assert list(worker_pids(second, 1).values()) == [pid]
    assert not psutil.pid_exists(pid)


def test_threads_and_connections_share_a_cluster(cluster):
    def count(connection, n):
        return connection.sql(f"SELECT count(*) FROM (SELECT DISTINCT i % {n} FROM range(150000) t(i))").fetchall()

    with sqlmr.connect(scheduler=client_of(cluster)) as other, ThreadPoolExecutor(6) as pool:
        other.sql("SET split_rows = 40000; SET reducers = 3")
        assert list(pool.map(count, [cluster, other] * 6, range(1, 13))) == [[(n,)] for n in range(1, 13)]
    assert cluster.sql(JOIN).fetchall() == ANSWER


def test_queries_leave_nothing_behind():
    sql = "SELECT i % 3, count(*) FROM range(10) t(i) GROUP BY 1"

    def is_all_reported():
        gc.collect()
        return not any(type(each) is StatementTracker and each.text == sql for each in gc.get_objects())

    with sqlmr.connect() as connection:
        connection.sql("SET split_rows = 5; SET reducers = 2")

        def objects_after(queries):
            for _ in range(queries):
                connection.sql(sql)
            wait_for(lambda: not client_of(connection).cluster.scheduler.tasks)
            wait_for(is_all_reported)
            return sum(
                type(each).__module__.startswith(("sqlmr", "polars"))
                for each in gc.get_objects()
                if isinstance(type(each).__module__, str)
            )

        assert objects_after(5) + 50 > objects_after(60)


def test_workers_join_and_leave_and_the_scheduler_is_lost(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    scheduler = program("dask"), "scheduler", "--port", port, *LOOPBACK
    worker = program("dask"), "worker", address, "--no-nanny", "--local-directory", tmp_path, *LOOPBACK
    with sqlmr.connect(scheduler=address) as connection, ThreadPoolExecutor(1) as pool:
        connection.sql(f"{SPREAD}; SET worker_wait = 1")
        for lose in ("worker", "scheduler", None):
            with running(*scheduler) as head:
                wait_for(lambda: psutil.Process(head.pid).net_connections())
                with pytest.raises(sqlmr.ClusterError, match="has no workers"):
                    connection.sql(JOIN)
                with running(*worker) as hand:
                    client_of(connection).wait_for_workers(1, timeout=60)
                    assert connection.sql(JOIN).fetchall() == ANSWER
                    if lose:
                        query = pool.submit(connection.sql, ENDLESS)
                        wait_for(lambda: is_busy(client_of(connection)))
                        (hand if lose == "worker" else head).kill()
                        with pytest.raises(
                            sqlmr.ClusterError, match="no workers" if lose == "worker" else "scheduler is lost"
                        ):
                            query.result()


@pytest.mark.parametrize(
    ("stand_in", "message"), [("raise ImportError", "does not have sqlmr"), ("__version__ = '9'", "has sqlmr 9")]
)
def test_a_worker_with_another_installation(stand_in, message, tmp_path):
    (tmp_path / "sqlmr.py").write_text(stand_in)
    with dask_cluster(tmp_path, 0) as (client, _, _):
        command = program("dask"), "worker", client.scheduler.address, "--no-nanny", *LOOPBACK
        with running(*command, env=os.environ | {"PYTHONPATH": str(tmp_path)}), sqlmr.connect(scheduler=client) as con:
            client.wait_for_workers(1, timeout=60)
            with pytest.raises(sqlmr.ClusterError, match=f"The worker at .* {message}. Install sqlmr"):
                con.sql(JOIN)


def test_a_local_cluster_refuses_a_client_without_its_key(cluster):
    address = client_of(cluster).scheduler.address
    assert all(each.startswith("tls://127.0.0.1:") for each in (address, *worker_pids(cluster)))
    with pytest.raises(OSError):
        distributed.Client(address, security=distributed.Security.temporary(), timeout=1, set_as_default=False)


def test_a_tls_scheduler_through_dasks_configuration(cluster, tmp_path):
    security = client_of(cluster).security
    (tmp_path / "cert.pem").write_text(security.tls_client_cert)
    (tmp_path / "key.pem").write_text(security.tls_client_key)
    files = {"CA_FILE": "cert.pem", "CLIENT__CERT": "cert.pem", "CLIENT__KEY": "key.pem"}
    environment = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(tmp_path / file) for name, file in files.items()}
    done = run_sqlmr("--scheduler", client_of(cluster).scheduler.address, "-c", JOIN, env=os.environ | environment)
    assert done.stdout.endswith("200000,79999600000\n")


def test_credentials_stay_out_of_errors(con):
    with (
        pytest.raises(sqlmr.Error) as unreachable,
        sqlmr.connect(scheduler="nonsense://me:secret@127.0.0.1:1") as other,
    ):
        other.sql("SELECT 1")
    with pytest.raises(sqlmr.Error) as unreadable:
        con.register("t", "s3://me:secret@bucket/t.parquet")
    assert "secret" not in f"{unreachable.value} {unreadable.value}"
