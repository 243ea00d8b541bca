"""Dependencies: values of a user's own task graph, which the cluster computes or finds before a task starts."""

import abc
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple


class Dependencies(NamedTuple):
    """Some keys of a graph that only the executor understands. They are partitions of the table that is named."""

    table: str
    graph: Mapping[Any, Any]
    keys: Sequence[Any]


class Dependent(abc.ABC):
    """An input that its task reads from the `dependencies` of its context."""

    @abc.abstractmethod
    def dependencies(self) -> Dependencies | None: ...


def dependencies_of(inputs: Iterable[object]) -> tuple[Dependencies, ...]:
    return tuple(filter(None, (each.dependencies() for each in inputs if isinstance(each, Dependent))))
