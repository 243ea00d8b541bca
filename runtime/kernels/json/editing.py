"""Kernels that give a changed document. They work on canonical JSON, in which equal keys have equal labels.

Objects that share a layout are changed a column for each key, and all others as a table of children.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.functions.json_paths import END, Step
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
from sqlmr.runtime.kernels.json.documents import Documents, Spacing, canonical, objects_of, on_canonical
from sqlmr.runtime.kernels.json.lookup import Steps, chosen_by
from sqlmr.runtime.kernels.json.punctuation import Bytes, all_marks
from sqlmr.runtime.kernels.json.shapes import Kinds
from sqlmr.runtime.kernels.json.spelling import only, quoted, unquoted
from sqlmr.runtime.kernels.list_items import Integers, running_total
from sqlmr.runtime.kernels.registry import in_batches, kernel, now, patched

_INDENT = 4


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


def _in_key_order(documents: Documents) -> pl.Series:
    if (members := documents.members()) is None:
        return _normalized(documents.texts) if documents.may_have(Kinds.ARRAY | Kinds.OBJECT) else documents.texts
    return objects_of([(key, _in_key_order(members[key])) for key in sorted(members)], documents.texts.is_not_null())


def _pretty(documents: Documents, level: int = 0) -> pl.Series:
    """`level` containers are around the documents."""
    texts, outer, inner = documents.texts, "\n" + " " * _INDENT * level, "\n" + " " * _INDENT * (level + 1)
    if not documents.may_have(Kinds.ARRAY | Kinds.OBJECT):
        return texts
    if (members := documents.members()) is not None:
        spacing = Spacing("{" + inner, ": ", "," + inner, outer + "}")
        return objects_of(
            [(key, _pretty(own, level + 1)) for key, own in members.items()], texts.is_not_null(), spacing
        )
    if flat := documents.flat_items():
        mark = flat.quote
        inside = flat.insides.str.replace_all(flat.separator, f"{mark},{inner}{mark}", literal=True)
        spread = now(inside, pl.concat_str(pl.lit(f"[{inner}{mark}"), "x", pl.lit(f"{mark}{outer}]")))
        return spread if spread.null_count() == texts.null_count() else spread.zip_with(spread.is_not_null(), texts)
    return _indented(texts, level)


def _indented(values: pl.Series, level: int) -> pl.Series:
    """Spaces go after each colon. A line end and spaces go after each comma, and inside brackets that are not empty."""
    source = Bytes.of(values)
    offsets, codes, changes = all_marks(source.codes)
    depths = np.cumsum(changes, dtype=np.int64) + level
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


class _Merge(NamedTuple):
    """A way to merge two objects. The result has what is `kept` of the first one's members, then the `changed` ones.

    Each takes the values under a key in the first and in the second. NULL stands for a member that is not there.
    """

    kept: Callable[[pl.Series, pl.Series], pl.Series]
    changed: Callable[[pl.Series, pl.Series], pl.Series]
    skips_null: bool = False  # a whole document that is null changes nothing

    def of_values(self, first: pl.Series, second: pl.Series) -> pl.Series:
        """The second, where one of them is no object."""
        return patched(second, is_object(first) & is_object(second), self._of_objects, first, second)

    def _of_objects(self, first: pl.Series, second: pl.Series) -> pl.Series:
        left, right = _paired(first, second)
        left = left.with_columns(value=self.kept(left["value"], left["other"]))
        right = right.with_columns(value=self.changed(right["other"], right["value"]))
        return _joined(second, left.drop_nulls("value"), right.drop_nulls("value"))

    def of_documents(self, *documents: Documents) -> pl.Series:
        """Each is merged into the result of those before it."""
        texts, parts = [each.texts for each in documents], []
        for each in documents:
            if not (members := each.members()):
                return self._in_turn(*texts)
            parts.append({key: own.texts for key, own in members.items()})
        absent, merged = texts[0].clear(len(texts[0])), list(parts[0].items())
        for right in parts[1:]:
            left: dict[str, pl.Series] = {}
            for key, own in merged:  # a key may have different places in different rows
                left[key] = left[key].zip_with(own.is_null(), own) if key in left else own
            merged = [(key, self.kept(own, right.get(key, absent))) for key, own in merged]
            merged += [(key, self.changed(left.get(key, absent), own)) for key, own in right.items()]
        are_given = reduce(operator.and_, [each.is_not_null() for each in texts])
        return patched(objects_of(merged, are_given), ~are_given, self._in_turn, *texts)

    def _in_turn(self, merged: pl.Series, *others: pl.Series) -> pl.Series:
        for other in others:
            merged, before = self.of_values(merged, other), merged
            if self.skips_null:
                merged = before.zip_with((other == "null") & before.is_not_null(), merged)
        return merged


def _patched_members(originals: pl.Series, patches: pl.Series) -> pl.Series:
    targets = originals.zip_with(is_object(originals), pl.Series(["{}"]))
    return _PATCH.of_values(targets, only(patches, patches != "null"))


def _differing_members(originals: pl.Series, targets: pl.Series) -> pl.Series:
    def if_unlike(before: pl.Series, after: pl.Series) -> pl.Series:
        return _DIFF.of_values(before, only(after, _normalized(before) != _normalized(after)))

    differ = originals != targets
    return patched(only(targets, differ.fill_null(True)), differ, if_unlike, originals, targets)


# RFC 7396: a null removes a member.
_PATCH: _Merge = _Merge(lambda original, patch: only(original, patch.is_null()), _patched_members)
# A null leaves a member as it is.
_DEEP: _Merge = _Merge(
    lambda original, patch: only(original, patch.fill_null("null") == "null"),
    lambda original, patch: _DEEP.of_values(original, only(patch, patch != "null")),
    skips_null=True,
)
# The patch that makes the second from the first.
_DIFF: _Merge = _Merge(
    lambda original, target: only(
        pl.repeat("null", len(target), eager=True), original.is_not_null() & target.is_null()
    ),
    _differing_members,
)


_BATCH_FUNCTIONS: dict[str, Callable[..., pl.Series]] = {
    "json_strip_nulls": lambda documents: _without_nulls(documents.texts),
    "json_normalize": _in_key_order,
    "json_pretty": _pretty,
    "json_merge_patch": _PATCH.of_documents,
    "json_deep_merge": _DEEP.of_documents,
    "json_merge_patch_diff": _DIFF.of_documents,
}


@kernel(*_BATCH_FUNCTIONS)
def _rewrite(call: Call, *values: pl.Expr) -> pl.Expr:
    return in_batches(values, call.type, level_by_level(partial(on_canonical, _BATCH_FUNCTIONS[call.name])))


@kernel("json_set", "json_insert", "json_replace", "json_remove")
def _edit(call: Call, documents: pl.Expr, paths: pl.Expr, *values: pl.Expr) -> pl.Expr:
    def at_one_path(path: tuple[Step, ...], own: Documents, *new: Documents) -> pl.Series:
        return _edited_at(call.name, own, path, new[0].texts if new else own.texts.clear(len(own.texts)))

    def edit(own: pl.Series, own_paths: pl.Series, *new: pl.Series) -> pl.Series:
        steps = Steps.of(own_paths, for_editing=True)
        if len(steps.paths) == 1:
            edited = on_canonical(partial(at_one_path, steps.paths[0]), own, *new)
        else:
            edited = _edited(call.name, canonical(own), steps, 0, canonical(new[0]) if new else own.clear(len(own)))
        is_given = own.is_not_null() & own_paths.is_not_null()
        return only(edited, is_given & new[0].is_not_null() if new else is_given)

    return in_batches([documents, paths, *values], call.type, level_by_level(edit))


def _edited_at(name: str, documents: Documents, path: tuple[Step, ...], new: pl.Series) -> pl.Series:
    """The edit at a path that all rows share."""
    texts, layout = documents
    key = path[0].key if path and path[0].item is None else None
    if key is None or not layout or not (members := documents.members()):
        return _edited(name, texts, Steps.repeated(path, len(texts)), 0, new)
    values = {each: own.texts for each, own in members.items()}
    before = values.get(key, texts.clear(len(texts)))
    after = _edited_at(name, members[key] if key in layout.shape.required else Documents(before), path[1:], new)
    values[key] = only(after, before.is_not_null())
    return objects_of(
        [*values.items(), (key, only(after, before.is_null() & texts.is_not_null()))], texts.is_not_null()
    )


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
