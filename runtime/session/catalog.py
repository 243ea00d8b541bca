"""The tables, views, functions and definitions of a connection. Its own hide stored ones of the same name."""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import polars as pl

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.catalog import Definition, IndexInfo, View
from sqlmr.compiler.functions import session
from sqlmr.compiler.functions.user import UserFunction
from sqlmr.compiler.settings import Resources, Settings
from sqlmr.compiler.statements import SetVariable
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.errors import BindError, Error, InterfaceError, did_you_mean
from sqlmr.runtime.kernels.calendars import require_near, within_calendar
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.expressions import with_values
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.kernels.literals import values_of
from sqlmr.runtime.scheduler.statements import doing
from sqlmr.runtime.session.transaction import Transaction
from sqlmr.runtime.sources.files import absolute
from sqlmr.runtime.sources.formats import Source, format_named, tables_in
from sqlmr.runtime.sources.listing import Hosts
from sqlmr.runtime.sources.table import BaseTable
from sqlmr.runtime.sources.text.parts import TextTable
from sqlmr.runtime.storage.database import Database

if TYPE_CHECKING:
    from sqlmr.runtime.session.cache import Cached
    from sqlmr.runtime.session.results import Rows

Entry = Source | BaseTable | View | DeclaredTable
Found = BaseTable | DeclaredTable | View

# So many quoted paths keep what has been learnt about their files.
_REMEMBERED_PATHS = 64


class Engine(Protocol):
    """What runs things for the catalog."""

    settings: Settings

    def resources(self) -> Resources: ...

    def rows(self, query: Query) -> Rows: ...

    def written(self, query: Query) -> list[dict[str, Any]]:
        """Run a query that has a destination."""

    @property
    def is_remote(self) -> bool:
        """Whether the cluster is the user's own, whose workers may see other files than the client."""

    @property
    def table_bytes(self) -> float:
        """The RAM for the session's own tables."""

    def hosts(self) -> Hosts:
        """Where the workers are now."""

    def table_of(self, name: str, data: Any) -> BaseTable:
        """For a frame, a dataset or a stream."""


class Saved(NamedTuple):
    """What the connection itself held at one moment."""

    entries: dict[str, Entry]
    temporary: set[str]
    definitions: dict[tuple[str, str], Definition]
    cached: dict[str, Cached]


class Catalog:
    """`temporary` has the names among its `entries` that were registered, or made with TEMP.

    It has a `transaction` between BEGIN and its end.
    """

    def __init__(self, engine: Engine, database: str | os.PathLike[str] | None = None) -> None:
        self.engine = engine
        self.entries: dict[str, Entry] = {}
        self.temporary: set[str] = set()
        self.transaction: Transaction | None = None
        self.functions: dict[str, UserFunction] = {}
        self.definitions: dict[tuple[str, str], Definition] = {}
        self.variables: dict[str, Scalar] = {}
        self.cached: dict[str, Cached] = {}
        self.stored = None if database is None else Database(database, engine.written)
        self.source_at = functools.lru_cache(_REMEMBERED_PATHS)(_Request.source)
        self._registered: weakref.WeakSet[Entry] = weakref.WeakSet()
        self._scratch: Database | None = None
        self._owned = contextlib.ExitStack()

    @property
    def databases(self) -> list[Database]:
        return [database for database in (self._scratch, self.stored) if database]

    def scratch(self) -> Database:
        """For the indexes and materialized views that last until the connection closes."""
        if self._scratch is None:
            folder = self._owned.enter_context(tempfile.TemporaryDirectory(prefix="sqlmr-", ignore_cleanup_errors=True))
            self._scratch = Database(folder, self.engine.written)
        return self._scratch

    def register(self, name: str, source: Any, format: str | None, options: Mapping[str, Any]) -> None:
        paths = source if isinstance(source, list) and source else [source]
        if all(isinstance(path, str | os.PathLike) for path in paths):
            files = Source(name, list(map(absolute, paths)), format and format_named(format), options)
            files.table(self.engine.hosts(), sampled=True)
            self._register(files)
        elif format or options:
            raise BindError("A format and options are for files, not for a frame.")
        else:
            self._register(self.engine.table_of(name, source))

    def register_folder(self, folder: str | os.PathLike[str]) -> None:
        """No file is opened yet, so one that is broken spoils only the queries that read it."""
        for name, path in tables_in(absolute(folder), self.engine.hosts()).items():
            self._register(Source(name, [path], None, {}))

    def _register(self, entry: Source | BaseTable) -> None:
        self.put(entry, temporary=True)
        self._registered.add(entry)

    def is_registered(self, name: str) -> bool:
        entry = self.entries.get(name.lower())
        return isinstance(entry, Source | BaseTable) and entry in self._registered

    def unregister(self, name: str) -> None:
        """What SQL has made or changed holds rows that are nowhere else, so only DROP removes it."""
        entry = self.entries.get(name.lower())
        if entry is None or not self.is_registered(name):
            known = [each.name for each in self.entries.values() if self.is_registered(each.name)]
            hint = " SQL has made or changed it, so use DROP." if entry else did_you_mean(name, known)
            raise InterfaceError(f'"{name}" is not a registered table.{hint}')
        self.remove(name)

    def put(self, entry: Entry, *, temporary: bool) -> None:
        """What replaces a temporary one is temporary too."""
        self.entries[entry.name.lower()] = entry
        if temporary:
            self.temporary.add(entry.name.lower())

    def remove(self, name: str) -> bool:
        """Forget all that the connection holds under a name. Returns whether that was temporary."""
        was_temporary = (key := name.lower()) in self.temporary
        self.entries.pop(key, None)
        self.cached.pop(key, None)
        self.temporary.discard(key)
        return was_temporary

    def saved(self) -> Saved:
        return Saved(dict(self.entries), set(self.temporary), dict(self.definitions), dict(self.cached))

    def restore(self, saved: Saved) -> None:
        self.entries, self.temporary, self.definitions, self.cached = saved

    def set_variable(self, statement: SetVariable) -> None:
        if statement.value is None:
            self.variables.pop(statement.name.lower(), None)
        else:
            self.variables[statement.name.lower()] = statement.value

    def copy_from(self, other: Catalog) -> None:
        """Become a copy to try statements on. It shares the other's databases, which it must not change."""
        self.restore(other.saved())
        self.functions, self.variables = other.functions, dict(other.variables)
        self.stored, self._scratch, self.source_at = other.stored, other._scratch, other.source_at
        self.transaction = other.transaction and other.transaction.lent_to(self)
        if other.engine.is_remote:
            self.engine = other.engine

    def close(self) -> None:
        if self.transaction:
            self.transaction.close()
        self.entries.clear()
        self.cached.clear()
        self._owned.close()


@dataclass(frozen=True)
class _Request:
    """`spelling` stands for the options, which may hold lists."""

    locations: tuple[str, ...]
    format: str | None
    spelling: str
    options: Mapping[str, Any] = field(compare=False)

    def source(self) -> Source:
        return Source(os.path.basename(self.locations[0].rstrip("/")), self.locations, self.format, self.options)


class StatementCatalog:
    """The catalog as one statement sees it: each table stays as it was when the statement first named it.

    If it is `sampled`, no text file is read through for its types. Outside BEGIN ... COMMIT it has a transaction of its
    own, which ends with the context.
    """

    def __init__(self, catalog: Catalog, *, sampled: bool = False) -> None:
        self._catalog, self._sampled = catalog, sampled
        self._found: dict[str, Found | None] = {}
        self._definitions: dict[str, dict[str, Definition]] = {}
        self._tables: dict[Source, BaseTable] = {}
        self._hosts = catalog.engine.hosts()
        self.functions, self.variables = catalog.functions, catalog.variables
        self.transaction = catalog.transaction or Transaction(catalog)

    def __enter__(self) -> StatementCatalog:
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.transaction.is_explicit:
            self.transaction.close()

    def forget_files(self) -> None:
        """Before the statement is bound again. Its transaction still keeps stored tables as they were."""
        self._found.clear()
        self._tables.clear()

    @property
    def remarks(self) -> list[str]:
        return [remark for table in self._tables.values() for remark in table.remarks]

    def definitions(self, kind: str) -> Mapping[str, Definition]:
        if kind not in self._definitions:
            stored = self.transaction.on(self._catalog.stored).definitions(kind) if self._catalog.stored else []
            own = [each for each in self._catalog.definitions.values() if each.kind == kind]
            self._definitions[kind] = {each.name.lower(): each for each in (*stored, *own)}
        return self._definitions[kind]

    def find(self, name: str) -> Found | None:
        if (key := name.lower()) not in self._found:
            entry: Entry | Found | None = self._catalog.entries.get(key)
            for database in self.transaction.databases:
                entry = entry or database.find(name)
            found = self._found[key] = self._table(entry) if isinstance(entry, Source) else entry
            if isinstance(found, BaseTable):
                found.paths = [path for database in self._catalog.databases for path in database.paths_into(found)]
        return self._found[key]

    def cached(self, name: str) -> BaseTable | None:
        entry = self._catalog.cached.get(name.lower())
        return entry.table(self, may_compute=not self._sampled) if entry else None

    def has(self, name: str) -> bool:
        return name.lower() in self._catalog.entries or any(each.holds(name) for each in self.transaction.databases)

    def is_temporary(self, name: str) -> bool:
        return name.lower() in self._catalog.temporary

    def is_registered(self, name: str) -> bool:
        return self._catalog.is_registered(name)

    def drops_unopened(self, name: str) -> bool:
        if name.lower() in self._catalog.entries:
            return isinstance(self._catalog.entries[name.lower()], Source)
        try:
            self.find(name)
        except Error:
            return self.has(name)
        return False

    def names(self) -> Iterable[str]:
        stored = [name for database in self.transaction.databases for name in database.names()]
        return {
            name.lower(): name for name in [*stored, *[entry.name for entry in self._catalog.entries.values()]]
        }.values()

    def views(self) -> list[View]:
        found = [self.find(name) for name in self.names() if not self.drops_unopened(name)]
        return [view for each in found if (view := each if isinstance(each, View) else each and each.definition)]

    def indexes(self) -> list[IndexInfo]:
        found = (index for database in self.transaction.databases for index in database.indexes())
        return [IndexInfo(index.name, index.table, index.keys, index.included) for index in found]

    def format_of(self, path: str, named: str | None) -> str:
        return format_named(named) if named else Source("", [absolute(path)], None, {}).format(self._hosts)

    def open(self, paths: Sequence[str], format: str | None, options: Mapping[str, Any]) -> BaseTable:
        request = _Request(tuple(map(absolute, paths)), format, repr(options), options)
        return self._table(self._catalog.source_at(request))

    def _table(self, source: Source) -> BaseTable:
        if source not in self._tables:
            with doing(f"finding the files and column types of {source.name}"):
                table = source.table(self._hosts, sampled=self._sampled)
            self._tables[source] = table.in_zone(session.current().zone) if isinstance(table, TextTable) else table
        return self._tables[source]

    def evaluate(self, constant: Scalar) -> Any:
        with translating_errors():
            frame = with_values(pl.LazyFrame({"row": [0]}), [("value", constant)]).collect(engine="in-memory")
        assert frame["value"].dtype == dtype_of(constant.type), (constant, frame["value"].dtype)
        return values_of(require_near(frame["value"]), constant.type)[0]

    def fetch(self, query: Query, *, clamped: bool = False) -> list[tuple[Any, ...]]:
        self.transaction.note_reads(query)
        return self.fetch_unnoted(query, clamped=clamped)

    def fetch_unnoted(self, query: Query, *, clamped: bool = False) -> list[tuple[Any, ...]]:
        """For a check that the commit repeats if another writer has been quicker."""
        rows = self._catalog.engine.rows(query).whole()
        columns = map(within_calendar if clamped else require_near, rows)
        return list(zip(*[values_of(s, c.type) for s, c in zip(columns, query.columns, strict=True)], strict=True))
