"""Converts between JSON and the other types: the casts, `to_json`, `json_transform`, and the values of JSON files."""

from dataclasses import dataclass
from functools import partial

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.json_paths import Step
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.casts import convert
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.forms import CAST_KERNELS, FORMS, Form
from sqlmr.runtime.kernels.json.children import LABEL, OWNER, as_lists, children_of, is_array, is_object
from sqlmr.runtime.kernels.json.documents import Documents, canonical, checked, is_valid, on_checked
from sqlmr.runtime.kernels.json.layouts import Layout
from sqlmr.runtime.kernels.json.lookup import Wanted, find_in_valid, members_among
from sqlmr.runtime.kernels.json.shapes import Kinds, Shape
from sqlmr.runtime.kernels.json.spelling import as_text, minified, only, quote, quoted, spelt_doubles, unquoted
from sqlmr.runtime.kernels.list_items import items_of, lists_of
from sqlmr.runtime.kernels.on_demand import pa
from sqlmr.runtime.kernels.registry import constant_at, in_batches, kernel, now, patched, shown
from sqlmr.runtime.kernels.to_text import to_text

_X = pl.col("x")
_FRACTION = r"^-?[0-9]+[.eE]"
# DuckDB writes a DECIMAL of up to so many digits as a double.
_DIGITS_OF_DOUBLE = 15
# The values that Polars' own cast reads rightly.
_NUMBERS_IN = {
    t.BIGINT: Kinds.NULL | Kinds.INTEGER | Kinds.LONG,
    t.DOUBLE: Kinds.NULL | Kinds.INTEGER | Kinds.FRACTION,
}


def to_json(value: pl.Expr, kind: Type) -> pl.Expr:
    """NULL stays NULL, but is null inside a list, a struct or a map."""
    if kind == t.JSON:
        return in_batches([value], t.JSON, canonical)
    if kind.is_float or (kind.is_decimal and kind.precision <= _DIGITS_OF_DOUBLE):
        return in_batches([value.cast(pl.Float64)], t.JSON, spelt_doubles)
    if kind.is_exact or kind in (t.BOOLEAN, t.NULL):
        return value.cast(pl.String)
    if kind == t.UHUGEINT:
        return to_text(value, kind)
    if kind.is_map:
        key, item = (pl.element().struct.field(name) for name in ("f0", "f1"))
        label = in_batches([to_text(key, kind.children[0])], t.JSON, quoted)
        return _enclosed("{}", value.list.eval(label + ":" + _or_null(item, kind.children[1])).list.join(","))
    if kind.physical.is_list:
        return _enclosed("[]", value.list.eval(_or_null(pl.element(), kind.element)).list.join(","))
    if kind.is_struct:
        parts = [_or_null(value.struct.field(f"f{place}"), child) for place, child in enumerate(kind.children)]
        if kind.names:
            parts = [pl.lit(quote(name) + ":") + part for name, part in zip(kind.names, parts, strict=True)]
        return pl.when(value.is_not_null()).then(_enclosed("{}" if kind.names else "[]", *parts))
    return in_batches([to_text(value, kind)], t.JSON, quoted)


def _or_null(value: pl.Expr, kind: Type) -> pl.Expr:
    return to_json(value, kind).fill_null("null")


def _enclosed(brackets: str, *parts: pl.Expr) -> pl.Expr:
    separated = [each for part in parts for each in (pl.lit(","), part)][1:]
    return pl.concat_str(pl.lit(brackets[0]), *separated, pl.lit(brackets[1]))


@kernel("to_json")
def _to_json(call: Call, value: pl.Expr) -> pl.Expr:
    return to_json(value, call.args[0].type)


@kernel("json_array", "json_object", inline=True)
def _container(call: Call, *parts: pl.Expr) -> pl.Expr:
    return _enclosed("[]" if call.name == "json_array" else "{}", *parts)


@kernel("json_member", inline=True)
def _member(call: Call, label: pl.Expr, value: pl.Expr) -> pl.Expr:
    return pl.concat_str(label, value, separator=":")


@dataclass(frozen=True)
class Rules:
    """What becomes of JSON that does not fit its type. Unless the rules are `strict`, the misfit is NULL.

    In a file, a struct's keys may be missing or repeated, and a number that becomes text keeps all its digits.
    """

    strict: bool
    refuses_other_keys: bool = False
    is_file: bool = False


def from_json(values: pl.Series, to: Type, rules: Rules, layout: Layout | None = None) -> pl.Series:
    """Valid JSON, without whitespace around it, as a type. JSON's null is NULL. A layout that it fits saves work."""
    if layout and to in _NUMBERS_IN and layout.shape.kinds in _NUMBERS_IN[to]:
        return values.cast(dtype_of(to), strict=False)
    values = only(values, values != "null")
    if to == t.NULL or values.null_count() == len(values):
        return pl.Series(dtype=dtype_of(to)).clear(len(values))
    if to == t.JSON:
        return minified(values, keeps_digits=rules.is_file)
    if to == t.VARCHAR:
        return as_text(values, keeps_digits=True) if rules.is_file else _texts(values)
    if to.is_struct:
        return _structs(values, to, rules, layout)
    result = _lists(values, to, rules, layout) if to.children else _scalars(values, to, rules)
    _require(result.is_not_null(), values, to, rules)
    return result


def _require(fits: pl.Series, values: pl.Series, to: Type, rules: Rules, cause: str = "") -> None:
    if rules.strict and len(misfits := values.filter(~fits).drop_nulls()):
        culprit = shown(misfits[0])[1:].removesuffix("'")
        raise DataError(f"Cannot convert {culprit} to {to}{cause}.")


def _texts(values: pl.Series) -> pl.Series:
    """A fraction is spelt as SQL spells a DOUBLE."""

    def fractions(numbers: pl.Series) -> pl.Series:
        doubles = numbers.cast(pl.Float64)
        return now(doubles, to_text(_X, t.DOUBLE)).zip_with(doubles.is_finite(), numbers)

    return patched(as_text(values), values.str.contains(_FRACTION), fractions, values)


def _scalars(values: pl.Series, to: Type, rules: Rules) -> pl.Series:
    """A string is cast as text. A number is read from its digits, so that a DECIMAL or a HUGEINT loses none."""
    is_string = values.str.starts_with('"')
    if not (to.is_numeric or to in (t.BOOLEAN, t.UHUGEINT)):
        texts = as_text(values if to == t.BLOB or to.is_enum else only(values, is_string))
        return now(texts, convert(_X, t.VARCHAR, to, False))
    texts = patched(values, is_string, unquoted, values)
    if to == t.BOOLEAN:
        numbers = only(values, ~is_string).cast(pl.Float64, strict=False)
        return (numbers != 0).zip_with(numbers.is_finite(), now(texts, convert(_X, t.VARCHAR, to, False)))
    is_truth = (values == "true") | (values == "false")
    texts = patched(texts, is_truth, lambda own: own.replace({"true": "1", "false": "0"}), values)
    if to.is_integer:
        texts = patched(texts, values.str.contains(_FRACTION), _halves_to_even, values)
    return now(texts, convert(_X, t.VARCHAR, to, False))


def _halves_to_even(numbers: pl.Series) -> pl.Series:
    """A cast from text would round them away from zero."""
    doubles = numbers.cast(pl.Float64)
    return doubles.round(0, "half_to_even").cast(pl.String).zip_with(doubles % 1 == 0.5, numbers)


def _lists(values: pl.Series, to: Type, rules: Rules, layout: Layout | None) -> pl.Series:
    """Also arrays and maps."""
    containers = only(values, is_object(values) if to.is_map else is_array(values))
    if to.is_map:
        return _maps(containers, children_of(containers), to, rules)
    flat, inner = Documents(containers, layout).flat_items(), layout and layout.of_items()
    if flat and (to.element == t.VARCHAR or not flat.quote):
        parts = flat.insides.str.split(flat.separator)
        items = items_of(parts) if flat.quote else from_json(items_of(parts), to.element, rules, inner)
        lists = lists_of(items, only(parts.list.len().fill_null(0), containers.is_not_null()))
    else:
        children = children_of(containers)
        lists = as_lists(children, from_json(children["value"], to.element, rules, inner), containers)
    return only(lists, lists.list.len() == to.size) if to.is_array else lists


def _maps(objects: pl.Series, children: pl.DataFrame, to: Type, rules: Rules) -> pl.Series:
    children = children.with_columns(key=from_json(children["label"], to.children[0], rules))
    is_first = children.select(pl.struct(OWNER, "key").is_first_distinct()).to_series()
    if rules.is_file:
        children = children.filter(is_first)
    else:
        _require(is_first, objects.gather(children["owner"]), to, rules, ": it repeats a key")
        objects = objects.clone().scatter(children["owner"].filter(~is_first), None)
    objects = objects.clone().scatter(children["owner"].filter(children["key"].is_null()), None)
    children = children.filter(objects.is_not_null().gather(children["owner"]))
    entries = pl.DataFrame({"f0": children["key"], "f1": from_json(children["value"], to.children[1], rules)})
    return as_lists(children, entries.to_struct(), objects)


def _structs(values: pl.Series, to: Type, rules: Rules, layout: Layout | None) -> pl.Series:
    """Outside a file, what is no object is a struct of NULLs, as in DuckDB. A row without names comes from an array."""
    is_container = is_object(values) if to.names else is_array(values)
    _require(is_container, values, to, rules)
    containers = only(values, is_container)
    layouts = [layout and layout.of_member(name) for name in to.names] or [None] * len(to.children)
    are_texts = [False] * len(layouts)
    if not to.names:
        children = children_of(containers)
        lists = as_lists(children, children["value"], containers)
        _require(lists.list.len() == len(to.children), containers, to, rules)
        fields = [lists.list.get(place, null_on_oob=True) for place in range(len(to.children))]
    elif rules.strict and not rules.is_file and not (layout and _has_the_keys(layout.shape, to, rules)):
        fields = _exact_members(containers, to, rules)
    else:
        are_texts = [
            child == t.VARCHAR and own is not None and own.shape.holds_only(Kinds.STRING)
            for child, own in zip(to.children, layouts, strict=True)
        ]
        wanted = [
            Wanted((Step(name),), "text" if is_text else "written")
            for name, is_text in zip(to.names, are_texts, strict=True)
        ]
        fields = find_in_valid(containers, wanted, layout)
    converted = [
        field if is_text else from_json(field, child, rules, own)
        for field, is_text, child, own in zip(fields, are_texts, to.children, layouts, strict=True)
    ]
    structs = pl.DataFrame({f"f{place}": field for place, field in enumerate(converted)}).to_struct()
    return only(structs, is_container if rules.is_file else values.is_not_null())


def _has_the_keys(shape: Shape, to: Type, rules: Rules) -> bool:
    """Whether the shape shows that each object has the keys that strict rules ask for."""
    return shape.required >= set(to.names) and not (rules.refuses_other_keys and len(shape.members) > len(to.names))


def _exact_members(objects: pl.Series, to: Type, rules: Rules) -> list[pl.Series]:
    children = children_of(objects)
    fields = members_among(children, to.names, len(objects))
    if sum(field.count() for field in fields) < len(children):
        children = children.with_columns(label=unquoted(children["label"]))
        owners, is_known = objects.gather(children["owner"]), children["label"].is_in(to.names)
        if rules.refuses_other_keys:
            _require(is_known, owners, to, rules, ": it has another key")
        is_first = children.select(pl.struct(OWNER, LABEL).is_first_distinct()).to_series()
        _require(is_first | ~is_known, owners, to, rules, ": it repeats a key")
    for name, field in zip(to.names, fields, strict=True):
        _require(field.is_not_null(), objects, to, rules, f": it lacks the key {quote(name)}")
    return fields


def _from_unchecked(to: Type, rules: Rules, texts: pl.Series) -> pl.Series:
    return on_checked(lambda documents: [from_json(documents.texts, to, rules, documents.layout)], texts)[0]


@kernel("json_transform")
def _transform(call: Call, values: pl.Expr, _: pl.Expr) -> pl.Expr:
    return in_batches([values], call.type, partial(_from_unchecked, call.type, Rules(constant_at(call, 1))))


def _cast_from_json(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    """As in DuckDB, a timestamp without an offset is in UTC, whatever the session's zone."""
    return in_batches([value], to, partial(_from_unchecked, to.in_zone("UTC"), Rules(strict, refuses_other_keys=True)))


def _cast_from_text(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    """The text stays as it is written."""

    def check(texts: pl.Series) -> pl.Series:
        checked(texts)
        return texts

    return in_batches([value], to, check if strict else lambda texts: only(texts, is_valid(texts)))


def items_as_json(texts: pl.Series, *, strict: bool) -> pl.Series:
    """The cast from text to JSON[]. NULL for a document that is no array."""
    values = checked(texts if strict else only(texts, is_valid(texts)))
    arrays = only(values, is_array(values))
    children = children_of(arrays)
    return as_lists(children, minified(children["value"]), arrays)


for _kind in t.KINDS.keys() - {"NULL", "JSON"}:
    CAST_KERNELS[_kind, "JSON"] = lambda value, source, to, strict: to_json(value, source)
    CAST_KERNELS["JSON", _kind] = _cast_from_json
CAST_KERNELS["VARCHAR", "JSON"] = _cast_from_text
FORMS["JSON"] = Form(
    from_text=lambda value, to: _cast_from_text(value, t.VARCHAR, to, False),
    to_arrow=lambda texts, _: pa.ExtensionArray.from_storage(pa.json_(texts.type), texts),
)
