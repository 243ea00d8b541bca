"""Recorded from MariaDB 10.11, not from MySQL, with the collation that is nearest to MySQL 8's default.

It needs `pymysql` and `mariadbd`. Where the two engines differ, MANUAL has model-written answers for MySQL.
"""

import contextlib

import servers
from differential import Failed, Invalid
from written import STANDARD_SPELLINGS, WINDOW_VALUES, queries_in, quoted

_INVALID = (1064, 1305, 1582, 1630, 4078, 4079)


@contextlib.contextmanager
def engine():
    import pymysql

    def run(sql):
        try:
            with connection.cursor() as cursor:
                cursor.execute(sql)
                return None, cursor.fetchall()
        except pymysql.Error as error:
            raise (Invalid if error.args[0] in _INVALID else Failed) from error

    with servers.folder() as home:
        options = ["--no-defaults", f"--datadir={home}", f"--socket={home}/socket", "--default-time-zone=+00:00"]
        command = ["mariadbd", *options, "--skip-networking", "--skip-grant-tables"]

        def connect():
            start = "SET NAMES utf8mb4 COLLATE utf8mb4_uca1400_nopad_ai_ci"
            return pymysql.connect(unix_socket=f"{home}/socket", init_command=start)

        with servers.serving(command, home, connect, pymysql.OperationalError, **servers.AS_USER) as connection:
            connection.query("CREATE DATABASE test")
            connection.select_db("test")
            yield run


_UNITS = ["DAY", "MICROSECOND", "SECOND", "MINUTE", "HOUR", "WEEK", "MONTH", "QUARTER", "YEAR"]
_MOMENTS = ("2024-01-31 15:04:05", "2023-01-01 00:00:00", "2021-01-03 12:00:00", "2024-12-30 23:59:59")
VALUES = {
    **WINDOW_VALUES,
    "VARCHAR": quoted("Hello, wORLD", "", " ñ é  ", "l", "a,b,,c"),
    "part VARCHAR": quoted("l", "", "Ñ", "L", "b"),
    "separator VARCHAR": quoted(",", "", "l"),
    "BIGINT": ["2", "0", "-1", "20", "-3", "1"],
    "DECIMAL": ["12.50", "-2.5", "0.0", "0.125", "9999.995"],
    "DOUBLE": ["2.5e0", "0e0", "-0.5e0", "100e0", "0.125e0", "-7.75e0"],
    "BOOLEAN": ["true", "false"],
    "DATE": [f"DATE '{moment[:10]}'" for moment in _MOMENTS],
    "TIMESTAMP": [f"TIMESTAMP '{moment}'" for moment in _MOMENTS],
    "TIME": ["TIME '13:04:05'"],
    "like.pattern": quoted("%O%", "h%", "_", "", "a#,%"),
    "rlike.pattern": quoted("L+", "^h", "\\\\w,", "c$", "É"),
    "escape VARCHAR": quoted("#"),
    "mode BIGINT": ["0", "1", "3"],
    **dict.fromkeys(["unit VARCHAR", "field VARCHAR"], _UNITS),
    "layout VARCHAR": quoted(
        "%Y-%m-%d %H:%i:%s", "%a %b %c %D %e %f %h %I %j", "%k %l %M %p %r %S %T", "%U %v %W %w %x %y %%"
    ),
    "if.condition": ["1", "0", "0.4"],
}
NULLS = {
    "BIGINT": "CAST(NULL AS SIGNED)",
    "VARCHAR": "CAST(NULL AS CHAR)",
    "DOUBLE": "CAST(NULL AS DOUBLE)",
    "DECIMAL": "CAST(NULL AS DECIMAL(3, 1))",
    "TIMESTAMP": "CAST(NULL AS DATETIME)",
    "DATE": "CAST(NULL AS DATE)",
}
FAMILIES = {
    "NUMBER": ["BIGINT", "DECIMAL", "DOUBLE", "BOOLEAN"],
    "T": ["BIGINT", "VARCHAR"],
    "ANY": ["BIGINT", "DECIMAL"],
}
SPELLINGS = {
    **STANDARD_SPELLINGS,
    "//": "({0}) DIV ({1})",
    "bitwise xor": "({0}) ^ ({1})",
    "xor": "({0}) XOR ({1})",
    "rlike": "({0}) RLIKE ({1})",
    "group_concat": "group_concat({0} ORDER BY i SEPARATOR {1})",
}
VALUES["INTERVAL"] = ["INTERVAL 1 MONTH", "INTERVAL -36 HOUR"]
BY_QUERY = {
    *[
        "rand",
        "current_date",
        "current_timestamp",
        "curdate",
        "now",
        "utc_timestamp",
        "unix_timestamp",
        "from_unixtime",
        "str_to_date",
    ],
    *["date_add", "date_sub", "adddate", "subdate", "timestampadd", "regexp_replace", "regexp_like", "pi"],
    "group_concat distinct",
}
QUERIES = queries_in("standard", "mysql")
MANUAL = {
    "SELECT regexp_replace('12-ab', '([0-9]+)-([a-z]+)', '$2/$1'), regexp_like('Abc', '^a'), pi()": [
        ("ab/12", 1, 3.141592653589793)
    ],
}
