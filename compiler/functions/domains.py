"""With `ieee_floating_point_ops` off, an argument outside a function's domain is an error, not NaN or infinity."""

from collections.abc import Callable, Sequence
from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import when
from sqlmr.compiler.functions.table import call


def _bad_logarithm(*numbers: Scalar) -> Scalar:
    """With two numbers, the first is the base."""
    return logic.any_of([*[call("<=", x, 0) for x in numbers], *[call("=", base, 1) for base in numbers[:-1]]])


def _not_finite(x: Scalar) -> Scalar:
    return call("isinf", x)


# For each group of functions: which arguments are outside the domain, and what to call them.
_OUTSIDE: dict[str, tuple[Callable[..., Scalar], str]] = {
    "/ %": (lambda _, divisor: call("=", divisor, 0), "a divisor of zero"),
    "sqrt": (partial(call, ">", 0), "a negative number"),
    "ln log log2 log10": (_bad_logarithm, "zero, a negative number or the base 1"),
    "^ pow power": (lambda x, y: logic.all_of([call("=", x, 0), call("<", y, 0)]), "zero to a negative power"),
    "sin cos tan": (_not_finite, "infinity"),
    "cot": (lambda x: logic.any_of([_not_finite(x), call("=", x, 0)]), "zero or infinity"),
    "asin acos atanh": (
        lambda x: logic.all_of([call(">", call("abs", x), 1), logic.negate(call("isnan", x))]),
        "a number outside -1 to 1",
    ),
    "gamma lgamma": (partial(call, "=", 0), "zero"),
}
_BY_NAME = {name: rule for names, rule in _OUTSIDE.items() for name in names.split()}


def within_domain(name: str, arguments: Sequence[Scalar], result: Scalar) -> Scalar:
    if name not in _BY_NAME or not result.type.is_float:
        return result
    is_outside, what = _BY_NAME[name]
    present = [logic.is_not_null(argument) for argument in arguments]
    bad = logic.all_of([*present, is_outside(*[cast(argument, t.DOUBLE) for argument in arguments])])
    return when(bad, call("error", f"{name} does not take {what} while ieee_floating_point_ops is off."), result)
