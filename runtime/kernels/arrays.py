"""Arrays of a fixed size: their outside forms, and the kernels that take them for vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels import export
from sqlmr.runtime.kernels.forms import FORMS, Form
from sqlmr.runtime.kernels.list_items import items_of
from sqlmr.runtime.kernels.nested_casts import nested_from_text
from sqlmr.runtime.kernels.registry import in_batches, kernel, patched


def _to_polars(value: pl.Expr, kind: Type) -> pl.Expr:
    return export.polars_form(value, kind.physical).list.to_array(kind.size)


def _to_arrow(array: Any, kind: Type) -> Any:
    items = array.values.slice(array.offset * kind.size, len(array) * kind.size)
    return pa.FixedSizeListArray.from_arrays(export.arrow_form(items, kind.element), kind.size, mask=array.is_null())


FORMS["ARRAY"] = Form(from_text=nested_from_text, to_polars=_to_polars, to_arrow=_to_arrow)


def _dot(left: Any, right: Any) -> Any:
    return np.einsum("ij,ij->i", left, right)


def _distance(left: Any, right: Any) -> Any:
    difference = left - right
    return np.sqrt(_dot(difference, difference))


def _cosine(left: Any, right: Any) -> Any:
    return np.clip(_dot(left, right) / np.sqrt(_dot(left, left) * _dot(right, right)), -1, 1)


# Each takes two matrices with a row for each vector.
_OF_VECTORS: dict[str, Callable[[Any, Any], Any]] = {
    "array_distance": _distance,
    "array_inner_product": _dot,
    "array_negative_inner_product": lambda left, right: -_dot(left, right),
    "array_cosine_similarity": _cosine,
    "array_cosine_distance": lambda left, right: 1 - _cosine(left, right),
    "array_cross_product": np.cross,
}


@kernel(*_OF_VECTORS)
def _of_vectors(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    def matrix(vectors: pl.Series) -> Any:
        if (items := items_of(vectors)).has_nulls():
            raise DataError(f"{call.name} takes no array with a NULL in it.")
        return items.to_numpy().reshape(-1, call.args[0].type.size)

    def compute(left: pl.Series, right: pl.Series) -> pl.Series:
        with np.errstate(all="ignore"):
            result = pl.Series(_OF_VECTORS[call.name](matrix(left), matrix(right)))
        return result.arr.to_list() if call.type.is_array else result

    def where_present(left: pl.Series, right: pl.Series) -> pl.Series:
        if not (left.has_nulls() or right.has_nulls()):
            return compute(left, right)
        nulls = (left if call.type.is_array else items_of(left.clear())).clear(len(left))
        return patched(nulls, left.is_not_null() & right.is_not_null(), compute, left, right)

    return in_batches([left, right], call.type, where_present)
