"""Blocks: the pieces in which rows pass from one task to another."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import polars as pl

from sqlmr.runtime.kernels.sizes import buffered_bytes, has_views, size_of

# A column may keep so many times its own bytes alive. A small one is copied sooner than PyArrow is loaded to find out.
_MOST_WASTE = 2
_COPIED_UNSEEN = 50_000


def compacted(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame, with copies of the columns that keep far more text alive than they have.

    Strings are views into shared buffers, so a few that a filter has left can hold on to all that were read.
    """
    copies = [_copied(column) for column in frame if has_views(column.dtype) and _may_waste(column)]
    return frame.with_columns(copies) if copies else frame


def _copied(values: pl.Series) -> pl.Series:
    """Nested values go through IPC: after `list.eval` has copied their strings, the old buffers stay in memory."""
    if values.dtype.is_nested():
        return pl.read_ipc_stream(Block.of(values.to_frame()).encoded()).to_series()
    return values + pl.Series([""]).cast(values.dtype)


def _may_waste(column: pl.Series) -> bool:
    size = column.estimated_size()
    return size < _COPIED_UNSEEN or buffered_bytes(column) > _MOST_WASTE * size


class Block:
    """Some rows of one bucket: a frame, its Arrow IPC bytes, or a function that reads those bytes from disk.

    `size` is the bytes of the frame, whichever form the block has.
    """

    __slots__ = ("__weakref__", "_content", "rows", "size")

    def __init__(self, content: pl.DataFrame | bytes | Callable[[], bytes], rows: int, size: int) -> None:
        self._content = content
        self.rows = rows
        self.size = size

    @staticmethod
    def of(frame: pl.DataFrame) -> Block:
        return Block(frame, frame.height, size_of(frame))

    @property
    def is_spilled(self) -> bool:
        return callable(self._content)

    def take_content(self, spilled: Block) -> None:
        """Become a copy of its rows that is on disk. Threads that are reading this block may go on."""
        self._content = spilled._content

    def frame(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        if isinstance(content := self._content, pl.DataFrame):
            return content if columns is None else content[list(columns)]
        if columns is None:
            return pl.read_ipc_stream(self.encoded())
        return pl.read_ipc_stream(self.encoded(), columns=list(columns))[list(columns)]

    def slices(self, most: int) -> list[Block]:
        """Its rows in blocks of about so many bytes at most."""
        if self.size <= most:
            return [self]
        rows = max(1, self.rows * most // self.size)
        return [
            Block(part, part.height, self.size * part.height // self.rows) for part in self.frame().iter_slices(rows)
        ]

    def encoded(self, *, compress: bool = False) -> bytes:
        """LZ4 leaves about a third, at 1 GB/s: that pays on a disk or a network, but not within one machine.

        A block that is encoded already stays as it is.
        """
        if isinstance(content := self._content, pl.DataFrame):
            # Writing locks a frame and then waits for the GIL, which a thread that waits for the lock holds.
            frame = content.clone()
            # For strings inside lists and structs, Polars writes all of the buffers that their views point into,
            # however few of those rows are here. The older layout has no views.
            has_nested_views = any(dtype.is_nested() and has_views(dtype) for dtype in frame.dtypes)
            layout = pl.CompatLevel.oldest() if has_nested_views else None
            compression: Literal["lz4", "uncompressed"] = "lz4" if compress else "uncompressed"
            return frame.write_ipc_stream(None, compression=compression, compat_level=layout).getvalue()
        return content() if callable(content) else content

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self.encoded(), self.rows, self.size)


# A task's output: the blocks of each bucket that has any, in the order of their rows.
Buckets = Mapping[int, Sequence[Block]]


def all_blocks(buckets: Buckets) -> list[Block]:
    return [block for bucket in sorted(buckets) for block in buckets[bucket]]


def total_size(blocks: Iterable[Block]) -> int:
    return sum(block.size for block in blocks)


def concatenated(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Nothing is copied. There must be a frame, if only to give the columns."""
    filled = [frame for frame in frames if frame.height]
    return pl.concat(filled, rechunk=False) if len(filled) > 1 else (filled or frames)[0]
