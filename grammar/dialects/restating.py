"""Replaces the nodes that only one dialect has, in a `Parser.finished`."""

from collections.abc import Callable

from sqlglot import exp


def restate(tree: exp.Expr, rule: Callable[[exp.Expr], exp.Expr]) -> exp.Expr:
    """Children first. The rule returns its node or a replacement, which may contain the node."""
    holder = exp.Paren(this=tree)
    for node in reversed(list(tree.walk())):
        parent, name, index = node.parent, node.arg_key, node.index
        if (restated := rule(node)) is not node and parent is not None and name is not None:
            parent.set(name, restated, index)
    finished: exp.Expr = holder.this.pop()
    return finished


def named_call(name: str, *arguments: exp.Expr | None) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=[each for each in arguments if each is not None])


def prefer_aliases_in_order(select: exp.Select) -> None:
    """Make a name inside an ORDER BY expression mean a select item's alias, even if a column has that name.

    After grouping the binder sees to that.
    """
    aliases = {item.alias.lower() for item in select.expressions if isinstance(item, exp.Alias)}
    if select.args.get("group") or not (order := select.args.get("order")):
        return
    for column in list(order.find_all(exp.Column)):
        is_inside = not isinstance(column.parent, exp.Ordered) and column.parent_select is select
        if is_inside and not column.table and column.name.lower() in aliases:
            column.set("table", exp.to_identifier("alias"))
