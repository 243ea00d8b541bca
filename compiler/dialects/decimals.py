"""Exact arithmetic on decimals, for the dialects whose rules give the result another scale than ours do."""

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Scalar, text


def rounded_arithmetic(symbol: str, left: Scalar, right: Scalar, result: t.Type) -> Scalar:
    """`+`, `-`, `*` or `/` of two decimals, rounded half away from zero. A zero divisor gives NULL.

    `//` drops the fraction, and the result of `%` must have the greater of the two scales.
    """
    return Call("rounded_arithmetic", (left, right, text(symbol)), result, Effect.FAILS)
