"""Turns what goes wrong inside Polars into sqlmr's errors."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from sqlmr.errors import ClusterError, Error, InternalError, SourceError

_FULL_DISK = (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def translating_errors() -> Iterator[None]:
    try:
        with translating_panics():
            yield
    except Error as error:
        raise type(error)(_cause(error)) from None
    except MemoryError:
        raise ClusterError("A task ran out of memory. Lower the memory limit to what the machine can spare.") from None
    except (OSError, pl.exceptions.PolarsError) as error:
        if _number_of(error) in (*_FULL_DISK, errno.EFBIG):
            path = getattr(error, "filename", None) or "a file"
            raise SourceError(f"Cannot write {path}: {cause_of(error)}.") from None
        if isinstance(error, OSError):
            raise SourceError(_cause(error)) from None
        if (cause := _cause(error)).startswith("parquet: "):
            raise SourceError(f"Cannot decode a Parquet file: {cause.removeprefix('parquet: ')}") from None
        raise InternalError(f"A task failed: {cause}") from error


@contextmanager
def translating_panics() -> Iterator[None]:
    """A Rust panic is no `Exception`, and each library has a class of its own for it."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        raise InternalError(
            f"A library panicked, perhaps at a damaged file or a value outside its range: {_cause(error)}"
        ) from error


def check_row_count(written: int, expected: int) -> None:
    """The last defence against lost rows, before something is published."""
    if written != expected:
        raise InternalError(f"{written:,} rows came out where {expected:,} went in, so nothing was changed.")


def cause_of(error: Exception) -> str:
    """Why a call to the system failed, in a few words."""
    number = _number_of(error)
    cause = os.strerror(number) if number else _cause(error)
    return f"the disk is full ({cause})" if number in _FULL_DISK else cause


def _number_of(error: Exception) -> int | None:
    """The system's error number, which Rust gives only in its message."""
    found = re.search(r"\(os error (\d+)\)", str(error))
    return getattr(error, "errno", None) or (int(found[1]) if found else None)


def _cause(error: BaseException) -> str:
    """Polars adds its own expression to the errors that kernels raise, which means nothing to the user."""
    return re.split(r"\n\n(?:This error occurred|Resolved plan)", str(error))[0].strip()
