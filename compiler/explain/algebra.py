"""Relational algebra as an indented tree, and as a formula."""

from collections.abc import Callable, Sequence

from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    Leaf,
    Project,
    Reference,
    Relation,
    Scan,
    Sort,
    Union,
    Unnest,
    Window,
)
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.algebra.sharing import shared_plans
from sqlmr.compiler.explain.definitions import nodes_of
from sqlmr.compiler.explain.notation import Notation

_SYMBOLS = {Filter: "σ", Project: "π", Aggregate: "γ", Sort: "τ", Window: "ω", Unnest: "μ"}
_JOINS = {"inner": "⋈", "left": "⟕", "full": "⟗", "semi": "⋉", "anti": "▷"}


def as_tree(root: Relation, *, with_unused: bool = True) -> str:
    notation = _notation(root, with_unused=with_unused)

    def lines(node: Relation, depth: int) -> list[str]:
        below = [line for source in node.inputs for line in lines(source, depth + 1)]
        for subquery in node.subqueries:
            below += [f"{'  ' * (depth + 1)}subquery:", *lines(subquery.plan, depth + 2)]
        return ["  " * depth + " ".join(notation.operator(node)).rstrip(), *below]

    return _with_shared(root, lambda plan, is_shared: "\n" * is_shared + "\n".join(lines(plan, is_shared)))


def as_formula(root: Relation) -> str:
    """A projection that only drops columns is left out, unless it is the outermost."""
    notation = _notation(root)

    def formula(node: Relation) -> str:
        inputs = [formula(source) for source in node.inputs]
        if isinstance(node, Project) and node is not root:
            node = node.but(items=tuple(node.computed.items()))
            if not node.items:
                return inputs[0]
        kind, details = notation.operator(node)
        details += "".join(f"; subquery = {formula(subquery.plan)}" for subquery in node.subqueries)
        match node:
            case Scan(_, source) | Reference(_, source):
                return source.name
            case Join(join) if join == "inner" and not node.condition.columns:
                return f"({inputs[0]} × {inputs[1]})"
            case Join(join):
                return f"({inputs[0]} {_JOINS.get(join, f'⋈{join}')}[{details}] {inputs[1]})"
            case Union():
                return f"({' ∪ '.join(inputs)})"
        symbol = "δ" if kind == "distinct" else _SYMBOLS.get(type(node), kind)
        return f"{symbol}[{details}]({', '.join(inputs)})" if inputs else f"{symbol}({details})"

    return _with_shared(root, lambda plan, is_shared: " " * is_shared + formula(plan))


def _with_shared(root: Relation, spell: Callable[[Relation, bool], str]) -> str:
    definitions = [f"{shared.name} :={spell(shared.plan, True)}" for shared in shared_plans(root)]
    return "\n".join([*definitions, spell(root, False)])


def _notation(root: Relation, *, with_unused: bool = True) -> Notation:
    plans = [root, *[shared.plan for shared in shared_plans(root)]]
    return Notation(plans, None if with_unused else _used_columns(root, list(nodes_of(plans))))


def _used_columns(root: Relation, nodes: Sequence[Relation]) -> set[Column]:
    """Those that an operator or the answer needs. Passing a column on is no use of it."""
    used = set(root.columns)
    for node in nodes:
        terms = node.computed.values() if isinstance(node, Project) else () if isinstance(node, Leaf) else node.terms
        used.update(*[term.columns for term in terms])
        used.update(*[subquery.plan.columns for subquery in node.subqueries if subquery.kind != "exists"])
    references = [node for node in nodes if isinstance(node, Reference)]
    while more := {source for r in references for own, source in r.source_columns().items() if own in used} - used:
        used |= more
    return used
