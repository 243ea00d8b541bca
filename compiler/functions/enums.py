"""ENUMs. Values of one ENUM compare by the order of its labels. With anything else they are text."""

from collections.abc import Callable

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar, bigint
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.cast_rules import CAST_RULES, CastRule
from sqlmr.compiler.functions.casts import can_fail, cast, castable, unify
from sqlmr.compiler.functions.maps import retyped
from sqlmr.compiler.functions.table import Section, call
from sqlmr.errors import BindError

enums = Section("Enums")
_TEXTS = t.list_of(t.VARCHAR)

CAST_RULES["ENUM", "VARCHAR"] = CastRule(implicit_cost=3, widens=True)
CAST_RULES["ENUM", "ENUM"] = CastRule(can_fail=lambda source, to: not set(source.labels) <= set(to.labels))
CAST_RULES["ENUM", None] = CastRule(lambda _, to: castable(t.VARCHAR, to), lambda _, to: can_fail(t.VARCHAR, to))


def _label(choose: Callable[..., int]) -> Callable[[Scalar], Scalar]:
    def label(value: Scalar) -> Scalar:
        labels = value.type.labels
        return Literal(labels[choose(range(len(labels)))] if labels else None, t.VARCHAR)

    return label


def _labels(kind: Type) -> Scalar:
    return Literal(kind.labels, _TEXTS)


@enums("enum_range_boundary", "ANY, ANY")
def _between(*ends: Scalar) -> Scalar:
    """A NULL stands for the first or the last label."""
    first, last = unify(ends, "enum_range_boundary")
    if not (kind := first.type).is_enum:
        raise BindError("enum_range_boundary takes two values of one ENUM, of which one may be NULL.")
    start, stop = (call("+", cast(call("enum_code", end), t.BIGINT), 1) for end in (first, last))
    start, stop = logic.coalesce(start, bigint(1)), logic.coalesce(stop, bigint(len(kind.labels)))
    return call("list_slice", _labels(kind), start, stop)


enums.define("enum_code", "ENUM", lambda value: retyped(value, value.type.physical))
enums.define("enum_first", "ENUM", _label(min))
enums.define("enum_last", "ENUM", _label(max))
enums.define("enum_range", "ENUM", lambda value: _labels(value.type))
