"""Arrow IPC files. The stream format has no index, so each of its readers decodes it from the start.

PyArrow reads them, since it can check every buffer. Polars reads only those whose schema PyArrow refuses.
"""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import polars as pl

from sqlmr.errors import SourceError
from sqlmr.runtime.sources.columnar import (
    ColumnarPart,
    Decoder,
    Scan,
    StoredColumn,
    polars_columns,
    scan_options,
    scan_source,
    stored_columns,
)
from sqlmr.runtime.sources.files import File, reading

MAGIC = b"ARROW1"


def _is_stream(file: File) -> bool:
    with file.open() as stream:
        return stream.read(len(MAGIC)) != MAGIC


def _scan(files: Sequence[File]) -> tuple[pl.LazyFrame, pl.Schema]:
    [file] = files
    with reading(file, "Arrow IPC"):
        if _is_stream(file):
            scan = pl.read_ipc_stream(file.content()).lazy()
        else:
            scan = pl.scan_ipc(scan_source(file), **scan_options(file))
        return scan, scan.collect_schema()


def _reader(stream: IO[bytes], is_stream: bool, places: Sequence[int] | None = None) -> Any:
    from pyarrow import ipc

    options = ipc.IpcReadOptions(included_fields=places and list(places), use_threads=False)
    return (ipc.open_stream if is_stream else ipc.open_file)(stream, options=options)


@dataclass(frozen=True)
class _Decoder:
    """`ends` has the row at which each record batch ends."""

    file: File
    is_stream: bool
    ends: tuple[int, ...]

    def batches(self, places: Sequence[int], start: int, stop: int) -> Iterator[tuple[int, Any]]:
        starts = (0, *self.ends)
        with self.file.open() as stream:
            reader = _reader(stream, self.is_stream, places)
            if self.is_stream:
                yield from zip(starts, reader, strict=False)
            else:
                for number in range(bisect.bisect_right(self.ends, start), len(self.ends)):
                    yield starts[number], reader.get_batch(number)


class ArrowPart(ColumnarPart):
    def __init__(self, file: File) -> None:
        self._is_stream = _is_stream(file)
        self._ends: list[int] = []
        try:
            with reading(file, "Arrow IPC"), file.open() as stream:
                schema = _reader(stream, self._is_stream).schema
        except SourceError:
            scan, polars_schema = _scan([file])
            with reading(file, "Arrow IPC"):
                super().__init__(file, polars_columns(file, polars_schema), scan.select(pl.len()).collect().item())
            return
        with reading(file, "Arrow IPC"):
            columns = stored_columns(file, schema, [()] * len(schema), None)
            narrowest = min(columns, key=lambda column: column.field.type.width)
            self._ends = list(itertools.accumulate(self._batch_rows(file, narrowest)))
        super().__init__(file, columns, self._ends[-1] if self._ends else 0)

    def _batch_rows(self, file: File, column: StoredColumn) -> Iterator[int]:
        """No index has them, so one column is read."""
        with file.open() as stream:
            reader = _reader(stream, self._is_stream, [column.place])
            for batch in reader if self._is_stream else map(reader.get_batch, range(reader.num_record_batches)):
                batch.validate()
                yield batch.num_rows
            if self._is_stream and stream.read(1):
                raise ValueError("it goes on after the end of its stream.")

    def ends(self) -> Sequence[int]:
        return self._ends or [self.rows]

    def polars_scan(self) -> Scan:
        return _scan

    def decoder(self, start: int, stop: int) -> Decoder:
        return _Decoder(self.file, self._is_stream, tuple(self._ends))
