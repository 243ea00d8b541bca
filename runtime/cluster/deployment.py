"""Where a connection's queries run. This is known without importing Dask."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
import psutil

from sqlmr.compiler.settings import Hosting, Resources
from sqlmr.runtime.cluster.calibration import machine_rates


@dataclass(frozen=True)
class Deployment:
    """`scheduler` is None, "sync", an address or a client. `memory_limit` is in bytes per worker."""

    scheduler: Any
    workers: int | None
    memory_limit: int | None

    @property
    def is_sync(self) -> bool:
        return isinstance(self.scheduler, str) and self.scheduler == "sync"

    @property
    def is_remote(self) -> bool:
        return self.scheduler is not None and not self.is_sync

    @cached_property
    def resources(self) -> Resources:
        """A local worker runs one task at a time, and Polars spreads that task over the worker's cores."""
        workers = self.workers or 1
        memory, cores = self.memory_limit or machine_memory() // workers, pl.thread_pool_size() / workers
        hosting: Hosting = "client" if self.is_sync else "processes" if self.workers or self.is_remote else "embedded"
        return Resources(workers, 1, memory, cores, hosting, machine_rates())


@dataclass(frozen=True)
class WorkerStatus:
    """`memory` is the bytes in use. A `memory_limit` of 0 is none."""

    address: str
    threads: int
    memory: int
    memory_limit: int


def machine_memory() -> int:
    """The machine's memory, or its control group's if that is less."""
    limits = [psutil.virtual_memory().total]
    for path in (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")):
        if path.is_file() and (text := path.read_text().strip()).isdecimal():
            limits.append(int(text))
    return int(min(limits))
