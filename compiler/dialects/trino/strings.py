"""Trino's text functions and patterns."""

from functools import partial

from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.dialects import java_regexes
from sqlmr.compiler.dialects.standard.building import (
    constant_of,
    define,
)
from sqlmr.compiler.dialects.standard.catalog import (
    PATTERNS,
    TEXT,
    adopt,
)
from sqlmr.compiler.dialects.trino.rules import DIALECT
from sqlmr.compiler.functions.strings import join_texts
from sqlmr.compiler.functions.table import Build
from sqlmr.errors import BindError

texts, patterns = DIALECT.section(TEXT), DIALECT.section(PATTERNS)

adopt(DIALECT, "upper; lower; length; reverse; strpos; position; starts_with; chr; translate; ||; like")
texts.define("concat", "a VARCHAR, b VARCHAR...", join_texts)
texts.same("concat_ws", "separator VARCHAR, value VARCHAR...")
texts.same("levenshtein_distance", "a VARCHAR, b VARCHAR", "levenshtein")
define(texts, "codepoint", "letter VARCHAR", "ascii(letter)", "length(letter) <> 1", "it takes one character")
for _names, _own in (("trim, trim both", "trim"), ("ltrim, trim leading", "ltrim"), ("rtrim, trim trailing", "rtrim")):
    for _name in _names.split(", "):
        texts.define(_name, "text VARCHAR", f"{_own}(text, ' ' || chr(9) || chr(10) || chr(11) || chr(12) || chr(13))")
        texts.same(_name, "text VARCHAR, characters VARCHAR", _own)
for _name in ("lpad", "rpad"):
    define(
        texts,
        _name,
        "text VARCHAR, width BIGINT, fill VARCHAR",
        f"{_name}(text, width, fill)",
        "width < 0 OR fill = ''",
        "the width is negative, or the fill is empty",
    )
texts.define(
    "substring, substr",
    "text VARCHAR, start BIGINT, count BIGINT = 2147483647",
    "substring(text, start, if(start = 0 OR -start > length(text) OR count < 0, 0 * count, count))",
)
texts.define(
    "replace",
    "text VARCHAR, part VARCHAR, replacement VARCHAR = ''",
    "if(part = '', replacement || if(text = '', '', array_to_string(string_split(text, ''),"
    " replacement) || replacement),"
    " replace(text, part, replacement))",
)
define(
    texts,
    "split",
    "text VARCHAR, separator VARCHAR",
    "CASE WHEN separator IS NOT NULL THEN string_split(text, separator) END",
    "separator = ''",
    "the separator is empty",
)
define(
    texts,
    "split_part",
    "text VARCHAR, separator VARCHAR, place BIGINT",
    "string_split(if(separator = '', nullif(text, ''), text), separator)[place]",
    "place < 1",
    "fields count from 1",
)

_MATCH = "text VARCHAR, pattern const VARCHAR"


def _of_group(build: Build, value: Scalar, pattern: Scalar, group: Scalar) -> Scalar:
    if (constant_of(group) or 0) < 0:
        raise BindError("The groups of a regular expression count from 0.")
    return build(value, pattern, group)


patterns.define("regexp_like", _MATCH, java_regexes.matches)
patterns.define("regexp_extract", f"{_MATCH}, part const BIGINT = 0", partial(_of_group, java_regexes.extract))
patterns.define("regexp_extract_all", f"{_MATCH}, part const BIGINT = 0", partial(_of_group, java_regexes.extract_all))
patterns.define("regexp_replace", f"{_MATCH}, replacement VARCHAR = ''", java_regexes.replace)
