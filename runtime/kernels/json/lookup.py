"""Finds the values at paths, as they are written. Of a key that an object repeats, the first counts.

There are three ways to a member, each of which leaves to the next what it cannot do: a plain search for the key, where
the documents' layout proves that right; a pattern that skips the members before it; and splitting the whole object.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.functions.json import LOOK_UPS, Spelling
from sqlmr.compiler.functions.json_paths import Path, Step, Wildcard, has_wildcard, parse_path
from sqlmr.errors import BindError, DataError
from sqlmr.runtime.kernels.json import syntax
from sqlmr.runtime.kernels.json.children import (
    LABEL,
    OWNER,
    PLACE,
    as_lists,
    children_of,
    counts,
    first_values,
    is_array,
    is_object,
)
from sqlmr.runtime.kernels.json.documents import Documents, checked, is_valid, on_checked
from sqlmr.runtime.kernels.json.layouts import Layout, Search
from sqlmr.runtime.kernels.json.search import Searcher
from sqlmr.runtime.kernels.json.shapes import Kinds
from sqlmr.runtime.kernels.json.spelling import as_text, minified, only, quote, unquoted
from sqlmr.runtime.kernels.json.syntax import KNOWN_VALUE, SPACE
from sqlmr.runtime.kernels.registry import constant_at, in_batches, kernel, now, patched, with_nulls_of

_MOST_SKIPPED_ITEMS = 4
_FEW_PATHS = 4  # in a column; each of so many is looked up in all rows
_MOST_SKIPPED_TO = 2  # members; for more, splitting the objects once is faster


class Wanted(NamedTuple):
    """A path without wildcards, and how its value is to be spelt."""

    steps: tuple[Step, ...]
    spelling: Spelling = "written"


def _path_of(chain: Sequence[str]) -> Path:
    return tuple(step for text in chain for step in parse_path(text))


def _steps_of(path: Path) -> tuple[Step, ...]:
    return tuple(step for step in path if isinstance(step, Step))


@kernel(*LOOK_UPS)
def _find(call: Call, documents: pl.Expr, _: pl.Expr) -> pl.Expr:
    wanted = [Wanted(_steps_of(_path_of(constant_at(call, 1))), LOOK_UPS[call.name])]
    return in_batches([documents], call.type, lambda texts: find(texts, wanted)[0])


@kernel("json_find_each")
def _find_each(call: Call, documents: pl.Expr, *_: pl.Expr) -> pl.Expr:
    wanted = list(map(Wanted, map(_steps_of, map(_path_of, constant_at(call, 1))), constant_at(call, 2)))

    def fields(texts: pl.Series) -> pl.Series:
        return pl.DataFrame({f"f{place}": own for place, own in enumerate(find(texts, wanted))}).to_struct()

    return in_batches([documents], call.type, fields)


@kernel("json_find_all")
def _find_all(call: Call, documents: pl.Expr, _: pl.Expr) -> pl.Expr:
    path = _path_of(constant_at(call, 1))

    def lists(documents: Documents) -> list[pl.Series]:
        steps, rest = _start_of(path, documents.layout)
        [values] = find_in_valid(documents.texts, [Wanted(steps)], documents.layout)
        found = _matches(values, rest)
        return [as_lists(found, found["value"], documents.texts)]

    return in_batches([documents], call.type, lambda texts: on_checked(lists, texts)[0])


def _start_of(path: Path, layout: Layout | None) -> tuple[tuple[Step, ...], Path]:
    """The steps that find one value, and the rest. A descent to a key that has only one place is such steps."""
    match path:
        case (Wildcard.SELF_AND_DESCENDANTS, Step(str(key), None), *rest) if layout:
            if keys := layout.only_path_to(key):
                return tuple(map(Step, keys)), tuple(rest)
    start = next(place for place, step in enumerate(path) if isinstance(step, Wildcard))
    return _steps_of(path[:start]), path[start:]


@kernel("json_find_by_row")
def _find_by_row(call: Call, documents: pl.Expr, paths: pl.Expr) -> pl.Expr:
    def find_each(texts: pl.Series, own_paths: pl.Series) -> pl.Series:
        texts, steps = only(texts, own_paths.is_not_null()), Steps.of(own_paths)
        if 0 < len(steps.paths) <= _FEW_PATHS:
            found = pl.concat(find(texts, list(map(Wanted, steps.paths))))
            return found.gather(steps.numbers.to_numpy().astype(np.int64) * len(texts) + np.arange(len(texts)))
        values = checked(texts)
        for depth in range(steps.most):
            values = patched(values, steps.lengths > depth, _child_at, values, *steps.at(depth))
        return values

    return in_batches([documents, paths], call.type, find_each)


@kernel("json_valid")
def _valid(call: Call, documents: pl.Expr) -> pl.Expr:
    return in_batches([documents], t.BOOLEAN, is_valid)


@kernel("json_minify", "json_text")
def _spelt(call: Call, values: pl.Expr) -> pl.Expr:
    return in_batches([values], call.type, minified if call.name == "json_minify" else as_text)


def find(texts: pl.Series, wanted: Sequence[Wanted]) -> list[pl.Series]:
    """Checks the documents, and gives a column for each path."""
    return on_checked(lambda documents: find_in_valid(documents.texts, wanted, documents.layout), texts)


def find_in_valid(values: pl.Series, wanted: Sequence[Wanted], layout: Layout | None = None) -> list[pl.Series]:
    """If there is a layout, all the values fit it. A line feed may then follow each."""
    found = _by_search(values, wanted, layout) if layout and values.count() else {}
    rest = {place: each for place, each in enumerate(wanted) if place not in found}
    keys = [each.steps[0].key for each in rest.values() if each.steps and each.steps[0].item is None]
    first_keys = [key for key in dict.fromkeys(keys) if key is not None]
    firsts = dict(zip(map(Step, first_keys), members(values, first_keys), strict=True))
    for place, (steps, spelling) in rest.items():
        start, steps = (firsts[steps[0]], steps[1:]) if steps and steps[0] in firsts else (values, steps)
        if layout and not layout.comma and start is values and not steps:
            start = start.str.strip_suffix("\n")
        found[place] = _spelt_as(spelling, _walked(start, steps), layout)
    return [
        with_nulls_of(found[place], values) if each.spelling == "presence" else found[place]
        for place, each in enumerate(wanted)
    ]


def _spelt_as(spelling: Spelling, values: pl.Series, layout: Layout | None) -> pl.Series:
    is_canonical = bool(layout and layout.is_canonical)
    if spelling == "presence":
        return values.is_not_null()
    if spelling == "text":
        return as_text(values, is_canonical=is_canonical)
    return values if spelling == "written" or is_canonical else minified(values)


def _walked(values: pl.Series, steps: Sequence[Step]) -> pl.Series:
    for key, index in steps:
        if key is not None and index is None:
            [values] = members(values, [key])
        elif key is None and index is not None and 0 <= index < _MOST_SKIPPED_ITEMS and len(values) >= syntax.MANY_ROWS:
            values = _early_item(values, index)
        else:
            values = _child_by(Step(key, index), values)
    return values


def _by_search(texts: pl.Series, wanted: Sequence[Wanted], layout: Layout) -> dict[int, pl.Series]:
    """The values of the paths whose start a search can find, by their places."""
    plans = {place: plan for place, each in enumerate(wanted) if (plan := _longest_search(each.steps, layout))}
    if not plans:
        return {}
    searcher, found = Searcher(texts, layout), {}
    for place, (search, rest) in plans.items():
        spelling, shape = wanted[place].spelling, search.shape
        if spelling == "presence" and not rest:
            found[place] = pl.Series(searcher.starts(search) < searcher.ends)
        elif spelling == "text" and not rest and shape.holds_only(Kinds.STRING):
            found[place] = searcher.contents(search)
        elif not rest and shape.kinds in Kinds.BOOLEAN | Kinds.INTEGER | Kinds.LONG | Kinds.HUGE:  # have one spelling
            found[place] = searcher.values(search)
        else:
            inner = Documents(searcher.values(search), replace(layout, shape=shape))
            found[place] = _spelt_as(spelling, _flat_item(inner, rest), layout)
    return found


def _flat_item(documents: Documents, steps: tuple[Step, ...]) -> pl.Series:
    """Walks the steps, or splits flat arrays at their commas if there is just one step, to an item."""
    match steps:
        case [Step(None, int(index))] if abs(index) < _MOST_SKIPPED_ITEMS and (flat := documents.flat_items()):
            item = pl.first().str.split(flat.separator).list.get(index, null_on_oob=True)
            return now(flat.insides, pl.concat_str(pl.lit(flat.quote), item, pl.lit(flat.quote)))
    return _walked(documents.texts, steps)


def _longest_search(steps: tuple[Step, ...], layout: Layout) -> tuple[Search, tuple[Step, ...]] | None:
    """The search for the longest start of a path that allows one, and the steps after that."""
    keys = []
    for step in steps:
        if step.key is None or step.item is not None:
            break
        keys.append(step.key)
    for length in range(len(keys), 0, -1):
        search = layout.search_for(tuple(keys[:length]))
        if search and search.shape.depth() <= syntax.KNOWN_VALUE_DEPTH:
            return search, steps[length:]
    return None


def members(values: pl.Series, keys: Sequence[str]) -> list[pl.Series]:
    """The members of valid values under each of some different keys."""
    if len(values) >= syntax.MANY_ROWS and len(keys) <= _MOST_SKIPPED_TO:
        return [_skipped_to(values, key) for key in keys]
    return members_among(children_of(values), keys, len(values)) if keys else []


def members_among(children: pl.DataFrame, keys: Sequence[str], rows: int) -> list[pl.Series]:
    numbers = unquoted(children["label"]).cast(pl.Enum(keys), strict=False).to_physical()
    chosen = numbers.is_not_null().arg_true().to_numpy()
    absent = len(children)
    sources = np.full((len(keys), rows), absent, np.uint32)
    cells = numbers.drop_nulls().to_numpy().astype(np.int64) * rows + children["owner"].to_numpy().take(chosen)
    np.minimum.at(sources.reshape(-1), cells, chosen)
    values = children["value"].extend_constant(None, 1)
    return [values.gather(own) for own in sources]


def _skipped_to(values: pl.Series, key: str) -> pl.Series:
    """The pattern gives up on a key with an escape, and on a value that is too deep. Those objects are split."""
    values = only(values, is_object(values))
    colon = f"{SPACE}:{SPACE}"
    others = rf'(?:"[^"\\]*"{colon}{KNOWN_VALUE}{SPACE},?{SPACE})*?'
    rest = values.str.replace(rf"^\{{{SPACE}{others}(?:{pl.escape_regex(quote(key))}{colon}|\}}\n?$)", "")
    is_unsettled = rest.str.starts_with("{") & (rest.str.len_bytes() == values.str.len_bytes())
    found = rest.str.extract(f"^{KNOWN_VALUE}", 0)
    is_unsettled |= found.is_null() & (rest != "")
    return patched(found, is_unsettled, lambda own: members_among(children_of(own), [key], len(own))[0], values)


def _early_item(values: pl.Series, index: int) -> pl.Series:
    """The pattern gives up on an item that is too deep. Those arrays are split."""
    rest = only(values, is_array(values)).str.slice(1)
    for _ in range(index):
        rest = rest.str.replace(f"^{SPACE}{KNOWN_VALUE}{SPACE},?", "")
    rest = rest.str.strip_chars_start(syntax.WHITESPACE)
    found = rest.str.extract(f"^{KNOWN_VALUE}", 0)
    return patched(found, found.is_null() & ~rest.str.starts_with("]"), partial(_child_by, Step(item=index)), values)


def _child_by(step: Step, values: pl.Series) -> pl.Series:
    keys, indexes = pl.Series([step.key], dtype=pl.String), pl.Series([step.item], dtype=pl.Int64)
    return _child_at(values, keys.new_from_index(0, len(values)), indexes.new_from_index(0, len(values)))


def chosen_by(children: pl.DataFrame, keys: pl.Series, indexes: pl.Series) -> pl.Series:
    """Whether each child is the one that its owner's step names, or repeats its key."""
    owners = children["owner"]
    places = indexes.zip_with(indexes >= 0, indexes + pl.Series(counts(children, len(indexes))))
    is_item = LABEL.is_null() & (places.gather(owners) == PLACE)
    is_member = (unquoted(children["label"]) == keys.gather(owners)).fill_null(False)
    return children.select(is_item.fill_null(False) | is_member).to_series()


def _child_at(values: pl.Series, keys: pl.Series, indexes: pl.Series) -> pl.Series:
    children = children_of(values)
    return first_values(children.filter(chosen_by(children, keys, indexes)), len(values))


class Steps(NamedTuple):
    """A column of paths without wildcards. `numbers` gives each row's place among the different `paths`."""

    paths: Sequence[tuple[Step, ...]]
    numbers: pl.Series
    lengths: pl.Series

    @staticmethod
    def of(texts: pl.Series, *, for_editing: bool = False) -> "Steps":
        """NULL is the empty path."""
        texts = texts.fill_null("")
        distinct = texts.unique()
        try:
            paths = list(map(partial(parse_path, for_editing=for_editing), distinct))
        except BindError as error:
            raise DataError(str(error)) from None
        if any(map(has_wildcard, paths)):
            raise DataError("A JSON path with a wildcard must be a constant.")
        numbers = texts.cast(pl.Enum(distinct)).to_physical()
        lengths = pl.Series(list(map(len, paths)), dtype=pl.Int64).gather(numbers)
        return Steps(list(map(_steps_of, paths)), numbers, lengths)

    @staticmethod
    def repeated(path: tuple[Step, ...], rows: int) -> "Steps":
        return Steps([path], pl.zeros(rows, pl.UInt32, eager=True), pl.repeat(len(path), rows, eager=True))

    @property
    def most(self) -> int:
        return max(map(len, self.paths), default=0)

    def at(self, depth: int) -> tuple[pl.Series, pl.Series]:
        """Each row's key and index at a depth."""
        steps = [path[depth] if depth < len(path) else Step() for path in self.paths]
        keys = pl.Series([step.key for step in steps], dtype=pl.String)
        indexes = pl.Series([step.item for step in steps], dtype=pl.Int64)
        return keys.gather(self.numbers), indexes.gather(self.numbers)


def _matches(values: pl.Series, path: Path) -> pl.DataFrame:
    """The `owner` and the `value` of everything that a path with wildcards finds."""
    found = pl.DataFrame({"owner": np.arange(len(values)), "value": values}).drop_nulls()
    for step in path:
        if isinstance(step, Step):
            found = found.with_columns(value=_walked(found["value"], [step])).drop_nulls()
            continue
        inner = (_with_descendants if step is Wildcard.SELF_AND_DESCENDANTS else children_of)(found["value"])
        if step in (Wildcard.MEMBERS, Wildcard.ITEMS):
            inner = inner.filter(LABEL.is_null() if step is Wildcard.ITEMS else LABEL.is_not_null())
        found = inner.select(found["owner"].gather(inner["owner"]), "value")
    return found


def _with_descendants(values: pl.Series) -> pl.DataFrame:
    """The `owner` and the `value` of each value and all that is in it, breadth first."""
    levels = [pl.DataFrame({"owner": np.arange(len(values)), "value": values}).drop_nulls()]
    while len(inner := children_of(levels[-1]["value"])):
        levels.append(inner.select(levels[-1]["owner"].gather(inner["owner"]), "value"))
    return pl.concat(levels).sort(OWNER, maintain_order=True)
