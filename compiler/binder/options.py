"""Binds WITH (name = value, ...): the options of ANALYZE, and the statistics that declare a table."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal
from sqlmr.compiler.binder.context import Context, Scope, pointing_at
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.catalog import ColumnStatistics, Field
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.folding import fold
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.errors import BindError, did_you_mean


def bind_options(node: exp.Expr | None, context: Context, known: Mapping[str, t.Type]) -> dict[str, Any]:
    options = {}
    for option in node.expressions if node else []:
        with pointing_at(option):
            name = option.name.lower()
            if name not in known:
                hint = did_you_mean(name, known) or f" The options are {', '.join(known)}."
                raise BindError(f'There is no option "{option.name}" here.{hint}')
            value = fold(cast(Binder(context, Scope()).bind(option.expression), known[name]), context.catalog)
            if not isinstance(value, Literal) or value.value is None:
                raise BindError(f"The option {name} takes a constant {known[name]}.")
            options[name] = value.value
    return options


def declare(name: str, fields: Sequence[Field], node: exp.Expr, context: Context) -> DeclaredTable:
    """A column that says nothing has a different value in every row."""
    rows = bind_options(node.args.get("properties"), context, {"rows": t.BIGINT}).get("rows", -1)
    if rows < 0:
        raise BindError("A table that is declared by its statistics needs WITH (rows = N).")
    widths, columns = [], []
    for field, definition in zip(fields, node.this.expressions, strict=True):
        known = dict.fromkeys(("distinct_values", "null_fraction", "width"), t.DOUBLE)
        given = bind_options(definition.find(exp.Properties), context, known | {"min": field.type, "max": field.type})
        distinct, nulls = given.get("distinct_values", rows), given.get("null_fraction", 0.0)
        widths.append(given.get("width", field.type.width))
        if not (0 <= distinct <= rows and 0 <= nulls <= 1 and 0 < widths[-1] < 1e12):
            raise BindError(
                f'For "{field.name}", distinct_values must be from 0 to the number of rows, '
                "null_fraction from 0 to 1, and width a positive number of bytes."
            )
        columns.append(ColumnStatistics(max(distinct, 1), nulls, given.get("min"), given.get("max")))
    return DeclaredTable(name, tuple(fields), rows, tuple(widths), tuple(columns))
