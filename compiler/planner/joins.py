"""Plans a join: in place, by broadcasting one side, or by partitioning both; by hashing or by merging."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Join, Project, Scan, Unnest
from sqlmr.compiler.algebra.scalars import Column, SortKey
from sqlmr.compiler.costs.algorithms import (
    MOST_KEPT_BY_KEY_FILTER,
    MOST_TRIED_PER_KEY,
    Rows,
    hash_join,
    key_bytes,
    merge_join,
    sort,
)
from sqlmr.compiler.planner.access import in_ranges, through_index
from sqlmr.compiler.planner.asof_joins import plan_asof_by_ranges
from sqlmr.compiler.planner.context import Need, Planner
from sqlmr.compiler.planner.fragments import Fragment, ascending, is_plain
from sqlmr.compiler.planner.range_joins import plan_by_ranges
from sqlmr.compiler.planner.skew import split_hot_partitions
from sqlmr.compiler.planner.stages import (
    KeyFilter,
    KeySummary,
    PlannedJoin,
    Receive,
    Size,
    is_directly_addressable,
    working_bytes,
)
from sqlmr.compiler.statistics.selectivity import filters_scans

# A shuffle also undoes the rows' order and partitioning, which later operators could use. So it must save this part.
_LEAST_SAVING = 0.25

# A Bloom filter is sent only for so many rows.
_FEWEST_ROWS = 100_000
_BITS_PER_KEY = 12
_FEWEST_FILTERED = 500_000
_MOST_KEPT_OF_CLUSTERED = 0.85  # a sample shows too few of their values
_MANY_KEYS = 200_000  # filtering a scan by more is slower, so it must leave half as many rows
_MOST_LOOKUPS = 10_000
_VERY_FEW_KEYS = 2000
_MOST_BLOOM_BYTES = 64_000_000
# A hash table of fewer rows is as fast as a direct-address table, or as a merge.
_FEWEST_UNCACHED_ROWS = 500_000
_FEWEST_PAIRS_PER_ROW = 2  # with fewer, a hash join is at worst a little slower, and holds one side only
_NEARLY_UNIQUE = 0.8  # distinct keys to rows, as estimated


def plan_join(planner: Planner, node: Join, wanted: Columns) -> Fragment:
    return _Choice(planner, node, wanted).plan()


def _map_outputs(planner: Planner, before: Fragment, after: Fragment) -> Fragment:
    """The rows of a side that has become `after`, read where they lie: a task for each of the tasks that gave them."""
    if isinstance(before.root, Receive):
        return before
    receive = next(node for node in after.root.walk() if isinstance(node, Receive))
    [maps] = [stage.tasks for stage in planner.stages if stage.id == receive.stage]
    return Fragment(receive.but(mode="local", merge_by=()), maps, before.size)


class _Choice:
    """Sides are numbered: 0 is left and 1 is right."""

    def __init__(self, planner: Planner, node: Join, wanted: Columns) -> None:
        self._planner, self._node, self._wanted = planner, node, wanted
        self._keys = [tuple(c for key in node.keys if isinstance(c := key[side], Column)) for side in (0, 1)]
        self._sides = [
            planner.known.get((node, side)) or planner.plan(node.inputs[side], self._keys[side] or preferred)
            for side, preferred in enumerate([wanted, ()])
        ]
        self._small = 1 if self._sides[1].size.bytes <= self._sides[0].size.bytes else 0
        self._bounds: tuple[Any, ...] | None = None

    def plan(self) -> Fragment:
        planner, sides = self._planner, self._sides
        if probing := self._through_index():
            return probing
        if ranged := plan_by_ranges(planner, self._node, *sides) or plan_asof_by_ranges(planner, self._node, *sides):
            return ranged
        if sides[0].tasks == sides[1].tasks == 1 and not self._is_overfull(1):
            return self._partitioned("local", "both sides fit one task", [], [], 1)
        self._read_in_ranges()
        places, buckets = self._partitioning()
        moving = [side for side in (0, 1) if not self._is_on(side, places, buckets)]
        if not moving:
            return self._partitioned(
                "partitioned", "both sides are already partitioned on the key", [], places, buckets
            )
        copied = self._small if self._node.kind == "inner" else 1
        broadcast, reason = self._should_broadcast(copied, moving)
        if not broadcast:
            return self._partitioned("partitioned", reason, moving, places, buckets)
        sides[copied] = Fragment(planner.receive(self._measured(copied), "broadcast"), 1, sides[copied].size)
        return self._joined(1 - copied, "broadcast", False, reason)

    def _may_drop(self, side: int) -> bool:
        """Whether that side's rows that match nothing are of no account."""
        return self._node.kind in ("inner", "semi") or (side == 1 and self._node.kind in ("left", "anti", "mark"))

    def _through_index(self) -> Fragment | None:
        """Look up the few keys of one side in an index on the other."""
        planner, node, sides, small, large = self._planner, self._node, self._sides, self._small, 1 - self._small
        if not self._may_drop(large) or sides[small].size.rows > _MOST_LOOKUPS or node.free:
            return None
        for key, *pair in zip(node.keys, *self._keys, strict=True):
            if not key.nulls_match and (
                found := through_index(planner, sides[large], pair[large], sides[small].size.rows)
            ):
                sides[small], sides[large] = planner.gather(self._measured(small)), found
                reason = "one side has few keys, and the other an index"
                return self._joined(small, "index", False, reason, (pair[small], pair[large]))
        return None

    def _read_in_ranges(self) -> None:
        """Where both sides' files are laid out by a key, tasks read matching ranges of them and nothing moves."""
        planner, sides, small, large = self._planner, self._sides, self._small, 1 - self._small
        if self._node.kind.startswith("asof") or (sides[large].hashed and sides[large].bounds is None):
            return
        for pair in zip(*self._keys, strict=True):
            for first, second in ((large, small), (small, large)):
                is_ranged = sides[first].bounds and sides[first].hashed and pair[first] in sides[first].hashed[0]
                leader = (
                    sides[first]
                    if is_ranged
                    else None
                    if first == small
                    else in_ranges(planner, sides[first], pair[first])
                )
                follower = leader and in_ranges(planner, sides[second], pair[second], leader.bounds)
                if (
                    leader
                    and follower
                    and 2 * leader.tasks >= sides[second].tasks
                    and not self._is_overfull(leader.tasks)
                ):
                    sides[first], sides[second] = leader, follower
                    return

    def _is_overfull(self, tasks: int) -> bool:
        """Only an inner join can hold either side."""
        held = [self._small] if self._node.kind == "inner" else [0, 1]
        return bool(self._node.keys) and any(self._planner.is_overfull(self._sides[s].size.bytes, tasks) for s in held)

    def _measured(self, side: int, after: Sequence[int] = ()) -> Fragment:
        fragment, own_key = self._sides[side], (self._node, side)
        is_filtered = isinstance(fragment.root, KeyFilter) or own_key in self._planner.known
        return self._planner.measured(own_key if is_filtered else self._node.inputs[side], fragment, after=after)

    def _has_started(self, side: int) -> bool:
        return (self._node, side) in self._planner.known or self._node.inputs[side] in self._planner.known

    def _partitioning(self) -> tuple[list[int], int]:
        """Which keys to partition by, and into how many buckets; as a side is already, if one is."""
        planner, keys = self._planner, self._keys
        size = sum(side.size.bytes for side in self._sides)
        for side in (1 - self._small, self._small):
            fragment = self._sides[side]
            places = [next((p for p, key in enumerate(keys[side]) if key in equal), -1) for equal in fragment.hashed]
            has_enough_tasks = 2 * fragment.tasks >= planner.buckets_for(size) and not self._is_overfull(fragment.tasks)
            if places and -1 not in places and has_enough_tasks:
                self._bounds = fragment.bounds
                return places, fragment.tasks
        started = [planner.usable_shuffle(self._sides[side], keys[side], size) for side in (0, 1)]
        for side in (1 - self._small, self._small):
            if shuffle := started[side]:
                places, other = [keys[side].index(key) for key in shuffle.keys], started[1 - side]
                matching = [other] if other and other.keys == tuple(keys[1 - side][place] for place in places) else []
                return places, planner.hash_buckets_for(size, [shuffle, *matching])
        preferred = tuple(left for left, right in zip(*keys, strict=True) if {left, right} & set(self._wanted))
        chosen = planner.shuffle_keys(self._node.left, keys[0], preferred)
        return [place for place, key in enumerate(keys[0]) if key in chosen], planner.hash_buckets_for(size)

    def _is_on(self, side: int, places: list[int], buckets: int) -> bool:
        fragment, keys = self._sides[side], self._keys[side]
        if fragment.tasks != buckets or not keys:
            return False
        same_keys = all(keys[place] in equal for place, equal in zip(places, fragment.hashed, strict=False))
        return buckets == 1 or (len(fragment.hashed) == len(places) and same_keys and fragment.bounds == self._bounds)

    def _should_broadcast(self, copied: int, moving: list[int]) -> tuple[bool, str]:
        planner, small, tasks = self._planner, self._sides[copied].size.bytes, self._sides[1 - copied].tasks
        if not self._node.keys:
            return True, "there is no equality to partition by"
        if self._node.kind == "full":
            return False, "a full join must see each row in one task only"
        limit = planner.settings.broadcast_bytes
        if small > (planner.task_bytes if limit is None else limit):
            return False, "the side to copy " + (
                "would not fit in a task" if limit is None else "is over broadcast_bytes"
            )
        build, probe = self._sides[copied].size.shape, self._sides[1 - copied].size.shape
        pairs, keys = planner.estimator.rows(self._node), self._keys[1 - copied]
        is_clustered = self._is_clustered(1 - copied)
        joining = functools.partial(hash_join, build, probe, pairs, keys=key_bytes(keys), is_clustered=is_clustered)
        shuffles = [step for side in moving for step in planner.shuffling(self._sides[side].size.shape)]
        partitioned = shuffles + joining(partitions=planner.partitions_for(build.bytes + probe.bytes))
        copying = planner.broadcasting(build, tasks) + joining(copies=tasks)
        if planner.rates.price(partitioned) >= (1 - _LEAST_SAVING) * planner.rates.price(copying):
            return True, "copying the small side costs less than a shuffle"
        return False, "a shuffle costs less than copying a side to every task"

    def _is_clustered(self, side: int) -> bool:
        """Whether that side's rows of equal keys lie together."""
        return any(self._planner.estimator.column(self._node.inputs[side], key).clustered for key in self._keys[side])

    def _may_merge(self) -> bool:
        """Polars merges on keys of plain types, of which all or none match NULLs."""
        keys_fit = len({key.nulls_match for key in self._node.keys}) == 1 and all(map(is_plain, self._keys[0]))
        return keys_fit and self._planner.settings.join_algorithm != "hash"

    def _is_one_merge(self) -> bool:
        """Whether Polars' merge gives the result. Other kinds of join could at most find their pairs by merging."""
        return self._node.kind == "inner" or (self._node.kind in ("left", "full") and not self._node.residual)

    def _sorting_pays(self) -> bool:
        """Whether keys have so many rows on both sides that sorting those costs less than fetching each pair's."""
        planner, node, sides = self._planner, self._node, self._sides
        makes_pairs = self._is_one_merge() or (node.residual and not node.kind.startswith("asof"))
        sorts_fast = not any(key.type.varies_in_width for key in self._keys[0])
        if not (makes_pairs and sorts_fast and self._may_merge()):
            return False
        # These are one task's. A broadcast has one partition, which each task takes whole.
        small, large = sides[self._small], sides[1 - self._small]
        build, probe = (Rows(side.size.rows / side.tasks, side.size.shape.width) for side in (small, large))
        if build.number < _FEWEST_UNCACHED_ROWS:
            return False
        pairs, keys = planner.estimator.pairs(node) / max(small.tasks, large.tasks), self._keys[self._small]
        is_searched = node.bounds and pairs > MOST_TRIED_PER_KEY * probe.number
        if is_searched or pairs < _FEWEST_PAIRS_PER_ROW * max(build.number, probe.number):
            return False
        # A sort holds all its rows, and those of a join or an unnest can be far more than estimated.
        may_grow = any(isinstance(below, Join | Unnest) for below in large.root.walk())
        if may_grow or not planner.can_hash(sum(working_bytes(rows.number, rows.bytes) for rows in (build, probe))):
            return False
        hashing = hash_join(build, probe, pairs, keys=key_bytes(keys), is_clustered=self._is_clustered(self._small))
        merging = sort(build, keys) + sort(probe, keys) + merge_join(build, probe, pairs)
        return planner.rates.price(merging) < planner.rates.price(hashing)

    def _why_merge(self, is_shuffled: bool, moving: list[int], buckets: int) -> str | None:
        """A reason for which the sides should reach the join in order."""
        setting = self._planner.settings.join_algorithm
        if not (self._is_one_merge() and self._may_merge()):
            return None
        if not moving and all(self._sides[side].is_sorted((), self._order(side)) for side in (0, 1)):
            return "both are sorted on the key"
        if setting == "sort_merge" and is_shuffled:
            return "join_algorithm asks for merging"
        if not self._planner.can_hash(self._sides[self._small].size.bytes / buckets):
            return "a hash table would not fit in memory"
        return None

    def _order(self, side: int) -> tuple[SortKey, ...]:
        return ascending(self._keys[side])

    def _partitioned(self, strategy: str, reason: str, moving: list[int], places: list[int], buckets: int) -> Fragment:
        """The large side's shuffle waits for the small side's real size, which may make it needless."""
        planner, sides, small, large = self._planner, self._sides, self._small, 1 - self._small
        why_merge = self._why_merge(strategy == "partitioned", moving, buckets)
        is_certain = all(isinstance(node, Scan | Project) for node in sides[small].root.walk())
        may_wait = large in moving and not self._has_started(large)
        words = self._bloom_words() if may_wait else 0
        stays = small not in moving or buckets == sides[small].tasks == 1
        if may_wait and stays and (words or (planner.adapts and not is_certain)):
            sides[small] = planner.materialize(self._measured(small))
        unmoved = sides[small]
        after: tuple[int, ...] = ()
        for side in (small, large):
            if side in moving:
                planner.needs.append(Need(self._node.inputs[side], self._keys[side], sides[side].size.bytes))
                if side == large and may_wait:
                    if words:
                        self._filter_large_side(_map_outputs(planner, unmoved, sides[small]), words)
                    if not is_certain:
                        after = tuple(node.stage for node in sides[small].root.walk() if isinstance(node, Receive))
                sides[side] = self._moved(self._measured(side, after), side, places, buckets, bool(why_merge))
            elif why_merge:
                sides[side] = planner.sorted(sides[side], (), self._order(side))
        is_split = len(moving) == 2 and self._split_hot_partitions()
        joined = self._joined(0, strategy, bool(why_merge), f"{reason}; {why_merge}" if why_merge else reason)
        return replace(joined, hashed=()) if is_split else joined

    def _moved(self, fragment: Fragment, side: int, places: list[int], buckets: int, merges: bool) -> Fragment:
        planner, keys = self._planner, tuple(self._keys[side][place] for place in places)
        if self._bounds:
            moved = planner.by_bounds(fragment, keys[0], self._bounds)
            return planner.sorted(moved, (), self._order(side)) if merges else moved
        if merges:
            return planner.by_hash_sorted(fragment, keys, buckets, self._keys[side])
        return planner.by_hash(fragment, keys, buckets, sum(each.size.bytes for each in self._sides))

    def _split_hot_partitions(self) -> bool:
        """A side's partition can be split if each of its rows needs only the other side's rows, and no more."""
        splittable = {"inner": [1 - self._small, self._small], "full": []}.get(self._node.kind, [0])
        for side in splittable:
            if split := split_hot_partitions(self._planner, self._sides[side], self._sides[1 - side]):
                self._sides[side], self._sides[1 - side] = split
                return True
        return False

    def _strict_pairs(self) -> list[list[Column]]:
        """The pairs of keys in which a NULL matches nothing."""
        return [pair for key, *pair in zip(self._node.keys, *self._keys, strict=True) if not key.nulls_match]

    def _rows_with_partner(self) -> float:
        """Of the large side."""
        inputs, condition = self._node.inputs, logic.all_of([logic.compare("=", *p) for p in self._strict_pairs()])
        return self._planner.estimator.rows(Join("semi", inputs[1 - self._small], inputs[self._small], condition))

    def _bloom_words(self) -> int:
        """The size of a Bloom filter of the small side's keys, or 0 if none would pay."""
        small, large = self._sides[self._small], self._sides[1 - self._small]
        if not self._may_drop(1 - self._small) or not self._strict_pairs() or self._node.free:
            return 0
        if large.size.rows < _FEWEST_ROWS or self._rows_with_partner() > MOST_KEPT_BY_KEY_FILTER * large.size.rows:
            return 0
        words = max(1, math.ceil(small.size.rows * _BITS_PER_KEY / 64))
        return words if words * 8 * small.tasks <= _MOST_BLOOM_BYTES else 0

    def _filter_large_side(self, source: Fragment, words: int) -> None:
        """A runtime filter: the small side's key ranges and Bloom filter drop rows before they are shuffled."""
        planner, pairs, small, large = self._planner, self._strict_pairs(), self._small, 1 - self._small
        size, kept = self._sides[large].size, self._rows_with_partner()
        keys = tuple(pair[small] for pair in pairs)
        ends = [Column(f"{end}_{key.name}", key.type) for key in keys for end in ("least", "greatest")]
        summary = KeySummary(build.keep(source.root, keys), keys, words, (Column("bloom", t.BLOB), *ends))
        received = planner.receive(source.then(summary, Size(source.tasks, words * 8 * source.tasks)), "broadcast")
        filtered = KeyFilter(self._sides[large].root, received, tuple(pair[large] for pair in pairs))
        self._sides[large] = self._sides[large].then(filtered, Size(kept, size.bytes * kept / size.rows))
        planner.sizes[filtered] = self._sides[large].size

    def _scan_filter_keys(self) -> tuple[Columns, float]:
        """The key, on each side, by which the small side's values would drop most of the large side as it is read.

        The share of that side's rows that would be left comes with it.
        """
        node, small, large = self._node, self._small, 1 - self._small
        few, rows, estimator = self._sides[small].size.rows, self._sides[large].size.rows, self._planner.estimator
        operators = list(self._sides[large].root.walk())
        scans = [below for below in operators if isinstance(below, Scan)]
        reads_in_place = any(isinstance(below, Receive) and below.mode == "local" for below in operators)
        if not (self._may_drop(large) and (scans or reads_in_place)) or node.free:
            return (), 1.0
        kept: dict[Columns, float] = {}
        for pair in self._strict_pairs():
            scanned = next((scan.table.rows for scan in scans if pair[large] in scan.column_set), 0)
            if not filters_scans(pair[large].type) or max(rows, scanned) < max(_FEWEST_FILTERED, 2 * few):
                continue
            # Where equal keys lie together, a few of them skip whole row groups, whatever else filters the scan. Many
            # are looked up without cache misses.
            is_clustered = bool(scanned) and estimator.column(node.inputs[large], pair[large]).clustered
            skips = is_clustered and few <= _MOST_LOOKUPS
            # Very few keys cost little to test as the table is read, and spare the joins before this one their rows.
            is_cheap = scanned >= _FEWEST_FILTERED and few <= _VERY_FEW_KEYS
            if skips or is_cheap or rows >= max(_FEWEST_FILTERED, (2 if is_clustered else 10) * few):
                matched = Join("semi", node.inputs[large], node.inputs[small], logic.compare("=", *pair))
                most = MOST_KEPT_BY_KEY_FILTER / (2 if few > _MANY_KEYS and not is_clustered else 1)
                if (share := estimator.rows(matched) / rows) <= (_MOST_KEPT_OF_CLUSTERED if skips else most):
                    kept[pair[small], pair[large]] = share
        return min(kept.items(), key=lambda item: item[1], default=((), 1.0))

    def _tries_direct(self) -> bool:
        """Whether a direct-address table could beat a hash table. One that gives rows needs keys that are unique."""
        node, planner, small, large = self._node, self._planner, self._sides[self._small], self._sides[1 - self._small]
        pairs = self._strict_pairs()
        if node.residual or node.free or len(node.keys) != 1 or not pairs:
            return False
        key = pairs[0][self._small]
        is_scattered = bool(small.hashed) and small.bounds is None and small.tasks > 1  # over the whole range of keys
        if is_scattered or not is_directly_addressable(key.type) or not self._may_stream_past():
            return False
        if large.size.rows < _FEWEST_FILTERED or not planner.can_hash(2 * small.size.bytes / small.tasks):
            return False
        if node.only_tests:
            return True
        distinct = planner.estimator.groups(node.inputs[self._small], (key,))
        return small.size.rows >= _FEWEST_UNCACHED_ROWS and distinct >= _NEARLY_UNIQUE * small.size.rows

    def _may_stream_past(self) -> bool:
        """Whether each row of the large side gives its rows of the result by itself."""
        return self._node.kind == "inner" or (self._small == 1 and self._node.kind != "full")

    def _joined(self, staying: int, strategy: str, merges: bool, reason: str, probe: Columns = ()) -> Fragment:
        """`staying` is the side whose partitioning the result has."""
        if not (merges or probe) and self._sorting_pays():
            self._sides = [self._planner.sorted(self._sides[side], (), self._order(side)) for side in (0, 1)]
            merges, reason = True, f"{reason}; each key has many rows, which sorting brings together"
        node, (left, right) = self._node, self._sides
        keyless = "range" if node.bounds else "nested loop"
        algorithm = "asof" if node.kind.startswith("asof") else "hash" if node.keys else keyless
        how = strategy, "sort-merge" if merges else algorithm, ("left", "right")[self._small], reason
        probe, probed = (probe, 1.0) if probe or merges else self._scan_filter_keys()
        pairs = self._planner.estimator.pairs(node) if node.residual and algorithm != "asof" else 0.0
        is_direct = not (merges or probe) and algorithm == "hash" and self._tries_direct()
        root = PlannedJoin(
            node.kind, left.root, right.root, node.condition, node.mark, *how, probe, pairs, probed, is_direct
        )
        fragment = self._sides[staying]
        if node.kind == "inner":
            fragment = fragment.with_equal(zip(*self._keys, strict=True))
        if node.kind == "full":
            return replace(fragment, hashed=(), ranged=()).then(root)
        keeps_order = merges and self._is_one_merge() and not node.bounds
        return replace(fragment.then(root), ordered=self._order(0) if keeps_order else ())
