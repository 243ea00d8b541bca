"""One snapshot of an Iceberg table: its fields, and the data files and deletes that a filter leaves."""

from __future__ import annotations

import contextlib
import functools
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
from pyiceberg.expressions import BooleanExpression
from pyiceberg.io import FileIO, InputFile, InputStream, OutputFile
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFileContent, ManifestContent, ManifestEntry
from pyiceberg.serializers import Compressor, FromByteStream
from pyiceberg.table import ManifestGroupPlanner
from pyiceberg.table.delete_file_index import DeleteFileIndex
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import ListType, MapType, NestedField, StructType

from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.compiler.catalog import Field
from sqlmr.errors import BindError, Error, SourceError, UnsupportedError
from sqlmr.runtime.kernels.literals import values_of
from sqlmr.runtime.sources import objects
from sqlmr.runtime.sources.arrow_types import conversion_of
from sqlmr.runtime.sources.column_mapping import StoredName
from sqlmr.runtime.sources.columns import field_names
from sqlmr.runtime.sources.files import File, in_parallel
from sqlmr.runtime.sources.iceberg.deletes import EqualityDeletes, PositionDeletes
from sqlmr.runtime.sources.iceberg.filters import implied_filter
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.snapshots import DataFile, Deletion, Selection, check_reference

_REMEMBERED_FILTERS = 8


class _Deletes(NamedTuple):
    """`by_value` has those of each partition, with their sequence numbers."""

    by_position: DeleteFileIndex
    by_value: dict[object, list[tuple[int, EqualityDeletes]]]


class _Input(InputFile):
    """A manifest, or a list of them."""

    def __len__(self) -> int:
        return File.at(self.location).size

    def exists(self) -> bool:
        return True

    def open(self, seekable: bool = True) -> InputStream:
        return io.BytesIO(File.at(self.location).content())


class _Files(FileIO):
    """PyIceberg reads through this, so with sqlmr's keys, and whatever endpoint or class a table's properties name."""

    def __init__(self, locate: Callable[[str], str]) -> None:
        super().__init__()
        self._locate = locate

    def new_input(self, location: str) -> InputFile:
        return _Input(self._locate(location))

    def new_output(self, location: str) -> OutputFile:
        raise NotImplementedError

    def delete(self, location: str | InputFile | OutputFile) -> None:
        raise NotImplementedError


@contextlib.contextmanager
def _reporting(path: str) -> Iterator[None]:
    """PyIceberg's errors have no common class."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        cause = " ".join(str(error).splitlines()[:2]) or type(error).__name__
        raise SourceError(f"Cannot use the Iceberg table of {path}: {cause}") from None


@functools.lru_cache(maxsize=16)
def snapshot_in(file: File, options: Options) -> IcebergSnapshot:
    with _reporting(file.path):
        return IcebergSnapshot(file, options)


class IcebergSnapshot:
    """The current snapshot has the current schema, and one that the options choose has its own."""

    def __init__(self, file: File, options: Options) -> None:
        compressor = Compressor.get_compressor(file.path.replace(".metadata.json.gz", ".gz.metadata.json"))
        metadata = FromByteStream.table_metadata(io.BytesIO(file.content()), compression=compressor)
        self._path, self._written_at = file.path, metadata.location.rstrip("/")
        self._moved_to = file.path.rsplit("/", 2)[0] if options.allow_moved_paths else None
        chosen = _chosen_snapshot(metadata, options, file.path)
        if chosen and chosen.schema_id is not None:
            metadata = metadata.model_copy(update={"current_schema_id": chosen.schema_id})
        self._metadata, self._snapshot, self._files = (
            metadata,
            chosen or metadata.current_snapshot(),
            _Files(self._locate),
        )
        self._columns = columns = metadata.schema().fields
        self._mapped_names = mapping.root if (mapping := metadata.name_mapping()) else []
        names = field_names([column.name for column in columns], file.path)
        self.fields = tuple(map(_field_of, names, columns))
        self.stored_names = tuple(_stored_name(column, self._mapped_names) for column in columns)
        self._selections: dict[str, Selection] = {}

    def _locate(self, uri: str) -> str:
        """Where a file is that the metadata names. Iceberg's paths have no escapes."""
        if self._moved_to and uri.startswith(f"{self._written_at}/"):
            return self._moved_to + uri.removeprefix(self._written_at)
        path = re.sub(r"^file:(//(localhost)?)?(?=/)", "", re.sub("^s3n://", "s3://", uri))
        if not objects.is_url(path) and not path.startswith("/"):
            raise SourceError(f"{self._path} has relative paths, such as {uri}. Add allow_moved_paths = true.")
        return check_reference(path, self._path)

    def files_for(self, condition: Scalar, positions: Mapping[Column, int]) -> Selection:
        names = {column: self._columns[place].name for column, place in positions.items() if place < len(self._columns)}
        with _reporting(self._path):
            wanted = implied_filter(condition, names, self._metadata.schema())
            selection = self._selections.get(key := repr(wanted)) or self._selected(wanted)
        self._selections = dict([*self._selections.items(), (key, selection)][-_REMEMBERED_FILTERS:])
        return selection

    @functools.cached_property
    def _manifests(self) -> list[Any]:
        try:
            return list(self._snapshot.manifests(self._files)) if self._snapshot else []
        except SourceError as error:
            is_in_place = self._moved_to or self._written_at.endswith(self._path.rsplit("/", 2)[0])
            hint = "" if is_in_place else " If the table was moved, add allow_moved_paths = true."
            raise SourceError(f"{error}{hint}") from None

    def _selected(self, wanted: BooleanExpression) -> Selection:
        """The files are in the order in which they were added."""
        manifests = [each for each in self._manifests if each.content == ManifestContent.DATA]
        planner = ManifestGroupPlanner(self._metadata, self._files, wanted)
        entries = [entry for own in planner.plan_manifest_entries(manifests[::-1]) for entry in own]
        data = sorted(
            (each for each in entries if each.data_file.content == DataFileContent.DATA), key=_sequence_number
        )
        # PyIceberg has no way to commit a file of deletes but in a manifest of data files.
        strays = [each for each in entries if each.data_file.content != DataFileContent.DATA]
        deletes = self._index_of([*self._delete_entries, *strays])
        counts = [(each.added_files_count, each.existing_files_count) for each in manifests]
        total = None if any(None in pair for pair in counts) else sum(map(sum, counts))
        return Selection(tuple(self._data_file(entry, deletes) for entry in data), total, {})

    def _data_file(self, entry: ManifestEntry, index: _Deletes) -> DataFile:
        file, number = entry.data_file, _sequence_number(entry)
        by_position, by_value = index
        deletions: list[Deletion] = [
            PositionDeletes(self._locate(each.file_path), _format_of(each), file.file_path)
            for each in sorted(by_position.for_data_file(number, file, file.partition), key=lambda own: own.file_path)
        ]
        for partition in dict.fromkeys((None, self._partition_of(file))):
            deletions += [deletes for since, deletes in by_value.get(partition, ()) if since > number]
        return DataFile(self._locate(file.file_path), _format_of(file), tuple(deletions), self._identity_values(file))

    def _partition_of(self, file: Any) -> object:
        """None for a file of no partition. Its deletes by value apply to all."""
        return None if self._metadata.specs()[file.spec_id].is_unpartitioned() else (file.spec_id, file.partition)

    @functools.cached_property
    def _delete_entries(self) -> list[ManifestEntry]:
        manifests = [each for each in self._manifests if each.content == ManifestContent.DELETES]
        entries = in_parallel(lambda each: each.fetch_manifest_entry(self._files), manifests, [File(self._path, 0, 0)])
        return [entry for own in entries for entry in own]

    def _index_of(self, entries: Sequence[ManifestEntry]) -> _Deletes:
        by_position, by_value = index = _Deletes(DeleteFileIndex(), {})
        for entry in entries:
            file = entry.data_file
            if file.content == DataFileContent.POSITION_DELETES:
                by_position.add_delete_file(entry, file.partition)
            else:
                by_value.setdefault(self._partition_of(file), []).append(
                    (_sequence_number(entry), self._by_value(file))
                )
        return index

    def _by_value(self, file: Any) -> EqualityDeletes:
        """Its columns count even if they have since been dropped."""
        schemas = sorted(self._metadata.schemas, key=lambda schema: schema.schema_id)
        known = {column.field_id: column for schema in schemas for column in schema.fields}
        if not file.equality_ids or not known.keys() >= set(file.equality_ids):
            raise UnsupportedError(f"{file.file_path} deletes rows by a field inside a struct, which sqlmr cannot.")
        columns = [known[number] for number in file.equality_ids]
        fields = tuple(_field_of(str(column.field_id), column) for column in columns)
        names = tuple(_stored_name(column, self._mapped_names) for column in columns)
        return EqualityDeletes(self._locate(file.file_path), _format_of(file), fields, names)

    def _identity_values(self, file: Any) -> tuple[tuple[int, Any], ...]:
        """A file that was taken over from Hive lacks its partition's columns."""
        places = {column.field_id: place for place, column in enumerate(self._columns)}
        return tuple(
            (places[key.source_id], _held(file.partition[number], self._columns[places[key.source_id]].field_type))
            for number, key in enumerate(self._metadata.specs()[file.spec_id].fields)
            if isinstance(key.transform, IdentityTransform) and key.source_id in places
        )


def _chosen_snapshot(metadata: Any, options: Options, path: str) -> Any:
    """None unless the options choose one."""
    number, moment = options.snapshot_from_id, options.snapshot_from_timestamp
    if number is not None and moment is not None:
        raise BindError("Give only one of snapshot_from_id and snapshot_from_timestamp.")
    if moment is not None:
        earlier = [entry for entry in metadata.snapshot_log if entry.timestamp_ms <= moment.timestamp() * 1000]
        if not earlier:
            raise SourceError(f"The Iceberg table of {path} has no snapshot from {moment} or before.")
        number = earlier[-1].snapshot_id
    if number is not None and not metadata.snapshot_by_id(number):
        raise SourceError(f"The Iceberg table of {path} has no snapshot {number}.")
    return None if number is None else metadata.snapshot_by_id(number)


def _sequence_number(entry: ManifestEntry) -> int:
    return entry.sequence_number or 0


def _format_of(file: Any) -> str:
    return str(file.file_format.value).lower()


def _field_of(name: str, column: NestedField) -> Field:
    return Field(name, conversion_of(pa.field(name, schema_to_pyarrow(column.field_type))).type)


@functools.lru_cache(maxsize=4096)
def _held(value: Any, kind: Any) -> Any:
    """One of PyIceberg's values as literals hold it."""
    if value is None:
        return None
    conversion = conversion_of(pa.field("value", arrow := schema_to_pyarrow(kind)))
    return values_of(conversion.series(pa.array([value], arrow)), conversion.type)[0]


def _stored_name(column: NestedField, mapped: Sequence[Any]) -> StoredName:
    """`mapped` is the table's name mapping at the column's level, for files that have no ids."""
    names, inner = next(((own.names, own.fields) for own in mapped if own.field_id == column.field_id), ((), ()))
    match kind := column.field_type:
        case StructType():
            children = kind.fields
        case ListType():
            children = (kind.element_field,)
        case MapType():
            children = (kind.key_field, kind.value_field)
        case _:
            children = ()
    below = tuple(_stored_name(child, inner) for child in children)
    default = None if children else _held(column.initial_default, kind)
    return StoredName(column.field_id, tuple(names), below, default)
