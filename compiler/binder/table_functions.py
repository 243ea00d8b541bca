"""Binds the functions that can stand in FROM."""

from collections.abc import Sequence

from sqlglot import exp

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Counter, Query, Relation, Unnest
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar, bigint
from sqlmr.compiler.binder.calls import as_list
from sqlmr.compiler.binder.dialect_calls import bind_entry, table_for
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.histograms import TABLE_MACROS
from sqlmr.compiler.binder.placement import forbid
from sqlmr.compiler.binder.readers import READERS
from sqlmr.compiler.binder.written_queries import WRITTEN_QUERIES
from sqlmr.compiler.dialects.table import Rows, TableDialect
from sqlmr.compiler.functions import call, json
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.hints import refuse_lacking
from sqlmr.errors import BindError, UnsupportedError, did_you_mean

TABLE_FUNCTIONS = ("unnest", "range", "generate_series", "repeat", *json.TABLE_FUNCTIONS, *WRITTEN_QUERIES, *READERS)


def bind_table_function(node: exp.Expr, binder: Binder) -> Query:
    name = node.this.name
    if (own := binder.context.python_function(name)) and own.kind == "table":
        if node.args.get("ordinality"):
            raise UnsupportedError(f"{name} is written in Python, and takes no WITH ORDINALITY.")
        return _struct_rows(own.call(*[binder.plain(argument, name) for argument in node.this.expressions]))
    if dialect := table_for(binder.context, name):
        return _dialect_rows(node, binder, dialect)
    if name not in TABLE_FUNCTIONS:
        refuse_lacking(name)
        hint = did_you_mean(name, [*TABLE_FUNCTIONS, *TABLE_MACROS, *binder.context.catalog.definitions("TABLE MACRO")])
        raise BindError(f'There is no table function "{name}".{hint}')
    arguments = [binder.plain(argument, name) for argument in node.this.expressions]
    if not arguments:
        raise BindError(f"{name} needs an argument.")
    if name in json.TABLE_FUNCTIONS:
        return _struct_rows(json.nodes(name, *arguments), ordinality=bool(node.args.get("ordinality")))
    if name == "repeat":
        return _repeated(arguments, bool(node.args.get("ordinality")))
    lists = list(map(as_list, arguments)) if name == "unnest" else [call(name, *arguments)]
    plan, columns = _counted(lists[0], name) or _unnested(lists, name, bool(node.args.get("ordinality")))
    columns = columns[: len(lists) + bool(node.args.get("ordinality"))]
    return Query(plan, columns, tuple(column.name for column in columns))


def _dialect_rows(node: exp.Expr, binder: Binder, dialect: TableDialect) -> Query:
    name, ordinality = node.this.name, bool(node.args.get("ordinality"))
    rows = forbid(bind_entry(binder, dialect, node.this), name)
    if not isinstance(rows, Rows):
        raise BindError(f"{name} is no table function.")
    if not rows.name:
        return _struct_rows(rows.items, ordinality=ordinality)
    plan, columns = _counted(rows.items, rows.name) or _unnested([rows.items], rows.name, ordinality)
    columns = columns[: 1 + ordinality]
    return Query(plan, columns, tuple(column.name for column in columns))


def _repeated(arguments: Sequence[Scalar], ordinality: bool) -> Query:
    match arguments:
        case [Literal() as value, Literal(int(count), kind)] if kind.is_integer and count >= 0:
            index, place = Column("index", t.BIGINT), Column("ordinality", t.BIGINT)
            copy = Column(str(value.value), value.type)
            plan = build.extend(Counter((index,), count), [(copy, value), (place, call("+", index, 1))])
            columns = (copy, place) if ordinality else (copy,)
            return Query(plan, columns, tuple(column.name for column in columns))
    raise BindError("repeat takes a constant, and a constant number of rows that is not negative.")


def _struct_rows(rows: Scalar, *, ordinality: bool = False) -> Query:
    """A row for each struct of a list."""
    plan, (row, *place) = _unnested([rows], "row", ordinality)
    computed = build.Computed(plan)
    columns = (*[computed.column(call("struct_extract", row, name), name) for name in row.type.names], *place)
    return Query(computed.plan(), columns, (*row.type.names, *[column.name for column in place]))


def _counted(series: Scalar, name: str) -> tuple[Relation, tuple[Column, ...]] | None:
    """A constant series of integers, as a source that any number of tasks can share."""
    match series:
        case Call("cast", (wide,), kind) if kind.is_list and (counted := _counted(wide, name)):
            plan, (value, place) = counted
            narrow = Column(name, kind.element)
            return build.extend(plan, [(narrow, cast(value, kind.element))]), (narrow, place)
        case Call("series", (Literal(int(start)), Literal(int(stop)), Literal(int(step)), Literal(closed))) if step:
            count = max(0, -((start - stop - (closed and (1 if step > 0 else -1))) // step))
            index, value, place = (Column(label, t.BIGINT) for label in ("index", name, "ordinality"))
            stepped = index if step == 1 else Call("*", (index, bigint(step)), t.BIGINT)
            moved = Call("+", (stepped, bigint(start)), t.BIGINT) if start else stepped
            items = [(value, moved), (place, Call("+", (index, bigint(1)), t.BIGINT))]
            return build.extend(Counter((index,), count), items), (value, place)
    return None


def _unnested(lists: Sequence[Scalar], name: str, ordinality: bool) -> tuple[Relation, tuple[Column, ...]]:
    items = [(Column(name, value.type.element), value) for value in lists]
    if ordinality:
        longest = call("greatest", *[call("length", value) for value in lists])
        items.append((Column("ordinality", t.BIGINT), call("generate_series", 1, longest)))
    return Unnest(build.one_row(), tuple(items)), tuple(column for column, _ in items)
