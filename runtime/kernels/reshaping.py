"""Kernels that make a list by picking items from others. Each works out where its items are, and gathers them once."""

import functools

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.buffers import Numbers, known_rows
from sqlmr.runtime.kernels.list_items import (
    Integers,
    as_stored,
    count_true,
    for_each_item,
    items_of,
    lengths_of,
    lists_of,
    places_by_length,
    running_total,
)
from sqlmr.runtime.kernels.memory import BUDGET
from sqlmr.runtime.kernels.registry import in_batches, kernel, patched, with_nulls_of

_FAR = 1 << 40  # beyond any list, and safe to add to
_MOST_ITEMS = 1 << 28  # in a batch of rows


def _picked(lists: pl.Series, counts: Integers, places: Integers) -> pl.Series:
    """From each list, its count of the places, which start at 0. One that is outside the list gives NULL."""
    items, stored = as_stored(lists)
    inside = places.view(np.uint64) < np.repeat(lengths_of(lists), counts).view(np.uint64)  # a negative one is not
    sources = np.repeat(running_total(stored)[:-1].astype(np.uint32), counts)
    sources += places.astype(np.uint32)
    return items.gather(Numbers(sources, inside).series())


def _checked(counts: pl.Series, call: Call) -> Integers:
    """The lengths of the lists to be made."""
    if counts.cast(pl.Float64).sum() > _MOST_ITEMS:
        raise DataError(f"The lists of {call.name} would have more than {_MOST_ITEMS:,} items.")
    return counts.fill_null(0).cast(pl.Int64).to_numpy()


def _choices(call: Call, lists: pl.Series, choices: pl.Series) -> tuple[pl.Series, Integers]:
    """The items and the lengths of the second argument, in the rows that have a first."""
    choices = with_nulls_of(choices, lists)
    if (items := items_of(choices)).has_nulls():
        raise DataError(f"The second list of {call.name} cannot hold a NULL.")
    return items, lengths_of(choices)


@kernel("list_select", "list_where")
def _select(call: Call, items: pl.Expr, choices: pl.Expr) -> pl.Expr:
    def select(lists: pl.Series, choices: pl.Series) -> pl.Series:
        chosen, counts = _choices(call, lists, choices)
        if call.name == "list_select":
            places = chosen.to_numpy() - 1
        else:
            places, counts = places_by_length(counts).compress(chosen.to_numpy()), count_true(chosen, counts)
        return lists_of(
            _picked(lists, counts, places), Numbers(counts, known_rows(lists) & known_rows(choices)).series()
        )

    return in_batches([items, choices], call.type, select)


@kernel("list_resize")
def _resize(call: Call, items: pl.Expr, length: pl.Expr, padding: pl.Expr) -> pl.Expr:
    budget = BUDGET.get()

    def resize(lists: pl.Series, lengths: pl.Series, paddings: pl.Series) -> pl.Series:
        lengths = with_nulls_of(lengths.fill_null(0), lists)
        if (lengths < 0).any():
            raise DataError(f"A list cannot have the length {lengths.min()!s}.")
        counts = _checked(lengths, call)
        budget.require_values(call.name, counts, call.type.element.width + t.BIGINT.width)
        places = places_by_length(counts)
        picked = _picked(lists, counts, places)
        if paddings.is_not_null().any():
            is_added = pl.Series(places >= np.repeat(lengths_of(lists), counts))
            picked = patched(picked, is_added, lambda added: added, for_each_item(paddings, counts))
        return lists_of(picked, lengths)

    return in_batches([items, length, padding], call.type, resize)


@kernel("list_zip")
def _zip(call: Call, *args: pl.Expr) -> pl.Expr:
    def zipped(*columns: pl.Series) -> pl.Series:
        *operands, truncates = columns
        lengths = [lengths_of(each) for each in operands]
        shortest, longest = functools.reduce(np.minimum, lengths), functools.reduce(np.maximum, lengths)
        counts = np.where(truncates.fill_null(False).to_numpy(), shortest, longest)
        fields = {
            f"f{number}": items_of(each) if (own == counts).all() else _picked(each, counts, places_by_length(counts))
            for number, (each, own) in enumerate(zip(operands, lengths, strict=True))
        }
        return lists_of(pl.DataFrame(fields).to_struct(), pl.Series(counts))

    return in_batches(args, call.type, zipped)


@kernel("stepped_slice")
def _stepped_slice(call: Call, *args: pl.Expr) -> pl.Expr:
    """A negative step goes from the first position down to the last."""

    def take(lists: pl.Series, *columns: pl.Series) -> pl.Series:
        (items, stored), operands = as_stored(lists), list(map(Numbers.of, columns))
        known = functools.reduce(np.logical_and, [each.known for each in operands], known_rows(lists))
        lengths = stored * known
        first, last, steps = (each.values.clip(-_FAR, _FAR) for each in operands)
        if ((steps == 0) & (lengths > 0)).any():
            raise DataError("The step of a slice cannot be 0.")
        first, last = (np.where(end < 0, lengths + end, end - 1) for end in (first, last))
        is_backwards = steps < 0
        start = np.where(is_backwards, np.minimum(first, lengths - 1), first.clip(0))
        span = np.where(is_backwards, start - last.clip(0), np.minimum(last, lengths - 1) - start)
        counts = (span // np.abs(steps).clip(1) + 1).clip(0)
        sources = np.repeat(start + running_total(stored)[:-1], counts)
        sources += places_by_length(counts) * np.repeat(steps, counts)
        return lists_of(items.gather(pl.Series(sources.astype(np.uint32))), Numbers(counts, known).series())

    return in_batches(args, call.type, take)


@kernel("list_repeat")
def _repeat(call: Call, items: pl.Expr, times: pl.Expr) -> pl.Expr:
    def repeat(lists: pl.Series, times: pl.Series) -> pl.Series:
        own = lengths_of(lists)
        lengths = with_nulls_of(times.clip(0, _MOST_ITEMS + 1) * own, lists)
        counts = _checked(lengths, call)
        return lists_of(_picked(lists, counts, places_by_length(counts) % np.repeat(own, counts)), lengths)

    return in_batches([items, times], call.type, repeat)
