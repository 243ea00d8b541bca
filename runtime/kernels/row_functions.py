"""The commonest functions in Python, on the values of one row. Each must give just what its kernel gives.

Every case that is not plain, such as a negative length, is left to the kernel.
"""

import calendar
import datetime as dt
import functools
import operator
from collections.abc import Callable
from typing import Any

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Literal
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.registry import KERNELS
from sqlmr.runtime.kernels.row_values import NeedsKernel

Function = Callable[..., Any]

_EXACT_IN_A_DOUBLE = 2**53
_LONGEST_TEXT = 2**31
_EPOCH = dt.date(1970, 1, 1).toordinal()
SHIFTS = {"add_interval": 1, "subtract_interval": -1}


def _is_any(call: Call) -> bool:
    return True


def _is_number(call: Call) -> bool:
    return call.type == t.DOUBLE or call.type.is_exact


def _is_integer(call: Call) -> bool:
    return call.type.is_integer


def _takes_text(call: Call) -> bool:
    return call.args[0].type == t.VARCHAR


def _takes_list(call: Call) -> bool:
    return call.args[0].type.is_list


def _takes_no_list(call: Call) -> bool:
    return not call.args[0].type.is_list


def _truncated(dividend: int, divisor: int) -> tuple[int, int]:
    """The quotient, rounded towards zero, and the remainder."""
    if divisor == -1:  # the least integer overflows, even for a remainder
        raise NeedsKernel
    quotient = abs(dividend) // abs(divisor)
    if (dividend < 0) != (divisor < 0):
        quotient = -quotient
    return quotient, dividend - quotient * divisor


def _plain_count(count: int, least: int = 0) -> int:
    if not least <= count < _LONGEST_TEXT:
        raise NeedsKernel
    return count


def _substring(text: str, start: int, length: int | None = None) -> str:
    rest = text[_plain_count(start, 1) - 1 :]
    return rest if length is None else rest[: _plain_count(length)]


def _item(items: tuple[Any, ...], place: int) -> Any:
    return items[place - 1 if place > 0 else place] if 0 < abs(place) <= len(items) else None


# For each kernel, a function of its arguments' values, and the calls for which that is right. No value is NULL, and a
# zero divisor raises an ArithmeticError.
_STRICT: dict[str, tuple[Function, Callable[[Call], bool]]] = {
    **{name: (compare, _takes_no_list) for name, compare in logic.COMPARISONS.items()},
    "not": (operator.not_, _is_any),
    "+": (operator.add, _is_number),
    "-": (operator.sub, _is_number),
    "*": (operator.mul, _is_number),
    "negate": (operator.neg, _is_number),
    "abs": (abs, _is_number),
    "/": (operator.truediv, lambda call: call.type == t.DOUBLE),
    "//": (lambda a, b: _truncated(a, b)[0], _is_integer),
    "%": (lambda a, b: _truncated(a, b)[1], _is_integer),
    "add_days": (operator.add, _is_any),
    "||": (lambda *texts: "".join(texts), _takes_text),
    "length": (len, lambda call: _takes_text(call) or (_takes_list(call) and len(call.args) == 1)),
    "substring": (_substring, _takes_text),
    "left": (lambda text, count: text[: _plain_count(count)], _takes_text),
    "right": (lambda text, count: text[max(len(text) - _plain_count(count), 0) :], _takes_text),
    "position": (lambda text, part: text.find(part) + 1, _takes_text),
    "contains": (operator.contains, _takes_text),
    "starts_with": (str.startswith, _takes_text),
    "list_extract": (_item, _takes_list),
}


def _known(values: tuple[Any, ...]) -> list[Any]:
    return [value for value in values if value is not None]


def _joined(*values: str | None) -> str | None:
    """The separator comes last."""
    return None if values[-1] is None else values[-1].join(_known(values[:-1]))


def _has_item(items: tuple[Any, ...] | None, item: Any) -> bool | None:
    """Not even NULL is in an empty list."""
    return None if items is None or (items and item is None) else item in items


def _concatenated(*lists: tuple[Any, ...] | None) -> tuple[Any, ...]:
    if None in lists:
        raise NeedsKernel
    return sum(_known(lists), ())


# The same for the kernels to which a NULL is a value like others.
_TAKING_NULLS: dict[str, tuple[Function, Callable[[Call], bool]]] = {
    "is_null": (lambda value: value is None, _is_any),
    "same": (operator.eq, _is_any),
    "greatest": (lambda *values: max(_known(values), default=None), lambda call: call.type.is_exact),
    "least": (lambda *values: min(_known(values), default=None), lambda call: call.type.is_exact),
    "concat_ws": (_joined, _takes_text),
    "list_value": (lambda *items: items, _is_any),
    "list_contains": (_has_item, _is_any),
    "list_concat": (_concatenated, _is_any),
}


@functools.cache
def _check_names() -> None:
    """A kernel that is renamed would else be left to Polars, with no sign but the time that rounds take."""
    unknown = {*_STRICT, *_TAKING_NULLS, *SHIFTS, "cast", "round"} - KERNELS.keys()
    assert not unknown, f"no kernels are called {sorted(unknown)}"


def function_of(call: Call) -> Function:
    """It takes the values of the call's arguments, or for one of the SHIFTS only the first. Raises NeedsKernel."""
    _check_names()
    if call.name in _TAKING_NULLS and _TAKING_NULLS[call.name][1](call):
        return _TAKING_NULLS[call.name][0]
    strict = _strict_function(call)
    return lambda *values: None if None in values else strict(*values)


def _strict_function(call: Call) -> Function:
    match call.name, call.args:
        case "cast", (source,):
            return _cast(source.type, call.type)
        case "round", (number, Literal(int(places))) if number.type.is_decimal and places == call.type.scale:
            rescale = _cast(number.type, call.type)
            return lambda units, _: rescale(units)
        case name, (moment, Literal(t.Interval() as length)) if name in SHIFTS and moment.type == t.TIMESTAMP:
            return functools.partial(_shifted, t.Interval(*[SHIFTS[name] * part for part in length]))
        case name, _ if name in _STRICT and _STRICT[name][1](call):
            return _STRICT[name][0]
    raise NeedsKernel


def _shifted(length: t.Interval, micros: int) -> int:
    """A day that the new month lacks becomes its last."""
    if length.months:
        days, time = divmod(micros, t.DAY_MICROS)
        day = dt.date.fromordinal(days + _EPOCH)
        year, month = divmod(day.year * 12 + day.month - 1 + length.months, 12)
        if not dt.MINYEAR <= year <= dt.MAXYEAR:
            raise NeedsKernel
        day = dt.date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))
        micros = (day.toordinal() - _EPOCH) * t.DAY_MICROS + time
    return micros + length.days * t.DAY_MICROS + length.micros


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
