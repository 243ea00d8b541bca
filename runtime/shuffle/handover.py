"""The shuffle of a single worker."""

from collections.abc import Sequence

from sqlmr.runtime.execution.outputs import Held
from sqlmr.runtime.scheduler.jobs import Job, Partition


def hand_over(name: str, maps: Sequence[Job], buckets: int) -> tuple[list[Job], list[Partition]]:
    """One job holds on to all the maps' buckets, and each reducer picks its own. Nothing is copied."""
    barrier = Job(f"{name}-handover", _all_outputs, (), tuple(job.key for job in maps))
    return [*maps, barrier], [Partition(barrier.key, bucket) for bucket in range(buckets)]


def _all_outputs(*held: Held) -> Held:
    return [output for outputs in held for output in outputs]
