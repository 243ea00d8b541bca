"""The nodes of our own, for what sqlglot has none for."""

from sqlglot import exp


class ModifiedCall(exp.Anonymous):
    """A call with the modifiers that sqlglot's tree has around it and among its arguments. Only rewrites make it."""

    arg_types = {**exp.Anonymous.arg_types, "distinct": False, "order": False, "filter": False, "ignore_nulls": False}  # noqa: RUF012


ModifiedCall.key = exp.Anonymous.key  # so that sqlglot can spell it in a column's name


class MatchingColumns(exp.Columns):
    """The columns of a star whose names pass a lambda. Only rewrites make it."""

    arg_types = {"this": True, "expression": True}  # noqa: RUF012


MatchingColumns.key = exp.Columns.key


class MergeError(exp.Expression):
    """The action `ERROR [message]` of a MERGE."""

    arg_types = {"this": False}  # noqa: RUF012


class Optimize(exp.Expression):
    """OPTIMIZE table"""


class Restore(exp.Expression):
    """RESTORE table TO VERSION AS OF n"""

    arg_types = {"this": True, "when": True}  # noqa: RUF012


class Vacuum(exp.Expression):
    """VACUUM [table] [RETAIN n HOURS]"""

    arg_types = {"this": False, "expression": False, "unit": False}  # noqa: RUF012
