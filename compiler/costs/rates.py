"""Rates: the seconds that one core takes for each unit of work."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sqlmr.compiler.costs.units import FITTED, OF_DISK, OF_NETWORK, Unit, Work

# benchmarks/fit_costs.py writes it.
DEFAULTS = Path(__file__).with_name("default_rates.json")


@dataclass(frozen=True, eq=False)
class Rates:
    seconds: Mapping[Unit, float] = field(repr=False)
    is_calibrated: bool = False

    def price(self, work: Work) -> float:
        """The seconds of one core, by which alternatives are compared."""
        seconds, total = self.seconds, 0.0
        for unit, count in work:
            total += seconds[unit] * count
        return total

    def with_bandwidths(self, disk: float, network: float) -> Rates:
        added = dict.fromkeys(OF_DISK, 1 / disk) | dict.fromkeys(OF_NETWORK, 1 / network)
        return Rates({**self.seconds, **added}, self.is_calibrated)

    def to_json(self) -> str:
        nanoseconds = {unit: float(f"{self.seconds[unit] * 1e9:.3g}") for unit in FITTED}
        return json.dumps({"nanoseconds": nanoseconds}, indent=2) + "\n"


def parse_rates(text: str) -> dict[Unit, float]:
    """Those that a file has. Units that are not this version's are passed over. A fault is a ValueError."""
    match json.loads(text):
        case {"nanoseconds": dict(given)}:
            known = {unit: given[unit] for unit in FITTED if unit in given}
        case _:
            raise ValueError('it has no object "nanoseconds"')
    for unit, value in known.items():
        if type(value) not in (int, float) or not 0 < value < math.inf:
            raise ValueError(f"{unit} is not a number above 0")
    return {unit: value / 1e9 for unit, value in known.items()}


@functools.cache
def default_rates() -> Rates:
    return Rates(parse_rates(DEFAULTS.read_text(encoding="utf-8")))
