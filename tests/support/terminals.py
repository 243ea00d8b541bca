"""Runs the `sqlmr` command in a real terminal, and shows what its user would see."""

import contextlib
import os
import time

import pexpect
import pyte
from processes import program

PROMPT = "sqlmr>"
TRANSACTION_PROMPT = "sqlmr*>"
_PATIENCE_SECONDS = 60


class Terminal:
    """`folder` is the working directory, and holds the history. `received` is all that the terminal was sent."""

    def __init__(self, folder, *arguments, rows=60, columns=80, **variables):
        self.folder, self.received = folder, ""
        self._screen = pyte.Screen(columns, rows)
        self._stream = pyte.Stream(self._screen)
        environment = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "PAGER", "LESS")}
        environment |= {"TERM": "xterm-256color", "XDG_STATE_HOME": str(folder / "state"), **variables}
        self._child = pexpect.spawn(
            program("sqlmr"),
            list(map(str, arguments)),
            cwd=folder,
            env=environment,
            dimensions=(rows, columns),
            encoding="utf-8",
        )
        self._child.delaybeforesend = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._child.close(force=True)

    @property
    def lines(self):
        """A wide character has two cells, of which the second is empty."""
        buffer, columns = self._screen.buffer, range(self._screen.columns)
        return ["".join(buffer[y][x].data for x in columns).rstrip() for y in range(self._screen.lines)]

    @property
    def text(self):
        return "\n".join(self.lines).rstrip()

    @property
    def cursor_line(self):
        return self.lines[self._screen.cursor.y]

    def cell(self, text):
        """The first cell of that text, where it is last on the screen."""
        y = max(y for y, line in enumerate(self.lines) if text in line)
        return self._screen.buffer[y][self.lines[y].index(text)]

    def type(self, keys):
        self._child.send(keys)

    def until(self, is_there):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not is_there():
            assert time.monotonic() < deadline, self.text
            with contextlib.suppress(pexpect.TIMEOUT):
                data = self._child.read_nonblocking(65536, timeout=0.1)
                self.received += data
                self._stream.feed(data)

    def until_shown(self, text):
        self.until(lambda: text in self.text)

    def until_prompt(self):
        self.until(lambda: self.cursor_line == PROMPT)

    def clear(self):
        """Drop what is being typed, and start again at the top of an empty screen."""
        self.type("\x03")
        self.until_prompt()
        mark = len(self.received)
        self.type("\x0c")
        self.until(lambda: "\x1b[2J" in self.received[mark:] and self.text == PROMPT)

    def enter(self, entry):
        """Type an entry and give what the shell answers, up to its next prompt."""
        self.until_prompt()
        self.clear()
        self.type(entry.replace("\n", "\r") + "\r")
        return self.answer(entry.count("\n") + 1)

    def answer(self, typed_lines=1):
        self.until(lambda: self._screen.cursor.y >= typed_lines and self.cursor_line == PROMPT)
        return "\n".join(self.lines[typed_lines : self._screen.cursor.y])

    def exit_code(self):
        with contextlib.suppress(pexpect.EOF):
            self.until(lambda: False)
        return self._child.wait()
