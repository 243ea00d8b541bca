"""Listens for Ctrl-C while a query runs.

It is read as a key. As a signal it would also reach Polars, which would fail whichever tasks the embedded worker
was running. Other keys are kept for the next prompt, and not echoed into the progress bars.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prompt_toolkit.input import Input
from prompt_toolkit.input.typeahead import get_typeahead, store_typeahead
from prompt_toolkit.keys import Keys


@contextmanager
def listening(keyboard: Input) -> Iterator[Callable[[], bool]]:
    with keyboard.raw_mode():
        yield functools.partial(_was_pressed, keyboard)


def _was_pressed(keyboard: Input) -> bool:
    presses = get_typeahead(keyboard) + keyboard.read_keys()
    cancelled = max((place + 1 for place, press in enumerate(presses) if press.key == Keys.ControlC), default=0)
    store_typeahead(keyboard, presses[cancelled:])
    return cancelled > 0
