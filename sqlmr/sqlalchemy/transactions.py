"""Opens the transaction that SQLAlchemy takes for granted.

A transaction can change only one stored table, yet `create_all` defines many in one. So a transaction that has changed
nothing but a definition is committed when it moves on to another name. One that has changed rows never is.
"""

import contextlib

from sqlglot import exp

import sqlmr
from sqlmr import grammar

_DEFINITIONS = (exp.Create, exp.Drop, exp.Alter)
_CHANGES = (*_DEFINITIONS, exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.TruncateTable, exp.Copy)


class Transactions:
    """Those of one connection."""

    def __init__(self) -> None:
        self.is_autocommit = False
        self._defined: str | None = None
        self._must_stay_whole = False

    def prepare(self, connection: sqlmr.Connection, statement: str, *, changes_rows: bool) -> None:
        """Before each statement. One that is known to change rows is not parsed unless it has to be."""
        if self.is_autocommit:
            return
        if not connection.in_transaction:
            connection.begin()
            self._defined, self._must_stay_whole = None, connection.database is None
        if self._must_stay_whole or (changes_rows and self._defined is None):
            self._must_stay_whole = True
            return
        for change in _changes_in(statement):
            name = _target_of(change)
            if not self._must_stay_whole and self._defined not in (None, name):
                connection.commit()
                connection.begin()
            self._defined = name
            self._must_stay_whole |= not isinstance(change, _DEFINITIONS)


def _changes_in(text: str) -> list[exp.Expr]:
    with contextlib.suppress(sqlmr.Error):  # running it raises that again
        return [node for node in grammar.parse(text) if isinstance(node, _CHANGES) and not _is_export(node)]
    return []


def _is_export(node: exp.Expr) -> bool:
    return isinstance(node, exp.Copy) and not node.args.get("kind")


def _target_of(change: exp.Expr) -> str:
    """The table that a statement changes. An index belongs to its table."""
    named = change.this or next(iter([*change.args.get("tables", ()), *change.expressions]), change)
    table = named.find(exp.Table) if isinstance(named, exp.Expr) else None
    return (exp.table_name(table) if table else str(named)).lower().replace('"', "").removeprefix("main.")
