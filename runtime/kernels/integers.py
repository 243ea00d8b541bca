"""Kernels for the functions of whole numbers, and for the gamma function."""

import math

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.buffers import Numbers
from sqlmr.runtime.kernels.dtypes import huge
from sqlmr.runtime.kernels.numbers import Floats, is_within, wrapped
from sqlmr.runtime.kernels.registry import direct, fail_where, in_batches, kernel, look_up, now, with_nulls_of

_LAST_FACTORIAL = 33  # that fits a HUGEINT
_LEAST_FOR_STIRLING = 8
_A, _B = pl.col("a"), pl.col("b")
# Beyond these, the result is too large for a float.
_GAMMA_DOMAIN = {"gamma": (1 / np.finfo(float).max * (1 + 1e-12), 171.6243769563027), "lgamma": (0.0, 2.55e305)}

direct({"bit_count": pl.Expr.bitwise_count_ones})


@kernel("gcd")
def _gcd(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    """With either sign."""

    def gcd(a: pl.Series, b: pl.Series) -> pl.Series:
        if is_within(a, *t.BIGINT.bounds) and is_within(b, *t.BIGINT.bounds):
            found = np.gcd(*[side.fill_null(0).cast(pl.Int64).to_numpy() for side in (a, b)])
            return with_nulls_of(pl.Series(found).cast(a.dtype), a, b)
        # Euclid's algorithm, for all rows at once. A divisor of -1 could overflow, and leaves nothing either.
        pairs, is_done = pl.DataFrame({"a": with_nulls_of(a, b), "b": with_nulls_of(b, a)}), _B == 0
        while not now(pairs, is_done.all()).item():
            remainder = _A % pl.when(_B.is_between(-1, 0)).then(huge(1)).otherwise(_B)
            pairs = pairs.select(a=pl.when(is_done).then(_A).otherwise(_B), b=remainder)
        return pairs["a"]

    return in_batches([left, right], call.type, gcd)


@kernel("lcm", inline=True)
def _lcm(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    """Of BIGINTs. Their magnitudes are unsigned, since that of the least has no other form."""
    most = t.BIGINT.bounds[1]

    def lcm(left: pl.Series, right: pl.Series) -> pl.Series:
        first, second = Numbers.of(left), Numbers.of(right)
        a, b = (np.abs(side.values).view(np.uint64) for side in (first, second))
        factors, known = b // np.maximum(np.gcd(a, b), 1), first.known & second.known
        may_overflow = int(a.max(initial=0)) * int(factors.max(initial=0)) > most
        if may_overflow and (overflows := known & (a > 0) & (factors > most // np.maximum(a, 1))).any():
            row = int(overflows.argmax())
            raise DataError(f"Overflow: lcm({left[row]}, {right[row]}) does not fit BIGINT.")
        return Numbers((a * factors).view(np.int64), known).series()

    return in_batches([left, right], call.type, lcm)


@kernel("factorial")
def _factorial(call: Call, value: pl.Expr) -> pl.Expr:
    message = f"factorial takes a number from 0 to {_LAST_FACTORIAL}, not {{}}."
    value = fail_where(~value.is_between(0, _LAST_FACTORIAL), value, t.BIGINT, message, value)
    return look_up(pl.Series(map(math.factorial, range(_LAST_FACTORIAL + 1)), dtype=pl.Int128), value, call.type)


@kernel("binom")
def _binomial(call: Call, total: pl.Expr, chosen: pl.Expr) -> pl.Expr:
    def binomials(totals: pl.Series, chosen: pl.Series) -> pl.Series:
        """One factor at a time. It is divided before it is multiplied, so only a result that is too large overflows."""
        n, k, result = pl.col("n"), pl.col("k"), pl.col("result")
        rows = pl.DataFrame({"n": with_nulls_of(totals, chosen), "k": with_nulls_of(chosen, totals)})
        if (bad := rows.filter((n < 0) | (k < 0))).height:
            raise DataError("binom takes no negative number, as in binom({}, {}).".format(*bad.row(0)))
        rows = rows.with_columns(result=(k <= n).cast(pl.Int128), factors=pl.min_horizontal(k, n - k))
        for step in range(1, (rows.select(pl.max("factors")).item() or 0) + 1):
            factor = pl.when(pl.col("factors") >= step).then(n - step + 1).otherwise(step).cast(pl.Int128)
            exact = result // huge(step) * factor + result % huge(step) * factor // huge(step)
            rows = rows.with_columns(result=exact, rough=result.cast(pl.Float64) * factor.cast(pl.Float64) / step)
            if (bad := rows.filter(wrapped(result, pl.col("rough")))).height:
                raise DataError("Overflow: binom({}, {}) does not fit HUGEINT.".format(*bad.row(0)))
        return rows["result"]

    return in_batches([total, chosen], call.type, binomials)


def _stirling(x: Floats) -> Floats:
    """The logarithm of gamma for large numbers, where this series is as exact as a float."""
    series = np.polyval([1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12], 1 / x / x) / x
    result: Floats = (x - 0.5) * (np.log(x) - 1) + (math.log(2 * math.pi) - 1) / 2 + series
    return result


@kernel(*_GAMMA_DOMAIN, inline=True)
def _gamma(call: Call, value: pl.Expr) -> pl.Expr:
    """Neither NumPy nor Polars has these, so `map` feeds Python's. They raise errors where C's give NaN or infinity."""
    function, (nearest, greatest) = getattr(math, call.name), _GAMMA_DOMAIN[call.name]

    def gamma(values: pl.Series) -> pl.Series:
        numbers: Floats = values.fill_null(1).to_numpy()
        is_pole = (numbers < 0) & (numbers == np.floor(numbers))
        is_finite = ~is_pole & (np.abs(numbers) > nearest) & ~(numbers > greatest) | np.isnan(numbers)
        results = np.where(is_pole, np.nan, np.copysign(np.inf, numbers))
        results = results if call.name == "gamma" else np.full_like(numbers, np.inf)
        if call.name == "lgamma":
            is_large = is_finite & (numbers >= _LEAST_FOR_STIRLING)
            results[is_large] = _stirling(numbers[is_large])
            is_finite &= ~is_large
        results[is_finite] = np.fromiter(map(function, numbers[is_finite].tolist()), float)
        return with_nulls_of(pl.Series(results), values)

    return in_batches([value], call.type, gamma)
