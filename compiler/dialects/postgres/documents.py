"""PostgreSQL's json and jsonb. See `runtime/kernels/postgres/documents.py` for how they are held."""

from collections.abc import Sequence
from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar, text
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.postgres import numeric
from sqlmr.compiler.dialects.postgres.rules import DIALECT, PLAIN_JSON
from sqlmr.compiler.dialects.standard.building import kernel
from sqlmr.compiler.dialects.standard.catalog import AGGREGATES, TABLES
from sqlmr.compiler.dialects.table import Rows
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.lists import field_at, join_items, make_struct
from sqlmr.compiler.functions.strings import join_texts
from sqlmr.compiler.functions.table import Build
from sqlmr.errors import BindError

documents, tables = DIALECT.section("JSON"), DIALECT.section(TABLES, "table")
aggregates = DIALECT.section(AGGREGATES, "aggregate")

_KINDS = {"{": "object", "[": "array", '"': "string", "t": "boolean", "f": "boolean", "n": "null"}
_ONE = "document JSON"
_KEYED = f"{_ONE}, key VARCHAR | {_ONE}, place BIGINT"
_PATH, _STEPS = f"{_ONE}, path VARCHAR[]", f"{_ONE}, step VARCHAR..."


def _unquoted(document: Scalar) -> Scalar:
    """A string's own text, NULL for null, and else the JSON."""
    spelling = cast(document, t.VARCHAR)
    return sql("""if(starts_with(s, '"'), document ->> '$', nullif(s, 'null'))""", s=spelling, document=document)


def _child(document: Scalar, key: Scalar) -> Scalar:
    return kernel("postgres_json_child", document.type, document, key, not document.type.variant)


def _at_path(document: Scalar, path: Scalar) -> Scalar:
    return kernel("postgres_json_path", document.type, document, path)


def _at_steps(document: Scalar, *steps: Scalar) -> Scalar:
    return _at_path(document, call("list_value", *steps))


def _has(needs_all: bool, document: Scalar, keys: Scalar) -> Scalar:
    return kernel("postgres_json_has", t.BOOLEAN, document, _listed(keys), needs_all)


def _listed(keys: Scalar) -> Scalar:
    return unless_null([keys], call("list_value", keys)) if keys.type == t.VARCHAR else keys


documents.define("->", _KEYED, _child)
documents.define("[]", _KEYED, lambda document, key: _at_steps(document, cast(key, t.VARCHAR)))
documents.define("->>", _KEYED, lambda *args: _unquoted(_child(*args)))
documents.define("#>", _PATH, _at_path)
documents.define("#>>", _PATH, lambda *args: _unquoted(_at_path(*args)))
documents.define("jsonb_extract_path, json_extract_path", _STEPS, _at_steps)
documents.define("jsonb_extract_path_text, json_extract_path_text", _STEPS, lambda *args: _unquoted(_at_steps(*args)))
documents.define("@>", "a JSON, b JSON", partial(kernel, "postgres_json_contains", t.BOOLEAN))
documents.define("<@", "a JSON, b JSON", lambda part, whole: kernel("postgres_json_contains", t.BOOLEAN, whole, part))
documents.define("||", "a JSON, b JSON", partial(kernel, "postgres_json_concat", t.JSON))
documents.define("?, jsonb_exists", f"{_ONE}, key VARCHAR", partial(_has, False))
documents.define("?|", f"{_ONE}, keys VARCHAR[]", partial(_has, False))
documents.define("?&", f"{_ONE}, keys VARCHAR[]", partial(_has, True))
documents.define("#-", _PATH, lambda *args: kernel("postgres_json_edit", t.JSON, *args, "", "delete"))
documents.define("jsonb_strip_nulls", _ONE, partial(kernel, "postgres_json_strip_nulls", t.JSON))
documents.define("jsonb_pretty", _ONE, partial(kernel, "postgres_json_pretty", t.VARCHAR))


@documents("-", f"{_KEYED} | {_ONE}, keys VARCHAR[]")
def _without(document: Scalar, keys: Scalar) -> Scalar:
    return kernel("postgres_json_without", t.JSON, document, _listed(keys))


@documents("jsonb_set", f"{_PATH}, new_value JSON, create_if_missing BOOLEAN = true")
def _set(document: Scalar, path: Scalar, new: Scalar, creates: Scalar) -> Scalar:
    action = sql("CASE creates WHEN true THEN 'set' WHEN false THEN 'replace' END", creates=creates)
    return kernel("postgres_json_edit", t.JSON, document, path, new, action)


@documents("jsonb_typeof, json_typeof", _ONE)
def _typeof(document: Scalar) -> Scalar:
    cases = " ".join(f"WHEN '{first}' THEN '{kind}'" for first, kind in _KINDS.items())
    first = sql(r"regexp_extract(document::VARCHAR, '\S')", document=document)
    return unless_null([document], sql(f"CASE head {cases} ELSE 'number' END", head=first))


def _items(document: Scalar) -> Scalar:
    return kernel("postgres_json_items", t.list_of(document.type), document)


def _members(document: Scalar) -> Scalar:
    return kernel(
        "postgres_json_members", t.list_of(t.struct_of([t.VARCHAR, document.type], ["key", "value"])), document
    )


def _with_text(member: Scalar) -> Scalar:
    return make_struct([field_at(member, 0), _unquoted(field_at(member, 1))], ["key", "value"])


def _keys(name: str, document: Scalar) -> Scalar:
    return Rows(transformed(_members(document), lambda member: field_at(member, 0)), name)


documents.define("jsonb_array_length, json_array_length", _ONE, lambda d: cast(call("len", _items(d)), t.INTEGER))
tables.define("jsonb_array_elements, json_array_elements", _ONE, lambda document: Rows(_items(document), "value"))
tables.define(
    "jsonb_array_elements_text, json_array_elements_text",
    _ONE,
    lambda document: Rows(transformed(_items(document), _unquoted), "value"),
)
tables.define("jsonb_each, json_each", _ONE, lambda document: Rows(_members(document)))
tables.define("jsonb_each_text, json_each_text", _ONE, lambda d: Rows(transformed(_members(d), _with_text)))
for _name in ("jsonb_object_keys", "json_object_keys"):
    tables.define(_name, _ONE, partial(_keys, _name))


def _spelling(value: Scalar) -> Scalar:
    """A value as the text of a json; NULL for NULL."""
    kind = value.type
    if kind.is_list:
        return _enclosed("[", join_items(transformed(value, _part), text(",")), "]", value)
    if kind.is_struct:
        names = kind.names or [f"f{number + 1}" for number in range(len(kind.children))]
        fields = [join_texts(_key(text(name)), text(":"), _part(field_at(value, n))) for n, name in enumerate(names)]
        return _enclosed("{", call("concat_ws", ",", *fields), "}", value)
    if kind.is_decimal and not numeric.has_scale(kind):
        return numeric.shortest_text(value)
    spelling = DIALECT.cast(value, t.VARCHAR)
    if kind.is_exact or kind in (t.BOOLEAN, t.JSON, t.NULL):
        return spelling
    if kind.is_timestamp:
        spelling = sql(r"regexp_replace(replace(s, ' ', 'T'), '(T.*[-+]\d\d)$', '\1:00')", s=spelling)
    quoted = sql("to_json(s)::VARCHAR", s=spelling)
    return sql("if(isfinite(value), s, quoted)", value=value, s=spelling, quoted=quoted) if kind.is_float else quoted


def _enclosed(opening: str, body: Scalar, closing: str, whole: Scalar) -> Scalar:
    return unless_null([whole], join_texts(text(opening), logic.coalesce(body, text("")), text(closing)))


def _part(value: Scalar) -> Scalar:
    return logic.coalesce(_spelling(value), text("null"))


def _key(value: Scalar) -> Scalar:
    if value.type.children or value.type == t.JSON:
        raise BindError(f"The key of a JSON object cannot be {value.type}.")
    spelling = DIALECT.cast(value, t.VARCHAR) if value.type.is_exact else _spelling(value)
    return sql("""if(starts_with(s, '"'), s, '"' || s || '"')""", s=spelling)


def _pair(key: Scalar, value: Scalar) -> Scalar:
    name = checked(_key(key), logic.is_null(key), "The key of a JSON object cannot be NULL.")
    return join_texts(name, text(" : "), _part(value))


def _listing(opening: str, parts: Sequence[Scalar], closing: str) -> Scalar:
    return join_texts(text(opening), call("concat_ws", ", ", *parts) if parts else text(""), text(closing))


def _object(*values: Scalar) -> Scalar:
    if len(values) % 2:
        raise BindError("A JSON object is built of keys and values in turn.")
    return _listing("{", list(map(_pair, values[::2], values[1::2])), "}")


def _array(*values: Scalar) -> Scalar:
    return _listing("[", list(map(_part, values)), "]")


def _array_of_rows(value: Scalar) -> Scalar:
    """Each array or row after the first starts a line."""
    items = call("list", value)
    return _enclosed(
        "[", join_items(transformed(items, _part), text(", \n " if value.type.children else ", ")), "]", items
    )


def _object_of_rows(key: Scalar, value: Scalar) -> Scalar:
    rows = call("list", make_struct([key, value]))
    pairs = transformed(rows, lambda row: _pair(field_at(row, 0), field_at(row, 1)))
    return _enclosed("{ ", join_items(pairs, text(", ")), " }", rows)


def _typed(kind: t.Type, build: Build, *values: Scalar) -> Scalar:
    spelling = build(*values)
    return cast(spelling, kind) if kind.variant else DIALECT.cast(spelling, kind)


for _prefix, _kind in (("json", PLAIN_JSON), ("jsonb", t.JSON)):
    documents.define(f"to_{_prefix}", "value ANY", partial(_typed, _kind, _spelling))
    documents.define(f"{_prefix}_build_object", " | part ANY...", partial(_typed, _kind, _object))
    documents.define(f"{_prefix}_build_array", " | value ANY...", partial(_typed, _kind, _array))
    aggregates.define(f"{_prefix}_agg", "value ANY", partial(_typed, _kind, _array_of_rows))
    aggregates.define(f"{_prefix}_object_agg", "name SCALAR, value ANY", partial(_typed, _kind, _object_of_rows))
documents.define("row_to_json", "record STRUCT", partial(_typed, PLAIN_JSON, _spelling))
documents.define("array_to_json", "items LIST", partial(_typed, PLAIN_JSON, _spelling))
