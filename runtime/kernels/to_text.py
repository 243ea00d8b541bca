"""Values as text, spelt as DuckDB spells them."""

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.forms import form_of
from sqlmr.runtime.kernels.on_demand import pa
from sqlmr.runtime.kernels.registry import in_batches, patched

_NEEDS_QUOTES = r"""(?i)^(null)?$|^\s|\s$|[\[\]{}(),:='"\\]"""
_ESCAPES = {chr(n): f"\\x{n:02X}" for n in range(256) if not 32 <= n < 127 or chr(n) in "\\'\""}


def to_text(value: pl.Expr, kind: Type) -> pl.Expr:
    if own := form_of(kind).to_text:
        return own(value, kind)
    kind = kind.physical
    if kind.is_float:
        return in_batches([value], t.VARCHAR, _floats)
    if kind.is_list:
        is_json = kind.element == t.JSON  # which needs no quotes
        items = value.list.eval(pl.element().fill_null("NULL") if is_json else item_text(pl.element(), kind.element))
        return pl.concat_str(pl.lit("["), items.list.join(", "), pl.lit("]"))
    if kind.is_struct:
        return _struct(value, kind)
    match kind.kind:
        case "DECIMAL" if kind.precision == kind.scale:
            return value.cast(pl.String).str.replace("0.", ".", literal=True)
        case "BOOLEAN":  # twice as fast as a cast
            return pl.when(value).then(pl.lit("true")).when(~value).then(pl.lit("false"))
        case "BLOB":
            return in_batches([value], t.VARCHAR, _blobs)
    return value.cast(pl.String)


def _floats(numbers: pl.Series) -> pl.Series:
    """Polars spells them alike, but for NaN and small numbers."""

    def respell(texts: pl.Series) -> pl.Series:
        texts = texts.str.replace("NaN", "nan", literal=True).str.replace(r"e-(\d)$", "e-0${1}")
        return texts.str.replace(r"^(-?)0\.0000(\d)(\d*)$", "${1}${2}.${3}e-05").str.replace(".e", "e", literal=True)

    texts = numbers.cast(pl.String)
    if numbers.dtype == pl.Float32:  # these take an exponent sooner than doubles do
        is_long = numbers.abs().is_between(1e12, 1e17)
        texts = patched(texts, is_long, lambda long: long.cast(pl.Float64).cast(pl.String), texts)
    return patched(texts, numbers.is_nan() | numbers.abs().is_between(0, 2e-4, closed="right"), respell, texts)


def _blobs(blobs: pl.Series) -> pl.Series:
    """Read as Latin-1, in which each byte is a character, and with the unprintable ones escaped."""
    array = blobs.to_arrow()
    validity, offsets, data = array.buffers()
    is_high = np.frombuffer(data, np.uint8) >= 0x80
    ends = np.frombuffer(offsets, np.int64)
    if is_high.any():  # each takes two bytes in UTF-8
        ends = ends + np.searchsorted(np.flatnonzero(is_high), ends)
        data = pa.py_buffer(data.to_pybytes().decode("latin-1").encode())
    buffers = [validity, pa.py_buffer(ends), data]
    texts = pl.Series(pa.Array.from_buffers(pa.large_string(), len(array), buffers, offset=array.offset))
    return texts.str.replace_many(_ESCAPES)


def item_text(value: pl.Expr, kind: Type) -> pl.Expr:
    """As a part of a nested value: in quotes if it could be misread, and never NULL."""
    text = to_text(value, kind)
    if not kind.children and not kind.is_numeric:
        quoted = pl.concat_str(pl.lit("'"), text.str.replace_all(r"(['\\])", r"\${1}"), pl.lit("'"))
        text = pl.when(text.str.contains(_NEEDS_QUOTES)).then(quoted).otherwise(text)
    return text.fill_null("NULL")


def _struct(value: pl.Expr, kind: Type) -> pl.Expr:
    fields = [item_text(value.struct.field(f"f{place}"), child) for place, child in enumerate(kind.children)]
    if kind.names:
        labels = ["'" + name.replace("\\", "\\\\").replace("'", "\\'") + "': " for name in kind.names]
        fields = [pl.lit(label) + field for label, field in zip(labels, fields, strict=True)]
    opening, closing = "{}" if kind.names else ("(", ")" if len(fields) > 1 else ",)")
    return pl.when(value.is_not_null()).then(pl.lit(opening) + pl.concat_str(fields, separator=", ") + pl.lit(closing))
