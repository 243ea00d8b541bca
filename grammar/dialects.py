"""Translates other SQL dialects into ours, through sqlglot.

sqlglot only changes an operator whose operand types it knows, and it knows no column's type. `_keep_meaning`
restates those operators in ways that hold for any type.
"""

import logging
import re

import sqlglot
from sqlglot import exp

from sqlmr.errors import ParseError, UnsupportedError
from sqlmr.grammar import limits
from sqlmr.grammar.expressions import call

DIALECTS = ("duckdb", "postgres", "mysql", "sqlite", "hive", "spark", "trino", "bigquery", "snowflake")

_CASTS_TRUNCATE = ("sqlite", "hive", "spark")
_LIKE_ESCAPES = ("postgres", "mysql", "hive", "spark", "bigquery")
_ZERO_DIVISOR_FAILS = ("bigquery", "snowflake")
_SAME_EVERYWHERE = ("SET", "RESET", "SHOW")


def transpile(text: str, dialect: str) -> str:
    if dialect == "duckdb":
        return text
    limits.check_length(text)
    logger = logging.getLogger("sqlglot")
    logger.addFilter(_quiet)
    try:
        return ";\n".join(_statement(tree, dialect) for tree in sqlglot.parse(text, read=dialect) if tree)
    except sqlglot.ParseError as error:
        raise _syntax_error(error, text, dialect) from None
    except sqlglot.TokenError as error:
        raise ParseError(f"Syntax error in {dialect} SQL: {error.__cause__ or error}.") from None
    except (sqlglot.UnsupportedError, ValueError, TypeError, AttributeError, IndexError) as error:
        raise UnsupportedError(f"Cannot translate this from {dialect}: {error}") from None
    finally:
        logger.removeFilter(_quiet)


def _quiet(record: logging.LogRecord) -> bool:
    """What sqlglot would warn of becomes an error here."""
    return False


def _syntax_error(error: sqlglot.ParseError, text: str, dialect: str) -> ParseError:
    if not error.errors:
        return ParseError(f"Syntax error in {dialect} SQL: {error}")
    first = error.errors[0]
    line_start = sum(len(line) + 1 for line in text.split("\n")[: first["line"] - 1])
    offset = max(0, line_start + first["col"] - len(first["highlight"] or ""))
    problem = first["description"].split(" but got <Token")[0].split(" for <class")[0]
    return ParseError(f"Syntax error in {dialect} SQL: {problem}.", offset)


def _statement(tree: exp.Expr, dialect: str) -> str:
    if isinstance(tree, exp.Command):  # text that sqlglot has not understood
        if tree.name.upper() == "EXPLAIN":
            options, query = re.split(r"(?i)^((?:ANALYZE\s+|VERBOSE\s+)*)", tree.text("expression"), maxsplit=1)[1:]
            return f"EXPLAIN {options}{transpile(query, dialect)}"
        if tree.name.upper() not in _SAME_EVERYWHERE:
            raise UnsupportedError(f"Cannot translate this {tree.name.upper()} statement from {dialect}.")
    for node in reversed(list(tree.walk())):
        if node.parent:
            node.replace(placeholder := exp.Null())
            placeholder.replace(_keep_meaning(node, dialect, placeholder.parent))
    return tree.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE, comments=False)


def _keep_meaning(node: exp.Expr, dialect: str, parent: exp.Expr | None) -> exp.Expr:
    match node:
        case exp.Div() if node.args.get("typed") or dialect in _ZERO_DIVISOR_FAILS:
            left = node.this if node.args.get("typed") else exp.Cast(this=node.this, to=exp.DType.DOUBLE.into_expr())
            return exp.IntDiv(this=left, expression=_divisor(node, node.args.get("safe")))
        case exp.Mod() | exp.IntDiv() if sqlglot.Dialect.get_or_raise(dialect).SAFE_DIVISION:
            node.set("expression", _divisor(node, True))
        case exp.Bracket(expressions=[index]) if not (index.is_string or isinstance(index, exp.Slice)):
            if sqlglot.Dialect.get_or_raise(dialect).INDEX_OFFSET == 0:
                if not node.args.get("offset"):
                    index = call("greatest", exp.Paren(this=index) + 1, exp.Literal.number(0))
                return call("list_extract", node.this, index)
        case exp.Cast() if dialect in _CASTS_TRUNCATE and node.to.is_type(*exp.DataType.INTEGER_TYPES):
            node.set("this", call("whole_part", node.this))
        case exp.Like() | exp.ILike() if dialect in _LIKE_ESCAPES and not isinstance(parent, exp.Escape):
            if not isinstance(node.expression, exp.Any | exp.All):
                return exp.Escape(this=node, expression=exp.Literal.string("\\"))
    return node


def _divisor(node: exp.Expr, zero_gives_null: object) -> exp.Expr:
    divisor: exp.Expr = node.expression
    return exp.Nullif(this=divisor, expression=exp.Literal.number(0)) if zero_gives_null else divisor
