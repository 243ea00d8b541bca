"""Sorts a whole table under a memory limit, reads it back in batches, and checks the order.

    python benchmarks/sort.py FILE KEY [--memory-limit 1GB] [--workers 2]

It prints the time and the peak RSS of the client and of each worker. This needs Linux.
"""

import argparse
import re
import time
from pathlib import Path

import psutil

import sqlmr


def peak_megabytes(process: psutil.Process) -> float:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("key", help="a column with no NULLs")
    parser.add_argument("--memory-limit", default="1GB")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    with sqlmr.connect(workers=options.workers or None, memory_limit=options.memory_limit) as connection:
        connection.register("t", options.file)
        started, rows, last = time.perf_counter(), 0, None
        for batch in connection.sql(f'FROM t ORDER BY "{options.key}"').batches():
            keys = batch.to_polars()[options.key]
            assert keys.is_sorted() and (last is None or last <= keys[0])
            rows, last = rows + len(keys), keys[-1]
        assert connection.sql("SELECT count(*) FROM t").fetchall() == [(rows,)]
        peaks = ", ".join(f"{peak_megabytes(each):,.0f}" for each in (psutil.Process(), *psutil.Process().children()))
        print(f"{rows:,} rows in order after {time.perf_counter() - started:.0f} s; peaks {peaks} MB")


if __name__ == "__main__":
    main()
