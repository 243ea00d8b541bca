"""What a finished task reports to the driver."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from sqlmr.runtime.execution.taps import Recording
from sqlmr.runtime.shuffle.outputs import OutputRef

Counts = npt.NDArray[np.int64]


@dataclass(frozen=True)
class TaskMetrics:
    """`rows` and `bytes` have a number for each bucket. `spilled` is how many of those bytes went to disk."""

    seconds: float
    rows: Counts
    bytes: Counts
    spilled: int
    recording: Recording | None = None


@dataclass(frozen=True)
class TaskStatus:
    """A map status: where a task's output is, and its sizes. A task that is not a stage's has only a `value`."""

    output: OutputRef
    metrics: TaskMetrics | None = None
    value: Any = None
