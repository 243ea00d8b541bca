"""How each SQL type is held in Polars and Arrow, and how outside data is brought into that form.

Inside a task, struct fields are named by position, because Polars reads some names as patterns, and
TIMESTAMPTZ is UTC with no zone attached.
"""

import functools
from collections.abc import Callable, Sequence

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.algebra.types import Kind, Type
from sqlmr.compiler.binder.context import unique_names
from sqlmr.errors import DataError

# DuckDB writes an infinite timestamp as this count or its negative, whatever the unit.
INFINITY = 2**63 - 1

_PLAIN: dict[Kind, pl.DataType] = {
    "BOOLEAN": pl.Boolean(),
    "TINYINT": pl.Int8(),
    "SMALLINT": pl.Int16(),
    "INTEGER": pl.Int32(),
    "BIGINT": pl.Int64(),
    "HUGEINT": pl.Int128(),
    "UTINYINT": pl.UInt8(),
    "USMALLINT": pl.UInt16(),
    "UINTEGER": pl.UInt32(),
    "UBIGINT": pl.UInt64(),
    "FLOAT": pl.Float32(),
    "DOUBLE": pl.Float64(),
    "VARCHAR": pl.String(),
    "BLOB": pl.Binary(),
    "DATE": pl.Date(),
    "TIME": pl.Time(),
    "TIMESTAMP": pl.Datetime("us"),
    "TIMESTAMP_NS": pl.Datetime("ns"),
    "INTERVAL": pl.Struct({"months": pl.Int32(), "days": pl.Int32(), "micros": pl.Int64()}),
}
# Those that have no parameters.
_TYPE_OF_CLASS: dict[type, Type] = {
    type(held): Type(kind) for kind, held in _PLAIN.items() if not isinstance(held, pl.Datetime | pl.Struct)
}
_SHARED: dict[Kind, Kind] = {"NULL": "INTEGER", "TIMESTAMPTZ": "TIMESTAMP"}


def name_of(column: Column) -> str:
    return f"c{column.id}"


def col(column: Column) -> pl.Expr:
    return pl.col(f"c{column.id}")


@functools.cache
def dtype_of(kind: Type) -> pl.DataType:
    kind = kind.physical
    if kind.is_decimal:
        return pl.Decimal(kind.precision, kind.scale)
    if kind.is_list:
        return pl.List(dtype_of(kind.element))
    if kind.is_struct:
        return pl.Struct({f"f{place}": dtype_of(child) for place, child in enumerate(kind.children)})
    return _PLAIN[_SHARED.get(kind.kind, kind.kind)]


def type_of(dtype: object) -> Type | None:
    """The SQL type of outside data; None if it has none."""
    if plain := _TYPE_OF_CLASS.get(type(dtype)):
        return plain
    match dtype:
        case pl.Decimal():
            return t.decimal(dtype.precision or t.MAX_PRECISION, dtype.scale)
        case pl.Datetime() if dtype.time_zone or dtype.time_unit == "ms":
            return t.TIMESTAMPTZ if dtype.time_zone else t.TIMESTAMP
        case pl.Duration():
            return t.INTERVAL
        case pl.Enum():
            return t.enum_of(dtype.categories)
        case pl.Categorical():
            return t.VARCHAR
        case pl.UInt128():
            return t.UHUGEINT
        case pl.Float16():
            return t.FLOAT
        case pl.Null():
            return t.NULL
        case pl.BaseExtension():
            return t.JSON if dtype.ext_name() == "arrow.json" else type_of(dtype.ext_storage())
        case pl.Map():
            key, value = type_of(dtype.key), type_of(dtype.value)
            return key and value and t.map_of(key, value)
        case pl.List() | pl.Array():
            element = type_of(dtype.inner)
            size = dtype.size if isinstance(dtype, pl.Array) else 0
            return element and (t.array_of(element, size) if size else t.list_of(element))
        case pl.Struct():
            children = [child for field in dtype.fields if (child := type_of(field.dtype))]
            complete = children and len(children) == len(dtype.fields)
            return t.struct_of(children, unique_names(field.name for field in dtype.fields)) if complete else None
    return next((Type(kind) for kind, held in _PLAIN.items() if held == dtype), None)


def imported(value: pl.Expr, dtype: object, origin: str = "the data") -> pl.Expr:
    """Outside data in the form of its SQL type. An error says that the value is in `origin`."""
    kind = type_of(dtype)
    assert kind
    match dtype:
        case _ if dtype == dtype_of(kind):
            return value
        case pl.Duration():
            micros = _micros(value, dtype.time_unit, origin)
            days = micros.truncdiv(t.DAY_MICROS)
            return interval(pl.lit(0), days, micros - days * t.DAY_MICROS)
        case pl.Datetime():
            return _micros(value, dtype.time_unit, origin).cast(dtype_of(kind))
        case pl.UInt128():
            return from_unsigned(value)
        case pl.Enum():
            return value.to_physical().cast(dtype_of(kind))
        case pl.BaseExtension():
            return imported(value.ext.storage(), dtype.ext_storage(), origin)
        case pl.Map():
            return imported(value.map.entries(), pl.List(pl.Struct({"key": dtype.key, "value": dtype.value})), origin)
        case pl.Array():
            return imported(value.arr.to_list(), pl.List(dtype.inner), origin)
        case pl.List():
            return value.list.eval(imported(pl.element(), dtype.inner, origin))
        case pl.Struct():
            numbered = value.struct.rename_fields([f"f{place}" for place in range(len(dtype.fields))]).struct
            fields = [imported(numbered.field(f"f{n}"), field.dtype, origin) for n, field in enumerate(dtype.fields)]
            return pack(fields, value.is_not_null())
    return value.cast(dtype_of(kind))


def _micros(value: pl.Expr, unit: str, origin: str) -> pl.Expr:
    """Timestamps or durations in microseconds. Polars' own conversion wraps around."""

    def from_millis(millis: pl.Series) -> pl.Series:
        limit = INFINITY // 1000
        fits = millis.is_between(-limit, limit)
        if fits.all():
            return millis * 1000
        if (millis.filter(~fits).abs() != INFINITY).any():
            raise DataError(f"A time in {origin} is out of range.")
        return (millis * 1000).zip_with(fits, millis)

    counts = value.to_physical()
    if unit == "ms":
        return counts.map_batches(from_millis, pl.Int64, is_elementwise=True)
    return counts if unit == "us" else pl.when(counts.abs() == INFINITY).then(counts).otherwise(counts // 1000)


def pack(fields: Sequence[pl.Expr], present: pl.Expr | None = None) -> pl.Expr:
    packed = pl.struct([field.alias(f"f{place}") for place, field in enumerate(fields)])
    return packed if present is None else pl.when(present).then(packed)


def interval(months: pl.Expr, days: pl.Expr, micros: pl.Expr) -> pl.Expr:
    packed = pl.struct(months=months.cast(pl.Int32), days=days.cast(pl.Int32), micros=micros.cast(pl.Int64))
    return pl.when(months.is_not_null() & days.is_not_null() & micros.is_not_null()).then(packed)


def contains(kind: Type, test: Callable[[Type], bool]) -> bool:
    return test(kind) or any(contains(child, test) for child in kind.children)


def units(value: pl.Expr, kind: Type) -> pl.Expr:
    """An exact number as a 128-bit count of its last digit."""
    return value.to_physical() if kind.is_decimal else value.cast(pl.Int128)


def from_units(value: pl.Expr, kind: Type) -> pl.Expr:
    return value.reinterpret(dtype=dtype_of(kind)) if kind.is_decimal else value.cast(dtype_of(kind))


@functools.lru_cache(256)
def huge(number: int) -> pl.Expr:
    return pl.lit(number, pl.Int128)


def as_unsigned(value: pl.Expr) -> pl.Expr:
    """The number that a UHUGEINT stands for."""
    return (value ^ huge(-t.UNSIGNED_OFFSET)).reinterpret(signed=False)


def from_unsigned(number: pl.Expr) -> pl.Expr:
    return number.reinterpret(signed=True) ^ huge(-t.UNSIGNED_OFFSET)


def fits(count: pl.Expr, kind: Type) -> pl.Expr:
    """Whether a 128-bit count of last digits is a value of an exact type."""
    return count.is_between(huge(kind.bounds[0]), huge(kind.bounds[1]))
