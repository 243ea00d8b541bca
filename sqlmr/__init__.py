"""sqlmr compiles SQL to map, shuffle and reduce stages and runs them on Dask."""

from sqlmr.connection import Connection, connect
from sqlmr.errors import (
    BindError,
    ClusterError,
    DataError,
    Error,
    Interrupted,
    LimitError,
    ParseError,
    SourceError,
    UnsupportedError,
)
from sqlmr.result import Explanation, Result

__version__ = "0.1.0"
__all__ = [
    "BindError",
    "ClusterError",
    "Connection",
    "DataError",
    "Error",
    "Explanation",
    "Interrupted",
    "LimitError",
    "ParseError",
    "Result",
    "SourceError",
    "UnsupportedError",
    "connect",
]
