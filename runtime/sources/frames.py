"""Tables held in the client's memory: those that SQL made, and registered frames."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from sqlmr.compiler.catalog import Field
from sqlmr.errors import SourceError
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.kernels.dtypes import dtype_of, imported
from sqlmr.runtime.sources.table import BaseTable, fields_of

# Each INSERT adds a chunk, and many small ones slow every scan.
_MOST_CHUNKS = 64


@dataclass(frozen=True)
class FrameSplit:
    rows: pl.DataFrame

    def read(self) -> pl.LazyFrame:
        return self.rows.lazy()

    def check(self) -> None:
        """It cannot change."""


def no_rows(fields: Sequence[Field]) -> FrameSplit:
    schema = {str(place): dtype_of(field.type) for place, field in enumerate(fields)}
    return FrameSplit(pl.DataFrame(schema=schema or {"filler": pl.Boolean}))


class FrameTable(BaseTable):
    def __init__(self, name: str, fields: tuple[Field, ...], frame: pl.DataFrame) -> None:
        """The frame is in the kernels' form, with a column for each field."""
        super().__init__(name, fields, frame.height)
        self.frame = frame
        self._bounds: dict[int, tuple[Any, Any] | None] = {}
        self.origin, self.identity = uuid.uuid4().hex, (str(frame.height),)

    def extended(self, rows: pl.DataFrame) -> "FrameTable":
        """Each INSERT is a source, named by the row that it ends at."""
        frame = pl.concat([self.frame, rows], rechunk=self.frame.n_chunks() > _MOST_CHUNKS)
        table = FrameTable(self.name, self.fields, frame)
        table.origin, table.identity = self.origin, self.identity + table.identity * bool(rows.height)
        return table

    def of_sources(self, sources: Sequence[str]) -> BaseTable:
        """They are neighbours."""
        first = self.identity.index(sources[0])
        return FrameTable(
            self.name, self.fields, self.frame[int(self.identity[first - 1]) if first else 0 : int(sources[-1])]
        )

    @classmethod
    def of(cls, name: str, data: Any) -> Self:
        """From a Polars, pandas or Arrow table, or anything else that offers an Arrow stream."""
        try:
            frame = _to_polars(data)
        except (TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError) as error:
            raise SourceError(f'Cannot register "{name}": {error}') from None
        fields = fields_of(frame.schema, f'"{name}"')
        columns = {str(place): imported(pl.nth(place), dtype) for place, dtype in enumerate(frame.dtypes)}
        numbered = frame.rename(dict(zip(frame.columns, columns, strict=True)))
        return cls(name, fields, numbered.select(**columns))

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        return FrameSplit(self.frame[start:stop, list(positions) or [0]])

    def bounds(self, position: int) -> tuple[Any, Any] | None:
        column = self.frame.to_series(position)
        if position not in self._bounds:
            is_known = self.fields[position].type.is_exact and column.count()
            self._bounds[position] = (column.min(), column.max()) if is_known else None
        return self._bounds[position]

    def has_nulls(self, position: int) -> bool:
        return self.frame.to_series(position).has_nulls()

    def width(self, position: int) -> float:
        kind = self.fields[position].type
        if kind.kind in ("VARCHAR", "BLOB", "LIST", "STRUCT"):
            return 16 + self.frame.to_series(position).estimated_size() / max(self.rows, 1)
        return kind.width


def _to_polars(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if type(data).__module__.split(".")[0] == "pandas" and hasattr(data, "columns"):
        return pl.from_pandas(data)
    if hasattr(data, "__arrow_c_stream__"):
        return pl.DataFrame(data)
    raise TypeError(f"a {type(data).__name__} is neither a path nor a Polars, pandas or Arrow table.")
