"""Binds COPY. From a file it is an INSERT."""

from sqlglot import exp

from sqlmr.compiler.binder.context import Context, pointing_at
from sqlmr.compiler.binder.inserts import inserting, table_and_positions
from sqlmr.compiler.binder.readers import constant_of
from sqlmr.compiler.modification import scan
from sqlmr.compiler.statements import Copy, Statement
from sqlmr.errors import BindError
from sqlmr.grammar import nodes


def bind_copy(node: exp.Expr, context: Context) -> Statement:
    path, options = constant_of(node.args["path"], context), {}
    if not isinstance(path, str):
        raise BindError("COPY needs a path.")
    for option in node.args.get("options") or []:
        with pointing_at(option):
            if option.name.lower() in options:
                raise BindError(f"The option {option.name.lower()} is given twice.")
            options[option.name.lower()] = _option_value(option.expression, context)
    if not isinstance(node, nodes.CopyFrom):
        return Copy(context.bind(node.this, None), path, options)
    _, table, named = table_and_positions(node.this, context)
    positions = named or range(len(table.fields))
    format = str(options.pop("format")).lower() if "format" in options else None
    format = context.catalog.format_of(path, format)
    if format in ("csv", "excel"):  # so that 007 reaches a text column, and 0.1 a DECIMAL, as it is written
        options.setdefault("types", [str(table.fields[place].type) for place in positions])
    return inserting(table, positions, scan(context.catalog.open([path], format, options)), context)


def _option_value(value: exp.Expr | list[exp.Expr] | None, context: Context) -> object:
    if isinstance(value, list):
        return [name.name for name in value]
    return True if value is None else value.name if isinstance(value, exp.Identifier) else constant_of(value, context)
