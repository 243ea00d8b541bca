"""Times every function and every cast beside DuckDB, on tables in memory.

    python benchmarks/functions.py [--rows 1000000] [--only REGEX] [--worst 5]

The calls are in function_cases.py. One that sqlmr refuses fails the run, so a new function may need arguments there.
Aggregates and window functions are computed for 1,000 groups. Each time is net of what the engine takes to count a bare
column. The run fails if a call takes over `--worst` times DuckDB's time plus `--allowance`.
"""

import argparse
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import duckdb
from function_cases import Case, cases

import sqlmr

# The columns of one table. With many more, sqlmr would spill the table, and the times would be those of the disk.
MOST_COLUMNS = 12
QUERIES = {
    "scalar": "SELECT count({}) FROM t",
    "aggregate": "SELECT count(v) FROM (SELECT {} AS v FROM t GROUP BY c0 % 1000)",
    "window": "SELECT count(v) FROM (SELECT {} OVER (PARTITION BY c0 % 1000 ORDER BY c0 * 7919 % 1000003) AS v FROM t)",
}


def by_table(chosen: Iterable[Case]) -> Iterator[list[Case]]:
    """The cases in runs, each of which needs few columns."""
    run: list[Case] = []
    for case in sorted(chosen, key=lambda case: case.columns):
        if len(values_of([*run, case])) > MOST_COLUMNS:
            yield run
            run = []
        run.append(case)
    yield run


def values_of(chosen: Iterable[Case]) -> list[str]:
    return list(dict.fromkeys(["#", *[value for case in chosen for value in case.columns]]))


class Engine:
    """A connection whose table `t` has a column for each value. One row in a hundred is NULL."""

    def __init__(self, connection: Any, values: list[str], rows: int, clock: Callable[[], float]) -> None:
        self._connection, self._clock = connection, clock
        self._names = {value: f"c{place}" for place, value in enumerate(values)}
        columns = [f"if(i % 100 = 99, NULL, {value.replace('#', 'i')}) AS {self._names[value]}" for value in values]
        connection.sql("DROP TABLE IF EXISTS t")
        connection.sql(f"CREATE TABLE t AS SELECT {', '.join(columns)} FROM range({rows}) r(i)")
        self._fixed_cost = min(self._run("SELECT count(c0) FROM t") for _ in range(10))

    def query(self, case: Case) -> str:
        return QUERIES[case.kind].format(re.sub(r"\{(\d+)\}", lambda n: self._names[case.columns[int(n[1])]], case.sql))

    def _run(self, query: str) -> float:
        started = self._clock()
        self._connection.sql(query).fetchall()
        return self._clock() - started

    def seconds(self, case: Case) -> float:
        """The better of two runs, if the first was short."""
        first = self._run(query := self.query(case))
        return max(min(first, self._run(query) if first < 0.5 else first) - self._fixed_cost, 1e-4)


def with_engines(
    chosen: list[Case], connections: Iterable[Any], rows: int, clock: Callable[[], float]
) -> Iterator[tuple[Case, Engine, Engine]]:
    for run in by_table(chosen):
        ours, theirs = (Engine(each, values_of(run), rows, clock) for each in connections)
        yield from ((case, ours, theirs) for case in run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--only", default="", help="a regular expression that selects calls")
    parser.add_argument("--zone", default="UTC", help="the session's time zone")
    parser.add_argument("--worst", type=float, default=5)
    parser.add_argument("--allowance", type=float, default=0.01, help="seconds")
    parser.add_argument("--cpu", action="store_true", help="compare CPU time, for a busy machine")
    options = parser.parse_args()
    chosen = [case for case in dict.fromkeys(cases()) if re.search(options.only, case.label)]
    clock = time.process_time if options.cpu else time.perf_counter
    oracle = duckdb.connect()
    oracle.sql("SET enable_progress_bar = false")
    oracle.sql("SET disabled_optimizers = 'statistics_propagation'")  # or it skips a call that is never NULL
    connections = sqlmr.connect(), oracle
    for connection in connections:
        connection.sql("SET TimeZone = '{}'".format(options.zone.replace("'", "''")))
    timed, failures = 0, []
    print(f"{'sqlmr ms':>9} {'DuckDB ms':>9} {'ratio':>6}")
    for case, ours, theirs in with_engines(chosen, connections, options.rows, clock):
        try:
            mine = ours.seconds(case)
        except sqlmr.Error as error:
            if not (case.label.startswith("CAST") and str(error).startswith("Cannot cast")):
                failures.append(f"{case.label}: {error}")
            continue
        try:
            other = theirs.seconds(case)
        except duckdb.Error:
            print(f"{mine * 1000:9.1f} {'refuses':>9} {'':6} {case.label}")
            continue
        timed += 1
        print(line := f"{mine * 1000:9.1f} {other * 1000:9.1f} {mine / other:6.1f} {case.label}", flush=True)
        if mine > options.worst * other + options.allowance:
            failures.append(line)
    print(f"\n{timed} calls timed; {len(failures)} too slow or failed", *sorted(failures, reverse=True), sep="\n")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
