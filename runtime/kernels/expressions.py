"""Lowers scalar expressions to Polars.

Polars evaluates every branch of a CASE, and both sides of an AND, for every row. So a call that can fail gets
NULL arguments in the rows where SQL would not reach it: the rows outside its guard.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import polars as pl

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.scalars import Call, Column, Lambda, Literal, Scalar
from sqlmr.compiler.functions.json import shared_look_ups
from sqlmr.runtime.kernels.dtypes import col, dtype_of, name_of
from sqlmr.runtime.kernels.literals import expression_of, series_of, values_of
from sqlmr.runtime.kernels.registry import Kernel, in_batches, kernel_named, look_up

_LONG_CASE = 4  # branches
_temporaries = itertools.count()


def temporary() -> str:
    return f"t{next(_temporaries)}"


class _Lowered(NamedTuple):
    """`layer` is how many layers of temporary columns must exist first."""

    expr: pl.Expr
    layer: int = 0
    is_column: bool = False


class _Rows:
    """Some of the rows of the guard `outer`. Their mask is computed only if a call needs it."""

    def __init__(self, outer: Guard, mask: Callable[[], _Lowered]) -> None:
        self.outer = outer
        self.mask = cache(mask)


Guard = _Rows | None


def lower_all(values: Sequence[Scalar]) -> tuple[list[dict[str, pl.Expr]], list[pl.Expr]]:
    """Layers of temporary columns, and for each value an expression over a frame that has those."""
    lowering = _Lowering(values)
    return lowering.layers, [lowering.lower(value, None).expr for value in values]


def evaluate(frame: pl.LazyFrame, values: Sequence[Scalar]) -> tuple[pl.LazyFrame, list[pl.Expr]]:
    """The frame with any temporary columns, and an expression over it for each value."""
    layers, expressions = lower_all(values)
    for layer in layers:
        frame = frame.with_columns(**layer)
    return frame, expressions


def evaluator(value: Scalar) -> Callable[[pl.DataFrame], pl.Series]:
    """A function that computes the value for the rows of a frame. It is lowered once, at the first call."""
    lowered = cache(lambda: lower_all([value]))

    def compute(rows: pl.DataFrame) -> pl.Series:
        (layers, (expression,)), frame = lowered(), rows.lazy()
        for layer in [*layers, {"value": expression}]:
            frame = frame.with_columns(**layer)
        return frame.select("value").collect(engine="in-memory").to_series()

    return compute


def with_values(frame: pl.LazyFrame, items: Iterable[tuple[str, Scalar]]) -> pl.LazyFrame:
    named = dict(items)
    frame, expressions = evaluate(frame, list(named.values()))
    return frame.with_columns(**dict(zip(named, expressions, strict=True))) if named else frame


def where(frame: pl.LazyFrame, condition: Scalar) -> pl.LazyFrame:
    """Terms that can fail come last, as columns: Polars would merge them into the filters before them."""
    terms = logic.conjuncts(condition)
    if safe := [term for term in terms if not term.effect]:
        frame, expressions = evaluate(frame, safe)
        frame = frame.filter(*expressions)
    for term in terms:
        if term.effect:
            frame = with_values(frame, [(name := temporary(), term)]).filter(pl.col(name))
    return frame


def _balanced(parts: Sequence[pl.Expr], join: Callable[[pl.Expr, pl.Expr], pl.Expr]) -> pl.Expr:
    middle = len(parts) // 2
    return join(_balanced(parts[:middle], join), _balanced(parts[middle:], join)) if middle else parts[0]


def _derived(expr: pl.Expr, *sources: _Lowered) -> _Lowered:
    return _Lowered(expr, max((source.layer for source in sources), default=0))


class _Lowering:
    def __init__(self, values: Sequence[Scalar]) -> None:
        self.layers: list[dict[str, pl.Expr]] = []
        self._done: dict[Scalar, dict[Guard, _Lowered]] = {}
        self._uses: Counter[Scalar] = Counter()
        pending = list(values)
        while pending:
            if isinstance(value := pending.pop(), Call):
                self._uses[value] += 1
                pending += value.args if self._uses[value] == 1 else ()
        self._shared = shared_look_ups(self._uses)
        for look_up_call, field in self._shared.items():
            self._uses.update({field: self._uses[look_up_call], field.args[0]: 1})

    def lower(self, value: Scalar, guard: Guard) -> _Lowered:
        if isinstance(value, Column):
            return _Lowered(col(value), is_column=True)
        if isinstance(value, Literal):
            return _Lowered(expression_of(value))
        assert isinstance(value, Call)
        value = self._shared.get(value, value)
        guard = guard if value.effect and value.name != "random" else None
        done, wider = self._done.setdefault(value, {}), guard
        while done and wider and wider not in done:  # a result for more rows serves too
            wider = wider.outer
        if wider in done:
            return done[wider]
        lowered = self._call(value, guard)
        done[guard] = self._column(lowered) if self._uses[value] > 1 else lowered
        return done[guard]

    def _column(self, value: _Lowered) -> _Lowered:
        if value.is_column:
            return value
        if value.layer == len(self.layers):
            self.layers.append({})
        self.layers[value.layer][name := temporary()] = value.expr
        return _Lowered(pl.col(name), value.layer + 1, is_column=True)

    def _within(self, guard: Guard, operand: _Lowered, test: Callable[[pl.Expr], pl.Expr]) -> Guard:
        """The rows of the guard whose operand passes a test."""

        def narrowed() -> _Lowered:
            outer = [guard.mask()] if guard else []
            return self._column(
                _derived(pl.all_horizontal(test(operand.expr), *[o.expr for o in outer]), operand, *outer)
            )

        return _Rows(guard, narrowed)

    def _in_turn(self, values: Sequence[Scalar], guard: Guard, goes_on: Callable[[pl.Expr], pl.Expr]) -> list[_Lowered]:
        """Lower operands of which each is only reached where the ones before it `go on`."""
        last = max((place for place, value in enumerate(values) if value.effect), default=0)
        parts = []
        for place, value in enumerate(values):
            parts.append(self.lower(value, guard))
            if place < last:
                parts[-1] = self._column(parts[-1])
                guard = self._within(guard, parts[-1], goes_on)
        return parts

    def _call(self, call: Call, guard: Guard) -> _Lowered:
        match call.name:
            case "and" | "or":
                return self._connective(call, guard)
            case "coalesce":
                parts = self._in_turn(call.args, guard, pl.Expr.is_null)
                return _derived(pl.coalesce([part.expr for part in parts]), *parts)
            case "case":
                return self._case(call, guard)
        kernel = kernel_named(call.name)
        functions = [arg for arg in call.args if isinstance(arg, Lambda)]
        operands = [arg for arg in call.args if not isinstance(arg, Lambda)]
        operands += [column for function in functions for column in captured(function)]
        args = [self.lower(arg, guard) for arg in operands]
        variable = [place for place, arg in enumerate(operands) if not isinstance(arg, Literal)]
        if args and (not variable or (0 not in variable and call.name not in ("+", "-", "*", "/", "//", "%"))):
            args[0], variable = self._column(args[0]), [0, *variable]  # most of Polars does not broadcast it
        if guard and (call.own_effect or any(function.effect for function in functions)):
            for place in variable:
                mask = guard.mask()
                args[place] = _derived(pl.when(mask.expr).then(args[place].expr), mask, args[place])
        if not kernel.inline:
            args = [self._column(arg) if place in variable else arg for place, arg in enumerate(args)]
        return _derived(_apply(kernel, call, [arg.expr for arg in args]), *args)

    def _connective(self, call: Call, guard: Guard) -> _Lowered:
        """The terms that cannot fail guard the others, in whichever order they were written."""
        is_and = call.name == "and"
        safe = [term for term in call.args if not term.effect]
        terms = list(call.args)
        if 0 < len(safe) < len(terms):
            terms = [
                (logic.all_of if is_and else logic.any_of)(safe),
                *[term for term in terms if term.effect],
            ]
        parts = self._in_turn(terms, guard, lambda value: value.ne_missing(not is_and))
        return _derived(_balanced([part.expr for part in parts], pl.Expr.and_ if is_and else pl.Expr.or_), *parts)

    def _case(self, call: Call, guard: Guard) -> _Lowered:
        *branches, otherwise = call.args
        tests, results = [], []
        for test, value in zip(branches[::2], branches[1::2], strict=True):
            tests.append(self._column(self.lower(test, guard)) if call.effect else self.lower(test, guard))
            results.append(self.lower(value, self._within(guard, tests[-1], lambda met: met.eq_missing(True))))
            guard = self._within(guard, tests[-1], lambda met: met.ne_missing(True))
        result = self.lower(otherwise, guard)
        if len(tests) >= _LONG_CASE and all(isinstance(value, Literal) for value in branches[1::2]):
            return self._choose_constant(call, tests, result)
        for test_part, value_part in zip(reversed(tests), reversed(results), strict=True):
            chosen = pl.when(test_part.expr).then(value_part.expr).otherwise(result.expr)
            result = _derived(chosen, test_part, value_part, result)
        return result

    def _choose_constant(self, call: Call, tests: Sequence[_Lowered], otherwise: _Lowered) -> _Lowered:
        """A CASE whose branches give constants. Each branch passes over small numbers, and values are fetched once."""
        dtype = pl.UInt8 if len(tests) < 256 else pl.UInt32
        none = pl.lit(len(tests), dtype)
        numbers = [pl.when(test.expr).then(pl.lit(n, dtype)).otherwise(none) for n, test in enumerate(tests)]
        first = self._column(_derived(pl.min_horizontal(numbers), *tests))
        constants = [value.value for value in call.args[1::2] if isinstance(value, Literal)]
        chosen = look_up(series_of([*constants, None], call.type), first.expr, call.type)
        return _derived(pl.when(first.expr < none).then(chosen).otherwise(otherwise.expr), first, otherwise)


def captured(function: Lambda) -> list[Column]:
    """The row's columns that a lambda uses. Its kernel gets them after the other arguments."""
    return sorted(function.columns, key=name_of)


def _apply(kernel: Kernel, call: Call, args: list[pl.Expr]) -> pl.Expr:
    if kernel.fixed_from is None:
        return kernel.build(call, *args)
    start = kernel.fixed_from
    fixed = call.args[start:]

    def build(variable: Sequence[pl.Expr], constants: Sequence[object]) -> pl.Expr:
        if None in constants:
            return pl.when(variable[0].is_null()).then(pl.lit(None, dtype_of(call.type)))
        return kernel.build(call, *variable, *constants)

    if all(isinstance(arg, Literal) for arg in fixed):
        return build(args[:start], [arg.value for arg in fixed if isinstance(arg, Literal)])

    def for_each_setting(*columns: pl.Series) -> pl.Series:
        rows = pl.DataFrame(columns).with_row_index("row")
        names = [column.name for column in columns]
        results = [pl.DataFrame(schema={"row": pl.get_index_type(), "value": dtype_of(call.type)})]
        for part in rows.partition_by(names[start:]):
            constants = [values_of(part[n].head(1), arg.type)[0] for n, arg in zip(names[start:], fixed, strict=True)]
            results.append(part.select("row", value=build([pl.col(name) for name in names[:start]], constants)))
        return pl.concat(results).sort("row")["value"]

    return in_batches(args, call.type, for_each_setting)
