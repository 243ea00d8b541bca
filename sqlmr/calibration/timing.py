"""Times the workload, and notes beside each time the work that the cost model counts."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sqlmr.calibration.workload import Probe, prepare, probes
from sqlmr.compiler.costs.units import FITTED, Unit
from sqlmr.connection import Connection, connect
from sqlmr.runtime.cluster.calibration import machine_rates

# A query that takes less is run twice, since a moment's disturbance would be much of its time.
_SHORT = 0.25


class Timing(NamedTuple):
    """The model's prediction is the `fixed` seconds, plus each of the `counts` times its unit's rate."""

    sql: str
    seconds: float
    counts: Mapping[Unit, float]
    fixed: float


def timings(folder: Path, rows: int, workers: int | None) -> Iterator[Timing]:
    with connect(workers=workers) as connection:
        prepare(connection, folder)
        connection.sql("SELECT count(DISTINCT few) FROM facts")  # starts the cluster
        for probe in probes(folder, rows):
            for name, value in probe.settings.items():
                connection.set(name, value)
            counts, fixed = counted_work(connection, probe.sql)
            yield Timing(probe.sql, _seconds(connection, probe), counts, fixed)
            for name in probe.settings:
                connection.sql(f"RESET {name}")


def counted_work(connection: Connection, sql: str) -> tuple[dict[Unit, float], float]:
    """Each unit's count, divided by how many are done at once; and the seconds of the units that are not fitted."""
    plan, rates = connection.explain(sql).to_dict(), machine_rates().seconds
    fitted = {unit: plan["work"][unit] for unit in FITTED if unit in plan["work"]}
    counts = {unit: seconds / rates[unit] for unit, seconds in fitted.items()}
    if sql.startswith("COPY"):  # explain shows its query, whose answer is written in place of being kept and sent
        counts[Unit.WRITTEN_BYTE] = counts.pop(Unit.ANSWER_BYTE)
        counts |= {Unit.KEPT_BYTE: 0, Unit.SENT_BYTE: 0}
    return counts, plan["seconds"] - sum(fitted.values())


def _seconds(connection: Connection, probe: Probe) -> float:
    def run() -> float:
        started = time.perf_counter()
        connection.sql(probe.sql).to_arrow()
        return time.perf_counter() - started

    first = run()
    return min(first, run()) if first < _SHORT and not probe.is_cold else first
