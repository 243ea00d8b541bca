"""Recorded from PostgreSQL 15 with the locale C.UTF-8. It needs `psycopg`, and `initdb` on the PATH or Debian's."""

import contextlib
import datetime as dt
import glob
import re
import shutil
from pathlib import Path

import servers
from differential import Failed, Invalid
from written import STANDARD_SPELLINGS, WINDOW_VALUES, queries_in, quoted

_TYPES = {16: "BOOLEAN", 20: "BIGINT", 21: "SMALLINT", 23: "INTEGER", 25: "VARCHAR", 700: "FLOAT", 701: "DOUBLE"}
_TYPES |= {1082: "DATE", 1083: "TIME", 1114: "TIMESTAMP", 1184: "TIMESTAMP WITH TIME ZONE", 1186: "INTERVAL"}
_TYPES |= {114: "JSON", 3802: "JSON", 1007: "INTEGER[]", 1009: "VARCHAR[]", 1016: "BIGINT[]"}


def _interval(text):
    """With months of 30 days, as our results have them."""
    sizes = {"year": 360, "mon": 30, "day": 1}
    days = sum(int(number) * sizes[unit] for number, unit in re.findall(r"([-+]?\d+) (year|mon|day)", text))
    sign, *clock = (re.findall(r"([-+]?)(\d+):(\d+):([\d.]+)", text) or [("", 0, 0, 0)])[0]
    time = dt.timedelta(hours=int(clock[0]), minutes=int(clock[1]), seconds=float(clock[2]))
    return dt.timedelta(days) + (-time if sign == "-" else time)


@contextlib.contextmanager
def connected():
    import psycopg

    programs = Path(shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"))).parent
    with servers.folder() as home:
        servers.prepare([programs / "initdb", "-D", "data", "-U", "test", "--locale=C.UTF-8", "--no-sync"], home)
        command = [programs / "postgres", "-D", "data", "-k", home, "-h", "", "-F", "--timezone=UTC", "--jit=off"]

        def connect():
            return psycopg.connect(
                host=str(home), user="test", dbname="postgres", autocommit=True, prepare_threshold=None
            )

        with servers.serving(command, home, connect, psycopg.OperationalError, **servers.AS_USER) as connection:
            for name, read in (("interval", _interval), ("json", str), ("jsonb", str)):
                load = {"load": lambda self, data, read=read: read(bytes(data).decode())}
                connection.adapters.register_loader(name, type("Loader", (psycopg.adapt.Loader,), load))
            yield connection


@contextlib.contextmanager
def engine():
    import psycopg

    def run(sql):
        try:
            connection.execute("DISCARD ALL")
            cursor = connection.execute(sql)
            results = [(each.description, each.fetchall()) for each in cursor.results() if each.description]
            return [_TYPES.get(column.type_code) for column in results[-1][0]], results[-1][1]
        except psycopg.Error as error:
            raise (Invalid if (error.sqlstate or "42").startswith("42") else Failed) from error

    with connected() as connection:
        yield run


def _typed(kind, *values):
    return [f"'{value}'::{kind}" for value in values]


def _texts(*values):
    return _typed("text", *values)


_DOCUMENTS = (
    '{"a": {"b": [1, "x", null]}, "bb": 1.50, "c": "é\\n\\"", "a b": null}',
    '[1, "a", [2, 3], {"a": true}, null]',
    *['{"bb": 1.5}', '"a"', "1e2", "null", "{}", "[]", "[1, [3]]"],
)
_DATE_PATTERNS = (
    "YYYY-MM-DD HH24:MI:SS",
    "Day, DD Month YYYY",
    "FMDay, FMDDth FMMonth yy",
    "DY dy Dy MON mon Mon MONTH day DAY|",
    "HH12:MI:SS.MS AM pm A.M. US FF1 FF4 HH SSSS",
    'YYYY-"Q"Q "week" WW W IW IYYY IYY IY I ID IDDD D DDD CC J',
    "YYY Y RM rm FMRM BC a.d. FMHH24 FMMI FMMM DDTH 100%",
    "OF TZH:TZM TZ TMMonth",
    *["yyyymmdd hh24miss", "HH24:MI:SS", "DD HH12 MM YYYY", ""],
)
_UNITS = [
    "day",
    "microseconds",
    "milliseconds",
    "second",
    "minute",
    "hour",
    "week",
    "month",
    "quarter",
    "YEAR",
    "decade",
    "century",
    "millennium",
]
_COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
VALUES = {
    **WINDOW_VALUES,
    "VARCHAR": _texts("Hello, wORLD 1x", "", " é ß  ", "l", "a,b,,c", "it''s \\ ok"),
    "part VARCHAR": _texts("l", "", "é", "lo,", ","),
    "separator VARCHAR": _texts(",", "", "l", ", "),
    "BOOLEAN": ["true", "false"],
    "SMALLINT": _typed("smallint", 7, -32768, 0),
    "INTEGER": ["7", "0", "-3", "2147483647", "100", "-1"],
    "BIGINT": ["2", "0", "-1", "1", "20", "-3"],
    "LARGE": _typed("bigint", 15, -922337203685477, 3000000000, -4),
    "DECIMAL": ["12.50", "-2.5", "0.0", "0.125", "9999.995", "3."],
    "FLOAT": _typed("real", 1.5, -0.25, 1e10),
    "DOUBLE": _typed("float8", 2.5, 0, -0.5, 1e15, 0.001234, -7.75),
    **dict.fromkeys(["y DOUBLE", "x DOUBLE"], _typed("float8", 2.5, 0, -0.5, 100, 0.001234, -7.75)),
    "BLOB": _typed("bytea", "\\x41c3a9", "", "abc" * 30),
    "DATE": _typed("date", "2024-02-29", "2021-01-03", "1969-12-31", "2000-01-01"),
    "TIME": _typed("time", "13:04:05.25", "00:00", "23:59:59.999999"),
    "TIMESTAMP": _typed(
        "timestamp", "2024-01-31 15:04:05.123456", "2023-03-01", "1900-12-22 00:30", "2021-01-03 12:00"
    ),
    "TIMESTAMPTZ": _typed("timestamptz", "2024-03-10 07:30:00.5+00", "2023-11-05 05:30+00", "1999-12-31 23:00-03"),
    "INTERVAL": _typed(
        "interval", "1 mon 2 days 03:04:05.5", "0", "-1 year -2 mons", "50 h", "45 days -1 h", "-90 min"
    ),
    "JSON": _typed("jsonb", *_DOCUMENTS),
    "INTEGER[]": _typed("int[]", "{7,0,7}", "{}", "{NULL,-3}", "{7}"),
    "VARCHAR[]": _typed("text[]", "{l,a}", "{}", '{NULL,"","a b"}', "{a}"),
    "json_object_keys.document": _typed("json", '{"b": 1, "a": 2, "b": 3}', "{}", "[]"),
    "key VARCHAR": _texts("a", "bb", "c", "a b", "0"),
    "step VARCHAR": _texts("a", "b", "0", "-1", "2"),
    "path VARCHAR[]": _typed("text[]", "{a,b,1}", "{}", "{a}", "{2,-1}", "{z}", "{9}", "{a,b,-9}", "{z,y}", "{3,a}"),
    "pattern VARCHAR": _texts(
        "l+", r"(\w+), (x)?(\w)", "^h", r"\d|,", "[[:alpha:]]{2}", r"\s+", r"\yw", "c$", "(", "."
    ),
    "replacement VARCHAR": _texts("-", "", r"<\1\&>", r"\\$1"),
    "flags VARCHAR": _texts("", "i", "g", "gi", "n"),
    **dict.fromkeys(["like.pattern", "ilike.pattern"], _texts("%o%", "h%", "_", "", r"%\\%", "a,b#,%")),
    "similar to.pattern": _texts("%(o|x)%", "[a-z]", "_+", "a.b%", "", "(a|,|b|c){6}"),
    "escape VARCHAR": quoted("#", ""),
    "encoding VARCHAR": _texts("hex", "base64", "UTF8"),
    "decode.text": _texts("41c3", "", "QUJD"),
    "template VARCHAR": _texts("%s and %%", "%2$s %1$L %s", "[%5s|%-5s]", "plain"),
    "code BIGINT": ["65", "233", "0", "128512"],
    "n BIGINT": _typed("bigint", 5, 0, -1, 20),
    "bits INTEGER": ["2", "0", "31", "33", "-1"],
    "buckets INTEGER": ["5", "0", "1"],
    "exponent NUMBER": ["2", "0.5", "-1", "0", "3.0", "1.5::float8"],
    "exp.x": ["1.0", "-2.5", "0", "10.25", "2::float8", "1000::float8", "-1000::float8"],
    "power.x": ["2", "1.05", "0", "-2.5", "12.50", "0.25::float8"],
    "factor DOUBLE": _typed("float8", 2.5, 0, -1, 7, 0.33),
    "seconds DOUBLE": _typed("float8", 1700000000.5, 0, -1.25),
    **dict.fromkeys(["sec DOUBLE", "secs DOUBLE"], _typed("float8", 5.25, 0, 59.999999)),
    "year BIGINT": ["2024", "1999", "0"],
    **dict.fromkeys(["month BIGINT", "hour BIGINT", "min BIGINT"], ("2", "12", "1", "61")),
    "day BIGINT": ["29", "1", "31"],
    "zone VARCHAR": _texts("America/New_York", "UTC", "Asia/Kolkata", "CET", "pst", "UTC+3", "-02:30", "Nowhere"),
    "zone INTERVAL": _typed("interval", "-8:00", "5:30"),
    "stride INTERVAL": _typed("interval", "15 min", "1 day", "1 mon", "0"),
    "unit VARCHAR": quoted(*_UNITS),
    "field VARCHAR": quoted(*_UNITS, "epoch", "dow", "isodow", "doy", "isoyear", "timezone", "timezone_hour"),
    "to_char.pattern": _texts(*_DATE_PATTERNS),
    "picture VARCHAR": _texts("9,999,990.00", "MI999", "FM999PR", "999.9S", "FM$9,999.00", '990.9"%"', "FM0.999"),
    "fraction ANY": ["0.5", "0", "1", "0.3", "ARRAY[0.25, 0.9]"],
    "STRUCT": ["ROW(1, 'a'::text, NULL::int)", "ROW(1.50, ARRAY[true], DATE '2024-01-31')"],
}
_NULL_TYPES = {"VARCHAR": "text", "BIGINT": "int", "LARGE": "bigint", "DECIMAL": "numeric(5, 1)", "FLOAT": "real"}
_NULL_TYPES |= {"DOUBLE": "float8", "BLOB": "bytea", "JSON": "jsonb", "VARCHAR[]": "text[]"}
_PLAIN_TYPES = ["BOOLEAN", "SMALLINT", "INTEGER", "DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "INTERVAL", "INTEGER[]"]
NULLS = {kind: f"NULL::{_NULL_TYPES.get(kind, kind)}" for kind in [*_NULL_TYPES, *_PLAIN_TYPES]}
_SCALARS = ["VARCHAR", "INTEGER", "DOUBLE", "BOOLEAN", "DATE", "TIMESTAMP", "TIMESTAMPTZ", "INTERVAL", "DECIMAL"]
FAMILIES = {
    "NUMBER": ["INTEGER", "DECIMAL", "DOUBLE", "LARGE", "SMALLINT", "FLOAT"],
    "NUMERIC": ["DECIMAL", "INTEGER"],
    "INT": ["INTEGER", "LARGE", "SMALLINT"],
    "T": ["INTEGER", "VARCHAR"],
    "LIST": ["INTEGER[]", "VARCHAR[]"],
    "ANY": ["INTEGER", "VARCHAR", "DATE"],
    "SCALAR": _SCALARS,
    **{
        f"{name}.ANY": [*_SCALARS, "VARCHAR[]", "JSON"]
        for name in ("concat", "to_json", "to_jsonb", "json_build_array")
    },
    **{f"{name}.ANY": ["INTEGER"] for name in ("coalesce", "greatest", "least", "nullif")},
    **{
        f"{name}.NUMBER": ["INTEGER", "DECIMAL", "DOUBLE"]
        for name in ("var_samp", "var_pop", "stddev_samp", "stddev_pop")
    },
    "to_char.NUMBER": ["DECIMAL", "INTEGER"],
}
SPELLINGS = {
    **STANDARD_SPELLINGS,
    **{f"{symbol} any": f"({{0}}) {symbol} ANY ({{1}})" for symbol in _COMPARISONS},
    **{name: f"{name}({{0}} ORDER BY i DESC)" for name in ("array_agg", "json_agg", "jsonb_agg")},
    **{name: f"{name}({{1}}) WITHIN GROUP (ORDER BY {{0}})" for name in ("percentile_cont", "percentile_disc")},
    **{name: f"{name}({{0}}, {{1}} ORDER BY i)" for name in ("string_agg", "json_object_agg", "jsonb_object_agg")},
    "mode": "mode() WITHIN GROUP (ORDER BY {0})",
    "rlike": "({0}) ~ ({1})",
    "bitwise xor": "({0}) # ({1})",
    "[:]": "({0})[{1}:{2}]",
    "overlay/3": "overlay({0} PLACING {1} FROM {2})",
    "overlay/4": "overlay({0} PLACING {1} FROM {2} FOR {3})",
}
BY_QUERY = {
    *[
        "random",
        "gen_random_uuid",
        "grouping",
        "now",
        "current_date",
        "current_timestamp",
        "localtime",
        "localtimestamp",
        "age",
        "array",
        "row",
    ],
    *["overlaps", "generate_series", "to_date", "to_timestamp", "to_number", "json_build_object", "jsonb_build_object"],
    *[f"{symbol} any" for symbol in _COMPARISONS],
}
QUERIES = queries_in("postgres")
# The tables of the reports.
_SHOP = """WITH orders AS (
  SELECT n AS id, n * 7 % 11 AS customer, TIMESTAMP '2024-01-01' + n * n * INTERVAL '97 minutes' AS placed,
    (n * 3719 % 9973 / 100.0)::numeric(8, 2) AS total, (ARRAY['paid', 'refunded', 'paid', NULL])[n % 4 + 1] AS status,
    string_to_array(substr('new,gift,bulk', n % 3 * 4 + 1), ',') AS tags,
    jsonb_build_object('channel', (ARRAY['web', 'app'])[n % 2 + 1], 'items', jsonb_build_array(n % 5, n % 3)) AS extra
  FROM generate_series(1, 60) n
), customers AS (
  SELECT n AS id, 'ann o''lee ' || n AS name, format('user%s@site%s.example', n, n % 3) AS email,
    DATE '1980-02-29' + n * 1000 AS born
  FROM generate_series(0, 12) n
)"""
QUERIES["Reports"] = [" ".join(_SHOP.split()) + " " + report for report in QUERIES["Reports"]]
