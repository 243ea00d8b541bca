"""Plans a recursive CTE: within one task if all of it fits there, and else as stages that are repeated."""

from dataclasses import replace

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import Aggregate, Columns, Project, Recursion, Relation, WorkTable
from sqlmr.compiler.planner.context import Planner
from sqlmr.compiler.planner.exchanges import all_of
from sqlmr.compiler.planner.fragments import Fragment
from sqlmr.compiler.planner.plan import Loop, Pile
from sqlmr.compiler.planner.stages import EarlierRounds, LocalRecursion, PlannedJoin
from sqlmr.errors import UnsupportedError


def plan_recursion(planner: Planner, node: Recursion) -> Fragment:
    if node.free:
        raise UnsupportedError("A recursive CTE that reads the rounds of another is not supported.")
    buckets = planner.buckets_for(planner.estimator.bytes(node))
    if buckets == 1 and _has_local_step(planner, node):
        seed = planner.gather(planner.plan(node.branches[0]))
        branches, limit = (seed.root, _local_step(planner, node).root), planner.settings.recursion_limit
        rounds = min(planner.estimator.rounds(node), limit)
        root = LocalRecursion(branches, node.sources, node.outputs, node.token, node.distinct, limit, rounds)
        return Fragment(root, 1, planner.size(node))
    return _as_repeated_stages(planner, node, buckets)


def _has_local_step(planner: Planner, node: Recursion) -> bool:
    """Whether a round needs no exchange, as a trial plan shows."""
    trial = type(planner)(planner.estimator, planner.settings, planner.resources)
    step = _local_step(trial, node)
    in_stages = (below for stage in trial.stages for below in stage.root.walk())
    return step.tasks == 1 and not any(
        isinstance(below, WorkTable) and below.token == node.token for below in in_stages
    )


def _local_step(planner: Planner, node: Recursion) -> Fragment:
    planner.work_tables[node.token] = None
    step = planner.plan(node.branches[1])
    del planner.work_tables[node.token]
    return step


def _as_repeated_stages(planner: Planner, node: Recursion, buckets: int) -> Fragment:
    """Each round's rows are partitioned by whole rows, so repeats meet in one task. They stay where they are made."""

    def rows_of(branch: int, columns: Columns) -> Fragment:
        items = tuple(zip(columns, node.sources[branch], strict=True))
        fragment = planner.by_hash(planner.plan(Project(node.branches[branch], items)), columns, buckets)
        return fragment.then(Aggregate(fragment.root, columns)) if node.distinct else fragment

    def stage_of(fragment: Fragment, root: Relation) -> tuple[Fragment, int]:
        stage = planner.finish(fragment.then(root))
        return replace(fragment, root=all_of(stage, "local"), hashed=(), ranged=(), ordered=(), reason=""), stage.id

    def earlier_rounds() -> Relation:
        outputs = tuple(column.twin() for column in columns)
        return EarlierRounds((newest.root,), (columns,), outputs, node.token.id).of_stages([first])

    # A round's last stage stands in for the first stage in the next round, so both give the same columns.
    columns = node.outputs
    seed = rows_of(0, columns)
    newest, first = stage_of(seed, seed.root)
    planner.work_tables[node.token] = newest
    step = rows_of(1, columns)
    del planner.work_tables[node.token]

    old = earlier_rounds()
    unseen = PlannedJoin("anti", step.root, old, logic.all_same(columns, old.columns), reason="UNION drops repeats")
    added, last = stage_of(step, unseen if node.distinct else step.root)

    repeated = {first}
    for stage in planner.stages:
        if any(receive.stage in repeated for receive in stage.receives):
            repeated.add(stage.id)
    if node.token in node.branches[1].free:  # else the optimizer has found that one round is all
        body, limit = tuple(sorted(repeated - {first})), planner.settings.recursion_limit
        rounds = min(planner.estimator.rounds(node), limit)
        planner.measurements.append(Loop(last, node.token, body, (Pile(first),), limit, rounds))
    parts = earlier_rounds(), added.root.but(outputs=tuple(column.twin() for column in columns))
    return added.then(build.union([(part, part.columns) for part in parts], columns))
