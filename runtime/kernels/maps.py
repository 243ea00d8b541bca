"""Maps: their text, their outside forms and the kernels of their functions."""

from typing import Any

import polars as pl

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels import export
from sqlmr.runtime.kernels.forms import FORMS, Form
from sqlmr.runtime.kernels.list_items import items_of, owners
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.map_entries import keys_and_values, maps_of, owned_keys, with_valid_keys
from sqlmr.runtime.kernels.nested_casts import nested_from_text
from sqlmr.runtime.kernels.on_demand import pa
from sqlmr.runtime.kernels.ordering import equality_key
from sqlmr.runtime.kernels.registry import constant_at, in_batches, kernel, now
from sqlmr.runtime.kernels.to_text import item_text

_KEY, _VALUE = pl.element().struct.field("f0"), pl.element().struct.field("f1")


def _to_text(value: pl.Expr, kind: Type) -> pl.Expr:
    entries = value.list.eval(item_text(_KEY, kind.children[0]) + "=" + item_text(_VALUE, kind.children[1]))
    return pl.concat_str(pl.lit("{"), entries.list.join(", "), pl.lit("}"))


def _to_python(entries: Any, kind: Type) -> Any:
    """A dict. Nested keys cannot be a dict's, so such a map is a list of keys and a list of values."""
    keys = [export.python_form(entry["f0"], kind.children[0]) for entry in entries]
    values = [export.python_form(entry["f1"], kind.children[1]) for entry in entries]
    return {"key": keys, "value": values} if kind.children[0].children else dict(zip(keys, values, strict=True))


def _to_arrow(array: Any, kind: Type) -> Any:
    keys, values = map(export.arrow_form, (array.keys, array.items), kind.children)
    return pa.MapArray.from_arrays(pa.array(array.offsets.to_numpy()), keys, values, mask=array.is_null())


FORMS["MAP"] = Form(
    _to_text,
    nested_from_text,
    _to_python,
    lambda value, kind: export.polars_form(value, kind.physical).list.to_map(),
    _to_arrow,
)


@kernel("retype", inline=True)
def _retype(call: Call, value: pl.Expr) -> pl.Expr:
    return value


@kernel("map")
def _map(call: Call, keys: pl.Expr, values: pl.Expr) -> pl.Expr:
    constants = constant_at(call, 0)
    # Keys that are the same in every row are checked once.
    is_checked = bool(constants) and _are_valid(series_of([constants], call.args[0].type), call.type)

    def pair(keys: pl.Series, values: pl.Series) -> pl.Series:
        if keys.has_nulls() or values.has_nulls():
            present = pl.select(pl.when(keys.is_not_null() & values.is_not_null()).then(pl.int_range(len(keys))))
            keys, values = keys.gather(present.to_series()), values.gather(present.to_series())
        if (differ := keys.list.len() != values.list.len()).any():
            counts = [each.list.len().filter(differ)[0] for each in (keys, values)]
            raise DataError("A map needs a value for each key, but the lists' lengths are {} and {}.".format(*counts))
        maps = maps_of(items_of(keys), items_of(values), keys.list.len())
        return maps if is_checked else with_valid_keys(maps, call.type, strict=True)

    return in_batches([keys, values], call.type, pair)


def _are_valid(keys: pl.Series, kind: Type) -> bool:
    maps = maps_of(items_of(keys), items_of(keys), keys.list.len())
    return not with_valid_keys(maps, kind, strict=False).has_nulls()


@kernel("map_from_entries", inline=True)
def _from_entries(call: Call, entries: pl.Expr) -> pl.Expr:
    return in_batches([entries], call.type, lambda maps: with_valid_keys(maps, call.type, strict=True))


@kernel("map_keys", "map_values", inline=True)
def _side(call: Call, maps: pl.Expr) -> pl.Expr:
    return maps.list.eval(_KEY if call.name == "map_keys" else _VALUE)


@kernel("map_value")
def _value(call: Call, maps: pl.Expr, key: pl.Expr) -> pl.Expr:
    def comparable(keys: pl.Series) -> pl.Series:
        return now(keys, equality_key(pl.col("x"), call.args[1].type))

    def find(maps: pl.Series, sought: pl.Series) -> pl.Series:
        (keys, values), rows = keys_and_values(maps), owners(maps)
        wanted = comparable(sought)
        if len(sought) > 1 or wanted.dtype.is_nested():  # Polars cannot compare a single struct with many
            wanted = wanted.gather(rows if len(sought) > 1 else rows * 0)
        found = (comparable(keys) == wanted).arg_true().reverse()  # a file may repeat a key, and the first counts
        return values.gather(found.clear(len(maps)).scatter(rows.gather(found), found))

    def find_in_constant(sought: pl.Series) -> pl.Series:
        keys, values = keys_and_values(series_of([constant_at(call, 0)], call.args[0].type))
        places = comparable(keys).to_frame("key").with_row_index()
        found = comparable(sought).to_frame("key").join(places, on="key", how="left", maintain_order="left")
        return values.gather(found["index"])

    if (constant := constant_at(call, 1)) is not None:
        return in_batches([maps], call.type, lambda maps: find(maps, series_of([constant], call.args[1].type)))
    if constant_at(call, 0) and call.args[1].columns:
        return in_batches([key], call.type, find_in_constant)
    return in_batches([maps, key], call.type, find)


@kernel("map_concat")
def _concat(call: Call, *maps: pl.Expr) -> pl.Expr:
    """A key keeps its first place, and takes its last value."""

    def merge(maps: pl.Series) -> pl.Series:
        keys, values = keys_and_values(maps)
        entries = owned_keys(maps, keys, call.type).with_row_index()
        kept = entries.group_by("owner", "key", maintain_order=True).agg(pl.col("index").last())
        counts = kept["owner"].rle().struct.unnest()
        lengths = (maps.list.len() * 0).scatter(counts["value"], counts["len"])
        return maps_of(keys.gather(kept["index"]), values.gather(kept["index"]), lengths)

    joined = pl.list(*maps).list.eval(pl.element().explode(empty_as_null=False, keep_nulls=False))
    return in_batches([pl.when(pl.any_horizontal(each.is_not_null() for each in maps)).then(joined)], call.type, merge)
