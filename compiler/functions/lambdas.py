"""Builds lambdas for the functions that are defined with them, and defines the functions that only apply one."""

from collections.abc import Callable, Sequence

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Column, Effect, Lambda, Scalar
from sqlmr.compiler.functions.table import Section

_lists = Section("Lists and structs")


def lambda_of(kinds: Sequence[t.Type], body: Callable[..., Scalar]) -> Lambda:
    parameters = tuple(Column("parameter", kind) for kind in kinds)
    value = body(*parameters)
    return Lambda(parameters, value, value.type)


def transformed(items: Scalar, body: Callable[[Scalar], Scalar]) -> Scalar:
    function = lambda_of([items.type.element], body)
    return Call("list_transform", (items, function), t.list_of(function.type))


def let(values: Sequence[Scalar], body: Callable[..., Scalar]) -> Scalar:
    """The body with a column for each value. A lambda in it can then use a value that is an aggregate."""
    return _invoke(lambda_of([value.type for value in values], body), *values)


# The binder gives the lambdas of these two their parameters' types.
@_lists("invoke", "LAMBDA, ANY...")
def _applied(function: Lambda, *values: Scalar) -> Scalar:
    if all(isinstance(value, Column) for value in values):
        return function.body.substitute(dict(zip(function.parameters, values, strict=True)))
    return _invoke(function, *values)


def _invoke(function: Lambda, *values: Scalar) -> Scalar:
    return Call("invoke", (*values, function), function.type)


@_lists("list_reduce array_reduce reduce", "LIST, LAMBDA | LIST, LAMBDA, ANY")
def _reduce(items: Scalar, function: Lambda, *initial: Scalar) -> Scalar:
    return Call("list_reduce", (items, function, *initial), function.type, Effect.FAILS)
