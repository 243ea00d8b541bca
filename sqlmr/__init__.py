"""sqlmr compiles SQL to map, shuffle and reduce stages and runs them on Dask."""

import importlib
from typing import TYPE_CHECKING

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

# These are imported on first use, so that the shell can show its prompt before the engine has loaded.
_HOMES = {"Connection": "connection", "connect": "connection", "Explanation": "result", "Result": "result"}

if TYPE_CHECKING:
    from sqlmr.connection import Connection, connect
    from sqlmr.result import Explanation, Result
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'sqlmr' has no attribute {name!r}")
        return getattr(importlib.import_module(f"sqlmr.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
