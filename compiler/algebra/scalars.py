"""Scalar expressions. They compare by value, and every cast in them is explicit."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from typing import Any, ClassVar, Self

from sqlmr.compiler.algebra import types
from sqlmr.compiler.algebra.nodes import Node, cached_property
from sqlmr.compiler.algebra.types import Type

_ids = itertools.count(1)


# The least and the greatest value.
Bounds = tuple[int, int]


class Effect(IntEnum):
    """What evaluating an expression can do besides giving a value; it limits where it may be moved."""

    NONE = 0
    FAILS = 1  # may raise an error, so a guard must protect it and no copy of it may be inferred
    PINNED = 2  # volatile, or an assertion about the rows at one place in the plan: never moved or copied


class Term(Node):
    """A scalar, or a piece of one such as a sort key.

    One term can be an operand many times over, as in nested BETWEENs, so a walk must remember its results.
    """

    _own_kinds: ClassVar[frozenset[object]]

    def __init_subclass__(cls) -> None:
        """A class counts as itself and as those that it refines, short of Scalar."""
        inherited = cls._own_kinds if cls.__base__ is not Term else frozenset()
        cls._own_kinds = inherited if cls.__name__ == "Scalar" else inherited | {cls}

    @cached_property
    def columns(self) -> frozenset[Column]:
        """The columns that it reads."""
        return frozenset().union(*[part.columns for part in self.terms()])

    @cached_property
    def effect(self) -> Effect:
        return max([part.effect for part in self.terms()], default=Effect.NONE)

    @cached_property
    def kinds(self) -> frozenset[object]:
        """The classes of all nodes in it, with the classes that they refine."""
        return self._own_kinds.union(*[part.kinds for part in self.terms()])

    def terms(self) -> list[Term]:
        return [part for part in self.parts() if isinstance(part, Term)]

    def walk(self) -> Iterator[Term]:
        """Itself and each different term in it."""
        pending: list[Term] = [self]
        seen = set()
        while pending:
            if (term := pending.pop()) not in seen:
                seen.add(term)
                yield term
                pending += reversed(term.terms())

    def map_terms(self, change: Callable[[Any], Any]) -> Self:
        return self.map_parts(lambda part: change(part) if isinstance(part, Term) else part)

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        return tuple([getattr(self, name) for name in self.__match_args__])

    @cached_property
    def _hash(self) -> int:
        return hash(self._key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if not isinstance(other, type(self)) or self._hash != other._hash or self._key != other._key:
            return False
        # Tuples compare identical items without asking them. So once equal terms have the same key, they compare
        # at once, and an operand that two terms each hold many times over is gone through only the first time.
        vars(other)["_key"] = self._key
        return True


class Scalar(Term):
    type: Type

    @property
    def is_text(self) -> bool:
        """Whether it is VARCHAR, or lists of that."""
        kind = self.type
        while kind.is_list:
            kind = kind.element
        return kind == types.VARCHAR

    @cached_property
    def collation(self) -> str:
        """The collation that its text has from its operands; empty if none was given. Only the binder asks."""
        operands = [part for part in self.terms() if isinstance(part, Scalar)] if self.is_text else []
        return next((operand.collation for operand in operands if operand.collation), "")

    def substitute(self, values: Mapping[Column, Scalar]) -> Scalar:
        @cache
        def change(term: Any) -> Any:
            if isinstance(term, Column):
                return values.get(term, term)
            if isinstance(term, Term) and values.keys().isdisjoint(term.columns):
                return term
            return term.map_parts(change)

        result: Scalar = change(self)
        return result


@dataclass(frozen=True, eq=False)
class Column(Scalar):
    """Identified by its id. Its name, and that of its table, are only for people."""

    name: str
    type: Type
    table: str = ""
    id: int = field(default_factory=_ids.__next__)
    collation: str = ""

    @cached_property
    def columns(self) -> frozenset[Column]:
        return frozenset({self})

    @cached_property
    def effect(self) -> Effect:
        return Effect.NONE

    @cached_property
    def kinds(self) -> frozenset[object]:
        return self._own_kinds

    def parts(self) -> list[Node]:
        return []

    def terms(self) -> list[Term]:
        return []

    def map_parts(self, change: Callable[[Any], Any]) -> Self:
        return self

    def twin(self, table: str | None = None) -> Column:
        return Column(self.name, self.type, self.table if table is None else table, next(_ids), self.collation)

    def __hash__(self) -> int:
        return self.id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Column) and self.id == other.id


@dataclass(frozen=True, eq=False)
class Literal(Scalar):
    """Lists and structs are tuples. An `adaptable` string or integer takes the type that its context needs."""

    value: Any
    type: Type
    adaptable: bool = False

    def parts(self) -> list[Node]:
        return []

    def terms(self) -> list[Term]:
        return []

    def map_parts(self, change: Callable[[Any], Any]) -> Self:
        return self

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        # By spelling, so that NaN equals itself and -0.0 does not equal 0.0.
        return repr(self.value), self.type


@dataclass(frozen=True, eq=False)
class Call(Scalar):
    """A function or operator; `name` selects the kernel."""

    name: str
    args: tuple[Scalar, ...]
    type: Type
    own_effect: Effect = Effect.NONE

    @property
    def bounds(self) -> tuple[Bounds | None, ...]:
        """Those that are certain for each argument, in the units that hold it: days, microseconds or a last digit."""
        return (None,) * len(self.args)

    @cached_property
    def effect(self) -> Effect:
        return max([self.own_effect, *[arg.effect for arg in self.args]])

    def terms(self) -> list[Term]:
        return list(self.args)

    def map_terms(self, change: Callable[[Any], Any]) -> Self:
        args = tuple([change(arg) for arg in self.args])
        return self if all(map(operator.is_, args, self.args)) else self.but(args=args)


@dataclass(frozen=True, eq=False)
class BoundedCall(Call):
    """A call on rows for which some arguments have known bounds. Its kernel may skip the checks that those settle."""

    known: tuple[Bounds | None, ...] = ()

    @property
    def bounds(self) -> tuple[Bounds | None, ...]:
        return self.known


@dataclass(frozen=True, eq=False)
class Collated(Call):
    """Its argument, with a collation. It is not folded, since a literal has none."""

    rule: str = ""

    @cached_property
    def collation(self) -> str:
        return self.rule


@dataclass(frozen=True, eq=False)
class Lambda(Scalar):
    """One that uses no column of the row is opaque. The aggregates in it, if any, are over a list's items."""

    parameters: tuple[Column, ...]
    body: Scalar
    type: Type

    @cached_property
    def columns(self) -> frozenset[Column]:
        return self.body.columns - set(self.parameters)

    @cached_property
    def kinds(self) -> frozenset[object]:
        return self.body.kinds | {Lambda} if self.columns else frozenset({Lambda})

    def map_terms(self, change: Callable[[Any], Any]) -> Self:
        return super().map_terms(change) if self.columns else self


@dataclass(frozen=True, eq=False)
class SortKey(Term):
    value: Scalar
    descending: bool = False
    nulls_first: bool = False

    def reversed(self) -> SortKey:
        return SortKey(self.value, not self.descending, not self.nulls_first)


@dataclass(frozen=True, eq=False)
class AggregateCall(Scalar):
    """A primitive aggregate. It sees one row for each value of `distinct`, if that is not empty.

    A sum may be known to have values within some `bounds`, in units of their last digit, and some in each group.
    """

    name: str
    args: tuple[Scalar, ...]
    type: Type
    filter: Scalar | None = None
    order: tuple[SortKey, ...] = ()
    distinct: tuple[Scalar, ...] = ()
    bounds: tuple[int, int] | None = None
    has_values: bool = False


@dataclass(frozen=True, eq=False)
class ApproximateCall(AggregateCall):
    """A quantile that may be taken from a sketch."""

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        return ApproximateCall, *self.fields().values()


@dataclass(frozen=True, eq=False)
class Bound(Term):
    """One end of a frame. `side` is -1, 0 or 1 for preceding, current and following.

    With no `offset`, a side is unbounded. In a RANGE frame the offset is the ORDER BY value at that end.
    """

    side: int
    offset: Scalar | None = None

    @property
    def unbounded(self) -> bool:
        return self.side != 0 and self.offset is None


@dataclass(frozen=True, eq=False)
class Frame(Term):
    unit: str = "RANGE"
    start: Bound = field(default=Bound(-1))
    end: Bound = field(default=Bound(0))
    exclude: str | None = None

    @property
    def is_whole(self) -> bool:
        return self.start.unbounded and self.end.unbounded and not self.exclude

    @property
    def is_running(self) -> bool:
        return self.start.unbounded and self.end.side == 0 and not self.exclude


WHOLE_PARTITION = Frame("ROWS", Bound(-1), Bound(1))


@dataclass(frozen=True, eq=False)
class WindowCall(Scalar):
    """A ranking, navigation or aggregate primitive over a window."""

    name: str
    args: tuple[Scalar, ...]
    type: Type
    partition: tuple[Scalar, ...] = ()
    order: tuple[SortKey, ...] = ()
    frame: Frame = field(default=Frame())
    ignore_nulls: bool = False
    filter: Scalar | None = None
    argument_order: tuple[SortKey, ...] = ()
    distinct: tuple[Scalar, ...] = ()

    @property
    def aggregate(self) -> AggregateCall:
        return AggregateCall(self.name, self.args, self.type, self.filter, self.argument_order, self.distinct)

    @staticmethod
    def of(call: AggregateCall, **window: Any) -> WindowCall:
        modifiers = {"filter": call.filter, "argument_order": call.order, "distinct": call.distinct}
        return WindowCall(call.name, call.args, call.type, **{**modifiers, **window})


TRUE = Literal(True, types.BOOLEAN)
FALSE = Literal(False, types.BOOLEAN)


def null(of: Type = types.NULL) -> Literal:
    return Literal(None, of)


def bigint(value: int) -> Literal:
    return Literal(value, types.BIGINT)


def integer(value: int) -> Literal:
    """An integer as if written in the query."""
    fitting = (t for t in types.SIGNED_INTEGERS[2:] if abs(value) <= t.bounds[1])
    kind = next(fitting, None)
    return Literal(value, kind, adaptable=True) if kind else Literal(float(value), types.DOUBLE)


def text(value: str) -> Literal:
    return Literal(value, types.VARCHAR)


def double(value: float) -> Literal:
    return Literal(value, types.DOUBLE)
