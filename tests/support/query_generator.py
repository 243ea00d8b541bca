"""Random tables and queries whose answers are fully determined.

Doubles are multiples of a quarter, so sums are exact in any order. Whatever depends on row order is ordered by
every column in view.
"""

import itertools

VALUES = {
    "INTEGER": ["0", "1", "2", "3", "-1", "-4", "7"],
    "DECIMAL(6,2)": ["0.00", "1.00", "2.50", "-0.05", "3.75"],
    "DOUBLE": ["0e0", "1e0", "2.5e0", "-0.25e0", "3e0"],
    "VARCHAR": ["''", "'a'", "'ab'", "'B'", "'1'", "'é b'"],
    "BOOLEAN": ["true", "false"],
    "DATE": ["DATE '2020-01-31'", "DATE '2020-02-29'", "DATE '1969-12-31'"],
}
# The constants of these types are texts with a cast.
SPELLINGS = {
    "UUID": ["0" * 32, "7" + "f" * 31, "8" + "0" * 30 + "1", "f" * 32],
    "UHUGEINT": ["0", "7", str(2**127), str(2**128 - 1)],
    "ENUM('ab', 'a', '1')": ["ab", "a", "1"],
    "MAP(VARCHAR, INTEGER)": ["{}", "{a=1}", "{a=NULL}", "{a=1, B=2}", "{B=2, a=1}"],
    "INTEGER[2]": ["[0, 1]", "[1, 0]", "[1, NULL]", "[NULL, 7]"],
    "TIMETZ": ["00:00:00+00", "01:00:00+01", "23:30:00.5-05:30"],
    "TIMESTAMP_S": ["1969-12-31 23:59:59", "2020-01-31 00:00:00", "2020-02-29 12:00:01"],
    "TIMESTAMPTZ": ["1969-12-31 23:59:59.5+00", "2020-01-31 01:00:00+01", "2020-03-29 00:30:00+00"],
    "TIMESTAMP_MS": ["1969-12-31 23:59:59.999", "2020-01-31 00:00:00", "2020-02-29 12:00:01.5"],
    "TIMESTAMPTZ_NS": ["1969-12-31 23:59:59.999999+00", "2020-01-31 01:00:00+01", "2020-01-31 00:00:00.000000001Z"],
    "JSON": ["null", "1", '"a"', "[1, [2]]", '{"a": {"ab": 1.50}, "B": null}'],
}
VALUES |= {kind: [f"'{text}'::{kind}" for text in texts] for kind, texts in SPELLINGS.items()}
TYPES = list(VALUES)
INT, DEC, DBL, TEXT, BOOL, DATE, UUID, WIDE, ENUM, MAP, PAIR, CLOCK, SECONDS, INSTANT, MILLIS, NANOS, JSON = TYPES
TABLES = {
    "r": [INT, INT, TEXT, DEC, UUID, WIDE],
    "s": [INT, INT, DBL, BOOL, ENUM, JSON, NANOS],
    "t": [INT, TEXT, DATE, MAP, CLOCK, SECONDS, INSTANT],
    "u": [INT, UUID, ENUM, MAP, PAIR, JSON, MILLIS, NANOS],
}

# In a template, {X} is an expression of the type with that letter, and {x} twice is two of one type.
LETTERS = {"I": INT, "M": DEC, "F": DBL, "S": TEXT, "B": BOOL, "D": DATE, "U": UUID, "E": ENUM, "K": MAP, "P": PAIR}
LETTERS |= {"C": CLOCK, "T": SECONDS, "Z": INSTANT, "J": JSON, "W": WIDE, "L": MILLIS, "N": NANOS}
TEMPLATES = {
    INT: [
        "({I} + {I})", "({I} - {I})", "({I} * {I} % 11)", "({I} // nullif({I}, 0))", "(-({I}))", "abs({I})",
        "length({S})::INTEGER", "{M}::INTEGER", "{F}::INTEGER", "{B}::INTEGER", "TRY_CAST({S} AS INTEGER)",
        "month({D})::INTEGER", "[{I}, {I}][{I}]", "strpos({S}, {S})::INTEGER", "list_max([{I}, {I}])",
        "({K})[{S}]", "cardinality({K})::INTEGER", "({P})[{I}]", "enum_code({E})::INTEGER",
    ],
    DEC: ["({M} + {I})::DECIMAL(9,2)", "({M} * {M} % 10)::DECIMAL(9,2)", "round({M}, 1)::DECIMAL(9,2)"],
    DBL: ["({F} + {I})", "({I} / 4)", "floor({F})", "({F} - {F})"],
    TEXT: [
        "({S} || {S})", "upper({S})", "substring({S}, {I}, 2)", "left({S}, {I})", "{I}::VARCHAR", "concat({S}, {I})",
        "replace({S}, {S}, {S})", "trim({S}, {S})", "split_part({S}, 'a', {I})", "{D}::VARCHAR",
        "{U}::VARCHAR", "upper({E})", "{K}::VARCHAR", "{P}::VARCHAR", "(({J}) ->> ({S}))", "json_type({J})",
    ],
    BOOL: [
        "({B} AND {B})", "({B} OR {B})", "(NOT {B})", "({x} = {x})", "({x} = {x})", "({x} <> {x})", "({x} < {x})",
        "({x} >= {x})", "({x} IS NULL)", "({x} IS NOT NULL)", "({x} IS DISTINCT FROM {x})", "({x} IN ({x}, {x}))",
        "({x} NOT BETWEEN {x} AND {x})", "({I} = {M})", "({I} <= {F})", "({S} LIKE 'a%')", "({B} IS NOT TRUE)",
        "({I} IN (0, 1, 7))", "([{x}] < [{x}])", "contains({S}, {S})", "({E} = {S})", "map_contains({K}, {S})",
    ],
    DATE: ["({D} + {I})", "({D} + INTERVAL ({I}) MONTH)::DATE", "last_day({D})", "{Z}::DATE"],
    CLOCK: ["({C} + INTERVAL ({I}) HOUR)", "{Z}::TIMETZ"],
    SECONDS: ["{D}::TIMESTAMP_S", "({Z} AT TIME ZONE 'Europe/Paris')::TIMESTAMP_S"],
    INSTANT: ["({Z} + INTERVAL ({I}) DAY)", "({D} + {C})", "date_trunc('month', {Z})"],
    MILLIS: ["{D}::TIMESTAMP_MS", "({L} + INTERVAL ({I}) SECOND)::TIMESTAMP_MS"],
    NANOS: ["{Z}::TIMESTAMPTZ_NS", "{N}::VARCHAR::TIMESTAMPTZ_NS"],
    JSON: ["json_extract({J}, {I})", "json_extract({J}, 'a')", "json_array({I}, {J})", "to_json({K})"],
    WIDE: ["{U}::UHUGEINT", "xor({W}, {W})", "({W} >> 70)", "({W} // 7)"],
    UUID: ["md5({S})::UUID", "{U}::BLOB::UUID"],
    ENUM: [f"TRY_CAST({{S}} AS {ENUM})"],
    MAP: ["map_concat({K}, {K})", "map([coalesce({S}, 'a')], [{I}::INTEGER])", f"{{K}}::VARCHAR::{MAP}"],
    PAIR: ["array_value({I}, {I})::INTEGER[2]", "TRY_CAST(list_concat({P}, {P}) AS INTEGER[2])"],
}  # fmt: skip
FOR_ANY_TYPE = [
    "coalesce({x}, {x})",
    "nullif({x}, {x})",
    "greatest({x}, {x})",
    "CASE WHEN {B} THEN {x} ELSE {x} END",
    "CASE {I} WHEN 1 THEN {x} END",
]
FRAME_BOUNDS = [
    "UNBOUNDED PRECEDING",
    "2 PRECEDING",
    "1 PRECEDING",
    "CURRENT ROW",
    "1 FOLLOWING",
    "UNBOUNDED FOLLOWING",
]


class Generator:
    """A scope is a list of (expression, type)."""

    def __init__(self, random):
        self.random = random
        self.tables = dict(TABLES)
        self._names = (f"n{number}" for number in itertools.count())

    def chance(self, share):
        return self.random.random() > 1 - share

    def pick(self, choices):
        return self.random.choice(choices)

    def setup(self):
        statements = []
        for name, kinds in TABLES.items():
            statements.append(f"CREATE TABLE {name} ({', '.join(f'c{n} {kind}' for n, kind in enumerate(kinds))})")
            rows = [", ".join(map(self.constant, kinds)) for _ in range(self.pick([5, 0, 1, 3, 7, 9]))]
            statements += [f"INSERT INTO {name} VALUES ({'), ('.join(rows)})"] * bool(rows)
        return ";\n".join(statements)

    def settings(self):
        choices = {"split_rows": [0, 1, 2, 4], "reducers": [0, 2, 3], "broadcast_bytes": ["'1GB'", 0]}
        choices["join_algorithm"] = ["'hash'", "'sort_merge'"]
        return "; ".join(f"SET {name} = {self.pick(values)}" for name, values in choices.items())

    def constant(self, kind):
        return f"NULL::{kind}" if self.chance(0.25) else self.pick(VALUES[kind])

    def leaf(self, kind, scope):
        columns = [name for name, own in scope if own == kind]
        return self.pick(columns) if columns and not self.chance(0.15) else self.constant(kind)

    def value(self, kind, scope, depth, nesting=0):
        if nesting and self.chance(0.3):
            return self.subquery(kind, scope, nesting - 1)
        if depth == 0 or self.chance(0.1 if kind == BOOL else 0.4):
            return self.leaf(kind, scope)
        general = self.chance(0.2)
        same = kind if general else self.pick([own for _, own in scope] or TYPES)
        first, *pieces = self.pick(FOR_ANY_TYPE if general else TEMPLATES[kind]).split("{")
        return first + "".join(self.value(LETTERS.get(p[0], same), scope, depth - 1, nesting) + p[2:] for p in pieces)

    def subquery(self, kind, scope, nesting):
        outer = scope if self.chance(0.7) else []
        if kind == BOOL and self.chance(0.8):
            if self.chance(0.4):
                return f"({self.pick(['', 'NOT '])}EXISTS ({self.query([INT], outer, nesting)}))"
            test = self.pick(["IN", "NOT IN", "> ALL", "<= ANY", "<> ANY"])
            return f"({self.leaf(INT, scope)} {test} ({self.query([INT], outer, nesting)}))"
        if self.chance(0.3):
            return f"(FROM ({self.query([kind], outer, nesting)}) ORDER BY ALL LIMIT 1)"
        source, inner = self.source(outer, nesting)
        return f"(SELECT {self.aggregate(kind, inner)} FROM {source}{self.where(inner, outer, nesting)})"

    def where(self, scope, outer, nesting):
        terms = [f"{self.leaf(INT, scope)} = {self.leaf(INT, outer)}"] if outer and self.chance(0.6) else []
        terms += [self.value(BOOL, scope + outer, 2, nesting)] if self.chance(0.5) else []
        return " WHERE " + " AND ".join(terms) if terms else ""

    def aggregate(self, kind, scope, over=""):
        # An aggregate of constants or outer columns alone would belong to another query.
        own = [name for name, of in scope if of == kind]
        argument = self.pick(own) if own else f"CASE WHEN {scope[0][0]} IS NOT NULL THEN {self.constant(kind)} END"
        calls = [f"{name}({argument})" for name in ("min", "max")] + [f"quantile_disc({argument}, 0.5)"]
        calls += [f"sum({argument})", f"sum(DISTINCT {argument})"] * (kind in (INT, DEC, DBL))
        calls += ["count(*)", f"count({self.pick(scope)[0]})", f"count(DISTINCT {self.pick(scope)[0]})"] * (kind == INT)
        calls += [f"median({argument})"] * (kind == DBL) + [f"string_agg({argument} ORDER BY {argument})"] * (
            kind == TEXT
        )
        condition = f" FILTER ({self.pick(scope)[0]} IS NOT NULL)" if self.chance(0.15) else ""
        return f"({self.pick(calls)}{condition}{over})::{kind.replace('6', '9')}"

    def window(self, kind, scope, is_first):
        """Only a SELECT's first window tells equal rows apart, since two might do so differently."""
        partition = f"PARTITION BY {self.pick(scope)[0]} " if self.chance(0.6) else ""
        by_rows = is_first and self.chance(0.5)
        keys = self.random.sample(scope, len(scope) if by_rows else 1)
        order = "ORDER BY " + ", ".join(name + self.pick(["", " DESC", " NULLS FIRST"]) for name, _ in keys)
        if self.chance(0.3) and (kind == INT or by_rows):
            calls = ["rank()", "dense_rank()"] * (kind == INT) + ["row_number()", "ntile(3)"] * (
                kind == INT and by_rows
            )
            value = self.leaf(kind, scope)
            calls += [f"lag({value})", f"lead({value}, 2)", f"last_value({value} IGNORE NULLS)"] * by_rows
            return f"({self.pick(calls)} OVER ({partition}{order}))::{kind.replace('6', '9')}"
        if self.chance(0.5):
            start = self.random.randrange(len(FRAME_BOUNDS) - 1)
            unit = "ROWS" if by_rows else "RANGE" if keys[0][1] in (INT, DBL) else "GROUPS"
            order += f" {unit} BETWEEN {FRAME_BOUNDS[start]} AND {self.pick(FRAME_BOUNDS[max(start, 1) :])}"
            order += self.pick(["", "", "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"])
        return self.aggregate(kind, scope, f" OVER ({partition}{order if self.chance(0.7) else ''})")

    def table(self, outer, nesting):
        alias = next(self._names)
        if nesting and self.chance(0.35):
            kinds = [INT, self.pick(TYPES), self.pick(TYPES)]
            text = f"({self.query(kinds, outer, nesting - 1)})"
        else:
            kinds = self.tables[text := self.pick(list(self.tables))]
        return f"{text} {alias}", [(f"{alias}.c{n}", kind) for n, kind in enumerate(kinds)]

    def source(self, outer, nesting):
        text, scope = self.table(outer, nesting)
        for _ in range(self.pick([0, 0, 1, 1, 2])):
            kind = self.pick(["", "", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
            right, added = self.table(scope if kind == "" and self.chance(0.2) else [], nesting)
            operator = self.pick(["=", "=", "=", "<", "IS NOT DISTINCT FROM"])
            terms = [
                f"({self.leaf(INT, scope)} {operator} {self.leaf(INT, added)})" for _ in range(self.pick([1, 1, 2]))
            ]
            if (shared := [own for _, own in added if own != INT and own in dict(scope).values()]) and self.chance(0.3):
                terms[0] = f"({self.leaf(key := self.pick(shared), scope)} {operator} {self.leaf(key, added)})"
            terms += [self.value(BOOL, scope + added, 1)] if self.chance(0.3) else []
            text += f" {kind} JOIN {right} ON {self.pick([' AND ', ' AND ', ' OR ']).join(terms)}"
            scope = scope if kind in ("SEMI", "ANTI") else scope + added
        return text, scope

    def query(self, kinds, outer, nesting):
        if nesting and self.chance(0.15):
            operator = self.pick(["UNION", "INTERSECT", "EXCEPT"]) + self.pick(["", " ALL"])
            return f"({self.query(kinds, outer, nesting - 1)}) {operator} ({self.query(kinds, outer, nesting - 1)})"
        if nesting and self.chance(0.15):
            name, own = next(self._names), [INT, INT, self.pick(TYPES)]
            definition = self.query(own, [], nesting - 1)
            self.tables[name] = own
            body = self.select(kinds, outer, nesting)
            del self.tables[name]
            return f"WITH {name} AS ({definition}) {body}"
        return self.select(kinds, outer, nesting)

    def select(self, kinds, outer, nesting):
        source, scope = self.source(outer, nesting)
        tail = self.where(scope, outer, nesting)
        if self.chance(0.3):
            keys = self.random.sample(scope, self.pick([1, 2, 0]))
            grouped = keys + [(self.aggregate(kind, scope), kind) for kind in (*kinds, INT)]
            items = [self.value(kind, grouped, 1) for kind in kinds]
            sets = self.pick(["", "", "ROLLUP", "CUBE"]) if keys and not outer else ""
            tail += f" GROUP BY {sets} ({', '.join(n for n, _ in keys)})"
            tail += f" HAVING {self.value(BOOL, grouped, 1)}" if self.chance(0.3) else ""
        elif self.chance(0.25):
            items = [
                self.window(k, scope, n == 0) if self.chance(0.6) else self.leaf(k, scope) for n, k in enumerate(kinds)
            ]
        else:
            items = [self.value(kind, scope + outer, 2, nesting) for kind in kinds]
        tail += f" ORDER BY ALL LIMIT {self.pick([1, 3])} OFFSET {self.pick([0, 1])}" if self.chance(0.1) else ""
        columns = ", ".join(f"{item} AS c{n}" for n, item in enumerate(items))
        return f"SELECT {'DISTINCT ' * self.chance(0.15)}{columns} FROM {source}{tail}"
