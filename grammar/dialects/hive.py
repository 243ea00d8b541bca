"""The syntax of Hive."""

from sqlglot.parsers.hive import HiveParser

from sqlmr.grammar.dialects.as_written import AsWritten


class Parser(AsWritten, HiveParser):
    pass
