"""Choose the order of each group of inner joins, by what the cost model expects their hash joins to take.

    Join(Join(fact, large), filtered)      ->      Join(Join(fact, filtered), large)

Dynamic programming finds the best bushy tree for up to MOST_EXHAUSTIVE inputs. A larger group is first
shrunk to that size by greedily taking the join with the smallest result. The smaller side goes right.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import Join, Project, Relation
from sqlmr.compiler.algebra.scalars import Call, Column, Effect, Scalar
from sqlmr.compiler.algebra.sharing import rewrite_each
from sqlmr.compiler.costs.algorithms import Rows, filtered_hash_join
from sqlmr.compiler.statistics.columns import ColumnEstimate, match_fraction
from sqlmr.compiler.statistics.estimator import Estimator

MOST_EXHAUSTIVE = 8


def order_joins(root: Relation, estimator: Estimator) -> Relation:
    def visit(node: Relation) -> Relation:
        if not (isinstance(node, Join) and _is_movable(node)):
            return node.map_inputs(visit)
        leaves: list[Relation] = []
        terms: list[Scalar] = []
        _flatten(node, leaves, terms)
        return build.keep(_Search([visit(leaf) for leaf in leaves], terms, estimator).best(), node.columns)

    return rewrite_each(root, visit)


def _is_movable(join: Join) -> bool:
    return join.kind == "inner" and join.condition.effect < Effect.PINNED


def _flatten(node: Relation, leaves: list[Relation], terms: list[Scalar]) -> None:
    inner = node
    while isinstance(inner, Project) and not inner.computed:
        inner = inner.input
    if isinstance(inner, Join) and _is_movable(inner):
        _flatten(inner.left, leaves, terms)
        _flatten(inner.right, leaves, terms)
        terms += logic.conjuncts(inner.condition)
    else:
        leaves.append(node)


@dataclass(slots=True)
class _Tree:
    """`members` and `neighbours` are sets of inputs, as bits. Its `plan` is settled, or else two sides to join."""

    members: int
    neighbours: int
    rows: float
    width: float
    cost: float
    plan: Relation | tuple[_Tree, _Tree]


@dataclass(slots=True)
class _Operand:
    member: int
    value: Scalar
    estimate: ColumnEstimate


@dataclass(slots=True)
class _Equal:
    """Values of single inputs that are all equal, by `=` or by `same`."""

    name: str
    operands: list[_Operand]
    members: int = 0

    def of(self, tree: _Tree) -> _Operand:
        return next(operand for operand in self.operands if operand.member & tree.members)


class _Search:
    def __init__(self, leaves: list[Relation], terms: list[Scalar], estimator: Estimator) -> None:
        self._leaves = {1 << place: leaf for place, leaf in enumerate(leaves)}
        self._owners = {column: bit for bit, leaf in self._leaves.items() for column in leaf.columns}
        self._estimator = estimator
        self._equal: list[_Equal] = []
        self._others: list[tuple[int, Scalar, float]] = []
        for term in terms:
            if not self._add_equality(term):
                self._others.append((self._members(term), term, estimator.selectivity(term, self._column)))
        for equal in self._equal:
            equal.operands.sort(key=lambda operand: operand.estimate.distinct)
            equal.members = sum({operand.member for operand in equal.operands})

    def _column(self, column: Column) -> ColumnEstimate:
        return self._estimator.column(self._leaves[self._owners[column]], column)

    def _members(self, value: Scalar) -> int:
        return sum({self._owners.get(column, 0) for column in value.columns})

    def _add_equality(self, term: Scalar) -> bool:
        if not (isinstance(term, Call) and term.name in ("=", "same")):
            return False
        members = [self._members(value) for value in term.args]
        if members[0] == members[1] or any(member not in self._leaves for member in members):
            return False
        operands = [
            _Operand(member, value, self._estimator.value(self._leaves[member], value))
            for member, value in zip(members, term.args, strict=True)
        ]
        known = [e for e in self._equal if e.name == term.name and any(o.value in term.args for o in e.operands)]
        merged = {operand.value: operand for operand in [*[o for e in known for o in e.operands], *operands]}
        if len({operand.member for operand in merged.values()}) < len(merged):
            known, merged = [], {operand.value: operand for operand in operands}  # one value per input
        self._equal = [e for e in self._equal if not any(e is other for other in known)]
        self._equal.append(_Equal(term.name, list(merged.values())))
        return True

    def best(self) -> Relation:
        links = [equal.members for equal in self._equal] + [members for members, _, _ in self._others]
        trees = []
        for bit, leaf in self._leaves.items():
            neighbours = 0
            for link in links:
                neighbours |= link if link & bit else 0
            trees.append(_Tree(bit, neighbours, self._estimator.rows(leaf), self._estimator.width(leaf), 0.0, leaf))
        trees = self._exhaustive(self._greedy(trees))
        while len(trees) > 1:  # no condition links these
            trees.sort(key=lambda tree: tree.rows)
            trees[:2] = [self._join(trees[0], trees[1])]
        unplaced = [term for members, term, _ in self._others if members.bit_count() < 2]
        return build.where(self._build(trees[0]), unplaced)

    def _greedy(self, trees: list[_Tree]) -> list[_Tree]:
        joined: dict[tuple[int, int], _Tree] = {}
        while len(trees) > MOST_EXHAUSTIVE:
            pairs = [(a, b) for a, b in itertools.combinations(trees, 2) if a.neighbours & b.members]
            if not pairs:
                break
            for a, b in pairs:
                if (a.members, b.members) not in joined:
                    joined[a.members, b.members] = self._join(a, b)
            best = min((joined[a.members, b.members] for a, b in pairs), key=lambda tree: (tree.rows, tree.cost))
            trees = [*[tree for tree in trees if not tree.members & best.members], self._settled(best)]
        return trees

    def _settled(self, tree: _Tree) -> _Tree:
        """A join that has been chosen is estimated in full, since it may narrow its keys for the joins after it."""
        join = self._build(tree)
        for operand in (operand for equal in self._equal for operand in equal.operands):
            if operand.member & tree.members:
                operand.estimate = self._estimator.value(join, operand.value)
        return _Tree(tree.members, tree.neighbours, self._estimator.rows(join), tree.width, tree.cost, join)

    def _exhaustive(self, trees: list[_Tree]) -> list[_Tree]:
        """The best tree for each connected part."""
        by_size: list[dict[int, _Tree]] = [{}, {tree.members: tree for tree in trees}]
        for size in range(2, min(len(trees), MOST_EXHAUSTIVE) + 1):
            best: dict[int, _Tree] = {}
            for smaller in range(1, size // 2 + 1):
                for a, b in itertools.product(by_size[smaller].values(), by_size[size - smaller].values()):
                    if a.members & b.members or not a.neighbours & b.members:
                        continue
                    known = best.get(a.members | b.members)
                    if known is None or a.cost + b.cost < known.cost:
                        tree = self._join(a, b)
                        if known is None or tree.cost < known.cost:
                            best[tree.members] = tree
            by_size.append(best)
        parts, covered = [], 0
        for tree in (tree for level in reversed(by_size) for tree in level.values()):
            if not tree.members & covered:
                parts.append(tree)
                covered |= tree.members
        return parts

    def _between(self, a: _Tree, b: _Tree) -> tuple[list[_Equal], list[tuple[int, Scalar, float]]]:
        both = a.members | b.members
        keys = [equal for equal in self._equal if equal.members & a.members and equal.members & b.members]
        others = [o for o in self._others if not o[0] & ~both and o[0] & a.members and o[0] & b.members]
        return keys, others

    def _join(self, a: _Tree, b: _Tree) -> _Tree:
        a, b = (a, b) if a.rows >= b.rows else (b, a)
        keys, others = self._between(a, b)
        left, right = ([equal.of(side).estimate for equal in keys] for side in (a, b))
        rows = pairs = a.rows * b.rows * match_fraction(left, a.rows, right, b.rows)
        for _, _, selectivity in others:
            rows *= selectivity
        is_clustered = any(estimate.clustered for estimate in left)
        work = filtered_hash_join(Rows(b.rows, b.width), Rows(a.rows, a.width), pairs, is_clustered=is_clustered)
        width, cost = a.width + b.width, a.cost + b.cost + self._estimator.rates.price(work)
        return _Tree(a.members | b.members, a.neighbours | b.neighbours, max(rows, 1.0), width, cost, (a, b))

    def _build(self, tree: _Tree) -> Relation:
        if isinstance(tree.plan, Relation):
            return tree.plan
        a, b = tree.plan
        keys, others = self._between(a, b)
        terms = [logic.compare(equal.name, equal.of(a).value, equal.of(b).value) for equal in keys]
        return Join("inner", self._build(a), self._build(b), logic.all_of(terms + [term for _, term, _ in others]))
