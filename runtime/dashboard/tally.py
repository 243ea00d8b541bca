"""Adds up what the tasks of one query did. It lives where they are seen to end: in the scheduler or the client."""

import itertools
import operator
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlmr.compiler.explain.actuals import Actual
from sqlmr.runtime.execution.outputs import Held
from sqlmr.runtime.scheduler.jobs import Step

# A task's seconds, rows by bucket, bytes and spilled bytes. It is plain, to ride in Dask's "task finished" message.
Effort = tuple[float, Sequence[int], int, int]


def effort_of(held: Held) -> Effort:
    metrics = held[0].metrics
    assert metrics
    return metrics.seconds, metrics.rows, metrics.bytes, metrics.spilled


@dataclass
class _Sums:
    """`rows` has, for each round, the rows of each partition."""

    rows: dict[int, list[int]] = field(default_factory=dict)
    seconds: float = 0
    shuffled: int = 0
    spilled: int = 0
    retries: int = 0


class Tally:
    """A task that runs twice counts once, and as a retry. Only the query's latest attempt counts."""

    def __init__(self) -> None:
        self.done: Counter[int] = Counter()
        self._attempt = 0
        self._sums: dict[int, _Sums] = defaultdict(_Sums)
        self._has_finished: dict[Step, bool] = {}

    def start(self, step: Step) -> None:
        if step.attempt > self._attempt:
            self._attempt = step.attempt
            for each in (self.done, self._sums, self._has_finished):
                each.clear()
        if step.attempt == self._attempt:
            self._sums[step.stage].retries += step in self._has_finished
            self._has_finished.setdefault(step, False)

    def finish(self, step: Step, effort: Effort) -> None:
        if self._has_finished.get(step, True):
            return
        self._has_finished[step] = True
        seconds, rows, size, spilled = effort
        sums = self._sums[step.stage]
        if step.shuffles:
            sums.rows[step.round] = list(map(operator.add, rows, sums.rows.get(step.round) or itertools.repeat(0)))
            sums.shuffled += size
        else:
            sums.rows.setdefault(step.round, []).extend(rows)
        sums.seconds += seconds
        sums.spilled += spilled
        self.done[step.stage] += 1

    def summary(self) -> list[dict[str, Any]]:
        """It works on copies, since the query's own thread may be adding to them."""
        return [self._stage(number, sums) for number, sums in list(self._sums.items())]

    def _stage(self, number: int, sums: _Sums) -> dict[str, Any]:
        rounds = list(sums.rows.values())
        return {
            "id": number,
            "done": self.done[number],
            "rounds": len(rounds),
            "rows": sum(map(sum, rounds)),
            "skew": Actual(max(rounds, key=sum, default=[])).skew,
            "seconds": sums.seconds,
            "shuffled": sums.shuffled,
            "spilled": sums.spilled,
            "retries": sums.retries,
        }
