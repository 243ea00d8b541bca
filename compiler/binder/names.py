"""Finds the tables that a statement names.

The catalog knows a table as `schema.table`, or by its bare name if it is in the default schema. A schema exists once
it has been created or holds a table.
"""

from sqlglot import exp

from sqlmr.compiler.binder.context import Context, schema_of
from sqlmr.compiler.catalog import Catalog, Table, View
from sqlmr.compiler.functions.hints import refuse_lacking
from sqlmr.errors import BindError, did_you_mean


def qualified(schema: str, name: str) -> str:
    return f"{schema}.{name}" if schema_of([schema]) else name


def split_name(name: str) -> tuple[str, str]:
    """The schema, which is empty for the default one, and the rest of a name in the catalog."""
    schema, _, rest = name.rpartition(".")
    return (schema, rest) if schema and rest else ("", name)


def catalog_name(table: exp.Expr) -> str:
    """A name as it is written, less any default schema."""
    *namespaces, name = [part.name for part in table.parts]  # type: ignore[attr-defined]
    return qualified(schema_of(namespaces), name)


def new_name(table: exp.Expr, context: Context, *, temporary: bool = False) -> str:
    """The name for what a CREATE makes. A temporary table is in no schema, unless one is written."""
    if table.text("db") or temporary or not context.settings.search_path:
        return catalog_name(table)
    return qualified(context.settings.search_path[0], table.name)


def resolved_name(table: exp.Expr, context: Context) -> str:
    """What a name means: a temporary table, else the first along the search path, else one in the default schema."""
    name, catalog = catalog_name(table), context.catalog
    if table.text("db") or not context.settings.search_path or catalog.is_temporary(name):
        return name
    candidates = (qualified(schema, name) for schema in context.settings.search_path)
    return next((each for each in candidates if catalog.has(each)), name)


def find(node: exp.Expr, context: Context) -> Table | View:
    name = resolved_name(node, context)
    found = context.catalog.find(name)
    if found is None:
        if node.text("db"):
            refuse_lacking(name)
        known = [*context.catalog.names(), *context.ctes]
        elsewhere = [each for each in known if split_name(each)[1].lower() == node.name.lower()]
        hint = f' Did you mean "{elsewhere[0]}"?' if elsewhere else did_you_mean(name, known)
        raise BindError(f'There is no table "{name}".{hint}', node.meta.get("start"))
    return found


def find_table(node: exp.Expr, context: Context) -> Table:
    found = find(node, context)
    if isinstance(found, View):
        raise BindError(f'"{found.name}" is a view, and this needs a table.', node.meta.get("start"))
    return found


def schema_names(catalog: Catalog) -> dict[str, str]:
    """All but the default one, by their names in lower case."""
    implied = {schema.lower(): schema for name in catalog.names() if (schema := split_name(name)[0])}
    return implied | {key: definition.name for key, definition in catalog.definitions("SCHEMA").items()}


def find_schema(name: str, catalog: Catalog) -> str:
    """Its own spelling, which is empty for the default one."""
    if not (wanted := schema_of(name.split("."))):
        return ""
    known = schema_names(catalog)
    if wanted.lower() not in known:
        raise BindError(f'There is no schema "{wanted}".{did_you_mean(wanted, known.values())}')
    return known[wanted.lower()]
