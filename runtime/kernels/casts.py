"""Casts. `convert` gives NULL where a value has no counterpart, and a strict cast turns that into an error."""

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Bounds, Call
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.cast_rules import entry_for
from sqlmr.compiler.functions.casts import can_fail, castable
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.dtypes import dtype_of, from_units, from_unsigned, huge, units
from sqlmr.runtime.kernels.forms import CAST_KERNELS
from sqlmr.runtime.kernels.from_text import from_text
from sqlmr.runtime.kernels.numbers import drop_digits
from sqlmr.runtime.kernels.registry import COLLECTED_FAILURES, constant_at, in_batches, kernel, now, shown
from sqlmr.runtime.kernels.temporal import conversions
from sqlmr.runtime.kernels.temporal.counts import rounded_quotient
from sqlmr.runtime.kernels.temporal.formulas import Formula, NoFormulaError
from sqlmr.runtime.kernels.temporal.tracing import expression_of, formula_of
from sqlmr.runtime.kernels.to_text import to_text


@kernel("cast", "try_cast")
def _cast(call: Call, value: pl.Expr, *zones: pl.Expr) -> pl.Expr:
    source, to = call.args[0].type, call.type
    if zone := constant_at(call, 1):
        source, to = source.in_zone(zone), to.in_zone(zone)
    if offset := constant_at(call, 2):
        to = to.in_zone(offset, "TIMETZ")
    if source.is_temporal and to.is_temporal and source != to and castable(source, to):
        return conversions.convert(value, source, to, call.name == "cast", call.bounds[0])  # it raises its own errors
    if (bounds := call.bounds[0]) and (exact := _within_bounds(value, source, to, bounds)) is not None:
        return exact
    return checked(value, source, to) if call.name == "cast" else convert(value, source, to, False)


def _within_bounds(value: pl.Expr, source: Type, to: Type, bounds: Bounds) -> pl.Expr | None:
    """Between exact numbers, in 64 bits and with no check. None unless the bounds allow that."""
    try:
        count = formula_of(value, source, bounds)
        if source.scale > to.scale:
            count = rounded_quotient(count, 10 ** (source.scale - to.scale))
        else:
            count = count * 10 ** (to.scale - source.scale)
    except NoFormulaError:
        return None
    low, high = (t.UBIGINT if to == t.UHUGEINT else to).bounds
    if not isinstance(count, Formula) or count.low < low or count.high > high:
        return None
    return (
        from_unsigned(count.expr.cast(pl.UInt128, wrap_numerical=True))
        if to == t.UHUGEINT
        else expression_of(count, to)
    )


def checked(value: pl.Expr, source: Type, to: Type) -> pl.Expr:
    converted = convert(value, source, to, True)
    # A cast from JSON raises its own errors, since it rightly makes a NULL of null.
    checks_its_parts = source == t.JSON or (source.kind == to.kind and (to.is_list or to.is_struct))
    return _or_fail(value, converted, source, to) if can_fail(source, to) and not checks_its_parts else converted


def _or_fail(value: pl.Expr, converted: pl.Expr, source: Type, to: Type) -> pl.Expr:
    failures = COLLECTED_FAILURES.get()

    def check(before: pl.Series, after: pl.Series) -> pl.Series:
        if after.null_count() > before.null_count():
            bad = before.is_not_null() & after.is_null()
            if failures and failures.takes(bad):
                return after
            lost = before.filter(bad)
            culprit = now(lost.head(1), to_text(pl.col("x"), source))[0]
            raise DataError(f"Cannot convert {shown(culprit) if source == t.VARCHAR else culprit} to {to}.")
        return after

    return in_batches([value, converted], to, check)


def convert(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    """`strict` applies to the items and fields of a nested value."""
    if source == t.NULL or _has_no_cast(source, to):
        return in_batches([value], to, lambda nulls: pl.Series(dtype=dtype_of(to)).clear(len(nulls)))
    if source == to:
        return value
    if to == t.VARCHAR:
        return to_text(value, source)
    if own_kernel := entry_for(CAST_KERNELS, source, to):
        return own_kernel(value, source, to, strict)
    if source == t.VARCHAR:
        return from_text(value, to, as_cast=True)
    if to == t.BOOLEAN:
        return value.to_physical() != 0
    if to.is_exact:
        return _to_exact(value, source, to)
    if (source, to) == (t.DOUBLE, t.FLOAT):
        return pl.when(value.cast(pl.Float32).is_finite() | ~value.is_finite()).then(value.cast(pl.Float32))
    return value.cast(dtype_of(to))


def _has_no_cast(source: Type, to: Type) -> bool:
    """Only TRY_CAST asks for one. Between two lists it still gives a list, of NULLs."""
    are_alike = (source.is_sequence and to.is_sequence) or (source.is_map and to.is_map)
    return not are_alike and not castable(source, to)


def _to_exact(value: pl.Expr, source: Type, to: Type) -> pl.Expr:
    if to.is_integer and not source.is_decimal:
        whole = value.round(0, "half_to_even") if source.is_float else value
        return whole.cast(dtype_of(to), strict=False)
    if source.is_float:
        scaled = (value.cast(pl.Float64) * 10.0**to.scale).round(0, "half_away_from_zero")
        count, factor = scaled.cast(pl.Int128, strict=False), 1
    else:
        count, factor = units(value, source), 10 ** max(to.scale - source.scale, 0)
        count = drop_digits(count, source.scale - to.scale) if source.scale > to.scale else count
    if can_fail(source, to):
        count = pl.when(count.is_between(huge(-(-to.bounds[0] // factor)), huge(to.bounds[1] // factor))).then(count)
    return from_units(count * huge(factor) if factor > 1 else count, to)
