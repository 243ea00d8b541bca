"""Arrow IPC files. The stream format has no index, so each of its readers decodes all of it."""

from dataclasses import dataclass

import polars as pl

from sqlmr.compiler.catalog import Field
from sqlmr.runtime.sources.files import File
from sqlmr.runtime.sources.parquet import reading, scan_options
from sqlmr.runtime.sources.parts import Part, Piece, aligned
from sqlmr.runtime.sources.table import fields_of

MAGIC = b"ARROW1"


def _scan(file: File) -> pl.LazyFrame:
    with reading(file, "Arrow IPC"), file.open() as stream:
        if (start := stream.read(len(MAGIC))) == MAGIC:
            return pl.scan_ipc(file.path, **scan_options(file))
        return pl.read_ipc_stream(start + stream.read()).lazy()


@dataclass(frozen=True)
class _Rows:
    file: File
    stored: tuple[Field, ...]
    fields: tuple[Field, ...]
    start: int
    stop: int

    def read(self) -> pl.LazyFrame:
        rows = _scan(self.file).slice(self.start, self.stop - self.start)
        return aligned(rows, self.stored, rows.collect_schema().dtypes(), self.fields)


class ArrowPart(Part):
    def __init__(self, file: File) -> None:
        scan = _scan(file)
        with reading(file, "Arrow IPC"):
            super().__init__(file, fields_of(scan.collect_schema(), file.path), scan.select(pl.len()).collect().item())

    def piece(self, fields: tuple[Field, ...], start: int, stop: int) -> Piece:
        return _Rows(self.file, self.fields, fields, start, stop)
