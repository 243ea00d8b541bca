"""Finds the values at paths, as they are written. Of a key that an object repeats, the first counts.

There are three ways to a member, each of which leaves to the next what it cannot do: a plain search for the key, where
the documents' layout proves that right; a pattern that skips the members before it; and splitting the whole object.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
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
from sqlmr.runtime.kernels.json.shapes import Kinds, Layout, Search, layout_of
from sqlmr.runtime.kernels.json.spelling import as_text, minified, only, quote, unquoted
from sqlmr.runtime.kernels.json.syntax import KNOWN_STRING, KNOWN_UNQUOTED, KNOWN_VALUE, MANY_ROWS, SPACE
from sqlmr.runtime.kernels.registry import constant_at, in_batches, kernel, patched

_MOST_SKIPPED_ITEMS = 4
_FEW_PATHS = 4  # in a column; each of so many is looked up in all rows
_MOST_SKIPPED_TO = 2  # members; for more, splitting the objects once is faster


class Wanted(NamedTuple):
    """A path without wildcards. With `as_text` its value is given as `->>` gives it."""

    steps: tuple[Step, ...]
    as_text: bool = False


def _path_of(chain: Sequence[str]) -> Path:
    return tuple(step for text in chain for step in parse_path(text))


def _steps_of(path: Path) -> tuple[Step, ...]:
    return tuple(step for step in path if isinstance(step, Step))


@kernel("json_find", "json_find_text")
def _find(call: Call, documents: pl.Expr, _: pl.Expr) -> pl.Expr:
    wanted = [Wanted(_steps_of(_path_of(constant_at(call, 1))), call.name == "json_find_text")]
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
    start = next(place for place, step in enumerate(path) if isinstance(step, Wildcard))

    def lists(texts: pl.Series) -> pl.Series:
        [values] = find(texts, [Wanted(_steps_of(path[:start]))])
        found = _matches(values, path[start:])
        return as_lists(found, found["value"], texts)

    return in_batches([documents], call.type, lists)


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


def is_valid(texts: pl.Series) -> pl.Series:
    if len(texts) < MANY_ROWS:
        return syntax.is_valid(texts)
    _, fits = layout_of(texts)
    return only(patched(fits, ~fits, syntax.is_valid, texts), texts.is_not_null())


def checked(texts: pl.Series) -> pl.Series:
    """The texts without the whitespace around them, or an error if one is not JSON."""
    return find(texts, [Wanted(())])[0]


def find(texts: pl.Series, wanted: Sequence[Wanted]) -> list[pl.Series]:
    """Checks the documents, and gives a column for each path."""
    return on_checked(texts, lambda values, layout: find_in_valid(values, wanted, layout))


def on_checked(texts: pl.Series, compute: Callable[[pl.Series, Layout | None], list[pl.Series]]) -> list[pl.Series]:
    """Checks the documents, and computes columns from them: from most with a layout that they fit, if one is found."""
    if len(texts) < MANY_ROWS:
        return compute(syntax.checked(texts), None)
    layout, fits = layout_of(texts)
    if fits.all():
        return compute(texts, layout)
    others, usual = compute(syntax.checked(texts.filter(~fits)), None), compute(texts.filter(fits), layout)
    sources = np.argsort(np.concatenate([fits.arg_true().to_numpy(), (~fits).arg_true().to_numpy()]), kind="stable")
    return [pl.concat(pair).gather(sources) for pair in zip(usual, others, strict=True)]


def find_in_valid(values: pl.Series, wanted: Sequence[Wanted], layout: Layout | None = None) -> list[pl.Series]:
    """If there is a layout, all the values fit it."""
    found = {place: _by_search(values, each, layout) for place, each in enumerate(wanted)} if layout else {}
    rest = {place: each for place, each in enumerate(wanted) if found.get(place) is None}
    keys = [each.steps[0].key for each in rest.values() if each.steps and each.steps[0].item is None]
    first_keys = [key for key in dict.fromkeys(keys) if key is not None]
    firsts = dict(zip(map(Step, first_keys), members(values, first_keys), strict=True))
    for place, (steps, is_text) in rest.items():
        start, steps = (firsts[steps[0]], steps[1:]) if steps and steps[0] in firsts else (values, steps)
        start = start.str.strip_suffix("\n") if layout and start is values and not steps else start
        found[place] = _walked(start, Wanted(steps, is_text))
    return [own for place in range(len(wanted)) if (own := found[place]) is not None]


def _walked(values: pl.Series, wanted: Wanted) -> pl.Series:
    for key, index in wanted.steps:
        if key is not None and index is None:
            [values] = members(values, [key])
        elif key is None and index is not None and 0 <= index < _MOST_SKIPPED_ITEMS and len(values) >= MANY_ROWS:
            values = _early_item(values, index)
        else:
            values = _child_by(Step(key, index), values)
    return as_text(values) if wanted.as_text else values


def _by_search(texts: pl.Series, wanted: Wanted, layout: Layout) -> pl.Series | None:
    """Searches for the longest start of the path that allows it, and walks on from there."""
    keys = []
    for step in wanted.steps:
        if step.key is None or step.item is not None:
            break
        keys.append(step.key)
    for length in range(len(keys), 0, -1):
        search = layout.search_for(tuple(keys[:length]))
        if search and search.shape.depth() <= syntax.KNOWN_VALUE_DEPTH:
            return _searched(texts, search, Wanted(wanted.steps[length:], wanted.as_text), layout)
    return None


def _searched(texts: pl.Series, search: Search, rest: Wanted, layout: Layout) -> pl.Series:
    def cut(values: pl.Series, start: pl.Series | int, length: pl.Series | None = None) -> pl.Series:
        """`find` counts characters. Bytes are sliced in half the time."""
        if layout.is_ascii:
            as_bytes = pl.lit(values).cast(pl.Binary)
            return pl.select(as_bytes.bin.slice(pl.lit(start), pl.lit(length)).cast(pl.String)).to_series()
        return values.str.slice(start, length)

    def after(values: pl.Series, needle: str) -> pl.Series:
        return cut(values, values.str.find(needle, literal=True).cast(pl.Int64) + len(needle))

    kinds, is_last = search.shape.kinds, rest.as_text and not rest.steps
    for _ in range(search.nth - 1):
        texts = after(texts, search.needle)
    if is_last and (kinds == Kinds.STRING or (kinds == Kinds.STRING | Kinds.NULL and search.is_alone)):
        inside = after(texts, search.needle + '"')
        contents = cut(inside, 0, inside.str.find('"', literal=True))
        if not layout.escapes:
            return contents
        has_escapes = contents.str.contains("\\", literal=True)
        return patched(contents, has_escapes, lambda own: unquoted(('"' + own).str.extract(KNOWN_STRING, 0)), inside)
    is_unquoted = not kinds & (Kinds.STRING | Kinds.ARRAY | Kinds.OBJECT)
    values = after(texts, search.needle).str.extract("^" + (KNOWN_UNQUOTED if is_unquoted else KNOWN_VALUE), 0)
    if is_last and is_unquoted and Kinds.NULL not in kinds:
        return minified(values) if kinds & (Kinds.FRACTION | Kinds.VAST) else values
    return _walked(values, rest)


def members(values: pl.Series, keys: Sequence[str]) -> list[pl.Series]:
    """The members of valid values under each of some different keys."""
    if len(values) >= MANY_ROWS and len(keys) <= _MOST_SKIPPED_TO:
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
            found = found.with_columns(value=_walked(found["value"], Wanted((step,)))).drop_nulls()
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
