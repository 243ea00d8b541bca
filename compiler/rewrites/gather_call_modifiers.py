"""Make DISTINCT, ORDER BY, FILTER and IGNORE NULLS arguments of the call that they modify.

In sqlglot's tree, `sum(DISTINCT a) FILTER (WHERE b)` is Filter(sum(Distinct(a)), Where(b)).
"""

from sqlglot import exp

from sqlmr.errors import BindError
from sqlmr.grammar.nodes import ModifiedCall


def gather_inner_modifiers(node: exp.Anonymous) -> exp.Expr:
    """Those among the arguments. Each wraps the last argument, and DISTINCT holds them all."""
    arguments = list(node.expressions)
    modifiers: dict[str, object] = {}
    while arguments:
        match arguments[-1]:
            case exp.Order() as order:
                arguments[-1:] = [order.this] if order.this else []
                modifiers["order"] = exp.Order(expressions=order.expressions)
            case exp.IgnoreNulls() | exp.RespectNulls() as treatment:
                arguments[-1], modifiers["ignore_nulls"] = treatment.this, isinstance(treatment, exp.IgnoreNulls)
            case exp.Distinct() as distinct if len(arguments) == 1:
                arguments, modifiers["distinct"] = list(distinct.expressions), True
            case _:
                break
    if node.name == "count" and len(arguments) == 1 and arguments[0] == exp.Star() and not modifiers.get("distinct"):
        arguments = []
    elif not modifiers:
        return node
    return ModifiedCall(this=node.name, expressions=arguments, **modifiers)


def gather_filter(node: exp.Filter) -> exp.Expr:
    return with_modifier(node.this, "filter", node.expression.this)


def gather_null_treatment(node: exp.IgnoreNulls | exp.RespectNulls) -> exp.Expr:
    """One that follows an argument is left for that argument's call."""
    if isinstance(node.parent, exp.Anonymous | exp.Order):
        return node
    return with_modifier(node.this, "ignore_nulls", isinstance(node, exp.IgnoreNulls))


def with_modifier(call: exp.Expr, name: str, value: object) -> exp.Expr:
    if not isinstance(call, exp.Anonymous):
        raise BindError("Only a function's call takes FILTER, WITHIN GROUP or IGNORE NULLS.", call.meta.get("start"))
    modified = ModifiedCall(**{**call.args, name: value})
    modified.meta.update(call.meta)
    return modified
