"""Times a query on one partition of many, in an S3 server on loopback whose every answer is delayed.

The server is that of the tests. Each time is that of a new process, from its start to its end, so nothing is cached.
"""

import argparse
import io
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from s3 import Proxy, serving


def upload(proxy: Proxy, partitions: int) -> None:
    pl.DataFrame({"n": range(1000)}).write_parquet(data := io.BytesIO())
    store, keys = proxy.store(), [f"many/k={k}/part-0.parquet" for k in range(partitions)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: store.put(key, data.getvalue()), [*keys, "one/k=7/part-0.parquet"]))


def seconds_for(proxy: Proxy, table: str, repeats: int) -> float:
    query, times = f"SELECT sum(n) AS total FROM 's3://data/{table}' WHERE k = 7", []
    for _ in range(repeats):
        proxy.requests.clear()
        started = time.perf_counter()
        answer = subprocess.run([sys.executable, "-m", "sqlmr", "-c", query], check=True, capture_output=True).stdout
        times.append(time.perf_counter() - started)
        assert answer.split() == [b"total", b"499500"]
    opened = len({request.key for request in proxy.requests if request.key.endswith(".parquet")})
    print(f"{table:>5}: {statistics.median(times):.2f} s, {len(proxy.requests)} requests, {opened} files opened")
    return statistics.median(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--partitions", type=int, default=2000)
    parser.add_argument("--delay", type=float, default=0.05, help="the seconds that are added to each request")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as server:
        upload(server, options.partitions)
        server.fault = lambda request: time.sleep(options.delay)
        one, many = (seconds_for(server, table, options.repeats) for table in ("one", "many"))
    print(f"Among {options.partitions:,} partitions it takes {many / one:.2f} times as long as alone.")
