"""Errors that another engine raises where we do not, and NULLs that it gives where we raise one."""

from collections.abc import Callable, Sequence

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.scalars import FALSE, TRUE, Call, Effect, Lambda, Literal, Scalar, text
from sqlmr.compiler.dialects.formulas import folded
from sqlmr.compiler.functions.lambdas import let


def checked(value: Scalar, bad: Scalar, message: str, *culprits: Scalar) -> Scalar:
    """The value, or an error if any row is bad. The message has a {} for each culprit."""
    bad = folded(bad)
    if bad == FALSE or (isinstance(bad, Literal) and bad.value is None):
        return value
    return Call("checked", (bad, value, text(message), *culprits), value.type, Effect.FAILS)


def required(value: Scalar, source: Scalar, message: str) -> Scalar:
    """A value that is NULL where its source could not be converted, with an error in place of those NULLs."""
    return checked(value, logic.all_of([logic.is_null(value), logic.is_not_null(source)]), message, source)


def tried(arguments: Sequence[Scalar], build: Callable[..., Scalar]) -> Scalar:
    """NULL in the rows where a function fails. An error in one of its arguments is still an error."""

    def attempt(*values: Scalar) -> Scalar:
        value = build(*values)
        return Call("try", (TRUE, Lambda((), value, value.type)), value.type) if value.effect else value

    if not (failing := list(dict.fromkeys(value for value in arguments if value.effect))):
        return attempt(*arguments)
    return let(
        failing, lambda *columns: attempt(*[dict(zip(failing, columns, strict=True)).get(a, a) for a in arguments])
    )
