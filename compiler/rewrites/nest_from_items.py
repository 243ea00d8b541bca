"""Give each item of a FROM clause its own explicit joins, and one form for each kind of item.

    FROM a, b JOIN c ON p      ->      the items a and (b JOIN c ON p)

In sqlglot's tree all joins are in one list, and a PIVOT hangs on the item or the join before it.
"""

from sqlglot import exp

from sqlmr.grammar.expressions import call
from sqlmr.grammar.queries import as_query, select_all


def nest_joins(select: exp.Select) -> exp.Expr:
    joins = list(select.args.get("joins") or [])
    laterals = [_lateral_view(view) for view in select.args.get("laterals") or []]
    select.set("laterals", None)
    if not select.args.get("from_") and not laterals:
        return select
    first = select.args["from_"].this if select.args.get("from_") else laterals.pop(0).this
    first, *others = from_items(first, joins)
    last = (others or [first])[-1]
    for join in laterals:
        last.append("joins", join)
    select.set("from_", exp.From(this=first))
    select.set("joins", [exp.Join(this=item) for item in others])
    return select


def from_items(first: exp.Expr, joins: list[exp.Expr]) -> list[exp.Expr]:
    """The items that commas separate."""
    items = [_item(first)]
    for join in joins:
        pivots = join.args.pop("pivots", None)
        if any(join.args.get(part) for part in ("on", "using", "side", "kind", "method")):
            join.set("this", _item(join.this))
            items[-1].append("joins", join)
        else:
            items.append(_item(join.this))
        items[-1] = _pivoted(items[-1], pivots)
    return items


def _item(node: exp.Expr) -> exp.Expr:
    joins, pivots = node.args.pop("joins", None), node.args.pop("pivots", None)
    node = _pivoted(_plain(node), pivots)
    if not joins:
        return node
    first, *others = from_items(node, joins)
    for other in others:
        first.append("joins", exp.Join(this=other, kind="CROSS"))
    return first


def _plain(node: exp.Expr) -> exp.Expr:
    alias = node.args.get("alias")
    match node:
        case exp.Lateral(this=exp.Anonymous()):
            return exp.Table(this=node.this, alias=alias, ordinality=node.args.get("ordinality"))
        case exp.Lateral():
            node.this.set("alias", alias or node.this.args.get("alias"))
            return _item(node.this)
        case exp.Table(this=exp.Values()):
            node.this.set("alias", alias or node.this.args.get("alias"))
            return _plain(node.this)
        case exp.Unnest():
            return _unnest(node)
        case exp.Subquery(this=exp.Pivot() as statement):
            return _pivot_statement(statement)
        case exp.Subquery() if _holds_from_item(node):
            inner = _item(node.this)
            if not alias and not node.args.get("sample"):
                return inner
            return exp.Subquery(this=select_all(inner), alias=alias, sample=node.args.get("sample"))
        case exp.Subquery():
            node.set("this", as_query(node.this))
    return node


def _holds_from_item(node: exp.Subquery) -> bool:
    """Whether the parentheses are around a table or a join, and no query."""
    inner = node.this
    if isinstance(inner, exp.Subquery | exp.Values):
        is_item = any(inner.args.get(part) for part in ("joins", "pivots", "alias"))
        return is_item or (isinstance(inner, exp.Subquery) and _holds_from_item(inner))
    return isinstance(inner, exp.Table | exp.Unnest | exp.Lateral)


def _unnest(node: exp.Unnest) -> exp.Expr:
    alias, offset = node.args.get("alias"), node.args.get("offset")
    if alias and not alias.this:  # BigQuery's alias names the column
        alias.set("this", alias.columns[0].copy())
    if isinstance(offset, exp.Identifier):
        alias = alias or exp.TableAlias(this=exp.to_identifier("unnest"), columns=[exp.to_identifier("unnest")])
        alias.append("columns", offset)
    if node.args.get("offset_base") == 0:
        return exp.Table(this=call("unnest with offset", *node.expressions), alias=alias)
    return exp.Table(this=call("unnest", *node.expressions), alias=alias, ordinality=bool(offset))


def _lateral_view(view: exp.Expr) -> exp.Expr:
    alias = view.args.get("alias")
    table = exp.Table(this=view.this, alias=alias if alias and alias.this else None)
    return exp.Join(this=table, on=exp.true(), side="LEFT" if view.args.get("outer") else None)


def _pivoted(source: exp.Expr, pivots: list[exp.Expr] | None) -> exp.Expr:
    for pivot in pivots or []:
        alias = pivot.args.pop("alias", None)
        for named in list(pivot.find_all(exp.PivotAlias)):
            name = exp.to_identifier(named.args["alias"].name)
            named.replace(exp.Alias(this=named.this, alias=name))
        if pivot.args.get("unpivot"):
            [values], [field] = pivot.expressions, pivot.args["fields"]
            pivot.set("fields", [field.this, *(values.expressions or [values])])
            pivot.set("expressions", field.expressions)
        pivot.set("this", source)
        pivot.set("group", group.expressions if (group := pivot.args.get("group")) else None)
        source = exp.Subquery(this=select_all(pivot), alias=alias)
    return source


def _pivot_statement(node: exp.Pivot) -> exp.Expr:
    """`PIVOT t ON ...` and `UNPIVOT t ON ...`, with the arguments that the forms after a table have."""
    source, into, group = _item(node.this), node.args.get("into"), node.args.get("group")
    if node.args.get("unpivot"):
        names = [into.this, *into.expressions] if into else [exp.to_identifier("name"), exp.to_identifier("value")]
        return exp.Pivot(this=source, expressions=node.expressions, fields=names, unpivot=True)
    fields = [key if isinstance(key, exp.In) else exp.In(this=key) for key in node.expressions]
    aggregates = node.args.get("using") or ([call("count_star")] if fields else [])
    return exp.Pivot(this=source, expressions=aggregates, fields=fields, group=group.expressions if group else None)


def nest_sources(statement: exp.Expr) -> exp.Expr:
    """The tables that UPDATE, DELETE or MERGE reads besides its own."""
    if isinstance(sources := statement.args.get("using"), list):
        statement.set("using", [_item(source) for source in sources])
    elif sources:
        statement.set("using", _item(sources))
    if clause := statement.args.get("from_"):
        clause.set("this", _item(clause.this))
    return statement
