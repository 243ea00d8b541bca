"""Reads a script, and cuts it into SQL statements and the shell's own commands."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sqlmr.cli.tokens import scan
from sqlmr.errors import SourceError, did_you_mean


@dataclass(frozen=True)
class Piece:
    """A statement, or a command: a line that has a dot or a backslash where a statement could begin."""

    text: str
    start: int
    is_command: bool = False
    is_finished: bool = True

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def pieces(script: str, dialect: str) -> Iterator[Piece]:
    position = 0
    while piece := _next_piece(script, dialect, position):
        yield piece
        position = piece.end


def _next_piece(script: str, dialect: str, position: int) -> Piece | None:
    tokens = (token for token in scan(script, dialect, position) if token.kind != "comment" or token.is_open)
    first = next((token for token in tokens if token.text != ";"), None)
    if first is None:
        return None
    if first.text in (".", "\\"):
        return Piece(script[first.start :].partition("\n")[0], first.start, is_command=True)
    end = next((token.end for token in tokens if token.text == ";"), None)
    return Piece(script[first.start : end], first.start, is_finished=end is not None)


def read_script(file: str | None) -> str:
    """None stands for standard input."""
    try:
        return decoded(sys.stdin.buffer.read() if file is None else Path(file).read_bytes(), file or "Standard input")
    except OSError as error:
        raise SourceError(f"Cannot read {file}: {error.strerror}.{_similar(file or '')}") from None


def decoded(script: bytes, origin: str) -> str:
    try:
        return script.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise SourceError(f"{origin} is not UTF-8 text (at byte {error.start}).") from None


def _similar(file: str) -> str:
    folder, name = os.path.split(file)
    try:
        return "" if os.path.lexists(file) else did_you_mean(name, os.listdir(folder or "."))
    except OSError:
        return ""
