"""Watches a cluster from a thread of its own, so that no query ever waits for a scheduler or worker that is stuck."""

import contextlib
import logging
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from distributed import Client

from sqlmr.errors import ClusterError
from sqlmr.runtime.cluster.versions import check_versions, greeting
from sqlmr.runtime.scheduler.executor import ClusterView

# The seconds between two looks at the cluster while queries run, and while none does.
_BUSY_SECONDS = 0.25
_IDLE_SECONDS = 2.0
_GREETING_SECONDS = 20
_ANSWER_SECONDS = 30
_DESCRIPTION_TRIES = 5
SCHEDULER_LOST = "The connection to the scheduler is lost. Run the query again once it is back."
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshot:
    """`workers` has Dask's description of each. `fault` says why the cluster cannot run our tasks, if it cannot."""

    taken: float = 0.0
    workers: Mapping[str, Any] = field(default_factory=dict)
    view: ClusterView = field(default_factory=ClusterView)
    fault: str = ""


def describe(client: Client) -> Any:
    """Dask's description of the scheduler and all its workers.

    In 2026.3, a call may be given the answer to another thread's, which lists only some of the workers.
    """
    for _ in range(_DESCRIPTION_TRIES):
        info = client.scheduler_info(n_workers=-1)
        if info and len(info["workers"]) == info["n_workers"]:
            return info
    raise ClusterError(SCHEDULER_LOST)


class Monitor:
    """With `is_foreign`, the cluster is somebody else's, and its members' versions are checked as they appear."""

    def __init__(self, client: Client, is_foreign: bool) -> None:
        self._client, self._is_foreign = client, is_foreign
        self._latest = Snapshot()
        self._seen: set[str] = set()
        self._faults: dict[str, str] = {}  # by the scheduler's id or a worker's, for all that have been checked
        self._hosts: dict[str, str] = {}
        self._changed = threading.Condition()
        self._last_use = self._in_use_since = 0.0
        self._is_urgent = self._is_closed = False
        threading.Thread(target=self._run, daemon=True, name="sqlmr-cluster-monitor").start()

    def latest(self) -> Snapshot:
        """Does not wait. Asking keeps the snapshots fresh; until the first of those, there is an empty one."""
        now = time.monotonic()
        with self._changed:
            if now - self._last_use > _IDLE_SECONDS:
                self._in_use_since = now
                self._changed.notify_all()
            self._last_use = now
            if now - max(self._latest.taken, self._in_use_since) > _ANSWER_SECONDS:
                raise ClusterError(SCHEDULER_LOST)
            return self._latest if now - self._latest.taken < _IDLE_SECONDS else Snapshot()

    def fresh(self) -> Snapshot:
        """One that is taken after this call."""
        asked = time.monotonic()
        with self._changed:
            self._is_urgent = True
            self._changed.notify_all()
            while self._latest.taken < asked:
                if self._is_closed or self._client.status != "running" or time.monotonic() - asked > _ANSWER_SECONDS:
                    raise ClusterError(SCHEDULER_LOST)
                self._changed.wait(_BUSY_SECONDS)
            return self._latest

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _run(self) -> None:
        while not self._is_closed:
            started = time.monotonic()
            try:
                snapshot = self._look(started)
            except Exception:  # the queries notice that no new snapshot comes
                _log.debug("Looking at the cluster failed.", exc_info=True)
                snapshot = self._latest
            now = time.monotonic()
            with self._changed:
                self._latest = snapshot
                self._changed.notify_all()
                pause = _BUSY_SECONDS if now - self._last_use < _IDLE_SECONDS else _IDLE_SECONDS
                if not self._is_urgent and not self._is_closed:
                    # A large cluster takes long to describe, and its scheduler has other work.
                    self._changed.wait(max(pause, min(10 * (now - started), _IDLE_SECONDS / 2)))
                self._is_urgent = False

    def _look(self, now: float) -> Snapshot:
        processing = self._client.processing()  # unlike scheduler_info, it fails if the scheduler is gone
        info = describe(self._client)
        workers = info["workers"]
        self._seen.update(workers)
        heard = max((each["last_seen"] for each in workers.values()), default=0)
        view = ClusterView(
            silence={address: heard - each["last_seen"] for address, each in workers.items()},
            departed=self._seen - workers.keys(),
            assigned={key: address for address, keys in processing.items() for key in keys},
            idle=[address for address, keys in processing.items() if not keys and address in workers],
            retiring=[address for address, each in workers.items() if each["status"] == "closing_gracefully"],
        )
        fault = self._fault(info["id"], workers, view) if self._is_foreign else ""
        self._hosts = {address: host for address, host in self._hosts.items() if address in workers}
        return Snapshot(now, workers, replace(view, hosts=dict(self._hosts)), fault)

    def _fault(self, scheduler: str, workers: Mapping[str, Any], view: ClusterView) -> str:
        """The scheduler needs our packages too, to read the graph. A worker that is silent is greeted later."""
        if scheduler not in self._faults:
            self._faults = {scheduler: _fault_of("scheduler", self._client.run_on_scheduler(greeting()))}
        new = [address for address in workers if address not in self._faults and view.silence[address] < _IDLE_SECONDS]
        if new:
            with contextlib.suppress(TimeoutError):
                greetings = self._client.sync(self._greet, new, callback_timeout=_GREETING_SECONDS)
                self._hosts |= {address: each["host"] for address, each in greetings.items() if "host" in each}
                self._faults |= {
                    address: _fault_of(f"worker at {address}", each) for address, each in greetings.items()
                }
        self._faults = {
            member: fault for member, fault in self._faults.items() if member == scheduler or member in workers
        }
        return next(filter(None, self._faults.values()), "")

    async def _greet(self, workers: list[str]) -> Any:
        return await self._client.run(greeting(), workers=workers, on_error="ignore")


def _fault_of(who: str, versions: Any) -> str:
    try:
        check_versions(who, versions)
    except ClusterError as error:
        return str(error)
    return ""
