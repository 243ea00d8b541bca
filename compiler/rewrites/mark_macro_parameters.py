"""Turn the uses of a macro's parameters into placeholders, so that no column can take their place.

CREATE MACRO f(a) AS (SELECT a + t.a FROM t)      ->      ... (SELECT $a + t.a FROM t)
"""

from sqlglot import exp

from sqlmr.errors import BindError

MACRO = "macro"  # the `kind` of such a placeholder


def mark_macro_parameters(overload: exp.MacroOverload) -> exp.MacroOverload:
    if found := overload.find(exp.Placeholder):
        raise BindError("A macro cannot use a statement's parameters.", found.meta.get("start"))
    names = {parameter.name.lower() for parameter in overload.expressions}
    tables = {source.alias_or_name.lower() for source in overload.this.find_all(exp.Table, exp.Subquery)}
    for column in list(overload.this.find_all(exp.Column)):
        first, *fields = column.parts
        name = first.name.lower()
        if name not in names or column.is_star or (fields and name in tables) or _is_shadowed(column, name):
            continue
        use: exp.Expr = exp.Placeholder(this=name, kind=MACRO)
        for field in fields:
            use = exp.Dot(this=use, expression=field)
        use.meta.update(column.meta)
        column.replace(use)
    return overload


def _is_shadowed(column: exp.Column, name: str) -> bool:
    """Whether the name is a lambda's parameter there, or an output column that is a sort key."""
    key, select = column.parent, column.parent_select
    if isinstance(key, exp.Ordered) and select and key.parent is select.args.get("order"):
        return any(item.alias.lower() == name for item in select.expressions)
    function = column.find_ancestor(exp.Lambda)
    while function and all(parameter.name.lower() != name for parameter in function.expressions):
        function = function.find_ancestor(exp.Lambda)
    return function is not None
