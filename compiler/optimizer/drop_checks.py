"""Drop the checks for overflow, infinity and NULL that the bounds in a table's files prove needless.

    sum(price * (1 - discount)), checked in every row     ->      the same, unchecked, if both columns are small
    count(x), a IS NOT DISTINCT FROM b                    ->      count(*), a = b, if x and a are never NULL
    year(day), price::INTEGER                             ->      the same, with bounds for the kernel to go by

Only what a table is certain of counts, never an estimate.
"""

import datetime as dt
import functools
import math
from fractions import Fraction
from typing import Any

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Aggregate, Filter, Join, Project, Reference, Relation, Scan, Union
from sqlmr.compiler.algebra.scalars import (
    TRUE,
    AggregateCall,
    BoundedCall,
    Bounds,
    Call,
    Column,
    Effect,
    Literal,
    Scalar,
)
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.algebra.types import MAX_PRECISION
from sqlmr.compiler.functions.date_parts import PART_FUNCTIONS
from sqlmr.compiler.statistics.estimator import Estimator

# Of a date or a timestamp, in days since 1970.
Span = tuple[Fraction, Fraction]

# For a smaller table, finding out costs more than the checks.
_FEWEST_ROWS = 10_000
# No sum has more values. The kernels rely on that too.
_MOST_SUMMED = 2**43
_ARITHMETIC = {"+": Fraction.__add__, "-": Fraction.__sub__, "*": Fraction.__mul__}
_CASTS = ("cast", "try_cast", "drop_nanos")
# The other functions whose kernels go by bounds.
_BOUNDED = frozenset(
    (
        *PART_FUNCTIONS,
        *("dayname", "monthname", "date_trunc", "date_diff", "date_sub", "time_bucket", "time_between", "at_time"),
        *("add_days", "subtract_days", "add_interval", "subtract_interval", "to_interval", "from_epoch"),
        *("repeat", "lpad", "rpad", "list_resize"),
    )
)
_MOST_SHIFT = 2  # days, by a change of time zone or precision


def drop_checks(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, functools.partial(bottom_up, rule=_Facts().simplified))


def _span_between(low: Any, high: Any) -> Span:
    """Of numbers, dates or timestamps."""
    if not isinstance(low, dt.date):
        return Fraction(low), Fraction(high)
    epoch = dt.date(1970, 1, 1).toordinal()
    margin = 1 if isinstance(low, dt.datetime) else 0  # for the time of day, and for nanoseconds that were cut
    return Fraction(low.toordinal() - epoch - margin), Fraction(high.toordinal() - epoch + margin)


def _goes_by_bounds(call: Call) -> bool:
    if type(call) is not Call:  # such as a user's function, which may have any name
        return False
    if call.name not in _CASTS:
        return call.name in _BOUNDED
    source = call.args[0].type
    if source.has_infinity:
        return call.type.is_temporal
    return source.is_exact and bool(call.own_effect) and (call.type.is_exact or call.type == t.UHUGEINT)


def without_needless_checks(node: Relation, value: Scalar) -> Scalar:
    """A value over the node's columns. What is certain holds for all rows of their tables, not just for the node's."""
    unchecked: Scalar = _Facts().unchecked(node, value) if value.effect else value
    return unchecked


def sum_may_overflow(node: Relation, value: Scalar) -> bool:
    """Whether a sum of this value over the node's rows could be an error."""
    if not value.type.is_exact or 10**value.type.digits * _MOST_SUMMED < 10**MAX_PRECISION:
        return False
    span = _Facts().span(node, value)
    return span is None or max(map(abs, span)) * 10**value.type.scale * _MOST_SUMMED >= 10**MAX_PRECISION


class _Facts:
    """What is certain of a value over some node's columns."""

    def __init__(self) -> None:
        self.span = functools.cache(self._span)
        self.unchecked = functools.cache(self._unchecked)
        self.is_filled = functools.cache(self._is_filled)

    def simplified(self, node: Relation) -> Relation:
        match node:
            case Project(source) if node.computed:
                items = [(column, self._without_null_tests(source, value)) for column, value in node.items]
                return node.but(items=tuple((column, self.unchecked(source, value)) for column, value in items))
            case Filter(source):
                return node.map_terms(functools.partial(self.unchecked, source))
            case Join(_, _, _, condition) if any(key.nulls_match for key in node.keys):
                return node.but(condition=logic.all_of(self._strict(node, term) for term in logic.conjuncts(condition)))
            case Join("inner", _, _, condition) if condition.effect:
                return node.but(condition=self.unchecked(node, condition))
            case Aggregate(_, _, calls) if calls:
                return node.but(calls=tuple((column, self._lighter(node, call)) for column, call in calls))
        return node

    def _span(self, node: Relation, value: Scalar) -> Span | None:
        match value:
            case _ if not (value.type.is_exact or value.type.has_infinity):
                pass
            case Literal(constant) if constant is not None and (value.type.is_exact or isinstance(constant, dt.date)):
                return _span_between(constant, constant)
            case Column() if value in node.column_set:
                return self._span_of_column(node, value)
            case Call("case", (*branches, otherwise)):
                return self._covering([(node, each) for each in (*branches[1::2], otherwise)])
            case Call("coalesce", values):
                return self._covering([(node, each) for each in values])
            case Call(name, (inner, *_)) if name in _CASTS and value.type.has_infinity:
                span = self.span(node, inner) if inner.type.has_infinity else None
                return span and (span[0] - _MOST_SHIFT, span[1] + _MOST_SHIFT)
            case Call("cast", (inner,)) if inner.type.is_exact and inner.type.scale <= value.type.scale:
                low, high = (Fraction(end, 10**inner.type.scale) for end in inner.type.bounds)
                return self.span(node, inner) or (low, high)
            case Call(name, (left, right)) if name in _ARITHMETIC and (a := self.span(node, left)):
                ends = [_ARITHMETIC[name](x, y) for x in a for y in self.span(node, right) or ()]
                return (min(ends), max(ends)) if ends and max(map(abs, ends)) < 10**MAX_PRECISION else None
        return None

    def _span_of_column(self, node: Relation, column: Column) -> Span | None:
        match node:
            case Scan(_, table, positions) if table.rows >= _FEWEST_ROWS:
                bounds = table.bounds(positions[node.places[column]])
                return bounds and _span_between(*bounds)
            case Reference(_, target):
                return self.span(target.plan, node.source_columns()[column])
            case Union(branches, sources):
                return self._covering(list(zip(branches, [own[node.places[column]] for own in sources], strict=True)))
            case Project(source):
                return self.span(source, node.computed.get(column, column))
            case Aggregate(source, _, calls) if column in node.places:
                return self._span_of_sum(source, calls[node.places[column]][1])
        givers = [] if column in node.places else [source for source in node.inputs if column in source.column_set]
        return self.span(givers[0], column) if givers else None

    def _span_of_sum(self, source: Relation, call: AggregateCall) -> Span | None:
        if call.name != "sum" or not (each := self.span(source, call.args[0])):
            return None
        low, high = min(each[0], Fraction()) * _MOST_SUMMED, max(each[1], Fraction()) * _MOST_SUMMED
        return (low, high) if max(-low, high) * 10**call.type.scale < 10**MAX_PRECISION else None

    def _covering(self, values: list[tuple[Relation, Scalar]]) -> Span | None:
        spans = [
            self.span(node, value) for node, value in values if not (isinstance(value, Literal) and value.value is None)
        ]
        ends = [end for span in spans if span for end in span]
        return (min(ends), max(ends)) if spans and all(spans) else None

    def _bounds(self, node: Relation, value: Scalar) -> Bounds | None:
        """Its span in the units that hold it."""
        kind, span = value.type, self.span(node, value)
        unit = 10**kind.scale if kind.is_exact or kind == t.DATE else t.DAY_MICROS * (1000 if kind.has_nanos else 1)
        return span and (math.floor(span[0] * unit), math.ceil(span[1] * unit))

    def _unchecked(self, node: Relation, term: Any) -> Any:
        if not isinstance(term, Call):
            return term
        span = self.span(node, term) if term.name in _ARITHMETIC and term.own_effect == Effect.FAILS else None
        known = [self._bounds(node, arg) if arg.columns else None for arg in term.args] if _goes_by_bounds(term) else []
        term = term.map_terms(functools.partial(self.unchecked, node))
        if any(known):
            return BoundedCall(term.name, term.args, term.type, term.own_effect, tuple(known))
        if (
            span
            and term.type.bounds[0] <= span[0] * 10**term.type.scale
            and span[1] * 10**term.type.scale <= term.type.bounds[1]
        ):
            return term.but(own_effect=Effect.NONE)
        return term

    def _without_null_tests(self, node: Relation, value: Scalar) -> Scalar:
        """Aggregates of pairs, such as corr and arg_max, mask their arguments with these."""
        match value:
            case Call("not", (Call("is_null", (operand,)),)) if not operand.effect and self.is_filled(node, operand):
                return TRUE
            case Call("case", (condition, result, _)) if self._without_null_tests(node, condition) == TRUE:
                return result
        return value

    def _is_filled(self, node: Relation, value: Scalar) -> bool:
        """Whether a value over the node's columns is never NULL."""
        match value, node:
            case Literal(constant), _:
                return constant is not None
            case Call("cast", (source, *_)), _ if t.JSON in (source.type, value.type):
                return False  # null becomes NULL, and malformed text must still be an error
            case Call(name, args), _ if name in _ARITHMETIC or name == "cast":
                return all(self.is_filled(node, arg) for arg in args)
            case Column(), _ if value not in node.column_set:
                return False
            case Column(), Scan(_, table, positions):
                return table.rows >= _FEWEST_ROWS and not table.has_nulls(positions[node.places[value]])
            case Column(), Reference(_, target):
                return self.is_filled(target.plan, node.source_columns()[value])
            case Column(), Project(source):
                return self.is_filled(source, node.computed.get(value, value))
            case Column(), Filter(source) | Aggregate(source) if value in source.column_set:
                return self.is_filled(source, value)
            case Column(), Join(kind, left, right) if kind != "full":
                side = left if value in left.column_set else right
                return (side is left or kind == "inner") and self.is_filled(side, value)
        return False

    def _strict(self, node: Join, term: Scalar) -> Scalar:
        sides = node.across(term)
        if sides and sides[0] == "same" and any(map(self.is_filled, node.inputs, sides[1:])):
            return logic.compare("=", *sides[1:])
        return term

    def _lighter(self, node: Aggregate, call: AggregateCall) -> AggregateCall:
        if call.name not in ("count", "sum") or not call.args or call.distinct:
            return call
        is_filled = self.is_filled(node.input, call.args[0])
        if call.name == "count":
            return call.but(args=()) if is_filled else call
        return call.but(bounds=self._bounds(node.input, call.args[0]), has_values=is_filled and bool(node.keys))
