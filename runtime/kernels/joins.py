"""Kernels for joins, on the rows that have met in one task."""

import contextlib
from collections.abc import Iterator

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.relations import Join
from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.compiler.costs.algorithms import MOST_TRIED_PER_KEY
from sqlmr.compiler.planner.stages import PlannedJoin
from sqlmr.runtime.kernels.batches import Watch, for_each_batch, from_batches, streamed
from sqlmr.runtime.kernels.direct_joins import DirectTable, direct_join
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.expressions import temporary, where, with_values
from sqlmr.runtime.kernels.ordering import equality_key, operand
from sqlmr.runtime.kernels.pattern_joins import pattern_join, search_of
from sqlmr.runtime.kernels.range_joins import has_match, packed_sides, range_pairs

_MOST_STREAMED_PAST = 10_000
_SAMPLED = 10_000
_MOST_UNWATCHED_PAIRS = 200_000_000


def join(node: Join, left: pl.LazyFrame, right: pl.LazyFrame, watch: Watch) -> pl.LazyFrame:
    """Where very many pairs are tried, they pass through `watch`."""
    if node.kind.startswith("asof"):
        return _asof(node, left, right)
    if isinstance(node, PlannedJoin) and node.tries_direct:
        return _directly(node, left, right)
    if node.kind == "inner":
        return _pairs(node, left, right, watch)
    if node.keys and not node.residual:
        return _by_keys(node, node.kind, left, right)
    if node.only_tests and node.bounds and not _beyond_bounds(node):
        held = right.collect(engine="streaming")
        if held.height > MOST_TRIED_PER_KEY and (not node.keys or _should_search(node, held, 1)):
            rows = left.collect(engine="streaming")
            return _tested(node, rows.lazy(), pl.lit(has_match(node, rows, held)))
        right = held.lazy()
    return _by_pairs(node, left, right, watch)


def _with_held_side(
    node: Join, left: pl.LazyFrame, right: pl.LazyFrame
) -> tuple[pl.DataFrame, pl.LazyFrame, pl.LazyFrame]:
    """The build side's rows, and the two sides, of which that one now reads those rows."""
    if _holds_left(node):
        held = left.collect(engine="streaming")
        return held, held.lazy(), right
    held = right.collect(engine="streaming")
    return held, left, held.lazy()


def _holds_left(node: Join) -> bool:
    return isinstance(node, PlannedJoin) and node.build == "left"


def _directly(node: PlannedJoin, left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
    """Through a direct-address table if the build side's keys turn out to suit one, and else by hashing."""
    [(left_key, right_key, _)] = node.keys
    assert isinstance(left_key, Column) and isinstance(right_key, Column)
    held, left, right = _with_held_side(node, left, right)
    if _holds_left(node):
        joined = direct_join(right, right_key, held, left_key, is_outer=False)
    elif node.only_tests:
        flags = DirectTable.of_flags(held[name_of(right_key)])
        joined = _tested(node, left, flags.look_up(left_key)) if flags else None
    else:
        joined = direct_join(left, left_key, held, right_key, is_outer=node.kind == "left")
    return _by_keys(node, node.kind, left, right) if joined is None else joined


def _tested(node: Join, left: pl.LazyFrame, is_matched: pl.Expr) -> pl.LazyFrame:
    """The result of a semi, anti or mark join."""
    if node.mark:
        return left.with_columns(is_matched.alias(name_of(node.mark)))
    return left.filter(is_matched if node.kind == "semi" else ~is_matched)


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


def _pairs(node: Join, left: pl.LazyFrame, right: pl.LazyFrame, watch: Watch) -> pl.LazyFrame:
    if node.bounds:
        held, left, right = _with_held_side(node, left, right)
        if _should_search(node, held, 0 if _holds_left(node) else 1):
            pairs = range_pairs(node, left.collect(engine="streaming"), right.collect(engine="streaming"))
            return _that_meet(node, pairs, [], watch)
    if not node.keys and isinstance(node, PlannedJoin) and (search := search_of(node)):
        held, left, right = _with_held_side(node, left, right)
        if (matched := pattern_join(node, search, held, right if _holds_left(node) else left)) is not None:
            return matched
    pairs = _by_keys(node, "inner", left, right) if node.keys else left.join(right, how="cross")
    return _that_meet(node, pairs, [bound.term for bound in node.bounds], watch)


def _that_meet(node: Join, pairs: pl.LazyFrame, bounds: list[Scalar], watch: Watch) -> pl.LazyFrame:
    """The pairs that meet those bounds and the other terms. If none does, no later operator sees a cancellation."""
    others = _beyond_bounds(node)
    if not (watch and others and isinstance(node, PlannedJoin) and node.pairs > _MOST_UNWATCHED_PAIRS):
        return where(pairs, logic.all_of([*bounds, *others]))
    pairs = watch(where(pairs, logic.all_of(bounds)))
    if safe := [term for term in others if not term.effect]:  # as a column, or Polars would test them before the watch
        pairs = with_values(pairs, [(name := temporary(), logic.all_of(safe))]).filter(name)
    return where(pairs, logic.all_of(term for term in others if term.effect))


def _beyond_bounds(node: Join) -> list[Scalar]:
    return [term for term in node.residual if all(term is not bound.term for bound in node.bounds)]


def _should_search(node: Join, held: pl.DataFrame, side: int) -> bool:
    """Whether a range join beats streaming the other side past these rows: it does if many of them share a key."""
    if not node.keys:  # Polars has a range join of its own, which is good for few rows of numbers
        is_numeric = all(bound.left.type.is_integer or bound.left.type.is_timestamp for bound in node.bounds)
        return held.height > (_MOST_STREAMED_PAST if is_numeric else MOST_TRIED_PER_KEY)
    if held.height <= MOST_TRIED_PER_KEY:
        return False
    sample = held.sample(min(held.height, _SAMPLED), seed=0)
    left_keys, right_keys, _ = _keys(node)
    keys = [key.alias(temporary()) for key in (left_keys, right_keys)[side]]
    sizes = sample.group_by(keys).len()["len"].cast(pl.Int64)
    chance_of_same_key = (sizes * (sizes - 1)).sum() / (sample.height * (sample.height - 1))
    return bool(chance_of_same_key * held.height > MOST_TRIED_PER_KEY)


def _by_pairs(node: Join, left: pl.LazyFrame, right: pl.LazyFrame, watch: Watch) -> pl.LazyFrame:
    """Find the rows that are in some matching pair. The pairs themselves may be many, so they only ever stream."""
    sides = [side.collect(engine="streaming") for side in (left, right)]
    kept = {temporary(): rows for rows in (sides if node.kind == "full" else sides[:1])}
    numbered = [rows.with_row_index(number).lazy() for number, rows in kept.items()]
    pairs = _pairs(node, numbered[0], numbered[1] if node.kind == "full" else sides[1].lazy(), watch)
    is_matched = {number: np.zeros(rows.height, np.bool_) for number, rows in kept.items()}

    def marked(found: pl.DataFrame) -> pl.DataFrame:
        for number, flags in is_matched.items():
            flags[found[number].to_numpy()] = True
        return found

    if node.only_tests:
        for_each_batch(pairs.select(list(kept)), marked)
        [flags], name = is_matched.values(), temporary()
        return _tested(node, sides[0].with_columns(pl.Series(name, flags)).lazy(), pl.col(name))
    schema = {**sides[0].schema, **sides[1].schema}

    def batches() -> Iterator[pl.DataFrame]:
        with contextlib.closing(streamed(pairs.select(*schema, *kept))) as received:
            for found in received:
                yield marked(found).select(*schema)
        for number, rows in kept.items():
            yield pl.concat([pl.DataFrame(schema=schema), rows.filter(~is_matched[number])], how="diagonal")

    return from_batches(batches, schema)


def _asof(node: Join, left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
    """Each left row's candidate is the right row that sorts just before it, by the keys and then the inequality."""
    [bound], place, holds = node.bounds, temporary(), temporary()
    sides = left.collect(engine="streaming"), right.collect(engine="streaming")
    probes, known = (
        rows.with_columns(packed.alias(place)).lazy().sort(place, maintain_order=True)
        for rows, packed in zip(sides, packed_sides(node, *sides, bound, left_is_less=False), strict=True)
    )
    candidates = probes.join_asof(known, on=place, allow_exact_matches=bound.may_tie)
    from_both = with_values(candidates, [(holds, node.condition)])
    if node.kind == "asof":
        return from_both.filter(holds)
    return from_both.with_columns(pl.when(holds).then(name).alias(name) for name in map(name_of, node.right.columns))
