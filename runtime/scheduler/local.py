"""Runs jobs one after another in the calling thread: for tiny plans, and for `scheduler="sync"`."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sqlmr.compiler.settings import Resources
from sqlmr.errors import Interrupted
from sqlmr.runtime.dashboard.tally import Tally, effort_of
from sqlmr.runtime.scheduler.jobs import SURROUNDINGS, Job, Key, Partition, Surroundings
from sqlmr.runtime.scheduler.progress import Tracker
from sqlmr.runtime.shuffle.handover import hand_over
from sqlmr.runtime.shuffle.store import Policy


class LocalExecutor:
    """A handle is the result itself."""

    in_process = True

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._tallies: dict[str, Tally] = {}

    def resources(self) -> Resources:
        return Resources(1, 1, self._memory)

    @contextmanager
    def tracking(self, tracker: Tracker) -> Iterator[None]:
        self._tallies[tracker.id] = tracker.tally
        try:
            yield
        finally:
            del self._tallies[tracker.id]

    def losses(self) -> int:
        return 0

    def shuffle(
        self, name: str, maps: Sequence[Job], buckets: int, policy: Policy
    ) -> tuple[list[Job], list[Partition]]:
        return hand_over(name, maps, buckets)

    def submit(
        self, jobs: Sequence[Job], wanted: Sequence[Key], known: Mapping[Key, Any], stop: threading.Event
    ) -> dict[Key, Any]:
        SURROUNDINGS.set(Surroundings(stop.is_set, None))
        results = dict(known)
        uses = Counter([*wanted, *[key for job in jobs for key in job.dependencies]])
        for job in jobs:
            if stop.is_set():
                raise Interrupted
            results[job.key] = self._call(job, [results[key] for key in job.dependencies])
            for key in job.dependencies:
                uses[key] -= 1
                if not uses[key]:
                    del results[key]
        return {key: results[key] for key in wanted}

    def _call(self, job: Job, dependencies: list[Any]) -> Any:
        if job.step:
            self._tallies[job.step.query].start(job.step)
        result = job.function(*job.arguments, *dependencies)
        if job.step:
            self._tallies[job.step.query].finish(job.step, effort_of(result))
        return result

    def race(self, jobs: Sequence[Job], handles: Mapping[Key, Any], stop: threading.Event) -> dict[Key, Any]:
        return {job.key: handles[job.key] for job in jobs}

    def release(self, handles: Iterable[Any]) -> None:
        """Nothing is running, and a result goes with its last reference."""

    def results(self, handles: Sequence[Any], stop: threading.Event) -> list[Any]:
        return list(handles)
