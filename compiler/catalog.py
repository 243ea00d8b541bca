"""What the compiler asks of the world. The runtime implements these interfaces."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.schema import SavedExpression, TableSchema

if TYPE_CHECKING:
    from sqlglot import exp

    from sqlmr.compiler.algebra.relations import Query
    from sqlmr.compiler.functions.user import UserFunction
    from sqlmr.compiler.statistics.histograms import Histogram
    from sqlmr.compiler.statistics.samples import Sample
    from sqlmr.compiler.statistics.sketches import Sketch


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    not_null: bool = False
    default: SavedExpression | None = None
    collation: str = ""


@dataclass(frozen=True)
class ColumnStatistics:
    """Estimates only: no answer depends on them. `low` and `high` are values as literals hold them.

    A column is `clustered` if equal values tend to be in neighbouring rows. A `burst` is the mean length of a run of
    equal values, as when the lines of one order all have its date and customer.
    """

    distinct: float
    null_fraction: float = 0.0
    low: Any = None
    high: Any = None
    histogram: Histogram | None = None
    sketch: Sketch | None = None
    clustered: bool = False
    burst: float = 1.0


@dataclass(frozen=True)
class Partitioning:
    """So many partitions, by a hash of some fields or, with `bounds`, by ranges of one."""

    count: int
    positions: tuple[int, ...] = ()
    bounds: tuple[Any, ...] | None = None


class Storage(NamedTuple):
    """What a scan reads: so many `bytes` of files, which decompress to `unpacked` bytes.

    A chunk is one column of one row group. Text that is not yet `typed` is first gone through to find its types.
    """

    format: Literal["memory", "columns", "csv", "json"] = "memory"
    bytes: float = 0
    unpacked: float = 0
    files: float = 0
    chunks: float = 0
    is_remote: bool = False
    is_typed: bool = True


class Table(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def fields(self) -> tuple[Field, ...]: ...

    @property
    def schema(self) -> TableSchema: ...

    @property
    def rows(self) -> int: ...

    @property
    def source(self) -> str:
        """Where its statistics come from: guessed, sampled, analyzed or declared."""

    @property
    def access(self) -> str:
        """How its rows are reached, if there is more to say than that all are read."""

    @property
    def definition(self) -> View | None:
        """The query of a materialized view."""

    @property
    def order(self) -> tuple[int, ...]:
        """The fields by which its rows are sorted, upwards and with NULLs last."""

    @property
    def partitioning(self) -> Partitioning | None:
        """How tasks must share it out, if they have no choice."""

    @property
    def is_repeatable(self) -> bool:
        """Whether a second scan is sure to give the same rows."""

    def fewest_tasks(self) -> int:
        """How many tasks a scan needs whatever its size, as when its files lie on different hosts."""

    def in_any_order(self) -> Table | None:
        """The same rows, if they are cheaper to read in another order."""

    def natural_bounds(self, position: int, tasks: int) -> tuple[Any, ...] | None:
        """Values of a field that cut it into so many even ranges, if its files are laid out by that field."""

    def by_ranges(self, position: int, bounds: tuple[Any, ...]) -> Table | None:
        """The same rows with a range for each task, if that takes hardly more reading."""

    def probed(self, position: int, wanted: Sequence[int], keys: float) -> Table | None:
        """A table that reads only the rows for so many keys that a join gives it, if an index allows that."""

    def narrowed(self, condition: Scalar, positions: Mapping[Column, int]) -> Table | None:
        """A cheaper table with the same fields that has every row that meets the condition, if there is one."""

    def indexed(self, condition: Scalar, positions: Mapping[Column, int]) -> Sequence[Table]:
        """For each index that helps with the condition, a table of the rows that it leads to."""

    def width(self, position: int) -> float:
        """The mean bytes of a field's values in memory."""

    def bounds(self, position: int) -> tuple[Any, Any] | None:
        """Values that none of a field's are outside of, if that is certain without reading them."""

    def has_nulls(self, position: int) -> bool:
        """False only if that is certain."""

    def statistics(self, position: int) -> ColumnStatistics: ...

    def sample(self) -> Sample | None:
        """Some of its rows, if it has any to give."""

    def storage(self, positions: Sequence[int]) -> Storage:
        """What a scan of some fields reads."""


class Destination(Protocol):
    @property
    def description(self) -> str: ...

    def write(self, rows: Any, task: int, batch: int) -> list[dict[str, Any]]:
        """Called in a task for each batch of its rows. Describes the files that it made."""


class PlainTable:
    """The answers of a table that offers no special way to its rows."""

    access: str = ""
    definition: View | None = None
    order: tuple[int, ...] = ()
    partitioning: Partitioning | None = None
    is_repeatable: bool = True

    @property
    def schema(self: Any) -> TableSchema:
        return TableSchema(self.fields)

    def bounds(self, position: int) -> tuple[Any, Any] | None:
        return None

    def has_nulls(self, position: int) -> bool:
        return True

    def indexed(self, condition: Scalar, positions: Mapping[Column, int]) -> Sequence[Table]:
        return ()

    def sample(self) -> Sample | None:
        return None

    def storage(self, positions: Sequence[int]) -> Storage:
        return Storage()

    def fewest_tasks(self) -> int:
        return 1

    def in_any_order(self) -> Table | None:
        return None

    def natural_bounds(self, position: int, tasks: int) -> tuple[Any, ...] | None:
        return None

    def by_ranges(self, position: int, bounds: tuple[Any, ...]) -> Table | None:
        return None

    def probed(self, position: int, wanted: Sequence[int], keys: float) -> Table | None:
        return None

    def narrowed(self, condition: Scalar, positions: Mapping[Column, int]) -> Table | None:
        return None


@dataclass(frozen=True)
class View:
    """Its query finds tables along the `search_path`, whatever that of the connection is. `text` created it."""

    name: str
    query: exp.Expr
    columns: tuple[str, ...]
    search_path: tuple[str, ...] = ()
    text: str = ""


class IndexInfo(NamedTuple):
    """With None `included`, the index holds all of the table's fields."""

    name: str
    table: str
    keys: tuple[str, ...]
    included: tuple[str, ...] | None


@dataclass(frozen=True)
class Definition:
    """Something named that is no table, kept as the `text` of its CREATE statement. Each kind has its own names."""

    kind: str
    name: str
    text: str


class Catalog(Protocol):
    @property
    def functions(self) -> Mapping[str, UserFunction]: ...

    @property
    def variables(self) -> Mapping[str, Scalar]:
        """What SET VARIABLE has set, by names in lower case."""

    def definitions(self, kind: str) -> Mapping[str, Definition]:
        """Those of one kind, such as MACRO or TABLE MACRO, by their names in lower case."""

    def find(self, name: str) -> Table | View | None: ...

    def has(self, name: str) -> bool:
        """Whether there is a table or view of that name. No file of a user's is opened."""

    def is_temporary(self, name: str) -> bool:
        """Whether it was registered, or made with TEMP."""

    def is_registered(self, name: str) -> bool: ...

    def names(self) -> Iterable[str]: ...

    def views(self) -> Sequence[View]:
        """With the queries of materialized views."""

    def drops_unopened(self, name: str) -> bool:
        """Whether DROP TABLE must not open it: it is a user's files, or a stored table that cannot be read."""

    def cached(self, name: str) -> Table | None:
        """The rows of a table or view as the cluster holds them."""

    def indexes(self) -> Sequence[IndexInfo]: ...

    def format_of(self, path: str, named: str | None) -> str: ...

    def open(self, paths: Sequence[str], format: str | None, options: Mapping[str, Any]) -> Table:
        """The table in some files, folders or globs. With no format, their names decide."""

    def evaluate(self, constant: Scalar) -> Any:
        """The value of an expression without columns, so that constants fold exactly as kernels compute."""

    def fetch(self, query: Query, *, clamped: bool = False) -> list[tuple[Any, ...]]:
        """The rows of a query whose answer decides the shape of another, such as the columns of a PIVOT.

        If they are `clamped`, a date that no literal can hold becomes the nearest that one can, and is no error.
        """
