"""SQLite's text functions and patterns. They know the case of ASCII letters only."""

import re

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, bigint, text
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.sqlite.rules import DIALECT
from sqlmr.compiler.dialects.standard.building import (
    constant_of,
)
from sqlmr.compiler.dialects.standard.catalog import (
    PATTERNS,
    TEXT,
    adopt,
)
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.strings import join_texts

texts, patterns = DIALECT.section(TEXT), DIALECT.section(PATTERNS)

_UPPER, _LOWER = "'ABCDEFGHIJKLMNOPQRSTUVWXYZ'", "'abcdefghijklmnopqrstuvwxyz'"

adopt(DIALECT, "length; instr = strpos; trim; ltrim; rtrim; ||")
texts.define("upper", "text VARCHAR", f"translate(text, {_LOWER}, {_UPPER})")
texts.define("lower", "text VARCHAR", f"translate(text, {_UPPER}, {_LOWER})")
texts.define(
    "replace",
    "text VARCHAR, part VARCHAR, replacement VARCHAR",
    "if(part = '', text, replace(text, part, replacement))",
)
texts.define("unicode", "text VARCHAR", "ascii(nullif(text, ''))")
texts.define("hex", "text VARCHAR", "coalesce(hex(text), '')")
texts.define(
    "char", "code BIGINT...", lambda *codes: join_texts(*[sql("chr(coalesce(code, 0))", code=code) for code in codes])
)


@texts("substr, substring", "text VARCHAR, start BIGINT, count BIGINT = 2147483647")
def _substr(value: Scalar, start: Scalar, count: Scalar) -> Scalar:
    """A negative count takes the characters before the start, and the position 0 is just before the text."""
    first = sql(
        "if(start < 0, length(s) + start + 1, start) + if(count < 0, count, 0)", s=value, start=start, count=count
    )
    formula = "substring(s, if(a < 1, 1, a), if(a >= 1, n, if(a + n < 1, 0, a + n - 1)))"
    return sql(formula, s=value, a=first, n=call("abs", count))


@texts("printf, format", "template const VARCHAR, value ANY...")
def _printf(template: Scalar, *values: Scalar) -> Scalar:
    """Only %s, and %d and %f with a width and places. NULL is an empty text or 0."""
    parts: list[Scalar] = []
    pending = [*values]
    for found in re.finditer(r"(?s)[^%]+|%%|%(0?)(\d*)(?:\.(\d+))?(.?)", constant_of(template) or ""):
        if found[4] is None:
            parts.append(text(found[0].replace("%%", "%")))
            continue
        if found[4] not in ("s", "d", "f") or not pending or (found[3] and found[4] != "f"):
            raise DIALECT.refusal(f"{found[0]} in printf" if pending else "printf with too few arguments")
        value = DIALECT.cast(pending.pop(0), {"s": t.VARCHAR, "d": t.BIGINT, "f": t.DOUBLE}[found[4]])
        if found[4] == "f":
            value = DIALECT.call("round", value, bigint(int(found[3] or 6)))
        parts.append(call("printf", found[0], call("coalesce", value, "" if found[4] == "s" else 0)))
    return unless_null([template], join_texts(*parts))


_FOLDED = f"translate(text, {_UPPER}, {_LOWER}), translate(pattern, {_UPPER}, {_LOWER})"
patterns.define("like", "text VARCHAR, pattern VARCHAR, escape const VARCHAR = ''", f'like_escape({_FOLDED}, "escape")')


@patterns("glob", "text VARCHAR, pattern const VARCHAR")
def _glob(value: Scalar, pattern: Scalar) -> Scalar:
    def part(found: re.Match[str]) -> str:
        if len(found[0]) > 1:
            return found[0].replace("\\", "\\\\")
        return {"*": ".*", "?": ".", "[": r"[^\s\S]"}.get(found[0], rf"\x{{{ord(found[0]):X}}}")

    regex = re.sub(r"(?s)\[\^?\]?[^]]*\]|.", part, constant_of(pattern) or "")
    return unless_null([pattern], call("regexp_full_match", value, regex, "s"))
