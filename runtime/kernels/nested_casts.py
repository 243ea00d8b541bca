"""Casts between lists, arrays, structs and maps, and to them from text.

Under TRY_CAST, a part that cannot be cast becomes NULL. The whole does so if its shape is wrong.
"""

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.casts import can_fail
from sqlmr.compiler.functions.nested_casts import NESTED, SEQUENCES, field_sources
from sqlmr.runtime.kernels.casts import checked, convert
from sqlmr.runtime.kernels.dtypes import dtype_of, pack
from sqlmr.runtime.kernels.forms import CAST_KERNELS, FORMS, Form, cast_kernel
from sqlmr.runtime.kernels.json.conversions import items_as_json
from sqlmr.runtime.kernels.map_entries import with_valid_keys
from sqlmr.runtime.kernels.nested_text import shape_of, split
from sqlmr.runtime.kernels.registry import in_batches


def _part(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    return checked(value, source, to) if strict else convert(value, source, to, False)


def _is_plain_number(kind: Type) -> bool:
    return kind.is_integer or kind.is_float


def _sequence(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    if to.is_array and source.size != to.size:
        value = pl.when(value.list.len() == to.size).then(value)
    if source.element == to.element:
        return value
    if _is_plain_number(source.element) and _is_plain_number(to.element) and not can_fail(source.element, to.element):
        return value.cast(dtype_of(to))  # several times as fast
    return value.list.eval(_part(pl.element(), source.element, to.element, strict))


@cast_kernel("STRUCT", "STRUCT")
def _struct(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    fields = [
        pl.lit(None, dtype_of(child))
        if place is None
        else _part(value.struct.field(f"f{place}"), source.children[place], child, strict)
        for place, child in zip(field_sources(source, to), to.children, strict=True)
    ]
    return pack(fields, value.is_not_null())


@cast_kernel("MAP", "MAP")
def _map(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    entries = _sequence(value, source.physical, to.physical, strict)
    return entries if source.children[0] == to.children[0] else _validated(entries, to, strict)


def _validated(entries: pl.Expr, kind: Type, strict: bool) -> pl.Expr:
    return in_batches([entries], kind, lambda maps: with_valid_keys(maps, kind, strict=strict))


@cast_kernel("STRUCT", "MAP")
def _struct_to_map(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    entries = [
        pack([pl.lit(name), _part(value.struct.field(f"f{place}"), child, to.children[1], strict)])
        for place, (name, child) in enumerate(zip(source.names, source.children, strict=True))
    ]
    by_name = pl.when(value.is_not_null()).then(pl.list(*entries))
    return _map(by_name, t.map_of(t.VARCHAR, to.children[1]), to, strict)


def _split(text: pl.Expr, to: Type) -> pl.Expr:
    return in_batches([text], shape_of(to), lambda texts: split(texts, to))


def _from_text(text: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    """The text is split into texts of the parts, and those are cast.

    The caller's check of a strict cast would split it again, so one function holds the parts.
    """
    if to == t.list_of(t.JSON):  # its strings keep their quotes
        return in_batches([text], to, lambda texts: items_as_json(texts, strict=strict))
    shape = shape_of(to)

    def parse(texts: pl.Series) -> pl.Series:
        parts = split(texts, to).to_frame("x")
        if to.is_map:
            cast = _validated(_sequence(pl.col("x"), shape.physical, to.physical, strict), to, strict)
        else:
            cast = convert(pl.col("x"), shape, to, strict)
        return parts.select(cast).to_series()

    return in_batches([text], to, parse)


def nested_from_text(text: pl.Expr, to: Type) -> pl.Expr:
    """NULL if any part spells no value."""
    value = _from_text(text, t.VARCHAR, to, False)
    return pl.when(~_has_bad_part(text, to)).then(value)


def _has_bad_part(text: pl.Expr, to: Type) -> pl.Expr:
    def is_bad(part: pl.Expr, kind: Type) -> pl.Expr:
        value = nested_from_text(part, kind) if kind.children else convert(part, t.VARCHAR, kind, False)
        return part.is_not_null() & value.is_null()

    def has_bad_field(fields: pl.Expr) -> pl.Expr:
        return pl.any_horizontal(is_bad(fields.struct.field(f"f{n}"), child) for n, child in enumerate(to.children))

    parts = _split(text, to)
    if to.is_struct:
        return has_bad_field(parts)
    return parts.list.eval(has_bad_field(pl.element()) if to.is_map else is_bad(pl.element(), to.element)).list.any()


CAST_KERNELS.update({(source, to): _sequence for source in SEQUENCES for to in SEQUENCES})
CAST_KERNELS.update({("VARCHAR", to): _from_text for to in NESTED})
FORMS["LIST"] = FORMS["STRUCT"] = Form(from_text=nested_from_text)
