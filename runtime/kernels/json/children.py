"""Takes one level of a column of valid JSON apart, and puts it together again.

The children are a table in the documents' order. `owner` is the row of the array or object, `place` counts its children
from 0, `label` is a member's key as it is written (NULL for an item), and `value` is the child's text.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from sqlmr.errors import DataError
from sqlmr.runtime.kernels.json.punctuation import Bytes, outermost_marks, trimmed_spans
from sqlmr.runtime.kernels.list_items import Integers, lists_of, running_total

OWNER, PLACE, LABEL, VALUE = pl.col("owner"), pl.col("place"), pl.col("label"), pl.col("value")


def children_of(values: pl.Series) -> pl.DataFrame:
    """A scalar and NULL have none."""
    source = Bytes.of(values)
    offsets, codes, changes = outermost_marks(source.codes)
    is_colon = codes == ord(":")
    before = np.flatnonzero((changes[:-1] >= 0) & ~is_colon[1:])  # the marks that a value may follow
    texts = trimmed_spans(source.codes, offsets.take(before) + 1, offsets.take(before + 1))
    if (is_empty := texts == "").any():  # in an empty container, or after a last comma
        texts, before = texts.filter(~is_empty), before[~is_empty.to_numpy()]

    is_member = is_colon.take(before)
    labels = pl.Series(dtype=pl.String).clear(len(texts))
    if is_member.any():
        starts = offsets.take(before - is_member) + 1
        labels = trimmed_spans(source.codes, starts, np.where(is_member, offsets.take(before), starts))
        labels = labels if is_member.all() else labels.zip_with(pl.Series(is_member), labels.clear(1))

    containers = np.searchsorted(source.offsets, offsets[changes > 0], side="right") - 1
    owners = containers.take(np.cumsum(changes > 0).take(before) - 1)
    places = np.arange(len(owners)) - running_total(np.bincount(owners)).take(owners)
    return pl.DataFrame({"owner": owners, "place": places, "label": labels, "value": texts})


def counts(children: pl.DataFrame, rows: int) -> Integers:
    """How many children each row has."""
    return np.bincount(children["owner"].to_numpy(), minlength=rows)


def as_lists(children: pl.DataFrame, items: pl.Series, values: pl.Series) -> pl.Series:
    """A list for each of the values, of the `items` that go with its children; NULL for NULL."""
    lengths = pl.Series(counts(children, len(values)))
    return lists_of(items, lengths.zip_with(values.is_not_null(), lengths.clear(1)))


def first_values(children: pl.DataFrame, rows: int) -> pl.Series:
    """Each row's first child; NULL if it has none."""
    lengths = counts(children, rows)
    firsts = pl.Series(running_total(lengths)[:-1])
    return children["value"].gather(firsts.zip_with(pl.Series(lengths > 0), firsts.clear(1)))


def slots(first: pl.DataFrame, second: pl.DataFrame) -> tuple[Integers, Integers]:
    """For the children of two columns, numbers that are equal where the owners and the labels are."""
    labels = pl.concat([first["label"], second["label"]]).fill_null("")
    distinct = labels.unique()
    owners = np.concatenate([first["owner"].to_numpy(), second["owner"].to_numpy()])
    numbers = owners * len(distinct) + labels.cast(pl.Enum(distinct)).to_physical().to_numpy()
    return numbers[: len(first)], numbers[len(first) :]


def is_object(values: pl.Series) -> pl.Series:
    return values.str.starts_with("{").fill_null(False)


def is_array(values: pl.Series) -> pl.Series:
    return values.str.starts_with("[").fill_null(False)


def assembled(values: pl.Series, children: pl.DataFrame) -> pl.Series:
    """The values, with these children in their arrays and objects."""
    parts = children.select(pl.concat_str(LABEL, VALUE, separator=":", ignore_nulls=True)).to_series()
    frame = pl.DataFrame({"value": values, "inside": as_lists(children, parts, values).list.join(",")})

    def between(opening: str, closing: str) -> pl.Expr:
        return pl.concat_str(pl.lit(opening), "inside", pl.lit(closing))

    containers = pl.when(is_object(values)).then(between("{", "}")).when(is_array(values)).then(between("[", "]"))
    return frame.select(containers.otherwise(VALUE)).to_series()


def level_by_level(function: Callable[..., pl.Series]) -> Callable[..., pl.Series]:
    """Guards a function that recurses for each level of its documents."""

    def guarded(*columns: pl.Series) -> pl.Series:
        try:
            return function(*columns)
        except RecursionError:
            raise DataError("A JSON document is nested too deeply for this function.") from None

    return guarded
