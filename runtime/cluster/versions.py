"""Checks that a cluster can run our tasks. Hashes agree only within one version of Polars, and plans of sqlmr."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from sqlmr.errors import ClusterError

Versions = Mapping[str, str | None]

VERSIONS: Versions = {name: import_module(name).__version__ for name in ("sqlmr", "polars")}


def greeting() -> Callable[..., Versions]:
    """A function for the scheduler or a worker to run. It is a local one, so that it travels whole.

    It gives the versions there. A worker with the right ones also names its host, and gets ready to take over the
    blocks of one that retires.
    """
    wanted = dict(VERSIONS)

    def greet(dask_worker: Any = None) -> Versions:
        found: dict[str, str | None] = {}
        for name in wanted:
            try:
                found[name] = import_module(name).__version__
            except ImportError:
                found[name] = None
        if found == wanted and isinstance(dask_worker, import_module("distributed").Worker):  # a scheduler comes so too
            import_module("sqlmr.runtime.cluster.hosting").host_of(dask_worker)
            found["host"] = import_module("sqlmr.runtime.sources.files").HOST
        return found

    return greet


def check_versions(who: str, found: Versions, wanted: Versions = VERSIONS) -> None:
    for name, version in wanted.items():
        if found[name] != version:
            has = f"has {name} {found[name]}" if found[name] else f"does not have {name}"
            raise ClusterError(f"The {who} {has}. Install {name} {version} on the scheduler and every worker.")


def check_worker_versions(wanted: Versions, address: str) -> None:
    """In each task, since a worker may join and get one before the client has seen it."""
    check_versions(f"worker at {address}", VERSIONS, wanted)
