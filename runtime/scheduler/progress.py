"""How far a running query has come."""

import re
import threading
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass

from sqlmr.compiler.algebra.relations import Scan
from sqlmr.compiler.planner.stages import Plan, Stage
from sqlmr.errors import Interrupted
from sqlmr.runtime.dashboard.tally import Tally
from sqlmr.runtime.scheduler.jobs import Step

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


class Tracker:
    """One run of a plan, for the statement `text`. Setting `stop` interrupts it. Any thread may ask for `stages`.

    Tasks that run in the client count in `tally`. A cluster gives the query its `name`, and keeps `done` up to date.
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
        self.tally = Tally()
        self.done: Mapping[int, int] = self.tally.done
        self._started: dict[int, tuple[Stage, int]] = {}

    def stages(self) -> list[StageProgress]:
        done = self.done
        return [
            StageProgress(number, work_of(stage), tasks, min(done.get(number, 0), tasks))
            for number, (stage, tasks) in sorted(self._started.copy().items())
        ]

    def begin(self, plan: Plan) -> None:
        """Also when the whole query is run again."""
        self.plan, self._started = plan, {}
        self.attempt += 1

    def start_tasks(self, stage: Stage, tasks: range) -> list[Step]:
        _, earlier = self._started.get(stage.number, (stage, 0))
        self._started[stage.number] = stage, earlier + len(tasks)
        return [Step(self.id, self.attempt, stage.number, stage.id, task, bool(stage.shuffle)) for task in tasks]

    def end(self, error: BaseException | None) -> None:
        seconds = time.monotonic() - self.started
        if error is None or isinstance(error, Interrupted | KeyboardInterrupt):
            self.ending = Ending("cancelled" if error else "finished", seconds)
        else:
            self.ending = Ending("failed", seconds, f"{type(error).__name__}: {error}")


def work_of(stage: Stage) -> str:
    """Of a path or a URL, only the file's name: the rest may hold credentials."""
    scan = next((node for node in stage.root.walk() if isinstance(node, Scan)), None)
    if scan is None:
        return "reduce" if stage.receives else "map"
    file = re.split("[/@]", scan.table.name.partition("?")[0])[-1].partition(".")[0]
    return f"map-scan-{_UNNAMED.sub('', file.lower()).strip('_')[:_LONGEST_NAME] or 'table'}"
