"""Equality and order of values as SQL has them, where Polars' own differ."""

from collections.abc import Sequence

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Column, Literal, Scalar, SortKey
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.dtypes import col, huge, name_of, pack
from sqlmr.runtime.kernels.literals import expression_of


def operand(value: Scalar) -> pl.Expr:
    """An operator's operand, which the compiler has reduced to a column or a constant."""
    if isinstance(value, Column):
        return col(value)
    assert isinstance(value, Literal)
    return expression_of(value)


def order_key(value: pl.Expr, kind: Type) -> pl.Expr:
    """A value that Polars sorts rightly: a month is 30 days, and a NULL inside a value is the greatest."""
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
    """Ties keep their order, so that an answer depends as little as possible on the partitioning."""
    by, descending, nulls_last = sort_arguments(keys)
    return frame.sort(by, descending=descending, nulls_last=nulls_last, maintain_order=True) if by else frame


def places(known: pl.DataFrame, sought: pl.DataFrame, keys: Sequence[SortKey], *, after_ties: bool) -> pl.Series:
    """For each sought row, how many of the known rows sort before it. Both frames have just the key columns."""
    parts = [
        known.lazy().with_columns(row=pl.lit(None, pl.get_index_type())),
        sought.lazy().with_row_index("row"),
    ]
    merged = sort(pl.concat(parts if after_ties else parts[::-1], how="diagonal"), keys)
    counted = merged.select("row", place=pl.col("row").is_null().cum_sum().cast(pl.Int64)).drop_nulls("row")
    return counted.sort("row").collect()["place"]
