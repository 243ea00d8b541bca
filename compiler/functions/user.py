"""Functions written in Python. To the compiler their code is only a name and some bytes."""

from dataclasses import dataclass, field

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import TRUE, AggregateCall, Call, Effect, Scalar
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.casts import cast, implicit_cost
from sqlmr.errors import BindError


@dataclass(frozen=True)
class UserFunction:
    """`kind` is scalar, aggregate or table. A table function gives a list of structs.

    `code` is pickled: one function, or an aggregate's three. With None for `parameters`, it takes any arguments.
    """

    name: str
    kind: str
    code: bytes = field(repr=False)
    parameters: tuple[Type, ...] | None
    result: Type
    by_batch: bool = False
    sees_nulls: bool = False
    is_volatile: bool = False

    def call(self, *arguments: Scalar) -> Scalar:
        wanted = self.parameters if self.parameters is not None else [argument.type for argument in arguments]
        if len(arguments) != len(wanted) or None in map(_cost, arguments, wanted):
            given, taken = (", ".join(map(str, kinds)) for kinds in ([each.type for each in arguments], wanted))
            raise BindError(f"{self.name} does not take ({given}). It takes ({taken}).")
        args = tuple(map(cast, arguments, wanted))
        if self.kind == "aggregate":
            if not args:
                raise BindError(f"{self.name} needs an argument.")
            args = (UserAggregate("user_map", args, t.BLOB, function=self),)
        # The first argument is NULL in the rows that a CASE or an AND keeps the call from.
        return UserCall("user", (TRUE, *args), self.result, Effect.PINNED if self.is_volatile else Effect.FAILS, self)


def _cost(argument: Scalar, to: Type) -> int | None:
    return (
        0 if argument.type.is_exact and to.is_exact and to.scale >= argument.type.scale else implicit_cost(argument, to)
    )


@dataclass(frozen=True, eq=False)
class UserCall(Call):
    function: UserFunction | None = None


@dataclass(frozen=True, eq=False)
class UserAggregate(AggregateCall):
    """`user_map` gives a group's pickled state from its values, and `user_combine` from its states."""

    function: UserFunction | None = None
