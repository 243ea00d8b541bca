"""The forms in which dates, times, timestamps and intervals enter and leave: text, Python, Polars and Arrow."""

import datetime as dt
import functools
import zoneinfo
from typing import Any

import numpy as np
import polars as pl

from sqlmr.compiler import time_zones
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.forms import FORMS, Form, cast_kernel
from sqlmr.runtime.kernels.on_demand import pa
from sqlmr.runtime.kernels.registry import in_batches
from sqlmr.runtime.kernels.temporal import conversions, zoned_times
from sqlmr.runtime.kernels.temporal.batch import infinity
from sqlmr.runtime.kernels.temporal.constructors import NO_END_OF_DAY
from sqlmr.runtime.kernels.temporal.counts import DAY
from sqlmr.runtime.kernels.temporal.interval_reading import read_intervals
from sqlmr.runtime.kernels.temporal.reading import read
from sqlmr.runtime.kernels.temporal.spelling import spell


def _to_text(value: pl.Expr, kind: Type) -> pl.Expr:
    return in_batches([value], t.VARCHAR, lambda values: spell(values, kind))


def _from_text(value: pl.Expr, to: Type, *, as_cast: bool = False) -> pl.Expr:
    return in_batches([value], to, lambda texts: read(texts, to, as_cast=as_cast))


@functools.cache
def _python_zone(name: str) -> dt.tzinfo:
    seconds = time_zones.fixed_offset(name)
    if seconds is None:
        return zoneinfo.ZoneInfo(time_zones.database_name(name))
    return dt.timezone(dt.timedelta(seconds=seconds))


def _aware_datetime(instant: dt.datetime, kind: Type) -> dt.datetime:
    aware = instant.replace(tzinfo=dt.UTC)
    return aware.astimezone(_python_zone(kind.zone)) if kind.zone else aware


@functools.cache
def _polars_zone(name: str) -> str:
    """UTC in place of a zone that Polars does not know. The instants are the same."""
    name = time_zones.database_name(name)
    if time_zones.fixed_offset(name) is not None:
        return time_zones.UTC
    try:
        pl.Series(dtype=pl.Datetime("us", time_zones.UTC)).dt.convert_time_zone(name)
    except pl.exceptions.PolarsError:
        return time_zones.UTC
    return name


def _aware_column(instants: pl.Expr, kind: Type) -> pl.Expr:
    zone = _polars_zone(kind.zone or time_zones.UTC)
    return instants.to_physical().cast(pl.Datetime("ns" if kind.has_nanos else "us", zone))


def _aware_time(packed: int, kind: Type) -> dt.time:
    micros, offset = (int(numbers[0]) for numbers in zoned_times.unpack(np.array([packed])))
    if micros == DAY:
        raise DataError(f"{NO_END_OF_DAY} Cast it to VARCHAR.")
    time = (dt.datetime.min + dt.timedelta(microseconds=micros)).time()
    return time.replace(tzinfo=dt.timezone(dt.timedelta(microseconds=offset)))


def _in_own_unit(array: Any, kind: Type) -> Any:
    """An infinite timestamp is the greatest count in any unit."""
    unit, step = ("s", 1_000_000) if kind == t.TIMESTAMP_S else ("ms", 1000)
    micros = array.cast(pa.int64()).fill_null(0).to_numpy()
    counts = np.where(np.abs(micros) == infinity(kind), micros, micros // step)
    return pa.array(counts, pa.timestamp(unit), mask=array.is_null().to_numpy(zero_copy_only=False))


_form = functools.partial(Form, _to_text, _from_text)
FORMS.update(dict.fromkeys(("DATE", "TIME", "TIMESTAMP", "TIMESTAMP_NS"), _form()))
FORMS.update(dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS"), _form(to_arrow=_in_own_unit)))
FORMS["TIMESTAMPTZ"] = FORMS["TIMESTAMPTZ_NS"] = _form(to_python=_aware_datetime, to_polars=_aware_column)
FORMS["TIMETZ"] = _form(to_python=_aware_time, to_polars=_to_text)  # neither Polars nor Arrow has such a type
FORMS["INTERVAL"] = Form(_to_text, lambda value, to: in_batches([value], to, read_intervals))

for _to in t.TEMPORAL:
    cast_kernel("VARCHAR", _to.kind)(lambda value, source, to, strict: _from_text(value, to, as_cast=True))
    for _source in t.TEMPORAL:
        cast_kernel(_source.kind, _to.kind)(conversions.convert)
