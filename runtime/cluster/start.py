"""Starts or reaches the cluster of a deployment. What is started here listens on loopback only."""

import logging
import re
from contextlib import ExitStack, suppress
from typing import Any

import dask
import polars as pl
from distributed import Client, LocalCluster, Security
from distributed.scheduler import DEFAULT_EXTENSIONS

from sqlmr.errors import ClusterError
from sqlmr.runtime.cluster.deployment import Deployment
from sqlmr.runtime.cluster.executor import DaskExecutor
from sqlmr.runtime.cluster.worker import CLUSTER_CONFIG, WorkerProcess

_ANY_LOCAL_PORT = "127.0.0.1:0"
_CONNECT_SECONDS = 10
_START_SECONDS = 120


def start(deployment: Deployment) -> DaskExecutor:
    with ExitStack() as owned:
        if deployment.is_remote:
            return DaskExecutor(_connect(deployment.scheduler, owned), deployment, owned.pop_all())
        with dask.config.set(CLUSTER_CONFIG):
            cluster = owned.enter_context(_with_processes() if deployment.workers else _embedded(deployment))
            client = Client(cluster, set_as_default=False)
        owned.callback(client.close)
        if deployment.workers:
            _add_workers(deployment, cluster, client, owned)
        return DaskExecutor(client, deployment, owned.pop_all())


def _local_cluster(**options: Any) -> Any:
    """Without Dask's spans, which keep a record of every group of tasks for good. Its workers must do without too."""
    extensions = {name: extension for name, extension in DEFAULT_EXTENSIONS.items() if name != "spans"}
    return LocalCluster(
        dashboard_address=_ANY_LOCAL_PORT,
        scheduler_kwargs={"dashboard": False, "extensions": extensions},
        silence_logs=logging.CRITICAL,
        **options,
    )


def _embedded(deployment: Deployment) -> Any:
    return _local_cluster(
        processes=False,
        n_workers=1,
        threads_per_worker=1,
        memory_limit=deployment.resources.memory,
        worker_dashboard_address=_ANY_LOCAL_PORT,
        extensions={},
    )


def _with_processes() -> Any:
    """A scheduler's port runs the code of whoever connects, so it takes only holders of a throwaway key."""
    return _local_cluster(n_workers=0, host="127.0.0.1", protocol="tls://", security=Security.temporary())


def _add_workers(deployment: Deployment, cluster: Any, client: Client, owned: ExitStack) -> None:
    resources = deployment.resources
    threads = max(1, pl.thread_pool_size() // resources.workers)
    for _ in range(resources.workers):
        worker = WorkerProcess(cluster.scheduler_address, cluster.security, resources.memory, threads)
        owned.callback(worker.stop)
    try:
        client.wait_for_workers(resources.workers, timeout=_START_SECONDS)
    except TimeoutError:
        raise ClusterError(f"The worker processes did not start within {_START_SECONDS} seconds.") from None


def _connect(scheduler: Any, owned: ExitStack) -> Client:
    if isinstance(scheduler, Client):
        return scheduler
    try:
        client = Client(scheduler, set_as_default=False, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        message = f"Cannot reach a Dask scheduler at {scheduler}: {error}"
        raise ClusterError(re.sub(r"(?<=://)[^/\s]*@", "", message)) from None
    owned.enter_context(suppress(RuntimeError, OSError))  # closing fails if the scheduler is being lost just then
    owned.callback(client.close)
    return client
