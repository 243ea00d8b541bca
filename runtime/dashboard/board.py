"""The scheduler's record of running and past queries, as their connections report them."""

from collections.abc import Iterable
from typing import Any

# So many past queries are kept of those that ran on the cluster, and as many of those that ran in a client.
HISTORY = 50

Query = dict[str, Any]


class Board:
    def __init__(self) -> None:
        self._queries: dict[str, Query] = {}
        self._owners: dict[str, str] = {}  # the connection of each running query

    def record(self, owner: str, updates: Iterable[Query]) -> None:
        """A query is listed from the first update that has its text and plan."""
        for update in updates:
            if update["id"] in self._queries or "text" in update:
                query = self._queries.setdefault(update["id"], {})
                query.update(update)
                self._owners[query["id"]] = owner
                if query["state"] != "running":
                    self._move_to_history(query)
        self._forget_old_queries()

    def abandon(self, owner: str) -> None:
        """End the running queries of a connection that has gone."""
        for query in [self._queries[each] for each, its_owner in self._owners.items() if its_owner == owner]:
            query.update(state="cancelled", error="Its client has disconnected.")
            self._move_to_history(query)
        self._forget_old_queries()

    def queries(self) -> list[Query]:
        """The running ones first, and then the newest."""
        return sorted(self._queries.values(), key=lambda query: (query["state"] != "running", -query["started"]))

    def _move_to_history(self, query: Query) -> None:
        """History is in order of ending, so that a long query is not the first to be forgotten."""
        self._queries[query["id"]] = self._queries.pop(query["id"])
        del self._owners[query["id"]]

    def _forget_old_queries(self) -> None:
        past = [query for query in self._queries.values() if query["state"] != "running"]
        for on_cluster in (False, True):
            for query in [each for each in past if bool(each["name"]) == on_cluster][:-HISTORY]:
                del self._queries[query["id"]]
