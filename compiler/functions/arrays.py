"""Arrays of a fixed size. Every function of lists takes them too."""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Scalar
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.maps import retyped
from sqlmr.compiler.functions.table import Section, call
from sqlmr.compiler.functions.vectors import MEASURES, measure
from sqlmr.errors import BindError

arrays = Section("Arrays")


@arrays("array_value", "ANY...")
def _array_value(*values: Scalar) -> Scalar:
    items = call("list_value", *values)
    return retyped(items, t.array_of(items.type.element, len(values)))


def _vectors(name: str, operands: tuple[Scalar, ...], size: int = 0) -> tuple[Scalar, ...]:
    """Arrays of floats of one size. A list is taken for an array of the other operand's size."""
    kinds = [operand.type for operand in operands if operand.type != t.NULL]
    sizes = {size, *[kind.size for kind in kinds]} - {0}
    are_numbers = all(kind.kind in ("LIST", "ARRAY") and kind.element.is_numeric for kind in kinds)
    if len(sizes) != 1 or not are_numbers:
        given = " and ".join(str(operand.type) for operand in operands)
        raise BindError(f"{name} takes two arrays of numbers of {f'size {size}' if size else 'one size'}, not {given}.")
    elements = {kind.element for kind in kinds}
    vector = t.array_of(t.FLOAT if t.FLOAT in elements and t.DOUBLE not in elements else t.DOUBLE, sizes.pop())
    return tuple(cast(operand, vector) for operand in operands)


def _measure(name: str, *operands: Scalar) -> Scalar:
    return measure(name, *_vectors(f"array_{name}", operands))


@arrays("array_cross_product", "ANY, ANY")
def _cross_product(*operands: Scalar) -> Scalar:
    vectors = _vectors("array_cross_product", operands, 3)
    return Call("array_cross_product", vectors, vectors[0].type, Effect.FAILS)


for _names in MEASURES:
    arrays.define(" ".join(f"array_{name}" for name in _names), "ANY, ANY", partial(_measure, _names[0]))
