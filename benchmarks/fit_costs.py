"""Fits the cost model's default rates, on the queries of `sqlmr calibrate` and on no others.

    python benchmarks/fit_costs.py [--write]

It lists the queries that the fitted rates miss most. `--write` replaces compiler/costs/default_rates.json. Plans are
chosen by these rates, so then record the golden plans again, and time the suites.
"""

import argparse
import math

from sqlmr.calibration.fitting import fitted_rates, predicted_seconds, share_within
from sqlmr.calibration.running import measure
from sqlmr.calibration.workload import FACT_ROWS
from sqlmr.compiler.costs.rates import DEFAULTS, default_rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    timings = measure(FACT_ROWS, lambda done, total: None)
    rates = fitted_rates(timings, default_rates())
    for timing in sorted(timings, key=lambda each: -abs(math.log(predicted_seconds(each, rates) / each.seconds)))[:15]:
        print(f"{predicted_seconds(timing, rates):6.3f} s for {timing.seconds:6.3f} s  {timing.sql[:100]}")
    for name, own in (("present", default_rates()), ("fitted", rates)):
        shares = ", ".join(f"{share_within(timings, own, factor):.0%} within {factor}" for factor in (1.25, 1.5, 2))
        print(f"{len(timings)} queries at the {name} rates: {shares}")
    if options.write:
        DEFAULTS.write_text(rates.to_json(), encoding="utf-8")


if __name__ == "__main__":
    main()
