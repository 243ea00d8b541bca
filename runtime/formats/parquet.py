"""Parquet files. Footers give their sizes and bounds, and tasks share them out by row groups."""

import datetime as dt
import functools
import itertools
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import polars as pl

from sqlmr.compiler.catalog import Field
from sqlmr.errors import SourceError
from sqlmr.runtime.formats.files import File
from sqlmr.runtime.formats.objects import storage_options
from sqlmr.runtime.formats.parts import Part, Piece, aligned
from sqlmr.runtime.formats.pruning import Zone, is_ordered
from sqlmr.runtime.formats.table import fields_of

# A note in the footers of sqlmr's own files: the DOUBLE columns that have no NaN, which bounds leave out.
FINITE = "sqlmr.finite"


@contextmanager
def reading(file: File, format: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, NotImplementedError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise SourceError(f"Cannot read {file.path} as {format}: {str(error).splitlines()[0]}") from None


def scan_options(file: File) -> dict[str, Any]:
    options = {"storage_options": storage_options(file.path) or None, "credential_provider": None}
    return {"glob": False, "hive_partitioning": False, **options}


@functools.lru_cache(maxsize=4096)
def scan_of(file: File) -> tuple[pl.LazyFrame, list[Any], tuple[Field, ...]]:
    """A scan that has parsed its footer keeps it, for every slice taken later."""
    with reading(file, "Parquet"):
        scan = pl.scan_parquet(file.path, **scan_options(file))
        schema = scan.collect_schema()
    return scan, schema.dtypes(), fields_of(schema, file.path)


@dataclass(frozen=True)
class _Rows:
    file: File
    fields: tuple[Field, ...]
    start: int
    count: int | None

    def read(self) -> pl.LazyFrame:
        scan, dtypes, stored = scan_of(self.file)
        return aligned(scan if self.count is None else scan.slice(self.start, self.count), stored, dtypes, self.fields)


class ParquetPart(Part):
    def __init__(self, file: File) -> None:
        import pyarrow.parquet as pq

        scan, _, fields = scan_of(file)
        self._zones: dict[Field, Sequence[Zone] | None] = {}
        self.notes: dict[str, str] = {}
        try:
            with file.open() as stream:
                footer = pq.read_metadata(stream)
            self.notes = {k.decode(): v.decode() for k, v in (footer.metadata or {}).items() if k.startswith(b"sqlmr.")}
            self._groups = [footer.row_group(n) for n in range(footer.num_row_groups)]
            self._leaves = [footer.schema.column(n).path.lower() for n in range(footer.num_columns)]
            self._ends = list(itertools.accumulate(group.num_rows for group in self._groups))
        except (OSError, ValueError, NotImplementedError):  # PyArrow refuses some footers that Polars reads
            with reading(file, "Parquet"):
                self._groups, self._leaves, self._ends = [], [], [scan.select(pl.len()).collect().item()]
        super().__init__(file, fields, self._ends[-1] if self._ends else 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return parquet_part, (self.file,)

    def piece(self, fields: tuple[Field, ...], start: int, stop: int) -> Piece:
        return _Rows(self.file, fields, start, None if stop - start == self.rows else stop - start)

    def ends(self) -> Sequence[int]:
        return self._ends

    def stored_bytes(self, name: str) -> float:
        leaves = [n for n, path in enumerate(self._leaves) if f"{path}.".startswith(f"{name.lower()}.")]
        return float(sum(group.column(n).total_uncompressed_size for group in self._groups for n in leaves))

    def zones(self, field: Field) -> Sequence[Zone] | None:
        if field not in self._zones:
            name = field.name.lower()
            own = next((each.type for each in self.fields if each.name.lower() == name), None)
            is_alike = own == field.type or (own and own.is_exact and field.type.is_exact and not own.scale)
            self._zones[field] = None
            is_bounded = is_ordered(field.type) or name in json.loads(self.notes.get(FINITE, "[]"))
            if is_alike and is_bounded and self._leaves.count(name) == 1:
                leaf = self._leaves.index(name)
                self._zones[field] = [_zone(group.column(leaf).statistics, field) for group in self._groups]
        return self._zones[field]

    def nulls(self, field: Field) -> Sequence[bool]:
        known = (group.column(self._leaves.index(field.name.lower())).statistics for group in self._groups)
        return [not (each and each.has_null_count and each.null_count == 0) for each in known]


@functools.lru_cache(maxsize=4096)
def parquet_part(file: File) -> ParquetPart:
    return ParquetPart(file)


def _zone(statistics: Any, field: Field) -> Zone:
    if not statistics or not statistics.has_min_max or "nanoseconds" in str(statistics.logical_type):
        return None
    try:
        bounds = statistics.min, statistics.max
    except (ValueError, OverflowError):  # Python cannot hold it, or text was cut inside a character
        return None
    if isinstance(bounds[0], dt.datetime):
        return bounds[0].replace(tzinfo=None), bounds[1].replace(tzinfo=None)
    return None if isinstance(bounds[0], bytes) or field.type.is_timestamp else bounds
