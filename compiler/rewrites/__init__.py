"""Rewrites on the sqlglot tree that shrink the language the binder must know."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from sqlglot import exp
from sqlglot.transforms import inherit_struct_field_names

from sqlmr.compiler.rewrites import gather_call_modifiers as modifiers
from sqlmr.compiler.rewrites import lower_operators as operators
from sqlmr.compiler.rewrites import standardize_clauses as clauses
from sqlmr.compiler.rewrites.expand_between import expand_between
from sqlmr.compiler.rewrites.expand_row_comparisons import expand_row_comparison
from sqlmr.compiler.rewrites.expand_simple_case import expand_simple_case
from sqlmr.compiler.rewrites.gather_properties import gather_properties
from sqlmr.compiler.rewrites.inline_named_windows import inline_named_windows
from sqlmr.compiler.rewrites.lower_within_group import lower_inner_order, lower_within_group
from sqlmr.compiler.rewrites.mark_macro_parameters import mark_macro_parameters
from sqlmr.compiler.rewrites.match_star_names import match_star_names
from sqlmr.compiler.rewrites.name_outputs import name_outputs
from sqlmr.compiler.rewrites.nest_from_items import nest_joins, nest_sources
from sqlmr.compiler.rewrites.unpack_stars import unpack_stars
from sqlmr.grammar.dialects import OWN, dialect_of, mark
from sqlmr.grammar.expressions import NAVIGATIONS
from sqlmr.grammar.nodes import ModifiedCall
from sqlmr.grammar.operators import OPERATOR_NAMES
from sqlmr.grammar.trees import nodes_of

# A rule takes a node of one of its classes, and returns that node or its replacement.
Rule = Callable[..., exp.Expr]
Pass = dict[type[exp.Expr], list[Rule]]

_QUERIES = (exp.Select, exp.Union, exp.Except, exp.Intersect)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)


def _pass(*rules: tuple[Iterable[type[exp.Expr]], Rule]) -> Pass:
    by_class: Pass = defaultdict(list)
    for kinds, rule in rules:
        for kind in kinds:
            by_class[kind].append(rule)
    return dict(by_class)


PASSES = (
    # One form for what sqlglot's tree has in several.
    _pass(
        ([exp.Array], inherit_struct_field_names),
        ([exp.Anonymous], operators.lower_array_subquery),
        ([exp.Anonymous], modifiers.gather_inner_modifiers),
        (NAVIGATIONS.values(), modifiers.name_navigation),
        ([exp.Filter], modifiers.gather_filter),
        ([exp.IgnoreNulls, exp.RespectNulls], modifiers.gather_null_treatment),
        ([exp.WithinGroup], lower_within_group),
        (OPERATOR_NAMES, operators.lower_operator),
        ([exp.Escape], operators.lower_escape),
        (_COMPARISONS, operators.lower_quantifier),
        ([exp.Is], operators.lower_negated_is),
        ([exp.In], operators.lower_in_unnest),
        ([exp.Bracket], operators.lower_subscript),
        (operators.KEYWORD_FORMS, operators.lower_keyword_form),
        ([exp.Fetch], clauses.fetch_as_limit),
        ([exp.Limit], clauses.limit_all_as_null),
        ([exp.Group], clauses.gather_grouping_sets),
        ([exp.WindowSpec], clauses.complete_frame),
        ([exp.Ordered], clauses.complete_sort_key),
        (_QUERIES, clauses.sort_by_as_order),
        (clauses.QUERY_HOLDERS, clauses.unwrap_queries),
        ([exp.Subquery], clauses.unwrap_scalar_subquery),
        ([exp.Create, exp.Insert], clauses.name_columns),
        ([exp.Create], gather_properties),
        ([exp.Select], nest_joins),
        ([exp.Update, exp.Delete, exp.Merge], nest_sources),
        ([exp.Select], match_star_names),
    ),
    _pass(([exp.Select], name_outputs)),
    # What other nodes can say.
    _pass(
        ([exp.Select], inline_named_windows),
        ([ModifiedCall], lower_inner_order),
        ([exp.Anonymous, ModifiedCall], unpack_stars),
        ([exp.Between], expand_between),
        ([*_COMPARISONS, exp.In], expand_row_comparison),
        ([exp.Case], expand_simple_case),
        ([exp.MacroOverload], mark_macro_parameters),
    ),
)


def rewrite(statement: exp.Expr) -> exp.Expr:
    """Rewrite a freshly parsed statement, which is used up."""
    has_other_dialects = None
    for rules in PASSES:
        nodes = nodes_of(statement)
        if has_other_dialects is None:
            has_other_dialects = any(dialect_of(node) != OWN for node in nodes)
        # Children first, so that a rule that copies an operand copies it rewritten.
        for node in reversed(nodes):
            for rule in rules.get(type(node), ()):
                if _apply(rule, node) is not node:
                    break
        if has_other_dialects:
            mark(statement, OWN)
    return statement


def _apply(rule: Rule, node: exp.Expr) -> exp.Expr:
    """What a rule makes is in the dialect of its node, and stands at the node's place in the text."""
    parent, name, index = node.parent, node.arg_key, node.index
    result = rule(node)
    if result is not node and parent is not None and name is not None:
        parent.set(name, result, index)
        result.meta.setdefault("start", node.meta.get("start"))
        result.meta.setdefault("dialect", dialect_of(node))
    return result
