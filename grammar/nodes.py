"""The nodes of our own, for what sqlglot has none for."""

# ruff: noqa: RUF012

from sqlglot import exp


class ModifiedCall(exp.Anonymous):
    """A call with the modifiers that sqlglot's tree has around it and among its arguments. Only rewrites make it."""

    arg_types = {**exp.Anonymous.arg_types, "distinct": False, "order": False, "filter": False, "ignore_nulls": False}


ModifiedCall.key = exp.Anonymous.key  # so that sqlglot can spell it in a column's name


class MatchingColumns(exp.Columns):
    """The columns of a star whose names pass a lambda. Only rewrites make it."""

    arg_types = {"this": True, "expression": True}


MatchingColumns.key = exp.Columns.key


class MergeError(exp.Expression):
    """The action `ERROR [message]` of a MERGE."""

    arg_types = {"this": False}


class Optimize(exp.Expression):
    """OPTIMIZE table"""


class Restore(exp.Expression):
    """RESTORE table TO VERSION AS OF n"""

    arg_types = {"this": True, "when": True}


class Vacuum(exp.Expression):
    """VACUUM [table] [RETAIN n HOURS]"""

    arg_types = {"this": False, "expression": False, "unit": False}


class CreateIndex(exp.Create):
    """CREATE INDEX index ON table (keys) INCLUDE (included)"""

    arg_types = {**exp.Create.arg_types, "index": True, "included": False}


class Set(exp.Expression):
    """SET name = value. With no value it is RESET."""

    arg_types = {"this": True, "expression": False}


class SetVariable(Set):
    """SET VARIABLE name = value"""


class SetProperty(Set):
    """Spark's and Hive's SET, whose value is all the text after the `=`."""


class Explain(exp.Describe):
    """EXPLAIN statement. Its options are the words of `style`."""


class Show(exp.Show):
    """A listing of one table or schema, the `target`, such as SHOW STATS."""


class Analyze(exp.Expression):
    """ANALYZE [table] [WITH (options)]"""

    arg_types = {"this": False, "properties": False}


class Refresh(exp.Expression):
    """REFRESH MATERIALIZED VIEW view [FULL]"""

    arg_types = {"this": True, "full": False}


class Cache(exp.Expression):
    """CACHE TABLE table [PARTITION BY (keys)] [AS query]"""

    arg_types = {"this": True, "keys": False, "expression": False}


class CopyTo(exp.Expression):
    """COPY query TO path (options)"""

    arg_types = {"this": True, "path": True, "options": False}


class CopyFrom(CopyTo):
    """COPY table (columns) FROM path (options)"""


class Files(exp.Expression):
    """The files of a table, as Spark's or Hive's CREATE TABLE describes them: a path, a format and its options.

    With no path it says how LOAD DATA is to read. A `query` gives the table's first rows.
    """

    arg_types = {"this": False, "format": True, "options": False, "columns": False, "partitions": False, "query": False}


class Relist(exp.Expression):
    """A statement that has Spark or Hive look at a table's files again, as REFRESH TABLE and MSCK REPAIR TABLE do."""
