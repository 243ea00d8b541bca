"""Binds the calls of another dialect by that dialect's table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Subquery
from sqlmr.compiler.algebra.scalars import Scalar, null
from sqlmr.compiler.binder.context import Context, Entry, Scope
from sqlmr.compiler.binder.placement import StructSpread, UnnestCall
from sqlmr.compiler.dialects.table import Rows, TableDialect, WrittenLambda
from sqlmr.errors import BindError, UnsupportedError

if TYPE_CHECKING:
    from sqlmr.compiler.binder.expressions import Binder


def table_for(context: Context, name: str) -> TableDialect | None:
    """The dialect whose table gives a name its meaning. None in our own dialect, and for a function of the user's."""
    if not isinstance(context.dialect, TableDialect) or context.python_function(name):
        return None
    is_macro = any(name in context.catalog.definitions(kind) for kind in ("MACRO", "TABLE MACRO"))
    return None if is_macro else context.dialect


def bind_entry(binder: Binder, dialect: TableDialect, node: exp.Expr) -> Scalar:
    """A call of a scalar function or a table function."""
    entry = dialect.entry(node.name)
    positional: list[Scalar] = []
    named: dict[str, Scalar] = {}
    for argument in node.expressions:
        if isinstance(argument, exp.PropertyEQ):
            named[argument.name.lower()] = binder.bind(argument.expression)
        elif named:
            raise BindError(f"In a call of {node.name}, an argument without a name follows one with a name.")
        elif isinstance(argument, exp.Lambda):
            positional.append(_written(binder, argument))
        else:
            positional.append(binder.bind(argument.unalias() if entry.reads_call else argument))
    return dialect.apply(entry, node.name, dialect.in_order(entry, positional, named) if named else positional, node)


def as_select_item(value: Scalar) -> Scalar:
    """In a select list, a table function gives a row for each of its own."""
    if not isinstance(value, Rows):
        return value
    item = UnnestCall(value.items, value.items.type.element)
    return item if value.name else StructSpread(item, item.type, 1, False)


def _written(binder: Binder, node: exp.Lambda) -> WrittenLambda:
    names = [parameter.name for parameter in node.expressions]

    def apply(*values: Scalar) -> Scalar:
        if len(values) != len(names):
            raise BindError(
                f"This lambda must have {len(values)} parameters, not {len(names)}.", node.meta.get("start")
            )
        scope = Scope([Entry(None, *pair) for pair in zip(names, values, strict=True)], binder.scope)
        scope.is_lambda = True
        body = binder.within(scope).plain(node.this, "a lambda")
        if Subquery in body.kinds:
            raise UnsupportedError("A subquery in a lambda is not supported.")
        return body

    return WrittenLambda((), null(), t.NULL, len(names), apply)
