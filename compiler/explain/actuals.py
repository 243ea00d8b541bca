"""What a stage really did, for EXPLAIN ANALYZE."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlmr.compiler.algebra.relations import Relation

# Where an operator is in its stage: which input leads to it at each step from the root.
Address = tuple[int, ...]


def addressed(node: Relation, address: Address = ()) -> Iterator[tuple[Address, Relation]]:
    """Parents first, as explain lists them."""
    yield address, node
    for place, source in enumerate(node.inputs):
        yield from addressed(source, (*address, place))


@dataclass
class Actual:
    """`rows` has a number for each partition of its output, and `seconds` for each task that ran.

    `operators` has the rows of those that were counted.
    """

    rows: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    bytes: int = 0
    spilled: int = 0
    operators: dict[Address, int] = field(default_factory=dict)

    @property
    def skew(self) -> float:
        """The largest partition over the mean."""
        return max(self.rows) * len(self.rows) / sum(self.rows) if any(self.rows) else 1.0
