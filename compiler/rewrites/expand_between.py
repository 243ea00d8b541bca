"""Spell BETWEEN as two comparisons.

a BETWEEN 1 AND 5      ->      a >= 1 AND a <= 5
"""

from sqlglot import exp

from sqlmr.compiler.rewrites.repeat import again


def expand_between(node: exp.Between) -> exp.Expr:
    low = exp.GTE(this=node.this, expression=node.args["low"])
    both = exp.And(this=low, expression=exp.LTE(this=again(low.this), expression=node.args["high"]))
    both.meta.update(node.meta)
    return both
