"""Kernels that take lists or arrays of floats for vectors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.buffers import Mask, Numbers, arrow_of, validity
from sqlmr.runtime.kernels.flat_lists import SHORT, FlatLists
from sqlmr.runtime.kernels.list_items import as_stored
from sqlmr.runtime.kernels.registry import in_batches, kernel, with_nulls_of

Dot = Callable[[Any, Any], Any]


def _distance(dot: Dot, left: Any, right: Any) -> Any:
    difference = left - right
    return np.sqrt(dot(difference, difference))


def _cosine(dot: Dot, left: Any, right: Any) -> Any:
    return np.clip(dot(left, right) / np.sqrt(dot(left, left) * dot(right, right)), -1, 1)


# Each takes the inner product, and the items of all left and of all right vectors.
_MEASURES: dict[str, Callable[[Dot, Any, Any], Any]] = {
    "vector_distance": _distance,
    "vector_inner_product": lambda dot, left, right: dot(left, right),
    "vector_negative_inner_product": lambda dot, left, right: -dot(left, right),
    "vector_cosine_similarity": _cosine,
    "vector_cosine_distance": lambda dot, left, right: 1 - _cosine(dot, left, right),
}


def _paired(left: pl.Series, right: pl.Series) -> tuple[FlatLists, FlatLists, Mask]:
    """Also the rows where neither side is NULL. In the others, both sides have equally many items."""
    known = validity(arrow_of(left)) & validity(arrow_of(right))
    first, second = FlatLists(*as_stored(left)), FlatLists(*as_stored(right))
    if np.array_equal(first.lengths, second.lengths) and not (first.items.has_nulls() or second.items.has_nulls()):
        return first, second, known
    first, second = (side.where(pl.Series(np.repeat(known, side.lengths))) for side in (first, second))
    if (differ := first.lengths != second.lengths).any():
        raise DataError(
            f"Vectors must have one length, not {first.lengths[differ][0]} and {second.lengths[differ][0]}."
        )
    if first.items.has_nulls() or second.items.has_nulls():
        raise DataError("A vector cannot hold a NULL.")
    return first, second, known


def _inner_products(vectors: FlatLists, left: Any, right: Any) -> Any:
    """Long vectors of one length, apart from the empty ones, are the rows of a matrix."""
    filled, longest = vectors.is_filled, vectors.lengths.max(initial=1)
    if longest <= SHORT or np.count_nonzero(filled) * longest != len(left):
        products = vectors.reduce(np.add, left * right)
        products[~filled] = 0
        products += 0  # a sum that starts from 0 is never -0
        return products
    products = np.zeros(len(filled), left.dtype)
    products[filled] = np.einsum("ij,ij->i", left.reshape(-1, longest), right.reshape(-1, longest))
    return products


@kernel(*_MEASURES)
def _measure(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    def measure(left: pl.Series, right: pl.Series) -> pl.Series:
        first, second, known = _paired(left, right)
        with np.errstate(all="ignore"):
            found = _MEASURES[call.name](
                partial(_inner_products, first), first.items.to_numpy(), second.items.to_numpy()
            )
        return Numbers(found, known & first.is_filled if "cosine" in call.name else known).series()

    return in_batches([left, right], call.type, measure)


@kernel("array_cross_product")
def _cross_product(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    def cross(left: pl.Series, right: pl.Series) -> pl.Series:
        first, second, _ = _paired(left, right)
        with np.errstate(all="ignore"):
            (a, b, c), (x, y, z) = (side.items.to_numpy().reshape(-1, 3).T for side in (first, second))
            products = np.stack([b * z - c * y, c * x - a * z, a * y - b * x], axis=1)
        return with_nulls_of(FlatLists(pl.Series(products.ravel()), first.lengths).lists(), left, right)

    return in_batches([left, right], call.type, cross)
