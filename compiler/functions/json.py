"""The JSON type's casts, and its functions.

A function that takes a path is a look-up, which checks the document and gives the text at that path, and then perhaps a
kernel for that text. The kernels that compare and edit documents check them themselves, and so learn their layout.
"""

import contextlib
import json
import typing
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Column, Effect, Lambda, Literal, Scalar, bigint, null, text
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.cast_rules import CAST_RULES, CastRule, never
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.json_paths import has_wildcard, parse_path, path_of_key
from sqlmr.compiler.functions.table import Section, call
from sqlmr.errors import BindError

functions = Section("JSON")
aggregates = Section("Aggregates", "aggregate")

TABLE_FUNCTIONS = ("json_each", "json_tree")
TRANSFORMS = ("json_transform", "from_json", "json_transform_strict", "from_json_strict")
NODE = t.struct_of(
    (t.VARCHAR, t.JSON, t.VARCHAR, t.JSON, t.UBIGINT, t.UBIGINT, t.VARCHAR, t.VARCHAR),
    ("key", "value", "type", "atom", "id", "parent", "fullkey", "path"),
)
# A value as it is written, as `->` gives it, or as `->>` does; or only whether there is one.
Spelling = typing.Literal["written", "canonical", "text", "presence"]
LOOK_UPS: dict[str, Spelling] = {
    "json_find": "written",
    "json_find_canonical": "canonical",
    "json_find_text": "text",
    "json_find_presence": "presence",
}
_RESPELLERS = {"json_find_canonical": "json_minify", "json_find_text": "json_text"}
_TEXTS = t.list_of(t.VARCHAR)
_WITH_PATH = "JSON, VARCHAR | JSON, BIGINT | JSON, const VARCHAR[]"

for _kind in t.KINDS.keys() - {"NULL", "JSON"}:
    CAST_RULES[_kind, "JSON"] = CastRule(can_fail=never, implicit_cost=50, widens=True)
    CAST_RULES["JSON", _kind] = CastRule()
CAST_RULES["VARCHAR", "JSON"] = CastRule(implicit_cost=2, widens=True)
CAST_RULES["JSON", "VARCHAR"] = CastRule(can_fail=never, implicit_cost=1)


def _unchecked(document: Scalar) -> Scalar:
    """A document without its cast from text, for a kernel that checks it anyway."""
    match document:
        case Call("cast", (source,)) if source.type == t.VARCHAR:
            return source
    return document


def _look_up(document: Scalar, path: Scalar, name: str = "json_find") -> Scalar:
    """The text at a path; a list of them, if the path has a wildcard. A chain of constant paths is one look-up."""
    document, result = _unchecked(document), t.VARCHAR if name == "json_find_text" else t.JSON

    def respelt(found: Scalar) -> Scalar:
        return _finished(partial(_kernel, _RESPELLERS[name], result), found) if name in _RESPELLERS else found

    if not isinstance(path, Literal):
        return respelt(Call("json_find_by_row", (document, path), t.JSON, Effect.FAILS))
    if path.value is None:
        return null(result)
    chain: tuple[str, ...] = (path.value,)
    match document:
        case Call("json_find_canonical", (inner, Literal(earlier))):
            document, chain = inner, (*earlier, path.value)
    if not has_wildcard(parse_path(path.value)):
        return Call(name, (document, Literal(chain, _TEXTS)), result, Effect.FAILS)
    return respelt(Call("json_find_all", (document, Literal(chain, _TEXTS)), t.list_of(t.JSON), Effect.FAILS))


def _kernel(name: str, result: Type, found: Scalar) -> Scalar:
    return Call(name, (found,), result)


def _finished(finish: Callable[[Scalar], Scalar], found: Scalar) -> Scalar:
    if not found.type.is_list:
        return finish(found)
    item = Column("item", t.JSON)
    value = finish(item)
    return call("list_transform", found, Lambda((item,), value, value.type))


def _at_paths(at_one: Callable[[Scalar, Scalar], Scalar], document: Scalar, path: Scalar | None = None) -> Scalar:
    """Applies a function of one textual path to the root, to an index, or to each of a list of paths."""
    if path is None:
        return at_one(document, text("$"))
    if path.type == t.BIGINT:
        if isinstance(path, Literal):
            return at_one(document, null(t.VARCHAR) if path.value is None else text(f"$[{path.value}]"))
        return at_one(document, call("||", call("||", "$[", cast(path, t.VARCHAR)), "]"))
    if not path.type.is_list:
        return at_one(document, path)
    assert isinstance(path, Literal)
    result = t.list_of(at_one(document, text("$")).type)
    if path.value is None:
        return null(result)
    if any(each is None or has_wildcard(parse_path(each)) for each in path.value):
        raise BindError("A list of JSON paths can hold neither NULL nor a wildcard.")
    values = call("list_value", *[at_one(document, text(each)) for each in path.value])
    return unless_null([_unchecked(document)], cast(values, result))


def _define_reader(names: str, signatures: str, kernel: str, result: Type) -> None:
    def at_one(document: Scalar, path: Scalar) -> Scalar:
        return _finished(partial(_kernel, kernel, result), _look_up(document, path))

    functions.define(names, signatures, partial(_at_paths, at_one))


def _exists(document: Scalar, path: Scalar) -> Scalar:
    """One constant path needs no test for NULL, which would keep it from sharing a look-up with others."""
    found, document = _look_up(document, path), _unchecked(document)
    if isinstance(found, Call) and found.name == "json_find" and found.args[0] == document:
        return found.but(name="json_find_presence", type=t.BOOLEAN)
    return unless_null([document, path], _finished(logic.is_not_null, found))


def _checked_at(kernel: str, result: Type, document: Scalar, path: Scalar) -> Scalar:
    """For a kernel that checks the values at the path itself."""
    found = _unchecked(document) if path == text("$") else _look_up(document, path)
    return _finished(lambda value: Call(kernel, (value,), result, Effect.FAILS), found)


_extract = partial(_at_paths, partial(_look_up, name="json_find_canonical"))
functions.define("json_extract json_extract_path", _WITH_PATH, _extract)
functions.define(
    "json_extract_string json_extract_path_text",
    _WITH_PATH,
    partial(_at_paths, partial(_look_up, name="json_find_text")),
)
_define_reader("json_value", _WITH_PATH, "json_scalar", t.VARCHAR)
functions.define("json", "JSON", _extract)
_define_reader("json_type", f"JSON | {_WITH_PATH}", "json_type", t.VARCHAR)
for _name, _result in ("json_keys", _TEXTS), ("json_array_length", t.UBIGINT):
    functions.define(_name, f"JSON | {_WITH_PATH}", partial(_at_paths, partial(_checked_at, _name, _result)))
functions.define("json_exists", _WITH_PATH, partial(_at_paths, _exists))
functions.kernel("json_valid", "VARCHAR | JSON", t.BOOLEAN)


def subscript(document: Scalar, key: Scalar) -> Scalar:
    """`document[key]` and `document.key`. A constant text is a key here, and never a path."""
    if isinstance(key, Literal) and isinstance(key.value, str):
        key = text(path_of_key(key.value))
    return call("json_extract", document, key)


def documents_in(value: Scalar) -> set[Scalar]:
    """The documents that an expression looks into at constant paths."""
    return {term.args[0] for term in value.walk() if isinstance(term, Call) and term.name in LOOK_UPS}


def shared_look_ups(calls: Iterable[Scalar]) -> dict[Scalar, Call]:
    """For look-ups into the same document, the fields of one call that does them all, and so checks it only once."""
    by_document = defaultdict(list)
    for each in calls:
        match each:
            case Call(name, (document, Literal(chain))) if name in LOOK_UPS:
                by_document[document].append((each, chain, LOOK_UPS[name]))
    shared: dict[Scalar, Call] = {}
    for document, own in by_document.items():
        if len(own) > 1:
            look_ups, chains, spellings = zip(*own, strict=True)
            arguments = document, Literal(chains, t.list_of(_TEXTS)), Literal(spellings, _TEXTS)
            together = Call("json_find_each", arguments, t.struct_of(each.type for each in look_ups), Effect.FAILS)
            shared |= {each: Call("field", (together, bigint(n)), each.type) for n, each in enumerate(look_ups)}
    return shared


def _minified(document: Scalar) -> Scalar:
    return call("json", document)


def _define_on_documents(name: str, signatures: str, result: Type) -> None:
    functions.define(name, signatures, lambda *each: Call(name, tuple(map(_unchecked, each)), result, Effect.FAILS))


def _edit(name: str, document: Scalar, path: Scalar, *value: Scalar) -> Scalar:
    if isinstance(path, Literal) and has_wildcard(parse_path(path.value or "")):
        raise BindError(f"The path of {name} cannot have a wildcard.")
    return Call(name, (_unchecked(document), path, *map(_unchecked, value)), t.JSON, Effect.FAILS)


_define_on_documents("json_contains", "JSON, JSON", t.BOOLEAN)
_define_on_documents("json_structure", "JSON", t.JSON)
_define_on_documents("json_pretty", "JSON", t.VARCHAR)
_define_on_documents("json_normalize", "JSON", t.VARCHAR)
_define_on_documents("json_strip_nulls", "JSON", t.JSON)
_define_on_documents("json_merge_patch_diff", "JSON, JSON", t.JSON)
for _name in ("json_merge_patch", "json_deep_merge"):
    _define_on_documents(_name, "JSON, JSON...", t.JSON)
for _name in ("json_set", "json_insert", "json_replace"):
    functions.define(_name, "JSON, VARCHAR, JSON", partial(_edit, _name))
functions.define("json_remove", "JSON, VARCHAR", partial(_edit, "json_remove"))


@functions("to_json json_quote", "ANY")
def _to_json(value: Scalar) -> Scalar:
    """Unlike a cast, it takes a text for a string."""
    if value.type == t.JSON:
        return _minified(value)
    return Call("to_json", (value,), t.JSON) if value.type == t.VARCHAR else cast(value, t.JSON)


def _converter(name: str, wanted: str, accepts: Callable[[Type], bool], value: Scalar) -> Scalar:
    if value.type != t.NULL and not accepts(value.type):
        raise BindError(f"{name} takes {wanted}, not {value.type}.")
    return _to_json(value)


functions.define("array_to_json", "ANY", partial(_converter, "array_to_json", "a list", lambda k: k.physical.is_list))
functions.define("row_to_json", "ANY", partial(_converter, "row_to_json", "a struct", lambda kind: kind.is_struct))


def _item(value: Scalar) -> Scalar:
    return logic.coalesce(_to_json(value), Literal("null", t.JSON))


def _member(name: str, key: Scalar, value: Scalar) -> Scalar:
    label = _to_json(key)
    if not isinstance(key, Literal) or key.value is None:
        label = logic.coalesce(label, cast(call("error", f"A key of {name} cannot be NULL."), t.JSON))
    return Call("json_member", (label, _item(value)), t.VARCHAR)


@functions("json_array", " | ANY...")
def _array(*values: Scalar) -> Scalar:
    return Call("json_array", tuple(map(_item, values)), t.JSON) if values else Literal("[]", t.JSON)


@functions("json_object", " | ANY...")
def _object(*arguments: Scalar) -> Scalar:
    keys, values = arguments[::2], arguments[1::2]
    if len(keys) != len(values) or any(key.type not in (t.VARCHAR, t.JSON) for key in keys):
        raise BindError("json_object takes keys and values in turn, and each key must be a VARCHAR.")
    members = [_member("json_object", cast(key, t.VARCHAR), value) for key, value in zip(keys, values, strict=True)]
    return Call("json_object", tuple(members), t.JSON) if members else Literal("{}", t.JSON)


@aggregates("json_group_array", "ANY")
def _group_array(value: Scalar) -> Scalar:
    return Call("json_array", (call("string_agg", _item(value)),), t.JSON)


@aggregates("json_group_object", "ANY, ANY")
def _group_object(key: Scalar, value: Scalar) -> Scalar:
    member = _member("json_group_object", cast(key, t.VARCHAR), value)
    return Call("json_object", (call("string_agg", member),), t.JSON)


@aggregates("json_group_structure", "ANY")
def _group_structure(value: Scalar) -> Scalar:
    if value.type == t.VARCHAR:  # all texts have one structure, so none need be quoted and parsed
        value = call("left", value, 0)
    return call("json_extract", Call("json_built_structure", (_group_array(value),), t.JSON, Effect.FAILS), 0)


def _transform(is_strict: bool, document: Scalar, structure: Scalar) -> Scalar:
    assert isinstance(structure, Literal)
    if structure.value is None:
        return null()
    try:
        result = _type_described(json.loads(structure.value, object_pairs_hook=tuple))
    except (ValueError, RecursionError):
        raise BindError(f"The structure {structure.value!r} is not JSON.") from None
    arguments = _unchecked(document), Literal(is_strict, t.BOOLEAN)
    return Call("json_transform", arguments, result, Effect.FAILS)


def with_structure_spelt(arguments: list[Scalar], spell: Callable[[Any], Any]) -> list[Scalar]:
    """The arguments of one of the `TRANSFORMS`, after `spell` has rewritten the types in the parsed structure."""
    match arguments:
        case [document, Literal(str(written)) as structure]:
            with contextlib.suppress(ValueError, RecursionError):  # which the function itself reports
                if (spelt := spell(parsed := json.loads(written))) != parsed:
                    return [document, structure.but(value=json.dumps(spelt))]
    return arguments


def _type_described(structure: Any) -> Type:
    """The type that a structure such as `{"a": ["INTEGER"]}` stands for. An object is a tuple of its pairs."""
    from sqlmr.compiler.binder.type_names import type_named  # the binder imports the functions

    match structure:
        case str():
            return t.NULL if structure.upper() == "NULL" else type_named(structure)
        case list([item]):
            return t.list_of(_type_described(item))
        case tuple() if structure and len(dict(structure)) == len(structure):
            return t.struct_of([_type_described(member) for _, member in structure], dict(structure))
    raise BindError("A JSON structure is a type's name, an array of one structure, or an object with different keys.")


functions.define("json_transform from_json", "JSON, const VARCHAR", partial(_transform, False))
functions.define("json_transform_strict from_json_strict", "JSON, const VARCHAR", partial(_transform, True))


def nodes(name: str, *arguments: Scalar) -> Scalar:
    """The rows of `json_each` or `json_tree`, as a list of `NODE` structs."""
    if len(arguments) > 2:
        raise BindError(f"{name} takes a document and, if wanted, a path.")
    path = cast(arguments[1], t.VARCHAR) if arguments[1:] else text("$")
    if isinstance(path, Literal) and path.value and (path.value[0] == "/" or has_wildcard(parse_path(path.value))):
        raise BindError(f"The path of {name} can be no JSON Pointer, and can have no wildcard.")
    return Call(name, (_minified(arguments[0]), path), t.list_of(NODE), Effect.FAILS)
