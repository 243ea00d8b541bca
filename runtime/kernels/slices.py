"""Runs an operator on a few rows at a time where its values can be any number of times the size of their row."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

import polars as pl

from sqlmr.compiler.algebra.relations import Join, Recursion, Relation, Unnest, WorkTable
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.batches import from_batches
from sqlmr.runtime.kernels.expressions import temporary, with_values

Apply = Callable[[pl.LazyFrame], pl.LazyFrame]

# For each function that makes a value of any size, the argument that says how large.
_SIZE_ARGUMENT = {"series": None, "repeat": 1, "lpad": 1, "rpad": 1, "list_resize": 1}
_SMALL_SIZE = 16
_FIRST_SLICE_ROWS = 16
_GROWTH = 8
_BATCH_BYTES = 8_000_000


def in_slices(node: Relation, frame: pl.LazyFrame, apply: Apply) -> pl.LazyFrame:
    """`apply` runs the operator, which takes each row by itself. Slices are sized by the bytes that the last one made.

    That holds all the operator's input, so it is not done where the input can be far larger than the task's.
    """
    growing = _growing_calls(node)
    unbounded = (Recursion, WorkTable) if isinstance(node, Unnest) else (Recursion, WorkTable, Join, Unnest)
    if not growing or any(isinstance(below, unbounded) for below in node.inputs[0].walk()):
        return apply(frame)

    def batches() -> Iterator[pl.DataFrame]:
        rows, start, count = frame.collect(engine="streaming"), 0, _FIRST_SLICE_ROWS
        while start < rows.height:
            part = rows.slice(start, count)
            yield (batch := apply(part.lazy()).collect(engine="streaming"))
            start += count
            size = max(batch.estimated_size(), count * _width_of(growing, part.tail(_FIRST_SLICE_ROWS)), 1)
            count = max(1, int(count * min(_GROWTH, _BATCH_BYTES / size)))

    return from_batches(batches, apply(frame).collect_schema())


def _growing_calls(node: Relation) -> list[Call]:
    """Calls are told apart by identity: comparing deeply shared ones by value can take exponential time."""
    calls: dict[int, Call] = {}
    pending = list(node.terms)
    while pending:
        if isinstance(call := pending.pop(), Call) and id(call) not in calls:
            calls[id(call)] = call
            pending += call.args
    return list(filter(_grows, calls.values()))


def _grows(call: Call) -> bool:
    if call.name not in _SIZE_ARGUMENT:
        return False
    size = None if (position := _SIZE_ARGUMENT[call.name]) is None else call.args[position]
    return not (isinstance(size, Literal) and (size.value or 0) <= _SMALL_SIZE)


def _width_of(calls: Sequence[Call], rows: pl.DataFrame) -> float:
    """The bytes that the calls make for each of these rows, even if the operator passes none of them on."""
    values = [(temporary(), call) for call in calls if call.effect < Effect.PINNED]
    with contextlib.suppress(DataError):  # here no guard protects a call
        return with_values(rows.lazy(), values).collect().estimated_size() / rows.height
    return 0
