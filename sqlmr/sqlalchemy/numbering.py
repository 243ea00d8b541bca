"""Numbers the rows of a table with an autoincrementing key, since sqlmr has no sequences.

They go on from the greatest key so far, as in SQLite. If two writers take one number, the key refuses the later.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Identity, Insert, Table, func, select

_Row = Mapping[str, Any]


def number_rows(
    connection: Connection, statement: Any, rows: Sequence[_Row], row: _Row, options: Any
) -> tuple[Any, Sequence[_Row], _Row]:
    """For the event `before_execute`, which gives either several `rows` of parameters or one `row`."""
    table = statement.table if isinstance(statement, Insert) else None
    column = table.autoincrement_column if isinstance(table, Table) else None
    if column is None or column.default is not None or not isinstance(column.server_default, Identity | None):
        return statement, rows, row
    given = [each.get(column.key) for each in rows or [row]]
    # SQLAlchemy has no public way to ask an INSERT which columns it names.
    named = [getattr(key, "key", key) for key in statement._values or statement._select_names or ()]
    if statement._multi_values or column.key in named or None not in given:
        return statement, rows, row
    schemas = {name: value for name, value in options.items() if name == "schema_translate_map"}
    greatest = connection.scalar(select(func.max(column)), execution_options=schemas)
    before_first = (getattr(column.identity, "start", None) or 1) - 1
    last = max(key for key in (before_first, greatest, *given) if key is not None)
    if statement.select is not None:
        source = select(func.row_number().over() + last, statement.select.subquery())
        return statement.from_select([column.key, *named], source), rows, row
    numbers = itertools.count(last + 1)
    keys = [next(numbers) if key is None else key for key in given]
    numbered = [{**each, column.key: key} for each, key in zip(rows or [row], keys, strict=True)]
    return (statement, numbered, {}) if rows else (statement, [], numbered[0])
