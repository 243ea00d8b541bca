"""Which casts exist, which happen unasked, and what type a mix of values takes."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Context, Decimal
from typing import Any

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions import time_casts
from sqlmr.compiler.functions.cast_rules import rule_for
from sqlmr.errors import BindError

EXACT = Context(prec=100)


def cast(value: Scalar, to: Type, *, lenient: bool = False) -> Scalar:
    """`lenient` is TRY_CAST."""
    if isinstance(value, Literal) and (converted := cast_exactly(value, to)):
        return converted
    if value.type == to:
        return value
    if not castable(value.type, to):
        if lenient:
            return Call("try_cast", (value,), to)
        raise BindError(f"Cannot cast {value.type} to {to}.")
    args, fails = (value, *time_casts.zone_arguments_for(value.type, to)), can_fail(value.type, to)
    # A cast between times counts as safe, since it fails only for infinity or some 290,000 years from now.
    if lenient and (fails or to.is_temporal):
        return Call("try_cast", args, to)
    return Call("cast", args, to, Effect.FAILS if fails else Effect.NONE)


def castable(source: Type, to: Type) -> bool:
    if source in (t.NULL, to) or to == t.VARCHAR:
        return True
    if rule := rule_for(source, to):
        return rule.exists(source, to)
    if source == t.VARCHAR:
        return to != t.NULL
    if source.is_numeric or source == t.BOOLEAN:
        return to.is_numeric or to == t.BOOLEAN
    return time_casts.exists(source, to)


def can_fail(source: Type, to: Type) -> bool:
    if source in (t.NULL, to) or to == t.VARCHAR:
        return False
    if rule := rule_for(source, to):
        return rule.can_fail(source, to)
    if source.is_integer and to.is_integer:
        return source.bounds[0] < to.bounds[0] or source.bounds[1] > to.bounds[1]
    if source.is_exact and to.is_decimal:
        grows = source.digits - source.scale > to.precision - to.scale
        return grows or to.scale < source.scale or source == t.HUGEINT
    narrows = (source, to) == (t.DOUBLE, t.FLOAT) or (to.is_exact and not (source == t.BOOLEAN and to.is_integer))
    return narrows or source == t.VARCHAR or (to.has_nanos and not source.has_nanos)


def cast_exactly(literal: Literal, to: Type) -> Literal | None:
    """The literal as another type, in the plain cases. The kernels decide all others."""
    if literal.value is None or literal.type == to:
        return Literal(literal.value, to)
    try:
        converted = _convert(literal.value, literal.type, to)
    except ValueError:
        return None
    return None if converted is None else Literal(converted, to)


def _convert(value: Any, source: Type, to: Type) -> Any:
    if source.is_exact and to.is_exact:
        units = EXACT.scaleb(Decimal(value), to.scale)
        if units == int(units) and to.bounds[0] <= units <= to.bounds[1]:
            return EXACT.scaleb(Decimal(int(units)), -to.scale) if to.is_decimal else int(units)
    elif source.is_integer and to == t.UHUGEINT and value >= 0:
        return value - t.UNSIGNED_OFFSET
    elif source.is_exact and to == t.DOUBLE:
        return float(value)
    elif to.is_temporal or to == t.INTERVAL:
        return time_casts.convert_exactly(value, source, to)
    elif source == t.VARCHAR and to.is_enum and value in to.labels:
        return to.labels.index(value)
    elif source.is_list and to.is_list:
        items = [cast_exactly(Literal(item, source.element), to.element) for item in value]
        return tuple(item.value for item in items if item) if all(items) else None
    return None


def implicit_cost(value: Scalar, to: Type) -> int | None:
    """How far a value is from a type that it may take without a written cast; None if it may not."""
    if value.type != to and isinstance(value, Literal) and value.adaptable:
        if value.type == t.VARCHAR:
            return 30 if to.is_numeric else 40 if to == t.UHUGEINT else 20
        if _adapts(value, to):
            return 1
    if value.type in (to, t.NULL):
        return 0
    if (rule := rule_for(value.type, to)) and rule.implicit_cost is not None:
        return rule.implicit_cost if rule.exists(value.type, to) else None
    if value.type == t.UHUGEINT and to.is_exact:
        return None
    if _wider(value.type, to) != to and (value.type, to) != (t.TIMESTAMP_NS, t.TIMESTAMP):
        return None
    return 2 if to.is_integer or to == t.TIMESTAMP else 3 if to == t.DOUBLE else 4


def _wider(a: Type, b: Type) -> Type | None:
    if a == b or t.NULL in (a, b):
        return b if a == t.NULL else a
    for source, to in ((a, b), (b, a)):
        if (rule := rule_for(source, to)) and rule.widens and rule.exists(source, to):
            return to
    if t.UHUGEINT in (a, b):  # with a signed number
        other = b if a == t.UHUGEINT else a
        return t.DOUBLE if other == t.HUGEINT else _wider(t.HUGEINT, other)
    if a.is_enum and b.is_enum:
        return t.VARCHAR
    if a.is_sequence and b.is_sequence and a.size != b.size:
        return _wider(a.physical, b.physical)
    if a.is_integer and b.is_integer:
        low, high = min(a.bounds[0], b.bounds[0]), max(a.bounds[1], b.bounds[1])
        return next(kind for kind in t.INTEGERS if kind.bounds[0] <= low and high <= kind.bounds[1])
    if a.is_exact and b.is_exact:
        scale = max(a.scale, b.scale)
        return t.decimal(max(a.digits - a.scale, b.digits - b.scale) + scale, scale)
    if a.is_numeric and b.is_numeric:
        return t.DOUBLE if t.DOUBLE in (a, b) else t.FLOAT
    if a in time_casts.WIDENING and b in time_casts.WIDENING:
        return max(a, b, key=time_casts.WIDENING.index)
    if a.is_struct and b.is_struct and a.names and b.names:
        fields: dict[str, tuple[str, Type]] = {}
        for name, child in zip(a.names + b.names, a.children + b.children, strict=True):
            name, known = fields.get(name.lower(), (name, child))
            if (merged := mix(known, child)) is None:
                return None
            fields[name.lower()] = name, merged
        return t.struct_of([child for _, child in fields.values()], [name for name, _ in fields.values()])
    if a.kind == b.kind and a.children and len(a.children) == len(b.children):
        children = tuple(filter(None, map(mix, a.children, b.children)))
        if len(children) == len(a.children):
            return replace(a, children=children, names=a.names or b.names)
    return None


def mix(a: Type, b: Type) -> Type | None:
    """The type that holds values of both."""
    if t.BOOLEAN in (a, b) and (a.is_numeric or b.is_numeric):
        return a if a.is_numeric else b
    return _wider(a, b)


def _adapts(literal: Literal, to: Type) -> bool:
    if literal.type == t.VARCHAR:
        return not to.is_enum
    return (to.is_integer or to == t.UHUGEINT) and cast_exactly(literal, to) is not None


def common_type(values: Sequence[Scalar]) -> Type | None:
    """Strings and integers written in the query adapt to the other values where they can."""
    adaptable = [value for value in values if isinstance(value, Literal) and value.adaptable]
    fixed = [value.type for value in values if not (isinstance(value, Literal) and value.adaptable)]
    common: Type | None = t.NULL
    for kind in dict.fromkeys(fixed):
        common = common and mix(common, kind)
    for literal in adaptable:
        if common and not _adapts(literal, common):
            common = mix(common, literal.type)
    return t.VARCHAR if common == t.NULL and adaptable else common


def unify(values: Sequence[Scalar], what: str) -> list[Scalar]:
    common = common_type(values)
    if common is None:
        kinds = " and ".join(dict.fromkeys(str(value.type) for value in values if value.type != t.NULL))
        raise BindError(f"Cannot mix {kinds} in {what}. Add a cast.")
    return [cast(value, common) for value in values]


def for_comparison(values: Sequence[Scalar], *, equality: bool) -> list[Scalar]:
    """Values of one type. Constants give way where they can, which leaves a column bare for pruning."""
    if any(value.type == t.JSON for value in values):
        values = _json_as_scalars(values)
    variable = [value.type for value in values if not isinstance(value, Literal)]
    if len(set(variable)) == 1 and (
        variable[0].is_exact or variable[0] == t.DATE or (equality and variable[0].is_enum)
    ):
        narrowed = [cast_exactly(v, variable[0]) if isinstance(v, Literal) else v for v in values]
        if all(narrowed):
            return [value for value in narrowed if value]
    if equality and common_type(values) is None:
        others = [value for value in values if value.type != t.VARCHAR and not value.type.is_enum]
        if common := common_type(others):
            return [cast(value, common) for value in values]
    return unify(values, "a comparison")


def _json_as_scalars(values: Sequence[Scalar]) -> Sequence[Scalar]:
    """JSON is compared with a number, a date or the like as a value of that type, and with all else as JSON."""
    common = common_type([value for value in values if value.type != t.JSON])
    if not common or common.children or common in (t.VARCHAR, t.NULL):
        return values
    return [cast(value, common) if value.type == t.JSON else value for value in values]
