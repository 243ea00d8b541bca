"""Turns what goes wrong inside Polars into sqlmr's errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from sqlmr.errors import ClusterError, Error, InternalError, SourceError


@contextmanager
def translating_errors() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise type(error)(_cause(error)) from None
    except OSError as error:
        raise SourceError(_cause(error)) from None
    except MemoryError:
        raise ClusterError("A task ran out of memory. Lower the memory limit to what the machine can spare.") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        if (cause := _cause(error)).startswith("parquet: "):
            raise SourceError(f"Cannot decode a Parquet file: {cause.removeprefix('parquet: ')}") from None
        raise InternalError(f"A task failed: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    """Polars adds its own expression to the errors that kernels raise, which means nothing to the user."""
    return re.split(r"\n\n(?:This error occurred|Resolved plan)", str(error))[0].strip()
