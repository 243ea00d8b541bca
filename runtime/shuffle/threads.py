"""Keeps a worker's cores busy with steps that each use them only in part."""

import collections
import contextvars
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import polars as pl

_T = TypeVar("_T")

_MOST_THREADS = 8


def overlapped(calls: Iterable[Callable[[], _T]]) -> Iterator[_T]:
    """Their results, in order. Only a few calls are taken ahead of the one whose result is due."""
    threads = min(pl.thread_pool_size(), _MOST_THREADS)
    if threads == 1:
        yield from (call() for call in calls)
        return
    running: collections.deque[Future[_T]] = collections.deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for call in calls:
            running.append(pool.submit(contextvars.copy_context().run, call))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        # An abandoned iterator may be closed on one of the pool's own threads, which cannot wait for itself.
        pool.shutdown(wait=not isinstance(sys.exception(), GeneratorExit), cancel_futures=True)
