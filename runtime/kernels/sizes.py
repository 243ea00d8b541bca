"""The bytes that rows take in memory."""

from typing import Any

import polars as pl

from sqlmr.runtime.kernels.on_demand import pa

VIEW_BYTES = 16


def size_of(frame: pl.DataFrame) -> int:
    """Polars' own estimate leaves out the view that each string has."""
    views = (
        _count_views(frame.to_series(place)) if dtype.is_nested() else frame.height
        for place, dtype in enumerate(frame.dtypes)
        if has_views(dtype)
    )
    return int(frame.estimated_size()) + VIEW_BYTES * sum(views)


def size_with_sharing(frame: pl.DataFrame) -> int:
    """A text that many rows point to, as after a join or from a file's dictionary, counts once. It needs PyArrow."""
    return size_of(frame) - sum(
        max(int(column.estimated_size()) - buffered_bytes(column), 0)
        for column in frame
        if isinstance(column.dtype, pl.String | pl.Binary)
    )


def buffered_bytes(values: pl.Series) -> int:
    """Of the buffers that its strings point into, not counting their views."""
    if isinstance(values.dtype, pl.Struct):
        return sum(map(buffered_bytes, values.struct.unnest()))
    if isinstance(values.dtype, pl.List):
        return buffered_bytes(values.explode(empty_as_null=False, keep_nulls=False))
    if not has_views(values.dtype):
        return 0
    return int(pa.chunked_array(values).get_total_buffer_size()) - VIEW_BYTES * len(values)


def has_views(dtype: Any) -> bool:
    """Whether it has strings, at any depth."""
    if isinstance(dtype, pl.Struct):
        return any(has_views(field.dtype) for field in dtype.fields)
    return has_views(dtype.inner) if isinstance(dtype, pl.List) else isinstance(dtype, pl.String | pl.Binary)


def _count_views(values: pl.Series) -> int:
    if isinstance(values.dtype, pl.Struct):
        return sum(_count_views(field) for field in values.struct.unnest() if has_views(field.dtype))
    if isinstance(values.dtype, pl.List):
        return int(values.list.len().cast(pl.Int64).sum()) * _views_in_one(values.dtype.inner)
    return len(values)


def _views_in_one(dtype: Any) -> int:
    """A list within a list is taken to have one item."""
    if isinstance(dtype, pl.Struct):
        return sum(_views_in_one(field.dtype) for field in dtype.fields)
    return _views_in_one(dtype.inner) if isinstance(dtype, pl.List) else int(has_views(dtype))
