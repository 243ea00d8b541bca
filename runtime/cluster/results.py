"""A query's rows as a Dask DataFrame.

Each of its partitions is a task that converts a piece of one output, and depends on the receipt for that output. So it
runs on the worker that holds the blocks, and no pandas copy exists until Dask asks for one.
"""

import contextlib
import functools
import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import dask
import dask.dataframe as dd
import polars as pl
from distributed import Client, Future, get_worker, wait

from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import ClusterError
from sqlmr.runtime.cluster.calls import Pickled, share
from sqlmr.runtime.cluster.executor import DaskExecutor
from sqlmr.runtime.cluster.hosting import Receipt, host_of
from sqlmr.runtime.cluster.recovery import RecoveryTicket
from sqlmr.runtime.kernels import pandas_export
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.pandas_export import Layout
from sqlmr.runtime.scheduler.partitions import Partitions, blocks_of
from sqlmr.runtime.shuffle.blocks import Block, all_blocks, concatenated, total_size
from sqlmr.runtime.shuffle.transfer import FetchFailed
from sqlmr.runtime.sources.table import even_ranges

_PARTITION_BYTES = 128_000_000
# Rows that the client has go back to the workers in pieces that Dask does not warn of.
_SENT_BYTES = 4_000_000
_MOST_RECOVERIES = 10

# A function that gives a partition's rows, and the future whose value it takes.
_Source = tuple[Callable[[Any], list[pl.DataFrame]], Future[Any] | None]


@dataclass(frozen=True)
class Shape:
    """The result's columns. `stored` are their names in its blocks."""

    stored: Sequence[str]
    names: Sequence[str]
    types: Sequence[Type]

    def empty(self) -> pl.DataFrame:
        return pl.DataFrame(schema={str(place): dtype_of(kind) for place, kind in enumerate(self.types)})

    def frames(self, blocks: Sequence[Block], start: int, stop: int) -> Iterator[pl.DataFrame]:
        """A range of the blocks' rows, with the columns named by position."""
        for block in blocks:
            if max(start, 0) < min(stop, block.rows):
                rows = block.frame()[max(start, 0) : stop]
                yield rows.select(pl.col(name).alias(str(place)) for place, name in enumerate(self.stored))
            start, stop = start - block.rows, stop - block.rows


class _Piece(NamedTuple):
    """A range of an output's rows. By their `checksum`, they are known again if they are lost and computed anew."""

    start: int
    stop: int
    layouts: Sequence[Layout]
    checksum: int | None


def frame_of_blocks(blocks: Sequence[Block], shape: Shape) -> Any:
    """For rows that are in this process."""
    pieces = _pieces(shape, _PARTITION_BYTES, blocks, can_be_lost=False)
    return _frame(shape, [(_HeldPiece(shape, blocks, piece), None) for piece in pieces], pieces)


def frame_of_partitions(partitions: Partitions, shape: Shape) -> Any:
    executor = partitions.executor
    if not isinstance(executor, DaskExecutor) or executor.in_process:
        return frame_of_blocks([b for index in range(partitions.count) for b in partitions.blocks(index)], shape)
    client = executor.default_client()
    pieces = partitions.apply_to_each(functools.partial(_pieces, shape, _PARTITION_BYTES, can_be_lost=True))
    ticket, outputs = executor.recovery.ticket(partitions), partitions.snapshot()
    holders = {index: each.holder.key for index, each in outputs.items() if each.holder}
    # The client that will compute the frame must want the receipts itself, or their release could overtake its graph.
    receipts = dict(zip(holders, client.get({}, list(holders.values()), sync=False), strict=True)) if holders else {}
    wait(list(receipts.values()))
    sources: list[_Source] = []
    for index, own in enumerate(pieces):
        output = outputs[index].output
        if index in receipts:
            sources += [(_RemotePiece(shape, piece, index, output.id, ticket), receipts[index]) for piece in own]
        else:
            sources += _sent_back(all_blocks(output.inline or {}), shape, client)
    return _frame(shape, sources, [piece for own in pieces for piece in own])


def _sent_back(blocks: Sequence[Block], shape: Shape, client: Client) -> list[_Source]:
    """As tasks rather than scattered data, so that they outlive a worker."""
    frames = (concatenated(list(shape.frames(blocks, *each))) for each in _ranges(blocks, _SENT_BYTES))
    return [(_unpickled, client.submit(share, Pickled(Block.of(rows)), pure=False)) for rows in frames]


def _unpickled(block: Pickled) -> list[pl.DataFrame]:
    return [block.load().frame()]


def _ranges(blocks: Sequence[Block], most_bytes: int) -> list[tuple[int, int]]:
    rows = sum(block.rows for block in blocks)
    return even_ranges(rows, min(rows, max(1, math.ceil(total_size(blocks) / most_bytes)))) if rows else []


def _pieces(shape: Shape, most_bytes: int, blocks: Sequence[Block], *, can_be_lost: bool) -> list[_Piece]:
    pieces = []
    for start, stop in _ranges(blocks, most_bytes):
        rows = concatenated(list(shape.frames(blocks, start, stop)))
        layouts = pandas_export.layouts_of(rows, shape.types)
        pieces.append(_Piece(start, stop, layouts, _checksum(rows) if can_be_lost else None))
    return pieces


def _checksum(rows: pl.DataFrame) -> int:
    """It depends neither on the rows' order, nor on the last digits of a sum of floats."""
    return int(rows.with_columns(pl.col(pl.Float64).cast(pl.Float32)).hash_rows().sum())


def _frame(shape: Shape, sources: Sequence[_Source], pieces: Sequence[_Piece]) -> Any:
    least = pandas_export.layouts_of(shape.empty(), shape.types)
    layouts = [max(choices) for choices in zip(least, *[piece.layouts for piece in pieces], strict=True)]
    convert = _Conversion(shape, layouts)
    reads, futures = zip(*sources or [(_no_frames, None)], strict=True)
    with dask.config.set({"dataframe.convert-string": False}):  # or it would make text of lists and decimals
        meta = convert(_no_frames, None)
        return dd.from_map(convert, reads, futures, meta=meta, label="sqlmr_result", enforce_metadata=False)


def _no_frames(_: None) -> list[pl.DataFrame]:
    return []


class _Opaque:
    """Dask names a task by pickling what it is given, unless that names itself."""

    @functools.cached_property
    def _token(self) -> str:
        return uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self._token


@dataclass(frozen=True)
class _Conversion:
    """Makes a partition. Dask passes the `columns` that are needed."""

    shape: Shape
    layouts: Sequence[Layout]

    def __call__(self, read: Callable[[Any], Any], source: Any, columns: Sequence[str] | None = None) -> Any:
        names = self.shape.names
        rows = concatenated([*read(source), self.shape.empty()])
        places = list(range(len(names)) if columns is None else map(names.index, columns))
        wanted = [[each[place] for place in places or [0]] for each in (names, self.shape.types, self.layouts)]
        frame = pandas_export.to_pandas(rows[:, places or [0]], *wanted)  # type: ignore[arg-type]
        return frame if places else frame[[]]


class _HeldPiece(_Opaque):
    """A piece in this process. It is copied only if Dask sends it to a cluster."""

    def __init__(self, shape: Shape, blocks: Sequence[Block], piece: _Piece) -> None:
        self._shape, self._blocks, self._piece = shape, blocks, piece

    def __call__(self, _: None) -> list[pl.DataFrame]:
        return list(self._shape.frames(self._blocks, self._piece.start, self._piece.stop))

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial, (_carried, Block.of(concatenated(self(None))))


def _carried(block: Block, _: None) -> list[pl.DataFrame]:
    return [block.frame()]


class _RemotePiece(_Opaque):
    """A piece of the `output` that is the result's partition at `index`."""

    def __init__(self, shape: Shape, piece: _Piece, index: int, output: str, ticket: RecoveryTicket) -> None:
        self._shape, self._piece, self._index, self._output, self._ticket = shape, piece, index, output, ticket

    def __call__(self, receipt: object) -> list[pl.DataFrame]:
        """Dask runs a lost output's task again by itself, which gives no receipt if that task's input is gone too."""
        output = receipt.status.output if isinstance(receipt, Receipt) else None
        context = replace(host_of(get_worker()).context(""), is_cancelled=lambda: False)
        for _ in range(_MOST_RECOVERIES):
            with contextlib.suppress(FetchFailed):
                if output:
                    return self._checked(blocks_of(output, context), output.id)
            output = self._ticket.recover(self._index, output.id if output else self._output)
        raise ClusterError("Workers keep losing the rows of this result. Run the query again.")

    def _checked(self, blocks: Sequence[Block], output: str) -> list[pl.DataFrame]:
        frames = list(self._shape.frames(blocks, self._piece.start, self._piece.stop))
        if output != self._output and _checksum(concatenated([*frames, self._shape.empty()])) != self._piece.checksum:
            raise ClusterError(
                "A worker that held rows of this result was lost, and they came out differently the second time, "
                "as those of random() or of ties do. Run the query again."
            )
        return frames
