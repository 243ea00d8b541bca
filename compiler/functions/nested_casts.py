"""Casts between lists, arrays, structs and maps, and to them from text. They cast each part."""

from collections.abc import Sequence

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Kind, Type
from sqlmr.compiler.functions.cast_rules import CAST_RULES, CastRule
from sqlmr.compiler.functions.casts import can_fail, castable

SEQUENCES: tuple[Kind, ...] = ("LIST", "ARRAY")
NESTED: tuple[Kind, ...] = (*SEQUENCES, "STRUCT", "MAP")


def field_sources(source: Type, to: Type) -> Sequence[int | None]:
    """For each field of the target struct, the position of the source's field that fills it.

    Fields are paired by name if both structs have names, and else by position.
    """
    if not (source.names and to.names):
        return range(len(to.children)) if len(source.children) == len(to.children) else [None] * len(to.children)
    in_any_case = {name.lower(): place for place, name in enumerate(source.names)}
    return [source.names.index(name) if name in source.names else in_any_case.get(name.lower()) for name in to.names]


def part_casts(source: Type, to: Type) -> list[tuple[Type, Type]]:
    """The casts of the parts that make up a nested cast. There are none if the shapes do not match."""
    if source == t.VARCHAR:
        return [(source, child) for child in to.children]
    if source.is_struct and to.is_map:
        key, value = to.children
        return [(t.VARCHAR, key), *[(child, value) for child in source.children]] if source.names else []
    if source.is_struct:
        pairs = zip(field_sources(source, to), to.children, strict=True)
        return [(source.children[place], child) for place, child in pairs if place is not None]
    return list(zip(source.children, to.children, strict=True))


def _exists(source: Type, to: Type) -> bool:
    parts = part_casts(source, to)
    return bool(parts) and all(castable(*part) for part in parts)


def _can_fail(source: Type, to: Type) -> bool:
    """Besides a part, the shape can be at fault: the text, an array's size, or keys that become equal."""
    parts = part_casts(source, to)
    has_other_keys = to.is_map and parts[0][0] not in (t.NULL, parts[0][1])
    has_other_size = to.is_array and source.size != to.size
    return source == t.VARCHAR or has_other_keys or has_other_size or any(can_fail(*part) for part in parts)


_BY_PARTS = CastRule(_exists, _can_fail)
CAST_RULES.update({(source, to): _BY_PARTS for source in SEQUENCES for to in SEQUENCES})
CAST_RULES.update({("VARCHAR", to): _BY_PARTS for to in NESTED})
CAST_RULES.update({("STRUCT", "STRUCT"): _BY_PARTS, ("STRUCT", "MAP"): _BY_PARTS, ("MAP", "MAP"): _BY_PARTS})
