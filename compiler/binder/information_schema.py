"""The views of `information_schema`, with DuckDB's columns. Each is bound as the catalog's present rows."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Query, Values
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.binder.context import Context, unique_names
from sqlmr.compiler.binder.names import catalog_name, schema_names, split_name
from sqlmr.compiler.catalog import Field, Table, View
from sqlmr.compiler.schema import Check, Key
from sqlmr.compiler.settings import BINARY
from sqlmr.errors import Error, Interrupted

SCHEMA = "information_schema"
_DATABASE = "memory"  # as current_database() gives it
_BINARY_DIGITS = {t.FLOAT: 24, t.DOUBLE: 53, **{kind: 8 * kind.width for kind in t.SIGNED_INTEGERS}}

_Row = Mapping[str, Any]
# Binds a table or a view.
_RowsOf = Callable[[Table | View, Context], Query]


class _Reader(NamedTuple):
    """`only` is the name of the one table that the query asks about, if it says so."""

    context: Context
    rows_of: _RowsOf
    only: str | None

    def names(self) -> list[str]:
        names = sorted(self.context.catalog.names(), key=split_name)
        return [name for name in names if self.only in (None, split_name(name)[1])]

    def own_entries(self) -> Iterator[tuple[str, Table | View]]:
        """Those that SQL has made, for which no file of a user's is opened."""
        catalog = self.context.catalog
        for name in self.names():
            if not catalog.drops_unopened(name) and (found := catalog.find(name)):
                yield name, found

    def is_temporary(self, name: str) -> bool:
        return self.context.catalog.is_temporary(name) and not self.context.catalog.is_registered(name)

    def place_of(self, name: str, prefix: str = "table") -> _Row:
        database = "temp" if self.is_temporary(name) else _DATABASE
        return {f"{prefix}_catalog": database, f"{prefix}_schema": split_name(name)[0] or "main"}

    def table_named(self, name: str) -> _Row:
        return {**self.place_of(name), "table_name": split_name(name)[1]}


def _schemata(reader: _Reader) -> Iterator[_Row]:
    for name in sorted(["main", *schema_names(reader.context.catalog).values()]):
        yield {"catalog_name": _DATABASE, "schema_name": name}
    yield {"catalog_name": "system", "schema_name": SCHEMA}
    yield {"catalog_name": "temp", "schema_name": "main"}


def _tables(reader: _Reader) -> Iterator[_Row]:
    own = dict(reader.own_entries())
    for name in reader.names():
        found, kind = own.get(name), "LOCAL TEMPORARY" if reader.is_temporary(name) else "BASE TABLE"
        if isinstance(found, View):
            kind = "VIEW"
        elif found and found.definition:
            kind = "MATERIALIZED VIEW"
        takes_rows = found and not isinstance(found, View) and not found.definition and found.is_repeatable
        yield {
            **reader.table_named(name),
            "table_type": kind,
            "is_insertable_into": "YES" if takes_rows else "NO",
            "is_typed": "NO",
            "commit_action": "PRESERVE" if kind == "LOCAL TEMPORARY" else None,
        }


def _views(reader: _Reader) -> Iterator[_Row]:
    for name, found in reader.own_entries():
        if view := found if isinstance(found, View) else found.definition:
            answers = dict.fromkeys(("is_updatable", "is_insertable_into"), "NO")
            yield {**reader.table_named(name), "view_definition": view.text or None, "check_option": "NONE", **answers}


def _columns(reader: _Reader) -> Iterator[_Row]:
    for name in reader.names():
        for number, field in enumerate(_fields_of(name, reader), 1):
            yield {
                **reader.table_named(name),
                **_precision_of(field.type),
                "column_name": field.name,
                "ordinal_position": number,
                "column_default": field.default and field.default.text,
                "is_nullable": "NO" if field.not_null else "YES",
                "data_type": str(field.type),
                "collation_name": field.collation or None,
                "is_generated": "NEVER",
            }


def _fields_of(name: str, reader: _Reader) -> tuple[Field, ...]:
    """A table that cannot be read, or a view that no longer binds, has none. It must not hide all the others."""
    try:
        found = reader.context.catalog.find(name)
        if not isinstance(found, View):
            return found.fields if found else ()
        query = reader.rows_of(found, reader.context.uncached())
    except Interrupted:
        raise
    except Error:
        return ()
    return tuple(
        Field(each, column.type) for each, column in zip(unique_names(query.names), query.columns, strict=True)
    )


def _precision_of(kind: t.Type) -> _Row:
    if kind.is_decimal:
        return {"numeric_precision": kind.precision, "numeric_precision_radix": 10, "numeric_scale": kind.scale}
    digits = _BINARY_DIGITS.get(kind)
    return {"numeric_precision": digits, "numeric_precision_radix": 2, "numeric_scale": 0} if digits else {}


def _constraints(reader: _Reader) -> Iterator[tuple[_Row, Key | Check]]:
    for name, found in reader.own_entries():
        for each in () if isinstance(found, View) else found.schema.constraints:
            yield (
                {**reader.table_named(name), **reader.place_of(name, "constraint"), "constraint_name": each.name},
                each,
            )


def _table_constraints(reader: _Reader) -> Iterator[_Row]:
    for named, each in _constraints(reader):
        kind = "CHECK" if isinstance(each, Check) else "PRIMARY KEY" if each.is_primary else "UNIQUE"
        timing = dict.fromkeys(("is_deferrable", "initially_deferred"), "NO")
        yield {**named, "constraint_type": kind, **timing, "enforced": "YES", "nulls_distinct": "YES"}


def _key_column_usage(reader: _Reader) -> Iterator[_Row]:
    for named, each in _constraints(reader):
        for number, column in enumerate(each.columns if isinstance(each, Key) else (), 1):
            yield {**named, "column_name": column, "ordinal_position": number}


def _check_constraints(reader: _Reader) -> Iterator[_Row]:
    for named, each in _constraints(reader):
        if isinstance(each, Check):
            yield {**named, "check_clause": each.condition.text}


def _statistics(reader: _Reader) -> Iterator[_Row]:
    """A row for each key column of each index, under MySQL's name for that. A unique one has a key of its name."""
    catalog, names = reader.context.catalog, {name.lower(): name for name in reader.names()}
    for index in catalog.indexes():
        if name := names.get(index.table.lower()):
            found = None if catalog.drops_unopened(name) else catalog.find(name)
            keys = found.schema.keys if found and not isinstance(found, View) else ()
            named = {"index_name": index.name, "non_unique": index.name not in [key.name for key in keys]}
            for number, column in enumerate(index.keys, 1):
                yield {**reader.table_named(name), **named, "seq_in_index": number, "column_name": column}


class _SystemView(NamedTuple):
    """A column is VARCHAR unless its type follows a colon, and NULL where a row does not name it."""

    rows: Callable[[_Reader], Iterator[_Row]]
    columns: str


_TABLE = "table_catalog table_schema table_name"
_CONSTRAINT = "constraint_catalog constraint_schema constraint_name"
_VIEWS = {
    "schemata": _SystemView(
        _schemata,
        """catalog_name schema_name schema_owner default_character_set_catalog default_character_set_schema
        default_character_set_name sql_path""",
    ),
    "tables": _SystemView(
        _tables,
        f"""{_TABLE} table_type self_referencing_column_name reference_generation user_defined_type_catalog
        user_defined_type_schema user_defined_type_name is_insertable_into is_typed commit_action TABLE_COMMENT""",
    ),
    "views": _SystemView(_views, f"{_TABLE} view_definition check_option is_updatable is_insertable_into"),
    "columns": _SystemView(
        _columns,
        f"""{_TABLE} column_name ordinal_position:INTEGER column_default is_nullable data_type
        character_maximum_length:INTEGER character_octet_length:INTEGER numeric_precision:INTEGER
        numeric_precision_radix:INTEGER numeric_scale:INTEGER datetime_precision:INTEGER interval_type
        interval_precision:INTEGER character_set_catalog character_set_schema character_set_name collation_catalog
        collation_schema collation_name domain_catalog domain_schema domain_name udt_catalog udt_schema udt_name
        scope_catalog scope_schema scope_name maximum_cardinality:BIGINT dtd_identifier is_self_referencing:BOOLEAN
        is_identity:BOOLEAN identity_generation identity_start identity_increment identity_maximum identity_minimum
        identity_cycle:BOOLEAN is_generated generation_expression is_updatable:BOOLEAN COLUMN_COMMENT""",
    ),
    "table_constraints": _SystemView(
        _table_constraints,
        f"{_CONSTRAINT} {_TABLE} constraint_type is_deferrable initially_deferred enforced nulls_distinct",
    ),
    "key_column_usage": _SystemView(
        _key_column_usage,
        f"{_CONSTRAINT} {_TABLE} column_name ordinal_position:BIGINT position_in_unique_constraint:BIGINT",
    ),
    "check_constraints": _SystemView(_check_constraints, f"{_CONSTRAINT} check_clause {_TABLE}"),
    "statistics": _SystemView(_statistics, f"{_TABLE} index_name non_unique:BOOLEAN seq_in_index:INTEGER column_name"),
}


def system_view(node: exp.Expr, context: Context, rows_of: _RowsOf) -> Query | None:
    """None unless the table is one of these views. One that an old database stored under such a name comes first."""
    name = catalog_name(node).lower().removeprefix("system.")
    view = _VIEWS.get(name.removeprefix(f"{SCHEMA}.")) if name.startswith(f"{SCHEMA}.") else None
    if view is None or context.catalog.has(name):
        return None
    declared = [each.partition(":") for each in view.columns.split()]
    columns = tuple(Column(own, t.BY_NAME[kind or "VARCHAR"]) for own, _, kind in declared)
    only = _only_table(node, context) if _TABLE in view.columns else None
    rows = [tuple(row.get(column.name) for column in columns) for row in view.rows(_Reader(context, rows_of, only))]
    return Query(Values(columns, rows), columns, tuple(column.name for column in columns))


def _only_table(node: exp.Expr, context: Context) -> str | None:
    """The x of `SELECT ... FROM view WHERE table_name = x AND ...`, so that no other table is opened."""
    select = node.parent.parent if isinstance(node.parent, exp.From) else None
    if not isinstance(select, exp.Select) or select.args.get("joins") or node.alias_column_names:
        return None
    if not (where := select.args.get("where")) or context.settings.default_collation != BINARY:
        return None
    for term in where.this.flatten() if isinstance(where.this, exp.And) else [where.this]:
        match term:
            case exp.EQ(this=exp.Column(table=table, name=name), expression=value) if name.lower() == "table_name":
                if table in ("", node.alias_or_name):
                    return _text_of(value, context)
    return None


def _text_of(value: exp.Expr, context: Context) -> str | None:
    given = context.parameters.get(value.name.lower()) if isinstance(value, exp.Placeholder) else None
    if given and given.type == t.VARCHAR:
        return str(given.value)
    return value.name if value.is_string else None
