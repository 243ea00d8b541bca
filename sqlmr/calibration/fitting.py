"""Finds the rates at which predicted times come closest to measured ones, as ratios.

It is least squares on logarithms, by Gauss-Newton steps. Each rate is also drawn towards its earlier value, times a
factor that all have in common. So a unit that no query shows clearly follows the machine's general speed.
"""

from collections.abc import Sequence

import numpy as np

from sqlmr.calibration.timing import Timing
from sqlmr.compiler.costs.rates import Rates
from sqlmr.compiler.costs.units import FITTED

# The usual error of a time, and the usual distance of a rate from its earlier value, as logarithms.
_TIME_ERROR = 0.2
_RATE_DISTANCE = 0.6
_STEPS = 60
_LONGEST_STEP = 0.3


def fitted_rates(timings: Sequence[Timing], earlier: Rates) -> Rates:
    prior = np.array([earlier.seconds[unit] for unit in FITTED])
    expected = np.array([[timing.counts.get(unit, 0.0) for unit in FITTED] for timing in timings]) * prior
    fixed, measured = np.array([t.fixed for t in timings]), np.array([t.seconds for t in timings])
    changes = np.zeros(len(FITTED))  # the logarithm of each rate over its earlier value
    apart = (np.eye(len(FITTED)) - 1 / len(FITTED)) / _RATE_DISTANCE  # gives their distances from their mean
    for _ in range(_STEPS):
        parts = expected * np.exp(changes)
        predicted = parts.sum(axis=1) + fixed
        errors = np.log(measured / predicted)
        # Huber's weights: a query that the model cannot fit, or that was disturbed, does not bend all the others.
        weights = 1 / np.sqrt(_TIME_ERROR * np.maximum(np.abs(errors), _TIME_ERROR))
        slopes = np.vstack([parts * (weights / predicted)[:, None], apart])
        step = np.linalg.lstsq(slopes, np.concatenate([errors * weights, -apart @ changes]))[0]
        changes += step * min(1.0, _LONGEST_STEP / max(np.abs(step).max(), 1e-9))
    return Rates(dict(zip(FITTED, (prior * np.exp(changes)).tolist(), strict=True)), is_calibrated=True)


def predicted_seconds(timing: Timing, rates: Rates) -> float:
    return timing.fixed + rates.price(list(timing.counts.items()))


def share_within(timings: Sequence[Timing], rates: Rates, factor: float) -> float:
    """Of the queries whose predicted and measured seconds are within a factor of each other."""
    return sum(1 / factor <= predicted_seconds(each, rates) / each.seconds <= factor for each in timings) / len(timings)
