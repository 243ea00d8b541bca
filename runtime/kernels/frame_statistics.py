"""Extremes, quantiles, distinct values and sums of many ranges of rows at once, without listing any range's rows.

A range is a start and an end, one past its last row. All work here is on NumPy arrays.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

Integers = npt.NDArray[np.int64]
Range = tuple[Integers, Integers]
States = Sequence[npt.NDArray[Any]]
Merge = Callable[[States, States], States]

NO_VALUE = np.iinfo(np.int64).max


def least(values: Integers, start: Integers, end: Integers) -> Integers:
    """The minimum of each range, or NO_VALUE if it is empty.

    A sparse table: a range is covered by two blocks of 2^level rows, which may overlap. One level is held at a time.
    """
    result = np.full(len(start), NO_VALUE)
    levels = np.frexp(end - start)[1].astype(np.int8) - 1
    blocks = values
    for level in range(int(levels.max()) + 1):
        size = 1 << level
        rows = np.flatnonzero(levels == level)
        result[rows] = np.minimum(blocks.take(start.take(rows)), blocks.take(end.take(rows) - size))
        blocks = np.minimum(blocks[:-size], blocks[size:])
    return result


def kth_least(ranks: Integers, ranges: Sequence[Range], place: Integers) -> Integers:
    """For each row, the rank that stands at `place`, counting from 0, among the ranks in that row's ranges."""
    skip, result = place.astype(np.int32), np.zeros(len(place), np.int32)

    def choose(bit: int, zeros: Any) -> Any:
        is_one = (skip >= zeros).astype(np.int32)
        np.subtract(skip, is_one * zeros, out=skip)
        np.bitwise_or(result, is_one << bit, out=result)
        return is_one

    _descend(ranks, ranges, int(ranks.max()).bit_length(), choose)
    return result.astype(np.int64)


def count_less(ranks: Integers, ranges: Sequence[Range], bounds: Integers) -> Integers:
    """For each row, how many of the ranks in its ranges are less than its bound."""
    narrow, result = bounds.astype(np.int32), np.zeros(len(bounds), np.int32)

    def choose(bit: int, zeros: Any) -> Any:
        is_one = (narrow >> bit) & 1
        np.add(result, is_one * zeros, out=result)
        return is_one

    _descend(ranks, ranges, int(max(ranks.max(), bounds.max())).bit_length(), choose)
    return result.astype(np.int64)


def _descend(ranks: Integers, ranges: Sequence[Range], bits: int, choose: Callable[[int, Any], Any]) -> None:
    """A wavelet matrix: bit by bit from the highest, the ranks are stably parted into those with a 0 and with a 1.

    `choose` gets the bit and the number of zeros in each row's ranges, and says which part those ranges follow.
    """
    values, edges = ranks.astype(np.int32), [edge.astype(np.int32) for pair in ranges for edge in pair]
    zeros_before = np.zeros(len(ranks) + 1, np.int32)
    for bit in reversed(range(bits)):
        is_zero = (values & (1 << bit)) == 0
        np.cumsum(is_zero, dtype=np.int32, out=zeros_before[1:])
        among_zeros = [zeros_before.take(edge) for edge in edges]
        zeros = sum(end - start for start, end in zip(among_zeros[::2], among_zeros[1::2], strict=True))
        is_one = choose(bit, zeros)  # arithmetic on this is faster than choosing by it
        edges = [at + is_one * (zeros_before[-1] + edge - 2 * at) for edge, at in zip(edges, among_zeros, strict=True)]
        values = np.concatenate([values.compress(is_zero), values.compress(~is_zero)])


def neighbouring_occurrences(codes: Integers, places: Integers) -> tuple[Integers, Integers]:
    """Among the rows at some places, each pair with one code and no such row between: the earlier, and the later."""
    rows = len(codes)
    order = np.sort(codes[places] * rows + places) % rows
    is_same = codes[order[1:]] == codes[order[:-1]]
    return order[:-1][is_same], order[1:][is_same]


def frames_by(edge: Integers) -> Integers:
    """For each row, and one past the last, how many frames have their start or their end at or before it."""
    return np.bincount(edge, minlength=len(edge) + 1).cumsum()


def frames_where_first(codes: Integers, start: Integers, end: Integers) -> Range:
    """For each row, the run of frames in which it is the first with its code. Neither end of the frames may go back."""
    rows, starting_by = len(codes), frames_by(start)
    earlier, later = neighbouring_occurrences(codes, np.arange(rows))
    first = frames_by(end)[:rows]
    first[later] = np.maximum(first[later], starting_by[earlier])
    return first, np.maximum(first, starting_by[:rows])


def merged(states: States, empty: Sequence[float], ranges: Sequence[Range], merge: Merge) -> States:
    """For each row, the merged states of the rows in its ranges. `empty` is the state of no rows.

    Each range is covered by at most one block of each size 1, 2, 4, ..., so nothing is ever subtracted.
    """
    result = [np.full(len(part), nothing, part.dtype) for part, nothing in zip(states, empty, strict=True)]
    spans = [(start, end - start) for start, end in ranges]
    blocks, levels = states, max(int(length.max()) for _, length in spans).bit_length()
    with np.errstate(all="ignore"):  # infinities and NaN are values like any other
        for size in (1 << level for level in range(levels)):
            for start, length in spans:
                rows = np.flatnonzero((length & size) != 0)
                places = start.take(rows) + (length.take(rows) & (size - 1))
                both = merge([part.take(rows) for part in result], [part.take(places) for part in blocks])
                for part, values in zip(result, both, strict=True):
                    part[rows] = values
            blocks = merge([part[:-size] for part in blocks], [part[size:] for part in blocks])
    return result


def merge_moments(left: States, right: States) -> States:
    """A state is a count, the means of x and y, and the sum of the products of their deviations."""
    (left_rows, left_x, left_y, left_sum), (right_rows, right_x, right_y, right_sum) = left, right
    rows, dx, dy = left_rows + right_rows, right_x - left_x, right_y - left_y
    share = right_rows / np.maximum(rows, 1)
    return [rows, left_x + dx * share, left_y + dy * share, left_sum + right_sum + left_rows * share * dx * dy]
