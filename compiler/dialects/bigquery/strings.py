"""BigQuery's text functions, and its regular expressions, which are RE2's as ours are."""

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.dialects.bigquery.rules import DIALECT
from sqlmr.compiler.dialects.standard.building import constant_of, define, strict
from sqlmr.compiler.dialects.standard.catalog import PATTERNS, TEXT, adopt
from sqlmr.compiler.functions import call, regexes
from sqlmr.compiler.functions.strings import join_texts
from sqlmr.errors import BindError

texts, patterns = DIALECT.section(TEXT), DIALECT.section(PATTERNS)

adopt(DIALECT, "lower; length, char_length, character_length; byte_length, octet_length = octet_length; reverse")
adopt(DIALECT, "strpos, instr; starts_with; ends_with; replace; ||")
texts.define("upper", "text VARCHAR", "upper(replace(text, 'ß', 'SS'))")
texts.define("concat", "value VARCHAR...", join_texts)
texts.define("to_hex", "bytes BLOB", "lower(hex(bytes))")
for _name in ("md5", "sha1", "sha256"):
    texts.define(_name, "text VARCHAR", f"unhex({_name}(text))")
for _name in ("trim", "ltrim", "rtrim"):
    _ends = {"trim": "^{0}|{0}$", "ltrim": "^{0}", "rtrim": "{0}$"}[_name].format(r"[\s\v\pZ\x85]+")
    texts.define(_name, "text VARCHAR", f"regexp_replace(text, '{_ends}', '', 'g')")
    texts.same(_name, "text VARCHAR, characters VARCHAR")
for _name in ("left", "right", "repeat"):
    define(texts, _name, "text VARCHAR, count BIGINT", f"{_name}(text, count)", "count < 0", "the count is negative")
for _name in ("lpad", "rpad"):
    define(
        texts,
        _name,
        "text VARCHAR, width BIGINT, fill VARCHAR = ' '",
        f"{_name}(text, width, fill)",
        "width < 0 OR fill = ''",
        "the width is negative, or the fill is empty",
    )
define(
    texts,
    "substr, substring",
    "text VARCHAR, start BIGINT, count BIGINT = 2147483647",
    "substring(text, if(start = 0 OR -start > length(text), 1, start), count)",
    "count < 0",
    "the length is negative",
)
texts.define(
    "split",
    "text VARCHAR, separator VARCHAR = ','",
    "CASE WHEN separator IS NOT NULL THEN if(text = '', [''], string_split(text, separator)) END",
)
patterns.define("like", "text VARCHAR, pattern VARCHAR", r"like_escape(text, pattern, '\')")
patterns.same("regexp_contains", "text VARCHAR, pattern VARCHAR", "regexp_matches")
patterns.define(
    "regexp_replace",
    "text VARCHAR, pattern VARCHAR, replacement VARCHAR",
    "regexp_replace(text, pattern, replacement, 'g')",
)


def _all_matches(value: Scalar, pattern: Scalar) -> Scalar:
    if (groups := regexes.parse(constant_of(pattern)).groups) > 1:
        raise BindError("A regular expression to extract by can have at most one group.")
    return call("regexp_extract_all", value, pattern, groups)


_MATCH = "text VARCHAR, pattern const VARCHAR"
patterns.define("regexp_extract_all", _MATCH, strict(t.list_of(t.VARCHAR), _all_matches))
patterns.define(
    "regexp_extract, regexp_substr",
    _MATCH,
    strict(t.VARCHAR, lambda *args: call("list_extract", _all_matches(*args), 1)),
)
