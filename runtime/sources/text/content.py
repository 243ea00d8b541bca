"""A file's text: unpacked, decoded, and cut at line ends."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO, Self

from sqlmr.errors import SourceError
from sqlmr.runtime.sources.files import File
from sqlmr.runtime.sources.options import Options

LONGEST_RECORD = 256_000_000

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY": "bz2"}
# With more candidates, short files in Windows-1252 are often taken for another encoding.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_HEAD_BYTES = 4096
_SLACK = 4096
_STEP = 8_000_000
_LINE_END = re.compile(rb"\n|\r(?=[^\n])")


def _encoding_of(data: bytes) -> str:
    import chardet

    return (chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"] or "utf-8").lower()


@dataclass(frozen=True)
class Content:
    """`wide` is an encoding in which line ends are not ASCII's. `convert` makes text of a whole file that is none."""

    file: File
    codec: str | None = None
    encoding: str | None = None
    wide: str | None = None
    convert: Callable[[Content], bytes] | None = None

    @classmethod
    def of(cls, file: File, options: Options) -> Self:
        with file.open() as stream:
            head = stream.read(_HEAD_BYTES)
        packed = next((codec for magic, codec in _CODECS.items() if head.startswith(magic)), None)
        content = cls(file, {"auto": packed, "none": None}.get(options.compression, options.compression))
        if content.codec:
            with content.open() as stream:
                head = stream.read(_HEAD_BYTES)
        encoding = options.encoding or (_encoding_of(head) if b"\0" in head else "")
        if encoding.startswith(("utf-16", "utf-32")):
            return replace(content, wide=encoding, encoding="utf-8")
        return replace(content, encoding=options.encoding)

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

            stream = pa.input_stream(stream, compression=self.codec, buffer_size=_STEP // 8)
            return pa.transcoding_input_stream(stream, self.wide, "utf-8") if self.wide else stream  # type: ignore[no-any-return]
        return stream

    def encoding_in(self, data: bytes) -> str | None:
        """None for ASCII, which says nothing about the rest of the file."""
        return None if data.isascii() else self.encoding or _encoding_of(data).removesuffix("-sig")


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    return data if encoding in (None, "utf-8") else data.decode(encoding or "").encode()


def for_polars(text: bytes) -> tuple[bytes, int]:
    """Polars takes text that starts with `x^` for zlib, and drops a leading U+FEFF. Such gets an empty first line.

    Returns the text and how many lines were added.
    """
    return (b"\n" + text, 1) if text[:1] in (b"x", b"(", b"\x1f", b"\xef") else (text, 0)


def lines_in(text: bytes) -> int:
    return text.count(b"\n") + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


class Chunks:
    """Takes whole lines from a stream."""

    def __init__(self, stream: IO[bytes], size: int | None = None) -> None:
        """With its `size`, the stream can be moved about in cheaply."""
        self._stream, self._size, self._rest = stream, size, b""
        self.is_done = False

    def take(self, size: int) -> bytes:
        """Up to the first line end that makes at least so many bytes."""
        if self._size is not None and not self._rest and size > _SLACK:  # look ahead, so as to copy nothing
            start = self._stream.tell()
            self._stream.seek(start + size - 1)
            end = _LINE_END.search(self._stream.read(_SLACK))
            self._stream.seek(start)
            if end:
                self.is_done = start + size - 1 + end.end() >= self._size
                return self._stream.read(size - 1 + end.end())
        parts, held, self._rest = [self._rest], len(self._rest), b""
        if held < size - 1:  # the bulk is only copied once
            parts.append(self._stream.read(size - 1 - held))
            held += len(parts[-1])
        data, skipped = (parts.pop(), size - 1) if held > size - 1 else (b"", 0)
        while not (end := _LINE_END.search(data, max(skipped, 0))):
            if len(data) > size + LONGEST_RECORD:
                raise OSError(f"it has a line of more than {LONGEST_RECORD:,} bytes.")
            if not (more := self._stream.read(len(data) + _SLACK)):
                self.is_done = True
                return b"".join([*parts, data])
            data += more
        self._rest = data[end.end() :] or self._stream.read(1)
        self.is_done = not self._rest
        return b"".join([*parts, data[: end.end()]])

    def give_back(self, data: bytes) -> None:
        self._rest, self.is_done = data + self._rest, self.is_done and not data
