"""Kernels that describe valid JSON: its type, keys, length and structure, what it contains, and its nodes as rows."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.functions.json import NODE
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.json.children import (
    LABEL,
    OWNER,
    PLACE,
    VALUE,
    as_lists,
    assembled,
    children_of,
    counts,
    is_array,
    is_object,
    level_by_level,
    slots,
)
from sqlmr.runtime.kernels.json.documents import Documents, objects_of, on_canonical, on_checked
from sqlmr.runtime.kernels.json.lookup import Steps, chosen_by
from sqlmr.runtime.kernels.json.punctuation import Bytes, outermost_marks
from sqlmr.runtime.kernels.json.shapes import Kinds
from sqlmr.runtime.kernels.json.spelling import minified, only, quoted, unquoted
from sqlmr.runtime.kernels.json.syntax import KNOWN_STRING, KNOWN_UNQUOTED, SPACE
from sqlmr.runtime.kernels.list_items import items_of, lists_of, owners, running_total
from sqlmr.runtime.kernels.registry import in_batches, kernel, patched

_TYPES = ["NULL", "BOOLEAN", "VARCHAR", "ARRAY", "OBJECT", "UBIGINT", "BIGINT", "DOUBLE"]
# In canonical JSON: a scalar, with its key if it has one, or the key of a container.
_LEAF = f"{KNOWN_STRING}(?::(?:{KNOWN_STRING}|{KNOWN_UNQUOTED})?)?|{KNOWN_UNQUOTED}"
_BITS = {name: 1 << place for place, name in enumerate(_TYPES)}


def _type_number(value: pl.Expr) -> pl.Expr:
    """The place of a value's type in `_TYPES`. An integer that 64 bits cannot hold is a DOUBLE."""
    is_negative = value.str.starts_with("-")
    tests = {
        "VARCHAR": value.str.starts_with('"'),
        "ARRAY": value.str.starts_with("["),
        "OBJECT": value.str.starts_with("{"),
        "NULL": value == "null",
        "BOOLEAN": (value == "true") | (value == "false"),
        "UBIGINT": ~is_negative & value.cast(pl.UInt64, strict=False).is_not_null(),
        "BIGINT": value.cast(pl.Int64, strict=False).is_not_null(),
        "DOUBLE": value.is_not_null(),
    }
    return pl.coalesce(pl.when(test).then(pl.lit(_TYPES.index(name), pl.UInt8)) for name, test in tests.items())


def _types(values: pl.Series) -> pl.Series:
    return pl.Series(_TYPES).gather(values.to_frame("value").select(_type_number(VALUE)).to_series())


def _is_scalar(values: pl.Series) -> pl.Series:
    """Whether each is a string, a number or a truth value."""
    return ~is_array(values) & ~is_object(values) & (values != "null")


def _keys(documents: Documents) -> list[pl.Series]:
    values, shape = documents.texts, documents.layout and documents.layout.shape
    if shape and shape.order and shape.kinds == Kinds.OBJECT and len(shape.required) == len(shape.order):
        keys = pl.Series(shape.order).gather(np.tile(np.arange(len(shape.order), dtype=np.uint32), values.count()))
        return [lists_of(keys, only(pl.repeat(len(shape.order), len(values), eager=True), values.is_not_null()))]
    children = children_of(only(values, is_object(values)))
    return [as_lists(children, unquoted(children["label"]), values)]


def _array_lengths(documents: Documents) -> list[pl.Series]:
    values = documents.texts
    if flat := documents.flat_items():
        counts = flat.insides.str.count_matches(flat.separator, literal=True).cast(pl.UInt64) + 1
        return [only(counts.fill_null(0), values.is_not_null())]
    return [_item_counts(values)]


def _item_counts(values: pl.Series) -> pl.Series:
    """An item comes before each comma, and before the last bracket unless a comma or the first bracket does."""
    source = Bytes.of(only(values, is_array(values)))
    offsets, codes, _ = outermost_marks(source.codes)
    commas = np.diff(np.searchsorted(offsets[codes == ord(",")], source.offsets))
    has_last = is_array(values) & ~values.str.contains(rf"[\[,]{SPACE}\]$")
    return only(pl.Series(commas, dtype=pl.UInt64) + has_last.cast(pl.UInt64), values.is_not_null())


def _contains(haystacks: Documents, needles: Documents) -> pl.Series:
    """Searching the text settles most rows: it has the whole needle, or it lacks one of the needle's scalars."""
    texts, wanted = haystacks.texts, needles.texts
    # Such an object cannot start inside a string, where its first quote would end the string.
    is_found = wanted.str.contains(r'^\{"[^,:\]}]') & _has_part(texts, wanted)
    is_found = only(is_found, texts.is_not_null())
    return patched(is_found, ~is_found, _contains_if_scalars_do, texts, wanted)


def _has_part(texts: pl.Series, parts: pl.Series) -> pl.Series:
    return texts.str.contains(pl.lit(parts), literal=True)


def _contains_if_scalars_do(haystacks: pl.Series, needles: pl.Series) -> pl.Series:
    """The first scalar is tried by itself, since it is cheaper to find than all."""

    def with_all(own: pl.Series, wanted: pl.Series) -> pl.Series:
        leaves = wanted.str.extract_all(_LEAF)
        rows = owners(leaves)
        lacking = rows.filter(~_has_part(own.gather(rows), items_of(leaves)))
        has_all = pl.Series(np.bincount(lacking.to_numpy(), minlength=len(own)) == 0)
        return patched(has_all, has_all, _covered_anywhere, own, wanted)

    has_first = _has_part(haystacks, needles.str.extract(_LEAF, 0).fill_null(""))
    return patched(has_first, has_first, with_all, haystacks, needles)


def _covered_anywhere(haystacks: pl.Series, needles: pl.Series) -> pl.Series:
    """Goes down the levels of the documents in which nothing has covered the needle yet."""
    is_found = np.zeros(len(haystacks), bool)
    places = pl.DataFrame({"owner": np.arange(len(haystacks)), "value": haystacks})
    while len(places):
        is_found[places["owner"].filter(_covers(places["value"], needles.gather(places["owner"])))] = True
        is_open = pl.Series(~is_found.take(places["owner"].to_numpy()))
        places = places.filter(is_open & (is_array(places["value"]) | is_object(places["value"])))
        children = children_of(places["value"])
        places = children.select(places["owner"].gather(children["owner"]), VALUE)
    return pl.Series(is_found)


def _covers(values: pl.Series, needles: pl.Series) -> pl.Series:
    """Whether each value equals its needle, or is a container of its kind that covers each of the needle's children."""
    are_alike = (is_object(values) & is_object(needles)) | (is_array(values) & is_array(needles))
    are_equal = values == needles
    return patched(are_equal, are_alike & ~are_equal, _covers_children, values, needles)


def _covers_children(values: pl.Series, needles: pl.Series) -> pl.Series:
    wanted, offered = children_of(needles).with_row_index("number"), children_of(values)
    wanted_slots, offered_slots = slots(wanted, offered)
    offered = offered.select(value_offered=VALUE, slot=offered_slots)
    pairs = wanted.select("number", VALUE, slot=wanted_slots).join(offered, on="slot")
    met = pairs["number"].filter(_covers(pairs["value_offered"], pairs["value"]))
    unmet = wanted.filter(pl.Series(np.bincount(met.to_numpy(), minlength=len(wanted)) == 0))
    return pl.Series(counts(unmet, len(values)) == 0)


def _structures(documents: Documents) -> pl.Series:
    values = documents.texts
    if members := documents.members():
        return objects_of([(key, _structures(own)) for key, own in members.items()], values.is_not_null())
    if not documents.may_have(Kinds.ARRAY | Kinds.OBJECT):
        return quoted(_types(values))
    present = pl.DataFrame({"owner": np.arange(len(values)), "value": values}).drop_nulls()
    return only(_common_structures(present, len(values)), values.is_not_null())


def _structure_of(types: set[str]) -> str:
    """The structure of values of these types. That of arrays or objects has no children yet."""
    types = types - {"NULL"} or {"NULL"}
    if len(types) > 1 and types <= {"UBIGINT", "BIGINT", "DOUBLE"}:
        return '"DOUBLE"' if "DOUBLE" in types else '"HUGEINT"'
    [name] = types if len(types) == 1 else ["JSON"]
    return {"ARRAY": "[]", "OBJECT": "{}"}.get(name, f'"{name}"')


_STRUCTURES = [_structure_of({name for name, bit in _BITS.items() if bit & bits}) for bits in range(1 << len(_TYPES))]


def _common_structures(values: pl.DataFrame, groups: int) -> pl.Series:
    """For each of so many owners, the structure that covers all its values."""
    rows, bits = values["owner"].to_numpy(), np.zeros(groups, np.uint8)
    np.bitwise_or.at(bits, rows, np.uint8(1) << values.select(_type_number(VALUE)).to_series().to_numpy())
    structures = pl.Series(_STRUCTURES).gather(bits)
    containers = values.filter((is_array(structures) | is_object(structures)).gather(rows))
    if not len(containers):
        return structures
    children = children_of(containers["value"])
    children = children.with_columns(containers["owner"].gather(children["owner"]))
    places = children.group_by(OWNER, LABEL, maintain_order=True).agg(VALUE).sort(OWNER, maintain_order=True)
    inner = places.select(owner=pl.int_range(pl.len()), value=VALUE).explode("value", empty_as_null=False)
    filled = assembled(structures, places.with_columns(value=_common_structures(inner, len(places))))
    return filled.replace({"{}": '"JSON"', "[]": '["NULL"]'})


_BATCH_FUNCTIONS: dict[str, Callable[..., pl.Series]] = {
    "json_type": _types,
    "json_scalar": lambda values: minified(only(values, _is_scalar(values))),
    "json_keys": lambda texts: on_checked(_keys, texts)[0],
    "json_array_length": lambda texts: on_checked(_array_lengths, texts)[0],
    "json_contains": partial(on_canonical, _contains),
    "json_structure": partial(on_canonical, _structures),
    "json_built_structure": lambda built: _structures(Documents(built)),  # which needs no check
}


@kernel(*_BATCH_FUNCTIONS)
def _inspect(call: Call, *values: pl.Expr) -> pl.Expr:
    return in_batches(values, call.type, level_by_level(_BATCH_FUNCTIONS[call.name]))


@kernel("json_each", "json_tree")
def _nodes(call: Call, documents: pl.Expr, paths: pl.Expr) -> pl.Expr:
    """A node's `id` counts the keys and values that come before it in its document."""

    def lists(values: pl.Series, own_paths: pl.Series) -> pl.Series:
        levels = [roots := _roots(values, own_paths)]
        if call.name == "json_each":
            scalars = roots.filter(~is_array(roots["value"]) & ~is_object(roots["value"]))
            levels = [scalars, _child_nodes(roots, children_of(roots["value"])).with_columns(parent=_NO_PARENT)]
        else:
            while len(children := children_of(levels[-1]["value"])):
                levels.append(_child_nodes(levels[-1], children))
        nodes = pl.concat(levels).sort(OWNER, "id")
        nodes = nodes.with_columns(type=_types(nodes["value"]), atom=only(nodes["value"], _is_scalar(nodes["value"])))
        structs = nodes.select(pl.col(name).alias(f"f{place}") for place, name in enumerate(NODE.names)).to_struct()
        return as_lists(nodes, structs, values)

    return in_batches([documents, paths], call.type, lists)


_NO_KEY, _NO_PARENT = pl.lit(None, pl.String), pl.lit(None, pl.UInt64)


def _roots(values: pl.Series, paths: pl.Series) -> pl.DataFrame:
    """The node at each document's path."""
    if paths.str.starts_with("/").any():
        raise DataError("The path of json_each and json_tree can be no JSON Pointer.")
    steps = Steps.of(paths)
    spelt = paths.zip_with(paths.str.starts_with("$"), '$."' + paths + '"').replace('$.""', "$")
    nodes = pl.DataFrame({"owner": np.arange(len(values)), "value": values, "path": spelt}).drop_nulls()
    nodes = nodes.with_columns(id=pl.lit(0, pl.UInt64))
    for depth in range(steps.most):
        goes_on = (steps.lengths > depth).gather(nodes["owner"])
        parents = nodes.filter(goes_on)
        children = children_of(parents["value"])
        is_chosen = chosen_by(children, *[own.gather(parents["owner"]) for own in steps.at(depth)])
        chosen = children.with_columns(id=_ids(parents, children)).filter(is_chosen).filter(OWNER.is_first_distinct())
        nodes = pl.concat([nodes.filter(~goes_on), parents[chosen["owner"]].with_columns(*chosen["value", "id"])])
    return nodes.select(OWNER, VALUE, "id", "path", key=_NO_KEY, parent=_NO_PARENT, fullkey="path")


def _ids(parents: pl.DataFrame, children: pl.DataFrame) -> pl.Series:
    values, token = children["value"], rf"{KNOWN_STRING}|{KNOWN_UNQUOTED}|[\[{{]"
    sizes = only(values, is_array(values) | is_object(values)).str.count_matches(token).fill_null(1).to_numpy()
    is_member = children["label"].is_not_null().to_numpy()
    before = running_total(sizes + is_member)[:-1]
    in_parent = before - before.take(np.arange(len(children)) - children["place"].to_numpy())
    return parents["id"].gather(children["owner"]) + pl.Series(in_parent + is_member + 1, dtype=pl.UInt64)


def _child_nodes(parents: pl.DataFrame, children: pl.DataFrame) -> pl.DataFrame:
    own, keys = parents[children["owner"]], unquoted(children["label"])
    key, path, index = pl.col("key"), pl.col("path"), PLACE.cast(pl.String)
    step = (
        pl.when(key.is_null())
        .then("[" + index + "]")
        .when(key.str.contains("^[A-Za-z][A-Za-z0-9_]*$"))
        .then("." + key)
        .otherwise('."' + key.str.replace_many({'"': '\\"', "\\": "\\\\"}) + '"')
    )
    nodes = children.with_columns(own["owner"], id=_ids(parents, children), path=own["fullkey"], key=keys)
    return nodes.select(OWNER, VALUE, "id", path, key.fill_null(index), parent=own["id"], fullkey=path + step)
