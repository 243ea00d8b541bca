"""Starts the programs that tests need."""

import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import distributed


def program(name):
    return str(Path(sys.executable).with_name(name))


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def run_sqlmr(*arguments, stdin="", **options):
    command = [program("sqlmr"), *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120, **options)


@contextmanager
def running(*command, **options):
    process = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


@contextmanager
def dask_cluster(folder, workers, *scheduler_options):
    """`dask scheduler` and `dask worker` on loopback. Gives a client, the scheduler's process and the workers'."""
    address = folder / "scheduler.json"
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            running(
                program("dask"), "scheduler", "--port", 0, "--scheduler-file", address, *LOOPBACK, *scheduler_options
            )
        )
        worker = program("dask"), "worker", "--scheduler-file", address, "--no-nanny", "--nthreads", 1, *LOOPBACK
        started = [stack.enter_context(running(*worker, "--local-directory", folder / f"w{n}")) for n in range(workers)]
        client = stack.enter_context(distributed.Client(scheduler_file=str(address), set_as_default=False, timeout=60))
        if workers:
            client.wait_for_workers(workers, timeout=60)
        yield client, scheduler, started
