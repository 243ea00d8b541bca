"""Times two ways to carry a shuffle between two worker processes, with nothing else of a query.

    python benchmarks/transports.py [--maps 12] [--buckets 16] [--megabytes 1200]

`values`: each map's buckets are an ordinary Dask value. A task on each worker merges its blocks of one bucket, and Dask
carries that to the reducer. `fetch`: the buckets stay in the worker's registry, and reducers ask its block server, as
sqlmr's do. Each is run without and with TLS.
"""

import argparse
import logging
import os
import time
from typing import Any

import polars as pl
from distributed import Client, LocalCluster, Security, get_worker, wait

from sqlmr.runtime.cluster.hosting import host_of
from sqlmr.runtime.shuffle.blocks import Block, all_blocks
from sqlmr.runtime.shuffle.outputs import OutputRef
from sqlmr.runtime.shuffle.reader import ShuffleReader


def buckets_of(buckets: int, rows: int) -> dict[int, list[Block]]:
    return {n: [Block.of(pl.select(key=pl.int_range(rows), value=pl.int_range(rows) * n))] for n in range(buckets)}


def merged(bucket: int, *outputs: dict[int, list[Block]]) -> list[Block]:
    return [block for output in outputs for block in output[bucket]]


def rows_in(*parts: list[Block]) -> int:
    return sum(block.frame().height for part in parts for block in part)


def through_values(client: Client, workers: list[str], maps: int, buckets: int, rows: int) -> int:
    outputs = {
        worker: [client.submit(buckets_of, buckets, rows, workers=[worker], pure=False) for _ in range(maps // 2)]
        for worker in workers
    }
    wait([each for own in outputs.values() for each in own])
    parts = [
        [client.submit(merged, n, *own, workers=[worker]) for worker, own in outputs.items()] for n in range(buckets)
    ]
    return sum(client.gather([client.submit(rows_in, *own, workers=[workers[n % 2]]) for n, own in enumerate(parts)]))


def published(key: str, buckets: int, rows: int) -> OutputRef:
    publish = host_of(get_worker()).context(key).publish
    assert publish
    return OutputRef(key, publish(key, buckets_of(buckets, rows), "stage"))


def fetched(outputs: list[tuple[Any, ...]], bucket: int) -> int:
    reader = ShuffleReader(float("inf"), lambda block: block, host_of(get_worker()).context("").tls, lambda: False)
    return rows_in(all_blocks(reader.read([OutputRef(*each) for each in outputs], range(bucket, bucket + 1))))


def through_fetch(client: Client, workers: list[str], maps: int, buckets: int, rows: int) -> int:
    keys = [f"map-{time.monotonic_ns()}-{n}" for n in range(maps // 2 * 2)]
    held = [
        client.submit(published, key, buckets, rows, key=key, workers=[workers[n % 2]]) for n, key in enumerate(keys)
    ]
    outputs = client.gather(held)
    reducers = [
        client.submit(lambda n=n: fetched(outputs, n), workers=[workers[n % 2]], pure=False) for n in range(buckets)
    ]
    return sum(client.gather(reducers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"maps": 12, "buckets": 16, "megabytes": 1200}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    rows = options.megabytes * 10**6 // 16 // options.maps // options.buckets
    os.environ["POLARS_MAX_THREADS"] = "1"
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    for protocol, security in {"tcp": None, "tls": Security.temporary()}.items():
        with (
            LocalCluster(
                n_workers=2, threads_per_worker=1, protocol=protocol, security=security, **loopback
            ) as cluster,
            Client(cluster) as client,
        ):
            workers = list(client.nthreads())
            for name, shuffle in {"values": through_values, "fetch": through_fetch}.items():
                seconds = []
                for _ in range(4):
                    started = time.perf_counter()
                    total = shuffle(client, workers, options.maps, options.buckets, rows)
                    seconds.append(time.perf_counter() - started)
                    assert total == options.maps // 2 * 2 * options.buckets * rows
                print(f"{name} over {protocol}: {sorted(seconds[1:])[1]:.2f} s")


if __name__ == "__main__":
    main()
