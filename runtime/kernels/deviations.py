"""The median absolute deviation of each of many groups."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import AggregateCall, Call, Column
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.shapes import deviation
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.expressions import evaluator
from sqlmr.runtime.kernels.flat_lists import FlatLists, Integers
from sqlmr.runtime.kernels.list_items import for_each_item
from sqlmr.runtime.kernels.numbers import Floats
from sqlmr.runtime.kernels.quantiles import arranged, selected


def median_deviations(call: AggregateCall, groups: FlatLists) -> pl.Series:
    """Finite doubles are sorted once. All other values are selected from twice: as they are, and as deviations."""
    kind, lengths = call.args[0].type, groups.lengths
    middle = [(lengths - 1) // 2, lengths // 2]
    if kind == t.DOUBLE and len(groups.items) and np.isfinite(groups.items.to_numpy()).all():
        ordered = FlatLists(arranged(groups, kind, None), lengths)
        centres = _halfway(list(map(ordered.item_at, middle)), lengths, kind).to_numpy()
        return _halfway([groups.column(_distance(ordered, centres, place)) for place in middle], lengths, kind)
    value, centre = Column("value", kind), Column("centre", kind)
    medians = for_each_item(_halfway(selected(groups, kind, middle), lengths, kind), lengths)
    distances = evaluator(deviation(value, centre))(
        pl.DataFrame({name_of(value): groups.items, name_of(centre): medians})
    )
    return _halfway(selected(FlatLists(distances, lengths), call.type, middle), lengths, call.type)


def _halfway(middle: Sequence[pl.Series], lengths: Integers, kind: Type) -> pl.Series:
    """The medians, from the two middle values of each group."""
    columns = Column("low", kind), Column("high", kind), Column("weight", t.DOUBLE)
    weights = pl.Series(np.where(lengths & 1, 0.0, 0.5))
    rows = pl.DataFrame(dict(zip(map(name_of, columns), (*middle, weights), strict=True)))
    return evaluator(Call("interpolate", columns, kind))(rows)


def _distance(ordered: FlatLists, centres: Floats, place: Integers) -> Floats:
    """For each sorted group, the distance from its centre that stands at a place among all its items' distances.

    The items up to that distance are neighbours, so a binary search finds the first of them.
    """
    numbers, low = ordered.items.to_numpy(), ordered.starts
    high = low + ordered.lengths - place - 1

    def offsets(places: Integers) -> Floats:
        found: Floats = numbers.take(places, mode="clip") - centres
        return found

    with np.errstate(all="ignore"):
        while (is_open := low < high).any():
            first = (low + high) >> 1
            goes_right = is_open & (-offsets(first) > offsets(first + place + 1))
            low, high = np.where(goes_right, first + 1, low), np.where(goes_right, high, first)
        distances: Floats = np.maximum(np.abs(offsets(low)), np.abs(offsets(low + place)))
    return distances
