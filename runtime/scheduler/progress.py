"""What the stages of a query have done so far."""

import re
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from sqlmr.compiler.algebra.relations import Scan
from sqlmr.compiler.explain.actuals import Actual, Address
from sqlmr.compiler.planner.plan import Plan
from sqlmr.compiler.planner.stages import Stage
from sqlmr.errors import Error, Interrupted
from sqlmr.runtime.execution.program import TapKind
from sqlmr.runtime.execution.status import Counts, TaskMetrics
from sqlmr.runtime.execution.taps import Recording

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
    """How a query or a statement ended. It holds no exception, whose traceback would keep rows alive."""

    state: Literal["finished", "failed", "cancelled", "withdrawn"]
    seconds: float
    error: str = ""

    @staticmethod
    def of(error: BaseException | None, seconds: float) -> "Ending":
        if error is None or isinstance(error, Interrupted | KeyboardInterrupt):
            return Ending("cancelled" if error else "finished", seconds)
        public = (kind for kind in type(error).__mro__ if kind.__module__ == Error.__module__)
        return Ending("failed", seconds, f"{next(public, type(error)).__name__}: {error}")


@dataclass
class StageMetrics:
    """The figures of a stage's tasks, in all its rounds. A task that runs twice counts once, and as a retry.

    `input_rows` has what each task that has started gets from other stages, without what every task gets.
    `seconds` has a number for each finished task. A shuffle's rows are in `bucket_rows`, and those of other stages in
    `task_rows`. With taps it has the `operator_rows`, or the `recordings` of its first round's tasks.
    """

    work: str
    tasks: int = 0
    retries: int = 0
    rounds: set[int] = field(default_factory=set)
    input_rows: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    task_rows: list[int] = field(default_factory=list)
    bucket_rows: Counts | None = None
    bytes: int = 0
    spilled: int = 0
    operator_rows: Counter[Address] = field(default_factory=Counter)
    recordings: list[Recording] = field(default_factory=list)

    @property
    def done(self) -> int:
        return len(self.seconds)

    @property
    def rows(self) -> int:
        return sum(self.task_rows) if self.bucket_rows is None else int(self.bucket_rows.sum())

    def actual(self) -> Actual:
        rows = list(self.task_rows) if self.bucket_rows is None else self.bucket_rows.tolist()
        return Actual(rows, list(self.seconds), self.bytes, self.spilled, dict(self.operator_rows))


class Tracker:
    """One run of a plan. Setting `stop` interrupts it.

    The driver's thread writes to it, and any thread may read. A cluster gives the query its `name`, with which its
    tasks' names begin. `last_finish` is when a task last ended, or else when the run began.
    """

    def __init__(self, taps: TapKind | None = None) -> None:
        self.stop, self.taps = threading.Event(), taps
        self.name = ""
        self.started = self.last_finish = time.monotonic()
        self.attempt = 0
        self.plan: Plan | None = None
        self.is_recursing = False
        self.ending: Ending | None = None
        self._stages: dict[int, StageMetrics] = {}

    @property
    def seconds(self) -> float:
        return self.ending.seconds if self.ending else time.monotonic() - self.started

    def begin(self, plan: Plan) -> None:
        """Also when the whole query is run again."""
        self.plan, self._stages = plan, {}
        self.attempt += 1

    def start_task(self, stage: Stage, input_rows: int | None) -> None:
        if stage.number not in self._stages:
            self._stages[stage.number] = StageMetrics(work_of(stage))
        sums = self._stages[stage.number]
        sums.rounds.add(stage.id)
        sums.tasks += 1
        if input_rows is not None:
            sums.input_rows.append(input_rows)

    def retry_task(self, stage: Stage) -> None:
        self._stages[stage.number].retries += 1

    def finish_task(self, stage: Stage, metrics: TaskMetrics) -> None:
        sums = self._stages[stage.number]
        if stage.shuffle:
            sums.bucket_rows = metrics.rows if sums.bucket_rows is None else sums.bucket_rows + metrics.rows
        else:
            sums.task_rows.append(int(metrics.rows[0]))
        sums.bytes += int(metrics.bytes.sum())
        sums.spilled += metrics.spilled
        if metrics.recording:
            sums.operator_rows.update(metrics.recording.counts)
            sums.recordings += [metrics.recording] * (self.taps == "rows" and stage.id == min(sums.rounds))
        self.last_finish = time.monotonic()
        sums.seconds.append(metrics.seconds)

    def end(self, error: BaseException | None) -> None:
        self.ending = Ending.of(error, self.seconds)

    def metrics(self) -> dict[int, StageMetrics]:
        """Those of each stage that has started, by its number."""
        return dict(sorted(self._stages.copy().items()))

    def stages(self) -> list[StageProgress]:
        return [StageProgress(number, sums.work, sums.tasks, sums.done) for number, sums in self.metrics().items()]

    def actuals(self) -> dict[int, Actual]:
        return {number: sums.actual() for number, sums in self.metrics().items()}


def work_of(stage: Stage) -> str:
    """Of a path or a URL, only the file's name: the rest may hold credentials."""
    scan = next((node for node in stage.root.walk() if isinstance(node, Scan)), None)
    if scan is None:
        return "reduce" if stage.receives else "map"
    file = re.split("[/@]", scan.table.name.partition("?")[0])[-1].partition(".")[0]
    return f"map-scan-{_UNNAMED.sub('', file.lower()).strip('_')[:_LONGEST_NAME] or 'table'}"
