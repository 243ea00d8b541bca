"""Column mapping: how a Delta or Iceberg table finds its fields in files that were written under other names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from sqlmr.compiler.algebra.scalars import Literal
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.catalog import Field
from sqlmr.runtime.kernels.dtypes import pack
from sqlmr.runtime.kernels.literals import expression_of
from sqlmr.runtime.sources.columns import as_field

_ID_NOTES = (b"PARQUET:field_id", b"iceberg.id")


@dataclass(frozen=True)
class StoredName:
    """What a field is known by in files: its `id` where they have ids, and else one of its `names`.

    It has `children` as its type does. A file that lacks it has the `default`, as literals hold it.
    """

    id: int | None = None
    names: tuple[str, ...] = ()
    children: tuple[StoredName, ...] = ()
    default: Any = None

    def place_among(self, others: Sequence[StoredName]) -> int | None:
        """Which of the fields of a file, or of a struct in one, it is."""
        if self.id is not None and any(other.id is not None for other in others):
            return next((place for place, other in enumerate(others) if other.id == self.id), None)
        names = {name.lower() for name in self.names}
        return next((place for place, other in enumerate(others) if other.names[0].lower() in names), None)


def name_in_file(name: str, kind: Type, arrow: Any) -> StoredName:
    """Of one of a file's own fields. `arrow` is its Arrow field, if PyArrow can read the file."""
    notes = (arrow and arrow.metadata) or {}
    number = next((int(notes[note]) for note in _ID_NOTES if note in notes), None)
    parent = arrow and kind.children and (arrow.type.field(0).type if kind.is_map else arrow.type)
    children = (
        name_in_file(kind.names[place] if kind.names else "", child, parent.field(place) if parent else None)
        for place, child in enumerate(kind.children)
    )
    return StoredName(number, (name,), tuple(children))


@dataclass(frozen=True)
class FieldMapping:
    """How a value of a file, of type `source`, becomes the table's `field`.

    `parts` says for each child of a nested field which child of the source it is. For a field that the file lacks,
    the source is a literal.
    """

    field: Field
    source: Type | Literal
    parts: tuple[tuple[int, FieldMapping], ...] = ()

    @classmethod
    def of(cls, field: Field, wanted: StoredName, source: Type, own: StoredName) -> FieldMapping:
        kind, parts = field.type, []
        if kind.kind != source.kind:
            return cls(field, source)
        for number, (child, name) in enumerate(zip(kind.children, wanted.children, strict=True)):
            place = name.place_among(own.children) if kind.is_struct else number
            inner = Field(field.name, child)
            if place is None:
                parts.append((0, cls(inner, Literal(name.default, child))))
            else:
                parts.append((place, cls.of(inner, name, source.children[place], own.children[place])))
        return cls(field, source, tuple(parts))

    @property
    def changes_nothing(self) -> bool:
        """Within a task, a struct's fields have no names, so to rename them is free."""
        if not isinstance(self.source, Type) or not self.parts:
            return self.source == self.field.type
        is_in_order = [place for place, _ in self.parts] == list(range(len(self.source.children)))
        return is_in_order and all(part.changes_nothing for _, part in self.parts)

    def apply(self, value: pl.Expr, path: str) -> pl.Expr:
        kind = self.field.type
        if isinstance(self.source, Literal):
            return expression_of(self.source)
        if self.changes_nothing:
            return value
        if not self.parts:
            return as_field(value, self.source, self.field, path)
        if kind.is_struct:
            return self._packed(value, path)
        item = self._packed(pl.element(), path) if kind.is_map else self.parts[0][1].apply(pl.element(), path)
        return value.list.eval(item)

    def _packed(self, value: pl.Expr, path: str) -> pl.Expr:
        return pack([part.apply(value.struct[place], path) for place, part in self.parts], value.is_not_null())
