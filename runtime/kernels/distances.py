"""Kernels for how alike two texts are, counted in characters. RapidFuzz computes the edit distances."""

from typing import Any

import numpy as np
import polars as pl

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.buffers import Words
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.registry import in_batches, kernel, now, patched, shown, with_nulls_of
from sqlmr.runtime.kernels.text_bytes import TextBytes, in_slices, is_beyond_ascii


def _scores(name: str, left: pl.Series, right: pl.Series) -> pl.Series:
    from rapidfuzz import distance, process  # few queries need it

    scorer: Any = {
        "levenshtein": distance.Levenshtein.distance,
        "damerau_levenshtein": distance.DamerauLevenshtein.distance,
        "hamming": distance.Hamming.distance,
        "jaro_similarity": distance.Jaro.similarity,
        "jaro_winkler_similarity": distance.JaroWinkler.similarity,
    }[name]
    is_similarity = name.endswith("similarity")
    texts = [side.fill_null("").to_list() for side in (left, right)]
    scores = pl.Series(process.cpdist(*texts, scorer=scorer, dtype=np.float64 if is_similarity else np.int64))
    # To DuckDB, two empty texts have nothing in common.
    return with_nulls_of(scores * (left != "") if is_similarity else scores, left, right)


@kernel("levenshtein", "damerau_levenshtein", "jaro_similarity", "jaro_winkler_similarity")
def _distance(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    return in_batches([left, right], call.type, lambda left, right: _scores(call.name, left, right))


def _refuse(bad: pl.Series, problem: str, left: pl.Series, right: pl.Series) -> None:
    if bad.any():
        raise DataError(f"{problem}, not {shown(left.filter(bad)[0])} and {shown(right.filter(bad)[0])}.")


@kernel("hamming")
def _hamming(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    def count(left: pl.Series, right: pl.Series) -> pl.Series:
        left, right = with_nulls_of(left, right), with_nulls_of(right, left)
        lengths = left.str.len_chars()
        bad = (lengths != right.str.len_chars()) | (lengths == 0)
        _refuse(bad, "hamming takes texts of one length that are not empty", left, right)
        if lengths.sum() < max(left.str.len_bytes().sum(), right.str.len_bytes().sum()):
            return _scores("hamming", left, right)
        first, second = TextBytes.of(left), TextBytes.of(right)
        return with_nulls_of(pl.Series(first.count_true(first.data != second.data)), left)

    return in_batches([left, right], call.type, count)


@kernel("jaccard")
def _jaccard(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    """Of the sets of characters. A set of ASCII characters is 128 bits."""

    def by_bits(left: TextBytes, right: TextBytes) -> pl.Series:
        (a, b), (c, d) = _character_sets(left), _character_sets(right)
        shared = np.bitwise_count(a & c) + np.bitwise_count(b & d)
        return pl.Series(shared / np.maximum(np.bitwise_count(a | c) + np.bitwise_count(b | d), 1))

    def by_lists(left: pl.Series, right: pl.Series) -> pl.Series:
        a, b = pl.col("a").str.split(""), pl.col("b").str.split("")
        return now(
            pl.DataFrame({"a": left, "b": right}),
            a.list.set_intersection(b).list.len() / a.list.set_union(b).list.len(),
        )

    def compare(left: pl.Series, right: pl.Series) -> pl.Series:
        left, right = with_nulls_of(left, right), with_nulls_of(right, left)
        _refuse((left == "") | (right == ""), "jaccard takes texts that are not empty", left, right)
        found = with_nulls_of(in_slices(by_bits, left, right), left).cast(dtype_of(call.type))
        return patched(found, is_beyond_ascii(left) | is_beyond_ascii(right), by_lists, left, right)

    return in_batches([left, right], call.type, compare)


def _character_sets(texts: TextBytes) -> list[Words]:
    """Two words for each text. NumPy shifts by 64 or more to 0, so each character sets a bit in one of them."""
    starts = texts.offsets[:-1]  # an empty text, which is NULL, gets any set
    data = np.append(texts.data, np.uint8(128))
    return [np.bitwise_or.reduceat(np.left_shift(np.uint64(1), bits), starts) for bits in (data, data - np.uint8(64))]
