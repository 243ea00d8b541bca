"""Compiles bound queries and runs them: in the client if they are tiny, and else on the session's cluster."""

import dataclasses
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlmr.compiler.algebra.relations import Query, Scan
from sqlmr.compiler.catalog import Catalog
from sqlmr.compiler.explain.report import Report, report, with_actuals
from sqlmr.compiler.pipeline import Compiled, compile_query
from sqlmr.compiler.planner.plan import Plan
from sqlmr.compiler.settings import Resources, Settings
from sqlmr.compiler.statements import ExplainOptions
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.errors import SourceError
from sqlmr.runtime.execution.program import TapKind
from sqlmr.runtime.scheduler.cached_table import CachedTable
from sqlmr.runtime.scheduler.calls import CallTasks
from sqlmr.runtime.scheduler.driver import execute
from sqlmr.runtime.scheduler.executor import Executor
from sqlmr.runtime.scheduler.forecast import CallWork
from sqlmr.runtime.scheduler.partitions import Partitions
from sqlmr.runtime.scheduler.progress import StageMetrics, StageProgress, Tracker
from sqlmr.runtime.scheduler.statements import PLANNING, current_statement, doing
from sqlmr.runtime.scheduler.task_scheduler import TaskScheduler
from sqlmr.runtime.session import frames
from sqlmr.runtime.session.cluster import SharedCluster
from sqlmr.runtime.session.hosts import ClusterHosts
from sqlmr.runtime.session.results import QueryRows, Rows
from sqlmr.runtime.sources.lazy import lazy_scans, prepare_tables
from sqlmr.runtime.sources.placement import PlacedCall
from sqlmr.runtime.sources.table import BaseTable


class Engine:
    def __init__(self, cluster: SharedCluster, catalog: Callable[[], Catalog]) -> None:
        self.cluster, self._catalog = cluster, catalog
        self.settings = Settings()
        self._running: list[Tracker] = []
        cluster.join()

    def compile(self, query: Query, settings: Settings | None = None) -> Compiled:
        settings = settings or self.settings
        if self.cluster.deployment.is_remote:
            self.cluster.executor()
        return self._compiled(query, settings, self.cluster.resources(settings.worker_wait), to_run=True)

    @doing(PLANNING)
    def _compiled(self, query: Query, settings: Settings, resources: Resources, *, to_run: bool) -> Compiled:
        compiled = compile_query(query, self._catalog(), settings, resources, to_run=to_run)
        if prepare_tables(compiled.plan):
            return compile_query(query, self._catalog(), settings, resources, to_run=to_run)
        return compiled

    def rows(self, query: Query) -> Rows:
        partitions, plan, _ = self._run(self.compile(query).plan)
        return QueryRows(plan.columns, partitions)

    def written(self, query: Query) -> list[dict[str, Any]]:
        """Run a query that has a destination, and give the descriptions of the files that it wrote."""
        return list(map(json.loads, self.rows(query).whole().to_series()))

    def cache(self, query: Query) -> tuple[Partitions, Plan]:
        """Run a query, and leave its partitions on the workers for later ones."""
        return self._run(self.compile(query).plan, to_cache=True)[:2]

    @property
    def is_remote(self) -> bool:
        return self.cluster.deployment.is_remote

    @property
    def table_bytes(self) -> float:
        """The RAM for the session's own tables. They leave half of what the process may keep to shuffles."""
        return self.resources().kept_bytes / 2

    def hosts(self) -> ClusterHosts:
        return ClusterHosts(self.cluster, self.settings.worker_wait, self.call_each, self._tracker)

    def table_of(self, name: str, data: Any) -> BaseTable:
        return frames.table_of(name, data, self)

    def resources(self) -> Resources:
        return self.cluster.resources(self.settings.worker_wait)

    def frame_client(self) -> Any:
        """The Dask client that computes users' frames, or None if this process's threads do.

        The embedded worker has one thread, so it computes them only once the user may have persisted some on it.
        """
        deployment = self.cluster.deployment
        if deployment.is_remote or deployment.workers or self.cluster.has_user_client:
            executor = self.cluster.executor()
            return executor and executor.client
        return None

    def call_each(self, calls: Sequence[PlacedCall]) -> list[Any]:
        """Run calls on the workers, and give their values."""
        tasks = CallTasks("survey", calls)
        scheduler = TaskScheduler(self.cluster.executor(), self.settings.worker_wait)
        with self._tracker() as tracker, current_statement().working_on(CallWork(tasks)):
            try:
                scheduler.complete({tasks: range(tasks.count)}, (), tracker.stop.is_set)
            finally:
                scheduler.release_all()
        return tasks.values()

    def report(self, query: Query, settings: Settings, options: ExplainOptions) -> Report:
        if not options.reads_rows:
            resources = settings.imagined(self.cluster.resources(settings.worker_wait))
            return report(self._compiled(query, settings, resources, to_run=False), verbose=options.verbose)
        compiled = self.compile(query, settings)
        if options.trace:
            from sqlmr.runtime.tracing.trace import trace

            return trace(compiled, self._catalog(), lambda rows: self.rows(rows).whole(), self._recorded)
        self._executor_for(compiled.plan)  # so that starting the cluster is not timed
        started = time.perf_counter()
        _, plan, tracker = self._run(compiled.plan, taps="counts")
        seconds = time.perf_counter() - started
        planned = report(dataclasses.replace(compiled, plan=plan), verbose=options.verbose)
        return with_actuals(planned, plan, tracker.actuals(), seconds)

    def _recorded(self, plan: Plan) -> dict[int, StageMetrics]:
        with self._tracker("rows") as tracker:
            execute(plan, None, tracker)
            return tracker.metrics()

    def interrupt(self) -> None:
        for tracker in list(self._running):
            tracker.stop.set()

    def progress(self) -> list[StageProgress]:
        return [stage for tracker in list(self._running) for stage in tracker.stages()]

    def close(self) -> None:
        self.cluster.leave()

    def _executor_for(self, plan: Plan, *, to_cache: bool = False) -> Executor | None:
        reads_cache = any(isinstance(scan.table, CachedTable) for scan in _scans(plan))
        reads_workers = reads_cache or any(table.needs_cluster for table, _ in lazy_scans(plan))
        is_small = plan.is_tiny or (plan.is_short and self.cluster.is_dispensable)
        return None if is_small and not reads_workers and not to_cache else self.cluster.executor()

    def _run(
        self, plan: Plan, *, to_cache: bool = False, taps: TapKind | None = None
    ) -> tuple[Partitions, Plan, Tracker]:
        with self._tracker(taps) as tracker, self.cluster.running_query():
            executor = self._executor_for(plan, to_cache=to_cache)
            if executor:
                tracker.name = executor.query_name()
            with current_statement().running(tracker):
                return *execute(plan, executor, tracker, to_cache=to_cache), tracker

    @contextmanager
    def _tracker(self, taps: TapKind | None = None) -> Iterator[Tracker]:
        self._running.append(tracker := Tracker(taps))
        try:
            yield tracker
        finally:
            self._running.remove(tracker)


def _scans(plan: Plan) -> list[Scan]:
    """Raises an error if one has no rows to give."""
    scans = [node for stage in plan.stages for node in stage.root.walk() if isinstance(node, Scan)]
    for table in (scan.table for scan in scans if isinstance(scan.table, DeclaredTable)):
        raise SourceError(f'"{table.name}" is declared by its statistics and has no rows. Only EXPLAIN works on it.')
    return scans
