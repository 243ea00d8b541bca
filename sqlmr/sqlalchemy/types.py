"""SQLAlchemy's types as sqlmr's, and back."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from sqlalchemy import cast
from sqlalchemy import types as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.sql import compiler

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.binder.type_names import type_named

# For a Numeric with no size. A bare DECIMAL would round to three places.
_ANY_DECIMAL = "DECIMAL(38, 12)"


class Native(sa.UserDefinedType[Any]):
    """A type that SQLAlchemy has no class for, such as a STRUCT. Its values are passed on as they are."""

    cache_ok = True

    def __init__(self, name: str) -> None:
        self.name = name

    def get_col_spec(self, **options: Any) -> str:
        return self.name


class _Interval(postgresql.INTERVAL):
    """SQLAlchemy's own Interval would be stored as a timestamp."""

    @classmethod
    def adapt_emulated_to_native(cls, *types: Any, **options: Any) -> "_Interval":
        return cls()

    def literal_processor(self, dialect: Any) -> Callable[[Any], str]:
        return lambda span: f"INTERVAL '{span.days} days {span.seconds} seconds {span.microseconds} microseconds'"


class _Blob(sa.LargeBinary):
    def literal_processor(self, dialect: Any) -> Callable[[Any], str]:
        return lambda data: f"unhex('{bytes(data).hex()}')"


class _Array(sa.ARRAY[Any]):
    def bind_processor(self, dialect: Any) -> Callable[[Any], Any] | None:
        return self._for_each(self.item_type.dialect_impl(dialect).bind_processor(dialect), list)

    def result_processor(self, dialect: Any, coltype: Any) -> Callable[[Any], Any] | None:
        convert = self.item_type.dialect_impl(dialect).result_processor(dialect, None)
        return self._for_each(convert, tuple if self.as_tuple else list)

    def literal_processor(self, dialect: Any) -> Callable[[Any], Any] | None:
        spell = self.item_type.dialect_impl(dialect).literal_processor(dialect)
        return spell and self._for_each(spell, lambda items: f"[{', '.join(item or 'NULL' for item in items)}]")

    def _for_each(self, convert: Callable[[Any], Any] | None, join: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def converted(value: Any, depth: int = self.dimensions or 1) -> Any:
            if value is None:
                return None
            if depth or (self.dimensions is None and isinstance(value, list | tuple)):
                return join(converted(item, max(depth - 1, 0)) for item in value)
            return convert(value) if convert else value

        return converted


def _number_processor(kind: Any) -> Callable[[Any], Any]:
    """Dividing decimals gives a DOUBLE, so a value may come as either kind of number."""
    places = next(each for each in (kind.decimal_return_scale, kind.scale, 10) if each is not None)

    def converted(value: Any) -> Any:
        if value is None:
            return None
        if not kind.asdecimal:
            return float(value)
        return Decimal(f"{value:.{places}f}" if isinstance(value, float) else value)

    return converted


class _Numeric(sa.Numeric[Any]):
    def result_processor(self, dialect: Any, coltype: Any) -> Callable[[Any], Any]:
        return _number_processor(self)


class _Float(sa.Float[Any]):
    def result_processor(self, dialect: Any, coltype: Any) -> Callable[[Any], Any]:
        return _number_processor(self)


class _JsonIndex(sa.JSON.JSONIndexType):
    """A key or a place, as a path."""

    def bind_processor(self, dialect: Any) -> Callable[[Any], str]:
        return lambda step: _path([step])

    def literal_processor(self, dialect: Any) -> Callable[[Any], str]:
        return lambda step: _quoted(_path([step]))


class _JsonPath(sa.JSON.JSONPathType):
    def bind_processor(self, dialect: Any) -> Callable[[Any], str]:
        return _path

    def literal_processor(self, dialect: Any) -> Callable[[Any], str]:
        return lambda steps: _quoted(_path(steps))


def _path(steps: Any) -> str:
    escaped = (step if isinstance(step, int) else step.replace("\\", "\\\\").replace('"', '\\"') for step in steps)
    return "$" + "".join(f"[{step}]" if isinstance(step, int) else f'."{step}"' for step in escaped)


def _quoted(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def _moment_literal(keyword: str) -> Callable[[Any, Any], Callable[[Any], str]]:
    return lambda self, dialect: lambda value: f"{keyword}{'TZ' if getattr(value, 'tzinfo', None) else ''} '{value}'"


class _Date(sa.Date):
    literal_processor = _moment_literal("DATE")


class _Time(sa.Time):
    literal_processor = _moment_literal("TIME")

    def bind_processor(self, dialect: Any) -> Callable[[Any], Any]:
        """A time with an offset goes as text, which is then cast."""
        return lambda value: str(value) if getattr(value, "tzinfo", None) else value

    def bind_expression(self, bindvalue: Any) -> Any:
        return cast(bindvalue, self) if self.timezone else bindvalue


class _DateTime(sa.DateTime):
    literal_processor = _moment_literal("TIMESTAMP")


IMPLEMENTATIONS: dict[Any, Any] = {
    sa.ARRAY: _Array,
    sa.Date: _Date,
    sa.DateTime: _DateTime,
    sa.Float: _Float,
    sa.Interval: _Interval,
    sa.JSON.JSONIndexType: _JsonIndex,
    sa.JSON.JSONPathType: _JsonPath,
    sa.LargeBinary: _Blob,
    sa.Numeric: _Numeric,
    sa.Time: _Time,
}


class TypeCompiler(compiler.GenericTypeCompiler):
    def visit_FLOAT(self, type_: Any, **options: Any) -> str:
        return "FLOAT" if type_.precision and type_.precision <= 24 else "DOUBLE"

    def visit_NUMERIC(self, type_: Any, **options: Any) -> str:
        if type_.precision is None:
            return _ANY_DECIMAL if type_.scale is None else f"DECIMAL({t.MAX_PRECISION}, {type_.scale})"
        return f"DECIMAL({type_.precision}, {type_.scale or 0})"

    def visit_TIMESTAMP(self, type_: Any, **options: Any) -> str:
        return "TIMESTAMPTZ" if type_.timezone else "TIMESTAMP"

    def visit_TIME(self, type_: Any, **options: Any) -> str:
        return "TIMETZ" if type_.timezone else "TIME"

    def visit_ARRAY(self, type_: Any, **options: Any) -> str:
        return self.process(type_.item_type, **options) + "[]" * (type_.dimensions or 1)

    def visit_JSON(self, type_: Any, **options: Any) -> str:
        return "JSON"

    def visit_INTERVAL(self, type_: Any, **options: Any) -> str:
        return "INTERVAL"

    def visit_BLOB(self, type_: Any, **options: Any) -> str:
        return "BLOB"

    def visit_NCHAR(self, type_: Any, **options: Any) -> str:
        return self.visit_CHAR(type_, **options)

    visit_DECIMAL = visit_NUMERIC
    visit_DATETIME = visit_TIMESTAMP
    visit_BINARY = visit_VARBINARY = visit_BLOB
    visit_CLOB = visit_NCLOB = compiler.GenericTypeCompiler.visit_TEXT


# Each integer has the smallest of SQLAlchemy's types that holds it.
_REFLECTED: dict[t.Type, Callable[[], sa.TypeEngine[Any]]] = {
    **dict.fromkeys((t.TINYINT, t.UTINYINT, t.SMALLINT), sa.SMALLINT),
    **dict.fromkeys((t.USMALLINT, t.INTEGER, t.NULL), sa.INTEGER),
    **dict.fromkeys((t.UINTEGER, t.BIGINT), sa.BIGINT),
    **dict.fromkeys((t.UBIGINT, t.HUGEINT, t.UHUGEINT), lambda: sa.NUMERIC(t.MAX_PRECISION, 0)),
    **dict.fromkeys((t.TIMESTAMP_S, t.TIMESTAMP_MS, t.TIMESTAMP, t.TIMESTAMP_NS), sa.TIMESTAMP),
    **dict.fromkeys((t.TIMESTAMPTZ, t.TIMESTAMPTZ_NS), lambda: sa.TIMESTAMP(timezone=True)),
    t.BOOLEAN: sa.BOOLEAN,
    t.FLOAT: sa.REAL,
    t.DOUBLE: sa.DOUBLE,
    t.BLOB: sa.BLOB,
    t.DATE: sa.DATE,
    t.TIME: sa.TIME,
    t.TIMETZ: lambda: sa.TIME(timezone=True),
    t.INTERVAL: sa.Interval,
    t.UUID: sa.UUID,
    t.JSON: sa.JSON,
}


def reflected(name: str, collation: str | None) -> sa.TypeEngine[Any]:
    return _reflected(type_named(name), collation)


def _reflected(kind: t.Type, collation: str | None) -> sa.TypeEngine[Any]:
    if kind == t.VARCHAR:
        return sa.VARCHAR(collation=collation)
    if kind.is_decimal:
        return sa.NUMERIC(kind.precision, kind.scale)
    if kind.is_enum:
        return sa.Enum(*kind.labels)
    if kind.is_list:
        item, dimensions = kind, 0
        while item.is_list:
            item, dimensions = item.element, dimensions + 1
        return sa.ARRAY(_reflected(item, None), dimensions=dimensions)
    return _REFLECTED[kind]() if kind in _REFLECTED else Native(str(kind))
