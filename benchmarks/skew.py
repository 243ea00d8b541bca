"""Joins 50 million rows to 10 million, once with even keys and once with half the rows on one key.

    python benchmarks/skew.py [--memory-limit 1GB] [--workers 2]

The times are medians of three runs, taken in turn.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import polars as pl

import sqlmr

ROWS, KEYS = 50_000_000, 10_000_000
JOIN = "SELECT count(*), sum(amount + weight) FROM {} JOIN weights USING (key)"


def write_tables(folder: Path) -> None:
    row = pl.int_range(ROWS)
    scattered = row * 7919 % KEYS
    tables = {
        "uniform": {"key": scattered, "amount": row},
        "skewed": {"key": pl.when(row % 2 == 0).then(7).otherwise(scattered), "amount": row},
        "weights": {"key": pl.int_range(KEYS), "weight": pl.int_range(KEYS) % 100},
    }
    for name, columns in tables.items():
        pl.LazyFrame().select(**columns).sink_parquet(folder / f"{name}.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--memory-limit", default="1GB")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    times: dict[str, list[float]] = {"uniform": [], "skewed": []}
    with tempfile.TemporaryDirectory() as folder, sqlmr.connect(**vars(options)) as connection:
        write_tables(Path(folder))
        for path in Path(folder).iterdir():
            connection.register(path.stem, path)
        for name in [*times] * 3:
            started = time.perf_counter()
            [(rows, _)] = connection.sql(JOIN.format(name)).fetchall()
            times[name].append(time.perf_counter() - started)
            assert rows == ROWS
    uniform, skewed = map(statistics.median, times.values())
    print(f"uniform {uniform:.1f} s, skewed {skewed:.1f} s: {skewed / uniform:.2f} times")


if __name__ == "__main__":
    main()
