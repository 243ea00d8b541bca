"""Aggregates that describe the shape of a distribution: its higher moments and its robust spread."""

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import AggregateCall, Call, Column, Literal, Scalar
from sqlmr.compiler.functions.aggregates import aggregate, count
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import when
from sqlmr.compiler.functions.table import call

_MICROS = t.decimal(20, 1)  # the median of integers is a float, which would lose digits


def _standard_moment(name: str, x: Scalar, power: int) -> Scalar:
    """The mean of a power of the deviations, measured in standard deviations. Values that never vary have none."""
    mean = call("/", AggregateCall(f"moment{power}", (x,), t.DOUBLE), count(x))
    variance = call("var_pop", x)
    moment = call("/", mean, call("*", variance, call("sqrt", variance) if power == 3 else variance))
    finite = when(call("isfinite", moment), moment, call("error", f"The {name} of these values is out of range."))
    return logic.only_if(call("<", call("min", x), call("max", x)), finite)


def _rows_less(x: Scalar, number: int) -> Scalar:
    return call("-", cast(count(x), t.DOUBLE), number)


@aggregate("skewness", "DOUBLE")
def _skewness(x: Scalar) -> Scalar:
    correction = call("/", call("sqrt", call("*", _rows_less(x, 0), _rows_less(x, 1))), _rows_less(x, 2))
    return when(call(">", count(x), 2), call("*", correction, _standard_moment("skewness", x, 3)))


@aggregate("kurtosis_pop", "DOUBLE")
def _population_kurtosis(x: Scalar) -> Scalar:
    return call("-", _standard_moment("kurtosis", x, 4), 3)


@aggregate("kurtosis", "DOUBLE")
def _kurtosis(x: Scalar) -> Scalar:
    correction = call("/", _rows_less(x, 1), call("*", _rows_less(x, 2), _rows_less(x, 3)))
    excess = call("+", call("*", _rows_less(x, -1), _population_kurtosis(x)), 6)
    return when(call(">", count(x), 3), call("*", correction, excess))


aggregate.define("sem", "DOUBLE", lambda x: call("/", call("stddev_pop", x), call("sqrt", count(x))))


def deviation(value: Scalar, centre: Scalar) -> Scalar:
    """How far apart two numbers are, or two times in microseconds."""
    if not value.type.is_numeric:
        value, centre = (cast(call("epoch_us", each), _MICROS) for each in (value, centre))
    return call("abs", call("-", value, centre))


def _median_deviation(x: Scalar) -> Scalar:
    sample = Column("value", x.type)
    return AggregateCall("median_deviation", (x,), deviation(sample, sample).type)


@aggregate("mad", "NUMBER")
def _mad(x: Scalar) -> Scalar:
    x = cast(x, t.DOUBLE) if x.type.is_integer else x
    return cast(_median_deviation(x), x.type)


@aggregate("mad", "MOMENT | TIME")
def _mad_of_times(x: Scalar) -> Scalar:
    """In days and microseconds."""
    micros = cast(_median_deviation(x), t.BIGINT)
    days, rest = (call(name, micros, t.DAY_MICROS) for name in ("//", "%"))
    return Call("interval", (Literal(0, t.INTEGER), cast(days, t.INTEGER), rest), t.INTERVAL)
