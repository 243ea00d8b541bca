"""Checks that a plan is well formed. The tests run it after every rule."""

from sqlmr.compiler.algebra.relations import Project, Reference, Relation, Union
from sqlmr.compiler.algebra.sharing import shared_plans


def faults(root: Relation) -> list[str]:
    found = []
    for plan in [root, *[shared.plan for shared in shared_plans(root)]]:
        found += [f"{column.name} does not resolve" for column in plan.free]
        for node in plan.walk():
            kind = type(node).__name__
            if len(node.columns) != len(node.column_set):
                found.append(f"{kind} has a column twice")
            if isinstance(node, Reference) and not {c.id for c in node.target.plan.columns} >= set(node.sources):
                found.append(f"a read of {node.target.name} wants a column that it lacks")
            pairs = list(node.items) if isinstance(node, Project) else []
            if isinstance(node, Union):
                pairs = [pair for own in node.sources for pair in zip(node.outputs, own, strict=True)]
            found += [f"{kind} puts {b.type} in {a.name}, a {a.type}" for a, b in pairs if a.type != b.type]
    return found
