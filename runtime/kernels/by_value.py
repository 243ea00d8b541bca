"""Kernels that call a Python function for each distinct row of their arguments.

They are a hundred times slower than those on Polars, and are only for rare functions of other dialects.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import polars as pl

from sqlmr.compiler.algebra.scalars import Call
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.registry import in_batches, kernel

Function = TypeVar("Function", bound=Callable[..., Any])


def for_each_value(function: Callable[..., Any], result: Type, columns: Sequence[pl.Series], strict: bool) -> pl.Series:
    """If it is `strict`, a row with a NULL gives NULL. The results are as literals hold them."""
    rows = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    firsts = rows.with_row_index().select(pl.col("index").first().over(rows.columns)).to_series()
    places = firsts.unique().sort()
    results = [None if strict and None in row else function(*row) for row in rows[places].iter_rows()]
    return series_of(results, result).gather(places.search_sorted(firsts))


def by_value(name: str, *, strict: bool = True) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        @kernel(name)
        def build(call: Call, *values: pl.Expr) -> pl.Expr:
            return in_batches(values, call.type, lambda *columns: for_each_value(function, call.type, columns, strict))

        return function

    return register
