"""Runs jobs one after another in the calling thread: for tiny plans, and for `scheduler="sync"`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlmr.compiler.settings import Resources
from sqlmr.runtime.jobs import Job, Key, Partition
from sqlmr.runtime.shuffle.media import hand_over


class LocalExecutor:
    """A handle is the result itself. Every shuffle is handed over."""

    in_process = True

    def __init__(self, memory: int) -> None:
        self._memory = memory

    def resources(self) -> Resources:
        return Resources(1, 1, self._memory)

    def shuffle(self, medium: str, name: str, maps: Sequence[Job], buckets: int) -> tuple[list[Job], list[Partition]]:
        return hand_over(name, maps, buckets)

    def submit(self, jobs: Sequence[Job], wanted: Sequence[Key], known: dict[Key, Any]) -> dict[Key, Any]:
        results = dict(known)
        uses = Counter([*wanted, *[key for job in jobs for key in job.dependencies]])
        for job in jobs:
            results[job.key] = job.function(*job.arguments, *[results[key] for key in job.dependencies])
            for key in job.dependencies:
                uses[key] -= 1
                if not uses[key]:
                    del results[key]
        return {key: results[key] for key in wanted}

    def results(self, handles: Sequence[Any]) -> list[Any]:
        return list(handles)

    def cancel(self, handles: Sequence[Any]) -> None:
        """Nothing is running by then."""
