"""Kernels for regular expressions."""

import re
import string
from collections.abc import Callable
from functools import partial

import polars as pl

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.functions.regexes import Regex, parse
from sqlmr.errors import DataError
from sqlmr.runtime.kernels import regex_matches
from sqlmr.runtime.kernels.dtypes import dtype_of, pack
from sqlmr.runtime.kernels.list_items import lists_of
from sqlmr.runtime.kernels.registry import constant_at, direct, in_batches, kernel, now, shown

Translate = Callable[[str], str]
# Takes the text, its regular expression and any further arguments.
Apply = Callable[..., pl.Expr]

_X = pl.col("x")
_ESCAPED = {c: "\\" + c for c in map(chr, range(1, 128)) if c not in string.ascii_letters + string.digits + "_"}
_TEMPLATE_PARTS = {"$": "$$", "\\\\": "\\"} | {f"\\{n}": f"${{{n}}}" for n in range(10)}

direct({"regexp_escape": lambda value: value.str.replace_many(_ESCAPED | {"\0": r"\x00"})})


def with_regex(
    call: Call, value: pl.Expr, pattern: pl.Expr, translate: Translate, apply: Apply, *others: pl.Expr
) -> pl.Expr:
    """Apply a call's pattern, which is its second argument, as the regular expression that `translate` makes of it."""
    if (written := constant_at(call, 1)) is not None:
        return apply(value, pl.lit(_valid(translate(written), written)), *others)
    return in_batches(
        [value, pattern, *others],
        call.type,
        lambda texts, patterns, *rest: with_regex_by_row(texts, patterns, translate, apply, *rest),
    )


def with_regex_by_row(
    texts: pl.Series, patterns: pl.Series, translate: Translate, apply: Apply, *others: pl.Series
) -> pl.Series:
    """Polars keeps only the last few regular expressions that it compiled, so the rows are sorted by pattern."""
    names = [f"other{place}" for place in range(len(others))]
    rows = pl.DataFrame({"text": texts, "pattern": patterns, **dict(zip(names, others, strict=True))})
    known = rows.with_row_index("row").drop_nulls().sort("pattern")
    distinct = known["pattern"].unique(maintain_order=True)
    regexes = pl.Series([translate(pattern) for pattern in distinct], dtype=pl.String)
    known = known.with_columns(regex=regexes.gather(known["pattern"].rle_id()))
    try:
        results = now(known, apply(*map(pl.col, ["text", "regex", *names])))
    except pl.exceptions.PolarsError:
        for regex, written in zip(regexes, distinct, strict=True):
            _valid(regex, written)
        raise
    nowhere = pl.Series(dtype=pl.Int64).clear(len(rows))
    return results.gather(nowhere.scatter(known["row"], pl.int_range(len(known), eager=True)))


def _with_each_regex(
    call: Call, value: pl.Expr, pattern: pl.Expr, options: str, apply: Callable[[pl.Series, Regex], pl.Series]
) -> pl.Expr:
    """Call a function for each different pattern, with the texts that have it."""
    if (written := constant_at(call, 1)) is not None:
        regex = _parsed(call, written, options)
        return in_batches([value], call.type, lambda texts: apply(texts, regex))

    def by_pattern(texts: pl.Series, patterns: pl.Series) -> pl.Series:
        rows = pl.DataFrame({"text": texts, "pattern": patterns}).with_row_index("row")
        is_known = texts.is_not_null() & patterns.is_not_null()
        results = [rows.filter(~is_known).select("row", value=pl.lit(None, dtype_of(call.type)))]
        for part in rows.filter(is_known).partition_by("pattern"):
            found = apply(part["text"], _parsed(call, part["pattern"][0], options))
            results.append(pl.DataFrame({"row": part["row"], "value": found}))
        return pl.concat(results).sort("row")["value"]

    return in_batches([value, pattern], call.type, by_pattern)


def contains_regex(text: pl.Expr, regex: pl.Expr) -> pl.Expr:
    return text.str.contains(regex)


def _regex(call: Call, written: str, options: str) -> Regex:
    for option, owner in (("g", "regexp_replace"), ("k", "regexp_extract")):
        if option in options and call.name != owner:
            raise DataError(f"The option {option!r} is only for {owner}.")
    return parse(written, options)


def _parsed(call: Call, written: str, options: str) -> Regex:
    regex = _regex(call, written, options)
    _valid(regex.text, written)
    return regex


def _valid(regex: str, written: str) -> str:
    try:
        pl.Series([""]).str.contains(regex)
    except pl.exceptions.ComputeError as error:
        problem = re.findall(r"error: (.*)", str(error))[-1:] or ["it cannot be compiled"]
        raise DataError(f"Bad regular expression {shown(written)}: {problem[0]}.") from None
    return regex


@kernel("regexp_matches", "regexp_full_match", inline=True, fixed_from=2)
def _matches(call: Call, value: pl.Expr, pattern: pl.Expr, options: str = "") -> pl.Expr:
    form = "{}" if call.name == "regexp_matches" else r"\A{}\z"
    return with_regex(call, value, pattern, lambda each: form.format(_regex(call, each, options).text), contains_regex)


def _check_replacement(replacement: str, regex: Regex) -> None:
    for escaped in re.findall(r"\\(.?)", replacement, re.DOTALL):
        if not escaped or escaped not in "\\" + string.digits:
            raise DataError(
                f"In the replacement {shown(replacement)}, a backslash needs a digit or a backslash after it."
            )
        if escaped != "\\" and int(escaped) > regex.groups:
            raise DataError(f"The replacement {shown(replacement)} names a group that the pattern does not have.")


@kernel("regexp_replace", inline=True, fixed_from=3)
def _replace(call: Call, value: pl.Expr, pattern: pl.Expr, replacement: pl.Expr, options: str = "") -> pl.Expr:
    def replace(text: pl.Expr, regex: pl.Expr, template: pl.Expr) -> pl.Expr:
        return text.str.replace_all(regex, template) if "g" in options else text.str.replace(regex, template)

    def translate(written: str) -> str:
        regex = _regex(call, written, options)
        _check_replacement(constant_at(call, 2) or "", regex)
        return regex.text

    def by_row(texts: pl.Series, patterns: pl.Series, replacements: pl.Series) -> pl.Series:
        """Of a replacement only the escapes are checked, and few rows differ in those."""
        has_escapes = replacements.str.contains("\\", literal=True) & texts.is_not_null()
        rows = pl.DataFrame({"pattern": patterns, "x": replacements}).filter(has_escapes).drop_nulls().unique()
        for written, each in rows.filter(
            pl.struct("pattern", _X.str.extract_all(r"(?s)\\.?")).is_first_distinct()
        ).rows():
            _check_replacement(each, _regex(call, written, options))
        return with_regex_by_row(texts, patterns, translate, replace, replacements.str.replace_many(_TEMPLATE_PARTS))

    if constant_at(call, 2) is None:
        return in_batches([value, pattern, replacement], call.type, by_row)
    template = pl.select(replacement.str.replace_many(_TEMPLATE_PARTS)).item()
    return with_regex(call, value, pattern, translate, replace, pl.lit(template))


@kernel("regexp_extract", fixed_from=2)
def _extract(call: Call, value: pl.Expr, pattern: pl.Expr, group: int = 0, options: str = "") -> pl.Expr:
    """With no match, the empty text; or with the option `k`, the whole text."""
    if not 0 <= group <= 9:
        raise DataError(f"The group of a regular expression must be from 0 to 9, not {group}.")

    def extract(texts: pl.Series, regex: Regex) -> pl.Series:
        return now(texts, found(_X, regex.text))

    def found(text: pl.Expr, regex: str) -> pl.Expr:
        part = pl.when(text.is_not_null()).then(text.str.extract(regex, group).fill_null(""))
        return pl.when(text.str.contains(regex)).then(part).otherwise(text) if "k" in options else part

    if (written := constant_at(call, 1)) is not None:
        return found(value, _parsed(call, written, options).text)
    return _with_each_regex(call, value, pattern, options, extract)


def _groups(texts: pl.Series, regex: str, count: int) -> pl.Series:
    """A struct of the first groups of each text's first match."""
    fields = texts.str.extract_groups(regex).struct.unnest().get_columns()[:count]
    return pl.DataFrame({f"f{place}": field for place, field in enumerate(fields)}).to_struct()


@kernel("regexp_extract_groups", fixed_from=1)
def _extract_groups(call: Call, value: pl.Expr, pattern: str, options: str) -> pl.Expr:
    groups = value.str.extract_groups(_parsed(call, pattern, options).text)
    return pack([groups.struct[place].fill_null("") for place in range(len(call.type.children))], value.is_not_null())


@kernel("regexp_extract_all_groups", inline=True, fixed_from=2)
def _extract_all_groups(call: Call, value: pl.Expr, pattern: pl.Expr, options: str) -> pl.Expr:
    extract = partial(_groups, count=len(call.type.element.children))
    return _with_each_regex(call, value, pattern, options, partial(regex_matches.extract_all, extract=extract))


@kernel("regexp_extract_all", inline=True, fixed_from=2)
def _extract_all(call: Call, value: pl.Expr, pattern: pl.Expr, group: int = 0, options: str = "") -> pl.Expr:
    def extract_group(matches: pl.Series, regex: str) -> pl.Series:
        return matches.str.extract(regex, group)

    def extract(texts: pl.Series, regex: Regex) -> pl.Series:
        if group < 0:
            return lists_of(texts.clear(), texts.str.len_bytes() * 0)
        if group > regex.groups and texts.str.contains(regex.text).any():
            raise DataError(f"The pattern has {regex.groups} groups, and so no group {group}.")
        return regex_matches.extract_all(texts, regex, extract_group if group else None)

    return _with_each_regex(call, value, pattern, options, extract)


@kernel("regexp_split_to_array", inline=True, fixed_from=2)
def _split(call: Call, value: pl.Expr, pattern: pl.Expr, options: str = "") -> pl.Expr:
    return _with_each_regex(call, value, pattern, options, regex_matches.split)
