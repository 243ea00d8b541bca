"""Kernels for lists and structs. Positions count from 1, or from the end if negative."""

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Column, Literal
from sqlmr.runtime.kernels.buffers import Numbers, known_rows
from sqlmr.runtime.kernels.dtypes import dtype_of, name_of, pack
from sqlmr.runtime.kernels.expressions import evaluator
from sqlmr.runtime.kernels.flat_lists import FlatLists
from sqlmr.runtime.kernels.list_items import as_stored, count_true, filtered, for_each_item, items_of, lengths_of
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.memory import affordable
from sqlmr.runtime.kernels.ordering import equality_key, needs_equality_key
from sqlmr.runtime.kernels.registry import constant_at, direct, fail_where, in_batches, kernel, look_up
from sqlmr.runtime.kernels.temporal.series import timestamp_series

_FAR = 1 << 40
_LONGEST_SERIES = 1 << 28

direct(
    {
        "list_reverse": lambda items: items.list.reverse(),
        "list_join": lambda items, separator: items.list.join(separator, ignore_nulls=True),
        "flatten": lambda items: items.list.eval(pl.element().explode(empty_as_null=False, keep_nulls=False)),
    }
)


@kernel("list_value", inline=True)
def _list_value(call: Call, *items: pl.Expr) -> pl.Expr:
    """Polars interleaves plain values faster as an array, and as bytes faster than as bits."""
    element = call.type.element
    if element == t.BOOLEAN:
        lists = pl.concat_arr([item.cast(pl.UInt8) for item in items]).arr.to_list()
    else:
        lists = pl.concat_arr(items).arr.to_list() if element.is_numeric else pl.list(*items)
    return lists.cast(dtype_of(call.type))


@kernel("list_drop_nulls", inline=True)
def _drop_nulls(call: Call, items: pl.Expr) -> pl.Expr:
    def drop(lists: pl.Series) -> pl.Series:
        flat = items_of(lists)
        return filtered(lists, flat, flat.is_not_null()) if flat.has_nulls() else lists

    return in_batches([items], call.type, drop)


@kernel("list_count_distinct", inline=True)
def _count_distinct(call: Call, items: pl.Expr) -> pl.Expr:
    if needs_equality_key(kind := call.args[0].type.element):
        items = items.list.eval(equality_key(pl.element(), kind))
    return items.list.n_unique().cast(dtype_of(call.type))


@kernel("struct", inline=True)
def _struct(call: Call, *fields: pl.Expr) -> pl.Expr:
    return pack(fields)


@kernel("field", inline=True, fixed_from=1)
def _field(call: Call, struct: pl.Expr, position: int) -> pl.Expr:
    return struct.struct.field(f"f{position}")


@kernel("list_extract")
def _extract(call: Call, items: pl.Expr, position: pl.Expr) -> pl.Expr:
    index = pl.when(position > 0).then(position - 1).when(position < 0).then(position)
    if constants := constant_at(call, 0):
        inside = pl.when(index.is_between(-len(constants), len(constants) - 1)).then(index)
        return look_up(series_of(constants, call.type), inside, call.type)
    return items.list.get(index.clip(-_FAR, _FAR), null_on_oob=True)


@kernel("list_slice")
def _slice(call: Call, items: pl.Expr, first: pl.Expr, last: pl.Expr) -> pl.Expr:
    parts = items.list if call.type.is_list else items.bin if call.type == t.BLOB else items.str
    length = (
        items.list.len() if call.type.is_list else items.bin.size() if call.type == t.BLOB else items.str.len_chars()
    )
    length = length.cast(pl.Int64)
    first, last = first.clip(-_FAR, _FAR), last.clip(-_FAR, _FAR)
    start = pl.when(first < 0).then(length + first).otherwise(first - 1).clip(0)
    count = (pl.when(last < 0).then(length + last + 1).otherwise(last) - start).clip(0)
    sliced = parts.slice(start.fill_null(0), count.fill_null(0))
    return pl.when(count.is_not_null()).then(sliced)


@kernel("list_concat")
def _concat(call: Call, *lists: pl.Expr) -> pl.Expr:
    return pl.list(*lists).list.eval(pl.element().explode(empty_as_null=False, keep_nulls=False))


@kernel("list_contains")
def _contains(call: Call, items: pl.Expr, item: pl.Expr) -> pl.Expr:
    kind = call.args[1].type
    if needs_equality_key(kind):
        items, item = items.list.eval(equality_key(pl.element(), kind)), equality_key(item, kind)
    known = items.is_not_null() & (item.is_not_null() | (items.list.len() == 0))
    return pl.when(known).then(items.list.contains(item, nulls_equal=False).fill_null(False))


@kernel("any_item", inline=True, fixed_from=2)
def _any_item(call: Call, value: pl.Expr, items: pl.Expr, symbol: str) -> pl.Expr:
    """`value symbol ANY (items)`. It is NULL if no comparison holds and one is NULL. A NULL list has no items."""
    left, right = Column("value", call.args[0].type), Column("item", call.args[1].type.element)
    compared = evaluator(Call(symbol, (left, right), t.BOOLEAN))

    def holds(values: pl.Series, lists: pl.Series) -> pl.Series:
        lengths = lengths_of(lists)
        tests = compared(pl.DataFrame({name_of(left): for_each_item(values, lengths), name_of(right): items_of(lists)}))
        is_met = pl.Series(count_true(tests, lengths) > 0)
        if not tests.has_nulls():
            return is_met
        return is_met.zip_with(is_met | pl.Series(count_true(tests.is_null(), lengths) == 0), is_met.clear(1))

    return in_batches([value, items], call.type, holds)


@kernel("list_position")
def _position(call: Call, items: pl.Expr, item: pl.Expr) -> pl.Expr:
    """Of the first item that is not distinct from the one sought."""
    kind = call.args[1].type
    if needs_equality_key(kind):
        items, item = items.list.eval(equality_key(pl.element(), kind)), equality_key(item, kind)

    def find(lists: pl.Series, sought: pl.Series) -> pl.Series:
        flat = FlatLists(*as_stored(lists))
        sought = sought.head(1) if isinstance(call.args[1], Literal) else for_each_item(sought, flat.lengths)
        matches = np.flatnonzero(flat.items.eq_missing(sought).to_numpy())
        rows, found = np.searchsorted(flat.starts, matches, "right") - 1, np.zeros(len(lists), np.int32)
        found[rows[::-1]] = (matches - flat.starts.take(rows) + 1)[::-1]  # backwards, so that the first match stays
        return Numbers(found, (found > 0) & known_rows(lists)).series()

    return in_batches([items, item], call.type, find)


@kernel("list_unique", inline=True)
def _unique(call: Call, items: pl.Expr) -> pl.Expr:
    if needs_equality_key(call.type):
        return items.list.filter(equality_key(pl.element(), call.type.element).is_first_distinct())
    return items.list.unique(maintain_order=True)


@kernel("series")
def _series(call: Call, start: pl.Expr, stop: pl.Expr, step: pl.Expr, *options: pl.Expr) -> pl.Expr:
    if call.type.element.is_timestamp:
        return timestamp_series(call, start, stop, step, _LONGEST_SERIES)
    inclusive, stride = constant_at(call, 3), step.cast(pl.Int128)
    span = stop.to_physical().cast(pl.Int128) - start.to_physical().cast(pl.Int128)
    span = span if inclusive else span - stride.sign()
    count = pl.when((stride == 0) & span.is_not_null()).then(0).otherwise((span // stride + 1).clip(0))
    too_long = f"A series of {{}} values is too long for a list; the limit is {_LONGEST_SERIES:,}."
    count = fail_where(count > _LONGEST_SERIES, count.cast(pl.Int64, strict=False), t.BIGINT, too_long, count)
    return pl.int_ranges(0, affordable(count, t.BIGINT.width, "range")) * step + start
