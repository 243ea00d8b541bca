"""Lists the nodes of sqlglot trees. Its own `walk` gives them through three generators, at three times the cost."""

from sqlglot import exp


def nodes_of(tree: exp.Expr, closed: tuple[type[exp.Expr], ...] = ()) -> list[exp.Expr]:
    """The tree's nodes, level by level. Those of a `closed` class are listed, but not what is in them."""
    nodes = [tree]
    for node in nodes:
        if closed and isinstance(node, closed):
            continue
        for value in node.args.values():
            if isinstance(value, exp.Expr):
                nodes.append(value)
            elif isinstance(value, list):
                nodes += [item for item in value if isinstance(item, exp.Expr)]
    return nodes
