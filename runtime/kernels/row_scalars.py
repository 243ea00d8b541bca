"""Evaluates the commonest scalar expressions on one row, as Python closures.

A call into Polars costs as much as a thousand of these steps, which matters only where a few rows pass through an
expression again and again. Values are in their physical form: decimals as counts of their last digit, dates as days and
timestamps as microseconds. Every case that is not plain, such as an overflow or a NaN, is left to the kernels.
"""

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.registry import KERNELS

Row = tuple[Any, ...]
Evaluate = Callable[[Row], Any]

_LAST_DAY = 2_932_896  # 9999-12-31
_FIRST_DAY = -719_162  # 0001-01-01
_EXACT_IN_A_DOUBLE = 2**53
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "negate": operator.neg,
    "abs": abs,
}
_SHIFTS = {"add_interval": 1, "subtract_interval": -1}


class NeedsKernel(Exception):
    """Only the kernels know this expression, or its result for these values."""


def is_supported(kind: Type) -> bool:
    return kind.is_exact or kind in (t.DOUBLE, t.BOOLEAN, t.VARCHAR, t.DATE, t.TIMESTAMP)


def checker(kind: Type) -> Callable[[Any], Any]:
    """Passes the ordinary values of a type, and raises NeedsKernel for the others."""
    if not is_supported(kind):
        raise NeedsKernel
    if kind in (t.BOOLEAN, t.VARCHAR):
        return lambda value: value
    low: float
    high: float
    if kind.is_exact:
        low, high = kind.bounds
    elif kind == t.DOUBLE:
        low, high = -math.inf, math.inf
    else:
        unit = 1 if kind == t.DATE else t.DAY_MICROS
        low, high = _FIRST_DAY * unit, _LAST_DAY * unit

    def check(value: Any) -> Any:
        if value is not None and not low <= value <= high:
            raise NeedsKernel
        return value

    return check


def evaluator(value: Scalar, positions: Mapping[Column, int]) -> Evaluate:
    """`positions` say where each column is in a row."""
    check = checker(value.type)
    if isinstance(value, Column):
        return operator.itemgetter(positions[value])
    if isinstance(value, Literal):
        constant = check(series_of([value.value], value.type).to_physical()[0])
        return lambda row: constant
    if not isinstance(value, Call):
        raise NeedsKernel
    if value.name in _SHIFTS:
        return evaluator(_in_microseconds(value), positions)
    args = [evaluator(arg, positions) for arg in value.args]
    if handles_nulls := _conditional(value.name, args):
        return handles_nulls
    operation = _operation(value)

    def evaluate(row: Row) -> Any:
        operands = [arg(row) for arg in args]
        return None if None in operands else check(operation(*operands))

    return evaluate


def _in_microseconds(shift: Call) -> Call:
    """A timestamp's shift by a constant interval of fixed length, as one by a number."""
    match shift.args:
        case (moment, Literal(t.Interval(0, days, micros))) if shift.type == moment.type == t.TIMESTAMP:
            length = (days * t.DAY_MICROS + micros) * _SHIFTS[shift.name]
            return Call("+", (moment, Literal(length, t.HUGEINT)), shift.type)
    raise NeedsKernel


def _conditional(name: str, args: Sequence[Evaluate]) -> Evaluate | None:
    """The calls for which a NULL argument need not give NULL."""

    def connective(row: Row) -> bool | None:
        deciding, has_null = name == "or", False
        for arg in args:
            operand: bool | None = arg(row)
            if operand is deciding:
                return deciding
            has_null |= operand is None
        return None if has_null else not deciding

    def case(row: Row) -> Any:
        branches = zip(args[:-1:2], args[1::2], strict=True)
        return next((result for test, result in branches if test(row)), args[-1])(row)

    def coalesce(row: Row) -> Any:
        return next((operand for arg in args if (operand := arg(row)) is not None), None)

    def is_null(row: Row) -> bool:
        return args[0](row) is None

    def same(row: Row) -> bool:
        return bool(args[0](row) == args[1](row))

    known = {"and": connective, "or": connective, "case": case, "coalesce": coalesce, "is_null": is_null, "same": same}
    return known.get(name)


def _is_number(call: Call) -> bool:
    """A timestamp is one to `_in_microseconds`."""
    return call.type == t.DOUBLE or call.type.is_exact or call.type == t.TIMESTAMP


# For each kernel, a function of its arguments' values, and the calls for which that is right. No value is NULL, and a
# zero divisor raises an ArithmeticError.
_OPERATIONS: dict[str, tuple[Callable[..., Any], Callable[[Call], bool]]] = {
    **{name: (compare, lambda call: True) for name, compare in logic.COMPARISONS.items()},
    **{name: (apply, _is_number) for name, apply in _ARITHMETIC.items()},
    "/": (operator.truediv, lambda call: call.type == t.DOUBLE),
    "//": (lambda a, b: _truncated(a, b)[0], lambda call: call.type.is_integer),
    "%": (lambda a, b: _truncated(a, b)[1], lambda call: call.type.is_integer),
    "not": (operator.not_, lambda call: True),
    "||": (lambda *texts: "".join(texts), lambda call: call.type == t.VARCHAR),
    "length": (len, lambda call: call.args[0].type == t.VARCHAR),
    "add_days": (operator.add, lambda call: True),
}


@functools.cache
def _check_names() -> None:
    """A kernel that is renamed would else be left to Polars, with no sign but the time that rounds take."""
    unknown = {*_OPERATIONS, *_SHIFTS, "cast", "is_null", "same"} - KERNELS.keys()
    assert not unknown, f"no kernels are called {sorted(unknown)}"


def _operation(call: Call) -> Callable[..., Any]:
    _check_names()
    if call.name == "cast":
        return _cast(call.args[0].type, call.type)
    if call.name in _OPERATIONS:
        apply, is_right_for = _OPERATIONS[call.name]
        if is_right_for(call):
            return apply
    raise NeedsKernel


def _truncated(dividend: int, divisor: int) -> tuple[int, int]:
    """The quotient, rounded towards zero, and the remainder."""
    if divisor == -1:  # the least integer overflows, even for a remainder
        raise NeedsKernel
    quotient = abs(dividend) // abs(divisor)
    if (dividend < 0) != (divisor < 0):
        quotient = -quotient
    return quotient, dividend - quotient * divisor


def _cast(source: Type, to: Type) -> Callable[[Any], Any]:
    if source.is_exact and to.is_exact:
        factor = 10 ** abs(to.scale - source.scale)
        return (lambda units: units * factor) if to.scale >= source.scale else (lambda units: _rounded(units, factor))
    if source.is_integer and to == t.DOUBLE:
        return _as_double
    if source.is_integer and to == t.VARCHAR:
        return str
    if (source, to) == (t.DATE, t.TIMESTAMP):
        return lambda days: days * t.DAY_MICROS
    if (source, to) == (t.TIMESTAMP, t.DATE):
        return lambda micros: micros // t.DAY_MICROS
    raise NeedsKernel


def _rounded(units: int, divisor: int) -> int:
    """Halves go away from zero."""
    magnitude = (abs(units) + divisor // 2) // divisor
    return magnitude if units >= 0 else -magnitude


def _as_double(number: int) -> float:
    if abs(number) > _EXACT_IN_A_DOUBLE:
        raise NeedsKernel
    return float(number)
