"""Snowflake's text functions and patterns."""

from sqlmr.compiler.dialects.snowflake.rules import DIALECT
from sqlmr.compiler.dialects.standard.catalog import PATTERNS, TEXT, adopt
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.strings import join_texts

texts, patterns = DIALECT.section(TEXT), DIALECT.section(PATTERNS)

adopt(DIALECT, "lower; length, len; reverse; replace; contains; startswith = starts_with; endswith = ends_with; md5")
adopt(DIALECT, "trim; ltrim; rtrim; lpad; rpad; repeat; translate; position, charindex; ||; like; ilike")
texts.define("upper", "text VARCHAR", "upper(replace(text, 'ß', 'SS'))")
texts.define("concat", "value VARCHAR...", join_texts)
texts.define(
    "concat_ws", "separator VARCHAR, value VARCHAR...", lambda *args: unless_null(args, call("concat_ws", *args))
)
for _name in ("left", "right"):
    texts.define(_name, "text VARCHAR, count BIGINT", f"{_name}(text, if(count < 0, 0, count))")
texts.define(
    "substr, substring",
    "text VARCHAR, start BIGINT, count BIGINT = 2147483647",
    "substring(text, if(start = 0, 1, start), if(-start > length(text) OR count < 0, 0 * count, count))",
)
texts.define(
    "split_part",
    "text VARCHAR, separator VARCHAR, place BIGINT",
    "if(separator = '' AND place IS NOT NULL, left(text, if(abs(place) <= 1, length(text), 0)),"
    " split_part(text, separator, if(place = 0, 1, place)))",
)
patterns.same("rlike, regexp_like", "text VARCHAR, pattern VARCHAR", "regexp_full_match")
