"""A local worker process.

It is a fresh interpreter, not a fork or a multiprocessing child: Polars hangs after a fork, and multiprocessing
would run the user's script again.
"""

import asyncio
import logging
import os
import pickle
import subprocess
import sys
import threading

import dask
from distributed import Security, Worker

# The planner sizes tasks to fit. A worker that paused for memory that is not Dask's would never resume.
WORKER_CONFIG = {
    "distributed.worker.memory.pause": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "1TB",
}


class WorkerProcess:
    """The worker gets its key through a pipe, and exits when that pipe closes, however this process ends."""

    def __init__(self, scheduler: str, security: Security, memory: int, threads: int, scratch: str) -> None:
        environment = os.environ | {
            "POLARS_MAX_THREADS": str(threads),
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        }
        command = [sys.executable, "-P", "-m", __name__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, start_new_session=True)
        assert self._process.stdin
        pickle.dump((scheduler, security, memory, scratch), self._process.stdin)
        self._process.stdin.flush()

    def stop(self) -> None:
        self._process.kill()
        self._process.communicate()


def _exit_with_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


async def _serve(scheduler: str, security: Security, memory: int, scratch: str) -> None:
    import sqlmr.runtime.cluster.executor  # noqa: F401  so that the first task does not pay for the imports

    async with Worker(
        scheduler,
        nthreads=1,
        memory_limit=memory,
        security=security,
        host="127.0.0.1",
        dashboard=False,
        dashboard_address="127.0.0.1:0",
        local_directory=scratch,
    ) as worker:
        await worker.finished()


if __name__ == "__main__":
    arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    logging.disable(logging.ERROR)
    dask.config.set(WORKER_CONFIG)
    asyncio.run(_serve(*arguments))
