"""Kernels for the primitive aggregates.

A join can stream more than 2^32 rows into one aggregate, and Polars' own counts have 32 bits. So rows are counted
by 64-bit sums, which costs about a nanosecond a row.
"""

from collections.abc import Iterable, Sequence
from functools import cache, partial

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, Literal, Scalar, SortKey
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.functions.aggregates import POSITIONAL, data_arguments
from sqlmr.compiler.functions.user import UserAggregate
from sqlmr.runtime.kernels.collected import COLLECTED, contenders, from_lists, split_sums
from sqlmr.runtime.kernels.comparisons import extreme
from sqlmr.runtime.kernels.dtypes import col, dtype_of, fits, from_units, name_of, units
from sqlmr.runtime.kernels.expressions import temporary, with_values
from sqlmr.runtime.kernels.group_limits import group_numbers, leaders
from sqlmr.runtime.kernels.moments import POWERS, merged_moments, moment
from sqlmr.runtime.kernels.numbers import wrapped
from sqlmr.runtime.kernels.ordering import equality_key, known_sorted, needs_equality_key, operand, sort, sort_arguments
from sqlmr.runtime.kernels.quantiles import Quantile, quantiles, sketch, weighted_quantiles
from sqlmr.runtime.kernels.registry import fail_where, in_batches
from sqlmr.runtime.kernels.sketches import highest_cells
from sqlmr.runtime.kernels.user import user_states

Calls = Sequence[tuple[Column, AggregateCall]]

# Fewer than 2^43 values of up to so many digits cannot overflow a sum.
_SAFE_DIGITS = 25
# Nor can that many values of up to this size overflow a 64-bit sum.
_SAFE_IN_64_BITS = 2**20
_LISTING = ("list", "mode", "quantile", "weighted_quantile", "sketch_values", "sketch_cells")
# So many groups among so many random rows mean some 100,000 in all, from where sorting them pays.
_MANY_GROUPS, _SAMPLED_ROWS = 18_000, 20_000
_ONE = "one"  # a column of ones, whose sum is the number of rows
_GROUP = "group"  # a column of group numbers


def aggregate(frame: pl.LazyFrame, keys: Sequence[Column], calls: Calls, *, in_order: bool = False) -> pl.LazyFrame:
    frame, calls = with_constants(frame, calls)
    if not all(call.args for _, call in calls):
        frame = frame.with_columns(pl.lit(1, pl.Int64).alias(_ONE))
    frame, picked = _by_group_number(contenders(frame, keys, [call for _, call in calls]), keys, calls)
    sorts_here = False
    if keys and not in_order and any(_needs_lists(call) and call not in picked for _, call in calls):
        frame, calls, sorts_here = _group_by_group(frame, keys, calls)
    reductions = _Reductions(calls, is_hashed=bool(keys) and not (in_order or sorts_here))
    results = {name_of(column): picked[call] if call in picked else reductions.result(call) for column, call in calls}
    if picked:
        reductions.named[_GROUP] = pl.col(_GROUP).first()
    by = []
    for key in keys:
        by.append(equality_key(col(key), key.type).alias(temporary()) if needs_equality_key(key.type) else col(key))
        results[name_of(key)] = reductions.of(col(key).first()) if needs_equality_key(key.type) else col(key)
    reduced = (
        frame.group_by(by, maintain_order=in_order or sorts_here).agg(**reductions.named)
        if keys
        else frame.select(**reductions.named)
    )
    finished = (reduced.with_columns(**reductions.derived) if reductions.derived else reduced).select(**results)
    # A batch of sorted rows gives only a few groups, and each later operator has a fixed cost for each batch.
    return finished.collect(engine="streaming").rechunk().lazy() if sorts_here else finished


def _needs_lists(call: AggregateCall) -> bool:
    return call.name in COLLECTED or call.name in _LISTING


def _packs(value: Scalar) -> bool:
    return value.type.is_numeric or value.type.is_temporal or value.type == t.BOOLEAN


def _group_by_group(frame: pl.LazyFrame, keys: Sequence[Column], calls: Calls) -> tuple[pl.LazyFrame, Calls, bool]:
    """Sorts the rows by their keys if that pays, and says so. The calls lose an order that the sort gives them.

    To list a group's values, Polars keeps the places of its rows, and every reduction then fetches those from all over
    the memory. With many groups, or an order within each, one sort on a packed key costs far less.
    """
    if not all(map(_packs, keys)):
        return frame, calls, False
    rows = frame.collect(engine="streaming")
    if rows.height < _SAMPLED_ROWS:
        return rows.lazy(), calls, False
    orders = {call.order for _, call in calls if call.name == "list" or (call.name in POSITIONAL and not call.order)}
    shared = orders.pop() if len(orders) == 1 else ()
    shared = shared if all(_packs(key.value) for key in shared) else ()
    groups = rows.select(map(col, keys)).sample(_SAMPLED_ROWS, with_replacement=True, seed=0).n_unique()
    if not shared and groups < _MANY_GROUPS:
        return rows.lazy(), calls, False
    by_keys = [SortKey(key, nulls_first=True) for key in keys]
    unordered = [(c, call.but(order=()) if shared and call.name == "list" else call) for c, call in calls]
    return known_sorted(sort(rows.lazy(), [*by_keys, *shared]), by_keys), unordered, True


def _by_group_number(
    frame: pl.LazyFrame, keys: Sequence[Column], calls: Calls
) -> tuple[pl.LazyFrame, dict[AggregateCall, pl.Expr]]:
    """Computes, for all groups at once, the calls for which Polars would list each group's values.

    They are `split_sum`, and `first` and `last` with an order, whose rows are found once for all that pick alike.
    The frame gets a column of group numbers, and each such call an expression that gives its value for that number.
    """
    direct = [call for _, call in calls if call.name == "split_sum" or (call.name in ("first", "last") and call.order)]
    if not direct:
        return frame, {}
    rows = frame.collect(engine="streaming")
    groups = group_numbers(rows, keys)
    count = int(groups.max(initial=-1)) + 1

    @cache
    def picked_rows(end: str, order: tuple[SortKey, ...], condition: Scalar | None) -> pl.Series:
        places = leaders(rows, groups, order, condition, last=end == "last")
        return pl.Series(dtype=pl.Int64).clear(count).scatter(groups[places], places)

    def result(call: AggregateCall) -> pl.Series:
        column = rows.select(operand(call.args[0])).to_series()
        if call.name == "split_sum":
            return split_sums(column, groups, count)
        return column.gather(picked_rows(call.name, call.order, call.filter))

    values = {call: result(call) for call in direct}
    numbered = rows.with_columns(pl.Series(_GROUP, groups))
    if all(call in values for _, call in calls):  # then any one row of each group is enough
        members = np.full(count, -1)
        members[groups] = np.arange(len(groups))
        numbered = numbered[members[members >= 0]]
    return numbered.lazy(), {call: in_batches([pl.col(_GROUP)], call.type, own.gather) for call, own in values.items()}


def with_constants(frame: pl.LazyFrame, calls: Calls) -> tuple[pl.LazyFrame, Calls]:
    """Polars would reduce a constant as one value, not as one for each row."""
    columns: dict[Scalar, Column] = {}

    def spread(values: Iterable[Scalar]) -> tuple[Scalar, ...]:
        return tuple(columns.setdefault(v, Column("constant", v.type)) if isinstance(v, Literal) else v for v in values)

    def restate(call: AggregateCall) -> AggregateCall:
        data = len(data_arguments(call))
        args = spread(call.args[:data]) + call.args[data:]
        return call.but(args=args, filter=call.filter and spread([call.filter])[0])

    calls = [(column, restate(call)) for column, call in calls]
    return with_values(frame, [(name_of(column), value) for value, column in columns.items()]), calls


def may_overflow(kind: Type) -> bool:
    return kind.is_exact and kind.digits > _SAFE_DIGITS


def exact_total(total: pl.Expr, rough: pl.Expr | None, kind: Type) -> pl.Expr:
    """A 128-bit sum as its type. `rough` is the same sum in floats, for inputs that could overflow it."""
    if rough is not None:
        bad = wrapped(total, rough) | ~fits(total, kind)
        message = f"Overflow in sum: about {{}} does not fit {kind}."
        total = fail_where(bad, total, t.HUGEINT, message, rough / 10.0**kind.scale)
    return from_units(total, kind)


class _Reductions:
    """Keeps what runs per group apart from what follows it, so that Polars can stream the former."""

    def __init__(self, calls: Calls, *, is_hashed: bool) -> None:
        # Where Polars lists a column's values by hashing, going through the list beats fetching them all again.
        quantiles = [call.args[0] for _, call in calls if call.name == "quantile" and is_hashed]
        self._listed = {name_of(value) for value in quantiles if isinstance(value, Column)}
        self.named: dict[str, pl.Expr] = {}
        self.derived: dict[str, pl.Expr] = {}  # computed from the reductions, for several results
        self._names: dict[bytes, str] = {}
        self._quantiles: dict[tuple[Scalar, ...], list[Quantile]] = {}
        for _, call in calls:
            if call.name in ("quantile", "weighted_quantile"):
                self._quantiles.setdefault(data_arguments(call), []).append(Quantile.of(call))

    def of(self, reduction: pl.Expr) -> pl.Expr:
        name = self._names.setdefault(reduction.meta.serialize(), temporary())
        self.named[name] = reduction
        return pl.col(name)

    def result(self, call: AggregateCall) -> pl.Expr:
        if not call.args:
            return self.of(pl.col(_ONE).sum())
        columns = [col(arg) for arg in call.args if isinstance(arg, Column)]
        value, kind = columns[0], call.args[0].type
        if isinstance(call, UserAggregate):
            return user_states(call, [self.of(column.implode()) for column in columns])
        if call.name in COLLECTED:
            lists = self._all(value, is_sketch=call.name.endswith("s"))
            return in_batches([lists], call.type, partial(from_lists, call))
        match call.name:
            case "count":
                return self._count(value)
            case "sum_counts":
                return self.of(value.sum())
            case "min" | "max":
                return self.of(extreme(call.name, value, kind))
            case "bit_and" | "bit_or" | "bit_xor":
                return self.of(getattr(value, call.name.replace("bit", "bitwise"))())
            case "first" | "last" | "list":
                return self._positional(call, value)
            case "quantile" | "weighted_quantile":
                return self._quantile(call, columns)
            case "sketch_values" | "sketch_weights":
                both = t.struct_of([t.list_of(kind), t.list_of(t.BIGINT)])
                name = f"sketch of {value.meta.output_name()}"
                self.derived[name] = in_batches([self.of(value.implode())], both, partial(sketch, kind=kind))
                return pl.col(name).struct.field("f0" if call.name == "sketch_values" else "f1")
            case "sketch_cells":
                return in_batches([self._all(value, is_sketch=kind.is_list)], call.type, highest_cells)
            case "mode":
                return self.of(_mode(call, value))
        some = self._of_some(call, *columns)
        if call.has_values:
            return some
        if call.bounds and call.bounds[0] > 0:  # only a sum of no values is 0, so they need no count
            return pl.when(some.to_physical() > 0).then(some)
        return pl.when(self._count(value) > 0).then(some)

    def _all(self, value: pl.Expr, *, is_sketch: bool) -> pl.Expr:
        """A list of the group's values, or of the items of all its sketches."""
        return self.of((value.explode(empty_as_null=False, keep_nulls=False) if is_sketch else value).implode())

    def _quantile(self, call: AggregateCall, columns: Sequence[pl.Expr]) -> pl.Expr:
        """All quantiles of one column are found together."""
        data = data_arguments(call)
        wanted = self._quantiles[data]
        name = "quantiles of " + " and ".join(column.meta.output_name() for column in columns)
        if name not in self.derived:
            is_weighted = call.name == "weighted_quantile"
            lists = [self._all(column, is_sketch=is_weighted and data[1].type.is_list) for column in columns]
            find = partial(weighted_quantiles if is_weighted else quantiles, kind=call.type, wanted=wanted)
            fields = t.struct_of([call.type] * len(wanted))
            self.derived[name] = in_batches(lists, fields, find)
        return pl.col(name).struct.field(f"f{wanted.index(Quantile.of(call))}")

    def _count(self, value: pl.Expr) -> pl.Expr:
        return self.of(value.is_not_null().cast(pl.Int64).sum())

    def _comoment(self, x: pl.Expr, y: pl.Expr) -> pl.Expr:
        """The sum of products of deviations. It is exactly 0 if one side never varies, whatever its mean rounds to."""
        if not x.meta.eq(y):
            covariance = self.of(pl.cov(x, y, ddof=0))
            is_flat = pl.any_horizontal(self.of(side.min()) == self.of(side.max()) for side in (x, y))
            return pl.when(is_flat & covariance.is_finite()).then(0.0).otherwise(covariance * self._count(x))
        if x.meta.output_name() in self._listed:
            values = self._all(x, is_sketch=False).list
            variance, spread = values.var(ddof=0), values.max() - values.min()
        else:
            variance, spread = self.of(x.var(ddof=0)), self.of(x.max()) - self.of(x.min())
        # Where Polars' variance overflows, it can be 0 or negative. The sum is at least half the spread's square.
        overflows = variance.is_not_nan() & (spread * (spread / 2)).is_infinite()
        squares = pl.when(overflows).then(float("inf")).otherwise(variance * self._count(x))
        return pl.when((spread == 0) & variance.is_finite()).then(0.0).otherwise(squares)

    def _of_some(self, call: AggregateCall, value: pl.Expr, *others: pl.Expr) -> pl.Expr:
        """The aggregates to which Polars gives a value even for no rows."""
        kind = call.args[0].type
        if call.name == "product":
            return self.of(value.product())
        if call.name == "comoment":
            return self._comoment(value, others[0])
        if call.name in POWERS:
            return moment(POWERS[call.name], value, self._count(value), self.of)
        if call.name.removesuffix("s") in POWERS:
            return self.of(merged_moments(value, *others))
        if call.name == "comoments":
            rows, *sums = others
            rows = pl.when(rows > 0).then(rows)
            x, y = (total / rows - total.sum() / rows.sum() for total in sums)
            return self.of(value.sum() + (rows * x * y).sum())
        if kind.is_float:
            return self.of(value.sum())
        most = 1 if kind == t.BOOLEAN else max(map(abs, call.bounds or kind.bounds))
        narrow = not kind.is_decimal and most <= _SAFE_IN_64_BITS
        total = self.of((value.cast(pl.Int64) if narrow else units(value, kind)).sum()).cast(pl.Int128)
        rough = self.of(units(value, kind).cast(pl.Float64).sum()) if most > 10**_SAFE_DIGITS else None
        return exact_total(total, rough, call.type)

    def _positional(self, call: AggregateCall, value: pl.Expr) -> pl.Expr:
        by, descending, nulls_last = sort_arguments(call.order)
        if isinstance(call.filter, Column):
            value, by = value.filter(col(call.filter)), [key.filter(col(call.filter)) for key in by]
        if by:
            value = value.sort_by(by, descending=descending, nulls_last=nulls_last, maintain_order=True)
        if call.name != "list":
            return self.of(value.first() if call.name == "first" else value.last())
        items = self.of(value.implode())
        return pl.when(items.list.len() > 0).then(items).cast(dtype_of(call.type))


def _mode(call: AggregateCall, values: pl.Expr) -> pl.Expr:
    """Of equally common values, the first in the call's order, and then the least."""
    by, descending, nulls_last = sort_arguments([*call.order, SortKey(call.args[0])])
    ordered = values.sort_by(by, descending=descending, nulls_last=nulls_last)
    return ordered.drop_nulls().mode(maintain_order=True).first()
