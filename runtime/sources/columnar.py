"""What Parquet, Arrow, ORC and Avro files share: a schema, and two decoders.

Polars is the faster, and takes filters into its scan. PyArrow decodes the rows if a wanted column has a type or an
encoding that Polars gets wrong.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, Self

import polars as pl
from polars.io.plugins import register_io_source

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.catalog import Field
from sqlmr.errors import DataError, SourceError
from sqlmr.runtime.kernels.dtypes import INFINITY, dtype_of, imported, type_of
from sqlmr.runtime.sources.annotated import annotated, reconciled
from sqlmr.runtime.sources.columns import aligned, check_readable, column_message, field_names, field_of, unreadable
from sqlmr.runtime.sources.files import File, reading
from sqlmr.runtime.sources.julian import from_julian
from sqlmr.runtime.sources.members import Member
from sqlmr.runtime.sources.objects import polars_options
from sqlmr.runtime.sources.parts import Batchable, Part, Piece

if TYPE_CHECKING:
    from sqlmr.runtime.sources.arrow_types import Conversion

# Each stream holds one of Polars' few hundred threads, and a task may have more files than that. So small pieces
# are decoded at once.
_FEWEST_STREAMED_ROWS = 250_000
_LARGEST_BATCHED = 100_000  # rows
# Both decoders take INT96's Julian day for unsigned, and wrap around. So a negative one, which Spark writes for a time
# that overflows, shows only as a time that is absurdly far off. These are the microseconds of 4714 BC and of AD 33658.
_INT96_RANGE = -2_440_588 * t.DAY_MICROS, 10**18


# Gives the rows of some files of one schema, and their types. It travels to a worker.
Scan = Callable[[tuple[File, ...]], tuple[pl.LazyFrame, pl.Schema]]


def scan_options(file: File) -> dict[str, Any]:
    options = {"storage_options": polars_options(file.location), "credential_provider": None}
    return {"glob": False, "hive_partitioning": False, **options}


def scan_source(file: File) -> str | bytes:
    """A file that Polars cannot reach is left to PyArrow, and comes here only if PyArrow has refused it."""
    return file.location if file.suits_polars else file.content()


class Decoder(Protocol):
    """Reads a file into Arrow arrays. It travels to a worker."""

    def batches(self, places: Sequence[int], start: int, stop: int) -> Iterator[tuple[int, Any]]:
        """Record batches of the columns at some ascending places that cover the rows, each with its first row."""


@dataclass(frozen=True)
class StoredColumn:
    """A column of a file, at `place`. `arrow` is its Arrow field, and `annotations` its leaves' Parquet types."""

    place: int
    field: Field
    arrow: Any = None
    annotations: tuple[str, ...] = ()
    suits_polars: bool = True
    has_int96: bool = False
    is_julian: bool = False

    def conversion(self) -> Conversion:
        from sqlmr.runtime.sources.arrow_types import conversion_of

        return conversion_of(self.arrow, self.annotations)

    def checked(self, value: pl.Expr, file: File) -> pl.Expr:
        """Its values in the kernels' form, or an error for an INT96 that has overflowed."""

        def check(values: pl.Series) -> pl.Series:
            if not _fits_int96(values):
                raise SourceError(column_message(self.field.name, file.path, "an INT96 timestamp is out of range"))
            return values

        if self.is_julian:
            return from_julian(value, self.field.type)
        return value.map_batches(check, dtype_of(self.field.type), is_elementwise=True) if self.has_int96 else value


def _fits_int96(values: pl.Series) -> bool:
    if isinstance(values.dtype, pl.List):
        return _fits_int96(values.explode(empty_as_null=False, keep_nulls=False))
    if isinstance(values.dtype, pl.Struct):
        return all(map(_fits_int96, values.struct.unnest()))
    if not isinstance(values.dtype, pl.Datetime):
        return True
    micros = values.to_physical()
    return (micros.is_between(*_INT96_RANGE) | (micros == INFINITY)).all()


def stored_columns(
    file: File, schema: Any, annotations: Sequence[tuple[str, ...]], polars_schema: Callable[[], pl.Schema] | None
) -> list[StoredColumn]:
    """The columns by PyArrow's schema. Polars is asked for its own only if that will not make it panic.

    Without `polars_schema`, PyArrow decodes them all.
    """
    from sqlmr.runtime.sources.arrow_types import NoSqlTypeError, PolarsSupport, conversion_of

    fields: list[Field] = []
    supports = []
    for name, arrow, own in zip(field_names(schema.names, file.path), schema, annotations, strict=True):
        try:
            kind, _, support = conversion_of(arrow, own)
            fields.append(Field(name, kind))
            supports.append(support)
        except NoSqlTypeError as error:
            fields.append(unreadable(name, file.path, error))
            supports.append(PolarsSupport.FAILS)
    try:
        dtypes = [] if polars_schema is None or PolarsSupport.FAILS in supports else polars_schema().dtypes()
    except SourceError:
        dtypes = []
    columns = []
    for place, field in enumerate(fields):
        is_trusted = len(dtypes) == len(fields) and supports[place] == PolarsSupport.READS_COLUMN
        found = type_of(dtypes[place]) if is_trusted else None
        both = found and reconciled(found, field.type)
        agreed = both and Field(field.name, both)
        columns.append(StoredColumn(place, agreed or field, schema.field(place), annotations[place], bool(agreed)))
    return columns


def polars_columns(file: File, schema: pl.Schema) -> list[StoredColumn]:
    """The columns of a file that PyArrow refuses, as it does those with Polars' 128-bit integers."""
    named = zip(field_names(schema, file.path), schema.dtypes(), strict=True)
    return [StoredColumn(place, field_of(name, dtype, file.path)) for place, (name, dtype) in enumerate(named)]


@dataclass(frozen=True)
class _PolarsRows(Batchable):
    """Small whole files that have one `schema_key` are scanned together."""

    file: File
    scan: Scan
    stored: tuple[StoredColumn, ...]
    fields: tuple[Field, ...]
    start: int
    stop: int
    is_whole: bool
    schema_key: bytes | None

    @property
    def rows(self) -> int:
        return self.stop - self.start

    @property
    def batch_key(self) -> Hashable:
        return self.schema_key

    @classmethod
    def read_batch(cls, pieces: Sequence[Self]) -> pl.LazyFrame:
        first = pieces[0]
        rows, schema = first.scan(tuple(piece.file for piece in pieces))
        return first._fields_of(rows, schema, f"{first.file.path} or a file after it")

    def read(self) -> pl.LazyFrame:
        rows, schema = self.scan((self.file,))
        return self._fields_of(rows if self.is_whole else rows.slice(self.start, self.rows), schema, self.file.path)

    def _fields_of(self, rows: pl.LazyFrame, schema: pl.Schema, source: str) -> pl.LazyFrame:
        def converted(value: pl.Expr, dtype: object, column: StoredColumn) -> tuple[pl.Expr, t.Type]:
            kind, decoded, origin = column.field.type, type_of(dtype), f'the column "{column.field.name}" of {source}'
            assert decoded
            value = annotated(imported(value, dtype, origin), dtype_of(decoded), kind, origin)
            return column.checked(value, self.file), kind

        dtypes, columns = schema.dtypes(), {column.field.name.lower(): column for column in self.stored}
        values: dict[str | Field, tuple[pl.Expr, t.Type]] = {
            name: converted(pl.nth(column.place), dtypes[column.place], column) for name, column in columns.items()
        }
        for member in self.fields:
            column = columns.get(member.name.lower())
            if not (isinstance(member, Member) and column and column.field.type == member.struct.type):
                continue
            if alone := member.in_file(pl.nth(column.place), dtypes[column.place]):
                values[member] = converted(*alone, replace(column, field=member))
        return aligned(rows, values, self.fields, source)


@dataclass(frozen=True)
class _PyArrowRows(Batchable):
    file: File
    decoder: Decoder
    stored: tuple[StoredColumn, ...]
    fields: tuple[Field, ...]
    start: int
    stop: int

    @property
    def rows(self) -> int:
        return self.stop - self.start

    @property
    def batch_key(self) -> Hashable:
        """Pieces that decode nothing are only counted."""
        return None if self.stored or self.rows > _LARGEST_BATCHED else self.fields

    @classmethod
    def read_batch(cls, pieces: Sequence[Self]) -> pl.LazyFrame:
        return aligned(pl.LazyFrame(height=sum(piece.rows for piece in pieces)), {}, pieces[0].fields, "")

    def read(self) -> pl.LazyFrame:
        if not self.stored:
            return self.read_batch([self])
        schema = {str(column.place): dtype_of(column.field.type) for column in self.stored}
        values: dict[str | Field, tuple[pl.Expr, t.Type]] = {
            each.field.name.lower(): (each.checked(pl.col(str(each.place)), self.file), each.field.type)
            for each in self.stored
        }
        if self.rows < _FEWEST_STREAMED_ROWS:
            rows = pl.concat([pl.DataFrame(schema=schema), *self._frames(self.stop)]).lazy()
        else:
            rows = register_io_source(self._source, schema=schema)
        return aligned(rows, values, self.fields, self.file.path)

    def _source(
        self, names: list[str] | None, predicate: pl.Expr | None, most: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for rows in self._frames(self.stop if most is None else min(self.stop, self.start + most)):
            rows = rows if predicate is None else rows.filter(predicate)
            yield rows if names is None else rows.select(names)

    def _frames(self, stop: int) -> Iterator[pl.DataFrame]:
        conversions, due = [column.conversion() for column in self.stored], self.start
        with reading(self.file):
            for first, batch in self.decoder.batches([column.place for column in self.stored], self.start, stop):
                if first <= due < first + batch.num_rows:
                    batch.validate()
                    wanted = batch.slice(due - first, stop - due)
                    due += wanted.num_rows
                    yield pl.DataFrame(list(map(self._series, self.stored, conversions, wanted.columns)))
                if due == stop:
                    return
            if due < stop:
                raise ValueError("it has fewer rows than it says.")

    def _series(self, column: StoredColumn, conversion: Conversion, array: Any) -> pl.Series:
        try:
            return conversion._replace(type=column.field.type).series(array).alias(str(column.place))
        except (ValueError, IndexError, NotImplementedError, DataError) as error:
            raise SourceError(column_message(column.field.name, self.file.path, error)) from None


class ColumnarPart(Part):
    """A file that has a schema. Those with one `schema_key` can be read in one scan."""

    schema_key: bytes | None = None
    reads_members = True

    def __init__(self, file: File, columns: Sequence[StoredColumn], rows: int) -> None:
        super().__init__(file, tuple(column.field for column in columns), rows)
        self.columns = {column.field.name.lower(): column for column in columns}

    def polars_scan(self) -> Scan:
        """A function that can travel to a worker. Only a format whose columns may suit Polars has one."""
        raise NotImplementedError

    @abc.abstractmethod
    def decoder(self, start: int, stop: int) -> Decoder:
        """For a range of its rows."""

    def suits_polars(self, column: StoredColumn) -> bool:
        return column.suits_polars

    def piece(self, fields: tuple[Field, ...], start: int, stop: int) -> Piece:
        wanted = {field.name.lower() for field in fields}
        stored = tuple(column for name, column in self.columns.items() if name in wanted)
        check_readable(column.field for column in stored)
        if not stored or not all(map(self.suits_polars, stored)):
            return _PyArrowRows(self.file, self.decoder(start, stop), stored, fields, start, stop)
        is_whole = stop - start == self.rows
        key = self.schema_key if is_whole and self.rows <= _LARGEST_BATCHED and not self.file.is_remote else None
        places = tuple(map(_without_arrow, stored))
        return _PolarsRows(self.file, self.polars_scan(), places, fields, start, stop, is_whole, key)


def _without_arrow(column: StoredColumn) -> StoredColumn:
    """All that Polars' reader needs of it, which is less to send."""
    return StoredColumn(column.place, column.field, has_int96=column.has_int96)
