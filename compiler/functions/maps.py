"""Maps. A map is held as a list of entries, in the order in which they were given. Its keys are unique and not NULL."""

from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar, null
from sqlmr.compiler.functions.casts import cast, common_type, unify
from sqlmr.compiler.functions.conditionals import choose, compare, when
from sqlmr.compiler.functions.lists import lists, make_struct
from sqlmr.compiler.functions.table import Section, call
from sqlmr.errors import BindError

maps = Section("Maps")

# With more cases, switch looks its key up.
_MOST_BRANCHES = 16


def retyped(value: Scalar, to: t.Type) -> Scalar:
    """The same data as another type that has the same physical form."""
    return Literal(value.value, to) if isinstance(value, Literal) else Call("retype", (value,), to)


@maps("map", " | LIST, LIST")
def _map(*keys_and_values: Scalar) -> Scalar:
    if not keys_and_values:
        return Literal((), t.map_of(t.NULL, t.NULL))
    return Call("map", keys_and_values, t.map_of(*[each.type.element for each in keys_and_values]), Effect.FAILS)


@maps("map_from_entries", "LIST")
def _from_entries(entries: Scalar) -> Scalar:
    if entries.type.element == t.NULL:
        entries = cast(entries, t.map_of(t.NULL, t.NULL).physical)
    entry = entries.type.element
    if not entry.is_struct or len(entry.children) != 2:
        raise BindError(f"map_from_entries takes a list of structs with two fields, not {entries.type}.")
    return Call("map_from_entries", (entries,), t.map_of(*entry.children), Effect.FAILS)


def _with_key(entries: Scalar, key: Scalar) -> tuple[Scalar, Scalar]:
    """A map, and a key of the type of its keys."""
    own, value = entries.type.children
    if (common := common_type([null(own), key])) is None:
        raise BindError(f"The keys of {entries.type} cannot be compared with {key.type}. Add a cast.")
    return cast(entries, t.map_of(common, value)), cast(key, common)


@maps("map_extract_value", "MAP, ANY")
def _value_of(entries: Scalar, key: Scalar) -> Scalar:
    return Call("map_value", _with_key(entries, key), entries.type.children[1])


@maps("map_contains", "MAP, ANY")
def _contains(entries: Scalar, key: Scalar) -> Scalar:
    entries, key = _with_key(entries, key)
    return call("list_contains", call("map_keys", entries), key)


@maps("map_extract element_at", "MAP, ANY")
def _extract(entries: Scalar, key: Scalar) -> Scalar:
    found = call("list_value", _value_of(entries, key))
    return choose([(_contains(entries, key), found), (logic.is_not_null(entries), Literal((), found.type))])


@maps("map_concat", "MAP...")
def _concat(*parts: Scalar) -> Scalar:
    alike = unify(parts, "map_concat")
    return Call("map_concat", tuple(alike), alike[0].type)


def _switch(key: Scalar, cases: Scalar, otherwise: Scalar | None = None) -> Scalar:
    if isinstance(cases, Literal) and 0 < len(cases.value or ()) <= _MOST_BRANCHES:
        entries = [map(Literal, entry, cases.type.children) for entry in cases.value]
        return choose([(compare("=", key, own), value) for own, value in entries], otherwise)
    return when(_contains(cases, key), _value_of(cases, key), otherwise)


maps.define("map_entries", "MAP", lambda entries: retyped(entries, entries.type.physical))
maps.define("map_keys", "MAP", lambda m: Call("map_keys", (m,), t.list_of(m.type.children[0])))
maps.define("map_values", "MAP", lambda m: Call("map_values", (m,), t.list_of(m.type.children[1])))
maps.define("cardinality", "MAP | LIST", lambda m: cast(call("length", retyped(m, m.type.physical)), t.UBIGINT))
maps.define("map_contains_value", "MAP, ANY", lambda m, value: call("list_contains", call("map_values", m), value))
maps.define(
    "map_contains_entry",
    "MAP, ANY, ANY",
    lambda m, key, value: call("list_contains", call("map_entries", m), make_struct([key, value])),
)
maps.define("switch", "ANY, MAP | ANY, MAP, ANY", _switch)
lists.define("contains", "MAP, ANY", partial(call, "map_contains"))
