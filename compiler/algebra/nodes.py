"""The base of every node of the algebra: immutable, and walked through its dataclass fields."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Generic, Self, TypeVar

_T = TypeVar("_T")


class cached_property(Generic[_T]):
    """The standard one, without the lock that it takes in Python 3.11, which costs more than most of these values."""

    def __init__(self, compute: Callable[[Any], _T]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, node: Any, owner: type | None = None) -> _T:
        value = node.__dict__[self._name] = self._compute(node)
        return value


def _collect_nodes(values: Iterable[object], found: list[Node]) -> list[Node]:
    for value in values:
        if isinstance(value, Node):
            found.append(value)
        elif isinstance(value, tuple):
            _collect_nodes(value, found)
    return found


def _map_value(value: object, change: Callable[[Any], Any]) -> object:
    if isinstance(value, Node):
        return change(value)
    if type(value) is tuple:
        items = tuple([_map_value(item, change) for item in value])
        return value if all(map(operator.is_, items, value)) else items
    return value


class Node:
    __match_args__: ClassVar[tuple[str, ...]]  # a dataclass lists its fields here

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__match_args__}

    def parts(self) -> list[Node]:
        """The nodes that this one holds directly."""
        return _collect_nodes([getattr(self, name) for name in self.__match_args__], [])

    def map_parts(self, change: Callable[[Any], Any]) -> Self:
        """This node with each part changed; the same object if none is."""
        changes = {}
        for name in self.__match_args__:
            if (new := _map_value(old := getattr(self, name), change)) is not old:
                changes[name] = new
        return self.but(**changes) if changes else self

    def but(self, **changes: Any) -> Self:
        """A copy with some other fields. It skips `__init__`, which in a frozen class is several times as slow."""
        copy, own = object.__new__(type(self)), self.__dict__
        fields = copy.__dict__
        for name in self.__match_args__:
            fields[name] = own[name]
        fields.update(changes)
        assert len(fields) == len(self.__match_args__), f"{type(self).__name__} lacks one of {list(changes)}"
        return copy

    def __getstate__(self) -> dict[str, Any]:
        # Cached hashes hold in one process only.
        return self.fields()
