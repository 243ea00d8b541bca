"""The calls that functions.py times.

They come from the function table: each overload once with columns for all its arguments, and once with constants for
all but the first. Where a signature does not say what is sensible, the arguments or the whole calls are written here.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlmr.compiler.functions import FUNCTIONS
from sqlmr.compiler.functions.table import Overload
from sqlmr.compiler.functions.vectors import MEASURES

# Values are SQL over the row's number, for which # stands.
SMALL = "(# % 12 + 1)"
URL = "'https://www.site' || # % 997 || '.example/Item/' || # * 7919 % 1000003 || '?ref=mail&page=' || # % 12"
MOMENT = "make_timestamp(1500000000000000 + # * 7919 % 1000003 * 200000017)"
WORDS = "['red' || # % 7, 'green' || # % 1000, 'blue', 'grey' || # % 3]"
PERSON = "struct_pack(name := 'user' || # % 9973, age := # % 80)"

# For each type, the value of a first argument and that of a later one.
VALUES = {
    "BOOLEAN": ("# % 3 = 0", "# % 5 = 0"),
    "INTEGER": ("# * 7919 % 1000003", SMALL),
    "BIGINT": ("# * 7919 % 1000003", SMALL),
    "HUGEINT": ("# * 7919 % 1000003", SMALL),
    "DECIMAL(15,2)": ("# * 7919 % 1000003 * 0.01", f"{SMALL} * 0.25"),
    "FLOAT": ("# * 7919 % 1000003 / 1000", f"{SMALL} / 4"),
    "DOUBLE": ("(# * 7919 % 1000003 + 1) / 1000", f"{SMALL} / 4 + 1"),
    "VARCHAR": (URL, "(# % 9973)::VARCHAR"),
    "BLOB": (f"encode({URL})", "encode((# % 9973)::VARCHAR)"),
    "DATE": (MOMENT, "DATE '2015-01-01' + (# % 500)::INTEGER"),
    "TIME": (MOMENT, "make_time(# % 24, # % 60, 0)"),
    "TIMETZ": (MOMENT, "make_time(# % 24, # % 60, 0)"),
    "TIMESTAMP_S": (MOMENT, "make_timestamp(1400000000000000 + # * 1000000)"),
    "TIMESTAMP": (MOMENT, "make_timestamp(1400000000000000 + # * 1000000)"),
    "TIMESTAMPTZ": (MOMENT, "make_timestamp(1400000000000000 + # * 1000000)"),
    "TIMESTAMP_NS": (MOMENT, "make_timestamp(1400000000000000 + # * 1000000)"),
    "TIMESTAMPTZ_NS": (MOMENT, "make_timestamp(1400000000000000 + # * 1000000)"),
    "INTERVAL": (f"to_months({SMALL}::INTEGER) + to_seconds(# % 99991)", f"to_months({SMALL}::INTEGER)"),
    "BIGINT[]": ("[# % 7, # % 1000, 5, # % 3]", f"[{SMALL}, 5]"),
    "DOUBLE[]": ("[# % 7, # % 1000, 5, # % 3]", f"[{SMALL}, 5, 1, 2]"),
    "STRUCT(a BIGINT, b VARCHAR)": (f"row(#, {URL})",) * 2,
    "VARCHAR[]": (WORDS, "['red' || # % 5, 'blue']"),
}
CAST_TO_EACH_OTHER = tuple(VALUES)
# Each of these is cast to and from a few types of its own family, and text.
NUMBERS = ("TINYINT", "SMALLINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT", "UHUGEINT", "DECIMAL(38,10)")
RELATIVES = dict.fromkeys(NUMBERS, ("BIGINT", "DECIMAL(15,2)", "DOUBLE")) | {"TIMESTAMP_MS": ("TIMESTAMP", "DATE")}
MAP, LEVEL = "MAP(VARCHAR, BIGINT)", "ENUM('low', 'mid', 'high')"
VALUES |= {
    MAP: (f"map({WORDS}, [#, 1, 2, 3])", "map(['blue', 'pink'], [#, 5])"),
    LEVEL: ("['low', 'mid', 'high'][# % 3 + 1]", "'high'"),
    "JSON": (f"to_json(struct_pack(id := #, url := {URL}, who := {PERSON}, words := {WORDS}))", f"to_json({PERSON})"),
    "UUID": ("'0196b9b212b07' || md5(#::VARCHAR)[:19]",) * 2,
    "UHUGEINT": ("# * 7919 % 1000003 + 12", SMALL),
    "DOUBLE[3]": ("[# % 7, # % 1000, 5]", f"[{SMALL}, 5, 1]"),
    "FLOAT[]": VALUES["DOUBLE[]"],
}
# The types that each family of the table's signatures is tried with.
FAMILIES = {
    "ANY": ("BIGINT", "VARCHAR"),
    "NUMBER": ("BIGINT", "DECIMAL(15,2)", "DOUBLE"),
    "INT": ("BIGINT",),
    "EXACT": ("DECIMAL(15,2)",),
    "MAP": (MAP,),
    "ENUM": (LEVEL,),
    "LIST": ("BIGINT[]", "VARCHAR[]"),
    "MOMENT": ("TIMESTAMP", "TIMESTAMPTZ"),
    "T": ("BIGINT", "VARCHAR"),
    "T[]": ("BIGINT[]", "VARCHAR[]"),
}
REGEX = "'[a-z]+/(' || # % 997 || '\\d*)'"
# The arguments that must mean something, by function and position. The first entry that matches is taken.
MEANINGFUL: dict[str, dict[int, str]] = {
    "not_i?like_escape|i?like": {1: "'%Item/' || # % 9973 || '_%page%'", 2: "'!'"},
    "glob": {1: "'*Item/' || # % 9973 || '?*'"},
    "regexp_replace": {1: REGEX, 2: "'<\\1>'", 3: "'g'"},
    "regexp_extract.*": {1: REGEX, 2: "# % 2", 3: "'i'"},
    "regexp_.*": {1: REGEX, 2: "'i'"},
    "string_split|split_part": {1: "substring('/.=', # % 3 + 1, 1)"},
    "replace": {2: "'<' || # % 7"},  # DuckDB skips a replacement that is the text sought
    "[lr]pad": {1: "# % 12 + 60"},
    "l?r?trim": {1: "'hpst' || # % 9973"},
    "unhex": {0: "md5(#::VARCHAR)"},
    "from_base64": {0: f"base64(encode({URL}))"},
    "unbin": {0: "bin(# * 7919 % 1000003)"},
    "url_decode": {0: f"url_encode({URL})"},
    "decode": {1: "'replace'"},
    "to_base": {1: "# % 35 + 2"},
    "jaro.*": {2: "0.4"},
    "factorial|binom": {0: "# % 30"},
    "l?gamma": {0: "# % 1000 / 10 + 1"},
    "hamming": {0: "md5(#::VARCHAR)", 1: "md5((# + 1)::VARCHAR)"},
    "bar": {1: "0", 2: "1000", 3: "20"},
    "parse_formatted_bytes": {0: "# % 9973 || ' MiB'"},
    "chr": {0: "# % 500 + 32"},
    "asin|acos|atanh": {0: "# % 1000 / 1001"},
    "acosh|to_.*s|to_millennia|range|generate_series": {0: SMALL},
    "make_timestamptz": {0: "# % 50 + 1980", 6: "'Europe/Paris'"},
    "error": {0: "NULL"},
}
OF_NUMBERS = """sum avg median product bit_and bit_or bit_xor kurtosis kurtosis_pop mad sem skewness stddev_pop
    stddev_samp var_pop var_samp"""
# Calls written out, where a signature alone does not say what is sensible. Each {TYPE} is a column.
WRITTEN = {
    "date_part": [
        f"date_part('{part}', {{{kind}}})" for part in ("month", "epoch") for kind in ("TIMESTAMP", "INTERVAL")
    ],
    "date_trunc": [
        *[f"date_trunc('{unit}', {{TIMESTAMP}})" for unit in ("decade", "month", "week", "day", "hour")],
        "date_trunc('hour', {INTERVAL})",
        "date_trunc(['year', 'day', 'hour'][{BIGINT} % 3 + 1], {TIMESTAMPTZ})",
    ],
    "date": ["date({TEXT OF DATE})", "date({TIMESTAMP})"],
    "date_diff": [f"date_diff('{unit}', {{TIMESTAMP}}, {{TIMESTAMP}})" for unit in ("month", "day", "second")],
    "date_sub": [f"date_sub('{unit}', {{TIMESTAMP}}, {{TIMESTAMP}})" for unit in ("month", "day")],
    "time_bucket": [
        *[f"time_bucket(INTERVAL '{width}', {{TIMESTAMP}})" for width in ("2 months", "15 minutes")],
        *[f"time_bucket(INTERVAL '2 days', {{{kind}}})" for kind in ("DATE", "TIME")],
        "time_bucket(INTERVAL '2 days', {TIMESTAMPTZ}, 'America/New_York')",
    ],
    "timezone": [
        *[f"timezone('America/New_York', {{{kind}}})" for kind in ("TIMESTAMP", "TIMESTAMPTZ", "TIMETZ")],
        "timezone(['Asia/Tokyo', 'CET', 'America/Denver'][{BIGINT} % 3 + 1], {TIMESTAMPTZ})",
        "timezone({TIMESTAMPTZ})",
    ],
    "current_setting": ["current_setting('TimeZone') || {VARCHAR}"],
    "make_date": ["make_date({BIGINT} % 50 + 1980, {BIGINT}, {BIGINT})", "make_date({INTEGER})"],
    "strftime": [f"strftime({{TIMESTAMP}}, '{form}')" for form in ("%Y-%m", "%d/%m/%Y %H:%M:%S", "%a %-d %B, %I %p")],
    "strptime": ["strptime({TEXT OF DATE}, '%Y-%m-%d')", "strptime({TEXT OF TIME}[:8], '%H:%M:%S')"],
    "try_strptime": ["try_strptime({TEXT OF TIMESTAMP}, '%Y-%m-%d %H:%M:%S.%f')", "try_strptime({VARCHAR}, '%Y')"],
    "printf": [
        *[f"printf('%{form}', {{BIGINT}})" for form in ("d", "08d", ",d", "x")],
        *[f"printf('%{form}', {{DOUBLE}})" for form in (".2f", "10.3f", "e", "g")],
        "printf('%s: %-70s', {VARCHAR}, {VARCHAR})",
        "printf(['%d', '<%5d>', '%x%%'][{BIGINT} % 3 + 1], {BIGINT})",
        "printf({VARCHAR} || ': %d', {BIGINT})",
    ],
    "format": [
        *[f"format('{{{form}}}', {{DOUBLE}})" for form in ("", ":.2f", ":.3")],
        "format('{} of {:>10}', {VARCHAR}, {BIGINT})",
    ],
    "round": ["round({DOUBLE})", "round({DOUBLE}, 2)", "round({DOUBLE}, {INTEGER})", "round({DECIMAL(15,2)}, 1)"],
    "trunc": ["trunc({DOUBLE})", "trunc({DOUBLE}, 2)", "trunc({DECIMAL(15,2)})"],
    "make_time": ["make_time({BIGINT} % 24, {BIGINT}, {DOUBLE})"],
    "make_timestamp": ["make_timestamp({BIGINT})", "make_timestamp({BIGINT} % 50 + 1980, {BIGINT}, 3, 4, 5, 6)"],
    "range": ["range({BIGINT} % 9)", "range({TIMESTAMP}::DATE, {TIMESTAMPTZ}::DATE + 3, INTERVAL 1 DAY)"],
    "generate_series": ["generate_series({BIGINT} % 9, {BIGINT})"],
    "array_to_string": ["array_to_string({BIGINT[]}, ', ')", "array_to_string({VARCHAR[]}, ', ')"],
    "if": ["if({BOOLEAN}, {VARCHAR}, {VARCHAR})", "if({BOOLEAN}, {BIGINT}, 0)"],
    "whole_part": ["whole_part({DOUBLE})"],
    "struct_pack": ["struct_pack(a := {BIGINT}, b := {VARCHAR})"],
    "struct_extract": ["struct_extract(if({BOOLEAN}, struct_pack(a := {BIGINT}), NULL), 'a')"],
    "flatten": ["flatten([{BIGINT[]}, {BIGINT[]}])"],
    "list_transform": [
        "list_transform({VARCHAR[]}, lambda x: length(x))",
        "list_transform({BIGINT[]}, lambda x, n: x * n + {BIGINT})",
    ],
    "list_filter": [
        "list_filter({VARCHAR[]}, lambda x: x > 'c')",
        "list_filter({BIGINT[]}, lambda x: x > {BIGINT})",
    ],
    "list_aggregate": ["list_aggregate({BIGINT[]}, 'stddev')", "list_aggregate({VARCHAR[]}, 'string_agg', '|')"],
    "list_sort": ["list_sort({BIGINT[]})", "list_sort({VARCHAR[]}, 'DESC')"],
    "list_grade_up": ["list_grade_up({BIGINT[]})"],
    "list_reduce": ["list_reduce({BIGINT[]}, lambda a, b: a + b)", "list_reduce({VARCHAR[]}, lambda a, b: a || b, '')"],
    "invoke": ["invoke(lambda x: x + 1, {BIGINT})"],
    "list_where": ["list_where({BIGINT[]}, [true, false, true])", "list_where({VARCHAR[]}, [true, false, true])"],
    "list_resize": ["list_resize({BIGINT[]}, {BIGINT})", "list_resize({VARCHAR[]}, 6, 'x')"],
    "list_zip": ["list_zip({BIGINT[]}, {VARCHAR[]})"],
    "array_length": ["array_length({BIGINT[]})", "array_length({BIGINT[]}, 1)"],
    **{
        f"list_{name}": [f"list_{name}({{DOUBLE[]}}, {{DOUBLE[]}})"]
        for name in ("distance", "cosine_similarity", "cosine_distance", "inner_product", "negative_inner_product")
    },
    **{f"struct_{name}": [f"struct_{name}({{STRUCT(a BIGINT, b VARCHAR)}})"] for name in ("keys", "values")},
    **{
        f"struct_{name}": [f"struct_{name}({{STRUCT(a BIGINT, b VARCHAR)}}, c := {{BIGINT}})"]
        for name in ("insert", "update")
    },
    **{f"struct_{name}": [f"struct_{name}(({{BIGINT}}, {{BIGINT}}), 5)"] for name in ("contains", "position")},
    "struct_concat": ["struct_concat({STRUCT(a BIGINT, b VARCHAR)}, struct_pack(c := {BIGINT}))"],
    "struct_extract_at": ["struct_extract_at({STRUCT(a BIGINT, b VARCHAR)}, 1)"],
    **{name: [f"{name}({{VARCHAR}})"] for name in ("parse_path", "parse_dirname", "parse_dirpath")},
    "parse_filename": ["parse_filename({VARCHAR})", "parse_filename({VARCHAR}, true, 'forward_slash')"],
    "regexp_extract": [
        "regexp_extract({VARCHAR}, 'site' || {BIGINT} || '[0-9]*')",
        "regexp_extract({VARCHAR}, 'SITE([0-9]+)', 1, 'i')",
        "regexp_extract({VARCHAR}, '([a-z]+)=([a-z]+)', ['key', 'value'])",
    ],
    "regexp_extract_all": [
        "regexp_extract_all({VARCHAR}, 'site' || {BIGINT} || '[0-9]*')",
        *[
            f"regexp_extract_all({{VARCHAR}}, {rest})"
            for rest in ("'[0-9]+'", "'[0-9]*'", "'([a-z]+)=', 1", "'\\b([a-z]+)=', ['key']")
        ],
    ],
    "equi_width_bins": ["equi_width_bins(0, {BIGINT} % 100, 5, true)"],
    "round_even": ["round_even({DOUBLE}, 2)", "round_even({DECIMAL(15,2)}, 1)", "round_even({BIGINT}, -1)"],
    "map": ["map({VARCHAR[]}, list_concat({BIGINT[]}, {BIGINT[]}))", "map(['a', 'b'], [{BIGINT}, 1])"],
    "map_from_entries": ["map_from_entries([('a', {BIGINT}), ('b', 1)])"],
    **{
        name: [f"{name}({{{MAP}}}, 'blue')", f"{name}({{{MAP}}}, 'red' || {{BIGINT}})"]
        for name in ("map_extract", "map_extract_value", "map_contains")
    },
    "map_contains_value": [f"map_contains_value({{{MAP}}}, {{BIGINT}})"],
    "map_contains_entry": [f"map_contains_entry({{{MAP}}}, 'blue', {{BIGINT}})"],
    "switch": ["switch({BIGINT} % 4, map([0, 1, 2], ['a', 'b', 'c']), 'd')"],
    "enum_range_boundary": [f"enum_range_boundary({{{LEVEL}}}, {{{LEVEL}}})"],
    **{
        f"array_{name}": [f"array_{name}({{DOUBLE[3]}}, {{DOUBLE[3]}})"]
        for name in (*[names[0] for names in MEASURES], "cross_product")
    },
    "list_reverse_sort": ["list_reverse_sort({BIGINT[]})"],
    **{f"list_{name}": [f"list_{name}({{BIGINT[]}})"] for name in OF_NUMBERS.split()},
    **{f"list_bool_{name}": [f"list_bool_{name}([{{BOOLEAN}}, {{BOOLEAN}}])"] for name in ("and", "or")},
    "json_extract": [
        *[f"json_extract({{JSON}}, '{path}')" for path in ("who", "$.words[1]", "$.words[*]", "$..age")],
        "json_extract({JSON}, if({BOOLEAN}, 'id', 'url'))",
    ],
    **{
        f"json_{name}": [f"json_{name}({{JSON}}, '$.who.age')"]
        for name in ("extract_string", "value", "exists", "type", "remove")
    },
    **{f"json_{name}": [f"json_{name}({{JSON}}, '$.who.age', {{JSON}})"] for name in ("set", "insert", "replace")},
    **{
        f"json_{name}": [f"""json_{name}({{JSON}}, '{{"id": "BIGINT", "who": {{"age": "INTEGER"}}}}')"""]
        for name in ("transform", "transform_strict")
    },
    "json_keys": ["json_keys({JSON})"],
    "json_array_length": ["json_array_length({JSON}, 'words')"],
    "json_valid": ["json_valid({TEXT OF JSON})", "json_valid({VARCHAR})"],
    "json_object": ["json_object('n', {BIGINT}, 'text', {VARCHAR})"],
    "json_group_object": [f"json_group_object(coalesce({{{kind}}}, '0'), {{{kind}}})" for kind in FAMILIES["ANY"]],
    "array_to_json": ["array_to_json({VARCHAR[]})"],
    **{
        name: [f"{name}({{{kind}}}{rest})" for kind in ("DOUBLE", "VARCHAR") for rest in ("", ", 3")]
        for name in ("min", "max")
    },
    **{
        f"arg_{end}{nulls}": [f"arg_{end}{nulls}({{VARCHAR}}, {{TIMESTAMPTZ}}{rest})" for rest in ("", ", 3")]
        for end in ("min", "max")
        for nulls in ("", "_nulls_last")
    },
    **{name: [f"{name}({{DOUBLE}}, 0.9)"] for name in ("approx_quantile", "reservoir_quantile")},
    "quantile_cont": [f"quantile_cont({{{kind}}}, [0.5, 0.9])" for kind in ("DOUBLE", "TIMESTAMP", "INTERVAL")],
    "quantile_disc": [f"quantile_disc({{{kind}}}, 0.9)" for kind in ("BIGINT", "VARCHAR")],
    "string_agg": ["string_agg({VARCHAR}, ', ')", "string_agg({BIGINT}, '>' ORDER BY {TIMESTAMP})"],
    "approx_top_k": ["approx_top_k({BIGINT} % 97, 3)"],
    "histogram": ["histogram({BIGINT} % 97)", "histogram({DOUBLE}, [1, 10, 100, 500])"],
    "histogram_exact": ["histogram_exact({BIGINT} % 97, [1, 10, 50])"],
    "row_to_json": ["row_to_json({STRUCT(a BIGINT, b VARCHAR)})"],
}
MOMENTS = ("DATE", "TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMPTZ_NS")
# Calls of the overloads that those above leave out.
OTHER_OVERLOADS = {
    "round": ["round({DECIMAL(15,2)})", "round({FLOAT})", "round({FLOAT}, 2)"],
    "trunc": ["trunc({DECIMAL(15,2)}, 1)", "trunc({FLOAT})", "trunc({FLOAT}, 2)", "trunc({UHUGEINT})"],
    "round_even": ["round_even({FLOAT}, 2)"],
    "timezone": [
        *[f"timezone('America/New_York', {{{kind}}})" for kind in ("TIMESTAMP_NS", "TIMESTAMPTZ_NS")],
        *[f"timezone({{{kind}}})" for kind in ("DATE", "TIMESTAMP_NS", "TIMESTAMPTZ_NS", "TIME", "TIMETZ")],
        "timezone(INTERVAL 2 HOUR, {TIMETZ})",
    ],
    "date_part": [
        *[f"date_part('minute', {{{kind}}})" for kind in (*MOMENTS, "TIME", "TIMETZ")],
        *[f"date_part(['hour', 'minute'], {{{kind}}})" for kind in (*MOMENTS, "TIME", "TIMETZ", "INTERVAL")],
    ],
    "date_trunc": ["date_trunc('day', {TIMESTAMPTZ_NS})"],
    "date_diff": [f"date_diff('hour', {{{kind}}}, {{{kind}}})" for kind in ("TIME", "DATE", "TIMESTAMPTZ_NS")],
    "date_sub": ["date_sub('hour', {TIME}, {TIME})"],
    "time_bucket": [
        *[f"time_bucket(INTERVAL '2 days', {{{kind}}}, {{{kind}}})" for kind in ("DATE", "TIMESTAMP", "TIME")],
        *[f"time_bucket(INTERVAL '2 days', {{{kind}}}, INTERVAL 1 DAY)" for kind in (*MOMENTS, "TIME")],
        "time_bucket(INTERVAL '2 days', {DATE}, 'America/New_York')",
        "time_bucket(INTERVAL '2 days', {TIMESTAMPTZ_NS})",
    ],
    "strftime": [call for kind in MOMENTS for call in (f"strftime({{{kind}}}, '%x')", f"strftime('%x', {{{kind}}})")],
    **{name: [f"{name}({{TEXT OF DATE}}, ['%d/%m/%Y', '%Y-%m-%d'])"] for name in ("strptime", "try_strptime")},
    "range": ["range({BIGINT} % 9, {BIGINT})", "range({BIGINT} % 9, {BIGINT}, 2)"],
    "generate_series": [
        "generate_series({BIGINT} % 9)",
        "generate_series({BIGINT} % 9, {BIGINT}, 2)",
        "generate_series({TIMESTAMP}::DATE, {TIMESTAMPTZ}::DATE + 3, INTERVAL 1 DAY)",
    ],
    "list_sort": ["list_sort({BIGINT[]}, 'DESC', 'NULLS FIRST')"],
    "list_grade_up": ["list_grade_up({BIGINT[]}, 'DESC')", "list_grade_up({VARCHAR[]}, 'DESC', 'NULLS FIRST')"],
    "list_reverse_sort": ["list_reverse_sort({VARCHAR[]}, 'NULLS FIRST')"],
    **{f"list_{names[0]}": [f"list_{names[0]}({{FLOAT[]}}, {{FLOAT[]}})"] for names in MEASURES},
    "map": ["map()"],
    "switch": ["switch({BIGINT} % 4, map([0, 1, 2], ['a', 'b', 'c']))"],
    **{name: [f"{name}({{VARCHAR}})"] for name in ("printf", "format")},
    **{name: [f"{name}({{VARCHAR}}, 'both_slash')"] for name in ("parse_path", "parse_dirname", "parse_dirpath")},
    "parse_filename": ["parse_filename({VARCHAR}, 'both_slash')", "parse_filename({VARCHAR}, true)"],
    "regexp_extract": [f"regexp_extract({{VARCHAR}}, '([a-z]+)=', {rest})" for rest in ("1", "'i'", "['key'], 'i'")],
    "regexp_extract_all": [f"regexp_extract_all({{VARCHAR}}, '([a-z]+)=', {rest}, 'i')" for rest in ("1", "['key']")],
    **{
        f"json_{name}": [f"json_{name}({{JSON}}{rest})" for rest in (", 0", ", ['id', '$.who.age']", *others)]
        for name, others in {
            **dict.fromkeys(("extract", "extract_string", "value", "exists"), ()),
            **dict.fromkeys(("type", "array_length"), ("",)),
            "keys": (", 'who'",),
        }.items()
    },
    "json_object": ["json_object()"],
    "json_valid": ["json_valid({JSON})"],
    "string_agg": ["string_agg({VARCHAR})"],
    "quantile_cont": [f"quantile_cont({{{kind}}}, 0.9)" for kind in ("TIME", "TIMETZ")],
    "reservoir_quantile": ["reservoir_quantile({DOUBLE}, 0.9, 500)"],
}
WRITTEN |= {name: WRITTEN[name] + calls for name, calls in OTHER_OVERLOADS.items()}
WRITTEN |= {"ntile": ["ntile(4)"], "fill": ["fill({DOUBLE})", "fill({TIMESTAMP})"]}
# What is not in the function table, and the patterns that have kernels of their own.
SYNTAX = [
    "{BIGINT} IN (1, 5, 77, 1000)",
    "{VARCHAR} IN ('a', 'b', 'c')",
    "CASE {BIGINT} % 16 " + " ".join(f"WHEN {n} THEN 'class {n}'" for n in range(12)) + " ELSE 'other' END",
    "CASE WHEN {DOUBLE} < 100 THEN 0 ELSE {BIGINT} + 1 END",
    "{VARCHAR} LIKE '%site12%'",
    "{VARCHAR} ILIKE '%item/12%'",
    "{VARCHAR} LIKE '%' || {VARCHAR} || '%'",
    "{VARCHAR} LIKE 'https%site_2%Item/%7_%page=1'",
    "regexp_replace({VARCHAR}, '^https?://(?:www\\.)?([^/]+)/.*$', '\\1')",
    "regexp_extract({VARCHAR}, 'ref=([^&]*)', 1)",
    "{TIMESTAMP} + INTERVAL 90 MINUTE",
    "{DATE} - INTERVAL 1 YEAR",
    "({TEXT OF TIMESTAMP} || ' Europe/Paris')::TIMESTAMPTZ",
]
TAKE_INTEGERS = ("to_base", "factorial", "binom")  # where DuckDB takes no BIGINT
INFIX = {"like": "LIKE", "ilike": "ILIKE", "glob": "GLOB"}


class Case(NamedTuple):
    """`sql` has a {N} for each of `columns`, which are SQL over the row's number. `kind` is the function's."""

    label: str
    sql: str
    columns: tuple[str, ...]
    kind: str = "scalar"


def typed(value: str, kind: str) -> str:
    return f"({value})::{kind}"


def written(template: str) -> Case:
    columns: list[str] = []

    def column(found: re.Match[str]) -> str:
        kind = found[2]
        value = typed(VALUES[kind][1 if columns and kind != "TIMESTAMPTZ" else 0], kind)
        columns.append(typed(value, "VARCHAR") if found[1] else value)
        return f"{{{len(columns) - 1}}}"

    return Case(template, re.sub(r"\{(TEXT OF )?([A-Z][^{}]*)\}", column, template), tuple(columns))


def spelt(name: str, arguments: list[str]) -> str:
    if name in INFIX:
        return f"({arguments[0]} {INFIX[name]} {' ESCAPE '.join(arguments[1:])})"
    if name[0].isalpha():
        return f"{'strpos' if name == 'position' else name}({', '.join(arguments)})"
    return f"({f' {name} '.join(arguments)})" if len(arguments) == 2 else f"({name} {arguments[0]})"


def calls_of(name: str, overload: Overload) -> Iterator[Case]:
    parameters = overload.parameters + (overload.parameters[-1:] if overload.signature.endswith("...") else ())
    special = next((values for names, values in MEANINGFUL.items() if re.fullmatch(names, name)), {})
    choices = [FAMILIES.get(parameter, (parameter,)) for parameter in parameters]
    if parameters == ("MAP", "ANY"):
        choices[1] = ("VARCHAR",)
    for variant in range(max(map(len, choices), default=1)):
        kinds = [each[variant % len(each)] for each in choices]
        if kinds and kinds[0] in ("VARCHAR", "DATE"):  # DuckDB takes no wider count after these
            kinds = [
                "INTEGER" if parameter == "BIGINT" else kind for parameter, kind in zip(parameters, kinds, strict=True)
            ]
        if name in TAKE_INTEGERS:
            kinds = [kind if name == "to_base" and place == 0 else "INTEGER" for place, kind in enumerate(kinds)]
        values = [typed(special.get(n, VALUES[kind][min(n, 1)]), kind) for n, kind in enumerate(kinds)]
        places = [f"{{{n}}}" for n in range(len(values))]
        yield Case(spelt(name, kinds), spelt(name, places), tuple(values))
        if len(values) > 1:
            label = spelt(name, [kinds[0], *[f"const {kind}" for kind in kinds[1:]]])
            constants = [value.replace("#", "7") for value in values[1:]]
            yield Case(label, spelt(name, [places[0], *constants]), (values[0],))


def casts() -> Iterator[Case]:
    """Each pair of types. The pairs that have no cast are dropped when they are bound."""
    for source, to in itertools.permutations(CAST_TO_EACH_OTHER, 2):
        is_spelt = source == "VARCHAR" or (source == "VARCHAR[]" and to.endswith("[]"))
        value = typed(typed(VALUES[to][0], to) if is_spelt else VALUES[source][0], source)
        yield Case(f"CAST({source} AS {to})", f"CAST({{0}} AS {to})", (value,))
    for kind, relatives in RELATIVES.items():
        value = typed("# % 100" if kind in NUMBERS else MOMENT, kind)
        for other in (*relatives, "VARCHAR"):
            yield Case(f"CAST({kind} AS {other})", f"CAST({{0}} AS {other})", (value,))
            source = typed("# % 100" if kind in NUMBERS else value, other)
            yield Case(f"CAST({other} AS {kind})", f"CAST({{0}} AS {kind})", (source,))
    for source, to in (("DOUBLE[3]", "DOUBLE[]"), ("DOUBLE[]", "DOUBLE[4]"), (MAP, "MAP(VARCHAR, DOUBLE)")):
        yield written(f"CAST({{{source}}} AS {to})")
    yield written("CAST({STRUCT(a BIGINT, b VARCHAR)} AS STRUCT(a DOUBLE, b VARCHAR))")
    yield Case("CAST(BLOB AS UUID)", "CAST({0} AS UUID)", ("unhex(md5(#::VARCHAR))",))
    for kind in (MAP, LEVEL, "UUID", "UHUGEINT", "DOUBLE[3]"):
        yield from map(written, (f"CAST({{{kind}}} AS VARCHAR)", f"CAST({{TEXT OF {kind}}} AS {kind})"))
    yield written("CAST({UUID} AS BLOB)")
    yield written("CAST({TEXT OF JSON} AS JSON)")
    for kind in ("BIGINT", "DOUBLE", "DECIMAL(15,2)", "TIMESTAMP", "VARCHAR[]", "STRUCT(a BIGINT, b VARCHAR)", MAP):
        yield written(f"CAST({{{kind}}} AS JSON)")
        value = f"to_json({typed(VALUES[kind][0], kind)})"
        yield Case(f"CAST(JSON AS {kind})", f"CAST({{0}} AS {kind})", (value,))
    for to in ("BIGINT", "DOUBLE", "DATE", "TIMESTAMP"):
        value = f"if(# % 50 = 0, 'n/a', {typed(VALUES[to][0], to)}::VARCHAR)"
        yield Case(f"TRY_CAST(VARCHAR AS {to})", f"TRY_CAST({{0}} AS {to})", (value,))


def cases() -> Iterator[Case]:
    for name, function in FUNCTIONS.items():
        if name != function.names[0]:
            continue
        own = (case for overload in function.overloads for case in calls_of(name, overload))
        for case in map(written, WRITTEN[name]) if name in WRITTEN else own:
            yield case._replace(kind=function.kind)
    yield from map(written, SYNTAX)
    yield from casts()
