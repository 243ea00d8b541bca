"""The block store: keeps blocks in RAM while the process is within its budget, and spills the rest to scratch files.

A scratch file has no name. Nobody else can open it, and it goes when its last block does, or with the process.
"""

import errno
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlmr.errors import ClusterError
from sqlmr.runtime.shuffle.blocks import Block, total_size

# Large enough for few open files, small enough to give the disk back while a query runs.
_SCRATCH_FILE_BYTES = 512_000_000
# A spilled block is read back whole.
LARGEST_SPILLED_BLOCK = 8_000_000


@dataclass(frozen=True)
class StoragePolicy:
    """Where blocks may be kept. `budget` is the RAM for all that this process keeps, of any query."""

    medium: Literal["auto", "memory", "disk"]
    budget: float


@dataclass(eq=False)
class _Reservation:
    """The RAM of some blocks that share it, of which so many are still `living`."""

    size: int
    blocks: Sequence[weakref.ref[Block]]
    living: int


class _ScratchFile:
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


class BlockStore:
    """A block takes its share of the budget, or of a scratch file, for as long as something refers to it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._in_memory = 0
        self._spillable: dict[_Reservation, None] = {}  # oldest first
        self._files: weakref.WeakValueDictionary[tuple[str | None, str], _ScratchFile] = weakref.WeakValueDictionary()

    def has_room(self, size: int, policy: StoragePolicy) -> bool:
        return self._in_memory + size <= policy.budget

    def reserve(self, block: Block, policy: StoragePolicy) -> bool:
        """Whether the block may stay in RAM. If so, it now counts against the budget."""
        return self.reserve_together([block], policy)

    def reserve_together(self, blocks: Sequence[Block], policy: StoragePolicy) -> bool:
        """The same for slices of one frame. They all count until the last of them goes, as their memory does."""
        size = total_size(blocks)
        with self._lock:
            if policy.medium != "disk" and self.has_room(size, policy):
                self._in_memory += size
                reservation = _Reservation(size, list(map(weakref.ref, blocks)), len(blocks))
                if policy.medium == "auto":
                    self._spillable[reservation] = None
                for block in blocks:
                    weakref.finalize(block, self._forget_one, reservation).atexit = False
                return True
        if policy.medium == "memory":
            raise ClusterError(
                f"A shuffle needs more than the {policy.budget / 1e6:,.0f} MB that a worker has for shuffled rows, "
                "and the setting shuffle = 'memory' forbids the disk. SET shuffle = 'auto'."
            )
        return False

    def spill(self, block: Block, folder: str | None, owner: str) -> Block:
        """The same rows on disk. Blocks of one `owner` go at about the same time, so they share files."""
        try:
            return Block(self._file(folder, owner).append(block.encoded(compress=True)), block.rows, block.size)
        except OSError as error:
            message = f"Cannot write scratch data in {folder or tempfile.gettempdir()}: {error.strerror}."
            if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
                message += " Free some space, or point TMPDIR at a larger disk."
        raise ClusterError(message)  # not in the handler, or the error would keep the full file open

    def spill_down_to(self, most: float, folder: str | None, owner: str) -> None:
        """Move blocks from RAM to disk, oldest first, until they take no more than so many bytes or none may move."""
        while True:
            with self._lock:
                if self._in_memory <= most or not (spillable := list(self._spillable)):
                    return
                self._spillable.pop(reservation := spillable[0], None)
            for block in filter(None, (reference() for reference in reservation.blocks)):
                block.take_content(self.spill(block, folder, owner))
            self._release(reservation)

    def _forget_one(self, reservation: _Reservation) -> None:
        with self._lock:
            reservation.living -= 1
            if not reservation.living:
                self._release(reservation)

    def _release(self, reservation: _Reservation) -> None:
        with self._lock:
            self._in_memory -= reservation.size
            reservation.size = 0
            self._spillable.pop(reservation, None)

    def _file(self, folder: str | None, owner: str) -> _ScratchFile:
        with self._lock:
            file = self._files.get((folder, owner))
            if file is None or file.size > _SCRATCH_FILE_BYTES:
                file = self._files[folder, owner] = _ScratchFile(folder)
            return file


STORE = BlockStore()
