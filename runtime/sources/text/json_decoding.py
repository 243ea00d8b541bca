"""Reads many members of JSON records at once with Polars' parser, where that loses nothing.

It parses each record whole, which pays once a query wants more than a few of the values.
"""

from collections.abc import Mapping
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.json.shapes import Kinds, Shape
from sqlmr.runtime.kernels.json.spelling import only
from sqlmr.runtime.kernels.list_items import items_of, lists_of

_FEWEST_PLACES = 12
_EXACT = {
    t.BOOLEAN: Kinds.BOOLEAN,
    t.BIGINT: Kinds.INTEGER | Kinds.LONG,
    t.DOUBLE: Kinds.INTEGER | Kinds.FRACTION,
    t.VARCHAR: Kinds.STRING,
}


def decoded(records: pl.Series, shape: Shape, types: Mapping[str, Type]) -> dict[str, pl.Series]:
    """Some of the members of records that have the shape, each as its type; none, if this way would not pay."""
    dtypes = {key: _dtype(shape.members[key], kind) for key, kind in types.items() if key in shape.members}
    dtypes = {key: dtype for key, dtype in dtypes.items() if dtype is not None}
    if shape.kinds != Kinds.OBJECT or sum(shape.members[key].size() for key in dtypes) < _FEWEST_PLACES:
        return {}
    try:
        structs = records.str.json_decode(pl.Struct(dtypes))
    except pl.exceptions.ComputeError:  # a number that is too large for it, perhaps in another member
        return {}
    return dict(zip(dtypes, _by_position(structs).struct.unnest(), strict=True))


def _dtype(shape: Shape, kind: Type) -> Any:
    """The type in which Polars reads all values of the shape exactly; None if there is none."""
    kinds = shape.kinds & ~Kinds.NULL
    if kind.is_list and kinds == Kinds.ARRAY and shape.items:
        inner = _dtype(shape.items, kind.element)
        return None if inner is None else pl.List(inner)
    if kind.names and kinds == Kinds.OBJECT and tuple(shape.members) == kind.names:
        fields = dict(zip(kind.names, map(_dtype, shape.members.values(), kind.children), strict=True))
        return None if any(dtype is None for dtype in fields.values()) else pl.Struct(fields)
    return dtype_of(kind) if kind in _EXACT and kinds in _EXACT[kind] else None


def _by_position(values: pl.Series) -> pl.Series:
    """With the fields of all structs named as kernels name them."""
    if isinstance(values.dtype, pl.List) and values.dtype.inner.is_nested():
        return lists_of(_by_position(items_of(values)), values.list.len())
    if not isinstance(values.dtype, pl.Struct):
        return values
    numbered = values.alias("x").struct.rename_fields([f"f{place}" for place in range(len(values.dtype.fields))])
    if not any(field.dtype.is_nested() for field in values.dtype.fields):
        return numbered
    fields = {field.name: _by_position(field) for field in numbered.struct.unnest()}
    return only(pl.DataFrame(fields).to_struct(), values.is_not_null())
