"""Kernels that give a changed document. They take canonical JSON, in which equal keys have equal labels."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.functions.json_paths import END
from sqlmr.runtime.kernels.json.children import (
    LABEL,
    OWNER,
    VALUE,
    assembled,
    children_of,
    counts,
    first_values,
    is_array,
    is_object,
    level_by_level,
    slots,
)
from sqlmr.runtime.kernels.json.lookup import Steps, chosen_by
from sqlmr.runtime.kernels.json.punctuation import Bytes, all_marks
from sqlmr.runtime.kernels.json.spelling import only, quoted, unquoted
from sqlmr.runtime.kernels.list_items import Integers, running_total
from sqlmr.runtime.kernels.registry import in_batches, kernel, patched

_INDENT = 4
_OTHER = pl.col("other")


def _without_nulls(values: pl.Series) -> pl.Series:
    def stripped(containers: pl.Series) -> pl.Series:
        children = children_of(containers).filter(LABEL.is_null() | (VALUE != "null"))
        return assembled(containers, children.with_columns(value=_without_nulls(children["value"])))

    return patched(values, values.str.contains('":null', literal=True), stripped, values)


def _normalized(values: pl.Series) -> pl.Series:
    """With the members of each object in the order of their keys."""

    def ordered(containers: pl.Series) -> pl.Series:
        children = children_of(containers)
        keys = unquoted(children["label"]).fill_null("")
        ranks = keys.cast(pl.Enum(distinct := keys.unique().sort())).to_physical().to_numpy()
        children = children[np.argsort(children["owner"].to_numpy() * len(distinct) + ranks, kind="stable")]
        return assembled(containers, children.with_columns(value=_normalized(children["value"])))

    return patched(values, values.str.contains('{"', literal=True), ordered, values)


def _pretty(values: pl.Series) -> pl.Series:
    """Spaces go after each colon. A line end and spaces go after each comma, and inside brackets that are not empty."""
    source = Bytes.of(values)
    offsets, codes, changes = all_marks(source.codes)
    depths = np.cumsum(changes, dtype=np.int64)
    opens_empty = np.append((changes[:-1] > 0) & (changes[1:] < 0) & (np.diff(offsets) == 1), False)[: len(offsets)]
    breaks = (codes != ord(":")) & ~opens_empty & ~np.roll(opens_empty, 1)
    widths = np.where(breaks, 1 + _INDENT * depths, codes == ord(":"))
    places, added = offsets + (changes >= 0), running_total(widths)

    runs = np.empty(2 * len(places) + 1, np.int64)  # the lengths of the old text and the new spaces, in turn
    runs[0::2], runs[1::2] = np.diff(places, prepend=0, append=len(source.codes)), widths
    result = np.full(len(source.codes) + added[-1], ord(" "), np.uint8)
    result[np.repeat(np.arange(len(runs)) % 2 == 0, runs)] = source.codes
    result[(places + added[:-1])[breaks]] = ord("\n")
    starts = source.offsets + added.take(np.searchsorted(offsets, source.offsets))
    return only(Bytes(result, starts).texts(), values.is_not_null())


def _paired(first: pl.Series, second: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The members of both sides' objects, each with the `other` side's value under its key."""

    def with_others(own: pl.DataFrame, wanted: Integers, others: pl.DataFrame, offered: Integers) -> pl.DataFrame:
        order = np.append(np.argsort(offered, kind="stable"), len(offered))
        places = order.take(np.searchsorted(offered.take(order[:-1]), wanted))
        is_found = np.append(offered, -1).take(places) == wanted
        return own.with_columns(other=others["value"].gather(only(pl.Series(places), pl.Series(is_found))))

    left, right = children_of(first), children_of(second)
    left_slots, right_slots = slots(left, right)
    return with_others(left, left_slots, right, right_slots), with_others(right, right_slots, left, left_slots)


def _joined(objects: pl.Series, *parts: pl.DataFrame) -> pl.Series:
    """The objects, with the members of each part in turn."""
    members = pl.concat([part.select(OWNER, LABEL, VALUE) for part in parts], rechunk=True)
    return assembled(objects, members[np.argsort(members["owner"].to_numpy(), kind="stable")])


def _where_both_are_objects(
    combine: Callable[[pl.Series, pl.Series], pl.Series], first: pl.Series, second: pl.Series
) -> pl.Series:
    """Elsewhere the second."""
    return patched(second, is_object(first) & is_object(second), combine, first, second)


def _patch_objects(originals: pl.Series, patches: pl.Series) -> pl.Series:
    """RFC 7396: a null removes a member."""
    kept, changed = _paired(originals, patches)
    changed = changed.filter(VALUE != "null")
    targets = changed["other"].zip_with(is_object(changed["other"]), pl.Series(["{}"]))
    changed = changed.with_columns(value=_where_both_are_objects(_patch_objects, targets, changed["value"]))
    return _joined(patches, kept.filter(_OTHER.is_null()), changed)


def _merge_objects(originals: pl.Series, patches: pl.Series) -> pl.Series:
    """A null leaves a member as it is."""
    kept, changed = _paired(originals, patches)
    changed = changed.filter(VALUE != "null")
    changed = changed.with_columns(value=_where_both_are_objects(_merge_objects, changed["other"], changed["value"]))
    return _joined(patches, kept.filter(_OTHER.fill_null("null") == "null"), changed)


def _deep_merge(originals: pl.Series, patches: pl.Series) -> pl.Series:
    merged = _where_both_are_objects(_merge_objects, originals, patches)
    return originals.zip_with((patches == "null") & originals.is_not_null(), merged)


def _diff_objects(originals: pl.Series, targets: pl.Series) -> pl.Series:
    """The patch that makes each target from its original."""
    removed, changed = _paired(originals, targets)
    changed = changed.filter(_OTHER.ne_missing(VALUE))
    changed = changed.filter(_normalized(changed["other"]).ne_missing(_normalized(changed["value"])))
    changed = changed.with_columns(value=_where_both_are_objects(_diff_objects, changed["other"], changed["value"]))
    return _joined(targets, removed.filter(_OTHER.is_null()).with_columns(value=pl.lit("null")), changed)


_BATCH_FUNCTIONS: dict[str, Callable[..., pl.Series]] = {
    "json_strip_nulls": _without_nulls,
    "json_normalize": _normalized,
    "json_pretty": _pretty,
    "json_merge_patch": partial(_where_both_are_objects, _patch_objects),
    "json_deep_merge": _deep_merge,
    "json_merge_patch_diff": partial(_where_both_are_objects, _diff_objects),
}


@kernel(*_BATCH_FUNCTIONS)
def _rewrite(call: Call, *values: pl.Expr) -> pl.Expr:
    return in_batches(values, call.type, level_by_level(_BATCH_FUNCTIONS[call.name]))


@kernel("json_set", "json_insert", "json_replace", "json_remove")
def _edit(call: Call, documents: pl.Expr, paths: pl.Expr, *values: pl.Expr) -> pl.Expr:
    def edit(own: pl.Series, own_paths: pl.Series, *new: pl.Series) -> pl.Series:
        steps = Steps.of(own_paths, for_editing=True)
        edited = _edited(call.name, own, steps, 0, new[0] if new else own.clear(len(own)))
        is_given = own.is_not_null() & own_paths.is_not_null()
        return only(edited, is_given & new[0].is_not_null() if new else is_given)

    return in_batches([documents, paths, *values], call.type, level_by_level(edit))


def _edited(name: str, values: pl.Series, steps: Steps, depth: int, new: pl.Series) -> pl.Series:
    """The values at a depth of their paths, after the edit. NULL stands for one that is missing, or removed."""
    replaces = {"json_insert": values.is_null(), "json_replace": values.is_not_null()}
    at_end = new.zip_with(replaces[name], values) if name in replaces else new
    if depth == steps.most:
        return at_end
    keys, indexes = steps.at(depth)
    empty = pl.Series(["{}"]).zip_with(keys.is_not_null(), pl.Series(["[]"]))
    containers = values.zip_with(values.is_not_null(), empty)
    children = children_of(containers)
    is_chosen = chosen_by(children, keys, indexes)
    before = first_values(children.filter(is_chosen), len(values))
    after = _edited(name, before, steps, depth + 1, new)

    is_changed = after.ne_missing(before)
    is_at_end = (indexes == END) | (indexes == pl.Series(counts(children, len(values))))
    has_room = (is_object(containers) & keys.is_not_null()) | (is_array(containers) & is_at_end.fill_null(False))
    is_added = is_changed & before.is_null() & has_room
    added = pl.DataFrame({"owner": np.arange(len(values)), "key": only(keys, is_object(containers)), "value": after})
    added = added.filter(is_added)

    # A key that is set or removed is left at most once.
    chosen_owners = only(children["owner"], is_chosen)
    is_first = is_chosen & chosen_owners.ne_missing(chosen_owners.forward_fill().shift())
    is_final = (steps.lengths == depth + 1).gather(children["owner"]) & (name != "json_insert")
    changed = after.gather(children["owner"]).zip_with(is_first, children["value"])
    kept = children.with_columns(value=changed).filter(is_first | ~(is_chosen & is_final)).drop_nulls("value")
    rebuilt = _joined(containers, kept, added.with_columns(label=quoted(added["key"])))
    return at_end.zip_with(steps.lengths == depth, only(rebuilt, values.is_not_null() | is_added))
