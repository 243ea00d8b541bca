"""Chooses the kind of table for a frame, a dataset or a stream that is registered."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import polars as pl

from sqlmr.errors import SourceError
from sqlmr.runtime.sources.frames import snapshot
from sqlmr.runtime.sources.lazy_frames import LazyFrameTable, has_work
from sqlmr.runtime.sources.table import BaseTable

if TYPE_CHECKING:
    from sqlmr.runtime.session.engine import Engine


def table_of(name: str, data: Any, engine: Engine) -> BaseTable:
    """Each library is imported only for an object of its own."""
    if _is(data, "dask.dataframe", "DataFrame", "Series"):
        from sqlmr.runtime.cluster.frames import DaskTable

        return DaskTable(name, data, engine)
    if isinstance(data, pl.LazyFrame) and has_work(data):
        try:
            return LazyFrameTable(name, data, engine.resources)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise SourceError(f'Cannot register "{name}": {error}') from None
    if _is(data, "pyarrow.dataset", "Dataset"):
        from sqlmr.runtime.sources.datasets import DatasetTable, fragments_of

        if (fragments := fragments_of(data)) is not None:
            return DatasetTable(name, data, fragments, engine.resources)
        data = data.scanner()
    if _is(data, "pyarrow.dataset", "Scanner"):
        data = data.to_reader()
    if (
        _is(data, "polars", "DataFrame", "LazyFrame")
        or _is(data, "pandas", "DataFrame")
        or _is(data, "pyarrow", "Table")
    ):
        return snapshot(name, data)
    if hasattr(data, "__arrow_c_stream__"):
        from sqlmr.runtime.sources.streams import spooled

        return spooled(name, data, engine.table_bytes, for_local_workers=bool(engine.cluster.deployment.workers))
    wanted = "neither a path nor a Dask, Polars, pandas or Arrow table"
    raise SourceError(f'Cannot register "{name}": a {type(data).__name__} is {wanted}.')


def _is(data: Any, module: str, *classes: str) -> bool:
    return module in sys.modules and isinstance(data, tuple(getattr(sys.modules[module], name) for name in classes))
