"""Binds UPDATE, DELETE and MERGE. Each is some clauses over the target's rows, which MERGE joins with a source's."""

import dataclasses
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Join, Relation, Subquery
from sqlmr.compiler.algebra.scalars import TRUE, Call, Column, Effect, Literal, Scalar, null, text
from sqlmr.compiler.binder.collations import keys_of
from sqlmr.compiler.binder.constraints import positions_of, row_checks, violation
from sqlmr.compiler.binder.context import Context, Entry, Scope, pointing_at
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.sources import bind_from, default_of
from sqlmr.compiler.binder.targets import Target, assigned, bind_assignments, bind_returning, bind_target
from sqlmr.compiler.catalog import Table
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.modification import Action, Modify, RowFunction, first_of_each, query_of
from sqlmr.compiler.operations import Operation
from sqlmr.errors import BindError

Match = typing.Literal["MATCHED", "NOT MATCHED", "NOT MATCHED BY SOURCE"]


@dataclass(frozen=True)
class Clause:
    """What to do with a row. With no `action` it does nothing, or raises its `error`. `values` go by position."""

    match: Match
    condition: Scalar
    action: Action | None
    values: Mapping[int, Scalar] = field(default_factory=dict)
    error: Scalar | None = None


def bind_update_or_delete(node: exp.Expr, context: Context) -> Modify:
    is_truncate = isinstance(node, exp.TruncateTable)
    target = bind_target(node.expressions[0] if is_truncate else node.this, context)
    is_update = isinstance(node, exp.Update)
    sources = [node.args["from_"].this] if node.args.get("from_") else node.args.get("using") or []
    scope, others = Scope(target.entries), None
    if sources:
        others, entries = _bind_sources(sources, context, scope)
        scope = Scope([*target.entries, *entries])
    binder = Binder(context, scope)
    chosen = binder.condition(node.args["where"].this, "WHERE") if node.args.get("where") else TRUE
    values = bind_assignments(node.expressions, target.table, binder) if is_update else {}
    if others is None:
        plan = build.where(target.plan, [chosen])
    elif is_update:  # of several matching rows any one serves, but all values come from the same
        plan = first_of_each(build.where(Join("inner", target.plan, others), [chosen]), (target.row_id,))
    else:
        plan = build.where(target.plan, [Subquery("exists", build.where(others, [chosen]), (), t.BOOLEAN)])
    operation = Operation.UPDATE if is_update else Operation.TRUNCATE if is_truncate else Operation.DELETE
    clause = Clause("MATCHED", TRUE, Action.UPDATE if is_update else Action.DELETE, values)
    modify = _modify(node, operation, target, plan, {"MATCHED": TRUE}, [clause], context)
    terms = (chosen, *[values.get(position, old) for position, old in enumerate(target.row)])
    if others is None and all(term.effect < Effect.PINNED and Subquery not in term.kinds for term in terms):
        return dataclasses.replace(modify, direct=RowFunction(target.row, terms))
    return modify


def _bind_sources(nodes: Sequence[exp.Expr], context: Context, outer: Scope | None) -> tuple[Relation, list[Entry]]:
    first, *others = [node.copy() for node in nodes]
    select = exp.Select(from_=exp.From(this=first), joins=[exp.Join(this=other) for other in others])
    plan, scope = bind_from(select, context, outer)
    return plan, list(scope.entries)


def bind_merge(node: exp.Expr, context: Context) -> Modify:
    target = bind_target(node.this, context)
    source, entries = _bind_sources([node.args["using"]], context, None)
    shared = [name.name.lower() for name in node.args.get("using_cond") or []]
    beside_target = [e._replace(merged=True) if e.name.lower() in shared else e for e in entries]
    scopes: dict[Match, Scope] = {
        "MATCHED": Scope([*target.entries, *beside_target]),
        "NOT MATCHED": Scope(entries),
        "NOT MATCHED BY SOURCE": Scope(target.entries),
    }
    terms = [_equal_by_name(name, target.entries, entries, context) for name in shared]
    if node.args.get("on"):
        terms.append(Binder(context, scopes["MATCHED"]).condition(node.args["on"], "a join condition"))
    clauses: list[Clause] = []
    for when in node.args["whens"].expressions:
        match: Match = "MATCHED" if when.args["matched"] else "NOT MATCHED"
        match = "NOT MATCHED BY SOURCE" if when.args.get("source") else match
        with pointing_at(when):
            if any(each.match == match and each.condition is TRUE for each in clauses):
                raise BindError(f"This clause is never reached: an earlier WHEN {match} has no condition.")
            offered = [entry for entry in entries if entry.in_star and match != "NOT MATCHED BY SOURCE"]
            clauses.append(_clause(when, match, target.table, offered, Binder(context, scopes[match])))
    modify = merge_of(node, target, source, logic.all_of(terms), clauses, context)
    changes_matched = any(c.match == "MATCHED" and c.action in (Action.UPDATE, Action.DELETE) for c in clauses)
    return dataclasses.replace(modify, may_repeat=changes_matched)


def _equal_by_name(name: str, left: Sequence[Entry], right: Sequence[Entry], context: Context) -> Scalar:
    values = []
    for side, entries in (("target", left), ("source", right)):
        if not (entry := Scope(entries).find(name)):
            raise BindError(f'The {side} of the MERGE has no column "{name}".')
        values.append(entry.value)
    return call("=", *keys_of(values, context))


def _clause(when: exp.Expr, match: Match, table: Table, offered: Sequence[Entry], binder: Binder) -> Clause:
    """`offered` are the source's columns, for an action that names no values."""
    then, written = when.args["then"], when.args.get("condition")
    condition = binder.condition(written, "WHEN") if written else TRUE
    word = then.name.upper() if isinstance(then, exp.Var) else then.key.upper()
    if match == "NOT MATCHED" and word in ("UPDATE", "DELETE"):
        raise BindError(f"WHEN NOT MATCHED has no row of the target to {word.lower()}. Is BY SOURCE missing?")
    match word:
        case "UPDATE" if then.expressions and not isinstance(then.expressions[0], exp.Star):
            return Clause(match, condition, Action.UPDATE, bind_assignments(then.expressions, table, binder))
        case "UPDATE":
            return Clause(match, condition, Action.UPDATE, _from_source(then, table, offered, binder))
        case "INSERT":
            given = _inserted(then, table, offered, binder)
            row = {n: given.get(n) or default_of(own, binder.context) for n, own in enumerate(table.fields)}
            return Clause(match, condition, Action.INSERT, row)
        case "DELETE":
            return Clause(match, condition, Action.DELETE)
        case "MERGEERROR":
            message: Scalar = text(f'A row of the MERGE into "{table.name}" is {match}, which is an ERROR.')
            if then.this:
                detail = call("||", " ", cast(binder.plain(then.this, "ERROR"), t.VARCHAR))
                message = call("concat", message, detail)
            return Clause(match, condition, None, error=message)
    return Clause(match, condition, None)


def _inserted(node: exp.Expr, table: Table, offered: Sequence[Entry], binder: Binder) -> dict[int, Scalar]:
    if node.args.get("default"):
        return {}
    if not node.expression:
        return _from_source(node, table, offered, binder)
    names, values = [column.name for column in node.this.expressions] if node.this else [], node.expression.expressions
    positions = positions_of(table.name, table.fields, names) or range(len(table.fields))
    check_width(table, positions, values)
    return {p: assigned(table.fields[p], value, binder, "INSERT") for p, value in zip(positions, values, strict=True)}


def _from_source(node: exp.Expr, table: Table, offered: Sequence[Entry], binder: Binder) -> dict[int, Scalar]:
    if not offered:
        raise BindError("WHEN NOT MATCHED BY SOURCE has no row of the source to take values from.")
    positions: Sequence[int] = range(len(table.fields))
    if node.find(exp.Star):  # Spark's star is each of the target's columns, from the source's of that name
        found = [Scope(offered).find(field.name) for field in table.fields]
        if None in found:
            raise BindError(f'The source of the MERGE has no column "{table.fields[found.index(None)].name}".')
        offered = list(filter(None, found))
    elif node.args.get("by_name"):
        positions = positions_of(table.name, table.fields, [entry.name for entry in offered])
    check_width(table, positions, offered)
    convert = binder.context.dialect.assigned
    return {p: convert(entry.value, table.fields[p].type) for p, entry in zip(positions, offered, strict=True)}


def check_width(table: Table, positions: Sequence[int], values: Sequence[object]) -> None:
    if len(positions) != len(values):
        raise BindError(f'INSERT into "{table.name}" needs {len(positions)} values a row, not {len(values)}.')


def merge_of(
    node: exp.Expr, target: Target, source: Relation, condition: Scalar, clauses: Sequence[Clause], context: Context
) -> Modify:
    """The join keeps a side's unmatched rows only if some clause does something with them."""
    wanted = {clause.match for clause in clauses if clause.action is not None or clause.error}
    keeps_source, keeps_target = "NOT MATCHED" in wanted, "NOT MATCHED BY SOURCE" in wanted
    has_source: Scalar = TRUE
    if keeps_target:
        marker = Column("in_source", t.BOOLEAN)
        source, has_source = build.extend(source, [(marker, TRUE)]), logic.is_not_null(marker)
    has_target = logic.is_not_null(target.row_id) if keeps_source else TRUE
    if keeps_source and not keeps_target:
        plan = Join("left", source, target.plan, condition)
    else:
        plan = Join("full" if keeps_source else "left" if keeps_target else "inner", target.plan, source, condition)
    tests: dict[Match, Scalar] = {
        "MATCHED": logic.all_of([has_source, has_target]),
        "NOT MATCHED": logic.negate(has_target),
        "NOT MATCHED BY SOURCE": logic.negate(has_source),
    }
    return _modify(node, Operation.MERGE, target, plan, tests, clauses, context)


def _modify(
    node: exp.Expr,
    operation: Operation,
    target: Target,
    plan: Relation,
    tests: Mapping[Match, Scalar],
    clauses: Sequence[Clause],
    context: Context,
) -> Modify:
    """Each row of the plan takes the first clause that fits it. `tests` tell the kinds of rows apart."""
    table = target.table
    taken = _clause_taken(tests, clauses)
    if taken.effect == Effect.FAILS:  # below the join, a condition would meet rows of another kind than its clause's
        taken = Call("in_place", (taken,), taken.type, Effect.PINNED)
    if not isinstance(taken, Literal) or taken.value is None:
        column = Column("clause", t.INTEGER)
        plan, taken = build.where(build.extend(plan, [(column, taken)]), [logic.is_not_null(column)]), column

    def by_clause(values: Mapping[int, Scalar], otherwise: Scalar) -> Scalar:
        branches = [(logic.compare("=", taken, Literal(n, t.INTEGER)), value) for n, value in values.items()]
        return logic.case(branches, otherwise)

    returning = bind_returning(node, table, target.name, context)
    updated = frozenset(position for c in clauses if c.action == Action.UPDATE for position in c.values)
    wanted = _old_values_wanted(table, updated, returning)
    inserts = [number for number, clause in enumerate(clauses) if clause.action == Action.INSERT]
    carried = tuple(range(len(table.fields))) if inserts else tuple(sorted(wanted))
    actions = {number: c.action.literal for number, c in enumerate(clauses) if c.action is not None}
    values = [by_clause(actions, null(t.TINYINT)), by_clause(dict.fromkeys(inserts, null(t.BIGINT)), target.row_id)]
    for position in carried:
        old = target.row[position]
        given = {number: c.values[position] for number, c in enumerate(clauses) if position in c.values}
        is_always_given = given.keys() == actions.keys()
        values.append(by_clause(given, old if position in wanted and not is_always_given else null(old.type)))
    query = query_of(plan, values, ["action", "row_id", *[f"new_{position}" for position in carried]])
    return Modify(table, operation, query, carried, updated, row_checks(table.schema, table.name, context), returning)


def _clause_taken(tests: Mapping[Match, Scalar], clauses: Sequence[Clause]) -> Scalar:
    """The number of a row's clause, or NULL if nothing is done with the row."""
    nothing = null(t.INTEGER)

    def outcome(number: int, clause: Clause) -> Scalar:
        if clause.error:
            return violation(clause.error, t.INTEGER)
        return nothing if clause.action is None else Literal(number, t.INTEGER)

    def among(match: Match) -> Scalar:
        return logic.case([(c.condition, outcome(n, c)) for n, c in enumerate(clauses) if c.match == match], nothing)

    return logic.case([(test, among(match)) for match, test in tests.items()], nothing)


def _old_values_wanted(table: Table, updated: frozenset[int], returning: RowFunction | None) -> set[int]:
    """The fields that a change to an existing row must carry: for the new row, for checking keys and for RETURNING."""
    wanted = set(updated)
    for key in table.schema.keys:
        if not updated.isdisjoint(positions := table.schema.positions(key.columns)):
            wanted.update(positions)
    if returning:
        shown = frozenset().union(*[value.columns for value in returning.values])
        wanted.update(position for position, column in enumerate(returning.parameters[:-1]) if column in shown)
    return wanted
