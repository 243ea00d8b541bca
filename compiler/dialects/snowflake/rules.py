"""Snowflake's types and casts, under its default session parameters but the session's time zone."""

import re
from typing import ClassVar

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, bigint, double
from sqlmr.compiler.dialects.checks import checked, required
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.standard import rules
from sqlmr.compiler.dialects.standard.building import (
    constant_of,
    is_untyped_text,
)
from sqlmr.compiler.dialects.standard.rules import StandardDialect, decimal_type, text_type
from sqlmr.compiler.functions import call

_WORDS = {True: "true|t|yes|y|on|1", False: "false|f|no|n|off|0"}


class Snowflake(StandardDialect):
    integers = (t.BIGINT,)
    readable: ClassVar = {
        "DECIMAL": rf"\s*{rules.NUMBER_TEXT}\s*",
        "INTEGER": rf"\s*{rules.NUMBER_TEXT}\s*",
        "DOUBLE": rf"(?i)\s*({rules.NUMBER_TEXT}|-?inf|nan)\s*",
        "DATE": rules.INSTANT_TEXT,
        "TIME": rules.TIME_TEXT,
        "TIMESTAMP": rules.INSTANT_TEXT,
        "TIMESTAMPTZ": rules.INSTANT_TEXT,
    }

    def number(self, spelling: str) -> Scalar:
        """The zeros at the end of a fraction do not count towards its scale."""
        if "e" in spelling.lower():
            return double(float(spelling))
        return super().number((spelling.rstrip("0").rstrip(".") or "0") if "." in spelling else spelling)

    def interval(self, amount: Scalar, unit: str) -> Scalar:
        found = (
            re.fullmatch(r"\s*([-+]?\d+)\s*([a-zA-Z]*)\s*", constant_of(amount) or "")
            if is_untyped_text(amount)
            else None
        )
        if unit or not found:
            raise self.refusal("This form of interval", " Write INTERVAL '3 days', or use dateadd.")
        return super().interval(bigint(int(found[1])), found[2] or "second")

    def implicit_cost(self, value: Scalar, to: t.Type) -> int | None:
        if to == t.VARCHAR and (value.type.is_exact or value.type in (t.DATE, t.BOOLEAN)):
            return 12
        return 6 if value.type.is_decimal and to == t.BIGINT else super().implicit_cost(value, to)

    def shortened(self, spelling: Scalar, length: int, source: t.Type) -> Scalar:
        return self.within_length(spelling, length)

    def cast(self, value: Scalar, to: t.Type, *, lenient: bool = False) -> Scalar:
        if lenient and to == t.VARCHAR and to.variant:
            return sql(f"CASE WHEN length(s) <= {to.variant} THEN s END", s=self.cast(value, t.VARCHAR))
        return super().cast(value, to, lenient=lenient)

    def text_of(self, value: Scalar) -> Scalar:
        if value.type.is_float:
            raise self.refusal("The text of a float", " Cast it to NUMBER(38, s) first.")
        return call("strftime", value, "%Y-%m-%d %H:%M:%S.%g") if value.type == t.TIMESTAMP else super().text_of(value)

    def from_text(self, value: Scalar, to: t.Type, *, lenient: bool) -> Scalar:
        if to == t.BOOLEAN:
            cases = " ".join(
                f"WHEN regexp_full_match(s, '(?i){words}') THEN {truth}" for truth, words in _WORDS.items()
            )
            truth = sql(f"CASE {cases} END", s=value)
            return truth if lenient else required(truth, value, "Cannot convert {} to BOOLEAN.")
        if lenient and to.is_temporal:  # Snowflake reads more forms than we do, and those must not become NULL
            is_other = sql(
                rf"regexp_matches(s, '\d') AND NOT regexp_full_match(s, '{self.readable[to.kind]}')", s=value
            )
            value = checked(value, is_other, f"Cannot read {{}} as {to}. Write it as ISO 8601 does.", value)
        return super().from_text(value, to, lenient=lenient)

    def recursive_type(self, first: t.Type, later: t.Type) -> t.Type:
        if first.is_exact and later.is_numeric and (later.is_float or later.scale > first.scale):
            raise self.refusal("A recursive CTE whose later rows have more places than its first", " Cast both.")
        return t.decimal(t.MAX_PRECISION, first.scale) if first.is_decimal else first

    def values_column(self, position: int) -> str:
        return f"column{position + 1}"


DIALECT = Snowflake("snowflake", "Snowflake")
DIALECT.add_types(
    {
        "BOOLEAN": t.BOOLEAN,
        "INT, INTEGER, BIGINT, SMALLINT, TINYINT": t.BIGINT,
        "NUMBER, DECIMAL, NUMERIC": lambda precision=38, scale=0: decimal_type(precision, scale),
        "FLOAT, FLOAT4, FLOAT8, DOUBLE, DOUBLE PRECISION, REAL": t.DOUBLE,
        "VARCHAR, STRING, TEXT": text_type,
        "DATE": t.DATE,
        "TIME": t.TIME,
        "TIMESTAMP, TIMESTAMP_NTZ, DATETIME": t.TIMESTAMP,
        "TIMESTAMP_LTZ": t.TIMESTAMPTZ,
    }
)
