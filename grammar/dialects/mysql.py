"""The syntax of MySQL."""

from sqlglot.parsers.mysql import MySQLParser

from sqlmr.grammar.dialects.as_written import AsWritten


class Parser(AsWritten, MySQLParser):
    pass
