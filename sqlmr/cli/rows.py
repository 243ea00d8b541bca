"""A result on its way out."""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlmr.errors import Interrupted
from sqlmr.result import Result

Row = tuple[str | None, ...]

_NUMERIC = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)")


def is_numeric(kind: str) -> bool:
    return bool(_NUMERIC.fullmatch(kind))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass(frozen=True)
class Rows:
    """Reads a result a batch at a time, until `stop` is set."""

    result: Result
    stop: threading.Event = field(default_factory=threading.Event)

    def batches(self) -> Iterator[Result]:
        for batch in self.result.batches():
            if self.stop.is_set():
                raise Interrupted
            yield batch

    def texts(self) -> Iterator[Row]:
        return (row for batch in self.batches() for row in batch.to_text().iter_rows())
