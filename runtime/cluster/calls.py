"""Tasks as Dask runs them.

A task never raises into Dask: it returns its error. So Dask neither retries it nor shows it, with whatever data its
message quotes, on its own pages.
"""

import asyncio
import itertools
import pickle
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import cloudpickle
from dask.typing import Key
from distributed import get_worker

from sqlmr.compiler.pipeline import deep_recursion
from sqlmr.runtime.cluster.hosting import Receipt, host_of
from sqlmr.runtime.cluster.versions import VERSIONS, check_worker_versions
from sqlmr.runtime.execution.context import TASK_CONTEXT, TaskContext
from sqlmr.runtime.execution.errors import as_reported, clear_frames
from sqlmr.runtime.execution.status import TaskStatus
from sqlmr.runtime.scheduler.executor import Outcome, Report, Task
from sqlmr.runtime.shuffle.transfer import FetchFailed


class Pickled:
    """A value that Dask passes on as it is. Otherwise it would search it for keys, and unpickle it on the scheduler."""

    def __init__(self, value: Any, dumps: Callable[[Any], bytes] = cloudpickle.dumps) -> None:
        self.data = dumps(value)

    def load(self) -> Any:
        return pickle.loads(self.data)

    def __sizeof__(self) -> int:
        return len(self.data)


class RemoteCall:
    """A task for a worker in another process, without what it shares with its stage's other tasks."""

    def __init__(self, key: str, task: Task, dumps: Callable[[Any], bytes] = cloudpickle.dumps) -> None:
        self.key, self.own, self.versions = key, Pickled((task.function, task.arguments), dumps), VERSIONS
        self.dependency_keys = dependency_keys(task)


def dependency_keys(task: Task) -> list[Key]:
    """In the order in which Dask passes their values."""
    return [key for each in task.dependencies for key in each.keys]


def run_remote(call: RemoteCall, shared: Pickled, *values: Any) -> Receipt | Outcome:
    def run() -> TaskStatus:
        check_worker_versions(call.versions, worker.address)
        function, arguments = call.own.load()
        status: TaskStatus = function(shared.load(), *arguments)
        return status

    host = host_of(worker := get_worker())
    dependencies = dict(zip(call.dependency_keys, values, strict=True))
    outcome = _outcome_of(run, replace(host.context(call.key), dependencies=dependencies))
    host.start_sweeping()
    return Receipt(call.key, outcome) if isinstance(outcome, TaskStatus) and outcome.output.location else outcome


async def run_beside_tasks(call: Pickled) -> Any:
    """A call's value or its error. It has a thread of its own, so that the worker's heartbeats go on."""
    try:
        return await asyncio.to_thread(call.load())
    except Exception as error:
        return as_reported(error)


def share(value: Pickled) -> Pickled:
    """As a task of its own, a large shared value goes to each worker only once."""
    return value


class InProcessCall:
    """A task for the worker in this process, which reports straight to the driver.

    Dask pickles a graph even then. This pickles to a number, so no frame is copied.
    """

    _living: ClassVar["weakref.WeakValueDictionary[int, InProcessCall]"] = weakref.WeakValueDictionary()
    _numbers = itertools.count()

    def __init__(self, key: str, task: Task, report: Report) -> None:
        self.key, self.has_reported = key, False
        self.work: tuple[Task, Report] | None = task, report

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[int]]:
        self._living[number := next(self._numbers)] = self
        return _find_call, (number,)


def _find_call(number: int) -> InProcessCall | None:
    """None only if the query has been given up."""
    return InProcessCall._living.get(number)


def run_in_process(call: InProcessCall | None, *values: Any) -> None:
    """Releasing an attempt takes its `work` away, which cancels it sooner than Dask's message would."""
    if call is None or (work := call.work) is None:
        return
    task, report = work
    dependencies = dict(zip(dependency_keys(task), values, strict=True))
    context = TaskContext(lambda: call.work is None, get_worker().local_directory, dependencies=dependencies)
    outcome = _outcome_of(lambda: task.function(task.shared, *task.arguments), context)
    if call.work is not None:
        call.has_reported = True
        report(call.key, outcome)


def _outcome_of(run: Callable[[], TaskStatus], context: TaskContext) -> Outcome:
    token = TASK_CONTEXT.set(context)
    try:
        with deep_recursion():
            return run()
    except FetchFailed as failure:
        clear_frames(failure)
        return FetchFailed(*failure.args)
    except BaseException as error:  # a panic in Polars is no Exception
        return as_reported(error)
    finally:
        TASK_CONTEXT.reset(token)
