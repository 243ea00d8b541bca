"""Extreme values of every type, and calls of every cast and function on them."""

import itertools
import re

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.functions import FUNCTIONS

_MOMENTS = [
    *["infinity", "-infinity", "294247-01-10 04:00:54.775806", "290309-12-22 (BC) 00:00:00", "270000-02-29 12:00:00"],
    *["10000-01-01 00:00:00", "9999-12-31 23:59:59.999999", "0001-01-01 00:00:00", "0001-12-31 (BC) 23:59:59.5"],
    *["0044-03-15 (BC) 12:00:00", "1969-12-31 23:59:59.999999", "2024-02-29 13:14:15.678901", "2262-04-12 00:00:00"],
]
_FLOATS = ["nan", "inf", "-inf", "-0.0", "0", "1", "-1", "0.5", "-2.5", "2147483647.5", "9223372036854775808"]
_SPELLINGS = {
    **{
        str(kind): [*kind.bounds, kind.bounds[1] - 1, 0, 1, 3, *([-1] if kind.bounds[0] else [])] for kind in t.INTEGERS
    },
    "UHUGEINT": [0, 1, 3, 2**127, 2**128 - 2, 2**128 - 1],
    "BOOLEAN": ["true", "false"],
    "FLOAT": [*_FLOATS, "3.4028235e38", "-3.4028235e38", "1e-45"],
    "DOUBLE": [*_FLOATS, "1.7976931348623157e308", "-1.7976931348623157e308", "5e-324", "1e38", "-1e19"],
    "DECIMAL(38,0)": ["9" * 38, "-" + "9" * 38, "0", "1"],
    "DECIMAL(38,38)": ["0." + "9" * 38, "-0." + "9" * 38, "0", "0.5"],
    "DECIMAL(38,10)": ["9" * 28 + "." + "9" * 10, "-" + "9" * 28 + ".5", "0", "1e-10"],
    "DECIMAL(18,3)": ["9" * 15 + ".999", "-" + "9" * 15 + ".999", "0", "2.5"],
    "DECIMAL(4,1)": ["999.9", "-999.9", "0", "-0.5"],
    "VARCHAR": [
        *["", " ", "a", "abc,def", "ß\U0010ffffé", "\ufb01İǅᾳ", "e\u0301\U0001f600", "%", "\\", "x" * 300],
        *[
            "1e400",
            "-0",
            "9" * 40,
            "nan",
            "infinity",
            "-infinity",
            "epoch",
            "24:00:00",
            "2020-01-01 24:00:00",
        ],
        *["0000-01-01", "5881580-07-10", "5881580-07-11", "0044-03-15 (BC)", "2147483648 days", "9999999999 hours"],
    ],
    "BLOB": ["", "a", r"\x00\xFF", r"\xC3"],
    "DATE": [
        *["infinity", "-infinity", "5881580-07-10", "5877642-06-25 (BC)", "270000-02-29", "10000-01-01", "9999-12-31"],
        *["0001-01-01", "0001-12-31 (BC)", "0101-03-15 (BC)", "1969-12-31", "2024-02-29"],
    ],
    "TIME": ["00:00:00", "23:59:59.999999", "12:00:00.5"],
    "TIMESTAMP": _MOMENTS,
    "TIMETZ": ["00:00:00+15:59:59", "23:59:59.999999-15:59:59", "12:00:00.5+05:30", "06:30:00.5+00"],
    "TIMESTAMPTZ": _MOMENTS,
    **{kind: [text for text in _MOMENTS if "294247" not in text] for kind in ("TIMESTAMP_S", "TIMESTAMP_MS")},
    "TIMESTAMP_NS": [
        *["infinity", "-infinity", "2262-04-11 23:47:16.854775806", "1677-09-22 00:00:00"],
        *["1969-12-31 23:59:59.999999999", "1970-01-01 23:59:59.9999995"],
    ],
    "TIMESTAMPTZ_NS": ["infinity", "2262-04-11 23:47:16.854775806", "1969-12-31 23:59:59.999999999"],
    "INTERVAL": [
        *["2147483647 months", "-2147483647 months", "2147483647 days", "-2147483647 days", "0 days", "1 day"],
        *["9223372036854775807 us", "-9223372036854775807 us", "1 month -30 days", "-1 us", "14 months"],
    ],
}
# Each type's values, as SQL.
VALUES = {kind: [f"'{text}'::{kind}" for text in texts] + [f"NULL::{kind}"] for kind, texts in _SPELLINGS.items()}
for _kind in ("BIGINT", "HUGEINT", "DOUBLE", "VARCHAR", "DATE", "INTERVAL"):
    _items = VALUES[_kind]
    _lists = ["", _items[-1], _items[0], f"{_items[0]}, {_items[0]}", ", ".join(_items[1:5] + _items[-1:])]
    VALUES[f"{_kind}[]"] = [f"[{items}]::{_kind}[]" for items in _lists] + [f"NULL::{_kind}[]"]
VALUES["STRUCT(a DATE, b BIGINT)"] = [
    f"{{'a': {a}, 'b': {b}}}" for a, b in zip(VALUES["DATE"], VALUES["BIGINT"], strict=False)
]
_MAP, _ENUM = "MAP(VARCHAR, BIGINT)", "ENUM('b', '', 'a')"
# These are only arguments of functions.
_ARGUMENTS = {
    "UUID": [f"{text}::UUID" for text in (repr("0" * 32), repr("f" * 32), "NULL")],
    "JSON": [f"{text}::JSON" for text in ("'null'", "'[]'", """'{"a":[1,"b"]}'""", "NULL")],
    "FLOAT[]": [f"{items}::FLOAT[]" for items in ("[0, 1]", "[2.5, -1]", "NULL")],
    "BOOLEAN[]": [f"{items}::BOOLEAN[]" for items in ("[]", "[true, false]", "NULL")],
    _MAP: [f"{entries}::{_MAP}" for entries in ("map([], [])", "map(['a', ''], [1, NULL])", "NULL")],
    _ENUM: [f"{label}::{_ENUM}" for label in ("'b'", "''", "NULL")],
}
_CAST_TYPES = list(VALUES)
VALUES |= _ARGUMENTS

_INTEGERS = [str(kind) for kind in t.INTEGERS]
_EXACT = _INTEGERS + [kind for kind in VALUES if kind.startswith("DECIMAL")]
_FAMILIES = {
    "ANY": _CAST_TYPES,
    "MAP": [_MAP],
    "ENUM": [_ENUM],
    "NUMBER": [*_EXACT, "FLOAT", "DOUBLE"],
    "INT": _INTEGERS,
    "EXACT": _EXACT,
    "LIST": [kind for kind in VALUES if kind.endswith("[]")],
    "MOMENT": ["TIMESTAMP", "TIMESTAMPTZ", "DATE", "TIMESTAMP_NS"],
}
_UNITS = ["millennium", "century", "decade", "year", "quarter", "month", "week", "day", "hour", "second", "microsecond"]
# Constants that mean something to a function, where any others would only be refused.
_WORDS = {
    "date_part": [*_UNITS, "epoch", "dow", "isoyear", "yearweek"],
    "date_(diff|sub|trunc)": _UNITS,
    "str[fp]time|try_strptime": ["%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%d", "%a %b %j %y", "%G %V %u %U", "%c", "%p"],
    "time(zone|_bucket)|make_timestamptz": ["UTC", "Asia/Kolkata"],
    "printf": ["%d", "%s", "%x", "%.2f", "%,d", "%e", "%g", "%10s"],
    "format": ["{}", "{:.2}", "{:,}", "{:.2f}", "{:>10}", "{:x}"],
    "list_(reverse_)?sort": ["NULLS FIRST", "DESC"],
    "list_aggregate": ["sum", "avg", "max", "median", "string_agg"],
}
# Their answers are by chance, by the clock, or approximate.
_UNREPEATABLE = (
    *("random", "approx_count_distinct", "approx_quantile"),
    *("now", "today", "localtimestamp", "localtime", "current_time", "ago", "current_setting"),
)


def casts():
    """For each cast, its SQL with a {} for the value, and the value's type."""
    for source, to, word in itertools.product(_CAST_TYPES, _CAST_TYPES, ("CAST", "TRY_CAST")):
        yield f"{word}({{}} AS {to})", [source], "scalar"


def calls(random):
    """For each overload of each function, a call with a {} for each value, the values' types, and its kind."""
    for name, function in FUNCTIONS.items():
        if name == function.names[0] and name not in _UNREPEATABLE:
            for overload in function.overloads:
                yield *_call(name, overload, random), function.kind


def _call(name, overload, random):
    shared = random.choice(_FAMILIES["LIST"])
    families = {**_FAMILIES, "T": [shared.removesuffix("[]")], "T[]": [shared]}
    arguments, kinds = [], []
    for parameter in overload.parameters + (overload.parameters[-1:] if overload.signature.endswith("...") else ()):
        if parameter == "LAMBDA":
            arguments.append("lambda x: x IS NOT NULL")
        elif parameter.startswith("const ") or (parameter == "VARCHAR" and _takes_word(name, len(arguments))):
            arguments.append(_constant(name, parameter.removeprefix("const "), random))
        else:
            choices = families.get(parameter, [parameter])
            kinds.append(
                kinds[-1] if kinds and kinds[-1] in choices and random.random() < 0.6 else random.choice(choices)
            )
            arguments.append("{}")
    if name[0].isalpha():
        return f'"{name}"({", ".join(arguments)})', kinds
    return f"({f' {name} '.join(arguments)})" if len(arguments) == 2 else f"({name} ({arguments[0]}))", kinds


def _takes_word(name, place):
    """Whether a text argument is a date part, a time zone or a format, which may also be a column."""
    return bool(re.fullmatch("date_.*|time(zone|_bucket)|make_timestamptz|strftime", name)) or (
        name.endswith("strptime") and place == 1
    )


def _constant(name, kind, random):
    words = next((words for names, words in _WORDS.items() if re.fullmatch(names, name)), None)
    if words and kind == "VARCHAR":
        return "'" + random.choice(words).replace("{", "{{").replace("}", "}}") + "'"
    return random.choice(["0", "0.5", "1"] if kind == "ANY" else VALUES[kind])
