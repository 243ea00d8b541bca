"""Keeps map outputs on a Dask worker, for as long as Dask keeps the task that made them.

Dask's own value for a task is only a receipt. So the blocks go when the driver releases the task, or its client dies,
and need no clean-up message. When a worker retires, Dask copies its receipts to others, and the blocks follow them.
"""

import contextlib
import functools
import ssl
import threading
import time
import weakref
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import dask
from dask.sizeof import sizeof
from distributed import Status, Worker

from sqlmr.compiler.settings import MAX_REDUCERS
from sqlmr.errors import ClusterError, Error
from sqlmr.runtime.execution.context import TaskContext
from sqlmr.runtime.execution.status import TaskStatus
from sqlmr.runtime.shuffle.blocks import Block, Buckets, total_size
from sqlmr.runtime.shuffle.outputs import OUTPUTS, Location, OutputRef
from sqlmr.runtime.shuffle.store import STORE
from sqlmr.runtime.shuffle.transfer import BlockServer, FetchFailed, fetch

_SWEEP_SECONDS = 0.1
# A block server stops listening once the process has held no output for so long.
_IDLE_SECONDS = 1.0
_UNWANTED_STATES = ("released", "cancelled", "forgotten", "error")
_SECURE_SCHEMES = ("tls", "wss")
_SMALL_VALUE = 1000


class WorkerHost:
    """sqlmr's side of one Dask worker. With `uses_tls`, blocks travel under the worker's own certificates."""

    def __init__(self, worker: Worker, uses_tls: bool) -> None:
        self._worker, self._uses_tls = weakref.ref(worker), uses_tls
        self._address, self._listen_address = worker.address, worker.listen_address
        self._security, self._scratch = worker.security, worker.local_directory
        self._lock = threading.Lock()
        self._server: BlockServer | None = None
        self._is_sweeping = False

    def context(self, key: str) -> TaskContext:
        publish = functools.partial(self._publish, key)
        return TaskContext(lambda: not self.wants(key), self._scratch, self._tls, publish)

    def state_of(self, key: str) -> str:
        worker = self._worker()
        if worker is None or worker.status in (Status.closing, Status.closed):
            return "forgotten"
        task = worker.state.tasks.get(key)
        return task.state if task else "forgotten"

    def wants(self, key: str) -> bool:
        return self.state_of(key) not in _UNWANTED_STATES

    def take_over(self, key: str, stage: str, output: OutputRef) -> OutputRef:
        """Bring a retiring worker's output here. It goes to disk, since this worker's RAM was planned without it."""
        assert output.location
        blocks = OUTPUTS.get(output.id)  # the two workers may share a process
        if blocks is None:
            fetched: dict[int, list[Block]] = defaultdict(list)
            for _, bucket, block in fetch(output.location, [output.id], range(MAX_REDUCERS), self._tls, lambda: False):
                fetched[bucket].append(STORE.spill(block, self._scratch, stage))
            blocks = dict(fetched)
        return OutputRef(output.id, self._publish(key, output.id, blocks, stage))

    @functools.cached_property
    def _tls(self) -> ssl.SSLContext | None:
        return self._security.get_connection_args("worker")["ssl_context"] if self._uses_tls else None

    def _publish(self, key: str, output: str, blocks: Buckets, stage: str) -> Location:
        OUTPUTS.add(output, blocks, stage, lambda: any(host.wants(key) for host in hosts()))
        self.start_sweeping()
        if urlsplit(self._address).scheme == "inproc":  # all its peers are in this process
            return Location(self._address, "", 0, False)
        with self._lock:
            self._server = self._server or self._listen()
            return Location(self._address, urlsplit(self._address).hostname or "", self._server.port, self._uses_tls)

    def _listen(self) -> BlockServer:
        """On the interface that the worker itself listens on."""
        host = urlsplit(self._listen_address).hostname or ""
        tls = self._security.get_listen_args("worker")["ssl_context"] if self._uses_tls else None
        first, _, last = str(dask.config.get("sqlmr.block-ports", 0)).partition(":")
        for port in range(int(first), int(last or first) + 1):
            with contextlib.suppress(OSError):
                return BlockServer(host, port, tls)
        raise ClusterError(
            f"The worker at {self._address} finds no free port for its block server in sqlmr.block-ports."
        )

    def start_sweeping(self) -> None:
        """Drop, from now on, what this process holds and nobody wants."""
        with self._lock:
            if not self._is_sweeping:
                self._is_sweeping = True
                threading.Thread(target=self._sweep, daemon=True, name="sqlmr-output-sweeper").start()

    def _sweep(self) -> None:
        """Ends, and the server with it, when there has been nothing to hold for a while."""
        last_held = time.monotonic()
        while True:
            time.sleep(_SWEEP_SECONDS)
            OUTPUTS.sweep()
            with self._lock:
                if not OUTPUTS.is_empty:
                    last_held = time.monotonic()
                elif time.monotonic() - last_held > _IDLE_SECONDS:
                    if self._server:
                        self._server.close()
                    self._server, self._is_sweeping = None, False
                    return


_HOSTS: weakref.WeakKeyDictionary[Worker, WorkerHost] = weakref.WeakKeyDictionary()
_HOSTS_LOCK = threading.Lock()


def host_of(worker: Worker, *, uses_tls: bool | None = None) -> WorkerHost:
    """Unless the first caller says otherwise, blocks are as well protected as the worker's other connections."""
    with _HOSTS_LOCK:
        if worker not in _HOSTS:
            is_secure = urlsplit(worker.address).scheme in _SECURE_SCHEMES
            _HOSTS[worker] = WorkerHost(worker, is_secure if uses_tls is None else uses_tls)
        return _HOSTS[worker]


def hosts() -> list[WorkerHost]:
    with _HOSTS_LOCK:
        return list(_HOSTS.values())


@dataclass(frozen=True)
class Receipt:
    """Dask's value for a task whose output stays on its worker."""

    key: str
    status: TaskStatus

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive_receipt, (self.key, self.status)


def _receive_receipt(key: str, status: TaskStatus) -> Receipt:
    """Unpickles a receipt. Where Dask is copying it to a worker, the blocks come too, before Dask counts it as copied.

    If they cannot, the receipt still names the old place, and the first reader's failure has them computed again.
    """
    for host in hosts():
        if host.state_of(key) == "flight":
            with contextlib.suppress(FetchFailed, Error):
                return Receipt(key, replace(status, output=host.take_over(key, key, status.output)))
    return Receipt(key, status)


@sizeof.register(Receipt)  # type: ignore[untyped-decorator]
def _size_in_memory(receipt: Receipt) -> int:
    """Dask counts this as the worker's memory, so spilled blocks are left out."""
    buckets = OUTPUTS.get(receipt.status.output.id) or {}
    return _SMALL_VALUE + total_size(block for blocks in buckets.values() for block in blocks if not block.is_spilled)
