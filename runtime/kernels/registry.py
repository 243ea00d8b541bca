"""The table of scalar kernels, and the means by which a kernel raises an error."""

import functools
import importlib
import operator
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from sqlmr.compiler.algebra.scalars import Call, Literal
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.calendars import spell
from sqlmr.runtime.kernels.dtypes import dtype_of

Build = Callable[..., pl.Expr]
_LONGEST_SHOWN = 80
_KEPT_BYTES = 16 << 20


@dataclass(frozen=True)
class Kernel:
    """`build` takes the call and an expression for each argument.

    An `inline` kernel uses each argument once. The others get columns, so they may use one many times.
    The arguments from position `fixed_from` on are given to `build` as constants. If they are columns, it runs once
    for each distinct combination, which suits only options that have few values.
    """

    build: Build
    inline: bool = False
    fixed_from: int | None = None


KERNELS: dict[str, Kernel] = {}


def kernel_named(name: str) -> Kernel:
    """The kernels that only other dialects use are imported when the first is asked for."""
    if name not in KERNELS:
        for package in ("java", "postgres"):
            importlib.import_module(f"{__package__}.{package}")
    return KERNELS[name]


def _add(name: str, new: Kernel) -> None:
    assert name not in KERNELS, f"There are two kernels for {name}."
    KERNELS[name] = new


def kernel(*names: str, inline: bool = False, fixed_from: int | None = None) -> Callable[[Build], Build]:
    def register(build: Build) -> Build:
        for name in names:
            _add(name, Kernel(build, inline, fixed_from))
        return build

    return register


def direct(builders: dict[str, Build]) -> None:
    """Kernels that are one Polars operation on their arguments, and a cast to the call's type."""
    for name, build in builders.items():
        _add(name, Kernel(_typed(build), inline=True))


def _typed(build: Build) -> Build:
    return lambda call, *args: build(*args).cast(dtype_of(call.type))


def constant_at(call: Call, position: int) -> Any:
    """An argument's value if it is a constant; else None."""
    argument = call.args[position] if position < len(call.args) else None
    return argument.value if isinstance(argument, Literal) else None


@functools.cache
def _keep_freed_memory() -> None:
    """glibc gives the system back what exceeds twice the largest block freed so far. Unless that was much larger
    than a batch's arrays, each batch faults its pages in again, which takes as long as computing.
    """
    np.empty(_KEPT_BYTES // 2, np.uint8)


def in_batches(inputs: Sequence[pl.Expr], result: Type, function: Callable[..., pl.Series]) -> pl.Expr:
    """Call a function with a series for each input, a batch of rows at a time."""
    _keep_freed_memory()
    if len(inputs) == 1:
        return inputs[0].map_batches(function, dtype_of(result), is_elementwise=True)
    packed = pl.struct([value.alias(str(place)) for place, value in enumerate(inputs)])
    return packed.map_batches(lambda rows: function(*rows.struct.unnest()), dtype_of(result), is_elementwise=True)


def patched(result: pl.Series, rows: pl.Series, compute: Callable[..., pl.Series], *inputs: pl.Series) -> pl.Series:
    """A fast path's result, with a slower computation's in the rows of a mask. That one sees only those rows."""
    if not rows.any():
        return result
    places = rows.arg_true()
    patch = compute(*[values.gather(places) for values in inputs])
    sources = np.arange(len(result))
    sources[places.to_numpy()] = np.arange(len(result), len(result) + len(patch))
    return pl.concat([result, patch], rechunk=True).gather(sources)


def with_nulls_of(result: pl.Series, *inputs: pl.Series) -> pl.Series:
    """The result, with NULL in each row where an input has one."""
    known = [values.is_not_null() for values in inputs if values.has_nulls()]
    if not known:
        return result
    is_known = functools.reduce(operator.and_, known)
    if result.dtype.is_nested() and (is_known | result.is_null()).all():  # to mask lists, Polars copies all their items
        return result
    return result.zip_with(is_known, result.clear(1))


def look_up(values: pl.Series, index: pl.Expr, result: Type) -> pl.Expr:
    """The value at each row's index, which is in range or NULL."""
    return in_batches([index], result, values.gather)


@dataclass
class Failures:
    """Takes the masks of bad rows from checks that see all `rows` rows at once, which then raise no error."""

    rows: int
    masks: list[pl.Series] = field(default_factory=list)

    def takes(self, bad: pl.Series) -> bool:
        if len(bad) == self.rows:
            self.masks.append(bad.fill_null(False))
        return len(bad) == self.rows


# TRY sets it while it builds its expression.
COLLECTED_FAILURES: ContextVar[Failures | None] = ContextVar("collected_failures", default=None)


def fail_where(bad: pl.Expr, value: pl.Expr, result: Type, message: str, *culprits: pl.Expr) -> pl.Expr:
    """The value, or an error if any row is bad. The message has a {} for each culprit."""
    failures = COLLECTED_FAILURES.get()

    def check(bad: pl.Series, value: pl.Series, *culprits: pl.Series) -> pl.Series:
        if bad.any():
            if failures and failures.takes(bad):
                return pl.select(pl.when(bad.ne_missing(True)).then(value)).to_series()
            row = bad.arg_true()[0]
            raise DataError(message.format(*[_shown_at(culprit, row) for culprit in culprits]))
        return value

    return in_batches([bad, value, *culprits], result, check)


def _shown_at(values: pl.Series, row: int) -> str:
    return str(spell(values.slice(row, 1))[0]) if values.dtype in (pl.Date, pl.Datetime) else shown(values[row])


def shown(value: object) -> str:
    spelling = repr(value) if isinstance(value, str | bytes) else str(value)
    return spelling if len(spelling) <= _LONGEST_SHOWN else spelling[:_LONGEST_SHOWN] + "..."


def now(frame: pl.DataFrame | pl.Series, value: pl.Expr) -> pl.Series:
    """Evaluate at once. A series is called `x`."""
    return (frame.to_frame("x") if isinstance(frame, pl.Series) else frame).select(value).to_series()
