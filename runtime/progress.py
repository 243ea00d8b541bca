"""How far a running query has come."""

import threading
from dataclasses import dataclass


@dataclass(frozen=True)
class StageProgress:
    """`work` names what the stage does, as in `map-scan-lineitem`. `done` of its `tasks` have finished."""

    number: int
    work: str
    tasks: int
    done: int


class Tracker:
    """One run of a plan, for the statement `text`. Setting `stop` interrupts it. Any thread may ask for `stages`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.stop = threading.Event()

    def stages(self) -> list[StageProgress]:
        return []
