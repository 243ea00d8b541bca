"""Spark's types and literals, and its rules for mixing types."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar, double, text
from sqlmr.compiler.dialects.formulas import folded
from sqlmr.compiler.dialects.spark import intervals
from sqlmr.compiler.dialects.spark.casts import converted, decimal_for, with_variant
from sqlmr.compiler.dialects.table import TableDialect
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import mix
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.lists import make_struct
from sqlmr.compiler.functions.table import FAMILIES
from sqlmr.errors import BindError

_TIMES = (t.DATE, t.TIMESTAMP, t.TIMESTAMPTZ)


def _decimal(precision: int = 10, scale: int = 0) -> t.Type:
    if not 0 <= scale <= precision or not 1 <= precision <= t.MAX_PRECISION:
        raise BindError("DECIMAL takes a precision from 1 to 38, and a scale up to that.")
    return t.decimal(precision, scale)


def _is_atomic(kind: t.Type) -> bool:
    return not kind.children


class SparkDialect(TableDialect):
    """The rules of ANSI mode: a text takes the type of what it meets, and must then spell a value of that type."""

    partition_overwrite_mode = "static"
    has_bare_variables = True
    has_sparse_pivots = True
    families = {  # noqa: RUF012
        **FAMILIES,
        "NUMBER": (lambda kind: kind.is_numeric, t.DOUBLE),
        "MOMENT": (lambda kind: kind.is_timestamp, t.TIMESTAMPTZ),
        "YEAR_MONTH": (intervals.is_year_month, None),
        "DAY_TIME": (intervals.is_day_time, None),
    }

    def number(self, spelling: str) -> Scalar:
        if "e" in spelling.lower():
            return double(float(spelling))
        value = Decimal(spelling)
        for kind in (t.INTEGER, t.BIGINT) if "." not in spelling else ():
            if kind.bounds[0] <= value <= kind.bounds[1]:
                return Literal(int(value), kind)
        scale = len(spelling.partition(".")[2])
        if (precision := max(len(value.as_tuple().digits), scale)) > t.MAX_PRECISION:
            raise BindError("A number has at most 38 digits. Write it with an exponent to get a DOUBLE.")
        return Literal(value if value else abs(value), t.decimal(precision, scale))

    def string(self, text: str) -> Scalar:
        return Literal(text, t.VARCHAR)

    def interval(self, amount: Scalar, unit: str) -> Scalar:
        if isinstance(amount, Literal) and amount.value is not None:
            return intervals.literal(str(amount.value), unit)
        if " TO " in unit or not unit:
            raise BindError("The amount of this interval must be a constant.")
        one = intervals.literal("1", unit)
        return intervals.from_count(call("*", self.cast(amount, t.BIGINT), folded(intervals.count_of(one))), one.type)

    def row(self, values: Sequence[Scalar], nodes: Sequence[exp.Expr]) -> Scalar:
        return struct_of(values, nodes)

    def has_members(self, kind: t.Type) -> bool:
        return self.has_members(kind.element) if kind.is_list else super().has_members(kind)

    def member(self, value: Scalar, name: str) -> Scalar:
        """Of an array of structs, it is the array of that field."""
        if value.type.is_list:
            return transformed(value, lambda item: self.member(item, name))
        return self.call("[]", value, text(name)) if value.type.is_map else super().member(value, name)

    def cast(self, value: Scalar, to: t.Type, *, lenient: bool = False) -> Scalar:
        result = converted(value, to, lenient=lenient)
        return folded(result) if isinstance(value, Literal) else result

    def condition(self, value: Scalar) -> Scalar:
        if value.type not in (t.BOOLEAN, t.NULL, t.VARCHAR):
            raise BindError(f"A condition must be BOOLEAN, not {value.type}.")
        return self.cast(value, t.BOOLEAN)

    def implicit_cost(self, value: Scalar, to: t.Type) -> int | None:
        return self._cost(value.type, to)

    def _cost(self, source: t.Type, to: t.Type) -> int | None:
        if source in (to, t.NULL):
            return 0
        if source.is_sequence and to.is_list:
            return self._cost(source.element, to.element)
        if source.is_numeric and to.is_numeric:
            return 1 if self.wider(source, to) == to else 10
        if source.is_temporal and to in _TIMES:
            return 1 if self.wider(source, to) == to else 10
        if source == t.VARCHAR and _is_atomic(to):
            return 20 if to in (t.DOUBLE, t.TIMESTAMPTZ) else 21
        return 30 if to == t.VARCHAR and _is_atomic(source) else None

    def common_type(self, values: Sequence[Scalar]) -> t.Type | None:
        common: t.Type | None = t.NULL
        for value in values:
            common = common and self.wider(common, value.type)
        return common

    def wider(self, a: t.Type, b: t.Type) -> t.Type | None:
        if t.NULL in (a, b):
            return b if a == t.NULL else a
        if a == b:
            return intervals.widest([a, b]) if a == t.INTERVAL else a
        if t.VARCHAR in (a, b):
            return self.with_text(b if a == t.VARCHAR else a)
        if a.is_exact and b.is_exact and (a.is_decimal or b.is_decimal):
            a, b = decimal_for(a), decimal_for(b)
            whole, scale = max(a.precision - a.scale, b.precision - b.scale), max(a.scale, b.scale)
            return t.decimal(whole + scale, max(0, min(scale, t.MAX_PRECISION - whole)))
        if a.is_numeric and b.is_numeric:
            return t.DOUBLE if a.is_float or b.is_float else mix(a, b)
        if a.children and a.physical.kind == b.physical.kind and len(a.children) == len(b.children):
            children = tuple(filter(None, map(self.wider, a.children, b.children)))
            return replace(a, children=children) if len(children) == len(a.children) else None
        return mix(a, b) if a.is_temporal and b.is_temporal else None

    def with_text(self, other: t.Type) -> t.Type | None:
        """The type of a mix of text and another type."""
        if other.is_numeric:
            return t.BIGINT if other.is_integer else t.DOUBLE
        return other if _is_atomic(other) and other != t.INTERVAL else None

    def mixed(self, values: Sequence[Scalar]) -> Sequence[Scalar]:
        alike = super().mixed(values)
        common = self.common_type(alike)
        return [with_variant(value, common) for value in alike] if common == t.INTERVAL else alike

    def compared(self, values: Sequence[Scalar]) -> Sequence[Scalar]:
        """Exact numbers and times are left as they are, so that a column stays bare for pruning."""
        kinds = {value.type for value in values} - {t.NULL}
        if len(kinds) < 2 or all(kind.is_exact for kind in kinds) or all(kind.is_temporal for kind in kinds):
            return values
        return self.mixed(values)

    def values_column(self, position: int) -> str:
        return f"col{position + 1}"

    def column_name(self, node: exp.Expr, spelling: str) -> str:
        match node:
            case exp.Anonymous() if node.name in ("explode", "explode_outer"):
                return "col"
            case exp.Cast(this=exp.Column() as column):
                return column.name
            case exp.Literal():
                return node.name
        return spelling.replace("count()", "count(1)")


def struct_of(values: Sequence[Scalar], nodes: Sequence[exp.Expr]) -> Scalar:
    """A field has the name of its alias or its column, and else is col1, col2 and so on."""
    named = exp.Alias | exp.Column | exp.Dot
    names = [node.alias_or_name if isinstance(node, named) else f"col{n}" for n, node in enumerate(nodes, 1)]
    is_unique = len({name.lower() for name in names}) == len(names)
    return make_struct(values, names if is_unique else [f"col{n}" for n in range(1, len(names) + 1)])


SPARK = SparkDialect("spark", "Spark SQL")
SPARK.types |= {
    "BOOLEAN": t.BOOLEAN,
    **dict.fromkeys(("TINYINT", "BYTE"), t.TINYINT),
    **dict.fromkeys(("SMALLINT", "SHORT"), t.SMALLINT),
    **dict.fromkeys(("INT", "INTEGER"), t.INTEGER),
    **dict.fromkeys(("BIGINT", "LONG"), t.BIGINT),
    **dict.fromkeys(("FLOAT", "REAL"), t.FLOAT),
    "DOUBLE": t.DOUBLE,
    **dict.fromkeys(("DECIMAL", "DEC", "NUMERIC"), _decimal),
    "STRING": t.VARCHAR,
    **dict.fromkeys(("VARCHAR", "CHAR", "CHARACTER"), lambda length=0: t.VARCHAR),
    "BINARY": t.BLOB,
    "DATE": t.DATE,
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_LTZ"), t.TIMESTAMPTZ),
    "TIMESTAMP_NTZ": t.TIMESTAMP,
    "VOID": t.NULL,
    **{f"INTERVAL {kind.variant}": kind for kind in intervals.TYPES},
}
SPARK.advice |= {
    "monotonically_increasing_id": "Use row_number() OVER (ORDER BY ...).",
    "input_file_name": "Read the files with read_parquet or read_csv and filename = true.",
    **dict.fromkeys(("reflect", "java_method"), "Register a Python function."),
    **dict.fromkeys(("parse_json", "variant_get"), "Use from_json or get_json_object."),
}
