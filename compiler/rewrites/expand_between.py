"""Spell BETWEEN as two comparisons.

a BETWEEN 1 AND 5      ->      a >= 1 AND a <= 5
"""

from sqlglot import exp

from sqlmr.compiler.rewrites.repeat import again


def expand_between(node: exp.Between) -> exp.Expr:
    operand, bounds = node.this, [node.args[end].unnest() for end in ("low", "high")]
    if collated := next((bound for bound in bounds if isinstance(bound, exp.Collate)), None):  # it holds for both ends
        operand = exp.Collate(this=operand, expression=collated.expression.copy())
    low = exp.GTE(this=operand, expression=node.args["low"])
    both: exp.Expr = exp.And(this=low, expression=exp.LTE(this=again(low.this), expression=node.args["high"]))
    if node.args.get("symmetric"):
        ends = again(node.args["high"]), again(node.args["low"])
        above, below = (
            kind(this=again(low.this), expression=end) for kind, end in zip((exp.GTE, exp.LTE), ends, strict=True)
        )
        both = exp.Or(this=both, expression=exp.And(this=above, expression=below))
    both.meta.update(node.meta)
    return both
