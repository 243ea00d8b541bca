"""Turn an ordered-set aggregate into a plain one.

    percentile_cont(0.9) WITHIN GROUP (ORDER BY a DESC)   ->  percentile_cont(a, 0.9 ORDER BY a DESC)
    listagg(a, ',') WITHIN GROUP (ORDER BY b)             ->  listagg(a, ',' ORDER BY b)

sqlglot's `remove_within_group_for_percentiles` makes the percentile approximate and loses DESC.
"""

from sqlglot import exp

from sqlmr.compiler.rewrites.gather_call_modifiers import with_modifier
from sqlmr.errors import BindError

_OVER_THE_KEY = ("percentile_cont", "percentile_disc", "quantile_cont", "quantile_disc", "mode")


def lower_within_group(node: exp.WithinGroup) -> exp.Expr:
    function = with_modifier(node.this, "order", node.expression)
    return _with_key_first(function) if function.name in _OVER_THE_KEY else function


def lower_inner_order(node: exp.Anonymous) -> exp.Expr:
    """`percentile_cont(0.9 ORDER BY a)` and `mode(ORDER BY a)` mean the same as with WITHIN GROUP."""
    lacks_value = node.name in _OVER_THE_KEY and len(node.expressions) == (0 if node.name == "mode" else 1)
    return _with_key_first(node) if lacks_value and node.args.get("order") else node


def _with_key_first(function: exp.Expr) -> exp.Expr:
    keys = function.args["order"].expressions
    if len(keys) > 1:
        raise BindError(f"{function.name} takes one ORDER BY key.", function.meta["start"])
    function.set("expressions", [keys[0].this.copy(), *function.expressions])
    return function
