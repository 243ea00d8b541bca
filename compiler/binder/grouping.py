"""Binds GROUP BY, and moves a query's aggregates into an Aggregate."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlglot import exp

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import Relation, Shared, Subquery
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, Literal, Scalar, bigint, null
from sqlmr.compiler.binder.collations import key_of
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.placement import GroupingCall
from sqlmr.compiler.functions.aggregates import POSITIONAL, Calls, combines, split_all
from sqlmr.errors import BindError
from sqlmr.grammar.limits import check_count

MAX_GROUPING_SETS = 1024

Sets = list[tuple[Scalar, ...]]


def grouping_sets(nodes: Sequence[exp.Expr], bind_key: Callable[[exp.Expr], list[Scalar]]) -> Sets:
    """Every combination of the sets that each item stands for."""
    sets: Sets = [()]
    for node in nodes:
        own = _sets_of(node, bind_key)
        check_count(len(sets) * len(own), MAX_GROUPING_SETS, "grouping sets")
        sets = [earlier + keys for earlier in sets for keys in own]
    return sets


def _sets_of(node: exp.Expr, bind_key: Callable[[exp.Expr], list[Scalar]]) -> Sets:
    if isinstance(node, exp.GroupingSets):
        return [keys for item in node.expressions for keys in _sets_of(item, bind_key)]
    if isinstance(node, exp.Paren):
        return _sets_of(node.this, bind_key)
    if isinstance(node, exp.Tuple):
        return grouping_sets(node.expressions, bind_key)
    if not isinstance(node, exp.Rollup | exp.Cube):
        return [tuple(bind_key(node))]
    units = [_sets_of(item, bind_key)[0] for item in node.expressions]
    if isinstance(node, exp.Rollup):
        return [sum(units[:size], ()) for size in range(len(units), -1, -1)]
    check_count(2 ** len(units), MAX_GROUPING_SETS, "grouping sets")
    return [sum(chosen, ()) for chosen in itertools.product(*[(unit, ()) for unit in units])]


class Grouping:
    """`lift` restates expressions over the groups; `plan` then gives the rows that they need."""

    def __init__(self, source: Relation, binder: Binder, sets: Sets, names: Mapping[Scalar, str]) -> None:
        """`names` are the user's, for the plan to show."""
        scope = binder.scope
        self._collated = {value: key_of(value, binder.context) for keys in sets for value in keys}
        sets = [tuple(self._collated[value] for value in keys) for keys in sets]
        self._names = names
        self._scope = scope
        self._computed = build.Computed(source)
        self._inputs = {key: self._computed.column(key, names.get(key)) for keys in sets for key in keys}
        self._sets = [tuple(dict.fromkeys(self._inputs[key] for key in keys)) for keys in sets]
        self._keys = {key: column.twin() if len(sets) > 1 else column for key, column in self._inputs.items()}
        self._calls = scope.lent
        self._markers: dict[GroupingCall, Column] = {}
        self.lift = functools.cache(self._lift)

    def _lift(self, term: Any) -> Any:
        if isinstance(term, Literal):
            return term
        if term in self._keys:
            return self._keys[term]
        if term in self._collated:  # of the texts that share a key, the least stands for all
            least, key = self.lift(AggregateCall("min", (term,), term.type)), self._keys[self._collated[term]]
            return least if len(self._sets) == 1 else logic.only_if(logic.is_not_null(key), least)
        match term:
            case AggregateCall():
                column = Column(self._names.get(term, term.name), term.type, collation=term.collation)
                return self._calls.setdefault(term, column)
            case GroupingCall():
                term = term.but(keys=(keys := tuple(self._collated.get(key, key) for key in term.keys)))
                if not keys or any(key not in self._keys for key in keys):
                    raise BindError("The arguments of GROUPING must be GROUP BY keys.")
                if len(self._sets) == 1:
                    return bigint(0)
                return self._markers.setdefault(term, Column("grouping", term.type))
            case Subquery():
                computed = {k: column for k, column in self._keys.items() if k.columns and not isinstance(k, Column)}
                plan = build.rename(term.plan, computed) if computed else term.plan
                used = sorted(plan.free & self._scope.columns, key=lambda column: column.id)
                names = {column: self.lift(column) for column in used}
                return term.but(plan=build.rename(plan, names), operands=tuple(map(self.lift, term.operands)))
            case Column() if term in self._scope.columns:
                raise BindError(f'The column "{term.name}" must be in GROUP BY or inside an aggregate.')
        return term.map_terms(self.lift)

    def plan(self) -> Relation:
        calls = tuple((column, call) for call, column in self._calls.items())
        if len(self._sets) == 1:
            return build.aggregate(self._computed.plan(), self._sets[0], calls)
        source = self._computed.plan()
        if all(combines(call) and call.name not in POSITIONAL for call in self._calls):
            # One pass groups by all the keys, and each set is rolled up from those groups.
            mapped, calls = split_all(calls)
            source = build.aggregate(source, self._inputs.values(), mapped)
        shared = Shared("groups", source)
        outputs = (*self._keys.values(), *self._markers.values(), *self._calls.values())
        return build.union([self._branch(shared, keys, calls) for keys in self._sets], outputs)

    def _branch(self, shared: Shared, keys: tuple[Column, ...], calls: Calls) -> tuple[Relation, list[Scalar]]:
        source, names = build.read(shared)
        own = [(column.twin(), build.rename(call, names)) for column, call in calls]
        grouped = build.aggregate(source, [names[key] for key in keys], own)
        values: list[Scalar] = [names[c] if c in keys else null(c.type) for c in self._inputs.values()]
        for marker in self._markers:
            bits = "".join("0" if self._inputs[key] in keys else "1" for key in marker.keys)
            values.append(bigint(int(bits, 2)))
        return grouped, [*values, *[column for column, _ in own]]
