"""Times a folder of queries on sqlmr, DuckDB and Polars, and on Spark if pyspark is installed.

    python benchmarks/compare.py QUERY_FOLDER [DATA_FOLDER] [--chart FILE.svg]

Each Parquet file of the data is a table. The engines take turns on the same files and cores. A first run of each query
warms them, and its answer is compared with DuckDB's. Times run from SQL text to an Arrow table, and are medians.
"""

import argparse
import contextlib
import html
import math
import statistics
import sys
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from engines import ENGINES, Engine

# For each query and engine: the seconds, or a word for why there are none.
Times = Mapping[str, Mapping[str, float | str]]

_COLOURS = {"sqlmr": "#1f6feb", "Polars": "#bf8700", "Spark": "#cf222e"}


def same_rows(got: Any, wanted: Any) -> bool:
    """In any order. Engines differ in the types of their numbers, so those are compared to six digits."""

    def plain(value: object) -> Any:
        return float(value) if isinstance(value, int | float | Decimal) else str(value)

    def ordered(table: Any) -> list[Any]:
        rows = zip(*[map(plain, column.to_pylist()) for column in table.columns], strict=True)
        return sorted(
            rows, key=lambda row: [f"{cell:+.4e}" if isinstance(cell, float) else cell for cell in row] + [str(row)]
        )

    if got.shape != wanted.shape:
        return False
    cells = (pair for rows in zip(ordered(got), ordered(wanted), strict=True) for pair in zip(*rows, strict=True))
    return all(
        str(a) == str(b)
        or (isinstance(a, float) and isinstance(b, float) and math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-6))
        for a, b in cells
    )


def measure(sql: str, engines: Mapping[str, Engine], repeats: int, patience: float) -> dict[str, float | str]:
    first = {name: engine.run(sql, True, patience) for name, engine in engines.items()}
    faults = {name: "fails" for name, outcome in first.items() if outcome.error}
    if "DuckDB" in faults:
        return dict.fromkeys(engines, "skipped")
    faults |= {
        name: "differs" for name in first.keys() - faults if not same_rows(first[name].rows, first["DuckDB"].rows)
    }
    turns = [
        {name: engines[name].run(sql, False, patience) for name in engines if name not in faults}
        for _ in range(repeats)
    ]
    faults |= {name: "fails" for turn in turns for name, outcome in turn.items() if outcome.error}
    return {name: faults.get(name) or statistics.median(turn[name].seconds for turn in turns) for name in engines}


def ratios(times: Times, engine: str) -> dict[str, tuple[float, float]]:
    """The engine's seconds and DuckDB's, for the queries that it got right."""
    pairs = {query: (row[engine], row["DuckDB"]) for query, row in times.items()}
    return {
        query: (own, theirs)
        for query, (own, theirs) in pairs.items()
        if isinstance(own, float) and isinstance(theirs, float)
    }


def summary(times: Times, engines: Mapping[str, Engine]) -> str:
    lines = ["| | Right | Seconds | To DuckDB | Worst query | Peak memory |", "|---|--:|--:|--:|--:|--:|"]
    for name, engine in engines.items():
        pairs = ratios(times, name)
        own, theirs = (sum(pair[side] for pair in pairs.values()) for side in (0, 1))
        worst = max((a / b for a, b in pairs.values()), default=math.nan)
        figures = f"{own:.2f} | {own / (theirs or math.nan):.2f} | {worst:.1f} | {engine.peak_bytes / 1e9:.1f} GB"
        lines.append(f"| {name} | {len(pairs)} of {len(ratios(times, 'DuckDB'))} | {figures} |")
    return "\n".join(lines)


def chart(times: Times, names: list[str]) -> str:
    """A dot for each query and engine, on a logarithmic scale of its time over DuckDB's."""
    left, step, octave, lowest, highest = 46, max(8, 760 // len(times)), 34, -3, 5
    width, height = left + step * len(times) + 10, 30 + octave * (highest - lowest) + 70

    def y(ratio: float) -> float:
        return 30 + octave * (highest - min(max(math.log2(ratio), lowest), highest))

    parts = [
        f'<rect width="{width}" height="{height}" fill="white"/>',
        f'<text x="{left}" y="16">Time, as a multiple of DuckDB\'s</text>',
    ]
    for ratio in (2.0**power for power in range(lowest, highest + 1)):
        parts.append(f'<path d="M{left} {y(ratio)}H{width - 10}" stroke="{"#24292f" if ratio == 1 else "#e5e7eb"}"/>')
        parts.append(f'<text x="{left - 6}" y="{y(ratio) + 4}" text-anchor="end">{ratio:g}</text>')
    places = {query: left + step * (number + 0.5) for number, query in enumerate(times)}
    for query, x in places.items() if step > 10 else ():
        slant = f"translate({x + 4} {height - 62}) rotate(-60)"
        parts.append(f'<text transform="{slant}" text-anchor="end">{html.escape(query)}</text>')
    for number, name in enumerate(name for name in names if name in _COLOURS):
        parts.append(f'<text x="{left + 260 + 70 * number}" y="16" fill="{_COLOURS[name]}">● {name}</text>')
        for query, (own, theirs) in ratios(times, name).items():
            parts.append(f'<circle cx="{places[query]}" cy="{y(own / theirs):.1f}" r="3.5" fill="{_COLOURS[name]}"/>')
    frame = (
        f'xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12"'
    )
    return "\n".join([f"<svg {frame}>", *parts, "</svg>\n"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("queries", type=Path)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--engines", nargs="+", choices=list(ENGINES), default=list(ENGINES))
    parser.add_argument("--only", nargs="+", help="file names, without .sql")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--workers", type=int, help="sqlmr's worker processes")
    parser.add_argument("--patience", type=float, default=300, metavar="SECONDS", help="for one run of a query")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    options = parser.parse_args()
    tables = sorted(options.data.glob("*.parquet")) if options.data else []
    paths = [path for path in sorted(options.queries.glob("*.sql")) if path.stem in (options.only or [path.stem])]
    if not paths:
        parser.error(f"there are no such .sql files in {options.queries}")
    names, times = list(dict.fromkeys(["DuckDB", *options.engines])), {}
    with contextlib.ExitStack() as stack:
        engines = {
            name: stack.enter_context(contextlib.closing(Engine(name, tables, options.workers))) for name in names
        }
        print(f"| Query | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
        for path in paths:
            times[path.stem] = row = measure(path.read_text(), engines, options.repeats, options.patience)
            print(
                f"| {path.stem} | {' | '.join(c if isinstance(c, str) else f'{c:.3f}' for c in row.values())} |",
                flush=True,
            )
        print(f"\n{summary(times, engines)}")
    if options.chart:
        options.chart.write_text(chart(times, names))
    return any(row.get("sqlmr") in ("fails", "differs") for row in times.values())


if __name__ == "__main__":
    sys.exit(main())
