"""Tables held in the client's memory: those that SQL made, and registered frames."""

import sys
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.catalog import Field
from sqlmr.errors import DataError, SourceError
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.kernels.dtypes import dtype_of, imported, type_of
from sqlmr.runtime.kernels.registry import now
from sqlmr.runtime.sources.columns import check_readable, field_names, unreadable
from sqlmr.runtime.sources.table import BaseTable

# Each INSERT adds a chunk, and many small ones slow every scan.
_MOST_CHUNKS = 64
_CONVERSION_ERRORS = (
    TypeError,
    ValueError,
    IndexError,
    ArithmeticError,
    NotImplementedError,
    RecursionError,
    DataError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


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
        """The sources are consecutive INSERTs, so their rows are one slice."""
        first = self.identity.index(sources[0])
        return FrameTable(
            self.name, self.fields, self.frame[int(self.identity[first - 1]) if first else 0 : int(sources[-1])]
        )

    @classmethod
    def of(cls, name: str, data: Any) -> Self:
        """A snapshot of a Polars, pandas or Arrow table, or of anything else that offers an Arrow stream."""
        try:
            written, columns, rows = _columns_of(data)
        except (*_CONVERSION_ERRORS, OSError) as error:
            raise SourceError(f'Cannot register "{name}": {error}') from None
        source = f'"{name}"'
        fields, copies = [], []
        for own_name, column in zip(field_names(written, source), columns, strict=True):
            try:
                kind, values = _converted(column)
                copies.append(_copied(values))
                fields.append(Field(own_name, kind))
            except _CONVERSION_ERRORS as error:
                fields.append(unreadable(own_name, source, error))
                copies.append(pl.Series(dtype=dtype_of(t.NULL)).clear(rows))
        return cls(name, tuple(fields), pl.DataFrame({str(place): copy for place, copy in enumerate(copies)}))

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        check_readable(self.fields[position] for position in positions)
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


def _columns_of(data: Any) -> tuple[list[str], list[Any], int]:
    """A frame's names, its columns and its number of rows. An Arrow column comes with its field."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        frame = data.lazy().collect()
        return frame.columns, frame.get_columns(), frame.height
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        return list(map(str, data.columns)), [column for _, column in data.items()], len(data)
    if hasattr(data, "__arrow_c_stream__"):
        import pyarrow as pa

        table = data if isinstance(data, pa.Table) else pa.RecordBatchReader.from_stream(data).read_all()
        return table.column_names, list(zip(table.schema, table.columns, strict=True)), table.num_rows
    raise TypeError(f"a {type(data).__name__} is neither a path nor a Polars, pandas or Arrow table.")


def _converted(column: Any) -> tuple[t.Type, pl.Series]:
    """A column's type, and its values in the kernels' form."""
    if isinstance(column, pl.Series) and isinstance(column.dtype, pl.BaseExtension):  # Arrow knows what it means
        [column] = _columns_of(column.to_frame().to_arrow())[1]
    if isinstance(column, pl.Series) and column.dtype != pl.Object:
        if not (kind := type_of(column.dtype)):
            raise TypeError(f"SQL has no type for {column.dtype}")
        return kind, now(column, imported(pl.col("x"), column.dtype, "it"))
    import pyarrow as pa

    from sqlmr.runtime.sources.arrow_types import conversion_of
    from sqlmr.runtime.sources.pandas_columns import array_of, array_of_objects

    if isinstance(column, tuple):
        field, array = column
    else:
        array = array_of_objects(column.to_list()) if isinstance(column, pl.Series) else array_of(column)
        field = pa.field("", array.type)
    conversion = conversion_of(field)
    chunks = (array.chunks or [pa.nulls(0, array.type)]) if isinstance(array, pa.ChunkedArray) else [array]
    return conversion.type, pl.concat(map(conversion.series, chunks))


def _copied(values: pl.Series) -> pl.Series:
    """Values that nobody else can change.

    Even in a Polars or Arrow table, numbers and times may lie in a NumPy array that its owner goes on to edit, and
    neither library tells. Text, decimals and booleans cannot, so they are shared.
    """
    if not _may_lie_in_numpy(values.dtype):
        return values
    if len(values) > 1 and not values.dtype.is_nested():
        return pl.concat([values[:1], values[1:]], rechunk=True)
    return pl.read_ipc_stream(values.to_frame("x").write_ipc_stream(None).getvalue()).to_series()


def _may_lie_in_numpy(dtype: pl.DataType) -> bool:
    """A list's offsets may, whatever its items are."""
    return dtype.is_integer() or dtype.is_float() or dtype.is_temporal() or dtype.is_nested()
