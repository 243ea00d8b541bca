"""Restates Spark's and Hive's statements as ours: their tables of files, their functions, and their several INSERTs."""

from sqlglot import exp

from sqlmr.errors import BindError, UnsupportedError
from sqlmr.grammar import nodes
from sqlmr.grammar.expressions import balanced

Options = dict[str, str]

# The format of Hive's delimited text, and the options that ROW FORMAT DELIMITED gives it.
TEXT_FILE = "textfile"
_DELIMITED = {
    "fields": "field.delim",
    "collection_items": "collection.delim",
    "map_keys": "mapkey.delim",
    "lines": "line.delim",
    "null": "serialization.null.format",
    "escaped": "escape.delim",
}
_SERDES = {"LazySimpleSerDe": TEXT_FILE, "OpenCSVSerde": "opencsv", "JsonSerDe": "json", "ParquetHiveSerDe": "parquet"}
# The TBLPROPERTIES that say how files are read or written. All others are remarks.
_FILE_PROPERTIES = ("skip.header.line.count", "skip.footer.line.count", *_DELIMITED.values(), "parquet.compression")
# Buckets and clustering are for speed alone, like hints.
_REMARKS = (exp.ExternalProperty, exp.SchemaCommentProperty, exp.ClusteredByProperty, exp.ClusterProperty)


def statements_of(tree: exp.Expr, dialect: str) -> list[exp.Expr]:
    match tree:
        case exp.Create(kind="TABLE" | "VIEW"):
            return [_create(tree, TEXT_FILE if dialect == "hive" else None)]
        case exp.Create(kind="FUNCTION", expression=exp.Return()):
            return [_macro(tree)]
        case exp.MultitableInserts() if not tree.args.get("kind"):
            return [_insert(_with_source(insert, tree)) for insert in tree.expressions]
        case exp.Insert():
            return [_insert(tree)]
        case exp.Declare():
            return [_variable(name, item) for item in tree.expressions for name in item.this]
        case exp.TruncateTable(expressions=[table]) if tree.args.get("partition"):
            return [_delete(table, [tree.args["partition"]])]
        case exp.Refresh(this=exp.Table()):
            return [nodes.Relist(this=tree.this)]
        case exp.Alter(kind="TABLE"):
            return [_alter(tree)]
    return [tree]


def files_of(properties: list[exp.Expr], default: str | None = None) -> nodes.Files | None:
    """Takes the properties that describe files out of the list. None if there is neither a format nor a path."""
    format, options = "", Options()
    for each in list(properties):
        match each:
            case exp.FileFormatProperty() if isinstance(each.this, exp.Var | exp.Literal | exp.Identifier):
                format = format if format and each.name.lower() in (TEXT_FILE, "hive") else each.name.lower()
            case exp.RowFormatDelimitedProperty():
                format = format or TEXT_FILE
                options |= {option: each.text(part) for part, option in _DELIMITED.items() if each.args.get(part)}
            case exp.RowFormatSerdeProperty() if each.name.rpartition(".")[2] in _SERDES:
                format = _SERDES[each.name.rpartition(".")[2]]
                options |= _options(each.args.get("serde_properties"))
            case exp.OptionsProperty():
                options |= _options(each)
            case exp.LocationProperty():
                options["path"] = each.name
            case exp.Property() if type(each) is exp.Property:
                options |= {each.name.lower(): each.text("value")} if each.name.lower() in _FILE_PROPERTIES else {}
            case _ if not isinstance(each, _REMARKS):
                continue
        properties[:] = [other for other in properties if other is not each]
    path = options.pop("path", None)
    if not (format or path or default):
        return None
    named = [exp.PropertyEQ(this=exp.to_identifier(n), expression=exp.Literal.string(v)) for n, v in options.items()]
    format = {"hive": TEXT_FILE, "jsonfile": "json"}.get(format, format) or default or "parquet"
    return nodes.Files(this=None if path is None else exp.Literal.string(path), format=format, options=named)


def _options(listed: exp.Expr | None) -> Options:
    values = {each.name.lower(): each.args["value"] for each in (listed.expressions if listed else [])}
    return {
        name: str(value.this).lower() if isinstance(value, exp.Boolean) else value.name
        for name, value in values.items()
    }


def _create(create: exp.Expr, default_format: str | None) -> exp.Expr:
    """A table with a path is a view of its files. One without is stored as all of ours are, whatever its format."""
    listed = create.args.get("properties")
    properties = list(listed.expressions) if listed else []
    files = files_of(properties, default_format if create.args["kind"] == "TABLE" else None)
    if files and files.this:
        table, columns = (
            (create.this.this, create.this.expressions) if isinstance(create.this, exp.Schema) else (create.this, [])
        )
        partitions = [each for each in properties if isinstance(each, exp.PartitionedByProperty)]
        properties = [each for each in properties if not isinstance(each, exp.PartitionedByProperty)]
        files.set("columns", columns)
        files.set("partitions", [column for each in partitions for column in each.this.expressions])
        files.set("query", create.expression)
        create.set("this", table)
        create.set("expression", files)
    elif files and create.args["kind"] == "VIEW":
        raise BindError("A view with USING needs the option path.", create.this.meta.get("start"))
    elif files and not create.expression:
        properties.append(files)
    create.set("properties", exp.Properties(expressions=properties) if properties else None)
    return create


def _insert(insert: exp.Expr) -> exp.Expr:
    """A directory is written as a table of files would be."""
    if isinstance(directory := insert.this, exp.Directory):
        layout = directory.args.get("row_format")
        given = layout.expressions if isinstance(layout, exp.Properties) else [layout]
        properties = [
            *filter(None, [*given, insert.args.pop("stored", None)]),
            exp.LocationProperty(this=directory.this),
        ]
        insert.set("this", files_of(properties, TEXT_FILE))
        if properties:
            raise UnsupportedError(f"{properties[0].sql('spark')} is not supported for a directory.")
    return insert


def _with_source(insert: exp.Expr, whole: exp.Expr) -> exp.Expr:
    select = insert.expression
    if not isinstance(select, exp.Select) or select.args.get("from_"):
        raise BindError("After FROM ... INSERT comes a SELECT without a FROM of its own.", insert.meta.get("start"))
    source = whole.args["source"].copy()
    select.set("laterals", [*(source.args.pop("laterals", None) or []), *(select.args.get("laterals") or [])])
    select.set("from_", exp.From(this=source))
    insert.set("with_", whole.args["with_"].copy() if whole.args.get("with_") else None)
    return insert


def _macro(create: exp.Expr) -> exp.Expr:
    """CREATE FUNCTION ... RETURN. A result has the declared type, and a table's columns the declared names."""
    body, listed = create.expression.this, create.args.get("properties")
    properties = list(listed.expressions) if listed else []
    returns = next((each for each in properties if isinstance(each, exp.ReturnsProperty)), None)
    is_table = bool(returns and returns.args.get("is_table"))
    if returns and is_table and (columns := returns.this.expressions):
        named = exp.Subquery(
            this=body, alias=exp.TableAlias(this=exp.to_identifier("rows"), columns=[c.this.copy() for c in columns])
        )
        items = [
            exp.Alias(this=exp.Cast(this=exp.column(c.this.copy(), "rows"), to=c.kind), alias=c.this) for c in columns
        ]
        body = exp.Select(expressions=items, from_=exp.From(this=named))
    elif not is_table:
        body = exp.Subquery(this=body) if isinstance(body, exp.Select | exp.SetOperation) else body
        body = exp.Cast(this=body, to=returns.this) if returns else body
    for parameter in create.this.expressions:
        if default := parameter.find(exp.DefaultColumnConstraint):
            parameter.set("default", default.this)
        parameter.set("constraints", None)
    overload = exp.MacroOverload(this=body, expressions=create.this.expressions, is_table=is_table)
    kept = [each for each in properties if each is not returns and not isinstance(each, _REMARKS)]
    create.set("kind", "TABLE MACRO" if is_table else "MACRO")
    create.set("properties", exp.Properties(expressions=kept) if kept else None)
    create.set("expression", exp.MacroOverloads(expressions=[overload]))
    create.set("this", create.this.this)
    return create


def _variable(name: exp.Expr, item: exp.Expr) -> exp.Expr:
    value, kind = item.args.get("default") or exp.Null(), item.args.get("kind")
    return nodes.SetVariable(
        this=name, expression=exp.Cast(this=value.copy(), to=kind.copy()) if kind else exp.Paren(this=value.copy())
    )


def _delete(table: exp.Expr, partitions: list[exp.Expr]) -> exp.Expr:
    chosen = [balanced(exp.And, partition.expressions) for partition in partitions]
    return exp.Delete(this=table, where=exp.Where(this=balanced(exp.Or, chosen)))


def _alter(alter: exp.Expr) -> exp.Expr:
    """A partition exists just when it has rows."""
    actions: list[exp.Expr] = []
    for action in alter.args["actions"]:
        if isinstance(action, exp.AlterColumn) and (name := action.args.pop("rename_to", None)):
            action.set("comment", None)
            renamed = exp.RenameColumn(this=exp.Column(this=action.this.copy()), to=exp.Column(this=name))
            actions += [action, renamed] if name.name != action.name else [action]
        else:
            actions.append(action)
    if all(isinstance(action, exp.DropPartition) for action in actions):
        return _delete(alter.this, [partition for action in actions for partition in action.expressions])
    if all(isinstance(action, exp.AddPartition) and not action.args.get("location") for action in actions):
        return nodes.Relist(this=alter.this)
    alter.set("actions", actions)
    return alter
