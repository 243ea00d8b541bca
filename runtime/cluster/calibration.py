"""The file in which `sqlmr calibrate` keeps the cost model's rates for this machine."""

import os
from pathlib import Path

import platformdirs

from sqlmr.compiler.costs.rates import Rates, default_rates, parse_rates
from sqlmr.errors import SourceError

VARIABLE = "SQLMR_CALIBRATION"


def calibration_path() -> Path:
    return Path(os.environ.get(VARIABLE) or platformdirs.user_config_path("sqlmr") / "calibration.json")


def machine_rates() -> Rates:
    """The defaults, unless the machine has been calibrated."""
    path = calibration_path()
    if not os.path.exists(path):
        return default_rates()
    try:
        return Rates({**default_rates().seconds, **parse_rates(path.read_text(encoding="utf-8"))}, is_calibrated=True)
    except (OSError, ValueError, RecursionError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise SourceError(f"Cannot read {path}: {cause}. `sqlmr calibrate --reset` removes it.") from None
