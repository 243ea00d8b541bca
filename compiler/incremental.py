"""How a materialized view follows the changes to its tables.

Filters, projections, unions and inner joins are linear: their new rows are a sum of terms, in each of which one
table gives only its new rows. An aggregate on top keeps its map parts as state, and gains those of the new rows.
Counts and exact sums can also subtract: the rows that are gone give map parts in the same way, which are negated.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.nodes import Node
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Columns,
    Counter,
    Filter,
    Join,
    Project,
    Query,
    Reference,
    Relation,
    Scan,
    Sort,
    Subquery,
    Union,
    Unnest,
    Values,
)
from sqlmr.compiler.algebra.scalars import AggregateCall, Call, Column, Effect, Scalar, bigint
from sqlmr.compiler.algebra.sharing import bottom_up, replace_references, shared_plans
from sqlmr.compiler.catalog import Table
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.aggregates import combines, count, split_all
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.user import UserAggregate, UserCall, UserFunction

# Some rows of a table, and those that it has besides. A table that has no others is not listed.
_Growth = Mapping[Table, tuple[Table, Table]]

_MOST_SCANS = 12


class Difference(NamedTuple):
    """How a table differs from what it was `before`."""

    before: Table
    kept: Table
    added: Table
    removed: Table


def tables_of(plan: Relation) -> list[Table]:
    """All that it reads, in subqueries and CTEs too."""
    found: dict[Table, None] = {}
    pending = [plan, *[shared.plan for shared in shared_plans(plan)]]
    while pending:
        for node in pending.pop().walk():
            found |= {node.table: None} if isinstance(node, Scan) else {}
            pending += [subquery.plan for subquery in node.subqueries]
    return list(found)


def signature(query: Query) -> str:
    """It changes if the query comes to mean something else: through a view that it reads, a type, or the clock.

    Columns and tables count by the order in which they appear, since each binding gives them new ids.
    """
    numbers: dict[object, int] = {}
    digests: dict[int, str] = {}

    def spelt(value: object) -> object:
        match value:
            case Column():
                return numbers.setdefault(value.id, len(numbers)), str(value.type)
            case Call("random"):
                return "random"
            case Scan(outputs, table, positions):
                fields = [(field.name, str(field.type)) for field in table.fields]
                return spelt(outputs), numbers.setdefault(table, len(numbers)), fields, positions
            case Reference(outputs, target):
                return spelt(target.plan), spelt(outputs), spelt(tuple(value.source_columns().values()))
            case Node():
                if id(value) not in digests:
                    digests[id(value)] = _digest((type(value).__name__, spelt(tuple(value.fields().values()))))
                return digests[id(value)]
            case UserFunction():
                return value, _digest(value.code)
        return list(map(spelt, value)) if type(value) is tuple else value

    return _digest((spelt(query.plan), spelt(query.columns), query.names))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="surrogatepass")).hexdigest()


def _inlined(plan: Relation) -> Relation:
    def inline(reference: Reference) -> Relation:
        sources = reference.source_columns()
        copied, names = build.copy(_inlined(reference.target.plan))
        return Project(copied, tuple((own, names[source]) for own, source in sources.items()))

    return replace_references(plan, inline) if plan.references else plan


def _obstacle(node: Relation) -> str:
    """What keeps this operator from being linear."""
    if isinstance(node, Join) and node.kind != "inner":
        return "a join that is not inner"
    if isinstance(node, Aggregate):
        return "an aggregate or DISTINCT below a join or another aggregate"
    is_linear = isinstance(node, Scan | Values | Counter | Filter | Project | Join | Union | Unnest)
    return "" if is_linear else f"a {type(node).__name__.lower()}"


def _unrepeatable(node: Relation) -> str:
    if any(Subquery in term.kinds for term in node.terms):
        return "a subquery"
    if any(term.kinds & {UserCall, UserAggregate} for term in node.terms):
        return "a Python function"
    return "a random value" * any(term.effect == Effect.PINNED for term in node.terms)


@dataclass(frozen=True)
class Upkeep:
    """`linear` is the part of the query below its `aggregate`, or all of it.

    If the aggregate `subtracts`, it counts each group's `size`, and so can tell when a group has no rows left.
    """

    query: Query
    linear: Relation
    aggregate: Aggregate | None
    size: Column | None = None

    @property
    def subtracts(self) -> bool:
        return self.size is not None

    @staticmethod
    def of(query: Query) -> "Upkeep | str":
        """Or else what stands in the way. A stored view has no order, so a sort at the top is dropped."""
        if len(shared_plans(query.plan)) > _MOST_SCANS:
            return "too many CTEs"
        plan = _unsorted(_inlined(query.plan))
        chain = [plan]
        while len(chain[-1].inputs) == 1:
            chain += chain[-1].inputs
        aggregate = next((node for node in reversed(chain) if isinstance(node, Aggregate)), None)
        linear = aggregate.input if aggregate else plan
        reasons = [*map(_unrepeatable, plan.walk()), *map(_obstacle, linear.walk())]
        for _, each in aggregate.calls if aggregate else ():
            reasons.append("" if combines(each) else "a DISTINCT aggregate" if each.distinct else f"a {each.name}")
        reasons.append("too many tables" * (sum(isinstance(node, Scan) for node in linear.walk()) > _MOST_SCANS))
        if reason := next(filter(None, reasons), ""):
            return reason
        if aggregate is None or not all(_can_subtract(each) for _, each in aggregate.calls):
            return Upkeep(Query(plan, query.columns, query.names), linear, aggregate)
        size = Column("rows", t.BIGINT)
        counting, groups = _with_counts(aggregate, size)
        plan = _replaced(plan, lambda node: groups if node is aggregate else None)
        return Upkeep(Query(plan, query.columns, query.names), linear, counting, size)

    def rows(self, changes: Mapping[Table, Difference] | None) -> Query:
        """The view's rows, or with an aggregate its state: for the changes only, or with None for all rows."""
        gains = {table: (each.kept, each.added) for table, each in (changes or {}).items() if each.added.rows}
        rows = self.linear if changes is None else _added(self.linear, gains) or Values(self.linear.columns, [])
        if self.aggregate is None:
            return Query(rows, self.query.columns, self.query.names)
        keys, (mapped, _) = self.aggregate.keys, split_all(self.aggregate.calls)
        gained = Aggregate(rows, keys, mapped)
        if not changes or not (gone := _removed(self.linear, changes)):
            return _numbered(gained)
        lost, names = build.copy(Aggregate(gone, keys, mapped))
        negated = [cast(call("-", names[part]), part.type) for part, _ in mapped]
        branches = [(gained, gained.columns), (lost, [*[names[key] for key in keys], *negated])]
        return _numbered(build.union(branches, _twins(gained.columns)))

    def compacted(self, state: Table) -> Query:
        """The state with one row for each group."""
        assert self.aggregate
        mapped, _ = split_all(self.aggregate.calls)
        parts, reduced = split_all(mapped)
        columns = dict(zip([each for _, each in mapped], outputs := _twins(c for c, _ in mapped), strict=True))
        names = {column: columns[each] for column, each in parts}
        rows = _scan(state, (*self.aggregate.keys, *outputs))
        groups = Aggregate(rows, self.aggregate.keys, tuple((c, build.rename(r, names)) for c, r in reduced))
        sizes = [part for part, each in mapped if each == count() and self.subtracts and self.aggregate.keys]
        return _numbered(build.where(groups, [logic.compare("<>", size, bigint(0)) for size in sizes]))

    def finished(self, state: Table, touched: Table | None = None, *, is_compact: bool = False) -> Query:
        """The view's rows from its state; with a state of the `touched` groups, only theirs."""
        assert self.aggregate
        keys, (mapped, reduced) = self.aggregate.keys, split_all(self.aggregate.calls)
        rows: Relation = _scan(state, (*keys, *[column for column, _ in mapped]))
        if touched:
            rows = _joined("semi", rows, keys, touched)
        if is_compact and all(len(each.args) == 1 and not each.filter for _, each in reduced):
            groups = build.keep(build.extend(rows, [(c, each.args[0]) for c, each in reduced]), self.aggregate.columns)
        else:
            groups = Aggregate(rows, keys, reduced)
        plan = _replaced(self.query.plan, lambda node: groups if node is self.aggregate else None)
        return Query(plan, self.query.columns, self.query.names)

    def updated(self, view: Table, state: Table, touched: Table) -> Query:
        """The view's new rows. Where its rows show their groups, those of untouched groups are only copied."""
        assert self.aggregate
        node, keys = self.query.plan, self.aggregate.keys
        sources = list(self.query.columns)
        while isinstance(node, Filter | Project):
            computed = node.computed if isinstance(node, Project) else {}
            sources, node = [computed.get(source, source) for source in sources], node.input  # type: ignore[misc]
        if node is not self.aggregate or not keys or not set(keys) <= set(sources):
            return self.finished(state)
        old = _scan(view, tuple(Column(field.name, field.type) for field in view.fields))
        kept = _joined("anti", old, tuple(old.outputs[sources.index(key)] for key in keys), touched)
        new, outputs = self.finished(state, touched), _twins(old.outputs)
        return Query(build.union([(kept, old.outputs), (new.plan, new.columns)], outputs), outputs, new.names)


def _can_subtract(aggregate: AggregateCall) -> bool:
    """A sum of floats cannot: what a large value has rounded away does not come back when that value goes."""
    return aggregate.name == "count" or (aggregate.name == "sum" and aggregate.type.is_exact)


def _with_counts(aggregate: Aggregate, size: Column) -> tuple[Aggregate, Relation]:
    """The aggregate with a count of its rows and of each sum's values, and a plan over it that gives its own columns.

    A group whose rows are all gone is then dropped, and a sum whose values are all gone is NULL.
    """
    calls, results = [(size, count())], list[tuple[Column, Scalar]]()
    for column, each in aggregate.calls:
        calls.append((own := column.twin(), each))
        if each.name == "sum":
            calls.append((values := Column("values", t.BIGINT), count(*each.args).but(filter=each.filter)))
        results.append(
            (column, logic.only_if(logic.compare(">", values, bigint(0)), own) if each.name == "sum" else own)
        )
    counting = aggregate.but(calls=tuple(calls))
    alive = build.where(counting, [logic.compare(">", size, bigint(0))] if aggregate.keys else [])
    return counting, Project(alive, (*[(key, key) for key in aggregate.keys], *results))


def _unsorted(plan: Relation) -> Relation:
    if isinstance(plan, Sort):
        return _unsorted(plan.input)
    return plan.map_inputs(_unsorted) if isinstance(plan, Project) else plan


def _twins(columns: Iterable[Column]) -> Columns:
    return tuple(column.twin() for column in columns)


def _scan(table: Table, columns: Columns) -> Scan:
    return Scan(columns, table, tuple(range(len(columns))))


def _numbered(plan: Relation) -> Query:
    return Query(plan, plan.columns, tuple(f"c{place}" for place in range(len(plan.columns))))


def _joined(kind: str, rows: Relation, keys: Columns, touched: Table) -> Relation:
    others = _scan(touched, _twins(keys))
    return Join(kind, rows, others, logic.all_same(keys, others.outputs))


def _replaced(plan: Relation, change: Callable[[Relation], Relation | None]) -> Relation:
    return change(plan) or plan.map_inputs(lambda source: _replaced(source, change))


def _removed(plan: Relation, changes: Mapping[Table, Difference]) -> Relation | None:
    """The rows that a linear plan has lost: those that it would gain if its tables got their removed rows back."""

    def as_before(node: Relation) -> Relation:
        return node.but(table=changes[node.table].before) if isinstance(node, Scan) and node.table in changes else node

    losses = {each.before: (each.kept, each.removed) for each in changes.values() if each.removed.rows}
    return _added(bottom_up(plan, as_before), losses)


def _added(node: Relation, growth: _Growth) -> Relation | None:
    """The rows that a linear plan has gained, under its own columns; None if it has gained none."""
    if isinstance(node, Scan):
        return node.but(table=growth[node.table][1]) if node.table in growth else None
    gains = [_added(source, growth) for source in node.inputs]
    if not any(gains):
        return None
    if isinstance(node, Union):
        kept = [(gain, sources) for gain, sources in zip(gains, node.sources, strict=True) if gain]
        return build.union(kept, node.outputs)
    if not isinstance(node, Join):
        return node.but(input=gains[0])
    before = bottom_up(
        node.left, lambda n: n.but(table=growth[n.table][0]) if isinstance(n, Scan) and n.table in growth else n
    )
    terms = [node.but(left=gains[0])] * bool(gains[0]) + [node.but(left=before, right=gains[1])] * bool(gains[1])
    if len(terms) == 1:
        return terms[0]
    copies = [build.copy(term) for term in terms]
    return build.union([(plan, [names[column] for column in node.columns]) for plan, names in copies], node.columns)
