"""sqlmr compiles SQL to map, shuffle and reduce stages and runs them on Dask."""

from sqlmr.connection import Connection, connect
from sqlmr.errors import (
    BindError,
    ClusterError,
    DataError,
    Error,
    LimitError,
    ParseError,
    SourceError,
    UnsupportedError,
)
from sqlmr.result import Explanation, Result

__all__ = [
    "BindError",
    "ClusterError",
    "Connection",
    "DataError",
    "Error",
    "Explanation",
    "LimitError",
    "ParseError",
    "Result",
    "SourceError",
    "UnsupportedError",
    "connect",
]
