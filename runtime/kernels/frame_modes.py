"""The commonest value of each of many ranges of rows, without listing any range's rows.

Values are given as codes from 0, and -1 for NULL. A candidate's score is its count and its code in one number, so that
the highest is that of the commonest value, and of the least among equally common ones.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from sqlmr.runtime.kernels.frame_statistics import Integers, Range, frames_by, neighbouring_occurrences

# Following a value's occurrences costs about so many times as much for each as counting the value does for a row.
_FOLLOWING_COST = 4


def modes_by_counting(codes: Integers, ranges: Sequence[Range]) -> Integers:
    """One pass for each value."""
    size = int(codes.max()) + 1
    return _winners(_counted(codes, ranges, np.arange(size), size), size)


def sliding_modes(codes: Integers, start: Integers, end: Integers) -> Integers:
    """For frames of which neither end goes back. The work for a row grows with the square root of their length.

    Frequent values are counted one by one. For the others, each stretch from one occurrence to a later one gives its
    count to the run of frames that hold it.
    """
    size, rows = int(codes.max()) + 1, len(codes)
    length = max(float((end - start).mean()), 1.0)
    in_a_frame = np.bincount(codes + 1, minlength=size + 1)[1:] * length / rows
    is_frequent = np.append(in_a_frame > math.sqrt(length / _FOLLOWING_COST), True)  # the last is for NULL
    best = _counted(codes, [(start, end)], np.flatnonzero(is_frequent[:-1]), size)
    pending: list[tuple[Integers, Integers, Integers]] = []
    for runs in _runs_of_frames(codes, np.flatnonzero(~is_frequent[codes]), start, end, size):
        pending.append(runs)
        if sum(len(scores) for *_, scores in pending) >= rows:
            best, pending = np.maximum(best, _highest_over_runs(pending, rows)), []
    return _winners(np.maximum(best, _highest_over_runs(pending, rows)) if pending else best, size)


def growing_modes(codes: Integers, occurrence: Integers, partition: Integers, end: Integers) -> Integers:
    """For frames that start with their partition, and are not empty. `occurrence` counts a value there, from 1."""
    size = int(codes.max()) + 1
    scores = np.where(codes < 0, 0, _score(occurrence, codes, size))
    order, ranks = np.unique(scores, return_inverse=True)
    offsets = partition * len(order)  # so that each partition's scores are above those of the earlier ones
    return _winners(order[np.maximum.accumulate(offsets + ranks) - offsets][end - 1], size)


def _score(count: Integers | int, codes: Integers, size: int) -> Integers:
    return count * size + (size - 1 - codes)


def _winners(scores: Integers, size: int) -> Integers:
    return np.where(scores >= max(size, 1), size - 1 - scores % max(size, 1), -1)


def _counted(codes: Integers, ranges: Sequence[Range], wanted: Integers, size: int) -> Integers:
    best, before = np.zeros(len(codes), np.int64), np.zeros(len(codes) + 1, np.int64)
    for code in wanted:
        np.cumsum(codes == code, out=before[1:])
        count = np.sum([before.take(end) - before.take(start) for start, end in ranges], axis=0)
        np.maximum(best, _score(count, code, size), out=best)
    return best


def _runs_of_frames(
    codes: Integers, places: Integers, start: Integers, end: Integers, size: int
) -> Iterator[tuple[Integers, Integers, Integers]]:
    """For 1, 2, ... occurrences of the values at those places: the first frame that has them, the last, and a score."""
    rows = len(codes)
    earlier, later = neighbouring_occurrences(codes, places)
    following = np.full(rows + 1, rows)  # the next row with the same value, or one past the last row
    following[earlier] = later
    starting_by, ending_by = frames_by(start), frames_by(end)
    count, latest, stop, own = 1, places, starting_by[places], codes[places]
    while len(held := np.flatnonzero((first := ending_by[latest]) < stop)):
        stop, own = stop[held], own[held]
        yield first[held], stop, _score(count, own, size)
        count, latest = count + 1, following[latest[held]]


def _highest_over_runs(runs: Sequence[tuple[Integers, Integers, Integers]], rows: int) -> Integers:
    """For each frame, the highest score of the runs that it is in. It is a sparse table, filled from its top level."""
    first, stop, scores = map(np.concatenate, zip(*runs, strict=True))
    levels, blocks = np.frexp(stop - first)[1] - 1, np.zeros(rows, np.int64)
    for level in reversed(range(int(levels.max()) + 1)):
        size, own = 1 << level, np.flatnonzero(levels == level)
        blocks[size:] = np.maximum(blocks[size:], blocks[:-size])  # a block of twice the size is two of these
        np.maximum.at(blocks, first[own], scores[own])
        np.maximum.at(blocks, stop[own] - size, scores[own])
    return blocks
