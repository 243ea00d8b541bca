"""Kernels that spell bytes and numbers in another alphabet."""

import functools
import re
import string
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.buffers import Mask, Numbers
from sqlmr.runtime.kernels.dtypes import as_unsigned
from sqlmr.runtime.kernels.list_items import Integers
from sqlmr.runtime.kernels.radixes import DIGITS, in_radix, integer_digits
from sqlmr.runtime.kernels.registry import (
    constant_at,
    direct,
    fail_where,
    in_batches,
    kernel,
    now,
    patched,
    shown,
    with_nulls_of,
)
from sqlmr.runtime.kernels.text_bytes import TextBytes, in_slices

_X = pl.col("x")
_ZERO = np.uint8(ord("0"))
_LONGEST_NUMBER = 64  # digits
_NO_DIGIT = 16
_HEX_VALUES = np.array([int(chr(b), 16) if chr(b) in string.hexdigits else _NO_DIGIT for b in range(256)], np.uint8)
_UNRESERVED = string.ascii_letters + string.digits + "-_.~"
# For each byte, up to three that stand for it in a URL, and then zeros.
_URL_FORMS = np.array([chr(b) if chr(b) in _UNRESERVED else f"%{b:02X}" for b in range(256)], "S4").view(np.uint32)
_IS_RESERVED = np.array([chr(b) not in _UNRESERVED for b in range(256)])
_SIZE_UNITS = {1024: ["KiB", "MiB", "GiB", "TiB", "PiB"], 1000: ["kB", "MB", "GB", "TB", "PB"]}
_BYTES_IN = {
    **dict.fromkeys(("b", "byte", "bytes"), 1),
    **{f"{prefix}ib": 1024**power for power, prefix in enumerate("kmgt", 1)},
    **{
        name: 1000**power
        for power, prefix in enumerate(("kilo", "mega", "giga", "tera"), 1)
        for name in (prefix[0], f"{prefix[0]}b", f"{prefix}byte", f"{prefix}bytes")
    },
}
# What DuckDB takes for one bad character: a first byte and its followers, up to the one that shows it to be bad.
_BAD_CHARACTER = re.compile(rb"[\xc0-\xdf].?|[\xe0-\xef][\x80-\xbf]?.?|[\xf0-\xf7][\x80-\xbf]{0,2}.?|.", re.DOTALL)

direct(
    {
        "encode": lambda value: value,
        "base64": lambda value: value.bin.encode("base64"),
        "little_endian": lambda value: value.bin.reinterpret(dtype=pl.UInt64, endianness="little"),
    }
)


def _digits(value: pl.Expr, kind: t.Type, bits: int) -> pl.Expr:
    number = as_unsigned(value) if kind == t.UHUGEINT else value
    return in_batches([number], t.VARCHAR, lambda numbers: integer_digits(numbers, bits))


@kernel("hex", inline=True)
def _hex(call: Call, value: pl.Expr) -> pl.Expr:
    if call.args[0].type not in (t.VARCHAR, t.BLOB):
        return _digits(value, call.args[0].type, 4)
    return value.cast(pl.Binary).bin.encode("hex").str.to_uppercase()


@kernel("bin", inline=True)
def _bin(call: Call, value: pl.Expr) -> pl.Expr:
    if call.args[0].type != t.VARCHAR:
        return _digits(value, call.args[0].type, 1)

    def spell(values: pl.Series) -> pl.Series:
        data, offsets = TextBytes.of(values)
        return with_nulls_of(TextBytes(np.unpackbits(data) + _ZERO, offsets * 8).texts(), values)

    return in_batches([value], t.VARCHAR, spell)


@kernel("unbin")
def _unbin(call: Call, value: pl.Expr) -> pl.Expr:
    def parse(texts: pl.Series) -> pl.Series:
        data, offsets = TextBytes.of(texts.str.pad_start((texts.str.len_bytes() + 7) // 8 * 8, "0"))
        if (bits := data - _ZERO).max(initial=0) > 1:
            raise DataError(f"{shown(texts.filter(texts.str.contains('[^01]'))[0])} is not binary.")
        return with_nulls_of(TextBytes(np.packbits(bits), offsets // 8).blobs(), texts)

    return in_batches([value], t.BLOB, parse)


def _within(numbers: NDArray[Any], wanted: Mask, low: int, high: int, what: str) -> Integers:
    """An argument of `to_base`, or an error. A constant is one number. Rows that are not wanted get a valid one."""
    values = numbers.astype(np.int64)
    if not wanted.any():
        values[:] = low
    elif len(values) == len(wanted):
        values[~wanted] = values[wanted.argmax()]
    if values.min(initial=low) < low or values.max(initial=high) > high:
        raise DataError(f"to_base takes {what}, not {values[(values < low) | (values > high)][0]}.")
    return values


@kernel("to_base")
def _to_base(call: Call, value: pl.Expr, radix: pl.Expr, length: pl.Expr) -> pl.Expr:
    constants = {place: constant for place in (1, 2) if (constant := constant_at(call, place)) is not None}

    def spell(*columns: pl.Series) -> pl.Series:
        variable = list(map(Numbers.of, columns))
        known, rest = functools.reduce(np.logical_and, [each.known for each in variable]), iter(variable)
        given = [np.array([constants[place]]) if place in constants else next(rest).values for place in range(3)]
        numbers = _within(given[0], known, 0, t.BIGINT.bounds[1], "no negative number")
        radixes = _within(given[1], known, 2, len(DIGITS), f"a radix from 2 to {len(DIGITS)}")
        lengths = _within(given[2], known, 0, _LONGEST_NUMBER, f"a length from 0 to {_LONGEST_NUMBER}")
        return in_radix(Numbers(numbers.view(np.uint64), known), radixes, lengths)

    return in_batches([each for n, each in enumerate((value, radix, length)) if n not in constants], t.VARCHAR, spell)


@kernel("unhex")
def _unhex(call: Call, value: pl.Expr) -> pl.Expr:
    even = pl.when(value.str.len_bytes() % 2 == 1).then("0" + value).otherwise(value)
    return _or_fail(value, even.str.decode("hex", strict=False), call, "is not hexadecimal")


@kernel("from_base64")
def _from_base64(call: Call, value: pl.Expr) -> pl.Expr:
    return _or_fail(value, value.str.decode("base64", strict=False), call, "is not base64")


def _or_fail(value: pl.Expr, result: pl.Expr, call: Call, problem: str) -> pl.Expr:
    return fail_where(value.is_not_null() & result.is_null(), result, call.type, f"{{}} {problem}.", value)


@kernel("decode", inline=True, fixed_from=1)
def _decode(call: Call, value: pl.Expr, on_error: str = "strict") -> pl.Expr:
    if on_error.lower() not in ("strict", "replace", "ignore"):
        raise DataError(f"decode takes 'strict', 'replace' or 'ignore', not {shown(on_error)}.")
    return in_batches([value], t.VARCHAR, lambda blobs: _decoded(blobs, on_error.lower()))


def _decoded(blobs: pl.Series, on_error: str) -> pl.Series:
    """Only a batch that is not all UTF-8 is gone through in Python."""
    try:
        return blobs.cast(pl.String)
    except pl.exceptions.ComputeError:
        return pl.Series([None if blob is None else _mended(blob, on_error) for blob in blobs], dtype=pl.String)


def _mended(blob: bytes, on_error: str) -> str:
    pieces: list[str] = []
    rest = memoryview(blob)
    while True:
        try:
            return "".join([*pieces, str(rest, "utf-8")])
        except UnicodeDecodeError as error:
            if on_error == "strict":
                raise DataError(f"{shown(blob)} is not UTF-8.") from None
            bad = _BAD_CHARACTER.match(rest, error.start)
            end = bad.end() if bad and on_error == "replace" else error.end
            pieces += [str(rest[: error.start], "utf-8"), "?" * (end - error.start) if on_error == "replace" else ""]
            rest = rest[end:]


@kernel("url_encode", inline=True)
def _url_encode(call: Call, value: pl.Expr) -> pl.Expr:
    def encode(texts: TextBytes) -> pl.Series:
        data, offsets = texts
        spread = _URL_FORMS.take(data).tobytes().translate(None, b"\0")
        escapes_before = np.searchsorted(np.flatnonzero(_IS_RESERVED.take(data)), offsets)
        return TextBytes(np.frombuffer(spread, np.uint8), offsets + 2 * escapes_before).texts()

    return in_batches([value], t.VARCHAR, lambda texts: with_nulls_of(in_slices(encode, texts), texts))


@kernel("url_decode", inline=True)
def _url_decode(call: Call, value: pl.Expr) -> pl.Expr:
    """A % without two hexadecimal digits after it stays, and so does a +."""

    def decode(texts: pl.Series) -> pl.Series:
        data, offsets = TextBytes.of(texts)
        marks = np.flatnonzero(data == ord("%"))
        marks = marks[marks + 2 < offsets.take(np.searchsorted(offsets, marks, "right"))]
        high, low = _HEX_VALUES.take(data.take(marks + 1)), _HEX_VALUES.take(data.take(marks + 2))
        is_escape = (high | low) < _NO_DIGIT
        marks, data, keep = marks[is_escape], data.copy(), np.ones(len(data), bool)
        data[marks] = (high * 16 + low)[is_escape]
        keep[marks + 1] = keep[marks + 2] = False
        return _decoded(TextBytes(data, offsets).where(keep).blobs(), "strict")

    def where_escaped(texts: pl.Series) -> pl.Series:
        return patched(texts, texts.str.contains("%", literal=True), decode, texts)

    return in_batches([value], t.VARCHAR, where_escaped)


@kernel("format_bytes", fixed_from=1)
def _format_bytes(call: Call, value: pl.Expr, multiple: int) -> pl.Expr:
    """With one decimal, which is cut and not rounded."""
    units = _SIZE_UNITS[multiple]
    # All that follows the whole part, for each power of the multiple and each decimal; and before those, for bytes.
    endings = pl.Series([" bytes", " byte", *[""] * 8, *[f".{tenth} {unit}" for unit in units for tenth in range(10)]])
    powers = np.array([multiple**power for power in range(len(units) + 1)], np.uint64)

    def spell(numbers: pl.Series) -> pl.Series:
        signed = numbers.fill_null(0).to_numpy()
        sizes = np.abs(signed).view(np.uint64)
        power = np.searchsorted(powers[1:], sizes, "right")
        whole, part = np.divmod((sizes // powers.take((power - 1).clip(0))).astype(np.int64), multiple)
        whole = pl.Series(np.where(power > 0, whole * np.sign(signed), signed))
        ending = np.where(power > 0, 10 * power + part * 10 // multiple, sizes == 1)
        return with_nulls_of(whole.cast(pl.String) + endings.gather(ending), numbers)

    return in_batches([value], t.VARCHAR, spell)


@kernel("parse_formatted_bytes")
def _parse_bytes(call: Call, value: pl.Expr) -> pl.Expr:
    def parse(texts: pl.Series) -> pl.Series:
        spelt = texts.str.strip_chars()
        numbers = spelt.str.strip_chars_end(string.ascii_letters)
        units = spelt.str.strip_prefix(numbers)
        distinct = units.drop_nulls().unique()
        known = pl.Series([_BYTES_IN.get(unit.lower()) for unit in distinct], dtype=pl.Float64)
        sizes = numbers.str.strip_chars_end().cast(pl.Float64, strict=False)
        sizes *= units.replace_strict(distinct, known, default=None, return_dtype=pl.Float64)
        counts = now(sizes, pl.when(_X >= 0).then(_X).cast(pl.UInt64, strict=False))
        if (bad := counts.is_null() & texts.is_not_null()).any():
            raise DataError(f"{shown(texts.filter(bad)[0])} is not a size like '2 MB'.")
        return counts

    return in_batches([value], call.type, parse)
