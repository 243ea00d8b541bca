"""Jobs as Dask tasks."""

import itertools
import weakref
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from dask.sizeof import sizeof
from dask.task_spec import Task, TaskRef
from distributed import get_worker

from sqlmr.runtime.dashboard.board import EFFORT
from sqlmr.runtime.dashboard.spans import sweep_regularly
from sqlmr.runtime.dashboard.tally import effort_of
from sqlmr.runtime.execution.outputs import Output
from sqlmr.runtime.scheduler.jobs import SURROUNDINGS, Job, Key, Surroundings
from sqlmr.runtime.shuffle import p2p


@sizeof.register(Output)  # type: ignore[untyped-decorator]
def _output_size(output: Output) -> int:
    """Spilled shards count too, so that Dask sends a task to its rows and not the rows to a task."""
    return sum(shard.size for bucket in output.buckets for shard in bucket)


def as_task(job: Job, known: Mapping[Key, Any], *, in_process: bool) -> Task:
    call = (_CallInProcess if in_process else _Call)(job)
    references = [known.get(key) or TaskRef(key) for key in job.dependencies]
    return p2p.barrier_task(job, call, references) if job.barrier_of else Task(job.key, call, *references)


class _Call:
    """A function with its first arguments, which Dask would otherwise search for keys."""

    def __init__(self, job: Job) -> None:
        self._key, self._function, self._arguments = job.key, job.function, job.arguments
        self.step = job.step  # the scheduler's board reads it

    def __dask_tokenize__(self) -> Key:
        return self._key

    def __call__(self, *dependencies: Any) -> Any:
        worker = get_worker()
        sweep_regularly(worker)
        state = worker.state.tasks.get(self._key)
        SURROUNDINGS.set(Surroundings(lambda: state is None or state.state == "cancelled", worker.local_directory))
        result = self._function(*self._arguments, *dependencies)
        if self.step and state:
            state.metadata[EFFORT] = effort_of(result)
        return result


class _CallInProcess(_Call):
    """Dask pickles a graph even for a worker in this process. This pickles to a number, so no frame is copied."""

    _living: ClassVar["weakref.WeakValueDictionary[int, _CallInProcess]"] = weakref.WeakValueDictionary()
    _numbers = itertools.count()

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[int]]:
        self._living[number := next(self._numbers)] = self
        return _find_call, (number,)


def _find_call(number: int) -> _Call | None:
    """None only if the query has been given up."""
    return _CallInProcess._living.get(number)
