"""No engine has checked these. The answers are model-written, from the rules in Snowflake's SQL reference."""

import datetime as dt
from decimal import Decimal as D

_ROWS = "FROM (VALUES (1, 'a'), (2, 'b'), (4, NULL), (NULL, 'b')) t(x, s)"
_LEAP = "DATE '2024-02-29'"
_MOMENT = "'2024-03-10 15:04:05.123'::TIMESTAMP"

MANUAL = {
    "SELECT 7 / 2, 2 / 7, 10.1 / 2.1, 10.001 * .001, .1 * .0000000000001, 1 + 2 - -3, +1, 7 % -2, mod(4.5, 1.2)": [
        (D("3.5"), D("0.285714"), D("4.8095238"), D("0.010001"), 0, 6, 1, 1, D("0.9"))
    ],
    "SELECT 1 / 0": "failed",
    "SELECT div0(1, 0), div0(1, 2), div0(NULL, 0), div0null(1, NULL), zeroifnull(NULL), nullifzero(0)": [
        (0, D("0.5"), None, 0, 0, None)
    ],
    "SELECT round(2.5), round(-975.975, 2), round(135.135, -1), trunc(-1.99, 1), floor(-1.5), ceil(1.2),"
    " round(2.5::FLOAT)": [(3, D("-975.98"), 140, D("-1.9"), -2, 2, 3.0)],
    "SELECT abs(-2), sign(-0.5), sqrt(4), exp(0), ln(1), pow(2, 3), sin(0), cos(0), tan(0), pi() > 3": [
        (2, -1, 2.0, 1.0, 0.0, 8.0, 0.0, 1.0, 0.0, True)
    ],
    "SELECT sqrt(-1)": "failed",
    "SELECT 2.5::INT, '1.5'::INT, 1.567::NUMBER, 2.5::FLOAT::INT, TRY_CAST('x' AS INT), 'yes'::BOOLEAN,"
    " TRY_CAST('abc' AS VARCHAR(2))": [(3, 2, 2, 3, None, True, None)],
    "SELECT 'abc'::VARCHAR(2)": "failed",
    "SELECT iff(1 > 0, 'x', 'y'), nvl(NULL, 1), coalesce(NULL, 2), nvl2(NULL, 1, 2), nullif(1, 1), greatest(1,"
    " NULL), least(1, 2)": [("x", 1, 2, 2, None, None, 1)],
    f"SELECT decode(x, 1, 'one', NULL, 'none', 'other') {_ROWS}": [("one",), ("other",), ("other",), ("none",)],
    f"SELECT x {_ROWS} ORDER BY x DESC": [(None,), (4,), (2,), (1,)],
    f"SELECT count(*), sum(x), avg(x), min(x), max(s), count_if(x > 1), count_if(x > 9), any_value(1) {_ROWS}": [
        (4, 7, D("2.333333"), 1, "b", 2, None, 1)
    ],
    f"SELECT booland_agg(x > 1), boolor_agg(x > 1), stddev(x * 0), stddev_pop(x * 0) {_ROWS}": [
        (False, True, 0.0, 0.0)
    ],
    f"SELECT listagg(s, ',') WITHIN GROUP (ORDER BY s DESC), listagg(NULL::TEXT) {_ROWS}": [("b,b,a", "")],
    f"SELECT s, grouping(s) {_ROWS} WHERE x = 1 GROUP BY ROLLUP (s)": [("a", 0), (None, 1)],
    "SELECT row_number() OVER (ORDER BY x), rank() OVER (ORDER BY x), dense_rank() OVER (ORDER BY x),"
    " percent_rank() OVER (ORDER BY x), cume_dist() OVER (ORDER BY x), ntile(2) OVER (ORDER BY x),"
    " lag(x) OVER (ORDER BY x), lead(x, 2, 0) OVER (ORDER BY x), first_value(x) OVER (ORDER BY x),"
    f" last_value(x) IGNORE NULLS OVER (ORDER BY x), nth_value(x,"
    f" 3) OVER (ORDER BY x) {_ROWS} QUALIFY x = 1 AND rank() OVER (ORDER BY x) = 1": [
        (1, 1, 1, 0.0, 0.25, 1, None, 4, 1, 4, 4)
    ],
    "SELECT upper('a'), lower('É'), len('é'), reverse('ab'), replace('aba', 'a', 'x'), repeat('a', 2),"
    " translate('abc', 'ab', 'x'), md5('')": [
        ("A", "é", 1, "ba", "xbx", "aa", "xc", "d41d8cd98f00b204e9800998ecf8427e")
    ],
    "SELECT contains('ab', 'b'), startswith('ab', 'a'), endswith('ab', 'a'), position('b' IN 'ab'),"
    " charindex('z', 'ab')": [(True, True, False, 2, 0)],
    "SELECT trim(' a '), ltrim('xxa', 'x'), rtrim('a '), lpad('a', 3, '*'), rpad('abc', 2), left('abc', -1),"
    " right('abc', 2)": [("a", "a", "a", "**a", "ab", "", "bc")],
    "SELECT 'a' || 1, concat('a', NULL), concat_ws(',', 'a', NULL), concat_ws(',', 'a', 'b'), substr('abc', 0,"
    " 2), substr('abc', -2), substr('abc', 2, -1)": [("a1", None, None, "a,b", "ab", "bc", "")],
    "SELECT split_part('a.b', '.', 0), split_part('a.b', '.', -1), split_part('a.b', '.', 3), split_part('a.b',"
    " '', 1)": [("a", "b", "", "a.b")],
    r"SELECT 'Ab' LIKE 'a%', 'Ab' ILIKE 'a%', 'a_' LIKE 'a^_' ESCAPE '^', 'abc' RLIKE 'b', regexp_like('a1',"
    r" '\\w\\d')": [(False, True, True, False, True)],
    f"SELECT year(m), quarter(m), month(m), week(m), day(m), dayofweek(m), dayofweekiso(m),"
    f" dayofyear(m) FROM (SELECT {_MOMENT} AS m)": [(2024, 1, 3, 10, 10, 0, 7, 70)],
    f"SELECT hour(m), minute(m), second(m), dayname(m), monthname(m), date_part(mm, m),"
    f" extract(year FROM m) FROM (SELECT {_MOMENT} AS m)": [(15, 4, 5, "Sun", "Mar", 3, 2024)],
    f"SELECT dateadd(year, 1, {_LEAP}), dateadd(hour, 2, {_LEAP}), {_LEAP} + 1, {_LEAP} - INTERVAL '1 month',"
    f" {_LEAP} - DATE '2024-02-01'": [
        (dt.date(2025, 2, 28), dt.datetime(2024, 2, 29, 2), dt.date(2024, 3, 1), dt.date(2024, 1, 29), 28)
    ],
    "SELECT datediff(year, '2023-12-31', '2024-01-01'), datediff('week', '2024-03-10', '2024-03-11'),"
    " datediff(hour, '2024-03-10 10:59:00', '2024-03-10 11:00:00')": [(1, 1, 1)],
    f"SELECT date_trunc(week, {_LEAP}), last_day({_LEAP}, quarter), date_from_parts(2010, 14, 0),"
    f" current_date() = current_timestamp()::DATE": [
        (dt.date(2024, 2, 26), dt.date(2024, 3, 31), dt.date(2011, 1, 31), True)
    ],
    f"SELECT to_char({_MOMENT}, 'dy, DD mon YYYY HH24:MI:SS.FF3'), to_varchar({_MOMENT}), to_date('05/03/2024',"
    f" 'DD/MM/YYYY'), to_timestamp('2024-03-05')": [
        ("Sun, 10 Mar 2024 15:04:05.123", "2024-03-10 15:04:05.123", dt.date(2024, 3, 5), dt.datetime(2024, 3, 5))
    ],
}
