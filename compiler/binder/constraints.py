"""Binds a table's constraints: it adds them to a schema, and gives the tests that new rows must pass."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Subquery
from sqlmr.compiler.algebra.scalars import FALSE, TRUE, Call, Column, Effect, Scalar, text
from sqlmr.compiler.binder.context import Context, Entry, Scope, pointing_at, unique_names
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.names import split_name
from sqlmr.compiler.binder.saved import bind_saved, saved
from sqlmr.compiler.catalog import Field
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.modification import RowFunction
from sqlmr.compiler.portable import portable_check
from sqlmr.compiler.schema import Check, Key, TableSchema
from sqlmr.errors import BindError, UnsupportedError, did_you_mean

_LONGEST_SHOWN = 80


def positions_of(table: str, fields: Sequence[Field], names: Sequence[str]) -> list[int]:
    known = [field.name.lower() for field in fields]
    for index, name in enumerate(names):
        if name.lower() not in known:
            raise BindError(f'The table "{table}" has no column "{name}".{did_you_mean(name, known)}')
        if name.lower() in map(str.lower, names[:index]):
            raise BindError(f'The column "{name}" is named twice.')
    return [known.index(name.lower()) for name in names]


def field_names(table: str, fields: Sequence[Field], nodes: Sequence[exp.Expr]) -> tuple[str, ...]:
    """The fields' own spellings of some written names."""
    return tuple(fields[place].name for place in positions_of(table, fields, [node.name for node in nodes]))


def row_scope(table: str, fields: Sequence[Field]) -> tuple[Columns, Scope]:
    """New columns for a row of the table, and their names."""
    columns = tuple(Column(field.name, field.type, collation=field.collation) for field in fields)
    schema, name = split_name(table)
    return columns, Scope(Entry(name, column.name, column, schema=schema.lower()) for column in columns)


def with_constraints(schema: TableSchema, element: exp.Expr, table: str, context: Context) -> TableSchema:
    """With the keys and checks that a column's definition or a table's constraint declares."""
    for name, kind, column in _declared(element):
        with pointing_at(kind):
            if name.lower() in [each.name.lower() for each in schema.constraints]:
                raise BindError(f'"{table}" already has a constraint "{name}".')
            match kind:
                case exp.PrimaryKeyColumnConstraint() | exp.PrimaryKey():
                    schema = with_key(schema, table, name, column or kind.expressions, is_primary=True)
                case exp.UniqueColumnConstraint():
                    schema = with_key(schema, table, name, column or kind.this.expressions, is_primary=False)
                case exp.CheckColumnConstraint():
                    name = name or _free_name(schema, table, [each.name for each in column], "check")
                    check = validated(Check(name, saved(kind)), schema, table, context)
                    schema = replace(schema, checks=(*schema.checks, check))
                case exp.ForeignKey() | exp.Reference():
                    raise UnsupportedError("A foreign key is refused: sqlmr would not enforce it.")
                case _ if not column:
                    raise UnsupportedError(f"The constraint {kind.sql()} is not supported.")
    return schema


def _declared(element: exp.Expr) -> Iterator[tuple[str, exp.Expr, list[exp.Expr]]]:
    """Each constraint's name if it has one, its kind, and the column that it is written on if there is one."""
    if isinstance(element, exp.ColumnDef):
        yield from ((each.name, each.args["kind"], [element.this]) for each in element.constraints)
    elif isinstance(element, exp.Constraint):
        yield from ((element.name, kind, []) for kind in element.expressions)
    elif not isinstance(element, exp.Identifier):
        yield "", element, []


def with_key(schema: TableSchema, table: str, name: str, nodes: Sequence[exp.Expr], *, is_primary: bool) -> TableSchema:
    columns = field_names(table, schema.fields, nodes)
    if is_primary and any(key.is_primary for key in schema.keys):
        raise BindError(f'"{table}" has a primary key already.')
    for field in schema.fields:
        if field.name in columns and field.type.children:
            raise BindError(f'A key cannot have a list, a struct or a map, as "{field.name}" is.')
    key = Key(name or _free_name(schema, table, columns, "pkey" if is_primary else "key"), columns, is_primary)
    fields = tuple(replace(f, not_null=True) if is_primary and f.name in columns else f for f in schema.fields)
    return replace(schema, fields=fields, keys=(*schema.keys, key))


def _free_name(schema: TableSchema, table: str, columns: Sequence[str], suffix: str) -> str:
    wanted = "_".join([split_name(table)[1], *columns, suffix]).lower()
    return unique_names([*[each.name for each in schema.constraints], wanted])[-1]


def validated(check: Check, schema: TableSchema, table: str, context: Context) -> Check:
    """Raises an error unless the row alone decides it. Its portable form is written anew for these fields."""
    condition = bind_check(check, row_scope(table, schema.fields)[1], context)
    if Subquery in condition.kinds:
        raise BindError("A CHECK constraint cannot have a subquery.")
    if any(
        isinstance(term, Call) and term.own_effect == Effect.PINNED and term.name != "error"
        for term in condition.walk()
    ):
        raise BindError("A CHECK constraint cannot have a random value.")
    return replace(check, portable=portable_check(condition))


def bind_check(check: Check, scope: Scope, context: Context) -> Scalar:
    return cast(bind_saved(check.condition, Binder(context, scope), "CHECK"), t.BOOLEAN)


def row_checks(schema: TableSchema, table: str, context: Context) -> RowFunction:
    """A condition for each CHECK constraint, which is true or raises an error."""
    columns, scope = row_scope(table, schema.fields)
    tests = []
    for check in schema.checks:
        condition = bind_check(check, scope, context)
        message: list[Scalar] = [
            text(f'A row breaks the constraint "{check.name}" of "{table}", CHECK ({check.condition.text})')
        ]
        for column in (column for column in columns if column in condition.columns):
            shown = call("left", logic.coalesce(cast(column, t.VARCHAR), text("NULL")), _LONGEST_SHOWN)
            message += [text(f"{': ' if len(message) == 1 else ', '}{column.name} is "), shown]
        spelt = functools.reduce(lambda start, part: call("||", start, part), [*message, text(".")])
        tests.append(failing_if(logic.compare("same", condition, FALSE), spelt))
    return RowFunction(columns, tuple(tests))


def failing_if(condition: Scalar, message: Scalar) -> Scalar:
    return logic.case([(condition, violation(message, t.BOOLEAN))], TRUE)


def violation(message: Scalar, kind: t.Type) -> Scalar:
    """Raises an IntegrityError wherever it is evaluated."""
    return cast(Call("violation", (message,), t.NULL, Effect.PINNED), kind)
