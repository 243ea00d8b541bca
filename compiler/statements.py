"""What a statement asks the runtime to do, once bound."""

from dataclasses import dataclass

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.catalog import Field, Table, View
from sqlmr.compiler.settings import Settings
from sqlmr.compiler.statistics.declared import DeclaredTable


@dataclass(frozen=True)
class WriteTable:
    """Make a table of the query's rows, in place of any of that name; or add the rows to it.

    `changes` says that the statement works on the existing table's rows.
    """

    name: str
    fields: tuple[Field, ...]
    query: Query
    changes: bool = False
    append: bool = False


@dataclass(frozen=True)
class Define:
    entry: View | DeclaredTable


@dataclass(frozen=True)
class Analyze:
    tables: tuple[Table, ...]
    buckets: int
    histogram: str


@dataclass(frozen=True)
class Drop:
    name: str


@dataclass(frozen=True)
class Configure:
    settings: Settings


@dataclass(frozen=True)
class Explain:
    query: Query
    analyze: bool
    verbose: bool
    format: str


# None is a statement that turns out to have nothing to do, such as DROP TABLE IF EXISTS of no table.
Statement = Query | WriteTable | Define | Analyze | Drop | Configure | Explain | None
