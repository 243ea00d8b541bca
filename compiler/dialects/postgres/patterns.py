"""PostgreSQL's LIKE, SIMILAR TO and regular expressions. `runtime/kernels/postgres/regexes.py` translates them."""

import re

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, null
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.postgres.rules import DIALECT, TEXTS
from sqlmr.compiler.dialects.standard.building import constant_of, kernel, strict
from sqlmr.compiler.dialects.standard.catalog import PATTERNS, TABLES, TEXT
from sqlmr.compiler.dialects.table import Rows
from sqlmr.compiler.functions import call, regexes
from sqlmr.compiler.functions.table import Build
from sqlmr.errors import BindError

patterns, tables = DIALECT.section(PATTERNS), DIALECT.section(TABLES, "table")

_MATCH = "text VARCHAR, pattern VARCHAR"
_FLAGS = "flags const VARCHAR = ''"
_FLAGGED = f"text VARCHAR, pattern const VARCHAR, {_FLAGS}"
_SEARCH = "text VARCHAR, pattern const VARCHAR, start const BIGINT = 1"

for _name in ("like", "ilike"):
    patterns.same(_name, rf"{_MATCH}, escape const VARCHAR = '\'")


def _regex(pattern: Scalar, flags: Scalar | str = "", *, extracts: bool = True) -> Scalar:
    return kernel("postgres_regex", t.VARCHAR, pattern, flags, extracts)


def _matches(value: Scalar, pattern: Scalar, flags: Scalar | str = "") -> Scalar:
    return call("regexp_matches", value, _regex(pattern, flags, extracts=False))


def _groups(regex: Scalar) -> int:
    return regexes.parse(constant_of(regex)).groups


def _may_be_empty(regex: Scalar) -> bool:
    return constant_of(regex) is not None and regexes.parse(constant_of(regex)).may_be_empty


def _without_g(flags: Scalar) -> Scalar:
    if "g" in constant_of(flags):
        raise BindError("The flag g is only for regexp_matches and regexp_replace.")
    return flags


def _like(value: Scalar, pattern: Scalar, flags: Scalar) -> Scalar:
    return _matches(value, pattern, _without_g(flags))


@patterns("similar to", rf"{_MATCH}, escape const VARCHAR = '\'")
def _similar(value: Scalar, pattern: Scalar, escape: Scalar) -> Scalar:
    return _matches(value, kernel("postgres_similar", t.VARCHAR, pattern, escape))


def _first_group(value: Scalar, pattern: Scalar) -> Scalar:
    regex = _regex(pattern)
    return call("list_extract", call("regexp_extract_all", value, regex, min(_groups(regex), 1)), 1)


def _all_matches(value: Scalar, pattern: Scalar, flags: Scalar) -> Scalar:
    """For each match, an array of its groups, or of itself if there are none."""
    regex = _regex(pattern, flags)
    groups = {f"g{n}": call("regexp_extract_all", value, regex, n) for n in range(1, _groups(regex) + 1) or [0]}
    first, items = next(iter(groups)), ", ".join(f"{name}[place]" for name in groups)
    found = sql(f"list_transform({first}, lambda item, place: [{items}])", **groups)
    return found if "g" in constant_of(flags) else call("list_slice", found, 1, 1)


def _first_match(value: Scalar, pattern: Scalar, flags: Scalar) -> Scalar:
    return call("list_extract", _all_matches(value, pattern, _without_g(flags)), 1)


def _found(value: Scalar, pattern: Scalar, start: Scalar, flags: Scalar, group: Scalar | int = 0) -> Scalar:
    """The matches from a position on. An anchor would see a false start there."""
    if constant_of(start) < 1:
        raise BindError("The start of a search counts from 1.")
    if constant_of(start) > 1 and re.search(r"(?<!\[)\^|\\[AmMyY]", constant_of(pattern)):
        raise DIALECT.refusal("A start position with an anchored pattern")
    found = call("regexp_extract_all", call("substring", value, start), _regex(pattern, _without_g(flags)), group)
    return sql("if(start > length(value) + 1, [], found)", start=start, value=value, found=found)


def _substr(value: Scalar, pattern: Scalar, start: Scalar, number: Scalar, flags: Scalar, group: Scalar) -> Scalar:
    if constant_of(number) < 1 or constant_of(group) < 0:
        raise BindError("The matches count from 1, and their groups from 0.")
    groups = _groups(_regex(pattern))
    found = call("list_extract", _found(value, pattern, start, flags, min(constant_of(group), groups)), number)
    return null(t.VARCHAR) if constant_of(group) > max(groups, 1) else found


def _replace(value: Scalar, pattern: Scalar, replacement: Scalar, flags: Scalar) -> Scalar:
    regex, is_global = _regex(pattern, flags), "g" in constant_of(flags)
    template = kernel("postgres_replacement", t.VARCHAR, replacement, _groups(regex) if constant_of(regex) else 9)
    # PostgreSQL also finds an empty match right after another match.
    if is_global and _may_be_empty(regex) and constant_of(template) != "" and re.search("[*+?}]", constant_of(pattern)):
        raise DIALECT.refusal("The flag g with a pattern that can match an empty text", " Write + for *.")
    return call("regexp_replace", value, regex, template, "g" if is_global else "")


def _split(value: Scalar, pattern: Scalar, flags: Scalar) -> Scalar:
    regex = _regex(pattern, _without_g(flags))
    if constant_of(pattern) and _may_be_empty(regex):
        raise DIALECT.refusal("Splitting by a pattern that can match an empty text", " Write + for *.")
    return call("regexp_split_to_array", value, regex)


def _add_rows(name: str, kind: t.Type, build: Build) -> None:
    tables.define(name, _FLAGGED, lambda *args: Rows(strict(t.list_of(kind), build)(*args), name))


patterns.define("rlike", _MATCH, _matches)
patterns.define("~*", _MATCH, lambda value, pattern: _matches(value, pattern, "i"))
patterns.define("regexp_like", f"{_MATCH}, {_FLAGS}", strict(t.BOOLEAN, _like))
DIALECT.section(TEXT).define("substring", "text VARCHAR, pattern const VARCHAR", strict(t.VARCHAR, _first_group))
patterns.define("regexp_match", _FLAGGED, strict(TEXTS, _first_match))
patterns.define(
    "regexp_count",
    f"{_SEARCH}, {_FLAGS}",
    strict(t.INTEGER, lambda *args: sql("len(found)::INTEGER", found=_found(*args))),
)
patterns.define(
    "regexp_substr",
    f"{_SEARCH}, occurrence const BIGINT = 1, {_FLAGS}, part const BIGINT = 0",
    strict(t.VARCHAR, _substr),
)
patterns.define("regexp_replace", f"{_MATCH}, replacement VARCHAR, {_FLAGS}", strict(t.VARCHAR, _replace))
patterns.define("regexp_split_to_array", _FLAGGED, strict(TEXTS, _split))
_add_rows("regexp_matches", TEXTS, _all_matches)
_add_rows("regexp_split_to_table", t.VARCHAR, _split)
