"""Evaluates scalar expressions on one row, as Python closures.

A Polars query costs as much as a thousand of these steps, which matters only where a few rows pass through an
expression again and again. A call that has no function in Python is given to its kernel, on a frame of that one row.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from sqlmr.compiler.algebra.relations import Columns
from sqlmr.compiler.algebra.scalars import Call, Column, Effect, Literal, Scalar
from sqlmr.errors import Error
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.expressions import lower_all
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.row_functions import SHIFTS, function_of
from sqlmr.runtime.kernels.row_values import NeedsKernel, Row, checker, frame_of, row_values

Evaluate = Callable[[Row], Any]

_CONDITIONALS = ("and", "or", "case", "coalesce")


class Evaluators:
    """Makes the closures for one step. `kernel_calls` counts the calls among them that go to a kernel."""

    def __init__(self) -> None:
        self.kernel_calls = 0

    def of_row(self, values: Sequence[Scalar], columns: Columns) -> Evaluate:
        parts = [self.of(value, columns) for value in values]
        return lambda row: tuple([part(row) for part in parts])

    def of(self, value: Scalar, columns: Columns) -> Evaluate:
        """For rows that have these columns. Raises NeedsKernel for a type that no tuple holds."""
        return self._evaluator(value, {column: position for position, column in enumerate(columns)})

    def _evaluator(self, value: Scalar, positions: Mapping[Column, int]) -> Evaluate:
        check = checker(value.type)
        if isinstance(value, Column):
            return operator.itemgetter(positions[value])
        if isinstance(value, Literal):
            [constant] = row_values(series_of([value.value], value.type), value.type)
            return lambda row: constant
        if not isinstance(value, Call) or value.effect == Effect.PINNED:  # a round that is given up is run again
            raise NeedsKernel
        calls_before = self.kernel_calls
        try:
            if value.name in _CONDITIONALS:
                return _conditional(value.name, [self._evaluator(arg, positions) for arg in value.args])
            function = function_of(value)
            args = [self._evaluator(arg, positions) for arg in (value.args[:1] if value.name in SHIFTS else value.args)]
        except NeedsKernel:
            self.kernel_calls = calls_before + 1
            return _by_kernel(value, positions)
        return lambda row: check(function(*[arg(row) for arg in args]))


def _by_kernel(call: Call, positions: Mapping[Column, int]) -> Evaluate:
    columns = tuple(sorted(call.columns, key=name_of))
    if not columns:
        raise NeedsKernel
    places, (layers, [expression]) = [positions[column] for column in columns], lower_all([call])

    def evaluate(row: Row) -> Any:
        frame = frame_of([tuple(row[place] for place in places)], columns)
        try:
            for layer in layers:
                frame = frame.with_columns(**layer)
            return row_values(frame.select(expression).to_series(), call.type)[0]
        except (Error, pl.exceptions.PolarsError):  # the round is run again, and then fails in the usual way
            raise NeedsKernel from None

    return evaluate


def _conditional(name: str, args: Sequence[Evaluate]) -> Evaluate:
    """The calls that evaluate only some of their arguments."""

    def connective(row: Row) -> bool | None:
        deciding, has_null = name == "or", False
        for arg in args:
            operand: bool | None = arg(row)
            if operand is deciding:
                return deciding
            has_null |= operand is None
        return None if has_null else not deciding

    def case(row: Row) -> Any:
        branches = zip(args[:-1:2], args[1::2], strict=True)
        return next((result for test, result in branches if test(row)), args[-1])(row)

    def coalesce(row: Row) -> Any:
        return next((operand for arg in args if (operand := arg(row)) is not None), None)

    return case if name == "case" else coalesce if name == "coalesce" else connective
