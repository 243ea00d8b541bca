"""The work of reading a table through a filter, and the choice between that and an index."""

from sqlmr.compiler.algebra.relations import Scan
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.catalog import Table
from sqlmr.compiler.costs import algorithms
from sqlmr.compiler.costs.expressions import Expressions
from sqlmr.compiler.costs.rates import Rates
from sqlmr.compiler.costs.units import Work, times

# Costs that differ by fewer seconds than this are a tie.
_NEGLIGIBLE = 0.002


def filtered_scan(scan: Scan, condition: Scalar, share: float = 1.0) -> Work:
    """The columns that the condition does not test are decoded only for the `share` of rows that meet it."""
    table, expressions = scan.table, Expressions()
    expressions.widths.update(zip(scan.outputs, map(table.width, scan.positions), strict=True))
    columns = [(c.type, expressions.widths[c], 1.0 if c in condition.columns else share) for c in scan.outputs]
    reading = algorithms.scan(table.storage(scan.positions), table.rows, columns)
    return reading + times(expressions.work([condition]), table.rows)


def prefers_index(rates: Rates, scan: Scan, index: Table, condition: Scalar) -> bool:
    """Whether the rows that meet a condition are cheaper through an index. It wins a tie if it skips most rows."""
    saved = rates.price(filtered_scan(scan, condition)) - rates.price(filtered_scan(scan.but(table=index), condition))
    return saved > (-_NEGLIGIBLE if 2 * index.rows <= scan.table.rows else _NEGLIGIBLE)
