"""MySQL's text functions and patterns. Those that search ignore case and accents, as comparisons do."""

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, bigint, text
from sqlmr.compiler.dialects import java_regexes
from sqlmr.compiler.dialects.formulas import folded, sql
from sqlmr.compiler.dialects.mysql.rules import DIALECT
from sqlmr.compiler.dialects.standard import numbers as exact
from sqlmr.compiler.dialects.standard.building import constant_of, kernel
from sqlmr.compiler.dialects.standard.catalog import PATTERNS, TEXT, adopt, equal
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.conditionals import choose, unless_null
from sqlmr.compiler.functions.strings import join_texts

texts, patterns = DIALECT.section(TEXT), DIALECT.section(PATTERNS)


def _key(name: str) -> str:
    return f"lower(strip_accents({name}))"


adopt(DIALECT, "upper, ucase; lower, lcase; reverse; repeat; replace; md5")
adopt(DIALECT, "char_length, character_length = length; length, octet_length = octet_length")
texts.same("sha1, sha", "text VARCHAR")
texts.define("concat", "value VARCHAR...", join_texts)
texts.same("concat_ws", "separator VARCHAR, value VARCHAR...")
for _name in ("left", "right"):
    texts.define(_name, "text VARCHAR, count BIGINT", f"{_name}(text, if(count < 0, 0, count))")
for _name in ("lpad", "rpad"):
    texts.define(
        _name,
        "text VARCHAR, width BIGINT, fill VARCHAR",
        f"CASE WHEN width >= 0 THEN {_name}(text, width, if(fill = '' AND width > length(text), NULL, fill)) END",
    )
for _name in ("ltrim", "rtrim", "trim"):
    texts.define(_name, "text VARCHAR", f"{_name}(text, ' ')")
for _side, _pattern in (
    ("both", "'^' || run || '|' || run || '$'"),
    ("leading", "'^' || run"),
    ("trailing", "run || '$'"),
):
    _regex = _pattern.replace("run", "('(?:' || regexp_escape(part) || ')*')")
    texts.define(f"trim {_side}", "text VARCHAR, part VARCHAR = ' '", f"regexp_replace(text, {_regex}, '', 'g')")
texts.define("space", "count BIGINT", "repeat(' ', count)")
texts.define("ascii", "text VARCHAR", "('0x0' || left(hex(text), 2))::BIGINT")
texts.define(
    "substring, substr, mid",
    "text VARCHAR, start BIGINT, count BIGINT = 2147483647",
    "substring(text, start, if(start = 0 OR -start > length(text) OR count < 0, 0 * count, count))",
)
texts.define("instr", "text VARCHAR, part VARCHAR", f"strpos({_key('text')}, {_key('part')})")
texts.define("position", "part VARCHAR, text VARCHAR", f"strpos({_key('text')}, {_key('part')})")
_FOUND = f"strpos({_key('substring(text, start)')}, {_key('part')})"
texts.define(
    "locate",
    "part VARCHAR, text VARCHAR, start BIGINT = 1",
    f"if(start < 1 OR start > length(text) + 1 OR {_FOUND} = 0, 0 * {_FOUND}, {_FOUND} + start - 1)",
)
texts.define(
    "substring_index",
    "text VARCHAR, separator VARCHAR, count BIGINT",
    "if(coalesce(separator, '') = '' OR count = 0, left(text || separator, 0 * count), array_to_string("
    "list_slice(string_split(text, separator), if(count > 0, 1, count), if(count > 0, count, -1)), separator))",
)
texts.define(
    "strcmp", "a VARCHAR, b VARCHAR", f"({_key('a')} > {_key('b')})::BIGINT - ({_key('a')} < {_key('b')})::BIGINT"
)
texts.define(
    "find_in_set",
    "part VARCHAR, items VARCHAR",
    f"0 * length(part || items) + coalesce(list_position(string_split(nullif({_key('items')}, ''), ','),"
    f" {_key('part')}), 0)",
)


@texts("field", "value ANY, other ANY...")
def _field(value: Scalar, *others: Scalar) -> Scalar:
    return choose([(equal(DIALECT, value, other), bigint(n)) for n, other in enumerate(others, 1)], bigint(0))


texts.define(
    "elt",
    "place BIGINT, value VARCHAR...",
    lambda place, *values: sql(
        "items[CASE WHEN place > 0 THEN place END]", items=call("list_value", *values), place=place
    ),
)


@texts("format", "x NUMBER, places const BIGINT")
def _format(value: Scalar, places: Scalar) -> Scalar:
    """With a comma between thousands."""
    count = min(max(constant_of(places) or 0, 0), 30)
    number = DIALECT.call("round", value, bigint(count))
    number = (
        kernel("float_digits", t.decimal(38, count), number, 17)
        if number.type.is_float
        else exact.at_scale(number, count)
    )
    spelling = DIALECT.cast(number, t.VARCHAR)
    whole = r"reverse(regexp_replace(reverse(regexp_extract(s, '\d+')), '(\d{3})\B', '\1,', 'g'))"
    return unless_null([places], sql(rf"regexp_extract(s, '-?') || {whole} || regexp_extract(s, '[.]\d+')", s=spelling))


patterns.define(
    "like",
    r"text VARCHAR, pattern VARCHAR, escape const VARCHAR = '\'",
    f'like_escape({_key("text")}, {_key("pattern")}, "escape")',
)


def _ignoring_case(pattern: Scalar) -> Scalar:
    if "[:" in (constant_of(pattern) or ""):
        raise DIALECT.refusal("A class such as [:alpha:] in a regular expression", r" Write \p{L} or a range.")
    return folded(join_texts(text("(?iu)"), pattern))


@patterns("regexp_like", "text VARCHAR, pattern const VARCHAR")
@patterns("rlike", "text VARCHAR, pattern const VARCHAR")
def _matches(value: Scalar, pattern: Scalar) -> Scalar:
    return java_regexes.matches(value, _ignoring_case(pattern))


@patterns("regexp_replace", "text VARCHAR, pattern const VARCHAR, replacement VARCHAR")
def _replace(value: Scalar, pattern: Scalar, replacement: Scalar) -> Scalar:
    return java_regexes.replace(value, _ignoring_case(pattern), replacement)
