"""Hive is checked against Spark with ANSI mode off, which follows Hive; and against its manual where the two differ."""

import datetime as dt
from functools import partial

from cases import spark
from cases.spark import HAS_VALUES, NULLS, SPELLINGS, select

__all__ = ["HAS_VALUES", "NULLS", "SPELLINGS"]

SHARES = "spark"
engine = partial(spark.engine, **{"spark.sql.ansi.enabled": "false", "spark.sql.timestampType": "TIMESTAMP_NTZ"})

# Both wrap an integer that overflows, which is an error here.
_ARITHMETIC = ["INTEGER", "DECIMAL", "SMALL DOUBLE", "NUMERAL"]
VALUES = spark.VALUES
FAMILIES = spark.FAMILIES | {f"{name}.ANY": _ARITHMETIC for name in ("+", "-", "*", "/", "%")}
FAMILIES |= {"//.ANY": _ARITHMETIC[:2], "NUMBER": _ARITHMETIC[:3], "MOMENT": ["TIMESTAMP"]}
_BY_QUERY = """
sqrt greatest least field lpad rpad parse_url_tuple array_contains struct add_months last_day next_day trunc
extract variance stddev grouping unix_timestamp
"""
BY_QUERY = set(_BY_QUERY.split())
QUERIES = {
    "Hive": [
        *select(
            *[
                f"CAST({value} AS {kind})"
                for value, kind in (
                    ("'x'", "INT"),
                    ("' 1.9 '", "INT"),
                    ("'300'", "TINYINT"),
                    ("'1e2'", "DOUBLE"),
                    ("1234.5", "DECIMAL(3, 1)"),
                    ("-2.7", "INT"),
                    ("'2024-02-30'", "DATE"),
                    ("'2024-01-31 10:00:00'", "TIMESTAMP"),
                    ("'x'", "TIMESTAMP"),
                    ("1e7", "STRING"),
                )
            ]
        ),
        *select(
            "coalesce(1, 'a')", "if(false, 'a', 2.5)", "'10' > 9", "'x' = 1", "year('x')", "date_add('2024-01-31', '1')"
        ),
        *select(
            "unix_timestamp('2024-01-31 10:00:00')", "to_unix_timestamp('x', 'yyyy')", "unix_timestamp() > 0", "sqrt(4)"
        ),
        *select(
            "datediff('2024-03-01', '2024-01-31 10:00:00')",
            "from_unixtime(86400, 'yyyyMMdd')",
            "abs('x')",
            "lpad('a', 3, 'xy')",
        ),
        "SELECT sum(x), avg(x) FROM VALUES ('1'), ('x'), ('2.5') t(x)",
    ]
}
_FOUR = "FROM (SELECT explode(array(1, 2, 3, 6)) AS x) t"
MANUAL = {
    "SELECT sqrt(-1), greatest(1, NULL), least(2, 1), field('b', 'a', 'b'), field(3, 1)": [(None, None, 1, 2, 0)],
    "SELECT lpad('a', 3, ''), rpad('abc', 2, 'x'), array_contains(array(1, NULL), 2)": [(None, "ab", False)],
    "SELECT add_months('2023-02-28', 1), add_months('2024-01-30', 1), last_day('2024-02-03')": [
        ("2023-03-31", "2024-02-29", "2024-02-29")
    ],
    "SELECT next_day('2015-01-14', 'TU'), next_day('2015-01-14', 'x'), trunc('2015-03-17', 'MM')": [
        ("2015-01-20", None, "2015-03-01")
    ],
    "SELECT extract(second FROM '2016-10-20 05:06:07.5'), extract(dayofweek FROM '2016-10-20 05:06:07')": [(7, 5)],
    "SELECT from_utc_timestamp('1970-01-30 16:00:00', 'PST')": [(dt.datetime(1970, 1, 30, 8),)],
    "SELECT struct(x, 'a').col1, CAST('abcdef' AS VARCHAR(3)), 2 * 3 ^ 1, 'a' || 1 + 2 FROM (SELECT 5 AS x) t": [
        (5, "abc", 4, "a3")
    ],
    "SELECT parse_url_tuple('http://example.org/p?k=v', 'HOST', 'QUERY:k', 'REF')": [("example.org", "v", None)],
    f"SELECT variance(x), stddev(x) * std(x) {_FOUR}": [(3.5, 3.5)],
    f"SELECT grouping(x), count(*) {_FOUR} WHERE x < 2 GROUP BY x WITH ROLLUP": [(0, 1), (1, 1)],
    "SELECT _c0, _c2 FROM (SELECT 1 + 1, 2 AS b, upper('a')) t": [(2, "A")],
    "SET hivevar:day=2024-01-31;\nSET hive.exec.parallel=true;\nSELECT '${hivevar:day}', '${hiveconf:day}'": [
        ("2024-01-31",) * 2
    ],
    "CREATE TEMPORARY MACRO twice(x INT) x * 2;\nSELECT twice(4)": [(8,)],
}
