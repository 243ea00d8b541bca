"""A file's text: unpacked, decoded, and cut at line ends."""

from __future__ import annotations

import bz2
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO, Any, Self

from sqlmr.errors import SourceError
from sqlmr.runtime.sources.files import File
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text.encodings import (
    binary_format,
    detected_encoding,
    is_trusted,
    looks_binary,
    words_beyond_ascii,
)

LONGEST_RECORD = 256_000_000
_LONGEST_RECORD_OF_DOCUMENT = 500_000_000

_CODECS = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # a frame, or a skippable one
    "bz2": rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",  # a block, or the end
}
_SUFFIXES = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}
_LONGEST_SIGNATURE = 10
_HEAD_BYTES = 4096
_SLACK = 4096
_STEP = 8_000_000
_LINE_END = re.compile(rb"\n|\r(?=[^\n])")
_LINE_END_OR_COMMA = re.compile(rb"[\n,]")


class Fault(Exception):
    """What is wrong on a line, counted from 0 in its block."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(line, message)
        self.line, self.message = line, message


def _codec_of(file: File, head: bytes) -> str | None:
    """By its signature, or by its name if the file may have been cut off within that."""
    codec = next((codec for codec, signature in _CODECS.items() if re.match(signature, head)), None)
    is_stub = 0 < len(head) < _LONGEST_SIGNATURE and b"\n" not in head
    return codec or (_SUFFIXES.get(os.path.splitext(file.path)[1].lower()) if is_stub else None)


@dataclass(frozen=True)
class Content:
    """The text of a file, as a stream of bytes.

    `wide` is an encoding in which line ends are not ASCII's. `convert` makes text of a whole file that is none.
    Text that `is_document`, as a JSON array is, may be all on one line.
    """

    file: File
    options: Options
    codec: str | None = None
    encoding: str | None = None
    wide: str | None = None
    convert: Callable[[Content], bytes] | None = None
    is_document: bool = False

    @classmethod
    def of(cls, file: File, options: Options) -> Self:
        """Refuses a binary file."""
        content = cls(file, options, encoding=options.encoding)
        head = content._head()
        if codec := {"auto": _codec_of(file, head), "none": None}.get(options.compression, options.compression):
            content = replace(content, codec=codec)
            head = content._head()
        if kind := binary_format(head):
            raise SourceError(
                f"Cannot read {file.path} as text: it {'holds' if codec else 'is'} {kind}, which is binary."
            )
        encoding = options.encoding or (detected_encoding(head) if b"\0" in head else None) or ""
        if encoding.startswith(("utf-16", "utf-32")):
            content = replace(content, wide=encoding, encoding="utf-8")
        if not options.encoding and looks_binary(head, content.wide):
            raise SourceError(
                f"Cannot read {file.path} as text: it is binary. If it is text, give the option encoding."
            )
        return content

    def _head(self) -> bytes:
        with self.open() as stream:
            return stream.read(_HEAD_BYTES)

    @property
    def longest_record(self) -> int:
        usual = _LONGEST_RECORD_OF_DOCUMENT if self.is_document else LONGEST_RECORD
        return max(usual, self.options.max_line_size or 0, self.options.maximum_object_size or 0)

    @property
    def is_seekable(self) -> bool:
        return not (self.codec or self.wide or self.convert)

    @contextmanager
    def open(self, offset: int = 0) -> Iterator[IO[bytes]]:
        try:
            with self._stream() as stream:
                if self.is_seekable or self.convert:
                    stream.seek(offset)
                else:
                    for start in range(0, offset, _STEP):
                        stream.read(min(_STEP, offset - start))
                yield stream
        except (OSError, UnicodeError) as error:
            form = " and ".join(filter(None, [self.codec, self.wide])) or "text"
            raise SourceError(f"Cannot read {self.file.path} as {form}: {error}") from None

    def _stream(self) -> IO[bytes]:
        if self.convert:
            return io.BytesIO(self.convert(self))
        stream = self.file.open()
        if self.codec or self.wide:
            import pyarrow as pa

            if self.codec == "bz2":
                stream = io.BufferedReader(_Bzip2Reader(stream), _STEP // 8)
            else:
                stream = pa.input_stream(stream, compression=self.codec, buffer_size=_STEP // 8)
            return pa.transcoding_input_stream(stream, self.wide, "utf-8") if self.wide else stream
        return stream

    def decoded(self, data: bytes) -> tuple[bytes, str | None]:
        """Some whole lines in UTF-8, and their encoding: None for ASCII, which says nothing about the other lines."""
        if data.isascii():
            return data, None
        encoding = self.encoding or detected_encoding(words_beyond_ascii(data))
        if not (self.encoding or is_trusted(encoding)):
            line = next(number for number, line in enumerate(data.splitlines()) if not line.isascii())
            guess = f", perhaps as in encoding = '{encoding}'" if encoding else ""
            raise Fault(line, f"is not in UTF-8 or Windows-1252. If the file is text, name its encoding{guess}.")
        encoding = (encoding or "").removesuffix("-sig")
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError as error:
            message = (
                f"has bytes that are not {encoding} text. If the file is whole, name its encoding with that option."
            )
            raise Fault(lines_in(data[: error.start]), message) from None
        return data if encoding == "utf-8" else text.encode(), encoding


class _Bzip2Reader(io.RawIOBase):
    """Unpacks bzip2 streams that follow one another.

    PyArrow fails at some of their joints, and `bz2.open` takes a damaged stream after the first for the file's end.
    """

    def __init__(self, packed: IO[bytes]) -> None:
        self._packed, self._decompressor = packed, bz2.BZ2Decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            data = b""
            if self._decompressor.eof:
                if not (data := self._decompressor.unused_data or self._packed.read(_STEP // 8)):
                    return 0
                self._decompressor = bz2.BZ2Decompressor()
            elif self._decompressor.needs_input and not (data := self._packed.read(_STEP // 8)):
                raise OSError("Truncated compressed stream")
            if text := self._decompressor.decompress(data, len(buffer)):
                buffer[: len(text)] = text
                return len(text)

    def close(self) -> None:
        self._packed.close()
        super().close()


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    return data if encoding in (None, "utf-8") else data.decode(encoding or "").encode()


def for_polars(text: bytes) -> tuple[bytes, int]:
    """Polars takes text that starts with `x^` for zlib, and drops a leading U+FEFF. Such gets an empty first line.

    Returns the text and how many lines were added.
    """
    return (b"\n" + text, 1) if text[:1] in (b"x", b"(", b"\x1f", b"\xef") else (text, 0)


def line_ended(text: bytes) -> bytes:
    """So that another text can follow it."""
    return text if text.endswith(b"\n") else text + b"\n"


def lines_in(text: bytes) -> int:
    return text.count(b"\n") + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


class Chunks:
    """Takes whole lines from a stream. In a document, a comma also counts as a line's end."""

    def __init__(
        self, stream: IO[bytes], size: int | None = None, longest: int = LONGEST_RECORD, *, is_document: bool = False
    ) -> None:
        """With its `size`, the stream can be moved about in cheaply."""
        self._stream, self._size, self._longest, self._rest = stream, size, longest, b""
        self._end = _LINE_END_OR_COMMA if is_document else _LINE_END
        self.is_done = False

    def take(self, size: int) -> bytes:
        """Up to the first line end that makes at least so many bytes."""
        if self._size is not None and not self._rest and size > _SLACK:  # look ahead, so as to copy nothing
            start = self._stream.tell()
            self._stream.seek(start + size - 1)
            end = self._end.search(self._stream.read(_SLACK))
            self._stream.seek(start)
            if end:
                self.is_done = start + size - 1 + end.end() >= self._size
                return self._stream.read(size - 1 + end.end())
        parts, held, self._rest = [self._rest], len(self._rest), b""
        if held < size - 1:  # the bulk is only copied once
            parts.append(self._stream.read(size - 1 - held))
            held += len(parts[-1])
        data, skipped = (parts.pop(), size - 1) if held > size - 1 else (b"", 0)
        while not (end := self._end.search(data, max(skipped, 0))):
            if len(data) > size + self._longest:
                raise OSError(f"it has a line of more than {self._longest:,} bytes.")
            if not (more := self._stream.read(len(data) + _SLACK)):
                self.is_done = True
                return b"".join([*parts, data])
            data += more
        self._rest = data[end.end() :] or self._stream.read(1)
        self.is_done = not self._rest
        return b"".join([*parts, data[: end.end()]])

    def give_back(self, data: bytes) -> None:
        self._rest, self.is_done = data + self._rest, self.is_done and not data
