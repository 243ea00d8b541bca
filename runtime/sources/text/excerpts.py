"""Excerpts of a text file: short blocks of records from anywhere in it, found without going through the rest."""

from collections.abc import Sequence
from typing import Any

from sqlmr.runtime.sources.text.content import Chunks, Fault, lines_in
from sqlmr.runtime.sources.text.csv import CsvSyntax
from sqlmr.runtime.sources.text.survey import Block, Opened, survey_near

_LONGEST = 200_000


def excerpts(opened: Opened[Any], places: Sequence[float], length: int) -> list[Block]:
    """Blocks of about so many bytes. Places run from 0 for the first records to 1 for the last ones.

    Those of a file that has not been surveyed may turn out to be no records. They are only for estimates.
    """
    first, length, known = opened.survey.start, min(length, _LONGEST), opened.survey.blocks
    has_plain_lines = all(block.lines == block.rows for block in known)
    blocks: list[Block] = []
    for place in places:
        start = first + int(place * max(opened.content.file.size - first - length, 0))
        try:
            if has_plain_lines:
                blocks += _lines_near(opened, start, length)
            else:
                near = start, start + length, start == first
                blocks += survey_near(opened.content, opened.syntax, opened.survey.facts, *near).blocks
        except (Fault, OSError):  # the query reports it
            continue
    return [block for block in blocks if block.rows]


def _lines_near(opened: Opened[Any], start: int, length: int) -> list[Block]:
    """For a file in which every line has been a record."""
    with opened.content.open(start) as stream:
        chunks = Chunks(stream)
        start += len(chunks.take(1)) if start > opened.survey.start else 0
        data = chunks.take(length)
    text, encoding = opened.content.decoded(data)
    lines = lines_in(text) + (bool(text) and not text.endswith((b"\n", b"\r")))
    is_standard = isinstance(opened.syntax, CsvSyntax) and all(block.standard for block in opened.survey.blocks)
    return [Block(start, len(data), lines, lines, is_standard, encoding)]
