"""Binds ALTER TABLE and ALTER VIEW. Each action changes the schema, and says what each column's values become."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Aggregate, Query
from sqlmr.compiler.algebra.scalars import Column, Literal, Scalar, null, text
from sqlmr.compiler.binder import nested_fields
from sqlmr.compiler.binder.constraints import (
    bind_check,
    failing_if,
    positions_of,
    row_checks,
    row_scope,
    validated,
    with_constraints,
    with_key,
)
from sqlmr.compiler.binder.context import Context, Entry, Scope, pointing_at
from sqlmr.compiler.binder.dependents import check_views_follow
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.names import catalog_name, find, qualified, resolved_name, split_name
from sqlmr.compiler.binder.nested_fields import Members
from sqlmr.compiler.binder.paging import computed_now
from sqlmr.compiler.binder.saved import saved, with_column_renamed, with_table_renamed
from sqlmr.compiler.binder.sources import default_of
from sqlmr.compiler.binder.tables import bind_field, check_partitioning, storable
from sqlmr.compiler.binder.targets import changeable
from sqlmr.compiler.binder.type_names import type_of
from sqlmr.compiler.catalog import Field, Table, View
from sqlmr.compiler.functions.aggregates import count
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.modification import checked, rows_for, scan
from sqlmr.compiler.operations import Operation
from sqlmr.compiler.schema import Check, SavedExpression
from sqlmr.compiler.statements import Alter, Rename, Statement
from sqlmr.errors import BindError, UnsupportedError, did_you_mean


def bind_alter(node: exp.Expr, context: Context) -> Statement:
    if node.args.get("exists") and not context.catalog.has(resolved_name(node.this, context)):
        return None
    actions = [each for action in node.args["actions"] for each in _single_actions(action)]
    if isinstance(actions[0], exp.AlterRename) and len(actions) == 1:
        return _rename(node, actions[0].this, context)
    if node.args["kind"] != "TABLE":
        raise UnsupportedError(f"ALTER {node.args['kind']} can only rename it. Use CREATE OR REPLACE.")
    alteration = Alteration(changeable(node.this, context), context)
    for action in actions:
        with pointing_at(action):
            alteration.apply(action)
    # A new type leaves every name as it is, and a view may be about to be replaced to suit it.
    if alteration.operation != Operation.CHANGE_COLUMN and alteration.schema.fields != alteration.table.fields:
        check_views_follow(alteration.table.name, alteration.schema.fields, context)
    return alteration.statement()


def _single_actions(action: exp.Expr) -> list[exp.Expr]:
    """ADD COLUMNS (a INT, b INT) and DROP COLUMNS (a, b) are an action for each."""
    if isinstance(action, exp.Schema | exp.AddConstraint):
        return action.expressions
    if isinstance(action, exp.Drop) and action.args["kind"] == "COLUMNS":
        names = action.args["tables"][0].expressions
        return [exp.Drop(kind="COLUMN", tables=[name.copy()], exists=action.args.get("exists")) for name in names]
    return [action]


def _rename(node: exp.Expr, new: exp.Expr, context: Context) -> Statement:
    """It stays in its schema, unless the new name has one."""
    found = find(node.this, context)
    if node.args["kind"] == "VIEW" and not isinstance(found, View) and not found.definition:
        raise BindError(f'"{found.name}" is a table, not a view.', node.this.meta.get("start"))
    name = catalog_name(new) if new.text("db") else qualified(split_name(found.name)[0], new.name)
    if name == found.name:
        return None
    if name.lower() != found.name.lower():
        if context.catalog.has(name):
            raise BindError(f'"{name}" already exists.', new.meta.get("start"))
        check_views_follow(found.name, None, context)
    if isinstance(found, View):
        return Rename(found, name)
    old, own = split_name(found.name)[1], split_name(name)[1]
    columns = [field.name for field in found.fields]
    checks = [replace(c, condition=with_table_renamed(c.condition, old, own, columns)) for c in found.schema.checks]
    return Rename(found, name, tuple(checks))


class Alteration:
    """The actions so far. `row` has a value for each field of the new schema, from a scan of the old rows."""

    def __init__(self, table: Table, context: Context) -> None:
        self.table, self.schema, self.operation = table, table.schema, Operation.CHANGE_COLUMN
        self._context, self._old = context, scan(table)
        self._row: list[Scalar] = list(self._old.columns)

    def apply(self, action: exp.Expr) -> None:
        match action:
            case exp.ColumnDef():
                self.operation = Operation.ADD_COLUMNS
                self._add_column(action)
            case exp.Drop(kind="COLUMN"):
                self.operation = Operation.DROP_COLUMNS
                *parents, name = path = _path_of(action.args["tables"][0])
                if action.args.get("exists") and not self._has(path):
                    return
                if parents:
                    self._change_members(parents, partial(nested_fields.without, name))
                else:
                    self._drop_column(name)
            case exp.RenameColumn():
                self.operation = Operation.RENAME_COLUMN
                self._rename_column(_path_of(action.this), action.args["to"].name)
            case exp.AlterColumn():
                self._alter_column(self._position(action.name), action)
            case exp.Drop(kind="CONSTRAINT"):
                self.drop_constraint(action.args["tables"][0].name, if_exists=bool(action.args.get("exists")))
            case exp.Constraint() | exp.PrimaryKey() | exp.ForeignKey() | exp.ColumnConstraintKind():
                self.operation = Operation.ADD_CONSTRAINT
                self.schema = with_constraints(self.schema, action, self.table.name, self._context)
            case _:
                raise UnsupportedError(f"ALTER TABLE ... {action.sql()} is not supported.")

    def add_unique(self, name: str, columns: Sequence[exp.Expr]) -> None:
        self.operation = Operation.ADD_CONSTRAINT
        self.schema = with_key(self.schema, self.table.name, name, columns, is_primary=False)

    def drop_constraint(self, name: str, *, if_exists: bool) -> None:
        self.operation, schema, known = (
            Operation.DROP_CONSTRAINT,
            self.schema,
            [c.name for c in self.schema.constraints],
        )
        if name.lower() not in map(str.lower, known) and not if_exists:
            hint = did_you_mean(name, known) or (f" It has {', '.join(known)}." if known else "")
            raise BindError(f'"{self.table.name}" has no constraint "{name}".{hint}')
        keys = tuple(key for key in schema.keys if key.name.lower() != name.lower())
        self.schema = replace(
            schema, keys=keys, checks=tuple(c for c in schema.checks if c.name.lower() != name.lower())
        )

    def statement(self) -> Alter | None:
        """The old files stay if they read as the new rows do: if all that is new is NULL, and at the end."""
        name, old = self.table.name, self.table.schema
        checks = tuple(validated(check, self.schema, name, self._context) for check in self.schema.checks)
        schema = replace(self.schema, checks=checks)
        check_partitioning(schema)
        width, tests = len(old.fields), row_checks(schema, name, self._context)
        is_kept = [(f.name, f.type) for f in schema.fields[:width]] == [(f.name, f.type) for f in old.fields]
        is_kept = is_kept and self._row == [*self._old.columns, *[null(f.type) for f in schema.fields[width:]]]
        rows = rows_for(schema.fields, self._old.plan, self._row)
        if not is_kept:
            return Alter(self.table, self.operation, schema, checked(rows, tests), is_rewrite=True)
        if schema == old:
            return None
        conditions = [test for test, c in zip(tests.of(rows.columns), checks, strict=True) if c not in old.checks]
        was_not_null = {field.name for field in old.fields if field.not_null}
        for field, column in zip(schema.fields, rows.columns, strict=True):
            if field.not_null and field.name not in was_not_null:
                message = text(f'The column "{field.name}" of "{name}" cannot be NOT NULL, since it would have a NULL.')
                conditions.append(failing_if(logic.is_null(column), message))
        passed = Column("rows", t.BIGINT)
        counted = Query(Aggregate(build.where(rows.plan, conditions), (), ((passed, count()),)), (passed,), ("rows",))
        return Alter(self.table, self.operation, schema, rows, validation=counted if conditions else None)

    def _add_column(self, definition: exp.Expr) -> None:
        *parents, name = path = _path_of(definition.this)
        if self._has(path):
            if definition.args.get("exists"):
                return
            raise BindError(f'"{self.table.name}" already has a column "{".".join(path)}".')
        field = replace(bind_field(definition, None, self._context), name=name)
        value = default_of(field, self._context)
        if not parents:
            self._row.append(value)
            self.schema = replace(self.schema, fields=(*self.schema.fields, field))
            self.schema = with_constraints(self.schema, definition, self.table.name, self._context)
        elif all(
            isinstance(each.args["kind"], exp.DefaultColumnConstraint)
            for each in definition.args.get("constraints") or []
        ):
            self._change_members(parents, lambda members: [*members, (name, value)])
        else:
            raise BindError("A struct's field takes no constraint.")

    def _drop_column(self, written: str) -> None:
        schema, position = self.schema, self._position(written)
        name = schema.fields[position].name
        if len(schema.fields) == 1:
            raise BindError(f'"{name}" is the last column of "{self.table.name}". Drop the table.')
        used = {check: self._columns_in(check) for check in schema.checks}
        users = [f'the constraint "{key.name}"' for key in schema.keys if name in key.columns]
        users += [f'the constraint "{check.name}"' for check, names in used.items() if {name} < names]
        users += [clause for clause, names in self._layouts() if name in names]
        self._refuse_if_used(name, "dropped", [*users, *self._indexes_on(name)])
        del self._row[position]
        checks = tuple(check for check, names in used.items() if name not in names)
        self.schema = replace(schema, fields=schema.fields[:position] + schema.fields[position + 1 :], checks=checks)

    def _rename_column(self, path: Sequence[str], new: str) -> None:
        if new.lower() != path[-1].lower() and self._has([*path[:-1], new]):
            raise BindError(f'"{self.table.name}" already has a column "{".".join([*path[:-1], new])}".')
        if len(path) > 1:
            self._change_members(path[:-1], partial(nested_fields.renamed, path[-1], new))
            return
        position = self._position(path[0])
        old = self.schema.fields[position].name
        self._refuse_if_used(old, "renamed", self._indexes_on(old))
        table, columns = split_name(self.table.name)[1], [field.name for field in self.schema.fields]
        self._set_field(position, name=new)

        def following(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(new if name == old else name for name in names)

        schema = self.schema
        self.schema = replace(
            schema,
            keys=tuple(replace(key, columns=following(key.columns)) for key in schema.keys),
            checks=tuple(
                replace(c, condition=with_column_renamed(c.condition, old, new, table, columns)) for c in schema.checks
            ),
            partitioned_by=following(schema.partitioned_by),
            sorted_by=following(schema.sorted_by),
        )

    def _alter_column(self, position: int, action: exp.Expr) -> None:
        field, options = self.schema.fields[position], action.args
        if options.get("dtype") or options.get("using"):
            self._change_type(position, options.get("dtype"), options.get("using"))
        elif options.get("allow_null") is not None:
            if options["allow_null"] and any(k.is_primary and field.name in k.columns for k in self.schema.keys):
                raise BindError(f'"{field.name}" is in the primary key, and so cannot take NULLs.')
            self._set_field(position, not_null=not options["allow_null"])
        elif options.get("default") or options.get("drop"):
            self._set_field(position, default=saved(action) if options.get("default") else None)
            default_of(self.schema.fields[position], self._context)
        else:
            raise UnsupportedError(f"ALTER TABLE ... {action.sql()} is not supported.")

    def _change_type(self, position: int, written: exp.Expr | None, using: exp.Expr | None) -> None:
        """With no type written, it is that of USING."""
        value, table = self._row[position], split_name(self.table.name)[1]
        if using:
            scope = Scope(Entry(table, f.name, each) for f, each in zip(self.schema.fields, self._row, strict=True))
            value = Binder(self._context, scope).plain(using, "USING")
        kind = type_of(written, self._context.catalog) if written else storable(value.type)
        name = self.schema.fields[position].name
        if kind.children:
            users = [f'the constraint "{key.name}"' for key in self.schema.keys if name in key.columns]
            self._refuse_if_used(name, f"made a {kind}", users)
        self._row[position] = cast(value, kind)
        self._set_field(position, type=kind, collation="")

    def _change_members(self, path: Sequence[str], change: Callable[[Members], Members]) -> None:
        """The column's default is changed as its rows are."""
        position = self._position(path[0])
        field = self.schema.fields[position]
        self._row[position] = value = nested_fields.with_members(self._row[position], path[1:], change)
        self._set_field(position, type=value.type)
        if field.default:
            if not isinstance(default := default_of(field, self._context), Literal):
                raise BindError(f'The default of "{field.name}" is no constant, and cannot follow. Drop it first.')
            changed = cast(nested_fields.with_members(default, path[1:], change), t.VARCHAR)
            spelt = computed_now(changed, self._context).value
            self._set_field(position, default=spelt and SavedExpression(exp.Literal.string(spelt).sql("duckdb")))

    def _set_field(self, position: int, **changes: object) -> None:
        fields: list[Field] = list(self.schema.fields)
        fields[position] = replace(fields[position], **changes)  # type: ignore[arg-type]
        self.schema = replace(self.schema, fields=tuple(fields))

    def _position(self, name: str) -> int:
        return positions_of(self.table.name, self.schema.fields, [name])[0]

    def _has(self, path: Sequence[str]) -> bool:
        named = [field for field in self.schema.fields if field.name.lower() == path[0].lower()]
        return any(nested_fields.has_path(field.type, path[1:]) for field in named)

    def _columns_in(self, check: Check) -> set[str]:
        scope = row_scope(self.table.name, self.schema.fields)[1]
        return {column.name for column in bind_check(check, scope, self._context).columns}

    def _layouts(self) -> list[tuple[str, tuple[str, ...]]]:
        return [("PARTITIONED BY", self.schema.partitioned_by), ("SORTED BY", self.schema.sorted_by)]

    def _indexes_on(self, column: str) -> list[str]:
        own = [index for index in self._context.catalog.indexes() if index.table.lower() == self.table.name.lower()]
        return [f'the index "{index.name}"' for index in own if column in (*index.keys, *(index.included or ()))]

    def _refuse_if_used(self, column: str, fate: str, users: Sequence[str]) -> None:
        if users:
            raise BindError(f'The column "{column}" cannot be {fate}, since it is in {" and in ".join(users)}.')


def _path_of(node: exp.Expr) -> list[str]:
    """The names in `column` or `column.field.field`."""
    if isinstance(node, exp.Dot):
        return [*_path_of(node.this), node.name]
    return [name.name for name in node.parts] if isinstance(node, exp.Column) else [node.name]
