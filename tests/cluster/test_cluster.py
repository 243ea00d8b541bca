import gc
import os
import subprocess
import sys
import urllib.request

import psutil
import pytest
from clusters import client_of, wait_for
from distributed.scheduler import TaskGroup
from processes import dask_cluster

import sqlmr
from sqlmr.runtime.dashboard.board import CLUSTER_HISTORY
from sqlmr.runtime.dashboard.plugin import plugin_of

SPREAD = "SET split_rows = 5000; SET reducers = 4; SET broadcast_bytes = 0"
SHORT = "SELECT sum(i % 2) FROM range(2000000) r(i)"
JOIN = """
SELECT o_orderpriority, count(*), sum(l_extendedprice * l_discount) FROM lineitem JOIN orders ON l_orderkey = o_orderkey
GROUP BY 1 ORDER BY 1
"""


def run_join(connection, tpch):
    for name in ("lineitem", "orders"):
        connection.register(name, tpch / f"{name}.parquet")
    return connection.sql(f"{SPREAD}; {JOIN}").fetchall()


@pytest.fixture
def wanted(tpch, oracle):
    for name in ("lineitem", "orders"):
        oracle.read_parquet(str(tpch / f"{name}.parquet")).create_view(name)
    return oracle.sql(JOIN).fetchall()


def listening():
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {c.laddr for process in family for c in process.net_connections() if c.status == psutil.CONN_LISTEN}


def test_a_cluster_started_by_dask_commands(tpch, tmp_path, wanted):
    with dask_cluster(tmp_path, 2) as (client, _, _):
        for scheduler, medium in ((client.scheduler.address, "memory"), (client, "disk")):
            with sqlmr.connect(scheduler=scheduler) as connection:
                connection.set("shuffle", medium)
                assert run_join(connection, tpch) == wanted
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert len(executed) == 2 and all(executed.values())


@pytest.mark.parametrize("options", [{}, {"workers": 2}], ids=["embedded", "processes"])
def test_local_clusters_listen_on_loopback_and_leave_nothing(options, tpch, wanted):
    before, children = listening(), psutil.Process().children()
    with sqlmr.connect(**options) as connection:
        assert run_join(connection, tpch) == wanted
        with urllib.request.urlopen(connection.dashboard_url) as page:
            assert b"Dask" in page.read()
        assert {address.ip for address in listening() - before} == {"127.0.0.1"}
        with pytest.raises(sqlmr.DataError, match=r"^Cannot convert '.*' to INTEGER.$"):
            connection.sql("SELECT sum(o_comment::INTEGER) FROM orders GROUP BY o_custkey")
        assert run_join(connection, tpch) == wanted
    assert (listening(), psutil.Process().children()) == (before, children)


def test_a_tiny_query_starts_no_cluster():
    before = listening()
    with sqlmr.connect(workers=2) as connection:
        assert connection.sql("SELECT 1").fetchall() == [(1,)]
        assert listening() == before


def test_a_short_task_is_not_handed_to_an_embedded_worker():
    before = listening()
    with sqlmr.connect(memory_limit="4GB") as connection:
        assert connection.sql(SHORT).fetchall() == [(1_000_000,)]
        assert listening() == before


def test_a_short_task_is_handed_over_while_another_query_runs():
    before = listening()
    with sqlmr.connect(memory_limit="4GB") as connection, connection._open().engine.cluster.running_query():
        assert connection.sql(SHORT).fetchall() == [(1_000_000,)]
        assert listening() != before


def test_a_short_task_shows_on_a_dashboard_that_is_in_use():
    with sqlmr.connect(memory_limit="4GB") as connection:
        assert connection.dashboard_url
        scheduler = client_of(connection).cluster.scheduler
        before = scheduler.n_tasks
        assert connection.sql(SHORT).fetchall() == [(1_000_000,)]
        wait_for(lambda: scheduler.n_tasks > before)


def test_a_script_needs_no_main_guard_and_no_close(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sqlmr\nconnection = sqlmr.connect(workers=2)\n"
        "print(connection.sql('SET split_rows = 2; SELECT sum(i) FROM range(5) t(i)').fetchall())\n"
        "import sys; assert 'bokeh.server' not in sys.modules"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("[(10,)]\n", "")


def test_a_cluster_forgets_old_queries():
    def names_after(queries):
        for _ in range(queries):
            connection.sql("SELECT i % 3, count(*) FROM range(100) t(i) GROUP BY 1").fetchall()
        wait_for(lambda: not scheduler.tasks)
        gc.collect()
        return len(scheduler.task_prefixes), sum(type(each) is TaskGroup for each in gc.get_objects())

    with sqlmr.connect() as connection:
        scheduler = client_of(connection).cluster.scheduler
        connection.sql("SET split_rows = 50; SET reducers = 2")
        assert names_after(CLUSTER_HISTORY + 2) == names_after(5)
        board = plugin_of(scheduler).board
        wait_for(lambda: sum(entry["used_cluster"] for entry in board.read("test")) == CLUSTER_HISTORY)


def test_the_readers_of_a_broadcast_are_dealt_out_to_the_workers():
    with sqlmr.connect(workers=2) as connection:
        connection.create_function("pid", lambda rows: [os.getpid()] * len(rows), [int], int, batch=True)
        connection.sql("SET split_rows = 500000")
        sql = "SELECT count(DISTINCT pid(i + j)) FROM range(1000000) a(i) JOIN range(1000) b(j) ON i % 1000 = j"
        assert [connection.sql(sql).fetchall() for _ in range(3)] == [[(2,)]] * 3
