"""Cuts the text of a JSON file into records: its lines, the items of an array at the top, or the values at the top.

A block of an array starts at the bracket or comma before its first item, so any block can be cut up by itself.
"""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from sqlmr.runtime.kernels.json.punctuation import Bytes, outermost_marks, rare_offsets, trimmed_spans
from sqlmr.runtime.kernels.json.syntax import KNOWN_STRING
from sqlmr.runtime.kernels.list_items import Integers, items_of, lengths_of
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text.content import Fault, lines_in
from sqlmr.runtime.sources.text.lines import lines_of

Framing = Literal["lines", "array", "values"]
_UNFINISHED = "starts a value that does not end. If the file is whole, raise maximum_object_size."


def framing_of(head: bytes, options: Options) -> Framing:
    """JSON Lines starts with an object on one line. With `ignore_errors` that may be broken, if the next is one."""
    head = head.lstrip()
    if options.format != "auto":
        return "array" if options.format == "array" else "values" if options.format == "unstructured" else "lines"
    if head.startswith(b"["):
        return "array"
    first, *rest = head.splitlines() or [b""]
    if options.ignore_errors and rest and rest[0][:1] + rest[0].rstrip()[-1:] == b"{}":
        return "lines"
    is_object = first.startswith(b"{") and (first.rstrip().endswith((b"}", b"},")) or not rest)
    return "lines" if is_object or not first else "values"


class Records(NamedTuple):
    """The `texts` of the whole records in the first `end` bytes. `line_of` gives a record's line, from 0.

    Lines may be blank, or have whitespace at their ends.
    """

    texts: pl.Series
    end: int
    line_of: Callable[[int], int]


def records_in(text: bytes, framing: Framing, *, is_last: bool) -> Records:
    if framing == "lines":
        return Records(_lines(text), len(text), lambda row: row)
    texts, starts, end = (_items if framing == "array" else _values)(text, is_last)
    return Records(texts, end, lambda row: _line_at(text, int(starts[row])))


def records_of_block(text: bytes, framing: Framing) -> Records:
    """Of a text that the survey has cut off after a whole record."""
    if framing != "array":
        return records_in(text, framing, is_last=True)
    # The last item is followed by a bracket of its own, or else by this one.
    return records_in(text + b"]", framing, is_last=False)


def _lines(text: bytes) -> pl.Series:
    """With their line feeds, which it takes a copy to leave out."""
    if b"\r" in text or not text:
        return lines_of(text).collect().to_series()
    codes = np.frombuffer(text, np.uint8)
    starts = rare_offsets(codes[:-1], ord("\n")) + 1
    return Bytes(codes, np.concatenate([[0], starts, [len(text)]])).texts()


def _line_at(text: bytes, offset: int) -> int:
    """The line of the first character from an offset on that is no whitespace."""
    return lines_in(text[: len(text) - len(text[offset:].lstrip())])


def _between(text: bytes, starts: Integers, stops: Integers) -> pl.Series:
    return trimmed_spans(np.frombuffer(text, np.uint8), starts, stops)


def _items(text: bytes, is_last: bool) -> tuple[pl.Series, Integers, int]:
    """Arrays that follow one another give all their items."""
    if not text.strip():
        return pl.Series(dtype=pl.String), np.zeros(0, np.int64), len(text)
    if not (first := re.match(rb"\s*([\[,\]])", text)):
        raise Fault(_line_at(text, 0), "starts no array. With format = 'array', the file must be one array.")
    offsets, codes, changes = outermost_marks(np.frombuffer(text, np.uint8), depth=int(first[1] != b"["))
    starts, stops = offsets + 1, np.append(offsets[1:], len(text))
    if not is_last:
        starts, stops = starts[:-1], stops[:-1]
    texts, count = _between(text, starts, stops), len(starts)
    is_empty, is_outside = (texts == "").to_numpy(), changes[:count] < 0
    precedes_end = np.append(changes[1:] < 0, False)[:count]
    faults = {
        "has something other than ',' or ']' after an item of the array.": ~np.isin(codes[:count], list(b"[,]")),
        "has more after the array's end.": is_outside & ~is_empty,
        "is not JSON: a comma stands after the last item.": is_empty & precedes_end & (changes[:count] == 0),
        "is not JSON: an item is missing.": is_empty & ~precedes_end & ~is_outside,
    }
    if is_last and changes[-1] >= 0:
        raise Fault(_line_at(text, starts[-1]), f"is in an array that is not closed, or {_UNFINISHED}")
    if found := [(int(bad.argmax()), message) for message, bad in faults.items() if bad.any()]:
        place, message = min(found)
        raise Fault(_line_at(text, starts[place]), message)
    return texts.filter(pl.Series(~is_empty)), starts[~is_empty], len(text) if is_last else int(offsets[-1])


def _values(text: bytes, is_last: bool) -> tuple[pl.Series, Integers, int]:
    """The outermost brackets cut the text into runs of scalars, which are mostly empty, and containers."""
    offsets, _, changes = outermost_marks(np.frombuffer(text, np.uint8))
    cuts = np.append(0, (offsets + (changes < 0))[changes != 0])
    if is_last and len(cuts) % 2 == 0:
        raise Fault(_line_at(text, cuts[-1]), _UNFINISHED)
    cuts = np.append(cuts, len(text)) if is_last else cuts
    pieces = _between(text, cuts[:-1], cuts[1:]).to_frame("piece")
    is_container = pl.int_range(pl.len()) % 2 == 1
    scalars = pl.when(~is_container).then("piece").str.extract_all(rf"{KNOWN_STRING}|\S+")
    lists = pieces.select(pl.when(is_container).then(pl.concat_list("piece")).otherwise(scalars)).to_series()
    return items_of(lists), np.repeat(cuts[:-1], lengths_of(lists)), int(cuts[-1])
