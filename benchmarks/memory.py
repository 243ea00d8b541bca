"""Runs each query of a folder under a memory limit, and prints its time and the peak RSS of each process.

    python benchmarks/memory.py QUERY_FOLDER DATA_FOLDER --memory-limit 1GB [--workers 2]

Every query gets a `sqlmr` process of its own, whose output is thrown away. Peaks are the kernel's own, so this
needs Linux. It fails if a query does, if a worker had to be started again, or if a peak is over the limit.
"""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import psutil

from sqlmr.compiler.settings import parse_size


def peaks_of(command: list[str]) -> tuple[bool, list[int]]:
    """Whether it succeeded, and the peak bytes of the process and then of each child."""
    process, children = subprocess.Popen(command, stdout=subprocess.DEVNULL), {}
    while (ended := os.wait4(process.pid, os.WNOHANG))[0] == 0:
        with contextlib.suppress(psutil.Error, OSError):
            for child in psutil.Process(process.pid).children():
                if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
                    children[child.pid] = int(peak[1]) * 1024
        time.sleep(0.05)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    # The kernel's figure for the parent is the largest of itself and its children.
    return process.returncode == 0, [ended[2].ru_maxrss * 1024, *children.values()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("queries", type=Path)
    parser.add_argument("data")
    parser.add_argument("--memory-limit", required=True)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--only", nargs="+", help="file names, without .sql")
    options = parser.parse_args()
    command = [sys.executable, "-m", "sqlmr", "--data", options.data, "--memory-limit", options.memory_limit]
    command += ["--workers", str(options.workers)] if options.workers else []
    highest, good = 0, True
    for path in sorted(options.queries.glob("*.sql")):
        if options.only is None or path.stem in options.only:
            started = time.perf_counter()
            succeeded, peaks = peaks_of([*command, "-f", str(path)])
            highest, good = max(highest, *peaks), good and succeeded and len(peaks) <= 1 + options.workers
            megabytes = ", ".join(f"{peak / 1e6:,.0f}" for peak in peaks)
            print(f"{path.stem:20}{time.perf_counter() - started:7.1f} s  {megabytes} MB", flush=True)
    print(f"highest peak: {highest / 1e6:,.0f} MB, {highest / parse_size(options.memory_limit):.2f} of the limit")
    return 0 if good and highest < parse_size(options.memory_limit) else 1


if __name__ == "__main__":
    sys.exit(main())
