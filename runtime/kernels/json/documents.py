"""Checks columns of texts, and takes those that share a layout apart into a column for each key.

That is several times as fast as a table of children, which serves all other documents.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from sqlmr.runtime.kernels.json import syntax
from sqlmr.runtime.kernels.json.layouts import Layout, layout_of
from sqlmr.runtime.kernels.json.punctuation import Bytes, spans
from sqlmr.runtime.kernels.json.search import Searcher
from sqlmr.runtime.kernels.json.shapes import Kinds
from sqlmr.runtime.kernels.json.spelling import minified, only, quote
from sqlmr.runtime.kernels.registry import patched


class Documents(NamedTuple):
    """Valid `texts` without whitespace around them. If there is a `layout`, all of them fit it."""

    texts: pl.Series
    layout: Layout | None = None

    def canonical(self) -> Documents:
        texts, layout = self
        if layout and layout.is_canonical:
            return self
        if layout:
            is_ascii = layout.is_ascii and not layout.escapes
            layout = replace(layout, colon=":", comma=",", is_ascii=is_ascii, is_canonical=True)
        return Documents(minified(texts), layout)

    def may_have(self, kinds: Kinds) -> bool:
        return not self.layout or bool(self.layout.shape.kinds & kinds)

    def members(self) -> dict[str, Documents] | None:
        """The values under each key, in the keys' order. None unless all are objects whose keys a search can find."""
        texts, layout = self
        if not (layout and layout.comma and layout.shape.order and layout.shape.kinds == Kinds.OBJECT):
            return None
        searches = {key: search for key in layout.shape.order if (search := layout.search_for((key,)))}
        if len(searches) < len(layout.shape.order):
            return None
        searcher, members = Searcher(texts, layout), {}
        stops = searcher.ends - 1
        for key, search in reversed(searches.items()):  # a value ends where the next member begins
            starts = searcher.starts(search)
            is_there = starts < searcher.ends
            members[key] = Documents(searcher.between(starts, stops, is_there, copy=False), layout.of_member(key))
            stops = np.where(is_there, starts - len(search.needle) - len(layout.comma), stops)
        return dict(reversed(members.items()))

    def flat_items(self) -> FlatItems | None:
        """None unless all are arrays whose items a plain search for the separator tells apart."""
        texts, layout = self
        if not (layout and layout.comma and layout.shape.items and layout.shape.holds_only(Kinds.ARRAY)):
            return None
        kinds = layout.shape.items.kinds
        has_strings = kinds == Kinds.STRING and not layout.escapes
        if not has_strings and kinds & (Kinds.STRING | Kinds.ARRAY | Kinds.OBJECT):
            return None
        mark, source = '"' if has_strings else "", Bytes.of(texts)
        is_filled = ((texts != "null") & (texts != "[]")).fill_null(False)
        margins = is_filled.to_numpy() * (1 + len(mark))
        insides = spans(source.codes, source.offsets[:-1] + margins, source.offsets[1:] - margins)
        return FlatItems(only(insides, is_filled), mark + layout.comma + mark, mark)


class FlatItems(NamedTuple):
    """The `insides` of arrays, or NULL if they have no item. Each item's `quote`, if any, counts as a `separator`."""

    insides: pl.Series
    separator: str
    quote: str


def is_valid(texts: pl.Series) -> pl.Series:
    if len(texts) < syntax.MANY_ROWS:
        return syntax.is_valid(texts)
    _, fits = layout_of(texts)
    return only(patched(fits, ~fits, syntax.is_valid, texts), texts.is_not_null())


def on_checked(compute: Callable[..., list[pl.Series]], *columns: pl.Series) -> list[pl.Series]:
    """Computes columns from the `Documents` of others: from most rows with layouts, if they are found."""
    if len(columns[0]) < syntax.MANY_ROWS:
        return compute(*[Documents(syntax.checked(texts)) for texts in columns])
    layouts, masks = zip(*map(layout_of, columns), strict=True)
    fits = functools.reduce(operator.and_, masks)
    if fits.all():
        return compute(*map(Documents, columns, layouts))
    others = compute(*[Documents(syntax.checked(texts.filter(~fits))) for texts in columns])
    if not fits.any():
        return others
    usual = compute(*[Documents(texts.filter(fits), layout) for texts, layout in zip(columns, layouts, strict=True)])
    sources = np.argsort(np.concatenate([fits.arg_true().to_numpy(), (~fits).arg_true().to_numpy()]), kind="stable")
    return [pl.concat(pair).gather(sources) for pair in zip(usual, others, strict=True)]


def on_canonical(compute: Callable[..., pl.Series], *columns: pl.Series) -> pl.Series:
    """Likewise one column, from canonical documents. In those, equal keys have equal labels."""
    return on_checked(lambda *checked: [compute(*map(Documents.canonical, checked))], *columns)[0]


def checked(texts: pl.Series) -> pl.Series:
    """The texts without the whitespace around them, or an error if one is not JSON."""
    return on_checked(lambda documents: [documents.texts], texts)[0]


def canonical(texts: pl.Series) -> pl.Series:
    return on_canonical(operator.attrgetter("texts"), texts)


class Spacing(NamedTuple):
    """What stands before an object's first member, after each key, between members, and after the last."""

    opening: str = "{"
    colon: str = ":"
    comma: str = ","
    closing: str = "}"


_TIGHT = Spacing()


def objects_of(members: Iterable[tuple[str, pl.Series]], wanted: pl.Series, spacing: Spacing = _TIGHT) -> pl.Series:
    """In the `wanted` rows, an object of the members that are not NULL there. Elsewhere NULL."""
    present = [(quote(key) + spacing.colon, own) for key, own in members if own.null_count() < len(own)]
    if not present:
        return only(pl.repeat("{}", len(wanted), eager=True), wanted)
    if any((own.is_null() & wanted).any() for _, own in present):
        labelled = [pl.concat_str(pl.lit(label), own) for label, own in present]
        parts = [pl.lit(spacing.opening), pl.concat_str(labelled, separator=spacing.comma, ignore_nulls=True)]
    else:
        leads = [spacing.opening, *[spacing.comma] * (len(present) - 1)]
        parts = [
            pl.lit(part) for lead, (label, own) in zip(leads, present, strict=True) for part in (lead + label, own)
        ]
    objects = pl.select(pl.concat_str(*parts, pl.lit(spacing.closing))).to_series()
    return objects if objects.is_not_null().equals(wanted) else only(objects, wanted)
