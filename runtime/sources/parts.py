"""The parts that a table of files is made of, the pieces that those are cut into, and a task's split of them."""

from __future__ import annotations

import abc
import functools
import itertools
import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import polars as pl

from sqlmr.compiler.catalog import Field, Storage
from sqlmr.errors import Error, InternalError, SourceError
from sqlmr.runtime.sources.files import File, in_parallel, reading
from sqlmr.runtime.sources.members import Member
from sqlmr.runtime.sources.placement import Copy, Placement, check_unchanged
from sqlmr.runtime.sources.pruning import Zone

_MOST_IN_BATCH = 1000
# Files with fewer rows are decoded at once, or each would pass through every operator as a tiny batch of its own.
_FEWEST_STREAMED = 2000
# How a failure to decode a file can show.
_DECODING_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, InternalError, SourceError)


class Piece(Protocol):
    """Some rows of one file. It travels to a worker."""

    def read(self) -> pl.LazyFrame:
        """The wanted fields, in order. With none wanted, any columns that have the right number of rows."""


class Batchable(abc.ABC):
    """A piece that can be read in one scan with its like, so that small files share the fixed cost of a scan."""

    @property
    @abc.abstractmethod
    def batch_key(self) -> Hashable:
        """Equal for pieces that can be read together; None for one that must be read alone."""

    @property
    @abc.abstractmethod
    def rows(self) -> int: ...

    @classmethod
    @abc.abstractmethod
    def read_batch(cls, pieces: Sequence[Self]) -> pl.LazyFrame:
        """Their rows, in order."""


class Part(abc.ABC):
    """One file. If it `reads_members`, its pieces also take fields that are a `Member`."""

    reads_members = False

    def __init__(self, file: File, fields: tuple[Field, ...], rows: int) -> None:
        self.file, self.fields, self.rows = file, fields, rows

    @property
    def identity(self) -> str:
        """Differs once its rows may."""
        return self.file.identity

    @abc.abstractmethod
    def piece(self, fields: tuple[Field, ...], start: int, stop: int) -> Piece:
        """A field that it lacks is NULL, and one of another type is converted."""

    def ends(self) -> Sequence[int]:
        """The rows after which it is cheap to cut."""
        return [self.rows]

    def allowed_cut(self, row: int) -> int:
        """The nearest row at which a cut is not too dear."""
        return row

    def stored_bytes(self, name: str) -> float:
        return self.file.size / len(self.fields)

    def packed_bytes(self, name: str) -> float:
        """Those that a field takes in the file, compressed."""
        return self.stored_bytes(name)

    def storage(self, fields: Sequence[Field]) -> Storage:
        """What reading some fields of all its rows takes."""
        shares = [(field.name, field.share if isinstance(field, Member) else 1) for field in fields]
        packed = sum(self.packed_bytes(name) * share for name, share in shares)
        unpacked = sum(self.stored_bytes(name) * share for name, share in shares)
        return Storage("columns", packed, unpacked, is_remote=self.file.is_remote)

    def zones(self, field: Field) -> Sequence[Zone] | None:
        """The least and greatest value up to each of its `ends`, if they are known without reading."""
        return None

    def nulls(self, field: Field) -> Sequence[bool]:
        """For each of its zones, whether it may have a NULL."""
        return [True] * len(self.ends())

    def is_empty(self, field: Field, placement: Placement) -> bool:
        """Whether one of its own fields has only NULLs."""
        piece = self.piece((field,), 0, self.rows)
        return bool(placement.call(self.file, functools.partial(_has_only_nulls, self.file, piece)))


def _has_only_nulls(file: File, piece: Piece) -> bool:
    with reading(file):
        return piece.read().drop_nulls().head(1).collect(engine="streaming").is_empty()


class Unreadable(Part):
    """A file whose fault matters only to a query that does not prune it away."""

    def __init__(self, file: File, error: Error) -> None:
        super().__init__(file, (), 1)
        self.error = error

    def piece(self, fields: tuple[Field, ...], start: int, stop: int) -> Piece:
        raise SourceError(str(self.error))

    def stored_bytes(self, name: str) -> float:
        return 0


_Entry = tuple[Piece, pl.DataFrame | None]


@dataclass(frozen=True)
class FileSplit:
    """Some rows of some files, with a piece for each entry of `files`.

    Each piece comes with a row of the values that its path gives. `order` picks the wanted fields from both.
    `copies` has each file that is read, as each host saw it when the query was planned.
    """

    files: tuple[File, ...]
    pieces: tuple[_Entry, ...]
    order: tuple[int, ...]
    copies: tuple[tuple[Copy, ...], ...]

    def read(self) -> pl.LazyFrame:
        self._check_unchanged()
        batches: list[list[_Entry]] = []
        for key, group in itertools.groupby(self.pieces, _batch_key):
            entries, size = list(group), 1 if key is None else _MOST_IN_BATCH
            batches += [entries[start : start + size] for start in range(0, len(entries), size)]
        frames = in_parallel(self._read, batches, self.files)
        return pl.concat(frames) if len(frames) > 1 else frames[0]

    def check(self) -> None:
        """Its reader calls this last, in a `finally`. After a failure, it also looks for a damaged file."""
        self._check_unchanged()
        if isinstance(sys.exception(), _DECODING_ERRORS):
            self._decode_each()

    def _check_unchanged(self) -> None:
        in_parallel(check_unchanged, self.copies, self.files)

    def _decode_each(self) -> None:
        """Polars does not say which file it failed on, so each is decoded alone."""
        for file, (piece, _) in zip(self.files, self.pieces, strict=True):
            with reading(file):
                piece.read().sink_batches(lambda rows: None, engine="streaming")

    def _read(self, batch: Sequence[_Entry]) -> pl.LazyFrame:
        pieces: list[Any] = [piece for piece, _ in batch]
        rows: pl.LazyFrame = pieces[0].read_batch(pieces) if len(pieces) > 1 else pieces[0].read()
        if len(pieces) > 1 and sum(piece.rows for piece in pieces) < _FEWEST_STREAMED * len(pieces):
            rows = rows.collect().rechunk().lazy()
        if not (own := [constants for _, constants in batch if constants is not None]):
            return rows
        constants = pl.concat(own, rechunk=True)
        if len(pieces) == 1:
            rows = rows.with_columns(_scalar(column).alias(f"\0c{n}") for n, column in enumerate(constants))
        else:
            ends = pl.Series([piece.rows for piece in pieces], dtype=pl.get_index_type()).cum_sum()
            values = {f"\0c{n}": _by_row(pl.col("\0row"), ends, column) for n, column in enumerate(constants)}
            rows = rows.with_row_index("\0row").with_columns(**values).drop("\0row")
        return rows.select(pl.nth(place).alias(str(number)) for number, place in enumerate(self.order))


def _batch_key(entry: _Entry) -> Hashable:
    return entry[0].batch_key if isinstance(entry[0], Batchable) else None


def _scalar(value: pl.Series) -> pl.Expr:
    """A series' one value as a plain literal. With a literal series in each, a union of scans takes quadratic time."""
    plain = value.to_physical() if value.dtype.is_temporal() else value
    return pl.lit(plain[0], plain.dtype).cast(value.dtype)


def _by_row(row: pl.Expr, ends: pl.Series, values: pl.Series) -> pl.Expr:
    """For each row's number, the value of the piece that it lies in."""
    return row.map_batches(
        lambda rows: values.gather(ends.search_sorted(rows, "right")), values.dtype, is_elementwise=True
    )
