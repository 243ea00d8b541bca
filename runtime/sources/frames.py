"""Turns a registered Polars, pandas or Arrow table into a table of the session."""

import sys
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.catalog import Field
from sqlmr.errors import DataError, SourceError
from sqlmr.runtime.kernels.dtypes import dtype_of, imported, type_of
from sqlmr.runtime.kernels.registry import now
from sqlmr.runtime.shuffle.blocks import Block
from sqlmr.runtime.sources.columns import field_names, unreadable
from sqlmr.runtime.sources.session_table import SessionTable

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


def snapshot(name: str, data: Any) -> SessionTable:
    """The present rows of a Polars, pandas or Arrow table, or of anything else that offers an Arrow stream."""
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
    frame = pl.DataFrame({str(place): copy for place, copy in enumerate(copies)})
    return SessionTable(name, tuple(fields), [Block.of(frame)])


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

    from sqlmr.runtime.sources.arrow_types import conversion_with_labels
    from sqlmr.runtime.sources.pandas_columns import array_of, array_of_objects

    if isinstance(column, tuple):
        field, array = column
    else:
        array = array_of_objects(column.to_list()) if isinstance(column, pl.Series) else array_of(column)
        field = pa.field("", array.type)
    chunks = (array.chunks or [pa.nulls(0, array.type)]) if isinstance(array, pa.ChunkedArray) else [array]
    conversion = conversion_with_labels(field, chunks)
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
