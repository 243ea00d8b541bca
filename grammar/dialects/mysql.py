"""The syntax of MySQL."""

from typing import ClassVar

from sqlglot import exp
from sqlglot.parsers.mysql import MySQLParser
from sqlglot.tokenizer_core import TokenType

from sqlmr.errors import UnsupportedError
from sqlmr.grammar.dialects.as_written import AsWritten
from sqlmr.grammar.dialects.restating import named_call, restate


def _group_concat(parser: "Parser") -> exp.Expr:
    """`GROUP_CONCAT(DISTINCT a, b ORDER BY c SEPARATOR s)` takes the concatenation of its values, and a separator."""
    is_distinct = parser._match(TokenType.DISTINCT)
    values = parser._parse_csv(parser._parse_disjunction)
    order = parser._parse_order()
    separator = parser._parse_string() if parser._match(TokenType.SEPARATOR) else exp.Literal.string(",")
    value = values[0] if len(values) == 1 else named_call("concat", *values)
    if is_distinct:
        return _distinct_concat(value, order, separator)
    last = exp.Order(this=separator, expressions=order.expressions) if order else separator
    return named_call("group_concat", value, last)


def _distinct_concat(value: exp.Expr, order: exp.Expr | None, separator: exp.Expr | None) -> exp.Expr:
    """It has an entry of its own, since texts are the same or not by their collation."""
    if order:
        separator = exp.Order(this=separator, expressions=order.expressions)
    return named_call("group_concat distinct", value, separator)


def _convert(parser: "Parser") -> exp.Expr:
    value = parser._parse_disjunction()
    parser.expect(",")
    return parser.expression(exp.Cast(this=value, to=parser._parse_types()))


class Parser(AsWritten, MySQLParser):
    CALL_SYNTAX: ClassVar = {
        "GROUP_CONCAT": _group_concat,
        "CONVERT": _convert,
        "VALUES": lambda parser: parser.plain_call("values"),
    }
    WORD_ARGUMENTS: ClassVar = {("timestampdiff", 3): 0, ("timestampadd", 3): 0}

    @classmethod
    def finished(cls, tree: exp.Expr) -> exp.Expr:
        return restate(tree, _restated)


def _restated(node: exp.Expr) -> exp.Expr:
    match node:
        case exp.From(this=exp.Table(this=exp.Identifier(quoted=False))) if node.this.name.lower() == "dual":
            return exp.From(this=exp.Subquery(this=exp.select("1")))
        case exp.Update():
            _check_assignments(node)
        case exp.OnConflict() if node.args.pop("duplicate", None):
            node.set("action", exp.Var(this="DO UPDATE"))
            for function in list(node.find_all(exp.Anonymous)):
                if function.name.lower() == "values" and len(function.expressions) == 1:
                    function.replace(exp.column(function.expressions[0].this, table="excluded"))
            _check_assignments(node)
    return node


def _check_assignments(change: exp.Expr) -> None:
    """In MySQL an assignment sees those before it. Ours all see the old row."""
    assigned: set[str] = set()
    for assignment in filter(lambda each: isinstance(each, exp.EQ), change.expressions):
        for column in assignment.expression.find_all(exp.Column):
            if column.name.lower() in assigned and column.table != "excluded":
                problem = f"Reading {column.name} after it is assigned is not supported in the mysql dialect."
                raise UnsupportedError(problem, column.this.meta.get("start"))
        assigned.add(assignment.this.name.lower())
