"""Types as a query writes them: built-in names with their arguments, and the names that CREATE TYPE has given."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from sqlmr import grammar
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import null
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.binder.context import pointing_at, schema_of
from sqlmr.compiler.catalog import Catalog
from sqlmr.compiler.dialects import dialect_named
from sqlmr.compiler.dialects.table import TableDialect
from sqlmr.compiler.functions.lists import make_struct
from sqlmr.errors import BindError, Error, ParseError, UnsupportedError, did_you_mean
from sqlmr.grammar.dialects import dialect_of

_LARGEST_ARRAY = 100_000
_DECIMALS = ("DECIMAL", "NUMERIC", "DEC")
_NESTED = ("STRUCT", "ROW", "TUPLE", "MAP", "LIST")
_UNSUPPORTED = (
    "UNION",
    "BIT",
    "BITSTRING",
    "BIGNUM",
    "VARINT",
    "VARIANT",
    "GEOMETRY",
    "TIME_NS",
)


def is_built_in(name: str) -> bool:
    return name.upper() in (*t.BY_NAME, *_DECIMALS, *_NESTED, "ENUM", "NULL", *_UNSUPPORTED)


def type_of(node: exp.Expr, catalog: Catalog | None = None) -> Type:
    """Without a catalog, only the built-in names are known."""
    with pointing_at(node):
        if isinstance(dialect := dialect_named(dialect_of(node)), TableDialect):
            return _in_dialect(node, dialect, catalog)
        if node.this == exp.DType.ARRAY:
            element, sizes = type_of(node.expressions[0], catalog), _sizes(node.args.get("values") or [])
            if sizes and not 1 <= sizes[0] <= _LARGEST_ARRAY:
                raise BindError(f"The size of an array is from 1 to {_LARGEST_ARRAY:,}.")
            return t.array_of(element, sizes[0]) if sizes else t.list_of(element)
        name, arguments = node.args["kind"], node.expressions
        if name in _UNSUPPORTED:
            raise UnsupportedError(f"The type {name} is not supported.")
        if name in _NESTED:
            return _nested(name, arguments, catalog)
        if name == "ENUM":
            if not all(argument.is_string for argument in arguments):
                raise BindError("The labels of an ENUM are strings, as in ENUM('low', 'high').")
            return enum_with([argument.name for argument in arguments])
        if name in _DECIMALS:
            return _decimal(_sizes(arguments))
        return _with_sizes(name, t.BY_NAME.get(name) or _defined(name, catalog), _sizes(arguments))


def _in_dialect(node: exp.Expr, dialect: TableDialect, catalog: Catalog | None) -> Type:
    if not isinstance(node, exp.DataType):
        raise dialect.refusal(f"The type {node.sql()}")
    name = node.meta.get("written") or (node.this.name if isinstance(node.this, exp.DType) else "INTERVAL")
    arguments = node.expressions
    if node.this == exp.DType.ARRAY and len(arguments) == 1:
        return t.list_of(type_of(arguments[0], catalog))
    if node.this in (exp.DType.MAP, exp.DType.STRUCT):
        return _nested(node.this.name, arguments, catalog)
    if name not in dialect.types and catalog and name.lower() in catalog.definitions("TYPE"):
        return _defined(name, catalog)
    sizes = _sizes([each.this if isinstance(each, exp.DataTypeParam) else each for each in arguments])
    if min(sizes, default=0) < 0:
        raise BindError(f"The size of {name} must be a whole number.")
    return dialect.type_named(name, sizes)


def _sizes(arguments: Sequence[exp.Expr]) -> list[int]:
    return [int(argument.name) if argument.is_int else -1 for argument in arguments]


def _nested(name: str, arguments: Sequence[exp.Expr], catalog: Catalog | None) -> Type:
    if name in ("STRUCT", "ROW"):
        if not arguments or not all(isinstance(argument, exp.ColumnDef) for argument in arguments):
            raise BindError(f"{name} takes fields with names, as in {name}(a INTEGER).")
        fields = [null(type_of(argument.args["kind"], catalog)) for argument in arguments]
        return make_struct(fields, [argument.name for argument in arguments]).type
    children = [type_of(argument, catalog) for argument in arguments if isinstance(argument, exp.DataType)]
    match name, children:
        case _ if len(children) < len(arguments):
            pass
        case "MAP", [key, value]:
            return t.map_of(key, value)
        case "LIST", [element]:
            return t.list_of(element)
        case "TUPLE", [_, *_]:
            return t.struct_of(children)
    example = "INTEGER" if name == "LIST" else "VARCHAR, INTEGER"
    raise BindError(f"{name} takes types, as in {name}({example}).")


def enum_with(labels: Sequence[str]) -> Type:
    if len(set(labels)) < len(labels):
        raise BindError(f"The label {Counter(labels).most_common(1)[0][0]!r} is in the ENUM twice.")
    return t.enum_of(labels)


def _decimal(sizes: Sequence[int]) -> Type:
    precision, scale, *extra = [*sizes, 0][: max(len(sizes), 2)] if sizes else (18, 3)
    if extra or not 0 <= scale <= precision or not 1 <= precision <= t.MAX_PRECISION:
        raise BindError("DECIMAL takes a precision from 1 to 38, and a scale up to that.")
    return t.decimal(precision, scale)


def _with_sizes(name: str, kind: Type, sizes: Sequence[int]) -> Type:
    if kind == t.FLOAT and len(sizes) == 1:
        return t.DOUBLE if sizes[0] > 24 else t.FLOAT
    if kind == t.TIMESTAMP and len(sizes) == 1 and 0 <= sizes[0] <= 9:
        return (t.TIMESTAMP_S, t.TIMESTAMP_MS, t.TIMESTAMP, t.TIMESTAMP_NS)[(sizes[0] + 2) // 3]
    if sizes and kind != t.VARCHAR and not (kind.is_timestamp and sizes == [6]):
        raise UnsupportedError(f"{name} with a size is not supported.")
    return kind


def _defined(name: str, catalog: Catalog | None) -> Type:
    if name == "NULL":
        return t.NULL
    defined = catalog.definitions("TYPE") if catalog else {}
    if name.lower() not in defined:
        if not schema_of([name]):
            raise UnsupportedError("A type's name with a schema is not supported. Leave the schema out.")
        hint = did_you_mean(name, [*t.BY_NAME, "DECIMAL", *[each.name for each in defined.values()]])
        raise BindError(f'There is no type "{name}".{hint}')
    return _created_by(defined[name.lower()].text)


@functools.lru_cache(maxsize=256)
def _created_by(statement: str) -> Type:
    """A kept CREATE TYPE spells its type out, so it depends on no other."""
    return type_of(grammar.parse(statement)[0].expression)


def type_named(text: str, catalog: Catalog | None = None) -> Type:
    try:
        [cast] = [select.expressions[0] for select in grammar.parse(f"SELECT CAST(NULL AS {text})")]
        return type_of(cast.args["to"], catalog)
    except (ParseError, KeyError, ValueError, IndexError):
        raise BindError(f"{text!r} is not a type.") from None
    except Error as error:
        raise type(error)(str(error)) from None


def spelt_out(written: Any, catalog: Catalog) -> Any:
    """Texts of types, alone or in lists and dictionaries, with no name that only the catalog knows."""
    match written:
        case str() if any(name in written.lower() for name in catalog.definitions("TYPE")):
            return str(type_named(written, catalog))
        case list():
            return [spelt_out(item, catalog) for item in written]
        case dict():
            return {key: spelt_out(value, catalog) for key, value in written.items()}
    return written
