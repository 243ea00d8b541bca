"""What the compiler asks of the world. The runtime implements these interfaces."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.compiler.algebra.types import Type

if TYPE_CHECKING:
    from sqlglot import exp

    from sqlmr.compiler.algebra.relations import Query
    from sqlmr.compiler.statistics.histograms import Histogram
    from sqlmr.compiler.statistics.sketches import Sketch


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    not_null: bool = False
    default: exp.Expr | None = None


@dataclass(frozen=True)
class ColumnStatistics:
    """Estimates only: no answer depends on them. `low` and `high` are values as literals hold them.

    A column is `clustered` if equal values tend to be in neighbouring rows.
    """

    distinct: float
    null_fraction: float = 0.0
    low: Any = None
    high: Any = None
    histogram: Histogram | None = None
    sketch: Sketch | None = None
    clustered: bool = False


class Table(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def fields(self) -> tuple[Field, ...]: ...

    @property
    def rows(self) -> int: ...

    @property
    def source(self) -> str:
        """Where its statistics come from: sampled, analyzed or declared."""

    def width(self, position: int) -> float:
        """The mean bytes of a field's values in memory."""

    def statistics(self, position: int) -> ColumnStatistics: ...

    def selectivity(self, condition: Scalar, positions: Mapping[Column, int]) -> float | None:
        """The fraction of a sample of rows that meets a condition; None if the sample cannot tell."""


@dataclass(frozen=True)
class View:
    name: str
    query: exp.Expr
    columns: tuple[str, ...]


class Catalog(Protocol):
    def find(self, name: str) -> Table | View | None: ...

    def names(self) -> Iterable[str]: ...

    def open(self, path: str) -> Table:
        """The table in a file, a folder or a glob."""

    def evaluate(self, constant: Scalar) -> Any:
        """The value of an expression without columns, so that constants fold exactly as kernels compute."""

    def fetch(self, query: Query) -> list[tuple[Any, ...]]:
        """The rows of a query whose answer decides the shape of another, such as the columns of a PIVOT."""
