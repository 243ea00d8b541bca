"""The base of every node of the algebra: immutable, and walked through its dataclass fields."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self


def _nodes_in(value: object) -> Iterator[Node]:
    if isinstance(value, Node):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _nodes_in(item)


def _map_value(value: object, change: Callable[[Any], Any]) -> object:
    if isinstance(value, Node):
        return change(value)
    if type(value) is tuple:
        items = tuple([_map_value(item, change) for item in value])
        return value if all(a is b for a, b in zip(items, value, strict=True)) else items
    return value


class Node:
    __match_args__: ClassVar[tuple[str, ...]]  # a dataclass lists its fields here

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__match_args__}

    def parts(self) -> Iterator[Node]:
        """The nodes that this one holds directly."""
        return _nodes_in(tuple(self.fields().values()))

    def map_parts(self, change: Callable[[Any], Any]) -> Self:
        """This node with each part changed; the same object if none is."""
        old = self.fields()
        new = {name: _map_value(value, change) for name, value in old.items()}
        return self if all(new[name] is old[name] for name in old) else type(self)(**new)

    def but(self, **changes: Any) -> Self:
        return type(self)(**{**self.fields(), **changes})

    def __getstate__(self) -> dict[str, Any]:
        # Cached hashes hold in one process only.
        return self.fields()
