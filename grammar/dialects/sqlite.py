"""The syntax of SQLite."""

from sqlglot import exp
from sqlglot.parsers.sqlite import SQLiteParser

from sqlmr.grammar.dialects.as_written import AsWritten
from sqlmr.grammar.dialects.restating import restate


class Parser(AsWritten, SQLiteParser):
    @classmethod
    def finished(cls, tree: exp.Expr) -> exp.Expr:
        return restate(tree, _restated)


def _restated(node: exp.Expr) -> exp.Expr:
    match node:
        case exp.Anonymous() if node.name.lower() in ("min", "max") and len(node.expressions) > 1:
            node.set("this", f"scalar {node.name}")
        case exp.Anonymous() if node.name.lower() in ("like", "glob") and len(node.expressions) > 1:
            pattern, text, *escape = node.expressions  # the operator has them the other way round
            node.set("expressions", [text, pattern, *escape])
        case exp.Is() if not isinstance(node.expression, exp.Null | exp.Boolean):
            return exp.NullSafeEQ(this=node.this, expression=node.expression)
        case exp.Limit(expression=exp.Neg(this=exp.Literal())):
            node.set("expression", exp.Null())
    return node
