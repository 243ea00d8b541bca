"""Hive's types, and its rules for converting and mixing them."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar
from sqlmr.compiler.dialects.formulas import folded
from sqlmr.compiler.dialects.spark import DIALECT as SPARK
from sqlmr.compiler.dialects.spark.casts import converted
from sqlmr.compiler.dialects.spark.rules import SparkDialect
from sqlmr.compiler.dialects.table import Entry
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast


class HiveDialect(SparkDialect):
    """Its TIMESTAMP has no zone. A text that meets a number is compared as a DOUBLE, and else makes the mix a text."""

    partition_overwrite_mode = "auto"
    has_bare_variables = False
    families = {**SparkDialect.families, "MOMENT": (lambda kind: kind.is_timestamp, t.TIMESTAMP)}  # noqa: RUF012

    def cast(self, value: Scalar, to: t.Type, *, lenient: bool = False) -> Scalar:
        """An integer that is out of range wraps around in Hive, and is an error here."""
        source = value.type
        if (source, to) == (t.VARCHAR, t.BOOLEAN) or (source.is_numeric and to.is_timestamp):
            raise self.refusal(f"A cast of {source} to {to}", " Its result depends on Hive's version and settings.")
        if source == t.TIMESTAMP and to.is_numeric:
            value = call("timezone", "UTC", value)
        gives_null = lenient or source == t.VARCHAR or to.is_decimal
        result = converted(value, to, lenient=gives_null, drops_fractions=True)
        if to == t.VARCHAR and to.variant:
            result = call("left", result, int(to.variant))
        return folded(result) if isinstance(value, Literal) else result

    def with_text(self, other: t.Type) -> t.Type | None:
        return None if other.children or other in (t.BOOLEAN, t.BLOB, t.INTERVAL) else t.VARCHAR

    def compared(self, values: Sequence[Scalar]) -> Sequence[Scalar]:
        others = [value for value in values if value.type not in (t.VARCHAR, t.NULL)]
        common = self.common_type(others)
        if others and common and any(value.type == t.VARCHAR for value in values):
            return [self.cast(value, t.DOUBLE if common.is_numeric else common) for value in values]
        return super().compared(values)

    def apply(self, entry: Entry, name: str, arguments: Sequence[Scalar], node: exp.Expr | None = None) -> Scalar:
        """Spark's functions give a time with a zone."""
        value = super().apply(entry, name, arguments, node)
        is_made = value.type == t.TIMESTAMPTZ and all(argument.type != t.TIMESTAMPTZ for argument in arguments)
        return cast(value, t.TIMESTAMP) if is_made else value

    def column_name(self, node: exp.Expr, spelling: str) -> str:
        if isinstance(node, exp.Anonymous) and node.name == "explode":
            return "col"
        return f"_c{node.index or 0}"


HIVE = HiveDialect("hive", "HiveQL")
_SHARED = "BOOLEAN TINYINT SMALLINT INT INTEGER BIGINT FLOAT DOUBLE DECIMAL NUMERIC STRING BINARY DATE"
HIVE.types |= {name: SPARK.types[name] for name in _SHARED.split()}
HIVE.types |= {
    "DOUBLE PRECISION": t.DOUBLE,
    "TIMESTAMP": t.TIMESTAMP,
    **dict.fromkeys(("VARCHAR", "CHAR"), lambda length=0: replace(t.VARCHAR, variant=str(length or ""))),
}
HIVE.advice |= {
    "hash": "Hive's differs from version to version. Use md5 or crc32.",
    "percentile_approx": "Use percentile, which is exact.",
    "reflect": SPARK.advice["reflect"],
}
