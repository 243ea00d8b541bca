"""Samples: some rows of a table, on which the estimator tries a query's own expressions.

That shows what no formula over single columns can: how many rows a pattern keeps, how many values a substring has,
how long the lists of an unnest are, and which columns go together.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.compiler.algebra.types import Type

if TYPE_CHECKING:
    from sqlmr.compiler.catalog import ColumnStatistics


class Filtered(NamedTuple):
    """The rows of a sample that meet a condition. The share of the table's rows that do is from `least` to `most`.

    Those two differ if few rows were found, or all in one part of the table.
    """

    sample: Sample
    least: float
    most: float


class Sample(Protocol):
    """Expressions name its columns by `sampled_column`. An answer is None if they cannot be tried on it."""

    @property
    def rows(self) -> float:
        """How many rows it stands for."""

    @property
    def height(self) -> int:
        """How many it has."""

    @property
    def is_whole(self) -> bool: ...

    @property
    def unfiltered(self) -> Sample: ...

    def filtered(self, condition: Scalar) -> Filtered | None: ...

    def statistics(self, value: Scalar) -> ColumnStatistics | None: ...

    def combinations(self, values: frozenset[Scalar]) -> float | None:
        """How many different ones the rows that it stands for have."""

    def unnested(self, items: Scalar) -> Sample | None:
        """The items of a list, as column 0."""

    def paired(
        self, other: Sample, own: tuple[Scalar, ...], others: tuple[Scalar, ...], condition: Scalar
    ) -> float | None:
        """The share of all pairs of rows that meet a condition, whose columns are the `own` values and the `others`."""


def sampled_column(position: int, kind: Type) -> Column:
    """The same in every query, so that a table can remember what its sample has shown."""
    return Column("", kind, id=-1 - position)


def position_of(column: Column) -> int:
    return -1 - column.id


class Source(NamedTuple):
    """A column's values are those of `value` in the rows that a sample stands for, or in a random part of them."""

    sample: Sample
    value: Scalar


def in_terms_of(value: Scalar, sources: Mapping[Column, Source]) -> Scalar:
    if isinstance(value, Column):
        return sources[value].value
    return value.substitute({column: source.value for column, source in sources.items()})
