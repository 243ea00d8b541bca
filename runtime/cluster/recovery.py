"""Lets a task of a Dask DataFrame have a result's lost partition computed again.

Only the driver knows a query's lineage. The task asks it by an event, and waits on a queue for the new place.
"""

import contextlib
import pickle
import threading
import uuid
import weakref
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from distributed import Client, Queue, worker_client

from sqlmr.errors import ClusterError, Error
from sqlmr.runtime.execution.errors import as_reported
from sqlmr.runtime.scheduler.partitions import Partitions
from sqlmr.runtime.shuffle.outputs import OutputRef

# The driver says this often that it is still at work, and is taken to be gone after a longer silence.
_HEARTBEAT_SECONDS = 2
_SILENT_SECONDS = 30
_GONE = (
    "A worker that held rows of this result was lost. They can be computed again only while the connection is open, "
    "and the frame that to_dask() gave is still referred to."
)


@dataclass(frozen=True)
class RecoveryTicket:
    """Names a result to its driver. The driver's own copy keeps the result's `partitions` alive."""

    topic: str
    result: str
    partitions: Partitions | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return RecoveryTicket, (self.topic, self.result)

    def recover(self, index: int, suspect: str) -> OutputRef:
        """In a task, which gives its thread up meanwhile. `suspect` is the output that it could not read."""
        with worker_client() as client:
            replies = Queue(client=client)
            client.log_event(self.topic, [self.result, index, suspect, replies.name])
            try:
                while (reply := replies.get(timeout=_SILENT_SECONDS)) is None:
                    pass
            except TimeoutError:
                raise ClusterError(_GONE) from None
            finally:
                replies.close()
        found: OutputRef | Error = pickle.loads(reply)
        if isinstance(found, Error):
            raise found
        return found


class RecoveryService:
    """The driver's side, for all results of one client."""

    def __init__(self, client: Client) -> None:
        self._client, self._topic = client, f"sqlmr-recovery-{uuid.uuid4().hex}"
        self._results: weakref.WeakValueDictionary[str, Partitions] = weakref.WeakValueDictionary()
        client.subscribe_topic(self._topic, self._on_request)

    def ticket(self, partitions: Partitions) -> RecoveryTicket:
        self._results[result := uuid.uuid4().hex] = partitions
        return RecoveryTicket(self._topic, result, partitions)

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the client has closed, or lost its scheduler
            self._client.unsubscribe_topic(self._topic)

    def _on_request(self, event: tuple[float, Any]) -> None:
        """It is called in the client's event loop, which must not wait."""
        threading.Thread(target=self._answer, args=event[1], daemon=True, name="sqlmr-recovery").start()

    def _answer(self, result: str, index: int, suspect: str, queue: str) -> None:
        with contextlib.suppress(Exception), ThreadPoolExecutor(1) as pool:  # the task notices a silence
            replies, found = Queue(queue, self._client), pool.submit(self._recovered, result, index, suspect)
            while not wait([found], _HEARTBEAT_SECONDS).done:
                replies.put(None)
            replies.put(pickle.dumps(found.result()))
            replies.close()

    def _recovered(self, result: str, index: int, suspect: str) -> OutputRef | Error:
        if (partitions := self._results.get(result)) is None:
            return ClusterError(_GONE)
        try:
            return partitions.current(index, suspect, lambda: False).output
        except Exception as error:
            return as_reported(error)
