"""Turns a tree of operators into one Polars pipeline."""

import functools
from collections.abc import Callable, Iterable

import polars as pl

from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Columns,
    Filter,
    GroupLimit,
    Join,
    Leaf,
    Limit,
    Project,
    Relation,
    Sort,
    Union,
    Unnest,
    Window,
)
from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.compiler.functions.aggregates import combines
from sqlmr.compiler.planner.stages import (
    Combine,
    KeyFilter,
    KeySummary,
    LateFilter,
    LocalRecursion,
    Page,
    PlannedJoin,
    Sample,
    SortedAggregate,
)
from sqlmr.runtime.kernels.aggregates import aggregate
from sqlmr.runtime.kernels.batches import Watch
from sqlmr.runtime.kernels.calendars import require_near
from sqlmr.runtime.kernels.dtypes import col, name_of
from sqlmr.runtime.kernels.expressions import temporary, where, with_values
from sqlmr.runtime.kernels.group_limits import group_limit
from sqlmr.runtime.kernels.joins import join
from sqlmr.runtime.kernels.key_filters import among_keys, key_filter, summarize
from sqlmr.runtime.kernels.memory import BUDGET, LISTING, SORTING
from sqlmr.runtime.kernels.ordering import known_sorted, sort
from sqlmr.runtime.kernels.pages import page, share_of_page
from sqlmr.runtime.kernels.recursion import recursion
from sqlmr.runtime.kernels.sampling import sample
from sqlmr.runtime.kernels.slices import in_slices
from sqlmr.runtime.kernels.unnest import unnest
from sqlmr.runtime.kernels.windows import window

Read = Callable[..., pl.LazyFrame]
Tap = Callable[[Relation, pl.LazyFrame], pl.LazyFrame] | None


def run(node: Relation, read: Read, watch: Watch = None, tap: Tap = None) -> pl.LazyFrame:
    """`read` gives the rows of a leaf, or only those for some `keys`.

    Rows pass through `watch` on their way into an operator that holds them, and through `tap` on their way out of any.
    """
    frame = _operator(node, read, watch, tap)
    return tap(node, frame) if tap else frame


def _operator(node: Relation, read: Read, watch: Watch, tap: Tap) -> pl.LazyFrame:
    if isinstance(node, Leaf):
        return read(node)
    if isinstance(node, LocalRecursion):
        frame = recursion(node, functools.partial(run, watch=watch), read)
        return watch(frame) if watch else frame
    if isinstance(node, Limit) and isinstance(top := node.input, Sort):
        frame = run(top.input, read, watch, tap)
        return page(watch(frame) if watch else frame, top.keys, node.count, node.offset)
    columns = node.columns
    if isinstance(node, Project) and not node.computed and isinstance(node.input, Filter | Join) and not tap:
        node = node.input  # which ends with a choice of columns anyway
    if isinstance(node, PlannedJoin) and node.probe:
        return only(_probing_join(node, read, watch, tap), {column: column for column in columns}, temporary())
    inputs = [run(source, read, watch, tap) for source in node.inputs]
    if watch and isinstance(node, Aggregate | GroupLimit | Sort):
        inputs = list(map(watch, inputs))
    frame = _metered(node, inputs[0])
    match node:
        case Filter() | Project() | Unnest():
            return in_slices(node, frame, functools.partial(_row_by_row, node, columns, temporary()))
        case Join():
            frame = join(node, inputs[0], inputs[1], watch)
        case KeySummary():
            frame = summarize(node, frame)
        case KeyFilter():
            frame = key_filter(node, *inputs)
        case SortedAggregate(_, keys, calls, order):
            frame = aggregate(known_sorted(frame, order), keys, calls, in_order=True)
        case Aggregate(_, keys, calls):
            frame = aggregate(frame, keys, calls)
        case GroupLimit(_, keys, order, count):
            frame = group_limit(frame.collect(engine="streaming"), keys, order, count).lazy()
        case Window():
            frame = window(node, frame)
        case Sort(_, keys):
            frame = sort(frame, keys)
        case Limit(_, count, offset):
            frame = page(frame, (), count, offset)
        case Page():
            frame = _page(node, *inputs)
        case Union(_, sources, outputs):
            name = temporary()
            frame = pl.concat(
                only(part, dict(zip(outputs, own, strict=True)), name)
                for part, own in zip(inputs, sources, strict=True)
            )
        case Sample(_, wanted, weight):
            frame = sample(frame, wanted, name_of(weight)).lazy()
    return only(frame, {column: column for column in columns}, temporary())


def _metered(node: Relation, frame: pl.LazyFrame) -> pl.LazyFrame:
    """An operator that holds all of its rows may get far more than were planned, as from a join."""
    match node:
        case Sort():
            return BUDGET.get().metered(frame, "A sort", SORTING)
        case Window(source, calls) if not isinstance(source, Sort):
            return BUDGET.get().metered(frame, f"The window {calls[0][1].name}", SORTING)
        case Aggregate(_, _, calls) if not isinstance(node, Combine | SortedAggregate):
            if whole := [call.name for _, call in calls if not combines(call)]:
                return BUDGET.get().metered(frame, f"The aggregate {whole[0]}", LISTING)
    return frame


def _row_by_row(node: Filter | Project | Unnest, columns: Columns, filler: str, frame: pl.LazyFrame) -> pl.LazyFrame:
    """It may be called for each of many slices, whose results must have the same columns, down to the `filler`."""
    match node:
        case LateFilter(_, condition) if not condition.effect:  # Polars moves no filter on a computed column
            frame = with_values(frame, [(name := temporary(), condition)]).filter(name)
        case Filter(_, condition):
            frame = where(frame, condition)
        case Project():
            frame = with_values(frame, _named(node.computed.items()))
        case Unnest():
            frame = unnest(node, frame)
    return only(frame, {column: column for column in columns}, filler)


def _page(node: Page, frame: pl.LazyFrame, counts: pl.LazyFrame) -> pl.LazyFrame:
    task, rows, own = map(col, node.counted)
    before, held = (
        counts.select(before=rows.filter(task < own).sum(), own=rows.filter(task == own).sum()).collect().row(0)
    )
    return share_of_page(frame, node.keys, node.count, node.offset, before=before, own=held)


def _probing_join(node: PlannedJoin, read: Read, watch: Watch, tap: Tap) -> pl.LazyFrame:
    """A join whose small side's keys say which rows of the large side to read."""
    small, large = (node.left, node.right) if node.build == "left" else (node.right, node.left)
    rows, (own, partner) = run(small, read, watch, tap).collect(engine="streaming"), node.probe
    keys = rows[name_of(own)]
    if node.strategy == "index":
        others = run(large, functools.partial(read, keys=require_near(keys).unique().to_list()), watch, tap)
    else:
        others, is_exact = among_keys(run(large, read, watch, tap), partner, keys)
        if is_exact and _only_filters(node, rows):
            return others.with_columns(col(partner).alias(name_of(own)))
    return join(node, rows.lazy(), others, watch) if node.build == "left" else join(node, others, rows.lazy(), watch)


def _only_filters(node: PlannedJoin, small: pl.DataFrame) -> bool:
    """Whether the join gives each row of the large side that has one of the keys, once and with nothing new."""
    if len(node.keys) > 1 or node.residual:
        return False
    if node.kind == "inner":
        return small.width == 1 and small.to_series().n_unique() == small.height
    return node.kind == "semi" and node.build == "right"


def only(frame: pl.LazyFrame, columns: dict[Column, Column], filler: str) -> pl.LazyFrame:
    """These columns, each taken from another. A frame with no columns keeps its rows through a filler."""
    if not columns:
        return frame.with_columns(**{filler: True}).select(filler)
    return frame.select([name_of(new) if new == old else col(old).alias(name_of(new)) for new, old in columns.items()])


def _named(items: Iterable[tuple[Column, Scalar]]) -> list[tuple[str, Scalar]]:
    return [(name_of(column), value) for column, value in items]
