"""Give a join on the difference of two values the bounds that follow from it, so that it becomes a range join.

    Join(a, b, abs(a.x - b.y) < 5)      ->      Join(a, b, a.x >= b.y - 5 AND a.x <= b.y + 5 AND abs(a.x - b.y) < 5)

The bounds are doubles, which cannot overflow, and a little too wide for rounding to matter. The original terms decide.
"""

import datetime as dt
from collections.abc import Iterator
from typing import NamedTuple

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Join, Relation
from sqlmr.compiler.algebra.scalars import Call, Literal, Scalar
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.statistics.estimator import Estimator

# With equal keys too, bounds only pay for being computed if a row has so many partners.
_FEWEST_PARTNERS = 16
_SECONDS = {
    "microsecond": 1e-6,
    "millisecond": 1e-3,
    "second": 1,
    "minute": 60,
    "hour": 3600,
    "day": 86_400,
    "week": 604_800,
}
# Far more than the relative error of an operand as a DOUBLE, and of a difference as a FLOAT.
_OPERAND_ERROR, _RESULT_ERROR = 1e-14, 1e-6
# Smaller constants keep a FLOAT difference that has overflowed beyond every limit, and a quotient that has
# underflowed within this slack of its dividend.
_LARGEST_CONSTANT, _UNDERFLOW = 1e30, 1e-250


class _Difference(NamedTuple):
    """A value that, times `unit`, is about `minuend - subtrahend`: off by up to `slack`, and by the share `error`."""

    minuend: Scalar
    subtrahend: Scalar
    unit: float = 1.0
    slack: float = 0.0
    error: float = _RESULT_ERROR
    may_be_nan: bool = False


class _Limit(NamedTuple):
    difference: _Difference
    is_upper: bool
    value: float


def bound_differences(root: Relation, estimator: Estimator) -> Relation:
    def visit(node: Relation) -> Relation:
        if not isinstance(node, Join) or not node.residual or node.kind.startswith("asof"):
            return node
        limits = [limit for term in node.residual for limit in _limits(term)]
        # NaN is above every lower limit, whichever operand it came from. Only an upper limit rules it out.
        capped = {limit.difference for limit in limits if limit.is_upper}
        bounds = [_bound(limit) for limit in limits if limit.difference in capped or not limit.difference.may_be_nan]
        bounds = [bound for bound in bounds if not bound.effect and node.across(bound)]
        if not bounds or (
            node.keys and estimator.pairs(node) < _FEWEST_PARTNERS * max(map(estimator.rows, node.inputs))
        ):
            return node
        return node.but(condition=logic.all_of([*bounds, node.condition]))

    return rewrite_each(root, lambda plan: bottom_up(plan, visit))


def _limits(term: Scalar) -> Iterator[_Limit]:
    """The limits that a comparison with a constant sets on a difference."""
    match term:
        case Call("<" | "<=" | ">" | ">=" as operator, (Literal() as constant, value)) if not isinstance(
            value, Literal
        ):
            yield from _limits(logic.compare(logic.MIRRORED[operator], value, constant))
        case Call("<" | "<=" | ">" | ">=" as operator, (value, Literal() as constant)):
            number, is_upper = _number(constant), operator.startswith("<")
            if number is None:
                return
            match _without_casts(value):
                case Call("abs", (inner,)) if is_upper and (difference := _difference(inner)):
                    yield from (_Limit(difference, False, -number), _Limit(difference, True, number))
                case plain if difference := _difference(plain):
                    yield _Limit(difference, is_upper, number)


def _number(constant: Literal) -> float | None:
    """An interval is its seconds, with the 30 days that a month has in comparisons."""
    value = constant.value
    if isinstance(value, t.Interval):
        return (value.months * 30 + value.days) * _SECONDS["day"] + value.micros / 1e6
    is_plain = value is not None and constant.type.is_numeric and constant.type != t.UHUGEINT
    return float(value) if is_plain and abs(value) < _LARGEST_CONSTANT else None


def _without_casts(value: Scalar) -> Scalar:
    """Of those between numbers that drop no decimal places."""
    match value:
        case Call("cast", (inner,), kind) if inner.type.is_numeric:
            is_widening = kind.is_exact and inner.type.is_exact and kind.scale >= inner.type.scale
            return _without_casts(inner) if is_widening or kind == t.DOUBLE else value
    return value


def _difference(value: Scalar) -> _Difference | None:
    match _without_casts(value):
        case Call("-", (a, b), kind) if kind.is_numeric:
            return _Difference(cast(a, t.DOUBLE), cast(b, t.DOUBLE), may_be_nan=kind.is_float)
        case Call("days_between", (a, b)):
            return _Difference(_days(a), _days(b))
        case Call("time_between", (a, b, *_)) | Call("epoch", (Call("time_between", (a, b, *_)),)):
            # In a time zone, a difference of a day or more is counted in its days, which can be of any length.
            return _Difference(call("epoch", a), call("epoch", b), error=1.0 if _is_zoned(a) else _RESULT_ERROR)
        case Call("date_diff" | "date_sub", (start, end, Literal(str(part)), *_)) if part in _SECONDS and _is_instant(
            end
        ):
            unit = _SECONDS[part]
            return _Difference(call("epoch", end), call("epoch", start), unit, unit * (3 if _is_zoned(end) else 1))
        case Call("/", (inner, Literal(float(divisor))), t.DOUBLE) if found := _difference(inner):
            unit = found.unit * divisor
            if divisor >= 1 and unit < _LARGEST_CONSTANT:
                return found._replace(unit=unit, slack=found.slack + _UNDERFLOW)
    return None


def _days(date: Scalar) -> Scalar:
    """Unlike `epoch`, this gives a number for infinite dates too, as their difference does."""
    return cast(call("-", date, Literal(dt.date(1970, 1, 1), t.DATE)), t.DOUBLE)


def _is_instant(value: Scalar) -> bool:
    return value.type.is_timestamp or value.type == t.DATE


def _is_zoned(value: Scalar) -> bool:
    return value.type == t.TIMESTAMPTZ


def _bound(limit: _Limit) -> Scalar:
    difference, offset = limit.difference, limit.value * limit.difference.unit
    margin = difference.slack + abs(offset) * difference.error
    rounding = call("*", call("abs", difference.subtrahend), Literal(_OPERAND_ERROR, t.DOUBLE))
    if limit.is_upper:
        highest = call("+", call("+", difference.subtrahend, Literal(offset + margin, t.DOUBLE)), rounding)
        return logic.compare("<=", difference.minuend, highest)
    lowest = call("-", call("+", difference.subtrahend, Literal(offset - margin, t.DOUBLE)), rounding)
    return logic.compare(">=", difference.minuend, lowest)
