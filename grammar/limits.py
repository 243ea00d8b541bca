"""Size limits on a statement, checked before anything recurses over it."""

from sqlglot import exp

from sqlmr.errors import LimitError
from sqlmr.grammar.trees import nodes_of

MAX_CHARACTERS = 5_000_000
MAX_DEPTH = 800
MAX_LIST_ITEMS = 100_000
MAX_TERMS = 10_000
MAX_BRANCHES = 2_000
MAX_TABLES = 200


def check_length(text: str) -> None:
    check_count(len(text), MAX_CHARACTERS, "characters of SQL text")


def check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise LimitError(f"The statement has more than the limit of {limit:,} {what}.")


def check_tree(statement: exp.Expr) -> None:
    """A chain of one set operator counts as one level, since the binder walks it in a loop."""
    if len(nodes_of(statement)) <= MAX_DEPTH:
        return
    pending = [(statement, 0, 2)]
    while pending:
        node, depth, branches = pending.pop()
        check_count(depth, MAX_DEPTH, "levels of nested operators and clauses")
        if isinstance(node, exp.SetOperation):
            check_count(branches, MAX_BRANCHES, "branches in a set operation")
        for child in node.iter_expressions():
            if child.arg_key == "this" and continues_chain(node, child):
                pending.append((child, depth, branches + 1))
            else:
                pending.append((child, depth + 1, 2))


def continues_chain(node: exp.Expr, left: exp.Expr) -> bool:
    """Whether `left` is the same kind of UNION as its parent `node`, with nothing of its own."""
    return (
        type(node) is type(left) is exp.Union
        and all(bool(node.args.get(flag)) == bool(left.args.get(flag)) for flag in ("distinct", "by_name"))
        and not any(left.args.get(clause) for clause in ("with_", "order", "limit", "offset"))
    )
