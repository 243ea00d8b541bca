"""Lets worker processes on this machine fetch the rows of the client's tables, each task its own when it starts.

Otherwise the rows of all tasks of each scan would be pickled at once, and wait in the scheduler.
"""

import functools
import io
import secrets
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import polars as pl

from sqlmr.errors import ClusterError
from sqlmr.runtime.execution.context import TASK_CONTEXT
from sqlmr.runtime.shuffle.blocks import Block, concatenated
from sqlmr.runtime.shuffle.outputs import OUTPUTS, Location
from sqlmr.runtime.shuffle.store import LARGEST_SPILLED_BLOCK
from sqlmr.runtime.shuffle.transfer import BlockServer, FetchFailed, fetch
from sqlmr.runtime.sources.session_table import BlockSplit, FileBlock

_LOOPBACK = "127.0.0.1"
# A split of fewer bytes goes with its task, which saves a request.
_SMALLEST_LENT = 1_000_000


@dataclass(frozen=True)
class LentSplit:
    """Rows that the block server at `location` gives for the secret id `loan`."""

    location: Location
    loan: str
    rows: int

    def read(self) -> pl.LazyFrame:
        arriving = fetch(self.location, [self.loan], range(1), None, TASK_CONTEXT.get().is_cancelled)
        try:
            frames = [block.frame() for _, _, block in arriving]
        except FetchFailed as failure:
            raise ClusterError(f"A worker cannot fetch a table's rows from the client: {failure.reason}") from None
        if sum(map(len, frames)) != self.rows:
            raise ClusterError("The client no longer has a table's rows.")
        return concatenated(frames).lazy()

    def check(self) -> None:
        """It cannot change."""


class Loan:
    """Blocks that the server gives for a secret id, for as long as something refers to the loan."""

    def __init__(self, blocks: list[Block]) -> None:
        self.id = secrets.token_hex(16)
        OUTPUTS.add(self.id, {0: blocks}, "", lambda: bool(blocks))
        weakref.finalize(self, blocks.clear).atexit = False


class Lender:
    """The client's block server, which starts with the first loan."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._server: BlockServer | None = None

    def pickled(self, value: Any, loans: list[Loan]) -> bytes:
        """The large splits in it are lent, not copied, and added to `loans`."""
        _LendingPickler(stream := io.BytesIO(), self, loans).dump(value)
        return stream.getvalue()

    def close(self) -> None:
        with self._lock:
            if self._server:
                self._server.close()
                self._server = None

    def lend(self, split: BlockSplit) -> tuple[Location, Loan]:
        OUTPUTS.sweep()
        loan = Loan([piece for each in split.ranges for piece in _pieces(*each, split.columns)])
        with self._lock:
            self._server = self._server or BlockServer(_LOOPBACK, 0, None)
            return Location("the client", _LOOPBACK, self._server.port, False), loan


class _LendingPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, lender: Lender, loans: list[Loan]) -> None:
        super().__init__(stream)
        self._lender, self._loans = lender, loans

    def reducer_override(self, value: Any) -> Any:
        if not (isinstance(value, BlockSplit) and _is_worth_lending(value)):
            return super().reducer_override(value)
        location, loan = self._lender.lend(value)
        self._loans.append(loan)
        return LentSplit, (location, loan.id, sum(stop - start for _, start, stop in value.ranges))


def _is_worth_lending(split: BlockSplit) -> bool:
    size = sum(block.size * (stop - start) / block.rows for block, start, stop in split.ranges)
    return size >= _SMALLEST_LENT and not all(isinstance(block, FileBlock) for block, _, _ in split.ranges)


def _pieces(block: Block, start: int, stop: int, columns: Sequence[str]) -> list[Block]:
    """Blocks for some of its rows and columns. Each is encoded only when it is asked for."""

    def encoded(first: int, last: int) -> bytes:
        return Block.of(block.frame(columns)[first:last]).encoded()

    step = block.rows if block.is_spilled else max(1, block.rows * LARGEST_SPILLED_BLOCK // max(block.size, 1))
    ranges = [(first, min(first + step, stop)) for first in range(start, stop, step)]
    return [Block(functools.partial(encoded, a, b), b - a, block.size * (b - a) // block.rows) for a, b in ranges]
