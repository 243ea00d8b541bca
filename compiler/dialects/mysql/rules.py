"""MySQL's types and casts, under the default SQL mode and a collation that ignores case and accents."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import folded, sql
from sqlmr.compiler.dialects.standard import moments, rules
from sqlmr.compiler.dialects.standard import numbers as exact
from sqlmr.compiler.dialects.standard.building import with_variant
from sqlmr.compiler.dialects.standard.rules import StandardDialect, decimal_type, text_type
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.table import FAMILIES, Family

_FAMILIES: dict[str, Family] = {**FAMILIES, "NUMBER": (lambda kind: kind.is_numeric or kind == t.BOOLEAN, t.DOUBLE)}


def shown_places(kind: t.Type) -> int:
    """A quotient has more places than it shows, and is rounded when it is selected, to those of its variant."""
    return int(kind.variant) if kind.is_decimal and kind.variant else kind.scale


def showing(value: Scalar, places: int) -> Scalar:
    return with_variant(value, str(places) if places < value.type.scale else "") if value.type.is_decimal else value


class MySQL(StandardDialect):
    collation = "noaccent.nocase"
    families = _FAMILIES
    integers = (t.BIGINT,)
    readable: ClassVar = {"TIME": rules.TIME_TEXT, "ENUM": "(?s).*"}

    def selected(self, value: Scalar) -> Scalar:
        if value.type == t.BOOLEAN:
            return folded(cast(value, t.BIGINT))
        places = shown_places(value.type)
        return with_variant(exact.at_scale(value, places), "") if places < value.type.scale else value

    def condition(self, value: Scalar) -> Scalar:
        return cast(self.cast(value, t.DOUBLE) if value.type == t.VARCHAR else value, t.BOOLEAN)

    def implicit_cost(self, value: Scalar, to: t.Type) -> int | None:
        source = value.type
        if source == t.VARCHAR and to in (t.TIMESTAMP, t.DOUBLE):
            return 10 if to == t.DOUBLE else 11
        if (source == t.BOOLEAN and to.is_numeric) or (source.is_numeric and to == t.BIGINT != source):
            return 6
        if source == t.TIMESTAMPTZ and to == t.TIMESTAMP:
            return 1
        if to == t.VARCHAR and (source.is_numeric or source.is_temporal or source == t.BOOLEAN):
            return 12
        return super().implicit_cost(value, to)

    def common_type(self, values: Sequence[Scalar]) -> t.Type | None:
        """Text wins over all else."""
        return t.VARCHAR if any(value.type == t.VARCHAR for value in values) else super().common_type(values)

    def mixed(self, values: Sequence[Scalar]) -> Sequence[Scalar]:
        places = max((shown_places(value.type) for value in values), default=0)
        return [showing(value, places) for value in super().mixed(values)]

    def compared(self, values: Sequence[Scalar]) -> Sequence[Scalar]:
        """Text is compared with a number as a float, and with a date as a time."""
        kinds = {value.type for value in values}
        if t.VARCHAR in kinds and any(kind.is_numeric or kind == t.BOOLEAN for kind in kinds):
            if sum(value.type == t.VARCHAR for value in values) > 1 and values[0].type == t.VARCHAR:
                raise self.refusal("IN with both text and numbers")
            return [folded(self.cast(value, t.DOUBLE)) for value in values]
        if t.VARCHAR in kinds and any(kind.has_infinity for kind in kinds):
            return [folded(self.cast(value, t.TIMESTAMP)) if value.type == t.VARCHAR else value for value in values]
        return super().compared(values)

    def cast(self, value: Scalar, to: t.Type, *, lenient: bool = False) -> Scalar:
        if to.is_temporal and to.variant:
            return moments.rounded_moment(self.cast(value, replace(to, variant="")), int(to.variant))
        if value.type.is_temporal != to.is_temporal and t.VARCHAR not in (value.type, to) and value.type != t.NULL:
            raise self.refusal(f"A cast from {value.type} to {to}")
        result = super().cast(value, to, lenient=lenient)
        return with_variant(result, "") if to.is_decimal else result

    def whole(self, value: Scalar) -> Scalar:
        return value  # our own cast also rounds half to even

    def text_of(self, value: Scalar) -> Scalar:
        if value.type.is_timestamp or value.type == t.TIME:
            value = value if value.type == t.TIME else cast(value, t.TIMESTAMP)
            has_fraction = sql("microsecond(value) % 1000000 <> 0", value=value)
            problem = "The text of {} depends on its precision in MySQL. Use date_format."
            return checked(cast(value, t.VARCHAR), has_fraction, problem, value)
        return super().text_of(self.selected(value))

    def from_text(self, value: Scalar, to: t.Type, *, lenient: bool) -> Scalar:
        """A number is as much of the text's start as makes one. A date that does not exist is NULL."""
        if to.is_numeric:
            return rules.leading_number(value, to)
        if to in (t.DATE, t.TIMESTAMP):
            is_other = sql(rf"NOT regexp_full_match(s, '{rules.TIMESTAMP_TEXT}|\D*') OR s LIKE '0000%'", s=value)
            value = checked(value, is_other, "Cannot read {} as a date. Write it as 2024-01-31 13:30:00.", value)
            return cast(sql(r"CASE WHEN regexp_matches(s, '\d') THEN s END", s=value), to, lenient=True)
        return super().from_text(value, to, lenient=lenient)

    def assigned(self, value: Scalar, to: t.Type) -> Scalar:
        """In strict mode a text must be a whole number or date."""
        if value.type == t.VARCHAR and (to.is_numeric or to.is_temporal):
            value = cast(value, replace(to, variant=""))
        return super().assigned(value, to)


def _with_precision(kind: t.Type) -> Callable[..., t.Type]:
    return lambda places=0: replace(kind, variant=str(places))


DIALECT = MySQL("mysql", "MySQL")
DIALECT.add_types(
    {
        "SIGNED, SIGNED INTEGER": t.BIGINT,
        "UNSIGNED, UNSIGNED INTEGER": t.UBIGINT,
        "BOOLEAN, BOOL, TINYINT": lambda width=0: t.TINYINT,
        "SMALLINT": lambda width=0: t.SMALLINT,
        "INT, INTEGER": lambda width=0: t.INTEGER,
        "BIGINT": lambda width=0: t.BIGINT,
        "DECIMAL, NUMERIC": lambda precision=10, scale=0: decimal_type(precision, scale),
        "DOUBLE, DOUBLE PRECISION, REAL": t.DOUBLE,
        "FLOAT": t.FLOAT,
        "CHAR, VARCHAR": text_type,
        "TEXT, MEDIUMTEXT, LONGTEXT": t.VARCHAR,
        "DATE": t.DATE,
        "TIME": _with_precision(t.TIME),
        "DATETIME, TIMESTAMP": _with_precision(t.TIMESTAMP),
    }
)
