"""Give one form to the clauses that have several.

FETCH FIRST 3 ROWS ONLY         ->      LIMIT 3
GROUP BY a, b WITH ROLLUP       ->      GROUP BY ROLLUP (a, b)
ROWS 2 PRECEDING                ->      ROWS BETWEEN 2 PRECEDING AND CURRENT ROW
a IN ((SELECT ...))             ->      a IN (SELECT ...)
"""

from sqlglot import exp

from sqlmr.errors import BindError
from sqlmr.grammar import nodes
from sqlmr.grammar.dialects import OWN, dialect_of
from sqlmr.grammar.expressions import call
from sqlmr.grammar.queries import as_query, grouping_keys


def fetch_as_limit(node: exp.Fetch) -> exp.Expr:
    count = node.args.get("count") or exp.Literal.number(1)
    return exp.Limit(expression=count, limit_options=node.args.get("limit_options"))


def limit_all_as_null(node: exp.Limit) -> exp.Expr:
    if isinstance(node.expression, exp.Var):
        node.set("expression", exp.Null())
    return node


def gather_grouping_sets(group: exp.Group) -> exp.Expr:
    keys = list(group.expressions)
    for name in ("rollup", "cube", "grouping_sets"):
        for each in group.args.pop(name, None) or []:
            if name == "grouping_sets":
                _declare_keys(keys, each, group.parent)
            elif not each.expressions:
                each.set("expressions", keys)
            keys = [each]
    group.set("expressions", keys)
    if keys:  # ALL is then the opposite of DISTINCT, and the default
        group.set("all", None)
    return group


def _declare_keys(keys: list[exp.Expr], sets: exp.Expr, select: exp.Expr | None) -> None:
    """In `GROUP BY a, b GROUPING SETS (a)`, b is a key that is always NULL. A set that HAVING drops makes it one."""
    used = grouping_keys(sets)
    if select is None or all(key in used for key in keys):
        return
    sets.append("expressions", exp.Tuple(expressions=keys))
    kept: exp.Expr = exp.NEQ(this=call("grouping_id", *[key.copy() for key in keys]), expression=exp.Literal.number(0))
    if having := select.args.get("having"):
        kept = exp.And(this=kept, expression=having.this)
    select.set("having", exp.Having(this=kept))


def complete_frame(spec: exp.WindowSpec) -> exp.Expr:
    for part in ("kind", "start_side", "end_side"):
        spec.set(part, spec.text(part).upper() or None)
    spec.set("end", spec.args.get("end") or "CURRENT ROW")
    return spec


def complete_sort_key(key: exp.Ordered) -> exp.Expr:
    """Only in our own dialect do settings decide a direction that is not written."""
    if dialect_of(key) != OWN:
        key.args.update(desc=bool(key.args.get("desc")), nulls_first=bool(key.args.get("nulls_first")))
    elif key.meta.get("default_nulls"):
        key.args["nulls_first"] = None
    return key


def sort_by_as_order(query: exp.Expr) -> exp.Expr:
    """DISTRIBUTE BY, SORT BY and CLUSTER BY promise an order within each partition. A total order gives it."""
    distribute, sort, cluster = (query.args.pop(name, None) for name in ("distribute", "sort", "cluster"))
    keys = [key for clause in (distribute, cluster, sort) if clause for key in clause.expressions]
    if keys and query.args.get("order"):
        raise BindError("ORDER BY cannot go with DISTRIBUTE BY, SORT BY or CLUSTER BY.", keys[0].meta.get("start"))
    if sort and query.args.get("limit"):  # the first rows are then the least by the sort keys
        keys = sort.expressions
    if sort or cluster:
        ordered = [k if isinstance(k, exp.Ordered) else exp.Ordered(this=k, desc=False, nulls_first=True) for k in keys]
        query.set("order", exp.Order(expressions=ordered))
    return query


def unwrap_queries(node: exp.Expr) -> exp.Expr:
    """Take the parentheses off the queries that a node holds."""
    for name in QUERY_HOLDERS[type(node)]:
        if isinstance(query := node.args.get(name), exp.Subquery | exp.Values):
            node.set(name, as_query(query))
    return node


def unwrap_scalar_subquery(node: exp.Subquery) -> exp.Expr:
    is_from_item = isinstance(node.parent, exp.From | exp.Join | exp.Lateral | exp.Subquery) and node.arg_key == "this"
    if not is_from_item and not isinstance(node.this, exp.Table):
        node.set("this", as_query(node.this))
    return node


def name_columns(statement: exp.Create | exp.Insert) -> exp.Expr:
    """The table of a statement always comes with a list of columns, which may be empty."""
    if isinstance(statement.this, exp.Table) and statement.args.get("kind") != "SCHEMA":
        statement.set("this", exp.Schema(this=statement.this))
    return statement


QUERY_HOLDERS: dict[type[exp.Expr], tuple[str, ...]] = {
    **dict.fromkeys((exp.Union, exp.Except, exp.Intersect), ("this", "expression")),
    **dict.fromkeys((exp.Any, exp.All, exp.Exists, exp.CTE), ("this",)),
    **dict.fromkeys((exp.Create, exp.Insert), ("expression",)),
    **dict.fromkeys((exp.In, nodes.Files), ("query",)),
}
