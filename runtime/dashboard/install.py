"""Adds sqlmr's plugins and page to a scheduler. This runs in the scheduler's event loop."""

from distributed import Scheduler

from sqlmr.runtime.dashboard.board import Board
from sqlmr.runtime.dashboard.pages import add_sql_page


async def install(dask_scheduler: Scheduler) -> None:
    """Only the first of its clients changes anything."""
    if Board.name in dask_scheduler.plugins:
        return
    dask_scheduler.add_plugin(Board(dask_scheduler))
    add_sql_page(dask_scheduler)
