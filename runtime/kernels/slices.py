"""Runs an operator on a few rows at a time where its values can be any number of times the size of their row."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeGuard

import polars as pl

from sqlmr.compiler.algebra.relations import Relation, WorkTable
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Term
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.batches import from_batches, streamed
from sqlmr.runtime.kernels.expressions import temporary, with_values

Apply = Callable[[pl.LazyFrame], pl.LazyFrame]

# For each function that makes a value of any size, the argument that says how large.
_SIZE_ARGUMENT = {"series": None, "repeat": 1, "lpad": 1, "rpad": 1, "list_resize": 1}
_SMALL_SIZE = 16
_FIRST_SLICE_ROWS = 16
_GROWTH = 8
_BATCH_BYTES = 16_000_000


def in_slices(node: Relation, frame: pl.LazyFrame, apply: Apply) -> pl.LazyFrame:
    """`apply` runs the operator, which takes each row by itself. Slices are sized by the bytes that the last one made.

    A round of a recursion is not sliced, since that would add to the fixed cost of each.
    """
    growing = {part for term in node.terms if Call in term.kinds for part in term.walk() if _grows(part)}
    if not growing or any(isinstance(below, WorkTable) for below in node.inputs[0].walk()):
        return apply(frame)
    hidden = [call for call in growing if call not in node.terms and call.effect < Effect.PINNED]

    def batches() -> Iterator[pl.DataFrame]:
        count = _FIRST_SLICE_ROWS
        with contextlib.closing(streamed(frame)) as received:
            for rows in received:
                while rows.height:
                    part, rows = rows.head(count), rows.slice(count)
                    yield (batch := apply(part.lazy()).collect(engine="streaming"))
                    width = max(batch.estimated_size() / part.height, _width_of(hidden, part), 1)
                    count = max(1, int(min(max(count, _GROWTH * part.height), _BATCH_BYTES / width)))

    return from_batches(batches, apply(frame).collect_schema())


def _grows(call: Term) -> TypeGuard[Call]:
    if not isinstance(call, Call) or call.name not in _SIZE_ARGUMENT:
        return False
    if (position := _SIZE_ARGUMENT[call.name]) is None:
        return True
    size, bounds = call.args[position], call.bounds[position]
    return (size.value or 0) > _SMALL_SIZE if isinstance(size, Literal) else not bounds or bounds[1] > _SMALL_SIZE


def _width_of(calls: Sequence[Call], rows: pl.DataFrame) -> float:
    """The bytes that the calls make for each of the last rows, though the operator passes none of them on."""
    if calls:
        last = rows.tail(_FIRST_SLICE_ROWS)
        with contextlib.suppress(DataError):  # here no guard protects a call
            values = with_values(last.lazy(), [(temporary(), call) for call in calls])
            return values.collect(engine="in-memory").estimated_size() / last.height
    return 0
