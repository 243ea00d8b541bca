"""Dask clients other than the executor's own."""

import contextlib

from distributed import Client


def is_same_cluster(one: Client, other: Client) -> bool:
    """Two addresses may name one scheduler."""
    return one is other or one.scheduler_info()["id"] == other.scheduler_info()["id"]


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
