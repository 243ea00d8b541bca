"""Runs statements against one catalog and one set of settings."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime as dt
import functools
import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sqlglot import exp

from sqlmr import grammar
from sqlmr.compiler.algebra.relations import Aggregate, Join, Limit, Query, Sort, Window
from sqlmr.compiler.algebra.scalars import Literal, Scalar
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.binder.constants import from_python
from sqlmr.compiler.binder.inserts import merged_inserts
from sqlmr.compiler.binder.inspection import text_rows
from sqlmr.compiler.explain.render import render
from sqlmr.compiler.explain.report import Report
from sqlmr.compiler.functions.session import clock, session_context
from sqlmr.compiler.pipeline import bind_statement, deep_recursion
from sqlmr.compiler.statements import (
    Begin,
    Cache,
    Configure,
    End,
    Explain,
    ExplainOptions,
    SetVariable,
    Several,
    Statement,
    Uncache,
    WithQuery,
)
from sqlmr.errors import BindError, DataError, Error, SourceError, TransactionError
from sqlmr.runtime.cluster.deployment import Deployment
from sqlmr.runtime.kernels.failures import translating_panics
from sqlmr.runtime.scheduler.statements import as_part_of, current_statement, doing
from sqlmr.runtime.session import changes
from sqlmr.runtime.session.cache import Cached
from sqlmr.runtime.session.catalog import Catalog, StatementCatalog
from sqlmr.runtime.session.cluster import SharedCluster
from sqlmr.runtime.session.editing import Editor
from sqlmr.runtime.session.engine import Engine
from sqlmr.runtime.session.results import Rows
from sqlmr.runtime.session.tracking import Tracking, work_after_a_query
from sqlmr.runtime.session.transaction import Transaction
from sqlmr.runtime.sources.deferred import with_true_columns
from sqlmr.runtime.sources.objects import is_url
from sqlmr.runtime.sources.segments import VersionedTable

Parameters = Sequence[Any] | Mapping[str, Any] | None

# A preview is for a query that would give more bytes than this.
_PREVIEWED_BYTES = 50_000_000


@dataclass(frozen=True)
class Answer:
    """Rows in the kernels' form. `written` is how many rows a statement wrote, changed or deleted, if that is known."""

    names: tuple[str, ...]
    types: tuple[Type, ...]
    rows: Rows | None
    is_plan: bool = False
    written: int = -1


NO_ANSWER = Answer((), (), None)


class Session:
    def __init__(
        self, cluster: SharedCluster, dialect: str = "duckdb", database: str | os.PathLike[str] | None = None
    ) -> None:
        self._dialect, self.database = (
            dialect,
            None if database is None else _anchored(os.fspath(database)),
        )
        self.engine = Engine(cluster, lambda: StatementCatalog(self.catalog))
        self.catalog = Catalog(self.engine, database)
        self.tracking = Tracking(cluster)
        self._lock = threading.RLock()
        self.has_uncommitted_change = False

    def sibling(self) -> Session:
        """A new session on the same cluster and database, with settings and temporary objects of its own."""
        return Session(self.engine.cluster, self._dialect, self.database)

    def run(self, text: str, parameters: Parameters = None) -> Iterator[Answer]:
        """Run a script's statements, one for each answer taken. None runs if any has a syntax error."""
        with self._failing_the_transaction(), self.tracking.parsing(text) as started:
            statements, values = self._parse(text, parameters)
        for node in statements:
            # One change at a time, so that none is based on rows that another has replaced.
            is_query = isinstance(node, exp.Select | exp.SetOperation | exp.Describe)
            is_sampled = isinstance(node, exp.Describe) and {"ANALYZE", "TRACE"}.isdisjoint(node.text("style").split())
            with (
                self.tracking.statement(node.meta["text"], text, started if node is statements[0] else None),
                contextlib.nullcontext() if is_query else self._lock,
                self._running(node, text, is_sampled) as seen,
            ):
                answer = with_true_columns(functools.partial(self._answer_to, node, values, seen))
            yield answer

    def _answer_to(self, node: exp.Expr, values: Mapping[str, Literal], seen: StatementCatalog) -> Answer:
        seen.forget_files()
        return self._carry_out(bind_statement(node, seen, self.engine.settings, values), seen)

    def _carry_out(self, statement: Statement, seen: StatementCatalog) -> Answer:
        """Apply a whole statement, and tell its tracker."""
        tracker = current_statement()
        tracker.carry_out(work_after_a_query(statement))
        answer = self._apply(statement, seen)
        if answer.written >= 0:
            tracker.rows, tracker.has_written = answer.written, True
        elif answer.rows and not answer.is_plan:
            tracker.rows = answer.rows.count
        return answer

    def run_many(self, text: str, parameters: Sequence[Parameters]) -> int:
        """Returns how many rows were written, or -1. Rows of constants are inserted by one statement."""
        with self._failing_the_transaction(), self.tracking.parsing(text) as started:
            parsed = [self._parse(text, each) for each in parameters]
        [first, *others] = parsed[0][0] if parsed and parsed[0][0] else [exp.Null()]
        is_listed = all(place.find_ancestor(exp.Values) for place in first.find_all(exp.Placeholder))
        if isinstance(first, exp.Insert) and not others and is_listed and len([*first.find_all(exp.Values)]) == 1:
            with (
                self.tracking.statement(first.meta["text"], text, started) as tracker,
                self._lock,
                self._running(first, text, False) as seen,
            ):
                inserts = [bind_statement(node, seen, self.engine.settings, values) for [node], values in parsed]
                if merged := merged_inserts(inserts):
                    return self._carry_out(merged, seen).written
                tracker.withdraw()
        counts = [answer.written for each in parameters for answer in self.run(text, each)]
        return -1 if -1 in counts else sum(counts)

    @property
    def in_transaction(self) -> bool:
        return self.catalog.transaction is not None

    def begin(self) -> None:
        with self.tracking.statement("BEGIN"):
            self._begin(is_read_only=False)

    def end(self, *, commits: bool) -> None:
        with self.tracking.statement("COMMIT" if commits else "ROLLBACK") as tracker:
            tracker.carry_out(work_after_a_query(End(commits)))
            self._end(commits=commits)

    def _begin(self, *, is_read_only: bool) -> None:
        with self._lock:
            if self.catalog.transaction:
                raise TransactionError("A transaction is open already. End it with COMMIT or ROLLBACK.")
            self.catalog.transaction = Transaction(self.catalog, is_explicit=True, is_read_only=is_read_only)
            self.has_uncommitted_change = False

    def _end(self, *, commits: bool) -> None:
        """COMMIT or ROLLBACK. The transaction is over even if this raises an error."""
        with self._lock, _reporting(""):
            transaction, self.catalog.transaction = self.catalog.transaction, None
            if transaction is None:
                raise TransactionError(f"There is no transaction to {'commit' if commits else 'roll back'}.")
            if commits and not transaction.failure:
                self._commit(transaction)
                return
            transaction.rollback()
            if commits:
                raise TransactionError(
                    f"The transaction was rolled back, since a statement failed: {transaction.failure}"
                )

    def _commit(self, transaction: Transaction) -> None:
        def check_keys(table: VersionedTable, theirs: Sequence[str]) -> None:
            with StatementCatalog(self.catalog) as seen:
                Editor(self.engine, seen).check_keys(table, table.schema.keys, table.of_sources(theirs))

        with doing("committing"):
            transaction.commit(check_keys)

    def explain(self, text: str, parameters: Parameters, options: ExplainOptions) -> Report:
        """Explain a script's last query. The statements before it apply to a scratch copy of the session."""
        with self.tracking.statement(f"EXPLAIN{' ANALYZE' * options.analyze}{' TRACE' * options.trace} {text}", text):
            return with_true_columns(lambda: self._explain(text, parameters, options))

    def _explain(self, text: str, parameters: Parameters, options: ExplainOptions) -> Report:
        statements, values = self._parse(text, parameters)
        memory = self.engine.cluster.deployment.resources.memory
        scratch, last = Session(SharedCluster(Deployment("sync", None, memory))), None
        scratch.engine.settings = self.engine.settings
        scratch.catalog.copy_from(self.catalog)
        for node in statements:
            is_last, is_query = node is statements[-1], isinstance(node, exp.Select | exp.SetOperation | exp.Describe)
            with scratch._statement(node, text, (is_last or is_query) and not options.reads_rows) as seen:
                statement = bind_statement(node, seen, scratch.engine.settings, values)
                if isinstance(statement, Query | Explain) or (is_last and isinstance(statement, WithQuery)):
                    last = statement if isinstance(statement, Query) else statement.query, scratch.engine.settings
                elif isinstance(statement, Configure | SetVariable):
                    scratch._apply(statement, seen)
                elif statement and not is_last:
                    scratch._pretend(statement, seen)
        if last is None:
            raise BindError("There is no query to explain.")
        current_statement().carry_out(work_after_a_query(last[0]))
        with self._statement(statements[-1], text, True), session_context(last[1]):
            return self.engine.report(*last, options)

    def _pretend(self, statement: Statement, seen: StatementCatalog) -> None:
        if isinstance(statement, Several):
            for step in filter(None, statement.steps):
                self._pretend(step, seen)
        elif isinstance(statement, Configure):
            self._apply(statement, seen)
        elif not isinstance(statement, Begin):
            changes.pretend(statement, self.catalog, seen)

    def preview(self, text: str, rows: int) -> Answer | None:
        with self._failing_the_transaction(), self.tracking.parsing(text) as started:
            statements, values = self._parse(text, None)
        has_failed = self.catalog.transaction and self.catalog.transaction.failure
        if has_failed or len(statements) != 1 or not isinstance(statements[0], exp.Select | exp.SetOperation):
            return None
        if statements[0].find(exp.Pivot, exp.Describe, exp.TableSample):
            return None
        with self.tracking.statement(statements[0].meta["text"], text, started) as tracker:
            if (answer := self._first_rows(statements[0], text, values, rows)) is None:
                tracker.withdraw()
        return answer

    def _first_rows(self, node: exp.Expr, text: str, values: Mapping[str, Literal], rows: int) -> Answer | None:
        # What a sample cannot read or bind, the whole file may settle.
        with contextlib.suppress(BindError, DataError, SourceError), self._statement(node, text, True) as seen:
            query = bind_statement(node, seen, self.engine.settings, values)
            assert isinstance(query, Query)
            [*earlier, stage] = self.engine.compile(query).plan.stages
            holds = any(isinstance(node, Aggregate | Join | Limit | Sort | Window) for node in stage.root.walk())
            if not earlier and not holds and stage.size.bytes >= _PREVIEWED_BYTES:
                answer = self._carry_out(dataclasses.replace(query, plan=Limit(query.plan, rows)), seen)
                return answer if answer.rows and answer.rows.count == rows else None
        return None

    def schema(self) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        with StatementCatalog(self.catalog) as seen:
            names = list(seen.names())
        for name in names:
            [node], found[name] = grammar.parse('FROM main."{}"'.format(name.replace('"', '""'))), {}
            with contextlib.suppress(Error), self._statement(node, "", True) as seen:
                query = bind_statement(node, seen, self.engine.settings, {})
                assert isinstance(query, Query)
                found[name] = {name: str(column.type) for name, column in zip(query.names, query.columns, strict=True)}
        return found

    def close(self) -> None:
        self.engine.interrupt()
        self.catalog.close()
        self.engine.close()

    def _parse(self, text: str, parameters: Parameters) -> tuple[list[exp.Expr], dict[str, Literal]]:
        with _reporting(text):
            statements = grammar.parse(text, self._dialect, _texts_of(self.catalog.variables, parameters))
            return statements, _literals(statements, parameters)

    @contextmanager
    def _running(self, node: exp.Expr, text: str, is_sampled: bool) -> Iterator[StatementCatalog]:
        """Around a statement that takes effect: at once, or with the transaction that is open."""
        transaction = self.catalog.transaction
        if transaction and transaction.failure and not isinstance(node, exp.Commit | exp.Rollback):
            raise TransactionError(
                f"The transaction has failed, and waits for ROLLBACK. The cause: {transaction.failure}"
            )
        with self._failing_the_transaction(), self._statement(node, text, is_sampled) as seen:
            yield seen
            if transaction is None:
                self._commit(seen.transaction)
                self.has_uncommitted_change |= seen.transaction.has_changed

    @contextmanager
    def _failing_the_transaction(self) -> Iterator[None]:
        """After any error, the statements before it must not be committed by a script that goes on."""
        try:
            yield
        except BaseException as error:
            if transaction := self.catalog.transaction:
                transaction.failure = transaction.failure or str(error).partition("\n")[0] or type(error).__name__
            raise

    @contextmanager
    def _statement(self, node: exp.Expr, text: str, is_sampled: bool) -> Iterator[StatementCatalog]:
        with (
            _reporting(text),
            session_context(self.engine.settings, clock()),
            StatementCatalog(self.catalog, sampled=is_sampled) as seen,
        ):
            try:
                yield seen
            except (BindError, DataError) as error:
                error.args = (" ".join([error.args[0], *_remarks_on(error, node, seen)]),)
                raise

    def _apply(self, statement: Statement, seen: StatementCatalog) -> Answer:
        match statement:
            case None:
                pass
            case Query():
                seen.transaction.note_reads(statement)
                return self._answer(statement, self.engine.rows(statement))
            case Explain(query, options, style):
                plan = render(self.engine.report(query, self.engine.settings, options), style)
                with as_part_of(None):  # the query that makes a row of the text is of no interest
                    return dataclasses.replace(self._apply(text_rows(("plan",), [(plan,)]), seen), is_plan=True)
            case Configure(settings):
                self.engine.settings = settings
            case Several(steps):
                for step in steps:
                    self._apply(step, seen)
            case Begin(is_read_only):
                self._begin(is_read_only=is_read_only)
            case End(commits):
                self._end(commits=commits)
            case SetVariable():
                self.catalog.set_variable(statement)
            case Cache():
                self._cache(statement)
            case Uncache(name):
                self.catalog.cached.pop(name.lower(), None)
            case _:
                written, report, computed, is_change = changes.apply(statement, self.catalog, seen)
                seen.transaction.has_changed |= is_change
                answer = self._answer(report, computed or self.engine.rows(report)) if report else NO_ANSWER
                return dataclasses.replace(answer, written=written)
        return NO_ANSWER

    def _answer(self, query: Query, rows: Rows) -> Answer:
        return Answer(query.names, tuple(c.type.in_zone(self.engine.settings.timezone) for c in query.columns), rows)

    def _cache(self, statement: Cache) -> None:
        cached = Cached(statement.name, statement.keys, self.engine.cache, lambda: self.engine.settings)
        trial = Catalog(self.engine)
        trial.copy_from(self.catalog)
        for catalog in (trial, self.catalog):  # the view is defined only once its rows are known to be good
            if statement.view:
                catalog.put(statement.view, temporary=True)
            with StatementCatalog(catalog) as seen:
                cached.table(seen, may_compute=True)
        self.catalog.cached[statement.name.lower()] = cached


def _anchored(database: str) -> str:
    """It names the same folder after the working folder has changed."""
    return database if is_url(database) else os.path.abspath(os.path.expanduser(database))


def _remarks_on(error: Error, node: exp.Expr, seen: StatementCatalog) -> list[str]:
    """Why the columns that the statement names are text, if the error may come from that."""
    named = {f'"{column.name.lower()}"' for column in node.find_all(exp.Column)}
    if not re.search("VARCHAR|Cannot convert", str(error)):
        return []
    return [remark for remark in seen.remarks if any(name in remark.lower() for name in named)][:2]


def _texts_of(variables: Mapping[str, Scalar], parameters: Parameters) -> dict[str, str]:
    """What `${name}` stands for, in the dialects that have it."""
    values = {name: value.value for name, value in variables.items() if isinstance(value, Literal)}
    values |= (
        {str(name).lower(): value for name, value in parameters.items()} if isinstance(parameters, Mapping) else {}
    )
    return {
        name: str(value) for name, value in values.items() if isinstance(value, str | int | float | Decimal | dt.date)
    }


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
        with deep_recursion(), translating_panics():
            yield
    except Error as error:
        error.point_into(text)
        raise
