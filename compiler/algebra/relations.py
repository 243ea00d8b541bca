"""Relational operators. They compare by identity, and the order of their columns means nothing."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from sqlmr.compiler.algebra.logic import MIRRORED, conjuncts
from sqlmr.compiler.algebra.nodes import Node, cached_property
from sqlmr.compiler.algebra.scalars import (
    TRUE,
    AggregateCall,
    Call,
    Column,
    Effect,
    Scalar,
    SortKey,
    Term,
    WindowCall,
)
from sqlmr.compiler.algebra.types import Type

if TYPE_CHECKING:
    from sqlmr.compiler.catalog import Destination, Table

Columns = tuple[Column, ...]


# The cached properties that an operator has whatever its inputs are. Finding them again would be a rule's main cost.
_OWN_PROPERTIES = ("terms", "subqueries", "reads", "places", "computed")


class Relation(Node):
    _input_fields: ClassVar[dict[str, bool]] = {}

    def __init_subclass__(cls) -> None:
        """Note the fields that are declared as relations, and for each whether it is the tuple of all inputs."""
        declared = {name: str(kind) for name, kind in inspect.get_annotations(cls).items()}
        own = {name: kind.startswith("tuple") for name, kind in declared.items() if "Relation" in kind}
        cls._input_fields = cls._input_fields | own

    @cached_property
    def inputs(self) -> tuple[Relation, ...]:
        found: tuple[Relation, ...] = ()
        for name in self._input_fields:
            held = getattr(self, name)
            found += held if isinstance(held, tuple) else (held,)
        return found

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """Its expressions, and the columns that it defines."""
        return tuple([part for part in self.parts() if isinstance(part, Term)])

    @cached_property
    def subqueries(self) -> tuple[Subquery, ...]:
        """Those in its own expressions."""
        terms = [term for term in self.terms if not isinstance(term, Column) and Subquery in term.kinds]
        return tuple([part for term in terms for part in term.walk() if isinstance(part, Subquery)])

    @cached_property
    def references(self) -> tuple[Reference, ...]:
        """The reads of shared plans, here, below and in subqueries."""
        found: tuple[Reference, ...] = (self,) if isinstance(self, Reference) else ()
        for subquery in self.subqueries:
            found += subquery.plan.references
        for source in self.inputs:
            found += source.references
        return found

    @property
    def defines(self) -> Columns:
        """The columns that come into being here."""
        return ()

    @cached_property
    def columns(self) -> Columns:
        return (*[column for source in self.inputs for column in source.columns], *self.defines)

    @cached_property
    def places(self) -> dict[Column, int]:
        """Where each column that it defines stands among those."""
        return {column: place for place, column in enumerate(self.defines)}

    @cached_property
    def column_set(self) -> frozenset[Column]:
        return frozenset(self.columns)

    @cached_property
    def reads(self) -> frozenset[Column]:
        """The columns that its own expressions use."""
        used: set[Column] = set()
        for term in self.terms:
            used.update((term,) if isinstance(term, Column) else term.columns)
        return frozenset(used.difference(self.defines))

    @cached_property
    def free(self) -> frozenset[Column]:
        """The columns of enclosing queries that are used here or below."""
        unresolved = self.reads.difference(*[source.column_set for source in self.inputs])
        unresolved = unresolved.union(*[source.free for source in self.inputs])
        return unresolved and unresolved - self.binds

    @property
    def binds(self) -> frozenset[Column]:
        """The free columns of its inputs to which it gives a meaning."""
        return frozenset()

    def but(self, **changes: Any) -> Self:
        copy, own = super().but(**changes), self.__dict__
        if changes.keys() <= self._input_fields.keys():
            copy.__dict__.update({name: own[name] for name in _OWN_PROPERTIES if name in own})
        return copy

    def own_fields(self) -> list[Any]:
        """The values of all fields but its inputs."""
        return [value for name, value in self.fields().items() if name not in self._input_fields]

    def map_inputs(self, change: Callable[[Relation], Relation]) -> Self:
        return self.with_inputs(tuple(map(change, self.inputs)))

    def with_inputs(self, inputs: tuple[Relation, ...]) -> Self:
        """The same object if they are its own."""
        if inputs == self.inputs:
            return self
        fields, remaining = self._input_fields, iter(inputs)
        return self.but(**{name: inputs if holds_all else next(remaining) for name, holds_all in fields.items()})

    def map_terms(self, change: Callable[[Any], Any]) -> Self:
        return self.map_parts(lambda part: change(part) if isinstance(part, Term) else part)

    def walk(self) -> Iterator[Relation]:
        """Itself and everything below, parents first. It does not enter shared plans or subqueries."""
        pending: list[Relation] = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.inputs)


@dataclass(frozen=True, eq=False)
class Leaf(Relation):
    outputs: Columns

    @property
    def defines(self) -> Columns:
        return self.outputs

    @cached_property
    def columns(self) -> Columns:
        return self.outputs

    @cached_property
    def subqueries(self) -> tuple[Subquery, ...]:
        return ()


@dataclass(frozen=True, eq=False)
class Scan(Leaf):
    """`positions` says which of the table's fields each output is."""

    table: Table
    positions: tuple[int, ...]

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return self.outputs

    @cached_property
    def reads(self) -> frozenset[Column]:
        return frozenset()


@dataclass(frozen=True, eq=False)
class Values(Leaf):
    """Rows of values as literals hold them."""

    rows: list[tuple[Any, ...]]


@dataclass(frozen=True, eq=False)
class Counter(Leaf):
    """The BIGINTs from 0 to `count` - 1."""

    count: int


@dataclass(frozen=True, eq=False)
class Shared:
    """A plan that several references read, computed once."""

    name: str
    plan: Relation = field(repr=False)


@dataclass(frozen=True, eq=False)
class Reference(Leaf):
    """Reads the columns with the ids `sources` from a shared plan."""

    target: Shared
    sources: tuple[int, ...]

    def source_columns(self) -> dict[Column, Column]:
        return self._source_columns

    @cached_property
    def _source_columns(self) -> dict[Column, Column]:
        by_id = {column.id: column for column in self.target.plan.columns}
        return {own: by_id[source] for own, source in zip(self.outputs, self.sources, strict=True)}


@dataclass(frozen=True, eq=False)
class WorkTable(Leaf):
    """The rows that the last round of a recursion added. `token` is free until that recursion binds it."""

    token: Column


@dataclass(frozen=True, eq=False)
class Filter(Relation):
    input: Relation
    condition: Scalar

    @cached_property
    def column_set(self) -> frozenset[Column]:
        return self.input.column_set


@dataclass(frozen=True, eq=False)
class Project(Relation):
    """A column that passes through is paired with itself."""

    input: Relation
    items: tuple[tuple[Column, Scalar], ...]

    @cached_property
    def columns(self) -> Columns:
        return tuple([column for column, _ in self.items])

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return tuple(itertools.chain.from_iterable(self.items))

    @cached_property
    def computed(self) -> dict[Column, Scalar]:
        return {column: value for column, value in self.items if column is not value and column != value}

    @property
    def defines(self) -> Columns:
        return tuple(self.computed)


class JoinKey(NamedTuple):
    left: Scalar
    right: Scalar
    nulls_match: bool


class Inequality(NamedTuple):
    """A `term` of a join's condition that orders a left column and a right one."""

    operator: str
    left: Column
    right: Column
    term: Scalar

    @property
    def is_less(self) -> bool:
        return self.operator in ("<", "<=")

    @property
    def may_tie(self) -> bool:
        return self.operator in ("<=", ">=")


@dataclass(frozen=True, eq=False)
class Join(Relation):
    """The kinds: inner, left, full, semi, anti, mark, asof and asof_left.

    A mark join gives each left row once, with `mark` true if it has a match and otherwise false. The right
    side may use the left side's columns (a lateral join) until decorrelation.
    """

    kind: str
    left: Relation
    right: Relation
    condition: Scalar = TRUE
    mark: Column | None = None

    @property
    def defines(self) -> Columns:
        return (self.mark,) if self.mark else ()

    @property
    def binds(self) -> frozenset[Column]:
        return self.left.column_set

    @property
    def only_tests(self) -> bool:
        """Whether the right side only decides about left rows, and adds none of its columns."""
        return self.kind in ("semi", "anti", "mark")

    @cached_property
    def columns(self) -> Columns:
        return self.left.columns + (self.defines if self.only_tests else self.right.columns)

    @cached_property
    def column_set(self) -> frozenset[Column]:
        """A union of sets hashes no column again."""
        return self.left.column_set.union(self.defines if self.only_tests else self.right.column_set)

    def across(self, term: Scalar) -> tuple[str, Scalar, Scalar] | None:
        """A comparison of one side with the other, as operator, left operand and right operand."""
        match term:
            case Call(name, (a, b)) if name in MIRRORED and a.columns and b.columns:
                if term.effect < Effect.PINNED:
                    if a.columns <= self.left.column_set and b.columns <= self.right.column_set:
                        return name, a, b
                    if b.columns <= self.left.column_set and a.columns <= self.right.column_set:
                        return MIRRORED[name], b, a
        return None

    @cached_property
    def _split(self) -> tuple[list[JoinKey], list[Scalar]]:
        keys, residual = [], []
        for term in conjuncts(self.condition):
            sides = self.across(term)
            if sides and sides[0] in ("=", "same"):
                keys.append(JoinKey(sides[1], sides[2], sides[0] == "same"))
            else:
                residual.append(term)
        return keys, residual

    @property
    def keys(self) -> list[JoinKey]:
        return self._split[0]

    @property
    def residual(self) -> list[Scalar]:
        return self._split[1]

    @cached_property
    def bounds(self) -> tuple[Inequality, ...]:
        """Up to two inequalities to search by: at best a band around one column, or else a lower and an upper bound."""
        found = []
        for term in self.residual:
            match self.across(term):
                case ("<" | "<=" | ">" | ">=" as operator, Column() as left, Column() as right):
                    found.append(Inequality(operator, left, right, term))

        def merit(pair: tuple[Inequality, Inequality]) -> tuple[bool, bool]:
            one, other = pair
            return one.is_less != other.is_less, one.left == other.left or one.right == other.right

        return max(itertools.combinations(found, 2), key=merit) if len(found) > 1 else tuple(found)


@dataclass(frozen=True, eq=False)
class Aggregate(Relation):
    """With no keys it gives exactly one row. With no calls it is DISTINCT."""

    input: Relation
    keys: Columns
    calls: tuple[tuple[Column, AggregateCall], ...] = ()

    @property
    def defines(self) -> Columns:
        return tuple(column for column, _ in self.calls)

    @cached_property
    def columns(self) -> Columns:
        return self.keys + self.defines


@dataclass(frozen=True, eq=False)
class Window(Relation):
    """All calls have the same partition and order."""

    input: Relation
    calls: tuple[tuple[Column, WindowCall], ...]

    @property
    def defines(self) -> Columns:
        return tuple(column for column, _ in self.calls)

    @property
    def partition(self) -> Columns:
        return tuple(key for key in self.calls[0][1].partition if isinstance(key, Column))

    @property
    def order(self) -> tuple[SortKey, ...]:
        return self.calls[0][1].order


@dataclass(frozen=True, eq=False)
class GroupLimit(Relation):
    """Keeps the rows whose dense rank in their group is at most `count`, and may keep any others.

    So it can run on any share of the rows, as the combiner of a window that ranks them.
    """

    input: Relation
    keys: Columns
    order: tuple[SortKey, ...]
    count: int


@dataclass(frozen=True, eq=False)
class Unnest(Relation):
    """Each item pairs an element column with its list. Lists run side by side, the shorter ones padded."""

    input: Relation
    items: tuple[tuple[Column, Scalar], ...]

    @property
    def defines(self) -> Columns:
        return tuple(column for column, _ in self.items)


@dataclass(frozen=True, eq=False)
class Sort(Relation):
    input: Relation
    keys: tuple[SortKey, ...]


@dataclass(frozen=True, eq=False)
class Limit(Relation):
    input: Relation
    count: int | None
    offset: int = 0


@dataclass(frozen=True, eq=False)
class Union(Relation):
    """UNION ALL. `sources` holds, for each branch, its columns that line up with `outputs`."""

    branches: tuple[Relation, ...]
    sources: tuple[Columns, ...]
    outputs: Columns

    @property
    def defines(self) -> Columns:
        return self.outputs

    @cached_property
    def columns(self) -> Columns:
        return self.outputs


@dataclass(frozen=True, eq=False)
class Recursion(Relation):
    """The first branch, then the second again and again on the rows just added, until it adds none."""

    branches: tuple[Relation, ...]
    sources: tuple[Columns, ...]
    outputs: Columns
    token: Column
    distinct: bool

    @property
    def defines(self) -> Columns:
        return (*self.outputs, self.token)

    @property
    def binds(self) -> frozenset[Column]:
        return frozenset({self.token})

    @cached_property
    def columns(self) -> Columns:
        return self.outputs


@dataclass(frozen=True, eq=False)
class Subquery(Scalar):
    """A query as a value, until decorrelation.

    The kind is `scalar`, `exists`, or a comparison that must hold between `operands` and `outputs` for ANY row.
    """

    kind: str
    plan: Relation
    outputs: Columns
    type: Type
    operands: tuple[Scalar, ...] = ()

    @cached_property
    def columns(self) -> frozenset[Column]:
        return self.plan.free.union(*[operand.columns for operand in self.operands])

    @cached_property
    def collation(self) -> str:
        return self.outputs[0].collation if self.kind == "scalar" else ""

    def terms(self) -> list[Term]:
        return list(self.operands)

    def map_terms(self, change: Callable[[Any], Any]) -> Self:
        operands = tuple(map(change, self.operands))
        return self if operands == self.operands else self.but(operands=operands)


@dataclass(frozen=True)
class Query:
    """A plan, and which of its columns the user sees under which names.

    With a `destination`, the tasks write the rows there, and the answer has a row of JSON for each file.
    It makes a file for each value of `cluster_by` in each batch, so rows with one value should be in few tasks.
    """

    plan: Relation
    columns: Columns
    names: tuple[str, ...]
    destination: Destination | None = None
    partition_by: Columns = ()
    cluster_by: Columns = ()
