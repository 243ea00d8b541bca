"""The kernel of a recursive CTE whose rounds all run within one task."""

import contextlib
import functools
from collections.abc import Callable, Iterator

import polars as pl

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.relations import Aggregate, Join, Leaf, Project, Relation, WorkTable
from sqlmr.compiler.algebra.scalars import Effect
from sqlmr.compiler.planner.stages import LocalRecursion, too_many_rounds
from sqlmr.runtime.kernels.batches import from_batches
from sqlmr.runtime.kernels.dtypes import dtype_of, name_of
from sqlmr.runtime.kernels.memory import BUDGET, MemoryBudget, Peak
from sqlmr.runtime.kernels.row_operators import FEW_ROWS, TupleStep
from sqlmr.runtime.kernels.row_values import NeedsKernel, Row, frame_of, tuples_of

Read = Callable[[Leaf], pl.LazyFrame]
Run = Callable[[Relation, Read], pl.LazyFrame]

# The rows of so many rounds, or so many rows, are handed on together.
_ROUNDS_PER_BATCH = 64
_ROWS_PER_BATCH = 100_000
_MOST_CHUNKS = 32
_ROUND_PEAK = Peak(2)  # its rows are copied as they are handed on
# Small rounds are run on tuples, so many at a time.
_ROUNDS_ON_TUPLES = 256
# That starts once the rounds so far have cost as much as turning the invariants and the known rows into tuples will.
_TUPLES_PER_ROUND = 1000
_FIRST_ROUND_ON_TUPLES = 4


def recursion(node: LocalRecursion, run: Run, read: Read) -> pl.LazyFrame:
    """The rounds run as their rows are asked for, so a LIMIT above ends even an endless recursion."""
    budget = BUDGET.get()

    def batches() -> Iterator[pl.DataFrame]:
        rounds, pending, handed_on = _Rounds(node, run, read, budget), list[pl.DataFrame](), 0
        for rows in rounds:
            pending.append(rows)
            if rounds.number - handed_on >= _ROUNDS_PER_BATCH or sum(map(len, pending)) >= _ROWS_PER_BATCH:
                yield pl.concat(pending, rechunk=True)
                pending, handed_on = [], rounds.number
        if pending:
            yield pl.concat(pending, rechunk=True)

    return from_batches(batches, {name_of(column): dtype_of(column.type) for column in node.outputs})


class _Rounds:
    """The new rows of one or more rounds at a time. `number` is that of the last round that has run.

    What does not depend on the last round is computed once.
    """

    def __init__(self, node: LocalRecursion, run: Run, read: Read, budget: MemoryBudget) -> None:
        self._node, self._run, self._budget = node, run, budget
        self._names = [name_of(column) for column in node.outputs]
        self._invariants: dict[Leaf, Callable[[], pl.DataFrame]] = {}
        self._read_input = read
        self._step = self._with_invariants(node.branches[1])
        self._newest = pl.DataFrame()
        self.number = 0

    def __iter__(self) -> Iterator[pl.DataFrame]:
        node = self._node
        self._newest = known = self._rows(0, self._run(node.branches[0], self._read_input), None)
        yield self._newest
        while True:
            rows = self._rounds_on_tuples(known)
            if rows is None:
                self.number += 1
                self._newest = rows = self._rows(1, self._run(self._step, self._read), known)
            if rows.is_empty():
                return
            if self.number > node.limit:
                raise too_many_rounds(node.token.name, node.limit)
            yield rows
            if node.token not in node.branches[1].free:  # the optimizer has found that one round is all
                return
            if node.distinct:
                known = pl.concat([known, rows], rechunk=known.n_chunks() > _MOST_CHUNKS)

    def _rounds_on_tuples(self, known: pl.DataFrame) -> pl.DataFrame | None:
        """The rows of the next rounds, for as long as those are small and plain. None if the next one is not."""
        node = self._node
        if self._newest.height > FEW_ROWS or self.number < _FIRST_ROUND_ON_TUPLES:
            return None
        converted = sum(rows().height for rows in self._invariants.values()) + (known.height if node.distinct else 0)
        if converted > self.number * _TUPLES_PER_ROUND:
            return None
        if not (step := self._step_on_tuples) or self._newest.height > step.most_rows:
            return None
        found: list[Row] = []
        last = min(self.number + _ROUNDS_ON_TUPLES, node.limit)
        with contextlib.suppress(NeedsKernel, ArithmeticError):
            newest = tuples_of(self._newest, node.outputs)
            seen = set(tuples_of(known, node.outputs)) if node.distinct else set()
            while self.number < last and len(newest) <= step.most_rows:
                rows = step.run(newest)
                if node.distinct:
                    rows = [row for row in dict.fromkeys(rows) if row not in seen]
                    seen.update(rows)
                if not rows:
                    break
                found += rows
                newest, self.number = rows, self.number + 1
        if not found:
            return None
        frame = frame_of(found, node.outputs)
        self._newest = frame.tail(len(newest))
        return frame

    @functools.cached_property
    def _step_on_tuples(self) -> TupleStep | None:
        node = self._node
        renamed = Project(self._step, tuple(zip(node.outputs, node.sources[1], strict=True)))
        try:
            return TupleStep(renamed, lambda leaf: self._invariants[leaf]())
        except (NeedsKernel, ArithmeticError):
            return None

    def _rows(self, branch: int, frame: pl.LazyFrame, known: pl.DataFrame | None) -> pl.DataFrame:
        """A branch's rows under the recursion's own columns; for UNION, only those that are new."""
        node = self._node
        frame = frame.select(**{name: name_of(c) for name, c in zip(self._names, node.sources[branch], strict=True)})
        if self._newest.height > FEW_ROWS:
            frame = self._budget.metered(frame, f'One round of the recursion "{node.token.name}"', _ROUND_PEAK)
        if not node.distinct:
            return frame.collect(engine="streaming")
        new, old = Leaf(node.outputs), Leaf(tuple(column.twin() for column in node.outputs))
        rows = self._run(Aggregate(new, node.outputs), lambda leaf: frame).collect(engine="streaming")
        if known is None or rows.is_empty():
            return rows
        # The known rows are the many, so they only pass by a hash table of the new ones.
        same = logic.all_same(new.columns, old.columns)
        unseen = Join("anti", new, Join("semi", old, new, same), same)
        frames = {
            new: rows.lazy(),
            old: known.lazy().rename(dict(zip(self._names, map(name_of, old.columns), strict=True))),
        }
        return self._run(unseen, frames.__getitem__).select(self._names).collect(engine="streaming")

    def _with_invariants(self, node: Relation) -> Relation:
        if isinstance(node, WorkTable):
            return node
        is_volatile = any(term.effect == Effect.PINNED for below in node.walk() for term in below.terms)
        if self._node.token in node.free or (is_volatile and not isinstance(node, LocalRecursion)):
            return node.map_inputs(self._with_invariants)
        leaf = Leaf(node.columns)
        self._invariants[leaf] = functools.cache(lambda: self._run(node, self._read_input).collect(engine="streaming"))
        return leaf

    def _read(self, leaf: Leaf) -> pl.LazyFrame:
        if isinstance(leaf, WorkTable):
            return self._newest.lazy().rename(dict(zip(self._names, map(name_of, leaf.outputs), strict=True)))
        return self._invariants[leaf]().lazy()
