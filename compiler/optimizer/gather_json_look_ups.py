"""Move a projection's JSON look-ups into the projection below it, if that looks into the same documents.

The look-ups of one projection share a single check of each document.

Project(Project(t, a = j ->> 'a'), b = j ->> 'b')      ->      Project(Project(t, a = j ->> 'a', b = j ->> 'b'), b)
"""

from sqlmr.compiler.algebra.relations import Project, Relation
from sqlmr.compiler.algebra.scalars import Effect
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.functions.json import documents_in
from sqlmr.compiler.statistics.estimator import Estimator


def gather_json_look_ups(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, _gather))


def _gather(node: Relation) -> Relation:
    if not (isinstance(node, Project) and isinstance(below := node.input, Project)):
        return node
    candidates = {column: value for column, value in node.computed.items() if value.effect == Effect.FAILS}
    if not candidates:
        return node
    documents = {document for value in below.computed.values() for document in documents_in(value)}
    moved = {
        column: value
        for column, value in candidates.items()
        if documents & documents_in(value) and value.columns.isdisjoint(below.computed)
    }
    if not moved:
        return node
    items = tuple((column, column if column in moved else value) for column, value in node.items)
    return Project(_gather(Project(below.input, (*below.items, *moved.items()))), items)
