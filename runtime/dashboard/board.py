"""The scheduler's record of running and past queries, as their clients report them."""

import time
from typing import Any

from distributed import Scheduler, SchedulerPlugin

# So many past queries are kept of those that ran on the cluster, and as many of those that ran in a client.
HISTORY = 50

Query = dict[str, Any]


class Board(SchedulerPlugin):
    name = "sqlmr-board"

    def __init__(self, scheduler: Scheduler) -> None:
        self._queries: dict[str, Query] = {}
        scheduler.handlers["sqlmr_report"] = self.report

    def report(self, client: str, updates: list[Query]) -> None:
        for update in updates:
            query = self._queries.setdefault(update["id"], {"client": client})
            query.setdefault("started", time.time() - update["age"])
            query.update(update)
            if query["state"] != "running":
                self._settle(query)
        self._forget_old_queries()

    def queries(self) -> list[Query]:
        """The running ones first, and then the newest."""
        return sorted(self._queries.values(), key=lambda query: (query["state"] != "running", -query["started"]))

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        for query in list(self._queries.values()):
            if query["client"] == client and query["state"] == "running":
                query.update(state="cancelled", error="Its client has disconnected.")
                self._settle(query)

    def _settle(self, query: Query) -> None:
        """It moves to the end, so that a long query is not the first to be forgotten."""
        self._queries[query["id"]] = self._queries.pop(query["id"])

    def _forget_old_queries(self) -> None:
        past = [query for query in self._queries.values() if query["state"] != "running"]
        for on_cluster in (False, True):
            for query in [each for each in past if bool(each["name"]) == on_cluster][:-HISTORY]:
                del self._queries[query["id"]]
