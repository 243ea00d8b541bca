"""Turns rows in the kernels' form into Python values, Polars, Arrow and text."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.calendars import require_near
from sqlmr.runtime.kernels.casts import checked
from sqlmr.runtime.kernels.dtypes import contains, dtype_of, pack
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.kernels.forms import form_of
from sqlmr.runtime.kernels.registry import now
from sqlmr.runtime.kernels.to_text import to_text

_X = pl.col("x")


def to_python(series: pl.Series, kind: Type) -> list[Any]:
    require_near(series, "is outside what Python can hold. Cast it to VARCHAR.")
    try:
        values = series.to_list()
        if contains(kind, lambda part: part.is_struct or part in (t.INTERVAL, t.TIMESTAMPTZ) or part != part.physical):
            return [python_form(value, kind) for value in values]
    except (ValueError, OverflowError) as error:
        raise DataError(f"A {kind} is outside what Python can hold ({error}). Cast it to VARCHAR.") from None
    return values


def python_form(value: Any, kind: Type) -> Any:
    """From the value that Polars gives for the kernels' form."""
    if value is None:
        return None
    if own := form_of(kind).to_python:
        return own(value, kind)
    if kind.physical.is_list:
        return [python_form(item, kind.element) for item in value]
    if kind.is_struct:
        fields = tuple(map(python_form, value.values(), kind.children))
        return dict(zip(kind.names, fields, strict=True)) if kind.names else fields
    if kind == t.INTERVAL:
        return dt.timedelta(days=value["months"] * 30 + value["days"], microseconds=value["micros"])
    return value


def _field_names(kind: Type) -> Sequence[str]:
    return kind.names or [f"element{place + 1}" for place in range(len(kind.children))]


def polars_form(value: pl.Expr, kind: Type) -> pl.Expr:
    """With the fields' names, the time zone, and Polars' own types for maps and the like."""
    if own := form_of(kind).to_polars:
        return own(value, kind)
    if kind.is_list and contains(kind, lambda part: part.is_struct or part == t.TIMESTAMPTZ or part != part.physical):
        return value.list.eval(polars_form(pl.element(), kind.element))
    if kind.is_struct:
        fields = [polars_form(value.struct[n], child) for n, child in enumerate(kind.children)]
        return pack(fields, value.is_not_null()).struct.rename_fields(_field_names(kind))
    return value


def to_polars(series: pl.Series, kind: Type) -> pl.Series:
    value = polars_form(_X, kind)
    return series.alias("x") if value is _X else now(series, value)


def _without_huge_integers(kind: Type) -> Type:
    """Arrow has none of 128 bits."""
    if kind in (t.HUGEINT, t.UHUGEINT):
        return t.decimal(t.MAX_PRECISION, 0)
    return replace(kind, children=tuple(map(_without_huge_integers, kind.children))) if kind.children else kind


def _is_within(integers: pl.Series, kind: Type) -> bool:
    ends = integers.min(), integers.max()
    return all(isinstance(end, int) and kind.bounds[0] <= end <= kind.bounds[1] for end in ends)


def to_arrow_form(series: pl.Series, kind: Type) -> pl.Series:
    """The Polars form, in types that Polars can hand to Arrow."""
    narrower = _without_huge_integers(kind)
    if kind == t.HUGEINT and _is_within(series, narrower):  # as nearly every sum of integers is
        return series.cast(dtype_of(narrower)).alias("x")
    with translating_errors():
        return to_polars(series if narrower == kind else now(series, checked(_X, kind, narrower)), narrower)


def to_arrow(series: pl.Series, kind: Type) -> Any:
    return arrow_form(to_arrow_form(series, kind).to_arrow(), kind)


def arrow_form(array: Any, kind: Type) -> Any:
    """From the Polars form as an Arrow array, with the types that only Arrow has."""
    if own := form_of(kind).to_arrow:
        return own(array, kind)
    kind = kind.physical
    if not contains(kind, lambda part: part == t.INTERVAL or form_of(part).to_arrow is not None):
        return array
    import numpy as np
    import pyarrow as pa

    if kind.is_list:
        return pa.LargeListArray.from_arrays(
            array.offsets, arrow_form(array.values, kind.element), mask=array.is_null()
        )
    if kind.is_struct:
        fields = [arrow_form(array.field(n), child) for n, child in enumerate(kind.children)]
        return pa.StructArray.from_arrays(fields, _field_names(kind), mask=array.is_null())
    months, days, micros = (array.field(n).fill_null(0).to_numpy() for n in range(3))
    if (np.abs(micros) > 2**63 // 1000).any():
        raise DataError("An INTERVAL has more hours than Arrow can hold. Cast it to VARCHAR.")
    packed = np.rec.fromarrays([months, days, micros * 1000], dtype="i4,i4,i8")
    return pa.Array.from_buffers(
        pa.month_day_nano_interval(),
        len(array),
        [array.is_valid().buffers()[1], pa.py_buffer(packed.tobytes())],
    )


def to_strings(series: pl.Series, kind: Type) -> pl.Series:
    return now(series, to_text(_X, kind))
