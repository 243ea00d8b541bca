"""Submits jobs to a Dask scheduler, and waits for them without ever hanging."""

import asyncio
import atexit
import concurrent.futures
import itertools
import statistics
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from dask.base import annotate
from distributed import Client, Future, KilledWorker

from sqlmr.compiler.settings import Resources
from sqlmr.errors import ClusterError, Error, Interrupted
from sqlmr.runtime.cluster.calls import as_task
from sqlmr.runtime.cluster.deployment import WorkerStatus
from sqlmr.runtime.cluster.versions import check_versions
from sqlmr.runtime.dashboard.board import HISTORY
from sqlmr.runtime.dashboard.install import install
from sqlmr.runtime.dashboard.reporter import Reporter
from sqlmr.runtime.dashboard.spans import span
from sqlmr.runtime.scheduler.jobs import Job, Key, Partition, WorkerLost
from sqlmr.runtime.scheduler.progress import Tracker
from sqlmr.runtime.shuffle import p2p
from sqlmr.runtime.shuffle.handover import hand_over
from sqlmr.runtime.shuffle.store import Policy

_TICK = 0.1
_HEALTH_EVERY = 1.0
_ANSWER_SECONDS = 30
_UNLIMITED_MEMORY = 4 << 30  # what to plan for on a worker that names no limit

# How long a query waits for a worker when there is none. A local one is being started again.
NO_WORKERS_SECONDS = 10
# A task is a straggler once it has run so many times as long as the median task, and so many seconds.
_STRAGGLER_TIMES = 4
_STRAGGLER_SECONDS = 2.0


class DaskExecutor:
    def __init__(
        self,
        client: Client,
        owned: ExitStack,
        dashboard: Callable[[], str] | None,
        resources: Resources | None,
        in_process: bool,
    ) -> None:
        """`owned` closes what was started for it. With no `resources`, the scheduler is asked for each query.

        With no `dashboard` to give the address, the scheduler is somebody else's, and gets our plugins on first use.
        """
        self.client = client
        self.in_process = in_process
        self._dashboard = dashboard
        self._owned = owned
        self._resources = resources
        self._slots = resources.workers if resources else 1
        self._seen: frozenset[str] = frozenset()
        self._present: frozenset[str] = frozenset()
        self._is_closed = False
        self._equipped = ""  # the id of the scheduler that has our plugins: one that is started again has not
        # Dask keeps statistics for every name of a task for good, so the numbers in those names come round again.
        self._numbers = itertools.cycle(range(1, HISTORY + 1))
        self._reporter = Reporter(client)
        owned.callback(self._reporter.close)
        atexit.register(self.close)  # so that it runs before the handlers that Dask registered on import

    @property
    def is_connected(self) -> bool:
        return bool(self.client.status == "running")

    def dashboard_url(self) -> str:
        if self._dashboard:
            return self._dashboard()
        with suppress(ClusterError):  # Dask's own pages work on a cluster that cannot run our queries
            self._workers()
        return str(self.client.dashboard_link)

    def show(self, tracker: Tracker) -> None:
        """List a query on the SQL page, wherever it runs."""
        self._reporter.follow(tracker)

    @contextmanager
    def tracking(self, tracker: Tracker) -> Iterator[None]:
        tracker.name = f"q{next(self._numbers)}"
        self.show(tracker)
        with span(tracker.name):
            yield

    def resources(self) -> Resources:
        if self._resources:
            return self._resources
        deadline = time.monotonic() + NO_WORKERS_SECONDS
        while not (workers := self._workers()):
            self._check_patience(deadline)
            time.sleep(_TICK)
        limits = [worker["memory_limit"] for worker in workers.values() if worker["memory_limit"]]
        slots = max(worker["nthreads"] for worker in workers.values())
        self._slots = len(workers) * slots
        return Resources(len(workers), slots, min(limits, default=_UNLIMITED_MEMORY))

    def workers(self) -> list[WorkerStatus]:
        return [
            WorkerStatus(address, each["nthreads"], each["metrics"].get("memory", 0), each["memory_limit"] or 0)
            for address, each in sorted(self._workers().items())
        ]

    def losses(self) -> int:
        if not self.in_process:
            self._workers()
        return len(self._seen - self._present)

    def shuffle(
        self, name: str, maps: Sequence[Job], buckets: int, policy: Policy
    ) -> tuple[list[Job], list[Partition]]:
        if self._resources and self._resources.workers == 1:
            return hand_over(name, maps, buckets)
        return p2p.through_p2p(name, maps, buckets, policy)

    def submit(
        self, jobs: Sequence[Job], wanted: Sequence[Key], known: Mapping[Key, Any], stop: threading.Event, **where: Any
    ) -> dict[Key, Any]:
        if stop.is_set():
            raise Interrupted
        graph = {job.key: as_task(job, known, in_process=self.in_process) for job in jobs}
        new = [key for key in wanted if key not in known]
        with self._translating_errors(), span("sqlmr"), annotate(**({} if where else self._placement(jobs))):
            futures = self.client.get(graph, new, sync=False, **where) if new else []
        for future in futures if self.in_process else ():
            future.graph = graph  # keeps the calls alive until the scheduler has unpickled them
        handles = {**known, **dict(zip(new, futures, strict=True))}
        return {key: handles[key] for key in wanted}

    def _placement(self, jobs: Sequence[Job]) -> dict[str, Any]:
        """Left to itself, Dask runs all readers of a broadcast on the worker that has it, one after another."""
        workers = sorted(self._present)
        homes = {job.key: [workers[job.turn % len(workers)]] for job in jobs if job.turn is not None and workers[1:]}
        return (
            {"workers": defaultdict(list, homes).__getitem__, "allow_other_workers": homes.__contains__}
            if homes
            else {}
        )

    def race(self, jobs: Sequence[Job], handles: Mapping[Key, Any], stop: threading.Event) -> dict[Key, Any]:
        attempts = {job.key: [handles[job.key]] for job in jobs}
        winners: list[Any] = []
        try:
            self._run_race(jobs, attempts, handles, stop)
            winners = [next((each for each in own if each.status == "finished"), own[0]) for own in attempts.values()]
        finally:
            self.release({each for own in attempts.values() for each in own} - set(winners))
        return {winner.key: winner for winner in winners}

    def _run_race(
        self,
        jobs: Sequence[Job],
        attempts: dict[Key, list[Future[Any]]],
        handles: Mapping[Key, Any],
        stop: threading.Event,
    ) -> None:
        """Tasks of one stage start as others end, so the gaps between their ends say how long one takes."""
        ends = [time.monotonic()]
        for _ in self._waiting(lambda: list(attempts.values()), stop):
            running = [job for job in jobs if not any(attempt.done() for attempt in attempts[job.key])]
            ends += [time.monotonic()] * (len(jobs) - len(running) + 1 - len(ends))
            if len(running) > len(jobs) / 4:
                continue
            stride = min(self._slots, len(ends) - 1)
            usual = statistics.median(end - start for start, end in zip(ends, ends[stride:], strict=False))
            if time.monotonic() - ends[-1] > max(_STRAGGLER_TIMES * usual, _STRAGGLER_SECONDS):
                for job in running:
                    attempts[job.key] += self._backup(job, handles, stop) if len(attempts[job.key]) == 1 else []

    def release(self, handles: Iterable[Any]) -> None:
        for handle in handles:
            handle.release()

    def results(self, handles: Sequence[Any], stop: threading.Event) -> list[Any]:
        for _ in self._waiting(lambda: [[handle] for handle in handles], stop):
            pass
        # Fetching waits too, if a worker is lost just now and its results must be computed again.
        fetching = asyncio.run_coroutine_threadsafe(self._gather(handles), self.client.loop.asyncio_loop)  # type: ignore[union-attr]
        try:
            for _ in self._ticks(stop):
                if concurrent.futures.wait([fetching], _TICK).done:
                    break
            with self._translating_errors():
                return fetching.result()
        finally:
            fetching.cancel()

    async def _gather(self, handles: Sequence[Any]) -> list[Any]:
        return list(await self.client.gather(list(handles), asynchronous=True))

    def close(self) -> None:
        self._is_closed = True
        atexit.unregister(self.close)
        self._owned.close()

    def _backup(self, job: Job, handles: Mapping[Key, Any], stop: threading.Event) -> list[Future[Any]]:
        """Another attempt on an idle worker, if there is one."""
        with self._translating_errors():
            idle = [address for address, keys in self.client.processing().items() if not keys]
        if not idle:
            return []
        again = replace(job, key=(f"{job.key[0]}-backup", int(job.key[1])))
        return list(self.submit([again], [again.key], handles, stop, workers=idle, allow_other_workers=True).values())

    def _waiting(self, attempts: Callable[[], list[list[Future[Any]]]], stop: threading.Event) -> Iterator[None]:
        """Ticks until each task has a finished attempt. Raises the first error."""
        for _ in self._ticks(stop):
            with self._translating_errors():
                pending = [own for own in attempts() if not any(each.status == "finished" for each in own)]
                for attempt in (each for own in pending for each in own if each.status in ("error", "cancelled")):
                    attempt.result()
                if not pending:
                    return
                with suppress(TimeoutError):
                    pending[0][-1].exception(timeout=_TICK)
            yield

    def _ticks(self, stop: threading.Event) -> Iterator[None]:
        """Goes on for as long as the query is wanted and the cluster can run it."""
        checked = manned = time.monotonic()
        while not stop.is_set():
            if time.monotonic() - checked > _HEALTH_EVERY:
                checked = time.monotonic()
                manned = checked if self._workers() else manned
                self._check_patience(manned + NO_WORKERS_SECONDS)
            yield
        raise Interrupted

    def _workers(self) -> dict[str, Any]:
        with self._translating_errors():
            identity = self.client.sync(self.client.scheduler.identity, n_workers=-1, callback_timeout=_ANSWER_SECONDS)  # type: ignore[union-attr]
            workers: dict[str, Any] = identity["workers"]
            if self._resources is None:
                self._prepare(identity["id"], list(workers.keys() - self._seen))
        self._seen, self._present = self._seen.union(workers), frozenset(workers)
        return workers

    def _prepare(self, scheduler: str, new_workers: list[str]) -> None:
        if new_workers or scheduler != self._equipped:
            check_versions(self.client, new_workers)
        if scheduler != self._equipped:
            self.client.run_on_scheduler(install)
            self._equipped = scheduler

    def _check_patience(self, deadline: float) -> None:
        if time.monotonic() > deadline:
            raise ClusterError("The cluster has no workers. Start some with `dask worker`, and run the query again.")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except Error:
            raise
        except KilledWorker as error:
            message = f"{error.allowed_failures + 1} workers died on one task. They may need more memory."
            raise ClusterError(message) from error
        except (CancelledError, Exception) as error:
            if self._is_closed:
                raise Error("The connection is closed.") from None
            if not self.is_connected or isinstance(error, CancelledError | TimeoutError):
                raise ClusterError(
                    "The connection to the scheduler is lost. Run the query again once it is back."
                ) from error
            kind = WorkerLost if p2p.is_passing(error) else ClusterError
            raise kind(f"The cluster could not finish the query: {type(error).__name__}: {error}") from error
