"""One version of a Delta Lake table: its Parquet files, with their partition values, bounds and deletion vectors."""

from __future__ import annotations

import datetime as dt
import functools
import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import TRUE, Column, Scalar
from sqlmr.compiler.catalog import Field
from sqlmr.errors import UnsupportedError
from sqlmr.runtime.kernels.calendars import within_calendar
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.sources import objects
from sqlmr.runtime.sources.column_mapping import StoredName
from sqlmr.runtime.sources.columns import field_names, field_of
from sqlmr.runtime.sources.deletion_vectors import DeletionVector, relative_path
from sqlmr.runtime.sources.delta import LOG, delta_errors, opened
from sqlmr.runtime.sources.files import File, reading
from sqlmr.runtime.sources.pruning import Zone, matching_rows, may_match
from sqlmr.runtime.sources.snapshots import DataFile, Selection, check_reference

_ENDS = ("min", "max")
_LAST_CHARACTER = "\U0010ffff"


class Snapshot(NamedTuple):
    """For each file: its path, its number of rows if the log has that, and a row of its partition's values."""

    fields: tuple[Field, ...]
    paths: list[str]
    rows: list[int | None]
    partitions: pl.DataFrame


def _path_of(uri: str, location: str) -> str:
    """Where a data file is. The log has a URI, which is relative to the table unless the table is a shallow clone."""
    parts = urlsplit(uri, allow_fragments=False)
    if parts.scheme == "file":
        return check_reference(unquote(parts.path), location)
    if objects.is_url(uri):
        return check_reference(uri if objects.is_web(uri) else unquote(uri), location)
    if uri.startswith("/"):
        return "/".join(location.split("/")[:3]) + unquote(uri) if objects.is_url(location) else unquote(uri)
    return f"{location.rstrip('/')}/{unquote(uri)}"


def _check_commits(location: str, version: int) -> None:
    """Looks for damage in a local log since its last checkpoint. Object stores keep checksums of their own."""
    folder = os.path.join(location, LOG)
    names = [name for name in os.listdir(folder) if name[:20].isdecimal() and int(name[:20]) <= version]
    checkpoint = max((name[:20] for name in names if ".checkpoint." in name), default="")
    for name in names:
        if name[20:] == ".json" and name[:20] > checkpoint:
            _check_commit(File.at(os.path.join(folder, name)))


@functools.lru_cache(maxsize=4096)
def _check_commit(file: File) -> None:
    """deltalake passes over an empty commit, and over an action whose name is damaged, and so loses their files."""
    with reading(file, "a Delta commit"), file.open() as stream:
        actions = [action for line in stream if line.strip() for action in dict(json.loads(line)).items()]
        if not actions:
            raise ValueError("it is empty.")
        for name, fields in actions:
            if name not in ("add", "remove", "cdc") and {"path", "dataChange"} <= set(fields or ()):
                raise ValueError(f"it has the unknown action {name!r} for a data file.")


def snapshot_of(table: Any, location: str) -> Snapshot:
    """For a stored table, whose files hold its rows as they are. They are in the order in which they were added."""
    version = DeltaVersion(table, location)
    entries = version.files_for(TRUE, {}).files
    for is_used, what in (
        (version.maps_columns, "mapped columns"),
        (any(e.deletions for e in entries), "deletion vectors"),
    ):
        if is_used:
            raise UnsupportedError(f"A stored table cannot have {what}, as {location} does. Read it with delta_scan.")
    return Snapshot(version.fields, [entry.path for entry in entries], version.row_counts, version.partitions)


def version_at(location: str, version: int | None) -> DeltaVersion:
    with opened(location, version) as table:
        return DeltaVersion(table, location)


class DeltaVersion:
    """One version of a table, from its `DeltaTable`. `partitions` has the keys' values for each file."""

    def __init__(self, table: Any, location: str) -> None:
        if not objects.is_url(location):
            _check_commits(location, table.version())
        metadata, schema = table.metadata(), pl.Schema(table.schema().to_arrow())
        columns = zip(field_names(schema, location), schema.dtypes(), strict=True)
        self.fields = tuple(field_of(*column, location) for column in columns)
        mode = metadata.configuration.get("delta.columnMapping.mode", "none").lower()
        self.maps_columns = mode != "none"
        self.stored_names = tuple(_stored_name(field, mode) for field in json.loads(table.schema().to_json())["fields"])
        self._location = location
        self._added = added = pl.DataFrame(table.get_add_actions(flatten=False)).sort("modification_time", "path")
        keys = {field.name: dtype_of(field.type) for field in self.fields if field.name in metadata.partition_columns}
        values = [_without_zone(added["partition"].struct.field(key)) for key in keys] if added.height else []
        self.partitions = pl.DataFrame(values) if values else pl.DataFrame(schema=keys)

    @property
    def row_counts(self) -> list[int | None]:
        return self._added["num_records"].to_list() if "num_records" in self._added else [None] * self._added.height

    def files_for(self, condition: Scalar, positions: Mapping[Column, int]) -> Selection:
        names = {column: self.fields[place].name for column, place in positions.items() if place < len(self.fields)}
        kept = matching_rows(
            condition, {c: self.partitions[name] for c, name in names.items() if name in self.partitions}
        )
        within = may_match(condition, lambda column: self._zones(positions[column]) if column in names else None)
        numbers = [n for n in range(self._added.height) if (kept is None or n in kept) and (not within or within[n])]
        added = self._added[numbers]
        vectors = added["deletion_vector"] if "deletion_vector" in added else [None] * added.height
        with delta_errors(self._location):
            files = tuple(map(self._data_file, added["path"], vectors))
        return Selection(files, self._added.height, {key.name: key.gather(numbers) for key in self.partitions})

    def _data_file(self, uri: str, vector: Mapping[str, Any] | None) -> DataFile:
        path = _path_of(uri, self._location)
        if not vector:
            return DataFile(path)
        kind, text = vector["storageType"], vector["pathOrInlineDv"]
        stored = "" if kind == "i" else _path_of(quote(relative_path(text)) if kind == "u" else text, self._location)
        sizes = vector["offset"] or 0, vector["sizeInBytes"], vector["cardinality"]
        return DataFile(path, deletions=(DeletionVector("" if stored else text, stored, *sizes),))

    def _zones(self, place: int) -> list[Zone] | None:
        """Each file's bounds by the log. Writers round decimals there, and cut off timestamps and long texts."""
        kind, name = self.fields[place].type, self.stored_names[place].names[0]
        is_trusted = kind.is_integer or kind.is_timestamp or kind in (t.DATE, t.VARCHAR)
        if not is_trusted or any(end not in self._added or name not in self._added[end].struct.fields for end in _ENDS):
            return None
        low, high = (_without_zone(self._added[end].struct.unnest()[name]) for end in _ENDS)
        if kind.is_timestamp:
            high = high + dt.timedelta(milliseconds=1)
        elif kind == t.VARCHAR:
            high = high + _LAST_CHARACTER
        bounds = zip(within_calendar(low), within_calendar(high), strict=True)
        return [None if None in zone else zone for zone in bounds]


def _without_zone(values: pl.Series) -> pl.Series:
    return values.dt.replace_time_zone(None) if values.dtype == pl.Datetime else values


def _stored_name(field: Mapping[str, Any], mode: str) -> StoredName:
    """Of a field of the log's schema, under one of the modes of column mapping: none, name or id."""
    notes = field["metadata"] if mode != "none" else {}
    number = notes.get("delta.columnMapping.id") if mode == "id" else None
    name = notes.get("delta.columnMapping.physicalName", field["name"])
    return StoredName(number, (name,), _stored_children(field["type"], mode))


def _stored_children(kind: Any, mode: str) -> tuple[StoredName, ...]:
    if isinstance(kind, str):
        return ()
    items = [kind[key] for key in ("elementType", "keyType", "valueType") if key in kind]
    unnamed = (StoredName(children=_stored_children(item, mode)) for item in items)
    return (*unnamed, *[_stored_name(field, mode) for field in kind.get("fields", ())])
