"""Kernels for text. Positions count characters from 1."""

import functools
import hashlib
import re

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.registry import constant_at, direct, fail_where, in_batches, kernel, shown

_LONGEST = 1 << 30
_LAST_CASED = 0x1FFFF  # no later character has a case
_FAR = 1 << 40  # beyond any text, and safe to add to

direct(
    {
        "lower": lambda value: value.str.replace_many(["İ", "Σ"], ["i", "σ"]).str.to_lowercase(),
        "reverse": lambda value: value.str.reverse(),
        "contains": lambda value, part: value.str.contains(part, literal=True),
        "starts_with": lambda value, part: value.str.starts_with(part),
        "ends_with": lambda value, part: value.str.ends_with(part),
        "left": lambda value, count: value.str.head(count.clip(-_FAR, _FAR)),
        "right": lambda value, count: value.str.tail(count.clip(-_FAR, _FAR)),
        "strip_accents": lambda value: value.str.normalize("NFD").str.replace_all(r"\p{M}", "").str.normalize("NFC"),
        "encode": lambda value: value,
        "strlen": lambda value: value.cast(pl.Binary).bin.size(),
        "hex": lambda value: value.cast(pl.Binary).bin.encode("hex").str.to_uppercase(),
        "base64": lambda value: value.bin.encode("base64"),
    }
)


@functools.cache
def _capitals() -> tuple[dict[str, str], list[str]]:
    """Each letter's one capital, and the letters that Unicode's full mapping turns into several."""
    letters = [letter for letter in map(chr, range(_LAST_CASED + 1)) if letter.upper() != letter]
    single = {letter: form for letter in letters for form in (letter.title(), letter.upper()) if len(form) == 1}
    return single | {"ß": "ẞ"}, [letter for letter in letters if len(letter.upper()) > 1]


@kernel("upper", inline=True)
def _upper(call: Call, value: pl.Expr) -> pl.Expr:
    """Letter for letter, so a ligature stays as it is."""

    def upper(texts: pl.Series) -> pl.Series:
        if texts.str.len_bytes().sum() != texts.str.len_chars().sum():  # not all ASCII
            capitals, growing = _capitals()
            if texts.str.contains_any(growing).any():
                return texts.str.replace_many(capitals)
        return texts.str.to_uppercase()

    return in_batches([value], t.VARCHAR, upper)


@kernel("||", inline=True)
def _concatenate(call: Call, *values: pl.Expr) -> pl.Expr:
    return values[0] + values[1] if call.type == t.BLOB else pl.concat_str(values)


@kernel("length", inline=True)
def _length(call: Call, value: pl.Expr) -> pl.Expr:
    return (value.list.len() if call.args[0].type.is_list else value.str.len_chars()).cast(pl.Int64)


@kernel("substring")
def _substring(call: Call, value: pl.Expr, start: pl.Expr, length: pl.Expr | None = None) -> pl.Expr:
    """A negative start counts from the end, and a negative length goes backwards."""
    first, count = constant_at(call, 1), _FAR if length is None else constant_at(call, 2)
    if first is not None and count is not None and 0 < first <= _FAR and 0 <= count <= _FAR:
        return value.str.slice(first - 1, count)
    start, length = start.clip(-_FAR, _FAR), pl.lit(4 * _FAR) if length is None else length.clip(-_FAR, _FAR)
    begin = pl.when(start < 0).then(value.str.len_chars().cast(pl.Int64) + start).otherwise(start - 1)
    low, high = (begin + length.clip(None, 0)).clip(0), (begin + length.clip(0)).clip(0)
    return value.str.slice(low, high - low)


@kernel("trim", "ltrim", "rtrim", fixed_from=1)
def _trim(call: Call, value: pl.Expr, characters: str | None = None) -> pl.Expr:
    """By default the space separators of Unicode, which tabs and line ends are not."""
    spaces = " \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
    strip = {
        "trim": value.str.strip_chars,
        "ltrim": value.str.strip_chars_start,
        "rtrim": value.str.strip_chars_end,
    }
    return value if characters == "" else strip[call.name](spaces if characters is None else characters)


def _repeated(value: pl.Expr, times: pl.Expr, name: str) -> pl.Expr:
    too_long = value.str.len_bytes().cast(pl.Float64) * times > _LONGEST
    times = fail_where(too_long, times, t.BIGINT, f"The result of {name} would be longer than 1 GB.")
    times = pl.when(value != "").then(times.clip(0)).otherwise(times * 0)
    return pl.when(value.is_not_null()).then(value).repeat_by(times).list.join("", ignore_nulls=False)


@kernel("repeat")
def _repeat(call: Call, value: pl.Expr, times: pl.Expr) -> pl.Expr:
    return pl.when(value.is_not_null()).then(_repeated(value, times, "repeat"))


@kernel("lpad", "rpad")
def _pad(call: Call, value: pl.Expr, length: pl.Expr, fill: pl.Expr) -> pl.Expr:
    length = length.clip(0, _FAR)
    missing = (length - value.str.len_chars().cast(pl.Int64)).clip(0)
    fill = pl.when(value.is_not_null()).then(fill)
    missing = fail_where((fill == "") & (missing > 0), missing, t.BIGINT, f"{call.name} has nothing to pad with.")
    times = missing // fill.str.len_chars().cast(pl.Int64).clip(1) + 1
    padding, kept = _repeated(fill, times, call.name).str.head(missing), value.str.head(length)
    return padding + kept if call.name == "lpad" else kept + padding


@kernel("replace", fixed_from=1)
def _replace(call: Call, value: pl.Expr, old: str, new: str) -> pl.Expr:
    return value.str.replace_many([old], [new]) if old else value


@kernel("translate", fixed_from=1)
def _translate(call: Call, value: pl.Expr, old: str, new: str) -> pl.Expr:
    mapping = {character: new[place : place + 1] for place, character in reversed(list(enumerate(old)))}
    return value.str.replace_many(mapping) if mapping else value


@kernel("position")
def _position(call: Call, value: pl.Expr, part: pl.Expr) -> pl.Expr:
    before = value.str.splitn(part, 2).struct[0].str.len_chars().cast(pl.Int64)
    found = value.str.contains(part, literal=True)
    return pl.when(found & (part == "")).then(1).when(found).then(before + 1).when(~found).then(0).cast(pl.Int64)


@kernel("string_split")
def _split(call: Call, value: pl.Expr, separator: pl.Expr) -> pl.Expr:
    if constant_at(call, 1):
        return value.str.split(separator)
    whole = pl.when(value.is_not_null() & separator.is_null()).then(pl.list(value))
    return whole.otherwise(value.str.split(separator))


@kernel("ascii", inline=True)
def _code_point(call: Call, value: pl.Expr) -> pl.Expr:
    def first_codes(texts: pl.Series) -> pl.Series:
        codes = pl.Series(texts.fill_null("").to_numpy().astype("U1").view(np.int32))
        return codes.zip_with(texts.is_not_null(), codes.clear(1))

    return in_batches([value.str.head(1)], t.INTEGER, first_codes)


@kernel("chr")
def _character(call: Call, code: pl.Expr) -> pl.Expr:
    bad = ~code.is_between(0, 0x10FFFF) | code.is_between(0xD800, 0xDFFF)
    return fail_where(bad, code, t.BIGINT, "{} is not a Unicode character.", code).cast(pl.UInt32).str.from_code_point()


@kernel("decode")
def _decode(call: Call, value: pl.Expr) -> pl.Expr:
    def decode(blobs: pl.Series) -> pl.Series:
        try:
            return blobs.cast(pl.String)
        except pl.exceptions.ComputeError:
            culprit = next(blob for blob in blobs.drop_nulls() if blob.decode(errors="ignore").encode() != blob)
            raise DataError(f"{shown(culprit)} is not UTF-8.") from None

    return in_batches([value], t.VARCHAR, decode)


@kernel("md5", "sha1", "sha256")
def _digest(call: Call, value: pl.Expr) -> pl.Expr:
    name = call.name
    return value.cast(pl.Binary).map_elements(lambda data: hashlib.new(name, data).hexdigest(), pl.String)


@kernel("unhex")
def _unhex(call: Call, value: pl.Expr) -> pl.Expr:
    even = pl.when(value.str.len_bytes() % 2 == 1).then("0" + value).otherwise(value)
    return _or_fail(value, even.str.decode("hex", strict=False), call, "is not hexadecimal")


@kernel("from_base64")
def _from_base64(call: Call, value: pl.Expr) -> pl.Expr:
    return _or_fail(value, value.str.decode("base64", strict=False), call, "is not base64")


def _or_fail(value: pl.Expr, result: pl.Expr, call: Call, problem: str) -> pl.Expr:
    return fail_where(value.is_not_null() & result.is_null(), result, call.type, f"{{}} {problem}.", value)


@kernel("format_float", fixed_from=1)
def _format_float(call: Call, value: pl.Expr, options: str) -> pl.Expr:
    """A float under a format field with no type, which no C conversion matches."""

    def spell(number: float) -> str:
        if "." not in options:
            return format(number, options)
        flags, digits = re.split(r"(?=,?\.)", options, maxsplit=1)
        text = format(number, f"{flags.replace('#', '')}#{digits}g")
        if "e" in text:
            return text.replace(".e", "e")
        if text.endswith("."):
            return text + "0"
        return text.rstrip("0") if 0 < abs(float(text.replace(",", ""))) < 1 else text

    return value.map_elements(spell, pl.String)


@kernel("format_number", fixed_from=1)
def _format_number(call: Call, value: pl.Expr, conversion: str) -> pl.Expr:
    def apply(numbers: pl.Series) -> pl.Series:
        texts = pl.Series(np.char.mod(conversion.replace(",", ""), numbers.fill_null(0).to_numpy()), dtype=pl.String)
        return texts.zip_with(numbers.is_not_null(), texts.clear(1))

    texts = in_batches([value], t.VARCHAR, apply)
    if "," not in conversion or not re.search("[difF]$", conversion):
        return texts
    parts = texts.str.extract_groups(r"^([^0-9]*)([0-9]*)(.*)$")
    grouped = parts.struct[1].str.reverse().str.replace_all("(...)", "${1},").str.strip_suffix(",").str.reverse()
    return parts.struct[0] + grouped + parts.struct[2]
