"""Integer arithmetic that is written for NumPy, recorded as a Polars expression.

A `Formula` stands in for an array, and knows bounds of its values. A function that asks for the array's least and
greatest value gets those, and so skips the checks that they make needless. Whatever the bounds cannot answer, or Polars
cannot do exactly, raises `NoFormulaError`: the function must then run on the rows.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
import polars as pl
from numpy.lib.mixins import NDArrayOperatorsMixin


class NoFormulaError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Formula(NDArrayOperatorsMixin):
    """`expr` gives integers of 32 bits if it `is_narrow`, else of 64. It is NULL where one of its `inputs` is.

    A result that has only one possible value is no formula, but an array of that value.
    """

    expr: pl.Expr
    low: int
    high: int
    is_narrow: bool = False
    inputs: frozenset[int] = frozenset()

    def min(self) -> int:
        return self.low

    def max(self) -> int:
        return self.high

    def between(self, low: int, high: int) -> Formula:
        """With bounds that the caller knows, and that arithmetic on bounds could not find."""
        return replace(self, low=max(self.low, low), high=min(self.high, high))

    def truncdiv(self, divisor: Any) -> Any:
        """Division by a positive constant that cuts toward zero."""
        size = _positive(by := _operand(divisor))
        if self.low >= 0:
            return self // size
        return _result(pl.Expr.truncdiv, [abs(n) // size * (-1 if n < 0 else 1) for n in _ends(self)], self, by)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in _OPERATIONS:
            raise NoFormulaError
        return _OPERATIONS[ufunc](*map(_operand, operands))

    def _needs_rows(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NoFormulaError

    __array__ = __array_function__ = __bool__ = __getattr__ = __getitem__ = __len__ = _needs_rows


class _Ratio(Formula):
    """A float, with which there is no further arithmetic."""


def _operand(value: Any) -> Formula:
    """A constant is a number, or an array of one."""
    if type(value) is Formula:
        return value
    if np.size(value) != 1 or not isinstance(number := np.asarray(value).item(), int):
        raise NoFormulaError
    return Formula(pl.lit(int(number)), int(number), int(number), _fit(32, [number]))


def _ends(value: Formula) -> tuple[int, int]:
    return value.low, value.high


def _fit(bits: int, numbers: Iterable[int]) -> bool:
    return all(-(1 << bits - 1) <= number < 1 << bits - 1 for number in numbers)


def _is_constant(value: Formula, number: int | None = None) -> bool:
    return not value.inputs and number in (None, value.low)


def _positive(constant: Formula) -> int:
    if not _is_constant(constant) or constant.low <= 0:
        raise NoFormulaError
    return constant.low


def _result(apply: Callable[[pl.Expr, pl.Expr], pl.Expr], ends: list[int], left: Formula, right: Formula) -> Any:
    """Its least and greatest value are among the `ends`. Nothing can wrap around."""
    if not _fit(64, [*ends, *_ends(left), *_ends(right)]):
        raise NoFormulaError
    if min(ends) == max(ends):
        return np.array(ends[:1], np.int64)
    is_narrow = left.is_narrow and right.is_narrow and _fit(32, ends)
    operands = [
        side.expr.cast(pl.Int64) if side.inputs and side.is_narrow and not is_narrow else side.expr
        for side in (left, right)
    ]
    return Formula(apply(*operands), min(ends), max(ends), is_narrow, left.inputs | right.inputs)


def _arithmetic(apply: Callable[[Any, Any], Any], neutral: int, left: Formula, right: Formula) -> Any:
    if _is_constant(right, neutral):
        return left
    if _is_constant(left, neutral) and apply is not operator.sub:
        return right
    return _result(apply, list(itertools.starmap(apply, itertools.product(_ends(left), _ends(right)))), left, right)


def _for_sign_of(value: Formula, divide: Callable[[Any, Any], Any]) -> Callable[[pl.Expr, pl.Expr], pl.Expr]:
    """Polars divides unsigned numbers twice as fast."""
    if value.low < 0:
        return divide
    return lambda left, right: divide(left.reinterpret(signed=False), right).reinterpret(signed=True)


def _floor_divide(value: Formula, divisor: Formula) -> Any:
    if (size := _positive(divisor)) == 1:
        return value
    return _result(_for_sign_of(value, operator.floordiv), [end // size for end in _ends(value)], value, divisor)


def _modulo(value: Formula, divisor: Formula) -> Any:
    size = _positive(divisor)
    if value.low // size == value.high // size:
        return value - value.low // size * size
    return _result(_for_sign_of(value, operator.mod), [0, size - 1], value, divisor)


def _divide(value: Formula, divisor: Formula) -> Formula:
    """The divisor is made a column. Polars would multiply by a constant's reciprocal, and so round twice."""
    size, numbers = _positive(divisor), value.expr.cast(pl.Int64)
    return _Ratio(numbers / (numbers * 0 + size), value.low // size, value.high // size + 1, inputs=value.inputs)


def _compare(holds: Callable[[int, int], bool], left: Formula, right: Formula) -> Any:
    """Only if it comes out the same for all values."""
    least, greatest = left.low - right.high, left.high - right.low
    outcomes = {holds(difference, 0) for difference in (least, min(max(least, 0), greatest), greatest)}
    if len(outcomes) > 1:
        raise NoFormulaError
    return np.array([outcomes.pop()])


_OPERATIONS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: partial(_arithmetic, operator.add, 0),
    np.subtract: partial(_arithmetic, operator.sub, 0),
    np.multiply: partial(_arithmetic, operator.mul, 1),
    np.negative: lambda value: 0 - value,
    np.true_divide: _divide,
    np.floor_divide: _floor_divide,
    np.remainder: _modulo,
    np.left_shift: lambda value, bits: value * (1 << _positive(bits)),
    np.right_shift: lambda value, bits: value // (1 << _positive(bits)),
    np.bitwise_and: lambda value, mask: _result(operator.and_, [0, _positive(mask)], value, mask),
    np.less: partial(_compare, operator.lt),
    np.less_equal: partial(_compare, operator.le),
    np.greater: partial(_compare, operator.gt),
    np.greater_equal: partial(_compare, operator.ge),
    np.equal: partial(_compare, operator.eq),
    np.not_equal: partial(_compare, operator.ne),
}
