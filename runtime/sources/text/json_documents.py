"""JSON that is not JSON Lines. It is written again in that form, with each value spelt as it was."""

import functools
import json
import re
from collections.abc import Generator, Iterator
from typing import IO

from sqlmr.errors import LimitError, SourceError
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text.content import Content, Fault

LARGEST_DOCUMENT = 500_000_000

_SPACE = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder()


def is_lines(head: bytes, options: Options) -> bool:
    """Whether the first line is an object by itself. With `ignore_errors` it may be broken, if the next is one."""
    if options.format != "auto":
        return options.format in ("newline_delimited", "nd")
    first, *rest = head.lstrip().splitlines() or [b""]
    if options.ignore_errors and rest and first[:1] != b"[" and rest[0][:1] + rest[0].rstrip()[-1:] == b"{}":
        return True
    return not first or (first.startswith(b"{") and (first.rstrip().endswith((b"}", b"},")) or not rest))


@functools.lru_cache(maxsize=2)
def document_as_lines(source: Content, _: Content) -> bytes:
    path, largest = source.file.path, max(LARGEST_DOCUMENT, source.options.maximum_object_size or 0)
    with source.open() as stream:
        data = b"".join(_pieces(stream, largest + 1))
    if len(data) > largest:
        raise LimitError(f"{path} is a JSON document of more than {largest:,} bytes. Save it as JSON Lines.")
    try:
        text = source.decoded(data)[0].decode()
        return "".join(map(_as_line, _records(text, source.options.format))).encode()
    except Fault as fault:
        raise SourceError(f"Cannot read {path}: line {fault.line + 1} {fault.message}") from None
    except json.JSONDecodeError as error:
        line = text.split("\n")[error.lineno - 1]
        excerpt = line[max(0, error.colno - 30) : error.colno + 30]
        has_last_comma = text[: error.pos].rstrip().endswith(",") and text.startswith(("]", "}"), error.pos)
        cause = "a comma stands after the last item" if has_last_comma else error.msg
        raise SourceError(
            f"Cannot read {path} as JSON: line {error.lineno}, column {error.colno}: {cause}: {excerpt!r}."
        ) from None
    except (ValueError, RecursionError) as error:
        raise SourceError(f"Cannot read {path} as JSON: {error}.") from None


def _pieces(stream: IO[bytes], most: int) -> Iterator[bytes]:
    """Up to about so many bytes. One read of them all would reserve that much memory."""
    while most > 0 and (piece := stream.read(8_000_000)):
        most -= len(piece)
        yield piece


def _records(text: str, format: str) -> Iterator[str]:
    """The values at the top. Unless the format is `unstructured`, an array there gives its items."""
    place = first = _after_space(text, 0)
    while place < len(text):
        if format == "array" and (place > first or text[place] != "["):
            raise json.JSONDecodeError("with format = 'array', the file must be one array", text, place)
        if text[place] == "[" and format != "unstructured":
            end = yield from _items(text, place)
        else:
            end = _DECODER.raw_decode(text, place)[1]
            yield text[place:end]
        place = _after_space(text, end)


def _items(text: str, start: int) -> Generator[str, None, int]:
    """The items of the array that starts there. Returns its end."""
    place = _after_space(text, start + 1)
    if text.startswith("]", place):
        return place + 1
    while True:
        end = _DECODER.raw_decode(text, place)[1]
        yield text[place:end]
        place = _after_space(text, end)
        if text.startswith("]", place):
            return place + 1
        if not text.startswith(",", place):
            raise json.JSONDecodeError("Expecting ',' or ']'", text, place)
        place = _after_space(text, place + 1)


def _after_space(text: str, place: int) -> int:
    space = _SPACE.match(text, place)
    return space.end() if space else place


def _as_line(value: str) -> str:
    """A line end in JSON is never inside a string. A value that is no object goes under the key `json`."""
    line = value.replace("\n", "").replace("\r", "")
    return f"{line}\n" if line.startswith("{") else f'{{"json":{line}}}\n'
