"""`sqlmr calibrate`: fits the cost model's rates to this machine, and keeps them for later connections."""

import argparse
import os
import sys
from collections.abc import Sequence

from sqlmr.calibration.fitting import fitted_rates, share_within
from sqlmr.calibration.running import measure
from sqlmr.calibration.workload import FACT_ROWS
from sqlmr.cli.terminal import note
from sqlmr.compiler.costs.rates import default_rates
from sqlmr.runtime.cluster.calibration import VARIABLE, calibration_path, machine_rates

_ROWS = range(10_000, 1_000_000_001)


def calibrate(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="sqlmr calibrate",
        description="Time some queries on generated tables, and fit the cost model's rates to this machine.",
        epilog=f"The machine should be idle for the minute or two that it takes. {VARIABLE} names the rates' file.",
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--rows", type=_rows, default=FACT_ROWS, help="of the largest table; %(default)s by default")
    choice.add_argument("--reset", action="store_true", help="go back to the default rates")
    options, path = parser.parse_args(arguments), calibration_path()
    if options.reset:
        path.unlink(missing_ok=True)
        note("The rates are the defaults.")
        return
    before, draft = machine_rates(), path.with_name(f"{path.name}.{os.getpid()}.draft")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.touch()  # a folder that cannot be written to shows before the timing
    try:
        timings = measure(options.rows, _show_progress)
        rates = fitted_rates(timings, default_rates())
        draft.write_text(rates.to_json(), encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    print(f"Of {len(timings)} timed queries, the predictions are within")
    for factor in (1.25, 2):
        now, earlier = share_within(timings, rates, factor), share_within(timings, before, factor)
        print(f"  a factor of {factor:<4} for {now:4.0%}, where they were for {earlier:.0%}")
    note(f"The rates are in {path}.")


def _rows(text: str) -> int:
    if not text.isdecimal() or int(text) not in _ROWS:
        raise argparse.ArgumentTypeError(f"it takes a whole number from {_ROWS[0]:,} to {_ROWS[-1]:,}")
    return int(text)


def _show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        line = f"Timing query {done + 1} of {total}" if done else "Making tables"
        print(f"\r\x1b[K{line if done < total else ''}", end="", file=sys.stderr, flush=True)
