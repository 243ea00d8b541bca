"""The syntax of Trino."""

from sqlglot.parsers.trino import TrinoParser

from sqlmr.grammar.dialects.as_written import AsWritten


class Parser(AsWritten, TrinoParser):
    pass
