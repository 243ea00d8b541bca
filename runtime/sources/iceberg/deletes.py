"""Iceberg's delete files, which name a data file's deleted rows by their positions or by their values."""

import functools
from dataclasses import dataclass

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.catalog import Field
from sqlmr.runtime.sources.column_mapping import StoredName
from sqlmr.runtime.sources.columnar import ColumnarPart
from sqlmr.runtime.sources.files import File, reading
from sqlmr.runtime.sources.snapshots import PARTS, DataFile, Rows, SnapshotPart

_NONE: Rows = np.empty(0, np.int64)
_POSITION_FIELDS = (Field("file_path", t.VARCHAR), Field("pos", t.BIGINT))


@dataclass(frozen=True)
class PositionDeletes:
    """A file of positions or, in the format puffin, of deletion vectors. It spells the data file's path as `target`."""

    path: str
    format: str
    target: str

    reads_data = False

    def rows_of(self, part: ColumnarPart) -> Rows:
        return _positions_in(File.at(self.path), self.format).get(self.target, _NONE)


@functools.lru_cache(maxsize=64)
def _positions_in(file: File, format: str) -> dict[str, Rows]:
    """One file may serve many data files."""
    with reading(file, "a file of deletes"):
        if format == "puffin":
            from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
            from pyiceberg.table.puffin import PuffinFile

            vectors = deletion_vectors_from_puffin_file(PuffinFile(file.content()))
            return {each.referenced_data_file: each.to_vector().to_numpy().astype(np.int64) for each in vectors}
        part = PARTS[format](file)
        rows = part.piece(_POSITION_FIELDS, 0, part.rows).read().select(path=pl.nth(0), position=pl.nth(1)).collect()
        if rows["path"].has_nulls() or rows["position"].has_nulls():
            raise ValueError("a path or a position is missing.")
        return {str(path): own["position"].to_numpy() for (path,), own in rows.group_by("path")}


@dataclass(frozen=True)
class EqualityDeletes:
    """A file of values of some `fields`. A row that has the values of one of its rows is deleted; NULL equals NULL."""

    path: str
    format: str
    fields: tuple[Field, ...]
    names: tuple[StoredName, ...]

    reads_data = True

    def rows_of(self, part: ColumnarPart) -> Rows:
        if not part.rows:
            return _NONE
        deleted = _values_in(self, File.at(self.path))
        with reading(part.file):
            rows = self.values_of(part).with_row_index("row")
            found = rows.join(deleted.lazy(), deleted.columns, "semi", nulls_equal=True).select("row")
            return found.collect(engine="streaming").to_series().cast(pl.Int64).to_numpy()

    def values_of(self, part: ColumnarPart) -> pl.LazyFrame:
        mapped = SnapshotPart(part, DataFile(part.file.path), self.fields, self.names, _NONE)
        return mapped.piece(self.fields, 0, part.rows).read()


@functools.lru_cache(maxsize=64)
def _values_in(deletes: EqualityDeletes, file: File) -> pl.DataFrame:
    with reading(file, "a file of deletes"):
        return deletes.values_of(PARTS[deletes.format](file)).collect()
