"""Kernels for joins, on the rows that have met in one task."""

import polars as pl

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.relations import Join
from sqlmr.compiler.algebra.scalars import Column, SortKey
from sqlmr.compiler.planner.stages import PlannedJoin
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.expressions import temporary, where, with_values
from sqlmr.runtime.kernels.ordering import equality_key, operand, places, sort


def join(node: Join, left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
    if node.kind.startswith("asof"):
        return _asof(node, left, right)
    if node.kind == "inner":
        return _pairs(node, left, right)
    if node.keys and not node.residual:
        return _by_keys(node, node.kind, left, right)
    return _by_pairs(node, left, right)


def _keys(node: Join) -> tuple[list[pl.Expr], list[pl.Expr], bool]:
    """Polars lets NULLs match in all keys or none. For a mix, one more key keeps the others' NULLs apart."""
    nulls_match = any(key.nulls_match for key in node.keys)
    sides = []
    for side in (0, 1):
        values = [equality_key(operand(key[side]), key.left.type) for key in node.keys]  # type: ignore[arg-type]
        strict = [value.is_null() for value, key in zip(values, node.keys, strict=True) if not key.nulls_match]
        sides.append(
            [*values, pl.any_horizontal(strict).cast(pl.Int8) * (side + 1)] if nulls_match and strict else values
        )
    return sides[0], sides[1], nulls_match


def _by_keys(node: Join, kind: str, left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
    *sides, nulls_match = _keys(node)
    left_on, right_on = ({temporary(): key for key in keys} for keys in sides)
    left, right = left.with_columns(**left_on), right.with_columns(**right_on)
    if node.mark and kind == "mark":
        right = right.select(list(right_on)).unique().with_columns(**{name_of(node.mark): True})
    merges = isinstance(node, PlannedJoin) and node.algorithm == "sort-merge"
    if merges:  # Polars merges inputs that it knows to be sorted
        left, right = left.set_sorted(list(left_on)), right.set_sorted(list(right_on))
    joined = left.join(
        right,
        how="left" if kind == "mark" else kind,  # type: ignore[arg-type]
        left_on=list(left_on),
        right_on=list(right_on),
        nulls_equal=nulls_match,
        coalesce=False,
        maintain_order="left" if merges and kind != "full" else None,
    )
    return joined.with_columns(pl.col(name_of(node.mark)).is_not_null()) if node.mark and kind == "mark" else joined


def _pairs(node: Join, left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
    pairs = _by_keys(node, "inner", left, right) if node.keys else left.join(right, how="cross")
    return where(pairs, logic.all_of(node.residual))


def _numbered(frame: pl.LazyFrame) -> tuple[pl.LazyFrame, str]:
    """Computed now, so that both uses of it see the same numbers."""
    name = temporary()
    return frame.collect(engine="streaming").with_row_index(name).lazy(), name


def _by_pairs(node: Join, left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
    """Find the rows that are in some matching pair. The pairs themselves may be many, so they only ever stream."""
    left, row = _numbered(left)
    right, other = _numbered(right) if node.kind == "full" else (right.collect(engine="streaming").lazy(), "")
    pairs = _pairs(node, left, right)

    def matched(number: str) -> pl.Expr:
        return pl.col(number).is_in(pairs.select(number).unique().collect(engine="streaming").to_series().implode())

    if node.mark:
        return left.with_columns(matched(row).alias(name_of(node.mark)))
    if node.only_tests:
        return left.filter(matched(row) if node.kind == "semi" else ~matched(row))
    unmatched = [side.filter(~matched(number)) for side, number in ((left, row), (right, other)) if number]
    return pl.concat([pairs, *unmatched], how="diagonal")


def _asof(node: Join, left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
    """Each left row's candidate is the right row that sorts just before it."""
    comparison = node.across(node.residual[0])
    assert comparison
    pairs = [*[(key.left, key.right) for key in node.keys], comparison[1:]]
    keys = [Column("key", value.type) for value, _ in pairs]
    order = [SortKey(key, descending=key is keys[-1] and comparison[0][0] == "<") for key in keys]

    def with_keys(frame: pl.LazyFrame, side: int) -> pl.LazyFrame:
        return frame.with_columns(**{name_of(k): operand(pair[side]) for k, pair in zip(keys, pairs, strict=True)})

    names = [name_of(key) for key in keys]
    probes, known = with_keys(left, 0).collect(engine="streaming"), sort(with_keys(right, 1), order).collect()
    before = places(known.select(names), probes.select(names), order, after_ties="=" in comparison[0])
    candidates = known.select(pl.exclude(names).gather(before.replace(0, None) - 1))
    holds = temporary()
    from_both = with_values(probes.hstack(candidates).lazy(), [(holds, node.condition)])
    if node.kind == "asof":
        return from_both.filter(holds)
    return from_both.with_columns(pl.when(holds).then(name).alias(name) for name in candidates.columns)
