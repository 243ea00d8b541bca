"""Find the first few of a table's wide rows by their sort keys alone, and read the other columns only for those.

    Limit(Sort(t, by x), 10)
    ->  Limit(Sort(Join(semi, t, Limit(Sort(t [x], by x), 10), x = x), by x), 10)

This is late materialization. The join hands its few keys to the scan, which skips the pages that lack them.
"""

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import Filter, Join, Limit, Project, Relation, Scan, Sort
from sqlmr.compiler.algebra.scalars import Column, Effect
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.statistics.estimator import Estimator
from sqlmr.compiler.statistics.selectivity import filters_scans

# The first pass must read at most this share of the bytes, and leave the second one row in so many.
_MOST_READ_TWICE = 0.2
_FEWEST_ROWS_FOR_EACH = 20_000
_FEWEST_ROWS = 500_000


def narrow_top_rows(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, lambda plan: bottom_up(plan, lambda node: _narrowed(node, estimator)))


def _narrowed(node: Relation, estimator: Estimator) -> Relation:
    if not isinstance(node, Limit) or node.count is None or not isinstance(sort := node.input, Sort) or not sort.keys:
        return node
    *above, scan = sort.input.walk()
    first, wanted = sort.keys[0], node.count + node.offset
    if not isinstance(scan, Scan) or not all(isinstance(each, Filter | Project) for each in above):
        return node
    if not isinstance(key := first.value, Column) or key not in scan.column_set or not filters_scans(key.type):
        return node
    if not scan.table.is_repeatable or any(term.effect == Effect.PINNED for each in above for term in each.terms):
        return node
    position = scan.positions[scan.places[key]]
    if scan.table.has_nulls(position) or (rows := estimator.rows(sort)) < _FEWEST_ROWS:
        return node
    kept = wanted + rows / estimator.column(sort, key).distinct
    tested = {key}.union(*[each.reads for each in above if isinstance(each, Filter)])
    if kept * _FEWEST_ROWS_FOR_EACH > rows or not tested <= scan.column_set:
        return node
    if estimator.width(build.keep(scan, tested)) > _MOST_READ_TWICE * estimator.width(scan):
        return node
    keys, names = build.copy(sort.input)
    leaders = Limit(Sort(build.keep(keys, [names[key]]), (first.but(value=names[key]),)), wanted)
    return node.but(input=sort.but(input=Join("semi", sort.input, leaders, logic.compare("=", key, names[key]))))
