"""Functions that take lists of numbers for vectors."""

from functools import partial

from sqlmr.compiler.algebra.scalars import Call, Effect, Scalar
from sqlmr.compiler.functions.lists import lists


def measure(name: str, left: Scalar, right: Scalar) -> Scalar:
    """Of two lists or arrays of one type of float."""
    return Call(f"vector_{name}", (left, right), left.type.element, Effect.FAILS)


# Each measure's names, without the `list_` or `array_` before them.
MEASURES = (
    ("distance",),
    ("cosine_similarity",),
    ("cosine_distance",),
    ("inner_product", "dot_product"),
    ("negative_inner_product", "negative_dot_product"),
)
for _names in MEASURES:
    _synonyms = " ".join(f"list_{name}" for name in _names)
    lists.define(_synonyms, "DOUBLE[], DOUBLE[] | FLOAT[], FLOAT[]", partial(measure, _names[0]))
