"""CACHE TABLE: a query's partitions stay on the workers that computed them."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.binder.constraints import positions_of
from sqlmr.compiler.binder.context import Context
from sqlmr.compiler.binder.queries import bind_query
from sqlmr.compiler.binder.sources import rows_of
from sqlmr.compiler.binder.tables import fields_for
from sqlmr.compiler.catalog import Catalog
from sqlmr.compiler.functions import session
from sqlmr.compiler.incremental import signature, tables_of
from sqlmr.compiler.planner.plan import Plan
from sqlmr.compiler.settings import Settings
from sqlmr.runtime.scheduler.cached_table import CachedTable
from sqlmr.runtime.scheduler.partitions import Partitions
from sqlmr.runtime.session.results import QueryRows

_SAMPLE_ROWS = 100_000


class Cached:
    """The definition of a cached table. It is computed again once a table that it reads has changed."""

    def __init__(
        self,
        name: str,
        keys: Sequence[str],
        compute: Callable[[Query], tuple[Partitions, Plan]],
        settings: Callable[[], Settings],
    ) -> None:
        self._name, self._keys, self._compute, self._settings = name, keys, compute, settings
        self._now = session.clock()
        self._lock = threading.Lock()
        self._latest: tuple[object, CachedTable] | None = None

    def table(self, catalog: Catalog, *, may_compute: bool) -> CachedTable | None:
        found = catalog.find(self._name)
        assert found
        with session.session_context(self._settings(), self._now):
            query = rows_of(found, Context(catalog, self._settings(), {}, bind_query).uncached())
        tables: list[Any] = tables_of(query.plan)
        version = (
            signature(query),
            [(table.origin, table.identity) for table in tables],
        )
        with self._lock:
            if not (self._latest and self._latest[0] == version and self._latest[1].partitions.is_usable):
                if not may_compute:
                    return None
                self._latest = None
                keys = tuple(query.columns[n] for n in positions_of(self._name, fields_for(query), self._keys))
                self._latest = version, self._computed(found.name, replace(query, partition_by=keys))
            return self._latest[1]

    def _computed(self, name: str, query: Query) -> CachedTable:
        partitions, plan = self._compute(query)
        fields = tuple(replace(field, type=c.type) for field, c in zip(fields_for(query), query.columns, strict=True))
        sample_rows = _SAMPLE_ROWS if partitions.rows <= _SAMPLE_ROWS else _SAMPLE_ROWS // 4
        return CachedTable(name, fields, plan, partitions, QueryRows(plan.columns, partitions).sample(sample_rows))
