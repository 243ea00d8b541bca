"""What a plan costs by the textbook, on the hardware of a profile: pages, their seconds, and peak memory.

Rows that stream from one operator to the next, or cross a shuffle in RAM, cost no pages. Computing is not counted.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlmr.compiler.algebra.relations import Aggregate, Filter, Join, Project, Relation, Scan, Sort, Window
from sqlmr.compiler.planner import formulas
from sqlmr.compiler.planner.fragments import HASH_OVERHEAD
from sqlmr.compiler.planner.plan import Plan
from sqlmr.compiler.planner.stages import Combine, KeyFilter, PlannedJoin, Receive, Size, SortedAggregate, Stage
from sqlmr.compiler.settings import Resources


@dataclass(frozen=True)
class Item:
    """One formula, and the page counts that it is applied to."""

    stage: int
    what: str
    formula: str
    terms: dict[str, int]
    pages: int


@dataclass(frozen=True)
class Cost:
    items: tuple[Item, ...]
    io_pages: int
    network_bytes: float
    seconds: float
    memory: dict[int, float]  # for each stage, the most that one worker holds
    buffer_pages: int


def cost_of(plan: Plan) -> Cost:
    """The workers share the pages evenly, each with a disk and a network link of its own."""
    settings, resources = plan.settings, plan.resources
    buffer_pages = max(2, resources.memory // settings.page_size)
    items = tuple(_Accounts(plan, settings.page_size, buffer_pages).items())
    io_pages, network = sum(item.pages for item in items), _network_bytes(plan, resources.workers)
    seconds = formulas.seconds(io_pages, settings.page_size, settings.seek_time, settings.disk_bandwidth)
    seconds = (seconds + network / settings.network_bandwidth) / resources.workers
    memory = {stage.id: _memory(plan, stage, resources) for stage in plan.stages}
    return Cost(items, io_pages, network, seconds, memory, buffer_pages)


def size_of(plan: Plan, node: Relation) -> Size:
    while node not in plan.sizes and node.inputs:
        node = node.inputs[0]
    return plan.sizes.get(node) or (plan.by_id[node.stage].size if isinstance(node, Receive) else Size(0, 0))


def _source(node: Relation) -> Relation:
    """The operator whose rows stream into this one's place."""
    while isinstance(node, Filter | Project | Sort | KeyFilter):
        node = node.inputs[0]
    return node


def _on_disk(stage: Stage | None) -> bool:
    return stage is not None and stage.shuffle is not None and stage.shuffle.medium == "disk"


class _Accounts:
    def __init__(self, plan: Plan, page_size: int, buffer_pages: int) -> None:
        self._plan, self._page_size, self._buffer_pages = plan, page_size, buffer_pages
        # The scans whose reading a join has paid for, in part, and the shuffles that have been paid for.
        self._read: dict[Relation, int] = {}
        self._moved: set[int] = set()

    def items(self) -> list[Item]:
        stages = self._plan.stages
        joins = [self._join(s, node) for s in stages for node in reversed([*s.root.walk()]) if isinstance(node, Join)]
        items = [*[item for stage in stages for item in self._scans(stage)], *joins, *self._sorts()]
        if not isinstance(_source(stages[-1].root), Join):
            answer = self._pages(stages[-1].size)
            items.append(Item(stages[-1].id, "write the answer", "OUT", {"OUT": answer}, answer))
        return sorted((item for item in items if item.pages), key=lambda item: item.stage)

    def _pages(self, size: Size) -> int:
        return formulas.pages(size.bytes, self._page_size)

    def _scans(self, stage: Stage) -> Iterator[Item]:
        for node in stage.root.walk():
            if isinstance(node, Scan):
                count = max(0, self._pages(size_of(self._plan, node)) - self._read.get(node, 0))
                what = f"read {'the rest of ' * (node in self._read)}{node.table.name}"
                yield Item(stage.id, what, "P", {"P": count}, count)

    def _side(self, node: Relation) -> tuple[int, bool, Relation | int]:
        """The pages that a join reads for a side, whether it shuffles them on disk, and whose they are."""
        source, size = _source(node), size_of(self._plan, node)
        sender = self._plan.by_id[source.stage] if isinstance(source, Receive) else None
        if sender and _on_disk(sender):
            size = sender.size
        moves = sender is not None and _on_disk(sender) and sender.id not in self._moved
        scan = _source(sender.root) if sender else source
        if isinstance(scan, Scan) and scan not in self._read:
            self._read[scan] = self._pages(size)
        elif not _on_disk(sender):
            return 0, False, source
        return self._pages(size), moves, sender.id if sender else source

    def _join(self, stage: Stage, node: Join) -> Item:
        (left, left_moves, first), (right, right_moves, second) = map(self._side, node.inputs)
        self._moved.update(owner for owner in (first, second) if isinstance(owner, int))
        is_written = _source(stage.root) is node and (_on_disk(stage) or stage is self._plan.stages[-1])
        out, same = self._pages(stage.size) if is_written else 0, first == second
        count = formulas.join_pages(left, right, out, moved=(left_moves, right_moves), same=same)
        if same:
            return Item(stage.id, "self-join", f"{'3' * left_moves}P(R) + OUT", {"P(R)": left, "OUT": out}, count)
        sides = "3(P(R) + P(S))" if left_moves and right_moves else f"{'3' * left_moves}P(R) + {'3' * right_moves}P(S)"
        return Item(stage.id, "join", f"{sides} + OUT", {"P(R)": left, "P(S)": right, "OUT": out}, count)

    def _sorts(self) -> Iterator[Item]:
        """Every other shuffle on disk brings rows together by key, as an external sort does."""
        for stage in self._plan.stages:
            for receive in stage.receives:
                sender = self._plan.by_id[receive.stage]
                if _on_disk(sender) and sender.id not in self._moved:
                    self._moved.add(sender.id)
                    terms = {"N": self._pages(sender.size), "B": self._buffer_pages}
                    formula = "2N(1 + ceil(log_B(N / (2(B + 1)))))"
                    yield Item(
                        stage.id,
                        f"sort the rows of stage {sender.id}",
                        formula,
                        terms,
                        formulas.sort_pages(*terms.values()),
                    )


def _network_bytes(plan: Plan, workers: int) -> float:
    sent: dict[tuple[int, str], float] = {}
    for stage in plan.stages:
        for receive in stage.receives:
            sender = plan.by_id[receive.stage]
            stays = receive.mode == "local"
            copies = min(stage.tasks, workers) if receive.mode == "broadcast" else 0 if stays else 1
            sent[sender.id, receive.mode] = sender.size.bytes * copies * (1 - 1 / workers)
    return sum(sent.values())


def _memory(plan: Plan, stage: Stage, resources: Resources) -> float:
    """What its running tasks hold, and the worker's part of the rows that wait in RAM before and after it."""
    task = min(stage.size.bytes / stage.tasks, resources.task_bytes)
    for node in stage.root.walk():
        match node:
            case PlannedJoin() if node.algorithm != "sort-merge":
                built = size_of(plan, node.left if node.build == "left" else node.right).bytes
                task += HASH_OVERHEAD * built / (1 if node.strategy == "broadcast" else stage.tasks)
            case Combine(in_batches=True):
                task += resources.task_bytes
            case Aggregate() if not isinstance(node, SortedAggregate):
                task += HASH_OVERHEAD * size_of(plan, node).bytes / stage.tasks
            case Sort() | Window():
                task += size_of(plan, node).bytes / stage.tasks
    around = [stage, *[plan.by_id[sender] for sender in {receive.stage for receive in stage.receives}]]
    waiting = sum(each.size.bytes for each in around if not _on_disk(each)) / resources.workers
    waiting = waiting if plan.settings.shuffle == "memory" else min(waiting, resources.kept_bytes)
    task += sum(each.size.bytes for each in around[1:] if _on_disk(each)) / stage.tasks
    return task * min(resources.slots, stage.tasks) + waiting
