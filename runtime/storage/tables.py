"""Stored tables: Delta Lake tables whose files the workers write, and which one commit then changes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlglot import exp

from sqlmr import grammar
from sqlmr.compiler.algebra.types import KINDS, Type
from sqlmr.compiler.catalog import Field, View
from sqlmr.compiler.rewrites import rewrite
from sqlmr.errors import ConflictError, UnsupportedError
from sqlmr.runtime.sources import delta
from sqlmr.runtime.sources.parquet import parquet_part
from sqlmr.runtime.sources.parts import FileTable
from sqlmr.runtime.storage import records
from sqlmr.runtime.storage.datafiles import Written, order_of
from sqlmr.runtime.storage.folder import OWN
from sqlmr.runtime.storage.log import Json, LogState, entry_path, milliseconds
from sqlmr.runtime.storage.rules import Operation, rules_of, without_metadata

# The table's own description is kept in its Delta metadata, so that a commit changes both or neither.
_DESCRIPTION = "sqlmr.description"
_STATE = "sqlmr.state"


@dataclass(frozen=True)
class Description:
    """`text` is the statement that made the table, which gives its defaults or, for a view, its query."""

    name: str
    text: str
    fields: tuple[Field, ...]
    sorted_by: tuple[str, ...] = ()

    def columns(self, before: Sequence[Json]) -> list[Json]:
        """The fields of the Delta schema, with this description as a note on the first.

        A column of `before` with the same name hands on what other programs have noted on it, such as a comment.
        """
        columns = [_delta_field(field.name, field.type.stored, field.not_null) for field in self.fields]
        earlier = {column["name"]: column for column in before}
        for column in columns:
            if old := earlier.get(column["name"]):
                column["metadata"] = {key: note for key, note in old["metadata"].items() if key != _DESCRIPTION}
                if without_metadata(old["type"]) == column["type"]:
                    column["type"] = old["type"]
        types = {field.name: field.type for field in self.fields if field.type != field.type.stored}
        note = {"name": self.name, "text": self.text, "sorted_by": self.sorted_by, "types": types}
        if collations := {field.name: field.collation for field in self.fields if field.collation}:
            note["collations"] = collations
        columns[0]["metadata"][_DESCRIPTION] = records.dumps(note)
        return columns


def _note_of(log: LogState, place: Path) -> Json:
    """The saved description, or a plain one if another program has replaced the schema."""
    notes = (column["metadata"].get(_DESCRIPTION) for column in log.columns)
    plain = {"name": place.name, "text": "", "sorted_by": (), "types": {}}
    return next((records.loads(note) for note in notes if note), plain)


def name_of(place: Path, table: Any) -> str:
    """The name of a stored table, from its `DeltaTable` alone."""
    return str(_note_of(LogState.of(table, place), place)["name"])


def _delta_field(name: str, kind: Type, not_null: bool = False) -> dict[str, Any]:
    return {"name": name, "type": _delta_type(kind), "nullable": not not_null, "metadata": {}}


def _delta_type(kind: Type) -> Any:
    if kind.is_list:
        return {"type": "array", "elementType": _delta_type(kind.element), "containsNull": True}
    if kind.is_struct:
        return {"type": "struct", "fields": list(map(_delta_field, kind.names, kind.children))}
    if kind.is_map:
        key, value = map(_delta_type, kind.children)
        return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}
    return str(kind).lower() if kind.is_decimal else KINDS[kind.kind].delta


def statement_of(text: str) -> exp.Expr:
    return rewrite(grammar.parse(text)[0])


def view_of(name: str, created: exp.Expr) -> View:
    return View(name, created.expression, tuple(column.name for column in created.this.expressions))


class StoredTable(FileTable):
    """One version of a stored table or a materialized view, made from its `DeltaTable`."""

    def __init__(self, place: Path, table: Any) -> None:
        snapshot, log = delta.snapshot_of(table, str(place)), LogState.of(table, place)
        self.place, self.log, self.version, self.id = place, log, log.version, log.metadata["id"]
        self.state = table.transaction_version(_STATE)
        self._stamp = records.stamp(entry_path(place, self.version))
        note = _note_of(log, place)
        created = statement_of(note["text"]) if note["text"] else exp.Create(kind="TABLE")
        defaults = {
            found.parent.name: found.this for found in created.find_all(exp.DefaultColumnConstraint) if found.parent
        }
        fields = tuple(
            Field(
                field.name,
                note["types"].get(field.name, field.type),
                not stored["nullable"],
                defaults.get(field.name),
                note.get("collations", {}).get(field.name, ""),
            )
            for field, stored in zip(snapshot.fields, log.columns, strict=True)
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
        is_there = self._stamp is not None and records.stamp(entry_path(self.place, self.version)) == self._stamp
        return is_there and not entry_path(self.place, self.version + 1).exists()

    def check_allows(self, operation: Operation) -> None:
        """Refuse what might break a rule that another program has given the table."""
        for rule in rules_of(self.log, [_delta_type(field.type.stored) for field in self.fields]):
            if operation in rule.forbids:
                raise UnsupportedError(
                    f'Another program has given "{self.name}" {rule.name}, which sqlmr cannot keep to '
                    f"in this {operation.name}. Nothing was changed."
                )

    def save_statistics(self) -> None:
        columns = [self.statistics(position) for position in range(len(self.fields))]
        records.write(self.place / OWN / "statistics.json", {"of": [self.id, self.version], "columns": columns})


@dataclass(frozen=True)
class Commit:
    """Add files, and take out those `removed`. With None, all go, and the description gives the table's new schema.

    `state` numbers a materialized view's state.
    """

    operation: Operation
    description: Description
    added: Sequence[Written]
    removed: Sequence[str] | None = ()
    state: int | None = None

    def actions(self, log: LogState) -> list[Json]:
        """The log entry that follows that version."""
        now = max(milliseconds(), log.latest_file_time + 1)  # it orders the files
        info = {"timestamp": now, "operation": self.operation.value, "engineInfo": "sqlmr"}
        actions: list[Json] = [{"commitInfo": {**info, "operationParameters": {}}}]
        if self.removed is None:
            actions += log.actions_for_schema(self.description.columns(log.columns))
        change = {"dataChange": self.operation != Operation.OPTIMIZE}
        for name in log.paths if self.removed is None else self.removed:
            actions.append({"remove": {"path": log.paths[name], "deletionTimestamp": now, **change}})
        for file in self.added:
            facts = {"size": file["size"], "modificationTime": now, "stats": file["stats"]}
            actions.append({"add": {"path": file["name"], "partitionValues": {}, **facts, **change}})
        if self.state is not None:
            actions.append({"txn": {"appId": _STATE, "version": self.state}})
        return actions


def conflict(name: str) -> ConflictError:
    return ConflictError(
        f'"{name}" was changed by another statement meanwhile. Nothing was written: run this one again.'
    )
