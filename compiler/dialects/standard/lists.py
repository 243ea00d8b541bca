"""Standard SQL's UNNEST."""

from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.dialects.table import Rows
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.lists import field_at, make_struct


def unnested(*lists: Scalar) -> Scalar:
    """A column for each list. The shorter ones are filled with NULLs."""
    if len(lists) == 1:
        return Rows(lists[0], "unnest")
    names = ["unnest", *[f"unnest_{number}" for number in range(1, len(lists))]]

    def named(row: Scalar) -> Scalar:
        return make_struct([field_at(row, place) for place in range(len(lists))], names)

    return Rows(transformed(call("list_zip", *lists), named))
