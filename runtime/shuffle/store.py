"""Keeps rows between tasks: in RAM while the process is within its budget, and beyond that in scratch files.

A scratch file has no name. Nobody else can open it, and it goes when its last shard does, or with the process.
"""

from __future__ import annotations

import contextlib
import errno
import tempfile
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from sqlmr.errors import ClusterError

# Large enough for few open files, small enough to give the disk back while a query runs.
_SEGMENT_BYTES = 512_000_000
_VIEW_BYTES = 16


def size_of(frame: pl.DataFrame) -> int:
    """Polars' own estimate leaves out the view that each string has."""
    return int(frame.estimated_size()) + _VIEW_BYTES * frame.height * frame.dtypes.count(pl.String())


class _Segment:
    def __init__(self, folder: str | None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder, prefix="sqlmr-")  # noqa: SIM115
        self._lock = threading.Lock()
        self.size = 0
        weakref.finalize(self, self._file.raw.close)

    def append(self, data: bytes) -> Callable[[], bytes]:
        """Returns a function that reads the data back."""
        with self._lock:
            start, length = self._file.seek(self.size), len(data)
            self.size += length
            self._file.write(data)
            self._file.flush()

        def read() -> bytes:
            with self._lock:
                self._file.seek(start)
                return self._file.read(length)

        return read


class Shard:
    """Some rows, as a frame, as Arrow IPC bytes, or as a function that reads those bytes from disk."""

    def __init__(self, content: pl.DataFrame | bytes | Callable[[], bytes], rows: int, size: int) -> None:
        self._content = content
        self.rows = rows
        self.size = size

    @staticmethod
    def of(frame: pl.DataFrame) -> Shard:
        return Shard(frame, frame.height, size_of(frame))

    @property
    def is_spilled(self) -> bool:
        return callable(self._content)

    def frame(self) -> pl.DataFrame:
        return self._content if isinstance(self._content, pl.DataFrame) else pl.read_ipc_stream(self.encoded())

    def encoded(self) -> bytes:
        if isinstance(self._content, pl.DataFrame):
            # Writing locks a frame and then waits for the GIL, which a thread that waits for the lock holds.
            return self._content.clone().write_ipc_stream(None).getvalue()
        return self._content() if callable(self._content) else self._content

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self.encoded(), self.rows, self.size)


@dataclass(frozen=True)
class Policy:
    """`medium` is memory, disk or auto. `budget` is for all that this process keeps, of any query."""

    medium: str
    budget: float


class Store:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._in_memory = 0
        # For shards that Dask copies to this worker: how its last task kept its own. A client has none.
        self.for_copies: tuple[Policy, str | None] | None = None
        self._segments: weakref.WeakValueDictionary[str | None, _Segment] = weakref.WeakValueDictionary()

    def keep(self, shard: Shard, policy: Policy, folder: str | None) -> Shard:
        with self._lock:
            if not shard.rows or (policy.medium != "disk" and self._in_memory + shard.size <= policy.budget):
                self._in_memory += shard.size
                weakref.finalize(shard, self._release, shard.size)
                return shard
        if policy.medium == "memory":
            raise ClusterError(
                f"A shuffle needs more than the {policy.budget / 1e6:,.0f} MB that a worker has for shuffled rows, "
                "and the setting shuffle = 'memory' forbids the disk. SET shuffle = 'auto'."
            )
        try:
            return Shard(self._segment(folder).append(shard.encoded()), shard.rows, shard.size)
        except OSError as error:
            advice = " Free some space, or point TMPDIR at a larger disk." * (
                error.errno in (errno.ENOSPC, errno.EFBIG)
            )
            raise ClusterError(
                f"Cannot write scratch data in {folder or tempfile.gettempdir()}: {error.strerror}.{advice}"
            ) from None

    def _release(self, size: int) -> None:
        with self._lock:
            self._in_memory -= size

    def _segment(self, folder: str | None) -> _Segment:
        with self._lock:
            segment = self._segments.get(folder)
            if segment is None or segment.size > _SEGMENT_BYTES:
                segment = self._segments[folder] = _Segment(folder)
            return segment


STORE = Store()


def _arrived(data: bytes, rows: int, size: int) -> Shard:
    shard = Shard(data, rows, size)
    with contextlib.suppress(ClusterError):  # an error here would break the connection, and name no query
        return STORE.keep(shard, *STORE.for_copies) if STORE.for_copies else shard
    return shard
