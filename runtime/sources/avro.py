"""Avro container files. Tasks share them out by blocks.

A file has no index, so the heads of its blocks are read first: they say how many rows each has. polars-avro decodes the
rows. fastavro, which is far slower, takes the schemas that it cannot, such as those with a union of several types.
"""

from __future__ import annotations

import functools
import io
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, NamedTuple, cast

import polars as pl

from sqlmr.runtime.sources.columnar import ColumnarPart, Decoder, stored_columns
from sqlmr.runtime.sources.extras import importing
from sqlmr.runtime.sources.files import File, in_parallel, reading
from sqlmr.runtime.sources.placement import Placement
from sqlmr.runtime.sources.varints import read_signed_varint
from sqlmr.runtime.sources.widths import guessed_bytes

_MAGIC = b"Obj\1"
_SYNC_BYTES = 16
_LONGEST_BLOCK_HEAD = 20
# Neighbouring blocks are taken together up to so many bytes, but a small file still has several groups.
_GROUP_BYTES = 1_000_000
_FEWEST_GROUPS = 64
# The workers look through a larger object in a store, each task through so many bytes.
_RANGE_BYTES = 32_000_000
_REQUEST_BYTES = 4_000_000


class Header(NamedTuple):
    """`sync` are the bytes that end the header and each block. `end` is where the first block starts."""

    notes: dict[str, bytes]
    sync: bytes
    end: int


class Blocks(NamedTuple):
    """Some neighbouring blocks: their range of bytes, and their rows."""

    start: int
    stop: int
    rows: int


def _libraries() -> tuple[Any, Any]:
    with importing("avro", "Reading Avro"):
        import fastavro
        import polars_avro
    return fastavro, polars_avro


def _buffered(file: File) -> IO[bytes]:
    return io.BufferedReader(cast(io.RawIOBase, file.open()), _REQUEST_BYTES) if file.is_remote else file.open()


def _header_of(file: File) -> Header:
    with reading(file, "Avro"), _buffered(file) as stream:

        def number() -> int:
            start = stream.tell()
            value, length = read_signed_varint(stream.read(_LONGEST_BLOCK_HEAD), 0)
            stream.seek(start + length)
            return value

        def text() -> bytes:
            if not 0 <= (size := number()) <= file.size:
                raise ValueError("its header is damaged.")
            return stream.read(size)

        if stream.read(len(_MAGIC)) != _MAGIC:
            raise ValueError("it does not start as an Avro file does.")
        notes: dict[str, bytes] = {}
        while count := number():
            if count < 0:  # then the entries' size follows
                number()
            notes |= {text().decode(): text() for _ in range(abs(count))}
        if len(sync := stream.read(_SYNC_BYTES)) < _SYNC_BYTES:
            raise ValueError("it is cut short.")
        return Header(notes, sync, stream.tell())


def _blocks_in(file: File, header: Header, start: int, stop: int) -> list[Blocks]:
    """The blocks that start within a range of bytes."""
    groups: list[Blocks] = []
    group_bytes = min(_GROUP_BYTES, file.size // _FEWEST_GROUPS)
    with reading(file, "Avro"), _buffered(file) as stream:
        place = header.end if start <= header.end else _next_block(stream, header.sync, start, stop)
        stream.seek(place)
        while place < min(stop, file.size):
            head = stream.read(_LONGEST_BLOCK_HEAD)
            rows, length = read_signed_varint(head, 0)
            size, length = read_signed_varint(head, length)
            end = place + length + size + _SYNC_BYTES
            if rows < 0 or size < 0 or end > file.size:
                raise ValueError("it is cut short or damaged.")
            stream.seek(end - _SYNC_BYTES)
            if stream.read(_SYNC_BYTES) != header.sync:
                raise ValueError(f"the block at byte {place:,} is damaged.")
            joins = groups and groups[-1].stop - groups[-1].start < group_bytes
            before = groups.pop() if joins else Blocks(place, place, 0)
            groups.append(Blocks(before.start, end, before.rows + rows))
            place = end
    return groups


def _next_block(stream: IO[bytes], sync: bytes, start: int, stop: int) -> int:
    """Where the first block of a range starts; `stop` if none does."""
    for place in range(start - _SYNC_BYTES, stop, _GROUP_BYTES):
        stream.seek(place)
        if (found := stream.read(_GROUP_BYTES + _SYNC_BYTES).find(sync)) >= 0:
            return place + found + _SYNC_BYTES
    return stop


@functools.lru_cache(maxsize=64)
def _columns_of(schema: bytes) -> list[tuple[Any, Any]]:
    from sqlmr.runtime.sources.avro_types import columns_of

    return columns_of(json.loads(schema))


@dataclass(frozen=True)
class _Decoder:
    """`groups` has only the blocks that are wanted, each with its first row."""

    file: File
    header: Header
    groups: tuple[tuple[int, Blocks], ...]

    def batches(self, places: Sequence[int], start: int, stop: int) -> Iterator[tuple[int, Any]]:
        import pyarrow as pa

        from sqlmr.runtime.sources.avro_types import as_meant

        columns, head = _columns_of(self.header.notes["avro.schema"]), self._plain_header()
        with self.file.open() as stream:
            for first, blocks in self.groups:
                if first < stop and blocks.rows:
                    stream.seek(blocks.start)
                    arrays = self._decoded(io.BytesIO(head + stream.read(blocks.stop - blocks.start)), places)
                    if len(arrays[0]) != blocks.rows:
                        raise ValueError(f"a block after byte {blocks.start:,} is damaged.")
                    meant = [as_meant(array, columns[place][1]) for place, array in zip(places, arrays, strict=True)]
                    yield first, pa.record_batch(meant, list(map(str, places)))

    def _plain_header(self) -> bytes:
        from sqlmr.runtime.sources.avro_types import plain_schema

        schema = plain_schema(_columns_of(self.header.notes["avro.schema"]))
        notes = {"avro.schema": json.dumps(schema).encode(), "avro.codec": self.header.notes.get("avro.codec", b"null")}
        _libraries()[0].schemaless_writer(stream := io.BytesIO(), {"type": "map", "values": "bytes"}, notes)
        return _MAGIC + stream.getvalue() + self.header.sync

    def _decoded(self, data: IO[bytes], places: Sequence[int]) -> list[Any]:
        import pyarrow as pa

        fastavro, polars_avro = _libraries()
        kinds = [kind for _, kind in _columns_of(self.header.notes["avro.schema"])]
        try:
            if all(kind.is_regular for kind in kinds):
                rows: pl.DataFrame = polars_avro.read_avro(data, columns=[f"f{place}" for place in places])
                return [values.to_arrow() for values in rows.rechunk()]
            records = list(fastavro.reader(data))
        except Exception as error:  # each codec has errors of its own
            raise ValueError(str(error) or "it is damaged.") from None
        return [pa.array([record[f"f{place}"] for record in records], kinds[place].decoded) for place in places]


class AvroPart(ColumnarPart):
    def __init__(self, file: File, header: Header | None = None, groups: Sequence[Blocks] | None = None) -> None:
        """It reads the header and finds the blocks itself, unless they are given."""
        import pyarrow as pa

        _libraries()
        self._header = header = header or _header_of(file)
        self._groups = _blocks_in(file, header, 0, file.size) if groups is None else groups
        with reading(file, "Avro"):
            if [header.end, *[each.stop for each in self._groups]] != [*[g.start for g in self._groups], file.size]:
                raise ValueError("it is cut short or damaged.")
            own = _columns_of(header.notes["avro.schema"])
            schema = pa.schema(field for field, _ in own)
            columns = stored_columns(file, schema, [kind.annotations for _, kind in own], None)
        self._ends = list(itertools.accumulate(group.rows for group in self._groups)) or [0]
        is_julian = "org.apache.spark.legacyDateTime" in header.notes
        super().__init__(file, [replace(column, is_julian=is_julian) for column in columns], self._ends[-1])

    def ends(self) -> Sequence[int]:
        return self._ends

    def stored_bytes(self, name: str) -> float:
        return guessed_bytes(self, name)

    def decoder(self, start: int, stop: int) -> Decoder:
        placed = zip([0, *self._ends], self._groups, strict=False)
        return _Decoder(self.file, self._header, tuple((n, g) for n, g in placed if n < stop and n + g.rows > start))


def large_parts(files: Sequence[File], placement: Placement) -> dict[File, AvroPart]:
    """The parts for the large objects among some files. To find their blocks means reading them, so workers do."""
    large = [file for file in files if file.is_remote and file.size > _RANGE_BYTES]
    headers = dict(zip(large, in_parallel(_header_of, large, large), strict=True))
    calls = [
        (file, functools.partial(_blocks_in, file, headers[file], start, start + _RANGE_BYTES))
        for file in large
        for start in range(headers[file].end, file.size, _RANGE_BYTES)
    ]
    groups: dict[File, list[Blocks]] = {file: [] for file in large}
    for (file, _), found in zip(calls, placement.each(calls, prefer_workers=True), strict=True):
        groups[file] += found
    return {file: AvroPart(file, headers[file], groups[file]) for file in large}
