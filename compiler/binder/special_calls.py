"""Calls that need more than their arguments' values: the text of the query, or the session."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Subquery
from sqlmr.compiler.algebra.scalars import TRUE, Call, Lambda, Scalar, null, text
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.table import constant
from sqlmr.compiler.rewrites.name_outputs import spell
from sqlmr.errors import BindError, UnsupportedError

if TYPE_CHECKING:
    from sqlmr.compiler.binder.expressions import Binder


def _only_argument(node: exp.Expr) -> exp.Expr:
    if len(node.expressions) != 1:
        raise BindError(f"{node.name} takes one argument.")
    argument: exp.Expr = node.expressions[0]
    return argument


def _try(binder: Binder, node: exp.Expr) -> Scalar:
    value = binder.plain(_only_argument(node), "TRY")
    if Subquery in value.kinds:
        raise UnsupportedError("A subquery in TRY is not supported.")
    return Call("try", (TRUE, Lambda((), value, value.type)), value.type) if value.effect else value


def _alias(binder: Binder, node: exp.Expr) -> Scalar:
    argument = _only_argument(node)
    binder.bind(argument)
    if isinstance(node.parent, exp.Alias):
        return text(node.parent.alias)
    return text(argument.name if isinstance(argument, exp.Column) else spell(argument))


def _variable(binder: Binder, node: exp.Expr) -> Scalar:
    name = constant(cast(binder.bind(_only_argument(node)), t.VARCHAR), "A variable's name").value
    return binder.context.catalog.variables.get(name.lower(), null())


def _unpack(binder: Binder, node: exp.Expr) -> Scalar:
    raise BindError("*COLUMNS and UNPACK can only stand among the arguments of a function or in a list.")


SPECIAL_CALLS: dict[str, Callable[[Binder, exp.Expr], Scalar]] = {
    "alias": _alias,
    "getvariable": _variable,
    "try": _try,
    "unpack": _unpack,
}
