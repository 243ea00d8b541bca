"""Makes each query a Dask span, and forgets the old ones, which Dask would keep for as long as the cluster lives."""

import uuid
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from dask.base import annotate, get_annotations
from distributed import Scheduler, SchedulerPlugin, Worker
from distributed.spans import Span
from tornado.ioloop import PeriodicCallback

from sqlmr.runtime.dashboard.board import HISTORY

_OURS = "sqlmr-"
_SWEEP_MILLISECONDS = 2000


def span(name: str) -> AbstractContextManager[Any]:
    """What is submitted inside belongs to a new span, unless it is within one of ours already."""
    if _is_ours(get_annotations().get("span")):
        return nullcontext()
    return annotate(span={"name": (name,), "ids": (_OURS + uuid.uuid4().hex,)})


def _is_ours(annotation: dict[str, Any] | None) -> bool:
    return bool(annotation and annotation["ids"][-1].startswith(_OURS))


class SpanSweeper(SchedulerPlugin):
    name = "sqlmr-span-sweeper"

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._spans = scheduler, scheduler.extensions["spans"]
        self._ours: dict[str, None] = {}
        # A cancelled task may report on its span at any later time, and an unknown span would fail the heartbeat.
        heartbeat, known = self._spans.heartbeat, self._spans.spans
        self._spans.heartbeat = lambda worker, data: heartbeat(worker, {k: v for k, v in data.items() if k[1] in known})

    def update_graph(self, scheduler: Scheduler, *, annotations: Any, **details: Any) -> None:
        self._ours |= {each["ids"][-1]: None for each in annotations.get("span", {}).values() if _is_ours(each)}
        for old in [self._spans.spans[each] for each in list(self._ours)[:-HISTORY]]:
            if not old.children and all(scheduler.task_groups.get(group.name) is not group for group in old.groups):
                self._forget(old)

    def _forget(self, old: Span) -> None:
        del self._ours[old.id], self._spans.spans[old.id]
        self._spans.root_spans.remove(old)
        self._spans.spans_search_by_name[old.name].remove(old)
        self._spans.spans_search_by_tag[old.name[0]].remove(old)


def sweep_regularly(worker: Worker) -> None:
    """A worker keeps totals for each span, besides those that it sends to the scheduler, and nothing reads them.

    This is no worker plugin, since one of those would keep workers without sqlmr from joining the cluster.
    """

    def sweep() -> None:
        kept: list[Any] = [worker.digests_total, worker.digests_max, worker.digests or {}]
        for totals in kept:
            for key in list(filter(_names_our_span, totals)):
                del totals[key]

    def start() -> None:
        if SpanSweeper.name not in worker.periodic_callbacks:
            worker.periodic_callbacks[SpanSweeper.name] = timer = PeriodicCallback(sweep, _SWEEP_MILLISECONDS)
            timer.start()

    if SpanSweeper.name not in worker.periodic_callbacks:
        worker.loop.add_callback(start)


def _names_our_span(metric: object) -> bool:
    return isinstance(metric, tuple) and len(metric) > 1 and str(metric[1]).startswith(_OURS)
