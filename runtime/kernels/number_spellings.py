"""Kernels for how the dialects of `compiler/dialects/standard` spell numbers."""

import math
from decimal import Decimal

import polars as pl

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.runtime.kernels.by_value import by_value
from sqlmr.runtime.kernels.registry import constant_at, kernel


@kernel("zero_padded", inline=True)
def _zero_padded(call: Call, value: pl.Expr, _: pl.Expr) -> pl.Expr:
    return value.cast(pl.String).str.zfill(constant_at(call, 1))


def _scientific(number: Decimal, point: str, exponent: str) -> str:
    """`point` follows a lone digit, and `exponent` is the format of the power of ten."""
    sign, (first, *rest), _ = number.as_tuple()
    fraction = "." + "".join(map(str, rest)) if rest else point
    return ("-" if sign else "") + f"{first}{fraction}" + exponent.format(number.adjusted())


def _positional(number: Decimal, point: str) -> str:
    spelling = f"{number:f}"
    return spelling if "." in spelling else spelling + point


@by_value("float_text")
def _float_text(shortest: str, dialect: str, is_single: bool) -> str:
    """Respells the shortest text that gives the float again."""
    value, number = float(shortest), Decimal(shortest).normalize()
    if not math.isfinite(value):
        infinity, nan = {"sqlite": ("Inf", ""), "bigquery": ("inf", "nan")}.get(dialect, ("Infinity", "NaN"))
        return nan if math.isnan(value) else f"-{infinity}" if value < 0 else infinity
    match dialect:
        case "postgres":
            is_plain = -4 <= number.adjusted() < (6 if is_single else 15)
            return _positional(number, "") if is_plain else _scientific(number, "", "e{:+03}")
        case "mysql":
            return _positional(number, "") if -15 <= number.adjusted() < 15 else _scientific(number, "", "e{}")
        case "sqlite":
            number = Decimal(f"{value + 0.0:.15g}").normalize()
            return _positional(number, ".0") if -4 <= number.adjusted() < 15 else _scientific(number, ".0", "e{:+03}")
        case "trino":
            return _scientific(number, ".0" if value else "", "E{}")
    short = f"{value + 0.0:.15g}"
    return short if float(short) == value else f"{value:.17g}"
