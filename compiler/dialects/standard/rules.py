"""The base of the dialects that follow standard SQL: strict about types, with casts of their own to and from text."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import ClassVar

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar, double, null
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import folded, sql
from sqlmr.compiler.dialects.standard.building import constant_of, is_untyped_text, kernel
from sqlmr.compiler.dialects.standard.moments import span_of
from sqlmr.compiler.dialects.standard.numbers import decimal_literal
from sqlmr.compiler.dialects.table import TableDialect, TypeRule
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.intervals import UNITS, unit_named
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.lists import field_at, make_struct
from sqlmr.errors import BindError

# Regular expressions for the texts that a cast reads.
INTEGER_TEXT = r"[-+]?\d+"
NUMBER_TEXT = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
DATE_TEXT = r"\d{4}-\d\d?-\d\d?"
TIME_TEXT = r"([01]?\d|2[0-3]):\d\d?(:\d\d?(\.\d{1,6})?)?"
TIMESTAMP_TEXT = rf"{DATE_TEXT}([ T]{TIME_TEXT})?"
INSTANT_TEXT = rf"{DATE_TEXT}([ T]{TIME_TEXT} ?(Z|UTC|[-+]\d\d(:?\d\d)?|[A-Za-z]+/[\w/]+)?)?"


def tidy_instant(spelling: Scalar) -> Scalar:
    """Our own cast reads a zone only after seconds, and an offset only if no space comes before it."""
    with_seconds = sql(r"regexp_replace(s, '([ T]\d+:\d+)([^:\d]|$)', '\1:00\2')", s=spelling)
    return sql(r"regexp_replace(s, '(\d) ([-+Z])', '\1\2')", s=with_seconds)


def leading_number(spelling: Scalar, to: t.Type) -> Scalar:
    """As much of a text's start as makes a number, or 0."""
    found = sql(rf"regexp_extract(s, '^\s*({INTEGER_TEXT if to.is_integer else NUMBER_TEXT})', 1)", s=spelling)
    return cast(sql("if(found = '', '0', found)", found=found), to)


def decimal_type(precision: int, scale: int) -> t.Type:
    if not 0 <= scale <= precision <= t.MAX_PRECISION or not precision:
        raise BindError("A decimal type takes a precision from 1 to 38, and a scale up to that.")
    return t.decimal(precision, scale)


def text_type(length: int | None = None) -> t.Type:
    """Its variant is its greatest length."""
    return t.VARCHAR if length is None else replace(t.VARCHAR, variant=str(length))


class StandardDialect(TableDialect):
    # The types of integer literals, of which the first that fits is taken.
    integers: ClassVar[tuple[t.Type, ...]] = (t.INTEGER, t.BIGINT)
    # For "INTEGER", "DECIMAL", "DOUBLE" and other kinds, the texts that a cast takes. It takes none for the rest.
    readable: ClassVar[Mapping[str, str]] = {}

    # Whether a select item's alias hides a column of an enclosing query, other than in GROUP BY and ORDER BY.
    aliases_hide_outer_columns: ClassVar[bool] = True

    def recursive_type(self, first: t.Type, later: t.Type) -> t.Type:
        """That of a column of a recursive CTE, from those of its first rows and of its later ones."""
        return first

    def add_types(self, rules: Mapping[str, TypeRule]) -> None:
        """Synonyms are separated by commas."""
        self.types.update({name: rule for names, rule in rules.items() for name in names.split(", ")})

    def sortable(self, value: Scalar) -> Scalar:
        if value.type.contains(t.JSON):
            raise self.refusal("Ordering by JSON", " Take the value as text, and cast it.")
        return value

    def number(self, spelling: str) -> Scalar:
        if "e" in spelling.lower():
            return double(float(spelling))
        value = Decimal(spelling)
        fitting = [kind for kind in self.integers if "." not in spelling and kind.bounds[0] <= value <= kind.bounds[1]]
        return Literal(int(value), fitting[0]) if fitting else decimal_literal(value)

    def interval(self, amount: Scalar, unit: str) -> Scalar:
        """A whole number of one unit."""
        if unit_named(unit) not in UNITS:
            raise self.refusal(f"INTERVAL ... {unit}" if unit else "An interval without a unit")
        whole = folded(self.cast(amount, t.BIGINT)) if amount.type == t.VARCHAR else amount
        if not whole.type.is_integer and whole.type != t.NULL and not (whole.type.is_decimal and not whole.type.scale):
            raise self.refusal(f"An interval of {whole.type} units")
        return span_of(unit_named(unit), cast(whole, t.BIGINT))

    def unit(self, name: Scalar, known: str) -> str:
        """A constant that names one of the `known` units, in lower case."""
        word = str(constant_of(name)).lower()
        if word not in known.split():
            raise self.refusal(f"The unit {word} here", f" It takes {', '.join(known.split())}.")
        return word

    def implicit_cast(self, value: Scalar, to: t.Type) -> Scalar:
        return self.cast(value, replace(to, variant=""))

    def common_type(self, values: Sequence[Scalar]) -> t.Type | None:
        """The fields of rows go by position, and have the names of the first row that has any."""
        rows = [value.type for value in values if value.type != t.NULL]
        if rows and all(kind.is_struct for kind in rows) and len({len(kind.children) for kind in rows}) == 1:
            columns = zip(*[kind.children for kind in rows], strict=True)
            fields = [self.common_type(list(map(null, column))) for column in columns]
            names = next((kind.names for kind in rows if kind.names), ())
            return t.struct_of(filter(None, fields), names) if all(fields) else None
        common = super().common_type(values)
        return common and replace(common, variant="")

    def compared(self, values: Sequence[Scalar]) -> Sequence[Scalar]:
        """A string that is written in the query is read as the type of the other values. No other text is."""
        typed = [value for value in values if not is_untyped_text(value) and value.type != t.NULL]
        if all(value.type == t.VARCHAR or value.type.is_enum for value in typed):
            return values
        if (common := self.common_type(typed)) is None:
            raise BindError(f"Cannot compare {' with '.join(dict.fromkeys(str(v.type) for v in typed))}. Add a cast.")
        if common.is_float and len({value.type for value in typed}) > 1:
            return [folded(self.cast(value, t.DOUBLE)) for value in values]
        return [self.read_as(value, common) if is_untyped_text(value) else value for value in values]

    def read_as(self, literal: Scalar, kind: t.Type) -> Scalar:
        """A string of the query, as a value to go with one of a type. A number keeps all its places."""
        if kind.is_decimal:
            try:
                return self.number(str(Decimal(constant_of(literal).strip())))
            except ArithmeticError:
                raise BindError(f"{constant_of(literal)!r} is no number.") from None
        return folded(self.implicit_cast(literal, kind))

    def cast(self, value: Scalar, to: t.Type, *, lenient: bool = False) -> Scalar:
        source = value.type
        if source == t.NULL:
            return null(to)
        if to == t.VARCHAR:
            spelling = cast(value, to) if source == to or source.is_enum else self.text_of(value)
            return self.shortened(spelling, int(to.variant), source) if to.variant else spelling
        if source == t.VARCHAR:
            return self.from_text(value, to, lenient=lenient)
        if source.is_float and to.is_integer:
            return cast(self.whole(value), to, lenient=lenient)
        if source != to and t.JSON in (source, to):
            raise self.refusal(f"A cast from {source} to {to}")
        if source.is_struct and to.is_struct and source != to and len(source.children) == len(to.children):
            fields = [self.cast(field_at(value, n), kind, lenient=lenient) for n, kind in enumerate(to.children)]
            return logic.only_if(logic.is_not_null(value), make_struct(fields, to.names))
        if source.is_list and to.is_list and source != to:
            return transformed(value, lambda item: self.cast(item, to.element, lenient=lenient))
        return cast(value, to, lenient=lenient)

    def whole(self, value: Scalar) -> Scalar:
        """A float on its way to an integer type."""
        return call("round", value)

    def shortened(self, spelling: Scalar, length: int, source: t.Type) -> Scalar:
        """A text that is cast to a type of limited length."""
        return call("left", spelling, length)

    def within_length(self, spelling: Scalar, length: int) -> Scalar:
        is_long = sql(f"length(spelling) > {length}", spelling=spelling)
        return checked(spelling, is_long, f"The text {{}} is longer than {length} characters.", spelling)

    def assigned(self, value: Scalar, to: t.Type) -> Scalar:
        if to == t.VARCHAR and to.variant:
            return self.within_length(self.cast(value, t.VARCHAR), int(to.variant))
        return self.cast(value, to)

    def text_of(self, value: Scalar) -> Scalar:
        """What is not spelt alike in all these dialects is for each to add."""
        kind = value.type
        if kind.is_float:
            return kernel("float_text", t.VARCHAR, cast(value, t.VARCHAR), self.name, kind == t.FLOAT)
        if kind.is_decimal and kind.precision == kind.scale:  # our own cast leaves out the zero before the point
            return sql("replace(value::VARCHAR, '.', '0.')", value=value)
        if kind.is_exact or kind in (t.BOOLEAN, t.DATE, t.UUID):
            return cast(value, t.VARCHAR)
        raise self.refusal(f"A cast from {kind} to text")

    def from_text(self, value: Scalar, to: t.Type, *, lenient: bool) -> Scalar:
        pattern = self.readable.get("INTEGER" if to.is_integer else "DOUBLE" if to.is_float else to.kind)
        if pattern is None:
            raise self.refusal(f"A cast from text to {to}")
        is_readable = folded(call("regexp_full_match", value, pattern))
        if lenient:
            value = logic.only_if(is_readable, value)
        else:
            value = checked(value, logic.negate(is_readable), f"Cannot convert {{}} to {to}.", value)
        return cast(tidy_instant(value) if to == t.TIMESTAMPTZ else value, to, lenient=lenient)
