"""Shows text in the user's pager."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable

from sqlmr.cli.terminal import Emit, harmless
from sqlmr.errors import Error

# Scroll sideways rather than fold lines, do not page what fits, and leave the text on the screen.
_LESS = ("less", "-SFX")
_NOT_RUN = (126, 127)


def page(write: Callable[[Emit], None]) -> None:
    """The text is written only as fast as the pager reads it."""
    setting = os.environ.get("PAGER")
    if not setting and not shutil.which(_LESS[0]):
        raise Error("There is no pager: install less, or set PAGER.")
    sys.stdout.flush()
    pager = subprocess.Popen(
        setting or _LESS,
        shell=bool(setting),
        stdin=subprocess.PIPE,
        encoding=sys.stdout.encoding,
        errors="backslashreplace",
    )
    pipe = pager.stdin
    assert pipe
    # Ctrl-C is the pager's. If it ended the writing, a pager that goes on would show a part as if it were all.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with contextlib.suppress(BrokenPipeError), pipe:  # the user has seen enough
            write(lambda text: pipe.write(harmless(text)))
    finally:
        pager.wait()
        signal.signal(signal.SIGINT, handler)
    if pager.returncode in _NOT_RUN:
        raise Error(f"Cannot run the pager {setting!r}. Check PAGER.")
