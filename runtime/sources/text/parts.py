"""Surveyed text files as parts of a table."""

import bisect
import contextlib
import copy
import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import polars as pl
from polars.io.plugins import register_io_source

from sqlmr.compiler.catalog import Field, Storage
from sqlmr.compiler.time_zones import UTC
from sqlmr.errors import DataError, InternalError, SourceError
from sqlmr.runtime.execution.context import TASK_CONTEXT
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.kernels.dtypes import contains, dtype_of
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.shuffle.threads import overlapped
from sqlmr.runtime.sources.file_table import FileTable
from sqlmr.runtime.sources.files import File, in_parallel
from sqlmr.runtime.sources.parts import FileSplit, Part, Piece
from sqlmr.runtime.sources.placement import Placement
from sqlmr.runtime.sources.ranges import Run
from sqlmr.runtime.sources.table import SAMPLE_ROWS, Range, spread_out
from sqlmr.runtime.sources.text.content import Content, Fault, as_utf8, line_ended
from sqlmr.runtime.sources.text.excerpts import excerpts
from sqlmr.runtime.sources.text.json import JsonSyntax
from sqlmr.runtime.sources.text.survey import Block, Opened, Parser

# Each reader of a packed file unpacks all that comes before its own share.
_MOST_SHARES_OF_PACKED = 8
_PACKING_RATIO = 4
_WIDTH_SAMPLE = 2000
_SMALL_BLOCK = 250_000
_MOST_TOGETHER = 128
_SAMPLED_ALONE = 4
_EXCERPTS = 32
_LARGEST_SAMPLE = 20_000_000
_BLOCKS_SAMPLED = 3


@dataclass(frozen=True)
class _Rows:
    """Of each block, the rows from a start to a stop. Only a few blocks' text is held at a time."""

    content: Content
    parser: Parser
    blocks: tuple[tuple[Block, int, int], ...]

    @property
    def rows(self) -> int:
        return sum(stop - start for _, start, stop in self.blocks)

    def text(self) -> bytes:
        """Its first block in UTF-8."""
        block = self.blocks[0][0]
        with self.content.open(block.offset) as stream:
            return as_utf8(stream.read(block.length), block.encoding)

    def read(self) -> pl.LazyFrame:
        if len(self.blocks) == 1:
            [(block, start, stop)] = self.blocks
            with self.content.open(block.offset) as stream:
                return self._parsed(stream.read(block.length), block, start, stop).lazy()
        context = TASK_CONTEXT.get()

        def source(columns: list[str] | None, keep: pl.Expr | None, most: int | None, _: Any) -> Iterator[pl.DataFrame]:
            for rows in self._frames():
                context.check_cancelled()
                rows, most = (rows, None) if most is None else (rows.head(most), max(most - rows.height, 0))
                rows = rows if keep is None else rows.filter(keep)
                yield rows if columns is None else rows.select(columns)
                if most == 0:
                    return

        schema = {str(place): dtype_of(field.type) for place, field in enumerate(self.parser.fields)}
        return register_io_source(source, schema=schema)

    def _frames(self) -> Iterator[pl.DataFrame]:
        with self.content.open(self.blocks[0][0].offset) as stream:
            texts = ((stream.read(share[0].length), *share) for share in self.blocks)
            yield from overlapped(functools.partial(self._parsed, *each) for each in texts if each[3] > each[2])

    def _parsed(self, data: bytes, block: Block, start: int, stop: int) -> pl.DataFrame:
        """A panic becomes an ordinary error here, before Polars can take it for the end of the rows."""
        path = self.content.file.path
        if len(data) != block.length:
            raise SourceError(f"{path} changed while the query ran. Run the query again.")
        try:
            with translating_errors():
                rows = self.parser.parse(as_utf8(data, block.encoding), block, start, stop)
        except Fault as fault:
            raise DataError(f"Cannot read {path}: line {block.first_line + fault.line} {fault.message}") from None
        if rows.height != stop - start and not self.content.options.ignore_errors:
            raise InternalError(f"{path} gave {rows.height} rows from line {block.first_line}, not {stop - start}.")
        return rows


@dataclass(frozen=True)
class _Count:
    rows: int

    def read(self) -> pl.LazyFrame:
        return pl.LazyFrame().select(pl.repeat(True, self.rows))


@dataclass(frozen=True)
class _Together:
    """Neighbouring pieces that are each a whole block with the same parser, parsed as one text.

    So small files share the fixed cost of parsing. `constants` has the row of values that each piece's path gives,
    and `order` picks the wanted fields from the parsed ones and those.
    """

    files: tuple[File, ...]
    pieces: tuple[Any, ...]
    constants: pl.DataFrame | None
    order: tuple[int, ...]

    def read(self) -> pl.LazyFrame:
        counts = [piece.rows for piece in self.pieces]
        rows = self._parsed() if isinstance(self.pieces[0], _Rows) else _Count(sum(counts)).read().collect()
        if self.constants is None:
            return rows.lazy()
        numbers = pl.select(pl.int_range(len(counts)).repeat_by(pl.Series(counts)).explode()).to_series()
        columns = [*rows, *self.constants[numbers]]
        return pl.LazyFrame({str(number): columns[place] for number, place in enumerate(self.order)})

    def _parsed(self) -> pl.DataFrame:
        first, count = self.pieces[0], sum(piece.rows for piece in self.pieces)
        text = b"".join(map(line_ended, in_parallel(_Rows.text, self.pieces, self.files)))
        block = first.blocks[0][0]._replace(rows=count, encoding=None if text.isascii() else "utf-8")
        with contextlib.suppress(Fault), translating_errors():
            rows: pl.DataFrame = first.parser.parse(text, block, 0, count)
            if rows.height == count:
                return rows
        alone: list[pl.LazyFrame] = [piece.read() for piece in self.pieces]  # which names the file that is at fault
        return pl.concat(alone).collect()


def _batch_key(piece: Piece) -> object:
    """Equal for pieces that can be read together; None for one that must be read alone."""
    if not isinstance(piece, _Rows):
        return _Count if isinstance(piece, _Count) else None
    block, options = piece.blocks[0][0], piece.content.options
    is_whole = len(piece.blocks) == 1 and piece.rows == block.rows and block.length < _SMALL_BLOCK
    return (piece.parser, block.standard) if is_whole and not (options.ignore_errors or options.skip_lines) else None


def _batched(split: FileSplit) -> FileSplit:
    """The split, with each run of small pieces as one."""
    files: list[File] = []
    pieces: list[tuple[Piece, pl.DataFrame | None]] = []
    entries = zip(split.files, split.pieces, strict=True)
    for key, group in itertools.groupby(entries, lambda entry: _batch_key(entry[1][0])):
        run = list(group)
        for first in range(0, len(run), _MOST_TOGETHER):
            own_files, own = zip(*run[first : first + _MOST_TOGETHER], strict=True)
            if key is not None and len(own) > 1:
                parts, rows = zip(*own, strict=True)
                constants = None if rows[0] is None else pl.concat(rows, rechunk=True)
                own_files, own = own_files[:1], ((_Together(own_files, parts, constants, split.order), None),)
            files += own_files
            pieces += own
    return replace(split, files=tuple(files), pieces=tuple(pieces))


class TextPart(Part):
    """If only its start is surveyed, its `rows` are an estimate, and that start stands in for any of them."""

    _zone = UTC

    def __init__(
        self, opened: Opened[Any], fields: tuple[Field, ...], parser: Callable[[tuple[Field, ...]], Parser]
    ) -> None:
        self.opened, self._parser = opened, parser
        self._starts = [0, *itertools.accumulate(block.rows for block in opened.blocks)]
        rows, survey, content = self._starts[-1], opened.survey, opened.content
        if not survey.is_complete:
            size = content.file.size * (1 if content.is_seekable else _PACKING_RATIO)
            rows = max(rows, rows * size // survey.end)
        super().__init__(content.file, fields, rows)

    def piece(self, fields: tuple[Field, ...], start: int, stop: int) -> Piece:
        if not self.opened.survey.is_complete:
            start, stop = 0, min(stop - start, self._starts[-1])
        if not fields:
            return _Count(stop - start)
        numbers = range(bisect.bisect_right(self._starts, start) - 1, bisect.bisect_left(self._starts, stop))
        blocks = [(self.opened.blocks[n], self._starts[n]) for n in numbers]
        shares = tuple((block, max(start - first, 0), min(stop - first, block.rows)) for block, first in blocks)
        zoned = tuple(replace(field, type=field.type.in_zone(self._zone)) for field in fields)
        return _Rows(self.opened.content, self._parser(zoned), shares)

    def in_zone(self, zone: str) -> Self:
        part = copy.copy(self)
        part._zone = zone
        return part

    def ends(self) -> Sequence[int]:
        return self._starts[1:] if self.opened.survey.is_complete else [self.rows]

    def storage(self, fields: Sequence[Field]) -> Storage:
        """All of it is read, whichever fields are wanted."""
        opened, size = self.opened, self.file.size
        return Storage(
            "json" if isinstance(opened.syntax, JsonSyntax) else "csv",
            size,
            opened.survey.end
            if opened.survey.is_complete
            else size * (1 if opened.content.is_seekable else _PACKING_RATIO),
            is_remote=self.file.is_remote,
            is_typed=opened.survey.is_complete,
        )

    def sampled(self, starts: Sequence[int], rows: int, placement: Placement) -> tuple[Part, list[Range]] | None:
        """A part, and its ranges that have about so many rows from near each start. None if those are out of reach."""
        opened = self.opened
        if opened.survey.is_complete and self.file.size <= _SMALL_BLOCK:
            return self, [(max(min(start, self.rows - rows), 0), min(start + rows, self.rows)) for start in starts]
        if not opened.can_start_anywhere:
            return None
        places, length = [start / max(self.rows - 1, 1) for start in starts], rows * self.file.size // self.rows
        blocks = placement.call(self.file, functools.partial(excerpts, opened, places, length))
        survey = replace(opened.survey, blocks=blocks, is_complete=True)
        part = TextPart(replace(opened, survey=survey), self.fields, self._parser).in_zone(self._zone)
        return (part, list(itertools.pairwise(part._starts))) if blocks else None

    def beginnings(self, rows: int) -> list[Range]:
        """Up to so many rows in all, from the starts of the few blocks that are cheap to reach."""
        count = len(self._starts) - 1
        numbers = sorted(set(spread_out(count - 1, _BLOCKS_SAMPLED))) if self.opened.content.is_seekable else [0]
        return [(self._starts[n], min(self._starts[n] + rows // len(numbers), self._starts[n + 1])) for n in numbers]

    def allowed_cut(self, row: int) -> int:
        content = self.opened.content
        if content.is_seekable and content.options.parallel:
            return row
        shares = _MOST_SHARES_OF_PACKED if content.options.parallel else 1
        return round(row * shares / self.rows) * self.rows // shares


class TextTable(FileTable):
    """Reaching a row means reading its whole block, so its sample is made of excerpts."""

    @staticmethod
    def kind() -> type[FileTable]:
        return TextTable

    def in_zone(self, zone: str) -> Self:
        """The same table, in which a TIMESTAMPTZ that is written without an offset is meant in this zone."""
        if zone == UTC or not any(contains(field.type, lambda part: part.is_instant) for field in self.fields):
            return self
        table = copy.copy(self)
        table.parts = [part.in_zone(zone) if isinstance(part, TextPart) else part for part in self.parts]
        table.origin = f"{self.origin} in {zone}"
        return table

    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        split = super().split(positions, start, stop)
        return _batched(split) if isinstance(split, FileSplit) and len(split.files) == len(split.pieces) else split

    def _is_own_sample(self) -> bool:
        return super()._is_own_sample() and all(
            p.opened.survey.is_complete for p in self.parts if isinstance(p, TextPart)
        )

    def _is_sampled_throughout(self) -> bool:
        return self._excerpts.is_spread

    def _sample_shape(self) -> tuple[int, int]:
        return self._excerpts.table.rows, _EXCERPTS

    @functools.cached_property
    def _excerpts(self) -> "_Excerpts":
        if self._is_own_sample():
            return _Excerpts(self.with_runs(self._runs), True)
        starts: dict[int, list[int]] = {}
        for row in spread_out(self.rows - 1, _EXCERPTS):
            run = self._runs[number := bisect.bisect_right(self._starts, row) - 1]
            starts.setdefault(run.part, []).append(run.start + row - self._starts[number])
        parts, runs, rows = list(self.parts), list[Run](), SAMPLE_ROWS // _EXCERPTS
        for number, own in starts.items():
            if isinstance(part := parts[number], TextPart) and part.opened.survey.blocks:
                parts[number], ranges = part.sampled(own, rows, self.placement) or (
                    part,
                    part.beginnings(rows * len(own)),
                )
                runs += [Run(number, start, stop) for start, stop in ranges if start < stop]
        table = TextTable(self.name, self.fields, parts, self._constants, runs)
        table.placement = self.placement
        return _Excerpts(table, len(runs) >= _BLOCKS_SAMPLED)

    def width(self, position: int) -> float:
        kind = self.fields[position].type
        if not kind.varies_in_width:
            return kind.width
        if position not in self._widths:
            self._widths[position] = kind.width
            if self.parts and isinstance(self.parts[0], TextPart):
                others = [n for n, field in enumerate(self.fields) if field.type.varies_in_width]
                stop = min(_WIDTH_SAMPLE, *self._ends[1:2], self.rows)
                for place, values in _read_ahead(self, position, others, self._widths, stop).items():
                    self._widths[place] = 16 + values.estimated_size() / max(len(values), 1)
        return self._widths[position]

    def _read_sample(self, position: int) -> dict[int, pl.Series]:
        """Types that were taken from a file's start may not hold further on. Then only that start is sampled."""
        others = [n for n in range(len(self.fields)) if len(self._samples) >= _SAMPLED_ALONE and not self._is_wide(n)]
        table = self._excerpts.table
        rows = min(table.rows, math.ceil(_LARGEST_SAMPLE / self.width(position)))
        found = _read_ahead(table, position, others if rows == table.rows else (), self._samples, rows)
        return found or _read_ahead(self, position, (), (), min(_WIDTH_SAMPLE, *self._ends[1:2], self.rows))


class _Excerpts(NamedTuple):
    """The rows of a sample, and whether they come from all over their table."""

    table: FileTable
    is_spread: bool


def _read_ahead(
    table: FileTable, position: int, others: Sequence[int], known: Collection[int], rows: int
) -> dict[int, pl.Series]:
    """The first rows of a field, and of as many unknown others as are known already. Nothing if the field has a fault.

    Parsing a block costs much the same for one field as for several, so a wide table is parsed only a few times.
    """
    ahead = sorted((n for n in others if n not in known and n != position), key=lambda n: n < position)
    for positions in [position, *ahead[: len(known) - (position in known)]], [position]:
        with contextlib.suppress(SourceError, DataError, InternalError):  # an excerpt may have started within a record
            return dict(zip(positions, table.rows_in(positions, [(0, rows)]).rechunk(), strict=True))
    return {}
