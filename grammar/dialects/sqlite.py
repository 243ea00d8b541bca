"""The syntax of SQLite."""

from sqlglot.parsers.sqlite import SQLiteParser

from sqlmr.grammar.dialects.as_written import AsWritten


class Parser(AsWritten, SQLiteParser):
    pass
