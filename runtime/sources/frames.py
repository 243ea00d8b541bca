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
from sqlmr.runtime.sources.session_table import NewSegment, SessionTable

CONVERSION_ERRORS = (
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
    """The present rows of a Polars, pandas or Arrow table."""
    try:
        written, columns, rows = _columns_of(data)
    except (*CONVERSION_ERRORS, OSError) as error:
        raise SourceError(f'Cannot register "{name}": {error}') from None
    source = f'"{name}"'
    fields, copies = [], []
    for own_name, column in zip(field_names(written, source), columns, strict=True):
        try:
            kind, values = converted(column)
            copies.append(copied(values))
            fields.append(Field(own_name, kind))
        except CONVERSION_ERRORS as error:
            fields.append(unreadable(own_name, source, error))
            copies.append(pl.Series(dtype=dtype_of(t.NULL)).clear(rows))
    frame = pl.DataFrame({str(place): copy for place, copy in enumerate(copies)})
    return SessionTable.registered(name, tuple(fields), [NewSegment("registered", rows, (), [Block.of(frame)])])


def _columns_of(data: Any) -> tuple[list[str], list[Any], int]:
    """A frame's names, its columns and its number of rows. An Arrow column comes with its field."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        frame = data.lazy().collect()
        return frame.columns, frame.get_columns(), frame.height
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        return list(map(str, data.columns)), [column for _, column in data.items()], len(data)
    return data.column_names, list(zip(data.schema, data.columns, strict=True)), data.num_rows


def converted(column: Any) -> tuple[t.Type, pl.Series]:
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


def compares_as_sql(kind: Any) -> bool:
    """Whether Arrow and pandas order the values of an Arrow type as SQL does, and a literal holds them as they are."""
    import pyarrow as pa

    if pa.types.is_timestamp(kind):
        return bool(kind.unit != "ns")
    if pa.types.is_decimal128(kind):
        return bool(0 <= kind.scale <= kind.precision)
    return pa.types.is_integer(kind) or kind in (pa.float64(), pa.string(), pa.large_string(), pa.date32())


def copied(values: pl.Series) -> pl.Series:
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
