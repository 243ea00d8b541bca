"""Looks into the cluster of a connection, and disturbs it."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import sqlmr


def client_of(connection):
    return connection._session.engine.cluster.executor().client


def worker_pids(connection, count=2):
    """By address, once so many workers answer."""
    client = client_of(connection)
    return wait_for(lambda: len(pids := client.run(os.getpid, on_error="ignore")) >= count and pids)


def wait_for(find):
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def is_busy(client):
    return any(client.run(lambda dask_worker: len(dask_worker.active_threads)).values())


@contextmanager
def meanwhile(connection, sql):
    """Runs a query that never ends by itself."""
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(connection.sql, sql)
        try:
            yield
        finally:
            wait_for(lambda: connection.interrupt() or query.done())
        assert isinstance(query.exception(), sqlmr.Interrupted)


class Gate:
    """A SQL function that gives its argument. It logs the rows that each process passes, and waits while it is shut."""

    def __init__(self, connection, folder, name, *, is_open=True):
        self._log, self._open = log, flag = Path(folder, f"{name}.log"), Path(folder, f"{name}.open")
        log.write_text("")

        def passing(values):
            with log.open("a") as file:
                file.write(f"{os.getpid()} {len(values)}\n")
            deadline = time.monotonic() + 60
            while not flag.exists() and time.monotonic() < deadline:
                time.sleep(0.02)
            return values

        connection.create_function(name, passing, [int], int, batch=True)
        if is_open:
            self.open()

    def open(self):
        self._open.touch()

    def rows(self, pid=None):
        entries = map(str.split, self._log.read_text().splitlines())
        return sum(int(rows) for process, rows in entries if pid in (None, int(process)))
