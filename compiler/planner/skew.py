"""Splits a join's hot partitions among several tasks, by the bucket sizes that its shuffles' maps reported.

Each of those tasks reads the hot partition from some of the maps, and all of the other side's partition. The blocks
stay as they were written.
"""

import math
import statistics
from dataclasses import replace

from sqlmr.compiler.planner.exchanges import Exchanges
from sqlmr.compiler.planner.fragments import Fragment
from sqlmr.compiler.planner.stages import Receive, Share

# A partition is hot if it would make more than so many ordinary ones, each of at least so many bytes.
_HOT_TIMES = 2
_SMALLEST_PART = 8_000_000


def split_hot_partitions(planner: Exchanges, split: Fragment, copied: Fragment) -> tuple[Fragment, Fragment] | None:
    """Both sides with their new tasks; None if nothing is hot, or if that is not known yet."""
    if not isinstance(split.root, Receive) or not all(map(_reads_measured_buckets, (split, copied))):
        return None
    sizes, maps = _partition_bytes(split), planner.started[split.root.stage].tasks
    usual = max(statistics.median_low(sizes), min(_SMALLEST_PART, planner.task_bytes))
    parts = [
        min(maps, math.ceil(size / max(usual, other))) if size > _HOT_TIMES * usual else 1
        for size, other in zip(sizes, _partition_bytes(copied), strict=True)
    ]
    if max(parts) == 1:
        return None
    tasks = [(partition, part, count) for partition, count in enumerate(parts) for part in range(count)]
    own = [Share(_buckets(split, partition), part, count) for partition, part, count in tasks]
    return _with_shares(split, own), _with_shares(copied, [Share(_buckets(copied, each[0])) for each in tasks])


def _reads_measured_buckets(fragment: Fragment) -> bool:
    return isinstance(fragment.root, Receive) and fragment.root.mode == "partition" and fragment.is_measured


def _buckets(fragment: Fragment, partition: int) -> range:
    each = len(fragment.bucket_bytes) // fragment.tasks
    return range(partition * each, (partition + 1) * each)


def _partition_bytes(fragment: Fragment) -> list[int]:
    return [sum(fragment.bucket_bytes[b] for b in _buckets(fragment, partition)) for partition in range(fragment.tasks)]


def _with_shares(fragment: Fragment, shares: list[Share]) -> Fragment:
    return replace(fragment, root=fragment.root.but(shares=tuple(shares)), tasks=len(shares), hashed=())
