"""A join with a limit on a difference searches by the bounds that follow, and loses no pair at their edges."""

import pytest
from oracle import assert_same_answer

TABLE = """
CREATE TABLE t AS SELECT
    i AS id, i % 2 AS half, nullif(i * 7 % 41 - 20, 3) AS small, 9007199254740990 * 500 + i * 3 AS huge,
    (i * 13 % 50 / 10)::DECIMAL(9, 1) AS tenths, (i * 13 % 50 / 10)::FLOAT AS single,
    (3e38 * (i % 3 - 1))::FLOAT AS widest,
    coalesce(['nan', 'inf', '-inf', '1e308', '-1e308', '5e-324'][i]::DOUBLE, i % 30 * 0.1e0) AS real,
    coalesce(['infinity', '-infinity'][i]::DATE, DATE '1969-12-10' + (i * 11 % 47)::INT) AS day,
    TIMESTAMP '1969-12-31 23:30' + to_milliseconds(i * 7919 % 120 * 29750) AS moment,
    TIMESTAMPTZ '2024-03-29 00:00+00' + to_minutes(i * 7919 % 240 * 30) AS zoned
FROM range(120) t(i)
"""
BOUNDED = [
    "abs(a.small - b.small) <= 2",
    "2.5 > abs(b.small - a.small)",
    "a.small - b.small BETWEEN -3 AND -1",
    "a.small - b.small > 30",
    "abs(a.huge - b.huge) <= 3",
    "abs(a.tenths - b.tenths) <= 0.3",
    "abs(a.single - b.single) <= 0.3",
    "abs(a.real - b.real) <= 0.3",
    "abs(a.real - b.real) <= 0",
    "a.real - b.real BETWEEN 0.1 AND 0.2",
    "a.real - b.real < -2",
    "(a.real - b.real) / 1e20 <= 0",
    "a.day - b.day BETWEEN 0 AND 2",
    "a.day - b.day >= 40",
    "abs(date_diff('week', a.day, b.day)) <= 1",
    "b.moment > a.moment AND b.moment - a.moment <= INTERVAL 119 SECOND",
    "date_diff('minute', a.moment, b.moment) BETWEEN 1 AND 2",
    "abs(date_diff('hour', a.moment, b.moment)) < 1",
    "date_sub('minute', a.moment, b.moment) BETWEEN -2 AND 0",
    "abs(epoch(a.moment) - epoch(b.moment)) <= 59.5",
    "abs(extract(epoch FROM a.moment - b.moment) / 60) < 2",
    "a.zoned - b.zoned BETWEEN INTERVAL 1 DAY AND INTERVAL 25 HOUR",
    "a.zoned - b.zoned BETWEEN INTERVAL '-1 day' AND INTERVAL '-23 hours'",
    "date_diff('day', a.zoned, b.zoned) BETWEEN 2 AND 2",
    "a.half = b.half AND abs(a.small - b.small) <= 2",
]
UNBOUNDED = [
    "a.real - b.real > 2",
    "(a.real - b.real) / 'inf'::DOUBLE BETWEEN 0 AND 1",
    "a.widest - b.widest < -1e39",
    "abs(a.small - b.small) > 35",
    "abs(a.real - b.real) < 'nan'::DOUBLE",
    "abs(a.tenths - b.tenths)::INT < 1",
    "abs(a.small - a.id) < b.small",
    "abs(date_diff('month', a.day, b.day)) < 1",
]


@pytest.fixture
def con(con, oracle):
    for engine in (con, oracle):
        engine.sql("SET TimeZone = 'Europe/Berlin'")
        engine.sql(TABLE)
    return con


@pytest.mark.parametrize("condition", BOUNDED + UNBOUNDED)
def test_pairs(condition, con, oracle):
    sql = f"SELECT a.id, b.id FROM t a JOIN t b ON {condition}"
    assert ("1e-14" in con.explain(sql).to_dict()["optimized"]["tree"]) == (condition in BOUNDED)
    assert_same_answer(con, oracle, sql)


@pytest.mark.parametrize("kind", ["LEFT", "FULL", "SEMI", "ANTI"])
def test_kinds_of_join(kind, con, oracle):
    con.sql("SET split_rows = 50; SET broadcast_bytes = 0; SET reducers = 3")
    for condition in ("a.real - b.real BETWEEN 1.1 AND 1.2", "a.day - b.day >= 40"):
        assert_same_answer(con, oracle, f"SELECT a.id FROM t a {kind} JOIN (FROM t WHERE id > 3) b ON {condition}")
