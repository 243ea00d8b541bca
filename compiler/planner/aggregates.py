"""Plans an aggregate: in place if its groups are together, else combine, shuffle and reduce."""

from dataclasses import replace

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra.relations import Aggregate, Columns, Filter, Join, Project, Scan, Unnest
from sqlmr.compiler.costs.algorithms import Rows, grouping, key_bytes
from sqlmr.compiler.costs.expressions import aggregate_unit
from sqlmr.compiler.costs.units import Work
from sqlmr.compiler.functions.aggregates import SKETCH_POINTS, combines, is_sketched, split_all
from sqlmr.compiler.planner.access import in_ranges
from sqlmr.compiler.planner.context import Need, Planner
from sqlmr.compiler.planner.fragments import CACHED_BYTES, HASH_OVERHEAD, Fragment, is_plain
from sqlmr.compiler.planner.stages import Combine, Receive, Size, SortedAggregate

_SKETCH_BYTES = 16 * SKETCH_POINTS
# Smaller hash tables pay for their tasks from so many for each task that there was, and up to so many for each slot.
_FEWEST_CACHE_SIZED_TASKS = 4
_MOST_CACHE_SIZED_TASKS = 16


def plan_aggregate(planner: Planner, node: Aggregate, wanted: Columns) -> Fragment:
    keys, groups = planner.shuffle_keys(node.input, node.keys, wanted), planner.size(node)
    combined = planner.known.get((node, "combined"))
    fragment = combined or planner.plan(node.input, keys)
    holistic = [call for _, call in node.calls if not combines(call)]
    held = fragment.size.bytes if holistic else groups.bytes
    sketches_pay = any(map(is_sketched, holistic)) and _has_large_groups(planner, node, fragment.tasks)
    whole = [call.name for call in holistic if not (sketches_pay and is_sketched(call))]
    if not combined and (grouped := planner.grouped(fragment, node.input, node.keys, held)):
        fragment = _in_cache_sized_ranges(planner, node, fragment, held) or grouped
    else:
        if combined or (
            not whole and node.input not in planner.known and _combiner_pays(planner, node, fragment.tasks)
        ):
            fragment, node = _combined(planner, node, fragment, is_done=bool(combined))
        else:
            fragment = planner.measured(node.input, fragment)
        if node.keys:
            planner.needs.append(Need(node.input, node.keys, fragment.size.bytes))
            fragment = planner.grouped_by_hash(fragment, node.keys, keys)
        else:
            fragment = planner.gather(fragment, f"{whole[0]} of all rows is one value" if whole else "")

    if node.keys and all(map(is_plain, node.keys)):
        presorted = fragment.is_sorted(node.keys, ())
        if presorted or not planner.can_hash(groups.bytes / fragment.tasks):
            fragment = planner.sorted(fragment, node.keys, ())
            order = fragment.ordered[: len(node.keys)]
            reason = "its input is sorted on the keys" if presorted else "a hash table would not fit in memory"
            root = SortedAggregate(fragment.root, node.keys, node.calls, order, reason)
            return replace(fragment.then(root), ordered=order)
    return fragment.then(node.but(input=fragment.root))


def _in_cache_sized_ranges(planner: Planner, node: Aggregate, fragment: Fragment, held: float) -> Fragment | None:
    """A scan of files that are laid out by a key, in so many tasks that each one's groups stay in the cache."""
    tasks = min(int(held / CACHED_BYTES), _MOST_CACHE_SIZED_TASKS * planner.resources.total_slots)
    is_plain_scan = all(isinstance(below, Scan | Filter | Project) for below in fragment.root.walk())
    if not is_plain_scan or tasks < _FEWEST_CACHE_SIZED_TASKS * fragment.tasks:
        return None
    return next(filter(None, (in_ranges(planner, replace(fragment, tasks=tasks), key) for key in node.keys)), None)


def _has_large_groups(planner: Planner, node: Aggregate, tasks: int) -> bool:
    """Whether a task has more rows of a group than a sketch of them would hold."""
    groups = planner.estimator.groups_in_parts(node.input, node.keys, tasks)
    return not node.keys or planner.estimator.rows(node.input) > SKETCH_POINTS * groups


def _combiner_pays(planner: Planner, node: Aggregate, tasks: int) -> bool:
    """With one in each of so many tasks. Only counts that come from a table are trusted to say no."""
    estimator = planner.estimator
    keys = [estimator.column(node.input, key) for key in node.keys]
    if not keys or any(key.origin is None for key in keys):
        return True
    rows, groups = estimator.shape(node.input), estimator.shape(node)
    combined = Rows(estimator.groups_in_parts(node.input, node.keys, tasks), groups.width)
    is_clustered = any(key.clustered for key in keys)

    def aggregating(taken: Rows, given: Rows, partitions: float) -> Work:
        finding = grouping(taken, given, keys=key_bytes(node.keys), partitions=partitions, is_clustered=is_clustered)
        return finding + [(aggregate_unit(call, has_keys=True), taken.number) for _, call in node.calls]

    def reducing(taken: Rows) -> Work:
        return planner.shuffling(taken) + aggregating(taken, groups, planner.partitions_for(taken.bytes))

    price = planner.rates.price
    return price(aggregating(rows, combined, tasks) + reducing(combined)) <= price(reducing(rows))


def _combined(planner: Planner, node: Aggregate, fragment: Fragment, *, is_done: bool) -> tuple[Fragment, Aggregate]:
    """The fragment with the map parts on top, unless it has them, and the aggregate of the reduce parts."""
    mapped, reduced = split_all(node.calls)
    if is_done:
        names = dict(zip([column for column, _ in mapped], fragment.root.columns[len(node.keys) :], strict=True))
        return fragment, node.but(calls=tuple((column, build.rename(call, names)) for column, call in reduced))
    groups = planner.size(node)
    rows = planner.estimator.groups_in_parts(node.input, node.keys, fragment.tasks)
    size = Size(rows, rows * groups.bytes / groups.rows)
    if sketches := sum(is_sketched(call) for _, call in node.calls):
        size = Size(rows, min(fragment.size.bytes, size.bytes + rows * sketches * _SKETCH_BYTES))
    # A task's input is bounded, but joins and unnests can make any number of rows of it, and projections wider ones.
    may_grow = any(isinstance(below, Join | Unnest | Receive) for below in fragment.root.walk())
    may_grow |= sketches > 0 and fragment.size.bytes > fragment.tasks * planner.task_bytes / 2
    may_grow |= planner.is_overfull(size.bytes, fragment.tasks)  # as where each group has many columns
    in_batches = may_grow and (sketches > 0 or groups.bytes * HASH_OVERHEAD > planner.task_bytes)
    combine = Combine(fragment.root, node.keys, mapped, in_batches)
    planner.sizes[combine] = size
    return planner.measured((node, "combined"), fragment.then(combine, size)), node.but(calls=reduced)
