"""`to_pandas` gives dtypes that pandas computes with, and loses no digit."""

import datetime as dt
import random
from decimal import Decimal

import pandas as pd
import pytest

import sqlmr


def column(con, kind, values):
    rows = ", ".join("(NULL)" if value is None else f"('{value}')" for value in values)
    return con.sql(f"SELECT x::TEXT::{kind} AS x FROM (VALUES {rows}) t(x)").to_pandas()["x"]


@pytest.mark.parametrize(
    ("kind", "values", "dtype"),
    [
        ("HUGEINT", [-(2**63), 2**63 - 1], "int64"),
        ("HUGEINT", [2**53 + 1, None], "Int64"),
        ("HUGEINT", [2**127 - 1, 1, None], "object"),
        ("UHUGEINT", [0, 7, None], "Int64"),
        ("UHUGEINT", [2**128 - 1], "object"),
        ("BIGINT", [2**53 + 1, None], "Int64"),
        ("UBIGINT", [2**64 - 1, None], "UInt64"),
        ("TINYINT", [1, None], "Int8"),
        ("INTEGER", [1], "int32"),
        ("BOOLEAN", [True, None], "boolean"),
        ("BOOLEAN", [True], "bool"),
        ("DECIMAL(15,2)", [0.07, -1234567890123.45, None], "float64"),
        ("DECIMAL(38,18)", [1.5, 1e-18, 1234567.25, None], "float64"),
        ("DECIMAL(38,2)", [Decimal("12345678901234567.89"), Decimal("0.10"), None], "object"),
        ("DECIMAL(38,0)", [Decimal(2**53 + 1)], "object"),
        ("INTERVAL", [dt.timedelta(hours=3, microseconds=1), None], "timedelta64[us]"),
    ],
)
def test_dtypes(kind, values, dtype, con):
    got = column(con, kind, values)
    assert str(got.dtype) == dtype
    assert [None if pd.isna(value) else value for value in got.tolist()] == values


def test_sums_and_intervals_can_be_computed_with(con):
    sql = "SELECT sum(range) AS s, sum(range * 1.25) AS d, INTERVAL '1 month 2 days' AS i FROM range(5)"
    frame = con.sql(sql).to_pandas()
    assert ((frame.s * 1.5)[0], (frame.d * 2.0)[0], frame.i.dt.days[0]) == (15, 25, 32)


def test_a_decimal_becomes_its_nearest_float(con):
    draw = random.Random(1)
    for scale in (1, 2, 7, 15, 22, 30):
        values = [Decimal(draw.randrange(-(10**15) + 1, 10**15)).scaleb(-scale) for _ in range(200)]
        assert column(con, f"DECIMAL(38,{scale})", [f"{v:f}" for v in values]).tolist() == list(map(float, values))


def test_nested_values_lose_nothing(con):
    big = 2**53 + 1
    sql = f"SELECT [{big}, NULL] AS a, {{'n': if(range = 0, {big}, NULL)}} AS b, [{big}::HUGEINT], [INTERVAL 1 DAY]"
    a, b, huge, intervals = con.sql(f"{sql} FROM range(2)").to_pandas().iloc[0]
    assert (list(a), b, huge, intervals) == ([big, None], {"n": big}, [big], [dt.timedelta(days=1)])


def test_the_frame_can_be_edited_and_the_result_stays(con):
    result = con.sql("SELECT range AS n, range / 2 AS x, nullif(range, 1) AS m, range * 0.5 AS d FROM range(3)")
    before, frame = result.fetchall(), result.to_pandas()
    for name in frame:
        frame.loc[0, name] = 9
    assert (frame.iloc[0].tolist(), result.fetchall()) == ([9] * 4, before)


def test_an_interval_that_is_too_long(con):
    with pytest.raises(sqlmr.DataError, match="longer than pandas"):
        con.sql("SELECT INTERVAL 1000000 YEAR").to_pandas()
