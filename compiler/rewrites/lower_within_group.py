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
    keys = node.expression.expressions
    if function.name in _OVER_THE_KEY:
        if len(keys) > 1:
            raise BindError(f"{function.name} takes one ORDER BY key.", function.meta["start"])
        function.set("expressions", [keys[0].this.copy(), *function.expressions])
    return function
