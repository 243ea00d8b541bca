"""Takes a series of maps apart into its keys and values, and puts maps together with their keys checked."""

import polars as pl

from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.list_items import items_of, lists_of, owners
from sqlmr.runtime.kernels.ordering import equality_key
from sqlmr.runtime.kernels.registry import now, shown
from sqlmr.runtime.kernels.to_text import to_text


def keys_and_values(maps: pl.Series) -> tuple[pl.Series, pl.Series]:
    keys, values = items_of(maps).struct.unnest()
    return keys, values


def maps_of(keys: pl.Series, values: pl.Series, lengths: pl.Series) -> pl.Series:
    """Consecutive entries as maps of the given lengths. A NULL length gives a NULL map."""
    return lists_of(pl.DataFrame({"f0": keys, "f1": values}).to_struct(), lengths)


def owned_keys(maps: pl.Series, keys: pl.Series, kind: Type) -> pl.DataFrame:
    """For each entry, the row of its map and a key that Polars compares as SQL does."""
    return pl.DataFrame({"owner": owners(maps), "key": now(keys, equality_key(pl.col("x"), kind.children[0]))})


def with_valid_keys(maps: pl.Series, kind: Type, *, strict: bool) -> pl.Series:
    """A map with a NULL key or a repeated one is an error if `strict`, and else becomes NULL."""
    keys, _ = keys_and_values(maps)
    if strict and keys.has_nulls():
        raise DataError("The key of a map cannot be NULL.")
    entries = owned_keys(maps, keys, kind)
    if not keys.has_nulls() and entries.hash_rows().n_unique() == entries.height:
        return maps
    is_bad = entries.is_duplicated() | keys.is_null()
    if strict and is_bad.any():
        culprit = now(keys.filter(is_bad).head(1), to_text(pl.col("x"), kind.children[0]))[0]
        raise DataError(f"The keys of a map must be unique, but {shown(culprit)} is repeated.")
    rows = pl.int_range(len(maps), eager=True)
    return maps.gather(rows.scatter(entries["owner"].filter(is_bad), None))
