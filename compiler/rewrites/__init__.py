"""Rewrites on the sqlglot tree that shrink the language the binder must know."""

from collections.abc import Callable

from sqlglot import exp

from sqlmr.compiler.rewrites.expand_between import expand_between
from sqlmr.compiler.rewrites.expand_simple_case import expand_simple_case
from sqlmr.compiler.rewrites.inline_named_windows import inline_named_windows
from sqlmr.compiler.rewrites.lower_within_group import lower_within_group
from sqlmr.compiler.rewrites.mark_macro_parameters import mark_macro_parameters
from sqlmr.compiler.rewrites.name_outputs import name_outputs

# Each rewrite takes one node of its class, and returns that node or its replacement.
REWRITES: tuple[tuple[type[exp.Expr], Callable[..., exp.Expr]], ...] = (
    (exp.Select, name_outputs),
    (exp.Select, inline_named_windows),
    (exp.WithinGroup, lower_within_group),
    (exp.Between, expand_between),
    (exp.Case, expand_simple_case),
    (exp.MacroOverload, mark_macro_parameters),
)


def rewrite(statement: exp.Expr) -> exp.Expr:
    """Rewrite a freshly parsed statement, which is used up."""
    nodes = list(statement.walk())
    for kind, rule in REWRITES:
        # Children first, so that a rule that copies an operand copies it rewritten.
        for node in reversed(nodes):
            if type(node) is kind:
                node.replace(placeholder := exp.Null())
                placeholder.replace(rule(node))
    return statement
