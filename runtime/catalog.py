"""The tables and views of a connection."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.catalog import View
from sqlmr.compiler.statements import WriteTable
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.errors import DataError, UnsupportedError
from sqlmr.runtime.failures import translating_errors
from sqlmr.runtime.formats.files import absolute, find_files
from sqlmr.runtime.formats.frames import FrameTable
from sqlmr.runtime.formats.parquet import ParquetTable
from sqlmr.runtime.formats.table import BaseTable
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.expressions import with_values
from sqlmr.runtime.kernels.literals import values_of

# Each INSERT adds a chunk, and many small ones slow every scan.
_MOST_CHUNKS = 64


class _Files:
    """A registered path. It is looked at again for every statement."""

    def __init__(self, name: str, location: str) -> None:
        self.name = name
        self._location = location
        self._table: ParquetTable | None = None

    def table(self) -> BaseTable:
        files = find_files(self._location)
        if self._table is None or self._table.files != files:
            self._table = ParquetTable(self.name, files)
        return self._table


Entry = _Files | FrameTable | View | DeclaredTable


class Catalog:
    def __init__(self, run: Callable[[Query], pl.DataFrame]) -> None:
        self._run = run
        self._entries: dict[str, Entry] = {}

    def register(self, name: str, source: Any) -> None:
        if isinstance(source, str | os.PathLike):
            files = _Files(name, absolute(source))
            files.table()
            self.put(files)
        else:
            self.put(FrameTable.of(name, source))

    def put(self, entry: Entry) -> None:
        self._entries[entry.name.lower()] = entry

    def drop(self, name: str) -> None:
        del self._entries[name.lower()]

    def copy_from(self, other: "Catalog") -> None:
        self._entries = dict(other._entries)

    def clear(self) -> None:
        self._entries.clear()

    def write(self, statement: WriteTable) -> None:
        """The table changes only once all its new rows are known to be good."""
        known = self._entries.get(statement.name.lower())
        if statement.changes and isinstance(known, _Files):
            raise UnsupportedError(f'"{known.name}" is read from files, which sqlmr does not change.')
        if statement.changes and isinstance(known, DeclaredTable):
            raise UnsupportedError(f'"{known.name}" is declared by its statistics, and cannot hold rows.')
        rows = self._run(statement.query)
        for field, column in zip(statement.fields, rows, strict=True):
            if field.not_null and column.has_nulls():
                raise DataError(f'The column "{field.name}" of "{statement.name}" is NOT NULL, but would get a NULL.')
        if statement.append:
            assert isinstance(known, FrameTable)
            rows = pl.concat([known.frame, rows], rechunk=known.frame.n_chunks() > _MOST_CHUNKS)
        self.put(FrameTable(statement.name, statement.fields, rows))

    def find(self, name: str) -> BaseTable | DeclaredTable | View | None:
        entry = self._entries.get(name.lower())
        return entry.table() if isinstance(entry, _Files) else entry

    def names(self) -> Iterable[str]:
        return [entry.name for entry in self._entries.values()]

    def open(self, path: str) -> BaseTable:
        return _Files(os.path.basename(path), absolute(path)).table()

    def evaluate(self, constant: Scalar) -> Any:
        with translating_errors():
            computed = with_values(pl.LazyFrame({"row": [0]}), [("value", constant)]).collect(engine="in-memory")[
                "value"
            ]
        assert computed.dtype == dtype_of(constant.type), (constant, computed.dtype)
        return values_of(computed, constant.type)[0]

    def fetch(self, query: Query) -> list[tuple[Any, ...]]:
        rows = self._run(query)
        return list(zip(*[values_of(s, c.type) for s, c in zip(rows, query.columns, strict=True)], strict=True))
