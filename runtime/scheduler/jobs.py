"""A task graph, in terms that do not depend on who runs it."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from sqlmr.compiler.settings import Resources
from sqlmr.errors import ClusterError
from sqlmr.runtime.shuffle.store import Policy

if TYPE_CHECKING:
    from sqlmr.runtime.scheduler.progress import Tracker

Key = str | tuple[str, int]


class Step(NamedTuple):
    """Which task of which query a job is. `stage` is its stage's number, and `round` that stage's id."""

    query: str
    attempt: int
    stage: int
    round: int
    task: int
    shuffles: bool


@dataclass(frozen=True)
class Job:
    """Calls `function` with `arguments` and then the results of `dependencies`. Only a stage's tasks have a `step`.

    Jobs with a `turn` depend only on what every worker gets a copy of, and are dealt out to the workers in turn.
    """

    key: Key
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    dependencies: tuple[Key, ...] = ()
    barrier_of: Any = None
    step: Step | None = None
    turn: int | None = None


class Partition(NamedTuple):
    """One bucket of the outputs that a job holds."""

    key: Key
    bucket: int = 0


class Surroundings(NamedTuple):
    """What a running job may ask of whoever runs it. With no `scratch` folder, the system's own is used."""

    is_cancelled: Callable[[], bool]
    scratch: str | None


SURROUNDINGS: ContextVar[Surroundings] = ContextVar("surroundings")


class WorkerLost(ClusterError):
    """A worker was lost in a way that redoing its tasks does not repair. The whole query can be run again."""


class Executor(Protocol):
    """A result is kept for as long as its handle is, and later jobs may depend on it by key.

    Once a query's `stop` is set, a call for that query raises Interrupted.
    """

    in_process: bool

    def resources(self) -> Resources: ...

    def tracking(self, tracker: "Tracker") -> AbstractContextManager[None]:
        """The jobs that this thread submits meanwhile are that query's."""

    def losses(self) -> int:
        """How many workers are known to have left so far."""

    def shuffle(
        self, name: str, maps: Sequence[Job], buckets: int, policy: Policy
    ) -> tuple[list[Job], list[Partition]]:
        """Given map jobs: all jobs to run in their place, and where each bucket ends up."""

    def submit(
        self, jobs: Sequence[Job], wanted: Sequence[Key], known: Mapping[Key, Any], stop: threading.Event
    ) -> dict[Key, Any]:
        """Start jobs, listed after those they depend on. Return a handle for each wanted key."""

    def race(self, jobs: Sequence[Job], handles: Mapping[Key, Any], stop: threading.Event) -> dict[Key, Any]:
        """Wait for submitted jobs, giving any straggler a second attempt. Return the winners, in the jobs' order."""

    def release(self, handles: Iterable[Any]) -> None:
        """Cancel their jobs, or drop their results, unless other jobs need them."""

    def results(self, handles: Sequence[Any], stop: threading.Event) -> list[Any]: ...
