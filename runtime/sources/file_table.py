"""A table made of files. Their columns line up by name, and tasks share their rows out."""

from __future__ import annotations

import bisect
import copy
import functools
import heapq
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.compiler.catalog import Field, Storage
from sqlmr.compiler.functions.casts import mix
from sqlmr.compiler.optimizer.prune_structs import Flattened
from sqlmr.errors import Error, SourceError
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.sources.columns import UnreadableField, check_readable
from sqlmr.runtime.sources.files import File
from sqlmr.runtime.sources.members import Member, members_of
from sqlmr.runtime.sources.parts import FileSplit, Part
from sqlmr.runtime.sources.placement import LocalSplit, Placement
from sqlmr.runtime.sources.pruning import Zone, matching_rows, may_match
from sqlmr.runtime.sources.ranges import Run, Zoned, by_ranges, natural_bounds
from sqlmr.runtime.sources.session_table import FrameSplit, no_rows
from sqlmr.runtime.sources.table import SAMPLE_ROWS, BaseTable, Range, collected, even_ranges

_INLINE_BYTES = 12  # a longer string is stored outside its 16-byte view
_MOST_SAMPLED_WHOLE = 100
_FILES_SIZED = 8
# The client reads the files that no worker has, and sends their rows with the tasks: at most so many bytes of them.
_MOST_SENT_BYTES = 500_000_000


class FileTable(BaseTable):
    """`constants` are the fields, by position, that have one value for each part, such as a partition key."""

    placement = Placement()
    opening = ""  # says so if only some of the table's files were opened
    folder_keys = frozenset[str]()  # the fields that come from `key=value` folders

    def __init__(
        self,
        name: str,
        fields: tuple[Field, ...],
        parts: Sequence[Part],
        constants: Mapping[int, pl.Series] | None = None,
        runs: Sequence[Run] | None = None,
    ) -> None:
        self.parts = parts
        self._constants = constants or {}
        self._runs = [Run(n, 0, part.rows) for n, part in enumerate(parts) if part.rows] if runs is None else runs
        self._starts = [0, *itertools.accumulate(run.stop - run.start for run in self._runs)]
        self._widths: dict[int, float] = {}
        self._summaries: dict[int, tuple[Zone, bool]] = {}
        self._zoned: dict[int, list[Zoned] | None] = {}
        self._ranged: dict[int, tuple[tuple[Any, ...], BaseTable | None]] = {}
        super().__init__(name, fields, self._starts[-1])

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        stored = tuple(self.fields[p] for p in positions if p not in self._constants)
        check_readable(stored)
        constants = pl.DataFrame({str(p): self._constants[p] for p in positions if p in self._constants})
        places = itertools.count(), itertools.count(len(stored) or 1)
        order = tuple(next(places[p in self._constants]) for p in positions)
        runs = []
        for number in range(bisect.bisect_right(self._starts, start) - 1, bisect.bisect_left(self._starts, stop)):
            run, shift = self._runs[number], self._runs[number].start - self._starts[number]
            runs.append(Run(run.part, max(start + shift, run.start), min(stop + shift, run.stop)))
        if not runs:
            return no_rows([self.fields[p] for p in positions])
        pieces = tuple(
            (self.parts[part].piece(stored, low, high), constants[part : part + 1] if constants.width else None)
            for part, low, high in runs
        )
        files = tuple(self.parts[run.part].file for run in runs)
        return FileSplit(files, pieces, order, tuple(map(self.placement.copies_of, dict.fromkeys(files))))

    def rows_in(self, positions: Sequence[int], ranges: Sequence[Range]) -> pl.DataFrame:
        if not self._is_placed:
            return super().rows_in(positions, ranges)
        calls = [
            (file, functools.partial(collected, self.split(positions, max(start, first), min(stop, end))))
            for start, stop in ranges
            for file, first, end in self._stretches
            if first < stop and start < end
        ]
        return pl.concat(self.placement.each(calls)) if calls else super().rows_in(positions, ranges)

    def placed(self, placement: Placement) -> Self:
        """The same table, with all that is known about it, on other hosts."""
        table = copy.copy(self)
        table.placement, table._ranged = placement, {}
        vars(table).pop("_stretches", None)
        return table

    def flattened(self) -> Flattened | None:
        """It shares what is known about each position, since a member always gets the same one."""
        if self.paths or not all(part.reads_members for part in self.parts):  # an index has only whole columns
            return None
        members = {(n, member.path): member for n, field in enumerate(self.fields) for member in members_of(field)}
        table = copy.copy(self)
        table.fields, table._ranged = (*self.fields, *members.values()), {}
        return Flattened(table, dict(zip(members, itertools.count(len(self.fields)))))

    def fewest_tasks(self) -> int:
        """A single task may be merged with that of another scan, or run in the client. So files on workers get two."""
        if not self._is_placed:
            return 1
        return max(len(self._stretches), 2 if any(self.placement.locality(f) for f, _, _ in self._stretches) else 1)

    @property
    def _is_placed(self) -> bool:
        return bool(self.placement.hosts and self.rows)

    @functools.cached_property
    def _stretches(self) -> list[tuple[File, int, int]]:
        """Each longest range of rows whose files are on the same hosts, with the first of those files."""
        files = [self.parts[run.part].file for run in self._runs]
        groups = itertools.groupby(range(len(files)), lambda number: self.placement.hosts.get(files[number].path))
        firsts = [*[next(numbers) for _, numbers in groups], len(files)]
        return [(files[first], self._starts[first], self._starts[end]) for first, end in itertools.pairwise(firsts)]

    def splits(self, positions: Sequence[int], tasks: int, most_rows: int) -> list[Split]:
        """No split has files of different hosts."""
        if not self._is_placed:
            return self._even_splits(positions, tasks, most_rows)
        self._check_can_send(positions)
        splits: list[Split] = []
        shares = _apportioned([stop - start for _, start, stop in self._stretches], tasks)
        for (file, start, stop), share in zip(self._stretches, shares, strict=True):
            runs = self._runs[bisect.bisect_left(self._starts, start) : bisect.bisect_left(self._starts, stop)]
            own = self.with_runs(runs)._even_splits(positions, share, most_rows)
            if locality := self.placement.locality(file):
                splits += [LocalSplit(split, locality) for split in own]
            else:
                splits += [FrameSplit(collected(split)) for split in own] if file.path in self.placement.hosts else own
        return splits

    def _check_can_send(self, positions: Sequence[int]) -> None:
        sent = [
            (f, stop - start) for f, start, stop in self._stretches if self.placement.hosts.get(f.path) == frozenset()
        ]
        if sent and sum(rows for _, rows in sent) * sum(map(self.width, positions)) > _MOST_SENT_BYTES:
            raise SourceError(
                f"No worker can see {sent[0][0].path}, and the query reads too much of such files for the client to "
                "send. Put them on the workers' hosts or in an object store."
            )

    def _even_splits(self, positions: Sequence[int], tasks: int, most_rows: int) -> list[Split]:
        """Each cut moves to the nearest cheap place, unless that would leave a split too large."""
        even = [0, *[stop for _, stop in even_ranges(self.rows, tasks)]]
        ends = self._ends if tasks > 1 else even
        near = [ends[max(0, (place := bisect.bisect_left(ends, cut)) - 1) : place + 1] for cut in even]
        cuts = [min(choices, key=lambda end: abs(end - cut)) for cut, choices in zip(even, near, strict=True)]
        if max(stop - start for start, stop in itertools.pairwise(cuts)) > (most_rows or 1.5 * self.rows / tasks):
            cuts = even
        cuts = cuts if most_rows else [*map(self._allowed_cut, cuts[:-1]), self.rows]
        return [self.split(positions, *bounds) for bounds in itertools.pairwise(cuts)]

    @property
    def pages(self) -> int:
        """How many row groups or blocks it reads."""
        return len(self._ends) - 1

    def of_sources(self, sources: Sequence[str], numbered_by: str | None = None) -> FileTable:
        """`numbered_by` names one more field, which has the place of each row's source among those given."""
        places = dict(zip(self.identity, itertools.count()))
        numbers = [places[source] for source in sources]
        fields, constants = self.fields, {p: values.gather(numbers) for p, values in self._constants.items()}
        if numbered_by:
            constants[len(fields)] = pl.Series(range(len(numbers)), dtype=pl.Int32)
            fields += (Field(numbered_by, t.INTEGER),)
        table = self.kind()(self.name, fields, [self.parts[number] for number in numbers], constants)
        table.placement = self.placement
        return table

    @staticmethod
    def kind() -> type[FileTable]:
        """The class for a table of some of its parts."""
        return FileTable

    def with_runs(self, runs: Sequence[Run]) -> FileTable:
        table = self.kind()(self.name, self.fields, self.parts, self._constants, runs)
        table.order, table.placement = self.order, self.placement
        return table

    def zoned_runs(self, position: int) -> list[Zoned] | None:
        """Each row group that it reads, with a field's bounds there."""
        if position not in self._zoned:
            found = [self._zoned_runs(run, self.fields[position]) for run in self._runs]
            is_unknown = None in found or position in self._constants
            self._zoned[position] = None if is_unknown else [each for own in found for each in own or ()]
        return self._zoned[position]

    def _zoned_runs(self, run: Run, field: Field) -> list[Zoned] | None:
        part = self.parts[run.part]
        zones = part.zones(field)
        groups = zip(
            itertools.pairwise([0, *part.ends()]), zones or (), part.nulls(field) if zones else (), strict=False
        )
        own = [(Run(run.part, *rows), zone, nulls) for rows, zone, nulls in groups if run.start <= rows[0] < run.stop]
        return own if zones and sum(each.stop - each.start for each, _, _ in own) == run.stop - run.start else None

    def natural_bounds(self, position: int, tasks: int) -> tuple[Any, ...] | None:
        return None if self._is_placed else natural_bounds(self, position, tasks)

    def by_ranges(self, position: int, bounds: tuple[Any, ...]) -> BaseTable | None:
        """The last answer for each field is kept, since the planner asks for each join and in each new plan."""
        last = self._ranged.get(position)
        if last is None or last[0] != bounds:
            last = self._ranged[position] = bounds, None if self._is_placed else by_ranges(self, position, bounds)
        return last[1]

    def pruned(self, condition: Scalar, positions: Mapping[Column, int]) -> FileTable | None:
        constant = {c: self._constants[p] for c, p in positions.items() if p in self._constants}
        kept = matching_rows(condition, constant)
        stored = {column: self.fields[p] for column, p in positions.items() if p not in self._constants}
        runs = [
            Run(number, *rows)
            for number, part in enumerate(self.parts)
            if part.rows and (kept is None or number in kept)
            for rows in _ranges_for(part, condition, stored)
        ]
        if runs == self._runs:
            return None
        table = self.with_runs(runs)
        files = len({run.part for run in runs})
        table.access = f"pruned to {files:,} of {len(self.parts):,} files and {table.rows:,} of {self.rows:,} rows"
        table.access = f"{self.opening}, {table.access}" if self.opening else table.access
        return table

    def _is_own_sample(self) -> bool:
        """Each file has a fixed cost, however few its rows."""
        return super()._is_own_sample() and (len(self._runs) <= _MOST_SAMPLED_WHOLE or self.rows <= SAMPLE_ROWS)

    def width(self, position: int) -> float:
        kind = self.fields[position].type
        if not kind.varies_in_width or position in self._constants:
            return kind.width
        if position not in self._widths:
            stored = sum(part.stored_bytes(self.fields[position].name) for part in self.parts) / max(self.rows, 1)
            stored *= field.share if isinstance(field := self.fields[position], Member) else 1
            self._widths[position] = 16 + stored * (stored > _INLINE_BYTES or bool(kind.children))
        return self._widths[position]

    def storage(self, positions: Sequence[int]) -> Storage:
        """A few of its files stand for all."""
        numbers = list(dict.fromkeys(run.part for run in self._runs))
        if not numbers:
            return Storage()
        fields = [self.fields[position] for position in positions if position not in self._constants]
        parts = [self.parts[number] for number in numbers[:: math.ceil(len(numbers) / _FILES_SIZED)]]
        found, scale = [part.storage(fields) for part in parts], self.rows / sum(part.rows for part in parts)
        return found[0]._replace(
            bytes=scale * sum(each.bytes for each in found),
            unpacked=scale * sum(each.unpacked for each in found),
            files=len(numbers),
            chunks=self.pages * len(fields),
        )

    def bounds(self, position: int) -> tuple[Any, Any] | None:
        return self._summary(position)[0]

    def has_nulls(self, position: int) -> bool:
        return self._summary(position)[1]

    def _summary(self, position: int) -> tuple[Zone, bool]:
        if position not in self._summaries:
            groups = self.zoned_runs(position) or []
            zones = [zone for _, zone, _ in groups if zone]
            whole = (min(low for low, _ in zones), max(high for _, high in zones)) if zones else None
            has_nulls = not groups or any(nulls for *_, nulls in groups)
            self._summaries[position] = whole if len(zones) == len(groups) else None, has_nulls
        return self._summaries[position]

    @functools.cached_property
    def _ends(self) -> list[int]:
        ends = [0]
        for run, first in zip(self._runs, self._starts, strict=False):
            own = self.parts[run.part].ends()
            inner = own[bisect.bisect_right(own, run.start) : bisect.bisect_left(own, run.stop)]
            ends += [first + end - run.start for end in (*inner, run.stop)]
        return ends

    def _allowed_cut(self, row: int) -> int:
        if row >= self.rows:
            return row
        number = bisect.bisect_right(self._starts, row) - 1
        run, shift = self._runs[number], self._runs[number].start - self._starts[number]
        return self.parts[run.part].allowed_cut(row + shift) - shift


def _apportioned(sizes: Sequence[int], tasks: int) -> list[int]:
    """How many of the tasks each of some ranges gets: at least one, and then the next to the one most loaded."""
    assert tasks >= len(sizes)
    shares, loads = [1] * len(sizes), sorted((-float(size), number) for number, size in enumerate(sizes))
    for _ in range(tasks - len(sizes)):
        number = loads[0][1]
        shares[number] += 1
        heapq.heapreplace(loads, (-sizes[number] / shares[number], number))
    return shares


def _ranges_for(part: Part, condition: Scalar, fields: Mapping[Column, Field]) -> list[Range]:
    """The rows that may meet the condition."""
    kept = may_match(condition, lambda column: part.zones(fields[column]) if column in fields else None)
    if kept is None:
        return [(0, part.rows)]
    ranges: list[Range] = []
    for (start, stop), keeps in zip(itertools.pairwise([0, *part.ends()]), kept, strict=True):
        if keeps and stop > start:
            ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == start else start, stop))
    return ranges


def merged_fields(parts: Sequence[Part], placement: Placement) -> tuple[Field, ...]:
    """The fields of several files, lined up by name."""
    owners: dict[str, dict[Field, list[Part]]] = {}
    by_schema: dict[tuple[Field, ...], list[Part]] = {}
    for part in parts:
        by_schema.setdefault(part.fields, []).append(part)
    for fields, alike in by_schema.items():
        for field in fields:
            owners.setdefault(field.name.lower(), {}).setdefault(field, []).extend(alike)
    return tuple(_merged_field(own, placement) for own in owners.values())


def _merged_field(owners: Mapping[Field, Sequence[Part]], placement: Placement) -> Field:
    """One column, from the files that have each form of it. An empty one has no say: its writer guessed the type."""
    first = next(iter(owners))
    if faulty := [field for field in owners if isinstance(field, UnreadableField)]:
        return replace(faulty[0], name=first.name)
    if all(field.type == first.type for field in owners):
        return first
    merged = t.NULL
    for field, parts in owners.items():
        try:
            filled = next((part for part in parts if not part.is_empty(field, placement)), None)
        except Error as error:
            return UnreadableField(first.name, t.NULL, message=str(error))
        if filled:
            if (kind := mix(merged, field.type)) is None:
                message = (
                    f'The column "{field.name}" is {field.type} in {filled.file.path} but {merged} in other files.'
                )
                return UnreadableField(first.name, t.NULL, message=message)
            merged = kind
    if merged == t.NULL:
        merged = functools.reduce(lambda kind, field: mix(kind, field.type) or t.VARCHAR, owners, merged)
    return replace(first, type=merged)
