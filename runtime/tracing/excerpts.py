"""Excerpts: a few rows of each of a query's tables, which stand in for it.

Of a large table they are rows that pass the query's filters and find partners in its joins, or the trace would be
empty. The planner is told that an excerpt is as large as its table, so it plans what it would for the real rows.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeGuard

import polars as pl

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import (
    Counter,
    Filter,
    Join,
    Limit,
    Project,
    Query,
    Relation,
    Scan,
    Unnest,
    Values,
)
from sqlmr.compiler.algebra.scalars import Column, Effect, Scalar
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each, shared_plans
from sqlmr.compiler.catalog import ColumnStatistics, Field
from sqlmr.compiler.schema import TableSchema
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.sources.session_table import FrameSplit, SessionTable, new_segments
from sqlmr.runtime.sources.table import BaseTable, even_ranges

# A table of up to so many rows is its own excerpt.
_WHOLE = 12
# Of a larger one, so many rows that pass its own filter are searched, for so many rows of the joins.
_SEARCHED = 200_000
_SEARCHED_BYTES = 50_000_000
_JOINED = 300
# Pairs of neighbours are taken from so many places, so that some keys repeat and others differ.
_PLACES = 3
# Small tables are planned as if the largest had so many rows.
_IMAGINED_ROWS = 10_000_000

Source = Scan | Values | Counter
Fetch = Callable[[Query], pl.DataFrame]


class Excerpt(BaseTable):
    """Its `content` stands for so many rows of the `source`, and is read by at least so many `maps`."""

    def __init__(self, source: Source, content: pl.DataFrame, scale: float, maps: int) -> None:
        fields = tuple(Field(column.name, column.type) for column in source.outputs)
        name = source.table.name if isinstance(source, Scan) else "range" if isinstance(source, Counter) else "values"
        super().__init__(name, fields, round(rows_of(source) * scale))
        self.source_rows, self.content, self._leaf, self._maps = rows_of(source), content, source, maps

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        return FrameSplit(self.content[start:stop, list(positions) or [0]])

    def splits(self, positions: Sequence[int], tasks: int, most_rows: int) -> list[Split]:
        return [self.split(positions, *bounds) for bounds in even_ranges(self.content.height, tasks)]

    def fewest_tasks(self) -> int:
        return min(self._maps, max(1, self.content.height))

    def width(self, position: int) -> float:
        return _width(self._leaf, position)

    def sample(self) -> None:
        return None

    def statistics(self, position: int) -> ColumnStatistics:
        """In a larger table, a key would still be a key, and another column would have the values that it has."""
        leaf, rows = self._leaf, self.source_rows
        if isinstance(leaf, Scan):
            known = leaf.table.statistics(leaf.positions[position])
        else:
            known = ColumnStatistics(len({row[position] for row in leaf.rows}) if isinstance(leaf, Values) else rows)
        return ColumnStatistics(max(self.rows, 1)) if known.distinct >= rows else replace(known, clustered=False)


def rows_of(source: Source) -> int:
    return (
        source.table.rows
        if isinstance(source, Scan)
        else source.count
        if isinstance(source, Counter)
        else len(source.rows)
    )


def _width(source: Source, position: int) -> float:
    return (
        source.table.width(source.positions[position])
        if isinstance(source, Scan)
        else source.outputs[position].type.width
    )


def _is_source(node: Relation) -> TypeGuard[Source]:
    """A single row of values is rather a part of an expression."""
    return isinstance(node, Scan | Counter) or (isinstance(node, Values) and len(node.rows) > 1)


def on_excerpts(root: Relation, fetch: Fetch) -> tuple[Relation, list[Excerpt]]:
    """An optimized plan, with an excerpt in the place of each of its tables."""
    search = _Search(fetch)
    for plan in (root, *[shared.plan for shared in shared_plans(root)]):
        search.choose_under(plan)
    scale = max(1, _IMAGINED_ROWS / max([1, *map(rows_of, search.chosen)]))
    maps = 3 if len(search.chosen) == 1 else 2
    excerpts: dict[Relation, Excerpt] = {
        source: Excerpt(source, rows, scale, maps) for source, rows in search.chosen.items()
    }

    def on_excerpt(node: Relation) -> Relation:
        return Scan(node.columns, excerpts[node], tuple(range(len(node.columns)))) if node in excerpts else node

    return rewrite_each(root, lambda plan: bottom_up(plan, on_excerpt)), list(excerpts.values())


class _Search:
    """It runs each tree of filters and joins on the tables' first rows, and notes which of them are in its rows."""

    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch
        self.chosen: dict[Source, pl.DataFrame] = {}
        self._numbers: dict[Column, Source] = {}

    def choose_under(self, node: Relation) -> None:
        if joined := self._numbered(node):
            self._choose(joined)

    def _choose(self, joined: Relation) -> None:
        if not (numbers := tuple(column for column in joined.columns if column in self._numbers)):
            return
        found = self._rows(Limit(joined, _JOINED), numbers)
        found = found.sort(found.columns)
        places = sorted({start + step for start, _ in even_ranges(found.height, _PLACES) for step in (0, 1)})
        for number, values in zip(numbers, found[[p for p in places if p < found.height]], strict=True):
            rows = self.chosen[source := self._numbers[number]]
            self.chosen[source] = rows[values.unique().sort()] if found.height else rows.head(2 * _PLACES)

    def _numbered(self, node: Relation, terms: Sequence[Scalar] = ()) -> Relation | None:
        """The node's rows with the number of a row of each large table, or None if they cannot be told.

        An operator such as an aggregate hides them, so the trees below it get their rows by themselves.
        """
        match node:
            case Filter(source, condition):
                plan = self._numbered(source, terms := logic.conjuncts(condition))
                return plan and build.where(plan, _computable(terms, plan))
            case Project(source) if plan := self._numbered(source):
                usable = _computable(list(node.computed.values()), plan)
                return build.extend(plan, [item for item in node.computed.items() if item[1] in usable])
            case Project():
                return None
            case Unnest(source):
                return self._numbered(source)
            case Join(kind, left, right, condition):
                first, second = self._numbered(left), self._numbered(right)
                if first and second and kind != "anti" and not kind.startswith("asof"):
                    pairs = Join("inner", first, second)
                    return pairs.but(condition=logic.all_of(_computable(logic.conjuncts(condition), pairs)))
                return self._beside(first, second)
        if _is_source(node):
            return self._first_rows(node, terms)
        for source in node.inputs:
            self.choose_under(source)
        return None

    def _beside(self, first: Relation | None, second: Relation | None) -> Relation | None:
        if first and second:
            self._choose(second)
        return first or second

    def _first_rows(self, source: Source, terms: Sequence[Scalar]) -> Relation:
        is_large = rows_of(source) > _WHOLE
        width = sum(_width(source, position) for position in range(len(source.columns)))
        most = max(_WHOLE, min(_SEARCHED, int(_SEARCHED_BYTES / max(width, 1))))
        rows = self._rows(
            Limit(build.where(source, _computable(terms, source) if is_large else []), most), source.columns
        )
        self.chosen[source] = rows = rows if rows.height else self._rows(Limit(source, _WHOLE), source.columns)
        number = Column("number", t.BIGINT)
        if is_large:
            self._numbers[number] = source
        columns = (*source.columns, number)
        content = pl.DataFrame([*rows.get_columns()[: len(source.columns)], pl.int_range(rows.height, eager=True)])
        schema = TableSchema(tuple(Field(str(place), column.type) for place, column in enumerate(columns)))
        content.columns = [field.name for field in schema.fields]
        table = SessionTable.of("first rows", schema, new_segments([content], schema, math.inf))
        return Scan(columns, table, tuple(range(len(columns))))

    def _rows(self, plan: Relation, columns: Sequence[Column]) -> pl.DataFrame:
        return self._fetch(Query(plan, tuple(columns), tuple(column.name for column in columns)))


def _computable(terms: Sequence[Scalar], plan: Relation) -> list[Scalar]:
    return [term for term in terms if term.columns <= plan.column_set and term.effect < Effect.PINNED]
