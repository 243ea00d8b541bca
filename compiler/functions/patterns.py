"""LIKE, GLOB and regular expressions."""

from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar, bigint, null, text
from sqlmr.compiler.functions import regexes
from sqlmr.compiler.functions.conditionals import unless_null, when
from sqlmr.compiler.functions.lists import make_struct
from sqlmr.compiler.functions.table import Section, call, constant
from sqlmr.errors import BindError

patterns = Section("Patterns")

_TEXTS = t.list_of(t.VARCHAR)
_TWO, _THREE = "VARCHAR, VARCHAR", "VARCHAR, VARCHAR, VARCHAR"
_GROUP = f"{_TWO} | {_TWO}, BIGINT | {_TWO}, BIGINT, VARCHAR"
_NAMED_GROUPS = "VARCHAR, const VARCHAR, const VARCHAR[] | VARCHAR, const VARCHAR, const VARCHAR[], const VARCHAR"
_OPTIONS_AT = {
    **dict.fromkeys(("regexp_matches", "regexp_full_match", "regexp_split_to_array"), 2),
    **dict.fromkeys(("regexp_replace", "regexp_extract", "regexp_extract_all"), 3),
}


def _matcher(name: str, result: t.Type, *args: Scalar) -> Scalar:
    """A constant pattern is either good or bad for all rows, so only a computed one needs a guard."""
    if any(isinstance(arg, Literal) and arg.value is None for arg in args[_OPTIONS_AT.get(name, len(args)) :]):
        raise BindError(f"The options of {name} cannot be NULL.")
    if name == "regexp_extract" and args[2:3] == (null(t.BIGINT),):
        return unless_null(args[:2], text(""))
    if any(isinstance(arg, Literal) and arg.value is None for arg in args):
        return null(result)
    return Call(name, args, result, Effect.NONE if isinstance(args[1], Literal) else Effect.FAILS)


for _names, _signatures, _result in (
    ("like like_escape", f"{_TWO} | {_THREE}", t.BOOLEAN),
    ("ilike ilike_escape", f"{_TWO} | {_THREE}", t.BOOLEAN),
    ("glob", _TWO, t.BOOLEAN),
    ("regexp_matches", f"{_TWO} | {_THREE}", t.BOOLEAN),
    ("regexp_full_match", f"{_TWO} | {_THREE}", t.BOOLEAN),
    ("regexp_replace", f"{_THREE} | {_THREE}, VARCHAR", t.VARCHAR),
    ("regexp_extract", _GROUP, t.VARCHAR),
    ("regexp_extract_all", _GROUP, _TEXTS),
):
    patterns.define(_names, _signatures, partial(_matcher, _names.split()[0], _result))


@patterns("regexp_extract", _THREE)
def _extract_with_options(value: Scalar, pattern: Scalar, options: Scalar) -> Scalar:
    return call("regexp_extract", value, pattern, bigint(0), options)


def _named_groups(name: str, value: Scalar, pattern: Scalar, names: Scalar, options: Scalar | None = None) -> Scalar:
    """A struct with a field for each of the first groups, for the first match or for each."""
    fields, options = constant(names, "The list of names").value, options or text("")
    if not fields or None in fields:
        raise BindError(f"{name} needs at least one name for a group, and none may be NULL.")
    groups = regexes.parse(constant(pattern, "The pattern").value, constant(options, "The options").value).groups
    if groups < len(fields):
        raise BindError(f"There are {len(fields)} names, but the pattern has only {groups} groups.")
    match = make_struct([null(t.VARCHAR)] * len(fields), fields).type
    return Call(f"{name}_groups", (value, pattern, options), match if name == "regexp_extract" else t.list_of(match))


for _name in ("regexp_extract", "regexp_extract_all"):
    patterns.define(_name, _NAMED_GROUPS, partial(_named_groups, _name))


@patterns("regexp_split_to_array string_split_regex str_split_regex", f"{_TWO} | {_THREE}")
def _split(value: Scalar, pattern: Scalar, *options: Scalar) -> Scalar:
    """A NULL pattern leaves the text whole."""
    pieces = _matcher("regexp_split_to_array", _TEXTS, value, pattern, *options)
    return when(logic.is_null(pattern), unless_null([value], call("list_value", value)), pieces)


patterns.kernel("regexp_escape", "VARCHAR", t.VARCHAR)
patterns.macro("regexp_split_to_table", "(text, pattern) AS unnest(regexp_split_to_array(text, pattern))")
patterns.define("not_like_escape", _THREE, lambda *args: logic.negate(call("like", *args)))
patterns.define("not_ilike_escape", _THREE, lambda *args: logic.negate(call("ilike", *args)))
