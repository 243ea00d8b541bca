"""Map outputs: how a task's blocks are named and found, and the registry of those that this process holds."""

import threading
import time
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from sqlmr.runtime.shuffle.blocks import Buckets

# A copy of another worker's blocks waits so long for the next task that reads them.
_COPY_SECONDS = 2.0


class Location(NamedTuple):
    """The Dask address of the worker that holds an output, and where its block server listens."""

    worker: str
    host: str
    port: int
    uses_tls: bool


class OutputRef(NamedTuple):
    """One attempt's output. Its `id` cannot be guessed, and is the key that the block server asks for.

    A small output, or one that never leaves its process, travels `inline` and has no location.
    """

    id: str
    location: Location | None = None
    inline: Buckets | None = None


@dataclass
class _Entry:
    """`is_spent` says that every reader has finished, so that only a failure would call for it again."""

    blocks: Buckets
    stage: str
    is_wanted: Callable[[], bool]
    is_spent: bool = False


class OutputRegistry:
    """The outputs that other tasks may ask this process for, and its copies of broadcasts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: dict[str, _Entry] = {}
        self._copies: dict[Hashable, tuple[Buckets, float]] = {}

    @property
    def is_empty(self) -> bool:
        return not self._entries and not self._copies

    def add(self, output: str, blocks: Buckets, stage: str, is_wanted: Callable[[], bool]) -> None:
        """It stays until a sweep finds it unwanted."""
        with self._lock:
            self._entries[output] = _Entry(blocks, stage, is_wanted)

    def get(self, output: str) -> Buckets | None:
        entry = self._entries.get(output)
        return entry.blocks if entry else None

    def copy_of(self, key: Hashable) -> Buckets | None:
        blocks, _ = self._copies.get(key, (None, 0))
        return blocks

    def keep_copy(self, key: Hashable, blocks: Buckets) -> None:
        with self._lock:
            self._copies[key] = blocks, time.monotonic()

    def mark_spent(self, stages: Collection[str]) -> None:
        with self._lock:
            for entry in self._entries.values():
                entry.is_spent |= entry.stage in stages

    def sweep(self) -> None:
        with self._lock:
            now = time.monotonic()
            self._entries = {output: entry for output, entry in self._entries.items() if entry.is_wanted()}
            self._copies = {key: copy for key, copy in self._copies.items() if now - copy[1] < _COPY_SECONDS}

    def evict(self, has_room: Callable[[], bool]) -> None:
        """Free RAM, oldest first. Computing a spent output again after a failure costs less than always spilling it."""
        self.sweep()
        with self._lock:
            for output in [output for output, entry in self._entries.items() if entry.is_spent]:
                if has_room():
                    return
                if not all(block.is_spilled for blocks in self._entries[output].blocks.values() for block in blocks):
                    del self._entries[output]


OUTPUTS = OutputRegistry()
