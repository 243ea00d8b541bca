"""Turn every subquery and lateral join into ordinary joins.

    Filter(t, EXISTS (Filter(u, u.k = t.k)))      ->      Join(semi, t, u, u.k = t.k)

A subquery first becomes a dependent join. Operators that commute with that join move above it, and what
still depends on the left side is then evaluated for all its distinct values at once, by `Unnester`.
"""

from typing import Any

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    Limit,
    Project,
    Relation,
    Shared,
    Sort,
    Subquery,
    Unnest,
    Values,
)
from sqlmr.compiler.algebra.scalars import TRUE, AggregateCall, Call, Column, Effect, Scalar, bigint, null
from sqlmr.compiler.algebra.sharing import rewrite_each
from sqlmr.compiler.functions.aggregates import count
from sqlmr.compiler.optimizer.expand_full_joins import as_union
from sqlmr.compiler.optimizer.unnester import Unnester, when_unmatched
from sqlmr.compiler.statistics.estimator import Estimator
from sqlmr.errors import UnsupportedError

_UNKNOWN = null(t.BOOLEAN)


def decorrelate(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, _Decorrelation().plan)


class _Decorrelation:
    def __init__(self) -> None:
        self._seen: set[Column] = set()

    def plan(self, node: Relation) -> Relation:
        return self._operator(node.map_inputs(self.plan))

    def _operator(self, node: Relation) -> Relation:
        if not any(Subquery in term.kinds for term in node.terms):
            if isinstance(node, Join) and node.right.free & node.left.column_set:
                return build.keep(_apply(node), node.columns)
            return node
        match node:
            case Filter(source, condition):
                result = self._filter(source, logic.conjuncts(condition))
            case Join("inner"):
                result = self._operator(Filter(self._operator(node.but(condition=TRUE)), node.condition))
            case Join("full"):
                result = self.plan(as_union(node))
            case Join("asof" | "asof_left"):
                raise UnsupportedError("A subquery in the condition of an ASOF JOIN is not supported.")
            case Join():
                result = _apply(node.but(right=self._operator(Filter(node.right, node.condition)), condition=TRUE))
            case _:
                joined = _Joined(self, node.inputs[0])
                result = node.map_terms(joined.value).but(input=joined.plan)
        return build.keep(result, node.columns)

    def _filter(self, source: Relation, terms: list[Scalar]) -> Relation:
        joined = _Joined(self, build.where(source, [term for term in terms if Subquery not in term.kinds]))
        for term in terms:
            match term:
                case Subquery("exists" | "="):
                    joined.test("semi", term)
                case Call("not", (Subquery("exists") as negated,)):
                    joined.test("anti", negated)
                case _ if Subquery in term.kinds:
                    value = joined.value(term)
                    joined.plan = build.where(joined.plan, [value])
        return joined.plan

    def inner(self, subquery: Subquery) -> tuple[Relation, tuple[Column, ...]]:
        """Its plan without subqueries. An alias can bring one subquery to several places, each needing a copy."""
        plan, outputs = subquery.plan, subquery.outputs
        if not self._seen.isdisjoint(plan.columns):
            plan, names = build.copy(plan)
            outputs = tuple(names[column] for column in outputs)
        self._seen.update(plan.columns)
        return self.plan(plan), outputs


class _Joined:
    """An operator's input, joined with the subqueries of that operator's expressions."""

    def __init__(self, owner: _Decorrelation, plan: Relation) -> None:
        self.plan = plan
        self._owner = owner
        self._values: dict[Subquery, Scalar] = {}

    def value(self, term: Any) -> Any:
        if Subquery not in term.kinds:
            return term
        if not isinstance(term, Subquery):
            return _refold(term.map_terms(self.value))
        if term not in self._values:
            self._values[term] = self._evaluate(term)
        return self._values[term]

    def test(self, kind: str, subquery: Subquery) -> None:
        operands = [self.value(operand) for operand in subquery.operands]
        plan, outputs = self._owner.inner(subquery)
        self.plan = _apply(Join(kind, self.plan, plan, _equal(operands, outputs)))

    def _evaluate(self, subquery: Subquery) -> Scalar:
        operands = [self.value(operand) for operand in subquery.operands]
        plan, outputs = self._owner.inner(subquery)
        if subquery.kind == "exists":
            return self._mark(plan, TRUE)
        if subquery.kind == "scalar":
            return self._scalar(plan, outputs[0])
        if subquery.kind != "=":
            return self._ordered(subquery.kind, operands[0], plan, outputs[0])
        # IN is true on a match, and otherwise unknown if a NULL on either side may be hiding one.
        plan, shared = build.share(plan, "subquery")
        found = self._mark(plan, _equal(operands, outputs))
        return logic.any_of([found, logic.all_of([self._may_match(operands, shared, outputs), _UNKNOWN])])

    def _mark(self, plan: Relation, condition: Scalar) -> Column:
        mark = Column("found", t.BOOLEAN)
        self.plan = _apply(Join("mark", self.plan, plan, condition, mark))
        return mark

    def _may_match(self, operands: list[Scalar], shared: Shared, outputs: tuple[Column, ...]) -> Scalar:
        plan, names = build.read(shared)
        inner = [names[column] for column in outputs]
        if len(inner) > 1:
            equal = _equal(operands, inner)
            return self._mark(plan, logic.is_null(equal))
        rows, known = Column("rows", t.BIGINT), Column("known", t.BIGINT)
        unknown = logic.any_of([logic.is_null(operands[0]), logic.compare("<", known, rows)])
        summary = Aggregate(plan, (), ((rows, count()), (known, count(inner[0]))))
        return self._single_row(summary, logic.all_of([logic.compare(">", rows, bigint(0)), unknown]))

    def _ordered(self, comparison: str, operand: Scalar, plan: Relation, inner: Column) -> Scalar:
        """An inequality holds for some value if it holds for the least or for the greatest."""
        ends = {"<": ["max"], "<=": ["max"], ">": ["min"], ">=": ["min"], "<>": ["min", "max"]}[comparison]
        extremes = [(Column(end, inner.type), AggregateCall(end, (inner,), inner.type)) for end in ends]
        rows, known = Column("rows", t.BIGINT), Column("known", t.BIGINT)
        holds = [logic.compare(comparison, operand, column) for column, _ in extremes]
        unknown = logic.all_of([logic.compare("<", known, rows), _UNKNOWN])
        value = logic.all_of([logic.compare(">", rows, bigint(0)), logic.any_of([*holds, unknown])])
        return self._single_row(Aggregate(plan, (), ((rows, count()), (known, count(inner)), *extremes)), value)

    def _scalar(self, plan: Relation, output: Column) -> Scalar:
        if not _has_one_row(plan):
            first, rows = output.twin(), Column("rows", t.BIGINT)
            calls = (first, AggregateCall("first", (output,), output.type)), (rows, count())
            source = plan if plan.free else Limit(plan, 2)
            output, checked = output.twin(), Call("only_row", (first, rows), output.type, Effect.PINNED)
            plan = Project(Aggregate(source, (), calls), ((output, checked),))
        return self._single_row(plan, output)

    def _single_row(self, plan: Relation, value: Scalar) -> Scalar:
        """Join a plan that has exactly one row for each outer row, and restate a value over that row."""
        outer = plan.free & self.plan.column_set
        if not outer:
            self.plan = Join("inner", self.plan, plan)
            return value
        if isinstance(plan, Project):
            return self._single_row(plan.input, value.substitute(plan.computed))
        assert isinstance(plan, Aggregate)
        unnester = Unnester(self.plan, plan)
        groups, names = unnester.groups(plan)
        self.plan = Join("left", unnester.left, groups, logic.all_same(names.keys(), names.values()))
        return value.substitute({column: when_unmatched(column, call) for column, call in plan.calls})


def _refold(term: Any) -> Any:
    """NOT above a subquery can now be taken inside what the subquery became."""
    return logic.negate(term.args[0]) if isinstance(term, Call) and term.name == "not" else term


def _equal(operands: list[Scalar], outputs: Any) -> Scalar:
    return logic.all_of([logic.compare("=", a, b) for a, b in zip(operands, outputs, strict=True)])


def _has_one_row(plan: Relation) -> bool:
    match plan:
        case Project(source):
            return _has_one_row(source)
        case Aggregate(_, keys):
            return not keys
    return isinstance(plan, Values) and len(plan.rows) == 1


def _apply(join: Join) -> Relation:
    """A dependent join as an ordinary one. The result may have more columns."""
    if not join.right.free & join.left.column_set:
        return join
    match join.right:
        case Filter(source, condition) if condition.effect < Effect.PINNED:
            return _apply(join.but(right=source, condition=logic.all_of([condition, join.condition])))
        case Project(source) | Sort(source) | Aggregate(source, (_, *_), ()) if join.only_tests:
            computed = join.right.computed if isinstance(join.right, Project) else {}
            return _apply(join.but(right=source, condition=join.condition.substitute(computed)))
        case Project(source) as project if join.kind == "inner" or not project.computed:
            if not project.computed:
                return _apply(join.but(right=source))
            below = _apply(Join("inner", join.left, source))
            return build.where(build.extend(below, project.computed.items()), [join.condition])
        case Unnest(source, items) if join.kind == "inner":
            return build.where(Unnest(_apply(Join("inner", join.left, source)), items), [join.condition])
    unnester = Unnester(join.left, join.right)
    right, names = unnester.push(join.right)
    condition = logic.all_of([logic.all_same(names.keys(), names.values()), join.condition])
    return join.but(left=unnester.left, right=right, condition=condition)
