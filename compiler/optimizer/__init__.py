"""Rewrites the algebra, one rule a file. No rule changes the columns of the plan."""

from collections.abc import Callable, Iterator

from sqlmr.compiler.algebra.relations import Relation
from sqlmr.compiler.optimizer.bound_differences import bound_differences
from sqlmr.compiler.optimizer.bound_recursions import bound_recursions
from sqlmr.compiler.optimizer.compute_join_keys import compute_join_keys
from sqlmr.compiler.optimizer.count_modes import count_modes
from sqlmr.compiler.optimizer.decorrelate import decorrelate
from sqlmr.compiler.optimizer.drop_checks import drop_checks
from sqlmr.compiler.optimizer.drop_needless import drop_needless
from sqlmr.compiler.optimizer.expand_full_joins import expand_full_joins
from sqlmr.compiler.optimizer.find_anti_joins import find_anti_joins
from sqlmr.compiler.optimizer.gather_json_look_ups import gather_json_look_ups
from sqlmr.compiler.optimizer.group_whole_windows import group_whole_windows
from sqlmr.compiler.optimizer.inline_growing_joins import inline_growing_joins
from sqlmr.compiler.optimizer.inline_shared import inline_shared
from sqlmr.compiler.optimizer.join_set_operations import join_set_operations
from sqlmr.compiler.optimizer.limit_groups import limit_groups
from sqlmr.compiler.optimizer.narrow_quantiles import narrow_quantiles
from sqlmr.compiler.optimizer.narrow_top_rows import narrow_top_rows
from sqlmr.compiler.optimizer.order_joins import order_joins
from sqlmr.compiler.optimizer.prefilter_joins import prefilter_joins
from sqlmr.compiler.optimizer.pregroup_aggregates import pregroup_aggregates
from sqlmr.compiler.optimizer.prune_columns import prune_columns
from sqlmr.compiler.optimizer.prune_structs import prune_structs
from sqlmr.compiler.optimizer.push_aggregates import push_aggregates
from sqlmr.compiler.optimizer.push_filters import push_filters
from sqlmr.compiler.optimizer.share_aggregates import share_aggregates
from sqlmr.compiler.optimizer.share_scans import share_scans
from sqlmr.compiler.optimizer.simplify import simplify
from sqlmr.compiler.optimizer.sink_semi_joins import sink_semi_joins
from sqlmr.compiler.optimizer.split_distinct import split_distinct
from sqlmr.compiler.optimizer.unnest_memberships import unnest_memberships
from sqlmr.compiler.statistics.estimator import Estimator

Rule = Callable[[Relation, Estimator], Relation]

RULES: tuple[Rule, ...] = (
    decorrelate,
    inline_shared,
    bound_recursions,
    simplify,
    push_filters,
    find_anti_joins,
    drop_needless,
    prune_columns,
    prune_structs,
    expand_full_joins,
    group_whole_windows,
    narrow_quantiles,
    count_modes,
    split_distinct,
    inline_shared,
    inline_growing_joins,
    share_aggregates,
    sink_semi_joins,
    order_joins,
    join_set_operations,
    unnest_memberships,
    bound_differences,
    compute_join_keys,
    pregroup_aggregates,
    push_aggregates,
    prefilter_joins,
    share_scans,
    narrow_top_rows,
    drop_checks,
    gather_json_look_ups,
    prune_columns,
    limit_groups,
)


def steps(plan: Relation, estimator: Estimator) -> Iterator[tuple[str, Relation]]:
    """Each rule's name, and the plan after it."""
    for rule in RULES:
        plan = rule(plan, estimator)
        yield rule.__name__, plan
