"""Kernels for what is syntax and no function: a sample's draws, COLLATE and TRY."""

import functools
import operator

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Lambda, Scalar
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.dtypes import dtype_of, name_of
from sqlmr.runtime.kernels.expressions import captured, with_values
from sqlmr.runtime.kernels.registry import COLLECTED_FAILURES, Failures, constant_at, in_batches, kernel

_FRACTION_BITS = 53


@kernel("draw")
def _draw(call: Call, task: pl.Expr, seed: pl.Expr) -> pl.Expr:
    """A uniform number from 0 to 1 that the seed, the task and the row's position decide."""

    def draws(tasks: pl.Series, rows: pl.Series) -> pl.Series:
        if rows.is_empty():
            return pl.Series(dtype=pl.Float64)
        first, last = rows[0], rows[-1]
        bits = np.random.PCG64([constant_at(call, 1), tasks[0]]).advance(first).random_raw(last - first + 1)
        bits = bits if len(bits) == len(rows) else bits[(rows - first).to_numpy()]
        return pl.Series((bits >> np.uint64(64 - _FRACTION_BITS)) * 2.0**-_FRACTION_BITS)

    return in_batches([task, pl.row_index()], t.DOUBLE, draws)


@kernel("collate", inline=True)
def _collate(call: Call, text: pl.Expr) -> pl.Expr:
    return text


@kernel("try")
def _try(call: Call, filler: pl.Expr, *columns: pl.Expr) -> pl.Expr:
    function = call.args[1]
    assert isinstance(function, Lambda)
    names = ["filler", *map(name_of, captured(function))]

    def apply(*inputs: pl.Series) -> pl.Series:
        rows = pl.DataFrame(dict(zip(names, inputs, strict=True)))
        try:
            return _evaluated(rows, function.body)
        except DataError:
            # Each failing row costs evaluations of its own, so equal rows are tried once.
            firsts = rows.with_row_index().select(pl.col("index").first().over(names)).to_series()
            places = firsts.unique().sort()
            return _or_null(rows[places], function.body).gather(places.search_sorted(firsts))

    return in_batches([filler, *columns], call.type, apply)


def _evaluated(rows: pl.DataFrame, value: Scalar) -> pl.Series:
    """NULL where a check says which rows are bad. Those of nested values see items, not rows, so they just fail."""
    is_flat = not any(isinstance(part, Scalar) and part.type.children for part in value.walk())
    failures = Failures(rows.height)
    token = COLLECTED_FAILURES.set(failures if is_flat else None)
    try:
        frame = with_values(rows.rechunk().lazy(), [("value", value)])
    finally:
        COLLECTED_FAILURES.reset(token)
    values = frame.select("value").collect(engine="in-memory")
    if failures.masks:
        values = values.select(value=pl.when(~functools.reduce(operator.or_, failures.masks)).then("value"))
    return values.to_series()


def _or_null(rows: pl.DataFrame, value: Scalar) -> pl.Series:
    """Halves the rows until it finds those that fail."""
    try:
        return _evaluated(rows, value)
    except DataError:
        if rows.height <= 1:
            return pl.Series("value", [None] * rows.height, dtype_of(value.type))
        return pl.concat([_or_null(half, value) for half in (rows[: rows.height // 2], rows[rows.height // 2 :])])
