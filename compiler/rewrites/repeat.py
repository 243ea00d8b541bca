"""A second use of an operand. A copy would draw random() twice, and double in size at each nesting."""

from sqlglot import exp


def again(operand: exp.Expr) -> exp.Expr:
    """A node that stands for the value of `operand`, which must come before it in the same expression."""
    if "operand" not in operand.meta:
        operand.meta["operand"] = id(operand)
    return exp.Parameter(this=exp.Var(this="again"), expression=exp.Literal.number(operand.meta["operand"]))
