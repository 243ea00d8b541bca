"""An Arrow stream as a table of the session. It can be read only once, so its rows are kept, mostly on disk."""

import itertools
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.catalog import Field
from sqlmr.compiler.schema import TableSchema
from sqlmr.errors import SourceError
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.shuffle.blocks import Block
from sqlmr.runtime.shuffle.store import LARGEST_SPILLED_BLOCK
from sqlmr.runtime.sources.arrow_types import Conversion, conversion_with_labels
from sqlmr.runtime.sources.columns import field_names, unreadable
from sqlmr.runtime.sources.frames import CONVERSION_ERRORS, copied
from sqlmr.runtime.sources.session_table import FileBlock, NewSegment, SessionTable, new_segments

_MOST_IN_MEMORY = 64_000_000


def spooled(name: str, data: Any, budget: float, *, for_local_workers: bool) -> SessionTable:
    """`budget` is as for any table of the session, but no stream stays in RAM beyond its start."""
    try:
        reader = pa.RecordBatchReader.from_stream(data)
        tables = _tables(reader)
        first = next(tables)
        columns = _Columns(f'"{name}"', first)
        frames = map(columns.converted, itertools.chain([first], tables))
        if for_local_workers:
            segments = _in_files(frames)
        else:
            segments = new_segments(frames, TableSchema(tuple(columns.fields)), min(budget, _MOST_IN_MEMORY))
    except (*CONVERSION_ERRORS, pa.ArrowException, OSError) as error:
        raise SourceError(f'Cannot register "{name}": {error}') from None
    return SessionTable.registered(name, tuple(columns.fields), segments)  # a late batch may have spoilt a field


class _Folder:
    """A private temporary folder, which goes when nothing refers to it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="sqlmr-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def _in_files(frames: Iterable[pl.DataFrame]) -> list[NewSegment]:
    """Tasks are sent the names of these blocks. Of any others they are sent the rows, all at once."""
    folder, segments = _Folder(), []
    for rows in frames:
        for block in Block.of(rows).slices(2 * LARGEST_SPILLED_BLOCK) if rows.height else ():
            (path := folder.path / uuid.uuid4().hex).write_bytes(block.encoded(compress=True))
            segments.append(NewSegment(path.name, block.rows, (), [FileBlock(path, block.rows, block.size, folder)]))
    return segments


def _tables(reader: Any) -> Iterator[Any]:
    """At least one, each of about a block's size."""
    batches: list[Any] = []
    size = 0
    for batch in reader:
        if size >= LARGEST_SPILLED_BLOCK:
            yield pa.Table.from_batches(batches, reader.schema)
            batches, size = [], 0
        batches.append(batch)
        size += batch.nbytes
    yield pa.Table.from_batches(batches, reader.schema)


class _Columns:
    """The stream's first rows decide the `fields`. One becomes unreadable at the first value that it cannot hold."""

    def __init__(self, source: str, first: Any) -> None:
        self._source = source
        self.fields: list[Field] = []
        self._conversions: list[Conversion] = []
        for name, field, column in zip(
            field_names(first.column_names, source), first.schema, first.columns, strict=True
        ):
            try:
                self._conversions.append(conversion_with_labels(field, _chunks(column)))
                self.fields.append(Field(name, self._conversions[-1].type))
            except CONVERSION_ERRORS as error:
                self._conversions.append(Conversion(t.NULL, lambda array: pa.nulls(len(array), pa.int32())))
                self.fields.append(unreadable(name, source, error))

    def converted(self, rows: Any) -> pl.DataFrame:
        return pl.DataFrame({str(place): self._column(place, column) for place, column in enumerate(rows.columns)})

    def _column(self, place: int, column: Any) -> pl.Series:
        conversion = self._conversions[place]
        try:
            return copied(pl.concat(map(conversion.series, _chunks(column))))
        except CONVERSION_ERRORS as error:
            self.fields[place] = unreadable(self.fields[place].name, self._source, error)
            return pl.Series(dtype=dtype_of(conversion.type)).clear(len(column))


def _chunks(column: Any) -> Sequence[Any]:
    return column.chunks or [pa.nulls(0, column.type)]
