"""CACHE TABLE: a query's partitions stay on the workers that computed them."""

import datetime as dt
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.binder.changes import positions_of
from sqlmr.compiler.binder.context import Context
from sqlmr.compiler.binder.definitions import fields_for
from sqlmr.compiler.binder.queries import bind_query
from sqlmr.compiler.binder.sources import rows_of
from sqlmr.compiler.catalog import Catalog, Field, Partitioning
from sqlmr.compiler.incremental import signature, tables_of
from sqlmr.compiler.planner.stages import Plan
from sqlmr.compiler.settings import Settings
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.session.answers import Kept
from sqlmr.runtime.sources.frames import FrameSplit
from sqlmr.runtime.sources.table import BaseTable, Range

_SAMPLE_ROWS = 100_000


class CachedTable(BaseTable):
    """`names` are those of its fields in the partitions."""

    def __init__(self, name: str, query: Query, plan: Plan, kept: Kept) -> None:
        fields = tuple(Field(field.name, c.type) for field, c in zip(fields_for(query), query.columns, strict=True))
        super().__init__(name, fields, kept.count)
        self.kept, self.names = kept, tuple(map(name_of, plan.columns))
        self._sample_rows = kept.sample(_SAMPLE_ROWS if kept.count <= _SAMPLE_ROWS else _SAMPLE_ROWS // 4)
        keys = [next((n for n, column in enumerate(plan.columns) if column in equal), -1) for equal in plan.hashed]
        self.partitioning = Partitioning(len(kept.handles), () if -1 in keys else tuple(keys), plan.bounds)
        self.access = "cached"

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        """Only for statistics: tasks read the partitions themselves."""
        return FrameSplit(self._sample_rows[start:stop, list(positions) or [0]])

    def _sample_ranges(self, runs: int, rows: int) -> list[Range]:
        return [(0, runs * rows)]

    def width(self, position: int) -> float:
        column = self._sample_rows.to_series(position)
        return max(self.fields[position].type.width, column.estimated_size() / max(len(column), 1))


class Cached:
    """It is computed again once a table that it reads has changed, so it never changes an answer."""

    def __init__(
        self,
        name: str,
        keys: Sequence[str],
        keep: Callable[[Query], tuple[Kept, Plan]],
        settings: Callable[[], Settings],
    ) -> None:
        self._name, self._keys, self._keep, self._settings = name, keys, keep, settings
        self._now = dt.datetime.now(dt.UTC).replace(tzinfo=None)
        self._lock = threading.Lock()
        self._latest: tuple[object, CachedTable] | None = None

    def table(self, catalog: Catalog, *, may_compute: bool) -> CachedTable | None:
        found = catalog.find(self._name)
        assert found
        query = rows_of(found, Context(catalog, self._settings(), {}, self._now, bind_query).uncached())
        tables: list[Any] = tables_of(query.plan)
        version = (
            signature(query),
            [(table.origin, table.identity) for table in tables],
        )
        with self._lock:
            if not (self._latest and self._latest[0] == version and self._latest[1].kept.is_alive):
                if not may_compute:
                    return None
                self._latest = None
                keys = tuple(query.columns[n] for n in positions_of(self._name, fields_for(query), self._keys))
                kept, plan = self._keep(replace(query, partition_by=keys))
                self._latest = version, CachedTable(found.name, query, plan, kept)
            return self._latest[1]
