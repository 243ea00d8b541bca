"""Kernels for text. Positions count characters from 1."""

import functools

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.buffers import Numbers, arrow_of
from sqlmr.runtime.kernels.list_items import items_of, lists_of, owners
from sqlmr.runtime.kernels.memory import BUDGET, affordable
from sqlmr.runtime.kernels.on_demand import pa, pc
from sqlmr.runtime.kernels.registry import (
    constant_at,
    direct,
    fail_where,
    in_batches,
    kernel,
    now,
    patched,
    with_nulls_of,
)
from sqlmr.runtime.kernels.text_bytes import TextBytes, Views, in_slices, is_beyond_ascii

_WIDEST_BAR = 1000
_EIGHTHS = ["", *"▏▎▍▌▋▊▉"]
_DROPPED = 0xFF  # a byte that UTF-8 never has
_LONGEST = 1 << 30
_SHORT_PADDING = 1000
_LAST_CASED = 0x1FFFF  # no later character has a case
_FAR = 1 << 40  # beyond any text, and safe to add to


def lower(value: pl.Expr) -> pl.Expr:
    """Letter for letter, where Unicode's full mapping has a letter that grows and one that depends on its place."""
    return value.str.replace_many(["İ", "Σ"], ["i", "σ"]).str.to_lowercase()


direct(
    {
        "lower": lower,
        "contains": lambda value, part: value.str.contains(part, literal=True),
        "starts_with": lambda value, part: value.str.starts_with(part),
        "ends_with": lambda value, part: value.str.ends_with(part),
        "left": lambda value, count: value.str.head(count.clip(-_FAR, _FAR)),
        "right": lambda value, count: value.str.tail(count.clip(-_FAR, _FAR)),
        "strlen": lambda value: value.cast(pl.Binary).bin.size(),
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


@kernel("reverse", inline=True)
def _reverse(call: Call, value: pl.Expr) -> pl.Expr:
    """By grapheme, which in ASCII is by byte."""

    def reverse(texts: pl.Series) -> pl.Series:
        is_wide = is_beyond_ascii(texts)
        plain = texts.zip_with(~is_wide, texts.clear(1)) if is_wide.any() else texts
        backwards = pl.Series(pc.binary_reverse(plain.to_arrow().view(pa.large_binary())).view(pa.large_string()))
        return patched(backwards, is_wide, lambda wide: wide.str.reverse(), texts)

    return in_batches([value], t.VARCHAR, reverse)


@kernel("strip_accents", inline=True)
def _strip_accents(call: Call, value: pl.Expr) -> pl.Expr:
    def strip(texts: pl.Series) -> pl.Series:
        return texts.str.normalize("NFD").str.replace_all(r"\p{M}", "").str.normalize("NFC")

    return in_batches([value], t.VARCHAR, lambda texts: patched(texts, is_beyond_ascii(texts), strip, texts))


@kernel("nfc_normalize", inline=True)
def _normalize(call: Call, value: pl.Expr) -> pl.Expr:
    def normalize(texts: pl.Series) -> pl.Series:
        return patched(texts, is_beyond_ascii(texts), lambda wide: wide.str.normalize("NFC"), texts)

    return in_batches([value], t.VARCHAR, normalize)


@kernel("concat_ws", inline=True)
def _join(call: Call, *values: pl.Expr) -> pl.Expr:
    """The texts that are not NULL. The last argument is the separator, a constant."""
    return pl.concat_str(values[:-1], separator=constant_at(call, len(values) - 1), ignore_nulls=True)


@kernel("||", inline=True)
def _concatenate(call: Call, *values: pl.Expr) -> pl.Expr:
    return values[0] + values[1] if call.type == t.BLOB else pl.concat_str(values)


@kernel("length", inline=True)
def _length(call: Call, value: pl.Expr) -> pl.Expr:
    return (value.list.len() if call.args[0].type.is_list else value.str.len_chars()).cast(pl.Int64)


def span_of(size: pl.Expr, start: pl.Expr, length: pl.Expr | None) -> tuple[pl.Expr, pl.Expr]:
    """A substring's offset and length. A negative start counts from the end, and a negative length goes backwards."""
    start, length = start.clip(-_FAR, _FAR), pl.lit(4 * _FAR) if length is None else length.clip(-_FAR, _FAR)
    begin = pl.when(start < 0).then(size.cast(pl.Int64) + start).otherwise(start - 1)
    low, high = (begin + length.clip(None, 0)).clip(0), (begin + length.clip(0)).clip(0)
    return low, high - low


@kernel("substring")
def _substring(call: Call, value: pl.Expr, start: pl.Expr, length: pl.Expr | None = None) -> pl.Expr:
    first, count = constant_at(call, 1), _FAR if length is None else constant_at(call, 2)
    if first is not None and count is not None and 0 < first <= _FAR and 0 <= count <= _FAR:
        return value.str.slice(first - 1, count)
    return value.str.slice(*span_of(value.str.len_chars(), start, length))


@kernel("trim", "ltrim", "rtrim")
def _trim(call: Call, value: pl.Expr, characters: pl.Expr | None = None) -> pl.Expr:
    """By default the space separators of Unicode, which tabs and line ends are not."""
    spaces = " \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
    strip = {
        "trim": value.str.strip_chars,
        "ltrim": value.str.strip_chars_start,
        "rtrim": value.str.strip_chars_end,
    }
    if characters is None or constant_at(call, 1):
        return strip[call.name](constant_at(call, 1) or spaces)
    return pl.when(characters != "").then(strip[call.name](characters)).when(characters == "").then(value)


def _repeated(value: pl.Expr, times: pl.Expr, call: Call) -> pl.Expr:
    budget = BUDGET.get()

    def repeat(texts: pl.Series, counts: pl.Series) -> pl.Series:
        sizes, (wanted, known) = Views.of(texts).lengths, Numbers.of(counts)
        wanted = wanted * (known & (wanted > 0) & (sizes > 0))
        if ((made := sizes.astype(np.float64) * wanted) > _LONGEST).any():
            raise DataError(f"The result of {call.name} would be longer than 1 GB.")
        budget.require_values(call.name, made, 1)
        flat = arrow_of(texts).cast(pa.large_string() if texts.dtype == pl.String else pa.large_binary())
        return pl.Series(pc.binary_repeat(flat, Numbers(wanted, known).series().to_arrow()))

    return in_batches([value, times], call.type, repeat)


@kernel("repeat", inline=True)
def _repeat(call: Call, value: pl.Expr, times: pl.Expr) -> pl.Expr:
    return _repeated(value, times, call)


@kernel("lpad", "rpad")
def _pad(call: Call, value: pl.Expr, length: pl.Expr, fill: pl.Expr) -> pl.Expr:
    length = length.clip(0, _FAR)
    if len(character := constant_at(call, 2) or "") == 1:
        too_long = value.is_not_null() & (length > _LONGEST // len(character.encode()))
        if not 0 <= (constant_at(call, 1) or -1) < _LONGEST // 4:
            length = fail_where(too_long, length, t.BIGINT, f"The result of {call.name} would be longer than 1 GB.")
        if not 0 <= (constant_at(call, 1) or -1) < _SHORT_PADDING:
            length = affordable(pl.when(value.is_not_null()).then(length), len(character.encode()), call.name)
        kept = value.str.head(length)
        return kept.str.pad_start(length, character) if call.name == "lpad" else kept.str.pad_end(length, character)
    missing = (length - value.str.len_chars().cast(pl.Int64)).clip(0)
    fill = pl.when(value.is_not_null()).then(fill)
    missing = fail_where((fill == "") & (missing > 0), missing, t.BIGINT, f"{call.name} has nothing to pad with.")
    times = missing // fill.str.len_chars().cast(pl.Int64).clip(1) + 1
    padding, kept = _repeated(fill, times, call).str.head(missing), value.str.head(length)
    return padding + kept if call.name == "lpad" else kept + padding


@kernel("replace")
def _replace(call: Call, value: pl.Expr, old: pl.Expr, new: pl.Expr) -> pl.Expr:
    if constant_at(call, 1) and constant_at(call, 2) is not None:
        return value.str.replace_all(old, new, literal=True)

    def replace(texts: pl.Series, olds: pl.Series, news: pl.Series) -> pl.Series:
        """Polars refuses NULLs here, and finds the empty text everywhere."""
        old, new = pl.col("old"), pl.col("new")
        replaced = pl.col("text").str.replace_all(old.fill_null(""), new.fill_null(""), literal=True)
        result = pl.when(old == "").then("text").otherwise(replaced)
        rows = pl.DataFrame({"text": texts, "old": olds, "new": news})
        return now(rows, pl.when(old.is_not_null() & new.is_not_null()).then(result))

    return in_batches([value, old, new], t.VARCHAR, replace)


@kernel("translate", inline=True)
def _translate(call: Call, value: pl.Expr, old: pl.Expr, new: pl.Expr) -> pl.Expr:
    """A character that is listed twice is translated by its first place, and one with no counterpart is dropped."""
    olds, news = constant_at(call, 1), constant_at(call, 2)
    if olds is None or news is None:
        return in_batches([value, old, new], t.VARCHAR, _translate_by_row)
    mapping = {character: news[place : place + 1] for place, character in reversed(list(enumerate(olds)))}
    if not all(before.isascii() and after.isascii() and after for before, after in mapping.items()):
        return value.str.replace_many(mapping)
    table = bytes.maketrans("".join(mapping).encode(), "".join(mapping.values()).encode())

    def translate_bytes(texts: pl.Series) -> pl.Series:
        """In UTF-8 an ASCII byte is never part of another character."""
        array = texts.to_arrow()
        validity, offsets, data = array.buffers()
        buffers = [validity, offsets, pa.py_buffer(data.to_pybytes().translate(table))]
        return pl.Series(pa.Array.from_buffers(array.type, len(array), buffers, offset=array.offset))

    return in_batches([value], t.VARCHAR, translate_bytes)


def _translate_by_row(texts: pl.Series, olds: pl.Series, news: pl.Series) -> pl.Series:
    is_wide = is_beyond_ascii(olds) | is_beyond_ascii(news)
    narrow = [side.zip_with(~is_wide, side.clear(1)) for side in (olds, news)] if is_wide.any() else [olds, news]
    translated = with_nulls_of(in_slices(_translate_bytes, texts, *narrow), texts, olds, news)
    return patched(translated, is_wide & (texts != ""), _translate_characters, texts, olds, news)


def _translate_bytes(texts: TextBytes, olds: TextBytes, news: TextBytes) -> pl.Series:
    """Between ASCII characters, by a table of 256 bytes for each row."""
    rows, places = olds.owners(), olds.places()
    sources = np.where(places < news.lengths[rows], news.offsets[rows] + places, -1)
    tables = np.tile(np.arange(256, dtype=np.uint8), len(texts.lengths))
    # Backwards, because the last assignment to a place is the one that stays.
    tables[(rows * 256 + olds.data)[::-1]] = np.append(news.data, np.uint8(_DROPPED))[sources[::-1]]
    translated = tables.take(np.repeat(np.arange(0, len(tables), 256), texts.lengths) + texts.data)
    return TextBytes(translated, texts.offsets).where(translated != _DROPPED).texts()


def _translate_characters(texts: pl.Series, olds: pl.Series, news: pl.Series) -> pl.Series:
    """With a row for each character."""
    character, old, letters = pl.col("character"), pl.col("old"), texts.str.split("")
    rows = pl.DataFrame({"old": olds, "new": news}).gather(owners(letters)).with_columns(character=items_of(letters))
    place = old.str.splitn(character, 2).struct[0].str.len_chars()
    translated = pl.when(place < old.str.len_chars()).then(pl.col("new").str.slice(place, 1)).otherwise(character)
    return with_nulls_of(lists_of(now(rows, translated), letters.list.len()).list.join(""), olds, news)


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


@kernel("nth_part", inline=True, fixed_from=1)
def _nth_part(call: Call, value: pl.Expr, separator: str, position: int) -> pl.Expr:
    """One of the first parts of a text, without splitting the rest; NULL if it has fewer."""
    return value.str.split_exact(separator, position - 1).struct[position - 1]


@kernel("ascii", inline=True)
def _code_point(call: Call, value: pl.Expr) -> pl.Expr:
    def first_codes(texts: pl.Series) -> pl.Series:
        distinct = texts.drop_nulls().unique()
        codes = [ord(character) if character else 0 for character in distinct]
        return texts.replace_strict(distinct, codes, default=None).cast(pl.Int32)

    return in_batches([value.str.head(1)], t.INTEGER, first_codes)


@kernel("chr")
def _character(call: Call, code: pl.Expr) -> pl.Expr:
    bad = ~code.is_between(0, 0x10FFFF) | code.is_between(0xD800, 0xDFFF)
    return fail_where(bad, code, t.BIGINT, "{} is not a Unicode character.", code).cast(pl.UInt32).str.from_code_point()


@kernel("bar")
def _bar(call: Call, value: pl.Expr, low: pl.Expr, high: pl.Expr, width: pl.Expr) -> pl.Expr:
    """Filled to an eighth of a character, and padded to its width. Each different bar is drawn once."""

    def draw(*columns: pl.Series) -> pl.Series:
        values, lows, highs, widths = (column.fill_null(1).to_numpy() for column in columns)
        if not (fits := (widths >= 1) & (widths <= _WIDEST_BAR)).all():
            raise DataError(f"The width of a bar must be from 1 to {_WIDEST_BAR:,}, not {widths[~fits][0]}.")
        with np.errstate(all="ignore"):
            filled = np.where(values >= highs, widths, widths * (values - lows) / (highs - lows))
        filled = np.where((values > lows) & np.isfinite(filled), filled, 0)
        shapes = pl.Series((filled * 8).astype(np.int64) * (_WIDEST_BAR + 1) + widths.astype(np.int64))
        distinct = shapes.unique()
        sizes = [divmod(shape, _WIDEST_BAR + 1) for shape in distinct]
        bars = [("█" * (eighths // 8) + _EIGHTHS[eighths % 8]).ljust(length) for eighths, length in sizes]
        return with_nulls_of(shapes.replace_strict(distinct, bars).cast(pl.String), *columns)

    return in_batches([value, low, high, width], t.VARCHAR, draw)
