"""Parquet tables. Footers give their sizes and bounds, and tasks share them out by row groups."""

import bisect
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from sqlmr.compiler.catalog import Field
from sqlmr.compiler.functions.casts import mix
from sqlmr.errors import SourceError
from sqlmr.runtime.formats.files import File
from sqlmr.runtime.formats.table import BaseTable, even_ranges, fields_of
from sqlmr.runtime.kernels.casts import checked
from sqlmr.runtime.kernels.dtypes import dtype_of, imported
from sqlmr.runtime.tasks import Split

_INLINE_BYTES = 12  # a longer string is stored outside its 16-byte view


@functools.lru_cache(maxsize=4096)
def _scan(file: File) -> tuple[pl.LazyFrame, pl.Schema, dict[str, tuple[int, Field]]]:
    """A scan that has parsed its footer keeps it, for every slice taken later."""
    try:
        scan = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise SourceError(f"Cannot read {file.path} as Parquet: {str(error).splitlines()[0]}") from None
    return scan, schema, {f.name.lower(): (place, f) for place, f in enumerate(fields_of(schema, file.path))}


@functools.lru_cache(maxsize=4096)
def _footer(file: File) -> Any:
    try:
        return pq.read_metadata(file.path)
    except (OSError, pa.ArrowException) as error:
        raise SourceError(f"Cannot read {file.path} as Parquet: {error}") from None


@dataclass(frozen=True)
class ParquetSplit:
    """Each piece is a file, and the first row and number of rows to read from it; None for all."""

    fields: tuple[Field, ...]
    pieces: tuple[tuple[File, int, int | None], ...]

    def read(self) -> pl.LazyFrame:
        self.check()
        parts = [self._piece(*piece) for piece in self.pieces]
        return pl.concat(parts) if len(parts) > 1 else parts[0]

    def check(self) -> None:
        for file, _, _ in self.pieces:
            file.check_unchanged()

    def _piece(self, file: File, start: int, count: int | None) -> pl.LazyFrame:
        scan, schema, own = _scan(file)
        dtypes, columns = schema.dtypes(), {}
        for number, field in enumerate(self.fields):
            place, stored = own.get(field.name.lower(), (0, None))
            columns[f"\0{number}"] = (
                checked(imported(pl.nth(place), dtypes[place]), stored.type, field.type)
                if stored
                else pl.lit(None, dtype_of(field.type))
            )
        rows = scan if count is None else scan.slice(start, count)
        columns = columns or {"\0": pl.lit(True)}
        return rows.with_columns(**columns).select(list(columns))


class ParquetTable(BaseTable):
    """The columns of its files line up by name."""

    def __init__(self, name: str, files: tuple[File, ...]) -> None:
        self.files = files
        self._footers = [_footer(file) for file in files]
        self._starts = [0, *itertools.accumulate(footer.num_rows for footer in self._footers)]
        self._widths: dict[int, float] = {}
        super().__init__(name, _merged_fields(files), self._starts[-1])

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        pieces: list[tuple[File, int, int | None]] = []
        for number in range(bisect.bisect_right(self._starts, start) - 1, bisect.bisect_left(self._starts, stop)):
            first, last = self._starts[number], self._starts[number + 1]
            low, high = max(start, first), min(stop, last)
            pieces.append((self.files[number], low - first, None if (low, high) == (first, last) else high - low))
        return ParquetSplit(tuple(self.fields[p] for p in positions), tuple(pieces or [(self.files[0], 0, 0)]))

    def splits(self, positions: Sequence[int], tasks: int, most_rows: int) -> list[Split]:
        """Each cut moves to the nearest end of a row group, unless that would leave a split too large."""
        even = [0, *[stop for _, stop in even_ranges(self.rows, tasks)]]
        ends = self._row_group_ends if tasks > 1 else even
        near = [ends[max(0, (place := bisect.bisect_left(ends, cut)) - 1) : place + 1] for cut in even]
        cuts = [min(choices, key=lambda end: abs(end - cut)) for cut, choices in zip(even, near, strict=True)]
        largest = max(stop - start for start, stop in itertools.pairwise(cuts))
        fits = largest <= (most_rows or 1.5 * self.rows / tasks)
        return [self.split(positions, *bounds) for bounds in itertools.pairwise(cuts if fits else even)]

    def width(self, position: int) -> float:
        kind = self.fields[position].type
        if kind.kind not in ("VARCHAR", "BLOB", "LIST", "STRUCT"):
            return kind.width
        if position not in self._widths:
            stored = sum(chunk.total_uncompressed_size for chunk in self._chunks(position)) / max(self.rows, 1)
            self._widths[position] = 16 + stored * (stored > _INLINE_BYTES or bool(kind.children))
        return self._widths[position]

    def bounds(self, position: int) -> tuple[Any, Any] | None:
        known = [chunk.statistics for chunk in self._chunks(position) if chunk.num_values]
        if not known or not all(each and each.has_min_max for each in known):
            return None
        try:
            return min(each.min for each in known), max(each.max for each in known)
        except (
            TypeError,
            ValueError,
            OverflowError,
        ):  # the files disagree on the type, or Python cannot hold it
            return None

    @functools.cached_property
    def _row_group_ends(self) -> list[int]:
        sizes = (footer.row_group(n).num_rows for footer in self._footers for n in range(footer.num_row_groups))
        return [0, *itertools.accumulate(sizes)]

    def _chunks(self, position: int) -> list[Any]:
        name, chunks = self.fields[position].name.lower(), []
        for footer in self._footers:
            paths = [footer.schema.column(n).path.lower() for n in range(footer.num_columns)]
            leaves = [n for n, path in enumerate(paths) if path == name or path.startswith(f"{name}.")]
            chunks += [footer.row_group(group).column(n) for group in range(footer.num_row_groups) for n in leaves]
        return chunks


def _merged_fields(files: Sequence[File]) -> tuple[Field, ...]:
    merged: dict[str, Field] = {}
    for file in files:
        for key, (_, field) in _scan(file)[2].items():
            known = merged.get(key, field)
            kind = mix(known.type, field.type)
            if kind is None:
                raise SourceError(
                    f'The column "{field.name}" is {field.type} in {file.path} but {known.type} in other files.'
                )
            merged[key] = replace(known, type=kind)
    return tuple(merged.values())
