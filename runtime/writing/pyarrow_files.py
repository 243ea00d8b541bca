"""Writes Parquet and Arrow files with PyArrow. It is slower than Polars, which cannot mark UUID, JSON or INTERVAL."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.catalog import Field
from sqlmr.errors import DataError
from sqlmr.runtime.kernels import export
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.on_demand import pa, pq
from sqlmr.runtime.kernels.to_text import to_text
from sqlmr.runtime.sources.files import File

# PyArrow writes no INTERVAL either. So such a column is written as 12 bytes with this field id, and in the footer the
# id is then replaced by the converted type INTERVAL. In Thrift's compact protocol, either follows the column's name.
_INTERVAL_ID = 0x3FFFFFFF
_AS_FIELD_ID, _AS_INTERVAL = b"\x55\xfe\xff\xff\xff\x07", b"\x25\x2a"
_INTERVAL_BYTES = 12
_CODECS = {"uncompressed": "none"}


def is_needed(fields: Sequence[Field]) -> bool:
    return any(field.type.contains(kind) for field in fields for kind in (t.UUID, t.JSON, t.INTERVAL))


def table_of(rows: pl.DataFrame, fields: Sequence[Field], *, for_parquet: bool) -> Any:
    columns = [_column(values, own, for_parquet) for values, own in zip(rows, fields, strict=True)]
    return pa.table([array for _, array in columns], pa.schema(field for field, _ in columns))


def _column(values: pl.Series, field: Field, for_parquet: bool) -> tuple[Any, Any]:
    """Its Arrow field and array."""
    if for_parquet and field.type == t.INTERVAL:
        notes = {"PARQUET:field_id": str(_INTERVAL_ID)}
        return pa.field(field.name, pa.binary(_INTERVAL_BYTES), metadata=notes), _parquet_intervals(values, field)
    if field.type.is_enum:  # Polars notes the labels on the field
        table = export.to_polars(values, field.type).to_frame(field.name).to_arrow()
        return table.field(0), table.column(0)
    array = export.to_arrow(values, field.type)
    return pa.field(field.name, array.type), array


def _parquet_intervals(values: pl.Series, field: Field) -> Any:
    """Three unsigned integers of 32 bits: months, days and milliseconds."""
    months, days, micros = (part.fill_null(0).to_numpy() for part in values.struct.unnest())
    parts = np.stack([months, days, micros // 1000], axis=1)
    packed = parts.astype("<u4")
    if (is_lost := (packed != parts).any(axis=1) | (micros % 1000 != 0)).any():
        culprit = values.filter(is_lost).to_frame("x").select(to_text(pl.col("x"), t.INTERVAL)).item(0, 0)
        raise DataError(
            f'Parquet cannot hold the INTERVAL {culprit} in "{field.name}": it has no negative parts, fractions of a '
            "millisecond or more than 1,193 hours. Cast it to VARCHAR."
        )
    validity = np.packbits(values.is_not_null().to_numpy(), bitorder="little")
    return pa.Array.from_buffers(pa.binary(_INTERVAL_BYTES), len(values), [*map(pa.py_buffer, (validity, packed))])


def _schema_of(fields: Sequence[Field], *, for_parquet: bool) -> Any:
    no_rows = pl.DataFrame(schema={str(place): dtype_of(field.type) for place, field in enumerate(fields)})
    return table_of(no_rows, fields, for_parquet=for_parquet).schema


class _Redirectable(io.RawIOBase):
    """Passes writes on to a `target`, which can be changed."""

    def __init__(self, target: IO[bytes]) -> None:
        self.target = target

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return self.target.write(data)


def write_parquet(
    tables: Iterable[Any], fields: Sequence[Field], stream: IO[bytes], group_rows: int, options: Mapping[str, Any]
) -> int:
    """`options` has the compression and its level. Returns the number of rows."""
    schema, rows = _schema_of(fields, for_parquet=True), 0
    intervals = sum(field.type == t.INTERVAL for field in fields)
    sink, end = _Redirectable(stream), io.BytesIO()
    with pq.ParquetWriter(
        sink,
        schema,
        compression=_CODECS.get(options["compression"], options["compression"]),
        compression_level=options["compression_level"],
        # Intervals have no order in Parquet, and so no bounds.
        write_statistics=[field.name for field in fields if field.type != t.INTERVAL] if intervals else True,
    ) as writer:
        for table in tables:
            writer.write_table(table.cast(schema), group_rows)
            rows += table.num_rows
        sink.target = end
    stream.write(_with_intervals_marked(end.getvalue(), intervals))
    return rows


def _with_intervals_marked(end: bytes, count: int) -> bytes:
    """A file ends with its footer, the footer's length and four letters. The footer starts with the schema."""
    start = len(end) - 8 - int.from_bytes(end[-8:-4], "little")
    footer = end[start:-8].replace(_AS_FIELD_ID, _AS_INTERVAL, count)
    return end[:start] + footer + len(footer).to_bytes(4, "little") + end[-4:]


def write_arrow(tables: Iterable[Any], fields: Sequence[Field], stream: IO[bytes]) -> int:
    """Returns the number of rows."""
    schema, rows = _schema_of(fields, for_parquet=False), 0
    with pa.ipc.new_file(_Redirectable(stream), schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        for table in tables:
            writer.write_table(table.cast(schema))
            rows += table.num_rows
    return rows


def tables_in(parts: Sequence[File], *, are_parquet: bool) -> Iterator[Any]:
    """One for each of the files, which hold a batch of rows each."""
    for part in parts:
        with part.open() as stream:
            yield pq.ParquetFile(stream).read() if are_parquet else pa.ipc.open_file(stream).read_all()
