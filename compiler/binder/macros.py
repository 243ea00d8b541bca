"""Defines and expands macros: the user's, and the built-in functions that are written in SQL.

An argument is bound where the call stands, and the body sees only its parameters, so neither captures the other's
names. An argument that means nothing at the call, such as a column of a table in the body, is bound where it is used.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from sqlglot import exp

from sqlmr import grammar
from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, Literal, Scalar, Term
from sqlmr.compiler.binder.context import Argument, Context, Scope, UnknownColumn
from sqlmr.compiler.binder.histograms import TABLE_MACROS
from sqlmr.compiler.binder.placement import forbid
from sqlmr.compiler.binder.type_names import type_of
from sqlmr.compiler.functions import FUNCTIONS
from sqlmr.compiler.functions.casts import cast, implicit_cost
from sqlmr.compiler.functions.folding import fold
from sqlmr.compiler.rewrites import rewrite
from sqlmr.compiler.rewrites.name_outputs import spell
from sqlmr.errors import BindError, Error

if TYPE_CHECKING:
    from sqlmr.compiler.binder.expressions import Binder

# An overload with an untyped parameter fits worse than one whose type the argument has or may take.
_UNTYPED_COST = 100


class Macro(NamedTuple):
    name: str
    overloads: tuple[exp.Expr, ...]
    is_built_in: bool


@functools.lru_cache(maxsize=1024)
def _overloads_in(text: str) -> tuple[exp.Expr, ...]:
    return tuple(rewrite(grammar.parse(text)[0]).expression.expressions)


def built_in(name: str, definition: str) -> Macro:
    return Macro(name, _overloads_in(f"CREATE MACRO built_in{definition}"), True)


def users_macro(context: Context, kind: str, name: str) -> Macro | None:
    """The body of a built-in function sees none, so that it means the same whatever the user defines."""
    found = None if context.in_built_in else context.catalog.definitions(kind).get(name)
    return Macro(found.name, _overloads_in(found.text), False) if found else None


def scalar_macro(context: Context, name: str) -> Macro | None:
    """A user's macro hides a built-in function, but not one that is written in Python."""
    if context.python_function(name):
        return None
    function = FUNCTIONS.get(name)
    own = users_macro(context, "MACRO", name)
    return own or (built_in(name, function.definition) if function and function.definition else None)


def table_macro(context: Context, name: str) -> Macro | None:
    own = users_macro(context, "TABLE MACRO", name)
    is_built_in = name in TABLE_MACROS and not context.python_function(name)
    return own or (built_in(name, TABLE_MACROS[name]) if is_built_in else None)


def arguments_of(binder: Binder, call: exp.Expr) -> tuple[list[Argument], dict[str, Argument]]:
    """A call's positional arguments and its named ones."""
    positional: list[Argument] = []
    named: dict[str, Argument] = {}
    for node in call.expressions:
        if not isinstance(node, exp.PropertyEQ):
            if named:
                raise BindError(f"In a call of {call.name}, an argument without a name follows one with a name.")
            positional.append(_argument(binder, node))
        elif node.name.lower() in named:
            raise BindError(f'The argument "{node.name}" is given twice.')
        else:
            named[node.name.lower()] = _argument(binder, node.expression)
    return positional, named


def _argument(binder: Binder, node: exp.Expr) -> Argument:
    if passed_on := binder.context.argument_for(node):
        return passed_on
    try:
        value = None if isinstance(node, exp.Lambda) else binder.bind(node)
    except UnknownColumn:
        value = None
    return Argument(value, node, binder)


def expand_scalar(
    binder: Binder, macro: Macro, positional: Sequence[Argument], named: Mapping[str, Argument]
) -> Scalar:
    overload, arguments = _choose(binder, macro, positional, named)
    if overload.this.find(exp.Select):
        arguments = {name: _for_subquery(argument, binder.scope, macro) for name, argument in arguments.items()}
    with _inside(binder.context, macro, overload, arguments) as context:
        return binder.in_macro(context).bind(overload.this)


def expand_table(binder: Binder, macro: Macro, call: exp.Expr) -> Query:
    overload, arguments = _choose(binder, macro, *arguments_of(binder, call))
    for argument in arguments.values():
        if argument.value:
            forbid(argument.value, f"the arguments of {macro.name}")
    with _inside(binder.context, macro, overload, arguments) as context:
        return context.bind(overload.this, None)


@contextmanager
def _inside(context: Context, macro: Macro, overload: exp.Expr, arguments: Mapping[str, Argument]) -> Iterator[Context]:
    """The context of a body. An error in it is given the place of the call, since the body's text is gone."""
    if any(overload is other for other in context.macros):
        raise BindError(f'The macro "{macro.name}" depends on itself.')
    try:
        yield dataclasses.replace(
            context, arguments=arguments, macros=(*context.macros, overload), in_built_in=macro.is_built_in
        )
    except Error as error:
        where = f"In {macro.name}: " if macro.is_built_in else f'In the macro "{macro.name}": '
        error.args, error.offset = (("" if context.in_built_in else where) + error.args[0],), None
        raise


def _for_subquery(argument: Argument, scope: Scope, macro: Macro) -> Argument:
    """An argument whose aggregates the calling query computes, even if the body uses it in a subquery."""

    def lend(term: Term) -> Term:
        if isinstance(term, AggregateCall):
            return scope.lent.setdefault(term, Column(term.name, term.type))
        return term.map_terms(lend) if AggregateCall in term.kinds else term

    if argument.value is None:
        return argument
    value = forbid(argument.value, f"the arguments of {macro.name}, which has a subquery", AggregateCall)
    lent = lend(value)
    assert isinstance(lent, Scalar)
    return dataclasses.replace(argument, value=lent)


def _choose(
    binder: Binder, macro: Macro, positional: Sequence[Argument], named: Mapping[str, Argument]
) -> tuple[exp.Expr, dict[str, Argument]]:
    """The overload that fits best, and an argument for each of its parameters."""
    fits = [(fit, overload) for overload in macro.overloads if (fit := _fit(binder, overload, positional, named))]
    if not fits:
        given = [*map(_type_name, positional), *[f"{name} := {_type_name(each)}" for name, each in named.items()]]
        taken = ", ".join(f"({signature})" for signature in signatures(macro))
        raise BindError(f"{macro.name} does not take ({', '.join(given)}). It takes {taken}.")
    (_, arguments), overload = min(fits, key=lambda each: each[0][0])
    return overload, arguments


def _type_name(argument: Argument) -> str:
    if isinstance(argument.node, exp.Lambda):
        return "LAMBDA"
    return str((argument.value or argument.binder.bind(argument.node)).type)


def _fit(
    binder: Binder, overload: exp.Expr, positional: Sequence[Argument], named: Mapping[str, Argument]
) -> tuple[int, dict[str, Argument]] | None:
    """The cost of the casts that an overload needs, and the arguments after them."""
    names = [parameter.name.lower() for parameter in overload.expressions]
    if len(positional) > len(names) or not named.keys() <= set(names[len(positional) :]):
        return None
    arguments, total = {**dict(zip(names, positional, strict=False)), **named}, 0
    for name, parameter in zip(names, overload.expressions, strict=True):
        is_given, default = name in arguments, parameter.args.get("default")
        if not is_given:
            if default is None:
                return None
            arguments[name] = Argument(binder.within(Scope()).bind(default), default, binder)
        value, cost = arguments[name].value, _UNTYPED_COST
        if parameter.args.get("kind") and value:
            kind = type_of(parameter.args["kind"], binder.context.catalog)
            if (found := implicit_cost(value, kind)) is None:
                return None
            cost, value = found, fold(cast(value, kind), binder.context.catalog)
            arguments[name] = dataclasses.replace(arguments[name], value=value)
        total += cost if is_given else 0
    return total, arguments


def signatures(macro: Macro) -> list[str]:
    return [", ".join(map(_spell_parameter, overload.expressions)) for overload in macro.overloads]


def _spell_parameter(parameter: exp.Expr) -> str:
    kind, default = parameter.args.get("kind"), parameter.args.get("default")
    return parameter.name + (f" {spell(kind)}" if kind else "") + (f" := {spell(default)}" if default else "")


def check_overloads(binder: Binder, name: str, overloads: Sequence[exp.Expr]) -> None:
    """Refuse a definition that no call could use. What its body names is only looked up when it is called."""
    seen = set()
    for overload in overloads:
        kinds = tuple(
            each.args.get("kind") and type_of(each.args["kind"], binder.context.catalog)
            for each in overload.expressions
        )
        if kinds in seen:
            raise BindError(f'Two overloads of "{name}" have the same parameters.')
        seen.add(kinds)
        names: list[str] = []
        defaults = [each.args["default"] for each in overload.expressions if each.args.get("default")]
        for parameter, kind in zip(overload.expressions, kinds, strict=True):
            start, default = parameter.this.meta["start"], parameter.args.get("default")
            if parameter.name.lower() in names:
                raise BindError(f'The parameter "{parameter.name}" is named twice.', start)
            names.append(parameter.name.lower())
            if default is None and len(names) > len(kinds) - len(defaults):
                raise BindError(f'"{parameter.name}" needs a default, since a parameter before it has one.', start)
            if default and not isinstance(value := binder.bind(default), Literal):
                raise BindError(f'The default of "{parameter.name}" must be a constant.', start)
            if default and kind and implicit_cost(value, kind) is None:
                raise BindError(f'The default of "{parameter.name}" is {value.type}, not {kind}.', start)
