"""Compares each entry of a dialect's table with the real engine, by calls that are generated from its signatures.

    python tests/dialects/differential.py record DIALECT [--again]     ask the engine what is not recorded yet, or all
    python tests/dialects/differential.py compare DIALECT [NAME ...]   show the differences

`cases/DIALECT.py` has what is particular to a dialect:

    engine()    A context manager that gives a function from a query to its column types and rows. The types are in our
                spelling, or None where they are not compared. It raises `Invalid` for a query that the engine does
                not compile, and `Failed` for one that fails on its values.
    MANUAL      Queries with the rows that the manual gives. With no engine, each entry must be in one.
    SHARES      Another dialect, whose test covers the entries that this one has taken over unchanged.
    HAS_VALUES  Whether rows may be listed as `VALUES (...) t(a, b)`, which is shorter than a UNION.
    VALUES      Lists of arguments as the dialect writes them, under "function.parameter", "parameter TYPE" or "TYPE".
                The first is a typical one. NULLs are added.
    NULLS       The NULL of each TYPE, if it is not a bare NULL.
    FAMILIES    For T, ANY, NUMBER and the like, the keys of VALUES that they stand for. Also under "function.FAMILY".
    SPELLINGS   How to write an entry that is no plain call or infix operator, as in "({0})[{1}]".
    QUERIES     More queries, by topic: syntax, literals, casts, and the entries in BY_QUERY.
    BY_QUERY    Entries for which no calls are generated, such as those that are random or depend on the rows' order.
    DIFFERENT   Patterns of the few queries whose answer is known to differ, with the reason.
"""

import argparse
import datetime as dt
import functools
import importlib
import json
import math
import random
import re
import uuid
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import sqlmr
from sqlmr.compiler.dialects import dialect_named

HERE = Path(__file__).parent
DIALECTS = sorted(path.stem for path in (HERE / "cases").glob("[a-z]*.py"))
INVALID, FAILED = "invalid", "failed"


class Invalid(Exception):
    pass


class Failed(Exception):
    pass


class Case(NamedTuple):
    """`entry` is the entry's first name, and empty for a query of QUERIES or MANUAL."""

    topic: str
    entry: str
    sql: str


def cases_of(dialect):
    return importlib.import_module(f"cases.{dialect}")


@functools.cache
def generated(dialect):
    cases = cases_of(dialect)
    found = [Case("Manual", "", sql) for sql in getattr(cases, "MANUAL", ())]
    if not hasattr(cases, "engine"):
        return found
    found += [Case(topic, "", sql) for topic, queries in cases.QUERIES.items() for sql in queries]
    for entry in own_entries(dialect):
        if entry.names[0] not in cases.BY_QUERY:
            queries = dict.fromkeys(sql for each in entry.signatures for sql in _queries(cases, entry, each))
            found += [Case(entry.section, entry.names[0], sql) for sql in queries]
    return found


def own_entries(dialect):
    other = getattr(cases_of(dialect), "SHARES", None)
    shared = {id(each) for entry in dialect_named(other).entries() for each in entry.signatures} if other else set()
    return [entry for entry in dialect_named(dialect).entries() if not shared.issuperset(map(id, entry.signatures))]


def _queries(cases, entry, signature):
    chance = random.Random(f"{entry.names[0]}({signature.text})")
    fewest = sum(parameter.default is None for parameter in signature.parameters)
    lists = [signature.parameters[:count] for count in range(fewest, len(signature.parameters) + 1)]
    if signature.repeats:
        lists.append(signature.parameters + signature.parameters[-1:] * 2)
    number = 0
    for parameters in lists:
        choices = _pool_choices(cases, entry.names[0], parameters, chance)
        for pools in choices:
            write = _scalar_queries
            if entry.kind in ("aggregate", "window"):
                write = functools.partial(_queries_over_rows, getattr(cases, "HAS_VALUES", False))
            for query in write(entry, parameters, pools, chance, len(choices) * len(lists)):
                name = entry.names[number % len(entry.names)]
                yield query(functools.partial(_spelled, cases, name), number)
                number += 1


class Pool(NamedTuple):
    values: list
    null: str | None


def _pool_choices(cases, name, parameters, chance):
    """A pool of values for each parameter, once for each type of the largest family among them."""

    def family(parameter):
        kind = parameter.type.removeprefix("const ")
        base = "T" if kind == "T[]" else kind
        if f"{name}.{parameter.name}" in cases.VALUES or f"{parameter.name} {kind}" in cases.VALUES:
            return [kind]
        members = cases.FAMILIES.get(f"{name}.{base}") or cases.FAMILIES.get(base, [base])
        return [f"{member}[]" if kind == "T[]" else member for member in members]

    def pool(parameter, kind):
        keys = f"{name}.{parameter.name}", f"{parameter.name} {kind}", kind
        values = next((cases.VALUES[key] for key in keys if key in cases.VALUES), None)
        assert values, f"There are no VALUES for {parameter.name} {kind} of {name}."
        return Pool(values, None if kind == "LAMBDA" else cases.NULLS.get(kind, "NULL"))

    families = [family(parameter) for parameter in parameters]
    shifts = [0 if each.type in ("T", "T[]") else chance.randrange(9) for each in parameters]
    return [
        [
            pool(p, kinds[(turn + shift) % len(kinds)])
            for p, kinds, shift in zip(parameters, families, shifts, strict=True)
        ]
        for turn in range(max(map(len, families), default=1))
    ]


def _combinations(pools, chance, share):
    """The typical values; every value at least once, or a share of them; then a NULL in each place."""
    typical = [pool.values[0] for pool in pools]
    shuffled = [chance.sample(pool.values, len(pool.values)) for pool in pools]
    count = max((len(pool.values) for pool in pools), default=0)
    count = count if share <= 2 else max(3, 2 * count // share)
    mixed = [[values[turn % len(values)] for values in shuffled] for turn in range(count)]
    places = [place for place, pool in enumerate(pools) if pool.null]
    places = places if share <= 2 else chance.sample(places, min(1, len(places)))
    return [typical, *mixed, *[[*typical[:place], pools[place].null, *typical[place + 1 :]] for place in places]]


def _is_written_out(parameter):
    return parameter.type.startswith("const ") or parameter.type == "LAMBDA"


def _scalar_queries(entry, parameters, pools, chance, share):
    """Every other call has its arguments in columns, so that the binder cannot see their values."""

    def query(arguments, spell, number):
        if entry.kind == "table":
            return f"SELECT * FROM {spell(arguments)}"
        columns = {f"c{n}": a for n, a in enumerate(arguments) if number % 2 and not _is_written_out(parameters[n])}
        call = spell([f"c{n}" if f"c{n}" in columns else argument for n, argument in enumerate(arguments)])
        source = ", ".join(f"{value} AS {column}" for column, value in columns.items())
        return f"SELECT {call} AS v" + (f" FROM (SELECT {source}) t" if columns else "")

    return [functools.partial(query, arguments) for arguments in _combinations(pools, chance, share)]


def _queries_over_rows(has_values, entry, parameters, pools, chance, share):
    """An aggregate or a window function over all the values, over one row, and over none."""
    varying = [place for place, parameter in enumerate(parameters) if not _is_written_out(parameter)]
    rows = _combinations([pools[place] for place in varying], chance, 1) if varying else [[]] * 4
    selects = [
        [f"{i} AS i", *[f"{v} AS c{n}" for n, v in zip(varying, row, strict=True)]] for i, row in enumerate(rows)
    ]
    source = "({}) t".format(" UNION ALL ".join("SELECT " + ", ".join(select) for select in selects))

    if has_values:
        listed = ", ".join(f"({', '.join([str(i), *row])})" for i, row in enumerate(rows))
        source = f"(VALUES {listed}) t({', '.join(['i', *[f'c{n}' for n in varying]])})"

    def query(turn, condition, spell, number):
        call = spell([f"c{n}" if n in varying else p.values[turn % len(p.values)] for n, p in enumerate(pools)])
        if entry.kind == "window":
            return f"SELECT i, {call} OVER (ORDER BY i) AS v FROM {source}{condition}"
        return f"SELECT {call} AS v FROM {source}{condition}"

    turns = max([len(pool.values) for place, pool in enumerate(pools) if place not in varying], default=1)
    conditions = [(turn, "") for turn in range(turns)] + [(0, " WHERE i < 1"), (0, " WHERE i < 0")]
    return [functools.partial(query, *each) for each in conditions]


def _spelled(cases, name, arguments):
    if spelling := cases.SPELLINGS.get(f"{name}/{len(arguments)}") or cases.SPELLINGS.get(name):
        return spelling.format(*arguments)
    if name.isidentifier():
        return f"{name}({', '.join(arguments)})"
    return f"{name}({arguments[0]})" if len(arguments) == 1 else f"(({arguments[0]}) {name} ({arguments[1]}))"


def plain(value):
    """A value as JSON holds it. An exact number is text, so that it keeps its digits."""
    match value:
        case bool() | str() | None:
            return value
        case int() | Decimal():
            return {"exact": format(Decimal(value), "f")}
        case float():
            return {"float": repr(value)}
        case bytes() | bytearray() | memoryview():
            return {"bytes": bytes(value).hex()}
        case dt.datetime():
            return {"time": (value.astimezone(dt.UTC) if value.tzinfo else value).replace(tzinfo=None).isoformat()}
        case dt.date() | dt.time():
            return {"time": value.isoformat()}
        case dt.timedelta():
            return {"micros": value // dt.timedelta(microseconds=1)}
        case uuid.UUID():
            return str(value)
        case dict():
            return {
                "entries": sorted(([plain(key), plain(item)] for key, item in value.items()), key=lambda e: str(e[0]))
            }
    return [plain(item) for item in value]


def same(ours, theirs, tolerance=1e-9):
    match ours, theirs:
        case {"exact": a}, {"exact": b}:
            return Decimal(a) == Decimal(b)
        case (({"exact": a} | {"float": a}), ({"exact": b} | {"float": b})):
            return a == b or math.isclose(float(a), float(b), rel_tol=tolerance, abs_tol=1e-300)
        case {"entries": a}, {"entries": b}:
            return same(a, b, tolerance)
        case list(), list():
            return len(ours) == len(theirs) and all(same(a, b, tolerance) for a, b in zip(ours, theirs, strict=True))
    return ours == theirs


def _rows(sql, rows):
    rows = [plain(list(row)) for row in rows]
    return rows if re.search(r"ORDER BY [^()]*$", sql) else sorted(rows, key=_roughly)


def _roughly(row):
    return re.sub(r'\{"(?:exact|float)": "([^"]*)"\}', lambda found: f"{float(found[1]):.5e}", json.dumps(row))


@functools.cache
def recorded(dialect):
    path, manual = HERE / "recorded" / f"{dialect}.jsonl", getattr(cases_of(dialect), "MANUAL", {})
    answers = dict(map(json.loads, path.read_text(encoding="utf-8").splitlines())) if path.exists() else {}
    return answers | {sql: FAILED if rows == FAILED else [None, _rows(sql, rows)] for sql, rows in manual.items()}


def record(dialect, again):
    answers = {} if again else dict(recorded(dialect))
    wanted = list(dict.fromkeys(case.sql for case in generated(dialect) if case.topic != "Manual"))
    if missing := [sql for sql in wanted if sql not in answers]:
        with cases_of(dialect).engine() as run:
            for sql in missing:
                try:
                    types, rows = run(sql)
                    answers[sql] = [types, _rows(sql, rows)]
                except (Invalid, Failed) as error:
                    answers[sql] = INVALID if isinstance(error, Invalid) else FAILED
    lines = [json.dumps([sql, answers[sql]], separators=(",", ":")) + "\n" for sql in wanted]
    (HERE / "recorded").mkdir(exist_ok=True)
    (HERE / "recorded" / f"{dialect}.jsonl").write_text("".join(lines), encoding="utf-8")
    print(f"{len(missing)} of {len(wanted)} queries were asked.")


def verdict(connection, sql, theirs):
    """ "right", "refused" or "invalid", or else a sentence on the difference."""
    try:
        result = connection.sql(sql)
        types, rows = result.types, _rows(sql, result.fetchall())
    except sqlmr.Error as error:
        message = str(error).splitlines()[0]
        if isinstance(error, sqlmr.InternalError):
            return f"crashes: {message}"
        if theirs in (INVALID, FAILED):
            return INVALID if theirs == INVALID else "right"
        return "refused" if isinstance(error, sqlmr.UnsupportedError) else f"fails with {message}, not {theirs[1]}"
    if theirs == INVALID:  # we may take more than the engine does
        return INVALID
    if theirs == FAILED:
        return f"gives {rows}, where the engine fails"
    if not same(rows, theirs[1], 1e-6 if any("FLOAT" in kind for kind in types) else 1e-9):
        return f"gives {rows}, not {theirs[1]}"
    if any(wanted not in (None, kind) for kind, wanted in zip(types, theirs[0] or types, strict=True)):
        return f"has the types {list(types)}, not {theirs[0]}"
    return "right"


def differences(dialect, cases):
    """A call may be refused, but each entry must have some that are right. A written query must be right."""
    answers, found, shown = recorded(dialect), [], set()
    known = getattr(cases_of(dialect), "DIFFERENT", {})
    with sqlmr.connect(scheduler="sync", dialect=dialect) as connection:
        for case in cases:
            if any(re.search(pattern, case.sql) for pattern in known):
                continue
            outcome = verdict(connection, case.sql, answers[case.sql]) if case.sql in answers else "is not recorded"
            if case.sql.startswith("SET"):
                connection.sql("SET TimeZone = 'UTC'")
            if outcome == "right" and answers[case.sql] != FAILED:
                shown.add(case.entry)
            if outcome != "right" and not (case.entry and outcome in ("refused", INVALID)):
                found.append(f"{case.sql}\n    {outcome}")
    unshown = {case.entry for case in cases if case.entry} - shown
    return found + [f"{name}\n    has no call that is right" for name in sorted(unshown)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=("record", "compare"))
    parser.add_argument("dialect", choices=DIALECTS)
    parser.add_argument("names", nargs="*", help="entries or topics")
    parser.add_argument("--again", action="store_true")
    options = parser.parse_args()
    if options.action == "record":
        return record(options.dialect, options.again)
    cases = [c for c in generated(options.dialect) if not options.names or {c.entry, c.topic} & {*options.names}]
    found = differences(options.dialect, cases)
    print(*found, f"{len(found)} differences in {len(cases)} queries.", sep="\n")
    return bool(found)


if __name__ == "__main__":
    import differential  # the cases raise that module's exceptions

    raise SystemExit(differential.main())
