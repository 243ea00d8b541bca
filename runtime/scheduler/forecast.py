"""How much of a statement is done, and how long the rest will take.

Work is counted in the seconds that the cost model predicts, for every stage of the plan, whether it has started or not.
"""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

from sqlmr.compiler.pipeline import deep_recursion
from sqlmr.compiler.planner.plan import Loop, Plan
from sqlmr.compiler.planner.prediction import predict
from sqlmr.runtime.scheduler.progress import StageMetrics, Tracker
from sqlmr.runtime.scheduler.task_sets import TaskSet

# The cost model does not know plain calls. The real pace soon corrects this guess.
_CALL_TASK_SECONDS = 0.5
# A recursion counts as half done after so many rounds.
_USUAL_ROUNDS = 10
# The prediction has as much say in the pace as this share of the work, once that has been measured.
_TRUST = 0.1
# Running tasks count as at most this far done, and as overdue after so many times their time and a second.
_MOST_CREDIT = 0.9
_OVERDUE = 3
_LEAST_SECONDS = 1e-3
# Work that is still to be planned is taken to need at least so long.
_LEAST_UNPLANNED_SECONDS = 1.0
_MOST_SHARE = 0.99


@dataclass(frozen=True)
class Part:
    """A stage's predicted `seconds`, the share of it that is `done`, and the share that is `running` now."""

    seconds: float
    done: float = 0.0
    running: float = 0.0


@dataclass(frozen=True)
class Snapshot:
    """A run that began `elapsed` seconds ago, and in which no task has ended for the last `waited` of them."""

    parts: Mapping[int, Part]
    elapsed: float
    waited: float
    is_open_ended: bool = False


class QueryWork:
    """The work of a query. Its cost is predicted only when somebody asks, so a quick query pays nothing."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._plan: Plan | None = None
        self._seconds: Mapping[int, float] = {}

    def snapshot(self) -> Snapshot:
        tracker, plan = self._tracker, self._tracker.plan
        if plan is None:
            return Snapshot({}, 0, 0)
        if plan is not self._plan:
            with deep_recursion():
                self._seconds, self._plan = predict(plan).stages, plan
        loops = [each for each in plan.measurements if isinstance(each, Loop) and tracker.is_recursing]
        repeating, metrics, parts = {number for loop in loops for number in loop.body}, tracker.metrics(), {}
        for stage in plan.stages:
            seconds, sums = max(self._seconds[stage.id], _LEAST_SECONDS), metrics.get(stage.number, StageMetrics(""))
            if stage.id in repeating:
                rounds = sums.done / stage.tasks
                parts[stage.number] = Part(seconds, rounds / (rounds + _USUAL_ROUNDS))
            else:
                tasks, running = max(stage.tasks, sums.tasks), min(sums.tasks - sums.done, plan.resources.total_slots)
                parts[stage.number] = Part(seconds, sums.done / tasks, running / tasks)
        return Snapshot(parts, tracker.seconds, time.monotonic() - tracker.last_finish, bool(loops))


class CallWork:
    """The work of tasks that belong to no plan, such as those that find the types of a text file."""

    def __init__(self, tasks: TaskSet) -> None:
        self._tasks, self._started = tasks, time.monotonic()

    def snapshot(self) -> Snapshot:
        count, done = max(self._tasks.count, 1), len(self._tasks.finished)
        part = Part(count * _CALL_TASK_SECONDS, done / count)
        return Snapshot({0: part}, time.monotonic() - self._started, 0, is_open_ended=not done)


Work = QueryWork | CallWork


class Forecast:
    """The `share` of a statement that is done. It never falls, since it only ever divides what is left of it.

    When a plan is revised, restarted or followed by another, the rest of the bar stands for the new rest of the work.
    """

    def __init__(self) -> None:
        self.share = 0.0
        self._credited: dict[int, float] = {}  # the share of each stage that has been counted
        self._largest = 0.0

    def next_run(self) -> None:
        self._credited = {}

    def advance(self, run: Snapshot, unplanned: float) -> float | None:
        """Returns the seconds left, if they can be told.

        `unplanned` is the work that is expected after this run, as a multiple of the largest run so far.
        """
        if not (total := sum(part.seconds for part in run.parts.values())):
            return None
        shares, is_overdue = _with_running_tasks(run, total)
        gained = left = 0.0
        for number, part in run.parts.items():
            before = self._credited.get(number, 0.0)
            self._credited[number] = now = max(before, shares[number])
            gained += part.seconds * (now - before)
            left += part.seconds * (1 - now)
        self._largest = max(self._largest, total)
        later = max(unplanned * self._largest, _LEAST_UNPLANNED_SECONDS) if unplanned else 0.0
        if gained:
            self.share = min(self.share + (1 - self.share) * gained / (gained + left + later), _MOST_SHARE)
        if is_overdue or run.is_open_ended:
            return None
        done = sum(part.seconds * shares[number] for number, part in run.parts.items())
        return _pace(run.elapsed, done, total) * (total - done + later)


def _pace(elapsed: float, done: float, total: float) -> float:
    """Real seconds for each predicted one."""
    return (elapsed + _TRUST * total) / (done + _TRUST * total)


def _with_running_tasks(run: Snapshot, total: float) -> tuple[dict[int, float], bool]:
    """Each stage's share, with some credit for the tasks that run; and whether those are overdue.

    Tasks are dealt out in the order of their stages, so the first stage that has unfinished ones is the one that runs.
    """
    shares = {number: part.done for number, part in run.parts.items()}
    for number, part in run.parts.items():
        if part.running:
            finished = sum(each.seconds * each.done for each in run.parts.values())
            expected = _pace(max(run.elapsed - run.waited, 0), finished, total) * part.seconds * part.running
            shares[number] += part.running * _MOST_CREDIT * math.tanh(run.waited / expected / _MOST_CREDIT)
            return shares, run.waited > _OVERDUE * expected + 1
    return shares, False
