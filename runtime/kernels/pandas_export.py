"""Turns rows in the kernels' form into a pandas frame, with dtypes that pandas can compute with and no digit lost.

A column's dtype depends on its values as well as its type. The partitions of one frame must agree, so choosing a
layout is a step of its own.
"""

import enum
from collections.abc import Sequence
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import DataError, Error
from sqlmr.runtime.kernels import export
from sqlmr.runtime.kernels.dtypes import contains
from sqlmr.runtime.kernels.registry import now

# A DOUBLE gives back any decimal number of so many digits, and holds the powers of ten up to this one exactly.
_DOUBLE_DIGITS = 15
_LAST_EXACT_POWER = 22
# Inside a list or a struct, PyArrow does not convert these well.
_NESTED_AS_OBJECTS = (t.UUID, t.JSON, t.HUGEINT, t.UHUGEINT, t.INTERVAL)


class Layout(enum.IntEnum):
    """How pandas holds a column. Each can hold the values of those before it.

    PLAIN is the type's usual dtype, NULLABLE pandas' masked integers and booleans, and OBJECTS Python's values.
    """

    PLAIN = enum.auto()
    NULLABLE = enum.auto()
    OBJECTS = enum.auto()


def require_pandas(caller: str) -> None:
    try:
        import pandas  # noqa: F401
    except ImportError:
        raise Error(f"{caller} needs pandas. Install it with: pip install 'sqlmr[pandas]'") from None


def layouts_of(rows: pl.DataFrame, types: Sequence[Type]) -> list[Layout]:
    """For each column, the first layout that holds its values."""
    return [_layout_of(values, kind) for values, kind in zip(rows, types, strict=True)]


def to_pandas(rows: pl.DataFrame, names: Sequence[str], types: Sequence[Type], layouts: Sequence[Layout]) -> Any:
    import pandas as pd

    columns = map(_column, rows, types, layouts)
    return pd.DataFrame(dict(zip(names, columns, strict=True)), copy=False)


def _layout_of(values: pl.Series, kind: Type) -> Layout:
    if kind.children and contains(kind, lambda part: part.is_map or part in _NESTED_AS_OBJECTS):
        return Layout.OBJECTS
    if kind.is_decimal:
        return Layout.PLAIN if _survives_as_doubles(values, kind) else Layout.OBJECTS
    if kind in (t.HUGEINT, t.UHUGEINT) and _bigints(values, kind).null_count() > values.null_count():
        return Layout.OBJECTS
    has_no_missing_value = kind.is_integer or kind in (t.UHUGEINT, t.BOOLEAN)
    return Layout.NULLABLE if has_no_missing_value and values.has_nulls() else Layout.PLAIN


def _column(values: pl.Series, kind: Type, layout: Layout) -> Any:
    import pandas as pd

    if layout == Layout.OBJECTS:
        return pd.Series(export.to_python(values, kind), dtype=object)
    if kind.is_decimal:
        values, kind = _doubles(values, kind), t.DOUBLE
    elif kind in (t.HUGEINT, t.UHUGEINT):
        values, kind = _bigints(values, kind), t.BIGINT
    array = _durations(values).to_arrow() if kind == t.INTERVAL else export.to_arrow(values, kind)
    if layout == Layout.NULLABLE:
        nullable = pd.api.types.pandas_dtype("boolean" if kind == t.BOOLEAN else str(values.dtype))
        return array.to_pandas(types_mapper=lambda _: nullable)
    # Unless it is copied, a column that shares Arrow's memory cannot be edited.
    return array.to_pandas(date_as_object=False, integer_object_nulls=bool(kind.children)).copy()


def _bigints(values: pl.Series, kind: Type) -> pl.Series:
    """NULL where a value is too large."""
    return export.to_polars(values, kind).cast(pl.Int64, strict=False)


def _has_few_digits(values: pl.Series, kind: Type) -> bool:
    return kind.scale <= _LAST_EXACT_POWER and bool((values.to_physical().abs() < 10**_DOUBLE_DIGITS).all())


def _doubles(values: pl.Series, kind: Type) -> pl.Series:
    """The nearest to each decimal. NumPy divides, since Polars would multiply by the rounded inverse."""
    if _has_few_digits(values, kind):
        return pl.Series(values.to_physical().cast(pl.Float64).to_numpy() / float(10**kind.scale), nan_to_null=True)
    return values.cast(pl.String).cast(pl.Float64)


def _survives_as_doubles(values: pl.Series, kind: Type) -> bool:
    """Whether each decimal's DOUBLE prints as that decimal."""
    if _has_few_digits(values, kind):
        return True
    return _doubles(values, kind).cast(pl.String).cast(values.dtype, strict=False).equals(values)


def _durations(intervals: pl.Series) -> pl.Series:
    months, days, micros = (pl.col("x").struct[place].cast(pl.Int128) for place in range(3))
    total = now(intervals, (months * 30 + days) * t.DAY_MICROS + micros)
    if (total.abs() > t.BIGINT.bounds[1]).any():
        raise DataError("An INTERVAL is longer than pandas can hold. Cast it to VARCHAR.")
    return total.cast(pl.Int64).cast(pl.Duration("us"))
