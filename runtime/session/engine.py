"""Compiles bound queries and runs them: in the client if they are tiny, and else on the connection's cluster."""

from __future__ import annotations

import dataclasses
import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from sqlmr.compiler.algebra.relations import Query, Scan
from sqlmr.compiler.catalog import Catalog
from sqlmr.compiler.explain.actuals import Actual
from sqlmr.compiler.explain.report import Report, report, with_actuals
from sqlmr.compiler.pipeline import Compiled, compile_query
from sqlmr.compiler.planner.stages import Plan
from sqlmr.compiler.settings import Resources, Settings
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.errors import SourceError
from sqlmr.runtime.cluster.deployment import Deployment
from sqlmr.runtime.execution.threads import overlapped
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.scheduler.driver import execute, keep
from sqlmr.runtime.scheduler.jobs import Executor, Job
from sqlmr.runtime.scheduler.local import LocalExecutor
from sqlmr.runtime.scheduler.progress import StageProgress, Tracker
from sqlmr.runtime.session.answers import Kept, Rows
from sqlmr.runtime.session.cache import CachedTable

if TYPE_CHECKING:
    from sqlmr.runtime.cluster.executor import DaskExecutor

# The text of the statement that this thread is running.
STATEMENT = ContextVar("statement", default="")

# A plan that handles fewer bytes takes less time than a trip to the scheduler and back.
_TINY_WORK = 8_000_000
_CALLS_A_JOB = 8


class Engine:
    def __init__(self, deployment: Deployment, catalog: Callable[[], Catalog]) -> None:
        self.deployment, self._catalog = deployment, catalog
        self.settings = Settings()
        self._local = LocalExecutor(deployment.resources.memory)
        self._cluster: DaskExecutor | None = None
        self._starting = threading.Lock()
        self._running: list[Tracker] = []

    def cluster(self) -> DaskExecutor | None:
        """Started on first need, since importing Dask alone takes most of a second."""
        with self._starting:
            if self._cluster and not self._cluster.is_connected:
                self._cluster.close()
                self._cluster = None
            if self._cluster is None and not self.deployment.is_sync:
                from sqlmr.runtime.cluster.start import start

                self._cluster = start(self.deployment)
            return self._cluster

    def compile(self, query: Query, settings: Settings | None = None) -> Compiled:
        if self.deployment.is_remote:
            self.cluster()
        return compile_query(query, self._catalog(), settings or self.settings, self._known_resources(), to_run=True)

    def rows(self, query: Query) -> Rows:
        return self._run(self.compile(query).plan)[0]

    def written(self, query: Query) -> list[dict[str, Any]]:
        return list(map(json.loads, self.rows(query).whole().to_series()))

    def keep(self, query: Query) -> tuple[Kept, Plan]:
        plan = self.compile(query).plan
        _scans(plan)
        with self._tracker() as tracker:
            return keep(plan, self.cluster() or self._local, tracker)

    def each(self, calls: Sequence[Callable[[], Any]]) -> list[Any]:
        executor, name = self.cluster() or self._local, f"survey_files-{uuid.uuid4().hex}"
        jobs = [Job((name, n), _call_all, (calls[n : n + _CALLS_A_JOB],)) for n in range(0, len(calls), _CALLS_A_JOB)]
        with self._tracker() as tracker:
            handles = executor.submit(jobs, [job.key for job in jobs], {}, tracker.stop)
            try:
                return [each for own in executor.results(list(handles.values()), tracker.stop) for each in own]
            finally:
                executor.release(handles.values())

    def report(self, query: Query, settings: Settings, *, analyze: bool, verbose: bool) -> Report:
        if not analyze:
            compiled = compile_query(query, self._catalog(), settings, settings.imagined(self._known_resources()))
            return report(compiled, verbose=verbose)
        compiled, actuals = self.compile(query, settings), dict[int, Actual]()
        self._executor_for(compiled.plan)  # so that starting the cluster is not timed
        started = time.perf_counter()
        compiled = dataclasses.replace(compiled, plan=self._run(compiled.plan, actuals)[1])
        seconds = time.perf_counter() - started
        return with_actuals(report(compiled, verbose=verbose), actuals, seconds)

    def interrupt(self) -> None:
        for tracker in list(self._running):
            tracker.stop.set()

    def progress(self) -> list[StageProgress]:
        return [stage for tracker in list(self._running) for stage in tracker.stages()]

    def close(self) -> None:
        with self._starting:
            cluster, self._cluster = self._cluster, None
        if cluster:
            cluster.close()

    def _known_resources(self) -> Resources:
        return self._cluster.resources() if self._cluster else self.deployment.resources

    def _executor_for(self, plan: Plan) -> Executor:
        is_tiny = plan.work <= _TINY_WORK and all(stage.tasks == stage.partitions == 1 for stage in plan.stages)
        reads_cache = any(isinstance(scan.table, CachedTable) for scan in _scans(plan))
        return (None if is_tiny and not reads_cache else self.cluster()) or self._local

    def _run(self, plan: Plan, actuals: dict[int, Actual] | None = None) -> tuple[Rows, Plan]:
        with self._tracker() as tracker:
            executor = self._executor_for(plan)
            if self._cluster and executor is self._local:
                self._cluster.show(tracker)
            return execute(plan, executor, tracker, actuals)

    @contextmanager
    def _tracker(self) -> Iterator[Tracker]:
        self._running.append(tracker := Tracker(STATEMENT.get()))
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


def _call_all(calls: Sequence[Callable[[], Any]]) -> list[Any]:
    with translating_errors():
        return list(overlapped(calls))
