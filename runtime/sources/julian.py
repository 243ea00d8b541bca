"""Dates from Java's old calendar, which is Julian before 15 October 1582. Hive and Spark write it in ORC files.

A value keeps its year, month and day, as it does when they read it.
"""

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.dtypes import dtype_of, pack

# In days since 1970: the first Gregorian day, and 1 March of the Julian year 0.
_REFORM = -141_427
_JULIAN_START = -719_470
_JULIAN_CENTURY = 36_525


def from_julian(value: pl.Expr, kind: Type) -> pl.Expr:
    """With the dates and timestamps in a value, at any depth, in the Gregorian calendar."""
    if not any(map(kind.contains, (t.DATE, t.TIMESTAMP, t.TIMESTAMPTZ))):
        return value
    if kind.is_struct:
        fields = [from_julian(value.struct[place], child) for place, child in enumerate(kind.children)]
        return pack(fields, value.is_not_null())
    if kind.children:
        return value.list.eval(from_julian(pl.element(), kind.element))
    count, unit = value.to_physical(), 1 if kind == t.DATE else t.DAY_MICROS
    centuries = (count // unit - _JULIAN_START) // _JULIAN_CENTURY
    leap_days = pl.when(count < _REFORM * unit).then(centuries - centuries // 4 - 2).otherwise(0)
    return (count - leap_days * unit).cast(dtype_of(kind))
