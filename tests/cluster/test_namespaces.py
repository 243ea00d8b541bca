"""A cluster whose members reach each other only over a network, and share no scratch folder."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from processes import program, running

pytestmark = pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("ip"), reason="needs root and iproute2")


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


@pytest.fixture
def hosts():
    """Three namespaces, joined by a bridge in the first. None has a route to anywhere else."""
    names = [f"sqlmr-{os.getpid()}-{number}" for number in range(3)]
    with ExitStack() as stack:
        for name in names:
            ip("netns", "add", name)
            stack.callback(ip, "netns", "delete", name)
            ip("-n", name, "link", "set", "lo", "up")
        ip("-n", names[0], "link", "add", "net", "type", "bridge")
        for number, name in enumerate(names):
            if number:
                ip("-n", names[0], "link", "add", f"port{number}", "type", "veth", "peer", "name", "net", "netns", name)
                ip("-n", names[0], "link", "set", f"port{number}", "master", "net", "up")
            ip("-n", name, "address", "add", f"10.77.0.{number + 1}/24", "dev", "net")
            ip("-n", name, "link", "set", "net", "up")
        yield [("ip", "netns", "exec", name) for name in names]


SCRIPT = """
import distributed, sqlmr, sys
client = distributed.Client("tcp://10.77.0.1:8786", timeout=60)
client.wait_for_workers(2, timeout=60)
with sqlmr.connect(scheduler=client) as con:
    con.sql("SET split_rows = 5000; SET reducers = 4; SET broadcast_bytes = 0; SET shuffle = 'disk'")
    for name in ("lineitem", "orders"):
        con.register(name, f"{sys.argv[1]}/{name}.parquet")
    print(con.sql("SELECT count(*) FROM lineitem JOIN orders ON l_orderkey = o_orderkey").fetchall())
executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
print(sorted(address.split(":")[1] for address, tasks in executed.items() if tasks))
"""


def test_a_join_across_hosts(hosts, tpch, tmp_path):
    with ExitStack() as stack:
        stack.enter_context(running(*hosts[0], program("dask"), "scheduler", "--host", "10.77.0.1", "--no-dashboard"))
        for number in (1, 2):
            worker = program("dask"), "worker", "tcp://10.77.0.1:8786", "--no-nanny", "--no-dashboard", "--nthreads", 1
            own = "--host", f"10.77.0.{number + 1}", "--local-directory", tmp_path / f"scratch{number}"
            stack.enter_context(running(*hosts[number], *worker, *own))
        done = subprocess.run(
            [*hosts[0], program("python"), "-c", SCRIPT, tpch], capture_output=True, text=True, timeout=120
        )
    assert done.stdout == "[(60175,)]\n['//10.77.0.2', '//10.77.0.3']\n", done.stderr
