"""Draws a bar for each stage of a running query."""

import sys
from collections.abc import Sequence

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sqlmr.cli.terminal import clipped, visible
from sqlmr.runtime.scheduler.progress import StageProgress


class ProgressDisplay:
    """Nothing of it stays on the screen."""

    def __init__(self) -> None:
        console = Console(file=sys.stderr)
        self._live = Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )

    def draw(self, status: str, stages: Sequence[StageProgress]) -> None:
        width, height = self._live.console.size
        bars = Table.grid(padding=(0, 1))
        for justify in ("right", "left", "left", "right"):
            bars.add_column(justify=justify, no_wrap=True)
        for stage in _most_telling(stages, max(1, height - 3)):
            bar = ProgressBar(stage.tasks, stage.done, width // 3, complete_style="cyan", finished_style="green")
            work = Text(clipped(visible(stage.work), width // 2 - 5))
            bars.add_row(f"s{stage.number}", work, bar, f"{stage.done:,}/{stage.tasks:,}")
        self._live.start()
        self._live.update(Group(bars, Text(status, "dim", no_wrap=True)), refresh=True)

    def close(self) -> None:
        self._live.stop()


def _most_telling(stages: Sequence[StageProgress], most: int) -> Sequence[StageProgress]:
    """Where there is no room for all, the finished stages at the top make way."""
    finished = next((place for place, stage in enumerate(stages) if stage.done < stage.tasks), len(stages))
    return stages[max(0, min(finished, len(stages) - most)) :][:most]
