"""Takes a Polars pipeline's rows as they come, and feeds one with rows as they are made."""

import contextlib
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from sqlmr.runtime.kernels.memory import BUDGET, MemoryBudget
from sqlmr.runtime.kernels.sizes import size_of

# Polars passes rows on in batches of about so many, whatever their width.
POLARS_BATCH_ROWS = 100_000
# It lets so many batches for each thread wait between a source and a slower sink, whatever their bytes.
_QUEUED_PER_THREAD = 14
_FEWEST_BATCH_ROWS = 256

# Makes a pipeline stop when its task is cancelled.
Watch = Callable[[pl.LazyFrame], pl.LazyFrame] | None


def for_each_batch(pipeline: pl.LazyFrame, take: Callable[[pl.DataFrame], object]) -> None:
    """Returns only if every row has been taken. `take` is called on Polars' threads, one batch at a time.

    Polars' `collect_batches` cannot be used: after a Rust panic it ends quietly, as if the rows were over.
    """
    errors: list[BaseException] = []

    def stops(rows: pl.DataFrame) -> bool:
        try:
            take(rows)
        except BaseException as error:  # raised again below, as it is: Polars would wrap it in an error of its own
            errors.append(error)
        return bool(errors)

    pipeline.sink_batches(stops, engine="streaming")
    if errors:
        raise errors.pop()


def streamed(pipeline: pl.LazyFrame) -> Generator[pl.DataFrame, None, None]:
    """The pipeline runs on a thread of its own, a batch ahead of its reader. It ends when this is closed."""
    handed: queue.SimpleQueue[pl.DataFrame | BaseException | None] = queue.SimpleQueue()
    wanted, is_closed = threading.Semaphore(), False

    def hand_over(rows: pl.DataFrame) -> None:
        wanted.acquire()
        if is_closed:
            raise GeneratorExit
        handed.put(rows)

    def produce() -> None:
        try:
            for_each_batch(pipeline, hand_over)
            handed.put(None)
        except BaseException as error:  # raised again below
            handed.put(error)

    threading.Thread(target=produce, name="sqlmr-pipeline", daemon=True).start()
    try:
        while (item := handed.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            wanted.release()
            yield item
    finally:
        is_closed = True
        wanted.release()


def from_batches(batches: Callable[[], Iterable[pl.DataFrame]], schema: Mapping[str, Any]) -> pl.LazyFrame:
    """A source that asks for a batch only when the pipeline is ready for it, and for no more once a LIMIT is met.

    Polars asks well ahead of its sink, so a large batch goes in as several.
    """
    largest = _largest_queued(BUDGET.get())

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, most: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for rows in batches():
            if most is not None:
                rows = rows.head(most)
                most -= rows.height
            rows = rows if predicate is None else rows.filter(predicate)
            rows = rows if columns is None else rows.select(columns)
            pieces = 1 + int(size_of(rows) / largest)
            yield from rows.iter_slices(-(-rows.height // pieces)) if pieces > 1 else [rows]
            if most == 0:
                return

    return register_io_source(source, schema=dict(schema))


def _largest_queued(budget: MemoryBudget) -> float:
    """The bytes of a batch, such that all those in Polars' queues take a small share of a task's room."""
    return budget.room / 8 / (_QUEUED_PER_THREAD * pl.thread_pool_size())


class _BatchRows:
    """The rows in Polars' batches. That is a setting of the process, so the least that any task wants holds for all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._wanted: list[int] = []
        self._users_own: int | None = None

    @contextlib.contextmanager
    def at_most(self, rows: int) -> Iterator[None]:
        with self._lock:
            if not self._wanted:
                own = pl.Config.state(env_only=True).get("POLARS_IDEAL_MORSEL_SIZE")
                self._users_own = int(own) if own else None
            self._wanted.append(rows)
            self._apply()
        try:
            yield
        finally:
            with self._lock:
                self._wanted.remove(rows)
                self._apply()

    def _apply(self) -> None:
        pl.Config.set_streaming_chunk_size(min(filter(None, [*self._wanted, self._users_own]), default=None))


_BATCH_ROWS = _BatchRows()


def short_batches(row_bytes: float, budget: MemoryBudget) -> contextlib.AbstractContextManager[None]:
    """Shortens Polars' batches for a while, if rows of so many bytes would be too much for its queues."""
    rows = 2 * _largest_queued(budget) / max(row_bytes, 1)
    if rows > POLARS_BATCH_ROWS / 2:
        return contextlib.nullcontext()
    return _BATCH_ROWS.at_most(max(int(rows), _FEWEST_BATCH_ROWS))
