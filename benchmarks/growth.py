"""Times a folder of queries on two sizes of the same tables, and says by how much each query's time grows.

python benchmarks/growth.py QUERY_FOLDER SMALL_DATA_FOLDER LARGE_DATA_FOLDER
"""

import sys
import time
from pathlib import Path

import sqlmr

_RUNS = 2


def best_seconds(connection: sqlmr.Connection, sql: str) -> float:
    times = []
    for _ in range(_RUNS):
        started = time.perf_counter()
        connection.sql(sql).to_arrow()
        times.append(time.perf_counter() - started)
    return min(times)


if __name__ == "__main__":
    queries, small_data, large_data = sys.argv[1:] if len(sys.argv) == 4 else sys.exit(__doc__)
    with sqlmr.connect() as small, small.session() as large:
        small.register_folder(small_data)
        large.register_folder(large_data)
        for path in sorted(Path(queries).glob("*.sql")):
            before, after = (best_seconds(connection, path.read_text()) for connection in (small, large))
            print(f"{path.stem:24} {before:6.3f} s {after:7.3f} s {after / before:5.1f} times", flush=True)
