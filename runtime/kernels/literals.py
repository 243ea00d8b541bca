"""Converts between Polars data and the Python values that literals hold."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal
from sqlmr.compiler.algebra.types import Interval, Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.calendars import require_near
from sqlmr.runtime.kernels.dtypes import dtype_of, pack


def _is_compound(kind: Type) -> bool:
    return bool(kind.children) or kind == t.INTERVAL


def series_of(values: Sequence[Any], kind: Type, name: str = "") -> pl.Series:
    """Compound values are put together from plain series, as Polars' constructors guess at nested types."""
    if not _is_compound(kind) or all(value is None for value in values):
        return pl.Series(name, values, dtype_of(kind))
    if kind.physical.is_list:
        return _lists(values, kind).alias(name)
    children = kind.children or (t.INTEGER, t.INTEGER, t.BIGINT)
    fields = [series_of([value and value[n] for value in values], child) for n, child in enumerate(children)]
    built = pack([pl.lit(field) for field in fields], pl.lit(pl.Series([value is not None for value in values])))
    return pl.select(
        (built if kind.is_struct else built.struct.rename_fields(Interval._fields)).alias(name)
    ).to_series()


def _lists(values: Sequence[Any], kind: Type) -> pl.Series:
    items = series_of([item for value in values for item in value or ()], kind.element)
    if len(values) == 1:
        return items.implode()
    owners = pl.Series([row for row, value in enumerate(values) for _ in value or ()], dtype=pl.Int64)
    filled = pl.DataFrame({"row": owners, "items": items}).group_by("row", maintain_order=True).agg("items")
    choices = pl.concat([items.clear().implode(), filled["items"]])
    numbers = itertools.count(1)
    return choices.gather(pl.Series([None if v is None else next(numbers) if v else 0 for v in values], dtype=pl.Int64))


def expression_of(literal: Literal) -> pl.Expr:
    if literal.value is not None and _is_compound(literal.type):
        return pl.lit(series_of([literal.value], literal.type)).first()
    if literal.type.is_integer:
        return _integer(literal.value, literal.type)
    if literal.type == t.VARCHAR and literal.value is not None:
        return pl.lit(literal.value)
    return pl.lit(literal.value, dtype_of(literal.type))


@functools.lru_cache(1024)
def _integer(value: int | None, kind: Type) -> pl.Expr:
    """Polars takes many times as long to make a literal of a given type as to make any other expression."""
    return pl.lit(value, dtype_of(kind))


def values_of(series: pl.Series, kind: Type) -> list[Any]:
    """Python's values. Dates beyond its range come as numbers, which `series_of` takes back but no literal may hold."""
    try:
        values = require_near(series).to_list()
    except DataError:
        values = series.cast(_with_counts(series.dtype)).to_list()
    return [_plain(value, kind) for value in values] if _is_compound(kind) else values


def _with_counts(dtype: Any) -> Any:
    """A type with integers in place of its dates and timestamps, at any depth."""
    if isinstance(dtype, pl.List):
        return pl.List(_with_counts(dtype.inner))
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _with_counts(field.dtype) for field in dtype.fields})
    return pl.Int64 if dtype in (pl.Date, pl.Datetime) else dtype


def _plain(value: Any, kind: Type) -> Any:
    if value is None or not _is_compound(kind):
        return value
    if kind.physical.is_list:
        return tuple(_plain(item, kind.element) for item in value)
    return tuple(map(_plain, value.values(), kind.children)) if kind.is_struct else Interval(**value)
