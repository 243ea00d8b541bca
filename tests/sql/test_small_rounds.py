"""Small rounds of a recursion run on tuples. They must give what the kernels give, errors included."""

import itertools
import random
import re

import polars as pl
import pytest
from oracle import assert_same_answer

import sqlmr
from sqlmr.runtime.kernels import recursion

EDGES = "CREATE TABLE edges AS SELECT nullif(i, 90) AS a, (i * 7 + 1) % 101 AS b, i / 4 AS w FROM range(101) t(i)"
PLAIN = [
    "SELECT 0 n, 1000e0 owed UNION ALL SELECT n + 1, owed * 1.001 - 1 FROM r WHERE n < 700",
    "SELECT 27 n UNION ALL SELECT CASE WHEN n % 2 = 0 THEN n // 2 ELSE 3 * n + 1 END FROM r WHERE n <> 1",
    "SELECT DATE '1969-01-01' d UNION ALL SELECT d + 1 FROM r WHERE d < '1971-01-01'",
    "SELECT DATE '1969-12-01' d UNION ALL SELECT (d + INTERVAL 49 HOUR)::DATE FROM r WHERE d < '1971-01-01'",
    "SELECT TIMESTAMP '2020-03-01' t UNION ALL SELECT t - INTERVAL '1 day 1 hour' FROM r WHERE t > '2019-01-01'",
    "SELECT 1 n, 'é' s UNION ALL SELECT n + 1, s || n FROM r WHERE length(s) < 90",
    "SELECT -1.00::DECIMAL(9, 2) x UNION ALL SELECT x * 1.05 FROM r WHERE x > -900",
    "SELECT 1::HUGEINT a, 1::HUGEINT b UNION ALL SELECT b, a + b FROM r WHERE a < 1e14::BIGINT",
    "SELECT 1 n UNION SELECT n * 3 % 401 FROM r",
    "SELECT 0::BIGINT n UNION SELECT b FROM r JOIN edges ON a = n AND b <> n + 3",
    "SELECT range n, 0e0 t FROM range(3) UNION ALL SELECT b, t + w FROM edges JOIN r ON a = n WHERE t < 300",
    "SELECT 1 n UNION SELECT (n * 3 + k) % 211 FROM r, (VALUES (0), (211)) t(k)",
    "SELECT 1 n, 0::BIGINT b UNION ALL SELECT n + 1, edges.b FROM r LEFT JOIN edges ON a = n AND w < 9 WHERE n < 120",
    "SELECT 0::BIGINT n, [n] p UNION ALL SELECT b, p || [b] FROM r JOIN edges ON a = n WHERE NOT list_contains(p, b)",
    "SELECT DATE '1899-01-31' d UNION ALL SELECT (d + INTERVAL '13 months 1 day')::DATE FROM r WHERE d < '2101-01-01'",
    "SELECT 900.00::DECIMAL(9, 2) x UNION ALL SELECT round(x * 1.005, 2) - 17 FROM r WHERE x > -900",
    "SELECT '' w, repeat('é,ab,', 20) s UNION ALL SELECT left(s, instr(s, ',') - 1), substr(s, instr(s, ',') + 1) "
    "FROM r WHERE s <> ''",
    "SELECT 1 n, 'a' s UNION ALL SELECT n + 1, md5(s) FROM r WHERE n < 40",
    "SELECT 1 n, DATE '2020-01-01' d UNION ALL SELECT n + 1, last_day(d + to_days(n)) FROM r WHERE n < 40",
]
STARTS = {
    "INTEGER": ["0", "-7", "2147483000", "NULL"],
    "BIGINT": ["3", "-9223372036854775807", "9007199254740993"],
    "DECIMAL(9, 2)": ["-1.25", "0.05", "9999999.9"],
    "DOUBLE": ["0", "-0.1", "1e308", "'nan'", "'inf'"],
}
FORMS = [
    *[f"({{}} {sign} {{}})" for sign in ("+", "-", "*", "/", "//", "%")],
    "(- {})",
    "abs({})",
    "coalesce({}, {})",
    "{}::BIGINT",
    "{}::DECIMAL(12, 1)",
    "if({} < {} OR {} IS NULL, {}, {})",
    "if(NOT ({} >= {} AND {} IS DISTINCT FROM {}), {}, {})",
]


@pytest.fixture
def rounds_on_tuples(monkeypatch):
    counts, frame_of = [], recursion.frame_of
    monkeypatch.setattr(recursion, "frame_of", lambda rows, columns: counts.append(1) or frame_of(rows, columns))
    return counts


@pytest.mark.parametrize("body", PLAIN)
def test_plain_rounds(body, con, oracle, rounds_on_tuples):
    con.sql(EDGES), oracle.sql(EDGES)
    assert_same_answer(con, oracle, f"WITH RECURSIVE r AS ({body}) FROM r")
    assert rounds_on_tuples


def test_the_limit_on_rounds_is_exact(con):
    sql = "WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r WHERE n < 300) SELECT count(*) FROM r"
    assert con.sql(f"SET recursion_limit = 300; {sql}").fetchall() == [(301,)]
    with pytest.raises(sqlmr.LimitError):
        con.sql(f"SET recursion_limit = 299; {sql}")


def outcome(con, monkeypatch, sql, first_round):
    monkeypatch.setattr(recursion, "_FIRST_ROUND_ON_TUPLES", first_round)
    try:
        return repr(con.sql(sql).to_polars().cast({pl.Datetime: pl.Int64}).rows())
    except sqlmr.DataError as error:
        return str(error)


def test_random_steps_give_what_the_kernels_give(con, monkeypatch, rounds_on_tuples):
    chance = random.Random(0)

    def expression(depth):
        if not depth:
            return chance.choice(["x", "y", "x", "y", "n", "2", "(-3)", "1.5"])
        form = chance.choice(FORMS)
        return form.format(*[expression(chance.randrange(depth)) for _ in range(form.count("{}"))])

    for _ in range(120):
        x, y = (f"({chance.choice(STARTS[kind])})::{kind}" for kind in chance.choices(list(STARTS), k=2))
        step = f"SELECT n + 1, {expression(2)}, {expression(1)} FROM r WHERE n < 4"
        sql = f"WITH RECURSIVE r(n, x, y) AS (SELECT 0, {x}, {y} UNION ALL {step}) FROM r"
        assert outcome(con, monkeypatch, sql, 1) == outcome(con, monkeypatch, sql, 100), sql
    assert len(rounds_on_tuples) > 10


COLUMNS = {
    "s": ["''", "'a,é𝄞,b'", "'1'", "NULL::VARCHAR"],
    "u": ["''", "','", "'𝄞'", "NULL::VARCHAR"],
    "i": ["0", "1", "3", "(-1)", "(-9)", "99", "NULL::INTEGER"],
    "l": ["[]::INTEGER[]", "[3, NULL, 1]", "NULL::INTEGER[]"],
    "m": ["1.005", "(-2.675)", "9.999", "NULL::DECIMAL(4, 3)"],
    "t": ["TIMESTAMP '2024-01-31 23:59:59.5'", "TIMESTAMP '1900-03-31 01:00:00'", "TIMESTAMP '9999-12-01'"],
}
CALLS = [
    "left(s, i)",
    "right(s, i)",
    "substr(s, i)",
    "substr(s, 2, i)",
    "s[i]",
    "instr(s, u)",
    "contains(s, u)",
    "starts_with(s, u)",
    "concat(s, i, u)",
    "concat_ws('-', s, u)",
    "greatest(i, m, 2)",
    "least(i, NULL)",
    "round(m, 2)",
    "round(m)",
    "len(l)",
    "l[i]",
    "[s, u]",
    "list_append(l, i)",
    "l || l",
    "list_contains(l, i)",
    "l IS DISTINCT FROM [3, NULL, i]",
    "l < [3, i]",
    "t + INTERVAL 1 MONTH",
    "t - INTERVAL '1 month 1 day 1 hour'",
    "upper(s) || lpad(u, i, 'x')",
    "if(i > 0, s::INTEGER, i)",
    "sqrt(i)",
    "list_transform(l, x -> x * i)",
]


@pytest.mark.parametrize("call", CALLS)
def test_functions_on_tuples_give_what_their_kernels_give(call, con, monkeypatch, rounds_on_tuples):
    used = [name for name in COLUMNS if re.search(rf"\b{name}\b", call)]
    [kind] = con.sql(f"SELECT {call} FROM (SELECT {', '.join(f'{COLUMNS[n][0]} {n}' for n in used)})").types
    names = ", ".join(used)
    for values in itertools.product(*[COLUMNS[name] for name in used]):
        start = f"SELECT 0, NULL::{kind}, {', '.join(values)}"
        step = f"SELECT n + 1, {call}, {names} FROM r WHERE n < 1"
        sql = f"WITH RECURSIVE r(n, x, {names}) AS ({start} UNION ALL {step}) FROM r"
        assert outcome(con, monkeypatch, sql, 0) == outcome(con, monkeypatch, sql, 100), sql
    assert rounds_on_tuples
