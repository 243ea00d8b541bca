"""Checks that a cluster can run our tasks. Hashes agree only within one version of Polars, and plans of sqlmr."""

from distributed import Client

from sqlmr.errors import ClusterError


def check_versions(client: Client, workers: list[str]) -> None:
    """The scheduler needs the packages too, to read the graph."""

    def versions() -> dict[str, str | None]:  # a local function, so that it travels whole
        from importlib import import_module

        found: dict[str, str | None] = {}
        for name in ("sqlmr", "polars"):
            try:
                found[name] = import_module(name).__version__
            except ImportError:
                found[name] = None
        return found

    theirs = {
        f"worker at {address}": found
        for address, found in client.run(versions, workers=workers, on_error="ignore").items()
    }
    for who, found in {"scheduler": client.run_on_scheduler(versions), **theirs}.items():
        for name, version in versions().items():
            if found[name] != version:
                has = f"has {name} {found[name]}" if found[name] else f"does not have {name}"
                raise ClusterError(f"The {who} {has}. Install {name} {version} on the scheduler and every worker.")
