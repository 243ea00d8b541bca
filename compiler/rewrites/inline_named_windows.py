"""Replace the names of a WINDOW clause by their definitions.

    SELECT sum(a) OVER (w ORDER BY c) FROM t WINDOW w AS (PARTITION BY b)
    ->  SELECT sum(a) OVER (PARTITION BY b ORDER BY c) FROM t

sqlglot's `eliminate_window_clause` also rewrites the windows of nested queries, and lets a use override
what the definition fixes.
"""

from sqlglot import exp

from sqlmr.errors import BindError, did_you_mean
from sqlmr.grammar.trees import nodes_of

_PARTS = {"partition_by": "PARTITION BY", "order": "ORDER BY", "spec": "frame"}


def inline_named_windows(select: exp.Select) -> exp.Select:
    named: dict[str, exp.Expr] = {}
    for definition in select.args.get("windows") or []:
        if definition.name.lower() in named:
            raise BindError(f'The window "{definition.name}" is defined twice.', definition.this.meta["start"])
        named[definition.name.lower()] = _inherit(definition, named)
    select.set("windows", None)
    for clause in list(select.iter_expressions()):
        for node in nodes_of(clause, closed=(exp.Select,)):
            if isinstance(node, exp.Window):
                _inherit(node, named)
    return select


def _inherit(window: exp.Expr, named: dict[str, exp.Expr]) -> exp.Expr:
    name = window.args.get("alias")
    if name is None:
        return window
    if name.name.lower() not in named:
        raise BindError(f'There is no window "{name.name}".{did_you_mean(name.name, named)}', name.meta["start"])
    base = named[name.name.lower()].copy()
    for part, spelling in _PARTS.items():
        if base.args.get(part):
            if window.args.get(part):
                raise BindError(f'The window "{name.name}" already has its {spelling}.', name.meta["start"])
            window.set(part, base.args[part])
    window.set("alias", None)
    return window
