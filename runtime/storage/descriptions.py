"""What sqlmr knows of a stored table beyond Delta's schema, and how both are spelt in the log.

It is a note on the schema's first field, so that a commit changes both or neither.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from sqlmr import grammar
from sqlmr.compiler.algebra.types import KINDS, Type
from sqlmr.compiler.binder.saved import saved
from sqlmr.compiler.catalog import Field, View
from sqlmr.compiler.rewrites import rewrite
from sqlmr.compiler.schema import TableSchema
from sqlmr.runtime.storage import records
from sqlmr.runtime.storage.layout import name_at
from sqlmr.runtime.storage.log import Json, LogState
from sqlmr.runtime.storage.rules import without_metadata
from sqlmr.runtime.storage.urls import Location

_NOTE = "sqlmr.description"


@dataclass(frozen=True)
class Description:
    """A materialized view has the `text` of the statement that made it, and the `search_path` that it had."""

    name: str
    schema: TableSchema
    text: str = ""
    search_path: tuple[str, ...] = ()

    @staticmethod
    def read(log: LogState, place: Location, stored: Sequence[Field]) -> "Description":
        """`stored` are the fields as Delta's schema has them."""
        note = _note_in(log)
        types, collations, defaults = (note.get(part, {}) for part in ("types", "collations", "defaults"))
        fields = tuple(
            Field(
                f.name, types.get(f.name, f.type), not c["nullable"], defaults.get(f.name), collations.get(f.name, "")
            )
            for f, c in zip(stored, log.columns, strict=True)
        )
        partitioned_by = tuple(log.metadata["partitionColumns"])
        layout = {"partitioned_by": partitioned_by, "sorted_by": note.get("sorted_by", ())}
        schema = TableSchema(fields, note.get("keys", ()), note.get("checks", ()), **layout)
        return Description(name_at(place, note.get("name", "")), schema, note.get("text", ""), note.get("path", ()))

    def columns(self, before: Sequence[Json]) -> list[Json]:
        """The fields of the Delta schema.

        A column of `before` with the same name hands on what other programs have noted on it, such as a comment.
        """
        fields, schema = self.schema.fields, self.schema
        columns = [_delta_field(field.name, field.type.stored, field.not_null) for field in fields]
        earlier = {column["name"]: column for column in before}
        for column in columns:
            if old := earlier.get(column["name"]):
                column["metadata"] = {key: note for key, note in old["metadata"].items() if key != _NOTE}
                if without_metadata(old["type"]) == column["type"]:
                    column["type"] = old["type"]
        note = {
            "name": self.name,
            "text": self.text,
            "path": self.search_path,
            "types": {field.name: field.type for field in fields if field.type != field.type.stored},
            "collations": {field.name: field.collation for field in fields if field.collation},
            "defaults": {field.name: field.default for field in fields if field.default},
            "keys": schema.keys,
            "checks": schema.checks,
            "sorted_by": schema.sorted_by,
        }
        columns[0]["metadata"][_NOTE] = records.dumps(note)
        return columns

    @property
    def delta_constraints(self) -> dict[str, str]:
        """The CHECK constraints that other writers can enforce too, by their names in Delta's properties."""
        return {check.name.lower(): check.portable for check in self.schema.checks if check.portable}


def _note_in(log: LogState) -> Json:
    """It is empty if another program has made the table or replaced its schema."""
    notes = (column["metadata"].get(_NOTE) for column in log.columns)
    note: Json = next((records.loads(note) for note in notes if note), {})
    return _from_format_1(note) if note and "defaults" not in note else note


def _from_format_1(note: Json) -> Json:
    """Format 1 kept the statement that made a table, and took the defaults from there."""
    [created] = grammar.parse(note["text"]) if note["text"] else [exp.Create(kind="TABLE")]
    if created.args["kind"] != "TABLE":
        return note
    clauses = [(column.name, column.find(exp.DefaultColumnConstraint)) for column in created.find_all(exp.ColumnDef)]
    return {**note, "text": "", "defaults": {name: saved(clause) for name, clause in clauses if clause}}


def name_in_log(log: LogState, place: Location) -> str:
    return name_at(place, _note_in(log).get("name", ""))


def _delta_field(name: str, kind: Type, not_null: bool = False) -> Json:
    return {"name": name, "type": delta_type(kind), "nullable": not not_null, "metadata": {}}


def delta_type(kind: Type) -> Any:
    if kind.is_list:
        return {"type": "array", "elementType": delta_type(kind.element), "containsNull": True}
    if kind.is_struct:
        return {"type": "struct", "fields": list(map(_delta_field, kind.names, kind.children))}
    if kind.is_map:
        key, value = map(delta_type, kind.children)
        return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}
    return str(kind).lower() if kind.is_decimal else KINDS[kind.kind].delta


def view_of(name: str, text: str, search_path: Sequence[str]) -> View:
    """From the statement that made it."""
    created = rewrite(grammar.parse(text)[0])
    columns = tuple(column.name for column in created.this.expressions)
    return View(name, created.expression, columns, tuple(search_path), text)
