"""Spark's `hash` and `xxhash64`. Each value is hashed with the hash so far as its seed, and a NULL is skipped."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.runtime.kernels.by_value import by_value
from sqlmr.runtime.kernels.list_items import items_of, lengths_of, running_total
from sqlmr.runtime.kernels.registry import constant_at, in_batches, kernel
from sqlmr.runtime.kernels.text_bytes import TextBytes

Words = NDArray[Any]
_SEED = 42
_P1, _P2, _P3, _P4, _P5 = map(
    np.uint64, (0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5)
)

by_value("crc32")(zlib.crc32)


@kernel("sha2", inline=True)
def _sha2(call: Call, value: pl.Expr, bits: pl.Expr) -> pl.Expr:
    import polars_hash  # a large library, which few queries need

    digest: pl.Expr = getattr(polars_hash.CryptographicHashingNameSpace(value), f"sha2_{constant_at(call, 1)}")()
    return digest


@kernel("murmur3", "xxhash64")
def _hash(call: Call, *values: pl.Expr) -> pl.Expr:
    of_bytes, word = (_murmur3, np.uint32) if call.name == "murmur3" else (_xxhash64, np.uint64)

    def combined(*columns: pl.Series) -> pl.Series:
        hashes: Words = np.full(len(columns[0]), _SEED, word)
        for column, argument in zip(columns, call.args, strict=True):
            hashes = _added(hashes, column, argument.type, of_bytes)
        return pl.Series(hashes.view(np.int32 if word is np.uint32 else np.int64))

    return in_batches(values, call.type, combined)


def _added(seeds: Words, values: pl.Series, kind: t.Type, of_bytes: Callable[[TextBytes, Words], Words]) -> Words:
    kind, hashes = kind.physical, seeds
    if kind.is_struct:
        for field, child in zip(values.struct.unnest(), kind.children, strict=True):
            hashes = _added(hashes, field, child, of_bytes)
    elif kind.is_list:
        items, lengths, hashes = items_of(values), lengths_of(values), seeds.copy()
        starts = running_total(lengths)[:-1]
        for place in range(lengths.max(initial=0)):
            rows = np.flatnonzero(lengths > place)
            hashes[rows] = _added(hashes[rows], items.gather(starts[rows] + place), kind.element, of_bytes)
    elif kind != t.NULL:
        hashes = of_bytes(_bytes_of(values, kind), seeds)
    return np.where(values.is_null().to_numpy(), seeds, hashes)


def _bytes_of(values: pl.Series, kind: t.Type) -> TextBytes:
    """A number is hashed as its 4 or 8 bytes, the least first."""
    if kind in (t.VARCHAR, t.BLOB):
        return TextBytes.of(values)
    if kind.is_float:
        numbers = values.fill_null(0).to_numpy() + 0  # which makes -0.0 into 0.0
        numbers[np.isnan(numbers)] = np.nan
    else:
        numbers = values.to_physical().cast(pl.Int32 if kind.width <= 4 else pl.Int64).fill_null(0).to_numpy()
    return TextBytes(np.ascontiguousarray(numbers).view(np.uint8), np.arange(len(numbers) + 1) * numbers.itemsize)


def _rotated(words: Words, bits: int) -> Words:
    return (words << bits) | (words >> (8 * words.itemsize - bits))


def _read(data: TextBytes, places: Words, dtype: str) -> Words:
    size = np.dtype(dtype).itemsize
    return np.ascontiguousarray(data.data[places[:, None] + np.arange(size)]).view(dtype).ravel()


def _consume(data: TextBytes, places: Words, size: int, step: Callable[[Words, Words], None]) -> None:
    """While any row has so many bytes left, call a step with those rows and their places, and move them on."""
    rows = np.arange(len(places))
    while len(rows := rows[places[rows] + size <= data.offsets[1:][rows]]):
        step(rows, places[rows])
        places[rows] += size


def _murmur3(data: TextBytes, seeds: Words) -> Words:
    """Unlike the standard one, Spark's mixes each of the last bytes as a signed word of its own."""
    hashes, places = seeds.copy(), data.offsets[:-1].copy()

    def mix(rows: Words, words: Words) -> None:
        words = _rotated(words * np.uint32(0xCC9E2D51), 15) * np.uint32(0x1B873593)
        hashes[rows] = _rotated(hashes[rows] ^ words, 13) * np.uint32(5) + np.uint32(0xE6546B64)

    _consume(data, places, 4, lambda rows, at: mix(rows, _read(data, at, "<u4")))
    _consume(data, places, 1, lambda rows, at: mix(rows, _read(data, at, "i1").astype(np.int32).view(np.uint32)))
    hashes ^= data.lengths.astype(np.uint32)
    hashes = (hashes ^ (hashes >> 16)) * np.uint32(0x85EBCA6B)
    hashes = (hashes ^ (hashes >> 13)) * np.uint32(0xC2B2AE35)
    return np.asarray(hashes ^ (hashes >> 16))


def _xxhash64(data: TextBytes, seeds: Words) -> Words:
    def stirred(words: Words, start: Any = 0) -> Words:
        return _rotated(start + words * _P2, 31) * _P1

    places, lanes = data.offsets[:-1].copy(), [seeds + _P1 + _P2, seeds + _P2, seeds.copy(), seeds - _P1]

    def stripe(rows: Words, at: Words) -> None:
        for number, lane in enumerate(lanes):
            lane[rows] = stirred(_read(data, at + 8 * number, "<u8"), lane[rows])

    _consume(data, places, 32, stripe)
    merged = _rotated(lanes[0], 1) + _rotated(lanes[1], 7) + _rotated(lanes[2], 12) + _rotated(lanes[3], 18)
    for lane in lanes:
        merged = (merged ^ stirred(lane)) * _P1 + _P4
    hashes = np.where(data.lengths >= 32, merged, seeds + _P5) + data.lengths.astype(np.uint64)

    def mix(rows: Words, words: Words, bits: int, factor: Any, term: Any) -> None:
        hashes[rows] = _rotated(hashes[rows] ^ words, bits) * factor + term

    _consume(data, places, 8, lambda rows, at: mix(rows, stirred(_read(data, at, "<u8")), 27, _P1, _P4))
    _consume(data, places, 4, lambda rows, at: mix(rows, _read(data, at, "<u4").astype(np.uint64) * _P1, 23, _P2, _P3))
    _consume(data, places, 1, lambda rows, at: mix(rows, _read(data, at, "u1").astype(np.uint64) * _P5, 11, _P1, 0))
    hashes = (hashes ^ (hashes >> 33)) * _P2
    hashes = (hashes ^ (hashes >> 29)) * _P3
    return np.asarray(hashes ^ (hashes >> 32))
