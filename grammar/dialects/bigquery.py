"""The syntax of BigQuery."""

from sqlglot.parsers.bigquery import BigQueryParser

from sqlmr.grammar.dialects.as_written import AsWritten


class Parser(AsWritten, BigQueryParser):
    pass
