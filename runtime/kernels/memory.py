"""A task's memory budget, as its operators see it: how much to make at a time, and what to refuse."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import polars as pl

from sqlmr.errors import LimitError
from sqlmr.runtime.kernels.allocators import ALLOCATORS, resident_bytes
from sqlmr.runtime.kernels.sizes import size_with_sharing

_SMALLEST_BATCH = 16_000_000
_LARGEST_BATCH = 128_000_000
# Making a text or a list takes so many times its bytes, with the copies that its readers make.
_VALUE_PEAK = 4


@dataclass(frozen=True)
class Peak:
    """An operator that holds its rows takes so many `times` their bytes, and at least `per_row` bytes for each."""

    times: float
    per_row: float = 0

    def of(self, rows: float, size: float) -> float:
        return max(self.times * size, self.per_row * rows)


SORTING = Peak(2, 64)
LISTING = Peak(2, 64)


@dataclass(frozen=True)
class MemoryBudget:
    """The process has a `limit`. A task is planned to take in `task_bytes`, and may use `room` bytes at its peak.

    `row_bytes` is the estimated width of the task's widest rows. `reserve` is told when an operator is about to use
    so many bytes of the room, and frees them of the rows that wait between stages.

    Until the time `undisturbed_until`, the task leaves the allocators alone. Without `may_retry`, an operator cannot
    run again on fewer rows, so only values that are too large by themselves are refused.
    """

    limit: float = math.inf
    task_bytes: float = math.inf
    room: float = math.inf
    row_bytes: float = 0
    reserve: Callable[[float], None] | None = None
    undisturbed_until: float = -math.inf
    may_retry: bool = True

    @property
    def batch_bytes(self) -> float:
        """How much an operator whose rows stream through it should make at a time."""
        return min(max(self.task_bytes / 2, _SMALLEST_BATCH), _LARGEST_BATCH)

    @contextlib.contextmanager
    def in_force(self) -> Iterator[None]:
        """Operators and expressions keep to the budget that was in force when they were built."""
        token = BUDGET.set(self)
        try:
            yield
        finally:
            BUDGET.reset(token)

    def relieve(self, *, is_idle: bool = False, needed: float = 0) -> None:
        """For the moments between two batches, or with `is_idle` two pipelines. The next one takes `needed` bytes."""
        if time.monotonic() >= self.undisturbed_until:
            ALLOCATORS.relieve(self.limit, is_idle=is_idle, needed=needed)

    def require(self, what: str, held: float, needed: float) -> None:
        """Make room for an operator that has `held` bytes of rows and peaks at `needed`, or else refuse it."""
        if needed > self.room:
            raise LimitError(
                f"{what} has {held / 1e6:,.0f} MB of rows, and needs about {needed / 1e6:,.0f} MB at once. The memory "
                f"limit leaves a task {self.room / 1e6:,.0f} MB. Raise the limit, or split the rows by more keys."
            )
        if self.reserve:
            self.reserve(needed)

    def require_values(self, function: str, counts: npt.ArrayLike, item_bytes: float) -> None:
        """Refuse to make values of so many items at once. An operator that runs in slices then tries fewer rows."""
        items = np.asarray(counts, np.float64)
        size = item_bytes * (items.sum() if self.may_retry else items.max(initial=0))
        if size * _VALUE_PEAK > self.room:
            raise LimitError(
                f"The result of {function} has {size / 1e6:,.0f} MB, and needs about {size * _VALUE_PEAK / 1e6:,.0f} "
                f"MB at once. The memory limit leaves a task {self.room / 1e6:,.0f} MB. Raise the limit."
            )

    def metered(self, frame: pl.LazyFrame, what: str, peak: Peak) -> pl.LazyFrame:
        """The input of an operator that holds all of its rows. It is refused as soon as too many have come.

        Batches can share their texts, and then take far less than their sizes. So those are not believed until the
        process has really grown.
        """
        if self.limit == math.inf:
            return frame
        lock, count, measured_rows, measured_bytes = threading.Lock(), 0, 0, 0

        def meter(rows: pl.DataFrame) -> pl.DataFrame:
            nonlocal count, measured_rows, measured_bytes
            with lock:
                count += rows.height
                if rows.height and resident_bytes() > self.limit / 2:
                    measured_rows, measured_bytes = (
                        measured_rows + rows.height,
                        measured_bytes + size_with_sharing(rows),
                    )
                    held = count * measured_bytes / measured_rows
                    self.require(what, held, peak.of(count, held))
            return rows

        pushdowns = {"predicate_pushdown": True, "projection_pushdown": True, "slice_pushdown": True}
        return frame.map_batches(meter, streamable=True, validate_output_schema=False, **pushdowns)  # type: ignore[arg-type]


BUDGET = ContextVar("memory_budget", default=MemoryBudget())  # noqa: B039


def affordable(counts: pl.Expr, item_bytes: int, function: str) -> pl.Expr:
    """The counts of the items that a function is about to make for each row, or an error if they would not fit."""
    budget = BUDGET.get()

    def check(counts: pl.Series) -> pl.Series:
        budget.require_values(function, counts.drop_nulls().to_numpy(), item_bytes)
        return counts

    return counts.cast(pl.Int64).map_batches(check, pl.Int64, is_elementwise=True)
