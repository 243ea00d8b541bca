"""How long the command takes to show its prompt, to answer SELECT 1 and to explain a query.

python benchmarks/startup.py [--runs 11]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pexpect

COMMAND = str(Path(sys.executable).with_name("sqlmr"))
QUERY = "SELECT a % 10, count(*) FROM range(1000000) t(a) JOIN range(1000000) u(b) ON a = b GROUP BY 1"


def until_shown(text: str) -> float:
    started = time.perf_counter()
    with pexpect.spawn(COMMAND, encoding="utf-8") as shell:
        shell.expect_exact(text)
        return time.perf_counter() - started


def until_finished(*arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run([COMMAND, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


CASES: dict[str, Callable[[], float]] = {
    "the prompt": lambda: until_shown("sqlmr>"),
    "the cluster and its dashboard": lambda: until_shown("Dashboard:"),
    'sqlmr -c "SELECT 1"': lambda: until_finished("-c", "SELECT 1"),
    "sqlmr explain": lambda: until_finished("explain", "-c", QUERY),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=11)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        # An installed package has its bytecode. Here the first run of each case writes it, and is not counted.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(PYTHONPYCACHEPREFIX=scratch, XDG_STATE_HOME=scratch, TERM="xterm-256color")
        for name, measure in CASES.items():
            seconds = [measure() for _ in range(runs + 1)][1:]
            print(f"{name}: median {statistics.median(seconds):.2f} s, from {min(seconds):.2f} to {max(seconds):.2f}")
    print(f"load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
