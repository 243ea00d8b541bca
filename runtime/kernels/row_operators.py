"""Runs a recursion's step on a few rows held as tuples, where a Polars query for each round would be all overhead."""

from collections import defaultdict
from collections.abc import Callable

import polars as pl

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.relations import Filter, Join, Leaf, Project, Relation, WorkTable
from sqlmr.runtime.kernels.row_scalars import Evaluators
from sqlmr.runtime.kernels.row_values import NeedsKernel, Row, tuples_of

Operator = Callable[[list[Row]], list[Row]]

_MOST_MATCHES = 64  # of one key
FEW_ROWS = 64
# A round in Polars costs as much as so many calls of a kernel for one row.
_KERNEL_CALLS_PER_ROUND = 8


class TupleStep:
    """Gives a round's rows from the last round's, which pays for up to `most_rows` of those.

    Raises NeedsKernel unless its operators are filters, projections, and inner or left joins with an invariant.
    """

    def __init__(self, node: Relation, invariant: Callable[[Leaf], pl.DataFrame]) -> None:
        self._invariant, self._evaluators, self._most_matches = invariant, Evaluators(), 1
        self.run = self._operator(node)
        calls = self._evaluators.kernel_calls * self._most_matches
        self.most_rows = _KERNEL_CALLS_PER_ROUND // calls if calls else FEW_ROWS

    def _operator(self, node: Relation) -> Operator:
        match node:
            case WorkTable():
                return lambda rows: rows
            case Filter(source, condition):
                below, holds = self._operator(source), self._evaluators.of(condition, source.columns)
                return lambda rows: list(filter(holds, below(rows)))
            case Project(source):
                below = self._operator(source)
                project = self._evaluators.of_row([node.computed.get(c, c) for c in node.columns], source.columns)
                return lambda rows: list(map(project, below(rows)))
            case Join("inner" | "left") if not any(key.nulls_match for key in node.keys):
                return self._lookup_join(node)
        raise NeedsKernel

    def _lookup_join(self, node: Join) -> Operator:
        holds_left = type(node.left) is Leaf and node.kind == "inner"
        held, probing = (node.left, node.right) if holds_left else (node.right, node.left)
        if type(held) is not Leaf:
            raise NeedsKernel
        below, holds = self._operator(probing), self._evaluators.of(logic.all_of(node.residual), node.columns)
        left_key = self._evaluators.of_row([key.left for key in node.keys], node.left.columns)
        right_key = self._evaluators.of_row([key.right for key in node.keys], node.right.columns)
        held_key, probing_key = (left_key, right_key) if holds_left else (right_key, left_key)
        index: dict[Row, list[Row]] = defaultdict(list)
        for row in tuples_of(self._invariant(held), held.columns):
            if None not in (key := held_key(row)):
                index[key].append(row)
        most_matches = max(map(len, index.values()), default=1)
        if most_matches > _MOST_MATCHES:
            raise NeedsKernel
        self._most_matches *= most_matches
        nulls = (None,) * len(held.columns)

        def joined(row: Row) -> list[Row]:
            pairs = (match + row if holds_left else row + match for match in index.get(probing_key(row), ()))
            found = list(filter(holds, pairs))
            return found if found or node.kind == "inner" else [row + nulls]

        return lambda rows: [pair for row in below(rows) for pair in joined(row)]
