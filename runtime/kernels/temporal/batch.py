"""Runs a NumPy function on a batch of rows, and sees to their NULLs, infinities and errors.

The function gets a DATE as days since 1970, a TIME as microseconds, a timestamp as its count of units, an INTERVAL as
`Intervals`, and text as an Arrow array. A constant is an array of one value. The rows that are NULL hold any numbers.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.buffers import validity
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.on_demand import pa
from sqlmr.runtime.kernels.temporal.counts import Counts, Floats, Intervals, Mask, magnitude
from sqlmr.runtime.kernels.temporal.texts import Texts

# What an infinite argument makes of the result. `ignore` leaves it to the function.
OnInfinity = Literal["null", "keep", "reject", "ignore"]

_ARROW_TYPES = {
    t.UINTEGER: "uint32",
    t.BIGINT: "int64",
    t.DOUBLE: "float64",
    t.DATE: "date32",
    t.TIME: "time64[ns]",
    t.TIMESTAMP: "timestamp[us]",
    t.TIMESTAMPTZ: "timestamp[us]",
    t.TIMESTAMP_NS: "timestamp[ns]",
}
_INTERVAL_FIELDS = [("months", "int32"), ("days", "int32"), ("micros", "int64")]
_ROWS_AT_ONCE = 131_072  # so that a function's temporary arrays stay small


def infinity(kind: Type) -> int:
    """As in DuckDB, the infinities are the greatest number of the physical type and its negative."""
    return 2**31 - 1 if kind == t.DATE else 2**63 - 1


class RejectedRowError(Exception):
    """`problem` is None if the function gave no reason of its own."""

    def __init__(self, row: int, problem: str | None) -> None:
        self.row, self.problem = row, problem


class Batch:
    """The types of a function's arguments and result, and the rows for which it has no value."""

    def __init__(self, types: Sequence[Type], result: Type) -> None:
        self.types, self.result = types, result
        self.dropped: list[Mask] = []
        self.rejected: list[tuple[Mask, str | None]] = []

    def drop(self, rows: Mask) -> None:
        """Their result is NULL."""
        self.dropped.append(rows)

    def reject(self, rows: Mask, problem: str | None = None) -> None:
        """They are an error, unless they are NULL. A problem may name the arguments as {0}, {1} and so on."""
        if rows.any():
            self.rejected.append((rows, problem))

    def require_between(self, numbers: Counts, low: int, high: int) -> None:
        if numbers.min() < low or numbers.max() > high:
            self.reject((numbers < low) | (numbers > high))

    def total(self, *terms: tuple[Counts, Counts | int]) -> Counts:
        """A sum of products. A row is rejected if its sum does not fit 64 bits."""
        (first, factor), *others = terms
        wrapped = _times(first, factor)
        for a, b in others:
            wrapped = wrapped - a if isinstance(b, int) and b == -1 else wrapped + _times(a, b)
        if sum(magnitude(a) * magnitude(b) for a, b in terms) >= 2**63:
            roughly = sum(a.astype(np.float64) * b for a, b in terms)
            self.reject(np.abs(roughly - wrapped) > 2.0**62)  # a sum that wraps is off by a multiple of 2^64
        return wrapped

    def whole(self, numbers: Floats) -> Counts:
        """Rounded half to even, in place. A row is rejected if it does not fit 64 bits."""
        if not (numbers.min() >= -(2.0**63) and numbers.max() < 2.0**63):
            self.reject(~((numbers >= -(2.0**63)) & (numbers < 2.0**63)))
        return np.rint(numbers, out=numbers).astype(np.int64)


def _times(numbers: Counts, factor: Counts | int) -> Counts:
    return numbers if isinstance(factor, int) and factor == 1 else numbers * factor


def compute(
    function: Callable[..., Any],
    columns: Sequence[pl.Series],
    types: Sequence[Type],
    result: Type,
    on_infinity: OnInfinity,
    *,
    lenient: bool = False,
) -> pl.Series:
    """The function takes a `Batch` and the columns. If `lenient`, the rows that it rejects are NULL."""
    if min(map(len, columns)) == 0:
        return pl.Series(dtype=dtype_of(result))
    arrays = [column.to_arrow(compat_level=pl.CompatLevel.oldest()) for column in columns]
    parts = []
    for start in range(0, max(map(len, arrays)), _ROWS_AT_ONCE):
        own = [array if len(array) == 1 else array.slice(start, _ROWS_AT_ONCE) for array in arrays]
        try:
            with np.errstate(all="ignore"):
                parts.append(_compute(function, own, Batch(types, result), on_infinity, lenient))
        except RejectedRowError as error:
            raise RejectedRowError(start + error.row, error.problem) from None
    return pl.Series(parts[0] if len(parts) == 1 else pa.chunked_array(parts)).cast(dtype_of(result))


def _compute(
    function: Callable[..., Any], arrays: Sequence[Any], batch: Batch, on_infinity: OnInfinity, lenient: bool
) -> Any:
    valid = np.ones(max(map(len, arrays)), np.bool_)
    signs = None  # of the infinite rows, and 0 in the others
    arguments: list[Any] = []
    for array, kind in zip(arrays, batch.types, strict=True):
        if array.null_count:
            valid &= validity(array)
        values = numbers_of(array, kind)
        if kind.has_infinity and on_infinity != "ignore" and magnitude(values) >= infinity(kind):
            own = np.sign(values) * (np.abs(values) == infinity(kind))
            values = values * (own == 0)
            if on_infinity == "reject":
                batch.reject(own != 0)
            elif on_infinity == "keep" and not any(other.has_infinity for other in batch.types[: len(arguments)]):
                signs = np.broadcast_to(own, valid.shape)
            else:
                batch.drop(own != 0)
        arguments.append(values)
    values = function(batch, *arguments)
    if on_infinity != "ignore":
        require_range(batch, values)
    for rows in batch.dropped:
        valid &= ~rows
    for rows, problem in batch.rejected:
        rows = rows & valid if signs is None else rows & valid & (signs == 0)
        if not lenient and rows.any():
            raise RejectedRowError(int(rows.argmax()), problem)
        valid &= ~rows
    if signs is not None and isinstance(values, Texts):
        values.replace(signs > 0, "infinity")
        values.replace(signs < 0, "-infinity")
    elif signs is not None:
        values = np.where(signs == 0, values, signs * infinity(batch.result))
    return _array(values, batch.result.physical, valid)


def numbers_of(array: Any, kind: Type) -> Any:
    if kind == t.VARCHAR:
        return array
    if kind == t.INTERVAL:
        return Intervals(*[numbers_of(array.field(name), t.BIGINT) for name in Intervals._fields])
    dtype = np.dtype(np.float64 if kind == t.DOUBLE else f"i{array.type.byte_width}")
    numbers = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    if kind == t.DOUBLE:
        return numbers
    return (numbers / 1000).astype(np.int64) if kind == t.TIME else numbers.astype(np.int64, copy=False)


def require_range(batch: Batch, values: Any) -> None:
    if batch.result.has_infinity:
        batch.require_between(values, 1 - infinity(batch.result), infinity(batch.result) - 1)
    elif batch.result == t.INTERVAL:
        batch.require_between(values.months, *t.INTEGER.bounds)
        batch.require_between(values.days, *t.INTEGER.bounds)


def _array(values: Any, kind: Type, valid: Mask) -> Any:
    size = len(valid)
    bitmap = None if valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))

    def column(numbers: Any, arrow_type: Any) -> Any:
        dtype = np.float64 if arrow_type == pa.float64() else f"i{arrow_type.byte_width}"
        data = np.ascontiguousarray(numbers, dtype) if len(numbers) == size else np.full(size, numbers.astype(dtype)[0])
        return pa.Array.from_buffers(arrow_type, size, [bitmap, pa.py_buffer(data)])

    if isinstance(values, Texts):
        return pa.Array.from_buffers(pa.large_string(), size, [bitmap, *map(pa.py_buffer, values.buffers(size))])
    if kind == t.INTERVAL:
        parts = pa.struct(_INTERVAL_FIELDS)
        children = [column(numbers, field.type) for numbers, field in zip(values, parts, strict=True)]
        return pa.Array.from_buffers(parts, size, [bitmap], children=children)
    return column(values * 1000 if kind == t.TIME else values, pa.type_for_alias(_ARROW_TYPES[kind]))
