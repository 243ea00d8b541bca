"""Sorts a whole table under a memory limit, reads it back in batches, and checks the order. Then DuckDB does the same.

    python benchmarks/sort.py FILE KEY [--memory-limit 1GB] [--workers 2] [--alone]

It prints the times, and the peak RSS of the client and of each worker. With 0 workers the cluster is embedded. This
needs Linux.
"""

import argparse
import re
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import polars as pl
import psutil

import sqlmr


def peak_megabytes(process: psutil.Process) -> float:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def rows_in_order(batches: Iterable[pl.Series]) -> int:
    rows, last = 0, None
    for keys in batches:
        assert keys.is_sorted() and (last is None or last <= keys[0])
        rows, last = rows + len(keys), keys[-1]
    return rows


def duckdb_seconds(options: argparse.Namespace, sql: str, rows: int) -> float:
    import duckdb

    with tempfile.TemporaryDirectory() as scratch:
        connection = duckdb.connect(config={"memory_limit": options.memory_limit, "temp_directory": scratch})
        connection.sql("SET enable_progress_bar = false")
        connection.read_parquet(options.file).create_view("t")
        started = time.perf_counter()
        batches = connection.sql(sql).to_arrow_reader(100_000)
        assert rows_in_order(pl.Series(batch[options.key]) for batch in batches) == rows
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("key", help="a column with no NULLs")
    parser.add_argument("--memory-limit", default="1GB")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--alone", action="store_true", help="leave DuckDB out")
    options = parser.parse_args()
    sql = f'FROM t ORDER BY "{options.key}"'
    with sqlmr.connect(workers=options.workers or None, memory_limit=options.memory_limit) as connection:
        connection.register("t", options.file)
        started = time.perf_counter()
        result = connection.sql(sql)
        sorted_after = time.perf_counter() - started
        rows = rows_in_order(batch.to_polars()[options.key] for batch in result.batches())
        seconds = time.perf_counter() - started
        assert connection.sql("SELECT count(*) FROM t").fetchall() == [(rows,)]
        peaks = ", ".join(f"{peak_megabytes(each):,.0f}" for each in (psutil.Process(), *psutil.Process().children()))
        print(f"{rows:,} rows sorted after {sorted_after:.1f} s and read after {seconds:.1f} s; peaks {peaks} MB")
        del result
    if not options.alone:
        theirs = duckdb_seconds(options, sql, rows)
        print(f"DuckDB takes {theirs:.1f} s: {seconds / theirs:.2f} times")


if __name__ == "__main__":
    main()
