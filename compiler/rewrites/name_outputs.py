"""Record the column name of each select item that has no alias, before other rewrites change its shape.

SELECT count(*), a + 1      ->      the names count_star() and (a + 1), as DuckDB gives them
"""

from sqlglot import ErrorLevel, exp

from sqlmr.grammar.operators import OPERATORS

_SYMBOLS = {kind: symbol for symbol, kind in OPERATORS.items()} | {
    exp.NEQ: "!=",
    exp.And: "AND",
    exp.Or: "OR",
    exp.Is: "IS",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
}


def name_outputs(select: exp.Select) -> exp.Select:
    for item in select.expressions:
        if not isinstance(item, exp.Alias | exp.Column | exp.Star):
            item.meta["name"] = spell(item)
    return select


def spell(node: exp.Expr) -> str:
    match node:
        case exp.Paren():
            return spell(node.this)
        case exp.Anonymous() if "operator" in node.meta:
            return f"({spell(node.expressions[0])} {node.meta['operator']} {spell(node.expressions[1])})"
        case exp.Anonymous():
            return _spell_call(node)
        case exp.Not(this=exp.Is() as test):
            return f"({spell(test.this)} IS NOT {spell(test.expression)})"
        case exp.Not():
            return f"(NOT {spell(node.this)})"
        case exp.Neg():
            return f"-{spell(node.this)}" if node.this.is_number else f"-({spell(node.this)})"
        case exp.Cast():
            return f"{'TRY_CAST' if isinstance(node, exp.TryCast) else 'CAST'}({spell(node.this)} AS {spell(node.to)})"
        case exp.Between():
            return f"({spell(node.this)} BETWEEN {spell(node.args['low'])} AND {spell(node.args['high'])})"
        case exp.In() if node.expressions:
            return f"({spell(node.this)} IN ({_spell_all(node.expressions)}))"
        case exp.Bracket():
            return f"{spell(node.this)}[{_spell_all(node.expressions)}]"
        case exp.Window():
            return f"{spell(node.this)} OVER ({_spell_window(node)})"
        case exp.PropertyEQ():
            return f"{node.name} := {spell(node.expression)}"
        case exp.Boolean():
            return str(node.this).lower()
        case exp.Placeholder():
            return f"${node.name}"
        case exp.Subquery() | exp.Exists():
            # Spelling the whole query again at every level of nesting would take quadratic time.
            return "(subquery)" if isinstance(node, exp.Subquery) else "EXISTS(subquery)"
    if symbol := _SYMBOLS.get(type(node)):
        return f"({spell(node.this)} {symbol} {spell(node.expression)})"
    return node.sql(normalize_functions=False, unsupported_level=ErrorLevel.IGNORE)


def _spell_all(nodes: list[exp.Expr]) -> str:
    return ", ".join(map(spell, nodes))


def _spell_order(order: exp.Expr) -> str:
    return "ORDER BY " + ", ".join(spell(key.this) + " DESC" * bool(key.args.get("desc")) for key in order.expressions)


def _spell_call(node: exp.Anonymous) -> str:
    inside = "DISTINCT " * bool(node.args.get("distinct")) + _spell_all(node.expressions)
    if order := node.args.get("order"):
        inside += " " + _spell_order(order)
    condition = node.args.get("filter")
    return f"{node.name}({inside})" + (f" FILTER (WHERE {spell(condition)})" if condition else "")


def _spell_window(node: exp.Window) -> str:
    partition, order = node.args.get("partition_by"), node.args.get("order")
    parts = node.alias, partition and f"PARTITION BY {_spell_all(partition)}", order and _spell_order(order)
    return " ".join(filter(None, parts))
