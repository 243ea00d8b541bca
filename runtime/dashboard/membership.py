"""A connection's side of the scheduler's dashboard plugin: joining it, sending it reports, and leaving."""

import secrets
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

from distributed import Client

from sqlmr.runtime.dashboard import plugin
from sqlmr.runtime.dashboard.board import Entry
from sqlmr.runtime.dashboard.plugin import ADMISSIONS, REPORTS, Admission

ANSWER_SECONDS = 5
# Joining may be what makes the scheduler import sqlmr.
_JOIN_SECONDS = 30


class Membership:
    """`key` is the secret in the address of the connection's SQL page.

    `clock_offset` is how far the scheduler's clock is ahead of ours. A scheduler that does not answer is an OSError.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self.key = secrets.token_hex(16)
        self.clock_offset = 0.0
        self.is_member = False
        self._has_left = False
        self._lock = threading.Lock()

    @property
    def is_connected(self) -> bool:
        return bool(self._client.status == "running")

    def renew(self) -> Admission:
        """Join, unless the scheduler still knows us. One that has been restarted does not."""
        with self._lock:
            if self._has_left:
                raise ConnectionError("the connection is closed")
            admission: Admission | None = self._ask(self._client.get_metadata, [*ADMISSIONS, self.key], None)
            return admission or self._join()

    def send(self, updates: list[Entry]) -> None:
        self._ask(self._client.set_metadata, [*REPORTS, uuid.uuid4().hex], (self.key, updates))

    def leave(self) -> None:
        with self._lock:
            self._has_left = True
            if self.is_member:
                self._ask(self._client.run_on_scheduler, plugin.leave, self.key)

    def _join(self) -> Admission:
        self.is_member = True  # even if the answer is lost
        try:
            admission: Admission | None = self._ask(
                self._client.run_on_scheduler, plugin.join, self.key, self._client.id, seconds=_JOIN_SECONDS
            )
        except ImportError:
            self.is_member = False
            raise
        if admission is None:
            raise ConnectionError("the client is not connected")
        self.clock_offset = admission["time"] - time.time()
        return admission

    def _ask(self, method: Callable[..., Any], *arguments: Any, seconds: float = ANSWER_SECONDS) -> Any:
        """Call a method of the client with a time limit. Inside its event loop, they give awaitables."""

        async def call() -> Any:
            return await method(*arguments)

        if not self.is_connected:
            raise ConnectionError("the client is not connected")
        return self._client.sync(call, callback_timeout=seconds)
