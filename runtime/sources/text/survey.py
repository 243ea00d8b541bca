"""Goes through a file once, in parallel, to find its blocks of whole records and the evidence for its types.

A task cannot know whether a line end in the middle of a file lies inside quotes, so it guesses where its first
record starts. A guess counts only if the task before it ends there; otherwise that range is done again.
"""

from __future__ import annotations

import abc
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, TypeVar

import polars as pl

from sqlmr.compiler.catalog import Field
from sqlmr.errors import SourceError
from sqlmr.runtime.execution.context import TASK_CONTEXT
from sqlmr.runtime.sources.files import File
from sqlmr.runtime.sources.text.content import Chunks, Content, Fault, as_utf8
from sqlmr.runtime.sources.text.evidence import Place

BLOCK_BYTES = 8_000_000
RANGE_BYTES = 64_000_000
_GUESSES = 200
_GUESS_BYTES = 32_000

Facts = TypeVar("Facts")
# Runs calls in parallel, each where its file is, and gives their results in order.
Each = Callable[[Sequence[tuple[File, Callable[[], Any]]]], list[Any]]


class Block(NamedTuple):
    """Some whole records. Polars can cut up a `standard` block as it is."""

    offset: int
    length: int
    rows: int
    lines: int
    standard: bool
    encoding: str | None
    first_line: int = 0


class Scanned(NamedTuple, Generic[Facts]):
    """`unfinished` is the start of a record whose end is not in the text."""

    rows: int
    lines: int
    standard: bool
    facts: Facts
    unfinished: str = ""


class Syntax(abc.ABC, Generic[Facts]):
    """How one file's text holds records. Facts are what is known about their types."""

    needs_line_numbers = False

    @abc.abstractmethod
    def no_facts(self) -> Facts:
        """What is known before any record."""

    @abc.abstractmethod
    def scan(self, text: bytes, facts: Facts, start: Place, is_last: bool) -> Scanned[Facts]:
        """The text is UTF-8, and starts with a record. `start.line` is right only if it `needs_line_numbers`."""

    @abc.abstractmethod
    def merged(self, first: Facts, second: Facts) -> Facts: ...

    def passed_over_too_much(self, assumed: Facts, found: Facts) -> bool:
        """Whether scans that began from the assumed facts must be repeated, now that more is known."""
        return False

    def starts_record(self, text: bytes) -> bool:
        return True


class Parser(abc.ABC):
    """Turns blocks into the rows of some fields."""

    fields: tuple[Field, ...]

    @abc.abstractmethod
    def parse(self, text: bytes, block: Block, start: int, stop: int) -> pl.DataFrame:
        """Some of the block's rows. Its columns are named by position; with no fields there is one."""


@dataclass
class Survey(Generic[Facts]):
    """The blocks from `start` to `end`. After a `fault`, it has gone no further."""

    start: int
    end: int
    facts: Facts
    blocks: list[Block] = field(default_factory=list)
    is_complete: bool = False
    fault: tuple[Place, str] | None = None


def survey_range(
    content: Content, syntax: Syntax[Facts], facts: Facts, start: int, stop: int | None, line: int = 0
) -> Survey[Facts]:
    """From a record's start until one ends at `stop` or later. `line` is the start's line number."""
    survey, context = Survey(start, start, facts), TASK_CONTEXT.get()
    with content.open(start) as stream:
        size = content.file.size if content.is_seekable and not content.file.is_remote else None
        chunks, least = Chunks(stream, size, content.longest_record, is_document=content.is_document), 0
        most = min(BLOCK_BYTES, content.options.buffer_size or BLOCK_BYTES)
        while not chunks.is_done and (stop is None or survey.end < stop):
            context.check_cancelled()
            data = chunks.take(max(least, most if stop is None else min(most, stop - survey.end)))
            try:
                text, encoding = content.decoded(data)
                is_last = chunks.is_done or len(data) > content.longest_record
                scanned = syntax.scan(text, survey.facts, Place(survey.end, line), is_last)
            except Fault as fault:
                return replace(survey, fault=(Place(survey.end, fault.line), fault.message))
            length = len(data) - len(scanned.unfinished.encode(encoding or "ascii"))
            chunks.give_back(data[length:])
            least = 0 if length else 2 * len(data)
            if length:
                survey.blocks.append(Block(survey.end, length, *scanned[:3], encoding))
            survey.end, survey.facts, line = survey.end + length, scanned.facts, line + scanned.lines
        return replace(survey, is_complete=chunks.is_done)


def _guessed_start(content: Content, syntax: Syntax[Any], offset: int) -> int:
    with content.open(offset) as stream:
        chunks = Chunks(stream)
        offset += len(chunks.take(1))
        data = chunks.take(_GUESS_BYTES)
    skipped = [0, *itertools.accumulate(map(len, data.splitlines(keepends=True)))][:_GUESSES]
    return offset + next((n for n in skipped if syntax.starts_record(as_utf8(data[n:], "latin-1"))), 0)


def survey_near(
    content: Content, syntax: Syntax[Facts], facts: Facts, start: int, stop: int, exact: bool
) -> Survey[Facts]:
    """Between the first records after two offsets. A record is known to start at an `exact` one."""
    first = start if exact else _guessed_start(content, syntax, start)
    last = None if stop >= content.file.size else _guessed_start(content, syntax, stop)
    return survey_range(content, syntax, facts, first, last)


@dataclass(frozen=True)
class Opened(Generic[Facts]):
    """A file whose records start on `first_line`, and the survey of it so far."""

    content: Content
    syntax: Syntax[Facts]
    first_line: int
    survey: Survey[Facts]

    @functools.cached_property
    def blocks(self) -> list[Block]:
        firsts = itertools.accumulate((block.lines for block in self.survey.blocks), initial=self.first_line)
        return [block._replace(first_line=line) for block, line in zip(self.survey.blocks, firsts, strict=False)]

    def line_of(self, place: Place) -> int:
        return self.first_line + sum(b.lines for b in self.survey.blocks if b.offset < place.offset) + place.line

    def where(self, place: Place) -> str:
        return f"{'row' if self.content.convert else 'line'} {self.line_of(place)} of {self.content.file.path}"

    def checked(self) -> Opened[Facts]:
        path = self.content.file.path
        if self.survey.fault:
            raise SourceError(f"Cannot read {path}: line {self.line_of(self.survey.fault[0])} {self.survey.fault[1]}")
        firsts = {block.encoding: block.first_line for block in reversed(self.blocks) if block.encoding}
        if len(firsts) > 1:
            found = " and ".join(f"{encoding} from line {line}" for encoding, line in firsts.items())
            raise SourceError(f"Cannot read {path}: it has two encodings, {found}. Give the option encoding.")
        return self

    @property
    def can_start_anywhere(self) -> bool:
        return self.content.is_seekable and not self.content.is_document and not self.syntax.needs_line_numbers

    def _calls(self) -> list[Callable[[], Survey[Facts]]]:
        start, facts = self.survey.start, self.survey.facts
        if not self.can_start_anywhere or not self.content.options.parallel:
            return [functools.partial(survey_range, self.content, self.syntax, facts, start, None, self.first_line)]
        return [
            functools.partial(survey_near, self.content, self.syntax, facts, low, low + RANGE_BYTES, low == start)
            for low in range(start, self.content.file.size, RANGE_BYTES)
        ]

    def _joined(self, ranges: Sequence[Survey[Facts]], each: Each) -> Opened[Facts]:
        whole = Survey(self.survey.start, self.survey.start, self.survey.facts)
        for number, part in enumerate(ranges):
            if whole.fault or whole.is_complete:
                break
            if part.start != whole.end:
                stop = ranges[number + 1].start if number + 1 < len(ranges) else None
                again = functools.partial(survey_range, self.content, self.syntax, whole.facts, whole.end, stop)
                [part] = each([(self.content.file, again)])
            facts = self.syntax.merged(whole.facts, part.facts)
            whole = replace(part, start=whole.start, facts=facts, blocks=whole.blocks + part.blocks)
        return replace(self, survey=whole).checked()


def completed(files: Sequence[Opened[Any]], each: Each) -> Iterator[tuple[int, Opened[Any] | SourceError]]:
    """Each file's place, and the file surveyed to its end or else what is wrong with it."""
    pending = dict(enumerate(files))
    while pending:
        calls = {number: opened._calls() for number, opened in pending.items()}
        results = iter(each([(pending[n].content.file, call) for n, own in calls.items() for call in own]))
        for number, own in calls.items():
            before = pending.pop(number)
            try:
                after = before._joined(list(itertools.islice(results, len(own))), each)
            except SourceError as error:
                yield number, error
                continue
            if before.syntax.passed_over_too_much(before.survey.facts, after.survey.facts):
                pending[number] = after
            else:
                yield number, after
