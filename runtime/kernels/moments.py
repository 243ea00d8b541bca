"""Kernels for the third and fourth central moments, as sums over the values and not as means."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from sqlmr.runtime.kernels.frame_statistics import Range, States, merged

POWERS = {"moment3": 3, "moment4": 4}


def moment(power: int, value: pl.Expr, rows: pl.Expr, reduced: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """From Polars' standardised moment, which is NaN for values that do not vary. `reduced` runs a reduction."""
    variance = reduced(value.var(ddof=0))
    standardised = reduced(value.skew() if power == 3 else value.kurtosis(fisher=False))
    is_flat = standardised.is_nan() & variance.pow(power / 2).is_finite()
    return pl.when(is_flat).then(0.0).otherwise(standardised * variance.pow(power / 2) * rows)


def merged_moments(*columns: pl.Expr) -> pl.Expr:
    """Merges the moments of parts. Each has its moments from the highest down, its count and its sum.

    A part's deviations are all shifted by the distance of its mean from that of the whole.
    """
    *moments, rows, total = columns
    shift = total / pl.when(rows > 0).then(rows) - total.sum() / rows.sum()
    power = len(moments) + 1
    terms = [math.comb(power, lost) * each * shift.pow(lost) for lost, each in enumerate(moments)]
    return sum(terms, rows * shift.pow(power)).sum()


def over_ranges(power: int, values: pl.Series, ranges: Sequence[Range]) -> pl.Series:
    """For each row, the moment of the values in its ranges. One value's moments are 0, or NaN if it is infinite."""
    singles = [values.is_not_null().cast(pl.Float64), values, *[values - values] * (power - 1)]
    return pl.Series(merged([part.fill_null(0).to_numpy() for part in singles], [0] * len(singles), ranges, _merge)[-1])


def _merge(left: States, right: States) -> States:
    """A state is a count, a mean, and the moments from the second up."""
    rows = left[0] + right[0]
    mean = left[1] + (right[1] - left[1]) * (right[0] / np.maximum(rows, 1))
    moments = [np.zeros_like(rows) for _ in left[2:]]
    for count, own_mean, *own in (left, right):
        shift = np.where(count > 0, own_mean - mean, 0)
        for power, total in enumerate(moments, 2):
            polynomial = count * shift  # by Horner's rule; the first moment is 0
            for lower in range(2, power + 1):
                polynomial = polynomial * shift + math.comb(power, lower) * own[lower - 2]
            total += polynomial
    return [rows, mean, *moments]
