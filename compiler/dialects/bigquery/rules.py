"""BigQuery's types and casts. Its default time zone is the session's."""

from collections.abc import Sequence
from typing import ClassVar

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar, double
from sqlmr.compiler.dialects.formulas import folded, sql
from sqlmr.compiler.dialects.standard import rules
from sqlmr.compiler.dialects.standard.rules import StandardDialect, decimal_type, text_type
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.strings import join_texts

NUMERIC = t.decimal(38, 9)


def wide(value: Scalar) -> Scalar:
    """A number from a file, as INT64, FLOAT64 or NUMERIC."""
    if value.type.scale > NUMERIC.scale:
        raise DIALECT.refusal(f"Arithmetic on {value.type}, which is a BIGNUMERIC,", " Cast it to NUMERIC.")
    return folded(cast(value, t.BIGINT if value.type.is_integer else t.DOUBLE if value.type.is_float else NUMERIC))


def with_fraction(moment: Scalar, layout: str) -> Scalar:
    """The seconds have no, three or six decimal places."""
    fraction = "regexp_replace(strftime(moment, '.%f'), '([.]000)?000$', '')"
    return sql(f"strftime(moment, '{layout}') || {fraction}", moment=moment)


class BigQuery(StandardDialect):
    integers = (t.BIGINT,)
    readable: ClassVar = {
        "INTEGER": rf"\s*({rules.INTEGER_TEXT}|0[xX][0-9a-fA-F]+)\s*",
        "DECIMAL": rf"\s*{rules.NUMBER_TEXT}\s*",
        "DOUBLE": rf"(?i)\s*({rules.NUMBER_TEXT}|[-+]?(inf|infinity)|nan)\s*",
        "BOOLEAN": "(?i)true|false",
        "DATE": rules.DATE_TEXT,
        "TIME": rules.TIME_TEXT,
        "TIMESTAMP": rules.TIMESTAMP_TEXT,
        "TIMESTAMPTZ": rules.INSTANT_TEXT,
    }

    def number(self, spelling: str) -> Scalar:
        return super().number(spelling) if spelling.lstrip("-").isdigit() else double(float(spelling))

    def common_type(self, values: Sequence[Scalar]) -> t.Type | None:
        """A literal with a point takes the type NUMERIC of the others."""
        others = [value for value in values if not (isinstance(value, Literal) and value.type == t.DOUBLE)]
        common = super().common_type(others)
        return (
            NUMERIC if common and common.is_decimal and common.scale <= NUMERIC.scale else super().common_type(values)
        )

    def compared(self, values: Sequence[Scalar]) -> Sequence[Scalar]:
        return self.mixed(values) if self.common_type(values) == NUMERIC else super().compared(values)

    def cast(self, value: Scalar, to: t.Type, *, lenient: bool = False) -> Scalar:
        if value.type.is_float and to.is_decimal:
            return cast(cast(value, t.VARCHAR), to, lenient=lenient)
        if (value.type, to) == (t.VARCHAR, t.BLOB):
            return call("encode", value)
        return super().cast(value, to, lenient=lenient)

    def shortened(self, spelling: Scalar, length: int, source: t.Type) -> Scalar:
        return self.within_length(spelling, length)

    def text_of(self, value: Scalar) -> Scalar:
        if value.type.is_decimal and value.type.scale:
            return sql("rtrim(rtrim(s, '0'), '.')", s=super().text_of(value))
        if value.type.is_timestamp:
            offset = [call("strftime", value, "%z")] if value.type.is_instant else []
            return join_texts(with_fraction(value, "%Y-%m-%d %H:%M:%S"), *offset)
        return call("decode", value) if value.type == t.BLOB else super().text_of(value)


DIALECT = BigQuery("bigquery", "BigQuery")
DIALECT.add_types(
    {
        "BOOL, BOOLEAN": t.BOOLEAN,
        "INT64, INT, INTEGER, BIGINT, SMALLINT": t.BIGINT,
        "NUMERIC, DECIMAL": lambda precision=None, scale=0: (
            NUMERIC if precision is None else decimal_type(precision, scale)
        ),
        "FLOAT64": t.DOUBLE,
        "STRING": text_type,
        "BYTES": t.BLOB,
        "DATE": t.DATE,
        "TIME": t.TIME,
        "DATETIME": t.TIMESTAMP,
        "TIMESTAMP": t.TIMESTAMPTZ,
    }
)
