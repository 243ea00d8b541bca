"""Times a folder of queries on persisted Dask DataFrames, beside the same queries on the Parquet files that they hold.

    python benchmarks/dask_frames.py QUERY_FOLDER DATA_FOLDER [--workers N]

Both kinds of table are on one cluster, and take turns. A first run of each query warms it, and the two answers are
compared. Times run from SQL text to an Arrow table, and are medians. It fails above `--most` times Parquet's total.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

import dask.dataframe as dd
import distributed
from compare import same_rows

import sqlmr


def seconds(connection: sqlmr.Connection, sql: str) -> float:
    started = time.perf_counter()
    connection.sql(sql).to_arrow()
    return time.perf_counter() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("queries", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--workers", type=int, help="worker processes")
    parser.add_argument("--blocksize", default="256MiB", help="of dask.dataframe.read_parquet; this is its default")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--most", type=float, default=1.5)
    options = parser.parse_args()
    with sqlmr.connect(workers=options.workers) as files, files.session() as frames:
        frames.dask_client()
        for path in sorted(options.data.glob("*.parquet")):
            distributed.wait(frame := dd.read_parquet(path, blocksize=options.blocksize).persist())
            files.register(path.stem, path)
            frames.register(path.stem, frame)
        print("| Query | Parquet | Dask frames | Ratio |\n|---|--:|--:|--:|")
        times, are_same = [], True
        for path in sorted(options.queries.glob("*.sql")):
            sql = path.read_text()
            is_same = same_rows(frames.sql(sql).to_arrow(), files.sql(sql).to_arrow())
            turns = [(seconds(files, sql), seconds(frames, sql)) for _ in range(options.repeats)]
            times.append(pair := [statistics.median(side) for side in zip(*turns, strict=True)])
            ratio = f"{pair[1] / pair[0]:.2f}" if is_same else "differs"
            print(f"| {path.stem} | {pair[0]:.3f} | {pair[1]:.3f} | {ratio} |", flush=True)
            are_same &= is_same
    on_files, on_frames = map(sum, zip(*times, strict=True))
    print(f"| All | {on_files:.2f} | {on_frames:.2f} | {on_frames / on_files:.2f} |")
    return not are_same or on_frames > options.most * on_files


if __name__ == "__main__":
    sys.exit(main())
