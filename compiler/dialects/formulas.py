"""Lets a dialect's table say what a function means in our own SQL, as in `sql("instr(a, b) > 0", a=..., b=...)`.

That takes a binder, which a table does not have. The one for the statement under way is kept here.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from sqlmr.compiler.algebra.scalars import Scalar


class FormulaBinder(Protocol):
    def bind(self, formula: str, values: Mapping[str, Scalar]) -> Scalar: ...

    def fold(self, value: Scalar) -> Scalar: ...


_BINDER: ContextVar[FormulaBinder] = ContextVar("formula binder")


@contextmanager
def bound_by(binder: FormulaBinder) -> Iterator[None]:
    token = _BINDER.set(binder)
    try:
        yield
    finally:
        _BINDER.reset(token)


def sql(formula: str, /, **values: Scalar) -> Scalar:
    """An expression in our own dialect, whose columns are the named values. It sees no macro and no setting."""
    return _BINDER.get().bind(formula, values)


def folded(value: Scalar) -> Scalar:
    """A literal, if the value is constant and does not fail."""
    return _BINDER.get().fold(value)
