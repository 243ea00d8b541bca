"""The SQL type that a shape of JSON values is read as."""

from collections.abc import Sequence
from dataclasses import replace

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.json.shapes import Kinds, Shape

# A struct with more fields, counting those of its structs, is a map. So many times the keys of one object.
_NESTED_FACTOR = 10
_SCALARS = {
    Kinds.BOOLEAN: t.BOOLEAN,
    Kinds.STRING: t.VARCHAR,
    Kinds.INTEGER: t.BIGINT,
    Kinds.INTEGER | Kinds.LONG: t.BIGINT,
    Kinds.INTEGER | Kinds.LONG | Kinds.HUGE: t.HUGEINT,
    Kinds.INTEGER | Kinds.FRACTION: t.DOUBLE,
}


def type_for(shape: Shape, levels: float, mixed: Type = t.VARCHAR) -> Type:
    """Values that no one type holds are `mixed`: text, or in a map JSON. Below so many `levels`, all is JSON.

    A struct's fields keep the spelling of their keys, which may differ only in case.
    """
    kinds = shape.kinds & ~Kinds.NULL
    if levels <= 0:
        return t.JSON
    if kinds == Kinds.ARRAY and shape.items:
        return t.list_of(type_for(shape.items, levels - 1, mixed))
    if kinds == Kinds.OBJECT and (shape.entries or shape.size() > _NESTED_FACTOR * shape.most_keys):
        return t.map_of(t.VARCHAR, type_for(shape.copy().make_map(), levels - 1, t.JSON))
    if kinds == Kinds.OBJECT and shape.members:
        return t.struct_of([type_for(own, levels - 1, mixed) for own in shape.members.values()], shape.members)
    return next((kind for covered, kind in _SCALARS.items() if kinds and kinds in covered), mixed)


def keys_named(names: Sequence[str], keys: Sequence[str]) -> list[str]:
    """The key that each name means: its exact spelling, or else one in another case that no name spells."""
    exact, named = set(keys), set(names)
    others = {key.lower(): key for key in reversed(keys) if key not in named}
    return [name if name in exact else others.get(name.lower(), name) for name in names]


def with_keys(kind: Type, shape: Shape | None) -> Type:
    """The type with the names of its structs' fields spelt as the keys that they mean."""
    if not (kind.children and shape):
        return kind
    if kind.names:
        keys = tuple(keys_named(kind.names, list(shape.members)))
        return t.struct_of(map(with_keys, kind.children, map(shape.members.get, keys)), keys)
    inner = shape.copy().make_map() if kind.is_map else shape.items
    return replace(kind, children=tuple(with_keys(child, inner) for child in kind.children))
