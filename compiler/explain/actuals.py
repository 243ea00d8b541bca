"""What a stage really did, for EXPLAIN ANALYZE."""

from dataclasses import dataclass, field


@dataclass
class Actual:
    """`rows` has a number for each partition of its output, and `seconds` for each task that ran."""

    rows: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    bytes: int = 0
    spilled: int = 0

    @property
    def skew(self) -> float:
        """The largest partition over the mean."""
        return max(self.rows) * len(self.rows) / sum(self.rows) if any(self.rows) else 1.0
