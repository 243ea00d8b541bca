"""The syntax of Spark."""

from sqlglot.parsers.spark import SparkParser

from sqlmr.grammar.dialects.as_written import AsWritten


class Parser(AsWritten, SparkParser):
    pass
