"""SQL types, and the table `KINDS` of what the compiler knows about each kind of type.

Some types are held as another, their physical type: a MAP is a list of structs, and an ENUM an integer. Such a type
has the literals, the equality and the order of its physical type. Its casts are in `compiler/functions/cast_rules.py`,
and its text and outside forms in `runtime/kernels/forms.py`.
"""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from sqlmr.grammar.keywords import RESERVED

MAX_PRECISION = 38
DAY_MICROS = 86_400_000_000
# A UUID or a UHUGEINT is held as its 128 bits less this, so that the signed integers have its order.
UNSIGNED_OFFSET = 1 << 127

Kind = Literal[
    "NULL",
    "BOOLEAN",
    "TINYINT",
    "UTINYINT",
    "SMALLINT",
    "USMALLINT",
    "INTEGER",
    "UINTEGER",
    "BIGINT",
    "UBIGINT",
    "HUGEINT",
    "UHUGEINT",
    "DECIMAL",
    "FLOAT",
    "DOUBLE",
    "VARCHAR",
    "BLOB",
    "DATE",
    "TIME",
    "TIMETZ",
    "TIMESTAMP",
    "TIMESTAMP_S",
    "TIMESTAMP_MS",
    "TIMESTAMP_NS",
    "TIMESTAMPTZ",
    "TIMESTAMPTZ_NS",
    "INTERVAL",
    "UUID",
    "ENUM",
    "JSON",
    "LIST",
    "ARRAY",
    "STRUCT",
    "MAP",
]


class Interval(NamedTuple):
    months: int = 0
    days: int = 0
    micros: int = 0


@dataclass(frozen=True)
class Type:
    """A kind with its parameters.

    A LIST has one child, and so has an ARRAY, which also has a `size`. A MAP's children are its key and its value.
    A STRUCT has a child per field, and no `names` if it is a row value. An ENUM has `labels`, in their order.

    The `zone` of an instant or a TIMETZ is that in which its values are spelt and read, if not UTC. It is the
    session's and no part of the type: `in_zone` sets it only on the way into a cast, a result or a file.

    A `variant` is what another dialect tells apart within one of our types, such as an interval of months from one of
    days. Only that dialect's table looks at it.
    """

    kind: Kind
    precision: int = 0
    scale: int = 0
    children: tuple[Type, ...] = ()
    names: tuple[str, ...] = ()
    size: int = 0
    labels: tuple[str, ...] = ()
    zone: str = field(default="", compare=False, repr=False)
    variant: str = field(default="", compare=False, repr=False)

    @property
    def is_integer(self) -> bool:
        return KINDS[self.kind].signed is not None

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
    def is_temporal(self) -> bool:
        """Whether it is a date, a time or a timestamp of any precision."""
        return self in TEMPORAL

    @property
    def has_infinity(self) -> bool:
        """Whether it is a date or a timestamp of any precision."""
        return self.kind == "DATE" or self.kind.startswith("TIMESTAMP")

    @property
    def is_instant(self) -> bool:
        """Whether it is a timestamp with a time zone."""
        return self.kind in ("TIMESTAMPTZ", "TIMESTAMPTZ_NS")

    @property
    def has_nanos(self) -> bool:
        """Whether it is a timestamp in nanoseconds, or has one inside."""
        return self.physical == TIMESTAMP_NS or any(child.has_nanos for child in self.children)

    @property
    def is_list(self) -> bool:
        return self.kind == "LIST"

    @property
    def is_array(self) -> bool:
        return self.kind == "ARRAY"

    @property
    def is_sequence(self) -> bool:
        return self.kind in ("LIST", "ARRAY")

    @property
    def is_struct(self) -> bool:
        return self.kind == "STRUCT"

    @property
    def is_map(self) -> bool:
        return self.kind == "MAP"

    @property
    def is_enum(self) -> bool:
        return self.kind == "ENUM"

    @property
    def element(self) -> Type:
        """The type of the items of a LIST or an ARRAY, or of the entries of a MAP."""
        return struct_of(self.children, ("key", "value")) if self.is_map else self.children[0]

    @property
    def physical(self) -> Type:
        """The type that this one is held as, which for most is itself. Its children stay as they are."""
        held_as = KINDS[self.kind].held_as
        return held_as(self) if held_as else self

    @property
    def stored(self) -> Type:
        """With what a Delta Lake table holds in place of each type that it lacks, at any depth."""
        stored_as = KINDS[self.kind].stored_as
        kind = stored_as(self) if stored_as else self
        return replace(kind, children=tuple(child.stored for child in kind.children))

    @property
    def varies_in_width(self) -> bool:
        return bool(self.children) or self.physical.kind in ("VARCHAR", "BLOB")

    @property
    def bounds(self) -> tuple[int, int]:
        """The least and greatest value of an exact type, in units of its last digit."""
        if self.is_decimal:
            return 1 - 10**self.precision, 10**self.precision - 1
        bits, signed = 8 * KINDS[self.kind].width, KINDS[self.kind].signed
        assert signed is not None
        return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)

    @property
    def digits(self) -> int:
        """How many decimal digits an exact type has."""
        return min(len(str(self.bounds[1])), MAX_PRECISION)

    @property
    def width(self) -> int:
        """Bytes per value in memory; a guess for types whose values vary."""
        if self.children:
            items = 1 if self.is_struct else self.size or _GUESSED_ITEMS
            return items * sum(child.width for child in self.children)
        return KINDS[self.physical.kind].width

    @property
    def has_one_form(self) -> bool:
        """Whether equal values are surely the same value. 0.0 and -0.0 are not, nor are a month and 30 days."""
        return not (self.is_float or self == INTERVAL or self.children)

    def contains(self, other: Type) -> bool:
        return self == other or any(child.contains(other) for child in self.children)

    def in_zone(self, zone: str, of: Kind | None = None) -> Type:
        """With a time zone on each part that is an instant, or on each `of` another kind."""
        if self.kind == of or (of is None and self.is_instant):
            return replace(self, zone="" if zone == "UTC" else zone)
        if not self.children:
            return self
        return replace(self, children=tuple(child.in_zone(zone, of) for child in self.children))

    def readable(self, value: Any) -> Any:
        """A literal's value as people know it, such as an ENUM's label in place of its position."""
        readable = KINDS[self.kind].readable
        return readable(value, self) if readable and value is not None else value

    def __str__(self) -> str:
        spell = KINDS[self.kind].spell
        return spell(self) if spell else self.kind


def quote(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d]\w*", name) else '"' + name.replace('"', '""') + '"'


def decimal(precision: int, scale: int) -> Type:
    return Type("DECIMAL", min(precision, MAX_PRECISION), scale)


def list_of(element: Type) -> Type:
    return Type("LIST", children=(element,))


def array_of(element: Type, size: int) -> Type:
    return Type("ARRAY", children=(element,), size=size)


def struct_of(children: Iterable[Type], names: Iterable[str] = ()) -> Type:
    return Type("STRUCT", children=tuple(children), names=tuple(names))


def map_of(key: Type, value: Type) -> Type:
    return Type("MAP", children=(key, value))


def enum_of(labels: Iterable[str]) -> Type:
    return Type("ENUM", labels=tuple(labels))


NULL = Type("NULL")
BOOLEAN = Type("BOOLEAN")
TINYINT = Type("TINYINT")
SMALLINT = Type("SMALLINT")
INTEGER = Type("INTEGER")
BIGINT = Type("BIGINT")
HUGEINT = Type("HUGEINT")
UTINYINT = Type("UTINYINT")
USMALLINT = Type("USMALLINT")
UINTEGER = Type("UINTEGER")
UBIGINT = Type("UBIGINT")
UHUGEINT = Type("UHUGEINT")
FLOAT = Type("FLOAT")
DOUBLE = Type("DOUBLE")
VARCHAR = Type("VARCHAR")
BLOB = Type("BLOB")
DATE = Type("DATE")
TIME = Type("TIME")
TIMETZ = Type("TIMETZ")
TIMESTAMP = Type("TIMESTAMP")
TIMESTAMP_S = Type("TIMESTAMP_S")
TIMESTAMP_MS = Type("TIMESTAMP_MS")
TIMESTAMP_NS = Type("TIMESTAMP_NS")
TIMESTAMPTZ = Type("TIMESTAMPTZ")
TIMESTAMPTZ_NS = Type("TIMESTAMPTZ_NS")
INTERVAL = Type("INTERVAL")
UUID = Type("UUID")
JSON = Type("JSON")

_GUESSED_ITEMS = 8


@dataclass(frozen=True)
class Definition:
    """What all types of one kind share.

    `names` are what a query may call the type; a kind that needs parameters has none. `signed` is None for all but the
    integers. `held_as` gives the physical type. `delta` is the kind's name in a Delta Lake schema; a kind that Delta
    lacks is `stored_as` another type and cast back when it is read, and one with neither cannot be stored.
    """

    names: str = ""
    width: int = 8
    signed: bool | None = None
    spell: Callable[[Type], str] | None = None
    held_as: Callable[[Type], Type] | None = None
    readable: Callable[[Any, Type], object] | None = None
    delta: str | None = None
    stored_as: Callable[[Type], Type] | None = None


def _spell_children(kind: Type) -> list[str]:
    return ['"NULL"' if child == NULL else str(child) for child in kind.children]


def _spell_sequence(kind: Type) -> str:
    return f"{_spell_children(kind)[0]}[{kind.size or ''}]"


def _spell_struct(kind: Type) -> str:
    if not kind.names:
        return f"TUPLE({', '.join(_spell_children(kind))})"
    names = [f'"{name}"' if name.upper() in RESERVED else quote(name) for name in kind.names]
    return f"STRUCT({', '.join(map(' '.join, zip(names, _spell_children(kind), strict=True)))})"


def _spell_map(kind: Type) -> str:
    return f"MAP({', '.join(_spell_children(kind))})"


def _spell_enum(kind: Type) -> str:
    return "ENUM({})".format(", ".join("'" + label.replace("'", "''") + "'" for label in kind.labels))


def _enum_code(kind: Type) -> Type:
    return next(code for code in (UTINYINT, USMALLINT, UINTEGER) if len(kind.labels) <= code.bounds[1])


def _list_of_elements(kind: Type) -> Type:
    return list_of(kind.element)


KINDS: dict[Kind, Definition] = {
    "NULL": Definition(),
    "BOOLEAN": Definition("BOOLEAN, BOOL, LOGICAL", 1, delta="boolean"),
    "TINYINT": Definition("TINYINT, INT1", 1, signed=True, delta="byte"),
    "UTINYINT": Definition("UTINYINT, UINT8", 1, signed=False, stored_as=lambda _: SMALLINT),
    "SMALLINT": Definition("SMALLINT, INT2, INT16, SHORT", 2, signed=True, delta="short"),
    "USMALLINT": Definition("USMALLINT, UINT16", 2, signed=False, stored_as=lambda _: INTEGER),
    "INTEGER": Definition("INTEGER, INT, INT4, INT32, SIGNED, INTEGRAL", 4, signed=True, delta="integer"),
    "UINTEGER": Definition("UINTEGER, UINT32", 4, signed=False, stored_as=lambda _: BIGINT),
    "BIGINT": Definition("BIGINT, INT8, INT64, LONG, OID", 8, signed=True, delta="long"),
    "UBIGINT": Definition("UBIGINT, UINT64", 8, signed=False, stored_as=lambda _: decimal(20, 0)),
    "HUGEINT": Definition("HUGEINT, INT128", 16, signed=True, stored_as=lambda _: decimal(MAX_PRECISION, 0)),
    "UHUGEINT": Definition(
        "UHUGEINT, UINT128",
        held_as=lambda _: HUGEINT,
        readable=lambda bits, _: bits + UNSIGNED_OFFSET,
        stored_as=lambda _: decimal(MAX_PRECISION, 0),
    ),
    "DECIMAL": Definition(width=16, spell=lambda kind: f"DECIMAL({kind.precision},{kind.scale})", delta="decimal"),
    "FLOAT": Definition("FLOAT, REAL, FLOAT4", 4, delta="float"),
    "DOUBLE": Definition("DOUBLE, DOUBLE PRECISION, FLOAT8", delta="double"),
    "VARCHAR": Definition(
        "VARCHAR, TEXT, STRING, CHAR, BPCHAR, CHARACTER, CHARACTER VARYING, NVARCHAR", 24, delta="string"
    ),
    "BLOB": Definition("BLOB, BYTEA, BINARY, VARBINARY", 24, delta="binary"),
    "DATE": Definition("DATE", 4, delta="date"),
    "TIME": Definition("TIME, TIME WITHOUT TIME ZONE"),
    "TIMESTAMP": Definition("TIMESTAMP, DATETIME, TIMESTAMP WITHOUT TIME ZONE, TIMESTAMP_US", delta="timestamp_ntz"),
    # See `runtime/kernels/temporal/zoned_times.py`.
    "TIMETZ": Definition(
        "TIMETZ, TIME WITH TIME ZONE",
        spell=lambda _: "TIME WITH TIME ZONE",
        held_as=lambda _: BIGINT,
        stored_as=lambda _: VARCHAR,
    ),
    "TIMESTAMP_S": Definition("TIMESTAMP_S", held_as=lambda _: TIMESTAMP, stored_as=lambda _: TIMESTAMP),
    "TIMESTAMP_MS": Definition("TIMESTAMP_MS", held_as=lambda _: TIMESTAMP, stored_as=lambda _: TIMESTAMP),
    "TIMESTAMP_NS": Definition("TIMESTAMP_NS", stored_as=lambda _: VARCHAR),
    "TIMESTAMPTZ": Definition(
        "TIMESTAMPTZ, TIMESTAMP WITH TIME ZONE", spell=lambda _: "TIMESTAMP WITH TIME ZONE", delta="timestamp"
    ),
    "TIMESTAMPTZ_NS": Definition("TIMESTAMPTZ_NS", held_as=lambda _: TIMESTAMP_NS, stored_as=lambda _: VARCHAR),
    "INTERVAL": Definition("INTERVAL", 16),
    "UUID": Definition(
        "UUID, GUID",
        held_as=lambda _: HUGEINT,
        readable=lambda bits, _: uuid.UUID(int=bits + UNSIGNED_OFFSET),
        stored_as=lambda _: VARCHAR,
    ),
    # The label's position, from 0.
    "ENUM": Definition(
        spell=_spell_enum,
        held_as=_enum_code,
        readable=lambda code, kind: kind.labels[code],
        stored_as=lambda _: VARCHAR,
    ),
    "JSON": Definition("JSON", held_as=lambda _: VARCHAR, stored_as=lambda _: VARCHAR),
    "LIST": Definition(spell=_spell_sequence, delta="array"),
    "ARRAY": Definition(spell=_spell_sequence, held_as=_list_of_elements, stored_as=_list_of_elements),
    "STRUCT": Definition(spell=_spell_struct, delta="struct"),
    "MAP": Definition(spell=_spell_map, held_as=_list_of_elements, delta="map"),
}

BY_NAME = {name: Type(kind) for kind, own in KINDS.items() if own.names for name in own.names.split(", ")}
INTEGERS = tuple(Type(kind) for kind, own in KINDS.items() if own.signed is not None)
TEMPORAL = (DATE, TIME, TIMETZ, TIMESTAMP_S, TIMESTAMP_MS, TIMESTAMP, TIMESTAMP_NS, TIMESTAMPTZ, TIMESTAMPTZ_NS)
SIGNED_INTEGERS = (TINYINT, SMALLINT, INTEGER, BIGINT, HUGEINT)
