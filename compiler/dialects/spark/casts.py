"""Spark's casts. In ANSI mode one that cannot convert a value fails; else, as in Hive, it gives NULL."""

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Literal, Scalar, null, text
from sqlmr.compiler.dialects import java_dates
from sqlmr.compiler.dialects.checks import required, tried
from sqlmr.compiler.dialects.decimals import rounded_arithmetic
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.spark import intervals
from sqlmr.compiler.functions import call, session
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.lists import field_at, join_items, make_struct
from sqlmr.compiler.functions.maps import retyped
from sqlmr.compiler.functions.strings import join_texts
from sqlmr.errors import BindError, UnsupportedError

_BLANKS = text("".join(map(chr, [*range(33), 127])))


def with_variant(value: Scalar, kind: t.Type) -> Scalar:
    return value if value.type.variant == kind.variant else value.but(type=kind)


def converted(value: Scalar, to: t.Type, *, lenient: bool = False, drops_fractions: bool = False) -> Scalar:
    """`drops_fractions` lets the text '1.5' be the integer 1."""
    source = value.type
    if source == t.NULL or (isinstance(value, Literal) and value.value is None):
        return null(to)
    if source == to and source != t.INTERVAL:
        return value
    if to == t.VARCHAR:
        return as_text(value)
    if source.children and to.children:
        return _nested(value, to, lenient, drops_fractions)
    if source == t.VARCHAR:
        read = _from_text(value, to, drops_fractions)
        return read if lenient or to == t.BLOB else required(read, value, f"Cannot convert {{}} to {to}.")
    if t.INTERVAL in (source, to) or source.is_temporal != to.is_temporal:
        return tried([value], lambda each: _by_count(each, to)) if lenient else _by_count(value, to)
    if source.is_float and to.is_decimal:  # by its shortest text, so that 1.005 is rounded up
        digits = logic.only_if(call("isfinite", value), cast(cast(value, t.DOUBLE), t.VARCHAR))
        return cast(digits, to, lenient=lenient)
    if to.is_integer and source.is_numeric and not source.is_integer:
        return cast(call("trunc", value), to, lenient=lenient)
    if (source, to) == (t.DOUBLE, t.FLOAT):
        return sql("coalesce(TRY_CAST(x AS FLOAT), (x * 'inf'::DOUBLE)::FLOAT)", x=value)
    if to == t.TIMESTAMPTZ and source in (t.DATE, t.TIMESTAMP) and session.current().zone != "UTC":
        return java_dates.instant_of(cast(value, t.TIMESTAMP), text(session.current().zone))
    if t.BLOB in (source, to):
        raise BindError(f"Cannot cast {source} to {to}.")
    return cast(value, to, lenient=lenient)


def _from_text(value: Scalar, to: t.Type, drops_fractions: bool) -> Scalar:
    if to.is_numeric:
        return Call("spark_read_number", (value, Literal(drops_fractions, t.BOOLEAN)), to)
    if to in (t.DATE, t.TIMESTAMP, t.TIMESTAMPTZ):
        return java_dates.parsed(value, None, to)
    if to == t.BOOLEAN:
        return cast(call("trim", value, _BLANKS), to, lenient=True)
    if to == t.BLOB:
        return call("encode", value)
    if to == t.INTERVAL and to.variant and isinstance(value, Literal):
        amount = value.value.upper().removeprefix("INTERVAL").removesuffix(to.variant).strip(" '")
        return intervals.literal(amount, to.variant)
    if to == t.INTERVAL:
        raise UnsupportedError("A cast of a text that is not constant to an interval is not supported.")
    if to.children:
        raise BindError(f"Cannot cast VARCHAR to {to}. Use from_json.")
    return cast(value, to, lenient=True)


def as_decimal(value: Scalar) -> Scalar:
    """An integer as a DECIMAL: a constant with just its digits, and else with those of its type."""
    if value.type.is_decimal:
        return value
    if isinstance(value, Literal) and value.value is not None and value.type != t.TINYINT:
        return cast(value, t.decimal(len(str(abs(value.value))), 0))
    return cast(value, decimal_for(value.type))


def decimal_for(kind: t.Type) -> t.Type:
    return kind if kind.is_decimal else t.decimal(20 if kind == t.BIGINT else kind.digits, 0)


def _by_count(value: Scalar, to: t.Type) -> Scalar:
    """A timestamp is a number of seconds, and an interval a number of its last field."""
    source = value.type
    if source == to:
        if not (source.variant and to.variant):
            return with_variant(value, to)
        if intervals.is_year_month(source) == intervals.is_year_month(to):
            count, size = intervals.count_of(value), _unit_of(to, whole_seconds=False)
            return intervals.from_count(call("*", call("//", count, size), size), to)
    elif source == t.TIMESTAMPTZ and to.is_integer:
        return cast(sql("(m - (m % 1000000 + 1000000) % 1000000) // 1000000", m=call("epoch_us", value)), to)
    elif source == t.TIMESTAMPTZ and to.is_numeric:
        return converted(call("/", call("epoch_us", value), 1e6), to)
    elif to == t.TIMESTAMPTZ and source.is_numeric:
        wide = t.BIGINT if source.is_integer else t.DOUBLE if source.is_float else t.decimal(38, min(source.scale, 18))
        micros = call("*", cast(value, wide), 1_000_000)
        return call("make_timestamptz", converted(micros, t.BIGINT))
    elif source.variant and to.is_exact:
        count, size = intervals.count_of(value), _unit_of(source)
        if to.is_decimal and size == intervals.SIZES["SECOND"]:
            return rounded_arithmetic("/", as_decimal(count), as_decimal(Literal(size, t.BIGINT)), to)
        return cast(call("//", count, size), to)
    elif source.is_exact and to.variant:
        count = cast(call("*", cast(value, t.decimal(30, value.type.scale)), _unit_of(to)), t.BIGINT)
        return _by_count(intervals.from_count(count, to), to)
    raise BindError(f"Cannot cast {source} to {to}.")


def _unit_of(kind: t.Type, *, whole_seconds: bool = True) -> int:
    last = intervals.fields_of(kind)[-1]
    return intervals.SIZES[last] if whole_seconds or last != "SECOND" else 1


def _nested(value: Scalar, to: t.Type, lenient: bool, drops_fractions: bool) -> Scalar:
    """A struct's fields go by their positions."""

    def part(item: Scalar, kind: t.Type) -> Scalar:
        return converted(item, kind, lenient=lenient, drops_fractions=drops_fractions)

    source = value.type
    if source.is_sequence and to.is_list:
        if source.element == t.NULL:
            return cast(value, to)
        return transformed(cast(value, source.physical), lambda item: part(item, to.element))
    if source.is_map and to.is_map:
        return retyped(part(retyped(value, source.physical), to.physical), to)
    if not (source.is_struct and to.is_struct and len(source.children) == len(to.children)):
        raise BindError(f"Cannot cast {source} to {to}.")
    fields = [part(field_at(value, place), kind) for place, kind in enumerate(to.children)]
    return unless_null([value], make_struct(fields, to.names))


def as_text(value: Scalar) -> Scalar:
    kind = value.type
    if kind.is_float:
        return Call("java_float_text", (value,), t.VARCHAR)
    if kind.is_decimal and kind.precision == kind.scale:  # we would leave out the zero before the point
        return call("regexp_replace", cast(value, t.VARCHAR), r"^(-?)\.", r"\10.")
    if kind == t.TIMESTAMPTZ:
        return cast(cast(value, t.TIMESTAMP), t.VARCHAR)
    if kind == t.BLOB:
        return Call("java_utf8_text", (value,), t.VARCHAR)
    if kind == t.INTERVAL:
        if not kind.variant:
            raise UnsupportedError("A cast of a calendar interval to text is not supported.")
        return intervals.as_text(value)
    if kind.is_struct:
        fields = [_item_text(field_at(value, place)) for place in range(len(kind.children))]
        pieces = [piece for field in fields for piece in (text(", "), field)][1:]
        return unless_null([value], join_texts(text("{"), *pieces, text("}")))
    if kind.is_map:
        entries = transformed(retyped(value, kind.physical), _entry_text)
        return join_texts(text("{"), join_items(entries, text(", ")), text("}"))
    if kind.is_sequence:
        items = transformed(cast(value, kind.physical), _item_text)
        return join_texts(text("["), join_items(items, text(", ")), text("]"))
    return cast(value, t.VARCHAR)


def _item_text(item: Scalar) -> Scalar:
    return logic.coalesce(converted(item, t.VARCHAR), text("null"))


def _entry_text(entry: Scalar) -> Scalar:
    return join_texts(_item_text(field_at(entry, 0)), text(" -> "), _item_text(field_at(entry, 1)))
