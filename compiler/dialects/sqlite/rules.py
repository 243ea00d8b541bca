"""SQLite's types and casts. A value there has its own type, and here it has its column's."""

from collections.abc import Sequence
from dataclasses import replace

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar, bigint, double
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import folded, sql
from sqlmr.compiler.dialects.standard import rules
from sqlmr.compiler.dialects.standard.building import constant_of, with_variant
from sqlmr.compiler.dialects.standard.rules import StandardDialect
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.table import FAMILIES, Family

# The variants of a DOUBLE that is an integer in some rows, as from `coalesce(x, 0)`.
OR_ZERO, OR_INTEGER = "or zero", "or integer"
_DECLARED = "declared"  # that of a type which a column may have, and a cast may not
_FAMILIES: dict[str, Family] = {
    **FAMILIES,
    "NUMBER": (lambda kind: kind.is_numeric or kind in (t.BOOLEAN, t.NULL), None),
}


def stored(value: Scalar) -> Scalar:
    """As SQLite would hold it: an integer, a float, or a date as text."""
    if value.type.is_integer or value.type == t.BOOLEAN:
        return folded(cast(value, t.BIGINT))
    if value.type.is_numeric:
        return value if value.type == t.DOUBLE else cast(value, t.DOUBLE)
    return cast(value, t.VARCHAR) if value.type.is_temporal else value


def mixed_variant(values: Sequence[Scalar]) -> str:
    integers = [value for value in values if value.type.is_integer or value.type.variant in (OR_ZERO, OR_INTEGER)]
    are_zero = all(constant_of(value) == 0 or value.type.variant == OR_ZERO for value in integers)
    return "" if not integers else OR_ZERO if are_zero else OR_INTEGER


class SQLite(StandardDialect):
    families = _FAMILIES
    integers = (t.BIGINT,)

    def number(self, spelling: str) -> Scalar:
        is_integer = spelling.lstrip("-").isdigit() and t.BIGINT.bounds[0] <= int(spelling) <= t.BIGINT.bounds[1]
        return bigint(int(spelling)) if is_integer else double(float(spelling))

    def string(self, text: str) -> Scalar:
        return Literal(text, t.VARCHAR)

    def interval(self, amount: Scalar, unit: str) -> Scalar:
        raise self.refusal("INTERVAL", " Write date(x, '+1 day').")

    def selected(self, value: Scalar) -> Scalar:
        return stored(value) if value.type == t.BOOLEAN else value

    def condition(self, value: Scalar) -> Scalar:
        return cast(self.cast(value, t.DOUBLE) if value.type == t.VARCHAR else value, t.BOOLEAN)

    def implicit_cost(self, value: Scalar, to: t.Type) -> int | None:
        source = value.type
        if to == t.VARCHAR and (source.is_numeric or source.is_temporal or source == t.BOOLEAN):
            return 12
        if (source == t.BOOLEAN and to.is_numeric) or (source.is_numeric and to == t.BIGINT != source):
            return 6
        return None if source == t.VARCHAR != to else super().implicit_cost(value, to)

    def mixed(self, values: Sequence[Scalar]) -> Sequence[Scalar]:
        if len({value.type for value in values} - {t.NULL}) > 1:
            values = list(map(stored, values))
        if len({value.type == t.VARCHAR for value in values if value.type != t.NULL}) > 1:
            raise self.refusal("A mix of text and numbers", " Add a cast.")
        variant = mixed_variant(values)
        return [with_variant(value, variant) if value.type.is_float else value for value in super().mixed(values)]

    def compared(self, values: Sequence[Scalar]) -> Sequence[Scalar]:
        """Whether text equals a number depends on the columns' affinities, which files do not have."""
        kinds = {value.type for value in values} - {t.NULL}
        if t.VARCHAR in kinds and any(kind.is_numeric or kind == t.BOOLEAN for kind in kinds):
            raise self.refusal("Comparing text with a number", " Add a cast.")
        return list(map(stored, values)) if len(kinds) > 1 else values

    def cast(self, value: Scalar, to: t.Type, *, lenient: bool = False) -> Scalar:
        if to.variant == _DECLARED:
            raise self.refusal("A cast to this type, which gives a number in SQLite,", " Use date() or datetime().")
        if value.type.is_float and to.is_integer:
            low, high = t.BIGINT.bounds
            return sql(
                f"CASE WHEN x >= {high} THEN {high} WHEN x <= {low} THEN {low} ELSE trunc(x)::BIGINT END", x=value
            )
        result = super().cast(value if value.type == to else stored(value), to, lenient=lenient)
        return with_variant(result, "") if to.is_float else result

    def assigned(self, value: Scalar, to: t.Type) -> Scalar:
        """SQLite would keep a value that its column's type does not hold."""
        if to.is_integer and not stored(value).type.is_integer and value.type != t.NULL:
            number = cast(value, t.DOUBLE)
            value = checked(value, sql("x <> trunc(x)", x=number), "An INTEGER column cannot hold {}.", value)
        return cast(value, to) if to.is_numeric else self.cast(value, t.VARCHAR) if to == t.VARCHAR else cast(value, to)

    def text_of(self, value: Scalar) -> Scalar:
        if value.type.variant in (OR_ZERO, OR_INTEGER):
            raise self.refusal("The text of a mix of integers and floats", " Cast it to REAL or INTEGER first.")
        return super().text_of(value)

    def from_text(self, value: Scalar, to: t.Type, *, lenient: bool) -> Scalar:
        """A number is as much of the text's start as makes one."""
        if not to.is_numeric:
            return call("encode", value) if to == t.BLOB else super().from_text(value, to, lenient=lenient)
        return rules.leading_number(value, to)

    def recursive_type(self, first: t.Type, later: t.Type) -> t.Type:
        return replace(t.DOUBLE, variant=OR_INTEGER) if first.is_integer and later.is_float else first

    def values_column(self, position: int) -> str:
        return f"column{position + 1}"


DIALECT = SQLite("sqlite", "SQLite")
DIALECT.add_types(
    {
        "INTEGER, INT, BIGINT, SMALLINT, TINYINT": t.BIGINT,
        "REAL, DOUBLE, DOUBLE PRECISION, FLOAT": t.DOUBLE,
        "TEXT, VARCHAR, NVARCHAR, CHAR": lambda length=0: t.VARCHAR,
        "BLOB": t.BLOB,
        "BOOLEAN": replace(t.BIGINT, variant=_DECLARED),
        "DATE, DATETIME, TIMESTAMP": replace(t.VARCHAR, variant=_DECLARED),
    }
)
