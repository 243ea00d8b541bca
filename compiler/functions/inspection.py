"""Functions that test values and types, for use in macros and checks."""

import dataclasses

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar, null
from sqlmr.compiler.functions.casts import cast, implicit_cost
from sqlmr.compiler.functions.conditionals import conditional, unless_null
from sqlmr.errors import BindError


@conditional("can_cast_implicitly", "ANY, ANY")
def _can_cast_implicitly(value: Scalar, example: Scalar) -> Scalar:
    return Literal(implicit_cost(null(value.type), example.type) is not None, t.BOOLEAN)


@conditional("cast_to_type", "ANY, ANY")
def _cast_to_type(value: Scalar, example: Scalar) -> Scalar:
    if example.type == t.NULL:
        raise BindError("The second argument of cast_to_type needs a type, as in NULL::INTEGER.")
    return cast(value, example.type)


@conditional("replace_type", "ANY, ANY, ANY")
def _replace_type(value: Scalar, old: Scalar, new: Scalar) -> Scalar:
    def replaced(kind: t.Type) -> t.Type:
        return new.type if kind == old.type else dataclasses.replace(kind, children=tuple(map(replaced, kind.children)))

    return cast(value, replaced(value.type))


conditional.define("constant_or_null", "ANY, ANY...", lambda value, *others: unless_null(others, value))
conditional.macro(
    "assert_true",
    """(holds, message := NULL) AS
        CASE WHEN holds IS NOT TRUE THEN error(coalesce('Assertion: ' || message, 'Assertion failed')) END""",
)
