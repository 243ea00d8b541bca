"""Replaces constant expressions by their values."""

from sqlmr.compiler.algebra.scalars import Call, Effect, Lambda, Literal, Scalar
from sqlmr.compiler.catalog import Catalog
from sqlmr.errors import DataError

# A longer list is computed where it is used, not carried in the plan.
_MOST_ITEMS = 1000


def is_constant(value: Scalar) -> bool:
    return value.kinds <= {Call, Literal, Lambda} and value.effect < Effect.PINNED


def fold(value: Scalar, catalog: Catalog) -> Scalar:
    """An expression that fails is left alone: it may be guarded, or meet no row."""
    if not isinstance(value, Call) or not is_constant(value) or value.name == "series":
        return value
    if value.type.has_nanos:  # a literal holds microseconds
        return value
    try:
        result = catalog.evaluate(value)
    except DataError:
        return value
    return value if value.type.physical.is_list and len(result or ()) > _MOST_ITEMS else Literal(result, value.type)
