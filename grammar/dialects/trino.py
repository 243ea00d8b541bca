"""The syntax of Trino."""

from sqlglot import exp
from sqlglot.parsers.trino import TrinoParser

from sqlmr.grammar.dialects.as_written import AsWritten
from sqlmr.grammar.dialects.restating import prefer_aliases_in_order, restate


class Parser(AsWritten, TrinoParser):
    UNITS = frozenset(["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"])

    @classmethod
    def finished(cls, tree: exp.Expr) -> exp.Expr:
        return restate(tree, _restated)


def _restated(node: exp.Expr) -> exp.Expr:
    match node:
        case exp.AtTimeZone():
            node.set("session_zone", None)
        case exp.Select():
            prefer_aliases_in_order(node)
        case exp.Anonymous() if node.name.lower() == "row" and isinstance(node.parent, exp.Predicate):
            return exp.Tuple(expressions=node.expressions)
        case exp.Cast(this=exp.Literal(is_string=True)) if node.to.is_type("decimal") and not node.to.expressions:
            is_literal = node.to.meta["start"] < node.this.meta["start"]  # as in DECIMAL '1.5'
            return exp.Literal.number(node.this.name + ("" if "." in node.this.name else ".")) if is_literal else node
    return node
