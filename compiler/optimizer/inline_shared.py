"""Put a shared plan in the place of its reads, if it has only one or is no more than a filtered scan.

WITH c AS (Filter(Scan t)) Join(c, c)      ->      Join(Filter(Scan t), Filter(Scan t))
"""

import functools
from collections import Counter
from collections.abc import Callable

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra.relations import Filter, Leaf, Project, Reference, Relation, Shared
from sqlmr.compiler.algebra.scalars import Effect
from sqlmr.compiler.algebra.sharing import replace_references, shared_plans
from sqlmr.compiler.statistics.estimator import Estimator


def inline_shared(root: Relation, estimator: Estimator) -> Relation:
    return inlined(root, lambda plan, readers: readers == 1 or _is_cheap(plan))


def inlined(root: Relation, should_inline: Callable[[Relation, int], bool]) -> Relation:
    """`should_inline` gets each shared plan and the number of its readers."""
    plans = [root, *[shared.plan for shared in shared_plans(root)]]
    uses = Counter(reference.target for plan in plans for reference in plan.references)

    @functools.cache
    def rewritten(shared: Shared) -> Shared:
        plan = replace_references(shared.plan, resolve)
        return shared if plan is shared.plan else Shared(shared.name, plan)

    def resolve(reference: Reference) -> Relation:
        target = rewritten(reference.target)
        if not should_inline(target.plan, uses[reference.target]):
            return reference if target is reference.target else reference.but(target=target)
        names = {source: own for own, source in reference.source_columns().items()}
        return build.keep(build.copy(target.plan, names)[0], reference.outputs)

    return replace_references(root, resolve) if uses else root


def _is_cheap(plan: Relation) -> bool:
    return all(
        isinstance(node, Leaf | Filter | Project) and all(term.effect < Effect.PINNED for term in node.terms)
        for node in plan.walk()
    )
