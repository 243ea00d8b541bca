"""The interface of a shuffle medium, and the medium for a single worker."""

from collections.abc import Sequence
from typing import Protocol

from sqlmr.runtime.jobs import Job, Partition
from sqlmr.runtime.outputs import Held


class Medium(Protocol):
    def __call__(self, name: str, maps: Sequence[Job], buckets: int) -> tuple[list[Job], list[Partition]]:
        """Given jobs that each return their buckets: all jobs to run in their place, and where each bucket ends up."""


def hand_over(name: str, maps: Sequence[Job], buckets: int) -> tuple[list[Job], list[Partition]]:
    """One job holds on to all the maps' buckets, and each reducer picks its own. Nothing is copied."""
    barrier = Job(f"{name}-handover", _as_list, (), tuple(job.key for job in maps))
    return [*maps, barrier], [Partition(barrier.key, bucket) for bucket in range(buckets)]


def _as_list(*held: Held) -> Held:
    return [output for outputs in held for output in outputs]
