"""Binds query and query_table, which take the text of a query or the names of tables."""

import contextlib

from sqlglot import exp

from sqlmr import grammar
from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.binder.context import Context, schema_of
from sqlmr.compiler.binder.readers import constant_of
from sqlmr.compiler.rewrites import rewrite
from sqlmr.errors import BindError, Error, UnsupportedError
from sqlmr.grammar.queries import select_all

WRITTEN_QUERIES = ("query", "query_table")


def bind_written(table: exp.Expr, context: Context) -> Query:
    name = table.this.name
    if table.args.get("ordinality"):
        raise UnsupportedError(f"{name} takes no WITH ORDINALITY.")
    arguments = [_constant(argument, context) for argument in table.this.expressions]
    try:
        return context.bind(_query(arguments) if name == "query" else _tables(arguments, context), None)
    except Error as error:  # its place is in another text
        raise type(error)(f"In {name}: {error}") from None


def _constant(node: exp.Expr, context: Context) -> object:
    """A table's bare name stands for itself, also as the argument of a macro."""
    argument = context.argument_for(node)
    if argument and argument.value is None:
        return constant_of(argument.node, argument.binder.context)
    return constant_of(node, context)


def _query(arguments: list[object]) -> exp.Expr:
    match arguments:
        case [str(sql)]:
            match grammar.parse(sql):
                case [exp.Select() | exp.SetOperation() as query]:
                    return rewrite(query)
    raise BindError("It takes the text of one query.")


def _tables(arguments: list[object], context: Context) -> exp.Expr:
    first, *options = arguments or [None]
    names = first if isinstance(first, list) and first else [first]
    if not all(isinstance(name, str) for name in names) or options not in ([], [True], [False]):
        raise BindError("It takes a table's name, or a list of names and whether to match their columns by name.")
    query, *others = [select_all(_table(str(name), context)) for name in names]
    for other in others:
        query = exp.Union(this=query, expression=other, distinct=False, by_name=any(options))
    return query


def _table(name: str, context: Context) -> exp.Expr:
    """The table that a text names. With a dot or a slash in it, what names none is a path."""
    with contextlib.suppress(Error):
        match grammar.parse(f"TRUNCATE TABLE {name}"):  # a statement that takes nothing but a name
            case [exp.TruncateTable(expressions=[exp.Table() as table])]:
                schema = schema_of(part.name for part in table.parts[:-1])
                if not schema or context.catalog.find(f"{schema}.{table.name}"):
                    return table
    is_path = not context.catalog.find(name) and ("." in name or "/" in name)
    return exp.Table(this=exp.Literal.string(name) if is_path else exp.to_identifier(name))
