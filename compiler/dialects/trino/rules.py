"""Trino's types and casts. A timestamp with a zone is always in the session's."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.dialects.formulas import folded, sql
from sqlmr.compiler.dialects.standard import moments, rules
from sqlmr.compiler.dialects.standard.building import is_untyped_text
from sqlmr.compiler.dialects.standard.rules import StandardDialect, decimal_type, text_type
from sqlmr.compiler.functions import call


class Trino(StandardDialect):
    aliases_hide_outer_columns = False
    readable: ClassVar = {
        "INTEGER": rf"\s*{rules.INTEGER_TEXT}\s*",
        "DECIMAL": r"\s*[-+]?(\d+\.?\d*|\.\d+)\s*",
        "DOUBLE": rf"\s*({rules.NUMBER_TEXT}|[-+]?Infinity|NaN)\s*",
        "BOOLEAN": "(?i)true|false|t|f|1|0",
        "DATE": rf"\s*{rules.DATE_TEXT}\s*",
        "TIME": rules.TIME_TEXT,
        "TIMESTAMP": rf"{rules.DATE_TEXT}( {rules.TIME_TEXT}( ?[A-Za-z+-][\w/:+-]*)?)?",
    }

    def cast(self, value: Scalar, to: t.Type, *, lenient: bool = False) -> Scalar:
        if to.is_temporal and to.variant:
            moment = folded(self.cast(value, replace(to, variant=""), lenient=lenient))
            rounded = folded(moments.rounded_moment(moment, int(to.variant)))
            if is_untyped_text(value) and rounded != moment:  # a literal keeps its digits, and a cast does not
                raise self.refusal("A time with more digits than its type", " Write TIMESTAMP(6).")
            return rounded
        if value.type == t.VARCHAR and to.is_instant:
            raise self.refusal("A timestamp with a zone of its own")
        return super().cast(value, to, lenient=lenient)

    def from_text(self, value: Scalar, to: t.Type, *, lenient: bool) -> Scalar:
        if to == t.TIMESTAMP:  # a zone is ignored
            value = sql(r"regexp_replace(s, '(:[\d.]+) ?[A-Za-z+-][\w/:+-]*$', '\1')", s=value)
        return super().from_text(value, to, lenient=lenient)

    def shortened(self, spelling: Scalar, length: int, source: t.Type) -> Scalar:
        return call("left", spelling, length) if source == t.VARCHAR else self.within_length(spelling, length)

    def values_column(self, position: int) -> str:
        return f"_col{position}"


def _with_precision(kind: t.Type) -> Callable[..., t.Type]:
    return lambda places=3: replace(kind, variant=str(places))


DIALECT = Trino("trino", "Trino")
DIALECT.add_types(
    {
        "BOOLEAN": t.BOOLEAN,
        "TINYINT": t.TINYINT,
        "SMALLINT": t.SMALLINT,
        "INTEGER, INT": t.INTEGER,
        "BIGINT": t.BIGINT,
        "DECIMAL": lambda precision=38, scale=0: decimal_type(precision, scale),
        "REAL": t.FLOAT,
        "DOUBLE, DOUBLE PRECISION": t.DOUBLE,
        "VARCHAR": text_type,
        "DATE": t.DATE,
        "TIME": _with_precision(t.TIME),
        "TIMESTAMP": _with_precision(t.TIMESTAMP),
        "TIMESTAMP WITH TIME ZONE": _with_precision(t.TIMESTAMPTZ),
    }
)
DIALECT.advice["at time zone"] = "Set the session's timezone."
