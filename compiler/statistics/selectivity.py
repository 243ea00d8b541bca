"""The share of rows that meet a condition, and the values of an expression.

A histogram decides where there is one, else a sample of the table, else a formula.
"""

import math
from collections.abc import Callable, Hashable, Sequence

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar
from sqlmr.compiler.algebra.types import BOOLEAN, DATE, TIMESTAMP, TIMESTAMPTZ, VARCHAR, Type
from sqlmr.compiler.statistics.columns import ColumnEstimate, combinations, survivors
from sqlmr.compiler.statistics.histograms import Histogram
from sqlmr.compiler.statistics.numbers import as_number
from sqlmr.compiler.statistics.samples import Filtered, Sample, Source, in_terms_of, sampled_column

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


def common_source(value: Scalar, column: Lookup) -> Source | None:
    """The value in terms of a sample, if all its columns come from the same rows of one."""
    sources: dict[Column, Source] = {}
    places: set[tuple[Hashable, Sample]] = set()
    for each in value.columns:
        if (known := column(each)).source is None:
            return None
        sources[each] = known.source
        places.add((known.origin, known.source.sample))
    return Source(places.pop()[1], in_terms_of(value, sources)) if len(places) == 1 else None


def by_origin(terms: Sequence[Scalar], column: Lookup) -> dict[Hashable, list[Scalar]]:
    """The terms on each origin's columns. Those on several, or on none, are under None."""
    groups: dict[Hashable, list[Scalar]] = {}
    for term in terms:
        origins = {column(each).origin for each in term.columns}
        groups.setdefault(origins.pop() if len(origins) == 1 else None, []).append(term)
    return groups


def on_sample(terms: Sequence[Scalar], column: Lookup) -> Filtered | None:
    source = common_source(logic.all_of(terms), column)
    return source and source.sample.filtered(source.value)


def on_pairs(condition: Scalar, left: frozenset[Column], column: Lookup) -> float | None:
    """The share of pairs of two samples' rows that meet a condition on them. Some of its columns are on the `left`."""
    ordered = sorted(condition.columns, key=lambda each: (each not in left, each.id))
    sides = [[each for each in ordered if (each in left) == is_left] for is_left in (True, False)]
    sources = [[source for each in side if (source := column(each).source)] for side in sides]
    for side, own in zip(sides, sources, strict=True):
        if len(own) < len(side) or len({(column(c).origin, s.sample) for c, s in zip(side, own, strict=True)}) != 1:
            return None
    numbered = condition.substitute({each: sampled_column(place, each.type) for place, each in enumerate(ordered)})
    ours, theirs = (tuple(source.value for source in own) for own in sources)
    return sources[0][0].sample.paired(sources[1][0].sample, ours, theirs, numbered)


def of_value(value: Scalar, column: Lookup) -> ColumnEstimate:
    match value:
        case Column():
            return column(value)
        case Literal(constant):
            return ColumnEstimate(1, 1, float(constant is None), as_number(constant), as_number(constant))
        case Call("cast" | "try_cast", (operand,)) if operand.type.is_numeric and value.type.is_numeric:
            estimate = of_value(operand, column)
            if source := estimate.source:
                estimate = estimate._replace(source=source._replace(value=value.but(args=(source.value,))))
            is_same = operand.type.is_integer and value.type.is_integer
            return estimate if is_same else estimate._replace(histogram=None, sketch=None)
    if not (source := common_source(value, column)) or not (known := source.sample.statistics(source.value)):
        return _by_formula(value, column)
    operands = [column(each) for each in value.columns]
    first, left = operands[0], min(operand.origin_left for operand in operands)
    distinct = min(survivors(known.distinct, source.sample.rows, left), combinations(operands))
    rows, low, high = first.origin_rows, as_number(known.low), as_number(known.high)
    details = first.origin, rows, left, None, None, known.clustered, source
    return ColumnEstimate(distinct, max(known.distinct, distinct), known.null_fraction, low, high, *details)


def _by_formula(value: Scalar, column: Lookup) -> ColumnEstimate:
    match value:
        case Call("cast" | "try_cast", (source,)):
            return of_value(source, column)._replace(histogram=None, sketch=None, source=None)
        case Call("+" | "-" | "*" | "/" | "//" as name, (source, Literal(constant))) if number := as_number(constant):
            return _shifted_or_scaled(of_value(source, column), name, number)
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


def _shifted_or_scaled(known: ColumnEstimate, operator: str, number: float) -> ColumnEstimate:
    distinct, domain = known.distinct, known.domain
    if known.low is None or known.high is None:
        return ColumnEstimate(distinct, domain, known.null_fraction)
    factor = number if operator == "*" else 1 / number if operator[0] == "/" else 1
    shift = number if operator == "+" else -number if operator == "-" else 0
    low, high = sorted(end * factor + shift for end in (known.low, known.high))
    if not math.isfinite(high - low):
        return ColumnEstimate(distinct, domain, known.null_fraction)
    if operator == "//":
        distinct, domain = min(distinct, high - low + 1), min(domain, high - low + 1)
    return ColumnEstimate(distinct, domain, known.null_fraction, low, high)


def of_condition(condition: Scalar, column: Lookup) -> float:
    """Terms on different tables are taken to be independent."""
    share = 1.0
    for origin, terms in by_origin(logic.conjuncts(condition), column).items():
        share *= _of_conjunction(terms, column) if origin is None else of_terms(terms, column)[0]
    return share


def of_terms(terms: Sequence[Scalar], column: Lookup) -> tuple[float, Filtered | None]:
    """The share of rows that meet some terms on one origin, and those rows of its sample, if it was asked."""
    if (share := by_histogram(logic.all_of(terms), column)) is not None:
        return share, None
    found = on_sample(terms, column)
    if found and found.least == found.most:
        return found.most, found
    groups = _by_columns(terms)
    apart = [of_terms(group, column)[0] for group in groups] if len(groups) > 1 else [_of_conjunction(terms, column)]
    share = math.prod(apart)
    return min(max(share, found.least), found.most) if found else share, found


def _by_columns(terms: Sequence[Scalar]) -> list[list[Scalar]]:
    groups: dict[frozenset[Column], list[Scalar]] = {}
    for term in terms:
        groups.setdefault(term.columns, []).append(term)
    return list(groups.values())


def _of_term(condition: Scalar, column: Lookup) -> float:
    match condition:
        case Literal(value):
            return float(bool(value))
        case Call("or", terms):
            return 1 - math.prod(1 - of_condition(term, column) for term in terms)
        case Call("not", (term,)):
            return 1 - of_condition(term, column)
        case Call("is_null", (value,)):
            return of_value(value, column).null_fraction
        case Call("=" | "same" | "<>" as name, (left, right)):
            a, b = of_value(left, column), of_value(right, column)
            equal = (1 - a.null_fraction) / max(min(a.distinct, 1e30), min(b.distinct, 1e30), 1)
            equal = 0.0 if _are_apart(a, b) else equal
            return 1 - equal if name == "<>" else equal
        case Call("in", (value, Literal(items))):
            known = of_value(value, column)
            inside = sum(not _are_apart(known, of_value(Literal(item, value.type), column)) for item in items)
            return min(1.0, inside / max(1, min(known.distinct, 1e30)))
        case Column():
            return 0.5
    return _OTHER


def _are_apart(a: ColumnEstimate, b: ColumnEstimate) -> bool:
    """Whether all values of one are below all of the other."""
    return any(
        one.high is not None and other.low is not None and one.high < other.low for one, other in ((a, b), (b, a))
    )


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


def range_left(column: Column, condition: Scalar) -> tuple[float, float]:
    """The least and greatest value that a condition's inequalities leave a column."""
    if isinstance(condition, Call) and condition.name in ("and", "or"):
        lows, highs = zip(*[range_left(column, term) for term in condition.args], strict=True)
        return (max(lows), min(highs)) if condition.name == "and" else (min(lows), max(highs))
    bounded = range_of(condition)
    return bounded[1:] if bounded and bounded[0] == column else (-math.inf, math.inf)


def _of_coalesce(term: Scalar, column: Lookup) -> float | None:
    """For a comparison of `coalesce(value, constant)` with a constant, as outer joins lead to."""
    match term:
        case Call(name, (Call("coalesce", (value, Literal() as default)), Literal() as constant)):
            if name in logic.COMPARISONS and isinstance(holds := logic.compare(name, default, constant), Literal):
                share = _of_conjunction([logic.compare(name, value, constant)], column)
                return min(share + (of_value(value, column).null_fraction if holds.value else 0), 1.0)
    return None


def _of_conjunction(terms: Sequence[Scalar], column: Lookup) -> float:
    """Bounds on one value make one range. Other terms are taken to be independent."""
    share = 1.0
    ranges: dict[Scalar, tuple[float, float]] = {}
    for term in terms:
        bounded = range_of(term)
        if (either := _of_coalesce(term, column)) is not None:
            share *= either
        elif bounded and of_value(bounded[0], column).low is not None:
            low, high = ranges.get(bounded[0], (-math.inf, math.inf))
            ranges[bounded[0]] = max(low, bounded[1]), min(high, bounded[2])
        elif isinstance(term, Call) and term.name in logic.COMPARISONS and term.name not in ("=", "<>"):
            share *= 0.5 if _are_alike(term.args[0], term.args[1], column) else _INEQUALITY
        else:
            share *= _of_term(term, column)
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
