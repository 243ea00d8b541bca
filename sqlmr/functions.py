"""Describes Python functions to the compiler."""

import datetime as dt
import inspect
import re
import types
import typing
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.binder.type_names import type_named
from sqlmr.compiler.functions.user import UserFunction
from sqlmr.errors import InterfaceError
from sqlmr.runtime.kernels.user import pickled

# The name of a SQL type, or a Python class that stands for one.
Kind = str | type | types.GenericAlias

# Literals, subscripts, comprehensions and clauses are calls of these, so no function may hide them.
_CALLED_BY_SYNTAX = frozenset(
    {"contains", "count", "count_star", "date_part", "flatten", "greatest", "grouping", "grouping_id", "if", "position"}
    | {"list_extract", "list_filter", "list_slice", "list_transform", "list_value", "row", "struct_pack", "substring"}
    | {"timezone", "unnest"}
)
_CLASSES = {
    bool: t.BOOLEAN,
    int: t.BIGINT,
    float: t.DOUBLE,
    str: t.VARCHAR,
    bytes: t.BLOB,
    dt.date: t.DATE,
    dt.time: t.TIME,
    dt.datetime: t.TIMESTAMP,
    dt.timedelta: t.INTERVAL,
    uuid.UUID: t.UUID,
}


def described(
    name: str,
    kind: str,
    functions: Sequence[Callable[..., Any]],
    parameters: Sequence[Kind] | None,
    result: Kind | Mapping[str, Kind] | None,
    **manner: bool,
) -> UserFunction:
    """Types that are not given come from the annotations. Parameters that have none take any type."""
    if not isinstance(name, str) or not re.fullmatch(r"[^\W\d]\w*", name):
        raise InterfaceError(f"A function's name must be a plain word, not {name!r}.")
    if name.lower() in _CALLED_BY_SYNTAX:
        raise InterfaceError(f'"{name}" is a built-in function that SQL\'s own syntax calls. Choose another name.')
    if not all(map(callable, functions)):
        raise InterfaceError(f'"{name}" needs Python functions to call.')
    try:
        code = pickled(tuple(functions) if kind == "aggregate" else functions[0])
    except Exception as error:
        raise InterfaceError(f'"{name}" cannot be sent to the workers: {error}') from None
    taken = _annotated(functions[0])[0] if parameters is None else tuple(map(_required, parameters))
    if isinstance(result, Mapping) and result:
        given: Type | None = t.list_of(t.struct_of(map(_required, result.values()), result))
    else:
        given = None if kind == "table" else _required(result) if result else _annotated(functions[-1])[1]
    if given is None:
        wanted = "columns, as a dict of names and types" if kind == "table" else "return_type, or an annotation"
        raise InterfaceError(f'"{name}" needs its {wanted}.')
    return UserFunction(name.lower(), kind, code, taken, given, **manner)


def _annotated(function: Callable[..., Any]) -> tuple[tuple[Type, ...] | None, Type | None]:
    try:
        signature = inspect.signature(function, eval_str=True)
    except (ValueError, TypeError, NameError):
        return None, None
    kinds = [
        _type_of(p.annotation) if p.default is p.empty and p.kind < p.VAR_POSITIONAL else None
        for p in signature.parameters.values()
    ]
    return tuple(filter(None, kinds)) if all(kinds) else None, _type_of(signature.return_annotation)


def _type_of(annotation: Any) -> Type | None:
    origin, inner = typing.get_origin(annotation), [a for a in typing.get_args(annotation) if a is not type(None)]
    if origin in (typing.Union, types.UnionType, list) and len(inner) == 1:
        element = _type_of(inner[0])
        return element and (t.list_of(element) if origin is list else element)
    if origin is dict and len(inner) == 2:
        key, value = map(_type_of, inner)
        return key and value and t.map_of(key, value)
    return _CLASSES.get(annotation) if isinstance(annotation, type) else None


def _required(kind: object) -> Type:
    found = type_named(kind) if isinstance(kind, str) else _type_of(kind)
    if found is None:
        raise InterfaceError(f"{kind!r} is no SQL type. Name one, as in 'DECIMAL(10,2)'.")
    return found
