"""Estimates any operator from its inputs, on demand and once."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Counter,
    Filter,
    GroupLimit,
    Join,
    Limit,
    Project,
    Recursion,
    Reference,
    Relation,
    Scan,
    Union,
    Unnest,
    Values,
    Window,
    WorkTable,
)
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar
from sqlmr.compiler.catalog import Catalog, ColumnStatistics, Table
from sqlmr.compiler.costs.algorithms import Rows
from sqlmr.compiler.costs.rates import Rates
from sqlmr.compiler.costs.scans import prefers_index
from sqlmr.compiler.functions.windows import RANKS
from sqlmr.compiler.statistics import recursions, selectivity
from sqlmr.compiler.statistics.aggregates import of_aggregate, of_window
from sqlmr.compiler.statistics.columns import (
    ColumnEstimate,
    Pool,
    key_values,
    match_fraction,
    sampled_combinations,
    survivors,
    unknown,
    within,
)
from sqlmr.compiler.statistics.numbers import as_number, as_value
from sqlmr.compiler.statistics.samples import Sample, Source, sampled_column
from sqlmr.compiler.statistics.widths import Widths

_ITEMS_PER_LIST = 10.0
_WORK_ROWS = 1000.0
_MOST_ROWS = 1e24
_BATCH_BYTES = 128_000_000  # a group limit sees so many at a time
# A condition on a sum or a count usually looks for the exceptions, and there usually are some.
_MOST_EXCEPTIONS = 0.1
_FEWEST_EXCEPTIONS = 0.001
_GUESSED_SELECTIVITY = 0.5  # high, so that a plan measures what it knows nothing about
# What a filter leaves of a sample stands for the filtered table if it has so many rows.
_FEWEST_SAMPLED = 50
_FEWEST_DESCRIBED = 500


@dataclass(frozen=True)
class Evidence:
    """What has been found out from the data for one query, which each new estimator of it starts from.

    `rows` were counted by running a part of the query. `narrowed` is filled in as tables are asked.
    """

    rows: Mapping[Relation, float] = field(default_factory=dict)
    narrowed: dict[tuple[Scan, Scalar], Table | None] = field(default_factory=dict)

    def with_rows(self, node: Relation, rows: float) -> "Evidence":
        return replace(self, rows={**self.rows, node: max(rows, 1.0)})


class _Passing(NamedTuple):
    """The share of rows that a filter keeps. For each origin that it tests: its terms' share, and the sample left."""

    share: float
    origins: Mapping[Hashable, tuple[float, Sample | None]]


class Estimator:
    """It carries the `rates` by which whoever asks it turns sizes into costs."""

    def __init__(self, rates: Rates, catalog: Catalog | None = None, evidence: Evidence | None = None) -> None:
        self.rates, self._catalog = rates, catalog
        self.evidence = evidence or Evidence()
        self._rows = dict(self.evidence.rows)
        self._columns: dict[tuple[Relation, Column], ColumnEstimate] = {}
        self._join_keys: dict[Join, tuple[list[ColumnEstimate], list[ColumnEstimate]]] = {}
        self._key_values: dict[Join, tuple[float, float, float]] = {}
        self._widths: dict[Column, float] = {}
        self._row_widths: dict[Relation, float] = {}
        self._samples: dict[Table, Sample | None] = {}
        self._measured: set[Relation] = set()
        self._passings: dict[tuple[Relation, Scalar], _Passing] = {}
        self._restricted: dict[Join, tuple[Relation, Relation]] = {}
        self._work_rows: dict[Column, float] = {}
        self._narrowed = self.evidence.narrowed
        self.clustered: set[Column] = set()  # of the columns that have been asked about

    @property
    def catalog(self) -> Catalog:
        """For the optimizer's rules, which fold constants. Estimating and planning need none."""
        assert self._catalog
        return self._catalog

    def narrowed(self, scan: Scan, condition: Scalar) -> Table | None:
        """What a filter leaves to be read of a table, if that is less than all."""
        if (scan, condition) not in self._narrowed:
            positions = dict(zip(scan.outputs, scan.positions, strict=True))
            best = scan.table.narrowed(condition, positions)
            for index in scan.table.indexed(condition, positions):
                if prefers_index(self.rates, scan.but(table=best or scan.table), index, condition):
                    best = index
            self._narrowed[scan, condition] = best
        return self._narrowed[scan, condition]

    def rows(self, node: Relation) -> float:
        if (rows := self._rows.get(node)) is None:
            rows = self._rows[node] = min(max(self._count(node), 1.0), _MOST_ROWS)
        return rows

    def bytes(self, node: Relation) -> float:
        return self.rows(node) * self.width(node)

    def shape(self, node: Relation) -> Rows:
        return Rows(self.rows(node), self.width(node))

    def width(self, node: Relation) -> float:
        """Bytes per row."""
        if (width := self._row_widths.get(node)) is None:
            self._measure(node)
            width = max(1.0, sum([self._widths.get(column) or column.type.width for column in node.columns]))
            self._row_widths[node] = width
        return width

    def column(self, node: Relation, column: Column) -> ColumnEstimate:
        if (estimate := self._columns.get((node, column))) is not None:
            return estimate
        if isinstance(node, Project) and column not in node.computed and node not in self.evidence.rows:
            estimate = self.column(node.input, column)
        else:
            rows = self.rows(node)
            estimate = self._describe(node, column) if column in node.column_set else unknown(1.0)
            if not 1 <= estimate.distinct <= rows or estimate.domain < 1:  # as rows are, so that both can divide
                estimate = estimate._replace(
                    distinct=min(max(estimate.distinct, 1), rows), domain=max(estimate.domain, 1)
                )
            if estimate.clustered:
                self.clustered.add(column)
        self._columns[node, column] = estimate
        return estimate

    def value(self, node: Relation, value: Scalar) -> ColumnEstimate:
        """An expression over the node's columns."""
        if isinstance(value, Column):
            return self.column(node, value)
        return selectivity.of_value(value, lambda column: self.column(node, column))

    def selectivity(self, condition: Scalar, column: selectivity.Lookup) -> float:
        return selectivity.of_condition(condition, column)

    def groups(self, node: Relation, keys: tuple[Column, ...]) -> float:
        """How many combinations of the keys the node's rows have."""
        by_origin: dict[Hashable, list[ColumnEstimate]] = {}
        for key in keys:
            estimate = self.column(node, key)
            by_origin.setdefault(key if estimate.origin is None else estimate.origin, []).append(estimate)
        each, rows = [sampled_combinations(estimates) for estimates in by_origin.values()], self.rows(node)
        possible = min(math.prod(each), 1e30)
        return min(rows, max([possible * -math.expm1(-rows / possible), *each, 1.0]))

    def pairs(self, join: Join) -> float:
        """How many pairs of rows meet a join's keys; or if it has none, its bounds."""
        left, right = self.rows(join.left), self.rows(join.right)
        if not join.keys:
            return left * right * self._share_of_pairs(join, [bound.term for bound in join.bounds])
        lefts, rights = self._key_columns(join)
        return left * right * match_fraction(lefts, left, rights, right)

    def rounds(self, node: Recursion) -> float:
        return recursions.counted_rounds(node, self.column) or recursions.USUAL_ROUNDS

    def groups_in_parts(self, node: Relation, keys: tuple[Column, ...], parts: int) -> float:
        """How many groups there are in all, if each of so many parts of the rows is grouped by itself."""
        groups, rows = self.groups(node, keys) if keys else 1.0, self.rows(node)
        if any(self.column(node, key).clustered for key in keys):
            return min(rows, groups + parts)
        return min(rows, parts * survivors(groups, rows, rows / parts))

    def _measure(self, node: Relation) -> None:
        """Record the width of each column that has the values of a table's column, or is computed from those."""
        if node in self._measured:
            return
        self._measured.add(node)
        copies: list[tuple[Column, Scalar]] = []
        for source in node.inputs:
            self._measure(source)
        match node:
            case Scan(outputs, table, positions):
                self._widths.update(zip(outputs, map(table.width, positions), strict=True))
            case Reference():
                self._measure(node.target.plan)
                copies += node.source_columns().items()
            case Project():
                widths = Widths(self._widths)
                self._widths.update({own: widths.of(value) for own, value in node.computed.items()})
            case Union(_, sources, outputs):
                copies += zip(outputs, sources[0], strict=True)
        self._widths.update({own: self._widths[source] for own, source in copies if source in self._widths})  # type: ignore[index]

    def _count(self, node: Relation) -> float:
        match node:
            case Project(source):
                return self.rows(source)
            case Scan(_, table):
                return table.rows
            case Values(_, rows):
                return len(rows)
            case Counter(_, count):
                return count
            case Reference(_, target):
                return self.rows(target.plan)
            case WorkTable(_, token):
                return self._work_rows.get(token, _WORK_ROWS)
            case Filter(source, condition):
                return self.rows(source) * self._passing(source, condition).share
            case Join():
                return self._joined(node)
            case Aggregate(source, keys):
                return self.groups(source, keys) if keys else 1
            case GroupLimit(source, keys, _, count):
                batches = math.ceil(self.bytes(source) / _BATCH_BYTES)
                return min(self.rows(source), count * self.groups_in_parts(source, keys, batches))
            case Unnest(source, items):
                return self.rows(source) * max(self._length(source, value) for _, value in items)
            case Limit(source, count, offset):
                return min(self.rows(source) - offset, math.inf if count is None else count)
            case Recursion(branches):
                if rounds := recursions.counted_rounds(node, self.column):
                    self._work_rows[node.token] = self.rows(branches[0])
                    return self.rows(branches[0]) * (1 + rounds)
                return self.rows(branches[0]) + recursions.USUAL_ROUNDS * self.rows(branches[1])
        return sum(map(self.rows, node.inputs))

    def _items(self, node: Relation, items: Scalar) -> tuple[Sample, float] | None:
        """A sample of a list's items, and how many a list has."""
        source = selectivity.common_source(items, lambda column: self.column(node, column))
        sample = source and source.sample.unnested(source.value)
        return (sample, sample.rows / source.sample.rows) if source and sample else None

    def _length(self, node: Relation, items: Scalar) -> float:
        match items:
            case Literal(value):
                return len(value or ())
            case Call("list_value", values):
                return len(values)
            case Call("series", (start, stop, Literal(int(step)), *_)) if step:
                ends = [self.value(node, end) for end in (start, stop)]
                if (
                    len(middles := [(e.low + e.high) / 2 for e in ends if e.low is not None and e.high is not None])
                    == 2
                ):
                    return max((middles[1] - middles[0]) / step, 1.0)
        return found[1] if (found := self._items(node, items)) else _ITEMS_PER_LIST

    def _passing(self, source: Relation, condition: Scalar) -> _Passing:
        if (source, condition) not in self._passings:
            self._passings[source, condition] = self._tried(source, condition)
        return self._passings[source, condition]

    def _tried(self, source: Relation, condition: Scalar) -> _Passing:
        if isinstance(source, Window) and (ranked := self._top_ranks(source, condition)) is not None:
            return _Passing(ranked, {})
        if isinstance(source, Scan) and source.table.source == "guessed":
            return _Passing(_GUESSED_SELECTIVITY, {})

        def column(each: Column) -> ColumnEstimate:
            return self.column(source, each)

        share, origins = 1.0, dict[Hashable, tuple[float, Sample | None]]()
        for origin, terms in selectivity.by_origin(logic.conjuncts(condition), column).items():
            own, found = selectivity.of_terms(terms, column)
            if origin is not None:
                stands = found and found.sample.height >= (1 if found.sample.is_whole else _FEWEST_SAMPLED)
                origins[origin] = own, found.sample if found and stands and found.least == found.most else None
            elif isinstance(source, Aggregate) and own < 0.5:
                own = min(max(own, _FEWEST_EXCEPTIONS), _MOST_EXCEPTIONS)
            share *= own
        return _Passing(share, origins)

    def _top_ranks(self, window: Window, condition: Scalar) -> float | None:
        """The share of rows that are among the first few of their partition."""
        match condition:
            case Call("=" | "<" | "<=" as name, (Column() as rank, Literal(int(last)))):
                if any(column == rank and call.name in RANKS for column, call in window.calls):
                    partitions = self.groups(window, window.partition) if window.partition else 1
                    each = {"=": 1, "<": last - 1, "<=": last}[name]
                    return min(1.0, partitions * each / self.rows(window))
        return None

    def _key_columns(self, join: Join) -> tuple[list[ColumnEstimate], list[ColumnEstimate]]:
        if (found := self._join_keys.get(join)) is None:
            lefts = [self.value(join.left, key.left) for key in join.keys]
            found = self._join_keys[join] = lefts, [self.value(join.right, key.right) for key in join.keys]
        return found

    def _keys(self, join: Join) -> tuple[float, float, float]:
        if join not in self._key_values:
            (left, right), rows = self._key_columns(join), (self.rows(join.left), self.rows(join.right))
            self._key_values[join] = key_values(left, rows[0], right, rows[1]) if left else (1, 1, 1)
        return self._key_values[join]

    def _joined(self, join: Join) -> float:
        left, right = self.rows(join.left), self.rows(join.right)
        if join.kind in ("mark", "asof", "asof_left"):
            return left
        share = self._share_of_pairs(join, join.residual)
        if join.only_tests:
            _, on_right, values = self._keys(join)
            matched = min(1.0, on_right / values) * (1 - (1 - share) ** max(1.0, right / on_right))
            return left * (matched if join.kind == "semi" else max(1 - matched, 0.1))
        pairs = (self.pairs(join) if join.keys else left * right) * share
        return {"inner": pairs, "left": max(pairs, left), "full": max(pairs, left, right)}[join.kind]

    def _share_of_pairs(self, join: Join, terms: list[Scalar]) -> float:
        """Of those that meet some terms. Bands and patterns are tried on the two sides' samples."""
        if not terms:
            return 1.0
        condition = logic.all_of(terms)

        def column(each: Column) -> ColumnEstimate:
            return self.column(_side_of(join, each), each)

        is_worth_trying = len(join.bounds) > 1 or not join.keys
        tried = selectivity.on_pairs(condition, join.left.column_set, column) if is_worth_trying else None
        return self.selectivity(condition, column) if tried is None else tried

    def _describe(self, node: Relation, column: Column) -> ColumnEstimate:
        rows = self.rows(node)
        match node:
            case Scan(_, table, positions):
                if table not in self._samples:
                    self._samples[table] = table.sample()
                position, sample = positions[node.places[column]], self._samples[table]
                values = Source(sample, sampled_column(position, column.type)) if sample else None
                return _of_statistics(table.statistics(position), node, rows, values)
            case Values(_, values):
                distinct: float = len({repr(row[node.places[column]]) for row in values})
                return ColumnEstimate(distinct, distinct)
            case Counter():
                return ColumnEstimate(rows, rows, 0.0, 0.0, rows - 1)
            case Reference(_, target):
                shared = self.column(target.plan, node.source_columns()[column])
                pool = Pool(target, shared.distinct, rows)
                if shared.pool and 2 * shared.distinct >= shared.pool.distinct:  # it has most values of an earlier one
                    pool = shared.pool._replace(rows=max(shared.pool.rows, rows))
                return shared._replace(origin=shared.origin and (node, shared.origin), pool=pool)
            case Project(source):
                return self.value(source, node.computed.get(column, column))
            case Union(branches, sources):
                parts = [self.column(b, own[node.places[column]]) for b, own in zip(branches, sources, strict=True)]
                return _with_common_source(_of_union(parts), parts, node)
            case Aggregate(source, _, calls) if column in node.places:
                call = calls[node.places[column]][1]
                return of_aggregate(call, self.rows(source), rows, lambda value: self.value(source, value))
            case Window(source, windows) if column in node.places:
                window, partitions = windows[node.places[column]][1], self.groups(source, node.partition)
                return of_window(window, rows, partitions, lambda value: self.value(source, value))
            case Unnest() if column in node.places:
                return self._unnested(node, column)
            case _ if column in node.places:
                return ColumnEstimate(2, 2) if isinstance(node, Join) else unknown(rows)
            case Filter(source, condition):
                return self._filtered(source, condition, column, rows)
            case Join():
                return self._after_join(node, column)
            case Aggregate(source) | GroupLimit(source):
                grouped = self.column(source, column)
                return grouped._replace(origin_left=min(grouped.origin_left, rows), histogram=None, burst=1.0)
        return self.column(node.inputs[0], column).thinned(self.rows(node.inputs[0]), rows)

    def _unnested(self, node: Unnest, column: Column) -> ColumnEstimate:
        items, rows = node.items[node.places[column]][1], self.rows(node)
        match items:
            case Literal(values):
                return unknown(max(len(values or ()), 1))
            case Call("list_value", values):
                return _of_union([self.value(node.input, value) for value in values])
        found, item = self._items(node.input, items), sampled_column(0, column.type)
        if not found or not (known := found[0].statistics(item)):
            return unknown(rows)
        sample = found[0]
        return _of_statistics(known, (node, column), sample.rows, Source(sample, item)).thinned(sample.rows, rows)

    def _filtered(self, source: Relation, condition: Scalar, column: Column, rows: float) -> ColumnEstimate:
        estimate, before = self.column(source, column), self.rows(source)
        share, sample = self._passing(source, condition).origins.get(estimate.origin, (1.0, None))
        own = [term for term in logic.conjuncts(condition) if term.columns == {column}]
        if not (sample and estimate.source):
            return self._cut_down(source, own, column, rows) if own else estimate.thinned(before, rows)
        described = sample.is_whole or sample.height >= _FEWEST_DESCRIBED
        left, filtered = min(estimate.origin_left, before) * share, Source(sample, estimate.source.value)
        if not (known := sample.statistics(filtered.value) if described else None):
            narrowed = self._cut_down(source, own, column, rows) if own else estimate.thinned(before, rows)
            return narrowed._replace(source=filtered)
        # Only all of the rows show where the values end.
        low, high = (as_number(known.low), as_number(known.high)) if sample.is_whole else _bounds(estimate, column, own)
        distinct = min(estimate.distinct, survivors(known.distinct, sample.rows, left))
        domain = distinct if own else estimate.domain
        if low is not None and high is not None and column.type.is_integer:
            domain = min(domain, high - low + 1)
        details = estimate.origin, estimate.origin_rows, left, None, None, estimate.clustered, filtered, estimate.pool
        narrowed = ColumnEstimate(distinct, domain, known.null_fraction, low, high, *details, known.burst)
        return narrowed.thinned(before * share, rows)

    def _cut_down(self, source: Relation, terms: list[Scalar], column: Column, rows: float) -> ColumnEstimate:
        """After some terms on it alone, which leave as large a share of its values as of the rows."""
        estimate, before = self.column(source, column), self.rows(source)
        share = max(self._passing(source, logic.all_of(terms)).share, 1 / before)
        distinct, domain = max(1.0, estimate.distinct * share), max(1.0, estimate.domain * share)
        (low, high), left = _bounds(estimate, column, terms), min(estimate.origin_left, before) * share
        narrowed = ColumnEstimate(distinct, domain, 0.0, low, high, estimate.origin, estimate.origin_rows, left)
        return narrowed._replace(clustered=estimate.clustered, pool=estimate.pool).thinned(before * share, rows)

    def _after_join(self, join: Join, column: Column) -> ColumnEstimate:
        is_left, rows = column in join.left.column_set, self.rows(join)
        side = join.left if is_left else join.right
        if join.kind not in ("inner", "semi") or not join.keys:
            estimate = self.column(side, column).thinned(self.rows(side), rows)
            if join.kind == "full" or (not is_left and join.kind in ("left", "asof_left")):
                estimate = estimate._replace(source=None)  # its sample lacks the NULLs
            if join.kind == "left" and not is_left:
                matched = self.rows(join.but(kind="semi")) / self.rows(join.left)
                estimate = estimate._replace(null_fraction=1 - min(matched, 1.0) * (1 - estimate.null_fraction))
            return estimate
        on_left, on_right, values = self._keys(join)
        # A row survives if the other side has its key, however many rows it then meets.
        kept = min(rows, self.rows(side) * min(1.0, (on_right if is_left else on_left) / values))
        side, keys = self._in_common_range(join)[0 if is_left else 1], self._key_columns(join)[0 if is_left else 1]
        estimate = self.column(side, column)
        burst = min([key.burst if key.origin == estimate.origin else 1.0 for key in keys])
        thinned = estimate.thinned(self.rows(side), kept, burst)
        if not (key := next((key for key in join.keys if column in key[:2]), None)):
            return thinned
        other = self.value(join.right, key.right) if is_left else self.value(join.left, key.left)
        distinct = on_left * on_right / values if len(join.keys) == 1 else other.distinct
        distinct = max(1.0, min(thinned.distinct, distinct))
        domain = max(min(thinned.domain, other.domain), distinct)  # its values are now among the other side's too
        return thinned._replace(distinct=distinct, domain=domain, pool=thinned.pool or other.pool)

    def _in_common_range(self, join: Join) -> tuple[Relation, Relation]:
        """Each side without the rows whose key is outside the other's range, as most days of a calendar are."""
        if join not in self._restricted:
            sides, key = [join.left, join.right], join.keys[0]
            values = key.left, key.right
            known = [self.value(side, value) for side, value in zip(sides, values, strict=True)]
            for own, other in (0, 1), (1, 0):
                is_sampled_whole = (source := known[own].source) and source.sample.is_whole
                if is_sampled_whole and within(known[own], known[other]) < 0.5:
                    sides[own] = build.where(sides[own], _between(values[own], known[other]))
            self._restricted[join] = sides[0], sides[1]
        return self._restricted[join]


def _side_of(join: Join, column: Column) -> Relation:
    return join.left if column in join.left.column_set else join.right


def _between(value: Scalar, other: ColumnEstimate) -> list[Scalar]:
    ends = [None if end is None else as_value(end, value.type) for end in (other.low, other.high)]
    named = zip((">=", "<="), ends, strict=True)
    return [logic.compare(name, value, Literal(end, value.type)) for name, end in named if end is not None]


def _of_statistics(known: ColumnStatistics, origin: Hashable, rows: float, source: Source | None) -> ColumnEstimate:
    return ColumnEstimate(
        known.distinct,
        known.distinct,
        known.null_fraction,
        as_number(known.low),
        as_number(known.high),
        origin,
        rows,
        rows,
        known.histogram,
        known.sketch,
        known.clustered,
        source,
        burst=known.burst,
    )


def _of_union(parts: list[ColumnEstimate]) -> ColumnEstimate:
    """The parts are taken to share their values, unless each has only one."""
    widest = max(parts, key=lambda part: part.distinct, default=unknown(1.0))
    distinct = max(len(parts), 1) if widest.distinct <= 1 else widest.distinct
    lows, highs = [p.low for p in parts if p.low is not None], [p.high for p in parts if p.high is not None]
    bounds = (min(lows), max(highs)) if parts and len(lows) == len(highs) == len(parts) else (None, None)
    return ColumnEstimate(distinct, max([distinct, *[part.domain for part in parts]]), widest.null_fraction, *bounds)


def _with_common_source(merged: ColumnEstimate, parts: list[ColumnEstimate], union: Union) -> ColumnEstimate:
    """Where each branch has joined the same rows of one table, that table's columns still go together."""
    if not (source := parts[0].source) or any(part.source != source for part in parts):
        return merged
    origin, left = (union, *[part.origin for part in parts]), min(sum(p.origin_left for p in parts), source.sample.rows)
    return merged._replace(origin=origin, origin_rows=parts[0].origin_rows, origin_left=left, source=source)


def _bounds(estimate: ColumnEstimate, column: Column, terms: list[Scalar]) -> tuple[float | None, float | None]:
    if estimate.low is None or estimate.high is None:
        return None, None
    least, greatest = selectivity.range_left(column, logic.all_of(terms))
    return max(estimate.low, least), min(estimate.high, greatest)
