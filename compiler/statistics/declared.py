"""A table that has statistics and no rows, for planning queries on data that is not at hand."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.compiler.catalog import ColumnStatistics, Field, PlainTable


@dataclass(frozen=True, eq=False)
class DeclaredTable(PlainTable):
    name: str
    fields: tuple[Field, ...]
    rows: int
    widths: tuple[float, ...]
    columns: tuple[ColumnStatistics, ...]
    source: str = "declared"

    def width(self, position: int) -> float:
        return self.widths[position]

    def has_nulls(self, position: int) -> bool:
        return not self.fields[position].not_null

    def statistics(self, position: int) -> ColumnStatistics:
        return self.columns[position]

    def selectivity(self, condition: Scalar, positions: Mapping[Column, int]) -> float | None:
        return None
