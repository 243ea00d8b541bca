"""What a running task may ask of whoever runs it."""

import ssl
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from sqlmr.errors import Interrupted
from sqlmr.runtime.shuffle.blocks import Buckets
from sqlmr.runtime.shuffle.outputs import Location


@dataclass(frozen=True)
class TaskContext:
    """With no `scratch` folder, the system's own is used. `tls` is for fetching blocks from other workers.

    `publish` takes an output's id, its blocks and its stage, and keeps them for other workers to fetch. Without it,
    the task runs in the driver's process, and hands its output over as it is. `dependencies` has the values that the
    cluster computed for it beforehand, by their keys.
    """

    is_cancelled: Callable[[], bool]
    scratch: str | None = None
    tls: ssl.SSLContext | None = None
    publish: Callable[[str, Buckets, str], Location] | None = None
    dependencies: Mapping[Any, Any] = field(default_factory=dict)

    def check_cancelled(self) -> None:
        if self.is_cancelled():
            raise Interrupted


# That of the task which this thread is running. Outside a task, nothing cancels the work.
TASK_CONTEXT = ContextVar("task_context", default=TaskContext(lambda: False))  # noqa: B039
