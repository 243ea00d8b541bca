"""A PyArrow dataset of files as a table. Its fragments are the partitions, and PyArrow scans them on the workers."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds

from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.compiler.catalog import Field, Partitioning
from sqlmr.compiler.settings import Resources
from sqlmr.errors import SourceError
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.kernels.batches import from_batches
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.sources.arrow_types import NoSqlTypeError, conversion_of
from sqlmr.runtime.sources.columns import check_readable, field_names, unreadable
from sqlmr.runtime.sources.frames import compares_as_sql
from sqlmr.runtime.sources.lazy import RUN_ROWS, RUNS, LazyTable, PartitionSample, sample_of, spaced
from sqlmr.runtime.sources.table import even_ranges

_SAMPLED_FRAGMENTS = 3
# So few Parquet files are shared out by row groups, which takes reading their footers.
_MOST_FILES_CUT = 16


def fragments_of(dataset: Any) -> list[Any] | None:
    """None unless its files alone make it up, as they do not after `Dataset.filter`."""
    with contextlib.suppress(ValueError):
        return list(dataset.get_fragments()) if isinstance(dataset, ds.FileSystemDataset) else None
    return None


@dataclass(frozen=True)
class _FragmentSplit:
    """Some fields of the dataset's `schema`, in the rows that pass a `filter`."""

    table: str
    fragments: Sequence[Any]
    schema: Any
    positions: Sequence[int]
    filter: Any = None

    def read(self) -> pl.LazyFrame:
        return from_batches(self._batches, self._converted(self.schema.empty_table()).schema)

    def check(self) -> None:
        """PyArrow has no means to tell whether a file has changed."""

    def sample(self, runs: int) -> PartitionSample:
        """Of its only fragment's first rows."""
        [fragment] = self.fragments
        with self._reading():
            first = self._converted(self._scanner(fragment).head(runs * RUN_ROWS))
            is_parquet = isinstance(fragment, ds.ParquetFileFragment)  # of which `count_rows` counts the whole file
            rows = sum(group.num_rows for group in fragment.row_groups) if is_parquet else fragment.count_rows()
        return sample_of(first.height, runs, lambda start, stop: first[start:stop])._replace(rows=rows)

    def _batches(self) -> Iterator[pl.DataFrame]:
        with self._reading():
            for fragment in self.fragments:
                yield from map(self._converted, self._scanner(fragment).to_batches())

    def _scanner(self, fragment: Any) -> Any:
        columns = [self.schema.field(position).name for position in self.positions]
        return fragment.scanner(schema=self.schema, columns=columns, filter=self.filter, batch_readahead=2)

    def _converted(self, rows: Any) -> pl.DataFrame:
        columns = {}
        for number, field in enumerate(map(self.schema.field, self.positions)):
            conversion, array = conversion_of(field), rows.column(field.name)
            chunks = [chunk for chunk in getattr(array, "chunks", [array]) if len(chunk)]
            empty = pl.Series(dtype=dtype_of(conversion.type))
            columns[str(number)] = pl.concat(map(conversion.series, chunks)) if chunks else empty
        return pl.DataFrame(columns or {"filler": pl.repeat(True, rows.num_rows, eager=True)})

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError) as error:
            raise SourceError(f'PyArrow could not read "{self.table}": {error}') from None


class DatasetTable(LazyTable):
    def __init__(self, name: str, dataset: Any, fragments: list[Any], resources: Callable[[], Resources]) -> None:
        self._dataset, self._schema, source = dataset, dataset.schema, f'"{name}"'
        names = field_names(self._schema.names, source)
        fields = tuple(_field(each, field, source) for each, field in zip(names, self._schema, strict=True))
        self._files, self._filter = fragments, None
        self._fragments: list[Any] | None = None
        super().__init__(name, fields, len(fragments), resources)

    def prepare(self, positions: set[int], *, needs_estimates: bool) -> bool:
        is_first = self._fragments is None
        if is_first:
            self._fragments = self._cut(self._files)
            self._guess(len(self._fragments))
        is_news = super().prepare(positions, needs_estimates=needs_estimates)
        self._share_out()
        return is_first or is_news

    def narrowed(self, condition: Scalar, positions: Mapping[Column, int]) -> Self | None:
        """PyArrow leaves out files by their partition keys here, and row groups by their statistics in the tasks."""
        table = super().narrowed(condition, positions)
        if table and table.condition and self._fragments:
            table._filter = table._translated(table.condition, lambda p: ds.field(self._schema.names[p]), self._scalar)
            kept = {fragment.path for fragment in self._dataset.get_fragments(table._filter)}
            table._fragments = [fragment for fragment in self._fragments if fragment.path in kept]
            table._partitions = len(table._fragments)
            table.rows = self.rows * table._partitions // self._partitions
            table.access += f", pruned to {len(kept):,} of {len(self._files):,} files"
            table._share_out()
        return table

    def splits(self, positions: Sequence[int], tasks: int, most_rows: int) -> list[Split]:
        check_readable(self.fields[position] for position in positions)
        fragments = self._files if self._fragments is None else self._fragments
        shares = [fragments[start:stop] for start, stop in even_ranges(len(fragments), tasks)]
        return [_FragmentSplit(self.name, share, self._schema, positions, self._filter) for share in shares]

    def _cut(self, files: list[Any]) -> list[Any]:
        if len(files) > _MOST_FILES_CUT or not isinstance(self._dataset.format, ds.ParquetFileFormat):
            return files
        return [piece for file in files for piece in _row_groups(file)]

    def _share_out(self) -> None:
        per_task = self._partitions_per_task(self._resources().task_bytes)
        self.partitioning = Partitioning(max(1, math.ceil(self._partitions / per_task)))

    def _sample_partitions(self, positions: Sequence[int]) -> list[PartitionSample]:
        fragments = self._fragments or []
        chosen = [fragments[place] for place in spaced(len(fragments), _SAMPLED_FRAGMENTS)]
        splits = (_FragmentSplit(self.name, [fragment], self._schema, positions) for fragment in chosen)
        return [split.sample(RUNS // len(chosen)) for split in splits]

    def _can_push(self, position: int, comparison: str) -> bool:
        kind = self._schema.types[position]
        return compares_as_sql(kind.value_type if pa.types.is_dictionary(kind) and not kind.ordered else kind)

    def _scalar(self, value: Any, position: int) -> Any:
        kind = self._schema.types[position]
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        return pa.scalar(value, pa.timestamp("us", kind.tz) if pa.types.is_timestamp(kind) else kind)


def _row_groups(file: Any) -> list[Any]:
    """A file that cannot be read stays whole, and fails only the queries that do not prune it away."""
    try:
        return list(file.split_by_row_group())
    except (pa.ArrowException, OSError):
        return [file]


def _field(name: str, field: Any, source: str) -> Field:
    try:
        return Field(name, conversion_of(field).type)
    except NoSqlTypeError as error:
        return unreadable(name, source, error)
