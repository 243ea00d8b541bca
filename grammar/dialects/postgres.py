"""The syntax of PostgreSQL."""

from sqlglot.parsers.postgres import PostgresParser

from sqlmr.grammar.dialects.as_written import AsWritten


class Parser(AsWritten, PostgresParser):
    pass
