"""Move each term of a filter as near the scans as it can go, and send copies across equal columns.

    Filter(Join(a, b), a.k = b.k AND a.k = 1)      ->      Join(Filter(a, k = 1), Filter(b, k = 1), a.k = b.k)

An outer join whose padded rows are filtered out becomes an inner one. A shared plan takes what any of its
readers wants. A table that has yet to open its files opens those that its filter may need.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Protocol, runtime_checkable

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    Project,
    Reference,
    Relation,
    Scan,
    Shared,
    Sort,
    Union,
    Unnest,
    Window,
)
from sqlmr.compiler.algebra.scalars import FALSE, TRUE, Call, Column, Effect, Scalar
from sqlmr.compiler.algebra.sharing import shared_plans, with_plans
from sqlmr.compiler.catalog import Catalog, Table
from sqlmr.compiler.optimizer.simplify import simplified
from sqlmr.compiler.statistics.estimator import Estimator

Terms = list[Scalar]

# Writing out a computed column makes a term larger; chains of such columns would double it at each step.
_LARGEST_INLINED = 60


@runtime_checkable
class Unopened(Protocol):
    """A table that has yet to open its files."""

    def opened(self, condition: Scalar, positions: Mapping[Column, int]) -> Table:
        """The table of those that may have a row that meets the condition."""


def push_filters(root: Relation, estimator: Estimator) -> Relation:
    pusher = _Pusher(estimator.catalog)
    pushed, plans = pusher.push(root, []), {}
    for shared in reversed(shared_plans(root)):
        wanted = simplified(logic.any_of(pusher.wanted[shared]), estimator.catalog)
        plans[shared] = pusher.push(shared.plan, logic.conjuncts(wanted))
    return with_plans(pushed, plans)


def _partition(terms: Terms, passes: Callable[[Scalar], bool]) -> tuple[Terms, Terms]:
    return [term for term in terms if passes(term)], [term for term in terms if not passes(term)]


def _split(terms: Terms, columns: frozenset[Column]) -> tuple[Terms, Terms]:
    """The terms about these columns, with what the others imply about them; and those others."""
    inside, others = _partition(terms, lambda term: term.columns <= columns)
    implied = [logic.implied(term, columns) for term in others if term.columns & columns]
    return logic.conjuncts(logic.all_of(inside + implied)), others


def _carried(terms: Terms, equalities: Terms) -> Terms:
    """Copies of the terms about one column, for each column that equals it."""
    equal: dict[Column, list[Column]] = defaultdict(list)
    for equality in equalities:
        match equality:
            case Call("=" | "same", (Column() as a, Column() as b)):
                if a.type.has_one_form:
                    equal[a].append(b)
                    equal[b].append(a)
    known = [term for term in terms if len(term.columns) == 1 and term.effect == Effect.NONE]
    seen, copies = set(known), []
    for term in known:
        [column] = term.columns
        for other in equal[column]:
            if (copy := build.rename(term, {column: other})) not in seen:
                seen.add(copy)
                known.append(copy)
                copies.append(copy)
    return [copy for copy in copies if not (isinstance(copy, Call) and copy.name == "not" and _is_null(copy.args[0]))]


def _is_null(term: Scalar) -> bool:
    return isinstance(term, Call) and term.name == "is_null"


class _Pusher:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.wanted: dict[Shared, Terms] = defaultdict(list)

    def push(self, node: Relation, terms: Terms) -> Relation:
        match node:
            case Filter(source, condition):
                own = logic.conjuncts(condition)
                pinned, movable = _partition(own, lambda term: term.effect == Effect.PINNED)
                guarded, free = _partition(terms, lambda term: bool(pinned and term.effect))
                return build.where(self.push(source, movable + free), pinned + guarded)
            case Project(source):
                passing, staying = _partition(terms, lambda term: _can_inline(term, node.computed))
                return build.where(node.but(input=self.push(source, self._restate(passing, node.computed))), staying)
            case Join():
                return self._join(node, terms)
            case Union(branches, sources, outputs):
                renamed = [self._restate(terms, dict(zip(outputs, own, strict=True))) for own in sources]
                return node.but(branches=tuple(map(self.push, branches, renamed)))
            case Scan(outputs, Unopened() as table, positions):
                opened = table.opened(logic.all_of(terms), dict(zip(outputs, positions, strict=True)))
                return build.where(node.but(table=opened), terms)
            case Reference():
                wanted = logic.implied(logic.all_of(terms), node.column_set)
                self.wanted[node.target].append(build.rename(wanted, node.source_columns()))
            case Sort(source) | Unnest(source):
                return self._through(node, terms, source.column_set)
            case Aggregate(_, keys) if keys:
                return self._through(node, terms, frozenset(keys))
            case Window():
                return self._through(node, terms, frozenset(node.partition))
        return build.where(node.map_inputs(lambda source: self.push(source, [])), terms)

    def _restate(self, terms: Terms, values: Mapping[Column, Scalar]) -> Terms:
        restated = [
            term if values.keys().isdisjoint(term.columns) else simplified(term.substitute(values), self._catalog)
            for term in terms
        ]
        return logic.conjuncts(logic.all_of(restated))

    def _through(self, node: Relation, terms: Terms, columns: frozenset[Column]) -> Relation:
        passing, staying = _split(terms, columns)
        return build.where(node.but(input=self.push(node.inputs[0], passing)), staying)

    def _join(self, node: Join, terms: Terms) -> Relation:
        if node.mark and (decided := [v for v in (TRUE, FALSE) if _requires(terms, node.mark, v)]):
            tested = node.but(kind="semi" if decided[0] == TRUE else "anti", mark=None)
            return self.push(build.extend(tested, [(node.mark, decided[0])]), terms)
        node = _narrowed(node, terms)
        pinned, own = _partition(logic.conjuncts(node.condition), lambda term: term.effect == Effect.PINNED)
        left, right = node.left.column_set, node.right.column_set
        to_left: Terms = []
        to_right: Terms = []
        if node.kind == "inner":
            own, terms = own + terms, []
            to_left, own = _split(own + _carried(own, own), left)
            to_right, own = _split(own, right)
        elif node.kind != "full":
            to_left, terms = _split(terms, left)
            if not node.kind.startswith("asof"):
                copies = _carried(to_left + own, own)
                to_right, own = _split(own + [copy for copy in copies if copy.columns <= right], right)
            if node.kind == "semi":
                more, own = _split(own + [copy for copy in copies if copy.columns <= left], left)
                to_left += more
        joined = node.but(
            left=self.push(node.left, to_left),
            right=self.push(node.right, to_right),
            condition=logic.all_of(own + pinned),
        )
        return build.where(joined, terms)


def _requires(terms: Terms, mark: Column, value: Scalar) -> bool:
    return (mark if value == TRUE else logic.negate(mark)) in terms


def _can_inline(term: Scalar, computed: Mapping[Column, Scalar]) -> bool:
    values = [computed[column] for column in term.columns if column in computed]
    if any(value.effect == Effect.PINNED for value in values):
        return False
    return not any(isinstance(v, Call) for v in values) or sum(1 for _ in term.walk()) <= _LARGEST_INLINED


def _narrowed(join: Join, terms: Terms) -> Join:
    """An outer join without the padding that the terms would remove."""
    if join.kind not in ("left", "full"):
        return join
    pads_right = not any(logic.rejects_nulls(term, join.right.column_set) for term in terms)
    pads_left = join.kind == "full" and not any(logic.rejects_nulls(term, join.left.column_set) for term in terms)
    if pads_left:
        return join if pads_right else Join("left", join.right, join.left, join.condition)
    return join.but(kind="left" if pads_right else "inner")
