"""How a materialized view follows the rows that are added to its tables.

Filters, projections, unions and inner joins are linear: their new rows are a sum of terms, in each of which one
table gives only its new rows. An aggregate on top keeps its map parts as state, and gains those of the new rows.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from sqlmr.compiler.algebra import build, logic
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
from sqlmr.compiler.algebra.scalars import Call, Column, Effect
from sqlmr.compiler.algebra.sharing import bottom_up, replace_references, shared_plans
from sqlmr.compiler.catalog import Table
from sqlmr.compiler.functions.aggregates import combines, split_all
from sqlmr.compiler.functions.user import UserAggregate, UserCall, UserFunction

# A table as it was, and the rows that it has gained. A table that has gained none is not listed.
Growth = Mapping[Table, tuple[Table, Table]]

_MOST_SCANS = 12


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
    """`linear` is the part of the query below its `aggregate`, or all of it."""

    query: Query
    linear: Relation
    aggregate: Aggregate | None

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
        for _, call in aggregate.calls if aggregate else ():
            reasons.append("" if combines(call) else "a DISTINCT aggregate" if call.distinct else f"a {call.name}")
        reasons.append("too many tables" * (sum(isinstance(node, Scan) for node in linear.walk()) > _MOST_SCANS))
        return next(filter(None, reasons), "") or Upkeep(Query(plan, query.columns, query.names), linear, aggregate)

    def rows(self, growth: Growth | None) -> Query:
        """The view's rows, or with an aggregate its state: for the added rows only, or with None for all."""
        rows = self.linear if growth is None else _added(self.linear, growth) or Values(self.linear.columns, [])
        if self.aggregate is None:
            return Query(rows, self.query.columns, self.query.names)
        mapped, _ = split_all(self.aggregate.calls)
        return _numbered(Aggregate(rows, self.aggregate.keys, mapped))

    def compacted(self, state: Table) -> Query:
        """The state with one row for each group."""
        assert self.aggregate
        mapped, _ = split_all(self.aggregate.calls)
        parts, reduced = split_all(mapped)
        columns = dict(zip([call for _, call in mapped], outputs := _twins(c for c, _ in mapped), strict=True))
        names = {column: columns[call] for column, call in parts}
        rows = _scan(state, (*self.aggregate.keys, *outputs))
        return _numbered(Aggregate(rows, self.aggregate.keys, tuple((c, build.rename(r, names)) for c, r in reduced)))

    def finished(self, state: Table, touched: Table | None = None, *, is_compact: bool = False) -> Query:
        """The view's rows from its state; with a state of the `touched` groups, only theirs."""
        assert self.aggregate
        keys, (mapped, reduced) = self.aggregate.keys, split_all(self.aggregate.calls)
        rows: Relation = _scan(state, (*keys, *[column for column, _ in mapped]))
        if touched:
            rows = _joined("semi", rows, keys, touched)
        if is_compact and all(len(call.args) == 1 and not call.filter for _, call in reduced):
            groups = build.keep(build.extend(rows, [(c, call.args[0]) for c, call in reduced]), self.aggregate.columns)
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


def _added(node: Relation, growth: Growth) -> Relation | None:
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
