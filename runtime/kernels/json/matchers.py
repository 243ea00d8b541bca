"""Matches the patterns that see much text with machine code: just-in-time compilation.

That code is over three times as fast as Polars' automaton, and also finds the values that are wanted. Compiling takes
as long as the automaton needs for about `WARM_UP_BYTES`, so a pattern is compiled only once it has seen so many.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sqlmr.runtime.kernels.json.pattern_trees import Parser
from sqlmr.runtime.kernels.json.punctuation import Bytes, Codes
from sqlmr.runtime.kernels.list_items import Integers

WARM_UP_BYTES = 100_000_000
# In a file that is larger than that, it is enough that the pattern has settled.
_SETTLED_BYTES = 10_000_000
_LONGEST_PATTERN = 8000
_LINES_AT_ONCE = 50_000


@dataclass(frozen=True)
class Matcher:
    """What it matches fits the pattern. It may miss a text that fits."""

    function: Callable[..., None]
    captures: int

    @staticmethod
    def of(pattern: str) -> Matcher:
        """Raises ValueError for a pattern that it cannot compile, and ImportError or OSError where LLVM cannot run."""
        from sqlmr.runtime.kernels.json.code_generator import compiled  # LLVM takes over 100 MB

        parser = Parser(pattern)
        return Matcher(compiled(parser.tree, parser.captures), parser.captures)

    def fits(self, source: Bytes) -> NDArray[np.bool_]:
        """Whether each text matches, whole."""
        ends = np.empty(len(source.offsets) - 1, np.int64)
        self._run(source.codes, np.ascontiguousarray(source.offsets, np.int64), ends)
        return np.equal(ends, source.offsets[1:])

    def count(self, codes: Codes) -> int | None:
        """How many matches the codes consist of; None if they are not all matches."""
        offsets, count = np.zeros(_LINES_AT_ONCE + 1, np.int64), 0
        while offsets[-1] < len(codes):
            offsets[0] = offsets[-1]
            self._run(codes, offsets, offsets[1:])  # each match starts where the last has ended
            count += int(np.count_nonzero(offsets[:-1] < len(codes)))
        return count if len(codes) in offsets else None

    def spans(self, codes: Codes, count: int) -> Integers | None:
        """For each capture, its starts and its stops; None unless the codes are so many matches."""
        offsets = np.zeros(count + 1, np.int64)
        spans = self._run(codes, offsets, offsets[1:])
        return spans if offsets[-1] == len(codes) else None

    def _run(self, codes: Codes, starts: Integers, ends: Integers) -> Integers:
        spans = np.empty((self.captures, 2, len(ends)), np.int64)
        self.function(codes.ctypes.data, len(codes), starts.ctypes.data, len(ends), ends.ctypes.data, spans.ctypes.data)
        return spans


@dataclass
class _Use:
    """Of a pattern, in this process. The thread that takes the `turn` compiles it, and never gives that back."""

    seen: float = 0
    turn: threading.Lock = field(default_factory=threading.Lock)
    matcher: Matcher | None = None


@functools.lru_cache(64)
def use_of(pattern: str) -> _Use:
    return _Use()


def matcher_for(pattern: str | None, size: float, *, is_in_large_file: bool = False) -> Matcher | None:
    """For a text of so many bytes. Other threads go on without it while it is compiled."""
    if pattern is None or len(pattern) > _LONGEST_PATTERN:
        return None
    use = use_of(pattern)
    use.seen += size
    is_due = use.seen >= WARM_UP_BYTES or (is_in_large_file and use.seen >= _SETTLED_BYTES)
    if is_due and use.turn.acquire(blocking=False):
        with contextlib.suppress(ValueError, ImportError, OSError):  # Polars gives the same answers
            use.matcher = Matcher.of(pattern)
    return use.matcher
