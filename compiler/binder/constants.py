"""Literals and type names from the text, and literals from Python values."""

import datetime as dt
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from sqlglot import exp

from sqlmr import grammar
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar, double, integer, null
from sqlmr.compiler.algebra.types import Interval, Type
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.lists import make_struct
from sqlmr.compiler.functions.table import constant
from sqlmr.errors import BindError, Error, ParseError, UnsupportedError, did_you_mean

_UNSUPPORTED_TYPES = (
    "UUID",
    "JSON",
    "MAP",
    "UNION",
    "ENUM",
    "BIT",
    "UHUGEINT",
    "TIMETZ",
    "TIME WITH TIME ZONE",
)


def number(spelling: str) -> Literal:
    """An unsigned number as it is written in a query."""
    whole, point, fraction = spelling.partition(".")
    digits = len(whole) + len(fraction)
    if "e" in spelling.lower() or (point and digits > t.MAX_PRECISION):
        return double(float(spelling))
    if point:
        return Literal(Decimal(spelling), t.decimal(digits, len(fraction)))
    if Decimal(spelling) > t.HUGEINT.bounds[1]:
        raise BindError("This integer is too large for HUGEINT. Write it with an exponent to get a DOUBLE.")
    return integer(int(Decimal(spelling)))


def negative_number(spelling: str) -> Scalar:
    """A number written after a minus sign. The least BIGINT and HUGEINT have no positive counterpart."""
    for kind in (t.BIGINT, t.HUGEINT):
        if spelling == str(-kind.bounds[0]):
            return Literal(kind.bounds[0], kind, adaptable=True)
    return call("-", number(spelling))


def type_of(node: exp.Expr) -> Type:
    if node.this == exp.DType.ARRAY:
        return t.list_of(type_of(node.expressions[0]))
    name, arguments = node.args["kind"], node.expressions
    if name in ("STRUCT", "ROW") and arguments and all(isinstance(a, exp.ColumnDef) for a in arguments):
        fields = [null(type_of(argument.args["kind"])) for argument in arguments]
        return make_struct(fields, [argument.name for argument in arguments]).type
    if name in _UNSUPPORTED_TYPES:
        raise UnsupportedError(f"The type {name} is not supported.", node.meta["start"])
    if name not in (*t.BY_NAME, "DECIMAL", "NUMERIC", "DEC"):
        hint = did_you_mean(name, [*t.BY_NAME, "DECIMAL"])
        raise BindError(f'There is no type "{name}".{hint}', node.meta["start"])
    sizes = [int(argument.name) if argument.is_int else -1 for argument in arguments]
    if name not in t.BY_NAME:
        precision, scale, *extra = [*sizes, 0][: max(len(sizes), 2)] if sizes else (18, 3)
        if extra or not 0 <= scale <= precision or not 1 <= precision <= t.MAX_PRECISION:
            raise BindError("DECIMAL takes a precision from 1 to 38, and a scale up to that.", node.meta["start"])
        return t.decimal(precision, scale)
    kind = t.BY_NAME[name]
    if kind == t.FLOAT and len(sizes) == 1:
        return t.DOUBLE if sizes[0] > 24 else t.FLOAT
    if sizes and kind != t.VARCHAR and not (kind.is_timestamp and sizes == [6]):
        raise UnsupportedError(f"{name} with a size is not supported.", node.meta["start"])
    return kind


def type_named(text: str) -> Type:
    try:
        [cast] = [select.expressions[0] for select in grammar.parse(f"SELECT CAST(NULL AS {text})")]
        return type_of(cast.args["to"])
    except (ParseError, KeyError, ValueError, IndexError):
        raise BindError(f"{text!r} is not a type.") from None
    except Error as error:
        raise type(error)(str(error)) from None


def to_python(value: Any, kind: Type) -> Any:
    """A literal's value, with its structs as dicts."""
    if value is None or not kind.children:
        return value
    if kind.names:
        return dict(zip(kind.names, map(to_python, value, kind.children), strict=True))
    return [to_python(item, kind.element if kind.is_list else kind.children[n]) for n, item in enumerate(value)]


def from_python(value: object) -> Literal:
    """A parameter's value."""
    match value:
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
        case Mapping() if value:
            fields = [from_python(item) for item in value.values()]
            return constant(make_struct(fields, [str(key) for key in value]), "A struct parameter")
    if getattr(value, "shape", None) is not None and hasattr(value, "tolist"):
        return from_python(value.tolist())
    raise BindError(f"A parameter cannot be of type {type(value).__name__}.")
