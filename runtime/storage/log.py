"""A stored table's Delta log. deltalake reads it. New entries are written here, as Delta's PROTOCOL.md spells them.

deltalake's own commits are not synced to disk, and it changes a schema only by making a new table.
"""

import contextlib
import datetime as dt
import json
import os
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from sqlmr.compiler.versions import HistoryEntry
from sqlmr.errors import Error
from sqlmr.runtime.sources import objects
from sqlmr.runtime.sources.delta import LOG, delta_errors, is_delta, opened
from sqlmr.runtime.storage import records
from sqlmr.runtime.storage.urls import Location
from sqlmr.runtime.writing.disk import created, make_folders, remove_file, sync_folder, writing_to

Json = dict[str, Any]

CONSTRAINTS = "delta.constraints."

_CHECKPOINT_INTERVAL = 100
# The features that a protocol version without a list of features stands for, by the version that brought them.
_READER_FEATURES = {2: ["columnMapping"]}
_WRITER_FEATURES = {
    2: ["appendOnly", "invariants"],
    3: ["checkConstraints"],
    4: ["changeDataFeed", "generatedColumns"],
    5: ["columnMapping"],
    6: ["identityColumns"],
}
_LISTING_READER, _LISTING_WRITER = 3, 7


@dataclass(frozen=True)
class Protocol:
    """What a table asks of its readers and writers."""

    reader_version: int = 1
    writer_version: int = 2
    reader_features: tuple[str, ...] = ()
    writer_features: tuple[str, ...] = ()

    def with_feature(self, feature: str) -> "Protocol":
        """With a feature for both readers and writers, and all that it had."""
        if feature in self.reader_features:
            return self
        readers = self.reader_features or _implied(_READER_FEATURES, self.reader_version, _LISTING_READER)
        writers = self.writer_features or _implied(_WRITER_FEATURES, self.writer_version, _LISTING_WRITER)
        return Protocol(_LISTING_READER, _LISTING_WRITER, (*readers, feature), (*writers, feature))

    def with_writer_feature(self, feature: str) -> "Protocol":
        """With a feature for writers alone, and all that it had."""
        if self.writer_version < _LISTING_WRITER:
            since = next(version for version, names in _WRITER_FEATURES.items() if feature in names)
            return replace(self, writer_version=max(self.writer_version, since))
        return replace(self, writer_features=tuple(dict.fromkeys([*self.writer_features, feature])))

    def action(self) -> Json:
        action: Json = {"minReaderVersion": self.reader_version, "minWriterVersion": self.writer_version}
        if self.reader_version >= _LISTING_READER:
            action["readerFeatures"] = self.reader_features
        if self.writer_version >= _LISTING_WRITER:
            action["writerFeatures"] = self.writer_features
        return action


def _implied(features: Mapping[int, list[str]], version: int, listing: int) -> tuple[str, ...]:
    return tuple(name for since, names in features.items() if since <= version < listing for name in names)


def _new_metadata() -> Json:
    return {"id": str(uuid.uuid4()), "createdTime": milliseconds(), "partitionColumns": [], "configuration": {}}


@dataclass(frozen=True)
class LogState:
    """What the log says at one version. The defaults are those of a table that has no commit yet.

    `columns` are the schema's fields, and `metadata` is the rest of the metaData action.
    """

    version: int = -1
    protocol: Protocol = Protocol()
    metadata: Json = field(default_factory=_new_metadata)
    columns: Sequence[Json] = ()

    @classmethod
    def of(cls, table: Any) -> Self:
        """From a `DeltaTable`."""
        protocol, metadata = table.protocol(), table.metadata()
        return cls(
            table.version(),
            Protocol(
                protocol.min_reader_version,
                protocol.min_writer_version,
                tuple(protocol.reader_features or ()),
                tuple(protocol.writer_features or ()),
            ),
            {
                "id": metadata.id,
                "name": metadata.name,
                "description": metadata.description,
                "createdTime": metadata.created_time,
                "partitionColumns": metadata.partition_columns,
                "configuration": metadata.configuration,
            },
            json.loads(table.schema().to_json())["fields"],
        )

    def with_schema(self, columns: Sequence[Json], partitioned_by: Sequence[str]) -> "LogState":
        """With these columns, and all else as it was."""
        protocol = self.protocol
        if any(_has_type(column["type"], "timestamp_ntz") for column in columns):
            protocol = protocol.with_feature("timestampNtz")
        metadata = {**self.metadata, "partitionColumns": list(partitioned_by)}
        return replace(self, protocol=protocol, metadata=metadata, columns=columns)

    def with_constraints(self, conditions: Mapping[str, str], *, instead_of: Iterable[str]) -> "LogState":
        """With these CHECK constraints, by their names, and without some others."""
        gone = {CONSTRAINTS + name for name in instead_of}
        properties = {key: value for key, value in self.metadata["configuration"].items() if key not in gone}
        properties |= {CONSTRAINTS + name: condition for name, condition in conditions.items()}
        protocol = self.protocol.with_writer_feature("checkConstraints") if conditions else self.protocol
        return replace(self, protocol=protocol, metadata={**self.metadata, "configuration": properties})

    def actions_since(self, before: "LogState") -> list[Json]:
        """The actions that make this state of another."""
        actions: list[Json] = []
        if before.version < 0 or self.protocol != before.protocol:
            actions.append({"protocol": self.protocol.action()})
        if (self.columns, self.metadata) != (before.columns, before.metadata):
            schema = json.dumps({"type": "struct", "fields": self.columns})
            format = {"provider": "parquet", "options": {}}
            actions.append({"metaData": {**self.metadata, "format": format, "schemaString": schema}})
        return actions


def added_files(table: Any, place: Location) -> dict[str, tuple[str, int]]:
    """Of a `DeltaTable`: each file's path as the log spells it, and its time, by its path from the table's folder."""
    added = table.get_add_actions(flatten=False)
    uris, times = (added.column(name).to_pylist() for name in ("path", "modification_time"))
    return {_relative(uri, place): (uri, time) for uri, time in zip(uris, times, strict=True)}


def _relative(uri: str, place: Location) -> str:
    path = unquote(urlsplit(uri).path if uri.startswith("file:") else uri)
    return path_from(place, path if objects.is_url(path) else os.path.join(str(place), path))


def path_from(place: Location, path: str) -> str:
    """As `os.path.relpath`, which is too slow for each file of a large table."""
    path, folder = os.path.normpath(path), os.path.normpath(str(place)) + "/"
    return path.removeprefix(folder) if path.startswith(folder) else os.path.relpath(path, folder)


def _has_type(kind: Any, name: str) -> bool:
    if isinstance(kind, str):
        return kind == name
    return any(_has_type(part, name) for part in [*item_types(kind), *[own["type"] for own in kind.get("fields", ())]])


def item_types(kind: Json) -> list[Any]:
    """Of a Delta array or map."""
    return [kind[key] for key in ("elementType", "keyType", "valueType") if key in kind]


def milliseconds() -> int:
    return time.time_ns() // 1_000_000


def entry_path(place: Location, version: int) -> Location:
    return place / LOG / f"{version:020}.json"


def has_log(place: Location) -> bool:
    return any((place / LOG).glob("[0-9]*")) if isinstance(place, Path) else is_delta(str(place))


def _actions_in(place: Location, version: int, kind: str) -> Iterator[Json]:
    with delta_errors(str(place)):
        for line in entry_path(place, version).read_bytes().splitlines():
            if f'"{kind}"'.encode() in line and (action := json.loads(line).get(kind)):
                yield action


def history(place: Location, latest: int) -> Iterator[HistoryEntry]:
    """The entries that the log still has, from the latest back."""
    for version in range(latest, -1, -1):
        if not (path := entry_path(place, version)).exists():
            return
        info = next(_actions_in(place, version, "commitInfo"), {})
        time = info.get("inCommitTimestamp") or info.get("timestamp") or path.stat().st_mtime * 1000
        timestamp = dt.datetime(1970, 1, 1) + dt.timedelta(milliseconds=time)
        parameters, metrics = (_texts(info.get(part) or {}) for part in ("operationParameters", "operationMetrics"))
        yield HistoryEntry(version, timestamp, info.get("operation", ""), parameters, metrics, info.get("engineInfo"))


def _texts(values: Json) -> dict[str, str]:
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}


def removed_files(place: Location, version: int) -> list[str]:
    """Those that an entry takes out, by their paths from the table's folder."""
    return [_relative(action["path"], place) for action in _actions_in(place, version, "remove")]


def append(place: Location, version: int, actions: Sequence[Json]) -> bool:
    """Publish an entry, whole and with its bytes on disk. False if another writer has taken the version."""
    data = "".join(json.dumps(action) + "\n" for action in actions).encode()
    if not isinstance(place, Path):
        return objects.put_if(str(entry_path(place, version)), data, None) is not None
    entry, staged = Path(str(entry_path(place, version))), place / LOG / f".{uuid.uuid4().hex}.tmp"
    with writing_to(place):
        make_folders(entry.parent)
        with created(staged) as stream:
            stream.write(data)
        try:
            os.link(staged, entry)  # unlike a rename, it never replaces an entry
        except FileExistsError:
            return False
        finally:
            remove_file(staged)
    return True


def settle(place: Location, state: LogState) -> None:
    """After the entry that follows `state`: sync its name to disk, and now and then write a checkpoint."""
    if isinstance(place, Path):
        with writing_to(place):
            sync_folder(place / LOG)
    version, interval = state.version + 1, state.metadata["configuration"].get("delta.checkpointInterval", "")
    if (version + 1) % ((interval.isdecimal() and int(interval)) or _CHECKPOINT_INTERVAL) == 0:
        with contextlib.suppress(Error, OSError):  # the commit stands, and a checkpoint only saves time
            _write_checkpoint(place, version)
            with opened(str(place)) as table:
                if state.metadata["configuration"].get("delta.enableExpiredLogCleanup", "").lower() != "false":
                    table.cleanup_metadata()


def _write_checkpoint(place: Location, version: int) -> None:
    """deltalake writes it beside links to the log's files, so that it joins the log only once it is on disk."""
    if not isinstance(place, Path):  # where an object appears whole
        with opened(str(place), version) as table:
            table.create_checkpoint()
        return
    with tempfile.TemporaryDirectory(prefix="sqlmr-") as folder:
        (links := Path(folder) / LOG).mkdir()
        for path in (place / LOG).iterdir():
            if path.name != "_last_checkpoint":
                (links / path.name).symlink_to(path)
        with opened(folder) as table:
            table.create_checkpoint()
        for name in (f"{version:020}.checkpoint.parquet", "_last_checkpoint"):
            if not (links / name).is_symlink():
                records.replace_file(place / LOG / name, (links / name).read_bytes())
