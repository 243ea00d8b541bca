"""A local worker process.

It is a fresh interpreter, not a fork or a multiprocessing child: Polars hangs after a fork, and multiprocessing
would run the user's script again.
"""

import asyncio
import contextlib
import logging
import os
import pickle
import subprocess
import sys
import threading
import time

import dask
from distributed import Security, Worker

import sqlmr.runtime.cluster.calls  # noqa: F401  so that the first task does not pay for the imports
from sqlmr.runtime.cluster.hosting import host_of
from sqlmr.runtime.kernels.allocators import KEPT_FREE_BYTES, MAPPED_FROM_BYTES

# Rows are spilled by sqlmr's own store, and a worker that paused for memory that is not Dask's would never resume.
CLUSTER_CONFIG = {
    # For the partitions of a user's Dask DataFrames. The blocks that the store keeps in RAM never reach this share.
    "distributed.worker.memory.target": 0.4,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.transfer": 0.05,
    "distributed.worker.profile.enabled": False,
    # These checks take the cores that the tasks need, and little depends on them here.
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "1s",
    "distributed.admin.system-monitor.disk": False,
    "distributed.worker.memory.monitor-interval": "1s",
    # Tasks are few and long, so none should wait behind another while a worker is idle.
    "distributed.scheduler.worker-saturation": 1.0,
    "distributed.scheduler.work-stealing-interval": "50ms",
    "distributed.admin.low-level-log-length": 0,  # its messages would keep old tasks and their frames alive
    "distributed.scheduler.allowed-failures": 10,
    # Anyone on the machine could read these pages. The scheduler's are served elsewhere, behind a key.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
# Both allocators give freed memory back soon, or a worker's size would be that of its past and not its present.
_ALLOCATORS = {
    "MALLOC_TRIM_THRESHOLD_": str(KEPT_FREE_BYTES),
    "MALLOC_MMAP_THRESHOLD_": str(MAPPED_FROM_BYTES),
    "_RJEM_MALLOC_CONF": "muzzy_decay_ms:0",
}
_RESTART_PAUSE = 0.2


class WorkerProcess:
    """Started again whenever it dies. It gets its key through a pipe, and exits when that pipe closes."""

    def __init__(self, scheduler: str, security: Security, memory: int, threads: int) -> None:
        self._arguments = pickle.dumps((scheduler, security, memory))
        path = os.pathsep.join(filter(None, sys.path))
        self._environment = os.environ | _ALLOCATORS | {"POLARS_MAX_THREADS": str(threads), "PYTHONPATH": path}
        self._lock = threading.Lock()
        self._stopped = False
        self._process = self._spawn()
        threading.Thread(target=self._supervise, daemon=True, name="sqlmr-worker-supervisor").start()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._process.kill()
            self._process.wait()

    def _spawn(self) -> "subprocess.Popen[bytes]":
        command = [sys.executable, "-P", "-m", __name__]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, env=self._environment, start_new_session=True)
        assert process.stdin
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(self._arguments)
            process.stdin.flush()
        return process

    def _supervise(self) -> None:
        while True:
            with self._process:
                self._process.wait()
            time.sleep(_RESTART_PAUSE)
            with self._lock:
                if self._stopped:
                    return
                self._process = self._spawn()


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


async def _serve(scheduler: str, security: Security, memory: int) -> None:
    async with Worker(
        scheduler,
        nthreads=1,
        memory_limit=memory,
        security=security,
        host="127.0.0.1",
        dashboard=False,
        dashboard_address="127.0.0.1:0",
        extensions={},  # its scheduler keeps no spans
    ) as worker:
        # Blocks stay on loopback, and the secret ids that fetch them travel under TLS. So they need none themselves.
        host_of(worker, uses_tls=False)
        await worker.finished()


if __name__ == "__main__":
    arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    logging.disable(logging.CRITICAL)
    dask.config.set(CLUSTER_CONFIG)
    asyncio.run(_serve(*arguments))
