"""Parquet files. Footers give their sizes and bounds, and tasks share them out by row groups."""

import contextlib
import datetime as dt
import functools
import hashlib
import itertools
import json
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, NamedTuple

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.catalog import Field
from sqlmr.errors import SourceError
from sqlmr.runtime.sources.annotated import with_text_for_blobs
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
from sqlmr.runtime.sources.objects import ObjectReader
from sqlmr.runtime.sources.placement import Placement
from sqlmr.runtime.sources.pruning import Zone, is_ordered

# A note in the footers of sqlmr's own files: the DOUBLE columns that have no NaN, which bounds leave out.
FINITE = "sqlmr.finite"

# Polars decodes only some encodings of these physical types. These are the others.
_BEYOND_POLARS = {
    "FIXED_LEN_BYTE_ARRAY": {"BYTE_STREAM_SPLIT", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"},
}
_BATCH_ROWS = 131_072
_MOST_LAYOUTS = 256
_TINY_FILE = 32_000
_MISMATCH = "its footer is damaged: a row group does not match its columns."


def _scan(files: tuple[File, ...], int96: tuple[int, ...] = ()) -> tuple[pl.LazyFrame, pl.Schema]:
    """`int96` are the places of Spark's timestamps. As nanoseconds, Polars would silently stop them in 2262."""
    scan, schema = _scan_of_file(files[0], int96, repr(scan_options(files[0])) if files[0].is_remote else "")
    if len(files) > 1:
        scan = pl.scan_parquet([file.location for file in files], schema=schema, **scan_options(files[0]))
    return scan, schema


@functools.lru_cache(maxsize=4096)
def _scan_of_file(file: File, int96: tuple[int, ...], access: str) -> tuple[pl.LazyFrame, pl.Schema]:
    """A scan that has parsed its footer keeps it, for every slice taken later. It keeps its keys, the `access`, too."""
    with reading(file, "Parquet"):
        scan = pl.scan_parquet(scan_source(file), **scan_options(file))
        schema = scan.collect_schema()
        if int96:
            schema = pl.Schema({**schema, **{schema.names()[place]: pl.Datetime("us") for place in int96}})
            scan = pl.scan_parquet(scan_source(file), schema=schema, **scan_options(file))
    return scan, schema


def _opened(stream: Any, footer: Any = None, *, pre_buffer: bool = False) -> Any:
    import pyarrow.parquet as pq

    options = {"coerce_int96_timestamp_unit": "us", "page_checksum_verification": True, "pre_buffer": pre_buffer}
    return pq.ParquetFile(stream, metadata=footer, **options)


def _in_memory(stream: IO[bytes]) -> Any:
    import pyarrow as pa

    return pa.BufferReader(stream.read())


class _ReadAttemptedError(Exception):
    """Stops PyArrow once it has accepted a footer."""


class _NoPages(ObjectReader):
    """A stream of a file's size that cannot be read."""

    def read(self, size: int = -1) -> bytes:
        raise _ReadAttemptedError


def _first_row(opened: Any, groups: Sequence[int]) -> None:
    next(opened.iter_batches(1, groups, None, False), None)


def _decodes_a_row(opened: Any, groups: Sequence[int]) -> bool:
    """For a file that is in memory, this is quicker than a reader that is stopped. A damaged page only says no."""
    with contextlib.suppress(OSError, ValueError, TypeError, LookupError, MemoryError, RuntimeError):
        _first_row(opened, groups)
        return True
    return False


def _check_footer(file: File, opened: Any) -> None:
    """Raises an error for damage that would drop rows or abort the process.

    PyArrow's Python objects for a damaged column chunk abort it. Its reader raises an error instead, and to plan its
    reads it looks at every chunk, so that goes first.
    """
    footer = opened.metadata
    groups = [footer.row_group(n) for n in range(footer.num_row_groups)]
    if any(group.num_rows < 0 or group.num_columns != footer.num_columns for group in groups):
        raise ValueError(_MISMATCH)
    filled = [n for n, group in enumerate(groups) if group.num_rows]
    if not (file.size <= _TINY_FILE and _decodes_a_row(opened, filled)):
        with contextlib.suppress(_ReadAttemptedError):
            _first_row(_opened(_NoPages(file.path, file.size), footer, pre_buffer=True), filled)
    flat = next((n for n in range(footer.num_columns) if not footer.schema.column(n).max_repetition_level), None)
    if flat is not None and any(groups[n].column(flat).num_values != groups[n].num_rows for n in filled):
        raise ValueError(_MISMATCH)
    if footer.num_rows > sum(group.num_rows for group in groups):  # some writers leave it too low
        raise ValueError("its footer is damaged: the row groups have fewer rows than the file.")


@dataclass(frozen=True)
class _Decoder:
    file: File

    def batches(self, places: Sequence[int], start: int, stop: int) -> Iterator[tuple[int, Any]]:
        part = parquet_part(self.file)
        leaves = [leaf for place in places for leaf in part.leaves[place]]
        with self.file.open() as stream:
            reader = _opened(stream, part.footer).reader  # unlike the file, it tells columns of one name apart
            for group, (first, end) in zip(part.group_numbers, itertools.pairwise([0, *part.ends()]), strict=True):
                if first < stop and end > start:
                    for batch in reader.iter_batches(_BATCH_ROWS, [group], leaves, use_threads=False):
                        yield first, batch
                        first += batch.num_rows


class _Layout(NamedTuple):
    """What files of one schema have in common. `int96` has the places of the INT96 columns that Polars reads."""

    columns: tuple[StoredColumn, ...]
    leaves: list[range]
    int96: tuple[int, ...]


_LAYOUTS: dict[bytes, _Layout] = {}


def _has_arrow_schema(footer: Any) -> bool:
    return b"ARROW:schema" in (footer.metadata or {})


def _schema_key(footer: Any, schema: Any) -> bytes:
    """Equal for files to whose columns each decoder gives the same names and types."""
    leaves = map(footer.schema.column, range(footer.num_columns))
    stored = [(leaf.path, leaf.physical_type, str(leaf.logical_type), leaf.max_definition_level) for leaf in leaves]
    described = repr((stored, footer.created_by, _has_arrow_schema(footer)))
    return hashlib.sha256(described.encode() + schema.remove_metadata().serialize().to_pybytes()).digest()


def _layout_of(file: File, footer: Any, schema: Any, key: bytes) -> _Layout:
    """It is remembered unless it has something of this file alone: its name in an error, or Polars' refusal of it."""
    if known := _LAYOUTS.get(key):
        return known
    from sqlmr.runtime.sources.arrow_types import count_leaves

    starts = itertools.accumulate((count_leaves(field.type) for field in schema), initial=0)
    leaves = list(itertools.starmap(range, itertools.pairwise(starts)))
    described = [[footer.schema.column(leaf) for leaf in own] for own in leaves]
    int96 = [place for place, own in enumerate(described) if any(leaf.physical_type == "INT96" for leaf in own)]
    # Where the footer has an Arrow schema, Polars takes their unit from that, and will read them in no other.
    flat = () if _has_arrow_schema(footer) else tuple(n for n in int96 if not schema.field(n).type.num_fields)
    annotations = [tuple(str(leaf.logical_type) for leaf in own) for own in described]
    polars_schema = (lambda: _scan((file,), flat)[1]) if file.suits_polars else None
    columns = stored_columns(file, schema, annotations, polars_schema)
    is_shared = any(column.suits_polars for column in columns)  # then no column is unreadable
    for place in int96:
        suits = columns[place].suits_polars and place in flat
        columns[place] = replace(columns[place], has_int96=True, suits_polars=suits)
    layout = _Layout(tuple(columns), leaves, flat)
    if is_shared:
        if len(_LAYOUTS) >= _MOST_LAYOUTS:
            _LAYOUTS.clear()
        _LAYOUTS[key] = layout
    return layout


class ParquetPart(ColumnarPart):
    """`leaves` has the numbers of the Parquet columns that store each of its fields. Empty row groups are left out."""

    def __init__(self, file: File, *, binary_as_string: bool = False) -> None:
        self.footer: Any = None
        self.leaves: list[range] = []
        self.notes: dict[str, str] = {}
        self.group_numbers: list[int] = []
        self._int96: tuple[int, ...] = ()
        self._zones: dict[Field, Sequence[Zone] | None] = {}
        self._suits_polars: dict[int, bool] = {}
        self._bytes: dict[str, tuple[float, float]] = {}
        try:
            with reading(file, "Parquet"), file.open() as stream:
                opened = _opened(_in_memory(stream), pre_buffer=True) if file.size <= _TINY_FILE else _opened(stream)
                schema = opened.schema_arrow
        except SourceError as error:
            if "thrift" in str(error).lower():  # Polars would take what comes before the damage for the whole
                raise
            scan, polars_schema = _scan((file,))
            columns: Sequence[StoredColumn] = polars_columns(file, polars_schema)
            with reading(file, "Parquet"):
                self._ends = [scan.select(pl.len()).collect().item()]
        else:
            with reading(file, "Parquet"):
                columns = self._read_footer(file, opened, schema)
        if binary_as_string:
            columns = [replace(c, field=replace(c.field, type=with_text_for_blobs(c.field.type))) for c in columns]
        super().__init__(file, columns, self._ends[-1] if self._ends else 0)

    def _read_footer(self, file: File, opened: Any, schema: Any) -> Sequence[StoredColumn]:
        _check_footer(file, opened)
        self.footer = footer = opened.metadata
        notes = footer.metadata or {}
        self.notes = {key.decode(): value.decode() for key, value in notes.items() if key.startswith(b"sqlmr.")}
        counts = [footer.row_group(number).num_rows for number in range(footer.num_row_groups)]
        self.group_numbers = [number for number, count in enumerate(counts) if count]
        self._ends = list(itertools.accumulate(filter(None, counts)))
        self.schema_key = _schema_key(footer, schema)
        columns, self.leaves, self._int96 = _layout_of(file, footer, schema, self.schema_key)
        return columns

    @functools.cached_property
    def _groups(self) -> list[Any]:
        return [self.footer.row_group(number) for number in self.group_numbers]

    def __getstate__(self) -> dict[str, Any]:
        """It travels with its footer, since the client may lack the file. PyArrow cannot unpickle a row group."""
        return {name: value for name, value in vars(self).items() if name != "_groups"}

    def polars_scan(self) -> Scan:
        return functools.partial(_scan, int96=self._int96)

    def decoder(self, start: int, stop: int) -> Decoder:
        return _Decoder(self.file)

    def suits_polars(self, column: StoredColumn) -> bool:
        if self.footer is None:
            return True
        if column.place not in self._suits_polars:
            # Polars believes a footer's total of rows, even where its row groups say otherwise.
            suits = column.suits_polars and self.file.suits_polars and self.footer.num_rows == self.rows
            self._suits_polars[column.place] = suits and all(map(self._polars_decodes, self.leaves[column.place]))
        return self._suits_polars[column.place]

    def _polars_decodes(self, leaf: int) -> bool:
        beyond = _BEYOND_POLARS.get(self.footer.schema.column(leaf).physical_type)
        return not beyond or all(beyond.isdisjoint(group.column(leaf).encodings) for group in self._groups)

    def ends(self) -> Sequence[int]:
        return self._ends

    def _leaves_of(self, name: str) -> range:
        column = self.columns.get(name.lower())
        return self.leaves[column.place] if column and self.footer else range(0)

    def _statistics(self, name: str) -> list[Any] | None:
        """Those of each row group, for a column that is not nested."""
        if not (leaves := self._leaves_of(name)) or self.columns[name.lower()].field.type.children:
            return None
        chunks = [group.column(leaves[0]) for group in self._groups]
        stored_as = self.footer.schema.column(leaves[0]).physical_type
        # To decode them as another type would abort the process.
        return [chunk.statistics if chunk.physical_type == stored_as else None for chunk in chunks]

    def stored_bytes(self, name: str) -> float:
        return self._bytes_of(name)[1]

    def packed_bytes(self, name: str) -> float:
        return self._bytes_of(name)[0]

    def _bytes_of(self, name: str) -> tuple[float, float]:
        """A field's, compressed and not."""
        if name not in self._bytes:
            chunks = [group.column(leaf) for leaf in self._leaves_of(name) for group in self._groups]
            packed = sum(chunk.total_compressed_size for chunk in chunks)
            self._bytes[name] = max(packed, 0), max(sum(chunk.total_uncompressed_size for chunk in chunks), 0)
        return self._bytes[name]

    def zones(self, field: Field) -> Sequence[Zone] | None:
        if field not in self._zones:
            name = field.name.lower()
            own = self.columns[name].field.type if name in self.columns else None
            is_alike = own == field.type or bool(own and own.is_exact and field.type.is_exact and not own.scale)
            is_alike |= (own, field.type) == (t.VARCHAR, t.UUID) and FINITE in self.notes  # as sqlmr stores them
            is_bounded = is_ordered(field.type) or name in json.loads(self.notes.get(FINITE, "[]"))
            statistics = self._statistics(name) if is_alike and is_bounded else None
            self._zones[field] = statistics and [_zone(each, field) for each in statistics]
        return self._zones[field]

    def nulls(self, field: Field) -> Sequence[bool]:
        return [_null_count(each) != 0 for each in self._statistics(field.name) or ()]

    def is_empty(self, field: Field, placement: Placement) -> bool:
        counts = list(map(_null_count, self._statistics(field.name) or [None]))
        return super().is_empty(field, placement) if None in counts else sum(filter(None, counts)) == self.rows


def parquet_part(file: File, *, binary_as_string: bool = False) -> ParquetPart:
    return _remembered_part(file, binary_as_string)


@functools.lru_cache(maxsize=4096)
def _remembered_part(file: File, binary_as_string: bool) -> ParquetPart:
    return ParquetPart(file, binary_as_string=binary_as_string)


def _null_count(statistics: Any) -> int | None:
    return statistics.null_count if statistics and statistics.has_null_count else None


def _held_uuid(bound: bytes | str | uuid.UUID) -> int:
    return uuid.UUID(bound.hex() if isinstance(bound, bytes) else str(bound)).int - t.UNSIGNED_OFFSET


def _zone(statistics: Any, field: Field) -> Zone:
    if not statistics or not statistics.has_min_max or "nanoseconds" in str(statistics.logical_type):
        return None
    try:
        low, high = statistics.min, statistics.max
        if field.type == t.UUID:
            low, high = _held_uuid(low), _held_uuid(high)
    except (ValueError, OverflowError):  # Python cannot hold it, or text was cut inside a character
        return None
    if isinstance(low, dt.datetime):
        low, high = low.replace(tzinfo=None), high.replace(tzinfo=None)
    elif isinstance(low, bytes) or field.type.is_timestamp:
        return None
    return (low, high) if low <= high else None
