"""The Parquet files of stored tables, indexes and view states, as tasks write them."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Query, Sort
from sqlmr.compiler.algebra.scalars import SortKey
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.catalog import Field
from sqlmr.compiler.schema import TableSchema
from sqlmr.errors import DataError, IntegrityError, UnsupportedError
from sqlmr.runtime.kernels.calendars import within_calendar
from sqlmr.runtime.kernels.dtypes import contains
from sqlmr.runtime.kernels.export import to_strings
from sqlmr.runtime.sources.files import File, in_parallel
from sqlmr.runtime.sources.parquet import FINITE, ParquetPart, parquet_part
from sqlmr.runtime.sources.partitions import folder_name
from sqlmr.runtime.sources.parts import Part
from sqlmr.runtime.sources.pruning import is_ordered
from sqlmr.runtime.sources.segments import Partition, by_partition
from sqlmr.runtime.storage import records
from sqlmr.runtime.storage.urls import Location
from sqlmr.runtime.writing.disk import created
from sqlmr.runtime.writing.encoders import Parquet, converted

Written = dict[str, Any]

# The names of the files that sqlmr writes.
FILE_NAME = re.compile(r"part-[0-9a-f]{16}-\d{6,}-\d{5,}-[0-9a-f]{8}\.parquet")

_ORDER = "sqlmr.order"
_LONGEST_FOLDER_NAME = 200


def is_storable(kind: Type) -> bool:
    def is_lacking(part: Type) -> bool:
        return t.KINDS[part.kind].delta is None or (part.is_struct and not part.names)

    return not contains(kind.stored, is_lacking)


def check_storable(fields: Sequence[Field]) -> None:
    for own in fields:
        if not is_storable(own.type):
            raise UnsupportedError(
                f'The column "{own.name}" is {own.type}, which a Delta Lake table cannot hold. '
                "Cast it, for instance to VARCHAR, or make a TEMP table."
            )


def check_not_null(rows: pl.DataFrame, fields: Sequence[Field], table: str) -> None:
    for own, column in zip(fields, rows, strict=True):
        if own.not_null and column.has_nulls():
            raise IntegrityError(f'The column "{own.name}" of "{table}" is NOT NULL, but would get a NULL.')


def sorted_by(query: Query, names: Sequence[str]) -> Query:
    keys = tuple(dict.fromkeys(SortKey(query.columns[query.names.index(name)]) for name in names))
    return replace(query, plan=Sort(query.plan, keys)) if keys else query


@dataclass(frozen=True)
class DataFiles:
    """Each attempt of a task writes under new names. Each partition's rows come in the order of the fields `order`.

    The `name` that describes a file has its partition's sub-folders. On a disk, the files lie side by side in `folder`
    until they are moved there.
    """

    description: str
    folder: Location
    fields: tuple[Field, ...]
    order: tuple[str, ...] = ()
    encoder: Parquet = field(default_factory=Parquet)
    partitioned_by: tuple[str, ...] = ()
    token: str = field(default_factory=lambda: uuid.uuid4().hex[:16])

    def write(self, rows: pl.DataFrame, task: int, batch: int) -> list[Written]:
        check_not_null(rows, self.fields, self.description)
        self._check_partition_values(rows)
        partitions = by_partition(rows, TableSchema(self.fields, partitioned_by=self.partitioned_by))
        return [self._file(own, partition, f"{task:06}-{batch:05}") for partition, own in partitions]

    def _check_partition_values(self, rows: pl.DataFrame) -> None:
        for own, values in zip(self.fields, rows, strict=True):
            if own.name in self.partitioned_by:
                is_empty = own.type.stored == t.VARCHAR and (to_strings(values.unique(), own.type) == "").any()
                if is_empty or _has_far_dates(values):
                    value = (
                        "empty text, which Delta Lake reads as NULL" if is_empty else "date outside the years 1 to 9999"
                    )
                    raise DataError(f'The partition column "{own.name}" of "{self.description}" can have no {value}.')

    def _file(self, rows: pl.DataFrame, partition: Partition, number: str) -> Written:
        columns = {own.name: column for own, column in zip(self.fields, rows, strict=True)}
        keys = list(self._comparable_order(columns))
        ends = [[columns[name][row] for name in keys] for row in (0, -1)]
        finite = [
            name.lower() for name, column in columns.items() if column.dtype == pl.Float64 and not column.is_nan().any()
        ]
        notes = {_ORDER: records.dumps({"keys": keys, "ends": ends}), FINITE: json.dumps(finite)}
        name = f"part-{self.token}-{number}-{uuid.uuid4().hex[:8]}.parquet"
        kept = [own for own in self.fields if own.name not in self.partitioned_by]
        path = "/".join([*map(_folder_name, self.partitioned_by, partition), name])
        with created(str(self.folder / (name if isinstance(self.folder, Path) else path))) as stream:
            stored = converted(
                pl.DataFrame([columns[own.name] for own in kept]), kept, [own.type.stored for own in kept]
            )
            replace(self.encoder, metadata=notes).encode(*stored, stream)
        first = columns[self.order[0]] if self.order else None
        is_bounded = first is not None and (bool(keys) or self.order[0].lower() in finite) and first.count()
        bounds = (first.min(), first.max()) if first is not None and is_bounded else None
        return {
            "name": path,
            "partition": partition,
            "rows": rows.height,
            "bounds": records.dumps(bounds),
            "stats": _stats(kept, columns),
        }

    def _comparable_order(self, columns: dict[str, pl.Series]) -> Iterator[str]:
        kinds = {own.name: own.type for own in self.fields}
        for name in self.order:
            if not is_ordered(kinds[name]) or _has_far_dates(columns[name]):
                return
            yield name


def _folder_name(key: str, value: str | None) -> str:
    """Only the log says which partition a file is in, so a name that is too long for a folder can be cut short."""
    name = folder_name(key, value)
    return name if len(name) <= _LONGEST_FOLDER_NAME else re.sub(r"[^\w=-]", "", name)[:_LONGEST_FOLDER_NAME]


def _stats(fields: Sequence[Field], columns: dict[str, pl.Series]) -> str:
    """For other engines. Only the types whose bounds Delta's JSON holds exactly have any."""
    plain = [own.name for own in fields if own.type in (*t.SIGNED_INTEGERS[:4], t.DATE)]
    bounded = {name: columns[name] for name in plain if columns[name].count() and not _has_far_dates(columns[name])}
    stats = {
        "numRecords": len(next(iter(columns.values()))),
        "minValues": {name: column.min() for name, column in bounded.items()},
        "maxValues": {name: column.max() for name, column in bounded.items()},
        "nullCount": {name: columns[name].null_count() for name in plain},
    }
    return json.dumps(stats, default=str)


def _has_far_dates(values: pl.Series) -> bool:
    """Bounds are written from Python's values, which hold no infinity and no year past 9999."""
    return values.dtype.is_temporal() and not within_calendar(values).equals(values)


def rows_in(files: Sequence[Written]) -> int:
    return sum(file["rows"] for file in files)


def parts_in(folder: Location, names: Sequence[str]) -> list[ParquetPart]:
    paths = [str(folder / name) for name in names]
    return in_parallel(lambda path: parquet_part(File.at(path)), paths, [File(str(folder), 0, 0)])


def order_of(parts: Sequence[Part]) -> tuple[str, ...]:
    """The fields by which all rows of the files are sorted, one file after another."""
    written = (part.notes.get(_ORDER, "{}") if isinstance(part, ParquetPart) else "{}" for part in parts if part.rows)
    notes = [records.loads(next(written, "{}"))]
    if not (keys := notes[0].get("keys")):
        return ()
    notes += map(records.loads, written)
    if any(note.get("keys") != keys for note in notes):
        return ()
    ends = [[(value is None, value) for value in end] for note in notes for end in note.get("ends", ())]
    return tuple(keys) if ends == sorted(ends) else ()
