"""Cuts text into the grammar's terminals, as Lark's basic lexer does.

That one tries every keyword's pattern on every word, which takes as long as all the rest of parsing. Here a keyword is
looked up in a dictionary.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from lark import Token

from sqlmr.grammar.lalr_tables import Tables

# The type of a token that is one character, with which no terminal starts.
UNKNOWN = "_UNKNOWN"


class Lexer:
    def __init__(self, tables: Tables) -> None:
        terminals = tables.terminals
        by_priority: dict[int, dict[str, str]] = defaultdict(dict)
        for terminal in terminals:
            if terminal.pattern.type == "str":
                by_priority[terminal.priority][terminal.pattern.value.upper()] = terminal.name
        # What a terminal matches may also be the fixed text of another with its priority, which then wins.
        self._fixed = {terminal.name: by_priority[terminal.priority] for terminal in terminals}
        self._fixed[UNKNOWN] = {}
        self._ignored = tables.ignored
        groups = [f"(?P<{t.name}>{t.pattern.to_regexp()})" for t in terminals if not t.pattern.value.isidentifier()]
        self._pattern = re.compile("|".join([*groups, f"(?P<{UNKNOWN}>(?s:.))"]))

    def tokens(self, text: str, offset: int = 0) -> Iterator[Token]:
        """Their places count from the `offset`."""
        for match in self._pattern.finditer(text):
            if (name := str(match.lastgroup)) not in self._ignored:
                value, (start, end) = match.group(), match.span()
                yield Token(self._fixed[name].get(value.upper(), name), value, start + offset, end_pos=end + offset)
