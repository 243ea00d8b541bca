"""Adds, drops and renames the fields of a struct that lies anywhere inside a value.

A path goes through a list by the word `element`, and through a map by `key` or `value`.
"""

from collections.abc import Callable, Sequence

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.lists import field_at, make_struct
from sqlmr.errors import BindError, did_you_mean

Members = list[tuple[str, Scalar]]
_MAP_PARTS = ("key", "value")


def with_members(value: Scalar, path: Sequence[str], change: Callable[[Members], Members]) -> Scalar:
    """The value, with other fields for the struct at the end of the path. A NULL stays NULL."""
    kind, step = value.type, path[0].lower() if path else ""
    if kind.is_list and step == "element":
        return transformed(value, lambda item: with_members(item, path[1:], change))
    if kind.is_map and step in _MAP_PARTS:

        def entry_of(entry: Scalar) -> Scalar:
            parts = [field_at(entry, 0), field_at(entry, 1)]
            parts[_MAP_PARTS.index(step)] = with_members(parts[_MAP_PARTS.index(step)], path[1:], change)
            return make_struct(parts, _MAP_PARTS)

        return call("map_from_entries", transformed(call("map_entries", value), entry_of))
    if not kind.is_struct or not kind.names:
        hint = ' Go on with "element".' if kind.is_list else ' Go on with "key" or "value".' if kind.is_map else ""
        raise BindError(f"A {kind} has no fields.{hint}")
    members = [(name, field_at(value, position)) for position, name in enumerate(kind.names)]
    if path:
        name, inner = members[place := _place_of(members, path[0])]
        members[place] = name, with_members(inner, path[1:], change)
    elif not (members := change(members)):
        raise BindError("The last field of a struct cannot be dropped.")
    return logic.only_if(logic.is_not_null(value), make_struct([v for _, v in members], [n for n, _ in members]))


def without(name: str, members: Members) -> Members:
    place = _place_of(members, name)
    return members[:place] + members[place + 1 :]


def renamed(old: str, new: str, members: Members) -> Members:
    place = _place_of(members, old)
    return [(new if number == place else name, value) for number, (name, value) in enumerate(members)]


def _place_of(members: Members, name: str) -> int:
    names = [own.lower() for own, _ in members]
    if name.lower() not in names:
        raise BindError(f'The struct has no field "{name}".{did_you_mean(name, names)}')
    return names.index(name.lower())


def has_path(kind: t.Type, path: Sequence[str]) -> bool:
    if not path:
        return True
    names = ["element"] if kind.is_list else list(_MAP_PARTS) if kind.is_map else [n.lower() for n in kind.names]
    return path[0].lower() in names and has_path(kind.children[names.index(path[0].lower())], path[1:])
