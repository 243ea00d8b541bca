"""What a statement asks the runtime to do, once bound."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from sqlmr.compiler.algebra.relations import Query, Scan
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.catalog import Definition, Field, Table, View
from sqlmr.compiler.settings import Settings
from sqlmr.compiler.statistics.declared import DeclaredTable


@dataclass(frozen=True)
class Creation:
    """What all CREATE statements say. `text` is the statement itself."""

    name: str
    text: str
    replace: bool = False
    temporary: bool = False


@dataclass(frozen=True)
class CreateTable:
    """The query's rows are in the order of the fields `sorted_by`. If it `stays_sorted`, so is all that is added."""

    creation: Creation
    fields: tuple[Field, ...]
    query: Query
    sorted_by: tuple[str, ...] = ()
    stays_sorted: bool = False


@dataclass(frozen=True)
class Insert:
    table: Table
    query: Query


@dataclass(frozen=True)
class Rewrite:
    """The query gives the table's new rows from its old ones, `scan`. Rows that are not `chosen` stay as they are."""

    table: Table
    fields: tuple[Field, ...]
    query: Query
    scan: Scan
    chosen: Scalar
    kind: Literal["UPDATE", "DELETE", "ALTER", "OPTIMIZE"]


@dataclass(frozen=True)
class Define:
    creation: Creation
    entry: View | DeclaredTable


@dataclass(frozen=True)
class Materialize:
    """Make a materialized view, or with its `table` bring one up to date."""

    creation: Creation
    query: Query
    table: Table | None = None
    in_full: bool = False


@dataclass(frozen=True)
class CreateIndex:
    """With None `included`, it holds all of the table's fields."""

    creation: Creation
    table: Table
    keys: tuple[str, ...]
    included: tuple[str, ...] | None


@dataclass(frozen=True)
class Copy:
    query: Query
    path: str
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Cache:
    """With a `view`, it first defines that."""

    name: str
    keys: tuple[str, ...]
    view: View | None


@dataclass(frozen=True)
class Uncache:
    name: str


@dataclass(frozen=True)
class Vacuum:
    name: str | None


@dataclass(frozen=True)
class Analyze:
    tables: tuple[Table, ...]
    buckets: int
    histogram: str


@dataclass(frozen=True)
class Drop:
    name: str
    is_index: bool = False


@dataclass(frozen=True)
class AddDefinition:
    definition: Definition
    replace: bool
    temporary: bool


@dataclass(frozen=True)
class DropDefinition:
    kind: str
    name: str


@dataclass(frozen=True)
class SetVariable:
    """With no `value`, it resets the variable."""

    name: str
    value: Scalar | None


@dataclass(frozen=True)
class Configure:
    settings: Settings


@dataclass(frozen=True)
class Explain:
    query: Query
    analyze: bool
    verbose: bool
    format: str


WithQuery = CreateTable | Insert | Rewrite | Materialize | Copy | Explain
Change = (
    CreateTable
    | Insert
    | Rewrite
    | Define
    | Materialize
    | CreateIndex
    | Copy
    | Cache
    | Uncache
    | Vacuum
    | Analyze
    | Drop
)
# None is a statement that turns out to have nothing to do, such as DROP TABLE IF EXISTS of no table.
Statement = Query | Change | AddDefinition | DropDefinition | SetVariable | Configure | Explain | None
