"""Turns a function of a `Batch` into a Polars expression, if bounds of its arguments show that no row is special.

The function runs once, on a `Formula` for each argument. Its rows then never pass through Python.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Bounds
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import Error
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.temporal import zoned_times
from sqlmr.runtime.kernels.temporal.batch import Batch, infinity, numbers_of, require_range
from sqlmr.runtime.kernels.temporal.counts import DAY, Intervals, magnitude
from sqlmr.runtime.kernels.temporal.formulas import Formula, NoFormulaError

_FIELD_TYPES = {"months": t.INTEGER, "days": t.INTEGER, "micros": t.BIGINT}


def traced(
    function: Callable[..., Any],
    arguments: Sequence[pl.Expr | pl.Series],
    types: Sequence[Type],
    bounds: Sequence[Bounds | None],
    result: Type,
) -> pl.Expr | None:
    """An argument that is a series is a constant. None if the function needs the rows."""
    if result == t.VARCHAR or t.VARCHAR in types:
        return None
    batch = Batch(types, result)
    try:
        operands = [
            _constant(argument, kind) if isinstance(argument, pl.Series) else formula_of(argument, kind, own, place)
            for place, (argument, kind, own) in enumerate(zip(arguments, types, bounds, strict=True))
        ]
        with np.errstate(all="ignore"):
            require_range(batch, values := function(batch, *operands))
        value = expression_of(values, result)
    except (NoFormulaError, Error):  # an error, such as for an unknown zone, is raised only if there are rows
        return None
    if batch.rejected or any(rows.any() for rows in batch.dropped):
        return None
    unused = [
        argument.is_not_null()
        for place, argument in enumerate(arguments)
        if isinstance(argument, pl.Expr) and not (isinstance(values, Formula) and place in values.inputs)
    ]
    return pl.when(*unused).then(value) if unused else value


def _constant(value: pl.Series, kind: Type) -> Any:
    if value.has_nulls():
        raise NoFormulaError
    numbers = numbers_of(value.to_arrow(compat_level=pl.CompatLevel.oldest()), kind)
    if kind.has_infinity and magnitude(numbers) >= infinity(kind):
        raise NoFormulaError
    return numbers


def formula_of(value: pl.Expr, kind: Type, bounds: Bounds | None = None, place: int = 0) -> Any:
    """In the form in which a function of a `Batch` takes the argument at that place."""
    inputs = frozenset([place])
    if kind == t.INTERVAL:
        return Intervals(*[formula_of(value.struct.field(n), own, None, place) for n, own in _FIELD_TYPES.items()])
    if kind == t.TIME:
        return Formula(value.to_physical(), 0, DAY * 1000 - 1, inputs=inputs) // 1000
    bounds = bounds or (zoned_times.BOUNDS if kind == t.TIMETZ else kind.bounds if kind.is_exact else None)
    if not bounds or bounds[0] < t.BIGINT.bounds[0] or bounds[1] > t.BIGINT.bounds[1]:
        raise NoFormulaError
    if kind.has_infinity and max(map(abs, bounds)) >= infinity(kind):
        raise NoFormulaError
    is_narrow = kind in (t.DATE, t.INTEGER)
    numbers = value.to_physical().cast(pl.Int32 if is_narrow else pl.Int64, wrap_numerical=True)
    return Formula(numbers, *bounds, is_narrow, inputs)


def expression_of(values: Any, kind: Type) -> pl.Expr:
    """What such a function gives, as a column of a type that holds it. A constant is not broadcast."""
    if kind == t.INTERVAL:
        fields = zip(_FIELD_TYPES.items(), values, strict=True)
        return pl.struct(expression_of(field, own).alias(name) for (name, own), field in fields)
    values = values * 1000 if kind == t.TIME else values
    numbers = values.expr if isinstance(values, Formula) else pl.lit(values.item())
    if kind.is_decimal:
        return numbers.cast(pl.Int128).reinterpret(dtype=dtype_of(kind))
    held_as = t.INTEGER if kind == t.DATE else t.BIGINT if kind.is_temporal else kind
    return numbers.cast(dtype_of(held_as), wrap_numerical=True).cast(dtype_of(kind))
