"""Walks and rewrites a plan together with the shared plans that it reads."""

import functools
from collections.abc import Callable, Mapping

from sqlmr.compiler.algebra.relations import Reference, Relation, Shared, Subquery
from sqlmr.compiler.algebra.scalars import Term


def shared_plans(root: Relation) -> list[Shared]:
    """Every shared plan under the root, each after those that it reads."""
    ordered: dict[Shared, None] = {}

    def visit(plan: Relation) -> None:
        for reference in plan.references:
            if reference.target not in ordered:
                visit(reference.target.plan)
                ordered[reference.target] = None

    visit(root)
    return list(ordered)


def replace_references(plan: Relation, change: Callable[[Reference], Relation]) -> Relation:
    def in_plan(node: Relation) -> Relation:
        if isinstance(node, Reference):
            return change(node)
        if not node.references:
            return node
        node = node.map_inputs(in_plan)
        return node.map_terms(in_term) if node.subqueries else node

    @functools.cache
    def in_term(term: Term) -> Term:
        if Subquery not in term.kinds:
            return term
        return (term.but(plan=in_plan(term.plan)) if isinstance(term, Subquery) else term).map_terms(in_term)

    return in_plan(plan)


def rewrite_each(root: Relation, rule: Callable[[Relation], Relation]) -> Relation:
    """Apply a rule to each shared plan, sources first, and then to the root."""
    rewritten: dict[Shared, Shared] = {}

    def relink(plan: Relation) -> Relation:
        if all(new is old for old, new in rewritten.items()):
            return plan
        return replace_references(plan, lambda reference: reference.but(target=rewritten[reference.target]))

    for shared in shared_plans(root):
        plan = rule(relink(shared.plan))
        rewritten[shared] = shared if plan is shared.plan else Shared(shared.name, plan)
    return rule(relink(root))


def with_plans(root: Relation, plans: Mapping[Shared, Relation]) -> Relation:
    """The root, reading new plans for the shared ones. The new plans still refer to the old ones."""
    rewritten: dict[Shared, Shared] = {}

    def relink(reference: Reference) -> Relation:
        old = reference.target
        if old not in rewritten:
            rewritten[old] = Shared(old.name, replace_references(plans[old], relink))
        return reference.but(target=rewritten[old])

    return replace_references(root, relink) if plans else root


def with_replaced(root: Relation, reads: Mapping[Relation, Relation]) -> Relation:
    """The root and its shared plans, in which some operators have become reads of further shared plans."""
    if not reads:
        return root

    def replaced(node: Relation) -> Relation:
        return reads.get(node) or node.map_inputs(replaced)

    added = {each.target: each.target.plan for read in reads.values() for each in read.references}
    return with_plans(replaced(root), {shared: replaced(shared.plan) for shared in shared_plans(root)} | added)


def bottom_up(plan: Relation, rule: Callable[[Relation], Relation]) -> Relation:
    if inputs := plan.inputs:
        plan = plan.with_inputs(tuple([bottom_up(source, rule) for source in inputs]))
    return rule(plan)
