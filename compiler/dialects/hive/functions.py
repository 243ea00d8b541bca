"""Hive's functions: first those that mean what Spark's do, and then those that differ."""

from dataclasses import replace
from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar, text
from sqlmr.compiler.dialects.hive.rules import HIVE
from sqlmr.compiler.dialects.spark import DIALECT as SPARK
from sqlmr.compiler.dialects.spark import arrays, conditionals, dates, maps, numbers
from sqlmr.compiler.dialects.spark.texts import word
from sqlmr.compiler.dialects.table import Rows
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import choose, compare, unless_null
from sqlmr.compiler.functions.lists import make_struct
from sqlmr.compiler.functions.table import constant

_AS_IN_SPARK = """
    & | ~ || abs acos array array_distinct array_except array_intersect array_join array_max array_min array_remove
    array_union ascii asin assert_true atan avg base64 bin bround cbrt ceil ceiling char_length character_length chr
    coalesce collect_list collect_set concat concat_ws conv corr cos count covar_pop covar_samp crc32 cume_dist
    current_database current_date current_timestamp date_add date_format date_sub datediff day dayofmonth dayofweek
    decode degrees dense_rank e encode exp explode factorial find_in_set first_value floor format_number from_unixtime
    from_utc_timestamp get_json_object grouping_id hex hour if ilike initcap inline instr isnotnull isnull json_tuple
    lag last_value lcase lead length levenshtein like ln locate log log10 log2 lower ltrim map map_keys map_values max
    md5 min minute month months_between named_struct negative ntile nvl octet_length percent_rank percentile
    percentile_cont percentile_disc pi posexplode positive pow power printf quarter radians rand rank regexp
    regexp_extract regexp_replace regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy
    regr_syy repeat replace reverse rlike round row_number rtrim second sha sha1 sha2 shiftleft shiftright
    shiftrightunsigned sign sin sort_array soundex space split stack stddev_pop stddev_samp str_to_map substr substring
    substring_index sum tan to_utc_timestamp translate trim ucase unbase64
    unhex upper uuid var_pop var_samp weekofyear width_bucket year
"""
_NAMES = {*_AS_IN_SPARK.split(), "bitwise xor", "trim both", "trim leading", "trim trailing"}

for _ours, _theirs in ((HIVE.functions, SPARK.functions), (HIVE.windows, SPARK.windows)):
    for _entry in {id(entry): entry for entry in _theirs.values()}.values():
        _shared = tuple(name for name in _entry.names if name in _NAMES)
        _ours.update(dict.fromkeys(_shared, replace(_entry, names=_shared, signatures=list(_entry.signatures))))

operators = HIVE.section("Operators")
mathematics = HIVE.section("Numbers")
choices = HIVE.section("Conditional")
texts = HIVE.section("Text")
times = HIVE.section("Dates and times")
collections = HIVE.section("Arrays and structs")
aggregates = HIVE.section("Aggregates", "aggregate")


def _arithmetic(symbol: str, *operands: Scalar) -> Scalar:
    """Among numbers, a text is a DOUBLE."""
    if not any(side.type.is_temporal or side.type == t.INTERVAL for side in operands):
        operands = tuple(HIVE.cast(side, t.DOUBLE) if side.type == t.VARCHAR else side for side in operands)
    return numbers.arithmetic(HIVE, symbol, *operands)


for _symbol in ("+", "-", "*", "/", "%, mod", "//"):
    operators.define(_symbol, "a ANY, b ANY", partial(_arithmetic, _symbol.partition(",")[0]))
for _symbol in ("+", "-"):
    operators.define(_symbol, "x NUMBER | x INTERVAL", partial(SPARK.call, _symbol))
mathematics.define("pmod", "a NUMBER, b NUMBER", partial(numbers.positive_remainder, HIVE))
mathematics.define("sqrt", "x DOUBLE", "CASE WHEN x >= 0 THEN sqrt(x) END")

choices.define("nullif", "value ANY, other ANY", partial(conditionals.null_if, HIVE))
for _name in ("greatest", "least"):
    choices.define(_name, "a T, b T...", partial(lambda name, *values: unless_null(values, call(name, *values)), _name))


@texts("elt", "index INTEGER, choice VARCHAR...")
def _elt(index: Scalar, *items: Scalar) -> Scalar:
    return choose([(call("=", index, number), item) for number, item in enumerate(items, 1)])


@texts("field", "value T, item T...")
def _field(value: Scalar, *items: Scalar) -> Scalar:
    places = [(compare("=", value, item), Literal(number, t.INTEGER)) for number, item in enumerate(items, 1)]
    return choose(places, Literal(0, t.INTEGER))


for _name in ("lpad", "rpad"):
    texts.define(
        _name,
        "text VARCHAR, width INTEGER, fill VARCHAR",
        f"CASE WHEN width >= 0 THEN {_name}(text, width, nullif(fill, '')) END",
    )
texts.define(
    "parse_url",
    "url VARCHAR, piece VARCHAR | url VARCHAR, piece VARCHAR, key VARCHAR",
    partial(SPARK.call, "try_parse_url"),
)


@HIVE.section("Generators", "table")("parse_url_tuple", "url VARCHAR, piece const VARCHAR...")
def _url_tuple(url: Scalar, *pieces: Scalar) -> Scalar:
    """A piece `QUERY:key` is that key's value."""
    written = [str(constant(piece, "The name of a piece").value).split(":", 1) for piece in pieces]
    fields = [SPARK.call("try_parse_url", url, *map(text, words)) for words in written]
    return Rows(call("list_value", make_struct(fields, [f"c{place}" for place in range(len(fields))])))


collections.define("[]", "items LIST, index INTEGER", arrays.item_at)
collections.define("[]", "entries MAP, key ANY", maps.value_of)
collections.define("size", "items LIST | items MAP", "coalesce(cardinality(items)::INTEGER, -1)")
collections.define("array_contains", "items T[], item T", "coalesce(list_contains(items, item), false)")
collections.define(
    "struct", "value ANY...", lambda *values: make_struct(values, [f"col{n + 1}" for n in range(len(values))])
)

# These four give text.
times.define(
    "add_months",
    "day DATE, months INTEGER",
    "if(day = last_day(day), last_day(day + to_months(months)), (day + to_months(months))::DATE)::VARCHAR",
)
times.define("last_day", "day DATE", "last_day(day)::VARCHAR")
times.define("next_day", "day DATE, weekday VARCHAR", lambda *args: cast(dates.next_day(*args), t.VARCHAR))


@times("trunc", "day DATE, period const VARCHAR")
def _truncated(day: Scalar, period: Scalar) -> Scalar:
    unit = {"q": "quarter", "week": ""}.get(word(period) or "", word(period) or "")
    return cast(SPARK.call("trunc", day, text(unit)), t.VARCHAR)


@times("extract", "field const VARCHAR, moment MOMENT | field const VARCHAR, day DATE")
def _extract(field: Scalar, moment: Scalar) -> Scalar:
    return SPARK.call("second", moment) if word(field) == "second" else SPARK.call("extract", field, moment)


times.define("to_date", "stamp VARCHAR | day DATE | moment MOMENT", partial(dates.read, t.DATE, lenient=True))
times.define("unix_timestamp, to_unix_timestamp", dates.UNIX_READING, partial(dates.unix_time, lenient=True))
times.define("unix_timestamp", "", partial(SPARK.call, "unix_timestamp"))

# Without a suffix they are of the population, and not of a sample as in Spark.
aggregates.same("variance", "x DOUBLE", "var_pop")
aggregates.same("stddev, std", "x DOUBLE", "stddev_pop")
HIVE.section("Aggregates").define("grouping", "key ANY", partial(SPARK.call, "grouping_id"))
