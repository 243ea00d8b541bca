"""UHUGEINT. Like a UUID, it is held as its value less 2^127."""

import math
import operator
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from functools import partial
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.algebra.types import UNSIGNED_OFFSET, Type
from sqlmr.compiler.functions.uhugeints import OTHER_NUMBERS
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.buffers import Numbers
from sqlmr.runtime.kernels.casts import convert
from sqlmr.runtime.kernels.dtypes import as_unsigned, dtype_of, from_unsigned
from sqlmr.runtime.kernels.forms import CAST_KERNELS, FORMS, Form
from sqlmr.runtime.kernels.registry import in_batches, kernel, now, patched

_LARGE_NUMBER = re.compile(r"\s*\+?[0-9]*\.?[0-9]+([eE]\+?[0-9]{1,2})?\s*")
_BITS = 128
_HELD_ZERO = pl.Series([-UNSIGNED_OFFSET], dtype=pl.Int128)
_X, _A, _B = pl.col("x"), pl.col("a"), pl.col("b")


def _from_text(text: pl.Expr, kind: Type) -> pl.Expr:
    """Bare digits are read at once, and other spellings as a HUGEINT. The few beyond that are read one by one."""

    def large(text: str) -> int | None:
        number = int(Decimal(text).to_integral_value(ROUND_HALF_UP)) if _LARGE_NUMBER.fullmatch(text) else -1
        return number if 0 <= number < 2 * UNSIGNED_OFFSET else None

    def by_large(texts: pl.Series) -> pl.Series:
        return pl.Series(map(large, texts), dtype=pl.UInt128)

    def by_signed(texts: pl.Series) -> pl.Series:
        numbers = now(texts, convert(_X, t.VARCHAR, t.HUGEINT, False)).cast(pl.UInt128, strict=False)
        return patched(numbers, numbers.is_null() & texts.str.contains("[0-9][.eE]"), by_large, texts)

    def parse(texts: pl.Series) -> pl.Series:
        numbers = texts.cast(pl.UInt128, strict=False)
        return now(patched(numbers, numbers.is_null() & texts.is_not_null(), by_signed, texts), from_unsigned(_X))

    return in_batches([text], kind, parse)


FORMS["UHUGEINT"] = Form(
    to_text=lambda value, _: as_unsigned(value).cast(pl.String),
    from_text=_from_text,
    to_python=lambda value, _: value + UNSIGNED_OFFSET,
    to_polars=lambda value, _: as_unsigned(value),
)


def _from_number(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    whole = value.round(0, "half_to_even") if source.is_float else convert(value, source, t.HUGEINT, False)
    return from_unsigned(whole.cast(pl.UInt128, strict=False))


def _to_number(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    if to.is_decimal:
        return convert(as_unsigned(value).cast(pl.Int128, strict=False), t.HUGEINT, to, False)
    return as_unsigned(value).cast(dtype_of(to), strict=False)


CAST_KERNELS.update({(other.kind, "UHUGEINT"): _from_number for other in OTHER_NUMBERS})
CAST_KERNELS.update({("UHUGEINT", other.kind): _to_number for other in OTHER_NUMBERS})
CAST_KERNELS["UHUGEINT", "UUID"] = CAST_KERNELS["UUID", "UHUGEINT"] = lambda value, *_: value


def _count(bits: pl.Expr) -> pl.Expr:
    """A shift's count as a narrow number. All that shift every bit out are one."""
    return bits.clip(None, _BITS).cast(pl.UInt32, wrap_numerical=True)


def _two_to(power: pl.Expr) -> pl.Expr:
    """Beyond what the type holds, its largest power of two."""
    powers = pl.Series([1 << bit for bit in range(_BITS)], dtype=pl.UInt128)
    return pl.lit(powers).gather(_count(power).clip(None, _BITS - 1))


# Each operator, which wraps around, and the test for operands that give no result.
_OPERATIONS: dict[str, tuple[Callable[[pl.Expr, pl.Expr], pl.Expr], pl.Expr]] = {
    "+": (operator.add, _A + _B < _A),
    "-": (operator.sub, _A < _B),
    "*": (operator.mul, _A * _B // _B != _A),
    "//": (operator.floordiv, _A.is_not_null() & (_B == 0)),
    "%": (operator.mod, _A.is_not_null() & (_B == 0)),
    "<<": (lambda a, b: a * _two_to(b), _count(_B) > _A.bitwise_leading_zeros()),
}
# The operators that cannot fail.
_TOTAL: dict[str, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    "&": operator.and_,
    "|": operator.or_,
    "xor": operator.xor,
    ">>": lambda a, b: a // _two_to(b) * (b < _BITS).cast(pl.UInt128),
}


@kernel(*[f"uhugeint {name}" for name in _TOTAL])
def _on_bits(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    return from_unsigned(_TOTAL[call.name.split()[1]](as_unsigned(left), as_unsigned(right)))


@kernel(*[f"uhugeint {name}" for name in _OPERATIONS], inline=True)
def _operate(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    symbol = call.name.split()[1]
    apply, is_bad = _OPERATIONS[symbol]

    def compute(left: pl.Series, right: pl.Series) -> pl.Series:
        if (usual := _SHORTCUTS[symbol](left, right) if symbol in _SHORTCUTS else None) is not None:
            return usual
        operands = pl.DataFrame({"a": left, "b": right}).select(as_unsigned(_A), as_unsigned(_B))
        is_small = symbol == "*" and math.prod(each or 0 for each in operands.max().row(0)) < 2 * UNSIGNED_OFFSET
        if not is_small and (bad := operands.filter(is_bad)).height:
            a, b = bad.row(0)
            fault = "Division by zero" if symbol in ("//", "%") else "Overflow of UHUGEINT"
            raise DataError(f"{fault} in {a} {symbol} {b}.")
        return now(operands, from_unsigned(apply(_A, _B)))

    return in_batches([left, right], call.type, compute)


def _sum(left: pl.Series, right: pl.Series) -> pl.Series | None:
    total = left + right + _HELD_ZERO  # which wraps around, and so takes away one of the two offsets
    return None if (total < left).any() else total


def _difference(left: pl.Series, right: pl.Series) -> pl.Series | None:
    return None if (left < right).any() else left - right + _HELD_ZERO


def _in_64_bits(apply: Callable[[Any, Any], Any], left: pl.Series, right: pl.Series) -> pl.Series | None:
    """A product or a shift, from the operands' low halves. None unless every result fits in such a half."""
    a, b = (most + UNSIGNED_OFFSET if isinstance(most := side.max(), int) else 0 for side in (left, right))
    if (apply is operator.lshift and b >= 64) or max(a, b, apply(a, b)) >= 2**64:
        return None
    first, second = (Numbers.of(side.cast(pl.UInt64, wrap_numerical=True)) for side in (left, right))
    results = Numbers(apply(first.values, second.values), first.known & second.known).series()
    return results.cast(pl.Int128) + _HELD_ZERO


# These take the operands as they are held, and give None for a batch that needs the full checks.
_SHORTCUTS: dict[str, Callable[[pl.Series, pl.Series], pl.Series | None]] = {
    "+": _sum,
    "-": _difference,
    "*": partial(_in_64_bits, operator.mul),
    "<<": partial(_in_64_bits, operator.lshift),
}
