"""Kernels for regular expressions. SQL's are RE2's, which Polars' nearly are."""

import re
from collections.abc import Callable

import polars as pl

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.registry import constant_at, in_batches, kernel, now, shown

# In RE2 these classes are ASCII only.
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t\n\f\r "}
_OPTIONS = {"c": "", "i": "(?i)", "s": "(?s)", "m": "", "n": "", "p": "", "l": "", "g": ""}


Translate = Callable[[str], str]
# Takes the text, its regular expression and any further arguments.
Apply = Callable[..., pl.Expr]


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


def contains_regex(text: pl.Expr, regex: pl.Expr) -> pl.Expr:
    return text.str.contains(regex)


def _regex(pattern: str, options: str = "") -> str:
    if unknown := set(options) - set(_OPTIONS):
        raise DataError(f"{unknown.pop()!r} is not an option of a regular expression.")

    def escape(code: str) -> str:
        if code.lower() in _CLASSES:
            return f"[{'^' * code.isupper()}{_CLASSES[code.lower()]}]"
        return rf"(?-u:\{code})" if code in "bB" else code if code in "<>" else "\\" + code

    def translate(piece: re.Match[str]) -> str:
        """Inside a class RE2 gives [, & and ~ no meaning, and a brace that starts no count is itself."""
        if piece[0][0] == "[":
            inside = re.sub(
                r"\\(.)|\[:\w+:\]|([\[\]&~])",
                lambda p: escape(p[1]) if p[1] else "\\" * bool(p[2]) + p[0],
                piece[2],
            )
            return f"[{piece[1]}{inside}]"
        return r"\{" if piece[0] == "{" else escape(piece[0][1]) if len(piece[0]) == 2 else piece[0]

    pieces = r"\[(\^?)(\]?(?:\\.|\[:\w+:\]|[^\]\\])*)\]|\\[pPx]\{[^}]*\}|\\.|\{(?!\d+,?\d*\})"
    body = pl.escape_regex(pattern) if "l" in options else re.sub(pieces, translate, pattern, flags=re.S)
    return "".join(_OPTIONS[option] for option in options) + body


def _valid(regex: str, written: str) -> str:
    try:
        pl.Series([""]).str.contains(regex)
    except pl.exceptions.ComputeError as error:
        problem = re.findall(r"error: (.*)", str(error))[-1:] or ["it cannot be compiled"]
        raise DataError(f"Bad regular expression {shown(written)}: {problem[0]}.") from None
    return regex


@kernel("regexp_matches", inline=True, fixed_from=2)
def _matches(call: Call, value: pl.Expr, pattern: pl.Expr, options: str = "") -> pl.Expr:
    return with_regex(call, value, pattern, lambda written: _regex(written, options), contains_regex)


@kernel("regexp_full_match", inline=True, fixed_from=2)
def _matches_whole(call: Call, value: pl.Expr, pattern: pl.Expr, options: str = "") -> pl.Expr:
    return with_regex(call, value, pattern, lambda written: f"^{_enclosed(written, options)}$", contains_regex)


def _enclosed(pattern: str, options: str) -> str:
    """In a group, which also stops Polars from taking a plain pattern, and then a replacement too, literally."""
    regex = _regex(pattern, options)
    if ")" in regex.partition("(")[0]:  # the group would balance `a)(b`
        _valid(regex, pattern)
    return f"(?:{regex})"


@kernel("regexp_replace", inline=True, fixed_from=3)
def _replace(call: Call, value: pl.Expr, pattern: pl.Expr, replacement: pl.Expr, options: str = "") -> pl.Expr:
    def replace(text: pl.Expr, regex: pl.Expr, template: pl.Expr) -> pl.Expr:
        return text.str.replace_all(regex, template) if "g" in options else text.str.replace(regex, template)

    def translate(written: str) -> str:
        return _enclosed(written, options)

    template = replacement.str.replace_many({"$": "$$", "\\\\": "\\"} | {f"\\{n}": f"${{{n}}}" for n in range(10)})
    if constant_at(call, 2) is not None:
        return with_regex(call, value, pattern, translate, replace, pl.lit(pl.select(template).item()))
    return in_batches(
        [value, pattern, template],
        call.type,
        lambda texts, patterns, templates: with_regex_by_row(texts, patterns, translate, replace, templates),
    )


def _group(number: int) -> int:
    if not 0 <= number <= 9:
        raise DataError(f"The group of a regular expression must be from 0 to 9, not {number}.")
    return number


@kernel("regexp_extract", fixed_from=2)
def _extract(call: Call, value: pl.Expr, pattern: pl.Expr, group: int = 0, options: str = "") -> pl.Expr:
    def extract(text: pl.Expr, regex: pl.Expr) -> pl.Expr:
        return pl.when(text.is_not_null()).then(text.str.extract(regex, _group(group)).fill_null(""))

    return with_regex(call, value, pattern, lambda written: _regex(written, options), extract)


@kernel("regexp_extract_all", inline=True, fixed_from=2)
def _extract_all(call: Call, value: pl.Expr, pattern: pl.Expr, group: int = 0, options: str = "") -> pl.Expr:
    def extract(text: pl.Expr, regex: pl.Expr) -> pl.Expr:
        if _group(group) == 0:
            return text.str.extract_all(regex)
        # Each match is rewritten in place, where anchors and word boundaries still see the text around it.
        marked = text.str.replace_all(regex, f"{_OPEN}${{{group}}}{_CLOSE}")
        return marked.str.extract_all(f"{_OPEN}[^{_CLOSE}]*").list.eval(pl.element().str.slice(1))

    return with_regex(call, value, pattern, lambda written: _enclosed(written, options), extract)


@kernel("regexp_split_to_array")
def _split(call: Call, value: pl.Expr, pattern: pl.Expr) -> pl.Expr:
    """The empty pattern splits between characters."""

    def translate(written: str) -> str:
        if written and pl.Series([""]).str.contains(_valid(_regex(written), written)).item():
            raise DataError(f"Cannot split at {shown(written)}, which also matches the empty text.")
        return _regex(written) if written else _NO_MATCH

    pieces = with_regex(call, value, pattern, translate, lambda text, regex: text.str.split(regex, literal=False))
    if constant_at(call, 1):
        return pieces
    return pl.when(pattern == "").then(pl.when(pattern == "").then(value).str.extract_all("(?s).")).otherwise(pieces)


_NO_MATCH = r"[^\s\S]"
# Noncharacters, which Unicode sets aside for a program's own use.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
