"""Recorded from Trino 434. It needs Java 17, and the server's folder in TRINO_HOME; conda-forge has `trino-server`."""

import contextlib
import datetime as dt
import json
import os
import re
import socket
import urllib.request
from decimal import Decimal

import servers
from differential import Failed, Invalid
from written import STANDARD_SPELLINGS, WINDOW_VALUES, queries_in, quoted

_TYPES = {name: name.upper() for name in ("boolean", "integer", "bigint", "double", "date")}
_READERS = {
    "decimal": Decimal,
    "double": float,
    "real": float,
    "date": dt.date.fromisoformat,
    "timestamp": lambda text: dt.datetime.fromisoformat(text.removesuffix(" UTC")),
}
_INVALID = ("SYNTAX_ERROR", "FUNCTION_NOT_FOUND", "TYPE_MISMATCH", "AMBIGUOUS_FUNCTION_CALL", "NOT_SUPPORTED")


def _span(text):
    sign, days, *clock = re.fullmatch(r"(-?)(\d+) (\d+):(\d+):(.+)", text).groups()
    span = dt.timedelta(int(days), hours=int(clock[0]), minutes=int(clock[1]), seconds=float(clock[2]))
    return -span if sign else span


def _value(value, kind):
    if value is not None and kind.startswith("array("):
        return [_value(item, kind[6:-1]) for item in value]
    read = _span if kind.lower().startswith("interval day") else _READERS.get(re.match("[a-zA-Z]+", kind)[0])
    return read(value) if read and value is not None else value


class _Client:
    def __init__(self, port):
        self._address = f"http://127.0.0.1:{port}/v1"
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        if self._ask(f"{self._address}/info")["starting"]:
            raise ConnectionError

    def _ask(self, address, body=None):
        request = urllib.request.Request(address, body, {"X-Trino-User": "test", "X-Trino-Time-Zone": "UTC"})
        with self._opener.open(request) as response:
            return json.load(response)

    def run(self, sql):
        page, rows = self._ask(f"{self._address}/statement", sql.encode()), []
        while "nextUri" in page:
            page = self._ask(page["nextUri"])
            rows += page.get("data", [])
        if error := page.get("error"):
            raise Invalid if error["errorName"] in _INVALID else Failed
        kinds = [column["type"] for column in page["columns"]]
        return [_TYPES.get(kind) for kind in kinds], [list(map(_value, row, kinds)) for row in rows]

    def close(self):
        pass


@contextlib.contextmanager
def engine():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with servers.folder() as home:
        settings = {
            "node.environment": "test",
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "http-server.http.port": port,
            "discovery.uri": f"http://127.0.0.1:{port}",
            "plugin.dir": home / "none",
            "http-server.log.enabled": "false",
            "web-ui.enabled": "false",
            "task.concurrency": 1,
        }
        (home / "none").mkdir()
        (home / "config").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        options = ["-Xmx2G", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djdk.attach.allowAttachSelf=true"]
        command = ["java", *options, "-Dconfig=config", "-cp", f"{os.environ['TRINO_HOME']}/lib/*"]
        with servers.serving([*command, "io.trino.server.TrinoServer"], home, lambda: _Client(port), OSError) as client:
            yield client.run


_MOMENTS = ("2024-01-31 15:04:05.123", "2023-01-01 00:00:00", "2021-01-03 12:00:00", "2024-02-29 23:59:59")
VALUES = {
    **WINDOW_VALUES,
    "VARCHAR": quoted("Hello, wORLD", "", " é ß\t", "a,b,,c"),
    "part VARCHAR": quoted("l", "", "é"),
    "separator VARCHAR": quoted(",", "", "l"),
    "letter VARCHAR": quoted("é", "a"),
    "BIGINT": [f"BIGINT '{number}'" for number in (2, 0, -1, 20, -3)],
    "INTEGER": ["7", "0", "-3", "2147483647"],
    "DECIMAL": ["12.50", "-2.5", "0.0", "99.995"],
    "DOUBLE": ["2.5e0", "0e0", "-0.5e0", "100e0"],
    "BOOLEAN": ["true", "false"],
    "DATE": [f"DATE '{moment[:10]}'" for moment in _MOMENTS],
    "TIMESTAMP": [f"TIMESTAMP '{moment}'" for moment in _MOMENTS],
    "TIMESTAMPTZ": ["from_unixtime(1706713445.5)"],
    "INTERVAL": ["INTERVAL '2' DAY", "INTERVAL '-36' HOUR"],
    "INTEGER[]": ["ARRAY[7, 0, 7]", "CAST(ARRAY[] AS ARRAY(INTEGER))", "ARRAY[NULL, -3, NULL]"],
    "MAP": ["map(ARRAY[7], ARRAY[1])"],
    "code BIGINT": ["65", "233"],
    **dict.fromkeys(["places BIGINT", "part BIGINT"], ("1", "0", "-1", "2")),
    "like.pattern": quoted("%o%", "h%", "", "a#%%"),
    "pattern VARCHAR": quoted("(l)+", r"(\w+), (x)?", r"(\w)", "(c)$"),
    "replacement VARCHAR": quoted("-", "", "<$1>"),
    "escape VARCHAR": quoted("#"),
    "unit VARCHAR": quoted("day", "millisecond", "hour", "week", "month", "quarter", "YEAR"),
    "field VARCHAR": ["DOW", "YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DOY", "YOW", "HOUR", "SECOND"],
    "layout VARCHAR": quoted("%Y-%m-%d %H:%i:%s", "%a %b %c %e %f %h %I %j %k %l %M %p %r %S %T %v %W %x %y %%"),
    "if.condition": ["true", "false"],
    "element_at.key": ["7", "0"],
    "[].key": ["7", "0"],
}
NULLS = {
    kind: f"CAST(NULL AS {kind})" for kind in ["VARCHAR", "BIGINT", "INTEGER", "DOUBLE", "BOOLEAN", "DATE", "TIMESTAMP"]
}
NULLS |= {"DECIMAL": "CAST(NULL AS DECIMAL(3, 1))", "INTEGER[]": "CAST(NULL AS ARRAY(INTEGER))"}
NULLS |= dict.fromkeys(["INTERVAL", "TIMESTAMPTZ", "MAP"])
FAMILIES = {"NUMBER": ["INTEGER", "DECIMAL", "DOUBLE"], "T": ["INTEGER"], "ANY": ["INTEGER"], "LIST": ["INTEGER[]"]}
SPELLINGS = {**STANDARD_SPELLINGS, "array_agg": "array_agg({0} ORDER BY i)"}
BY_QUERY = {
    *[
        "random",
        "grouping",
        "current_date",
        "current_timestamp",
        "localtimestamp",
        "now",
        "date",
        "date_parse",
        "array",
        "row",
        "sequence",
    ],
    *[
        "transform",
        "filter",
        "any_match",
        "all_match",
        "flatten",
        "map",
        "map_keys",
        "map_values",
        "unnest",
        "listagg",
        "any_value",
    ],
    *["approx_distinct", "approx_percentile"],
}
QUERIES = queries_in("standard", "trino")
