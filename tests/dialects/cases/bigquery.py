"""Recorded from the reference implementation of GoogleSQL, BigQuery's language, and not from BigQuery itself.

It needs the package `zetasql` 0.1.5, which is a WebAssembly build of that.
"""

import contextlib
import datetime as dt
from decimal import Decimal
from unittest import mock

from differential import Failed, Invalid
from written import STANDARD_SPELLINGS, WINDOW_VALUES, queries_in, quoted

_EPOCH = dt.datetime(1970, 1, 1)
# The fields of a packed DATETIME, from the last, with their bits.
_PACKING = {"second": 6, "minute": 6, "hour": 5, "day": 5, "month": 4, "year": 14}


def _datetime(packed):
    rest, fields = packed.bit_field_datetime_seconds, {}
    for name, bits in _PACKING.items():
        rest, fields[name] = divmod(rest, 1 << bits)
    return dt.datetime(**fields, microsecond=packed.nanos // 1000)


_READERS = {
    "numeric_value": lambda data: Decimal(f"{int.from_bytes(data, 'little', signed=True)}E-9"),
    "date_value": lambda days: _EPOCH.date() + dt.timedelta(days),
    "timestamp_value": lambda moment: moment.ToDatetime(),
    "datetime_value": _datetime,
    "array_value": lambda array: list(map(_value, array.element)),
}


def _value(cell):
    field = cell.WhichOneof("value")
    return field and _READERS.get(field, lambda value: value)(getattr(cell, field))


@contextlib.contextmanager
def engine():
    from zetasql import types
    from zetasql.api import CatalogBuilder, PreparedQuery
    from zetasql.core.exceptions import ZetaSQLError
    from zetasql.core.local_service import ZetaSqlLocalService

    language = types.LanguageOptions.maximum_features()
    language.product_mode = types.ProductMode.PRODUCT_EXTERNAL
    options = types.AnalyzerOptions(language_options=language, default_timezone="UTC")
    catalog = CatalogBuilder("test").with_builtin_functions(
        types.ZetaSQLBuiltinFunctionOptions(language_options=language)
    )
    known = ZetaSqlLocalService.get_instance().register_catalog(simple_catalog=catalog.build()).registered_id

    def run(sql):
        try:
            query = (
                PreparedQuery.builder()
                .set_sql(sql)
                .set_analyzer_options(options)
                .set_registered_catalog_id(known)
                .prepare()
            )
        except ZetaSQLError as error:
            raise Invalid from error
        try:
            with query:
                rows = query.execute().content.table_data.row
        except ZetaSQLError as error:
            raise Failed from error
        return None, [list(map(_value, row.cell)) for row in rows]

    # The package's own model of a response loses timestamps and empty arrays.
    with mock.patch.object(
        types.EvaluateQueryResponse, "from_proto", lambda message: mock.Mock(as_type=lambda _: message)
    ):
        yield run


_MOMENTS = ("2024-01-31 15:04:05.123", "2023-01-01 00:00:00", "1969-12-28 12:00:00.5", "2024-02-29 23:59:59")
_UNITS = ["DAY", "MILLISECOND", "HOUR", "WEEK", "ISOWEEK", "MONTH", "QUARTER", "YEAR"]
VALUES = {
    **WINDOW_VALUES,
    "VARCHAR": quoted("Hello, wORLD", "", " é ß\\t", "a,b,,c"),
    "part VARCHAR": quoted("l", "", "é"),
    "separator VARCHAR": quoted(",", "", "l"),
    "spelling VARCHAR": quoted("2024-01-31", "2024-01-31 10:00:00+02", "x"),
    "BLOB": ["md5('a')"],
    "BIGINT": ["2", "0", "-1", "20", "-3"],
    "DECIMAL": [f"NUMERIC '{number}'" for number in ("12.5", "-2.5", "0", "0.000012345")],
    "DOUBLE": ["2.5", "0.0", "-0.5", "100.0", "1.125"],
    "BOOLEAN": ["true", "false"],
    "DATE": [f"DATE '{moment[:10]}'" for moment in _MOMENTS],
    "TIMESTAMP": [f"DATETIME '{moment}'" for moment in _MOMENTS],
    "TIMESTAMPTZ": [f"TIMESTAMP '{moment}'" for moment in _MOMENTS],
    "INTERVAL": ["INTERVAL 2 DAY", "INTERVAL -36 HOUR", "INTERVAL 1 MONTH"],
    "BIGINT[]": ["[7, 0, 7]", "generate_array(1, 0)", "[NULL, -3]"],
    "VARCHAR[]": ["['a', 'b']", "['a', NULL]"],
    "like.pattern": quoted("%o%", "h%", "", "a\\\\,%"),
    "pattern VARCHAR": quoted("l+", "(\\\\w+),", "c$", "(x)?e", "("),
    "replacement VARCHAR": quoted("-", "", "<\\\\0>"),
    "zone VARCHAR": quoted("America/New_York", "UTC"),
    "year BIGINT": ["2024", "1999"],
    "unit VARCHAR": _UNITS,
    "field VARCHAR": [*_UNITS, "DAYOFWEEK", "DAYOFYEAR", "ISOYEAR", "MICROSECOND", "SECOND", "DATE"],
    "layout VARCHAR": quoted("%Y-%m-%d", "%a %A %b %B %D %e %F %G %j %Q %u %U %V %w %W %y %%"),
    **{f"format_{name}.layout": quoted("%F %H:%M:%S", "%I %p %R %T") for name in ("datetime", "timestamp")},
    "if.condition": ["true", "false"],
}
_TYPES = {"VARCHAR": "STRING", "BIGINT": "INT64", "DOUBLE": "FLOAT64", "DECIMAL": "NUMERIC", "BOOLEAN": "BOOL"}
_TYPES |= {"DATE": "DATE", "TIMESTAMP": "DATETIME", "TIMESTAMPTZ": "TIMESTAMP", "BIGINT[]": "ARRAY<INT64>"}
NULLS = {kind: f"CAST(NULL AS {name})" for kind, name in _TYPES.items()} | {"INTERVAL": None}
FAMILIES = {
    "NUMBER": ["BIGINT", "DECIMAL", "DOUBLE"],
    "EXACT": ["BIGINT", "DECIMAL"],
    **dict.fromkeys(["T", "ANY", "INT"], ("BIGINT",)),
    "LIST": ["BIGINT[]"],
}
SPELLINGS = {
    **STANDARD_SPELLINGS,
    **{f"[{word}]": f"({{0}})[{word}({{1}})]" for word in ("offset", "ordinal", "safe_offset", "safe_ordinal")},
    "unnest unnamed": "UNNEST({0})",
    "bitwise xor": "({0}) ^ ({1})",
    "array_agg": "array_agg({0} ORDER BY i)",
    "string_agg/1": "string_agg({0} ORDER BY i)",
    "string_agg/2": "string_agg({0}, {1} ORDER BY i)",
}
BY_QUERY = {
    *[
        "rand",
        "grouping",
        "current_date",
        "current_datetime",
        "current_timestamp",
        "array",
        "struct",
        "unnest",
        "generate_date_array",
    ],
    *["parse_date", "parse_datetime", "parse_timestamp", "any_value", "approx_count_distinct"],
    *["unnest with offset", "unnest unnamed", "at time zone"],
}
QUERIES = queries_in("standard", "bigquery")
# Model-written answers, for queries that this build rejects or fails on.
MANUAL = {
    "SELECT x, count(*), grouping(x) FROM UNNEST([1, 1]) x GROUP BY ROLLUP (x)": [(1, 2, 0), (None, 2, 1)],
    "SELECT any_value(1), approx_count_distinct(x) FROM UNNEST([1, 1, 2]) x": [(1, 2)],
    "SELECT parse_timestamp('%F %T', '2024-03-05 10:11:12')": [(dt.datetime(2024, 3, 5, 10, 11, 12),)],
}
