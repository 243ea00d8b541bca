"""Puts text on a terminal: with no control character but our own, and in colour where that is wanted."""

import os
import sys
from collections.abc import Callable
from typing import TextIO

from rich.cells import cell_len

from sqlmr.compiler.explain.cells import clipped
from sqlmr.compiler.explain.text import visible
from sqlmr.errors import Error

__all__ = ["Emit", "Paint", "clipped", "note", "painter", "plain", "report", "size_of", "visible", "writer"]

Emit = Callable[[str], object]
# From text and the name of a style to the text in that style.
Paint = Callable[[str, str], str]

_USUAL_SIZE = os.terminal_size((80, 24))


def plain(text: str, style: str) -> str:
    return text


def painter(stream: TextIO) -> Paint:
    if not stream.isatty():
        return plain
    from rich.console import Console
    from rich.style import Style

    console = Console(file=stream)
    if console.no_color or console.color_system is None:
        return plain
    return lambda text, style: Style.parse(style).render(text) if style else text


def size_of(stream: TextIO) -> os.terminal_size:
    size = os.get_terminal_size(stream.fileno()) if stream.isatty() else _USUAL_SIZE
    return size if all(size) else _USUAL_SIZE


def harmless(text: str) -> str:
    """Only line breaks and tabs keep their effect."""
    return "\n".join("\t".join(map(visible, line.split("\t"))) for line in text.split("\n"))


def writer(stream: TextIO) -> Emit:
    return (lambda text: stream.write(harmless(text))) if stream.isatty() else stream.write


def note(text: str) -> None:
    """Tell the user something that is not data."""
    _tell(painter(sys.stderr)(harmless(text), "dim"))


def report(error: BaseException) -> None:
    paint = painter(sys.stderr)
    message = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    lines = message.split("\n")
    place = []
    if isinstance(error, Error) and error.line is not None and lines[-1].strip() == "^":
        *lines, excerpt, caret = lines
        excerpt, indent = _aimed(excerpt, len(caret) - 1)
        place = [excerpt, " " * indent + paint("^", "bold red")]
    _tell(paint("Error:", "bold red") + " " + "\n".join([*map(visible, lines), *place]))


def _aimed(excerpt: str, offset: int) -> tuple[str, int]:
    """The line on one row of the terminal, and the cell in which its character at the offset lands."""
    before, after = visible(excerpt[:offset].ljust(offset)), visible(excerpt[offset:])
    if not sys.stderr.isatty():
        return before + after, cell_len(before)
    width = size_of(sys.stderr).columns
    while cell_len(before) > width * 3 // 4:
        before = before[1:]
    return clipped(before + after, width), cell_len(before)


def _tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
