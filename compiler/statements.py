"""What a statement asks the runtime to do, once bound."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.algebra.scalars import Literal, Scalar
from sqlmr.compiler.catalog import Definition, Table, View
from sqlmr.compiler.modification import Modify, RowFunction
from sqlmr.compiler.operations import Operation
from sqlmr.compiler.schema import Check, TableSchema
from sqlmr.compiler.settings import Settings
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.errors import BindError


@dataclass(frozen=True)
class Creation:
    """What all CREATE statements say. `text` is the statement itself."""

    name: str
    text: str
    replace: bool = False
    temporary: bool = False


@dataclass(frozen=True)
class CreateTable:
    """The query's rows come in the order of the fields `order`. If it `has_query`, the statement has an AS."""

    creation: Creation
    schema: TableSchema
    query: Query
    order: tuple[str, ...]
    has_query: bool


@dataclass(frozen=True)
class Overwrite:
    """The rows that an INSERT OVERWRITE replaces: those with these values in some partition columns.

    If it `is_dynamic`, only the partitions that get new rows lose their old ones.
    """

    partition: Mapping[str, Literal]
    is_dynamic: bool


@dataclass(frozen=True)
class Insert:
    table: Table
    query: Query
    checks: RowFunction
    overwrite: Overwrite | None = None
    returning: RowFunction | None = None


@dataclass(frozen=True)
class Alter:
    """`query` gives the table's rows under the new schema. Unless it `is_rewrite`, they only gain NULLs.

    The `validation` raises an error if a row that is not written again breaks a new constraint.
    """

    table: Table
    operation: Operation
    schema: TableSchema
    query: Query
    is_rewrite: bool = False
    validation: Query | None = None


@dataclass(frozen=True)
class Rename:
    """`checks` are a table's, as they read under its new name."""

    found: Table | View
    name: str
    checks: tuple[Check, ...] = ()


@dataclass(frozen=True)
class Restore:
    table: Table
    earlier: Table
    version: int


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
    search_path: tuple[str, ...] = ()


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
    """With no `retention`, each table keeps as much history as it does by default."""

    name: str | None
    retention: dt.timedelta | None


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
class ExplainOptions:
    analyze: bool = False
    verbose: bool = False
    trace: bool = False

    def __post_init__(self) -> None:
        if self.trace and (self.analyze or self.verbose):
            raise BindError("TRACE runs the query on a few rows only, so it goes with neither ANALYZE nor VERBOSE.")

    @property
    def reads_rows(self) -> bool:
        return self.analyze or self.trace


@dataclass(frozen=True)
class Explain:
    query: Query
    options: ExplainOptions
    format: str


@dataclass(frozen=True)
class Begin:
    is_read_only: bool


@dataclass(frozen=True)
class End:
    """COMMIT or ROLLBACK."""

    commits: bool


@dataclass(frozen=True)
class Several:
    """The steps of one statement, which take effect together."""

    steps: tuple["Statement", ...]


WithQuery = CreateTable | Insert | Modify | Alter | Materialize | Copy | Explain
Change = (
    CreateTable
    | Insert
    | Modify
    | Alter
    | Rename
    | Restore
    | Define
    | Materialize
    | CreateIndex
    | Copy
    | Vacuum
    | Analyze
    | Drop
    | AddDefinition
    | DropDefinition
)
OfSession = Cache | Uncache | SetVariable | Configure | Begin | End
# None is a statement that turns out to have nothing to do, such as DROP TABLE IF EXISTS of no table.
Statement = Query | Explain | Change | OfSession | Several | None
