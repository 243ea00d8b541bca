"""Binds function calls: scalar, aggregate and window."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import (
    TRUE,
    AggregateCall,
    Call,
    Column,
    Effect,
    Literal,
    Scalar,
    SortKey,
    Term,
    WindowCall,
)
from sqlmr.compiler.binder import macros
from sqlmr.compiler.binder.collations import collated_call, key_of
from sqlmr.compiler.binder.context import Argument, Scope
from sqlmr.compiler.binder.dialect_calls import as_select_item, bind_entry, table_for
from sqlmr.compiler.binder.frames import bind_frame, frame_order
from sqlmr.compiler.binder.lambdas import bind_invoke, bind_item_lambda, bind_reduce, written_lambda
from sqlmr.compiler.binder.list_order import with_default_order
from sqlmr.compiler.binder.placement import AFTER_GROUPING, GroupingCall, StructSpread, UnnestCall, forbid
from sqlmr.compiler.binder.special_calls import SPECIAL_CALLS
from sqlmr.compiler.binder.type_names import spelt_out
from sqlmr.compiler.dialects.table import TableDialect
from sqlmr.compiler.functions import FUNCTIONS, call, json
from sqlmr.compiler.functions.aggregates import POSITIONAL, data_arguments
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.domains import within_domain
from sqlmr.compiler.functions.folding import fold
from sqlmr.compiler.functions.hints import hint_for, refuse_lacking
from sqlmr.compiler.functions.lists import make_struct
from sqlmr.compiler.functions.table import constant
from sqlmr.compiler.functions.windows import completed
from sqlmr.errors import BindError, UnsupportedError, did_you_mean

if TYPE_CHECKING:
    from sqlmr.compiler.binder.expressions import Binder

_UNNEST_OPTIONS = {"recursive": t.BOOLEAN, "max_depth": t.BIGINT, "keep_parent_names": t.BOOLEAN}
_IN_EVERY_DIALECT = ("getvariable",)
_MODIFIERS = {"distinct": "DISTINCT", "order": "ORDER BY", "filter": "FILTER", "ignore_nulls": "IGNORE NULLS"}


def bind_call(binder: Binder, node: exp.Expr) -> Scalar:
    if (schema := node.meta.get("qualifier")) and macros.scalar_macro(binder.context, f"{schema}.{node.name}"):
        node = node.copy()  # what was taken for a method's column is the macro's schema
        node.set("this", f"{schema}.{node.name}")
        node.set("expressions", node.expressions[1:])
    if isinstance(node, exp.Window):
        return _window(binder, node)
    if (dialect := table_for(binder.context, node.name)) and node.name not in _IN_EVERY_DIALECT:
        return _dialect_call(binder, dialect, node)
    special = {"grouping": _grouping, "grouping_id": _grouping, "unnest": _unnest, "invoke": bind_invoke}
    special |= dict.fromkeys(("struct_pack", "struct_insert", "struct_update"), _struct)
    special |= dict.fromkeys(FUNCTIONS["list_reduce"].names, bind_reduce) | SPECIAL_CALLS
    if binder.context.python_function(node.name):
        special.clear()
    macro = macros.scalar_macro(binder.context, node.name)
    if macro and not any(map(node.args.get, _MODIFIERS)):
        return macros.expand_scalar(binder, macro, *macros.arguments_of(binder, node))
    kind = "scalar" if node.name in special else _kind(binder, node)
    if kind == "window":
        raise BindError(f"{node.name} needs an OVER clause.")
    if kind == "aggregate":
        return _lend(binder.scope, _aggregate(binder.within(binder.scope), node, lambda primitive: primitive))
    _refuse(node, *_MODIFIERS)
    if node.name in special:
        return special[node.name](binder, node)
    arguments: list[Scalar] = []
    for argument in node.expressions:
        found = written_lambda(binder, argument) if arguments else None
        arguments.append(bind_item_lambda(*found, arguments[0].type) if found else binder.bind(argument))
    return apply(binder, node.name, arguments)


def _dialect_call(binder: Binder, dialect: TableDialect, node: exp.Expr) -> Scalar:
    kind = dialect.entry(node.name).kind
    if kind == "window":
        raise BindError(f"{node.name} needs an OVER clause.")
    if kind == "aggregate":
        return _lend(binder.scope, _aggregate(binder.within(binder.scope), node, lambda primitive: primitive))
    _refuse(node, *_MODIFIERS)
    return as_select_item(bind_entry(binder, dialect, node))


def apply(binder: Binder, name: str, arguments: list[Scalar]) -> Scalar:
    """A scalar function or operator, under the collations of its arguments and the session's settings."""
    if not macros.scalar_macro(binder.context, name) and not binder.context.python_function(name):
        name, arguments = with_default_order(name, arguments, binder.context.settings)
    if collated := collated_call(name, arguments, binder.context):
        return collated
    value = _call(binder, name, arguments)
    return value if binder.context.settings.ieee_floating_point_ops else within_domain(name, arguments, value)


def _call(binder: Binder, name: str, arguments: list[Scalar]) -> Scalar:
    if macro := macros.scalar_macro(binder.context, name):
        value = macros.expand_scalar(binder, macro, [Argument(each, exp.Null(), binder) for each in arguments], {})
        if AggregateCall not in value.kinds:
            raise BindError(f"{name} is no aggregate, so it takes no OVER, FILTER, DISTINCT or ORDER BY.")
        return value
    if own := binder.context.python_function(name):
        return own.call(*arguments)
    if name in json.TRANSFORMS:
        arguments = json.with_structure_spelt(arguments, partial(spelt_out, catalog=binder.context.catalog))
    return call(name, *arguments)


def _kind(binder: Binder, node: exp.Expr) -> str:
    if dialect := table_for(binder.context, node.name):
        return dialect.entry(node.name, windowed=True).kind
    if own := binder.context.python_function(node.name):
        if own.kind == "table":
            raise BindError(f"{node.name} is a table function. Call it in FROM.")
        return own.kind
    if macros.scalar_macro(binder.context, node.name):  # it has OVER or a modifier, which go to its aggregates
        return "aggregate"
    if node.name not in FUNCTIONS:
        refuse_lacking(node.name)
        catalog = binder.context.catalog
        if node.name in catalog.definitions("TABLE MACRO"):
            raise BindError(f"{node.name} is a table macro. Call it in FROM.")
        hint = did_you_mean(node.name, [*catalog.functions, *catalog.definitions("MACRO")]) or hint_for(node.name)
        raise BindError(f'There is no function "{node.name}".{hint}')
    return FUNCTIONS[node.name].kind


def _refuse(node: exp.Expr, *modifiers: str) -> None:
    for modifier in modifiers:
        if node.args.get(modifier):
            raise UnsupportedError(f"{_MODIFIERS[modifier]} is not supported for {node.name} here.")


def _grouping(binder: Binder, node: exp.Expr) -> Scalar:
    return GroupingCall(tuple(binder.plain(key, "GROUPING") for key in node.expressions), t.BIGINT)


def _unnest(binder: Binder, node: exp.Expr) -> Scalar:
    """Each level of lists, and then of structs, counts towards the depth."""
    options = _unnest_options(binder, node.expressions[1:])
    depth = options.get("max_depth", sys.maxsize if options.get("recursive") else 1)
    if not node.expressions or depth < 1:
        raise BindError("unnest takes a list or a struct, and a max_depth of at least 1.")
    value = binder.bind(node.expressions[0])
    if not value.type.is_struct:
        value, depth = UnnestCall(items := as_list(value), items.type.element), depth - 1
        while depth and value.type.is_sequence:
            value, depth = UnnestCall(as_list(value), value.type.element), depth - 1
        if not (depth and value.type.is_struct):
            return value
    return StructSpread(value, value.type, depth, bool(options.get("keep_parent_names")))


def _unnest_options(binder: Binder, nodes: list[exp.Expr]) -> dict[str, Any]:
    options = {}
    for node in nodes:
        if not isinstance(node, exp.PropertyEQ) or (name := node.name.lower()) not in _UNNEST_OPTIONS:
            raise BindError(f"In a select list, unnest takes one value and the options {', '.join(_UNNEST_OPTIONS)}.")
        value = fold(cast(binder.bind(node.expression), _UNNEST_OPTIONS[name]), binder.context.catalog)
        options[name] = constant(value, f"The option {name}").value
    return options


def as_list(value: Scalar) -> Scalar:
    if not value.type.is_sequence and value.type != t.NULL:
        raise BindError(f"unnest takes a list, not {value.type}.")
    return cast(value, value.type.physical if value.type.is_sequence else t.list_of(t.NULL))


def _struct(binder: Binder, node: exp.Expr) -> Scalar:
    """struct_pack, and the functions that take a struct and then fields to add to it."""
    fields = node.expressions[0 if node.name == "struct_pack" else 1 :]
    if not fields or not all(isinstance(field, exp.PropertyEQ | exp.Column) for field in fields):
        raise BindError("Each field of a struct needs a name, as in struct_pack(a := 1).")
    values = [binder.bind(field.expression if isinstance(field, exp.PropertyEQ) else field) for field in fields]
    packed = make_struct(values, [field.name for field in fields])
    return packed if node.name == "struct_pack" else call(node.name, binder.bind(node.expressions[0]), packed)


def _expand(
    binder: Binder, node: exp.Expr, name: str, arguments: list[Scalar], finish: Callable[[Any], Scalar]
) -> Scalar:
    """Apply a call's function, or our own of another `name`, and pass each of its primitives through `finish`.

    The arguments may hold aggregates too, as in sum(sum(x)) OVER (), so columns stand in for them meanwhile.
    """
    stand_ins = {
        value: Column("argument", value.type, collation=value.collation)
        for value in arguments
        if not isinstance(value, Literal)
    }
    values = {column: value for value, column in stand_ins.items()}

    def visit(term: Term) -> Term:
        if isinstance(term, AggregateCall | WindowCall):
            return finish(term.substitute(values))
        return values[term] if term in values else term.map_terms(visit)  # type: ignore[index]

    given = [stand_ins.get(value, value) for value in arguments]
    if name == node.name and (dialect := table_for(binder.context, name)):
        result = visit(dialect.apply(dialect.entry(name, windowed=_is_windowed(node)), name, given, node))
    else:
        result = visit(_call(binder, name, given))
    assert isinstance(result, Scalar)
    return result


def _aggregate(binder: Binder, node: exp.Expr, finish: Callable[[AggregateCall], Scalar], *allowed: type) -> Scalar:
    dialect = table_for(binder.context, node.name)
    if not (dialect and dialect.entry(node.name).skips_nulls):
        _refuse(node, "ignore_nulls")
    clause = f"the arguments of {node.name}"
    written = [each.expression if _names_quantile(node, each) else each for each in node.expressions]
    arguments = [binder.plain(argument, clause, *allowed) for argument in written]
    condition = binder.condition(node.args["filter"], "FILTER", *allowed) if node.args.get("filter") else None
    order = _sort_keys(binder, node.args.get("order"), clause, *allowed)
    name, arguments = _by_collation(node, arguments, binder)
    distinct: tuple[Scalar, ...] = ()
    if node.args.get("distinct") and name == node.name:
        distinct = tuple(value for value in arguments if not isinstance(value, Literal)) or tuple(arguments[:1])
        if not all(_follows_from(key.value, arguments) for key in order):
            raise BindError("With DISTINCT, an aggregate can only be ordered by its arguments, or functions of them.")

    def modify(primitive: AggregateCall) -> Scalar:
        if node.args.get("ignore_nulls") and primitive.name in POSITIONAL:
            primitive = filtered(primitive, logic.is_not_null(primitive.args[0]))
        if primitive.name in (*POSITIONAL, "mode"):
            primitive = primitive.but(order=primitive.order + order)
        if primitive.name == "quantile" and _counts_from_top(node, order):
            if primitive.args[3] == TRUE:
                raise BindError("With ORDER BY ... DESC, a quantile must be a number between 0 and 1.")
            primitive = primitive.but(args=(*primitive.args[:3], TRUE))
        if primitive.name not in ("min", "max"):
            primitive = primitive.but(distinct=primitive.distinct or distinct)
        return finish(filtered(primitive, condition) if condition else primitive)

    return _expand(binder, node, name, arguments, modify)


def _names_quantile(node: exp.Expr, argument: exp.Expr) -> bool:
    is_named = isinstance(argument, exp.PropertyEQ) and argument.name.lower() == "quantile"
    return is_named and node.name.startswith(("quantile", "percentile_"))


def _follows_from(term: Term, values: list[Scalar]) -> bool:
    if term in values or isinstance(term, Literal):
        return True
    is_function = isinstance(term, Call) and term.own_effect < Effect.PINNED
    return is_function and all(_follows_from(part, values) for part in term.terms())


def _by_collation(node: exp.Expr, arguments: list[Scalar], binder: Binder) -> tuple[str, list[Scalar]]:
    """An aggregate's name and arguments, changed so that it compares text by its collation."""
    name, keys = node.name, [key_of(argument, binder.context) for argument in arguments]
    if name.startswith(("arg_m", "argm", "min_by", "max_by")):
        return name, [*arguments[:1], *keys[1:]]
    if name == "count" or keys[:1] == arguments[:1]:
        return name, keys if name == "count" else arguments
    if name in ("min", "max"):
        return f"arg_{name}", [arguments[0], *keys]
    if node.args.get("distinct"):
        raise UnsupportedError(f"{name}(DISTINCT ...) of text with a collation is not supported.")
    return name, arguments


def _counts_from_top(node: exp.Expr, order: tuple[SortKey, ...]) -> bool:
    """Whether a quantile's ORDER BY reverses it. DuckDB ignores the ORDER BY of the other spellings and forms."""
    if len(order) != 1 or not order[0].descending:
        return False
    return node.name.startswith("percentile_") or (node.name.startswith("quantile_") and not _is_windowed(node))


def _is_windowed(node: exp.Expr) -> bool:
    return isinstance(node.parent, exp.Window) and node.arg_key == "this"


def filtered(primitive: AggregateCall, condition: Scalar) -> AggregateCall:
    """Most primitives skip NULLs, so a masked argument is all that FILTER needs. It guards the argument too."""
    values = primitive.args or (TRUE,)
    masked = len(data_arguments(primitive)) or 1
    args = (*[logic.only_if(condition, value) for value in values[:masked]], *values[masked:])
    primitive = primitive.but(args=args, distinct=tuple(logic.only_if(condition, v) for v in primitive.distinct))
    if primitive.name not in POSITIONAL:
        return primitive
    kept = logic.all_of([condition, primitive.filter or TRUE])
    return primitive.but(filter=kept, distinct=(*primitive.distinct, kept) if primitive.distinct else ())


def _lend(scope: Scope, value: Scalar) -> Scalar:
    """An aggregate of only an enclosing query's columns is computed by that query."""
    owner = next((level for level in scope.levels() if level.columns & value.columns), scope)
    if owner is scope:
        return value

    def visit(term: Any) -> Any:
        if isinstance(term, AggregateCall):
            return owner.lent.setdefault(term, Column(term.name, term.type, collation=term.collation))
        return term.map_terms(visit)

    lent: Scalar = visit(value)
    return lent


def _sort_keys(binder: Binder, order: exp.Expr | None, clause: str, *allowed: type) -> tuple[SortKey, ...]:
    keys = order.expressions if order else []
    return tuple(binder.sort_key(key, binder.plain(key.this, clause, *allowed)) for key in keys)


def _window(binder: Binder, node: exp.Window) -> Scalar:
    function = node.this
    is_aggregate = function.args.get("filter") or (function.args.get("order") and not function.args.get("ignore_nulls"))
    if not isinstance(function, exp.Anonymous):
        raise BindError("Only a function's call takes an OVER clause.")
    if function.name in ("first", "last") and not is_aggregate and not table_for(binder.context, function.name):
        function = function.copy()
        function.set("this", f"{function.name}_value")
    kind = _kind(binder, function)
    if kind == "aggregate" and binder.context.python_function(function.name):
        raise UnsupportedError(f"{function.name} is written in Python, and takes no OVER.")
    if kind in ("scalar", "table"):
        raise BindError(f"{function.name} is neither a window function nor an aggregate, so it takes no OVER.")
    keys = [binder.plain(key, "PARTITION BY", *AFTER_GROUPING) for key in node.args.get("partition_by") or []]
    order = _sort_keys(binder, node.args.get("order"), "a window's ORDER BY", *AFTER_GROUPING)
    order = frame_order(node.args.get("spec"), order)
    frame = bind_frame(binder, node.args.get("spec"), order)
    over = {
        "partition": tuple(dict.fromkeys(key_of(key, binder.context) for key in keys if not isinstance(key, Literal))),
        "order": order,
    }
    if kind == "aggregate":
        return _aggregate(binder, function, lambda a: WindowCall.of(a, frame=frame, **over), *AFTER_GROUPING)
    _refuse(function, "distinct", "filter")
    clause = f"the arguments of {function.name}"
    argument_order = _sort_keys(binder, function.args.get("order"), clause, *AFTER_GROUPING)

    def finish(primitive: WindowCall) -> Scalar:
        placed = primitive.but(ignore_nulls=primitive.ignore_nulls or bool(function.args.get("ignore_nulls")), **over)
        return completed(function.name, placed, frame, argument_order)

    arguments = [forbid(binder.bind(argument), clause, *AFTER_GROUPING) for argument in function.expressions]
    return _expand(binder, function, function.name, arguments, finish)
