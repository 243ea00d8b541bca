"""UHUGEINT, the unsigned integer of 128 bits.

The kernels of the other integers widen to 128 signed bits, which cannot hold it. So it has operators of its own, and
every other function of numbers takes it as a DOUBLE.
"""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Scalar
from sqlmr.compiler.functions.cast_rules import CAST_RULES, CastRule, never
from sqlmr.compiler.functions.numbers import number

OTHER_NUMBERS = (t.BOOLEAN, *t.INTEGERS, t.decimal(t.MAX_PRECISION, 0), t.FLOAT, t.DOUBLE)
OPERATORS = ("+", "-", "*", "//", "%", "&", "|", "xor", "<<", ">>")
_WIDENING = CastRule(can_fail=never, implicit_cost=2, widens=True)

for _other in OTHER_NUMBERS:
    _is_unsigned = _other.is_integer and _other.bounds[0] == 0
    CAST_RULES[_other.kind, "UHUGEINT"] = _WIDENING if _is_unsigned else CastRule()
    CAST_RULES["UHUGEINT", _other.kind] = CastRule(widens=_other.is_float)
CAST_RULES["UHUGEINT", "UUID"] = CAST_RULES["UUID", "UHUGEINT"] = CastRule(can_fail=never)


def _operation(name: str, left: Scalar, right: Scalar) -> Scalar:
    return Call(f"uhugeint {name}", (left, right), t.UHUGEINT, Effect.FAILS)


for _name in OPERATORS:
    number.define(_name, "UHUGEINT, UHUGEINT", partial(_operation, _name))
number.define("abs", "UHUGEINT", lambda value: value)
number.define("trunc", "UHUGEINT", lambda value: value)
