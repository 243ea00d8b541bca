"""Functions that mean the same in several dialects. A dialect's table takes those that its tests confirm."""

from typing import NamedTuple

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, null
from sqlmr.compiler.binder.placement import GroupingCall
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.standard.building import guarded
from sqlmr.compiler.dialects.standard.numbers import finite
from sqlmr.compiler.dialects.table import Kind, Meaning, TableDialect
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null, when
from sqlmr.compiler.functions.table import Build
from sqlmr.compiler.settings import BINARY

TEXT, NUMBERS, CONDITIONAL, PATTERNS = "Text", "Numbers", "Conditional", "Patterns"
DATES, ARRAYS, AGGREGATES, WINDOWS = "Dates and times", "Arrays", "Aggregates", "Window functions"
TABLES = "Table functions"

_KINDS: dict[str, Kind] = {AGGREGATES: "aggregate", WINDOWS: "window"}
_ONE, _TWO = "text VARCHAR", "text VARCHAR, part VARCHAR"
_PADDING = "text VARCHAR, width BIGINT, fill VARCHAR = ' '"


class _Shared(NamedTuple):
    """With no meaning, it is our own function of that name."""

    section: str
    signatures: str
    meaning: Meaning | None = None


def _in_domain(name: str) -> Build:
    return lambda *values: finite(call(name, *values), name, *values)


def _unless_any_null(name: str) -> Build:
    return lambda *values: unless_null(values, call(name, *values))


def _of_varying(name: str, *varying: str) -> _Shared:
    """NULL unless these arguments vary, where our own gives NaN."""
    condition = " AND ".join(f"regr_s{each}{each}(y, x) <> 0" for each in varying)
    return _Shared(AGGREGATES, "y DOUBLE, x DOUBLE", f"CASE WHEN {condition} THEN {name}(y, x) END")


def _nth_value(value: Scalar, place: Scalar) -> Scalar:
    return checked(call("nth_value", value, place), sql("place < 1", place=place), "nth_value counts from 1.")


_CATALOG = {
    **dict.fromkeys(["lower", "length", "reverse", "ascii", "md5"], _Shared(TEXT, _ONE)),
    **dict.fromkeys(["starts_with", "ends_with", "contains", "strpos"], _Shared(TEXT, _TWO)),
    **dict.fromkeys(["left", "right", "repeat"], _Shared(TEXT, "text VARCHAR, count BIGINT")),
    **dict.fromkeys(["replace", "translate"], _Shared(TEXT, f"{_TWO}, replacement VARCHAR")),
    **{
        name: _Shared(TEXT, "text VARCHAR, characters VARCHAR = ' '", f"{own}(text, characters)")
        for own, side in (("trim", "both"), ("ltrim", "leading"), ("rtrim", "trailing"))
        for name in (own, f"trim {side}")
    },
    **{
        name: _Shared(TEXT, _PADDING, f"if(fill = '', left(text, if(width < 0, 0, width)), {name}(text, width, fill))")
        for name in ("lpad", "rpad")
    },
    "upper": _Shared(TEXT, _ONE, "replace(upper(text), 'ẞ', 'ß')"),
    "octet_length": _Shared(TEXT, _ONE),
    "position": _Shared(TEXT, "part VARCHAR, text VARCHAR", "strpos(text, part)"),
    "chr": _Shared(TEXT, "code BIGINT"),
    "||": _Shared(TEXT, "a VARCHAR, b VARCHAR"),
    "like": _Shared(PATTERNS, "text VARCHAR, pattern VARCHAR | text VARCHAR, pattern VARCHAR, escape const VARCHAR"),
    "ilike": _Shared(PATTERNS, "text VARCHAR, pattern VARCHAR | text VARCHAR, pattern VARCHAR, escape const VARCHAR"),
    **dict.fromkeys(["sin", "cos", "tan", "atan", "tanh", "cbrt", "degrees", "radians"], _Shared(NUMBERS, "x DOUBLE")),
    **{
        key: _Shared(NUMBERS, "x DOUBLE", meaning)
        for name in ("sqrt", "exp", "ln", "log10", "log2", "asin", "acos", "sinh", "cosh")
        for key, meaning in ((name, None), (f"checked {name}", _in_domain(name)))
    },
    "pow": _Shared(NUMBERS, "x DOUBLE, y DOUBLE"),
    "checked pow": _Shared(NUMBERS, "x DOUBLE, y DOUBLE", _in_domain("pow")),
    "atan2": _Shared(NUMBERS, "y DOUBLE, x DOUBLE"),
    "abs": _Shared(NUMBERS, "x NUMBER"),
    "pi": _Shared(NUMBERS, ""),
    "random": _Shared(NUMBERS, ""),
    **dict.fromkeys(["&", "|", "xor"], _Shared(NUMBERS, "a INT, b INT")),
    "~": _Shared(NUMBERS, "a INT"),
    "coalesce": _Shared(CONDITIONAL, "value T..."),
    "ifnull": _Shared(CONDITIONAL, "value T, other T"),
    **dict.fromkeys(["greatest", "least"], _Shared(CONDITIONAL, "value T...")),
    **{f"strict {n}": _Shared(CONDITIONAL, "value T...", _unless_any_null(n)) for n in ("greatest", "least")},
    "count": _Shared(AGGREGATES, " | value ANY"),
    **dict.fromkeys(["min", "max", "any_value"], _Shared(AGGREGATES, "value ANY")),
    **dict.fromkeys(["bool_and", "bool_or"], _Shared(AGGREGATES, "value BOOLEAN")),
    **dict.fromkeys(["bit_and", "bit_or", "bit_xor"], _Shared(AGGREGATES, "value INT")),
    **dict.fromkeys(["var_samp", "var_pop", "stddev_samp", "stddev_pop"], _Shared(AGGREGATES, "value DOUBLE")),
    **dict.fromkeys(
        [
            "covar_samp",
            "covar_pop",
            "regr_count",
            "regr_avgx",
            "regr_avgy",
            "regr_sxx",
            "regr_syy",
            "regr_sxy",
            "regr_r2",
        ],
        _Shared(AGGREGATES, "y DOUBLE, x DOUBLE"),
    ),
    "corr": _of_varying("corr", "x", "y"),
    "regr_slope": _of_varying("regr_slope", "x"),
    "regr_intercept": _of_varying("regr_intercept", "x"),
    "count_if": _Shared(AGGREGATES, "condition BOOLEAN", "count(CASE WHEN condition THEN 1 END)"),
    "min_by": _Shared(AGGREGATES, "value ANY, key ANY", "arg_min_null(value, key)"),
    "max_by": _Shared(AGGREGATES, "value ANY, key ANY", "arg_max_null(value, key)"),
    "array_agg": _Shared(AGGREGATES, "value ANY"),
    "approx_count_distinct": _Shared(AGGREGATES, "value ANY"),
    "grouping": _Shared(CONDITIONAL, "key ANY...", lambda *keys: GroupingCall(keys, t.BIGINT)),
    **dict.fromkeys(["row_number", "rank", "dense_rank", "percent_rank", "cume_dist"], _Shared(WINDOWS, "")),
    "ntile": _Shared(WINDOWS, "tiles const BIGINT"),
    **dict.fromkeys(["first_value", "last_value"], _Shared(WINDOWS, "value ANY")),
    "nth_value": _Shared(WINDOWS, "value ANY, place const BIGINT", _nth_value),
    **dict.fromkeys(
        ["lag", "lead"],
        _Shared(WINDOWS, "value T | value T, distance const BIGINT | value T, distance const BIGINT, other T"),
    ),
}

ALL_WINDOWS = "row_number; rank; dense_rank; percent_rank; cume_dist; first_value; last_value; nth_value; lag; lead"
ALL_TRIMS = "trim both; trim leading; trim trailing"


def adopt(dialect: TableDialect, entries: str, returns: t.Type | None = None) -> None:
    """Entries are separated by semicolons. Each is its names, then ` = ` and the catalog's name if not the first."""
    for entry in entries.split("; "):
        names, _, key = entry.partition(" = ")
        key = key or names.split(", ")[0]
        title, signatures, meaning = _CATALOG[key]
        section = dialect.section(title, _KINDS.get(title, "scalar"))
        if meaning is None:
            section.same(names, signatures, key, returns)
        else:
            build = guarded(signatures, meaning) if isinstance(meaning, str) else meaning
            section.define(names, signatures, _returning(returns, build) if returns else build)


def _returning(kind: t.Type, build: Build) -> Build:
    return lambda *values: cast(build(*values), kind)


def add_nullif(dialect: TableDialect) -> None:
    """It compares as the dialect's `=` does."""

    def nullif(value: Scalar, other: Scalar) -> Scalar:
        return when(equal(dialect, value, other), null(), value)

    dialect.section(CONDITIONAL).define("nullif", "value ANY, other ANY", nullif)


def equal(dialect: TableDialect, left: Scalar, right: Scalar, operator: str = "=") -> Scalar:
    left, right = dialect.compared([left, right])
    collate = (
        f" COLLATE {dialect.collation}" if left.type == right.type == t.VARCHAR and dialect.collation != BINARY else ""
    )
    return sql(f"a{collate} {operator} b", a=left, b=right)


def add_if(dialect: TableDialect, names: str) -> None:
    def choose(condition: Scalar, value: Scalar, other: Scalar) -> Scalar:
        return when(dialect.condition(condition), *dialect.mixed([value, other]))

    dialect.section(CONDITIONAL).define(names, "condition ANY, value ANY, other ANY", choose)


def add_clock(dialect: TableDialect, names: str, own: str) -> None:
    dialect.section(DATES).define(names, "", own, niladic=True)
