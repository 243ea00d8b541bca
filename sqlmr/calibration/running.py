"""A whole calibration's measurements, on tables that last only as long as it does."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from sqlmr.calibration.timing import Timing, timings
from sqlmr.calibration.workload import make_tables, probes
from sqlmr.connection import connect

# Worker processes show what their tasks and the transfers between them cost.
_CLUSTERS = (None, 2)


def measure(rows: int, on_progress: Callable[[int, int], None]) -> list[Timing]:
    """Times each query embedded and on two workers. `on_progress` is told how many of how many are done."""
    with tempfile.TemporaryDirectory(prefix="sqlmr-calibrate-") as name:
        folder, done = Path(name), list[Timing]()
        total = len(_CLUSTERS) * len(probes(folder, rows))
        on_progress(0, total)
        with connect() as connection:
            make_tables(connection, folder, rows)
        for workers in _CLUSTERS:
            for timing in timings(folder, rows, workers):
                done.append(timing)
                on_progress(len(done), total)
        return done
