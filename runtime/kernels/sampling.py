"""The kernel that samples a sort's keys, from which the bounds of its ranges are chosen."""

import polars as pl

from sqlmr.runtime.kernels.batches import for_each_batch
from sqlmr.runtime.kernels.memory import BUDGET
from sqlmr.runtime.kernels.sizes import size_of

_ROWS_PER_SAMPLE = 100


def sample(frame: pl.LazyFrame, wanted: int, weight: str) -> pl.DataFrame:
    """So many random rows, each with the number of rows that it stands for.

    More rows than a task should hold are sampled a part at a time. A part gives no more than a small share of its
    rows, so that all the samples together stay small.
    """
    most, samples = BUDGET.get().task_bytes, list[pl.DataFrame]()
    pending, size = [frame.clear().collect()], 0

    def take(rows: pl.DataFrame) -> None:
        nonlocal pending, size
        pending.append(rows)
        if (size := size + size_of(rows)) > most:
            rows = pl.concat(pending, rechunk=False)
            part = _sample_of(rows, min(wanted, rows.height // _ROWS_PER_SAMPLE + 1), weight)
            # Through IPC, or its strings would keep all those that they were picked from.
            samples.append(
                pl.read_ipc_stream(part.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue())
            )
            pending, size = [rows.clear()], 0

    for_each_batch(frame, take)
    last = _sample_of(pl.concat(pending, rechunk=False), wanted, weight)
    return pl.concat([*samples, last])


def _sample_of(rows: pl.DataFrame, wanted: int, weight: str) -> pl.DataFrame:
    picked = rows.sample(min(wanted, rows.height), seed=0)  # even steps could keep time with the values
    return picked.with_columns(**{weight: rows.height / max(1, picked.height)})
