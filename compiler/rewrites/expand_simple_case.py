"""Give every branch of a CASE its own condition.

CASE a WHEN 1 THEN 'x' END      ->      CASE WHEN a = 1 THEN 'x' END
"""

from sqlglot import exp

from sqlmr.compiler.rewrites.repeat import again


def expand_simple_case(node: exp.Case) -> exp.Expr:
    if (operand := node.this) is not None:
        node.set("this", None)
        for number, branch in enumerate(node.args["ifs"]):
            branch.set("this", exp.EQ(this=again(operand) if number else operand, expression=branch.this))
    return node
