"""A table's schema: its fields, its constraints, and how its rows are laid out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlmr.compiler.catalog import Field


@dataclass(frozen=True)
class SavedExpression:
    """An expression that a table keeps as text, such as a default. Each statement that needs it binds it anew."""

    text: str
    dialect: str = "duckdb"


@dataclass(frozen=True)
class Key:
    """A PRIMARY KEY or UNIQUE constraint. Rows with a NULL in one of its columns never collide."""

    name: str
    columns: tuple[str, ...]
    is_primary: bool = False


@dataclass(frozen=True)
class Check:
    """A CHECK constraint. `portable` is its condition in SQL that Delta's other writers read alike, if there is any."""

    name: str
    condition: SavedExpression
    portable: str | None = None


@dataclass(frozen=True)
class TableSchema:
    """Columns are named here exactly as their fields are."""

    fields: tuple[Field, ...]
    keys: tuple[Key, ...] = ()
    checks: tuple[Check, ...] = ()
    partitioned_by: tuple[str, ...] = ()
    sorted_by: tuple[str, ...] = ()

    def positions(self, names: Iterable[str]) -> tuple[int, ...]:
        own = [field.name for field in self.fields]
        return tuple(map(own.index, names))

    @property
    def constraints(self) -> tuple[Key | Check, ...]:
        return *self.keys, *self.checks
