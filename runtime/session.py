"""Runs statements against one catalog, one set of settings and one cluster."""

from __future__ import annotations

import dataclasses
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from sqlmr import grammar
from sqlmr.compiler.algebra.relations import Aggregate, Limit, Query, Scan, Sort, Window
from sqlmr.compiler.algebra.scalars import Literal
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.binder.constants import from_python
from sqlmr.compiler.binder.statements import text_rows
from sqlmr.compiler.explain.actuals import Actual
from sqlmr.compiler.explain.render import render
from sqlmr.compiler.explain.report import Report, report, with_actuals
from sqlmr.compiler.pipeline import Compiled, bind_statement, compile_query, deep_recursion
from sqlmr.compiler.planner.stages import Plan
from sqlmr.compiler.settings import Resources, Settings
from sqlmr.compiler.statements import Analyze, Configure, Define, Drop, Explain, Statement, WriteTable
from sqlmr.compiler.statistics.analysis import analyze
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.errors import BindError, Error, SourceError
from sqlmr.runtime.answers import Rows
from sqlmr.runtime.catalog import Catalog
from sqlmr.runtime.deployment import Deployment
from sqlmr.runtime.driver import execute
from sqlmr.runtime.formats.table import BaseTable
from sqlmr.runtime.jobs import Executor
from sqlmr.runtime.local import LocalExecutor
from sqlmr.runtime.progress import StageProgress, Tracker

if TYPE_CHECKING:
    from sqlmr.runtime.cluster.executor import DaskExecutor

Parameters = Sequence[Any] | Mapping[str, Any] | None

# A plan that handles fewer bytes takes less time than a trip to the scheduler and back.
_TINY_WORK = 2_000_000
# A preview is for a query that would read more bytes than this.
_PREVIEWED_WORK = 50_000_000
_STATEMENT = ContextVar("statement", default="")


@dataclass(frozen=True)
class Answer:
    """Rows in the kernels' form."""

    names: tuple[str, ...]
    types: tuple[Type, ...]
    rows: Rows | None
    is_plan: bool = False


NO_ANSWER = Answer((), (), None)


class Session:
    def __init__(self, deployment: Deployment, dialect: str = "duckdb") -> None:
        self._dialect = dialect
        self.settings = Settings()
        self.catalog = Catalog(lambda query: self._rows_of(query).whole())
        self._deployment = deployment
        self._local = LocalExecutor(deployment.resources.memory)
        self._cluster: DaskExecutor | None = None
        self._lock = threading.RLock()
        self._starting = threading.Lock()
        self._running: list[Tracker] = []

    def run(self, text: str, parameters: Parameters = None) -> Iterator[Answer]:
        """Run a script's statements, one for each answer taken. None runs if any has a syntax error."""
        statements, values, source = self._parse(text, parameters)
        for statement in statements:
            _STATEMENT.set(statement.meta["text"])
            with _reporting(source):
                answer = self._execute(statement, values)
            yield answer

    def explain(self, text: str, parameters: Parameters, *, analyze: bool, verbose: bool) -> Report:
        """Explain a script's last query. The statements before it apply to a scratch copy of the session."""
        statements, values, source = self._parse(text, parameters)
        scratch = Session(Deployment("sync", None, self._deployment.resources.memory))
        scratch.settings, last = self.settings, None
        scratch.catalog.copy_from(self.catalog)
        with _reporting(source):
            for node in statements:
                statement = bind_statement(node, scratch.catalog, scratch.settings, values)
                _STATEMENT.set(node.meta["text"])
                is_last = node is statements[-1]
                if isinstance(statement, Query | Explain) or (is_last and isinstance(statement, WriteTable)):
                    last = statement if isinstance(statement, Query) else statement.query, scratch.settings
                elif not is_last:
                    scratch._apply(statement)
            if last is None:
                raise BindError("There is no query to explain.")
            return self._report(*last, analyze=analyze, verbose=verbose)

    def preview(self, text: str, rows: int) -> Answer | None:
        statements, values, source = self._parse(text, None)
        if len(statements) != 1 or not isinstance(statements[0], exp.Select | exp.SetOperation):
            return None
        _STATEMENT.set(statements[0].meta["text"])
        with _reporting(source):
            query = bind_statement(statements[0], self.catalog, self.settings, values)
            assert isinstance(query, Query)
            plan = self._compile(query, self.settings).plan
            holds = any(isinstance(node, Aggregate | Limit | Sort | Window) for node in plan.stages[-1].root.walk())
            if len(plan.stages) > 1 or holds or plan.stages[-1].size.bytes < _PREVIEWED_WORK:
                return None
            return self._apply(dataclasses.replace(query, plan=Limit(query.plan, rows)))

    def cluster(self) -> DaskExecutor | None:
        """Started on first need, since importing Dask alone takes most of a second."""
        with self._starting:
            if self._cluster and not self._cluster.is_connected:
                self._cluster.close()
                self._cluster = None
            if self._cluster is None and not self._deployment.is_sync:
                from sqlmr.runtime.cluster.start import start

                self._cluster = start(self._deployment)
            return self._cluster

    def interrupt(self) -> None:
        for tracker in list(self._running):
            tracker.stop.set()

    def progress(self) -> list[StageProgress]:
        return [stage for tracker in list(self._running) for stage in tracker.stages()]

    def close(self) -> None:
        self.interrupt()
        with self._starting:
            cluster, self._cluster = self._cluster, None
            self.catalog.clear()
        if cluster:
            cluster.close()

    def _parse(self, text: str, parameters: Parameters) -> tuple[list[exp.Expr], dict[str, Literal], str]:
        with _reporting(text):
            source = grammar.transpile(text, self._dialect)
        with _reporting(source):
            statements = grammar.parse(source)
            return statements, _literals(statements, parameters), source

    def _execute(self, node: exp.Expr, parameters: Mapping[str, Literal]) -> Answer:
        if isinstance(node, exp.Select | exp.SetOperation):
            return self._apply(bind_statement(node, self.catalog, self.settings, parameters))
        with self._lock:  # so that no change to a table is based on rows that another has replaced
            return self._apply(bind_statement(node, self.catalog, self.settings, parameters))

    def _apply(self, statement: Statement) -> Answer:
        match statement:
            case Query(_, columns, names):
                return Answer(names, tuple(column.type for column in columns), self._rows_of(statement))
            case Explain(query, runs, verbose, style):
                plan = render(self._report(query, self.settings, analyze=runs, verbose=verbose), style)
                return dataclasses.replace(self._apply(text_rows(("plan",), [(plan,)])), is_plan=True)
            case Analyze(tables, buckets, histogram):
                for table in tables:
                    statistics = analyze(self.catalog, table, buckets, histogram)
                    assert isinstance(table, BaseTable)
                    table.set_analysis(statistics)
            case WriteTable():
                self.catalog.write(statement)
            case Define(entry):
                self.catalog.put(entry)
            case Drop(name):
                self.catalog.drop(name)
            case Configure(settings):
                self.settings = settings
        return NO_ANSWER

    def _known_resources(self) -> Resources:
        return self._cluster.resources() if self._cluster else self._deployment.resources

    def _report(self, query: Query, settings: Settings, *, analyze: bool, verbose: bool) -> Report:
        if not analyze:
            compiled = compile_query(query, self.catalog, settings, settings.imagined(self._known_resources()))
            return report(compiled, verbose=verbose)
        compiled, actuals = self._compile(query, settings), dict[int, Actual]()
        self._executor_for(compiled.plan)  # so that starting the cluster is not timed
        started = time.perf_counter()
        compiled = dataclasses.replace(compiled, plan=self._execute_plan(compiled.plan, actuals)[1])
        seconds = time.perf_counter() - started
        return with_actuals(report(compiled, verbose=verbose), actuals, seconds)

    def _compile(self, query: Query, settings: Settings) -> Compiled:
        if self._deployment.is_remote:
            self.cluster()
        return compile_query(query, self.catalog, settings, self._known_resources(), to_run=True)

    def _executor_for(self, plan: Plan) -> Executor:
        for node in (node for stage in plan.stages for node in stage.root.walk()):
            if isinstance(node, Scan) and isinstance(node.table, DeclaredTable):
                raise SourceError(
                    f'"{node.table.name}" is declared by its statistics and has no rows. Only EXPLAIN works on it.'
                )
        return (None if _is_tiny(plan) else self.cluster()) or self._local

    def _rows_of(self, query: Query) -> Rows:
        plan = self._compile(query, self.settings).plan
        return self._execute_plan(plan)[0]

    def _execute_plan(self, plan: Plan, actuals: dict[int, Actual] | None = None) -> tuple[Rows, Plan]:
        self._running.append(tracker := Tracker(_STATEMENT.get()))
        try:
            return execute(plan, self._executor_for(plan), tracker, actuals)
        finally:
            self._running.remove(tracker)


def _is_tiny(plan: Plan) -> bool:
    return plan.work <= _TINY_WORK and all(stage.tasks == stage.partitions == 1 for stage in plan.stages)


def _literals(statements: list[exp.Expr], parameters: Parameters) -> dict[str, Literal]:
    if parameters is None:
        return {}
    if isinstance(parameters, str | bytes) or not isinstance(parameters, Sequence | Mapping):
        raise BindError(f"Parameters must be a list or a dict, not a {type(parameters).__name__}.")
    pairs = parameters.items() if isinstance(parameters, Mapping) else enumerate(parameters, 1)
    values = {str(name).lower(): from_python(value) for name, value in pairs}
    used = {node.name.lower() for statement in statements for node in statement.find_all(exp.Placeholder)}
    if not isinstance(parameters, Mapping) and values.keys() - used:
        raise BindError(f"{len(values)} parameters were given, but the SQL uses {len(used & values.keys())}.")
    return values


@contextmanager
def _reporting(text: str) -> Iterator[None]:
    try:
        with deep_recursion():
            yield
    except Error as error:
        error.point_into(text)
        raise
