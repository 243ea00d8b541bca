"""Defines functions and picks the overload for a call.

A signature lists parameter types. Besides SQL's own there are:

    ANY       any type, as it is          T, T[]    one type that all these arguments share, or a list of it
    NUMBER    any numeric type            LIST      any list; an array is cast to one
    INT       any integer type            MOMENT    TIMESTAMP or TIMESTAMPTZ
    EXACT     an integer or a DECIMAL     LAMBDA    a lambda
    MAP       any map                     ENUM      any enum
    DECIMAL   any DECIMAL                 STRUCT    any struct

A parameter marked `const` must be a constant, and one followed by `...` repeats.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Lambda, Literal, Scalar, double, integer, null
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.casts import cast, common_type, implicit_cost
from sqlmr.errors import BindError

Build = Callable[..., Scalar]

# What a family accepts as it is, and the type that other arguments may be cast to.
Family = tuple[Callable[[Type], bool], Type | None]
FAMILIES: dict[str, Family] = {
    "ANY": (lambda kind: True, None),
    "NUMBER": (lambda kind: kind.is_numeric, t.BIGINT),
    "INT": (lambda kind: kind.is_integer, t.BIGINT),
    "EXACT": (lambda kind: kind.is_exact, t.BIGINT),
    "LIST": (lambda kind: kind.is_list, t.list_of(t.NULL)),
    "MAP": (lambda kind: kind.is_map, t.map_of(t.NULL, t.NULL)),
    "ENUM": (lambda kind: kind.is_enum, None),
    "MOMENT": (lambda kind: kind.is_timestamp, t.TIMESTAMP),
    "LAMBDA": (lambda kind: True, None),
    "DECIMAL": (lambda kind: kind.is_decimal, None),
    "STRUCT": (lambda kind: kind.is_struct, None),
}


class Coercion(NamedTuple):
    """A dialect's rules for fitting arguments to parameters."""

    cost: Callable[[Scalar, Type], int | None] = implicit_cost
    common_type: Callable[[Sequence[Scalar]], Type | None] = common_type
    cast: Callable[[Scalar, Type], Scalar] = cast
    families: Mapping[str, Family] = FAMILIES


@dataclass(frozen=True)
class Overload:
    signature: str
    parameters: tuple[str, ...]
    build: Build

    def parameters_for(self, count: int) -> tuple[str, ...] | None:
        if self.signature.endswith("...") and count >= len(self.parameters):
            return self.parameters + self.parameters[-1:] * (count - len(self.parameters))
        return self.parameters if count == len(self.parameters) else None


@dataclass
class Function:
    """`kind` is scalar, aggregate or window; `section` places it in the manual.

    One that is written in SQL has a `definition` in place of overloads, and only the binder can call it.
    """

    names: tuple[str, ...]
    kind: str
    section: str
    overloads: list[Overload] = field(default_factory=list)
    definition: str = ""


FUNCTIONS: dict[str, Function] = {}


class Section:
    """Adds functions of one kind and topic to the table."""

    def __init__(self, title: str, kind: str = "scalar") -> None:
        self._title, self._kind = title, kind

    def define(self, names: str, signatures: str, build: Build) -> None:
        """Add overloads. Synonyms are separated by spaces, and signatures by `|`."""
        synonyms = tuple(names.split())
        function = FUNCTIONS.setdefault(synonyms[0], Function(synonyms, self._kind, self._title))
        FUNCTIONS.update(dict.fromkeys(synonyms, function))
        for signature in map(str.strip, signatures.split("|")):
            parameters = tuple(filter(None, signature.removesuffix("...").split(", ")))
            function.overloads.append(Overload(signature, parameters, build))

    def kernel(self, names: str, signatures: str, result: Type | None, *, fails: bool = False) -> None:
        """A function with a kernel of its first name. With no result type, it has its first argument's."""
        name, effect = names.split()[0], Effect.FAILS if fails else Effect.NONE
        self.define(names, signatures, lambda *args: Call(name, args, result or args[0].type, effect))

    def macro(self, names: str, definition: str) -> None:
        """A function in SQL, as it would follow the name in CREATE MACRO: `(a, b := 1) AS a + b`.

        The text is parsed at the first call.
        """
        synonyms = tuple(names.split())
        FUNCTIONS.update(dict.fromkeys(synonyms, Function(synonyms, self._kind, self._title, definition=definition)))

    def __call__(self, names: str, signatures: str) -> Callable[[Build], Build]:
        def register(build: Build) -> Build:
            self.define(names, signatures, build)
            return build

        return register


def call(name: str, *arguments: Scalar | int | float | str) -> Scalar:
    """Apply a function of the table. Python constants stand for literals."""
    return resolve(name, FUNCTIONS[name].overloads, [_lift(argument) for argument in arguments], Coercion())


def resolve(name: str, overloads: Sequence[Overload], args: Sequence[Scalar], rules: Coercion) -> Scalar:
    """Apply the overload whose casts cost least."""
    best: tuple[int, Overload, list[Type]] | None = None
    for overload in overloads:
        fit = _fit(overload, args, rules)
        if fit and (best is None or fit[0] < best[0]):
            best = fit[0], overload, fit[1]
            if fit[0] == 0:
                break
    if best is None:
        given = ", ".join("LAMBDA" if isinstance(arg, Lambda) else str(arg.type) for arg in args)
        taken = ", ".join(f"({overload.signature})" for overload in overloads)
        raise BindError(f"{name} does not take ({given}). It takes {taken}.")
    _, overload, wanted = best
    for number, (parameter, arg) in enumerate(zip(overload.parameters, args, strict=False), 1):
        if parameter.startswith("const ") and not isinstance(arg, Literal):
            raise BindError(f"Argument {number} of {name} must be a constant.")
    return overload.build(*[a if a.type == kind else rules.cast(a, kind) for a, kind in zip(args, wanted, strict=True)])


def _lift(value: Scalar | int | float | str) -> Scalar:
    if isinstance(value, Scalar):
        return value
    if isinstance(value, str):
        return Literal(value, t.VARCHAR, adaptable=True)
    return integer(value) if isinstance(value, int) else double(value)


def _fit(overload: Overload, args: Sequence[Scalar], rules: Coercion) -> tuple[int, list[Type]] | None:
    """The cost of the casts that an overload needs, and the types to cast to."""
    parameters = overload.parameters_for(len(args))
    if parameters is None:
        return None
    shared = _shared_type(parameters, args, rules)
    total, wanted = 0, []
    for parameter, arg in zip(parameters, args, strict=True):
        parameter = parameter.removeprefix("const ")
        if isinstance(arg, Lambda) != (parameter == "LAMBDA"):
            return None
        cost: int | None = 0
        kind: Type | None
        if parameter in ("T", "T[]"):
            kind = shared and (shared if parameter == "T" else t.list_of(shared))
        else:
            if parameter == "LIST" and arg.type.is_array:
                kind = arg.type.physical
            elif parameter == "NUMBER" and arg.type == t.UHUGEINT:
                kind = t.DOUBLE
            elif parameter in rules.families:
                accepts, fallback = rules.families[parameter]
                kind = arg.type if accepts(arg.type) else fallback
            else:
                named = t.BY_NAME[parameter.removesuffix("[]")]
                kind = t.list_of(named) if parameter.endswith("[]") else named
            cost = rules.cost(arg, kind) if kind else None
        if kind is None or cost is None:
            return None
        total += cost
        wanted.append(kind)
    return total, wanted


def _shared_type(parameters: Sequence[str], args: Sequence[Scalar], rules: Coercion) -> Type | None:
    values = []
    for parameter, arg in zip(parameters, args, strict=True):
        if parameter == "T":
            values.append(arg)
        elif parameter == "T[]" and arg.type != t.NULL:
            if not arg.type.is_sequence:
                return None
            values.append(null(arg.type.element))
    return rules.common_type(values) if values else t.NULL


def constant(value: Scalar, what: str) -> Literal:
    if not isinstance(value, Literal) or value.value is None:
        raise BindError(f"{what} must be a constant, and not NULL.")
    return value
