"""Runs a Polars pipeline, and hands over its rows as they come."""

from collections.abc import Callable

import polars as pl


def for_each_batch(pipeline: pl.LazyFrame, take: Callable[[pl.DataFrame], None]) -> None:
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
