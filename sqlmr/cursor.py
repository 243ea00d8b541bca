"""PEP 249's cursor, and its type objects and constructors."""

import datetime as dt
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, Self

from sqlmr.errors import InterfaceError
from sqlmr.result import Result
from sqlmr.runtime.session.session import Parameters, Session

Row = tuple[Any, ...]


class _Rows(Iterator[Row]):
    """A result's rows. After a failure it fails again, where a generator would seem to have ended."""

    def __init__(self, result: Result) -> None:
        self._batches = result.batches()
        self._batch: Iterator[Row] = iter(())
        self._has_failed = False

    def __next__(self) -> Row:
        while (row := next(self._batch, None)) is None:
            if self._has_failed:
                raise InterfaceError("An earlier fetch failed, so rows are missing. Run the query again.")
            self._has_failed = True  # until the next batch has arrived
            batch = next(self._batches, None)
            self._batch = iter(() if batch is None else batch.fetchall())
            self._has_failed = False
            if batch is None:
                raise StopIteration
        return row


class Cursor:
    """It holds one batch of a result at a time. `connection` is the `Connection` that made it."""

    def __init__(self, connection: Any, session: Session) -> None:
        self.connection, self._session = connection, session
        self.arraysize = 1
        self.rowcount = -1
        self.description: list[Row] | None = None
        self._rows: Iterator[Row] | None = None
        self._is_closed = False

    def execute(self, operation: str, parameters: Parameters = None) -> Self:
        self._check_open()
        self.rowcount, self.description, self._rows = -1, None, None
        result: Result = self.connection.sql(operation, parameters)
        self.rowcount = result.row_count
        if result.columns:
            self.description = [(*column, *[None] * 5) for column in zip(result.columns, result.types, strict=True)]
            self._rows = _Rows(result)
        return self

    def executemany(self, operation: str, seq_of_parameters: Iterable[Parameters]) -> Self:
        """The rows for an INSERT ... VALUES go in together. Of any other statement, each run takes effect by itself."""
        self._check_open()
        self.rowcount, self.description, self._rows = -1, None, None
        self.rowcount = self._session.run_many(operation, list(seq_of_parameters))
        return self

    def fetchone(self) -> Row | None:
        return next(iter(self), None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return list(itertools.islice(self, max(self.arraysize if size is None else size, 0)))

    def fetchall(self) -> list[Row]:
        return list(self)

    def __iter__(self) -> Iterator[Row]:
        self._check_open()
        if self._rows is None:
            raise InterfaceError("There are no rows to fetch: the cursor's last statement was not a query.")
        return self._rows

    def setinputsizes(self, sizes: object) -> None:
        """PEP 249 lets it do nothing."""

    def setoutputsize(self, size: object, column: object = None) -> None:
        """PEP 249 lets it do nothing."""

    def close(self) -> None:
        self._is_closed, self._rows = True, None

    def _check_open(self) -> None:
        if self._is_closed or self.connection.is_closed:
            raise InterfaceError(f"The {'cursor' if self._is_closed else 'connection'} is closed.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _Family:
    """Equal to the names of some SQL types, which are the type codes of a description."""

    def __init__(self, names: str) -> None:
        self._names = frozenset(names.split())

    def __eq__(self, other: object) -> bool:
        return other is self or (
            isinstance(other, str) and other[-1:] != "]" and other.split("(")[0].split(" ")[0] in self._names
        )

    def __hash__(self) -> int:
        return hash(self._names)


STRING = _Family("VARCHAR")
BINARY = _Family("BLOB")
NUMBER = _Family("TINYINT SMALLINT INTEGER BIGINT HUGEINT UTINYINT USMALLINT UINTEGER UBIGINT FLOAT DOUBLE DECIMAL")
DATETIME = _Family("DATE TIME TIMESTAMP TIMESTAMP_S TIMESTAMP_MS TIMESTAMP_NS TIMESTAMPTZ_NS INTERVAL")
ROWID = _Family("")

Date, Time, Timestamp, Binary = dt.date, dt.time, dt.datetime, bytes
DateFromTicks, TimestampFromTicks = dt.date.fromtimestamp, dt.datetime.fromtimestamp


def TimeFromTicks(ticks: float) -> dt.time:
    return dt.datetime.fromtimestamp(ticks).time()
