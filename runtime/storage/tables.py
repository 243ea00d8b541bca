"""Stored tables: Delta Lake tables whose files the workers write, and which one commit then changes."""

import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlglot import exp

from sqlmr import grammar
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.catalog import Field, View
from sqlmr.compiler.rewrites import rewrite
from sqlmr.errors import ConflictError
from sqlmr.runtime.sources import delta
from sqlmr.runtime.sources.parquet import parquet_part
from sqlmr.runtime.sources.parts import FileTable
from sqlmr.runtime.storage import records
from sqlmr.runtime.storage.datafiles import Written, order_of, stored_type
from sqlmr.runtime.storage.folder import OWN

# The table's own description is kept in its Delta metadata, so that a commit changes both or neither.
_DESCRIPTION = "sqlmr.description"
_STATE = "sqlmr.state"
# What another program may ask of those who write a table.
_RULES = ("delta.constraints.", "delta.appendOnly", "delta.enableChangeDataFeed")
_DELTA_NAMES = {
    "TINYINT": "byte",
    "SMALLINT": "short",
    "BIGINT": "long",
    "VARCHAR": "string",
    "BLOB": "binary",
    "TIMESTAMP": "timestamp_ntz",
    "TIMESTAMPTZ": "timestamp",
}


@dataclass(frozen=True)
class Description:
    """`text` is the statement that made the table, which gives its defaults or, for a view, its query."""

    name: str
    text: str
    fields: tuple[Field, ...]
    sorted_by: tuple[str, ...] = ()

    def schema(self) -> Any:
        """The description is a note on the first field, which even a commit that replaces the table can set."""
        from deltalake import Schema

        types = {field.name: field.type for field in self.fields if field.type != stored_type(field.type)}
        note = {"name": self.name, "text": self.text, "sorted_by": self.sorted_by, "types": types}
        fields = [_delta_field(field.name, stored_type(field.type), field.not_null) for field in self.fields]
        fields[0]["metadata"] = {_DESCRIPTION: records.dumps(note)}
        return Schema.from_json(json.dumps({"type": "struct", "fields": fields}))


def _delta_field(name: str, kind: Type, not_null: bool = False) -> dict[str, Any]:
    return {"name": name, "type": _delta_type(kind), "nullable": not not_null, "metadata": {}}


def _delta_type(kind: Type) -> Any:
    if kind.is_list:
        return {"type": "array", "elementType": _delta_type(kind.element), "containsNull": True}
    if kind.is_struct:
        return {"type": "struct", "fields": list(map(_delta_field, kind.names, kind.children))}
    return _DELTA_NAMES.get(kind.kind, str(kind).lower())


def statement_of(text: str) -> exp.Expr:
    return rewrite(grammar.parse(text)[0])


def view_of(name: str, created: exp.Expr) -> View:
    return View(name, created.expression, tuple(column.name for column in created.this.expressions))


class StoredTable(FileTable):
    """One version of it."""

    def __init__(self, place: Path, log: Any) -> None:
        snapshot, own = delta.snapshot_of(log, str(place)), log.schema().fields
        self.place, self.version, self.id = place, log.version(), log.metadata().id
        settings = log.metadata().configuration
        self.rules = [name for name in settings if name.startswith(_RULES) and settings[name] != "false"]
        self.rules += ["partitions"] * bool(log.metadata().partition_columns)
        self.state = log.transaction_version(_STATE)
        self._stamp = records.stamp(_log_file(place, self.version))
        notes = (records.loads(field.metadata[_DESCRIPTION]) for field in own if _DESCRIPTION in field.metadata)
        note: dict[str, Any] = next(notes, {"name": place.name, "text": "", "sorted_by": (), "types": {}})
        created = statement_of(note["text"]) if note["text"] else exp.Create(kind="TABLE")
        defaults = {
            found.parent.name: found.this for found in created.find_all(exp.DefaultColumnConstraint) if found.parent
        }
        fields = tuple(
            Field(field.name, note["types"].get(field.name, field.type), not stored.nullable, defaults.get(field.name))
            for field, stored in zip(snapshot.fields, own, strict=True)
        )
        parts = list(map(parquet_part, snapshot.files))
        keys = snapshot.partitions.to_dict()
        super().__init__(note["name"], fields, parts, {n: keys[f.name] for n, f in enumerate(fields) if f.name in keys})
        self.description = Description(self.name, note["text"], fields, note["sorted_by"])
        self.definition = view_of(self.name, created) if created.args["kind"] != "TABLE" else None
        self.order = tuple([field.name for field in fields].index(name) for name in order_of(parts))
        # Its files never change, and have the same names wherever the folder is moved to.
        self.origin, self.identity = self.id, tuple(os.path.relpath(part.file.path, place) for part in parts)
        if (saved := records.read(place / OWN / "statistics.json")) and saved["of"] == [self.id, self.version]:
            self._statistics, self.source = dict(enumerate(saved["columns"])), "analyzed"

    @property
    def is_latest(self) -> bool:
        is_there = records.stamp(_log_file(self.place, self.version)) == self._stamp
        return is_there and not _log_file(self.place, self.version + 1).exists()

    def save_statistics(self) -> None:
        columns = [self.statistics(position) for position in range(len(self.fields))]
        records.write(self.place / OWN / "statistics.json", {"of": [self.id, self.version], "columns": columns})


def _log_file(place: Path, version: int) -> Path:
    return place / delta.LOG / f"{version:020}.json"


def open_log(place: Path) -> Any:
    """None if no table has been committed there."""
    from deltalake import DeltaTable

    if not any((place / delta.LOG).glob("*.json")):
        return None
    with delta.delta_errors(str(place)):
        return DeltaTable(str(place))


@dataclass(frozen=True)
class Commit:
    """Add files, and take out those `removed`; with None, all. `state` numbers a materialized view's state."""

    description: Description
    added: Sequence[Written]
    removed: Sequence[str] | None = ()
    state: int | None = None

    def publish(self, place: Path, log: Any) -> None:
        """Onto the version that the log has loaded, and no other."""
        from deltalake import CommitProperties, Transaction
        from deltalake.exceptions import CommitFailedError
        from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

        times = log.get_add_actions().column("modification_time").to_pylist() if log else []
        now = max([time.time_ns() // 1_000_000, *[earlier + 1 for earlier in times]])  # it orders the files
        actions: list[Any] = [AddAction(f["name"], f["size"], {}, now, True, f["stats"]) for f in self.added]
        actions += [RemoveAction(name, True, now) for name in self.removed or ()]
        states = None if self.state is None else [Transaction(_STATE, self.state)]
        properties = CommitProperties(max_commit_retries=0, app_transactions=states)
        with delta.delta_errors(str(place)):
            try:
                if log is None or self.removed is None:
                    mode: Any = "overwrite" if log else "error"
                    schema = self.description.schema()
                    create_table_with_add_actions(str(place), schema, actions, mode, commit_properties=properties)
                else:
                    log.create_write_transaction(actions, "append", log.schema(), commit_properties=properties)
            except CommitFailedError:
                raise conflict(self.description.name) from None


def conflict(name: str) -> ConflictError:
    return ConflictError(
        f'"{name}" was changed by another statement meanwhile. Nothing was written: run this one again.'
    )
