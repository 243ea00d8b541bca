"""Spells a CHECK constraint for Delta's other writers, who read it as Spark SQL.

Only what means the same to them is spelt. Any other constraint is enforced by sqlmr alone.
"""

import re

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar
from sqlmr.compiler.functions.casts import can_fail

_INFIX = {**{name: name for name in (*logic.COMPARISONS, "+", "-", "*")}, "and": "AND", "or": "OR", "like": "LIKE"}
_FUNCTIONS = ("abs", "coalesce", "length", "lower", "upper")


class _NotPortable(Exception):
    pass


def portable_check(condition: Scalar) -> str | None:
    """Delta refuses a row for which a constraint is NULL, and SQL accepts it."""
    try:
        return f"coalesce({_spelt(condition)}, true)"
    except _NotPortable:
        return None


def _spelt(value: Scalar) -> str:
    match value:
        case Column(name, kind) if _is_plain(kind) and "`" not in name:
            return f"`{name}`"
        case Literal():
            return _literal(value.value, value.type)
        case Call("cast", (inner,), kind) if (
            kind.is_numeric and inner.type.is_numeric and not can_fail(inner.type, kind)
        ):
            return f"CAST({_spelt(inner)} AS {'DECIMAL(38,0)' if kind == t.HUGEINT else kind})"
        case Call("not", (inner,)):
            return f"(NOT {_spelt(inner)})"
        case Call("is_null", (inner,)):
            return f"({_spelt(inner)} IS NULL)"
        case Call("in", (inner, Literal(items))):
            return f"({_spelt(inner)} IN ({', '.join(_literal(item, inner.type) for item in items)}))"
        case Call("like", arguments) if len(arguments) != 2 or not isinstance(arguments[1], Literal):
            pass  # a backslash in the pattern would be an escape
        case Call(name, arguments) if name in _INFIX and len({argument.type.is_numeric for argument in arguments}) == 1:
            if name not in ("+", "-", "*") or (value.type.is_numeric and arguments[0].type.is_numeric):
                return "(" + f" {_INFIX[name]} ".join(map(_spelt, arguments)) + ")"
        case Call(name, arguments) if name in _FUNCTIONS and arguments[0].type != t.BLOB:
            return f"{name}({', '.join(map(_spelt, arguments))})"
    raise _NotPortable


def _is_plain(kind: t.Type) -> bool:
    return kind == kind.stored and not kind.children


def _literal(value: object, kind: t.Type) -> str:
    if value is None:
        return "NULL"
    if kind == t.BOOLEAN:
        return str(value).lower()
    if kind.is_numeric and re.fullmatch(r"-?\d+(\.\d+)?", str(value)):
        return f"({value})" if str(value).startswith("-") else str(value)
    if kind == t.DATE and re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
        return f"DATE '{value}'"
    if kind == t.VARCHAR and not re.search(r"['\\]", str(value)):  # the engines escape these in different ways
        return f"'{value}'"
    raise _NotPortable
