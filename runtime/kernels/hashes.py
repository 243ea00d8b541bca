"""Kernels for digests, and for `hash`, which gives DuckDB's numbers and so does not depend on Polars' version."""

import typing
from functools import reduce

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Literal
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.buffers import Mask, Numbers, Words, halves_of, physical_of
from sqlmr.runtime.kernels.dtypes import as_unsigned, huge
from sqlmr.runtime.kernels.list_items import Integers, items_of, lengths_of, running_total
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.ordering import order_key
from sqlmr.runtime.kernels.registry import in_batches, kernel, now
from sqlmr.runtime.kernels.text_bytes import INLINE_BYTES, Bytes, TextBytes, Views, words_at

_X = pl.col("x")
_OF_NULL = np.uint64(0xBF58476D1CE4E5B9)
_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
_TEXT_SEED, _LENGTH_MULTIPLIER = np.uint64(0xE17A1465), np.uint64(0xC6A4A7935BD1E995)
_HALF = np.uint64(32)
_MOST_BUFFERS = 64  # each has a fixed cost, so the texts of more are first copied into one
_DIGITS_IN_32_BITS, _DIGITS_IN_64_BITS = 9, 18
_MICROS_IN_A_UNIT = {t.TIMESTAMP_S: 1_000_000, t.TIMESTAMP_MS: 1_000}


@kernel("md5", "sha1", "sha256", inline=True)
def _digest(call: Call, value: pl.Expr) -> pl.Expr:
    import polars_hash  # a large library, which few queries need

    data = typing.cast(polars_hash.HExpr, value)
    digest: pl.Expr = {"md5": data.nchash.md5, "sha1": data.nchash.sha1, "sha256": data.chash.sha2_256}[call.name]()
    return digest


@kernel("hash")
def _hash(call: Call, *values: pl.Expr) -> pl.Expr:
    constants = {
        place: series_of([argument.value], argument.type)
        for place, argument in enumerate(call.args)
        if place and isinstance(argument, Literal) and not argument.type.physical.children
    }

    def combined(*columns: pl.Series) -> pl.Series:
        hashes, variable = None, iter(columns)
        for place, argument in enumerate(call.args):
            hashes = _added(hashes, constants[place] if place in constants else next(variable), argument.type)
        return pl.Series(hashes)

    return in_batches([value for place, value in enumerate(values) if place not in constants], t.UBIGINT, combined)


def _stirred(words: Words) -> Words:
    stirred: Words = words >> _HALF
    stirred ^= words
    stirred *= _MULTIPLIER
    return stirred


def _mixed(words: Words) -> Words:
    mixed = _stirred(words)
    shifted = mixed >> _HALF
    mixed ^= shifted
    mixed *= _MULTIPLIER
    mixed ^= np.right_shift(mixed, _HALF, out=shifted)
    return mixed


def _added(hashes: Words | None, values: pl.Series, kind: Type) -> Words:
    """The hashes so far, if any, with one more value each. A struct adds its fields in turn, and a list its items."""
    values, kind = _in_own_units(values, kind), kind.physical
    if kind.is_struct:
        for field, child in zip(values.struct.unnest(), kind.children, strict=True):
            hashes = _added(hashes, field, child)
        return np.full(len(values), _OF_NULL) if hashes is None else hashes
    if kind.is_list:
        return _with_items(hashes, values, kind.element)
    own, known = _of_texts(values) if kind in (t.VARCHAR, t.BLOB) else _of_numbers(values, kind)
    own[~known] = _OF_NULL
    if hashes is None:
        return own
    stirred = _stirred(hashes)
    stirred ^= own
    return stirred


def _in_own_units(values: pl.Series, kind: Type) -> pl.Series:
    """The numbers that DuckDB holds, for the types that sqlmr holds as others."""
    if kind == t.UHUGEINT:
        return now(values, as_unsigned(_X))
    if kind in _MICROS_IN_A_UNIT:
        micros = _X.to_physical()
        is_infinite = micros.abs() == t.BIGINT.bounds[1]
        return now(values, pl.when(is_infinite).then(micros).otherwise(micros // _MICROS_IN_A_UNIT[kind]))
    return values


def _with_items(hashes: Words | None, lists: pl.Series, element: Type) -> Words:
    lengths, items = lengths_of(lists), _added(None, items_of(lists), element)
    starts, rows = running_total(lengths), np.arange(len(lists))
    result = np.full(len(lists), _OF_NULL) if hashes is None else hashes
    for place in range(lengths.max(initial=0)):
        rows = rows[lengths.take(rows) > place]
        own = items.take(starts.take(rows) + place)
        result[rows] = own if hashes is None and place == 0 else _stirred(result.take(rows)) ^ own
    return result


def _of_numbers(values: pl.Series, kind: Type) -> tuple[Words, Mask]:
    """From the bits of each value as DuckDB holds it, 64 at a time. Equal values have the same."""
    if kind == t.INTERVAL:
        micros = now(values, order_key(_X, kind))
        days = now(micros, _X // huge(t.DAY_MICROS))
        fields = now(micros, _X % huge(t.DAY_MICROS)), now(days, _X % huge(30)), now(days, _X // huge(30))
        parts = [_of_numbers(field.cast(pl.Int64), t.BIGINT) for field in fields]
        return reduce(np.bitwise_xor, [hashes for hashes, _ in parts]), parts[0][1]
    numbers = values.cast(pl.UInt8) if kind == t.BOOLEAN else physical_of(values)
    if kind.is_decimal and kind.precision <= _DIGITS_IN_64_BITS:
        numbers = numbers.cast(pl.Int32 if kind.precision <= _DIGITS_IN_32_BITS else pl.Int64)
    if numbers.dtype in (pl.Int128, pl.UInt128):
        low, high, known = halves_of(numbers)
        return _mixed(low) ^ _mixed(high), known
    plain, known = Numbers.of(numbers.fill_nan(float("nan")) if kind.is_float else numbers)
    if kind == t.TIME:
        plain = plain // 1000
    if kind.is_float:
        plain = np.where(plain == 0, 0, plain).view(f"u{plain.itemsize}")
    return _mixed(plain.view(np.uint64) if plain.itemsize == 8 else plain.astype(np.uint32).astype(np.uint64)), known


def _of_texts(texts: pl.Series) -> tuple[Words, Mask]:
    """Eight bytes at a time, of which the last are filled with zeros."""
    views = Views.of(texts)
    if len(views.buffers) > _MOST_BUFFERS:
        views = Views.of(TextBytes.of(texts).blobs())._replace(known=views.known)
    lengths = views.lengths
    hashes = _TEXT_SEED ^ (lengths.view(np.uint64) * _LENGTH_MULTIPLIER)
    if (is_inline := (lengths > 0) & (lengths <= INLINE_BYTES)).any():
        for words, has_word in zip(views.inline_words(), (is_inline, is_inline & (lengths > 8)), strict=True):
            hashes = np.where(has_word, (hashes ^ words) * _MULTIPLIER, hashes)
    for rows, data, starts in views.long_texts():
        hashes[rows] = _with_bytes(hashes.take(rows), data, starts, lengths.take(rows))
    return _mixed(hashes), views.known


def _with_bytes(hashes: Words, data: Bytes, starts: Integers, lengths: Integers) -> Words:
    """Of texts of at least eight bytes. A round takes the words that all the texts which have not ended still have."""
    rows: slice | Integers = slice(None)
    places, left = starts, lengths >> 3
    while len(left):
        count, own = int(left.min()), hashes[rows]
        for column in words_at(data, places, count).reshape(-1, count).T:
            own ^= column
            own *= _MULTIPLIER
        hashes[rows] = own
        going_on = np.flatnonzero(left > count)
        rows = going_on if isinstance(rows, slice) else rows.take(going_on)
        places, left = places.take(going_on) + 8 * count, left.take(going_on) - count
    rest = lengths.view(np.uint64) & np.uint64(7)
    last = words_at(data, starts + lengths - 8) >> 64 - 8 * rest
    return np.where(rest > 0, (hashes ^ last) * _MULTIPLIER, hashes)
