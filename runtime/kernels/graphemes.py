"""Kernels that count in graphemes, which are what a reader takes for one character. In ASCII each byte is one."""

import polars as pl

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.runtime.kernels.registry import KERNELS, in_batches, kernel, now, patched
from sqlmr.runtime.kernels.strings import span_of
from sqlmr.runtime.kernels.text_bytes import is_beyond_ascii

_X = pl.col("x")
_CONTROL = r"\r\n\p{gcb=Control}"
_HANGUL = r"\p{gcb=L}*(?:\p{gcb=V}+|\p{gcb=LV}\p{gcb=V}*|\p{gcb=LVT})\p{gcb=T}*|\p{gcb=L}+|\p{gcb=T}+"
_FLAG = r"\p{gcb=Regional_Indicator}{2}"
_EMOJI = r"\p{Extended_Pictographic}(?:\p{gcb=Extend}*\p{gcb=ZWJ}\p{Extended_Pictographic})*"
_MARK = r"[\p{gcb=Extend}\p{gcb=ZWJ}\p{gcb=SpacingMark}]"
# Unicode's extended grapheme cluster.
_GRAPHEME = rf"\r\n|[{_CONTROL}]|\p{{gcb=Prepend}}*(?:{_HANGUL}|{_FLAG}|{_EMOJI}|[^{_CONTROL}]){_MARK}*"


@kernel("length_grapheme", inline=True)
def _length(call: Call, value: pl.Expr) -> pl.Expr:
    def count(texts: pl.Series) -> pl.Series:
        lengths = patched(
            texts.str.len_bytes(), is_beyond_ascii(texts), lambda wide: wide.str.count_matches(_GRAPHEME), texts
        )
        return lengths.cast(pl.Int64)

    return in_batches([value], call.type, count)


@kernel("substring_grapheme", "left_grapheme", "right_grapheme")
def _part(call: Call, *args: pl.Expr) -> pl.Expr:
    """What the function of characters gives, with the texts that are not ASCII done again."""
    name = call.name.removesuffix("_grapheme")

    def of_wide(texts: pl.Series, *bounds: pl.Series) -> pl.Series:
        size, (first, *rest) = _X.list.len().cast(pl.Int64), map(pl.lit, bounds)
        if name == "substring":
            offset, count = span_of(size, first, next(iter(rest), None))
        else:  # a negative count takes all but so many
            count = pl.when(first < 0).then(size + first).otherwise(first).clip(0, size)
            offset = size - count if name == "right" else size * 0
        taken = _X.list.slice(offset.fill_null(0), count.fill_null(0)).list.join("")
        return now(texts.str.extract_all(_GRAPHEME), pl.when(count.is_not_null()).then(taken))

    def corrected(plain: pl.Series, *columns: pl.Series) -> pl.Series:
        return patched(plain, is_beyond_ascii(columns[0]), of_wide, *columns)

    return in_batches([KERNELS[name].build(call, *args), *args], call.type, corrected)
