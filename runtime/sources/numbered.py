"""A file whose rows come with their ids, for the statements that change some of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from sqlmr.compiler.catalog import Field
from sqlmr.runtime.sources.parts import Part, Piece
from sqlmr.runtime.sources.pruning import Zone
from sqlmr.runtime.sources.segments import ROW_ID


@dataclass(frozen=True)
class _NumberedRows:
    """The id goes at `place` among the piece's `width` fields."""

    piece: Piece
    first: int
    place: int
    width: int

    def read(self) -> pl.LazyFrame:
        columns = [pl.nth(number + 1) for number in range(self.width)]
        columns.insert(self.place, pl.col(ROW_ID.name).cast(pl.Int64) + self.first)
        rows = self.piece.read().with_row_index(ROW_ID.name)
        return rows.select(column.alias(f"\0{number}") for number, column in enumerate(columns))


class NumberedPart(Part):
    """`first` is the id of its first row."""

    def __init__(self, part: Part, first: int) -> None:
        super().__init__(part.file, (*part.fields, ROW_ID), part.rows)
        self._part, self._first = part, first

    def piece(self, fields: tuple[Field, ...], start: int, stop: int) -> Piece:
        own = tuple(field for field in fields if field != ROW_ID)
        piece = self._part.piece(own, start, stop)
        return _NumberedRows(piece, self._first + start, fields.index(ROW_ID), len(own)) if ROW_ID in fields else piece

    def ends(self) -> Sequence[int]:
        return self._part.ends()

    def stored_bytes(self, name: str) -> float:
        return self._part.stored_bytes(name)

    def packed_bytes(self, name: str) -> float:
        return self._part.packed_bytes(name)

    def zones(self, field: Field) -> Sequence[Zone] | None:
        return self._part.zones(field)

    def nulls(self, field: Field) -> Sequence[bool]:
        return self._part.nulls(field)
