"""What a column's values say about its type. Evidence from any parts of a file adds up to the same."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from sqlmr.runtime.sources.text.spellings import MISSING, Spelling

_TEXT = pl.col("text")
_NUMBERS = _TEXT.str.extract_groups("^([0-9]+)[-/]([0-9]+)[-/]").struct
_WITNESSES = {
    "marked": _TEXT.str.contains("[.,]"),
    "swappable": _NUMBERS[0].cast(pl.Int64, strict=False) != _NUMBERS[1].cast(pl.Int64, strict=False),
    "zero-ended": _TEXT.str.contains("[.][0-9]{2}0$"),
    "bare": _TEXT.str.contains("^-?[1-9][0-9]*$"),
    "unbracketed": ~_TEXT.str.contains(r"^\(|-$"),
}
RIVALS = {"point": "comma", "comma": "point", "day first": "month first", "month first": "day first"}


class Place(NamedTuple):
    """So many lines into the block that starts at an offset. A task does not know how many lines came before."""

    offset: int
    line: int


class Sighting(NamedTuple):
    place: Place
    text: str


@dataclass(frozen=True)
class Evidence:
    """`fits` numbers the spellings that all values fit. `seen` has the first sighting of each kind of value.

    The kinds are `filled` (not empty), `value` (nor missing), `misfit` (leaves no spelling) and the witnesses.
    """

    fits: tuple[int, ...]
    seen: Mapping[str, Sighting] = field(default_factory=dict)

    def __add__(self, other: Evidence) -> Evidence:
        both = {kind: min(self.seen[kind], other.seen[kind]) for kind in self.seen.keys() & other.seen.keys()}
        return Evidence(tuple(n for n in self.fits if n in other.fits), {**self.seen, **other.seen, **both})

    def rival(self, spellings: Sequence[Spelling]) -> Spelling | None:
        """A spelling that fits as well as the first, and reads the values otherwise."""
        other = RIVALS.get(spellings[self.fits[0]].convention or "")
        return next((spellings[n] for n in self.fits if other and spellings[n].convention == other), None)

    def quiet(self, spellings: Sequence[Spelling]) -> str | None:
        """The pattern of the values that would change nothing. None for all."""
        if not self.fits:
            return None
        if "value" not in self.seen:
            return MISSING if "filled" in self.seen else ""
        if self.rival(spellings) or "unbracketed" not in self.seen:
            return MISSING
        return f"{spellings[self.fits[0]].pattern}|{MISSING}"

    def overturns(self, assumed: Evidence, spellings: Sequence[Spelling]) -> bool:
        """Whether values that were passed over as quiet must still be checked against the new best spelling."""
        return self.quiet(spellings) not in (None, assumed.quiet(spellings))


def with_cells(
    known: Sequence[Evidence], cells: pl.DataFrame, offset: int, spellings: Sequence[Spelling]
) -> tuple[Evidence, ...]:
    """`cells` has a `column`, a `line` and a `text` for each cell, in the file's order."""
    by_pattern = defaultdict(list)
    for column, evidence in enumerate(known):
        by_pattern[evidence.quiet(spellings)].append(column)
    news = [cells.clear()]
    for pattern, columns in by_pattern.items():
        if pattern is not None:
            news.append(cells.filter(pl.col("column").is_in(columns)).filter(~_TEXT.str.contains(f"^(?:{pattern})$")))
    cells = pl.concat(news).unique(["column", "text"], keep="first", maintain_order=True)
    if not cells.height:
        return tuple(known)

    found: dict[int, dict[str, Sighting]] = defaultdict(dict)

    def note(kind: str, rows: pl.DataFrame) -> None:
        for column, line, text in rows.unique("column", keep="first").select("column", "line", "text").iter_rows():
            found[column][kind] = Sighting(Place(offset, line), text)

    note("filled", cells)
    note("value", values := cells.filter(~_TEXT.str.contains(f"^(?:{MISSING})$")))
    fits = {
        column: [n for n in known[column].fits if spellings[n].fits(seen["value"].text)]
        for column, seen in found.items()
        if "value" in seen
    }
    misfits = {column: found[column]["value"] for column, own in fits.items() if not own}
    values = values.filter(pl.col("column").is_in([column for column, own in fits.items() if own]))
    day_first = {n for n, each in enumerate(spellings) if each.convention == "day first"}
    dates = values.filter(pl.col("column").is_in([column for column, own in fits.items() if day_first & {*own}]))
    for kind, test in _WITNESSES.items():
        note(kind, (dates if kind == "swappable" else values).filter(test))
    for number in sorted({n for own in fits.values() for n in own}):
        own = values.filter(pl.col("column").is_in([column for column, own in fits.items() if number in own]))
        failed = own.filter(~_TEXT.str.contains(f"^(?:{spellings[number].pattern})$")).unique("column", keep="first")
        for column, line, text in failed.select("column", "line", "text").iter_rows():
            fits[column].remove(number)
            misfits[column] = max(sighting := Sighting(Place(offset, line), text), misfits.get(column, sighting))
    for column, own_fits in fits.items():
        found[column] |= {} if own_fits else {"misfit": misfits[column]}
    return tuple(
        evidence + Evidence(tuple(fits.get(column, evidence.fits)), found[column]) if column in found else evidence
        for column, evidence in enumerate(known)
    )
