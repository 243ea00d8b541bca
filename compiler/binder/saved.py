"""The expressions that a table keeps as text: its defaults and its CHECK constraints."""

import functools
from collections.abc import Collection, Iterable, Iterator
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


def with_table_renamed(expression: SavedExpression, old: str, new: str, columns: Collection[str]) -> SavedExpression:
    tables = [table for table, _ in _references(expression, old, columns) if table]
    return _with_names_replaced(expression, tables, new)


def with_column_renamed(
    expression: SavedExpression, old: str, new: str, table: str, columns: Collection[str]
) -> SavedExpression:
    names = [column for _, column in _references(expression, table, columns) if column.name.lower() == old.lower()]
    return _with_names_replaced(expression, names, new)


def _references(
    expression: SavedExpression, table: str, columns: Collection[str]
) -> Iterator[tuple[exp.Expr | None, exp.Expr]]:
    """The names of the table and of the column in each `a`, `t.a` and `a.field` that no lambda's parameter hides."""
    for column in _parsed(expression).find_all(exp.Column):
        first, *others = column.parts
        if _is_parameter(first):
            continue
        is_qualified = (
            first.name.lower() == table.lower() and others and others[0].name.lower() in map(str.lower, columns)
        )
        yield (first, others[0]) if is_qualified else (None, first)


def _is_parameter(name: exp.Expr) -> bool:
    function = name.find_ancestor(exp.Lambda)
    while function and name.name.lower() not in [parameter.name.lower() for parameter in function.expressions]:
        function = function.find_ancestor(exp.Lambda)
    return function is not None


def _with_names_replaced(expression: SavedExpression, names: Iterable[exp.Expr], new: str) -> SavedExpression:
    """The rest of the text stays as it was written."""
    text, quoted = _SELECT + expression.text, exp.to_identifier(new, quoted=True).sql(expression.dialect)
    for name in sorted(names, key=lambda name: name.meta["start"], reverse=True):
        start = name.meta["start"]
        length = len(name.sql(expression.dialect) if name.args.get("quoted") else name.name)
        text = text[:start] + quoted + text[start + length :]
    return replace(expression, text=text.removeprefix(_SELECT))
