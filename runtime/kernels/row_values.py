"""The Python values of rows that are held as tuples.

Values are in their physical form: decimals as counts of their last digit, dates as days and timestamps as microseconds.
A list is a tuple. Only ordinary values are held so, and not those such as a NaN or a date beyond the year 9999.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.dtypes import dtype_of, name_of
from sqlmr.runtime.kernels.literals import series_of

Row = tuple[Any, ...]

_LAST_DAY = 2_932_896  # 9999-12-31
_FIRST_DAY = -719_162  # 0001-01-01


class NeedsKernel(Exception):
    """Only the kernels know this operator or type, or the result for these values."""


def checker(kind: Type) -> Callable[[Any], Any]:
    """Passes the ordinary values of a type, and raises NeedsKernel for the others."""
    if kind in (t.BOOLEAN, t.VARCHAR):
        return lambda value: value
    if kind.is_list and kind == t.list_of(kind.element) and (kind.element.is_integer or kind.element == t.VARCHAR):
        return lambda items: None if items is None else tuple(items)
    low, high = _bounds(kind)

    def check(value: Any) -> Any:
        if value is not None and not low <= value <= high:
            raise NeedsKernel
        return value

    return check


def _bounds(kind: Type) -> tuple[float, float]:
    if kind.is_exact:
        return kind.bounds
    if kind == t.DOUBLE:
        return -math.inf, math.inf
    if kind in (t.DATE, t.TIMESTAMP):
        unit = 1 if kind == t.DATE else t.DAY_MICROS
        return _FIRST_DAY * unit, _LAST_DAY * unit
    raise NeedsKernel


def row_values(series: pl.Series, kind: Type) -> list[Any]:
    return list(map(checker(kind), series.to_physical().to_list()))


def tuples_of(frame: pl.DataFrame, columns: Columns) -> list[Row]:
    values = [row_values(frame[name_of(column)], column.type) for column in columns]
    return list(zip(*values, strict=True)) if columns else [()] * frame.height


def frame_of(rows: Sequence[Row], columns: Columns) -> pl.DataFrame:
    return pl.DataFrame([_series([row[place] for row in rows], c.type, name_of(c)) for place, c in enumerate(columns)])


def _series(values: Sequence[Any], kind: Type, name: str) -> pl.Series:
    if kind.is_decimal:
        return pl.Series(name, values, pl.Int128).reinterpret(dtype=dtype_of(kind))
    return series_of(values, kind, name)
