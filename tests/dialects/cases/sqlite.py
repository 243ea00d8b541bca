"""Recorded from SQLite 3.40, through Python's `sqlite3`."""

import contextlib
import re
import sqlite3

from differential import Failed, Invalid
from written import STANDARD_SPELLINGS, WINDOW_VALUES, queries_in, quoted


@contextlib.contextmanager
def engine():
    def run(sql):
        try:
            return None, connection.execute(sql).fetchall()
        except sqlite3.Error as error:
            raise (Invalid if re.search("syntax|no such|wrong number", str(error)) else Failed) from error

    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        yield run


VALUES = {
    **WINDOW_VALUES,
    "VARCHAR": quoted("Hello, wORLD", "", " é É  ", "l", "a,b"),
    "part VARCHAR": quoted("l", "", "é", "L"),
    "BIGINT": ["2", "0", "-1", "20", "-3", "-20"],
    "DOUBLE": ["2.5", "0.0", "-0.5", "100.0", "0.125", "-7.75"],
    "BOOLEAN": ["(1 > 0)", "(1 < 0)"],
    "code BIGINT": ["65", "233"],
    "like.pattern": quoted("%O%", "h%", "_", "", "a#,%"),
    "glob.pattern": quoted("*o*", "h*", "?", "", "[a-l],*", "[^a]*"),
    "escape VARCHAR": quoted("#"),
    "moment ANY": quoted("2024-01-31 15:04:05.123", "2023-03-05", "1969-12-31T23:59", "2024-02-29 23:00:00-02:00", "x"),
    "modifier VARCHAR": quoted("+1 month", "-1.5 hours", "start of year", "weekday 0", "+1 year", "3 days"),
    "layout VARCHAR": quoted("%Y-%m-%d %H:%M:%S", "%j %w %W %f %%", "%s"),
    "iif.condition": ["1", "0", "0.5"],
}
NULLS = {"BIGINT": "CAST(NULL AS INTEGER)", "VARCHAR": "CAST(NULL AS TEXT)", "DOUBLE": "CAST(NULL AS REAL)"}
FAMILIES = {
    "NUMBER": ["BIGINT", "DOUBLE", "BOOLEAN"],
    "T": ["BIGINT", "VARCHAR"],
    "ANY": ["BIGINT", "DOUBLE"],
}
SPELLINGS = {
    **STANDARD_SPELLINGS,
    "glob": "({0}) GLOB ({1})",
    "scalar max": "max({0}, {1})",
    "scalar min": "min({0}, {1})",
}
BY_QUERY = {"random", "printf", "current_date", "current_time", "current_timestamp"}
QUERIES = queries_in("standard", "sqlite")
