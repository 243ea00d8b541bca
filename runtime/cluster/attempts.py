"""Attempts on Dask: each is a future, and a coroutine in the client's event loop that waits for it."""

import asyncio
import concurrent.futures
import contextlib
from collections.abc import Callable, Coroutine
from typing import Any

from distributed import Future

from sqlmr.errors import Error
from sqlmr.runtime.cluster.calls import InProcessCall
from sqlmr.runtime.cluster.hosting import Receipt
from sqlmr.runtime.scheduler.executor import Report

# Says what an error of Dask's means to the user.
Translate = Callable[[BaseException], Error]

# A future that is released while its outcome is being fetched is kept for so long, or Dask would log a failure.
_GRACE_SECONDS = 1.0


class RemoteAttempt:
    def __init__(self, future: Future[Any], report: Report, translate: Translate) -> None:
        self._future, self._report, self._translate = future, report, translate
        self.key = str(future.key)
        self._fetching: asyncio.Task[None] | None = None
        self.report_again()

    @property
    def has_result(self) -> bool:
        return bool(self._future.status == "finished")

    def report_again(self) -> None:
        self._waiting = _in_client_loop(self._future, self._wait())

    def release(self) -> None:
        _in_client_loop(self._future, self._release())

    async def _wait(self) -> None:
        await self._future.exception()
        # A task of its own, which is never cancelled: the client shares one request among all that are due.
        self._fetching = asyncio.create_task(self._fetch())

    async def _fetch(self) -> None:
        try:
            value = await self._future.client.gather(self._future, asynchronous=True)
        except Exception as error:
            value = self._translate(error)
        self._fetching = None
        self._report(self.key, value.status if isinstance(value, Receipt) else value)

    async def _release(self) -> None:
        self._waiting.cancel()
        if self._fetching:
            await asyncio.wait([self._fetching], timeout=_GRACE_SECONDS)
        self._future.release()


class InProcessAttempt:
    """Its task reports by itself. The future is held until Dask has seen it end, so that dashboards show it."""

    has_result = False

    def __init__(self, future: Future[Any], call: InProcessCall, report: Report, translate: Translate) -> None:
        self._future, self._call = future, call
        self.key = str(future.key)
        self._waiting = _in_client_loop(future, self._wait(report, translate))

    def report_again(self) -> None:
        raise AssertionError("an output in this process is never lost")

    def release(self) -> None:
        self._call.work = None
        if not self._call.has_reported:
            with contextlib.suppress(RuntimeError):  # the client's event loop has closed
                self._waiting.cancel()
            self._future.release()

    async def _wait(self, report: Report, translate: Translate) -> None:
        if error := await self._future.exception():
            report(self.key, translate(error))
        elif self._future.cancelled() and self._call.work:  # as when the user has cancelled a dependency
            report(self.key, translate(concurrent.futures.CancelledError("its futures were cancelled")))
        self._future.release()


def _in_client_loop(future: Future[Any], coroutine: Coroutine[Any, Any, None]) -> concurrent.futures.Future[None]:
    """Once the client has closed there is nothing left to wait for or release, and the coroutine is dropped."""
    if future.client.status != "closed":
        with contextlib.suppress(RuntimeError):
            return asyncio.run_coroutine_threadsafe(coroutine, future.client.loop.asyncio_loop)
    coroutine.close()
    return concurrent.futures.Future()
