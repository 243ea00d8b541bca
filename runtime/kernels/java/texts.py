"""Spark's rarer functions of texts and bytes."""

import base64
import binascii
import csv
import re
import urllib.parse

import polars as pl

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.by_value import by_value, for_each_value
from sqlmr.runtime.kernels.registry import in_batches, kernel

# Python's codec for each of Spark's character sets. Java writes UTF-16 with the high byte first, after a mark.
_CODECS = {"us-ascii": "ascii", "iso-8859-1": "latin-1", "utf-8": "utf-8", "utf-32": "utf-32-be"}
_CODECS |= {"utf-16": "utf-16-be", "utf-16be": "utf-16-be", "utf-16le": "utf-16-le"}
_SOUNDS = dict(zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "01230127022455012623017202", strict=True))
_URL = re.compile(
    r"(?:(?P<PROTOCOL>[A-Za-z][A-Za-z0-9+.-]*):)?"
    r"(?://(?P<AUTHORITY>(?:(?P<USERINFO>[^/?#@]*)@)?(?P<HOST>\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9.-]+)(?::[0-9]*)?|[^/?#]*)(?=[/?#]|$))?"
    r"(?P<FILE>(?P<PATH>[^?#]*)(?:\?(?P<QUERY>[^#]*))?)(?:#(?P<REF>[^#]*))?"
)
_NOT_IN_URL = re.compile(r'[\x00-\x20\x7f-\xa0"<>\\^`{|}]|%(?![0-9A-Fa-f]{2})|^:')


def _codec(charset: str) -> str:
    if charset.lower() not in _CODECS:
        raise DataError(f"The character set must be one of {', '.join(_CODECS)}, not {charset[:80]!r}.")
    return _CODECS[charset.lower()]


@by_value("encode_charset")
def _encode(text: str, charset: str) -> bytes:
    try:
        return (("\ufeff" if text and charset.lower() == "utf-16" else "") + text).encode(_codec(charset))
    except UnicodeError:
        raise DataError(f"{text[:80]!r} cannot be written in {charset}.") from None


@by_value("decode_charset")
def _decode(data: bytes, charset: str) -> str:
    has_mark = charset.lower() == "utf-16" and data.startswith((b"\xfe\xff", b"\xff\xfe"))
    try:
        return data.decode("utf-16" if has_mark else _codec(charset))
    except UnicodeError:
        raise DataError(f"{data[:40]!r} is no text in {charset}.") from None


@kernel("java_utf8_text")
def _utf8_text(call: Call, value: pl.Expr) -> pl.Expr:
    """With the replacement character for bytes that are not UTF-8."""

    def read(data: pl.Series) -> pl.Series:
        try:
            return data.cast(pl.String)
        except (pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError):
            return for_each_value(lambda each: each.decode(errors="replace"), call.type, [data], True)

    return in_batches([value], call.type, read)


@by_value("read_base64")
def _read_base64(text: str, is_strict: bool) -> bytes | None:
    """Unless it is strict, all that is no digit is skipped. Padding may be left out."""
    if is_strict and re.search(r"[^A-Za-z0-9+/=\s]", text):
        return None
    found = re.fullmatch("([^=]*)(=*)", re.sub("[^A-Za-z0-9+/=]", "", text))
    if not found or len(found[2]) not in (0, -len(found[1]) % 4):
        return None
    try:
        return base64.b64decode(found[1] + "==")
    except binascii.Error:
        return None


@by_value("edit_distance")
def _edit_distance(a: str, b: str) -> int:
    from rapidfuzz.distance import Levenshtein  # few queries need it

    return Levenshtein.distance(a, b)


@by_value("soundex")
def _soundex(text: str) -> str:
    letters = text.encode().upper().decode("latin-1")
    if not letters or letters[0] not in _SOUNDS:
        return text
    code, last = letters[0], _SOUNDS[letters[0]]
    for sound in (_SOUNDS.get(letter, "0") for letter in letters[1:]):
        if sound != "7":  # H and W do not separate two consonants
            code, last = code + (sound if sound not in ("0", last) else ""), sound
    return code[:4].ljust(4, "0")


@by_value("form_encode")
def _form_encode(text: str) -> str:
    return urllib.parse.quote_plus(text, safe="*").replace("~", "%7E")


@by_value("form_decode")
def _form_decode(text: str) -> str | None:
    return None if re.search("%(?![0-9A-Fa-f]{2})", text) else urllib.parse.unquote_plus(text)


@by_value("url_is_valid")
def _is_url(url: str) -> bool:
    return not _NOT_IN_URL.search(url) and _URL.fullmatch(url) is not None


@by_value("url_part")
def _url_part(url: str, part: str) -> str | None:
    found = _URL.fullmatch(url) if _is_url(url) else None
    if not found or part not in _URL.groupindex:
        return None
    is_opaque = found["PROTOCOL"] and found["AUTHORITY"] is None and not found["PATH"].startswith("/")
    if is_opaque and part not in ("PROTOCOL", "REF"):  # as in mailto:
        return None
    return found[part] or None if part == "AUTHORITY" else found[part]


@by_value("csv_fields")
def _csv_fields(line: str, separator: str) -> tuple[str | None, ...]:
    try:
        return tuple(field or None for field in next(csv.reader([line], delimiter=separator, escapechar="\\"), []))
    except csv.Error:
        return ()
