"""Casts between dates, times and timestamps, and the kernels of AT TIME ZONE."""

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Bounds
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.temporal import zoned_times
from sqlmr.runtime.kernels.temporal.batch import Batch, OnInfinity
from sqlmr.runtime.kernels.temporal.constructors import NO_END_OF_DAY
from sqlmr.runtime.kernels.temporal.counts import (
    DAY,
    SECOND,
    Counts,
    Intervals,
    divide,
    modulo,
    quotient,
    rounded_quotient,
)
from sqlmr.runtime.kernels.temporal.vectorize import numpy_kernel, vectorized
from sqlmr.runtime.kernels.temporal.zones import WallClock, days_of, micros_of, zone_named

_STEPS = {t.TIMESTAMP_S: SECOND, t.TIMESTAMP_MS: 1000}


def convert(value: pl.Expr, source: Type, to: Type, strict: bool, bounds: Bounds | None = None) -> pl.Expr:
    """The type that has a zone says in which one the other type's value is meant."""
    has_same_unit = (source.physical.is_timestamp and to.is_timestamp) or (source.has_nanos and to.has_nanos)
    if has_same_unit and zone_named(source.zone or to.zone or "UTC").is_utc:
        return value
    on_infinity: OnInfinity = "keep" if to.has_infinity else "reject"
    problem = f"Cannot convert {{0}} to {to}." if strict else None
    return vectorized(_convert, [value], [source], to, on_infinity, problem, [bounds])


def _convert(batch: Batch, values: Counts) -> Counts:
    source, to = batch.types[0], batch.result
    zone = zone_named(source.zone or "UTC")
    if source == t.TIMETZ:
        micros = zoned_times.local_time(values)
        batch.reject(micros == DAY, NO_END_OF_DAY)
        return micros
    if source == t.TIME:
        return zoned_times.pack(values, zone_named(to.zone or "UTC").offset_at(values))
    if source.has_nanos and to.has_nanos:
        return _from_utc(batch, values, source.zone) if source.zone else _to_utc(batch, values, to.zone)
    if source.has_nanos:
        values = values // 1000 if source.is_instant and to == t.DATE else rounded_quotient(values, 1000)
    if to == t.DATE:
        return days_of(values, t.TIMESTAMP, zone)
    if to in (t.TIME, t.TIMETZ):
        micros = zone.wall_clock(values).micros
        return micros if to == t.TIME else zoned_times.pack(micros, zone.offset_at(values))
    if source == t.DATE and to.has_nanos and zone_named(to.zone or "UTC").is_utc:
        return batch.total((values, DAY * 1000))
    if source == t.DATE:
        values = batch.total((values, DAY))
    if source.zone and not to.zone:
        values = batch.total((values, 1), (zone.offset_at(values), 1))
    elif to.zone and not source.zone and not zone_named(to.zone).is_utc:
        values = zone_named(to.zone).instant(batch, WallClock(*divide(values, DAY)))
    return values if source == t.DATE and not to.has_nanos else in_precision(batch, values, to)


def in_precision(batch: Batch, micros: Counts, to: Type) -> Counts:
    if step := _STEPS.get(to):
        return batch.total((rounded_quotient(micros, step), step))
    return batch.total((micros, 1000)) if to.has_nanos else micros


@numpy_kernel("from_utc", on_infinity="keep", fixed_from=1)
def _from_utc(batch: Batch, instants: Counts, zone: str) -> Counts:
    offsets = zone_named(zone).offset_at(micros_of(instants, batch.result))
    return batch.total((instants, 1), (offsets, 1000 if batch.result.has_nanos else 1))


@numpy_kernel("to_utc", on_infinity="keep", fixed_from=1)
def _to_utc(batch: Batch, moments: Counts, zone: str) -> Counts:
    offsets = zone_named(zone).offset_for(WallClock(*divide(micros_of(moments, batch.result), DAY)))
    return batch.total((moments, 1), (offsets, -1000 if batch.result.has_nanos else -1))


@numpy_kernel("drop_nanos", on_infinity="keep")
def _drop_nanos(batch: Batch, nanos: Counts) -> Counts:
    return nanos // 1000


def _with_offset(batch: Batch, times: Counts, offsets: Counts) -> Counts:
    batch.require_between(offsets, -zoned_times.MOST_OFFSET, zoned_times.MOST_OFFSET)
    micros, before = zoned_times.unpack(times)
    return zoned_times.pack(modulo(micros - before + offsets, DAY), offsets)


@numpy_kernel("time_at_offset", problem="{1} is no offset from UTC.")
def _time_at_offset(batch: Batch, times: Counts, offsets: Intervals) -> Counts:
    return _with_offset(batch, times, quotient(offsets.micros, SECOND) * SECOND)


@numpy_kernel("time_in_zone", fixed_from=2)
def _time_in_zone(batch: Batch, times: Counts, now: Counts, zone: str) -> Counts:
    return _with_offset(batch, times, zone_named(zone).offset_at(now))
