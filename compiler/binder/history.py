"""Binds what concerns a table's earlier versions: AT, DESCRIBE HISTORY, RESTORE and VACUUM."""

import datetime as dt

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Query, Values
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.binder.context import Context, Scope, pointing_at
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.names import find, find_table
from sqlmr.compiler.binder.paging import computed_now
from sqlmr.compiler.catalog import Table
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.statements import Vacuum
from sqlmr.compiler.versions import Versioned
from sqlmr.errors import BindError

_TEXTS = t.map_of(t.VARCHAR, t.VARCHAR)
_HISTORY = {
    "version": t.BIGINT,
    "timestamp": t.TIMESTAMPTZ,
    "operation": t.VARCHAR,
    "operationParameters": _TEXTS,
    "operationMetrics": _TEXTS,
    "engineInfo": t.VARCHAR,
}
_HOURS = {"HOUR": 1, "DAY": 24, "WEEK": 7 * 24}
_LONGEST_RETENTION = 1_000_000  # hours


def _versioned(node: exp.Expr, context: Context) -> tuple[str, Versioned]:
    table = find_table(node, context)
    if not isinstance(table, Versioned):
        raise BindError(f'"{table.name}" is no table of the database or the connection, and so has no history.')
    return table.name, table


def earlier_version(node: exp.Expr, when: exp.Expr, context: Context) -> tuple[Table, int]:
    """The table at a VERSION, or after the last commit up to a TIMESTAMP; and that version's number."""
    name, table = _versioned(node, context)
    with pointing_at(when):
        unit = when.text("kind").upper()
        if unit not in ("VERSION", "TIMESTAMP"):
            raise BindError(f"An earlier state of a table is named by its VERSION or a TIMESTAMP, not by {unit}.")
        value = Binder(context, Scope()).plain(when.expression, unit)
        wanted = computed_now(cast(value, t.BIGINT if unit == "VERSION" else t.TIMESTAMPTZ), context).value
        if wanted is None:
            raise BindError(f"The {unit} cannot be NULL.")
        entries = []
        for entry in table.history():
            if entry.version == wanted if unit == "VERSION" else entry.timestamp <= wanted:
                return table.at_version(entry.version), entry.version
            entries.append(entry)
        if not entries:
            raise BindError(f'"{name}" has no committed version yet.')
        if unit == "VERSION":
            raise BindError(f'"{name}" has no version {wanted}. It has {entries[-1].version} to {entries[0].version}.')
        raise BindError(f'The history of "{name}" starts later, at {entries[-1].timestamp}+00.')


def describe_history(node: exp.Expr, context: Context) -> Query:
    rows = [
        (e.version, e.timestamp, e.operation, tuple(e.parameters.items()), tuple(e.metrics.items()), e.engine)
        for e in _versioned(node, context)[1].history()
    ]
    columns = tuple(Column(name, kind) for name, kind in _HISTORY.items())
    return Query(Values(columns, rows), columns, tuple(_HISTORY))


def bind_vacuum(node: exp.Expr, context: Context) -> Vacuum:
    name = find(node.this, context).name if node.this else None
    if not node.expression:
        return Vacuum(name, None)
    if not (hours := _HOURS.get(node.text("unit").upper().removesuffix("S"))):
        raise BindError("RETAIN takes a number of HOURS, DAYS or WEEKS.", node.expression.meta.get("start"))
    return Vacuum(name, dt.timedelta(hours=min(float(node.expression.name) * hours, _LONGEST_RETENTION)))
