"""Kernels that take file paths apart. A separator at the start of a path is a part of its own, the root."""

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.runtime.kernels.list_items import Integers
from sqlmr.runtime.kernels.registry import in_batches, kernel, now
from sqlmr.runtime.kernels.text_bytes import TextBytes

_SEPARATORS = {"system": "/", "forward_slash": "/", "backslash": "\\"}


def _separators(option: str) -> str:
    return _SEPARATORS.get(option, "/\\")


def _find(texts: pl.Series, characters: str, *, last: bool) -> Integers:
    """In each text, how many bytes come before the first or the last of some ASCII characters; -1 if it has none."""
    data, offsets = TextBytes.of(texts)
    places = np.flatnonzero(np.logical_or.reduce([data == ord(character) for character in characters]))
    before = np.searchsorted(places, offsets)
    found = np.append(places, 0).take(before[1:] - 1 if last else before[:-1]) - offsets[:-1]
    return np.where(np.diff(before) > 0, found, -1)


def _cut(texts: pl.Series, start: Integers | int, length: Integers | None) -> pl.Series:
    first, count = (pl.lit(pl.Series(each)) if isinstance(each, np.ndarray) else each for each in (start, length))
    return now(texts, pl.col("x").cast(pl.Binary).bin.slice(first, count).cast(pl.String))


@kernel("parse_path", inline=True, fixed_from=1)
def _parts(call: Call, path: pl.Expr, option: str) -> pl.Expr:
    separators = pl.escape_regex(_separators(option))
    return path.str.extract_all(f"^[{separators}]|[^{separators}]+")


@kernel("parse_dirname", "parse_dirpath", "parse_filename", inline=True, fixed_from=1)
def _part(call: Call, path: pl.Expr, option: str) -> pl.Expr:
    """The first directory, all directories, or what follows them."""

    def part(paths: pl.Series) -> pl.Series:
        place = _find(paths, _separators(option), last=call.name != "parse_dirname")
        if call.name == "parse_filename":
            return _cut(paths, place + 1, None)
        is_root = place == 0
        if call.name == "parse_dirpath":
            is_root &= paths.str.len_bytes().fill_null(0).to_numpy() == 1
        return _cut(paths, 0, np.where(is_root, 1, place.clip(0)))

    return in_batches([path], t.VARCHAR, part)


@kernel("without_extension", inline=True)
def _without_extension(call: Call, name: pl.Expr) -> pl.Expr:
    def stem(names: pl.Series) -> pl.Series:
        place = _find(names, ".", last=True)
        return _cut(names, 0, np.where(place < 0, names.str.len_bytes().fill_null(0).to_numpy(), place))

    return in_batches([name], t.VARCHAR, stem)
