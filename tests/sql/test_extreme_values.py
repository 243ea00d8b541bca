"""Extreme values of every type through every cast and function: DuckDB's value, or a clear error.

A run tries a seeded sample of the casts and overloads. SQLMR_EXAMPLES sets its size, and 9,000 reach them all.
"""

import math
import os
import random
import re

import duckdb
import pytest
from extremes import VALUES, calls, casts
from oracle import same

import sqlmr

EXAMPLES = int(os.environ.get("SQLMR_EXAMPLES", "150"))
ROWS = 6
WINDOWED = "CALL OVER (ORDER BY n ROWS 1 PRECEDING) AS v, n"
FORMS = {"scalar": ["CALL AS v, n"], "window": [WINDOWED], "aggregate": [WINDOWED, "CALL AS v, 0 AS n"]}
# The cases in which only NULLs are compared.
OPEN_ANSWERS = (
    "mode|list_distinct|list_intersect",  # SQL leaves ties and order open
    "quantile_cont|median|avg.*INTERVAL",  # DuckDB's last digits are inexact
    "timezone.*INTERVAL.*TIMETZ",  # DuckDB moves the time by an offset's fraction of a second
    "timezone.*TIMESTAMP_NS",  # a TIMESTAMPTZ has microseconds
)
# The cases in which DuckDB gives up although the right value is in range.
STRICTER_IN_DUCKDB = (
    "Substring (offset|length) outside",
    "avg.*(Overflow in addition|can't be cast)",
    "(range|generate_series).*(Date out of range|not in timestamp range)",
    "epoch_ms.*TIMESTAMP",
    "(median|quantile_cont|time_bucket).*to Microseconds",
    "Unimplemented type for cast",
)
# Whether a sum of products overflows to infinity or to NaN depends on the order of the steps.
MOMENTS, HUGE = "var_|stddev|corr|regr_", "inf|e308"


def comparable(kind, text):
    """Values travel as text, which holds any date. Floats may differ in their last digits."""
    if text is None or kind.removesuffix("[]") not in ("DOUBLE", "FLOAT"):
        return text
    numbers = [None if item == "NULL" else float(item) for item in re.findall(r"[^\[\], ]+", text)]
    return [float(f"{number:.5g}") if number and kind.startswith("FLOAT") else number for number in numbers]


def answer(engine, sql):
    """The values of the column v, or the error."""
    try:
        rows = engine.sql(f"SELECT n, typeof(v), v::VARCHAR FROM ({sql})").fetchall()
    except (sqlmr.Error, duckdb.Error) as error:
        return error
    except UnicodeDecodeError as error:  # a message of DuckDB's can end inside a character
        if isinstance(engine, sqlmr.Connection):
            raise
        return duckdb.DataError(str(error))
    return [comparable(kind, text) for _, kind, text in sorted(rows)]


def is_right(case, got, wanted):
    if isinstance(got, Exception):
        return not isinstance(got, sqlmr.InternalError)
    if isinstance(wanted, Exception):
        return not isinstance(wanted, duckdb.DataError) or bool(
            re.search("|".join(STRICTER_IN_DUCKDB), f"{case} {wanted}")
        )
    if case == "TRY_CAST({} AS TIME) of ['TIMESTAMPTZ']":  # DuckDB has no such cast, and gives NULL
        return True
    if re.search("|".join(OPEN_ANSWERS), case):
        return [value is None for value in got] == [value is None for value in wanted]
    return same(got, wanted)


def differ_only_by_rounding(got, wanted, ys):
    """An intercept is the mean of y less a number that may be as large, so it is only as exact as the largest y."""
    if isinstance(got, Exception) or isinstance(wanted, Exception):
        return False
    sizes = [abs(float(found[1])) for y in ys if (found := re.match(r"'(-?\d[^']*)'", y))]
    error = math.ulp(max(sizes, default=0))
    return all(a == b or bool(a and b and abs(a[0] - b[0]) <= error) for a, b in zip(got, wanted, strict=True))


def on_columns(call, rows):
    columns = [f"c{place}" for place in range(len(rows[0]))]
    values = ", ".join(f"({', '.join([*row, str(n)])})" for n, row in enumerate(rows))
    return f"SELECT {call.format(*columns)} FROM (VALUES {values}) t({', '.join([*columns, 'n'])})"


def faults(con, oracle, case, generator):
    """Each query on a cast or overload whose answer is wrong, with both answers."""
    template, kinds, function_kind = case
    pools = [[v for v in VALUES[kind] if not (re.search(MOMENTS, template) and re.search(HUGE, v))] for kind in kinds]
    rows = [[generator.choice(pool) for pool in pools] for _ in range(ROWS)]
    pending = [(form.replace("CALL", template), rows) for form in FORMS[function_kind]]
    if function_kind == "scalar":
        pending += [(f"{template.format(*row)} AS v, 0 AS n", None) for row in rows[:2]]
    while pending:
        call, part = pending.pop()
        sql = on_columns(call, part) if part else f"SELECT {call}"
        got, wanted = answer(con, sql), answer(oracle, sql)
        if isinstance(got, sqlmr.BindError):
            continue
        if part is rows and (isinstance(got, Exception) or isinstance(wanted, Exception)):
            # One row's error hides the other rows' values.
            pending += [(call, [row, row]) for row in rows]
            if function_kind != "scalar":
                pending += [(call, rows[start : start + 2]) for start in range(0, ROWS, 2)]
            if not isinstance(got, sqlmr.InternalError):
                continue
        if "regr_intercept" in template and differ_only_by_rounding(got, wanted, [row[0] for row in part]):
            continue
        if not is_right(f"{template} of {kinds}", got, wanted):
            yield f"{sql}\n    {got!r}, wanted {wanted!r}"


@pytest.mark.parametrize("family", ["casts", "functions"])
def test_duckdbs_value_or_a_clear_error(family, con, oracle):
    generator = random.Random(0)
    cases = list(casts() if family == "casts" else calls(generator))
    chosen = generator.sample(cases, min(len(cases), EXAMPLES // 4))
    found = [fault for case in chosen for fault in faults(con, oracle, case, generator)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT 'infinity'::DATE", "infinity is outside what Python can hold"),
        ("SELECT [{'at': '270000-01-01'::TIMESTAMP}]", "270000-01-01 00:00:00 is outside what Python can hold"),
        ("SELECT 'infinity'::TIMESTAMP - TIMESTAMP '2020-01-01'", "Cannot compute infinity minus"),
        ("SELECT '5000000-01-01'::DATE::TIMESTAMP::VARCHAR", "Cannot convert 5000000-01-01 to TIMESTAMP"),
        ("SELECT try_cast('24:00:00' AS TIME)", "24:00:00 is not supported"),
        ("SELECT -170141183460469231731687303715884105729", "too large for HUGEINT"),
        ("SELECT 340282366920938463463374607431768211456", "too large for UHUGEINT"),
    ],
)
def test_what_is_refused_says_why(sql, message, con):
    with pytest.raises(sqlmr.Error, match=message):
        con.sql(sql).fetchall()
