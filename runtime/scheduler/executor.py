"""The executor's interface: what the scheduler asks of a cluster, in terms that do not depend on Dask."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from sqlmr.runtime.execution.dependencies import Dependencies
from sqlmr.runtime.execution.status import TaskStatus
from sqlmr.runtime.shuffle.transfer import FetchFailed
from sqlmr.runtime.sources.placement import Locality

# How an attempt ends. An Interrupted is no failure: the attempt's worker gave it up.
Outcome = TaskStatus | FetchFailed | Exception


@dataclass(frozen=True)
class Task:
    """Calls `function` with `shared`, which its stage's other tasks have too, and then its own `arguments`.

    It runs on one of `workers` if there are any; unless it `needs_workers`, they are only preferred. One that is
    `for_driver` runs in the driver's own thread. One with a `locality` reads files that only some hosts have.
    The executor brings its `dependencies` to its worker, or the task to them.
    """

    function: Callable[..., TaskStatus]
    shared: Any
    arguments: tuple[Any, ...] = ()
    workers: tuple[str, ...] = ()
    needs_workers: bool = False
    for_driver: bool = False
    locality: Locality | None = None
    dependencies: tuple[Dependencies, ...] = ()


class Attempt(Protocol):
    """One run of a task. Its output stays on its worker until it is released, or nothing refers to it."""

    @property
    def key(self) -> str: ...

    @property
    def has_result(self) -> bool:
        """Whether, as far as is known, some worker has its outcome."""

    def report_again(self) -> None:
        """Its output has left its worker. The cluster has moved it, or runs the task again."""

    def release(self) -> None:
        """Cancel it, or drop its output."""


# Takes an attempt's key and its outcome, on any thread.
Report = Callable[[str, Outcome], None]


@dataclass(frozen=True)
class ClusterView:
    """The cluster a moment ago.

    `silence` has, for each worker, the seconds by which its last heartbeat is behind the latest of any worker.
    `retiring` workers start no more tasks, but serve their outputs until they have handed those over.
    `assigned` has the worker of each unfinished attempt that has been given to one, by key.
    `hosts` has the host of each worker that has named it, on a user's own cluster.
    """

    silence: Mapping[str, float] = field(default_factory=dict)
    departed: Collection[str] = ()
    assigned: Mapping[str, str] = field(default_factory=dict)
    idle: Collection[str] = ()
    hosts: Mapping[str, str] = field(default_factory=dict)
    retiring: Collection[str] = ()


class Executor(Protocol):
    """`in_process` says that the only worker shares the driver's memory, so that no output can be lost."""

    @property
    def in_process(self) -> bool: ...

    @property
    def reaches_workers(self) -> bool:
        """Whether the driver can fetch blocks itself. Otherwise it is known to reach only the scheduler."""

    @property
    def is_connected(self) -> bool: ...

    def query_name(self) -> str:
        """A short name for the next query."""

    def submit(self, name: str, tasks: Sequence[Task], report: Report) -> list[Attempt]:
        """Start an attempt of each task. `name` is what dashboards call them."""

    def view(self, worker_wait: float) -> ClusterView:
        """Does not block. Raises an error if the scheduler is lost, or there has been no worker for so many seconds."""
