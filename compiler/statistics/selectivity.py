"""The share of rows that meet a condition, from what is believed about its columns."""

import math
from collections.abc import Callable

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar
from sqlmr.compiler.algebra.types import BOOLEAN, DATE, TIMESTAMP, TIMESTAMPTZ, VARCHAR, Type
from sqlmr.compiler.statistics.columns import ColumnEstimate, combinations
from sqlmr.compiler.statistics.histograms import Histogram
from sqlmr.compiler.statistics.numbers import as_number

Lookup = Callable[[Column], ColumnEstimate]

_INEQUALITY = 1 / 3
_OTHER = 0.2
_FEW_VALUES = {
    "quarter": 4,
    "month": 12,
    "day": 31,
    "isodow": 7,
    "week": 53,
    "hour": 24,
    "minute": 60,
    "second": 60,
}


def filters_scans(kind: Type) -> bool:
    """Whether a scan can be given a set of values of this type, to read only the rows that have them."""
    return kind.is_exact or kind in (DATE, TIMESTAMP, TIMESTAMPTZ, VARCHAR)


def of_value(value: Scalar, column: Lookup) -> ColumnEstimate:
    match value:
        case Column():
            return column(value)
        case Literal(constant):
            return ColumnEstimate(1, 1, float(constant is None), as_number(constant), as_number(constant))
        case Call("cast" | "try_cast", (source,)):
            estimate = of_value(source, column)
            return (
                estimate
                if source.type.is_integer and value.type.is_integer
                else estimate._replace(histogram=None, sketch=None)
            )
        case Call("year", (source,)):
            days = of_value(source, column)
            years = 30 if days.low is None or days.high is None else (days.high - days.low) / 365 + 1
            return ColumnEstimate(years, years)
        case Call(name) if name in _FEW_VALUES or value.type == BOOLEAN:
            return ColumnEstimate(_FEW_VALUES.get(name, 2), _FEW_VALUES.get(name, 2))
        case Call("case", args):
            total = sum(of_value(branch, column).distinct for branch in (*args[1::2], args[-1]))
            return ColumnEstimate(total, total)
        case Call("%", (_, Literal(int(divisor)))) if divisor:
            return ColumnEstimate(abs(divisor), abs(divisor))
    sources = [column(source) for source in value.columns]
    if not sources:
        return ColumnEstimate(math.inf, math.inf)
    return ColumnEstimate(combinations(sources), combinations(sources, domain=True))


def of_condition(condition: Scalar, column: Lookup) -> float:
    if (share := by_histogram(condition, column)) is not None:
        return share
    match condition:
        case Literal(value):
            return float(bool(value))
        case Call("and", terms):
            return _of_conjunction(terms, column)
        case Call("or", terms):
            return 1 - math.prod(1 - of_condition(term, column) for term in terms)
        case Call("not", (term,)):
            return 1 - of_condition(term, column)
        case Call("is_null", (value,)):
            return of_value(value, column).null_fraction
        case Call("=" | "same" | "<>" as name, (left, right)):
            a, b = of_value(left, column), of_value(right, column)
            equal = (1 - a.null_fraction) / max(min(a.distinct, 1e30), min(b.distinct, 1e30), 1)
            return 1 - equal if name == "<>" else equal
        case Call("in", (value, Literal(items))):
            return min(1.0, len(items) / max(1, min(of_value(value, column).distinct, 1e30)))
        case Call("<" | "<=" | ">" | ">="):
            return _of_conjunction((condition,), column)
        case Column():
            return 0.5
    return _OTHER


def by_histogram(condition: Scalar, column: Lookup) -> float | None:
    """None unless the condition compares one column with constants, and that column has a histogram."""
    histogram = column(next(iter(condition.columns))).histogram if len(condition.columns) == 1 else None
    return None if histogram is None else _in_histogram(logic.conjuncts(condition), histogram)


def _in_histogram(terms: list[Scalar], histogram: Histogram) -> float | None:
    low, high, share = 0.0, histogram.total, 1.0
    for term in terms:
        match term:
            case Call("<" | "<=" as name, (Column(), Literal(value))):
                high = min(high, histogram.below(value, inclusive=name == "<="))
            case Call(">" | ">=" as name, (Column(), Literal(value))):
                low = max(low, histogram.below(value, inclusive=name == ">"))
            case Call("=" | "<>" | "in" as name, (Column(), Literal(value))):
                equal = sum(map(histogram.equal_to, value if name == "in" else [value])) / (histogram.total or 1)
                share *= 1 - equal if name == "<>" else equal
            case _:
                return None
    return max(high - low, 0.0) * share


def range_of(term: Scalar) -> tuple[Scalar, float, float] | None:
    """The value that an inequality with a constant bounds, and its least and greatest."""
    match term:
        case Call("<" | "<=" | ">" | ">=" as name, (value, Literal(constant))):
            if (bound := as_number(constant)) is not None:
                return (value, -math.inf, bound) if name[0] == "<" else (value, bound, math.inf)
    return None


def _of_conjunction(terms: tuple[Scalar, ...], column: Lookup) -> float:
    """Bounds on one value make one range. Other terms are taken to be independent."""
    share = 1.0
    ranges: dict[Scalar, tuple[float, float]] = {}
    by_columns: dict[frozenset[Column], list[Scalar]] = {}
    for term in terms:
        by_columns.setdefault(term.columns, []).append(term)
    others = []
    for group in by_columns.values():
        known_share = by_histogram(logic.all_of(group), column)
        share *= 1.0 if known_share is None else known_share
        others += group if known_share is None else []
    for term in others:
        bounded = range_of(term)
        if bounded and of_value(bounded[0], column).low is not None:
            low, high = ranges.get(bounded[0], (-math.inf, math.inf))
            ranges[bounded[0]] = max(low, bounded[1]), min(high, bounded[2])
        elif isinstance(term, Call) and term.name in logic.COMPARISONS and term.name not in ("=", "<>"):
            share *= 0.5 if _are_alike(term.args[0], term.args[1], column) else _INEQUALITY
        else:
            share *= of_condition(term, column)
    for value, (low, high) in ranges.items():
        known = of_value(value, column)
        least, greatest = known.low or 0.0, known.high or 0.0
        overlap = min(high, greatest) - max(low, least)
        inside = overlap / (greatest - least) if greatest > least else 1.0
        share *= (1 - known.null_fraction) * (min(1.0, inside + 1 / max(known.distinct, 1)) if overlap >= 0 else 0.0)
    return share


def _are_alike(left: Scalar, right: Scalar, column: Lookup) -> bool:
    """Whether both seem drawn from the same values, so that either is as likely to be the smaller."""
    a, b = of_value(left, column), of_value(right, column)
    return a.origin is not None and b.origin is not None and 0.5 <= a.domain / max(b.domain, 1) <= 2
