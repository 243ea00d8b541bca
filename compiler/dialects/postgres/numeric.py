"""NUMERIC, whose values each have their own scale, on DECIMAL, whose values share one.

Where the types decide the scale, as for a column of NUMERIC(12, 2), a sum or a product, it is the DECIMAL's. Where the
values do, as for a quotient, the type is `LOOSE`: it has room for 20 places, and the scale is not known. A mix of
scales, as from `coalesce(price, 0)`, keeps the greatest and is marked `MIXED`.
"""

from dataclasses import replace

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.standard.building import kernel, with_variant
from sqlmr.compiler.dialects.standard.numbers import as_decimal, product
from sqlmr.compiler.functions.casts import cast

MIXED = "any scale"
TRIMMED = "trimmed"  # the scale varies, but no fraction ends in a zero
LOOSE = replace(t.decimal(t.MAX_PRECISION, 20), variant=MIXED)
_INTEGERS = {t.TINYINT: t.SMALLINT, t.UTINYINT: t.SMALLINT, t.USMALLINT: t.INTEGER, t.UINTEGER: t.BIGINT}


def has_scale(kind: t.Type) -> bool:
    """Whether all its values have the type's scale. A table's column keeps no variant."""
    return not kind.variant and kind != LOOSE


def scale_argument(value: Scalar) -> int:
    """For the kernels."""
    return value.type.scale if has_scale(value.type) else -1


def known_type(value: Scalar) -> Scalar:
    """A number from a file, as the narrowest type of PostgreSQL's that holds it."""
    if value.type in (t.UBIGINT, t.HUGEINT):
        return as_decimal(value)
    return cast(value, _INTEGERS[value.type]) if value.type in _INTEGERS else value


def like_operands(result: Scalar, *operands: Scalar) -> Scalar:
    """A decimal result has no known scale if an operand has none."""
    if not result.type.is_decimal:
        return result
    return with_variant(result, "" if all(has_scale(operand.type) for operand in operands) else MIXED)


def times(left: Scalar, right: Scalar) -> Scalar:
    is_inexact = LOOSE in (left.type, right.type)
    return like_operands(product(left, right, LOOSE.scale if is_inexact else t.MAX_PRECISION), left, right)


def divided(left: Scalar, right: Scalar) -> Scalar:
    left, right = as_decimal(left), as_decimal(right)
    kind = replace(LOOSE, scale=max(LOOSE.scale, left.type.scale, right.type.scale))
    return kernel("postgres_quotient", kind, left, right, scale_argument(left), scale_argument(right))


def inexact(name: str, *operands: Scalar) -> Scalar:
    """A root, a power or a logarithm."""
    return kernel(f"postgres_{name}", LOOSE, *map(as_decimal, operands), *map(scale_argument, operands))


def shortest_text(value: Scalar) -> Scalar:
    """Without the zeros at the end of its fraction."""
    spelling = sql(r"regexp_replace(value::VARCHAR, '^(-?)[.]', '\10.')", value=value)
    return sql("rtrim(rtrim(spelling, '0'), '.')", spelling=spelling) if value.type.scale else spelling
