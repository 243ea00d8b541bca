"""Make DISTINCT, ORDER BY, FILTER and IGNORE NULLS arguments of the call that they modify.

In sqlglot's tree, `sum(DISTINCT a) FILTER (WHERE b)` is Filter(sum(Distinct(a)), Where(b)).
"""

from sqlglot import exp

from sqlmr.errors import BindError
from sqlmr.grammar.dialects import OWN, dialect_of
from sqlmr.grammar.expressions import call
from sqlmr.grammar.nodes import ModifiedCall


def gather_inner_modifiers(node: exp.Anonymous) -> exp.Expr:
    """Those among the arguments. DISTINCT holds the first or all of them, and the others wrap the last."""
    arguments = list(node.expressions)
    modifiers: dict[str, object] = {}
    while arguments:
        match arguments[-1]:
            case exp.Order() as order:
                arguments[-1:] = [order.this] if order.this else []
                modifiers["order"] = exp.Order(expressions=order.expressions)
            case exp.IgnoreNulls() | exp.RespectNulls() as treatment:
                arguments[-1], modifiers["ignore_nulls"] = treatment.this, isinstance(treatment, exp.IgnoreNulls)
            case _:
                break
    if arguments and isinstance(arguments[0], exp.Distinct):
        arguments[:1], modifiers["distinct"] = arguments[0].expressions, True
    if node.name == "count" and len(arguments) == 1 and arguments[0] == exp.Star() and not modifiers.get("distinct"):
        return ModifiedCall(this="count_star" if dialect_of(node) == OWN else "count", **modifiers)
    return ModifiedCall(this=node.name, expressions=arguments, **modifiers) if modifiers else node


def name_navigation(node: exp.Func) -> exp.Expr:
    """`lag` and its like, which have nodes of their own under IGNORE NULLS."""
    arguments = [node.args[name] for name in node.arg_types if node.args.get(name)]
    return gather_inner_modifiers(call(node.sql_name().lower(), *arguments))


def gather_filter(node: exp.Filter) -> exp.Expr:
    return with_modifier(node.this, "filter", node.expression.this)


def gather_null_treatment(node: exp.IgnoreNulls | exp.RespectNulls) -> exp.Expr:
    """One that follows an argument is left for that argument's call."""
    if isinstance(node.parent, exp.Anonymous | exp.Order) and dialect_of(node) != OWN:
        return node
    return with_modifier(node.this, "ignore_nulls", isinstance(node, exp.IgnoreNulls))


def with_modifier(function: exp.Expr, name: str, value: object) -> exp.Expr:
    if not isinstance(function, exp.Anonymous):
        raise BindError("Only a call takes FILTER, WITHIN GROUP or IGNORE NULLS.", function.meta.get("start"))
    modified = ModifiedCall(**{**function.args, name: value})
    modified.meta.update(function.meta)
    return modified
