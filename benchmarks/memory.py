"""Runs queries under a memory limit, and prints the time of each and the peak RSS of each process.

    python benchmarks/memory.py --memory-limit 700MB [--workers 2] [--tables FOLDER]
    python benchmarks/memory.py QUERY_FOLDER DATA_FOLDER --memory-limit 1GB [--workers 2]

Without folders, it runs the queries of memory.sql, which try every operator on tables that it generates with DuckDB:
2.6 GB of files, kept in `--tables` if that is given. Those marked as refused cannot fit in 700 MB.

Every query gets a `sqlmr` process of its own, whose output is thrown away. Peaks are the kernel's own, so this needs
Linux. It fails if a peak is over the limit, if a worker had to be started again, or if a query fails, unless that is
marked as refused and its error is about the limit.
"""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from sqlmr.compiler.settings import parse_size

HITS = """
    SELECT i AS id, (hash(i, 1) % 1000000)::BIGINT AS visitor, (hash(i, 2) % 800)::INTEGER AS region,
        (hash(i, 3) % 2000000000)::INTEGER AS ip, (hash(i, 4) % 10 = 0)::SMALLINT AS refresh,
        TIMESTAMP '2024-01-01' + to_seconds((hash(i, 5) % 2500000)::BIGINT) AS moment, moment::DATE AS day,
        'http://site' || hash(i, 6) % 1000 || '.example/catalog/' || md5(i::VARCHAR) || '?page=' || i % 97 AS url,
        'The page about ' || md5((i % 1500000)::VARCHAR) AS title,
        'http://search.example/?q=' || md5((i // 2)::VARCHAR) AS referer
    FROM range(4000000) t(i)
"""
PAGES = "SELECT i AS id, repeat(md5(i::VARCHAR) || ' ', 300) AS body FROM range(60000) t(i)"
WIDE = f"SELECT {', '.join(f'(hash(i, {n}) % 1000000)::BIGINT AS c{n}' for n in range(300))} FROM range(300000) t(i)"
# Each file's query, and its options.
TABLES = {
    "hits.parquet": (HITS, ""),
    "pages.parquet": (PAGES, "(ROW_GROUP_SIZE 4096)"),
    "wide.parquet": (WIDE, "(ROW_GROUP_SIZE 20480)"),
    "hits_csv.csv": (HITS, ""),
    "hits_json.json": (f"{HITS} LIMIT 2000000", ""),
}


class Query(NamedTuple):
    name: str
    text: str
    may_be_refused: bool = False


def own_queries() -> list[Query]:
    _, *parts = re.split(r"(?m)^-- (\w+)(, refused)?\n", Path(__file__).with_suffix(".sql").read_text())
    return [Query(parts[n], parts[n + 2], bool(parts[n + 1])) for n in range(0, len(parts), 3)]


def generate(folder: Path) -> None:
    """In another process, since a child's peak starts from the size of its parent."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, (query, options) in TABLES.items():
        if not (folder / name).exists():
            script = "import duckdb, sys; duckdb.sql(sys.argv[1])"
            subprocess.run(
                [sys.executable, "-c", script, f"COPY ({query}) TO '{name}' {options}"], cwd=folder, check=True
            )


def peaks_of(command: list[str]) -> tuple[str | None, list[int]]:
    """Its error if it failed, and the peak bytes of the process and then of each worker. It runs in an empty folder."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
        process, children = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, cwd=folder), {}
        while (ended := os.wait4(process.pid, os.WNOHANG))[0] == 0:
            with contextlib.suppress(psutil.Error, OSError):
                for child in psutil.Process(process.pid).children():
                    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
                    if peak and "sqlmr.runtime.cluster.worker" in child.cmdline():
                        children[child.pid] = int(peak[1]) * 1024
            time.sleep(0.05)
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        errors.seek(0)
        error = errors.read().strip() if process.returncode else None
    # The kernel's figure for the parent is the largest of itself and its children.
    return error, [ended[2].ru_maxrss * 1024, *children.values()]


def measure(queries: list[Query], data: Path, memory_limit: str, workers: int) -> bool:
    command = [sys.executable, "-m", "sqlmr", "--data", str(data.resolve()), "--memory-limit", memory_limit]
    command += ["--workers", str(workers)] if workers else []
    highest, good, limit = 0, True, parse_size(memory_limit)
    for query in queries:
        started = time.perf_counter()
        error, peaks = peaks_of([*command, "-c", query.text])
        ended_well = error is None or (query.may_be_refused and "memory limit" in error)
        highest, good = max(highest, *peaks), good and ended_well and len(peaks) <= 1 + workers
        megabytes = ", ".join(f"{peak / 1e6:,.0f}" for peak in peaks)
        remark = "" if error is None else f"  {error.partition('. ')[0] if ended_well else 'FAILED: ' + error}"
        print(f"{query.name:26}{time.perf_counter() - started:7.1f} s  {megabytes} MB{remark}", flush=True)
    print(f"highest peak: {highest / 1e6:,.0f} MB, {highest / limit:.2f} of the limit")
    return good and highest < limit


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("queries", type=Path, nargs="?")
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--memory-limit", required=True)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--tables", type=Path, help="where the generated tables are kept")
    parser.add_argument("--only", nargs="+", help="the names of some queries, or of their files without .sql")
    options = parser.parse_args()
    if options.queries and (options.tables or not options.data):
        parser.error("a folder of queries needs a folder of data, and no --tables")
    with tempfile.TemporaryDirectory() as scratch:
        if options.queries:
            queries = [Query(path.stem, path.read_text()) for path in sorted(options.queries.glob("*.sql"))]
        else:
            queries, options.data = own_queries(), options.tables or Path(scratch)
            generate(options.data)
        chosen = [query for query in queries if options.only is None or query.name in options.only]
        return 0 if measure(chosen, options.data, options.memory_limit, options.workers) else 1


if __name__ == "__main__":
    sys.exit(main())
