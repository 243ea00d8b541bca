"""The textbook costs of external algorithms, in pages read and written."""

import math


def pages(size: float, page_size: int) -> int:
    return math.ceil(size / page_size - 1e-9)


def seconds(io_pages: float, page_size: int, seek_time: float, bandwidth: float) -> float:
    """Each page costs a seek and its transfer."""
    return io_pages * (seek_time + page_size / bandwidth)


def sort_pages(count: int, buffer_pages: int) -> int:
    """2N(1 + ceil(log_B(N / (2(B + 1))))), and at least 2N: runs of twice the buffer, then B-way merges."""
    passes, longest = 1, 2 * (buffer_pages + 1)
    while longest < count:
        passes, longest = passes + 1, longest * max(buffer_pages, 2)
    return 2 * count * passes


def join_pages(left: int, right: int, out: int, *, moved: tuple[bool, bool] = (True, True), same: bool = False) -> int:
    """3(P(R) + P(S)) + OUT, for a sort-merge or a hash join.

    A side that need not be `moved` through the disk, being already sorted or partitioned, is only read. If both
    sides are the `same` table, it is paid for once.
    """
    sides = [count * (3 if moves else 1) for count, moves in zip((left, right), moved, strict=True)]
    return (max(sides) if same else sum(sides)) + out
