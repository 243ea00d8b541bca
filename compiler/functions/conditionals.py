"""Comparisons, and functions that choose between values."""

from collections.abc import Sequence
from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar, null, text
from sqlmr.compiler.functions.casts import cast, for_comparison, unify
from sqlmr.compiler.functions.table import Section, call

conditional = Section("Conditional")


def compare(name: str, left: Scalar, right: Scalar) -> Scalar:
    return logic.compare(name, *for_comparison([left, right], equality=name in ("=", "<>", "same")))


def member_of(value: Scalar, items: Sequence[Scalar]) -> Scalar:
    """`value IN (items)`: one set look-up for the constants, and a comparison for each other item."""
    value, *items = for_comparison([value, *items], equality=True)
    constants = dict.fromkeys(i.value for i in items if isinstance(i, Literal) and i.value is not None)
    if len(constants) < 2 or value.type.contains(t.INTERVAL):
        return logic.any_of([logic.compare("=", value, item) for item in items])
    lookup = Call("in", (value, Literal(tuple(constants), t.list_of(value.type))), t.BOOLEAN)
    others = [item for item in items if not isinstance(item, Literal) or item.value is None]
    return logic.any_of([lookup, *[logic.compare("=", value, item) for item in others]])


def choose(branches: Sequence[tuple[Scalar, Scalar]], otherwise: Scalar | None = None) -> Scalar:
    *values, otherwise = unify([*[value for _, value in branches], otherwise or null()], "CASE")
    conditions = [cast(condition, t.BOOLEAN) for condition, _ in branches]
    return logic.case(list(zip(conditions, values, strict=True)), otherwise)


def when(condition: Scalar, value: Scalar, otherwise: Scalar | None = None) -> Scalar:
    return choose([(condition, value)], otherwise)


def unless_null(arguments: Sequence[Scalar], value: Scalar) -> Scalar:
    return logic.only_if(logic.all_of(map(logic.is_not_null, arguments)), value)


for _name in logic.COMPARISONS:
    conditional.define(_name, "ANY, ANY", partial(compare, _name))

conditional.define("coalesce", "ANY...", lambda *values: logic.coalesce(*unify(values, "COALESCE")))
conditional.define("ifnull", "ANY, ANY", partial(call, "coalesce"))
conditional.define("nullif", "ANY, ANY", lambda a, b: when(compare("=", a, b), null(), a))
conditional.define("if", "ANY, ANY, ANY", when)
conditional.kernel("greatest", "T...", None)
conditional.kernel("least", "T...", None)
conditional.define("typeof", "ANY", lambda value: text('"NULL"' if value.type == t.NULL else str(value.type)))
conditional.define("error", "VARCHAR", lambda message: Call("error", (message,), t.NULL, Effect.PINNED))
