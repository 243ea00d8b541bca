"""Plain text, a row for each line."""

from dataclasses import dataclass

import polars as pl

from sqlmr.compiler.catalog import Field
from sqlmr.runtime.sources.text.content import for_polars, lines_in
from sqlmr.runtime.sources.text.evidence import Place
from sqlmr.runtime.sources.text.survey import Block, Parser, Scanned, Syntax


def raw_lines(text: bytes) -> pl.LazyFrame:
    """A column `line`. A carriage return by itself ends none."""
    source, added = for_polars(text)
    return pl.scan_lines(source).slice(added)


def lines_of(text: bytes) -> pl.LazyFrame:
    """A column `line`, whatever the line ends are."""
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return raw_lines(text)


class LinesSyntax(Syntax[None]):
    def no_facts(self) -> None:
        return None

    def scan(self, text: bytes, facts: None, start: Place, is_last: bool) -> Scanned[None]:
        lines = lines_in(text)
        return Scanned(lines + (text[-1:] not in b"\r\n"), lines, True, None)

    def merged(self, first: None, second: None) -> None:
        return None


@dataclass(frozen=True)
class LinesParser(Parser):
    fields: tuple[Field, ...]

    def parse(self, text: bytes, block: Block, start: int, stop: int) -> pl.DataFrame:
        return lines_of(text).slice(start, stop - start).rename({"line": "0"}).collect()
