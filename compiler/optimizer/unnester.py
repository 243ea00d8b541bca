"""Evaluates a correlated plan for all values of the outer columns at once.

The method is that of Neumann and Kemper, "Unnesting Arbitrary Queries": the distinct outer values, the domain,
are joined in below the correlated operators, and each operator then keeps the values apart.
"""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    Limit,
    Project,
    Recursion,
    Relation,
    Shared,
    Sort,
    Union,
    Window,
    WorkTable,
)
from sqlmr.compiler.algebra.scalars import (
    TRUE,
    AggregateCall,
    Call,
    Column,
    Effect,
    Scalar,
    WindowCall,
    bigint,
)
from sqlmr.compiler.functions.aggregates import counts

# For each outer column, the column of a plan that says which of its values a row belongs to.
Names = dict[Column, Column]


def when_unmatched(column: Column, call: AggregateCall) -> Scalar:
    """An aggregate's value after an outer join that may have found no group."""
    return logic.coalesce(column, bigint(0)) if counts(call) else column


class Unnester:
    """Use `left` afterwards in place of the given one: it may have become a read of a shared plan."""

    def __init__(self, left: Relation, right: Relation) -> None:
        self.left = left
        self._outer = sorted(right.free & left.column_set, key=lambda column: column.id)
        self._dependent = set(self._outer)
        self._shared: Shared | None = None
        # Without the domain, the plan also runs for values that no outer row has, which must not raise errors.
        self._needs_domain = any(term.effect for node in right.walk() for term in node.terms)

    def push(self, node: Relation) -> tuple[Relation, Names]:
        if not self._depends(node):
            domain, names = self._domain()
            return Join("inner", node, domain), names
        match node:
            case Filter(source, condition):
                return self._filter(source, condition)
            case Aggregate():
                return self._aggregate(node)
            case Join():
                return self._join(node)
            case Limit():
                return self._limit(node)
            case Union() | Recursion():
                return self._union(node)
            case WorkTable():
                names = self._twins()
                return node.but(outputs=(*node.outputs, *names.values())), names
        source, names = self.push(node.inputs[0])
        node = node.map_terms(lambda term: build.rename(term, names)).but(input=source)
        carried = tuple(names.values())
        if isinstance(node, Project):
            return node.but(items=(*node.items, *zip(carried, carried, strict=True))), names
        if isinstance(node, Window):
            calls = tuple((column, call.but(partition=call.partition + carried)) for column, call in node.calls)
            return node.but(calls=calls), names
        return node, names

    def groups(self, node: Aggregate) -> tuple[Aggregate, Names]:
        """The aggregate for each outer value that has input rows."""
        source, names = self.push(node.input)
        return Aggregate(source, (*node.keys, *names.values()), node.calls), names

    def _depends(self, node: Relation) -> bool:
        return not self._dependent.isdisjoint(node.free)

    def _twins(self) -> Names:
        return {column: column.twin() for column in self._outer}

    def _domain(self) -> tuple[Relation, Names]:
        if self._shared is None:
            self.left, self._shared = build.share(self.left, "outer")
        plan, renamed = build.read(self._shared)
        names = {column: renamed[column] for column in self._outer}
        return Aggregate(plan, tuple(names.values())), names

    def _filter(self, source: Relation, condition: Scalar) -> tuple[Relation, Names]:
        equal = {} if self._needs_domain or self._depends(source) else _equated(condition, source)
        if not all(column in equal for column in self._outer):
            source, names = self.push(source)
            return Filter(source, build.rename(condition, names)), names
        # Each outer column equals a value of the input, so that value can stand for it.
        names = self._twins()
        terms = [term for term in logic.conjuncts(condition) if term not in [equal[c][1] for c in names]]
        source = build.extend(source, [(names[column], equal[column][0]) for column in names])
        return build.where(
            source, [*map(logic.is_not_null, names.values()), *[build.rename(x, names) for x in terms]]
        ), names

    def _aggregate(self, node: Aggregate) -> tuple[Relation, Names]:
        groups, names = self.groups(node)
        if node.keys:
            return groups, names
        # With no keys, a value without input rows still gets its row.
        inner = {column: column.twin() for column in node.defines}
        groups = groups.but(calls=tuple((inner[column], call) for column, call in node.calls))
        domain, every = self._domain()
        joined = Join("left", domain, groups, logic.all_same(every.values(), names.values()))
        filled = [(column, when_unmatched(inner[column], call)) for column, call in node.calls]
        return build.extend(joined, filled), every

    def _join(self, node: Join) -> tuple[Relation, Names]:
        if node.kind == "inner" and not self._depends(node.left):
            if not self._depends(node.right):
                return self._filter(node.but(condition=TRUE), node.condition)
            node = node.but(left=node.right, right=node.left)
        left, names = self.push(node.left)
        condition = build.rename(node.condition, names)
        if node.kind != "full" and not self._depends(node.right):
            return node.but(left=left, condition=condition), names
        right, others = self.push(node.right)
        condition = logic.all_of([logic.all_same(names.values(), others.values()), condition])
        joined = node.but(left=left, right=right, condition=condition)
        if node.kind != "full":
            return joined, names
        either = self._twins()
        return build.extend(joined, [(either[c], logic.coalesce(names[c], others[c])) for c in either]), either

    def _limit(self, node: Limit) -> tuple[Relation, Names]:
        source, order = (node.input.input, node.input.keys) if isinstance(node.input, Sort) else (node.input, ())
        source, names = self.push(source)
        number = Column("row_number", t.BIGINT)
        ranked = Window(source, ((number, WindowCall("row_number", (), t.BIGINT, tuple(names.values()), order)),))
        bounds = [logic.compare(">", number, bigint(node.offset))] if node.offset else []
        if node.count is not None:
            bounds.append(logic.compare("<=", number, bigint(min(node.offset + node.count, t.BIGINT.bounds[1]))))
        return build.where(ranked, bounds), names

    def _union(self, node: Union | Recursion) -> tuple[Relation, Names]:
        if isinstance(node, Recursion):
            # Its rows carry their outer values from round to round, and must end for each of them.
            self._dependent.add(node.token)
            self._needs_domain = True
        pushed = [self.push(branch) for branch in node.branches]
        names = self._twins()
        sources = tuple((*own, *more.values()) for own, (_, more) in zip(node.sources, pushed, strict=True))
        branches = tuple(branch for branch, _ in pushed)
        return node.but(branches=branches, sources=sources, outputs=(*node.outputs, *names.values())), names


def _equated(condition: Scalar, source: Relation) -> dict[Scalar, tuple[Scalar, Scalar]]:
    """For each operand that the condition equates with a value of the source: that value, and the term."""
    found: dict[Scalar, tuple[Scalar, Scalar]] = {}
    for term in logic.conjuncts(condition):
        if isinstance(term, Call) and term.name == "=" and term.effect == Effect.NONE:
            for operand, value in (term.args, term.args[::-1]):
                # Equal floats or intervals can still differ, as 0.0 and -0.0 do.
                exact = value.type.has_one_form
                if exact and value.columns and value.columns <= source.column_set:
                    found[operand] = value, term
    return found
