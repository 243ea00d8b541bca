"""Functions of whole numbers, and the gamma function that extends one of them."""

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Scalar
from sqlmr.compiler.functions.conditionals import when
from sqlmr.compiler.functions.numbers import number
from sqlmr.compiler.functions.table import call

_PAIRS = "BIGINT, BIGINT | HUGEINT, HUGEINT"


@number("gcd greatest_common_divisor", _PAIRS)
def _gcd(a: Scalar, b: Scalar) -> Scalar:
    return call("abs", Call("gcd", (a, b), a.type))


@number("lcm least_common_multiple", _PAIRS)
def _lcm(a: Scalar, b: Scalar) -> Scalar:
    if a.type == t.BIGINT:
        return Call("lcm", (a, b), a.type, Effect.FAILS)
    divisor = Call("gcd", (a, b), a.type)
    return when(call("=", divisor, 0), divisor, call("abs", call("*", a, call("//", b, divisor))))


@number("bit_count", "INT")
def _bit_count(value: Scalar) -> Scalar:
    return Call("bit_count", (value,), t.SMALLINT if value.type in (t.UBIGINT, t.HUGEINT) else t.TINYINT)


number.kernel("factorial", "BIGINT", t.HUGEINT, fails=True)
number.kernel("binom", "BIGINT, BIGINT", t.HUGEINT, fails=True)
number.kernel("gamma", "DOUBLE", t.DOUBLE)
number.kernel("lgamma", "DOUBLE", t.DOUBLE)
