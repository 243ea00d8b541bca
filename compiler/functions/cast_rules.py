"""The table of casts that a type's own module adds to those between numbers, texts and times.

The kernel of each is registered under the same two kinds, with `runtime/kernels/forms.py:cast_kernel`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from sqlmr.compiler.algebra.types import Kind, Type

# A source kind and a target kind. None stands for every kind.
KindPair = tuple[Kind | None, Kind | None]
Test = Callable[[Type, Type], bool]
_Entry = TypeVar("_Entry")


def always(source: Type, to: Type) -> bool:
    return True


def never(source: Type, to: Type) -> bool:
    return False


@dataclass(frozen=True)
class CastRule:
    """Each test takes the source type and the target type.

    With an `implicit_cost`, a function's argument is cast unasked; the overload with the lowest sum of costs wins.
    If the cast `widens`, a mix of both types, as in a comparison, a CASE or a UNION, takes the target type.
    """

    exists: Test = always
    can_fail: Test = always
    implicit_cost: int | None = None
    widens: bool = False


CAST_RULES: dict[KindPair, CastRule] = {}


def entry_for(table: Mapping[KindPair, _Entry], source: Type, to: Type) -> _Entry | None:
    """The entry for both kinds; else the one for every cast to the target; else for every cast from the source."""
    pairs: tuple[KindPair, ...] = (source.kind, to.kind), (None, to.kind), (source.kind, None)
    return next((table[pair] for pair in pairs if pair in table), None)


def rule_for(source: Type, to: Type) -> CastRule | None:
    return entry_for(CAST_RULES, source, to)
