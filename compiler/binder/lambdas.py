"""Binds lambdas, and the calls whose arguments cannot be bound one by one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Subquery
from sqlmr.compiler.algebra.scalars import Column, Lambda, Scalar, null
from sqlmr.compiler.binder.context import Entry, Scope
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast, common_type
from sqlmr.errors import BindError, UnsupportedError

if TYPE_CHECKING:
    from sqlmr.compiler.binder.expressions import Binder


def written_lambda(binder: Binder, node: exp.Expr) -> tuple[Binder, exp.Lambda] | None:
    """The lambda that an argument is, perhaps by way of a macro's parameter, and the binder of the place it stands."""
    passed = binder.context.argument_for(node)
    owner, written = (passed.binder, passed.node) if passed else (binder, node)
    return (owner, written) if isinstance(written, exp.Lambda) else None


def _bind(binder: Binder, node: exp.Lambda, kinds: Sequence[t.Type]) -> Lambda:
    parameters = tuple(Column(name.name, kind) for name, kind in zip(node.expressions, kinds, strict=False))
    scope = Scope([Entry(None, parameter.name, parameter) for parameter in parameters], binder.scope)
    scope.is_lambda = True
    body = binder.within(scope).plain(node.this, "a lambda")
    if Subquery in body.kinds:
        raise UnsupportedError("A subquery in a lambda is not supported.")
    return Lambda(parameters, body, body.type)


def _element(items: t.Type) -> t.Type:
    return items.element if items.is_sequence else t.NULL


def bind_item_lambda(binder: Binder, node: exp.Lambda, items: t.Type) -> Scalar:
    if len(node.expressions) > 2:
        raise BindError("A lambda takes the item and, if wanted, its position.")
    return _bind(binder, node, (_element(items), t.BIGINT))


def bind_invoke(binder: Binder, node: exp.Expr) -> Scalar:
    found = written_lambda(binder, node.expressions[0]) if node.expressions else None
    if not found or len(found[1].expressions) != len(node.expressions) - 1:
        raise BindError("invoke takes a lambda, and then a value for each of its parameters.")
    values = [binder.bind(argument) for argument in node.expressions[1:]]
    return call("invoke", _bind(*found, [value.type for value in values]), *values)


def bind_reduce(binder: Binder, node: exp.Expr) -> Scalar:
    """The running value has a type that holds both the first value and what the lambda makes of that."""
    found = written_lambda(binder, node.expressions[1]) if len(node.expressions) in (2, 3) else None
    if not found or len(found[1].expressions) not in (2, 3):
        raise BindError(
            f"{node.name} takes a list, a lambda and, if wanted, an initial value. "
            "The lambda takes the value so far, the item and, if wanted, its position."
        )
    items, *initial = (binder.bind(argument) for argument in node.expressions[::2])
    if items.type == t.NULL:
        return items
    element = _element(items.type)
    first = initial[0].type if initial else element
    function = _bind(*found, (first, element, t.BIGINT))
    if (kind := common_type([null(first), function.body])) is None:
        raise BindError(f"{node.name} starts with {first}, but its lambda gives {function.type}. Add a cast.")
    if not initial:
        items, element = cast(items, t.list_of(kind)), kind
    if kind != first:
        function = _bind(*found, (kind, element, t.BIGINT))
    function = function.but(body=cast(function.body, kind), type=kind)
    return call("list_reduce", items, function, *[cast(value, kind) for value in initial])
