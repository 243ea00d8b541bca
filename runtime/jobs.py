"""A task graph, in terms that do not depend on who runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from sqlmr.compiler.settings import Resources

Key = str | tuple[str, int]


@dataclass(frozen=True)
class Job:
    """Calls `function` with `arguments` and then the results of `dependencies`."""

    key: Key
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    dependencies: tuple[Key, ...] = ()
    barrier_of: Any = None


class Partition(NamedTuple):
    """One bucket of the outputs that a job holds."""

    key: Key
    bucket: int = 0


class Executor(Protocol):
    """A result is kept for as long as its handle is, and later jobs may depend on it by key."""

    in_process: bool

    def resources(self) -> Resources: ...

    def shuffle(
        self, medium: str, name: str, maps: Sequence[Job], buckets: int
    ) -> tuple[list[Job], list[Partition]]: ...

    def submit(self, jobs: Sequence[Job], wanted: Sequence[Key], known: dict[Key, Any]) -> dict[Key, Any]:
        """Start jobs, listed after those they depend on. Return a handle for each wanted key."""

    def results(self, handles: Sequence[Any]) -> list[Any]: ...

    def cancel(self, handles: Sequence[Any]) -> None: ...
