"""The scheduler's record of running and past statements, as their connections report them."""

import itertools
import time
from collections.abc import Iterable
from typing import Any

# So many past statements are kept of those that used the cluster, and so many of the others.
CLUSTER_HISTORY = 200
CLIENT_HISTORY = 50
_MOST_CHARACTERS = 20_000_000

Entry = dict[str, Any]


class Board:
    """It numbers statements and connections in the order in which it hears of them, and uses no number twice.

    An entry's `version` changes with its text or plans, which a page then has to fetch again.
    """

    def __init__(self) -> None:
        self._entries: dict[str, Entry] = {}
        self._clients: dict[str, int] = {}  # by each open connection's key
        self._last_read: dict[str, float] = {}
        self._entry_numbers, self._client_numbers, self._versions = (itertools.count(1) for _ in range(3))

    def client_number(self, key: str) -> int:
        if key not in self._clients:
            self._clients[key] = next(self._client_numbers)
        return self._clients[key]

    def record(self, key: str, updates: Iterable[Entry]) -> None:
        """A statement is listed from the first update that has its text."""
        for update in updates:
            if update["state"] == "withdrawn":
                self._entries.pop(update["id"], None)
                continue
            if update["id"] not in self._entries and "text" in update:
                self._entries[update["id"]] = {"number": next(self._entry_numbers), "client": self.client_number(key)}
            if entry := self._entries.get(update["id"]):
                entry.update(update)
                if "text" in update or "plans" in update:
                    entry["version"] = f"{entry['id']}-{next(self._versions)}"
                if entry["state"] != "running":
                    self._move_to_history(entry)
        self._forget_old_entries()

    def abandon(self, key: str, reason: str) -> None:
        """End the running statements of a connection that is going."""
        client = self._clients.get(key)
        for entry in [
            each for each in self._entries.values() if (each["client"], each["state"]) == (client, "running")
        ]:
            for part in (entry, *entry["queries"]):
                part["state"] = "cancelled" if part["state"] == "running" else part["state"]
            entry["error"] = reason
            self._move_to_history(entry)
        self._forget_old_entries()

    def forget_connection(self, key: str) -> None:
        self._clients.pop(key, None)
        self._last_read.pop(key, None)

    def find(self, statement_id: str) -> Entry | None:
        return self._entries.get(statement_id)

    def read(self, key: str) -> list[Entry]:
        """For the page of a connection: the running statements first, and then the newest."""
        self._last_read[key] = time.monotonic()
        return sorted(self._entries.values(), key=lambda entry: (entry["state"] != "running", -entry["started"]))

    def was_read(self, key: str, within_seconds: float) -> bool:
        return key in self._last_read and time.monotonic() - self._last_read[key] < within_seconds

    def _move_to_history(self, entry: Entry) -> None:
        """History is in order of ending, so that a long statement is not the first to be forgotten."""
        self._entries[entry["id"]] = self._entries.pop(entry["id"])

    def _forget_old_entries(self) -> None:
        room, characters = {True: CLUSTER_HISTORY, False: CLIENT_HISTORY}, 0
        for entry in [each for each in reversed(self._entries.values()) if each["state"] != "running"]:
            room[entry["used_cluster"]] -= 1
            if room[entry["used_cluster"]] < 0 or characters > _MOST_CHARACTERS:
                del self._entries[entry["id"]]
            else:
                characters += len(entry["text"])
