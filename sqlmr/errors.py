"""The exceptions that sqlmr raises. Every layer uses them, so this module imports no other."""

import difflib
from collections.abc import Iterable

_EXCERPT_WIDTH = 100


class Error(Exception):
    """Any failure. `offset` is the place in the SQL text that it concerns, if there is one."""

    def __init__(self, message: str, offset: int | None = None) -> None:
        super().__init__(message)
        self.offset = offset
        self.line: int | None = None
        self.column: int | None = None

    def point_into(self, text: str) -> None:
        """Add the line, the column and a caret under the offending place to the message."""
        if self.offset is None or self.line is not None:
            return
        start = text.rfind("\n", 0, self.offset) + 1
        self.line = text.count("\n", 0, start) + 1
        self.column = self.offset - start + 1
        start = max(start, self.offset - _EXCERPT_WIDTH // 2)
        excerpt = text[start : start + _EXCERPT_WIDTH].split("\n")[0].rstrip().replace("\t", " ")
        caret = " " * (self.offset - start) + "^"
        self.args = (f"{self.args[0]}\nline {self.line}, column {self.column}:\n  {excerpt}\n  {caret}",)


class Warning(Exception):
    """PEP 249 names it. sqlmr never raises it."""


class InterfaceError(Error):
    """The Python API is used wrongly, as when a connection is closed."""


class DatabaseError(Error):
    """A statement fails."""


class ProgrammingError(DatabaseError):
    """The statement is wrong."""


class OperationalError(DatabaseError):
    """The statement is right, but cannot be carried out."""


class NotSupportedError(DatabaseError):
    """PEP 249's name for an UnsupportedError."""


class InternalError(DatabaseError):
    """A task failed for a reason that sqlmr does not know."""


class ParseError(ProgrammingError):
    """The text is not SQL."""


class BindError(ProgrammingError):
    """The statement names something that does not exist, or its types do not fit."""


class UnsupportedError(NotSupportedError):
    """Valid SQL that sqlmr does not run."""


class LimitError(OperationalError):
    """The statement is past one of the documented limits."""


class DataError(DatabaseError):
    """A value is out of range, cannot be converted, or breaks a constraint."""


class IntegrityError(DataError):
    """A row would break a NOT NULL, CHECK, UNIQUE or PRIMARY KEY constraint, or has met the ERROR of a MERGE."""


class FunctionError(DatabaseError):
    """A function written in Python failed. The message has its traceback."""


class SourceError(OperationalError):
    """A file or a registered table cannot be read or written."""


class NoFilesError(SourceError):
    """There is no file at a location."""


class ConflictError(OperationalError):
    """Another statement changed the same stored table first. Nothing was written."""


class TransactionError(OperationalError):
    """The statement does not suit the state of the transaction, as when an earlier one in it has failed."""


class ClusterError(OperationalError):
    """The cluster cannot be reached or cannot finish the work."""


class Interrupted(OperationalError):
    """`Connection.interrupt` stopped the statement."""

    def __init__(self, message: str = "The query was interrupted.") -> None:
        super().__init__(message)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about an unknown name; empty when nothing is close."""
    spellings = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), spellings, n=2, cutoff=0.7)
    # In a short name, two swapped letters are already below that cutoff.
    close = close or [each for each in spellings if sorted(each) == sorted(name.lower())][:1]
    if not close:
        return ""
    return " Did you mean " + " or ".join(f'"{spellings[match]}"' for match in close) + "?"
