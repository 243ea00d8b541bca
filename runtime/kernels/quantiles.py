"""Kernels for quantiles. Each takes a list for each group, and finds the wanted values by selection."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import AggregateCall, Literal
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.aggregates import SKETCH_POINTS
from sqlmr.runtime.kernels.buffers import physical_of
from sqlmr.runtime.kernels.dtypes import from_units, huge
from sqlmr.runtime.kernels.flat_lists import FlatLists, Integers
from sqlmr.runtime.kernels.list_items import count_true, items_of
from sqlmr.runtime.kernels.numbers import is_within
from sqlmr.runtime.kernels.ordering import order_key
from sqlmr.runtime.kernels.text_bytes import leading_bytes

# Selection takes several calls from Python for each group, and sorting or partitioning around a few places one.
# The shortest groups are sorted together by length.
_SHORTEST_SELECTED, _SHORTEST_SORTED_IN_PLACE = 2_000, 200
_MOST_PARTITIONED = 4
# Polars sorts each list by itself, at a fixed cost for each.
_SHORTEST_SORTED_APART = 20
_FEWEST_BY_BYTES = 5_000  # texts in all


class Quantile(NamedTuple):
    """The constants of a quantile primitive. `side` is discrete, floor or ceil."""

    fraction: float | Decimal
    side: str
    descending: bool

    @staticmethod
    def of(call: AggregateCall) -> "Quantile":
        return Quantile(*[arg.value for arg in call.args[-3:] if isinstance(arg, Literal)])

    def positions(self, counts: Integers) -> Integers:
        """Where it stands among so many ascending values, counting from 0."""
        if self.side != "discrete":
            found = (np.floor if self.side == "floor" else np.ceil)((counts - 1) * float(self.fraction))
        elif isinstance(self.fraction, float):
            found = np.ceil(counts * self.fraction) - 1
        else:
            top, bottom = Decimal(self.fraction).as_integer_ratio()
            exact = (pl.lit(pl.Series(counts)).cast(pl.Int128) * huge(top) - huge(1)) // huge(bottom)
            found = pl.select(exact.cast(pl.Int64)).to_series().to_numpy()
        positions: Integers = found.astype(np.int64).clip(0)
        return counts - 1 - positions if self.descending else positions


def quantiles(lists: pl.Series, kind: Type, wanted: Sequence[Quantile]) -> pl.Series:
    """A struct for each list, with a field for each quantile."""
    groups = FlatLists.of(lists)
    found = selected(groups, kind, [quantile.positions(groups.lengths) for quantile in wanted])
    return pl.DataFrame({f"f{number}": each for number, each in enumerate(found)}).to_struct()


def selected(groups: FlatLists, kind: Type, positions: Sequence[Integers]) -> list[pl.Series]:
    """For each array of positions, each group's item that would stand there if it were sorted.

    Texts are selected by their leading bytes, as numbers, and then from among those that tie.
    """
    items = groups.items
    if items.dtype not in (pl.String, pl.Binary) or len(items) < _FEWEST_BY_BYTES or len(positions) > _MOST_PARTITIONED:
        return _by_arranging(groups, kind, positions)
    heads = FlatLists(leading_bytes(items), groups.lengths)
    numbers, found = heads.items.to_numpy(), []
    for own, chosen in zip(positions, _by_arranging(heads, t.BIGINT, positions), strict=True):
        pivots = np.repeat(chosen.fill_null(0).to_numpy(), groups.lengths)
        tied, before = (
            groups.where(pl.Series(numbers == pivots)),
            count_true(pl.Series(numbers < pivots), groups.lengths),
        )
        if 2 * len(tied.items) > len(items):
            return _by_arranging(groups, kind, positions)
        found += selected(tied, kind, [own - before])
    return found


def _by_arranging(groups: FlatLists, kind: Type, positions: Sequence[Integers]) -> list[pl.Series]:
    in_place = FlatLists(arranged(groups, kind, np.stack(positions, axis=1)), groups.lengths)
    return list(map(in_place.item_at, positions))


def weighted_quantiles(lists: pl.Series, weights: pl.Series, kind: Type, wanted: Sequence[Quantile]) -> pl.Series:
    """The same, where each value stands for as many rows as its weight says."""
    groups = FlatLists.of(lists)
    weight = FlatLists.of(weights).items.filter(lists.explode(empty_as_null=False, keep_nulls=False).is_not_null())
    points = pl.DataFrame({"group": groups.owners(), "value": groups.items, "weight": weight})
    points = points.sort("group", order_key(pl.col("value"), kind))
    before = np.concatenate([[0], points["weight"].to_numpy().cumsum()])
    first = before[groups.starts]
    counts = before[groups.starts + groups.lengths] - first
    places = [np.searchsorted(before, first + quantile.positions(counts), "right") - 1 for quantile in wanted]
    return _fields(points["value"], places, counts)


def sketch(lists: pl.Series, kind: Type) -> pl.Series:
    """For each list, its least value and others at even steps of rank up to the greatest, and their weights.

    A point's weight is the number of values since the point before. Sketches merge by putting their points together.
    """
    groups = FlatLists.of(lists)
    sizes = groups.lengths.clip(max=SKETCH_POINTS)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    steps = np.arange(len(owners)) - (sizes.cumsum() - sizes)[owners]
    places = groups.starts[owners] - (-steps * (groups.lengths - 1)[owners] // (sizes - 1).clip(1)[owners])
    values = FlatLists(arranged(groups, kind, None).gather(places), sizes)
    weights = FlatLists(pl.Series(np.diff(places, prepend=-1)), sizes)
    return pl.DataFrame({"f0": values.lists(), "f1": weights.lists()}).to_struct()


def _fields(values: pl.Series, places: Sequence[Integers], counts: Integers) -> pl.Series:
    is_empty = np.flatnonzero(counts == 0)
    found = [values.gather(pl.Series(each).scatter(is_empty, None)) for each in places]
    return pl.DataFrame({f"f{number}": each for number, each in enumerate(found)}).to_struct()


def arranged(groups: FlatLists, kind: Type, positions: Integers | None) -> pl.Series:
    """The items with each group sorted, or at least with the right ones at the group's row of `positions`."""
    items = groups.items
    physical = physical_of(items)
    if physical.dtype == pl.Int128 and is_within(physical, *t.BIGINT.bounds):
        numbers = physical.cast(pl.Int64).to_numpy(writable=True)
        _arrange(numbers, groups, positions)
        return pl.select(from_units(pl.lit(pl.Series(numbers)).cast(pl.Int128), kind)).to_series()
    if physical.dtype.is_numeric() and physical.dtype != pl.Int128 and kind != t.INTERVAL:
        numbers = physical.to_numpy(writable=True)
        _arrange(numbers, groups, positions)
        return pl.Series(numbers).cast(items.dtype)
    if items.dtype in (pl.String, pl.Binary) and len(items) >= _SHORTEST_SORTED_APART * len(groups.lengths):
        return items_of(groups.lists().list.sort())
    # NumPy holds no other type, so the values' ranks stand in for them.
    by_rank = items.to_frame().select(order_key(pl.first(), kind).arg_sort()).to_series().to_numpy()
    ranks = np.empty_like(by_rank)
    ranks[by_rank] = np.arange(len(by_rank))
    _arrange(ranks, groups, positions)
    return items.gather(by_rank[ranks])


def _arrange(numbers: NDArray[Any], groups: FlatLists, positions: Integers | None) -> None:
    """In place. NumPy puts NaN last, as SQL does."""
    starts, lengths = groups.starts, groups.lengths
    is_long = lengths >= _SHORTEST_SELECTED
    for group in np.flatnonzero(is_long):
        own = numbers[starts[group] : starts[group] + lengths[group]]
        if positions is None:
            own.sort()
        else:
            _select(own, np.unique(positions[group]))
    is_medium = ~is_long & (lengths >= _SHORTEST_SORTED_IN_PLACE)
    for group, start, length in zip(
        *[each[is_medium].tolist() for each in (np.arange(len(starts)), starts, lengths)], strict=True
    ):
        if positions is None or positions.shape[1] > _MOST_PARTITIONED:
            numbers[start : start + length].sort()
        else:
            numbers[start : start + length].partition(positions[group])
    short = np.flatnonzero((lengths > 1) & (lengths < _SHORTEST_SORTED_IN_PLACE))
    short = short[np.argsort(lengths[short].astype(np.uint8), kind="stable")]  # a radix sort
    for alike in np.split(short, np.flatnonzero(np.diff(lengths[short])) + 1) if len(short) else ():
        windows = np.lib.stride_tricks.sliding_window_view(numbers, lengths[alike[0]], writeable=True)
        matrix = windows[starts[alike]]
        matrix.sort(axis=1)
        windows[starts[alike]] = matrix


def _select(numbers: NDArray[Any], positions: Integers) -> None:
    """Quickselect for several ascending positions: the middle one, and then those on either side of it."""
    if len(positions):
        middle = len(positions) // 2
        pivot = positions[middle]
        numbers.partition(pivot)
        _select(numbers[:pivot], positions[:middle])
        _select(numbers[pivot + 1 :], positions[middle + 1 :] - pivot - 1)
