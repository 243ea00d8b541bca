"""The hosts of a session's cluster, for the tables whose files may lie on them."""

import concurrent.futures
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from sqlmr.errors import Interrupted, SourceError
from sqlmr.runtime.scheduler.executor import ClusterView
from sqlmr.runtime.scheduler.progress import Tracker
from sqlmr.runtime.scheduler.speculation import Speculator
from sqlmr.runtime.session.cluster import SharedCluster
from sqlmr.runtime.sources.placement import PlacedCall, RunCalls

_POLL_SECONDS = 0.1


class ClusterHosts:
    """One statement's view of them. `run` runs calls as tasks, and `watch` a tracker that can be interrupted."""

    def __init__(
        self,
        cluster: SharedCluster,
        patience: float,
        run: RunCalls,
        watch: Callable[[], AbstractContextManager[Tracker]],
    ) -> None:
        self._cluster, self.patience, self._run, self._watch = cluster, patience, run, watch
        self._view: ClusterView | None = None

    def workers(self, *, wait: bool) -> Mapping[str, str | None]:
        if not self._cluster.deployment.is_remote or not (executor := self._cluster.executor()):
            return {}
        if self._view is None or (wait and not self._view.silence):
            self._view = executor.fresh_view(self.patience if wait else None)
        return {address: self._view.hosts.get(address) for address in self._view.silence}

    def refresh(self) -> None:
        with self._watch() as tracker:
            if tracker.stop.wait(_POLL_SECONDS):
                raise Interrupted
        self._view = None

    def ask(self, calls: Mapping[str, Callable[[], Any]]) -> dict[str, Any]:
        """Each host's workers are asked in turn, until one answers. A silent one is not waited for."""
        executor, view = self._cluster.executor(), self._view
        assert executor and view
        speculator = Speculator()
        untried: dict[str, list[str]] = {host: [] for host in calls}
        for address in sorted(view.hosts, key=view.silence.__getitem__, reverse=True):
            untried.get(view.hosts[address], []).append(address)
        asked: dict[str, tuple[str, Future[Any]]] = {}
        answers: dict[str, Any] = {}
        with self._watch() as tracker, ExitStack() as pending:
            while untried:
                speculator.observe(view)
                for host, addresses in list(untried.items()):
                    if host in asked:
                        address, future = asked[host]
                        if future.done() and not future.cancelled() and not future.exception():
                            answers[host] = _raised_unless_about_files(future.result())
                            del untried[host], asked[host]
                            continue
                        if not (future.done() or address in speculator.silent or address in view.departed):
                            continue
                        del asked[host]
                    addresses[:] = [address for address in addresses if address not in speculator.silent]
                    if addresses:
                        asked[host] = addresses[-1], executor.call_on(addresses.pop(), calls[host])
                        pending.callback(asked[host][1].cancel)
                    else:
                        del untried[host]
                concurrent.futures.wait([future for _, future in asked.values()], _POLL_SECONDS)
                if tracker.stop.is_set():
                    raise Interrupted
                view = executor.view(self.patience)
        return answers

    def each(self, calls: Sequence[PlacedCall]) -> list[Any]:
        return self._run(calls)


def _raised_unless_about_files(answer: Any) -> Any:
    """The caller raises an error about a file, and adds the host's name to it."""
    if isinstance(answer, Exception) and not isinstance(answer, SourceError):
        raise answer
    return answer
