"""Binds CREATE TABLE, and the definition of a column."""

import dataclasses
from collections.abc import Sequence

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Limit, Project, Query, Sort, Values
from sqlmr.compiler.algebra.scalars import null
from sqlmr.compiler.binder.collations import collation_named
from sqlmr.compiler.binder.constraints import field_names, row_checks, with_constraints
from sqlmr.compiler.binder.context import Context, unique_names
from sqlmr.compiler.binder.options import declare
from sqlmr.compiler.binder.saved import saved
from sqlmr.compiler.binder.sources import default_of, with_names
from sqlmr.compiler.binder.type_names import type_of
from sqlmr.compiler.catalog import Field
from sqlmr.compiler.modification import checked, rows_for
from sqlmr.compiler.schema import TableSchema
from sqlmr.compiler.statements import CreateTable, Creation, Define, Statement
from sqlmr.errors import BindError, UnsupportedError


def bind_create_table(creation: Creation, node: exp.Expr, context: Context) -> Statement:
    """A partition column that is given with its type, as in Hive, comes after the others."""
    name, partitions = creation.name, node.args.get("partitioned_by") or []
    elements = [*node.this.expressions, *[each for each in partitions if each.args.get("kind")]]
    definitions = [each for each in elements if isinstance(each, exp.ColumnDef | exp.Identifier)]
    check_distinct([definition.name for definition in definitions])
    order: tuple[str, ...] = ()
    if node.expression is None:
        if not definitions:
            raise BindError("A table needs at least one column.")
        fields = [bind_field(definition, None, context) for definition in definitions]
        rows = rows_for(fields, Values((), []), [null()] * len(fields))
    else:
        if len(elements) > len(node.this.expressions):
            raise BindError("With AS, PARTITIONED BY names columns of the query, and takes no types.")
        query = with_names(context.bind(node.expression, None), [each.name for each in definitions], name)
        fields = list(fields_for(query))
        given = [bind_field(d, field.type, context) for d, field in zip(definitions, fields, strict=False)]
        order = _order_of(query, fields) if given == fields[: len(given)] else ()
        fields[: len(given)] = given
        rows = rows_for(fields, query.plan, query.columns)
    schema = TableSchema(
        tuple(fields),
        partitioned_by=field_names(name, fields, partitions),
        sorted_by=field_names(name, fields, node.args.get("order") or []),
    )
    for element in elements:
        schema = with_constraints(schema, element, name, context)
    check_partitioning(schema)
    if node.expression is None and node.find(exp.Properties):
        if schema.constraints or partitions:
            raise BindError("A table that is declared by its statistics takes no constraints or partitions.")
        return Define(creation, declare(name, fields, node, context))
    query = checked(rows, row_checks(schema, name, context))
    return CreateTable(creation, schema, query, order, has_query=node.expression is not None)


def check_distinct(names: Sequence[str]) -> None:
    if (unique := unique_names(names)) != names:
        twice = next(a for a, b in zip(names, unique, strict=True) if a != b)
        raise BindError(f'The column "{twice}" is named twice.')


def can_partition_by(kind: t.Type) -> bool:
    """Whether each value has one text, which all of Delta's readers agree on."""
    return not (kind.children or kind.is_float or kind in (t.BLOB, t.INTERVAL, t.NULL))


def check_partitioning(schema: TableSchema) -> None:
    if len(schema.partitioned_by) == len(schema.fields):
        raise BindError("A table needs a column that is not in PARTITIONED BY.")
    for field in schema.fields:
        if field.name in schema.partitioned_by and not can_partition_by(field.type):
            raise UnsupportedError(f'A table cannot be partitioned by a {field.type}, as "{field.name}" is.')


def fields_for(query: Query) -> tuple[Field, ...]:
    named = zip(unique_names(query.names), query.columns, strict=True)
    return tuple(Field(name, storable(column.type), collation=column.collation) for name, column in named)


def _order_of(query: Query, fields: Sequence[Field]) -> tuple[str, ...]:
    """The fields by which the query's ORDER BY sorts, as far as it does so upwards."""
    node, order = query.plan, []
    while isinstance(node, Project | Limit):
        node = node.input
    for key in node.keys if isinstance(node, Sort) else ():
        if key.descending or key.nulls_first or key.value not in query.columns:
            break
        order.append(fields[query.columns.index(key.value)].name)
    return tuple(order)


def storable(kind: t.Type) -> t.Type:
    """A column has no type NULL."""
    return t.INTEGER if kind == t.NULL else dataclasses.replace(kind, children=tuple(map(storable, kind.children)))


def bind_field(definition: exp.Expr, inferred: t.Type | None, context: Context) -> Field:
    kind = type_of(definition.args["kind"], context.catalog) if definition.args.get("kind") else inferred
    if kind is None:
        raise BindError(f'The column "{definition.name}" needs a type.', definition.meta.get("start"))
    field = Field(definition.name, kind)
    for constraint in definition.args.get("constraints") or []:
        match clause := constraint.args["kind"]:
            case exp.NotNullColumnConstraint():
                field = dataclasses.replace(field, not_null=not clause.args.get("allow_null"))
            case exp.DefaultColumnConstraint():
                field = dataclasses.replace(field, default=saved(clause))
            case exp.CollateColumnConstraint():
                field = dataclasses.replace(field, collation=collation_named(clause.name, kind))
    default_of(field, context)
    return field
