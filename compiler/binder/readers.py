"""Binds a quoted path, and read_csv and its siblings."""

from typing import Any

from sqlglot import exp

from sqlmr.compiler.algebra.scalars import Literal
from sqlmr.compiler.binder.constants import to_python
from sqlmr.compiler.binder.context import Context, Scope, pointing_at
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.type_names import spelt_out
from sqlmr.compiler.catalog import Table
from sqlmr.compiler.functions.folding import fold
from sqlmr.errors import BindError

# These give each record as it is written, in one column.
_OBJECT_READERS = "read_json_objects read_json_objects_auto read_ndjson_objects"
_AS_OBJECTS = {"records": False, "columns": {"json": "JSON"}}
_TYPE_OPTIONS = ("columns", "types", "dtypes", "column_types", "hive_types")
_FORMATS = {
    "arrow": "read_arrow read_ipc",
    "avro": "read_avro",
    "csv": "read_csv read_csv_auto",
    "delta": "delta_scan read_delta",
    "excel": "read_xlsx read_excel",
    "iceberg": "iceberg_scan read_iceberg",
    "json": f"read_json read_json_auto read_ndjson read_ndjson_auto {_OBJECT_READERS}",
    "lines": "read_lines",
    "orc": "read_orc",
    "parquet": "read_parquet parquet_scan",
}
READERS = {name: format for format, names in _FORMATS.items() for name in names.split()}


def is_file(table: exp.Expr) -> bool:
    return bool(table.this.is_string or table.this.name in READERS)


def open_files(table: exp.Expr, context: Context) -> Table:
    name = table.this.name
    if table.this.is_string:
        return context.catalog.open([name], None, {})
    first, *rest = table.this.expressions or [None]
    paths = first and not _is_option(first) and constant_of(first, context)
    paths = [paths] if isinstance(paths, str) else paths
    if not paths or not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
        raise BindError(f"{name} takes a path, or a list of paths.")
    options: dict[str, Any] = {}
    for option in rest:
        with pointing_at(option):
            if not _is_option(option):
                raise BindError(f"After the path, {name} takes options, as in filename = true.")
            if option.this.name.lower() in map(str.lower, options):
                raise BindError(f"The option {option.this.name} is given twice.")
            value = constant_of(option.expression, context)
            gives_types = option.this.name.lower() in _TYPE_OPTIONS
            options[option.this.name] = spelt_out(value, context.catalog) if gives_types else value
    if name in _OBJECT_READERS.split():
        if refused := [given for given in options if given.lower() in (*_AS_OBJECTS, "types")]:
            raise BindError(f"{name} gives one column of JSON, and has no option {refused[0]}. Use read_json.")
        options |= _AS_OBJECTS
    return context.catalog.open(paths, READERS[name], options)


def _is_option(node: exp.Expr) -> bool:
    return isinstance(node, exp.PropertyEQ) or (isinstance(node, exp.EQ) and isinstance(node.this, exp.Column))


def constant_of(node: exp.Expr, context: Context) -> Any:
    """An option's value. A bare word stands for itself."""
    if isinstance(node, exp.Column) and not node.table:
        return node.name
    value = fold(Binder(context, Scope()).plain(node, "an option"), context.catalog)
    if not isinstance(value, Literal):
        raise BindError("This must be a constant.")
    return to_python(value.value, value.type)
