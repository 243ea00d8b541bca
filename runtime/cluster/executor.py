"""Submits jobs to a Dask scheduler."""

import itertools
import os
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from typing import Any, ClassVar

from dask.sizeof import sizeof
from dask.task_spec import Task, TaskRef
from distributed import Client, KilledWorker

from sqlmr.compiler.settings import Resources
from sqlmr.errors import ClusterError, Error
from sqlmr.runtime.jobs import Job, Key, Partition
from sqlmr.runtime.outputs import Output, size_of
from sqlmr.runtime.shuffle import p2p
from sqlmr.runtime.shuffle.media import hand_over


@sizeof.register(Output)  # type: ignore[untyped-decorator]
def _output_size(output: Output) -> int:
    return sum(map(size_of, output.buckets))


class _Call:
    """A function with its first arguments, which Dask would otherwise search for keys."""

    def __init__(self, job: Job) -> None:
        self._key, self._function, self._arguments = job.key, job.function, job.arguments

    def __dask_tokenize__(self) -> Key:
        return self._key

    def __call__(self, *dependencies: Any) -> Any:
        return self._function(*self._arguments, *dependencies)


class _CallInProcess(_Call):
    """Dask pickles a graph even for a worker in this process. This pickles to a number, so no frame is copied."""

    _living: ClassVar["weakref.WeakValueDictionary[int, _CallInProcess]"] = weakref.WeakValueDictionary()
    _numbers = itertools.count()

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[int, int]]:
        self._living[number := next(self._numbers)] = self
        return _find_call, (os.getpid(), number)


def _find_call(process: int, number: int) -> _Call | None:
    assert process == os.getpid()
    return _CallInProcess._living.get(number)


class DaskExecutor:
    def __init__(
        self,
        client: Client,
        owned: ExitStack,
        dashboard: Callable[[], str],
        resources: Resources | None,
        in_process: bool,
    ) -> None:
        """`owned` closes what was started for it. With no `resources`, the scheduler is asked for each query."""
        self.client = client
        self.in_process = in_process
        self.dashboard_url = dashboard
        self._owned = owned
        self._resources = resources
        self._workers = resources.workers if resources else 0

    def resources(self) -> Resources:
        if self._resources:
            return self._resources
        workers = list(self.client.scheduler_info(n_workers=-1)["workers"].values())
        if not workers:
            raise ClusterError("The cluster has no workers.")
        self._workers = len(workers)
        limits = [worker["memory_limit"] for worker in workers if worker["memory_limit"]]
        return Resources(len(workers), max(worker["nthreads"] for worker in workers), min(limits, default=4 << 30))

    def shuffle(self, medium: str, name: str, maps: Sequence[Job], buckets: int) -> tuple[list[Job], list[Partition]]:
        if medium == "memory" and self._workers == 1:
            return hand_over(name, maps, buckets)
        return p2p.through_p2p(medium == "disk", name, maps, buckets)

    def submit(self, jobs: Sequence[Job], wanted: Sequence[Key], known: dict[Key, Any]) -> dict[Key, Any]:
        graph: dict[Key, Any] = {}
        for job in jobs:
            call = (_CallInProcess if self.in_process else _Call)(job)
            references = [known.get(key) or TaskRef(key) for key in job.dependencies]
            graph[job.key] = (
                p2p.barrier_task(job, call, references) if job.barrier_of else Task(job.key, call, *references)
            )
        new = [key for key in wanted if key not in known]
        handles = known | dict(zip(new, self.client.get(graph, new, sync=False) if new else [], strict=True))
        for key in new:
            handles[key].sqlmr_graph = graph  # keeps the calls alive until the scheduler has unpickled them
        return {key: handles[key] for key in wanted}

    def results(self, handles: Sequence[Any]) -> list[Any]:
        try:
            return list(self.client.gather(list(handles)))
        except Error:
            raise
        except KilledWorker as error:
            raise ClusterError(f"Workers died {error.allowed_failures + 1} times while running one task.") from error
        except (CancelledError, Exception) as error:
            raise ClusterError(f"The cluster could not finish the query: {type(error).__name__}: {error}") from error

    def cancel(self, handles: Sequence[Any]) -> None:
        for handle in handles:
            handle.release()

    def close(self) -> None:
        self._owned.close()
