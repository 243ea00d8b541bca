"""A query's filter as one of PyIceberg's, which then prunes manifests and files by partitions and bounds."""

import datetime as dt
import re
from collections.abc import Mapping
from typing import Any

from pyiceberg import expressions as ice
from pyiceberg.expressions.visitors import bind
from pyiceberg.schema import Schema
from pyiceberg.utils.datetime import datetime_to_micros

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar

_PREDICATES: dict[str, Any] = {
    "=": ice.EqualTo,
    "<": ice.LessThan,
    "<=": ice.LessThanOrEqual,
    ">": ice.GreaterThan,
    ">=": ice.GreaterThanOrEqual,
    "in": ice.In,
    "starts_with": ice.StartsWith,
}


def implied_filter(condition: Scalar, names: Mapping[Column, str], schema: Schema) -> ice.BooleanExpression:
    """It is true of every row that meets the condition. What has no exact counterpart is left out."""
    match condition:
        case Literal(value) if not value:
            return ice.AlwaysFalse()
        case Call("and" | "or" as name, terms):
            parts = [implied_filter(term, names, schema) for term in terms]
            return (ice.And if name == "and" else ice.Or)(*parts) if len(parts) > 1 else parts[0]
        case Call("is_null", (Column() as column,)) if column in names and not column.type.children:
            return _checked(schema, ice.IsNull, names[column])
        case Call("not", (Call("is_null", (Column() as column,)),)) if column in names and not column.type.children:
            return _checked(schema, ice.NotNull, names[column])
        case Call("like", (Column() as column, Literal(str(pattern)))) if column in names:
            if start := re.split("[%_]", pattern)[0]:
                return _checked(schema, ice.StartsWith, names[column], start)
        case Call(name, (Column() as column, Literal(value))) if name in _PREDICATES and column in names:
            if value is not None and _is_comparable(column.type):
                held = {_held(item) for item in value if item is not None} if name == "in" else _held(value)
                return _checked(schema, _PREDICATES[name], names[column], held)
    return ice.AlwaysTrue()


def _is_comparable(kind: t.Type) -> bool:
    """Iceberg's bounds leave NaN out, which in SQL is the greatest float."""
    return kind.is_exact or kind.is_timestamp or kind in (t.VARCHAR, t.DATE, t.BOOLEAN)


def _held(value: Any) -> Any:
    """A count of microseconds suits a timestamp both with a zone and without."""
    return datetime_to_micros(value) if isinstance(value, dt.datetime) else value


def _checked(schema: Schema, predicate: Any, *arguments: Any) -> ice.BooleanExpression:
    """PyIceberg refuses some literals, such as a decimal of another scale than its column's."""
    try:
        bind(schema, expression := predicate(*arguments), case_sensitive=True)
    except (TypeError, ValueError, OverflowError):
        return ice.AlwaysTrue()
    return expression  # type: ignore[no-any-return]
