"""What Parquet and Arrow files share: a schema, and two decoders.

Polars is the faster, and takes filters into its scan. PyArrow decodes the rows if a wanted column has a type or an
encoding that Polars gets wrong.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl
from polars.io.plugins import register_io_source

from sqlmr.compiler.catalog import Field
from sqlmr.errors import SourceError
from sqlmr.runtime.kernels.dtypes import dtype_of, imported, type_of
from sqlmr.runtime.sources.columns import aligned, check_readable, column_message, field_names, field_of, unreadable
from sqlmr.runtime.sources.files import File, reading
from sqlmr.runtime.sources.objects import storage_options
from sqlmr.runtime.sources.parts import Part, Piece

if TYPE_CHECKING:
    from sqlmr.runtime.sources.arrow_types import Conversion

# Each stream holds one of Polars' few hundred threads, and a task may have more files than that. So small pieces
# are decoded at once.
_FEWEST_STREAMED_ROWS = 250_000


def scan_options(file: File) -> dict[str, Any]:
    options = {"storage_options": storage_options(file.location) or None, "credential_provider": None}
    return {"glob": False, "hive_partitioning": False, **options}


class Decoder(Protocol):
    """Reads a file with PyArrow. It travels to a worker."""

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

    def conversion(self) -> Conversion:
        from sqlmr.runtime.sources.arrow_types import conversion_of

        return conversion_of(self.arrow, self.annotations)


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
        # For timestamps with Parquet's older annotations, only Polars agrees with DuckDB that they have no zone.
        agreed = Field(field.name, found) if found and dtype_of(found) == dtype_of(field.type) else None
        columns.append(StoredColumn(place, agreed or field, schema.field(place), annotations[place], bool(agreed)))
    return columns


def polars_columns(file: File, schema: pl.Schema) -> list[StoredColumn]:
    """The columns of a file that PyArrow refuses, as it does those with Polars' 128-bit integers."""
    named = zip(field_names(schema, file.path), schema.dtypes(), strict=True)
    return [StoredColumn(place, field_of(name, dtype, file.path)) for place, (name, dtype) in enumerate(named)]


@dataclass(frozen=True)
class _PolarsRows:
    """`scan` gives the whole file and its types. `stored` has the fields to read, by place; `count` is None for all."""

    file: File
    scan: Callable[[], tuple[pl.LazyFrame, pl.Schema]]
    stored: tuple[tuple[int, Field], ...]
    fields: tuple[Field, ...]
    start: int
    count: int | None

    def read(self) -> pl.LazyFrame:
        rows, schema = self.scan()
        dtypes, values = schema.dtypes(), {}
        for place, field in self.stored:
            value = imported(pl.nth(place), dtypes[place], f'the column "{field.name}" of {self.file.path}')
            values[field.name.lower()] = value, field.type
        rows = rows if self.count is None else rows.slice(self.start, self.count)
        return aligned(rows, values, self.fields, self.file.path)


@dataclass(frozen=True)
class _PyArrowRows:
    file: File
    decoder: Decoder
    stored: tuple[StoredColumn, ...]
    fields: tuple[Field, ...]
    start: int
    stop: int

    def read(self) -> pl.LazyFrame:
        if not self.stored:
            return aligned(pl.LazyFrame(height=self.stop - self.start), {}, self.fields, self.file.path)
        schema = {str(column.place): dtype_of(column.field.type) for column in self.stored}
        values = {each.field.name.lower(): (pl.col(str(each.place)), each.field.type) for each in self.stored}
        if self.stop - self.start < _FEWEST_STREAMED_ROWS:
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
            return conversion.series(array).alias(str(column.place))
        except (ValueError, IndexError, NotImplementedError) as error:
            raise SourceError(column_message(column.field.name, self.file.path, error)) from None


class ColumnarPart(Part):
    """A Parquet or Arrow file."""

    def __init__(self, file: File, columns: Sequence[StoredColumn], rows: int) -> None:
        super().__init__(file, tuple(column.field for column in columns), rows)
        self.columns = {column.field.name.lower(): column for column in columns}

    @abc.abstractmethod
    def polars_scan(self) -> Callable[[], tuple[pl.LazyFrame, pl.Schema]]:
        """A function that can travel to a worker."""

    @abc.abstractmethod
    def decoder(self) -> Decoder: ...

    def suits_polars(self, column: StoredColumn) -> bool:
        return column.suits_polars

    def piece(self, fields: tuple[Field, ...], start: int, stop: int) -> Piece:
        wanted = {field.name.lower() for field in fields}
        stored = tuple(column for name, column in self.columns.items() if name in wanted)
        check_readable(column.field for column in stored)
        if not stored or not all(map(self.suits_polars, stored)):
            return _PyArrowRows(self.file, self.decoder(), stored, fields, start, stop)
        places = tuple((column.place, column.field) for column in stored)
        count = None if stop - start == self.rows else stop - start
        return _PolarsRows(self.file, self.polars_scan(), places, fields, start, count)
