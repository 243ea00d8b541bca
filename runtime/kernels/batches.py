"""Takes a Polars pipeline's rows as they come, and feeds one with rows as they are made."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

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
    """A source that asks for a batch only when the pipeline is ready for it, and for no more once a LIMIT is met."""

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, most: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for rows in batches():
            if most is not None:
                rows = rows.head(most)
                most -= rows.height
            rows = rows if predicate is None else rows.filter(predicate)
            yield rows if columns is None else rows.select(columns)
            if most == 0:
                return

    return register_io_source(source, schema=dict(schema))
