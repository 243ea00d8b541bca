"""Literals from the text and from Python values."""

import datetime as dt
import re
import uuid
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar, double, integer, null
from sqlmr.compiler.algebra.types import Interval, Type
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.lists import make_struct
from sqlmr.compiler.functions.table import constant
from sqlmr.errors import BindError

_TOO_LARGE = "This integer is too large for {}. Write it with an exponent to get a DOUBLE."


def number(spelling: str) -> Literal:
    """An unsigned number as it is written in a query."""
    whole, point, fraction = spelling.partition(".")
    digits = len(whole) + len(fraction)
    if "e" in spelling.lower() or (point and digits > t.MAX_PRECISION):
        return double(float(spelling))
    if point:
        return Literal(Decimal(spelling), t.decimal(digits, len(fraction)))
    if Decimal(spelling) >= 2 * t.UNSIGNED_OFFSET:
        raise BindError(_TOO_LARGE.format(t.UHUGEINT))
    value = int(Decimal(spelling))
    return integer(value) if value <= t.HUGEINT.bounds[1] else Literal(value - t.UNSIGNED_OFFSET, t.UHUGEINT)


def negative_number(spelling: str) -> Scalar:
    """A number written after a minus sign. The least BIGINT and HUGEINT have no positive counterpart."""
    for kind in (t.BIGINT, t.HUGEINT):
        if spelling == str(-kind.bounds[0]):
            return Literal(kind.bounds[0], kind, adaptable=True)
    if (value := number(spelling)).type == t.UHUGEINT:
        raise BindError(_TOO_LARGE.format(t.HUGEINT))
    return call("-", value)


def to_python(value: Any, kind: Type) -> Any:
    """A literal's value, with its structs and maps as dicts."""
    if value is None or not kind.children:
        return value
    if kind.is_map and not kind.children[0].children:
        return {key: to_python(item, kind.children[1]) for key, item in value}
    kind = kind.physical
    if kind.names:
        return dict(zip(kind.names, map(to_python, value, kind.children), strict=True))
    return [to_python(item, kind.element if kind.is_list else kind.children[n]) for n, item in enumerate(value)]


def from_python(value: object) -> Literal:
    """A parameter's value."""
    match value:
        case Literal():
            return value
        case _ if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
            return null()
        case str() if re.search("[\ud800-\udfff]", value):
            raise BindError("A parameter holds half of a surrogate pair, which is no text.")
        case bool():
            return Literal(value, t.BOOLEAN)
        case int():
            if not t.HUGEINT.bounds[0] < value <= t.HUGEINT.bounds[1]:
                raise BindError("An integer parameter is too large for HUGEINT.")
            return integer(value)
        case float():
            return double(float(value))
        case Decimal():
            digits = f"{value.copy_abs():f}".removeprefix("0") or "0"
            unsigned = number(digits if "." in digits else digits + ".") if value.is_finite() else double(0)
            return Literal(value, unsigned.type) if unsigned.type.is_decimal else double(float(value))
        case str():
            return Literal(str(value), t.VARCHAR, adaptable=True)
        case bytes() | bytearray() | memoryview():
            return Literal(bytes(value), t.BLOB)
        case uuid.UUID():
            return Literal(value.int - t.UNSIGNED_OFFSET, t.UUID)
        case dt.datetime() if value.utcoffset() is not None:
            return Literal(value.astimezone(dt.UTC).replace(tzinfo=None), t.TIMESTAMPTZ)
        case dt.datetime():
            return Literal(dt.datetime.combine(value.date(), value.time()), t.TIMESTAMP)
        case dt.date():
            return Literal(value, t.DATE)
        case dt.time() if value.tzinfo is None:
            return Literal(value, t.TIME)
        case dt.timedelta():
            return Literal(Interval(0, value.days, value.seconds * 1_000_000 + value.microseconds), t.INTERVAL)
        case list() | tuple():
            return constant(call("list_value", *map(from_python, value)), "A list parameter")
        case Mapping() if not value or not all(isinstance(key, str) for key in value):
            keys, values = from_python(list(value)), from_python(list(value.values()))
            if None in keys.value:
                raise BindError("The key of a map cannot be NULL.")
            entries = tuple(zip(keys.value, values.value, strict=True))
            return Literal(entries, t.map_of(keys.type.element, values.type.element))
        case Mapping():
            fields = [from_python(item) for item in value.values()]
            return constant(make_struct(fields, list(value)), "A struct parameter")
    if getattr(value, "shape", None) is not None and hasattr(value, "tolist"):
        return from_python(value.tolist())
    raise BindError(f"A parameter cannot be of type {type(value).__name__}.")
