"""The work of each algorithm, from the sizes of what it takes and gives."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.catalog import Storage
from sqlmr.compiler.costs.units import Unit, Work

# A hash table of so many rows stays in the processor's cache. Misses grow with each doubling, up to a limit.
_CACHED_ROWS = 16_384
_DOUBLINGS = 10
_KEY_BYTES_PER_MISS = 24
# Keys that come in runs miss only this share as often.
_CLUSTERED_MISSES = 0.2
# Polars aggregates at once the rows of so many recent groups, and sets the others aside for later.
_HOT_GROUPS = 2048
# A column's pages are decoded even where a filter leaves few of their rows. That is this share of the work.
_DECODED_ANYWAY = 0.6
# One side's keys filter the other side of a join if they leave at most this share of its rows.
MOST_KEPT_BY_KEY_FILTER = 0.3
# With more rows of a key, a join searches them by its inequality.
MOST_TRIED_PER_KEY = 32


class Rows(NamedTuple):
    """So many rows, of `width` bytes each."""

    number: float
    width: float

    @property
    def bytes(self) -> float:
        return self.number * self.width


def key_bytes(keys: Sequence[Scalar]) -> float:
    """The bytes that are encoded to hash a row's keys. One number is hashed as it is."""
    if len(keys) == 1 and not keys[0].type.varies_in_width:
        return 0.0
    return sum(key.type.width for key in keys)


def _misses(rows: float, keys: float) -> float:
    """How often a look-up in a hash table of so many rows misses the cache. Encoded keys lie apart from the table."""
    if rows <= _CACHED_ROWS:
        return 0.0
    return min(math.log2(rows / _CACHED_ROWS) / _DOUBLINGS, 1.0) * (1 + min(keys / _KEY_BYTES_PER_MISS, 2.0))


def _steps(rows: float) -> float:
    return math.log2(max(rows, 2.0))


def scan(storage: Storage, rows: float, columns: Sequence[tuple[Type, float, float]]) -> Work:
    """Each of the `columns` has its type, its width, and the share of its values that a filter leaves to be decoded."""
    work: Work = [(Unit.FILE, storage.files), (Unit.DOWNLOAD, storage.bytes if storage.is_remote else 0)]
    if storage.format == "memory":
        return work
    if storage.format == "columns":
        work += [(Unit.CHUNK, storage.chunks), (Unit.FILE_BYTE, storage.bytes)]
        for kind, width, share in columns:
            values = rows * (_DECODED_ANYWAY + (1 - _DECODED_ANYWAY) * share)
            work.append((Unit.NESTED_READ, values * width) if kind.children else (_decoding(kind), values))
    else:
        parsed = storage.unpacked if columns else 0  # the first pass has counted the rows
        work.append((Unit.CSV_BYTE if storage.format == "csv" else Unit.JSON_BYTE, parsed))
        work += [
            (Unit.PARSED_FIELD, rows * len(columns)),
            (Unit.TYPED_BYTE, 0 if storage.is_typed else storage.unpacked),
        ]
    return [*work, (Unit.UNPACKED_BYTE, max(storage.unpacked - storage.bytes, 0))]


def _decoding(kind: Type) -> Unit:
    return Unit.TEXT_READ if kind.varies_in_width else Unit.DECIMAL_READ if kind.is_decimal else Unit.NUMBER_READ


def hash_join(
    build: Rows,
    probe: Rows,
    pairs: float,
    *,
    keys: float = 0.0,
    partitions: float = 1,
    copies: float = 1,
    is_clustered: bool = False,
) -> Work:
    """The table is built in so many `partitions`, or whole in so many `copies`. `keys` is as `key_bytes` gives it.

    The rows of one key are a linked list, so each further match of a row can miss the cache again.
    """
    built = build.number * copies
    misses = _misses(build.number / partitions, keys) * (_CLUSTERED_MISSES if is_clustered else 1)
    return [
        (Unit.BUILD_ROW, built),
        (Unit.BUILD_BYTE, built * build.width),
        (Unit.PROBE_ROW, probe.number),
        (Unit.JOIN_KEY_BYTE, (built + probe.number) * keys),
        (Unit.JOIN_MISS, (built + max(probe.number, pairs)) * misses),
        (Unit.PAIR_BYTE, pairs * (build.width + probe.width)),
        (Unit.FAR_PAIR_BYTE, pairs * build.width * misses),
    ]


def filtered_hash_join(build: Rows, probe: Rows, pairs: float, *, is_clustered: bool) -> Work:
    """A hash join as the planner will make it: a selective one first drops the rows that lack its keys."""
    if pairs > MOST_KEPT_BY_KEY_FILTER * probe.number:
        return hash_join(build, probe, pairs, is_clustered=is_clustered)
    work = hash_join(build, Rows(pairs, probe.width), pairs, is_clustered=is_clustered)
    work.append((Unit.KEY_FILTER_ROW, probe.number))
    return work


def merge_join(left: Rows, right: Rows, pairs: float) -> Work:
    return [(Unit.MERGE_ROW, left.number + right.number), (Unit.PAIR_BYTE, pairs * (left.width + right.width))]


def range_join(build: Rows, probe: Rows, pairs: float, *, copies: float = 1) -> Work:
    """One side is sorted, and searched for each row of the other."""
    steps = (build.number * copies + probe.number) * _steps(build.number)
    return [(Unit.SEARCH_STEP, steps), (Unit.PAIR_BYTE, pairs * (build.width + probe.width))]


def asof_join(left: Rows, right: Rows, *, tasks: float = 1, copies: float = 1) -> Work:
    """Both sides are sorted, and merged."""
    steps = left.number * _steps(left.number / tasks) + right.number * copies * _steps(right.number)
    return [(Unit.ASOF_STEP, steps), (Unit.SORTED_BYTE, left.bytes + right.bytes * copies)]


def cross_join(left: Rows, right: Rows) -> Work:
    return [(Unit.CROSS_BYTE, left.number * right.number * (left.width + right.width))]


def grouping(rows: Rows, groups: Rows, *, keys: float = 0.0, partitions: float = 1, is_clustered: bool = False) -> Work:
    """Finding each row's group. `groups` counts those of all `partitions`."""
    each = max(groups.number / partitions, 1.0)
    cold = max(0.0, 1 - _HOT_GROUPS / each) * (min(groups.number, rows.number) if is_clustered else rows.number)
    return [
        (Unit.GROUP_ROW, rows.number),
        (Unit.GROUP_KEY_BYTE, rows.number * keys),
        (Unit.COLD_ROW, cold),
        (Unit.COLD_BYTE, cold * rows.width),
        (Unit.GROUP_MISS, cold * _misses(each, keys)),
        (Unit.GROUP_BYTE, groups.bytes),
    ]


def sort(rows: Rows, keys: Sequence[Scalar], *, partitions: float = 1) -> Work:
    """Keys that are all numbers are packed into one."""
    step = Unit.TEXT_SORT_STEP if any(key.type.varies_in_width for key in keys) else Unit.SORT_STEP
    return [
        (step, rows.number * _steps(rows.number / partitions)),
        (Unit.SORT_KEY, rows.number * (len(keys) - 1)),
        (Unit.SORTED_BYTE, rows.bytes),
    ]


def keep(rows: Rows, *, on_disk: bool = False) -> Work:
    """Holding a stage's output until it is read."""
    spilling = [(Unit.SPILLED_BYTE, rows.bytes), (Unit.DISK_SPILL, 2 * rows.bytes)] if on_disk else []
    return [(Unit.KEPT_BYTE, rows.bytes), *spilling]


def partition(rows: Rows, *, by_range: bool = False) -> Work:
    """Cutting rows into buckets."""
    return [(Unit.RANGED_ROW if by_range else Unit.PARTITIONED_ROW, rows.number), (Unit.PARTITIONED_BYTE, rows.bytes)]


def send(size: float, workers: int, copies: float = 1) -> Work:
    """Bytes that lie evenly on the workers go to so many of them. What is on its reader's worker already stays."""
    sent = size * copies * (1 - 1 / workers)
    return [(Unit.SENT_BYTE, sent), (Unit.WIRE_BYTE, sent)]
