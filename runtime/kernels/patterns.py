"""Kernels for LIKE, GLOB and regular expressions. SQL's are RE2's, which Polars' nearly are."""

import re

import polars as pl

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.registry import kernel, shown

# In RE2 these classes are ASCII only.
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t\n\f\r "}
_OPTIONS = {"c": "", "i": "(?i)", "s": "(?s)", "m": "", "n": "", "p": "", "l": "", "g": ""}


def _like_pieces(pattern: str, escape: str) -> list[tuple[str, bool]]:
    """Each character, and whether it is a wildcard."""
    if len(escape) > 1:
        raise DataError(f"The escape of LIKE must be one character, not {shown(escape)}.")
    pieces, characters = [], iter(pattern)
    for character in characters:
        if character != escape:
            pieces.append((character, character in "%_"))
        elif (escaped := next(characters, None)) is None:
            raise DataError(f"The LIKE pattern {shown(pattern)} ends with its escape character.")
        else:
            pieces.append((escaped, False))
    return pieces


@kernel("like", "ilike", inline=True, fixed_from=1)
def _like(call: Call, value: pl.Expr, pattern: str, escape: str = "") -> pl.Expr:
    pieces = _like_pieces(pattern, escape)
    anchors = []
    for end in (0, -1):
        anchors.append(not pieces or pieces[end] != ("%", True))
        while pieces and pieces[end] == ("%", True):
            pieces.pop(end)
    starts, ends = anchors[0], anchors[1] and (bool(pieces) or anchors[0])
    if call.name == "like" and not any(wild for _, wild in pieces):
        text = "".join(character for character, _ in pieces)
        if starts:
            return value == text if ends else value.str.starts_with(text)
        return value.str.ends_with(text) if ends else value.str.contains(text, literal=True)
    body = "".join({"%": ".*", "_": "."}[c] if wild else pl.escape_regex(c) for c, wild in pieces)
    return value.str.contains(f"(?s{'i' * (call.name == 'ilike')}){'^' * starts}{body}{'$' * ends}")


@kernel("glob", inline=True, fixed_from=1)
def _glob(call: Call, value: pl.Expr, pattern: str) -> pl.Expr:
    def translate(piece: re.Match[str]) -> str:
        if piece[2] is None:
            return {"*": ".*", "?": "."}.get(piece[0]) or pl.escape_regex(piece[0][-1])
        return f"[{'^' * bool(piece[1])}{pl.escape_regex(piece[2]).replace(chr(92) + '-', '-')}]"

    return value.str.contains(
        _valid("(?s)^" + re.sub(r"\[(!?)(.[^]]*)\]|\\?.", translate, pattern, flags=re.S) + "$", pattern)
    )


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
    return _valid("".join(_OPTIONS[option] for option in options) + body, pattern)


def _valid(regex: str, written: str) -> str:
    try:
        pl.Series([""]).str.contains(regex)
    except pl.exceptions.ComputeError as error:
        problem = re.findall(r"error: (.*)", str(error))[-1:] or ["it cannot be compiled"]
        raise DataError(f"Bad regular expression {shown(written)}: {problem[0]}.") from None
    return regex


@kernel("regexp_matches", "regexp_full_match", inline=True, fixed_from=1)
def _matches(call: Call, value: pl.Expr, pattern: str, options: str = "") -> pl.Expr:
    regex = _regex(pattern, options)
    return value.str.contains(regex if call.name == "regexp_matches" else f"^(?:{regex})$")


@kernel("regexp_replace", inline=True, fixed_from=1)
def _replace(call: Call, value: pl.Expr, pattern: str, replacement: str, options: str = "") -> pl.Expr:
    def translate(piece: re.Match[str]) -> str:
        return "$$" if piece[0] == "$" else "\\" if piece[1] == "\\" else f"${{{piece[1]}}}"

    # The group stops Polars from taking a plain pattern, and then the replacement too, literally.
    regex, template = f"(?:{_regex(pattern, options)})", re.sub(r"\\([0-9\\])|\$", translate, replacement)
    return value.str.replace_all(regex, template) if "g" in options else value.str.replace(regex, template)


def _group(number: int) -> int:
    if not 0 <= number <= 9:
        raise DataError(f"The group of a regular expression must be from 0 to 9, not {number}.")
    return number


@kernel("regexp_extract", fixed_from=1)
def _extract(call: Call, value: pl.Expr, pattern: str, group: int = 0, options: str = "") -> pl.Expr:
    return pl.when(value.is_not_null()).then(value.str.extract(_regex(pattern, options), _group(group)).fill_null(""))


@kernel("regexp_extract_all", inline=True, fixed_from=1)
def _extract_all(call: Call, value: pl.Expr, pattern: str, group: int = 0, options: str = "") -> pl.Expr:
    regex = _regex(pattern, options)
    if _group(group) == 0:
        return value.str.extract_all(regex)
    # Each match is rewritten in place, where anchors and word boundaries still see the text around it.
    marked = value.str.replace_all(f"(?:{regex})", f"{_OPEN}${{{group}}}{_CLOSE}")
    return marked.str.extract_all(f"{_OPEN}[^{_CLOSE}]*").list.eval(pl.element().str.slice(1))


@kernel("regexp_split_to_array", inline=True, fixed_from=1)
def _split(call: Call, value: pl.Expr, pattern: str) -> pl.Expr:
    if not pattern:
        return value.str.extract_all("(?s).|^$")
    if pl.Series([""]).str.contains(regex := _regex(pattern)).item():
        raise DataError(f"Cannot split at {shown(pattern)}, which also matches the empty text.")
    return value.str.split(regex, literal=False)


# Noncharacters, which Unicode sets aside for a program's own use.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
