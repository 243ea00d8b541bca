"""sqlmr compiles SQL to map, shuffle and reduce stages and runs them on Dask."""

import importlib
from typing import TYPE_CHECKING

from sqlmr.errors import (
    BindError,
    ClusterError,
    ConflictError,
    DatabaseError,
    DataError,
    Error,
    FunctionError,
    IntegrityError,
    InterfaceError,
    InternalError,
    Interrupted,
    LimitError,
    NoFilesError,
    NotSupportedError,
    OperationalError,
    ParseError,
    ProgrammingError,
    SourceError,
    TransactionError,
    UnsupportedError,
    Warning,
)

__version__ = "0.1.0"
__all__ = [
    "BINARY",
    "DATETIME",
    "NUMBER",
    "ROWID",
    "STRING",
    "Binary",
    "BindError",
    "ClusterError",
    "ConflictError",
    "Connection",
    "Cursor",
    "DataError",
    "DatabaseError",
    "Date",
    "DateFromTicks",
    "Error",
    "Explanation",
    "FunctionError",
    "IntegrityError",
    "InterfaceError",
    "InternalError",
    "Interrupted",
    "LimitError",
    "NoFilesError",
    "NotSupportedError",
    "OperationalError",
    "ParseError",
    "ProgrammingError",
    "Result",
    "SourceError",
    "Time",
    "TimeFromTicks",
    "Timestamp",
    "TimestampFromTicks",
    "TransactionError",
    "UnsupportedError",
    "Warning",
    "apilevel",
    "connect",
    "paramstyle",
    "threadsafety",
]

# For PEP 249. Threads may share a connection, but not a cursor.
apilevel, threadsafety, paramstyle = "2.0", 2, "qmark"

if TYPE_CHECKING:
    from sqlmr.connection import Connection, connect
    from sqlmr.cursor import (
        BINARY,
        DATETIME,
        NUMBER,
        ROWID,
        STRING,
        Binary,
        Cursor,
        Date,
        DateFromTicks,
        Time,
        TimeFromTicks,
        Timestamp,
        TimestampFromTicks,
    )
    from sqlmr.result import Explanation, Result
else:

    def __getattr__(name: str) -> object:
        """The engine is imported on first use, so that the shell can show its prompt before that."""
        if name not in __all__:
            raise AttributeError(f"module 'sqlmr' has no attribute {name!r}")
        homes = (importlib.import_module(f"sqlmr.{home}") for home in ("connection", "cursor"))
        return next(getattr(home, name) for home in homes if hasattr(home, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
