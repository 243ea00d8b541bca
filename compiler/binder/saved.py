"""The expressions that a table keeps as text: its defaults and its CHECK constraints."""

import functools
from dataclasses import replace

from sqlglot import exp

from sqlmr import grammar
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.rewrites import rewrite
from sqlmr.compiler.schema import SavedExpression
from sqlmr.errors import Error
from sqlmr.grammar.dialects import dialect_of

_SELECT = "SELECT "


def saved(clause: exp.Expr) -> SavedExpression:
    """The expression of a DEFAULT or CHECK clause, as it was written."""
    return SavedExpression(clause.meta["source"], dialect_of(clause))


def _parsed(expression: SavedExpression) -> exp.Expr:
    return grammar.parse(_SELECT + expression.text, expression.dialect)[0]


@functools.lru_cache(maxsize=4096)
def tree_of(expression: SavedExpression) -> exp.Expr:
    tree: exp.Expr = rewrite(_parsed(expression)).expressions[0]
    return tree


def bind_saved(expression: SavedExpression, binder: Binder, clause: str) -> Scalar:
    try:
        return binder.plain(tree_of(expression), clause)
    except Error as error:  # its place is in the saved text, and not in the statement's
        raise type(error)(f"In {clause} {expression.text}: {error}") from None


def with_name_changed(expression: SavedExpression, old: str, new: str, *, of_table: bool = False) -> SavedExpression:
    """With another name for a column, or for the table before it. The rest of the text stays as it was written."""
    names = [part for column in _parsed(expression).find_all(exp.Column) for part in _named(column, old, of_table)]
    text, quoted = _SELECT + expression.text, exp.to_identifier(new, quoted=True).sql(expression.dialect)
    for name in sorted(names, key=lambda name: name.meta["start"], reverse=True):
        start = name.meta["start"]
        length = len(name.sql(expression.dialect) if name.args.get("quoted") else name.name)
        text = text[:start] + quoted + text[start + length :]
    return replace(expression, text=text.removeprefix(_SELECT))


def _named(column: exp.Column, name: str, of_table: bool) -> list[exp.Expr]:
    """The part of `a`, `t.a` or `a.field` that has the name, unless a lambda's parameter hides it."""
    function = column.find_ancestor(exp.Lambda)
    while function:
        if column.parts[0].name.lower() in [parameter.name.lower() for parameter in function.expressions]:
            return []
        function = function.find_ancestor(exp.Lambda)
    parts = column.parts[:-1][:1] if of_table else column.parts[:1]
    return [part for part in parts if part.name.lower() == name.lower()]
