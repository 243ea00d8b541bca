"""What the planning of each kind of operator works with: exchanges, estimates, and a way to plan its inputs."""

import abc
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from sqlmr.compiler.algebra.relations import Columns, Relation, Sort, Window
from sqlmr.compiler.algebra.scalars import Column, SortKey
from sqlmr.compiler.planner.access import in_ranges
from sqlmr.compiler.planner.exchanges import Exchanges
from sqlmr.compiler.planner.fragments import Fragment
from sqlmr.compiler.planner.plan import Adaptation
from sqlmr.compiler.planner.stages import Size, Stage
from sqlmr.compiler.settings import Resources, Settings
from sqlmr.compiler.statistics.estimator import Estimator

# Keys with fewer values than this many per task would leave some tasks with most of the work.
_VALUES_PER_TASK = 20


class Need(NamedTuple):
    """An operator wanted the rows of `node` partitioned by `keys` or some of them, and shuffled so many bytes."""

    node: Relation
    keys: Columns
    bytes: float


class Planner(Exchanges, abc.ABC):
    """`work_tables` has the last round's rows of each recursion whose step is being planned.

    It has None for one that runs within a task.
    """

    def __init__(
        self,
        estimator: Estimator,
        settings: Settings,
        resources: Resources,
        adaptation: Adaptation | None = None,
        started: Sequence[Stage] = (),
    ) -> None:
        super().__init__(settings, resources, adaptation, started)
        self.estimator = estimator
        self.work_tables: dict[Column, Fragment | None] = {}
        self.needs: list[Need] = []

    @abc.abstractmethod
    def plan(self, node: Relation, wanted: Columns = ()) -> Fragment:
        """`wanted` are keys that the parent would like the rows partitioned by, if a shuffle happens anyway."""

    def size(self, node: Relation) -> Size:
        return Size(self.estimator.rows(node), self.estimator.bytes(node))

    def spreads(self, node: Relation, keys: Columns, tasks: int) -> bool:
        """Whether the keys have enough values to share the node's rows out evenly."""
        return self.estimator.groups(node, keys) >= _VALUES_PER_TASK * tasks

    def is_grouped(self, fragment: Fragment, node: Relation, keys: Columns, held: float) -> bool:
        """Whether each group's rows are in one task, and the `held` bytes are spread as well as they could be."""
        if self.is_overfull(held, fragment.tasks) and keys:
            return False
        if fragment.tasks == 1:
            return True
        by = fragment.hashed or [frozenset(key.value.columns) for key in fragment.ranged]
        used = tuple(key for equal in by for key in [k for k in keys if k in equal][:1])
        if not by or len(used) < len(by):
            return False
        return set(used) == set(keys) or self.spreads(node, used, fragment.tasks)

    def grouped(self, fragment: Fragment, node: Relation, keys: Columns, held: float) -> Fragment | None:
        """The fragment with each group in one task, if that takes no shuffle."""
        ranged = (in_ranges(self, fragment, key) for key in keys)
        choices = itertools.chain([fragment], filter(None, ranged))
        return next((choice for choice in choices if self.is_grouped(choice, node, keys, held)), None)

    def shuffle_keys(self, node: Relation, keys: Columns, wanted: Columns) -> Columns:
        """Those of the keys that also serve the parent, if they are enough; else all."""
        common = tuple(key for key in wanted if key in keys)
        enough = common and self.spreads(node, common, self.buckets_for(self.estimator.bytes(node)))
        return common if enough else keys

    def in_order(self, fragment: Fragment, node: Sort | Window) -> Fragment:
        """Partitioned by ranges of the node's order."""
        if self.work_tables and node.free:
            return self.gather(fragment, "a sort inside a recursion")
        order = node.keys if isinstance(node, Sort) else node.order
        if isinstance(key := order[0].value, Column) and order[0] == SortKey(key):
            fragment = in_ranges(self, fragment, key) or fragment
        return self.by_range(self.measured(node.input, fragment), order)
