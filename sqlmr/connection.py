"""The Python API's entry point."""

import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from sqlmr.compiler.functions.user import UserFunction
from sqlmr.compiler.settings import parse_size
from sqlmr.compiler.statements import ExplainOptions
from sqlmr.cursor import Cursor
from sqlmr.errors import InterfaceError, UnsupportedError
from sqlmr.functions import Kind, described
from sqlmr.grammar import DIALECTS
from sqlmr.result import Explanation, Result
from sqlmr.runtime.cluster.deployment import Deployment, WorkerStatus
from sqlmr.runtime.scheduler.progress import StageProgress
from sqlmr.runtime.scheduler.statements import StatementProgress
from sqlmr.runtime.session.cluster import SharedCluster
from sqlmr.runtime.session.session import NO_ANSWER, Parameters, Session


def connect(
    database: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    workers: int | None = None,
    memory_limit: int | str | None = None,
    dialect: str = "duckdb",
) -> "Connection":
    """Open a connection. No cluster starts until a query needs one.

    `database` is a folder for stored tables; with None, tables last until the connection closes.
    `scheduler` is None for a cluster inside this process, an address or a `distributed.Client` for your own
    cluster, or "sync" for none. `workers` starts that many local worker processes. `memory_limit` is per worker.
    """
    if not isinstance(database, str | os.PathLike | None):
        raise InterfaceError(f"The database must be the path of a folder, not {database!r}.")
    if workers is not None and (isinstance(workers, bool) or not isinstance(workers, int) or workers < 1):
        raise InterfaceError(f"The number of workers must be 1 or more, not {workers!r}.")
    if workers is not None and scheduler is not None:
        raise InterfaceError("Give a scheduler or a number of workers, not both.")
    try:
        limit = None if memory_limit is None else parse_size(memory_limit)
    except ValueError:
        limit = 0
    if limit == 0:
        raise InterfaceError(f"The memory limit must be a size such as '2GB', not {memory_limit!r}.")
    if dialect not in DIALECTS:
        raise InterfaceError(f"The dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}.")
    return Connection(Session(SharedCluster(Deployment(scheduler, workers, limit)), dialect, database))


class Connection:
    """Tables, settings and a cluster. Make one with `connect`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._close = weakref.finalize(self, session.close)

    def register(self, name: str, source: Any, format: str | None = None, **options: Any) -> None:
        """Name a file, folder, glob or URL, or a list of them; or a Dask, Polars, pandas or Arrow table.

        `format` is for files whose names do not say it, and the options are those of its reader, such as `delim`.
        """
        if not isinstance(name, str) or not name:
            raise InterfaceError(f"A table's name must be text, not {name!r}.")
        self._open().catalog.register(name, source, format, options)

    def unregister(self, name: str) -> None:
        """Forget a registered table, and free what was held for it. Its files stay."""
        self._open().catalog.unregister(name)

    def register_folder(self, folder: str | os.PathLike[str]) -> None:
        """Make a table of each data file and each sub-folder in a folder."""
        self._open().catalog.register_folder(folder)

    def create_function(
        self,
        name: str,
        function: Callable[..., Any],
        parameters: Sequence[Kind] | None = None,
        return_type: Kind | None = None,
        *,
        batch: bool = False,
        nulls: bool = False,
        volatile: bool = False,
    ) -> None:
        """A scalar function. It is called for each row, or with `batch` on a Polars series for each argument.

        A row with a NULL argument gives NULL, unless the function takes `nulls`. One that is `volatile` may give
        another value each time, so its calls are never folded, copied or moved.
        """
        manner = {"by_batch": batch, "sees_nulls": nulls, "is_volatile": volatile}
        self._define(described(name, "scalar", [function], parameters, return_type, **manner))

    def create_aggregate(
        self,
        name: str,
        map: Callable[..., Any],
        combine: Callable[[Any, Any], Any],
        reduce: Callable[[Any], Any],
        parameters: Sequence[Kind] | None = None,
        return_type: Kind | None = None,
    ) -> None:
        """An aggregate. `map` makes a state of some of a group's rows, given as a Polars series for each argument.

        `combine` makes one state of two, and `reduce` the result of the last. Rows with a NULL are left out.
        """
        self._define(described(name, "aggregate", [map, combine, reduce], parameters, return_type))

    def create_table_function(
        self,
        name: str,
        function: Callable[..., Iterable[Any]],
        columns: Mapping[str, Kind],
        parameters: Sequence[Kind] | None = None,
    ) -> None:
        """A function for FROM that makes any number of rows of one: tuples, dicts or, for one column, bare values."""
        self._define(described(name, "table", [function], parameters, columns))

    def remove_function(self, name: str) -> None:
        if self._open().catalog.functions.pop(name.lower(), None) is None:
            raise InterfaceError(f'This connection has made no function "{name}".')

    def _define(self, function: UserFunction) -> None:
        self._open().catalog.functions[function.name] = function

    def session(self) -> "Connection":
        """Another connection to the same cluster and database, which starts nothing of its own.

        It has its own settings, registered and temporary tables, functions and `interrupt`.
        """
        return Connection(self._open().sibling())

    def cursor(self) -> Cursor:
        return Cursor(self, self._open())

    def execute(self, text: str, parameters: Parameters = None) -> Cursor:
        return self.cursor().execute(text, parameters)

    def executemany(self, text: str, parameters: Iterable[Parameters]) -> Cursor:
        return self.cursor().executemany(text, parameters)

    def begin(self) -> None:
        """Open a transaction, as BEGIN does. Outside one, each statement takes effect at once."""
        self._open().begin()

    @property
    def in_transaction(self) -> bool:
        return self._open().in_transaction

    def commit(self) -> None:
        """Commit the open transaction. With none, accept the changes so far, which have taken effect already."""
        if self.in_transaction:
            self._session.end(commits=True)
        self._session.has_uncommitted_change = False

    def rollback(self) -> None:
        """Undo the open transaction.

        With none, nothing can be undone, so it is an error if anything has changed since the last `commit`.
        A statement that fails has changed nothing, so it alone gives no reason to raise.
        """
        if self.in_transaction:
            self._session.end(commits=False)
        elif self._session.has_uncommitted_change:
            # Callers such as pandas roll back while they handle an error, and this one then takes its place.
            handled = f"\nThe error that led to the rollback: {sys.exception()}" if sys.exception() else ""
            raise UnsupportedError(
                "Cannot roll back: without begin() or BEGIN each statement takes effect at once, "
                f"so the changes since the last commit() stay.{handled}"
            )

    def set(self, name: str, value: object) -> None:
        """Change a setting, as SET does."""
        engine = self._open().engine
        engine.settings = engine.settings.set(name, value)

    def sql(self, text: str, parameters: Parameters = None) -> Result:
        """Run one or more statements, and return the result of the last."""
        result = Result(NO_ANSWER)
        for result in self.script(text, parameters):  # noqa: B007
            pass
        return result

    def script(self, text: str, parameters: Parameters = None) -> Iterator[Result]:
        """The result of each statement. A statement runs when its result is asked for."""
        return map(Result, self._open().run(_checked(text), parameters))

    def explain(
        self,
        text: str,
        parameters: Parameters = None,
        *,
        analyze: bool = False,
        verbose: bool = False,
        trace: bool = False,
    ) -> Explanation:
        """Compile the last query of the text, changing nothing.

        `analyze` also runs it, and measures each stage. `verbose` adds the algebra after each rule.
        `trace` instead runs its stages on a few rows, and shows those.
        """
        return Explanation(self._open().explain(_checked(text), parameters, ExplainOptions(analyze, verbose, trace)))

    def preview(self, text: str, rows: int) -> Result | None:
        """The first rows of a query that would give very many, without running all of it.

        None, with nothing run, for any other text. The types of a text file's columns may come from a sample.
        """
        answer = self._open().preview(_checked(text), rows)
        return Result(answer) if answer else None

    def schema(self) -> dict[str, dict[str, str]]:
        """Each table and view, with its columns and their types. It reads no file through, so it is quick."""
        return self._open().schema()

    def progress(self) -> list[StageProgress]:
        """From another thread: the stages that this connection's running queries have started."""
        return self._session.engine.progress()

    def statement_progress(self) -> list[StatementProgress]:
        """From another thread: how far each of this connection's running statements has come, and the time left."""
        return self._session.tracking.progress()

    @property
    def dashboard_url(self) -> str | None:
        """The address of the dashboard's SQL page; None with `scheduler="sync"`. Asking starts the cluster."""
        return self._open().engine.cluster.dashboard_url()

    def dask_client(self) -> Any:
        """A `distributed.Client` for the cluster, which is Dask's default until the connection closes."""
        if (executor := self._open().engine.cluster.executor()) is None:
            raise InterfaceError('With scheduler="sync" there is no cluster.')
        return executor.default_client()

    def workers(self) -> list[WorkerStatus]:
        """Empty with `scheduler="sync"`. Asking starts the cluster."""
        executor = self._open().engine.cluster.executor()
        return executor.workers() if executor else []

    def interrupt(self) -> None:
        """From another thread: make this connection's running queries raise `Interrupted`."""
        self._session.engine.interrupt()

    def close(self) -> None:
        """Free everything that the connection started."""
        self._close()

    @property
    def database(self) -> str | None:
        """The folder of its stored tables, if it has one."""
        return self._session.database

    @property
    def is_closed(self) -> bool:
        return not self._close.alive

    def _open(self) -> Session:
        if self.is_closed:
            raise InterfaceError("The connection is closed.")
        return self._session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _checked(text: str) -> str:
    if not isinstance(text, str):
        raise InterfaceError(f"SQL must be text, not a {type(text).__name__}.")
    return text
