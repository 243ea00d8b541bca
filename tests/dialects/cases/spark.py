"""Real Spark, from `pip install pyspark`, which needs Java 17 or later; and the values to call it with."""

import contextlib
import datetime as dt
import logging
import os
import re
import tempfile
import time

from differential import Failed, Invalid

HAS_VALUES = True
_TYPES = {"int": "INTEGER", "string": "VARCHAR", "binary": "BLOB", "timestamp_ntz": "TIMESTAMP"}
_TYPES |= {"timestamp": "TIMESTAMP WITH TIME ZONE", "void": None}


@contextlib.contextmanager
def engine(**settings):
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", TZ="UTC", PYSPARK_YM_INTERVAL_LEGACY="1")
    time.tzset()
    from pyspark.errors import AnalysisException
    from pyspark.sql import SparkSession

    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(name).disabled = True
    with tempfile.TemporaryDirectory() as folder:
        quick = {
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "spark.network.timeout": "1h",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.adaptive.enabled": "false",
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
            "spark.sql.codegen.wholeStage": "false",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.warehouse.dir": folder,
        }
        session = SparkSession.builder.master("local[1]").config(map=quick | settings).getOrCreate()
        session.sparkContext.setLogLevel("OFF")

        def run(script):
            try:
                for sql in script.split(";\n"):
                    frame = session.sql(_without_a_job(sql))
                rows = frame.collect()
            except AnalysisException as error:
                is_of_a_value = re.search("INVALID_TYPED_LITERAL|CAST_|OUT_OF_RANGE", str(error.getCondition()))
                raise Failed() if is_of_a_value and "MISMATCH" not in error.getCondition() else Invalid() from error
            except Exception as error:
                raise Failed() from error
            finally:
                if script.startswith("SET"):
                    session.sql("SET TIME ZONE 'UTC'")
            kinds = [field.dataType for field in frame.schema]
            return list(map(_type_name, kinds)), [list(map(_value, row, kinds)) for row in rows]

        try:
            yield run
        finally:
            session.stop()


def _without_a_job(sql):
    """Spark's driver computes a projection of VALUES itself, which is several times quicker."""
    if re.fullmatch(r"SELECT (?!.*\b(?:FROM \(|SELECT)).* AS v", sql):
        return f"{sql} FROM VALUES (0)"
    return re.sub(r"^(SELECT .* AS v FROM \(SELECT .* AS c\d)\) t$", r"\1 FROM VALUES (0)) t", sql)


def _type_name(kind):
    name = kind.simpleString()
    if name.startswith("array<") and (element := _type_name(kind.elementType)):
        return f"{element}[]"
    return "INTERVAL" if name.startswith("interval") else None if "<" in name else _TYPES.get(name, name.upper())


def _value(value, kind):
    name = kind.simpleString()
    if value is None:
        return None
    if name.startswith("array<"):
        return [_value(item, kind.elementType) for item in value]
    if name.startswith("map<"):
        return {key: _value(item, kind.valueType) for key, item in value.items()}
    if name.startswith("struct<"):
        return {field.name: _value(item, field.dataType) for field, item in zip(kind.fields, value, strict=True)}
    return dt.timedelta(days=30 * value) if name.startswith(("interval year", "interval month")) else value


def texts(*values):
    return [
        "'" + value.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n").replace("\r", "\\r") + "'"
        for value in values
    ]


def words(text):
    return texts(*text.split())


def select(*expressions):
    return [f"SELECT {expression} AS v" for expression in expressions]


_JSON = texts(
    '{"a": 1, "b": {"c": [10, 2.50, "x"], "d": null}, "e": "t\\u00e9\\"xt", "f": [{"g": 1}, {"g": "h"}, {}]}',
    "[1, 2, [3]]",
    '{"a": "7", "b": true, "f": [{"g": 1}]}',
    '{"a": 1.5, "e": {"k": [1, 2]}}',
    "{",
    "",
    '"text"',
)
_PATTERNS = texts(
    "yyyy-MM-dd HH:mm:ss",
    "d/M/yy h:mm a",
    "EEEE, MMMM dd, yyyy G",
    "EEE MMM D DD DDD",
    "yyyyMMdd'T'HHmmss.SSS",
    "Q QQ QQQ QQQQ q",
    "K k KK kk hh S SS SSSS SSSSSSSSS",
    "X XX XXX x xxx Z ZZZZ ZZZZZ O VV z",
    "'o''clock' '' 100% [y] F LLL",
    "",
    "YYYY-ww",
)
VALUES = {
    "INTEGER": ["2", "0", "-1", "1", "-3", "7", "40"],
    "WIDE INTEGER": ["2", "0", "-7", "2147483647", "-2147483648", "-1"],
    "BIGINT": ["5L", "0L", "-13L", "9223372036854775807L", "3000000000L"],
    "TINYINT": ["3Y", "-128Y", "127Y"],
    "DOUBLE": ["0.5D", "0D", "-2.5D", "1D", "1.005D", "1e-10", "1e300", "double('NaN')", "double('-inf')"],
    "FLOAT": ["1.5F", "-0.1F", "float('NaN')"],
    "DECIMAL": ["2.50", "-0.125", "0.0", "99999.995"],
    "WIDE DECIMAL": [
        "CAST(1.5 AS DECIMAL(38, 18))",
        "CAST('12345678901234567890.123456789012345678' AS DECIMAL(38, 18))",
        "CAST(-7 AS DECIMAL(38, 0))",
    ],
    "NUMERAL": texts("3", " 4 ", "1.5", "x"),
    "BOOLEAN": ["true", "false"],
    "VARCHAR": texts("Spark SQL", "", "a", " ab  c ", "é漢😀a", "aXbXc", "a\tb"),
    "BLOB": ["X'537061726B'", "X''", "X'FF0041'", "X'C3A9'"],
    "DATE": ["DATE '2024-01-31'", "DATE '2023-02-28'", "DATE '1969-12-31'", "DATE '2021-01-03'", "DATE '1600-02-29'"],
    "TIMESTAMPTZ": [
        "TIMESTAMP '2024-03-10 09:05:07.123456'",
        "TIMESTAMP '1969-12-31 23:59:59.5'",
        "TIMESTAMP '2023-11-05 01:30:00'",
        "TIMESTAMP '2024-02-29 00:00:00'",
        "TIMESTAMP '2023-01-31 12:00:00'",
    ],
    "TIMESTAMP": [
        "TIMESTAMP_NTZ '2024-03-10 02:30:07.25'",
        "TIMESTAMP_NTZ '2023-11-05 01:30:00'",
        "TIMESTAMP_NTZ '1960-01-01 00:00:00'",
    ],
    "YEAR_MONTH": ["INTERVAL '1-3' YEAR TO MONTH", "INTERVAL -1 MONTH", "INTERVAL 2 YEARS"],
    "DAY_TIME": ["INTERVAL '1 02:03:04.5' DAY TO SECOND", "INTERVAL -3 DAYS", "INTERVAL 90 MINUTES"],
    "INTEGER[]": ["array(3, 1, 2)", "CAST(array() AS ARRAY<INT>)", "array(2, NULL, 2, 0, NULL)", "array(7)"],
    "VARCHAR[]": ["array('b', 'a', 'Spark SQL')", "array('', NULL, 'a')"],
    "MAP": ["map('a', 1, 'b', 2)", "map('c', CAST(NULL AS INT))", "CAST(map() AS MAP<STRING, INT>)"],
    "STRUCT": [
        "named_struct('a', 1, 'b', 'x,y')",
        "named_struct('a', CAST(NULL AS INT), 'b', '\"', 'c', DATE '2024-01-31', 'd', 1e10, 'e', "
        "TIMESTAMP '2024-01-31 01:02:03')",
    ],
    "SMALL": ["1", "4", "2", "2", "9", "-3"],
    "SMALL DOUBLE": ["1.5D", "4D", "2D", "2D", "-9.25D"],
    "part VARCHAR": texts("a", "", "SQL", "X", "漢", " "),
    "characters VARCHAR": texts("aS", "", " c", "é"),
    "replacement VARCHAR": texts("_", "", "xyz"),
    "fill VARCHAR": texts("xy", "", "é"),
    "separator VARCHAR": texts("X", "", ", ", " "),
    "times INTEGER": ["2", "0", "-1"],
    "digits INTEGER": ["1", "0", "2", "-1", "5"],
    "count INTEGER": ["1", "0", "-1", "33", "2", "-2"],
    "count BIGINT": ["5L", "0L", "-13L", "1000L"],
    "seconds BIGINT": ["1700000000L", "0L", "-1L"],
    "seconds NUMBER": ["1700000000", "-1.5", "2.25D"],
    "code BIGINT": ["65L", "0L", "-1L", "233L", "321L"],
    "digits VARCHAR": texts("79927398713", "4a6B", "", "abc", "zz", "-10", "1111"),
    "source INTEGER": ["16", "10", "2", "36", "1"],
    "target INTEGER": ["10", "2", "-10", "36"],
    "base64 VARCHAR": texts("U3Bhcms=", "", "U3Bhcms", "U3Bh\ncms=", "U"),
    "encoding VARCHAR": words("hex utf-8 base64"),
    "charset VARCHAR": words("UTF-8 utf-16 ISO-8859-1 US-ASCII UTF-16LE UTF-32"),
    "bits INTEGER": ["256", "0", "224", "384", "512", "1"],
    "url VARCHAR": texts(
        "https://u:p@example.org:8080/a/b%20c?k=v&x=1+2#top",
        "example.org/path",
        "http://example.org",
        "a b",
        "%zz",
        "mailto:a@example.org",
    ),
    "piece VARCHAR": words("QUERY HOST PATH REF PROTOCOL FILE AUTHORITY USERINFO other"),
    "key VARCHAR": words("a k x e b"),
    "items VARCHAR": texts("b,a,,Spark SQL", ""),
    **{f"{name} VARCHAR": words("Q -") for name in ("upperchar", "lowerchar", "digitchar", "otherchar")},
    "layout VARCHAR": texts("%s", "%5s|%<-5S|%%", "%1$s %1$.2s %b"),
    "amount VARCHAR": texts("454", "1,234.50", "-12", "12-", "$7.5", "<45>", "x"),
    "picture VARCHAR": words("999 9,999.99 S000 99MI $9.99 999PR 0,000"),
    "places INTEGER": ["2", "0", "-1", "5"],
    "decimals VARCHAR": texts("#,###.##", "0.000", ""),
    "wildcards VARCHAR": texts("%a%", "", "_", "s%", "a\\_", "a\\b", "%\\%"),
    "escape VARCHAR": texts("\\", "a"),
    "regex VARCHAR": texts(
        "([a-z])(\\w)?", "", "X", "(\\s*)", "(?<=a)(.)", "^(.)|c$", "(?i)(s)", "(", "(\\p{Upper}+)\\b", "([\\w&&[^a]])"
    ),
    "regexp_replace.replacement": texts("<$0>", "", "$1\\$", "$"),
    "regexp_replace.start": ["1", "3", "40"],
    "most INTEGER": ["-1", "0", "2", "1"],
    "field VARCHAR": words("year yearofweek quarter month week day dow dow_iso doy hour minute second"),
    "unit VARCHAR": [
        "DAY",
        "YEAR",
        "QUARTER",
        "MONTH",
        "WEEK",
        "HOUR",
        "MINUTE",
        "SECOND",
        "MILLISECOND",
        "MICROSECOND",
    ],
    "period VARCHAR": words("MM year quarter week day hour minute second millisecond other"),
    "weekday VARCHAR": words("TU sunday Mon x"),
    "zone VARCHAR": words("America/Los_Angeles UTC +05:30 Asia/Tokyo GMT-3 PST Nowhere"),
    "target VARCHAR": words("Europe/Berlin UTC -08:00"),
    "stamp VARCHAR": texts(
        "2024-01-31",
        "2024-1-5 1:2:3.4567891",
        " 2024-02 ",
        "2024-02-30",
        "2024-01-31T23:00:00-05:00",
        "2024",
        "31/01/2024",
        "2024-01-31 24:00:00",
    ),
    "written VARCHAR": texts("2024-01-31 10:05:07", "2024-02-30 10:05:07", "5/3/24 1:07 pm", "x"),
    "pattern VARCHAR": texts("yyyy-MM-dd HH:mm:ss", "d/M/yy h:mm a"),
    **dict.fromkeys(("date_format.pattern", "from_unixtime.pattern", "to_char.pattern"), _PATTERNS),
    "year INTEGER": ["2024", "1", "1900"],
    "month INTEGER": ["2", "12", "13"],
    "dom INTEGER": ["29", "1", "0"],
    "hour INTEGER": ["2", "0", "24"],
    "minute INTEGER": ["30", "59"],
    "second NUMBER": ["7.5", "0", "60", "61"],
    "secs NUMBER": ["7.5", "0", "-100"],
    "json VARCHAR": _JSON,
    "path VARCHAR": words("$.a $ $.b.c $.b.c[1] $['e'] $.b.d $[2] $.f[*].g $.b.c[*] $.x a"),
    "schema VARCHAR": texts(
        "a INT, e STRING",
        "STRUCT<a: DOUBLE, b: STRUCT<c: ARRAY<STRING>, d: DATE>>",
        "ARRAY<STRING>",
        "MAP<STRING, STRING>",
        "f ARRAY<STRUCT<g: STRING>>, b BOOLEAN",
        "a DECIMAL(4, 1)",
    ),
    "example VARCHAR": [*_JSON[:4], *texts('{"a b": [1, 2.5], "c": []}')],
    "line VARCHAR": texts("1,x,2024-01-31", '2,"a,b"', "x,,y", "1,2,3,4"),
    "columns VARCHAR": texts("a INT, b STRING, c DATE"),
    "options MAP": ["map('timestampFormat', 'dd/MM/yyyy')"],
    "pairs VARCHAR": texts("a:1,b:2:3,c", "", "a=1;b=2", "a:1,a:2"),
    "between_pairs VARCHAR": texts(",", "[;,]"),
    "within_pair VARCHAR": texts(":", "[=:]"),
    "pairs LIST": [
        "array(struct(1, 'a'), struct(2, NULL))",
        "array(struct(1, 'a'), NULL)",
        "array(struct(1, 'a'), struct(1, 'b'))",
    ],
    "keys LIST": ["array('a', 'b', 'c')", "array('a')", "array('a', NULL, 'c')"],
    "arrays LIST": ["array(array(1, 2), array(), array(NULL))", "array(array(1), NULL)"],
    "input LIST": ["array(struct(1, 'a'), NULL)", "CAST(array() AS ARRAY<STRUCT<a: INT>>)"],
    **{f"{name}.key": words("a c x") for name in ("[]", "element_at", "try_element_at", "map_contains_key")},
    "[].name": texts("a"),
    "function LAMBDA": ["x -> x + 1", "(x, i) -> x * i"],
    "test LAMBDA": ["x -> x > 1", "x -> x IS NULL"],
    "zip_with.function": ["(x, y) -> x + y", "(x, y) -> coalesce(x, y)"],
    "merge LAMBDA": ["(total, x) -> total + x", "(total, x) -> nvl(x, total)"],
    "finish LAMBDA": ["x -> x / 2"],
    "comparison LAMBDA": ["(a, b) -> nvl(b, 9) - nvl(a, 9)"],
    "of_entry LAMBDA": ["(k, v) -> concat(k, nvl(v, 0))"],
    "entry_test LAMBDA": ["(k, v) -> v > 1"],
    "of_values LAMBDA": ["(k, a, b) -> nvl(a, 0) + nvl(b, 0)"],
    "percentage ANY": ["0.5", "0", "1", "0.3", "array(0.25, 0.75)"],
    "accuracy BIGINT": ["1000"],
    "error DOUBLE": ["0.01"],
    "frequency BIGINT": ["2L", "0L", "1L"],
    "tiles INTEGER": ["2", "3", "9"],
    "distance INTEGER": ["1", "0", "2", "-1"],
    "nth_value.place": ["2", "1"],
    "threshold INTEGER": ["1", "0", "8"],
}
NULLS = {
    kind: f"CAST(NULL AS {name})"
    for name, kinds in {
        "INT": "INTEGER, WIDE INTEGER, SMALL",
        "BIGINT": "BIGINT",
        "TINYINT": "TINYINT",
        "DOUBLE": "DOUBLE, SMALL DOUBLE",
        "FLOAT": "FLOAT",
        "DECIMAL(5, 2)": "DECIMAL, WIDE DECIMAL, NUMBER",
        "BOOLEAN": "BOOLEAN",
        "STRING": "VARCHAR, NUMERAL",
        "BINARY": "BLOB",
        "DATE": "DATE",
        "TIMESTAMP": "TIMESTAMPTZ",
        "TIMESTAMP_NTZ": "TIMESTAMP",
        "INTERVAL MONTH": "YEAR_MONTH",
        "INTERVAL SECOND": "DAY_TIME",
        "ARRAY<INT>": "INTEGER[]",
        "ARRAY<STRING>": "VARCHAR[]",
        "MAP<STRING, INT>": "MAP",
        "STRUCT<a: INT>": "STRUCT",
    }.items()
    for kind in kinds.split(", ")
}
_ARITHMETIC = ["WIDE INTEGER", "DECIMAL", "BIGINT", "WIDE DECIMAL", "DOUBLE", "TINYINT", "NUMERAL"]
_EVERY_TYPE = [*_ARITHMETIC, "FLOAT", "BOOLEAN", "VARCHAR", "BLOB", "DATE", "TIMESTAMPTZ", "YEAR_MONTH", "DAY_TIME"]
_OPERATORS = ["+", "-", "*", "/", "%", "//", "try_add", "try_subtract", "try_multiply", "try_divide", "try_mod"]
_CASTS = [
    "boolean",
    "tinyint",
    "smallint",
    "int",
    "bigint",
    "float",
    "double",
    "decimal",
    "string",
    "binary",
    "date",
    "timestamp",
]
_STATISTICS = [
    "stddev_samp",
    "stddev_pop",
    "var_samp",
    "var_pop",
    "skewness",
    "kurtosis",
    "covar_pop",
    "covar_samp",
    "corr",
]
_STATISTICS += [f"regr_{name}" for name in ["count", "avgx", "avgy", "sxx", "sxy", "syy", "r2", "slope", "intercept"]]
FAMILIES = {
    "T": ["INTEGER", "VARCHAR"],
    "ANY": ["INTEGER", "VARCHAR"],
    "NUMBER": ["WIDE INTEGER", "DECIMAL", "DOUBLE"],
    "INT": ["WIDE INTEGER", "BIGINT", "TINYINT"],
    "MOMENT": ["TIMESTAMPTZ", "TIMESTAMP"],
    "INTERVAL": ["YEAR_MONTH", "DAY_TIME"],
    "LIST": ["INTEGER[]"],
    **{f"{name}.ANY": _ARITHMETIC for name in _OPERATORS},
    **{f"{name}.ANY": _EVERY_TYPE for name in _CASTS},
    **{f"{name}.ANY": [*_EVERY_TYPE, "INTEGER[]", "STRUCT"] for name in ("hash", "xxhash64", "typeof")},
    **{f"{name}.DOUBLE": ["SMALL DOUBLE"] for name in _STATISTICS},
    **{
        f"{name}.NUMBER": ["SMALL", "DECIMAL", "SMALL DOUBLE"] for name in ("percentile", "percentile_approx", "median")
    },
    **{
        f"{name}.ANY": ["INTEGER"]
        for name in ("aggregate", "lag", "lead", "nullif", "equal_null", "nullifzero", "zeroifnull")
    },
    "concat.ANY": ["VARCHAR"],
    "to_char.NUMBER": ["INTEGER", "DECIMAL"],
}
SPELLINGS = {
    "//": "(({0}) DIV ({1}))",
    "bitwise xor": "(({0}) ^ ({1}))",
    "[]": "({0})[{1}]",
    "like/3": "({0} LIKE {1} ESCAPE {2})",
    "ilike/3": "({0} ILIKE {1} ESCAPE {2})",
    **{f"trim {side}/1": f"trim({side} FROM {{0}})" for side in ("both", "leading", "trailing")},
    **{f"trim {side}/2": f"trim({side} {{1}} FROM {{0}})" for side in ("both", "leading", "trailing")},
}
DIFFERENT = {
    r"(\(c0\)\[c1\]| element_at\(c0, c1\)).*array\(3, 1, 2\) AS c0, CAST\(NULL": "Spark reads its own NULL as 0",
    r"levenshtein\('Spark SQL', 'Spark SQL', CAST\(NULL": "Spark reads its own NULL as 0",
    r"printf.*%5s.*😀|regexp_count\('é漢😀a', ''\)": "Java counts an emoji as two characters",
    r"try_make_timestamp.*'Nowhere'": "An unknown zone gives NULL",
    r"regexp_replace\('Spark SQL', '', '\$', 40\)": "A bad replacement is an error even where nothing matches",
    r"unix_timestamp\(\) AS v": "It is the time of the query",
}
_BY_QUERY = """
rand randn uuid current_date current_timestamp now localtimestamp current_timezone current_database window
make_interval raise_error assert_true decode named_struct struct map sequence stack range first last
any_value collect_list collect_set listagg mode min_by max_by percentile_cont percentile_disc grouping
grouping_id
"""
BY_QUERY = set(_BY_QUERY.split())

_T = "(VALUES (1, 'a', 10), (1, 'b', NULL), (2, 'a', 30), (NULL, 'c', 40), (2, 'a', 50)) t(k, s, n)"
_NESTED = "(VALUES (1, array(1, 2), map('x', 1), array(named_struct('p', 1, 'q', 'r'))), "
_NESTED += "(2, array(), map(), NULL)) t(id, a, m, r)"
_IN_LOS_ANGELES = "SET TIME ZONE 'America/Los_Angeles';\nSELECT "
QUERIES = {
    "Literals and operators": [
        *select(
            "-128Y",
            "1S",
            "-9223372036854775808L",
            "2147483648",
            "12345678901234567890",
            "1.50BD",
            "1e2",
            "1.5F",
            ".5",
            "0.010",
        ),
        *select(
            r"'a\tb\u00e9\\\'' ",
            "\"x\" 'y'",
            r"r'\d'",
            "X'1f'",
            "1 + 2 || 3",
            "1 | 2 ^ 3 & 4 << 1 + 1",
            "!true",
            "1 == 1",
        ),
        *select(
            "NULL <=> NULL", "'1' = 1", "'1.0' = 1", "'1.5' > 1.25", "'2024-01-31' < DATE '2024-02-01'", "2 IN ('2', 3)"
        ),
        *select(
            "array(1, 2) < array(1, 3)",
            "struct(1, 'a') = struct(1, 'a')",
            "1.5F = 1.5",
            "true = 'true'",
            "double('NaN') > 1e308",
        ),
        *select(
            "'ab' LIKE ANY ('x%', '%b')", "'ab' NOT LIKE ALL ('x%', NULL)", "'ab' NOT RLIKE 'b$'", "'AB' ILIKE 'a_'"
        ),
        *select(
            "CASE WHEN true THEN 1 ELSE 2.5 END", "coalesce(NULL, '1', 2)", "if(true, 1.5F, 2)", "array(1, 2L, 3.5)"
        ),
        *select(
            "7.5 DIV 2",
            "1 / 3.0",
            "10.00 * 3",
            "5 % -1",
            "CAST(1 AS DECIMAL(38, 10)) * CAST(3.5 AS DECIMAL(38, 10))",
        ),
        *select(
            "position('b' IN 'abc')", "substring('abcde' FROM 2 FOR 2)", "overlay('abcde' PLACING 'X' FROM 2 FOR 3)"
        ),
        *select(
            "extract(DOW FROM DATE '2024-01-07')",
            "named_struct('a', 1, 'b', 'x').b",
            "array(named_struct('p', 1)).p",
            "struct(1, 2 AS b)",
        ),
        *select(
            "map(1, 'a', 2L, NULL)",
            "map(1, 'a', 1, 'b')",
            "map('a', 1).a",
            "decode(2, 1, 'a', 2, 'b')",
            "decode(NULL, NULL, 1, 2)",
        ),
        *select(
            "decode(X'C3A9', 'utf-8')",
            "decode(encode('é', 'utf-16'), 'utf-16')",
            "decode(3, 1, 'a')",
            "assert_true(1 < 2)",
        ),
        *select(
            "assert_true(1 > 2)",
            "raise_error('no')",
            "if(false, raise_error('no'), 1)",
            "rand() < 1",
            "abs(randn()) < 99",
        ),
        *select(
            "length(uuid())",
            "current_date = to_date(current_timestamp)",
            "now() = localtimestamp()",
            "current_timezone()",
        ),
        *select(
            "length(current_database()) > 0",
            "format_string('%05d|%,.2f|%x|%e|%+d|%c', 42, 1234567.895D, -1, 1234.5D, 3, 65)",
        ),
        *select(
            "mask('AbC-1', lowerChar => 'q')",
            "concat(array(1), array(2L))",
            "concat(X'41', X'42')",
            "concat(1, 2.50, true)",
        ),
        *select(
            "concat_ws('-', array('a', NULL), 1, NULL)",
            "soundex('Ashcraft')",
            "initcap('éa bC-d')",
            "base64(repeat('a', 120))",
        ),
        *select(
            "xxhash64(repeat('abc', 27))",
            r"split('a,\"b,c\",d', ',(?=(?:[^\"]*\"[^\"]*\")*[^\"]*$)')",
            r"'a\n' RLIKE 'a$'",
        ),
        *select(
            r"regexp_replace('a\nb\n', '(?m)^', '>')",
            r"regexp_replace('ab\n', 'b$', 'X')",
            r"regexp_extract('aab', '(a)\\1(b)', 2)",
        ),
        *select(
            "regexp_replace('12-ab', '([0-9]+)-([a-z]+)', '$2/$1')",
            r"'a\rb' RLIKE 'a.b'",
            "'É' RLIKE '(?i)é'",
            "reverse('ae\u0301')",
        ),
    ],
    "Written casts": [
        *[
            f"SELECT {name}('{text}' AS {kind}) AS v"
            for name in ("CAST", "TRY_CAST")
            for text, kind in (
                (" 12\\t", "INT"),
                ("1.5", "INT"),
                ("1e2", "INT"),
                ("1_0", "INT"),
                ("0x1f", "INT"),
                ("128", "TINYINT"),
                ("1.5d", "DOUBLE"),
                ("-Infinity", "FLOAT"),
                ("1.255", "DECIMAL(3, 2)"),
                ("1e2", "DECIMAL(3, 0)"),
                ("100", "DECIMAL(3, 2)"),
                (" YES", "BOOLEAN"),
                ("on", "BOOLEAN"),
                ("2024-01-31Tx", "DATE"),
                ("2024-01-31 10:00:60", "TIMESTAMP"),
                ("2024-01-31 10:00:00 Asia/Tokyo", "TIMESTAMP"),
                ("2024-01-31 10:00:00Z", "TIMESTAMP_NTZ"),
                ("2024-01-31 10", "TIMESTAMP"),
                ("24-01-31", "DATE"),
            )
        ],
        *select(
            *[
                f"CAST({value} AS STRING)"
                for value in (
                    "1e7",
                    "1234567.0D",
                    "0.0001D",
                    "-1.25e-10",
                    "1e10F",
                    "-0.0D",
                    "array(1.5D, NULL)",
                    "map('a', array(1))",
                    "struct(1, NULL, 'x')",
                    "TIMESTAMP_NTZ '2024-01-31 01:02:03.40'",
                    "INTERVAL '-1 02:03' DAY TO MINUTE",
                    "INTERVAL 1 HOUR 5.25 SECONDS",
                    "INTERVAL '2 weeks'",
                    "DATE '2024-03-01' - DATE '2024-01-31'",
                    "TIMESTAMP '2024-03-01 00:00:01' - DATE '2024-01-31'",
                    "INTERVAL 1 YEAR * 1.5",
                )
            ]
        ),
        *select(
            "CAST(1.567 AS DECIMAL)",
            "CAST(1.005D AS DECIMAL(4, 2))",
            "CAST(double('NaN') AS DECIMAL)",
            "'abcdef'::VARCHAR(3)",
        ),
        *select(
            "CAST(array('1', NULL) AS ARRAY<LONG>)",
            "CAST(struct(1, '2') AS STRUCT<x: STRING, y: SHORT>)",
            "TRY_CAST(1e20 AS INT)",
        ),
        *select(
            "CAST(map('1', 1.5) AS MAP<BYTE, INT>)",
            "CAST(INTERVAL 90 MINUTES AS INTERVAL HOUR)",
            "CAST(3 AS INTERVAL DAY)",
        ),
    ],
    "Times": [
        *select(
            *[
                f"{moment} {sign} {interval}"
                for moment in ("DATE '2024-01-31'", "TIMESTAMP '2024-01-31 10:00:00'", "'2024-01-31'")
                for sign, interval in (("+", "INTERVAL 1 MONTH"), ("-", "INTERVAL 2 DAYS"), ("+", "INTERVAL 36 HOURS"))
                if "MONTH" not in interval or not moment.startswith("'")
            ]
        ),
        *select(
            "DATE '2024-01-31' + 1",
            "timestamp_seconds(1230219000.123)",
            "INTERVAL 1 DAY / 3",
            "2 * INTERVAL 1 DAY - INTERVAL 1 HOUR",
        ),
        *select(
            "INTERVAL 1 DAY / 0", "try_divide(INTERVAL 1 YEAR, 0)", "DATE '2024-01-31' + make_interval(1, 1, 1, 1)"
        ),
        *select(
            "INTERVAL 1 DAY > INTERVAL 23 HOURS", "try_add(DATE '2024-01-31', 1)", "hour('2024-01-31 10:05:00+02:00')"
        ),
        *select(
            "sequence(1, 5, 2)",
            "sequence(3L, 1)",
            "sequence(1, 3, -1)",
            "sequence(DATE '2024-01-30', DATE '2024-02-01')",
        ),
        *select(
            "sequence(DATE '2024-01-31', DATE '2024-04-30', INTERVAL 1 MONTH)", "sequence(1, NULL)", "sequence(2, 2, 0)"
        ),
        *select("sequence(TIMESTAMP '2024-01-01 12:00:00', TIMESTAMP '2024-01-01 00:00:00', INTERVAL -5 HOURS)"),
        *select(
            *[
                f"try_to_timestamp('{text}', \"{pattern}\")"
                for text, pattern in (
                    ("31/Jan/2024:10:05:07 -0700", "dd/MMM/yyyy:HH:mm:ss Z"),
                    ("20240131100507", "yyyyMMddHHmmss"),
                    ("2024-060", "yyyy-DDD"),
                    ("2023-366", "yyyy-DDD"),
                    ("march 5, 99", "MMMM d, yy"),
                    ("12:05 AM", "hh:mm a"),
                    ("13:05 PM", "hh:mm a"),
                    ("24", "kk"),
                    ("2024-01-31T10:05:07.12Z", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"),
                    ("2024-01-31", "yyyy-MM-dd[ HH:mm]"),
                    ("5 +05:30", "H XXX"),
                    ("2024 Europe/Paris", "yyyy VV"),
                    ("2024-01-31 10", "yyyy-MM-dd HH"),
                    ("2024 2023", "yyyy yyyy"),
                )
            ]
        ),
        *[
            _IN_LOS_ANGELES + items
            for items in (
                "TIMESTAMP '2023-11-05 01:30:00', TIMESTAMP '2024-03-10 02:30:00', "
                "CAST(DATE '2024-07-01' AS TIMESTAMP), unix_timestamp('2024-07-01', 'yyyy-MM-dd')",
                "t + INTERVAL 1 DAY, t + INTERVAL 23 HOURS, timestampadd(HOUR, 24, t), date_trunc('day', t), "
                "string(t), date(t), t - TIMESTAMP '2024-03-11 00:00:00' "
                "FROM VALUES (TIMESTAMP '2024-03-09 22:00:00') AS v(t)",
                "date_format(t, 'HH XXX Z O VV'), from_unixtime(0), from_utc_timestamp(t, 'Asia/Tokyo'), "
                "months_between(t, DATE '2024-01-31'), to_json(struct(t)) "
                "FROM VALUES (TIMESTAMP '2024-07-01 20:00:00') AS v(t)",
            )
        ],
        "SELECT window.start, window.end, count(*) FROM VALUES (TIMESTAMP '2024-01-01 10:07:00'), "
        "(TIMESTAMP '2024-01-01 10:09:00'), (TIMESTAMP '1969-12-31 23:51:00') t(at) GROUP BY window(at, '10 minutes')",
    ],
    "Clauses": [
        f"SELECT k, s, sum(n), grouping(k), grouping_id() FROM {_T} GROUP BY k, s WITH ROLLUP",
        f"SELECT k, s, count(*), grouping__id FROM {_T} GROUP BY k, s WITH CUBE HAVING grouping(s) = 1",
        f"SELECT k, s, count(n), grouping_id() FROM {_T} GROUP BY s, k GROUPING SETS ((k), ())",
        f"SELECT /*+ BROADCAST(t), REPARTITION(3) */ k + 1 AS j, j * 2 FROM {_T} DISTRIBUTE BY k SORT BY n",
        f"SELECT k, n FROM {_T} CLUSTER BY k",
        f"SELECT k, n FROM {_T} ORDER BY k DESC, n",
        f"SELECT k, max(n) FROM {_T} GROUP BY ALL ORDER BY ALL",
        f"SELECT * EXCEPT (s), to_json(struct(*)), hash(*), concat_ws('|', t.*) FROM {_T}",
        f"SELECT count(k, n), count(DISTINCT k, s), count(DISTINCT *), count(*) FILTER (WHERE n > 10) FROM {_T}",
        "SELECT k, sort_array(collect_list(n)), sort_array(collect_set(s)), max_by(s, n), min_by(n, n), mode(s, "
        f"true) FROM {_T} GROUP BY k",
        "SELECT array_join(transform(array_sort(collect_set(s)), x -> upper(x)), '-'), "
        f"array_remove(sort_array(collect_list(n)), max(n)) FROM {_T}",
        "SELECT listagg(s, ',') WITHIN GROUP (ORDER BY s DESC), listagg(DISTINCT s) WITHIN GROUP (ORDER BY s), "
        f"mode(s) FROM {_T}",
        "SELECT percentile_cont(0.3) WITHIN GROUP (ORDER BY n DESC), "
        f"percentile_disc(0.25) WITHIN GROUP (ORDER BY n), mode() WITHIN GROUP (ORDER BY k DESC) FROM {_T}",
        "SELECT percentile_disc(0.25) WITHIN GROUP (ORDER BY n DESC), "
        f"percentile_disc(0.6) WITHIN GROUP (ORDER BY n DESC) FROM {_T}",
        "SELECT first(n, true), last(n) IGNORE NULLS, any_value(n, true), first(k), "
        f"collect_list(CAST(NULL AS INT)) FROM {_T} WHERE k = 1",
        "SELECT n, last(n) IGNORE NULLS OVER w, lag(n) IGNORE NULLS OVER w, collect_list(n) OVER w, "
        f"avg(n * 1.5) OVER w FROM {_T} WINDOW w AS (ORDER BY k, s, n)",
        f"SELECT * FROM {_T} PIVOT (sum(n) FOR s IN ('a' AS x, 'b'))",
        f"SELECT * FROM {_T} PIVOT (count(n) c, max(n) m FOR s IN ('a', 'b'))",
        f"SELECT * FROM {_T} UNPIVOT INCLUDE NULLS (v FOR name IN (k, n AS m))",
        f"SELECT * FROM {_T} UNPIVOT ((v, w) FOR name IN ((k, n) AS x, (n, k)))",
        f"SELECT k FROM {_T} LEFT ANTI JOIN VALUES (1) u(j) ON k = j MINUS SELECT 3",
        f"SELECT k, j FROM {_T} LEFT SEMI JOIN range(2) ON k = id, LATERAL (SELECT k + 1 AS j)",
        f"SELECT k FROM {_T} WHERE (k, s) IN ((1, 'a'), (2, 'b')) OR (k, n) IN (SELECT 2, 50)",
        f"FROM {_T} SELECT k WHERE n > 10",
        f"SELECT id, x, y FROM {_NESTED} LATERAL VIEW OUTER explode(a) e AS x LATERAL VIEW explode(array(id, "
        "x)) f AS y",
        f"SELECT * FROM {_NESTED} LATERAL VIEW posexplode(m) e AS i, k, v LATERAL VIEW inline(r) f",
        f"SELECT id, explode_outer(m) AS (k, v), r.p FROM {_NESTED}",
        f"SELECT pos, col FROM (SELECT posexplode(a) FROM {_NESTED})",
        f"SELECT explode(collect_list(id)) FROM {_NESTED}",
        f"SELECT id, stack(2, 'x', id, 'y') AS (k, v) FROM {_NESTED}",
        "SELECT a, b FROM VALUES ('{\"a\": 1, \"b\": [2]}'), (NULL) t(j) LATERAL VIEW json_tuple(j, 'a', "
        "'b') u AS a, b",
        "SELECT id FROM range(1, 10, 4) UNION ALL SELECT col1 FROM VALUES 7, 8",
        "SELECT 1 UNION ALL SELECT '2' UNION ALL SELECT 2.5",
        "SET greeting=hi there;\nSET n=2;\nSELECT '${greeting}', ${n} + 1",
        "DECLARE OR REPLACE VARIABLE least_n INT DEFAULT 30;\nSET VAR least_n = least_n + 10;\n"
        + f"SELECT n FROM {_T} WHERE n >= least_n",
        "CREATE OR REPLACE TEMPORARY FUNCTION half(x INT, "
        "y INT DEFAULT 2) RETURNS INT RETURN x / y;\nSELECT half(7), half(9, 3)",
    ],
}
