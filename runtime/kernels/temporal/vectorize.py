"""Makes Polars expressions and kernels of NumPy functions."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Bounds, Call, Literal
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.registry import in_batches, kernel, shown
from sqlmr.runtime.kernels.temporal.batch import Batch, OnInfinity, RejectedRowError, compute
from sqlmr.runtime.kernels.temporal.spelling import spell
from sqlmr.runtime.kernels.temporal.tracing import traced

_Function = TypeVar("_Function", bound=Callable[..., Any])


def vectorized(
    function: Callable[..., Any],
    arguments: Sequence[pl.Expr | pl.Series],
    types: Sequence[Type],
    result: Type,
    on_infinity: OnInfinity,
    problem: str | None,
    bounds: Sequence[Bounds | None] = (),
) -> pl.Expr:
    """An argument that is a series is a constant. The others may be used many times, and may have known `bounds`.

    `problem` is the error for a row that the function rejects, with {0}, {1} and so on for its arguments. Without one,
    such a row is NULL.
    """
    if (formula := traced(function, arguments, types, bounds or [None] * len(types), result)) is not None:
        return formula

    def run(*variable: pl.Series) -> pl.Series:
        given = iter(variable)
        columns = [argument if isinstance(argument, pl.Series) else next(given) for argument in arguments]
        try:
            return compute(function, columns, types, result, on_infinity, lenient=problem is None)
        except RejectedRowError as error:
            values = [column.slice(min(error.row, len(column) - 1), 1) for column in columns]
            raise DataError((error.problem or problem or "").format(*map(_shown, values, types))) from None

    return in_batches([argument for argument in arguments if isinstance(argument, pl.Expr)], result, run)


def _shown(value: pl.Series, kind: Type) -> str:
    return str(spell(value, kind)[0]) if kind.is_temporal or kind == t.INTERVAL else shown(value[0])


def verbatim(text: str) -> str:
    """A text as part of a problem, in which braces stand for arguments."""
    return text.replace("{", "{{").replace("}", "}}")


def numpy_kernel(
    *names: str,
    on_infinity: OnInfinity = "null",
    problem: str = "The result for {0} is out of range.",
    fixed_from: int | None = None,
) -> Callable[[_Function], _Function]:
    """Register a function of a `Batch` and the arguments. Those from position `fixed_from` on are Python values."""

    def register(function: _Function) -> _Function:
        def build(call: Call, *args: Any) -> pl.Expr:
            count = len(args) if fixed_from is None else fixed_from
            operands, options = call.args[:count], args[count:]
            arguments = [
                series_of([operand.value], operand.type) if isinstance(operand, Literal) else value
                for operand, value in zip(operands, args, strict=False)
            ]
            if all(isinstance(argument, pl.Series) for argument in arguments):
                arguments[0] = args[0]  # it has the number of rows

            def with_options(batch: Batch, *values: Any) -> Any:
                return function(batch, *values, *options)

            types, bounds = [each.type for each in operands], call.bounds[:count]
            return vectorized(with_options, arguments, types, call.type, on_infinity, problem, bounds)

        kernel(*names, fixed_from=fixed_from)(build)
        return function

    return register
