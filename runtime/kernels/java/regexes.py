"""Kernels for Java's regular expressions. Each has a way on Polars, and one in Python for where that would differ."""

import functools
from collections.abc import Callable
from typing import Any

import polars as pl

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.dialects.java_regexes import LINE_ENDS, Pattern, replacement_parts, translate
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.by_value import for_each_value
from sqlmr.runtime.kernels.list_items import items_of, lists_of
from sqlmr.runtime.kernels.registry import constant_at, in_batches, kernel, now, patched

_X = pl.col("x")
_PATIENCE = 10.0  # seconds for one text, after which backtracking is taken to be endless


@functools.lru_cache(maxsize=1024)
def _compiled(text: str) -> Any:
    import regex  # few queries need it

    try:
        return regex.compile(text, regex.VERSION1)
    except regex.error as error:
        raise DataError(f"Bad regular expression: {error.msg}.") from None


def _matches_in(pattern: Pattern, text: str) -> list[Any]:
    """After an empty match Java moves on by a character, where Python would try for a longer one."""
    found, place = [], 0
    while place <= len(text) and (match := _compiled(pattern.python).search(text, place, timeout=_PATIENCE)):
        found.append(match)
        place = match.end() + (match.end() == match.start())
    return found


def _first_in(pattern: Pattern, text: str) -> Any:
    return _compiled(pattern.python).search(text, timeout=_PATIENCE)


def _is_never_empty(pattern: Pattern) -> bool:
    """Polars skips an empty match that directly follows another match, and Java does not."""
    return not _compiled(pattern.without_assertions).fullmatch("")


def _rust(pattern: Pattern) -> str | None:
    try:
        pl.Series([""]).str.contains(pattern.rust or "(")
    except pl.exceptions.ComputeError:
        _compiled(pattern.python)  # for its error
        return None
    return pattern.rust


def _either_way(
    call: Call, pattern: Pattern, inputs: list[pl.Expr], fast: Callable[..., pl.Series] | None, slow: Callable[..., Any]
) -> pl.Expr:
    """`fast` takes Rust's pattern and the columns, and `slow` the values of a row."""

    def slowly(*columns: pl.Series) -> pl.Series:
        try:
            return for_each_value(slow, call.type, columns, True)
        except TimeoutError:
            raise DataError(f"A regular expression took more than {_PATIENCE:g} seconds for one text.") from None

    def apply(*columns: pl.Series) -> pl.Series:
        if fast is None or rust is None:
            return slowly(*columns)
        result = fast(rust, *columns)
        if not pattern.sees_last_line_end:
            return result
        return patched(result, columns[0].str.contains(rf"[{LINE_ENDS}]\z").fill_null(False), slowly, *columns)

    rust = _rust(pattern)
    return in_batches(inputs, call.type, apply)


@kernel("java_matches", fixed_from=1)
def _matches(call: Call, value: pl.Expr, written: str) -> pl.Expr:
    pattern = translate(written)
    return _either_way(
        call, pattern, [value], lambda rust, texts: texts.str.contains(rust), lambda x: bool(_first_in(pattern, x))
    )


@kernel("java_position", fixed_from=1)
def _position(call: Call, value: pl.Expr, written: str) -> pl.Expr:
    def fast(rust: str, texts: pl.Series) -> pl.Series:
        before = _X.str.extract(rf"\A((?s:.*?)){rust}").str.len_chars().cast(pl.Int32)
        return now(texts, pl.when(_X.is_not_null()).then((before + 1).fill_null(0)))

    pattern = translate(written)
    return _either_way(call, pattern, [value], fast, lambda x: m.start() + 1 if (m := _first_in(pattern, x)) else 0)


def _with_group(written: str, group: int) -> Pattern:
    """A group that the pattern lacks is an error only in a text that matches."""
    return (
        translate(written)._replace(rust=None)
        if not 0 <= group <= len(translate(written).groups)
        else translate(written)
    )


def _group(match: Any, group: int) -> str | None:
    if not 0 <= group <= len(match.groups()):
        raise DataError(f"The regular expression has {len(match.groups())} groups, and so no group {group}.")
    return None if match[group] is None else str(match[group])


@kernel("java_extract", fixed_from=1)
def _extract(call: Call, value: pl.Expr, written: str, group: int) -> pl.Expr:
    def slow(text: str) -> str | None:
        return _group(match, group) if (match := _first_in(pattern, text)) else None

    pattern = _with_group(written, group)
    return _either_way(call, pattern, [value], lambda rust, texts: texts.str.extract(rust, group), slow)


@kernel("java_extract_all", fixed_from=1)
def _extract_all(call: Call, value: pl.Expr, written: str, group: int) -> pl.Expr:
    def fast(rust: str, texts: pl.Series) -> pl.Series:
        found = texts.str.extract_all(rust)
        return lists_of(items_of(found).str.extract(rf"\A{rust}\z", group), found.list.len()) if group else found

    def slow(text: str) -> tuple[str | None, ...]:
        return tuple(_group(match, group) for match in _matches_in(pattern, text))

    pattern = _with_group(written, group)
    # A group is found by matching again within the match, where an assertion would see other surroundings.
    is_alike = _is_never_empty(pattern) and (not group or pattern.without_assertions == pattern.python)
    return _either_way(call, pattern, [value], fast if is_alike else None, slow)


@kernel("java_replace", fixed_from=2)
def _replace(call: Call, value: pl.Expr, replacement: pl.Expr, written: str) -> pl.Expr:
    def template(text: str) -> str:
        parts = replacement_parts(text, pattern)
        return "".join(f"${{{part}}}" if isinstance(part, int) else part.replace("$", "$$") for part in parts)

    def fast(rust: str, texts: pl.Series, replacements: pl.Series) -> pl.Series:
        if not texts.str.contains(rust).any():  # Java looks at the replacement only then
            return now(pl.DataFrame({"x": texts, "by": replacements}), pl.when(pl.col("by").is_not_null()).then(_X))
        if (constant := constant_at(call, 1)) is not None:
            return texts.str.replace_all(rust, template(constant))
        is_special = replacements.str.contains(r"[\\$]").fill_null(False)
        templates = patched(
            replacements, is_special, lambda x: for_each_value(template, call.type, [x], True), replacements
        )
        replaced = pl.when(pl.col("by").is_not_null()).then(_X.str.replace_all(rust, pl.col("by")))
        return now(pl.DataFrame({"x": texts, "by": templates}), replaced)

    def slow(text: str, by: str) -> str:
        pieces, place = [], 0
        for match in _matches_in(pattern, text):
            parts = replacement_parts(by, pattern)
            pieces += [text[place : match.start()], *[match[p] or "" if isinstance(p, int) else p for p in parts]]
            place = match.end()
        return "".join([*pieces, text[place:]])

    pattern = translate(written)
    return _either_way(call, pattern, [value, replacement], fast if _is_never_empty(pattern) else None, slow)


@kernel("java_split", fixed_from=1)
def _split(call: Call, value: pl.Expr, written: str, limit: int) -> pl.Expr:
    def slow(text: str) -> tuple[str, ...]:
        cuts = [match for match in _matches_in(pattern, text) if match.end()][: limit - 1 if limit > 0 else None]
        starts, ends = [0, *[cut.end() for cut in cuts]], [*[cut.start() for cut in cuts], len(text)]
        return tuple(text[start:end] for start, end in zip(starts, ends, strict=True))

    def fast(rust: str, texts: pl.Series) -> pl.Series:
        return now(texts, _X.str.split(rust, literal=False))

    pattern = translate(written)
    return _either_way(call, pattern, [value], fast if limit <= 0 and _is_never_empty(pattern) else None, slow)
