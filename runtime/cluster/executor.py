"""The executor on Dask: submits tasks as futures, and reports their outcomes as they come."""

import asyncio
import atexit
import concurrent.futures
import contextlib
import functools
import itertools
import time
import uuid
import weakref
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from typing import Any

from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task as GraphTask
from dask.task_spec import TaskRef
from distributed import Client, Future, KilledWorker
from distributed.comm.core import CommClosedError

from sqlmr.compiler.settings import Resources
from sqlmr.errors import ClusterError, Error
from sqlmr.runtime.cluster.attempts import InProcessAttempt, RemoteAttempt
from sqlmr.runtime.cluster.calls import (
    InProcessCall,
    Pickled,
    RemoteCall,
    dependency_keys,
    run_beside_tasks,
    run_in_process,
    run_remote,
    share,
)
from sqlmr.runtime.cluster.clients import default_client_for
from sqlmr.runtime.cluster.deployment import Deployment, WorkerStatus
from sqlmr.runtime.cluster.graphs import dependency_graph, failure_of
from sqlmr.runtime.cluster.lending import Lender, Loan
from sqlmr.runtime.cluster.monitor import SCHEDULER_LOST, Monitor, Snapshot, describe
from sqlmr.runtime.cluster.recovery import RecoveryService
from sqlmr.runtime.scheduler.executor import Attempt, ClusterView, Report, Task

_UNLIMITED_MEMORY = 4 << 30  # what to plan for on a worker that names no limit
_POLL_SECONDS = 0.1
# Dask keeps statistics for every name of a task for good, so the numbers in those names come round again.
QUERY_NAMES = 50
# What a stage's tasks share is sent with each of them, unless it is larger and they are more for each worker.
_LARGE_SHARED_BYTES = 100_000
_FEW_TASKS_PER_SLOT = 2


class DaskExecutor:
    """`owned` closes what was started for it."""

    def __init__(self, client: Client, deployment: Deployment, owned: contextlib.ExitStack) -> None:
        self.client, self._deployment, self._owned = client, deployment, owned
        self.in_process = not deployment.is_remote and not deployment.workers
        self.reaches_workers = not deployment.is_remote
        self._slots = deployment.resources.total_slots
        self._lender = owned.enter_context(contextlib.closing(Lender()))
        # Dask may run a task again for as long as its future is held.
        self._loans: weakref.WeakKeyDictionary[Future[Any], list[Loan]] = weakref.WeakKeyDictionary()
        self._numbers = itertools.cycle(range(1, QUERY_NAMES + 1))
        self._is_closed = self.has_user_client = False
        self._unmanned: tuple[float, float] | None = None  # when no worker was first seen, and last
        self._monitor = None if self.in_process else Monitor(client, deployment.is_remote)
        atexit.register(self.close)  # so that it runs before the handlers that Dask registered on import

    @property
    def is_connected(self) -> bool:
        return bool(self.client.status == "running")

    def query_name(self) -> str:
        return f"q{next(self._numbers)}"

    def resources(self, worker_wait: float) -> Resources:
        """Of a cluster that is not ours, as it is now."""
        if not self._deployment.is_remote:
            return self._deployment.resources
        workers = self._snapshot_with_workers(worker_wait).workers.values()
        limits = [worker["memory_limit"] for worker in workers if worker["memory_limit"]]
        threads, memory = max(each["nthreads"] for each in workers), min(limits, default=_UNLIMITED_MEMORY)
        resources = Resources(len(workers), threads, memory, threads, "processes", self._deployment.resources.rates)
        self._slots = resources.total_slots
        return resources

    def fresh_view(self, worker_wait: float | None) -> ClusterView:
        """A user's cluster as it is now. Unless `worker_wait` is None, it has a worker."""
        assert self._monitor
        snapshot = self._monitor.fresh() if worker_wait is None else self._snapshot_with_workers(worker_wait)
        if snapshot.fault:
            raise ClusterError(snapshot.fault)
        return snapshot.view

    def call_on(self, worker: str, call: Callable[[], Any]) -> concurrent.futures.Future[Any]:
        """Start a call on a worker, without waiting for its tasks. The future gives the call's value or its error."""

        async def answer() -> Any:
            return (await self.client.run(run_beside_tasks, Pickled(call), workers=[worker]))[worker]

        with self._translating_errors():
            loop: Any = self.client.loop
            return asyncio.run_coroutine_threadsafe(answer(), loop.asyncio_loop)

    def _snapshot_with_workers(self, worker_wait: float) -> Snapshot:
        """An adaptive cluster starts no worker until it sees a task."""
        assert self._monitor
        with contextlib.ExitStack() as waiting:
            for look in itertools.count():
                snapshot = self._monitor.fresh()
                self._check(snapshot, worker_wait)
                if snapshot.workers:
                    break
                if look == 0:
                    with self._translating_errors():
                        waiting.callback(self.client.submit(int, key=f"wait_for_worker-{uuid.uuid4().hex}").release)
                time.sleep(_POLL_SECONDS)
        return snapshot

    def workers(self) -> list[WorkerStatus]:
        with self._translating_errors():
            workers = self._monitor.fresh().workers if self._monitor else describe(self.client)["workers"]
        return [
            WorkerStatus(address, each["nthreads"], each["metrics"].get("memory", 0), each["memory_limit"] or 0)
            for address, each in sorted(workers.items())
        ]

    def submit(self, name: str, tasks: Sequence[Task], report: Report) -> list[Attempt]:
        """Tasks of one name are a group to Dask. It queues a large group, and deals it out as workers free up."""
        keys = [f"{name}-{uuid.uuid4().hex}" for _ in tasks]
        translators = [functools.partial(self._error_in, {each.table for each in task.dependencies}) for task in tasks]
        with self._translating_errors():
            if self.in_process:
                calls = [InProcessCall(key, task, report) for key, task in zip(keys, tasks, strict=True)]
                futures = self._map(run_in_process, keys, tasks, [calls], {})
                return [
                    InProcessAttempt(future, call, report, translate)
                    for future, call, translate in zip(futures, calls, translators, strict=True)
                ]
            futures = self._submit_remote(name, keys, tasks)
            return [
                RemoteAttempt(each, report, translate) for each, translate in zip(futures, translators, strict=True)
            ]

    def _submit_remote(self, name: str, keys: Sequence[str], tasks: Sequence[Task]) -> list[Future[Any]]:
        shared: Any = Pickled(tasks[0].shared)
        if len(shared.data) > _LARGE_SHARED_BYTES and len(tasks) > _FEW_TASKS_PER_SLOT * self._slots:
            shared = self.client.submit(share, shared, key=f"{name}_program-{uuid.uuid4().hex}")
        by_placement: dict[tuple[tuple[str, ...], bool], dict[str, Task]] = defaultdict(dict)
        for key, task in zip(keys, tasks, strict=True):
            by_placement[task.workers, task.needs_workers][key] = task
        futures: dict[str, Future[Any]] = {}
        loans: dict[str, list[Loan]] = defaultdict(list)
        for (workers, are_needed), own in by_placement.items():
            placement: dict[str, Any] = (
                {"workers": list(workers), "allow_other_workers": not are_needed} if workers else {}
            )
            arguments = [[self._call(key, task, loans[key]) for key, task in own.items()], [shared] * len(own)]
            submitted = self._map(run_remote, list(own), list(own.values()), arguments, placement)
            futures.update(zip(own, submitted, strict=True))
        self._loans.update((futures[key], own) for key, own in loans.items() if own)
        return [futures[key] for key in keys]

    def _call(self, key: str, task: Task, loans: list[Loan]) -> RemoteCall:
        """The workers of a user's cluster may have no way to reach the client."""
        if self._deployment.is_remote:
            return RemoteCall(key, task)
        return RemoteCall(key, task, functools.partial(self._lender.pickled, loans=loans))

    def _map(
        self,
        function: Callable[..., Any],
        keys: list[str],
        tasks: Sequence[Task],
        arguments: Sequence[Sequence[Any]],
        placement: Mapping[str, Any],
    ) -> list[Future[Any]]:
        """Tasks go in one graph with their dependencies, so that Dask runs each as soon as its own are there."""
        if not any(task.dependencies for task in tasks):
            return list(self.client.map(function, *arguments, key=keys, pure=False, **placement))
        graph = dependency_graph([each for task in tasks for each in task.dependencies])
        for key, task, *own in zip(keys, tasks, *arguments, strict=True):
            graph[key] = GraphTask(key, function, *own, *map(TaskRef, dependency_keys(task)))
        # Dask would hash all of a plain dict, data included.
        layered = HighLevelGraph({keys[0]: graph}, {keys[0]: set()})
        return list(self.client.get(layered, keys, sync=False, **placement))

    def default_client(self) -> Client:
        """A client for the user, on which Dask's collections are computed from now on."""
        with self._translating_errors():
            self.has_user_client = True
            return default_client_for(self.client, self._owned)

    @functools.cached_property
    def recovery(self) -> RecoveryService:
        return self._owned.enter_context(contextlib.closing(RecoveryService(self.client)))

    def view(self, worker_wait: float) -> ClusterView:
        if self._is_closed:
            raise Error("The connection is closed.")
        if not self.is_connected:
            raise ClusterError(SCHEDULER_LOST)
        snapshot = self._monitor.latest() if self._monitor else Snapshot()
        self._check(snapshot, worker_wait)
        return snapshot.view

    def close(self) -> None:
        self._is_closed = True
        atexit.unregister(self.close)
        if self._monitor:
            self._monitor.close()
        self._owned.close()

    def _check(self, snapshot: Snapshot, worker_wait: float) -> None:
        """Workers that the client's cluster manager has been asked for are waited for, however long they take."""
        if snapshot.fault:
            raise ClusterError(snapshot.fault)
        now = time.monotonic()
        if snapshot.workers or not snapshot.taken or getattr(self.client.cluster, "requested", None):
            self._unmanned = None
            return
        is_the_same_wait = self._unmanned and now - self._unmanned[1] < 10 * _POLL_SECONDS
        self._unmanned = self._unmanned[0] if self._unmanned and is_the_same_wait else now, now
        if now - self._unmanned[0] > worker_wait:
            self._unmanned = None
            raise ClusterError(
                "The cluster has no workers. Start some with `dask worker` and run the query again, "
                "or wait longer for them with SET worker_wait."
            )

    def _error_in(self, tables: Collection[str], error: BaseException) -> Error:
        """A task of ours never raises. So on a sound cluster, the error is from the graph of a table that it reads."""
        if not tables or self._is_closed or not self.is_connected or isinstance(error, KilledWorker):
            return self.error_for(error)
        return failure_of('" or "'.join(sorted(tables)), error)

    def error_for(self, error: BaseException) -> Error:
        """What an error of Dask's means to the user."""
        if self._is_closed:
            return Error("The connection is closed.")
        if isinstance(error, KilledWorker):
            return ClusterError(f"{error.allowed_failures + 1} workers died on one task. They may need more memory.")
        if not self.is_connected or isinstance(error, CancelledError | CommClosedError | TimeoutError):
            return ClusterError(SCHEDULER_LOST)
        return ClusterError(f"The cluster could not finish the query: {type(error).__name__}: {error}")

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except Error:
            raise
        except Exception as error:
            raise self.error_for(error) from error
