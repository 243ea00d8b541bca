"""The kernel of `list_aggregate`, which applies aggregate functions to the items of each list.

A list's items lie side by side, so most primitives are one NumPy pass over all lists. The others are a GROUP BY.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Leaf
from sqlmr.compiler.algebra.scalars import AggregateCall, Call, Column, Lambda, Scalar, SortKey, bigint
from sqlmr.compiler.functions.aggregates import counts
from sqlmr.compiler.optimizer.split_distinct import without_distinct
from sqlmr.runtime.kernels.buffers import physical_of
from sqlmr.runtime.kernels.collected import COLLECTED
from sqlmr.runtime.kernels.dtypes import from_units, name_of
from sqlmr.runtime.kernels.expressions import captured, evaluator
from sqlmr.runtime.kernels.flat_lists import FlatLists, Integers
from sqlmr.runtime.kernels.lambdas import evaluated, item_rows, lambda_of
from sqlmr.runtime.kernels.list_counts import frequencies, modes
from sqlmr.runtime.kernels.list_items import lengths_of, owners_by_length
from sqlmr.runtime.kernels.moments import POWERS
from sqlmr.runtime.kernels.numbers import Floats
from sqlmr.runtime.kernels.operators import run
from sqlmr.runtime.kernels.quantiles import Quantile, selected
from sqlmr.runtime.kernels.registry import in_batches, kernel

_SHORT = 8  # items
# `fmin` passes over NaN and `maximum` keeps it, so NaN is the greatest number.
_OPERATIONS: dict[str, np.ufunc] = {
    "sum": np.add,
    "product": np.multiply,
    "min": np.fmin,
    "max": np.maximum,
    "bit_and": np.bitwise_and,
    "bit_or": np.bitwise_or,
    "bit_xor": np.bitwise_xor,
}


class _Items:
    """The values of expressions for the items of all lists. What several primitives share is computed once."""

    def __init__(
        self, rows: pl.DataFrame, lengths: Integers, position: Sequence[Column], calls: Sequence[AggregateCall]
    ) -> None:
        self._rows, self._lengths, self._calls = rows, lengths, calls
        self.own_order = tuple(map(SortKey, position))
        self._all: dict[Scalar, FlatLists] = {}
        self._present: dict[Scalar, FlatLists] = {}
        self._selected: dict[Scalar, dict[AggregateCall, pl.Series]] = {}
        self._deviations: dict[Scalar, Floats] = {}

    def all(self, value: Scalar) -> FlatLists:
        if value not in self._all:
            items = self._rows[name_of(value)] if isinstance(value, Column) else evaluated(self._rows, value)
            self._all[value] = FlatLists(items, self._lengths)
        return self._all[value]

    def present(self, value: Scalar) -> FlatLists:
        if value not in self._present:
            self._present[value] = self.all(value).without_nulls()
        return self._present[value]

    def quantile(self, call: AggregateCall) -> pl.Series:
        """All quantiles of one value are selected together."""
        value = call.args[0]
        lists = self.present(value)
        if value not in self._selected:
            wanted = [each for each in self._calls if each.name == "quantile" and each.args[0] == value]
            places = [Quantile.of(each).positions(lists.lengths) for each in wanted]
            self._selected[value] = dict(zip(wanted, selected(lists, value.type, places), strict=True))
        return self._selected[value][call]

    def moments(self, value: Scalar, power: int) -> pl.Series:
        """The sum of a power of the deviations. Those are measured from the first item, so equal items have just 0."""
        lists = self.present(value)
        with np.errstate(all="ignore"):
            if value not in self._deviations:
                numbers = lists.items.to_numpy()
                firsts = numbers.take(lists.starts, mode="clip") if len(numbers) else np.zeros(len(lists.starts))
                shifted = numbers - np.repeat(firsts, lists.lengths)
                shifted -= np.repeat(lists.reduce(np.add, shifted) / lists.lengths, lists.lengths)
                self._deviations[value] = shifted
            raised = np.square(deviations := self._deviations[value])
            if power > 2:
                raised *= deviations if power == 3 else raised
        return lists.column(lists.reduce(np.add, raised))


@kernel("list_aggregate")
def _aggregate(call: Call, items: pl.Expr, *outer: pl.Expr) -> pl.Expr:
    function, whole = lambda_of(call), Column("list", call.args[0].type)
    calls: dict[AggregateCall, Column] = {}
    finish = evaluator(logic.only_if(logic.is_not_null(whole), _lifted(function.body, calls)))

    def apply(lists: pl.Series, *outer: pl.Series) -> pl.Series:
        rows, lengths = item_rows(function, lists, outer), lengths_of(lists)
        values = _Items(rows, lengths, function.parameters[1:], list(calls))
        found = {column: _in_one_pass(each, values) for each, column in calls.items()}
        totals = {name_of(column): values for column, values in found.items() if values is not None}
        if others := [(column, each) for each, column in calls.items() if found[column] is None]:
            totals |= _by_grouping(function, others, rows, lengths).to_dict()
        named = zip((whole, *captured(function)), (lists, *outer), strict=True)
        return finish(pl.DataFrame(totals | {name_of(column): each for column, each in named}))

    return in_batches([items, *outer], call.type, apply)


def _lifted(term: Any, calls: dict[AggregateCall, Column]) -> Any:
    """An expression over aggregates, with a column in place of each. Those are added to `calls`."""
    if isinstance(term, AggregateCall):
        column = calls.setdefault(term, Column(term.name, term.type))
        return logic.coalesce(column, bigint(0)) if counts(term) else column
    return term if isinstance(term, Lambda) else term.map_terms(lambda part: _lifted(part, calls))


def _by_grouping(
    function: Lambda, calls: list[tuple[Column, AggregateCall]], rows: pl.DataFrame, lengths: Integers
) -> pl.DataFrame:
    """A row for each list, with a column for each call."""
    owner = Column("owner", t.BIGINT)
    source = Leaf((owner, *captured(function), *function.parameters))
    plan = without_distinct(build.aggregate(source, (owner,), calls))
    owned = rows.with_columns(pl.Series(name_of(owner), owners_by_length(lengths)).set_sorted())
    groups = run(plan, lambda leaf: owned.lazy()).collect(engine="in-memory")
    places = pl.Series(dtype=pl.Int64).clear(len(lengths))
    return groups.gather(places.scatter(groups[name_of(owner)], pl.int_range(len(groups), eager=True)))


def _in_one_pass(call: AggregateCall, values: _Items) -> pl.Series | None:
    """A primitive's value for each list; None if it needs grouping."""
    if call.distinct or call.order not in ((), values.own_order) or not call.args:
        return None
    if call.name in ("first", "last", "list"):
        lists = values.all(call.args[0])
        lists = lists.where(values.all(call.filter).items) if call.filter else lists
        if call.name == "list":
            return lists.lists()
        return lists.item_at(lists.lengths - 1 if call.name == "last" else np.zeros_like(lists.lengths))
    lists = values.present(call.args[0])
    if call.name == "count":
        return pl.Series(lists.lengths)
    if call.name in POWERS or (call.name == "comoment" and call.args[0] == call.args[1]):
        return values.moments(call.args[0], POWERS.get(call.name, 2))
    if call.name in ("mode", "frequencies"):
        return (modes if call.name == "mode" else frequencies)(lists, call.args[0].type)
    if call.name == "quantile":
        return values.quantile(call)
    if call.name in COLLECTED:
        return COLLECTED[call.name](call, lists)
    if call.name == "sum" and not call.type.is_float:
        return _exact_sums(lists, call.type)
    if call.name in ("min", "max") and lists.items.dtype == pl.String and lists.lengths.max(initial=0) <= _SHORT:
        return _extreme_texts(lists, call.name)
    physical = lists.items.cast(pl.UInt8) if lists.items.dtype == pl.Boolean else physical_of(lists.items)
    is_plain = physical.dtype.is_numeric() and physical.dtype not in (pl.Int128, pl.UInt128)
    if call.name not in _OPERATIONS or not is_plain:
        return None
    return lists.column(lists.reduce(_OPERATIONS[call.name], physical.to_numpy())).cast(lists.items.dtype)


def _extreme_texts(lists: FlatLists, name: str) -> pl.Series:
    """Place by place, for all lists at once. A list that has ended offers its last item again."""
    at_places = [lists.item_at(np.minimum(place, lists.lengths - 1)) for place in range(lists.lengths.max(initial=1))]
    return pl.select((pl.max_horizontal if name == "max" else pl.min_horizontal)(at_places)).to_series()


def _exact_sums(lists: FlatLists, kind: t.Type) -> pl.Series | None:
    """None if a sum might not fit 64 bits."""
    units = physical_of(lists.items)
    ends: list[Any] = [units.min() or 0, units.max() or 0]
    if max(-ends[0], ends[1]) * int(lists.lengths.max(initial=0)) > t.BIGINT.bounds[1]:
        return None
    sums = lists.column(lists.reduce(np.add, units.cast(pl.Int64).to_numpy()))
    return pl.select(from_units(pl.lit(sums).cast(pl.Int128), kind)).to_series()
