"""What to write in place of other dialects' functions, and why some of DuckDB's are missing."""

import re

from sqlmr.compiler.functions.table import FUNCTIONS
from sqlmr.errors import UnsupportedError, did_you_mean

_OURS = {
    "to_char date_format format_date": "strftime(moment, '%Y-%m-%d')",
    "to_date str_to_date parse_date date_parse": "strptime(text, '%Y-%m-%d')::DATE",
    "nvl isnull": "coalesce(value, fallback)",
    "iif iff": "if(condition, a, b)",
    "getdate sysdate": "now()",
    "dateadd adddate add_months timestampadd": "moment + INTERVAL (n) DAY",
    "timestampdiff months_between": "date_diff('month', start, end)",
    "charindex locate": "strpos(text, needle)",
    "explode": "unnest(list)",
    "collect_list": "list(value)",
    "collect_set": "list(DISTINCT value)",
    "size": "len(list)",
    "rand": "random()",
    "regexp_like rlike": "regexp_matches(text, pattern)",
    "regexp_substr": "regexp_extract(text, pattern)",
    "from_unixtime": "to_timestamp(seconds)",
    "unix_timestamp": "epoch(moment)",
    "safe_cast": "TRY_CAST(value AS type)",
    "approx_distinct": "approx_count_distinct(value)",
    "percentile percentile_approx approx_percentile": "quantile_cont(value, 0.5)",
    "stdev": "stddev(value)",
}
_HINTS = {name: ours for names, ours in _OURS.items() for name in names.split()}

# DuckDB's functions for what sqlmr lacks, by a pattern of their names.
_LACKING = {
    "nextval|currval": "there are no sequences",
    "union_(value|tag|extract)": "there is no type UNION",
    "variant_.*": "there is no type VARIANT",
    "st_.*": "there is no type GEOMETRY",
    "bitstring|bitstring_agg|bit_position|get_bit|set_bit": "there is no type BIT",
    "icu_.*|collate_.*|create_sort_key": "there are no collations of languages",
    "(duckdb|pragma|sqlite)_.*|pg_catalog[.].*": "use SHOW, DESCRIBE or information_schema to see the catalog",
    "information_schema[.].*": "it has only views to read, such as tables, columns and schemata",
    "current_role|current_user|session_user|user": "there are no users",
    "recurring[.].*": "a recursive CTE can read only its last round",
    "finalize|combine|combine_aggr|to_aggregate_state": "the state of an aggregate is no value",
    "json_(de)?serialize_(sql|plan)|json_execute_serialized_sql": "use EXPLAIN to see the plan of a query",
    "read_text|read_blob": "files are read in rows. Use read_lines",
    "glob": "use a reader's option filename to see which files a pattern names",
    "parquet_(schema|(file_|kv_|full_)?metadata|bloom_probe)|sniff_csv": "use DESCRIBE to see a file's columns",
    "pg_timezone_names": "the zones are those of the tz database",
    "get_type|make_type": "a type is no value. Use typeof",
    "remap_struct": "use a cast, which goes by the fields' names, or struct_pack",
    "vertex_extract": "there is no type GEOMETRY",
    "bitstring_byte_comparable": "there is no type BIT",
    "txid_current": "transactions have no numbers",
}


def refuse_lacking(name: str) -> None:
    """Raise an error if an unknown function or table belongs to a feature that is not supported."""
    for pattern, reason in _LACKING.items():
        if re.fullmatch(pattern, name.lower()):
            raise UnsupportedError(f"{name} is not supported: {reason}.")


def hint_for(name: str) -> str:
    return f" Write {_HINTS[name]}." if name in _HINTS else did_you_mean(name, FUNCTIONS)
