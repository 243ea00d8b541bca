"""Times point lookups through an index on unsorted rows, from SQL text to rows, at two sizes."""

import argparse
import random
import statistics
import tempfile
import time

import sqlmr

_PRIME = 2_147_483_647


def median_milliseconds(rows: int, memory_limit: str | None) -> float:
    with tempfile.TemporaryDirectory() as folder, sqlmr.connect(folder, memory_limit=memory_limit) as con:
        con.sql(
            f"CREATE TABLE t AS SELECT i * 48271 * 16807 % {_PRIME} AS k, i, 'row ' || i AS s FROM range({rows}) r(i)"
        )
        started = time.perf_counter()
        con.sql("CREATE INDEX by_k ON t (k)")
        building, seconds = time.perf_counter() - started, []
        for row in random.Random(0).sample(range(rows), 300):
            started = time.perf_counter()
            found = con.sql(f"SELECT i, s FROM t WHERE k = {row * 48271 * 16807 % _PRIME}").fetchall()
            seconds.append(time.perf_counter() - started)
            assert found == [(row, f"row {row}")]
    median, tail = statistics.median(seconds) * 1000, statistics.quantiles(seconds, n=20)[-1] * 1000
    print(f"{rows:>12,} rows: built in {building:.1f} s; median {median:.1f} ms, 95th percentile {tail:.1f} ms")
    return median


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000_000, 100_000_000])
    parser.add_argument("--memory-limit")
    options = parser.parse_args()
    medians = [median_milliseconds(rows, options.memory_limit) for rows in options.rows]
    print(f"The last is {medians[-1] / medians[0]:.2f} times the first.")
