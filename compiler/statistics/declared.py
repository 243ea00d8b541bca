"""A table that has statistics and no rows, for planning queries on data that is not at hand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmr.compiler.catalog import ColumnStatistics, Field, PlainTable, Storage

_FILE_ROWS = 10_000_000
_GROUP_ROWS = 125_000
_PACKING_RATIO = 2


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

    def storage(self, positions: Sequence[int]) -> Storage:
        """As if it were in Parquet files of the usual sizes."""
        unpacked = self.rows * sum(self.widths[position] for position in positions)
        files, groups = math.ceil(self.rows / _FILE_ROWS), math.ceil(self.rows / _GROUP_ROWS)
        return Storage("columns", unpacked / _PACKING_RATIO, unpacked, files, groups * len(positions))
