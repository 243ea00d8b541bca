"""How close explain's seconds are to the real ones.

    python benchmarks/predictions.py QUERY_FOLDER DATA_FOLDER [QUERY_FOLDER DATA_FOLDER ...] [--workers N]

Each query is explained, which also samples its tables, and then timed from SQL text to an Arrow table. The run fails
unless 80% of the predictions are within a factor of two. `--record` keeps each query's figures as a line of JSON.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlmr
from sqlmr.cli.data import register_data

WANTED = 0.8


def measured(queries: Path, data: Path, workers: int | None, repeats: int) -> Iterator[dict[str, Any]]:
    with sqlmr.connect(workers=workers) as connection:
        register_data(connection, str(data))
        connection.sql("SELECT count(DISTINCT i % 1000) FROM range(5000000) r(i)")  # starts the cluster
        for path in sorted(queries.glob("*.sql")):
            plan, times = connection.explain(sql := path.read_text()).to_dict(), []
            for _ in range(repeats):
                started = time.perf_counter()
                connection.sql(sql).to_arrow()
                times.append(time.perf_counter() - started)
            real = statistics.median(times)
            yield {"query": f"{queries.name}/{path.stem}", "workers": workers, "real": real} | {
                name: plan[name] for name in ("seconds", "work")
            }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--record", type=Path, metavar="FILE")
    options = parser.parse_args()
    if len(options.folders) % 2:
        parser.error("each folder of queries needs one of data")
    runs, factors = [], dict[str, list[float]]()
    for queries, data in zip(options.folders[::2], options.folders[1::2], strict=True):
        for run in measured(queries, data, options.workers, options.repeats):
            ratio = run["seconds"] / run["real"]
            print(
                f"{run['query']:32}{run['seconds']:7.3f} s predicted{run['real']:8.3f} s real{ratio:6.2f}", flush=True
            )
            factors.setdefault(queries.name, []).append(max(ratio, 1 / ratio))
            runs.append(run)
    factors["all"] = [factor for own in factors.values() for factor in own]
    for name, own in factors.items():
        close, median = sum(factor <= 2 for factor in own), statistics.median(own)
        print(f"{name}: {close} of {len(own)} within a factor of two; median {median:.2f}, worst {max(own):.1f}")
    if options.record:
        options.record.write_text("".join(json.dumps(run) + "\n" for run in runs))
    return sum(factor <= 2 for factor in factors["all"]) < WANTED * len(runs)


if __name__ == "__main__":
    sys.exit(main())
