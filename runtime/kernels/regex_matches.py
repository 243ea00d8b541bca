"""Every match of a regular expression in each text, for the expressions where Polars' own functions do not serve.

Polars skips an empty match that directly follows another match, and DuckDB does not. Nor does Polars give the groups
of any match but the first. Both are found by matching again, in a window of the match and a character on each side.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from sqlmr.compiler.functions.regexes import Regex, parse
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.list_items import items_of, lengths_of, lists_of, owners, places_by_length
from sqlmr.runtime.kernels.registry import now, with_nulls_of

_ROW, _START, _END, _MATCH = map(pl.col, ("row", "start", "end", "match"))
# Noncharacters, which Unicode sets aside for a program's own use.
_MARKS = [chr(code) for code in range(0xFDD0, 0xFDF0)]


def _found_by_polars(texts: pl.Series, regex: Regex) -> pl.DataFrame:
    """Each match is put between marks. Cut at those, a text is a gap, a match, a gap and so on."""
    mark = next((each for each in _MARKS if not texts.str.contains(each, literal=True).any()), None)
    if mark is None:
        raise DataError("Cannot search texts that hold all the noncharacters from U+FDD0 to U+FDEF.")
    pieces = texts.str.replace_all(regex.text, f"{mark}${{0}}{mark}").str.split(mark)
    places, items = places_by_length(lengths_of(pieces)), items_of(pieces)
    sizes = items.str.len_chars().to_numpy().astype(np.int64)
    starts = sizes.cumsum() - sizes
    starts -= starts.take(np.arange(len(starts)) - places)
    found = pl.DataFrame({"row": owners(pieces), "start": starts, "end": starts + sizes, "match": items})
    return found.filter(places % 2 == 1)


def _in_window(
    texts: pl.Series, found: pl.DataFrame, regex: Regex, search: Callable[[pl.Series, str], pl.Series]
) -> pl.Series:
    """For each row of `found`, a search with the expression pinned to just that part of its text."""
    if not regex.has_assertions:
        return search(found["match"], rf"\A{regex.text}\z")
    text, before, after = pl.col("text"), pl.col("before"), pl.col("after")
    rows = found.with_row_index("place").with_columns(text=texts.gather(found["row"]))
    rows = rows.with_columns(before=_START.clip(0, 1), after=(text.str.len_chars() - _END).clip(0, 1))
    rows = rows.with_columns(window=text.str.slice(_START - before, _END - _START + before + after))
    results = [
        part.select("place", result=search(part["window"], rf"\A(?s:.){{{ahead}}}{regex.text}(?s:.){{{behind}}}\z"))
        for ahead in (0, 1)
        for behind in (0, 1)
        for part in [rows.filter(before == ahead, after == behind)]
    ]
    return pl.concat(results).sort("place")["result"]


def all_matches(texts: pl.Series, regex: Regex) -> pl.DataFrame:
    """A row for each match, in order: the `row` of its text, its `start` and `end` in characters, and the `match`."""
    found = _found_by_polars(texts, regex)
    if not regex.may_be_empty:
        return found
    is_followed = (_ROW.shift(-1) == _ROW) & (_START.shift(-1) == _END)
    skipped = found.filter(_END > _START, is_followed.ne_missing(True)).with_columns(start=_END, match=pl.lit(""))
    skipped = skipped.filter(_in_window(texts, skipped, regex, lambda windows, pinned: windows.str.contains(pinned)))
    return pl.concat([found, skipped]).sort("row", "start")


def _by_text(texts: pl.Series, rows: pl.Series, items: pl.Series) -> pl.Series:
    return lists_of(items, with_nulls_of(pl.Series(np.bincount(rows.to_numpy(), minlength=len(texts))), texts))


def extract_all(texts: pl.Series, regex: Regex, extract: Callable[[pl.Series, str], pl.Series] | None) -> pl.Series:
    """For each text a list of its matches, or of what `extract` takes from each, given an expression for just that."""
    if regex.may_be_empty or (extract and regex.has_assertions):
        found = all_matches(texts, regex)
        return _by_text(texts, found["row"], _in_window(texts, found, regex, extract) if extract else found["match"])
    lists = texts.str.extract_all(regex.text)
    return lists_of(extract(items_of(lists), rf"\A{regex.text}\z"), lists.list.len()) if extract else lists


def split(texts: pl.Series, regex: Regex) -> pl.Series:
    """At an empty match, DuckDB also makes the character after it a piece of its own."""
    if not regex.may_be_empty:
        return now(texts, pl.col("x").str.split(regex.text, literal=False))
    if regex == parse(""):
        return texts.str.split("")
    sizes, size, is_empty = texts.str.len_chars().cast(pl.Int64), pl.col("size"), _START == _END
    found = all_matches(texts, regex)
    found = found.with_columns(size=sizes.gather(found["row"]))
    found = found.with_columns(steps=is_empty & (size > _END)).with_columns(resumes=_END + pl.col("steps"))
    found = found.with_columns(cursor=pl.when(_ROW.shift() == _ROW).then(pl.col("resumes").shift()).otherwise(0))
    gaps = found.filter(~is_empty | (pl.col("cursor") < _START)).select("row", start="cursor", end=_START)
    characters = found.filter("steps").select("row", "start", end="resumes")
    last_cuts = np.zeros(len(texts), np.int64)
    last_cuts[found["row"].to_numpy()] = found["resumes"].to_numpy()
    ended = found.filter("steps", pl.col("resumes") == size)["row"]
    rests = pl.DataFrame({"row": np.arange(len(texts)), "start": last_cuts, "end": sizes}).drop_nulls()
    pieces = pl.concat([gaps, characters, rests.filter(~_ROW.is_in(ended.implode()))]).sort("row", "start", "end")
    items = texts.gather(pieces["row"]).str.slice(pieces["start"], pieces["end"] - pieces["start"])
    return _by_text(texts, pieces["row"], items)
