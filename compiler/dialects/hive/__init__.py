"""The table of HiveQL. It is the part of Spark's that Hive has, with NULL for a value that cannot be computed."""

from sqlmr.compiler.dialects.hive import functions
from sqlmr.compiler.dialects.hive.rules import HIVE as DIALECT

__all__ = ["DIALECT", "functions"]
