"""Kernels for LIKE, ILIKE and GLOB."""

import re
from functools import partial

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.patterns import contains_regex, with_regex, with_regex_by_row
from sqlmr.runtime.kernels.registry import constant_at, in_batches, kernel, now, patched, shown
from sqlmr.runtime.kernels.strings import lower

_ANY_TEXT = ("%", True)
# Underscores with no % beside them, which fix the distance between their neighbours.
_FIXED_GAP = r"(?:^|[^%_])_+(?:[^%_]|$)"
_MOST_SEARCHES = 64
_WHOLE = 2**32 - 1  # more bytes than any text has


def _pieces(pattern: str, escape: str) -> list[tuple[str, bool]]:
    """Each character, and whether it is a wildcard."""
    pieces, characters = [], iter(pattern)
    for character in characters:
        if character != escape:
            pieces.append((character, character in "%_"))
        elif (escaped := next(characters, None)) is None:
            raise DataError(f"The LIKE pattern {shown(pattern)} ends with its escape character.")
        else:
            pieces.append((escaped, False))
    return pieces


def _regex(pattern: str, escape: str) -> str:
    pieces = [{"%": ".*", "_": "."}[c] if wild else pl.escape_regex(c) for c, wild in _pieces(pattern, escape)]
    start, end = "" if pieces[:1] == [".*"] else "^", "" if pieces[-1:] == [".*"] else "$"
    return f"(?s){start}{''.join(pieces[0 if start else 1 : None if end else -1])}{end}"


@kernel("like", "ilike", inline=True, fixed_from=2)
def _like(call: Call, value: pl.Expr, pattern: pl.Expr, escape: str = "") -> pl.Expr:
    if len(escape) > 1:
        raise DataError(f"The escape of LIKE must be one character, not {shown(escape)}.")
    written = constant_at(call, 1)
    if call.name == "ilike":
        if escape.lower() != escape.upper():  # a letter, which must not be confused with its other case
            respelt = {escape * 2: escape, escape + "\\": r"\\", "\\": r"\\", escape: "\\"}
            pattern, escape = pattern.str.replace_many(respelt, leftmost=True), "\\"
        value, pattern = lower(value), lower(pattern)
        written = written and pl.select(pattern).item()
    if written is not None:
        return _like_constant(value, written, escape)
    return in_batches([value, pattern], t.BOOLEAN, lambda texts, patterns: _like_by_row(texts, patterns, escape))


def _like_constant(value: pl.Expr, pattern: str, escape: str) -> pl.Expr:
    pieces = _pieces(pattern, escape)
    open_start, open_end = pieces[:1] == [_ANY_TEXT], pieces[-1:] == [_ANY_TEXT]
    inner = pieces[1 if open_start else 0 : -1 if open_end else None]
    if any(wild for _, wild in inner):
        return value.str.contains(_regex(pattern, escape))
    text = "".join(character for character, _ in inner)
    if open_start:
        return value.str.contains(text, literal=True) if open_end else value.str.ends_with(text)
    return value.str.starts_with(text) if open_end else value == text


def _like_by_row(texts: pl.Series, patterns: pl.Series, escape: str) -> pl.Series:
    """One search decides a pattern that has wildcards only at its ends, and rules out most texts for the others."""
    if escape == "%":
        return _like_in_steps(texts, patterns, escape)
    text, pattern, lead = map(pl.col, ("text", "pattern", "lead"))
    inner = patterns.str.strip_chars("%")
    ends = inner.str.find(f"[%_{pl.escape_regex(escape)}]")  # in bytes
    rows = pl.DataFrame({"text": texts.cast(pl.Binary), "pattern": patterns, "lead": inner.cast(pl.Binary)})
    is_plain = ends.is_null()
    if not is_plain.all():
        rows = rows.with_columns(lead.bin.head(pl.lit(ends.fill_null(_WHOLE))))
    has_lead = now(rows, text.bin.contains(lead))
    open_start, open_end = pattern.str.starts_with("%"), pattern.str.ends_with("%")

    def in_place(*columns: pl.Series) -> pl.Series:
        starts, ends = text.bin.starts_with(lead), text.bin.ends_with(lead)
        found = pl.when(open_start).then(open_end | ends).when(open_end).then(starts).otherwise(text == lead)
        return now(pl.DataFrame(columns), found)

    found = patched(has_lead, has_lead & is_plain, in_place, *rows)
    return patched(found, has_lead & ~is_plain, partial(_like_in_steps, escape=escape), texts, patterns)


def _like_in_steps(texts: pl.Series, patterns: pl.Series, escape: str) -> pl.Series:
    """Compiling a regular expression costs as much as hundreds of searches, so searches decide all that they can."""

    def by_regex(texts: pl.Series, patterns: pl.Series) -> pl.Series:
        return with_regex_by_row(texts, patterns, lambda each: _regex(each, escape), contains_regex)

    steps = patterns.str.replace_all("_", "%_%", literal=True).str.split("%")
    is_hard = steps.list.len() > _MOST_SEARCHES
    if escape:
        is_hard |= patterns.str.contains(escape, literal=True)
    found = _has_in_order(texts, steps.zip_with(~is_hard, steps.clear(1)) if is_hard.any() else steps)
    found = found.zip_with(texts.is_not_null() & patterns.is_not_null(), found.clear(1))
    return patched(found, is_hard | (found & patterns.str.contains(_FIXED_GAP)), by_regex, texts, patterns)


def _has_in_order(texts: pl.Series, steps: pl.Series) -> pl.Series:
    """Whether each text starts with its first step, ends with its last, and has the others between them in order.

    The step `_` is any one character.
    """
    rest, step, count = pl.col("rest"), pl.col("step"), pl.col("steps").list.len()
    first, last = pl.col("steps").list.first(), pl.col("steps").list.last()
    rows = pl.DataFrame({"rest": texts, "steps": steps})
    is_equal = now(rows, (count == 1) & (rest == first))
    rows = rows.with_row_index("row").filter(count > 1, rest.str.starts_with(first))
    rows = rows.with_columns(rest.str.strip_prefix(first)).filter(rest.str.ends_with(last))
    rows = rows.with_columns(rest.str.strip_suffix(last))
    after_step = (
        pl.when(step == "")
        .then(rest)
        .when(step == "_")
        .then(pl.when(rest != "").then(rest.str.slice(1)))
        .otherwise(rest.str.splitn(pl.when(step != "").then(step), 2).struct[1])
    )
    for place in range(1, (rows.select(count.max()).item() or 0) - 1):
        next_step = pl.when(count > place + 1).then(pl.col("steps").list.get(place, null_on_oob=True))
        rows = rows.with_columns(step=next_step.fill_null("")).with_columns(rest=after_step).drop_nulls("rest")
    return is_equal.scatter(rows["row"], True)


def _glob_regex(pattern: str) -> str:
    def translate(piece: re.Match[str]) -> str:
        if piece[2] is None:
            return {"*": ".*", "?": "."}.get(piece[0]) or pl.escape_regex(piece[0][-1])
        return ("[^" if piece[1] else "[") + pl.escape_regex(piece[2]).replace(r"\-", "-") + "]"

    return "(?s)^" + re.sub(r"\[(!?)(.[^]]*)\]|\\?.", translate, pattern, flags=re.S) + "$"


@kernel("glob", inline=True)
def _glob(call: Call, value: pl.Expr, pattern: pl.Expr) -> pl.Expr:
    if constant_at(call, 1) is not None:
        return with_regex(call, value, pattern, _glob_regex, contains_regex)

    def by_row(texts: pl.Series, patterns: pl.Series) -> pl.Series:
        """A pattern with no class and no escape is a LIKE pattern with other wildcards."""
        found = _like_by_row(texts, patterns.str.replace_many({"*": "%", "?": "_"}), "")
        by_regex = partial(with_regex_by_row, translate=_glob_regex, apply=contains_regex)
        return patched(found, patterns.str.contains_any(["[", "\\", "%", "_"]), by_regex, texts, patterns)

    return in_batches([value, pattern], t.BOOLEAN, by_row)
