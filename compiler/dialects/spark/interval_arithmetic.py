"""Spark's operators on dates, timestamps and intervals."""

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, null
from sqlmr.compiler.dialects.decimals import rounded_arithmetic
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.spark import intervals
from sqlmr.compiler.dialects.spark.casts import as_decimal, converted
from sqlmr.compiler.dialects.spark.intervals import DAY_TIME, YEAR_MONTH, count_of, from_count, is_year_month
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.errors import BindError


def apply(symbol: str, left: Scalar, right: Scalar) -> Scalar:
    if symbol in ("+", "*") and _rank(right.type, symbol) > _rank(left.type, symbol):
        left, right = right, left
    result = _sum(symbol, left, right) if symbol in ("+", "-") else _product(symbol, left, right)
    if result is None:
        raise BindError(f"{symbol} does not take ({left.type}, {right.type}).")
    return result


def _rank(kind: t.Type, symbol: str) -> int:
    """Of two operands, the one with the higher rank is taken first."""
    if kind == t.VARCHAR and symbol == "+":
        return 2
    return 3 if kind.is_temporal else 1 if kind == t.INTERVAL else 0


def _sum(symbol: str, left: Scalar, right: Scalar) -> Scalar | None:
    a, b = left.type, right.type
    if t.NULL in (a, b):
        other = b if a == t.NULL else a
        is_difference = symbol == "-" and other.is_temporal and a != t.DATE
        return null(DAY_TIME if is_difference else other)
    if a == b == t.INTERVAL:
        kind = intervals.widest([a, b])
        if not kind.variant and a.variant and b.variant:
            return None
        return (
            from_count(call(symbol, count_of(left), count_of(right)), kind)
            if kind.variant
            else call(symbol, left, right)
        )
    if b == t.INTERVAL:
        return _moved(symbol, left, right)
    if a == t.DATE and b.is_integer:
        return call(symbol, left, right)
    if symbol == "-" and all(kind.is_temporal or kind == t.VARCHAR for kind in (a, b)):
        return _difference(left, right)
    return None


def _moved(symbol: str, moment: Scalar, interval: Scalar) -> Scalar | None:
    """A date stays one unless the interval's type has a field of time. A text stays a text."""
    if moment.type == t.VARCHAR:
        return converted(call(symbol, converted(moment, t.TIMESTAMPTZ), interval), t.VARCHAR)
    if moment.type != t.DATE:
        return call(symbol, moment, interval) if moment.type.is_temporal else None
    if intervals.is_day_time(interval.type) and interval.type.variant != "DAY":
        return call(symbol, converted(moment, t.TIMESTAMPTZ), interval)
    return cast(call(symbol, moment, interval), t.DATE)


def _difference(end: Scalar, start: Scalar) -> Scalar:
    """That of two timestamps is between their local times."""
    kinds = {end.type, start.type} - {t.VARCHAR}
    if kinds == {t.DATE}:
        days = call("-", converted(end, t.DATE), converted(start, t.DATE))
        return from_count(call("*", days, t.DAY_MICROS), intervals.interval_type("DAY", "DAY"))
    kind = t.TIMESTAMPTZ if t.TIMESTAMPTZ in kinds else t.TIMESTAMP
    end, start = (call("epoch_us", cast(converted(side, kind), t.TIMESTAMP)) for side in (end, start))
    return from_count(call("-", end, start), DAY_TIME)


def _product(symbol: str, left: Scalar, right: Scalar) -> Scalar | None:
    a, b = left.type, right.type
    if a != t.INTERVAL or not a.variant or symbol == "%":
        return None
    if b == t.INTERVAL:
        if symbol == "*" or not intervals.widest([a, b]).variant:
            return None
        return call(symbol, count_of(left), call("nullif", count_of(right), 0))
    if symbol == "//" or not (b.is_numeric or b in (t.VARCHAR, t.NULL)):
        return None
    return scaled(symbol, count_of(left), right, a)


def scaled(symbol: str, count: Scalar, number: Scalar, kind: t.Type) -> Scalar:
    """The months or microseconds of an interval, times or over a number. The result is rounded half up."""
    if number.type.is_exact:
        result = rounded_arithmetic(symbol, as_decimal(count), as_decimal(number), t.decimal(t.MAX_PRECISION, 0))
    else:
        factor = converted(number, t.DOUBLE)
        result = sql("round(count * x)" if symbol == "*" else "round(count / nullif(x, 0))", count=count, x=factor)
    return from_count(result, YEAR_MONTH if is_year_month(kind) else DAY_TIME)
