"""Makes a task's error fit to be kept or sent: it must hold no blocks, and it must survive pickling."""

import traceback

from sqlmr.errors import Error, InternalError


def clear_frames(error: BaseException) -> None:
    """Drop the variables that an error's traceback refers to. They would keep a full scratch disk full."""
    cause: BaseException | None = error
    while cause:
        traceback.clear_frames(cause.__traceback__)
        cause = cause.__cause__ or cause.__context__


def as_reported(error: BaseException) -> Error:
    """A new error with the same message. One that sqlmr cannot explain has the worker's traceback as a note."""
    reported = type(error)(str(error)) if isinstance(error, Error) else InternalError(f"A task failed: {error!r}")
    if isinstance(reported, InternalError):
        reported.add_note("".join(traceback.format_exception(error)))
    clear_frames(error)
    return reported
