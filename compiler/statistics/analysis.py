"""ANALYZE: three queries that run on the cluster like any other, and the statistics made of their rows."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Aggregate, Columns, Query, Relation, Scan, Unnest
from sqlmr.compiler.algebra.scalars import AggregateCall, Call, Column, bigint
from sqlmr.compiler.catalog import Catalog, ColumnStatistics, Table
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.aggregates import count
from sqlmr.compiler.statistics.histograms import histogram_of
from sqlmr.compiler.statistics.sketches import RANKS, REGISTERS, Sketch

SAMPLE_ROWS = 50_000
_CELLS = REGISTERS * RANKS


@dataclass(frozen=True)
class _Job:
    catalog: Catalog
    table: Table

    def scan(self) -> Scan:
        columns = tuple(Column(field.name, field.type) for field in self.table.fields)
        return Scan(columns, self.table, tuple(range(len(columns))))

    def rows(self, plan: Relation, columns: Columns) -> list[tuple[Any, ...]]:
        return self.catalog.fetch(Query(plan, columns, tuple(column.name for column in columns)), clamped=True)


def analyze(catalog: Catalog, table: Table, buckets: int, kind: str) -> tuple[ColumnStatistics, ...]:
    """Counts, bounds and sketches are of all rows. Histograms are of a random sample."""
    job = _Job(catalog, table)
    ordered = [place for place, field in enumerate(table.fields) if _is_ordered(field.type)]
    sketches, samples = _sketches(job), _samples(job, ordered)
    statistics = []
    for place, (rows, known, *bounds) in enumerate(_summaries(job, ordered)):
        distinct = min(round(sketches[place].distinct), known)
        histogram = histogram_of(samples[place], distinct, buckets, kind) if samples.get(place) else None
        low, high = bounds or (None, None)
        statistics.append(
            ColumnStatistics(distinct, 1 - known / rows if rows else 0, low, high, histogram, sketches[place])
        )
    return tuple(statistics)


def _is_ordered(kind: t.Type) -> bool:
    return not kind.children and kind not in (t.INTERVAL, t.BLOB, t.NULL)


def _summaries(job: _Job, ordered: list[int]) -> list[list[Any]]:
    """For each column: the rows, those that are not NULL, and if it is ordered its least and greatest value."""
    scan = job.scan()
    wanted = [
        [
            count(),
            count(column),
            *[AggregateCall(end, (column,), column.type) for end in ("min", "max") if place in ordered],
        ]
        for place, column in enumerate(scan.outputs)
    ]
    outputs = {each: Column(each.name, each.type) for calls in wanted for each in calls}
    plan = Aggregate(scan, (), tuple((column, each) for each, column in outputs.items()))
    values = dict(zip(outputs, job.rows(plan, plan.columns)[0], strict=True))
    return [[values[each] for each in calls] for calls in wanted]


def _sketches(job: _Job) -> dict[int, Sketch]:
    """The distinct cells of all columns at once, each column in a range of numbers of its own."""
    scan, cell = job.scan(), Column("cell", t.BIGINT)
    cells = [call("+", Call("sketch_cell", (c,), t.INTEGER), bigint(n * _CELLS)) for n, c in enumerate(scan.outputs)]
    by_column = defaultdict(list)
    for (found,) in job.rows(Aggregate(Unnest(scan, ((cell, call("list_value", *cells)),)), (cell,)), (cell,)):
        if found is not None:
            by_column[found // _CELLS].append(found % _CELLS)
    return {place: Sketch.of(by_column[place]) for place in range(len(cells))}


def _samples(job: _Job, ordered: list[int]) -> dict[int, tuple[Any, ...]]:
    if not ordered:
        return {}
    scan, share = job.scan(), SAMPLE_ROWS / max(job.table.rows, 1)
    plan = build.where(scan, [call("<", call("random"), share)] if share < 1 else [])
    rows = job.rows(plan, tuple(scan.outputs[place] for place in ordered))
    return dict(zip(ordered, zip(*rows, strict=True), strict=False))
