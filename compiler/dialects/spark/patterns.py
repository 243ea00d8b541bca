"""Spark's LIKE, and its functions that take a regular expression."""

from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import TRUE, Literal, Scalar, bigint, text
from sqlmr.compiler.dialects import java_regexes
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import folded, sql
from sqlmr.compiler.dialects.spark.rules import SPARK
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.errors import BindError

patterns = SPARK.section("Patterns")

_WITH_REGEX = "text VARCHAR, regex VARCHAR"


def _like(name: str, value: Scalar, pattern: Scalar, escape: Scalar) -> Scalar:
    """The escape may only stand before a wildcard or before itself."""
    assert isinstance(escape, Literal)
    if escape.value is None or len(escape.value) != 1:
        raise BindError("The escape of LIKE must be one character.")
    if isinstance(pattern, Literal) and escape.value not in (pattern.value or ""):
        return call(name, value, pattern)
    mark = rf"\x{{{ord(escape.value):X}}}"
    is_valid = call("regexp_full_match", pattern, f"(?s)([^{mark}]|{mark}[_%{mark}])*")
    valid = checked(
        pattern, unless_null([value], logic.negate(is_valid)), "The pattern {} has a stray escape.", pattern
    )
    return call(name, value, pattern if folded(is_valid) == TRUE else valid, escape)


def _or_empty(found: Scalar, *arguments: Scalar) -> Scalar:
    return unless_null(arguments, logic.coalesce(found, text("")))


@patterns("regexp_extract", f"{_WITH_REGEX}, index INTEGER = 1")
def _extract(*arguments: Scalar) -> Scalar:
    return _or_empty(java_regexes.extract(*arguments), *arguments)


@patterns("regexp_extract_all", f"{_WITH_REGEX}, index INTEGER = 1")
def _extract_all(*arguments: Scalar) -> Scalar:
    return sql("list_transform(found, lambda x: coalesce(x, ''))", found=java_regexes.extract_all(*arguments))


@patterns("regexp_replace", f"{_WITH_REGEX}, replacement VARCHAR, start const INTEGER = 1")
def _replace(value: Scalar, regex: Scalar, replacement: Scalar, start: Scalar) -> Scalar:
    assert isinstance(start, Literal)
    if start.value == 1:
        return java_regexes.replace(value, regex, replacement)
    if start.value is not None and start.value < 1:
        raise BindError("The position of regexp_replace must be positive.")
    rest = java_regexes.replace(call("substring", value, start), regex, replacement)
    formula = "if(start > length(text) AND rest IS NOT NULL, text, left(text, start - 1) || rest)"
    return sql(formula, text=value, start=start, rest=rest)


@patterns("split", f"{_WITH_REGEX}, most INTEGER = -1")
def split(value: Scalar, regex: Scalar, most: Scalar) -> Scalar:
    """With an empty pattern it gives the characters, and no empty text after them."""
    if regex == text("") and most == Literal(-1, t.INTEGER):
        return sql("if(text = '', [''], string_split(text, ''))", text=value)
    pieces = java_regexes.split(value, regex, most)
    if isinstance(regex, Literal) and regex.value:
        return pieces
    formula = "if(regex = '' AND length(pieces) > 1 AND pieces[-1] = '', pieces[:-2], pieces)"
    return sql(formula, regex=regex, pieces=pieces)


for _name in ("like", "ilike"):
    patterns.define(_name, r"text VARCHAR, wildcards VARCHAR, escape const VARCHAR = '\'", partial(_like, _name))
patterns.define("rlike, regexp, regexp_like", _WITH_REGEX, java_regexes.matches)
patterns.define("regexp_instr", _WITH_REGEX, java_regexes.position)
patterns.define(
    "regexp_substr", _WITH_REGEX, lambda text, regex: call("nullif", java_regexes.extract(text, regex, bigint(0)), "")
)
patterns.define(
    "regexp_count",
    _WITH_REGEX,
    lambda text, regex: cast(call("length", java_regexes.extract_all(text, regex, bigint(0))), t.INTEGER),
)
