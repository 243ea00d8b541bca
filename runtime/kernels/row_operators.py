"""Runs a recursion's step on a few rows held as tuples, where a Polars query for each round would be all overhead."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import polars as pl

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.relations import Columns, Filter, Join, Leaf, Project, Relation, WorkTable
from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.runtime.kernels.dtypes import dtype_of, from_units, name_of
from sqlmr.runtime.kernels.row_scalars import Evaluate, NeedsKernel, Row, checker, evaluator

# Takes the last round's rows.
Step = Callable[[list[Row]], list[Row]]

_MOST_MATCHES = 64  # of one key


def tuples_of(frame: pl.DataFrame, columns: Columns) -> list[Row]:
    """Raises NeedsKernel if a value is not an ordinary one."""
    values = [map(checker(column.type), frame[name_of(column)].to_physical().to_list()) for column in columns]
    return list(zip(*values, strict=True)) if columns else [()] * frame.height


def frame_of(rows: Sequence[Row], columns: Columns) -> pl.DataFrame:
    def typed(position: int, column: Column) -> pl.Series:
        values, kind = [row[position] for row in rows], column.type
        if kind.is_decimal:
            return pl.select(from_units(pl.lit(pl.Series(values, dtype=pl.Int128)), kind)).to_series()
        return pl.Series(values, dtype=dtype_of(kind))

    return pl.DataFrame({name_of(column): typed(position, column) for position, column in enumerate(columns)})


def step_of(node: Relation, invariant: Callable[[Leaf], pl.DataFrame]) -> Step:
    """Raises NeedsKernel unless the operators are filters, projections and inner joins on keys with an invariant."""
    match node:
        case WorkTable():
            return lambda rows: rows
        case Filter(source, condition):
            below, holds = step_of(source, invariant), evaluator(condition, _positions(source.columns))
            return lambda rows: list(filter(holds, below(rows)))
        case Project(source):
            below = step_of(source, invariant)
            project = _row_of([node.computed.get(column, column) for column in node.columns], source.columns)
            return lambda rows: list(map(project, below(rows)))
        case Join("inner") if node.keys and not any(key.nulls_match for key in node.keys):
            return _lookup_join(node, invariant)
    raise NeedsKernel


def _lookup_join(node: Join, invariant: Callable[[Leaf], pl.DataFrame]) -> Step:
    holds_left = type(node.left) is Leaf
    held, probing = (node.left, node.right) if holds_left else (node.right, node.left)
    if type(held) is not Leaf:
        raise NeedsKernel
    left_key = _row_of([key.left for key in node.keys], node.left.columns)
    right_key = _row_of([key.right for key in node.keys], node.right.columns)
    held_key, probing_key = (left_key, right_key) if holds_left else (right_key, left_key)
    below, holds = step_of(probing, invariant), evaluator(logic.all_of(node.residual), _positions(node.columns))
    index: dict[Row, list[Row]] = defaultdict(list)
    for row in tuples_of(invariant(held), held.columns):
        if None not in (key := held_key(row)):
            index[key].append(row)
    if any(len(matches) > _MOST_MATCHES for matches in index.values()):
        raise NeedsKernel

    def step(rows: list[Row]) -> list[Row]:
        pairs = ((row, match) for row in below(rows) for match in index.get(probing_key(row), ()))
        return list(filter(holds, (match + row if holds_left else row + match for row, match in pairs)))

    return step


def _row_of(values: Sequence[Scalar], columns: Columns) -> Evaluate:
    parts = [evaluator(value, _positions(columns)) for value in values]
    return lambda row: tuple([part(row) for part in parts])


def _positions(columns: Columns) -> dict[Column, int]:
    return {column: position for position, column in enumerate(columns)}
