"""Times queries over one CSV file beside DuckDB.

The table is named after the file. The first query ever pays for the pass that checks and types the file. That of
another run finds the outcome in the cache, and later ones in the connection.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import duckdb

import sqlmr


def seconds(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def timings(file: Path, sql: str, repeats: int) -> dict[str, float]:
    taken: dict[str, list[float]] = {"DuckDB": [], "first": [], "another run": [], "later": []}
    with sqlmr.connect() as ours, duckdb.connect() as theirs:
        ours.workers()
        ours.sql("SELECT 1")  # the parser's tables are in the cache folder too, which is emptied below
        theirs.read_csv(str(file)).create_view(file.stem)
        for _ in range(repeats):
            taken["DuckDB"].append(seconds(lambda: theirs.sql(sql).fetchall()))
            with (
                tempfile.TemporaryDirectory() as empty,
                mock.patch("platformdirs.user_cache_path", lambda _: Path(empty)),
            ):
                for name in "first", "another run":
                    taken[name].append(seconds(lambda: (ours.register(file.stem, file), ours.sql(sql).fetchall())))
            taken["later"].append(seconds(lambda: ours.sql(sql).fetchall()))
    return {name: statistics.median(own) for name, own in taken.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("queries", type=Path, nargs="+")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for query in options.queries:
        medians = timings(options.file, query.read_text(), options.repeats)
        print(
            query.stem,
            *[f"{name} {own:.2f} s ({own / medians['DuckDB']:.2f})" for name, own in medians.items()],
            sep="   ",
        )
