"""A table's sample, and what trying expressions on it shows.

A sample is some runs of neighbouring rows from all over the table. Neighbours are often alike, so what is found in
several runs counts for more than what is found many times in one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Subquery
from sqlmr.compiler.algebra.scalars import Call, Column, Effect, Scalar
from sqlmr.compiler.catalog import ColumnStatistics
from sqlmr.compiler.functions.user import UserCall
from sqlmr.compiler.statistics.samples import Filtered, Sample, position_of, sampled_column
from sqlmr.errors import ClusterError, Error, Interrupted
from sqlmr.runtime.kernels.calendars import within_calendar
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.expressions import where, with_values
from sqlmr.runtime.kernels.failures import translating_errors

_T = TypeVar("_T")
Numbers = npt.NDArray[np.int64]

_MOST_REMEMBERED = 1024
_MOST_UNNESTED = 4
# Expressions are computed for no more rows and bytes than this, and conditions tried on no more pairs.
_MOST_COMPUTED_ROWS = 25_000
_MOST_COMPUTED_BYTES = 1_000_000
_MOST_ITEMS = 200_000
_MOST_PAIRS = 100_000
_MOST_PAIRED_BYTES = 2_000_000
_FEWEST_HITS = 5
# What these give can be any number of times as large as what they take, for a row that the query itself never meets.
_GROWING = frozenset({"series", "repeat", "lpad", "rpad", "bar", "list_repeat", "list_resize", "equi_width_bins"})


class Findings:
    """The answers that a sample has given lately. Many queries on a table ask the same."""

    def __init__(self, most: int = _MOST_REMEMBERED) -> None:
        self._answers: dict[Hashable, Any] = {}
        self._most = most

    def __reduce__(self) -> tuple[Any, ...]:
        return Findings, (self._most,)

    def recall(self, question: Hashable, find: Callable[[], _T]) -> _T | None:
        """An expression that fails has no answer. The query raises the error again, unless it avoids those rows."""
        answer: Any = self._answers.get(question, self)
        if answer is self:
            try:
                with translating_errors():
                    answer = find()
            except (Interrupted, ClusterError):
                raise
            except Error:
                answer = None
            if len(self._answers) >= self._most:
                self._answers.clear()
            self._answers[question] = answer
        found: _T | None = answer
        return found


@dataclass(frozen=True)
class RowSample:
    """`values` gives the column at a position, if it can be had. Each holds so many `runs` of about equal length.

    It has those of their rows that meet its `conditions`, which are the ones that its `mask` marks. Unless it
    `is_spread`, all runs are from the table's start.
    """

    findings: Findings
    values: Callable[[int], pl.Series | None] = field(compare=False)
    runs: int = field(compare=False)
    rows: float = field(compare=False)
    height: int = field(compare=False)
    is_whole: bool = field(compare=False)
    is_spread: bool = field(compare=False, default=True)
    conditions: frozenset[Scalar] = frozenset()
    mask: pl.Series | None = field(compare=False, default=None)
    parent: RowSample | None = field(compare=False, default=None)

    @property
    def unfiltered(self) -> RowSample:
        return self.parent.unfiltered if self.parent else self

    def filtered(self, condition: Scalar) -> Filtered | None:
        found = self.findings.recall(("filtered", self.conditions, condition), lambda: self._hits(condition))
        if found is None:
            return None
        mask, hits, tried, least, most = found
        rows, conditions = self.rows * hits / tried, self.conditions | {condition}
        left = replace(self, rows=rows, height=hits, conditions=conditions, mask=mask, parent=self)
        return Filtered(left, least, most)

    def statistics(self, value: Scalar) -> ColumnStatistics | None:
        return self.findings.recall(("statistics", self.conditions, value), lambda: self._statistics(value))

    def combinations(self, values: frozenset[Scalar]) -> float | None:
        def count() -> float | None:
            found = self._computed(list(values))
            return found and self._distinct(found[0].hash_rows(), found[1], self.rows)

        return self.findings.recall(("combinations", self.conditions, values), count)

    def unnested(self, items: Scalar) -> Sample | None:
        unnestings = self.findings.recall("unnested", lambda: Findings(_MOST_UNNESTED))  # each holds its items
        return unnestings.recall((self.conditions, items), lambda: self._unnested(items)) if unnestings else None

    def paired(
        self, other: Sample, own: tuple[Scalar, ...], others: tuple[Scalar, ...], condition: Scalar
    ) -> float | None:
        assert isinstance(other, RowSample)
        question = "paired", self.conditions, other.findings, other.conditions, own, others, condition
        return self.findings.recall(question, lambda: self._paired(other, own, others, condition))

    def _rows(self, values: Sequence[Scalar]) -> tuple[pl.DataFrame, Numbers] | None:
        """The columns that some expressions read, and each row's run."""
        columns = {column for value in values for column in value.columns}
        if not columns or not self.height or not all(map(_can_try, values)):
            return None
        series = {name_of(column): self.values(position_of(column)) for column in columns}
        lengths = {0 if each is None else len(each) for each in series.values()}
        if len(lengths := lengths if self.mask is None else lengths | {len(self.mask)}) > 1 or 0 in lengths:
            return None
        [length] = lengths
        rows, runs = pl.DataFrame(series), np.arange(length) * self.runs // length
        return (rows, runs) if self.mask is None else (rows.filter(self.mask), runs[self.mask.to_numpy()])

    def _computed(self, values: Sequence[Scalar]) -> tuple[pl.DataFrame, Numbers] | None:
        """The values, and each row's run. If they take computing, only the start of each run may be used."""
        if (found := self._rows(values)) is None:
            return None
        rows, runs = found
        if all(isinstance(value, Column) for value in values):
            return rows.select([name_of(value) for value in values if isinstance(value, Column)]), runs
        most = min(_MOST_COMPUTED_ROWS, _MOST_COMPUTED_BYTES * rows.height / max(rows.estimated_size(), 1))
        if rows.height > most:
            kept = _leading(runs, most / rows.height)
            rows, runs = rows.filter(kept), runs[kept]
        named = [(str(place), value) for place, value in enumerate(values)]
        return with_values(rows.lazy(), named).select([name for name, _ in named]).collect(), runs

    def _hits(self, condition: Scalar) -> tuple[pl.Series, int, int, float, float] | None:
        """Which rows meet a condition, how many of how many, and the least and greatest share of the table that may."""
        if (found := self._rows([condition])) is None:
            return None
        rows, runs = found
        hits = where(rows.lazy().with_row_index(), condition).select("index").collect().to_series().to_numpy()
        mask = np.zeros(rows.height if self.mask is None else len(self.mask), bool)
        mask[hits if self.mask is None else np.flatnonzero(self.mask.to_numpy())[hits]] = True
        return pl.Series(mask), len(hits), len(runs), *self._shares(rows, runs, runs[hits])

    def _shares(self, rows: pl.DataFrame, runs: Numbers, hit_runs: Numbers) -> tuple[float, float]:
        hits = len(hit_runs)
        share = max(hits, 0.5) / len(runs)
        if self.is_whole:
            return share, share
        if not self.is_spread and any(_may_differ_later(values, runs) for values in rows):
            return 0.0, 1.0
        met, present = (int(np.count_nonzero(_starts(numbers))) for numbers in (hit_runs, runs))
        if hits >= _FEWEST_HITS and 2 * met >= min(hits, present):
            return share, share
        if hits < _FEWEST_HITS and not any(_is_laid_out(values, runs) for values in rows):
            return hits / 4 / len(runs), 2 * share
        # The first and last rows are always in the sample, so what is found only there may be nowhere else.
        inner = np.count_nonzero((hit_runs > 0) & (hit_runs < self.runs - 1))
        return float(inner / 4 / len(runs)), min((met + 1) / present, 1.0)

    def _statistics(self, value: Scalar) -> ColumnStatistics | None:
        if (found := self._computed([value])) is None:
            return None
        values, runs, kind = found[0].to_series(), found[1], value.type
        nulls, known = values.null_count() / len(values), values.drop_nulls()
        runs = runs[values.is_not_null().to_numpy()] if nulls else runs
        low: Any = None
        high: Any = None
        is_typical = self.is_spread or not _may_differ_later(known, runs)
        if is_typical and (kind.is_numeric or kind.is_timestamp or kind == t.DATE):
            clamped = within_calendar(known)
            low, high = clamped.min(), clamped.max()
        hashes = known.hash()
        distinct = self._distinct(hashes, runs, self.rows * (1 - nulls), is_sorted=_is_sorted(known))
        distinct = distinct if is_typical else hashes.n_unique() * self.rows / len(values)
        if kind.is_integer and isinstance(low, int) and isinstance(high, int):
            distinct = min(distinct, high - low + 1)
        # Equal values are neighbours. A sample in which no two are equal says nothing of that.
        changes = int(np.count_nonzero(_starts(hashes.to_numpy())))
        has_runs = 1 < distinct < self.rows / 1.5 and changes < 0.9 * len(hashes)
        clustered = has_runs and changes < 1.1 * hashes.n_unique()
        return ColumnStatistics(
            distinct, nulls, low, high, clustered=clustered, burst=max(len(hashes) / max(changes, 1), 1)
        )

    def _distinct(self, hashes: pl.Series, runs: Numbers, rows: float, *, is_sorted: bool = False) -> float:
        """Chao's estimate from the values that one run has and that two have, which runs of equal values do not fool.

        A sorted column has as many as it has changes of value.
        """
        if len(hashes) >= rows - 0.5:
            return max(hashes.n_unique(), 1)
        numbers, bits = hashes.to_numpy(), np.uint64(self.runs.bit_length())
        in_runs = np.sort((numbers >> bits << bits) | runs.astype(np.uint64))
        seen = in_runs[_starts(in_runs)] >> bits
        counts = np.diff(np.flatnonzero(_starts(seen)), append=len(seen))
        scale = rows / max(len(numbers), 1)
        if is_sorted:
            changes = np.count_nonzero(_starts(numbers) & ~_starts(runs))
            # If each run has a value of its own, there are more between them, though no run has met a change.
            unseen = 0.5 if len(counts) >= np.count_nonzero(_starts(runs)) > 1 else 0
            return float(max(len(counts), max(changes, unseen) * scale, 1))
        once, twice = int(np.count_nonzero(counts == 1)), int(np.count_nonzero(counts == 2))
        return max(min(len(counts) + once * (once - 1) / (2 * (twice + 1)), len(counts) * scale), 1)

    def _unnested(self, items: Scalar) -> RowSample | None:
        if (found := self._computed([items])) is None or not isinstance(found[0].dtypes[0], pl.List):
            return None
        lists, runs = found[0].to_series(), found[1]
        total = int(lists.list.len().sum())
        kept = lists.filter(_leading(runs, _MOST_ITEMS / total)) if total > _MOST_ITEMS else lists
        values = kept.explode(empty_as_null=False, keep_nulls=False)
        rows, is_whole = self.rows * total / len(lists), self.is_whole and len(kept) == self.height
        columns = {0: values}
        return RowSample(Findings(), columns.get, self.runs, rows, len(values), is_whole, self.is_spread)

    def _paired(
        self, other: RowSample, own: Sequence[Scalar], others: Sequence[Scalar], condition: Scalar
    ) -> float | None:
        """One side gives its even runs and the other its odd ones, or neighbours would make matches seem common."""
        sides: list[pl.DataFrame] = []
        for number, (sample, values) in enumerate([(self, own), (other, others)]):
            if not _can_try(condition) or (found := sample._computed(values)) is None:
                return None
            rows = found[0] if sample.is_whole else found[0].filter(found[1] % 2 == number)
            names = [name_of(sampled_column(number * len(own) + n, value.type)) for n, value in enumerate(values)]
            sides.append(pl.DataFrame(dict(zip(names, rows, strict=True))))
        if any(side.is_empty() for side in sides):
            return None
        width = sum(side.estimated_size() / side.height for side in sides)
        pairs = max(min(_MOST_PAIRS, _MOST_PAIRED_BYTES / max(width, 1)), 1)
        fewer, more = sorted(sides, key=len)
        fewer = fewer.sample(min(fewer.height, math.isqrt(int(pairs))), seed=0)
        more = more.sample(min(more.height, int(pairs / fewer.height)), seed=1)
        hits: int = where(fewer.join(more, how="cross").lazy(), condition).select(pl.len()).collect().item()
        return max(hits, 0.5) / (fewer.height * more.height)


def _can_try(value: Scalar) -> bool:
    """Whether computing it for other rows than the query's is harmless."""
    if value.effect == Effect.PINNED or not value.kinds.isdisjoint((Subquery, UserCall)):
        return False
    calls: Iterable[Call] = (term for term in value.walk() if isinstance(term, Call))
    return not any(isinstance(call, UserCall) or call.name in _GROWING for call in calls)


def _starts(numbers: npt.NDArray[Any]) -> npt.NDArray[np.bool_]:
    """Marks each number that differs from the one before it."""
    starts = np.ones(len(numbers), bool)
    starts[1:] = numbers[1:] != numbers[:-1]
    return starts


def _leading(runs: Numbers, share: float) -> npt.NDArray[np.bool_]:
    """Marks that share of each run's rows, from its start."""
    first, end = np.searchsorted(runs, runs, "left"), np.searchsorted(runs, runs, "right")
    leading: npt.NDArray[np.bool_] = np.arange(len(runs)) - first < (end - first) * share
    return leading


def _has_order(values: pl.Series) -> bool:
    return values.dtype.is_numeric() or values.dtype.is_temporal() or values.dtype == pl.String


def _is_sorted(values: pl.Series) -> bool:
    return _has_order(values) and (values.is_sorted() or values.is_sorted(descending=True))


def _is_laid_out(values: pl.Series, runs: Numbers) -> bool:
    """Whether a row's place says something of its value: all of one run's values are below all of another's."""
    if not _has_order(values):
        return False
    value = pl.col("value")
    ends = pl.DataFrame({"value": values, "run": runs}).group_by("run").agg(low=value.min(), high=value.max())
    return bool(ends.select(pl.col("high").min() < pl.col("low").max()).item())


def _may_differ_later(values: pl.Series, runs: Numbers) -> bool:
    """Whether a table's first rows say little about its other values, as they do of a column that it is sorted by."""
    return _is_laid_out(values, runs) or (values.n_unique() == 1 and values.dtype != pl.Boolean)
