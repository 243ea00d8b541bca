"""Estimates any operator from its inputs, on demand and once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Counter,
    Filter,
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
from sqlmr.compiler.algebra.scalars import Call, Column, Effect, Literal, Scalar
from sqlmr.compiler.catalog import Catalog, Table
from sqlmr.compiler.functions.windows import RANKS
from sqlmr.compiler.statistics import selectivity
from sqlmr.compiler.statistics.columns import (
    ColumnEstimate,
    combinations,
    key_values,
    match_fraction,
    survivors,
    unknown,
)
from sqlmr.compiler.statistics.numbers import as_number

_ITEMS_PER_LIST = 10.0
_ROUNDS = 10.0
_WORK_ROWS = 1000.0
_MOST_ROWS = 1e24
_AGGREGATE_PASSES = 0.1  # a condition on a sum or a count usually looks for the exceptions


@dataclass(frozen=True)
class Evidence:
    """What has been found out from the data for one query, which each new estimator of it starts from.

    `rows` were counted by running a part of the query. The other two are filled in as tables are asked.
    """

    rows: Mapping[Relation, float] = field(default_factory=dict)
    selectivities: dict[Scalar, float | None] = field(default_factory=dict)
    narrowed: dict[tuple[Scan, Scalar], Table | None] = field(default_factory=dict)

    def with_rows(self, node: Relation, rows: float) -> "Evidence":
        return replace(self, rows={**self.rows, node: max(rows, 1.0)})


class Estimator:
    def __init__(self, catalog: Catalog | None = None, evidence: Evidence | None = None) -> None:
        self._catalog = catalog
        self.evidence = evidence or Evidence()
        self._rows = dict(self.evidence.rows)
        self._columns: dict[tuple[Relation, Column], ColumnEstimate] = {}
        self._key_values: dict[Join, tuple[float, float, float]] = {}
        self._widths: dict[Column, float] = {}
        self._measured: set[Relation] = set()
        self._sampled, self._narrowed = self.evidence.selectivities, self.evidence.narrowed

    @property
    def catalog(self) -> Catalog:
        """For the optimizer's rules, which fold constants. Estimating and planning need none."""
        assert self._catalog
        return self._catalog

    def narrowed(self, scan: Scan, condition: Scalar) -> Table | None:
        """What a filter leaves to be read of a table, if that is less than all."""
        if (scan, condition) not in self._narrowed:
            positions = dict(zip(scan.outputs, scan.positions, strict=True))
            self._narrowed[scan, condition] = scan.table.narrowed(condition, positions)
        return self._narrowed[scan, condition]

    def rows(self, node: Relation) -> float:
        if node not in self._rows:
            self._rows[node] = min(max(self._count(node), 1.0), _MOST_ROWS)
        return self._rows[node]

    def bytes(self, node: Relation) -> float:
        return self.rows(node) * self.width(node)

    def width(self, node: Relation) -> float:
        """Bytes per row."""
        self._measure(node)
        return max(1.0, sum(self._widths.get(column, column.type.width) for column in node.columns))

    def column(self, node: Relation, column: Column) -> ColumnEstimate:
        if (node, column) not in self._columns:
            rows = self.rows(node)
            estimate = self._describe(node, column) if column in node.column_set else unknown(1.0)
            self._columns[node, column] = estimate._replace(distinct=rows) if estimate.distinct > rows else estimate
        return self._columns[node, column]

    def value(self, node: Relation, value: Scalar) -> ColumnEstimate:
        """An expression over the node's columns."""
        return selectivity.of_value(value, lambda column: self.column(node, column))

    def selectivity(self, condition: Scalar, column: selectivity.Lookup) -> float:
        return selectivity.of_condition(condition, column)

    def groups(self, node: Relation, keys: tuple[Column, ...]) -> float:
        """How many combinations of the keys the node's rows have."""
        estimates, rows = [self.column(node, key) for key in keys], self.rows(node)
        possible = combinations(estimates)
        if len(keys) < 2:
            return possible
        drawn = possible * -math.expm1(-rows / possible)
        return min(rows, max(drawn, *[estimate.distinct for estimate in estimates]))

    def groups_in_parts(self, node: Relation, keys: tuple[Column, ...], parts: int) -> float:
        """How many groups there are in all, if each of so many parts of the rows is grouped by itself."""
        groups, rows = self.groups(node, keys) if keys else 1.0, self.rows(node)
        if any(self.column(node, key).clustered for key in keys):
            return min(rows, groups + parts)
        return min(rows, parts * survivors(groups, rows, rows / parts))

    def _measure(self, node: Relation) -> None:
        """Record the width of each column that has the values of a table's column."""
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
                copies += node.computed.items()
            case Union(_, sources, outputs):
                copies += zip(outputs, sources[0], strict=True)
        self._widths.update({own: self._widths[source] for own, source in copies if source in self._widths})  # type: ignore[index]

    def _count(self, node: Relation) -> float:
        match node:
            case Scan(_, table):
                return table.rows
            case Values(_, rows):
                return len(rows)
            case Counter(_, count):
                return count
            case Reference(_, target):
                return self.rows(target.plan)
            case WorkTable():
                return _WORK_ROWS
            case Filter(source, condition):
                return self.rows(source) * self._passing(source, condition)
            case Join():
                return self._joined(node)
            case Aggregate(source, keys):
                return self.groups(source, keys) if keys else 1
            case Unnest(source, items):
                return self.rows(source) * max(_length(value) for _, value in items)
            case Limit(source, count, offset):
                return min(self.rows(source) - offset, math.inf if count is None else count)
            case Recursion(branches):
                return self.rows(branches[0]) + _ROUNDS * self.rows(branches[1])
        return sum(map(self.rows, node.inputs))

    def _passing(self, source: Relation, condition: Scalar) -> float:
        """By a histogram where there is one, else by a sample of the table, else by formulas."""
        if isinstance(source, Window) and (ranked := self._top_ranks(source, condition)) is not None:
            return ranked
        if (share := selectivity.by_histogram(condition, lambda column: self.column(source, column))) is not None:
            return share
        if isinstance(source, Scan) and condition.effect == Effect.NONE:
            if condition not in self._sampled:
                positions = dict(zip(source.outputs, source.positions, strict=True))
                self._sampled[condition] = source.table.selectivity(condition, positions)
            if (sampled := self._sampled[condition]) is not None:
                return sampled
        share = self.selectivity(condition, lambda column: self.column(source, column))
        if isinstance(source, Aggregate) and not condition.columns.isdisjoint(source.defines):
            return min(share, _AGGREGATE_PASSES) if share < 0.5 else share
        return share

    def _top_ranks(self, window: Window, condition: Scalar) -> float | None:
        """The share of rows that are among the first few of their partition."""
        match condition:
            case Call("=" | "<" | "<=" as name, (Column() as rank, Literal(int(last)))):
                if any(column == rank and call.name in RANKS for column, call in window.calls):
                    partitions = self.groups(window, window.partition) if window.partition else 1
                    each = {"=": 1, "<": last - 1, "<=": last}[name]
                    return min(1.0, partitions * each / self.rows(window))
        return None

    def _keys(self, join: Join) -> tuple[float, float, float]:
        if join not in self._key_values:
            left = [self.value(join.left, key.left) for key in join.keys]
            right = [self.value(join.right, key.right) for key in join.keys]
            rows = self.rows(join.left), self.rows(join.right)
            self._key_values[join] = key_values(left, rows[0], right, rows[1]) if left else (1, 1, 1)
        return self._key_values[join]

    def _joined(self, join: Join) -> float:
        left, right = self.rows(join.left), self.rows(join.right)
        if join.kind in ("mark", "asof", "asof_left"):
            return left
        _, on_right, values = self._keys(join)
        share = self.selectivity(logic.all_of(join.residual), lambda c: self.column(_side_of(join, c), c))
        if join.only_tests:
            matched = min(1.0, on_right / values) * (1 - (1 - share) ** max(1.0, right / on_right))
            return left * (matched if join.kind == "semi" else max(1 - matched, 0.1))
        estimates = [[self.value(join.inputs[side], key[side]) for key in join.keys] for side in (0, 1)]  # type: ignore[arg-type]
        pairs = left * right * match_fraction(estimates[0], left, estimates[1], right) * share
        return {"inner": pairs, "left": max(pairs, left), "full": max(pairs, left, right)}[join.kind]

    def _describe(self, node: Relation, column: Column) -> ColumnEstimate:
        rows = self.rows(node)
        match node:
            case Scan(_, table, positions):
                known = table.statistics(positions[node.places[column]])
                bounds = as_number(known.low), as_number(known.high)
                return ColumnEstimate(
                    known.distinct,
                    known.distinct,
                    known.null_fraction,
                    *bounds,
                    node,
                    rows,
                    rows,
                    known.histogram,
                    known.sketch,
                    known.clustered,
                )
            case Values(_, values):
                distinct: float = len({repr(row[node.places[column]]) for row in values})
                return ColumnEstimate(distinct, distinct)
            case Counter():
                return ColumnEstimate(rows, rows, 0.0, 0.0, rows - 1)
            case Reference(_, target):
                shared = self.column(target.plan, node.source_columns()[column])
                return shared._replace(origin=shared.origin and (node, shared.origin))
            case Project(source):
                return self.value(source, node.computed.get(column, column))
            case Union(branches, sources):
                parts = [self.column(b, own[node.places[column]]) for b, own in zip(branches, sources, strict=True)]
                widest = max(parts, key=lambda part: part.distinct)
                distinct = sum(part.distinct for part in parts) if widest.distinct <= 1 else widest.distinct
                return ColumnEstimate(distinct, max(distinct, *[part.domain for part in parts]), widest.null_fraction)
            case _ if column in node.places:
                return ColumnEstimate(2, 2) if isinstance(node, Join) else unknown(rows)
            case Filter(source, condition):
                return self._filtered(source, condition, column, rows)
            case Join():
                return self._after_join(node, column)
            case Aggregate(source):
                grouped = self.column(source, column)
                return grouped._replace(origin_left=min(grouped.origin_left, rows), histogram=None)
        return self.column(node.inputs[0], column).thinned(self.rows(node.inputs[0]), rows)

    def _filtered(self, source: Relation, condition: Scalar, column: Column, rows: float) -> ColumnEstimate:
        estimate, before = self.column(source, column), self.rows(source)
        own = [term for term in logic.conjuncts(condition) if term.columns == {column}]
        if not own:
            return estimate.thinned(before, rows)
        share = max(self._passing(source, logic.all_of(own)), 1 / before)
        low, high = estimate.low, estimate.high
        for value, least, greatest in filter(None, map(selectivity.range_of, own)):
            if value == column and low is not None and high is not None:
                low, high = max(low, least), min(high, greatest)
        distinct, domain = max(1.0, estimate.distinct * share), max(1.0, estimate.domain * share)
        left = min(estimate.origin_left, before) * share
        narrowed = estimate._replace(
            distinct=distinct,
            domain=domain,
            null_fraction=0.0,
            low=low,
            high=high,
            histogram=None,
            sketch=None,
        )
        return narrowed._replace(origin_left=left).thinned(before * share, rows)

    def _after_join(self, join: Join, column: Column) -> ColumnEstimate:
        side = _side_of(join, column)
        estimate, before, rows = self.column(side, column), self.rows(side), self.rows(join)
        if join.kind == "left" and side is join.right:
            matched = self.rows(join.but(kind="semi")) / self.rows(join.left)
            estimate = estimate._replace(null_fraction=1 - min(matched, 1.0) * (1 - estimate.null_fraction))
        if join.kind not in ("inner", "semi") or not join.keys:
            return estimate.thinned(before, rows)
        on_left, on_right, values = self._keys(join)
        # A row survives if the other side has its key, however many rows it then meets.
        kept = min(rows, before * min(1.0, (on_right if side is join.left else on_left) / values))
        thinned = estimate.thinned(before, kept)
        if len(join.keys) == 1 and column in join.keys[0][:2]:
            return thinned._replace(distinct=max(1.0, min(thinned.distinct, on_left * on_right / values)))
        return thinned


def _side_of(join: Join, column: Column) -> Relation:
    return join.left if column in join.left.column_set else join.right


def _length(items: Scalar) -> float:
    match items:
        case Literal(value):
            return len(value or ())
        case Call("list_value", values):
            return len(values)
    return _ITEMS_PER_LIST
