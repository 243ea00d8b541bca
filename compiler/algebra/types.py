"""SQL types, and the Python values that literals of each type hold."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

MAX_PRECISION = 38
DAY_MICROS = 86_400_000_000

# Bits, and whether signed.
_INTEGERS = {
    "TINYINT": (8, True),
    "UTINYINT": (8, False),
    "SMALLINT": (16, True),
    "USMALLINT": (16, False),
    "INTEGER": (32, True),
    "UINTEGER": (32, False),
    "BIGINT": (64, True),
    "UBIGINT": (64, False),
    "HUGEINT": (128, True),
}
_WIDTHS = {"BOOLEAN": 1, "FLOAT": 4, "DATE": 4, "DECIMAL": 16, "INTERVAL": 16, "VARCHAR": 24, "BLOB": 24}


class Interval(NamedTuple):
    months: int = 0
    days: int = 0
    micros: int = 0


@dataclass(frozen=True)
class Type:
    """A list has one child. A struct has a child per field, and no names if it is a row value."""

    kind: str
    precision: int = 0
    scale: int = 0
    children: tuple[Type, ...] = ()
    names: tuple[str, ...] = ()

    @property
    def is_integer(self) -> bool:
        return self.kind in _INTEGERS

    @property
    def is_float(self) -> bool:
        return self.kind in ("FLOAT", "DOUBLE")

    @property
    def is_decimal(self) -> bool:
        return self.kind == "DECIMAL"

    @property
    def is_exact(self) -> bool:
        return self.is_integer or self.is_decimal

    @property
    def is_numeric(self) -> bool:
        return self.is_exact or self.is_float

    @property
    def is_timestamp(self) -> bool:
        return self.kind in ("TIMESTAMP", "TIMESTAMPTZ")

    @property
    def is_list(self) -> bool:
        return self.kind == "LIST"

    @property
    def is_struct(self) -> bool:
        return self.kind == "STRUCT"

    @property
    def element(self) -> Type:
        return self.children[0]

    @property
    def bounds(self) -> tuple[int, int]:
        """The least and greatest value of an exact type, in units of its last digit."""
        if self.is_decimal:
            return 1 - 10**self.precision, 10**self.precision - 1
        bits, signed = _INTEGERS[self.kind]
        return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)

    @property
    def digits(self) -> int:
        """How many decimal digits an exact type has."""
        return min(len(str(self.bounds[1])), MAX_PRECISION)

    @property
    def width(self) -> int:
        """Bytes per value in memory; a guess for types whose values vary."""
        if self.is_integer:
            return _INTEGERS[self.kind][0] // 8
        if self.children:
            return sum(child.width for child in self.children) * (8 if self.is_list else 1)
        return _WIDTHS.get(self.kind, 8)

    def contains(self, other: Type) -> bool:
        return self == other or any(child.contains(other) for child in self.children)

    def __str__(self) -> str:
        if self.is_decimal:
            return f"DECIMAL({self.precision},{self.scale})"
        if self.is_list:
            return f"{self.element}[]"
        if self.names:
            fields = (f"{quote(n)} {c}" for n, c in zip(self.names, self.children, strict=True))
            return f"STRUCT({', '.join(fields)})"
        if self.is_struct:
            return f"TUPLE({', '.join(map(str, self.children))})"
        return "TIMESTAMP WITH TIME ZONE" if self.kind == "TIMESTAMPTZ" else self.kind


def quote(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d]\w*", name) else '"' + name.replace('"', '""') + '"'


def decimal(precision: int, scale: int) -> Type:
    return Type("DECIMAL", min(precision, MAX_PRECISION), scale)


def list_of(element: Type) -> Type:
    return Type("LIST", children=(element,))


def struct_of(children: Iterable[Type], names: Iterable[str] = ()) -> Type:
    return Type("STRUCT", children=tuple(children), names=tuple(names))


NULL = Type("NULL")
BOOLEAN = Type("BOOLEAN")
TINYINT = Type("TINYINT")
SMALLINT = Type("SMALLINT")
INTEGER = Type("INTEGER")
BIGINT = Type("BIGINT")
HUGEINT = Type("HUGEINT")
FLOAT = Type("FLOAT")
DOUBLE = Type("DOUBLE")
VARCHAR = Type("VARCHAR")
BLOB = Type("BLOB")
DATE = Type("DATE")
TIME = Type("TIME")
TIMESTAMP = Type("TIMESTAMP")
TIMESTAMP_NS = Type("TIMESTAMP_NS")
TIMESTAMPTZ = Type("TIMESTAMPTZ")
INTERVAL = Type("INTERVAL")

INTEGERS = tuple(Type(kind) for kind in _INTEGERS)
SIGNED_INTEGERS = (TINYINT, SMALLINT, INTEGER, BIGINT, HUGEINT)

_SYNONYMS = {
    BOOLEAN: "BOOL, LOGICAL",
    TINYINT: "INT1",
    SMALLINT: "INT2, INT16, SHORT",
    INTEGER: "INT, INT4, INT32, SIGNED",
    BIGINT: "INT8, INT64, LONG",
    HUGEINT: "INT128",
    FLOAT: "REAL, FLOAT4",
    DOUBLE: "DOUBLE PRECISION, FLOAT8",
    VARCHAR: "TEXT, STRING, CHAR, BPCHAR, CHARACTER, CHARACTER VARYING, NVARCHAR",
    BLOB: "BYTEA, BINARY, VARBINARY",
    TIME: "TIME WITHOUT TIME ZONE",
    TIMESTAMP: "DATETIME, TIMESTAMP WITHOUT TIME ZONE, TIMESTAMP_US",
    TIMESTAMPTZ: "TIMESTAMP WITH TIME ZONE",
}
BY_NAME = {
    **{kind.kind: kind for kind in (*INTEGERS, *_SYNONYMS, DATE, TIMESTAMP_NS, INTERVAL)},
    **{name: kind for kind, names in _SYNONYMS.items() for name in names.split(", ")},
}
