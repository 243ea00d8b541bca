"""How far a running query has come, and what its stages have done."""

import re
import threading
import time
import uuid
from dataclasses import dataclass, field
from typing import Any

from sqlmr.compiler.algebra.relations import Scan
from sqlmr.compiler.explain.actuals import Actual
from sqlmr.compiler.planner.plan import Plan
from sqlmr.compiler.planner.stages import Stage
from sqlmr.errors import Interrupted
from sqlmr.runtime.execution.status import Counts, TaskMetrics

_LONGEST_NAME = 30
# Dask keeps statistics for each name of a task, so dates and serial numbers are left out.
_UNNAMED = re.compile(r"[^a-z0-9_]|\d{2,}")


@dataclass(frozen=True)
class StageProgress:
    """`work` names what the stage does, as in `map-scan-lineitem`. `done` of its `tasks` have finished.

    `tasks` counts those started so far, so it grows with each round of a recursion and each wave of a LIMIT.
    """

    number: int
    work: str
    tasks: int
    done: int


@dataclass(frozen=True)
class Ending:
    """`state` is finished, failed or cancelled. It holds no exception, whose traceback would keep rows alive."""

    state: str
    seconds: float
    error: str = ""


@dataclass
class _StageMetrics:
    """The sums over a stage's tasks, in all its rounds. A task that runs twice counts once, and as a retry.

    A shuffle's rows are in `bucket_rows`, and those of other stages in `task_rows`.
    """

    work: str
    tasks: int = 0
    retries: int = 0
    rounds: set[int] = field(default_factory=set)
    seconds: list[float] = field(default_factory=list)
    task_rows: list[int] = field(default_factory=list)
    bucket_rows: Counts | None = None
    bytes: int = 0
    spilled: int = 0

    def actual(self) -> Actual:
        rows = list(self.task_rows) if self.bucket_rows is None else self.bucket_rows.tolist()
        return Actual(rows, list(self.seconds), self.bytes, self.spilled)


class Tracker:
    """One run of a plan, for the statement `text`. Setting `stop` interrupts it.

    The driver's thread writes to it, and any thread may read. A cluster gives the query its `name`.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.stop = threading.Event()
        self.id = uuid.uuid4().hex
        self.name = ""
        self.started = time.monotonic()
        self.attempt = 0
        self.plan: Plan | None = None
        self.ending: Ending | None = None
        self._stages: dict[int, _StageMetrics] = {}

    def begin(self, plan: Plan) -> None:
        """Also when the whole query is run again."""
        self.plan, self._stages = plan, {}
        self.attempt += 1

    def start_task(self, stage: Stage, *, is_retry: bool) -> None:
        if stage.number not in self._stages:
            self._stages[stage.number] = _StageMetrics(work_of(stage))
        sums = self._stages[stage.number]
        sums.rounds.add(stage.id)
        if is_retry:
            sums.retries += 1
        else:
            sums.tasks += 1

    def finish_task(self, stage: Stage, metrics: TaskMetrics) -> None:
        sums = self._stages[stage.number]
        if stage.shuffle:
            sums.bucket_rows = metrics.rows if sums.bucket_rows is None else sums.bucket_rows + metrics.rows
        else:
            sums.task_rows.append(int(metrics.rows[0]))
        sums.bytes += int(metrics.bytes.sum())
        sums.spilled += metrics.spilled
        sums.seconds.append(metrics.seconds)

    def end(self, error: BaseException | None) -> None:
        seconds = time.monotonic() - self.started
        if error is None or isinstance(error, Interrupted | KeyboardInterrupt):
            self.ending = Ending("cancelled" if error else "finished", seconds)
        else:
            self.ending = Ending("failed", seconds, f"{type(error).__name__}: {error}")

    def stages(self) -> list[StageProgress]:
        stages = sorted(self._stages.copy().items())
        return [StageProgress(number, sums.work, sums.tasks, len(sums.seconds)) for number, sums in stages]

    def actuals(self) -> dict[int, Actual]:
        return {number: sums.actual() for number, sums in self._stages.copy().items()}

    def summary(self) -> list[dict[str, Any]]:
        """Each stage's sums as plain data."""
        return [_summary(number, sums) for number, sums in self._stages.copy().items()]


def _summary(number: int, sums: _StageMetrics) -> dict[str, Any]:
    actual = sums.actual()
    return {
        "id": number,
        "done": len(actual.seconds),
        "rounds": len(sums.rounds),
        "rows": sum(actual.rows),
        "skew": actual.skew,
        "seconds": sum(actual.seconds),
        "shuffled": 0 if sums.bucket_rows is None else sums.bytes,
        "spilled": sums.spilled,
        "retries": sums.retries,
    }


def work_of(stage: Stage) -> str:
    """Of a path or a URL, only the file's name: the rest may hold credentials."""
    scan = next((node for node in stage.root.walk() if isinstance(node, Scan)), None)
    if scan is None:
        return "reduce" if stage.receives else "map"
    file = re.split("[/@]", scan.table.name.partition("?")[0])[-1].partition(".")[0]
    return f"map-scan-{_UNNAMED.sub('', file.lower()).strip('_')[:_LONGEST_NAME] or 'table'}"
