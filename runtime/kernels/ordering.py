"""Equality and order of values as SQL has them, where Polars' own differ."""

import typing
from collections.abc import Sequence

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Column, Literal, Scalar, SortKey
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.dtypes import col, huge, name_of, pack
from sqlmr.runtime.kernels.literals import expression_of
from sqlmr.runtime.kernels.packed_keys import KeyValues, packed

Side = typing.Literal["left", "right"]

_FEWEST_PACKED = 4_000
# With more columns, sorting the row numbers and then gathering each column is faster than sorting the rows.
_MOST_COLUMNS_MOVED = 4
_MOST_CACHED = 200_000


def operand(value: Scalar) -> pl.Expr:
    """An operator's operand, which the compiler has reduced to a column or a constant."""
    if isinstance(value, Column):
        return col(value)
    assert isinstance(value, Literal)
    return expression_of(value)


def order_key(value: pl.Expr, kind: Type) -> pl.Expr:
    """A value that Polars sorts rightly: a month is 30 days, and a NULL inside a value is the greatest."""
    kind = kind.physical
    if kind == t.INTERVAL:
        months, days, micros = (value.struct.field(name).cast(pl.Int128) for name in t.Interval._fields)
        return (months * huge(30) + days) * huge(t.DAY_MICROS) + micros
    if kind.is_list:
        return value.list.eval(pack([pl.element().is_null(), order_key(pl.element(), kind.element)]))
    if kind.is_struct:
        fields = [(value.struct.field(f"f{place}"), child) for place, child in enumerate(kind.children)]
        keys = [key for field, child in fields for key in (field.is_null(), order_key(field, child))]
        return pack(keys, value.is_not_null())
    return value


def needs_equality_key(kind: Type) -> bool:
    return kind.contains(t.INTERVAL)


def equality_key(value: pl.Expr, kind: Type) -> pl.Expr:
    return order_key(value, kind) if needs_equality_key(kind) else value


def hash_of(keys: Sequence[Column], seed: int) -> pl.Expr:
    """Its high bits are the best mixed. It holds within one version of Polars only, so it is never stored."""
    mixed = pl.lit(0, pl.UInt64)
    for key in keys:
        mixed = (mixed ^ equality_key(col(key), key.type).hash(seed)) * pl.lit(0x9E3779B97F4A7C15, pl.UInt64)
    return mixed


def known_sorted(frame: pl.LazyFrame, keys: Sequence[SortKey]) -> pl.LazyFrame:
    """Tell Polars, which then groups and joins these rows without a hash table."""
    names = [name_of(key.value) for key in keys if isinstance(key.value, Column)]
    _, descending, nulls_last = sort_arguments(keys)
    return frame.set_sorted(names, descending=descending, nulls_last=nulls_last)


def sort_arguments(keys: Sequence[SortKey]) -> tuple[list[pl.Expr], list[bool], list[bool]]:
    """The `by`, `descending` and `nulls_last` of a Polars sort."""
    keys = [key for key in keys if isinstance(key.value, Column)]
    by = [order_key(operand(key.value), key.value.type) for key in keys]
    return by, [key.descending for key in keys], [not key.nulls_first for key in keys]


def sort(frame: pl.LazyFrame, keys: Sequence[SortKey]) -> pl.LazyFrame:
    """All the rows in order. Ties keep their order, so that an answer depends little on the partitioning.

    The rows are computed at once, since packing needs the range of each key.
    """
    if not sort_arguments(keys)[0]:
        return frame
    rows = frame.collect(engine="streaming")
    if rows.height < _FEWEST_PACKED:
        return lazy_sort(rows.lazy(), keys)
    values = key_values(rows, keys)
    while len(values) > 1 and _is_in_order(values[-1]):  # the sort is stable, so such a last key decides nothing
        values.pop()
    if (key := packed(values)) is None:
        return lazy_sort(rows.lazy(), keys)
    if key.is_sorted():
        return rows.lazy()
    if rows.width <= _MOST_COLUMNS_MOVED:
        return rows.with_columns(key).lazy().sort(key.name, maintain_order=True).drop(key.name)
    numbered = key.to_frame().lazy().with_row_index("row")
    order = numbered.sort(key.name, maintain_order=True).select("row").collect(engine="streaming")
    return rows.rechunk()[order.to_series().rechunk()].lazy()


def _is_in_order(key: KeyValues) -> bool:
    values = key.values
    is_plain = values.dtype.is_integer() or values.dtype.is_temporal()
    return is_plain and not values.has_nulls() and values.is_sorted(descending=key.descending)


def lazy_sort(frame: pl.LazyFrame, keys: Sequence[SortKey]) -> pl.LazyFrame:
    """Polars' own stable sort. Below a slice, it holds only the rows that could be among the first."""
    by, descending, nulls_last = sort_arguments(keys)
    return frame.sort(by, descending=descending, nulls_last=nulls_last, maintain_order=True) if by else frame


def key_values(rows: pl.DataFrame, keys: Sequence[SortKey]) -> list[KeyValues]:
    by, descending, nulls_last = sort_arguments(keys)
    columns = rows.select(value.alias(str(place)) for place, value in enumerate(by))
    return [KeyValues(*key) for key in zip(columns, descending, nulls_last, strict=True)]


def places(known: pl.DataFrame, sought: pl.DataFrame, keys: Sequence[SortKey], *, after_ties: bool) -> pl.Series:
    """For each sought row, how many of the known rows sort before it. Both frames have just the key columns."""
    key = comparable(known, sought, keys)
    return search(key.head(known.height).sort(), key.slice(known.height), after_ties=after_ties)


def comparable(known: pl.DataFrame, sought: pl.DataFrame, keys: Sequence[SortKey]) -> pl.Series:
    """An integer for each known row and then for each sought row. Any row compares with a known one as its keys do."""
    rows = pl.concat([known, sought], how="diagonal")
    values = key_values(rows, keys)
    if not values:
        return pl.zeros(rows.height, pl.Int32, eager=True)
    if (key := packed(values, known.height)) is not None:
        return key
    return _dense_ranks(rows, keys)


def ranks_of(rows: pl.DataFrame, keys: Sequence[SortKey]) -> pl.Series:
    """Each row's dense rank, from 0."""
    if not sort_arguments(keys)[0]:
        return pl.zeros(rows.height, pl.Int64, eager=True)
    key = packed(key_values(rows, keys))
    return (_dense_ranks(rows, keys) if key is None else key.rank("dense") - 1).cast(pl.Int64)


def _dense_ranks(rows: pl.DataFrame, keys: Sequence[SortKey]) -> pl.Series:
    in_order = lazy_sort(rows.lazy().with_row_index("row"), keys)
    ranks = in_order.select("row", rank=pack(sort_arguments(keys)[0]).rle_id())
    return ranks.sort("row").collect()["rank"]


def search(known: pl.Series, sought: pl.Series, *, after_ties: bool) -> pl.Series:
    """Binary search in sorted integers. In more than the cache holds, it is faster to seek the values in order."""
    side: Side = "right" if after_ties else "left"
    if len(known) <= _MOST_CACHED or sought.is_sorted():
        return known.rechunk().search_sorted(sought, side).cast(pl.Int64)
    in_order = sought.to_frame("value").with_row_index("row").lazy().sort("value").collect(engine="streaming")
    found = known.rechunk().search_sorted(in_order["value"], side).cast(pl.Int64)
    return pl.zeros(len(found), pl.Int64, eager=True).scatter(in_order["row"], found)
