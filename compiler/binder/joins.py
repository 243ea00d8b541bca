"""Binds an explicit JOIN."""

from typing import NamedTuple

from sqlglot import exp

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import Join, Relation
from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.compiler.binder.asof import asof_join
from sqlmr.compiler.binder.collations import keys_of
from sqlmr.compiler.binder.context import Context, Entry, Scope
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast, common_type
from sqlmr.errors import BindError, UnsupportedError, did_you_mean
from sqlmr.grammar.dialects import OWN, dialect_of


class Source(NamedTuple):
    plan: Relation
    entries: list[Entry]


def bind_join(node: exp.Expr, left: Source, right: Source, context: Context, outer: Scope | None) -> Source:
    side, is_asof = node.text("side"), node.text("method") == "ASOF"
    kind = {"SEMI": "semi", "ANTI": "anti"}.get(node.text("kind")) or {"": "inner", "FULL": "full"}.get(side, "left")
    if (side in ("RIGHT", "FULL") or is_asof) and right.plan.free & left.plan.column_set:
        raise UnsupportedError(f"The right side of a {side or 'ASOF'} JOIN cannot use columns of the left side.")

    shared = {name: (_shared(left, name, "left"), _shared(right, name, "right")) for name in _using(node, left, right)}
    pairs = list(shared.values())
    terms = [call("=", *keys_of([a.value, b.value], context)) for a, b in pairs]
    if is_asof and pairs:
        terms[-1] = call(">=", *keys_of([entry.value for entry in pairs[-1]], context))
    if node.args.get("on"):
        binder = Binder(context, Scope(left.entries + right.entries, outer))
        terms.append(binder.condition(node.args["on"], "a join condition"))
    inputs = (right.plan, left.plan) if side == "RIGHT" else (left.plan, right.plan)
    join = Join(kind, *inputs, logic.all_of(terms))
    if join.only_tests:  # ASOF changes nothing, since a row with any match has a nearest one
        return Source(join, left.entries)
    plan = asof_join(left.plan, right.plan, join.condition, side) if is_asof else join
    return _merge(plan, side, left, right, shared)


def _using(node: exp.Expr, left: Source, right: Source) -> list[str]:
    if node.text("method") != "NATURAL":
        return list(dict.fromkeys(name.name.lower() for name in node.args.get("using") or []))
    left_names, right_names = ([e.name.lower() for e in side.entries if e.in_star] for side in (left, right))
    if common := [name for name in left_names if name in right_names]:
        return common
    if dialect_of(node) != OWN:  # in standard SQL it is then a cross join
        return []
    raise BindError("The two sides of this NATURAL JOIN have no column in common.")


def _shared(source: Source, name: str, side: str) -> Entry:
    entry = Scope(source.entries).find(name)
    if entry is None:
        hint = did_you_mean(name, [entry.name for entry in source.entries])
        raise BindError(f'The {side} side of the join has no column "{name}".{hint}')
    return entry


def _merge(join: Relation, side: str, left: Source, right: Source, shared: dict[str, tuple[Entry, Entry]]) -> Source:
    """Each USING column shows once, in the left one's place. Columns that matched by a synonym both stay."""
    merged: dict[Entry, Entry] = {}
    absorbed: set[Entry] = set()
    added: list[tuple[Column, Scalar]] = []
    for name, (a, b) in shared.items():
        using = (*(a.using or [a.value]), *(b.using or [b.value]))
        coalesced = side == "FULL" or (side != "RIGHT" and a.coalesced) or (side != "LEFT" and b.coalesced)
        value = b.value if side == "RIGHT" else a.value
        if side == "FULL":
            value = call("coalesce", a.value, b.value)
        if coalesced:
            value = cast(value, common_type(using) or value.type)
        if not isinstance(value, Column):
            added.append((Column(a.name, value.type, collation=value.collation), value))
            value = added[-1][0]
        if a.name.lower() == name:
            absorbed |= {entry for entry in (a, b) if entry.name.lower() == name}
        elif b.name.lower() == name:
            continue  # the right column answers to the name
        shown = a.name if a in absorbed else name
        merged[a] = Entry(None, shown, value, hidden=a.hidden or a not in absorbed, using=using, coalesced=coalesced)
    entries = []
    for entry in left.entries + right.entries:
        if entry in merged:
            entries.append(merged[entry])
        entries.append(entry._replace(merged=True) if entry in absorbed else entry)
    return Source(build.extend(join, added), entries)
