"""Runs a filter, a projection or an unnest on a few rows at a time, where Polars' own batches could be too large.

Those have a fixed number of rows, whatever their texts and lists take and whatever is made of them.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeGuard

import polars as pl

from sqlmr.compiler.algebra.relations import Relation, Unnest, WorkTable
from sqlmr.compiler.algebra.scalars import Call, Effect, Lambda, Literal, Term
from sqlmr.compiler.statistics.widths import Widths
from sqlmr.errors import DataError, LimitError
from sqlmr.runtime.kernels.batches import POLARS_BATCH_ROWS, from_batches, streamed
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.expressions import temporary, with_values
from sqlmr.runtime.kernels.memory import BUDGET, MemoryBudget
from sqlmr.runtime.kernels.sizes import size_of

Apply = Callable[[pl.LazyFrame], pl.LazyFrame]

# For each function that makes a value of any size, the argument that says how large.
_SIZE_ARGUMENT = {"series": None, "repeat": 1, "lpad": 1, "rpad": 1, "list_resize": 1}
_SMALL_SIZE = 16
_FIRST_SLICE_ROWS = 16
_GROWTH = 8
_MOST_GATHERED = 16  # batches
# A call takes so many times the bytes that it reads: one that makes a text, and one that makes a list or has a lambda.
_TEXT_COST = 1.5
_LIST_COST = 4
_UNNEST_COST = 16
# A file's dictionary hides how long its texts are, so rows are feared to be at least so wide.
_FEARED_WIDTH = 256


def in_slices(node: Relation, frame: pl.LazyFrame, apply: Apply) -> pl.LazyFrame:
    """`apply` runs the operator, which takes each row by itself.

    A round of a recursion is not sliced, since that would add to the fixed cost of each.
    """
    budget = BUDGET.get()
    calls = {part for term in node.terms if Call in term.kinds for part in term.walk() if _makes_values(part)}
    if not _could_outgrow(node, calls, budget) or any(isinstance(each, WorkTable) for each in node.inputs[0].walk()):
        return apply(frame)
    return from_batches(lambda: _Slicer(node, calls, apply, budget).results(frame), apply(frame).collect_schema())


def _makes_values(call: Term) -> TypeGuard[Call]:
    return isinstance(call, Call) and (call.type.varies_in_width or any(isinstance(arg, Lambda) for arg in call.args))


def _cost(call: Call) -> float:
    return _LIST_COST if call.type.is_list or any(isinstance(arg, Lambda) for arg in call.args) else _TEXT_COST


def _could_outgrow(node: Relation, calls: set[Call], budget: MemoryBudget) -> bool:
    """Whether a batch on each of Polars' threads could make more than a task should hold."""
    cost = sum(map(_cost, calls)) + (_UNNEST_COST if isinstance(node, Unnest) else 0)
    feared = cost * max(budget.row_bytes, _FEARED_WIDTH) * POLARS_BATCH_ROWS * pl.thread_pool_size()
    return feared > budget.room / 4 or any(map(_grows, calls))


def _grows(call: Term) -> TypeGuard[Call]:
    if not isinstance(call, Call) or call.name not in _SIZE_ARGUMENT:
        return False
    if (position := _SIZE_ARGUMENT[call.name]) is None:
        return True
    size, bounds = call.args[position], call.bounds[position]
    return (size.value or 0) > _SMALL_SIZE if isinstance(size, Literal) else not bounds or bounds[1] > _SMALL_SIZE


class _Slicer:
    """A slice is sized by the bytes that its rows really have, and by those that the last slice made."""

    def __init__(self, node: Relation, calls: set[Call], apply: Apply, budget: MemoryBudget) -> None:
        self._calls, self._apply = calls, apply
        self._budget = replace(budget, may_retry=all(term.effect < Effect.PINNED for term in node.terms))
        given = node.inputs[0].column_set  # the calls in a lambda read its parameters too
        self._read = {column for call in calls for column in call.columns & given if column.type.varies_in_width}
        growing = list(filter(_grows, calls))
        self._hidden = [c for c in growing if c not in node.terms and c.effect < Effect.PINNED and c.columns <= given]
        # Where the input does not tell how much will be made, the first slices find out.
        self._most_rows = _FIRST_SLICE_ROWS if growing or isinstance(node, Unnest) else POLARS_BATCH_ROWS

    def results(self, frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
        with contextlib.closing(streamed(frame)) as received:
            for rows, fitting in self._gathered(filter(len, received)):
                while rows.height:
                    slices = -(-rows.height // min(fitting, self._most_rows))
                    part = rows.head(-(-rows.height // slices))
                    if (result := self._result(part)) is not None:
                        rows = rows.slice(part.height)
                        yield result

    def _gathered(self, batches: Iterator[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, int]]:
        """Rows, and how many of them fit a slice. Each slice has a fixed cost, so short batches are put together."""
        for first in batches:
            run, fitting = [first], self._fitting(self._working_width(first))
            while len(run) < _MOST_GATHERED and 2 * sum(map(len, run)) < min(fitting, self._most_rows):
                if (more := next(batches, None)) is None:
                    break
                run, fitting = [*run, more], min(fitting, self._fitting(self._working_width(more)))
            yield pl.concat(run, rechunk=False), fitting

    def _result(self, part: pl.DataFrame) -> pl.DataFrame | None:
        """None if a function refuses to make so much at once."""
        self._budget.relieve()
        try:
            with self._budget.in_force():
                result = self._apply(part.lazy()).collect(engine="streaming")
                width = max(size_of(result) / part.height, _width_of(self._hidden, part))
        except LimitError:
            if part.height == 1 or not self._budget.may_retry:
                raise
            self._most_rows = max(1, part.height // _GROWTH)
            return None
        self._most_rows = min(max(self._most_rows, _GROWTH * part.height), self._fitting(width))
        return result

    def _working_width(self, rows: pl.DataFrame) -> float:
        """The bytes that all calls take for one of the rows."""
        read = {column: size_of(rows[[name_of(column)]]) / rows.height for column in self._read}
        widths = Widths(read)
        return sum(_cost(call) * max(widths.of(call), sum(map(widths.of, call.columns))) for call in self._calls)

    def _fitting(self, width: float) -> int:
        return max(1, int(self._budget.batch_bytes / max(width, 1)))


def _width_of(calls: Sequence[Call], rows: pl.DataFrame) -> float:
    """The bytes that the calls make for each of the last rows, though the operator passes none of them on."""
    if calls:
        last = rows.tail(_FIRST_SLICE_ROWS)
        with contextlib.suppress(DataError, LimitError):  # here no guard protects a call
            values = with_values(last.lazy(), [(temporary(), call) for call in calls])
            return size_of(values.collect(engine="in-memory")) / last.height
    return 0
