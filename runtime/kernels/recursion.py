"""The kernel of a recursive CTE whose rounds all run within one task."""

import functools
from collections.abc import Callable, Iterator

import polars as pl

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.relations import Aggregate, Join, Leaf, Relation, WorkTable
from sqlmr.compiler.algebra.scalars import Effect
from sqlmr.compiler.planner.stages import LocalRecursion, too_many_rounds
from sqlmr.runtime.kernels.batches import from_batches
from sqlmr.runtime.kernels.dtypes import dtype_of, name_of

Read = Callable[[Leaf], pl.LazyFrame]
Run = Callable[[Relation, Read], pl.LazyFrame]

# The rows of so many rounds, or so many rows, are handed on together.
_ROUNDS_PER_BATCH = 64
_ROWS_PER_BATCH = 100_000
_MOST_CHUNKS = 32


def recursion(node: LocalRecursion, run: Run, read: Read) -> pl.LazyFrame:
    """The rounds run as their rows are asked for, so a LIMIT above ends even an endless recursion."""

    def batches() -> Iterator[pl.DataFrame]:
        pending: list[pl.DataFrame] = []
        for rows in _Rounds(node, run, read):
            pending.append(rows)
            if len(pending) == _ROUNDS_PER_BATCH or sum(map(len, pending)) >= _ROWS_PER_BATCH:
                yield pl.concat(pending, rechunk=True)
                pending = []
        if pending:
            yield pl.concat(pending, rechunk=True)

    return from_batches(batches, {name_of(column): dtype_of(column.type) for column in node.outputs})


class _Rounds:
    """Each round's new rows. What does not depend on the last round is computed once."""

    def __init__(self, node: LocalRecursion, run: Run, read: Read) -> None:
        self._node, self._run = node, run
        self._names = [name_of(column) for column in node.outputs]
        self._invariants: dict[Leaf, Callable[[], pl.DataFrame]] = {}
        self._read_input = read
        self._step = self._with_invariants(node.branches[1])
        self._newest = pl.DataFrame()

    def __iter__(self) -> Iterator[pl.DataFrame]:
        node = self._node
        self._newest = known = self._rows(0, self._run(node.branches[0], self._read_input), None)
        yield self._newest
        for number in range(1, node.limit + 2):
            self._newest = self._rows(1, self._run(self._step, self._read), known)
            if self._newest.is_empty():
                return
            if number > node.limit:
                raise too_many_rounds(node.token.name, node.limit)
            yield self._newest
            if node.token not in node.branches[1].free:  # the optimizer has found that one round is all
                return
            if node.distinct:
                known = pl.concat([known, self._newest], rechunk=known.n_chunks() > _MOST_CHUNKS)

    def _rows(self, branch: int, frame: pl.LazyFrame, known: pl.DataFrame | None) -> pl.DataFrame:
        """A branch's rows under the recursion's own columns; for UNION, only those that are new."""
        node = self._node
        frame = frame.select(**{name: name_of(c) for name, c in zip(self._names, node.sources[branch], strict=True)})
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
