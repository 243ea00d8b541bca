"""Random queries with many stages, over tables with hot and NULL keys. Their answers are fully determined.

Every relation has the same columns: `k` has a hot value, `u` is nearly unique, `s` is text and `v` a number.
"""

import itertools
from collections import Counter

ROWS = 3000
TABLES = ";".join(
    f"""CREATE TABLE {name} AS SELECT
        (CASE WHEN i % 10 < {hot} THEN 7 WHEN i % 13 > 0 THEN i * 31 % 701 END)::{kind} AS k,
        nullif({unique} % {rows - 200}, 5)::{kind} AS u, 'text ' || nullif(i * 17 % 911, 3) AS s, i % 97 AS v
    FROM range({rows}) t(i)"""
    for name, rows, hot, kind, unique in [
        ("hot", 2 * ROWS, 6, "BIGINT", "i * 7919"),
        ("even", ROWS, 0, "INTEGER", "i"),
        ("few", ROWS // 6, 1, "SMALLINT", "i * 11"),
    ]
)
# The sizes at which the planner changes its mind, scaled down to these tables.
THRESHOLDS = {
    "sqlmr.compiler.planner.exchanges.CACHED_BYTES": 10_000,
    "sqlmr.compiler.planner.exchanges._SMALLEST_TASK": 20_000,
    "sqlmr.compiler.planner.joins._FEWEST_ROWS": 1000,
    "sqlmr.compiler.planner.joins._FEWEST_FILTERED": 2000,
    "sqlmr.compiler.planner.limits._FAR_OFFSET": 500,
    "sqlmr.compiler.planner.merging._OWN_STAGE": [],
    "sqlmr.compiler.planner.merging._LEAST_SAVING": -1000,
    "sqlmr.compiler.planner.adaptive._LEAST_SAVING": -1000,
    "sqlmr.compiler.planner.skew._SMALLEST_PART": 5000,
    "sqlmr.runtime.execution.tasks.CACHED_BYTES": 10_000,
}

_CONDITIONS = [
    "a.k = b.u", "a.k = b.u", "a.u = b.k", "a.u = b.u", "a.k = b.k AND a.u = b.u", "a.u = b.u AND a.k = b.k",
    "a.k = b.u AND a.v < b.v", "a.u IS NOT DISTINCT FROM b.u", "a.s = b.s AND a.v = b.v", "a.k = b.u AND a.u = b.k",
]  # fmt: skip
_KEYS = ["k", "u", "s", "k, u", "u, k", "s, k", "v"]
_ONE_INPUT = [
    # The planner takes the first of these filters to keep too many rows, and the second too few.
    "FROM {a} WHERE (v * v + 1) % 97 <= 1",
    "FROM {a} WHERE v % 1 = 0 AND length(s) % 1 = 0",
    "FROM {a} WHERE v < 30",
    "SELECT DISTINCT * FROM {a}",
    "SELECT min(k) AS k, max(u) AS u, min(s) AS s, count(*) AS v FROM {a} a GROUP BY {qualified}",
    "SELECT k, max(u) AS u, min(s) AS s, count(DISTINCT v) AS v FROM {a} GROUP BY k",
    "SELECT k, u, max(s) AS s, quantile_disc(v, 0.5) AS v FROM {a} GROUP BY u, k",
    "SELECT max(k) AS k, u, max(s) AS s, sum(v)::BIGINT AS v FROM {a} GROUP BY u",
    "SELECT k, u, s, (sum(v) OVER (PARTITION BY {keys}))::BIGINT AS v FROM {a}",
    "SELECT k, u, s, rank() OVER (PARTITION BY {keys} ORDER BY v) AS v FROM {a}",
    "SELECT k, u, s, lag(v) OVER (PARTITION BY {keys} ORDER BY u, v, k, s) AS v FROM {a}",
    "SELECT k, u, s, row_number() OVER (ORDER BY {keys}, v, u, k, s) AS v FROM {a}",
    "FROM {a} QUALIFY row_number() OVER (PARTITION BY {keys} ORDER BY v, u, k, s) <= 2",
    "FROM {a} ORDER BY {keys}, v, u, k, s LIMIT {count} OFFSET {offset}",
    "SELECT 7 AS k, count(*) AS u, '' AS s, 1 AS v FROM (FROM {a} WHERE v % 3 = 1 LIMIT {count})",
    # Whatever random() gives, these have their input's rows, but only if all readers see the same numbers.
    """WITH {name} AS MATERIALIZED (SELECT *, random() AS r FROM {a})
       SELECT k, u, s, v FROM {name} WHERE r < 0.5 UNION ALL SELECT k, u, s, v FROM {name} WHERE r >= 0.5""",
    """SELECT unnest(rows, recursive := true) FROM (
       SELECT list(struct_pack(k, u, s, v)) AS rows FROM (SELECT *, floor(random() * 200) AS r FROM {a}) GROUP BY r)""",
    """WITH {name} AS MATERIALIZED (SELECT *, row_number() OVER (ORDER BY r) AS n
           FROM (SELECT *, random() AS r FROM {a}))
       SELECT a.k, b.u, a.s, b.v FROM {name} a JOIN {name} b USING (n)""",
]
_TWO_INPUTS = [
    "SELECT a.k, a.u, b.s, a.v + b.v AS v FROM {a} a {outer} JOIN {b} b ON {on}",
    "SELECT b.u AS k, a.u, a.s, b.v FROM {a} a {outer} JOIN {b} b ON {on}",
    "SELECT a.k, b.u, b.s, a.v FROM {a} a {outer} JOIN {b} b ON {on}",
    "SELECT a.* FROM {a} a {filtering} JOIN {b} b ON {on}",
    "SELECT k, u, s, (k IN (SELECT u FROM {b}))::BIGINT AS v FROM {a}",
    "SELECT k, u, s, (SELECT count(*) FROM {b} b WHERE b.u = a.k) AS v FROM {a} a",
    "SELECT a.k, a.u, a.s, b.v FROM {a} a ASOF JOIN {b} b ON a.k = b.u AND a.v >= b.v",
    "FROM {a} {operator} FROM {b}",
]
_RECURSIVE = """WITH RECURSIVE {name}(k, u, s, v) AS (
    SELECT k::BIGINT, u::BIGINT, s, 0 FROM {a} WHERE v < {seeds} {union}
    SELECT b.k, b.u, b.s, a.v + 1 FROM {name} a JOIN even b ON a.k = b.u WHERE a.v < 3) FROM {name}"""


class Generator:
    """The `oracle` has the tables, and is asked so that no relation grows large."""

    def __init__(self, random, oracle):
        self._random, self._oracle = random, oracle
        self._names = (f"n{number}" for number in itertools.count())

    def settings(self):
        choices = {
            "join_algorithm": ["'auto'", "'hash'", "'sort_merge'"],
            "reducers": [0, 0, 0, 3, 4],
            "broadcast_bytes": [0, 0, 20_000, 200_000],
        }
        return "; ".join(f"SET {name} = {self._random.choice(values)}" for name, values in choices.items())

    def query(self, depth):
        return f"FROM {self._relation(depth)}"

    def recursive_query(self):
        seeds, union = self._random.choice([3, 97]), self._random.choice(["UNION", "UNION ALL"])
        return _RECURSIVE.format(name=next(self._names), a=self._relation(1), seeds=seeds, union=union)

    def _relation(self, depth):
        pick = self._random.choice
        if depth == 0:
            return pick(["hot", "hot", "even", "few"])
        while True:
            first, shape = self._relation(depth - 1), pick(["one", "one", "two", "two", "shared"])
            if shape == "one":
                text = self._filled(pick(_ONE_INPUT), first)
            elif shape == "two":
                inputs = self._random.sample([first, self._relation(self._random.randrange(depth))], 2)
                text = self._filled(pick(_TWO_INPUTS), *inputs)
            else:
                name = next(self._names)
                uses = [pick([name, f"({self._filled(pick(_ONE_INPUT), name)})"]) for _ in range(2)]
                text = f"WITH {name} AS MATERIALIZED (FROM {first}) {self._filled(pick(_TWO_INPUTS), *uses)}"
            [(rows,)] = self._oracle.sql(f"SELECT count(*) FROM (FROM ({text}) LIMIT {5 * ROWS})").fetchall()
            if rows < 5 * ROWS:
                return f"({text})"

    def _filled(self, template, a, b=None):
        pick = self._random.choice
        keys = pick(_KEYS)
        return template.format(
            a=a,
            b=b,
            name=next(self._names),
            keys=keys,
            qualified=", ".join(f"a.{key}" for key in keys.split(", ")),
            count=pick([5, 300, 2500]),
            offset=pick([0, 0, 10, 900]),
            on=pick(_CONDITIONS),
            outer=pick(["", "", "LEFT", "RIGHT", "FULL"]),
            filtering=pick(["SEMI", "ANTI"]),
            operator=pick(["UNION ALL", "UNION ALL", "UNION", "EXCEPT ALL", "INTERSECT"]),
        )


def assert_same_bag(got, wanted):
    got, wanted = Counter(got), Counter(wanted)
    extra, missing = list(got - wanted), list(wanted - got)
    assert not extra and not missing, f"{len(extra)} extra, as {extra[:3]}; {len(missing)} missing, as {missing[:3]}"
