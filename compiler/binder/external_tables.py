"""Binds Spark's and Hive's tables with a LOCATION, and their statements that read or write a path.

Such a table is a view of its files, so each query lists them anew. An INSERT into it is a COPY.
"""

import dataclasses
import re
import urllib.parse
from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlmr import grammar
from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Join, Query, Relation, Shared, Values
from sqlmr.compiler.algebra.scalars import Literal, null
from sqlmr.compiler.binder import file_formats
from sqlmr.compiler.binder.constraints import positions_of
from sqlmr.compiler.binder.context import Context, pointing_at
from sqlmr.compiler.binder.file_formats import FileFormat, Named
from sqlmr.compiler.binder.inserts import inserting, is_dynamic_overwrite, partition_values
from sqlmr.compiler.binder.names import resolved_name
from sqlmr.compiler.binder.paging import computed_now
from sqlmr.compiler.binder.targets import changeable
from sqlmr.compiler.binder.type_names import type_of
from sqlmr.compiler.catalog import Definition, Field, Table, View
from sqlmr.compiler.dialects.spark.casts import converted
from sqlmr.compiler.statements import AddDefinition, Copy, Creation, Define, Overwrite, Several, Statement
from sqlmr.errors import BindError, NoFilesError, UnsupportedError
from sqlmr.grammar import nodes

# The kind of definition under which a stored table keeps its CREATE statement, for LOAD DATA to know its format.
LOADED_FORMAT = "FILE FORMAT"


def is_external(found: Table | View | None) -> bool:
    return isinstance(found, View) and isinstance(found.query, nodes.Files)


def find_external(table: exp.Expr, context: Context) -> View | None:
    found = context.catalog.find(resolved_name(table, context))
    return found if isinstance(found, View) and is_external(found) else None


def _path(written: str) -> str:
    return re.sub("^file:(//)?", "", written)


def _declared(files: exp.Expr, context: Context) -> tuple[list[Field], list[Field]]:
    """The fields that are in the files, and those that are folders. A folder's key may be listed without its type."""
    columns, partitions = files.args.get("columns") or [], files.args.get("partitions") or []
    if any(not isinstance(each, exp.ColumnDef) or each.constraints or not each.kind for each in columns):
        raise UnsupportedError("The columns of a table of files have names and types, and no constraints.")
    typed = [each for each in [*columns, *partitions] if each.args.get("kind")]
    fields = {each.name.lower(): Field(each.name, type_of(each.args["kind"], context.catalog)) for each in typed}
    keys = [fields.pop(each.name.lower(), Field(each.name, t.NULL)) for each in partitions]
    return list(fields.values()), keys


def _query(plan: Relation, named: Named) -> Query:
    computed = build.Computed(plan)
    columns = tuple(computed.column(value, name) for name, value in named)
    return Query(computed.plan(), columns, tuple(name for name, _ in named))


def bind_files(files: exp.Expr, context: Context) -> Query:
    """A table whose columns are declared may have no files yet."""
    fields, keys = _declared(files, context)
    try:
        plan, named = file_formats.read(_path(files.name), FileFormat.of(files), fields, context)
    except NoFilesError:
        if not fields:
            raise
        return _query(Values((), []), [(field.name, null(field.type)) for field in [*fields, *keys]])
    if not fields:
        return _query(plan, named)
    others = {name.lower(): value for name, value in named[len(fields) :]}
    if missing := next((key for key in keys if key.name.lower() not in others), None):
        raise BindError(f"The files in {files.name} are not in folders that are named {missing.name}=value.")
    values = [(key.name, converted(others[key.name.lower()], key.type, lenient=True)) for key in keys]
    return _query(plan, [*named[: len(fields)], *values])


def bind_create_external(creation: Creation, files: exp.Expr, context: Context) -> Statement:
    view = Define(creation, View(creation.name, files, ()))
    if not (source := files.args.get("query")):
        bind_files(files, context)
        return view
    format = FileFormat.of(files)
    if files.args.get("columns") or format.name != "parquet":
        raise UnsupportedError("With a path and AS, the format must be parquet. Else list the columns, and INSERT.")
    query, names = context.bind(source, None), [each.name for each in files.args.get("partitions") or []]
    keys = positions_of(creation.name, [Field(name, t.NULL) for name in query.names], names)
    named: Named = list(zip(query.names, query.columns, strict=True))
    data = [pair for place, pair in enumerate(named) if place not in keys]
    rows, options = file_formats.written(query.plan, data, [named[place] for place in keys], format)
    return Several((Copy(rows, _folder(files), options | {"overwrite": creation.replace}), view))


def _folder(files: exp.Expr, *keys: tuple[str, Literal]) -> str:
    names = [f"{name}={urllib.parse.quote(str(value.value), safe='')}/" for name, value in keys]
    return _path(files.name).rstrip("/") + "/" + "".join(names)


def bind_insert_directory(node: exp.Expr, context: Context) -> Statement:
    query = context.bind(node.expression, None)
    named: Named = list(zip(query.names, query.columns, strict=True))
    rows, options = file_formats.written(query.plan, named, [], FileFormat.of(node.this))
    return Copy(rows, _folder(node.this), options | {"overwrite": True})


def bind_insert_external(node: exp.Expr, view: View, context: Context) -> Statement:
    if any(node.args.get(clause) for clause in ("conflict", "alternative", "returning", "default")):
        raise UnsupportedError(f'"{view.name}" is a table of files, and takes only a plain INSERT.')
    files, table = view.query, bind_files(view.query, context)
    fields = [Field(name, column.type) for name, column in zip(table.names, table.columns, strict=True)]
    keys = positions_of(view.name, fields, [each.name for each in files.args.get("partitions") or []])
    partition = node.this.this.args.get("partition") or node.args.get("partition")
    fixed = partition_values(partition, view.name, fields, keys, context) if partition else {}
    query = context.bind(node.expression, None)
    named = query.names if node.args.get("by_name") else [column.name for column in node.this.expressions]
    positions = positions_of(view.name, fields, named) or [n for n in range(len(fields)) if n not in fixed]
    if len(positions) != len(query.columns):
        raise BindError(f'INSERT into "{view.name}" needs {len(positions)} values a row, not {len(query.columns)}.')
    given = {**dict(zip(positions, query.columns, strict=True)), **fixed}
    new = _query(
        query.plan, [(f.name, context.dialect.assigned(given.get(n, null()), f.type)) for n, f in enumerate(fields)]
    )
    folders: list[tuple[str, Literal]] = []
    if node.args.get("overwrite"):
        while keys[len(folders) :] and (value := fixed.get(key := keys[len(folders)])) and value.value is not None:
            folders.append((fields[key].name, computed_now(converted(value, t.VARCHAR), context)))
        is_dynamic = is_dynamic_overwrite(partition, fixed, len(keys), context)
        if is_dynamic or len(folders) < len(fixed):
            new = _with_other_partitions(new, table, keys if is_dynamic else list(fixed), fixed, keys[: len(folders)])
    values: Named = list(zip(new.names, new.columns, strict=True))
    data = [pair for place, pair in enumerate(values) if place not in keys]
    rows, options = file_formats.written(
        new.plan, data, [values[n] for n in keys[len(folders) :]], FileFormat.of(files)
    )
    return Copy(
        rows, _folder(files, *folders), options | {"overwrite" if node.args.get("overwrite") else "append": True}
    )


def _with_other_partitions(
    new: Query, old: Query, keys: Sequence[int], fixed: Mapping[int, Literal], folders: Sequence[int]
) -> Query:
    """A folder is replaced as a whole, so the old rows of the partitions in it that stay are written again."""
    shared = Shared("new rows", new.plan)
    (kept, first), (seen, second) = build.read(shared), build.read(shared)
    within = build.where(old.plan, [logic.compare("=", old.columns[key], fixed[key]) for key in folders])
    same = logic.all_same([old.columns[key] for key in keys], [second[new.columns[key]] for key in keys])
    outputs = tuple(column.twin() for column in old.columns)
    branches = [
        (kept, [first[column] for column in new.columns]),
        (Join("anti", within, seen, same), list(old.columns)),
    ]
    return Query(build.union(branches, outputs), outputs, old.names)


def kept_format(creation: Creation) -> Statement:
    return AddDefinition(Definition(LOADED_FORMAT, creation.name, creation.text), True, creation.temporary)


def bind_load(node: exp.Expr, context: Context) -> Statement:
    """LOAD DATA inserts the files' rows, and leaves the files where they are."""
    table = changeable(node.this, context)
    kept = context.catalog.definitions(LOADED_FORMAT).get(table.name.lower())
    files = kept and grammar.parse(kept.text)[0].find(nodes.Files)
    if not files:
        raise BindError(f'"{table.name}" was not made with ROW FORMAT, STORED AS or USING. Use COPY ... FROM.')
    partition, keys = node.args.get("partition"), table.schema.positions(table.schema.partitioned_by)
    fixed = partition_values(partition, table.name, table.fields, keys, context) if partition else {}
    positions = [position for position in range(len(table.fields)) if position not in fixed]
    fields = [table.fields[position] for position in positions]
    with pointing_at(node.args["inpath"]):
        plan, named = file_formats.read(_path(node.text("inpath")), FileFormat.of(files), fields, context)
    insert = inserting(table, positions, _query(plan, named[: len(fields)]), context, fixed)
    replaced = {table.fields[position].name: value for position, value in fixed.items()}
    is_dynamic = len(fixed) < len(keys)
    return (
        dataclasses.replace(insert, overwrite=Overwrite(replaced, is_dynamic)) if node.args.get("overwrite") else insert
    )
