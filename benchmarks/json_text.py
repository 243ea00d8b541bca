"""Times JSON beside DuckDB: two fields from a column of JSON strings, and a grouped query on a JSON Lines file.

    python benchmarks/json_text.py [--rows 1000000] [--megabytes 1000] [--folder FOLDER]

The first query ever on the file pays for the pass that checks and types it. That of another run finds the outcome in
the cache, and later ones in the connection. The run fails if answers differ or a target is missed.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import duckdb

import sqlmr
from sqlmr.runtime.kernels.json import matchers
from sqlmr.runtime.sources.text.cache import SETTLED_SECONDS

EVENTS = """
    SELECT i AS id, (TIMESTAMP '2024-01-01' + to_seconds(i))::VARCHAR AS ts,
        {name: 'user' || hash(i) % 50000, country: ['DE', 'US', 'FR', 'JP'][1 + i % 4], age: i % 80} AS user,
        ['click', 'view', 'purchase'][1 + (hash(i) % 3)::INTEGER] AS event, ['a', 'b' || i % 7][: i % 3] AS tags,
        'https://example.com/p/' || hash(i) AS url, hash(i) % 100000 / 100 AS amount
    FROM range($rows) AS r(i)
"""
BYTES_PER_EVENT = 190
EXTRACT = """
    SELECT j ->> '$.user.country' AS country, round(sum((j ->> '$.amount')::DOUBLE)) FROM {} GROUP BY 1 ORDER BY 1
"""
GROUP = "SELECT event, count(*), round(sum(amount)) FROM '{}' GROUP BY event ORDER BY event"
# How many times DuckDB's time each may take.
TARGETS = {"sqlmr": 1.5, "first": 2.0, "another run": 1.5, "later": 1.5}


class Timings:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._seconds: dict[str, list[float]] = defaultdict(list)
        self._answers: list[Any] = []

    def run(self, name: str, connection: Any, sql: str) -> None:
        started = self._clock()
        self._answers.append(connection.sql(sql).fetchall())
        self._seconds[name].append(self._clock() - started)

    def report(self, title: str) -> bool:
        """Whether all is well."""
        medians = {name: statistics.median(own) for name, own in self._seconds.items()}
        ratios = {name: own / medians["DuckDB"] for name, own in medians.items()}
        agree = all(answer == self._answers[0] for answer in self._answers)
        cells = [f"{name} {medians[name]:.2f} s ({ratio:.2f})" for name, ratio in ratios.items()]
        print(title, *cells, "" if agree else "ANSWERS DIFFER", sep="   ", flush=True)
        return agree and all(ratio <= TARGETS.get(name, 1) for name, ratio in ratios.items())


def time_strings(folder: Path, options: argparse.Namespace, clock: Callable[[], float]) -> bool:
    path = folder / f"strings-{options.rows}.parquet"
    with sqlmr.connect() as ours, duckdb.connect() as theirs:
        if not path.exists():
            theirs.execute(
                f"COPY (SELECT to_json(e)::VARCHAR AS j FROM ({EVENTS}) AS e) TO '{path}'", {"rows": options.rows}
            )
        is_well = True
        for connection in ours, theirs:
            connection.sql(f"CREATE TABLE strings AS FROM '{path}'")
        for title, source in ("in a table", "strings"), ("in Parquet", f"'{path}'"):
            timings = Timings(clock)
            for _ in range(options.repeats):
                timings.run("DuckDB", theirs, EXTRACT.format(source))
                timings.run("sqlmr", ours, EXTRACT.format(source))
            is_well &= timings.report(f"Two fields of {options.rows:,} strings {title}")
        return is_well


def time_file(folder: Path, options: argparse.Namespace, clock: Callable[[], float]) -> bool:
    path, timings = folder / f"events-{options.megabytes}.jsonl", Timings(clock)
    with duckdb.connect() as theirs:
        theirs.sql("SET enable_progress_bar = false")
        if not path.exists():
            theirs.execute(f"COPY ({EVENTS}) TO '{path}'", {"rows": options.megabytes * 1_000_000 // BYTES_PER_EVENT})
            time.sleep(SETTLED_SECONDS)  # or its survey is not cached
        for _ in range(options.repeats):
            timings.run("DuckDB", theirs, GROUP.format(path))
            with (
                tempfile.TemporaryDirectory() as empty,
                mock.patch("platformdirs.user_cache_path", lambda _: Path(empty)),
            ):
                for names in ["first"], ["another run", "later"]:
                    matchers.use_of.cache_clear()  # a new process has no compiled pattern
                    with sqlmr.connect() as ours:
                        ours.workers()
                        for name in names:
                            timings.run(name, ours, GROUP.format(path))
    return timings.report(f"GROUP BY on {path.stat().st_size / 1e6:,.0f} MB of JSON Lines")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="keeps the data for later runs")
    parser.add_argument("--cpu", action="store_true", help="compare CPU time, for a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        results = [measure(folder, options, clock) for measure in (time_strings, time_file)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
