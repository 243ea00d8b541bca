"""Draws a bar for a running statement, and one for each stage of its query."""

import sys
from collections.abc import Sequence

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sqlmr.cli.terminal import clipped, visible
from sqlmr.runtime.scheduler.progress import StageProgress
from sqlmr.runtime.scheduler.statements import StatementProgress


class ProgressDisplay:
    """Nothing of it stays on the screen."""

    def __init__(self) -> None:
        console = Console(file=sys.stderr)
        self._live = Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )

    def draw(
        self, seconds: float, hint: str, statement: StatementProgress | None, stages: Sequence[StageProgress]
    ) -> None:
        width, height = self._live.console.size
        bars = Table.grid(padding=(0, 1))
        for justify in ("right", "left", "left", "right"):
            bars.add_column(justify=justify, no_wrap=True)
        for stage in _most_telling(stages, max(1, height - 4)):
            bar = ProgressBar(stage.tasks, stage.done, width // 3, complete_style="cyan", finished_style="green")
            work = Text(clipped(visible(stage.work), width // 2 - 5))
            bars.add_row(f"s{stage.number}", work, bar, f"{stage.done:,}/{stage.tasks:,}")
        self._live.start()
        whole = [_whole(statement, width)] if statement else []
        self._live.update(Group(bars, *whole, Text(f"{seconds:.1f} s  {hint}", "dim", no_wrap=True)), refresh=True)

    def close(self) -> None:
        self._live.stop()


def _whole(statement: StatementProgress, width: int) -> Table:
    left = "" if statement.seconds_left is None else f", about {_roughly(statement.seconds_left)} left"
    bar = ProgressBar(1, statement.share, width // 4, complete_style="cyan")
    activity = clipped(visible(statement.activity), max(width - width // 4 - len(left) - 6, 1))
    line = Table.grid(padding=(0, 1))
    line.add_row(f"{int(100 * statement.share):>2}%", bar, Text(activity + left, no_wrap=True))
    return line


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _most_telling(stages: Sequence[StageProgress], most: int) -> Sequence[StageProgress]:
    """Where there is no room for all, the finished stages at the top make way."""
    finished = next((place for place, stage in enumerate(stages) if stage.done < stage.tasks), len(stages))
    return stages[max(0, min(finished, len(stages) - most)) :][:most]
