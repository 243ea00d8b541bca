"""PostgreSQL's types, literals and casts."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import ClassVar

from sqlglot import exp

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.dialects.checks import checked, required
from sqlmr.compiler.dialects.formulas import folded, sql
from sqlmr.compiler.dialects.postgres import names, numeric
from sqlmr.compiler.dialects.postgres.numeric import LOOSE, MIXED, TRIMMED, has_scale
from sqlmr.compiler.dialects.standard import rules
from sqlmr.compiler.dialects.standard.building import constant_of, is_untyped_text, kernel, with_variant
from sqlmr.compiler.dialects.standard.numbers import as_decimal, decimal_literal
from sqlmr.compiler.dialects.standard.rules import StandardDialect, decimal_type, text_type
from sqlmr.compiler.dialects.table import Entry, TypeRule
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.table import FAMILIES, Family
from sqlmr.errors import BindError

# A JSON with no variant is a jsonb.
PLAIN_JSON = replace(t.JSON, variant="json")
TEXTS = t.list_of(t.VARCHAR)

_FAMILIES: dict[str, Family] = {
    **FAMILIES,
    "NUMERIC": FAMILIES["EXACT"],
    "SCALAR": (lambda kind: not kind.children, None),
}
_PADDED = "char "  # and its length, as the variant of a VARCHAR
_MOMENT_TEXT = rf"\s*({rules.INSTANT_TEXT}|\d{{4}}/\d\d?/\d\d?|-?infinity)\s*"
_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
_BOOLEANS = {True: "t|tr|tru|true|y|ye|yes|on|1", False: "f|fa|fal|fals|false|n|no|of|off|0"}
_NEEDS_QUOTES = r'(?i)^(null)?$|[{},"\\\s]'
_CONTAINER_OPERATORS = ("||", "@>", "<@", "&&", "array_cat")
_SEEING_PADDING = (
    "like",
    "ilike",
    "rlike",
    "~*",
    "similar to",
    "concat",
    "concat_ws",
    "format",
    "octet_length",
    "min",
    "max",
)
_NUMBER_OPERATORS = ("+", "-", "*", "/", "%", "^")


class Postgres(StandardDialect):
    families = _FAMILIES
    aliases_hide_outer_columns = False
    readable: ClassVar = {
        "INTEGER": rf"\s*{rules.INTEGER_TEXT}\s*",
        "DECIMAL": rf"\s*{rules.NUMBER_TEXT}\s*",
        "DOUBLE": rf"(?i)\s*({rules.NUMBER_TEXT}|[-+]?(inf|infinity)|nan)\s*",
        "TIME": rf"\s*{rules.TIME_TEXT}\s*",
        "UUID": r"(?i)\{?([0-9a-f]{4}-?){8}\}?",
        "ENUM": "(?s).*",
    }

    def number(self, spelling: str) -> Scalar:
        """One with an exponent is exact too, if a DECIMAL holds it."""
        if "e" in spelling.lower() and abs(Decimal(spelling).adjusted()) < t.MAX_PRECISION:
            return decimal_literal(Decimal(spelling))
        return super().number(spelling)

    def interval(self, amount: Scalar, unit: str) -> Scalar:
        """The unit is what a bare number counts, and whatever is finer than it is dropped."""
        if " TO " in unit and unit not in ("YEAR TO MONTH", "DAY TO SECOND", "HOUR TO SECOND"):
            raise self.refusal(f"INTERVAL ... {unit}")
        field = unit.rpartition(" ")[2].lower() or "second"
        value = kernel("postgres_read_interval", t.INTERVAL, self.cast(amount, t.VARCHAR), field)
        return value if field == "second" else call("date_trunc", field, value)

    def has_members(self, kind: t.Type) -> bool:
        return kind.is_struct

    def condition(self, value: Scalar) -> Scalar:
        if value.type not in (t.BOOLEAN, t.NULL) and not is_untyped_text(value):
            raise BindError(f"A condition must be BOOLEAN, not {value.type}.")
        return self.cast(value, t.BOOLEAN)

    def implicit_cost(self, value: Scalar, to: t.Type) -> int | None:
        """A date prefers a timestamp with a zone. Only a cast turns text into JSON."""
        if t.JSON in (value.type, to) and value.type not in (to, t.NULL) and not is_untyped_text(value):
            return None
        if (value.type, to) == (t.TIME, t.INTERVAL):
            return 5
        if is_untyped_text(value) and to == TEXTS:
            return 25
        return 1 if (value.type, to) == (t.DATE, t.TIMESTAMPTZ) else super().implicit_cost(value, to)

    def implicit_cast(self, value: Scalar, to: t.Type) -> Scalar:
        return cast(value, to) if value.type.is_exact and to.is_decimal else super().implicit_cast(value, to)

    def compared(self, values: Sequence[Scalar]) -> Sequence[Scalar]:
        """Next to a CHAR(n), the spaces at the end of a string of the query do not count either."""
        if any(value.type.variant.startswith(_PADDED) for value in values):
            values = [sql("rtrim(s, ' ')", s=v) if is_untyped_text(v) else _unpadded(v) for v in values]
        return super().compared(values)

    def mixed(self, values: Sequence[Scalar]) -> Sequence[Scalar]:
        common = self.common_type(values)
        if common == t.VARCHAR and len({value.type.variant for value in values if value.type != t.NULL}) > 1:
            values = list(map(_unpadded, values))
        if not (common and common.is_decimal):
            return super().mixed(values)
        values = [self.read_as(value, common) if is_untyped_text(value) else value for value in values]
        known = [value.type for value in values if value.type != t.NULL]
        is_uniform = all(has_scale(kind) and kind.scale == known[0].scale for kind in known)
        return [with_variant(value, "" if is_uniform else MIXED) for value in super().mixed(values)]

    def apply(self, entry: Entry, name: str, arguments: Sequence[Scalar], node: exp.Expr | None = None) -> Scalar:
        """In an operator, a string of the query has the type of the other operand."""
        other = next((value.type for value in arguments if not is_untyped_text(value)), t.NULL)
        is_container = other.is_list or other == t.JSON
        if (name in _NUMBER_OPERATORS and other.is_numeric) or (name in _CONTAINER_OPERATORS and is_container):
            arguments = [self.read_as(value, other) if is_untyped_text(value) else value for value in arguments]
        if name not in _SEEING_PADDING:
            arguments = list(map(_unpadded, arguments))
        return super().apply(entry, name, arguments, node)

    def cast(self, value: Scalar, to: t.Type, *, lenient: bool = False) -> Scalar:
        source, value = value.type, _unpadded(value)
        if lenient:
            raise self.refusal("TRY_CAST")
        if to.is_list and to.element.is_list:
            raise self.refusal("An array of several dimensions")
        if to.variant.startswith(_PADDED):
            padded = call("rpad", self.cast(value, t.VARCHAR), int(to.variant.removeprefix(_PADDED)), " ")
            return with_variant(folded(padded), to.variant)
        if to == LOOSE and to.variant:
            return self._as_numeric(value)
        if to == t.JSON and source in (t.VARCHAR, t.JSON):
            return kernel("postgres_json" if to.variant else "postgres_jsonb", to, value)
        if source == t.JSON and (to.is_numeric or to == t.BOOLEAN):
            spelling = cast(value, t.VARCHAR)
            is_other = sql(f"NOT regexp_matches(s, '^{'[tf]' if to == t.BOOLEAN else '[-0-9]'}')", s=spelling)
            spelling = checked(spelling, is_other, f"Cannot convert the JSON value {{}} to {to}.", spelling)
            return self.cast(self._as_numeric(spelling) if to.is_integer else spelling, to)
        if source.is_float and to.is_decimal:
            return with_variant(cast(self._as_numeric(value), to), "")
        if (source, to) == (t.TIME, t.INTERVAL):
            return sql("to_microseconds(epoch_us(value))", value=value)
        if (source, to) == (t.INTERVAL, t.TIME):
            return sql("TIME '00:00:00' + value", value=value)
        if to.is_temporal and to.variant:
            return _to_precision(self.cast(value, replace(to, variant="")), int(to.variant))
        result = super().cast(value, to)
        return with_variant(result, "") if to.is_decimal else result

    def _as_numeric(self, value: Scalar) -> Scalar:
        """A cast to NUMERIC with no scale, which keeps the value's own. A float keeps its reliable digits."""
        if value.type.is_exact or value.type == t.NULL:
            return as_decimal(value)
        if value.type.is_float:
            return kernel("float_digits", replace(LOOSE, variant=TRIMMED), value, 6 if value.type == t.FLOAT else 15)
        if value.type == t.JSON:
            return with_variant(self.cast(value, replace(LOOSE, variant="")), MIXED)
        if value.type != t.VARCHAR:
            raise BindError(f"Cannot cast {value.type} to NUMERIC.")
        if re.fullmatch(self.readable["DECIMAL"], constant_of(value) or "", re.ASCII):
            return decimal_literal(Decimal(constant_of(value).strip()))
        is_long = sql(
            f"regexp_matches(value, '[.][0-9]{{{LOOSE.scale}}}0*[1-9]|[eE]-([2-9][0-9]|[0-9]{{3}})')", value=value
        )
        value = checked(value, is_long, f"The number {{}} has more than {LOOSE.scale} decimal places.", value)
        return with_variant(self.from_text(value, LOOSE, lenient=False), MIXED)

    def assigned(self, value: Scalar, to: t.Type) -> Scalar:
        if to == LOOSE:
            return cast(self._as_numeric(value), to)
        return super().assigned(value, replace(to, variant=to.variant.removeprefix(_PADDED)))

    def whole(self, value: Scalar) -> Scalar:
        return value  # our own cast also rounds half to even

    def text_of(self, value: Scalar) -> Scalar:
        kind = value.type
        if kind.is_decimal and kind.variant == TRIMMED:
            return numeric.shortest_text(value)
        if kind.is_decimal and not has_scale(kind):
            advice = " Give it one with round(x, 2), or drop its last zeros with trim_scale(x)."
            raise self.refusal("The text of a NUMERIC whose scale varies", advice)
        if kind == t.INTERVAL:
            return kernel("postgres_interval_text", t.VARCHAR, value)
        if kind.is_list and not kind.element.children:
            return sql("'{' || array_to_string(items, ',') || '}'", items=transformed(value, self._item_text))
        if kind == t.BLOB:
            return sql(r"'\x' || lower(hex(value))", value=value)
        if kind in (t.TIME, t.JSON) or kind.is_timestamp:
            return cast(value, t.VARCHAR)
        return super().text_of(value)

    def output_text(self, value: Scalar) -> Scalar:
        """What a client is shown, and what `concat` and arrays use. A boolean is t or f, and CHAR(n) is padded."""
        spelling = value if value.type == t.VARCHAR else self.cast(value, t.VARCHAR)
        return call("left", spelling, 1) if value.type == t.BOOLEAN else spelling

    def _item_text(self, item: Scalar) -> Scalar:
        quoted = r"""'"' || replace(replace(s, '\', '\\'), '"', '\"') || '"'"""
        return sql(f"coalesce(if(regexp_matches(s, '{_NEEDS_QUOTES}'), {quoted}, s), 'NULL')", s=self.output_text(item))

    def from_text(self, value: Scalar, to: t.Type, *, lenient: bool) -> Scalar:
        if to == t.BOOLEAN:
            cases = " ".join(rf"WHEN regexp_full_match(s, '(?i)\s*({w})\s*') THEN {b}" for b, w in _BOOLEANS.items())
            return required(sql(f"CASE {cases} END", s=value), value, "Cannot convert {} to BOOLEAN.")
        if to == t.INTERVAL:
            return self.interval(value, "")
        if to.is_list:
            items = kernel("postgres_read_array", TEXTS, value)
            return folded(transformed(items, lambda item: self.cast(item, to.element)))
        if to == t.BLOB:
            has_escapes = sql(r"contains(s, '\') AND NOT regexp_full_match(s, '\\x([0-9a-fA-F]{2})*')", s=value)
            value = checked(value, has_escapes, "Cannot convert {} to BYTEA.", value)
            return sql(r"if(starts_with(s, '\x'), unhex(substring(s, 3)), encode(s))", s=value)
        return _moment(value, to) if to.has_infinity else super().from_text(value, to, lenient=False)

    def recursive_type(self, first: t.Type, later: t.Type) -> t.Type:
        if not (first.is_decimal and later.is_decimal):
            return first
        is_uniform = first.scale == later.scale and has_scale(first) and has_scale(later)
        return t.decimal(t.MAX_PRECISION, first.scale) if is_uniform else LOOSE

    def values_column(self, position: int) -> str:
        return f"column{position + 1}"

    def column_name(self, node: exp.Expr, spelling: str) -> str:
        return names.name_of(node)


def _unpadded(value: Scalar) -> Scalar:
    """A CHAR(n) loses its spaces when it is used as text."""
    return sql("rtrim(s, ' ')", s=value) if value.type.variant.startswith(_PADDED) else value


def _moment(value: Scalar, to: t.Type) -> Scalar:
    word = str(constant_of(value)).strip().lower()
    if word == "now" or word in _DAYS_FROM_TODAY:
        return cast(sql("now()" if word == "now" else f"today() + {_DAYS_FROM_TODAY[word]}"), to)
    is_iso = folded(call("regexp_full_match", value, _MOMENT_TEXT))
    respelt = folded(logic.case([(is_iso, value)], kernel("postgres_iso_date", t.VARCHAR, value)))
    return cast(rules.tidy_instant(respelt) if to == t.TIMESTAMPTZ else respelt, to)


def _to_precision(moment: Scalar, places: int) -> Scalar:
    """PostgreSQL rounds a half away from the year 2000, where it counts from."""
    unit, is_early = 10 ** (6 - places), "false" if moment.type == t.TIME else "moment < '2000-01-01'"
    half = f"({unit // 2} - ({is_early})::INTEGER)"
    return sql(f"moment + to_microseconds({half} - (microsecond(moment) + {half}) % {unit})", moment=moment)


def _numeric_type(precision: int | None = None, scale: int = 0) -> t.Type:
    return LOOSE if precision is None else decimal_type(precision, scale)


def _with_precision(kind: t.Type) -> TypeRule:
    return lambda places=6: replace(kind, variant=str(places)) if places < 6 else kind


DIALECT = Postgres("postgres", "PostgreSQL")
DIALECT.add_types(
    {
        "BOOLEAN, BOOL": t.BOOLEAN,
        "SMALLINT, INT2": t.SMALLINT,
        "INTEGER, INT, INT4": t.INTEGER,
        "BIGINT, INT8": t.BIGINT,
        "NUMERIC, DECIMAL, DEC": _numeric_type,
        "REAL, FLOAT4": t.FLOAT,
        "DOUBLE PRECISION, FLOAT8": t.DOUBLE,
        "FLOAT": lambda bits=53: t.FLOAT if bits <= 24 else t.DOUBLE,
        "TEXT": t.VARCHAR,
        "VARCHAR, CHARACTER VARYING": text_type,
        "CHAR, CHARACTER": lambda length=1: replace(t.VARCHAR, variant=f"{_PADDED}{length}"),
        "BYTEA": t.BLOB,
        "DATE": t.DATE,
        "TIME, TIME WITHOUT TIME ZONE": _with_precision(t.TIME),
        "TIMESTAMP, TIMESTAMP WITHOUT TIME ZONE": _with_precision(t.TIMESTAMP),
        "TIMESTAMPTZ, TIMESTAMP WITH TIME ZONE": _with_precision(t.TIMESTAMPTZ),
        "INTERVAL": t.INTERVAL,
        "UUID": t.UUID,
        "JSON": PLAIN_JSON,
        "JSONB": t.JSON,
    }
)
DIALECT.advice.update(
    strftime="Write to_char.",
    ifnull="Write coalesce.",
    nvl="Write coalesce.",
    median="Write percentile_cont(0.5) WITHIN GROUP (ORDER BY x).",
    crosstab="Write an aggregate with FILTER for each column.",
)
