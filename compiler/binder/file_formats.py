"""Reads and writes files in the formats that Spark's and Hive's statements name, with the options that those take.

Text is read as texts and then converted. A value that does not fit its column is NULL, as it is in both engines.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlglot import exp

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Query, Relation
from sqlmr.compiler.algebra.scalars import Scalar, null, text
from sqlmr.compiler.binder.context import Context
from sqlmr.compiler.catalog import Field
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.spark import documents
from sqlmr.compiler.dialects.spark.casts import converted
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.lists import field_at, join_items, make_struct
from sqlmr.compiler.functions.strings import join_texts
from sqlmr.compiler.modification import scan
from sqlmr.errors import UnsupportedError

Named = list[tuple[str, Scalar]]

_PATTERNS = ("dateformat", "timestampformat", "timestampntzformat")
_OPTIONS = {
    "textfile": (
        "field.delim",
        "collection.delim",
        "mapkey.delim",
        "serialization.null.format",
        "skip.header.line.count",
    ),
    "csv": (
        "header",
        "sep",
        "quote",
        "escape",
        "nullvalue",
        "comment",
        "encoding",
        "inferschema",
        "multiline",
        *_PATTERNS,
    ),
    "json": ("multiline", "encoding", *_PATTERNS),
    "text": (),
    **dict.fromkeys(("parquet", "orc", "avro", "delta"), ("mergeschema",)),
}
_SYNONYMS = {
    "delimiter": "sep",
    "separatorchar": "sep",
    "quotechar": "quote",
    "escapechar": "escape",
    "charset": "encoding",
}
_SYNONYMS |= {
    "serialization.format": "field.delim",
    "colelction.delim": "collection.delim",
}  # Hive has that misspelling
_SYNONYMS |= {"parquet.compression": "compression"}
_DEFAULTS = {"line.delim": "\n", "mode": "permissive", "skip.footer.line.count": "0"}
_READ_OPTIONS = {
    "quote": "quote",
    "escape": "escape",
    "nullvalue": "nullstr",
    "comment": "comment",
    "encoding": "encoding",
}


@dataclass(frozen=True)
class FileFormat:
    name: str
    options: Mapping[str, str]

    @staticmethod
    def of(files: exp.Expr) -> "FileFormat":
        name = files.text("format")
        given = {_SYNONYMS.get(each.name, each.name): each.expression.name for each in files.args.get("options") or []}
        given = {option: value for option, value in given.items() if _DEFAULTS.get(option) != value.lower()}
        if name == "opencsv":
            name, given["header"] = "csv", str(given.pop("skip.header.line.count", "0") == "1")
        if name not in _OPTIONS:
            raise UnsupportedError(f"The format {name} is not supported. The formats are {', '.join(_OPTIONS)}.")
        if unknown := given.keys() - {"compression", *_OPTIONS[name]}:
            raise UnsupportedError(f"The option {min(unknown)} of {name} files is not supported.")
        return FileFormat(name, given)

    def is_set(self, option: str) -> bool:
        return self.options.get(option, "").lower() == "true"

    @property
    def separators(self) -> list[str]:
        """Hive's, for each level of nesting. One may be given as its character's number."""
        given = [self.options.get(f"{level}.delim") for level in ("field", "collection", "mapkey")]
        marks = [mark or chr(level) for level, mark in enumerate([*given, *[None] * 5], 1)]
        return [chr(int(mark)) if mark.isascii() and mark.isdigit() and int(mark) < 128 else mark[0] for mark in marks]

    @property
    def null(self) -> str:
        return self.options.get("serialization.null.format", r"\N")


def read(path: str, format: FileFormat, fields: Sequence[Field], context: Context) -> tuple[Relation, Named]:
    """The values of the fields, and after them the files' other columns, such as those of `key=value` folders."""
    reader, options = _reader(format, fields)
    query = scan(context.catalog.open([path], reader, options))
    found: Named = list(zip(query.names, query.columns, strict=True))
    if format.name == "text":
        return query.plan, [(fields[0].name if fields else "value", dict(found)["line"])]
    if not fields:
        is_numbered = format.name == "csv" and not format.is_set("header")
        return query.plan, [(re.sub("^column0*(?=\\d)", "_c", n) if is_numbered else n, value) for n, value in found]
    if format.name == "json":
        kind = t.struct_of([field.type for field in fields], [field.name for field in fields])
        record = documents.read_fields(query.columns[0], kind, format.options)
        return query.plan, [*[(field.name, field_at(record, n)) for n, field in enumerate(fields)], *found[1:]]
    if reader == "csv":
        own = [
            (field.name, _from_text(value, field.type, format))
            for field, (_, value) in zip(fields, found, strict=False)
        ]
        return query.plan, [*own, *found[len(fields) :]]
    by_name = {name.lower(): value for name, value in found}
    own = [(field.name, converted(by_name.pop(field.name.lower(), null()), field.type)) for field in fields]
    return query.plan, [*own, *by_name.items()]


def _reader(format: FileFormat, fields: Sequence[Field]) -> tuple[str, dict[str, Any]]:
    given, texts = format.options, {f"field {place}": "VARCHAR" for place in range(len(fields))}
    options: dict[str, Any] = {ours: given[theirs] for theirs, ours in _READ_OPTIONS.items() if theirs in given}
    match format.name:
        case "textfile":
            if not fields:
                raise UnsupportedError("A table of Hive's text files needs its columns listed.")
            layout = {"delim": format.separators[0], "quote": "", "nullstr": format.null, "header": False}
            skipped = int(given.get("skip.header.line.count", "0"))
            return "csv", {**layout, "skip": skipped, "columns": texts, "auto_detect": False, "null_padding": True}
        case "csv":
            options |= {
                "delim": given.get("sep", ","),
                "header": format.is_set("header"),
                "null_padding": True,
                "skip_lines": [],
            }
            return "csv", options | (
                {"columns": texts} if fields else {"all_varchar": not format.is_set("inferschema")}
            )
        case "json":
            return "json", options | ({"records": False, "columns": {"json": "JSON"}} if fields else {})
    return "lines" if format.name == "text" else format.name, {}


def _from_text(value: Scalar, kind: t.Type, format: FileFormat, level: int = 0) -> Scalar:
    if format.name == "csv":
        return documents.from_text(value, kind, format.options)
    if level:
        value = call("nullif", value, text(format.null))
    if not kind.children:
        return converted(value, kind, lenient=True, drops_fractions=True)
    pieces = sql("if(value = '', [], string_split(value, mark))", value=value, mark=text(format.separators[level + 1]))
    if kind.is_list:
        return transformed(pieces, lambda item: _from_text(item, kind.element, format, level + 1))
    if kind.is_map:
        keys, items = (
            transformed(pieces, partial(_side_of_entry, side, child, format, level + 2))
            for side, child in enumerate(kind.children)
        )
        return call("map", keys, items)
    fields = [
        _from_text(call("list_extract", pieces, n), child, format, level + 1)
        for n, child in enumerate(kind.children, 1)
    ]
    return unless_null([value], make_struct(fields, kind.names))


def _side_of_entry(side: int, kind: t.Type, format: FileFormat, level: int, entry: Scalar) -> Scalar:
    formula = ("split_part(entry, mark, 1)", "substring(entry, nullif(instr(entry, mark), 0) + 1)")[side]
    return _from_text(sql(formula, entry=entry, mark=text(format.separators[level])), kind, format, level)


def written(plan: Relation, data: Named, keys: Named, format: FileFormat) -> tuple[Query, dict[str, Any]]:
    """The rows for a COPY, and its options. The `keys` make folders."""
    given = format.options
    options: dict[str, Any] = {"format": format.name}
    if "compression" in given:
        options["compression"] = {"none": "uncompressed"}.get(given["compression"].lower(), given["compression"])
    if format.name == "csv":
        data = [(name, documents.spelling_of(value, given)) for name, value in data]
        options |= {"header": format.is_set("header"), "delimiter": given.get("sep", ",")}
        options |= {
            ours: given[theirs] for theirs, ours in (("quote", "quote"), ("nullvalue", "null")) if theirs in given
        }
    elif format.name in ("textfile", "text", "json"):
        data = [("line", _line(data, format))]
        options |= {"format": "csv", "header": False, "raw": True}
    if keys:
        options["partition_by"] = [name for name, _ in keys]
    computed = build.Computed(plan)
    columns = tuple(computed.column(value, name) for name, value in [*data, *keys])
    return Query(computed.plan(), columns, tuple(name for name, _ in [*data, *keys])), options


def _line(data: Named, format: FileFormat) -> Scalar:
    names, values = [name for name, _ in data], [value for _, value in data]
    if format.name == "json":
        return documents.written(make_struct(values, names), format.options)
    if format.name == "text" and [value.type for value in values] != [t.VARCHAR]:
        raise UnsupportedError("The format text writes one column of strings.")
    if int(format.options.get("skip.header.line.count", "0")):
        raise UnsupportedError("Files that have a header to skip cannot be written.")
    line = values[0] if format.name == "text" else _joined([_as_text(value, format, 0) for value in values], format, 0)
    has_line_end = call("regexp_matches", line, "[\n\r]")
    return checked(line, has_line_end, "A text file cannot hold the line end in {}.", line)


def _joined(texts: Sequence[Scalar], format: FileFormat, level: int) -> Scalar:
    return join_texts(*[piece for each in texts for piece in (text(format.separators[level]), each)][1:])


def _as_text(value: Scalar, format: FileFormat, level: int) -> Scalar:
    kind = value.type
    if kind.is_struct:
        fields = [_as_text(field_at(value, place), format, level + 1) for place in range(len(kind.children))]
        spelt = unless_null([value], _joined(fields, format, level + 1))
    elif kind.children:
        items = call("map_entries", value) if kind.is_map else value
        texts = transformed(items, lambda item: _as_text(item, format, level + 1))
        spelt = join_items(texts, text(format.separators[level + 1]))
    else:
        spelt = converted(value, t.VARCHAR)
    return logic.coalesce(spelt, text(format.null))
