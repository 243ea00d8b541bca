"""The scheduler's record of running and past queries.

Clients say what a query is and how it ended. What its tasks did comes with Dask's own messages about them.
"""

import time
from typing import Any

from distributed import Scheduler, SchedulerPlugin

from sqlmr.runtime.dashboard.tally import Tally
from sqlmr.runtime.scheduler.jobs import Step

# So many past queries are kept of those that ran on the cluster, and as many of those that ran in a client.
HISTORY = 50
# Where in a task's metadata its worker puts its effort.
EFFORT = "sqlmr-effort"
# A client that dies before its first report leaves a tally that nobody claims.
_MOST_TALLIES = 1000

Query = dict[str, Any]


class Board(SchedulerPlugin):
    name = "sqlmr-board"

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._queries: dict[str, Query] = {}
        self._tallies: dict[str, Tally] = {}
        scheduler.handlers["sqlmr_report"] = self.report

    def report(self, client: str, updates: list[Query]) -> dict[str, list[tuple[int, int]]]:
        """Answers with the finished tasks of each stage of the queries that still run."""
        for update in updates:
            query = self._queries.setdefault(update["id"], {"client": client, "measured": []})
            query.setdefault("started", time.time() - update["age"])
            query.update(update)
            if query["state"] != "running":
                self._settle(query)
        self._forget_old_queries()
        tallies = {update["id"]: self._tallies.get(update["id"]) for update in updates}
        return {query: list(tally.done.items()) for query, tally in tallies.items() if tally}

    def queries(self) -> list[Query]:
        """The running ones first, and then the newest."""
        ordered = sorted(self._queries.values(), key=lambda query: (query["state"] != "running", -query["started"]))
        return [query | self._measured(query) for query in ordered]

    def transition(self, key: Any, start: str, finish: str, *args: Any, **details: Any) -> None:
        if finish != "processing" and (start, finish) != ("processing", "memory"):
            return
        task = self._scheduler.tasks[key]
        step = getattr(getattr(task.run_spec, "func", None), "step", None)
        if not isinstance(step, Step) or self._queries.get(step.query, {}).get("state", "running") != "running":
            return
        if finish == "processing":
            self._tally(step.query).start(step)
        elif effort := (task.metadata or {}).pop(EFFORT, None):
            self._tally(step.query).finish(step, effort)

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        for query in list(self._queries.values()):
            if query["client"] == client and query["state"] == "running":
                query.update(state="cancelled", error="Its client has disconnected.")
                self._settle(query)

    def _tally(self, query: str) -> Tally:
        if query not in self._tallies:
            self._tallies[query] = Tally()
            if len(self._tallies) > _MOST_TALLIES:
                del self._tallies[next(each for each in self._tallies if each not in self._queries)]
        return self._tallies[query]

    def _measured(self, query: Query) -> Query:
        tally = self._tallies.get(query["id"])
        return {"measured": tally.summary()} if tally else {}

    def _settle(self, query: Query) -> None:
        """It moves to the end, so that a long query is not the first to be forgotten."""
        self._queries[query["id"]] = self._queries.pop(query["id"]) | self._measured(query)
        self._tallies.pop(query["id"], None)

    def _forget_old_queries(self) -> None:
        past = [query for query in self._queries.values() if query["state"] != "running"]
        for on_cluster in (False, True):
            for query in [each for each in past if bool(each["name"]) == on_cluster][:-HISTORY]:
                del self._queries[query["id"]]
