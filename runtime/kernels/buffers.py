"""Passes columns between Polars and NumPy through Arrow's buffers, with their NULLs as a separate mask.

Polars' own way is to fill the NULLs first and to mask the result afterwards, which takes as long as a small kernel.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sqlmr.runtime.kernels.on_demand import pa

Mask = NDArray[np.bool_]
Words = NDArray[np.uint64]


class Numbers(NamedTuple):
    """A column's physical values, of up to 64 bits. They are read-only, and arbitrary where they are not `known`."""

    values: NDArray[Any]
    known: Mask

    @staticmethod
    def of(column: pl.Series) -> "Numbers":
        physical = physical_of(column)
        array = physical.to_arrow()
        letter = "f" if physical.dtype.is_float() else "i" if physical.dtype.is_signed_integer() else "u"
        dtype = np.dtype(f"{letter}{array.type.byte_width}")
        values = np.frombuffer(array.buffers()[1] or b"", dtype)[array.offset :][: len(array)]
        values.flags.writeable = False
        return Numbers(values, validity(array))

    def series(self) -> pl.Series:
        return from_buffers(pa.from_numpy_dtype(self.values.dtype), self.known, self.values)


def physical_of(column: pl.Series) -> pl.Series:
    """Polars runs a query for this, even if there is nothing to do."""
    return column if column.dtype.is_integer() or column.dtype.is_float() else column.to_physical()


def arrow_of(column: pl.Series) -> Any:
    """Without a copy, if the column is one chunk: texts stay views."""
    return column.to_arrow(compat_level=pl.CompatLevel.newest())


def known_rows(column: pl.Series) -> Mask:
    """Which rows of a column of any type are not NULL."""
    return column.is_not_null().to_numpy() if column.has_nulls() else np.ones(len(column), np.bool_)


def validity(array: Any) -> Mask:
    """Which rows of an Arrow array are not NULL."""
    if not array.null_count:
        return np.ones(len(array), np.bool_)
    first_byte, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[0], np.uint8)[first_byte:]
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(np.bool_)


def from_buffers(arrow_type: Any, known: Mask, *buffers: NDArray[Any]) -> pl.Series:
    """A column with a row for each of `known`, from the buffers that its Arrow type has after the validity."""
    bitmap = None if known.all() else pa.py_buffer(np.packbits(known, bitorder="little"))
    data = [pa.py_buffer(np.ascontiguousarray(buffer)) for buffer in buffers]
    return pl.Series(pa.Array.from_buffers(arrow_type, len(known), [bitmap, *data]))


def halves_of(column: pl.Series) -> tuple[Words, Words, Mask]:
    """The low and the high 64 bits of 128-bit integers, and which rows are not NULL."""
    unsigned = column.cast(pl.UInt128, wrap_numerical=True)
    high = pl.select(pl.lit(unsigned) // pl.lit(2**64, pl.UInt128)).to_series()
    lows, highs = (Numbers.of(half.cast(pl.UInt64, wrap_numerical=True)) for half in (unsigned, high))
    return lows.values, highs.values, lows.known


def from_halves(low: Words, high: Words) -> pl.Series:
    """Signed 128-bit integers, from the low and the high 64 bits of each."""
    highs = pl.Series(high.view(np.int64)).cast(pl.Int128)
    return highs * pl.Series([2**64], dtype=pl.Int128) + pl.Series(low).cast(pl.Int128)
