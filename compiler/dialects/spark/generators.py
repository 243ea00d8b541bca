"""Spark's generators, which give rows: in a select list, after LATERAL VIEW, or as a table."""

from collections.abc import Callable
from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, null
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.spark.rules import SPARK
from sqlmr.compiler.dialects.table import Rows
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.lambdas import lambda_of
from sqlmr.compiler.functions.lists import field_at, make_struct
from sqlmr.compiler.functions.table import constant
from sqlmr.errors import BindError

generators = SPARK.section("Generators", "table")

_COLLECTIONS = "collection LIST | collection MAP"


def _explode(value: Scalar) -> Rows:
    return Rows(call("map_entries", value)) if value.type.is_map else Rows(value, "col")


def _with_positions(value: Scalar) -> Rows:
    def row(item: Scalar, place: Scalar) -> Scalar:
        position = sql("(place - 1)::INTEGER", place=place)
        if value.type.is_map:
            return make_struct([position, field_at(item, 0), field_at(item, 1)], ("pos", "key", "value"))
        return make_struct([position, item], ("pos", "col"))

    items = _explode(value).items
    return Rows(call("list_transform", items, lambda_of([items.type.element, t.BIGINT], row)))


def _inline(structs: Scalar) -> Rows:
    if not structs.type.element.is_struct:
        raise BindError(f"inline takes an array of structs, not {structs.type}.")
    return Rows(structs)


def _outer(generate: Callable[[Scalar], Rows], value: Scalar) -> Scalar:
    """A row of NULLs where there would be none."""
    return generate(value).or_null()


for _name, _signatures, _generate in (
    ("explode", _COLLECTIONS, _explode),
    ("posexplode", _COLLECTIONS, _with_positions),
    ("inline", "input LIST", _inline),
):
    generators.define(_name, _signatures, _generate)
    generators.define(f"{_name}_outer", _signatures, partial(_outer, _generate))


@generators("stack", "height const INTEGER, value ANY...")
def _stack(height: Scalar, *values: Scalar) -> Scalar:
    if not 0 < (count := constant(height, "The number of rows").value) <= 10_000:
        raise BindError("stack makes from 1 to 10,000 rows.")
    width = -(-len(values) // count)
    padded = [*values, *[null()] * (count * width - len(values))]
    columns = [SPARK.mixed(padded[place::width]) for place in range(width)]
    rows = [make_struct(row, [f"col{place}" for place in range(width)]) for row in zip(*columns, strict=True)]
    return Rows(call("list_value", *rows))


# The number of slices is only a hint.
_RANGES = "stop const BIGINT | start const BIGINT, stop const BIGINT, step const BIGINT = 1, slices const BIGINT = 1"
generators.define("range", _RANGES, lambda *ends: Rows(call("range", *ends[:3]), "id"))
