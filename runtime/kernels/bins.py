"""Kernels for the bins of histograms. A query has few sets of bins, so each is worked out on its own."""

import calendar
import datetime as dt
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.buffers import known_rows
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.flat_lists import FlatLists
from sqlmr.runtime.kernels.list_items import items_of, lengths_of, lists_of
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.ordering import equality_key, order_key
from sqlmr.runtime.kernels.registry import constant_at, in_batches, kernel, now, with_nulls_of

_X = pl.col("x")
_MOST_BINS = 1_000_000
_FINER = 1000  # the edges of bins of integers are worked out in thousandths
_SECOND, _MINUTE, _HOUR = 10**6, 60 * 10**6, 3600 * 10**6
# From each length on, a step of time is rounded to a unit.
_ROUNDED_TO = (
    (6 * _HOUR, _HOUR),
    (_HOUR, 15 * _MINUTE),
    (10 * _MINUTE, _MINUTE),
    (_MINUTE, 15 * _SECOND),
    (10 * _SECOND, _SECOND),
)
_EPOCH, _MICRO = dt.datetime(1970, 1, 1), dt.timedelta(microseconds=1)
_FIRST_TIME, _LAST_TIME = ((dt.datetime(year, 1, 1) - _EPOCH) // _MICRO for year in (1000, 9001))


def _edges(items: pl.Expr, kind: Type) -> pl.Expr:
    """Ascending, and each once."""
    distinct = items.filter(equality_key(items, kind).is_first_distinct())
    return distinct.sort_by(order_key(distinct, kind))


@kernel("bin_edges", inline=True)
def _bin_edges(call: Call, bins: pl.Expr) -> pl.Expr:
    return bins.list.eval(_edges(pl.element(), call.type.element))


@kernel("bin_number")
def _bin_number(call: Call, value: pl.Expr, bins: pl.Expr, is_exact: pl.Expr) -> pl.Expr:
    """From 1, or 0 for a value in no bin."""
    kind, exact = call.args[0].type, constant_at(call, 2)

    def among(values: pl.Series, given: pl.Series | None) -> pl.Series:
        if given is None or given.has_nulls():
            raise DataError("The bins of a histogram cannot be NULL.")
        edges, keys = now(given, order_key(_edges(_X, kind), kind)), now(values, order_key(_X, kind))
        if kind.children:  # Polars searches only among plain values
            ranks = pl.concat([edges, keys]).rank("dense")
            edges, keys = ranks.head(len(edges)), ranks.tail(len(keys))
        places = edges.search_sorted(keys, "left").cast(pl.Int64)
        is_inside = places < (edges.search_sorted(keys, "right") if exact else len(edges))
        return with_nulls_of((places + 1) * is_inside.cast(pl.Int64), values)

    def by_bins(values: pl.Series, lists: pl.Series) -> pl.Series:
        rows = pl.DataFrame({"x": values, "bins": lists}).with_row_index("row").drop_nulls("x")
        result = pl.Series(dtype=pl.Int64).clear(len(values))
        for part in rows.partition_by("bins"):
            result.scatter(part["row"], among(part["x"], part["bins"][0]))
        return result

    if (constants := constant_at(call, 1)) is not None:
        return in_batches([value], t.BIGINT, partial(among, given=series_of(constants, kind)))
    return in_batches([value, bins], t.BIGINT, by_bins)


@kernel("bin_counts")
def _bin_counts(call: Call, counted: pl.Expr, edges: pl.Expr, other: pl.Expr) -> pl.Expr:
    """A histogram, from a list of bin numbers and their counts.

    It has an entry for each edge. If any values are in no bin, a last one counts those under the key `other`, unless
    that is NULL.
    """

    def entries(counted: pl.Series, edges: pl.Series, other: pl.Series) -> pl.Series:
        found, edges = FlatLists.of(counted), with_nulls_of(edges, counted)
        numbers, counts = (field.to_numpy() for field in found.items.struct.unnest())
        slots = FlatLists(pl.Series(), lengths_of(edges) + 1)
        lasts, owners = slots.starts + slots.lengths - 1, found.owners()
        totals = np.zeros(slots.lengths.sum(), np.uint64)
        totals[slots.starts[owners] + (numbers - 1) % slots.lengths[owners]] = counts
        sources = np.arange(len(totals)) + len(other) - slots.owners()
        sources[lasts] = np.arange(len(other))
        keys = pl.concat([other, items_of(edges)], rechunk=True).gather(sources)
        is_kept = np.ones(len(totals), np.bool_)
        is_kept[lasts] = (totals[lasts] > 0) & known_rows(other)
        kept = FlatLists(pl.DataFrame({"f0": keys, "f1": totals}).to_struct(), slots.lengths).where(pl.Series(is_kept))
        return lists_of(kept.items, with_nulls_of(pl.Series(kept.lengths), edges))

    return in_batches([counted, edges, other], call.type, entries)


def _power_below(step: float) -> float:
    """The greatest power of ten that is less than a step, or that below 1 is no greater."""
    exponent = math.ceil(math.log10(step)) - 1 if step >= 1 else math.floor(math.log10(step))
    power: float = 10**exponent
    return power


def _nice(step: Any) -> Any:
    """The nearest multiple of 2 or of 5 at about the step's own size."""
    power = _power_below(step)
    units = power * (5 if 2 * power <= step else 1), power * (10 if 3 * power <= step else 2)
    return min((math.floor(step / unit + 0.5) * unit for unit in units), key=lambda nice: abs(nice - step))


def _integer_edges(low: int, high: int, number: int, is_nice: bool) -> Iterator[int]:
    """From the top down."""
    top, step = high * _FINER, max((high - low) * _FINER // number, 1)
    if is_nice and step > 1:
        step, number = _nice(step), 2 * number
        top = int(math.copysign(1, top + step - 1)) * (abs(top + step - 1) // step) * step
    edges = (edge // _FINER if edge >= 0 else -(-edge // _FINER) for edge in range(top, low * _FINER, -step))
    yield from list(dict.fromkeys(edges))[:number]


def _float_edges(low: float, high: float, number: int, is_nice: bool) -> Iterator[float]:
    """From the top down."""
    edge, step = high, high / number - low / number if math.isinf(high - low) else (high - low) / number
    scale = 10 / _power_below(step)
    if is_nice:
        step, number = _nice(step), 2 * number
        edge = math.ceil(high / step) * step
    for _ in range(number):
        shown = round(edge * scale) / scale if is_nice else edge
        if min(edge, shown) <= low:
            return
        yield shown
        edge -= step


def _nice_step(low: dt.datetime, high: dt.datetime, number: int) -> t.Interval:
    """A share of the difference of each field, where a fraction goes to the next field, without its finer parts."""
    months = (12 * (high.year - low.year) + high.month - low.month) / number
    days = (high.day - low.day) / number + 30 * (months % 1)
    clock = dt.datetime.combine(low, high.time()) - low
    micros = int(clock // _MICRO / number + (t.DAY_MICROS * (days % 1) if days > 0 else 0))
    step = t.Interval(int(months), int(days), micros)
    if step.months > 0 or step.days >= 5:
        return t.Interval(step.months, 0 if step.months >= 6 else step.days)
    unit = _HOUR if step.days > 0 else next((unit for least, unit in _ROUNDED_TO if micros >= least), 1)
    return step._replace(micros=int((micros + unit // 2) / unit) * unit)


def _nice_times(low: int, high: int, number: int) -> Iterator[int]:
    """From the top down. That is a round time, and the rounder the longer the step is."""
    if not _FIRST_TIME <= low <= high <= _LAST_TIME:
        raise DataError("Nice bins need times in the years 1000 to 9000.")
    first, edge = _EPOCH + low * _MICRO, _EPOCH + high * _MICRO
    step = _nice_step(first, edge, number)
    if step.months >= 12:
        start = dt.datetime(edge.year, edge.month, 1)
        edge = start if start == edge else _months_later(start, 1)
    else:
        unit = next((unit for unit in (_HOUR, _MINUTE, _SECOND) if step.micros >= unit), 1)
        edge += -high % (t.DAY_MICROS if step.months > 0 or step.days > 0 else unit) * _MICRO
    step = step if max(step) > 0 else t.Interval(micros=1)
    for _ in range(number):
        if edge < first:
            return
        yield (edge - _EPOCH) // _MICRO
        edge = _months_later(edge, -step.months) - dt.timedelta(step.days, microseconds=step.micros)


def _months_later(moment: dt.datetime, months: int) -> dt.datetime:
    year, month = divmod(12 * moment.year + moment.month - 1 + months, 12)
    if year < dt.MINYEAR + 1:
        return dt.datetime(dt.MINYEAR + 1, 1, 1)
    return moment.replace(year, month + 1, min(moment.day, calendar.monthrange(year, month + 1)[1]))


@kernel("equi_width_bins")
def _equi_width_bins(call: Call, *args: pl.Expr) -> pl.Expr:
    kind = call.type.element

    def edges(low: Any, high: Any, number: int, is_nice: bool) -> list[Any]:
        if not (math.isfinite(low) and math.isfinite(high) and low <= high):
            raise DataError("equi_width_bins takes finite ends, of which the first is not the greater.")
        if not 1 <= number <= _MOST_BINS:
            raise DataError(f"equi_width_bins makes from 1 to {_MOST_BINS:,} bins, not {number}.")
        if low == high:
            return [high]
        find = _float_edges if kind.is_float else _integer_edges
        found = list(
            _nice_times(low, high, number) if is_nice and kind.is_timestamp else find(low, high, number, is_nice)
        )
        return sorted({max([*found[:1], high]), *found[1:]})

    def for_each_row(*columns: pl.Series) -> pl.Series:
        rows = pl.DataFrame([column.to_physical() for column in columns])
        distinct = rows.drop_nulls().unique()
        held = pl.List(rows.dtypes[0])
        found = distinct.with_columns(edges=pl.Series([edges(*row) for row in distinct.rows()], dtype=held))
        return rows.join(found, rows.columns, "left", maintain_order="left")["edges"].cast(dtype_of(call.type))

    return in_batches(args, call.type, for_each_row)
