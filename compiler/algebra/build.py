"""Small builders of plans, shared by the binder, the optimizer and the planner."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from sqlmr.compiler.algebra.logic import all_of
from sqlmr.compiler.algebra.nodes import Node
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Columns,
    Filter,
    Project,
    Reference,
    Relation,
    Scan,
    Shared,
    Union,
    Values,
    Window,
)
from sqlmr.compiler.algebra.scalars import (
    TRUE,
    AggregateCall,
    Call,
    Column,
    Literal,
    Scalar,
    SortKey,
    WindowCall,
)

N = TypeVar("N", bound=Node)


def one_row() -> Relation:
    return Values((), [()])


def where(plan: Relation, terms: Iterable[Scalar]) -> Relation:
    condition = all_of(terms)
    return plan if condition == TRUE else Filter(plan, condition)


def keep(plan: Relation, columns: Iterable[Column]) -> Relation:
    """Only these columns."""
    wanted = dict.fromkeys(columns)
    if wanted.keys() == plan.column_set:
        return plan
    if isinstance(plan, Project):
        values = dict(plan.items)
        return Project(plan.input, tuple((column, values[column]) for column in wanted))
    return Project(plan, tuple((column, column) for column in wanted))


def extend(plan: Relation, items: Iterable[tuple[Column, Scalar]]) -> Relation:
    """All columns, and these too."""
    added = tuple(items)
    return Project(plan, (*[(column, column) for column in plan.columns], *added)) if added else plan


def label(value: Scalar) -> str:
    """A short name for a column that holds a value."""
    if isinstance(value, Column):
        return value.name
    if isinstance(value, Call) and value.name == "cast":
        return label(value.args[0])
    if isinstance(value, Call | AggregateCall | WindowCall) and value.name.isidentifier():
        return value.name
    return "expr"


class Computed:
    """Collects expressions that an operator needs as columns of its input."""

    def __init__(self, plan: Relation) -> None:
        self._plan = plan
        self._columns: dict[Scalar, Column] = {}

    def column(self, value: Scalar, name: str | None = None) -> Column:
        if isinstance(value, Column) and value in self._plan.column_set:
            return value
        if value not in self._columns:
            self._columns[value] = Column(name or label(value), value.type, collation=value.collation)
        return self._columns[value]

    def operands(self, term: N) -> N:
        """A call or sort key whose operands are all columns or constants."""

        def change(part: Any) -> Any:
            if not isinstance(part, Scalar):
                return part.map_parts(change)
            return part if isinstance(part, Literal) else self.column(part)

        return term.map_parts(change)

    def sort_keys(self, keys: Iterable[SortKey]) -> tuple[SortKey, ...]:
        """A constant, or a value that an earlier key has, decides nothing and is dropped."""
        kept: dict[Scalar, SortKey] = {}
        for key in keys:
            if not isinstance(key.value, Literal):
                kept.setdefault(key.value, self.operands(key))
        return tuple(kept.values())

    def plan(self) -> Relation:
        return extend(self._plan, [(column, value) for value, column in self._columns.items()])


def aggregate(plan: Relation, keys: Iterable[Column], calls: Iterable[tuple[Column, AggregateCall]]) -> Aggregate:
    computed = Computed(plan)
    planned = tuple((column, computed.operands(call)) for column, call in calls)
    return Aggregate(computed.plan(), tuple(dict.fromkeys(keys)), planned)


def window(plan: Relation, calls: Iterable[tuple[Column, WindowCall]]) -> Relation:
    """One Window for each partition and order; those with one partition are neighbours.

    Longer orders come first, so that one sort also serves the orders that it starts with. Likewise a partition comes
    after a window whose sort brings its rows together.
    """
    computed = Computed(plan)
    groups: dict[frozenset[Scalar], dict[Any, list[tuple[Column, WindowCall]]]] = {}
    for column, call in calls:
        call = computed.operands(call)
        orders = groups.setdefault(frozenset(call.partition), {})
        orders.setdefault((call.partition, call.order), []).append((column, call))
    plan = computed.plan()
    prefixes = {prefix for orders in groups.values() for keys in orders for prefix in _longer_partitions(*keys)}
    for partition in sorted(groups, key=prefixes.__contains__):
        for group in sorted(groups[partition].values(), key=lambda group: -len(group[0][1].order)):
            plan = Window(plan, tuple(group))
    return plan


def _longer_partitions(partition: tuple[Scalar, ...], order: tuple[SortKey, ...]) -> list[frozenset[Scalar]]:
    """The other partitions whose rows are together once they are sorted for a window."""
    values = [key.value for key in order]
    return [frozenset((*partition, *values[:end])) for end in range(1, len(values) + 1)] if partition else []


def union(branches: Sequence[tuple[Relation, Sequence[Scalar]]], outputs: Columns) -> Relation:
    plans, sources = [], []
    for plan, values in branches:
        computed = Computed(plan)
        sources.append(tuple(computed.column(value, o.name) for value, o in zip(values, outputs, strict=True)))
        plans.append(computed.plan())
    return Union(tuple(plans), tuple(sources), outputs)


def rename(node: N, names: Mapping[Any, Column]) -> N:
    """Replace columns or expressions everywhere: where they are defined, where they are used, and in subqueries."""

    @functools.cache
    def change(part: Any) -> Any:
        if isinstance(part, Scalar) and part in names:
            return names[part]
        return part if isinstance(part, Column) else part.map_parts(change)

    result: N = change(node)
    return result


def copy(plan: Relation, names: Mapping[Column, Column] | None = None) -> tuple[Relation, dict[Column, Column]]:
    """The same plan with new columns, and what each old column became. `names` chooses some of them."""
    fresh: dict[Column, Column] = {}
    pending = [plan]
    while pending:
        for node in pending.pop().walk():
            fresh |= {column: column.twin() for column in node.defines}
            pending += [subquery.plan for subquery in node.subqueries]
    fresh |= names or {}
    return rename(plan, fresh), fresh


def read(shared: Shared) -> tuple[Relation, dict[Column, Column]]:
    """One more use of a shared plan, and what each of its columns is called there.

    A plan that depends on an enclosing query has no single result to share, so it is copied.
    """
    if shared.plan.free:
        return copy(shared.plan)
    names = {column: column.twin() for column in shared.plan.columns}
    return Reference(tuple(names.values()), shared, tuple(column.id for column in names)), names


def share(plan: Relation, name: str) -> tuple[Relation, Shared]:
    """A stand-in for the plan with the same columns, and the shared plan for further uses."""
    if plan.free:
        return plan, Shared(name, plan)
    if isinstance(plan, Reference):
        name = plan.target.name
    return Reference(plan.columns, shared := Shared(name, plan), tuple(c.id for c in plan.columns)), shared


class SharedLeaf:
    """One read of a table or a shared plan, with all the columns that several reads of it have.

    `columns` has those of the new `leaf` by their place in the source.
    """

    def __init__(self, leaves: Sequence[Scan | Reference]) -> None:
        self._leaves = leaves
        self.columns = {place: column.twin("") for leaf in leaves for place, column in by_place(leaf).items()}
        places = {"positions" if isinstance(leaves[0], Scan) else "sources": tuple(self.columns)}
        self.leaf = leaves[0].but(outputs=tuple(self.columns.values()), **places)

    def restated(self, leaf: Scan | Reference, term: Scalar) -> Scalar:
        """A term about one of the old reads, as one about the new."""
        return rename(term, {column: self.columns[place] for place, column in by_place(leaf).items()})

    def reads(self, shared: Shared) -> dict[Relation, Relation]:
        """What each old read becomes, if a shared plan has the new one's columns."""
        return {
            leaf: Reference(leaf.outputs, shared, tuple(self.columns[place].id for place in _places(leaf)))
            for leaf in self._leaves
        }


def by_place(leaf: Scan | Reference) -> dict[int, Column]:
    """A leaf's columns by their place in its source."""
    return dict(zip(_places(leaf), leaf.outputs, strict=True))


def _places(leaf: Scan | Reference) -> tuple[int, ...]:
    return leaf.positions if isinstance(leaf, Scan) else leaf.sources
