"""Parquet files. Footers give their sizes and bounds, and tasks share them out by row groups."""

import contextlib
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
from sqlmr.runtime.sources.files import File
from sqlmr.runtime.sources.objects import storage_options
from sqlmr.runtime.sources.parts import Part, Piece, aligned
from sqlmr.runtime.sources.pruning import Zone, is_ordered
from sqlmr.runtime.sources.table import fields_of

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
        if pl.Datetime("ns") in schema.dtypes() and (old := _int96_columns(file)):
            schema = pl.Schema({**schema, **dict.fromkeys(old & schema.keys(), pl.Datetime("us"))})
            scan = pl.scan_parquet(file.path, schema=schema, **scan_options(file))
    return scan, schema.dtypes(), fields_of(schema, file.path)


def _footer(file: File) -> Any:
    """None if PyArrow refuses it, as it does some that Polars reads."""
    import pyarrow.parquet as pq

    with contextlib.suppress(OSError, ValueError, NotImplementedError), file.open() as stream:
        return pq.read_metadata(stream)
    return None


def _int96_columns(file: File) -> set[str]:
    """Spark's timestamps. As nanoseconds, Polars would silently stop them at the year 2262."""
    footer = _footer(file)
    return {column.path for column in footer.schema if column.physical_type == "INT96"} if footer else set()


@dataclass(frozen=True)
class _MiscountedRows:
    """Polars believes a footer's total of rows, even where its row groups say otherwise."""

    file: File
    fields: tuple[Field, ...]
    start: int
    stop: int

    def read(self) -> pl.LazyFrame:
        import pyarrow.parquet as pq

        with reading(self.file, "Parquet"), self.file.open() as stream:
            rows = pl.DataFrame(pq.ParquetFile(stream).read())[self.start : self.stop]
        return aligned(rows.lazy(), scan_of(self.file)[2], rows.dtypes, self.fields)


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
        (scan, _, fields), footer = scan_of(file), _footer(file)
        self._zones: dict[Field, Sequence[Zone] | None] = {}
        notes = (footer and footer.metadata) or {}
        self.notes = {key.decode(): value.decode() for key, value in notes.items() if key.startswith(b"sqlmr.")}
        self._groups = [footer.row_group(n) for n in range(footer.num_row_groups)] if footer else []
        self._leaves = [column.path.lower() for column in footer.schema] if footer else []
        self._ends = list(itertools.accumulate(group.num_rows for group in self._groups))
        if footer is None:
            with reading(file, "Parquet"):
                self._ends = [scan.select(pl.len()).collect().item()]
        super().__init__(file, fields, self._ends[-1] if self._ends else 0)
        self._is_miscounted = footer is not None and footer.num_rows != self.rows

    def __reduce__(self) -> tuple[Any, ...]:
        return parquet_part, (self.file,)

    def piece(self, fields: tuple[Field, ...], start: int, stop: int) -> Piece:
        if self._is_miscounted:
            return _MiscountedRows(self.file, fields, start, stop)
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
