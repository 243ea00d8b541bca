"""Compare rows field by field in the dialects that follow standard SQL, where a NULL field can make the result NULL.

(a, b) = (c, d)            ->      a = c AND b = d
(a, b) < (c, d)            ->      a < c OR (a = c AND b < d)
(a, b) IN ((1, 2), (3, 4))  ->     (a = 1 AND b = 2) OR (a = 3 AND b = 4)
"""

from sqlglot import exp

from sqlmr.compiler.rewrites.repeat import again
from sqlmr.errors import BindError
from sqlmr.grammar.dialects import OWN, dialect_of
from sqlmr.grammar.expressions import balanced

_COMPARING_STRUCTS = (OWN, "spark", "hive")
_STRICTLY: dict[type[exp.Expr], type[exp.Expr]] = {exp.LT: exp.LT, exp.LTE: exp.LT, exp.GT: exp.GT, exp.GTE: exp.GT}


def expand_row_comparison(node: exp.Expr) -> exp.Expr:
    left, rows = node.this, node.expressions if isinstance(node, exp.In) else [node.expression]
    if dialect_of(node) in _COMPARING_STRUCTS or not isinstance(left, exp.Tuple):
        return node
    if not rows or not all(isinstance(row, exp.Tuple) for row in rows):
        return node
    if any(len(row.expressions) != len(left.expressions) for row in rows):
        raise BindError("Rows that are compared must have the same number of values.", node.meta.get("start"))
    operator, fields = exp.EQ if isinstance(node, exp.In) else type(node), list(left.expressions)
    tests = [
        _compared(operator, list(map(again, fields)) if number else fields, list(row.expressions))
        for number, row in enumerate(rows)
    ]
    return exp.Paren(this=balanced(exp.Or, tests))


def _compared(operator: type[exp.Expr], left: list[exp.Expr], right: list[exp.Expr]) -> exp.Expr:
    if operator not in _STRICTLY or len(left) == 1:
        tests = [operator(this=a, expression=b) for a, b in zip(left, right, strict=True)]
        return balanced(exp.And if operator is exp.EQ else exp.Or, tests)
    same = exp.EQ(this=again(left[0]), expression=again(right[0]))
    later = exp.And(this=same, expression=_compared(operator, left[1:], right[1:]))
    return exp.Or(this=_STRICTLY[operator](this=left[0], expression=right[0]), expression=later)
