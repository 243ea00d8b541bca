"""How a connection holds up over time: its memory over 2,000 queries, and how soon an interrupt frees it.

python benchmarks/steady.py [--workers 2]
"""

import argparse
import gc
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

import sqlmr

ENDLESS = "SELECT max(xor(a, b)) FROM range(3000000) t(a), range(3000000) u(b)"


def megabytes() -> str:
    gc.collect()
    family = psutil.Process(), *psutil.Process().children()
    return ", ".join(f"{process.memory_info().rss / 1e6:.0f}" for process in family)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workers", type=int)
    with sqlmr.connect(workers=parser.parse_args().workers) as connection, ThreadPoolExecutor(1) as pool:
        connection.sql("SET split_rows = 5000; SET reducers = 2")
        for number in range(1, 2001):
            connection.sql(f"SELECT i % {number}, count(*) FROM range(10000) t(i) GROUP BY 1").fetchall()
            if number % 500 == 0:
                print(f"after {number:,} queries: {megabytes()} MB", flush=True)
        connection.sql("RESET split_rows")
        query = pool.submit(connection.sql, ENDLESS)
        time.sleep(3)
        started = time.perf_counter()
        connection.interrupt()
        assert isinstance(query.exception(), sqlmr.Interrupted)
        connection.sql("SET split_rows = 1; SELECT sum(i) FROM range(4) t(i)")
        print(f"from the interrupt to the end of the next query: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    main()
