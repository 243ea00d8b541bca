"""What Delta and Iceberg tables share: a version lists data files, with mapped columns and deleted rows.

A file's part counts only the rows that are left, so all else about reading files holds for these too.
"""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sqlmr.compiler.algebra.scalars import Column, Literal, Scalar
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.catalog import Field
from sqlmr.errors import SourceError
from sqlmr.runtime.sources import objects
from sqlmr.runtime.sources.avro import AvroPart
from sqlmr.runtime.sources.column_mapping import FieldMapping, StoredName, name_in_file
from sqlmr.runtime.sources.columnar import ColumnarPart
from sqlmr.runtime.sources.columns import UnreadableField
from sqlmr.runtime.sources.files import File, in_parallel
from sqlmr.runtime.sources.members import Member
from sqlmr.runtime.sources.orc import OrcPart
from sqlmr.runtime.sources.parquet import parquet_part
from sqlmr.runtime.sources.parts import Part, Piece, Unreadable
from sqlmr.runtime.sources.placement import Placement
from sqlmr.runtime.sources.pruning import Zone

Rows = NDArray[np.int64]

PARTS: dict[str, Callable[[File], ColumnarPart]] = {"parquet": parquet_part, "orc": OrcPart, "avro": AvroPart}
_ABSENT = "\0"  # the name of no column
# With more rows to search for deleted values, the workers do it.
_MOST_SEARCHED_HERE = 1_000_000


class Deletion(Protocol):
    """Some of a data file's rows, which a later version has deleted. It is hashable, and travels to a worker."""

    @property
    def reads_data(self) -> bool:
        """Whether the data file must be read to find them."""

    def rows_of(self, part: ColumnarPart) -> Rows:
        """Their numbers in the file."""


class DataFile(NamedTuple):
    """`defaults` has values, by a field's place, that stand in for the field if the file lacks it."""

    path: str
    format: str = "parquet"
    deletions: tuple[Deletion, ...] = ()
    defaults: tuple[tuple[int, Any], ...] = ()


class Selection(NamedTuple):
    """Some of a version's files, and how many it has in all. `constants` has each partition key's value for each."""

    files: tuple[DataFile, ...]
    total: int | None
    constants: Mapping[str, pl.Series]


class Snapshot(Protocol):
    """One version of a table."""

    @property
    def fields(self) -> tuple[Field, ...]: ...

    @property
    def stored_names(self) -> tuple[StoredName, ...]:
        """One for each field."""

    def files_for(self, condition: Scalar, positions: Mapping[Column, int]) -> Selection:
        """The files that may have a row that meets the condition, as far as the table's metadata tells."""


def check_reference(path: str, table: str) -> str:
    """Whoever wrote a table in a store chose the paths in it, so they may not lead to this machine's files."""
    if objects.is_url(path):
        objects.check_url(path)
    is_foreign = objects.scheme_of(path) != objects.scheme_of(table) or "::" in path
    if is_foreign and (objects.needs_fsspec(path) or (objects.is_url(table) and not objects.is_url(path))):
        kind = "file" if objects.is_url(path) else "local file"
        where = "in an object store" if objects.is_url(table) else "local"
        raise SourceError(f"The table {table} is {where}, but names the {kind} {path}.")
    return path


@dataclass(frozen=True)
class _MappedPiece:
    """`live` has a flag for each row of the stored piece, if any is deleted."""

    stored: Piece
    mappings: tuple[FieldMapping | None, ...]
    live: pl.Series | None
    path: str

    def read(self) -> pl.LazyFrame:
        rows = self.stored.read()
        names = rows.collect_schema().names()
        if (live := self.live) is not None:
            is_live = pl.col("\0row").map_batches(live.gather, pl.Boolean, is_elementwise=True)
            rows = rows.with_row_index("\0row").filter(is_live).drop("\0row")
        pairs = zip(names, self.mappings, strict=False)
        return rows.with_columns(own.apply(pl.col(name), self.path).alias(name) for name, own in pairs if own)


class SnapshotPart(Part):
    """A data file with the table's fields, and without the rows whose numbers are `deleted`."""

    def __init__(
        self,
        stored: ColumnarPart,
        entry: DataFile,
        fields: tuple[Field, ...],
        names: Sequence[StoredName],
        deleted: Rows,
    ) -> None:
        if len(deleted) and not 0 <= deleted[0] <= deleted[-1] < stored.rows:
            raise SourceError(f"The table deletes rows of {entry.path} that the file does not have.")
        super().__init__(stored.file, fields, stored.rows - len(deleted))
        self._stored, self._entry, self._names, self._deleted = stored, entry, names, deleted

    @property
    def identity(self) -> str:
        return self.file.identity + (repr(self._entry.deletions) if self._entry.deletions else "")

    @functools.cached_property
    def _places(self) -> dict[str, int]:
        return {field.name: place for place, field in enumerate(self.fields)}

    @functools.cached_property
    def _own_names(self) -> list[StoredName]:
        return [name_in_file(c.field.name, c.field.type, c.arrow) for c in self._stored.columns.values()]

    def _source_of(self, field: Field) -> tuple[Field, FieldMapping | None]:
        """The field to ask of the file, and what is then still to do. The file's part converts a plain value itself."""
        number = self._places[field.name]
        wanted = self._names[number]
        if not wanted.names and all(own.id is None for own in self._own_names):
            raise SourceError(f"{self.file.path} has no field ids, and its table has no name mapping.")
        if (place := wanted.place_among(self._own_names)) is None:
            default = dict(self._entry.defaults).get(number, wanted.default)
            return Field(_ABSENT, field.type), None if default is None else FieldMapping(
                field, Literal(default, field.type)
            )
        own = self._stored.fields[place]
        if not field.type.children or isinstance(own, UnreadableField):
            return Field(own.name, field.type), None
        mapping = FieldMapping.of(field, wanted, own.type, self._own_names[place])
        return own, None if mapping.changes_nothing else mapping

    @functools.cached_property
    def reads_members(self) -> bool:  # type: ignore[override]
        """If the file has its structs just as the table does."""
        return all(self._source_of(field)[1] is None for field in self.fields if field.type.names)

    def _source_of_member(self, member: Member) -> tuple[Field, None]:
        struct, _ = self._source_of(member.struct)
        return replace(member, name=struct.name, struct=struct), None

    def piece(self, fields: tuple[Field, ...], start: int, stop: int) -> Piece:
        sources = [
            self._source_of_member(each) if isinstance(each, Member) else self._source_of(each) for each in fields
        ]
        first, end = self._stored_row(start), self._stored_row(stop - 1) + 1
        stored = self._stored.piece(tuple(field for field, _ in sources), first, end)
        mappings, live = tuple(mapping for _, mapping in sources), None
        if end - first > stop - start:
            flags = np.ones(end - first, bool)
            flags[
                self._deleted[np.searchsorted(self._deleted, first) : np.searchsorted(self._deleted, end)] - first
            ] = False
            live = pl.Series(flags)
        return _MappedPiece(stored, mappings, live, self.file.path) if live is not None or any(mappings) else stored

    def _stored_row(self, row: int) -> int:
        """The number in the file of one of the rows that are left."""
        deleted = self._deleted
        return row + bisect.bisect_right(range(len(deleted)), row, key=lambda count: deleted[count] - count)

    @functools.cached_property
    def _ends(self) -> list[int]:
        ends = np.array(self._stored.ends(), np.int64)
        return list((ends - np.searchsorted(self._deleted, ends)).tolist())

    def ends(self) -> Sequence[int]:
        return self._ends

    def _stored_field(self, name: str, kind: Type) -> Field:
        place = self._names[self._places[name]].place_among(self._own_names)
        return Field(_ABSENT if place is None else self._stored.fields[place].name, kind)

    def stored_bytes(self, name: str) -> float:
        return self._stored.stored_bytes(self._stored_field(name, self.fields[self._places[name]].type).name)

    def packed_bytes(self, name: str) -> float:
        return self._stored.packed_bytes(self._stored_field(name, self.fields[self._places[name]].type).name)

    def zones(self, field: Field) -> Sequence[Zone] | None:
        return self._stored.zones(self._stored_field(field.name, field.type)) if field.name in self._places else None

    def nulls(self, field: Field) -> Sequence[bool]:
        return self._stored.nulls(self._stored_field(field.name, field.type))


def _deleted_rows(part: ColumnarPart, deletions: Sequence[Deletion]) -> Rows:
    return np.unique(np.concatenate([np.empty(0, np.int64), *[deletion.rows_of(part) for deletion in deletions]]))


def parts_of(
    snapshot: Snapshot, entries: Sequence[DataFile], files: Sequence[File], placement: Placement
) -> list[Part]:
    """The fault of a file, or of its deletions, matters only to a query that reads it."""

    def opened(number: int) -> ColumnarPart | Unreadable:
        try:
            return PARTS[entries[number].format](files[number])
        except SourceError as error:
            return Unreadable(files[number], error)

    def mapped(number: int) -> Part:
        if not isinstance(part := stored[number], ColumnarPart):
            return part
        try:
            deleted = found[number] if number in found else _deleted_rows(part, entries[number].deletions)
            return SnapshotPart(part, entries[number], snapshot.fields, snapshot.stored_names, deleted)
        except SourceError as error:
            return Unreadable(part.file, error)

    stored = in_parallel(opened, range(len(files)), files)
    searched = {
        number: (part.file, functools.partial(_deleted_rows, part, entries[number].deletions))
        for number, part in enumerate(stored)
        if isinstance(part, ColumnarPart) and any(deletion.reads_data for deletion in entries[number].deletions)
    }
    found: dict[int, Rows] = {}
    if sum(stored[number].rows for number in searched) > _MOST_SEARCHED_HERE:
        found = dict(zip(searched, placement.each(list(searched.values()), prefer_workers=True), strict=True))
    return in_parallel(mapped, range(len(files)), files)
