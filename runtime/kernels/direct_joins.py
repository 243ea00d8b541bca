"""Joins through a direct-address table: an array with a slot for each value in the range of one side's integer keys.

A look-up is one subtraction and one read. That beats hashing where the hash table would not fit the processor's cache,
and in joins that only ask whether a key is there.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.runtime.kernels.dtypes import col, dtype_of, name_of
from sqlmr.runtime.kernels.expressions import temporary
from sqlmr.runtime.kernels.registry import in_batches

_FLAGS_PER_KEY = 320
_MOST_FLAGS = 64_000_000
_ROW_SLOTS_PER_KEY = 6  # about the bytes of a hash table
_FARTHEST_KEY = 2**62  # so that no slot's number wraps around into the array


@dataclass(frozen=True)
class DirectTable:
    """A key's slot is `key - base`. The first and the last slot are empty, and stand for NULL and all keys beyond."""

    base: int
    slots: npt.NDArray[Any]

    @classmethod
    def of_flags(cls, keys: pl.Series) -> DirectTable | None:
        """It says whether a value is one of the keys. None if they lie too far apart."""
        table = cls._empty(keys, np.bool_, min(_FLAGS_PER_KEY * len(keys), _MOST_FLAGS))
        return table and table._filled(keys, pl.lit(True))

    @classmethod
    def of_rows(cls, keys: pl.Series) -> DirectTable | None:
        """It gives a key's row, counted from 1, or else 0. None if the keys lie too far apart, or one is repeated."""
        table = cls._empty(keys, np.uint32, _ROW_SLOTS_PER_KEY * len(keys))
        table = table and table._filled(keys, pl.row_index() + 1)
        return table if table and np.count_nonzero(table.slots) == keys.count() else None

    @classmethod
    def _empty(cls, keys: pl.Series, dtype: type[np.generic], most_slots: int) -> DirectTable | None:
        least, greatest = keys.min(), keys.max()
        if not (isinstance(least, int) and isinstance(greatest, int)):
            return None
        if greatest - least >= most_slots or max(-least, greatest) > _FARTHEST_KEY:
            return None
        return cls(least - 1, np.zeros(greatest - least + 3, dtype))

    def _filled(self, keys: pl.Series, value: pl.Expr) -> DirectTable:
        """Polars hands the keys out in batches, so that all cores write slots."""

        def write(batch: pl.Series) -> pl.Series:
            own, values = batch.struct.unnest()
            self.slots[self._slot_numbers(own)] = values.to_numpy()
            return values

        written = pl.struct("key", value=value).map_batches(write, dtype_of(self._type), is_elementwise=True)
        keys.to_frame("key").lazy().select(written.max()).collect(engine="streaming")
        self.slots[0] = 0
        return self

    def look_up(self, key: Column) -> pl.Expr:
        def slots_of(keys: pl.Series) -> pl.Series:
            return pl.Series(self.slots.take(self._slot_numbers(keys), mode="clip"))

        return in_batches([col(key)], self._type, slots_of)

    @property
    def _type(self) -> t.Type:
        return t.BOOLEAN if self.slots.dtype == np.bool_ else t.UINTEGER

    def _slot_numbers(self, keys: pl.Series) -> npt.NDArray[np.int64]:
        filled = keys.cast(pl.Int64).fill_null(self.base) if keys.has_nulls() else keys
        numbers: npt.NDArray[np.int64] = np.subtract(filled.to_numpy(), np.int64(self.base), dtype=np.int64)
        return numbers


def direct_join(
    frame: pl.LazyFrame, key: Column, held: pl.DataFrame, held_key: Column, *, is_outer: bool
) -> pl.LazyFrame | None:
    """Each of the frame's rows beside the held row that has its key. None if the held keys suit no table."""
    table = DirectTable.of_rows(held[name_of(held_key)])
    if table is None:
        return None
    number, fetched = temporary(), temporary()
    frame, is_matched = frame.with_columns(table.look_up(key).alias(number)), pl.col(number) > 0
    frame = frame if is_outer else frame.filter(is_matched)
    frame = frame.with_columns(pl.when(is_matched).then(col(key)).alias(name_of(held_key)))
    others = held.drop(name_of(held_key))
    if not others.width:
        return frame
    rows = pl.concat([others.clear(1), others], rechunk=True).to_struct()  # the first, of NULLs, is for no match
    frame = frame.with_columns(pl.col(number).map_batches(rows.gather, rows.dtype, is_elementwise=True).alias(fetched))
    return frame.with_columns(pl.col(fetched).struct.field(name) for name in others.columns)
