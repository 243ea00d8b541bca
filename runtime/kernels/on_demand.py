"""PyArrow's modules, each imported when it is first used.

Importing them takes a seventh of a short run, and most queries need none. A module that is loaded at the start takes
them from here, and uses them only inside its functions.
"""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["pa", "pc", "pq"]


class _OnDemand:
    """Unlike a module of `importlib.util.LazyLoader` in Python 3.11, several threads may be the first to use it."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, value := getattr(importlib.import_module(self._module), name))
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self._module,)


if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq
else:
    pa, pc, pq = map(_OnDemand, ("pyarrow", "pyarrow.compute", "pyarrow.parquet"))
