"""Dask clients other than the executor's own."""

import contextlib
import time
from collections.abc import Sequence
from typing import Any

from dask.typing import Key
from distributed import Client

_ARRIVAL_SECONDS = 30
_POLL_SECONDS = 0.02


def is_same_cluster(one: Client, other: Client) -> bool:
    """Two addresses may name one scheduler."""
    return one is other or one.scheduler_info()["id"] == other.scheduler_info()["id"]


def wait_for_arrival(client: Client, keys: Sequence[Key]) -> None:
    """Until the scheduler has heard of some keys. Another client's `persist` returns before it has sent them."""
    deadline = time.monotonic() + _ARRIVAL_SECONDS
    while keys and not client.run_on_scheduler(_knows, keys) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def _knows(keys: Sequence[Key], dask_scheduler: Any) -> bool:
    return all(key in dask_scheduler.tasks for key in keys)


def default_client_for(client: Client, owned: contextlib.ExitStack) -> Client:
    """Dask's default client, which is made to be on the same cluster. Only a new client can become the default."""
    with contextlib.suppress(ValueError):  # there is no default
        current: Client = Client.current()
        if current.status == "running" and is_same_cluster(current, client):
            return current
    assert client.scheduler
    default = Client(client.scheduler.address, security=client.security)
    owned.enter_context(contextlib.suppress(RuntimeError, OSError))  # closing fails if the scheduler is being lost
    owned.callback(default.close)
    return default
