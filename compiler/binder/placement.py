"""Parts of an expression that need an operator of their own, and where they may stand."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.scalars import AggregateCall, Scalar, WindowCall
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import BindError


@dataclass(frozen=True, eq=False)
class UnnestCall(Scalar):
    """One item of a list per row."""

    items: Scalar
    type: Type


@dataclass(frozen=True, eq=False)
class StructSpread(Scalar):
    """One select item per field of a struct, down to a `depth` of structs. Its name may be the field's whole path."""

    struct: Scalar
    type: Type
    depth: int
    keeps_paths: bool


@dataclass(frozen=True, eq=False)
class GroupingCall(Scalar):
    keys: tuple[Scalar, ...]
    type: Type


PLACED = {
    AggregateCall: "An aggregate",
    GroupingCall: "GROUPING",
    WindowCall: "A window function",
    UnnestCall: "unnest",
    StructSpread: "unnest of a struct",
}
AFTER_GROUPING = (AggregateCall, GroupingCall)


def forbid(value: Scalar, clause: str, *allowed: type) -> Scalar:
    for kind, what in PLACED.items():
        if kind in value.kinds and kind not in allowed:
            raise BindError(f"{what} cannot be used in {clause}.")
    return value


def keeping_placed(value: Scalar, parts: Iterable[Scalar]) -> Scalar:
    """Folding can drop a part that still decides how many rows there are, as in `count(*) + NULL`. It is put back."""
    for part in parts:
        if not (part.kinds - value.kinds).isdisjoint((AggregateCall, WindowCall, UnnestCall)):
            value = logic.case([(logic.is_null(part), value)], value)
    return value
