"""The Python API's entry point."""

import weakref
from collections.abc import Iterator
from typing import Any, Self

from sqlmr.compiler.settings import parse_size
from sqlmr.errors import Error, UnsupportedError
from sqlmr.grammar import DIALECTS
from sqlmr.result import Explanation, Result
from sqlmr.runtime.deployment import Deployment
from sqlmr.runtime.progress import StageProgress
from sqlmr.runtime.session import NO_ANSWER, Parameters, Session


def connect(
    database: str | None = None,
    scheduler: Any = None,
    workers: int | None = None,
    memory_limit: int | str | None = None,
    dialect: str = "duckdb",
) -> "Connection":
    """Open a connection. No cluster starts until a query needs one.

    `scheduler` is None for a cluster inside this process, an address or a `distributed.Client` for your own
    cluster, or "sync" for none. `workers` starts that many local worker processes. `memory_limit` is per worker.
    """
    if database is not None:
        raise UnsupportedError("Stored tables are not supported: leave `database` out.")
    if workers is not None and (isinstance(workers, bool) or not isinstance(workers, int) or workers < 1):
        raise Error(f"The number of workers must be 1 or more, not {workers!r}.")
    if workers is not None and scheduler is not None:
        raise Error("Give a scheduler or a number of workers, not both.")
    try:
        limit = None if memory_limit is None else parse_size(memory_limit)
    except ValueError:
        limit = 0
    if limit == 0:
        raise Error(f"The memory limit must be a size such as '2GB', not {memory_limit!r}.")
    if dialect not in DIALECTS:
        raise Error(f"The dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}.")
    return Connection(Session(Deployment(scheduler, workers, limit), dialect))


class Connection:
    """Tables, settings and a cluster. Make one with `connect`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._close = weakref.finalize(self, session.close)

    def register(self, name: str, source: Any) -> None:
        """Name a Parquet file, folder or glob, or a Polars, pandas or Arrow table."""
        if not isinstance(name, str) or not name:
            raise Error(f"A table's name must be text, not {name!r}.")
        self._open().catalog.register(name, source)

    def set(self, name: str, value: object) -> None:
        """Change a setting, as SET does."""
        self._open().settings = self._open().settings.set(name, value)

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
        self, text: str, parameters: Parameters = None, *, analyze: bool = False, verbose: bool = False
    ) -> Explanation:
        """Compile the last query of the text, changing nothing.

        `analyze` also runs it, and measures each stage. `verbose` adds the algebra after each rule.
        """
        return Explanation(self._open().explain(_checked(text), parameters, analyze=analyze, verbose=verbose))

    def preview(self, text: str, rows: int) -> Result | None:
        """The first rows of a query that would give very many, without running all of it.

        None, with nothing run, for any other text. The types of a text file's columns may come from a sample.
        """
        answer = self._open().preview(_checked(text), rows)
        return Result(answer) if answer else None

    def schema(self) -> dict[str, dict[str, str]]:
        """Each table and view, with its columns and their types. It reads no file through, so it is quick."""
        return {
            name: {row[0]: row[1] for row in self.sql(f"DESCRIBE {quoted(name)}").fetchall()}
            for name in self._open().catalog.names()
        }

    def progress(self) -> list[StageProgress]:
        """From another thread: the stages that this connection's running queries have started."""
        return self._session.progress()

    @property
    def dashboard_url(self) -> str | None:
        """The Dask dashboard's address; None with `scheduler="sync"`. Asking starts the cluster."""
        cluster = self._open().cluster()
        return cluster.dashboard_url() if cluster else None

    def interrupt(self) -> None:
        """From another thread: make this connection's running queries raise `Interrupted`."""
        self._session.interrupt()

    def close(self) -> None:
        """Free everything that the connection started."""
        self._close()

    def _open(self) -> Session:
        if not self._close.alive:
            raise Error("The connection is closed.")
        return self._session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _checked(text: str) -> str:
    if not isinstance(text, str):
        raise Error(f"SQL must be text, not a {type(text).__name__}.")
    return text
