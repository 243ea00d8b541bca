"""Spark's functions that test values, choose between them, or cast them."""

from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar, null, text
from sqlmr.compiler.dialects.spark.rules import SPARK, SparkDialect
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.conditionals import choose, compare, when

choices = SPARK.section("Conditional")
casts = SPARK.section("Casts")

_TYPE_NAMES = {"INTEGER": "int", "VARCHAR": "string", "BLOB": "binary", "NULL": "void"}
_TYPE_NAMES |= {"TIMESTAMPTZ": "timestamp", "TIMESTAMP": "timestamp_ntz"}


def _equal(dialect: SparkDialect, name: str, left: Scalar, right: Scalar) -> Scalar:
    return compare(name, *dialect.compared([left, right]))


def null_if(dialect: SparkDialect, value: Scalar, other: Scalar) -> Scalar:
    return when(_equal(dialect, "=", value, other), null(), value)


def decode(value: Scalar, *rest: Scalar) -> Scalar:
    """The result that follows the first key which is the value. A last argument without a partner is the default."""
    tests = [_equal(SPARK, "same", value, key) for key in rest[: len(rest) // 2 * 2 : 2]]
    *results, otherwise = SPARK.mixed([*rest[1::2], rest[-1] if len(rest) % 2 else null()])
    return choose(list(zip(tests, results, strict=True)), otherwise)


def type_name(kind: t.Type, separator: str = ":") -> str:
    children = [type_name(child, separator) for child in kind.children]
    if kind.is_struct:
        return f"struct<{','.join(map(separator.join, zip(kind.names, children, strict=True)))}>"
    if children:
        return f"{'map' if kind.is_map else 'array'}<{','.join(children)}>"
    return _TYPE_NAMES.get(kind.kind) or f"{kind} {kind.variant}".strip().lower()


choices.same("coalesce", "value T...")
choices.same("nvl, ifnull", "value T, other T", "coalesce")
choices.define("nvl2", "value ANY, a T, b T", "if(value IS NOT NULL, a, b)")
choices.same("if", "condition BOOLEAN, a T, b T")
choices.define("nullif", "value ANY, other ANY", partial(null_if, SPARK))
choices.define("nullifzero", "value ANY", lambda value: null_if(SPARK, value, Literal(0, t.INTEGER)))
choices.define("zeroifnull", "value ANY", lambda value: SPARK.call("coalesce", value, Literal(0, t.INTEGER)))
choices.define("decode", "value ANY, key ANY, result ANY...", decode)
choices.same("greatest", "a T, b T...")
choices.same("least", "a T, b T...")
choices.define("isnull", "value ANY", logic.is_null)
choices.define("isnotnull", "value ANY", logic.is_not_null)
choices.define("equal_null", "a ANY, b ANY", partial(_equal, SPARK, "same"))
choices.define("typeof", "value ANY", lambda value: text(type_name(value.type)))
choices.same("raise_error", "message VARCHAR", "error")
choices.define(
    "assert_true",
    "condition BOOLEAN, message VARCHAR = 'An assertion is not true.'",
    lambda condition, message: when(condition, null(), call("error", message)),
)
choices.define("current_database, current_schema", "", "current_schema()")

_CASTS = "boolean tinyint smallint int bigint float double decimal string binary date timestamp"
for _name in _CASTS.split():
    casts.define(_name, "value ANY", partial(SPARK.cast, to=SPARK.type_named(_name.upper(), [])))
