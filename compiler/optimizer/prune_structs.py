"""Read only the members of a struct column that are used, each as a column of its own.

Project(Scan t [s], s.a + s.b.c)      ->      Project(Scan t [s.a, s.b.c], s.a + s.b.c)

If the table cannot read a member by itself, it is taken out right after the scan, so no shuffle carries the rest.
"""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol, runtime_checkable

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra.relations import Filter, Project, Relation, Scan
from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar, Term
from sqlmr.compiler.algebra.sharing import rewrite_each
from sqlmr.compiler.catalog import Table
from sqlmr.compiler.functions.lists import field_at
from sqlmr.compiler.optimizer.prune_columns import prune_columns
from sqlmr.compiler.statistics.estimator import Estimator

# A scan's column, and the places of the fields that lead from it to a member.
Member = tuple[Column, tuple[int, ...]]


class Flattened(NamedTuple):
    """A table with one more field for each member. `positions` has those by the column's position and the path."""

    table: Table
    positions: Mapping[tuple[int, tuple[int, ...]], int]


@runtime_checkable
class Nested(Protocol):
    """A table that may be able to read members by themselves."""

    def flattened(self) -> Flattened | None: ...


def prune_structs(root: Relation, estimator: Estimator) -> Relation:
    flattened: dict[Table, Flattened | None] = {}  # so that the scans of one table still have one table

    def in_plan(plan: Relation) -> Relation:
        scans = [node for node in plan.walk() if isinstance(node, Scan) and any(c.type.names for c in node.outputs)]
        for table in {scan.table for scan in scans} - flattened.keys():
            flattened[table] = table.flattened() if isinstance(table, Nested) else None
        return _pruned(plan, {scan: flattened[scan.table] for scan in scans}) if scans else plan

    pruned = rewrite_each(root, in_plan)
    return root if pruned is root else prune_columns(pruned, estimator)


def _pruned(plan: Relation, tables: Mapping[Scan, Flattened | None]) -> Relation:
    # An alias that is used whole stays a column like any other, since a key or an output cannot be swapped for a term.
    whole = {term for term, _ in _uses(plan, _origins(plan, tables, set()), tables)}
    origins = _origins(plan, tables, whole)
    used = {member for _, member in _uses(plan, origins, tables)}
    outermost = [(c, path) for c, path in used if all((c, path[:n]) not in used for n in range(len(path)))]
    columns = {each: _column_for(each) for each in sorted(outermost, key=lambda m: (m[0].id, m[1])) if each[1]}

    @functools.cache
    def in_term(term: Term) -> Term:
        if origins.keys().isdisjoint(term.columns):
            return term
        if not (member := _member(term, origins)):
            return term.map_terms(in_term)
        struct, path = member
        length = next((n for n in range(len(path) + 1) if (struct, path[:n]) in columns), None)
        return term if length is None else _taken(columns[struct, path[:length]], path[length:])

    def in_node(node: Relation) -> Relation:
        if scan := _whole_scan(node, tables):
            own = [(column, member) for member, column in columns.items() if member[0] in scan.column_set]
            return build.extend(node, [(column, _taken(*member)) for column, member in own])
        node = node.map_inputs(in_node)
        if isinstance(node, Scan):
            return _reading(node, tables[node], columns)
        if not isinstance(node, Project):
            return node.map_terms(in_term)
        items = [(c, value if c == value else in_term(value)) for c, value in node.items]
        return node.but(items=(*items, *[(c, c) for c in columns.values() if c in node.input.column_set]))

    return build.keep(in_node(plan), plan.columns) if columns else plan


def _origins(plan: Relation, scans: Iterable[Scan], excluded: set[Term]) -> dict[Column, Member]:
    """What the scans' struct columns are, and the aliases of those and of their members."""
    origins: dict[Column, Member] = {c: (c, ()) for scan in scans for c in scan.outputs if c.type.names}
    for node in reversed(list(plan.walk())):
        if isinstance(node, Project):
            aliases = {column: _member(value, origins) for column, value in node.computed.items() if column.type.names}
            origins |= {column: member for column, member in aliases.items() if member and column not in excluded}
    return origins


def _taken(struct: Scalar, path: tuple[int, ...]) -> Scalar:
    return functools.reduce(field_at, path, struct)


def _whole_scan(node: Relation, tables: Mapping[Scan, Flattened | None]) -> Scan | None:
    """The scan that reads structs whole, if this is one or its filter, which must stay next to it."""
    scan = node.input if isinstance(node, Filter) else node
    return scan if isinstance(scan, Scan) and not tables.get(scan) else None


def _member(term: Term, origins: Mapping[Column, Member]) -> Member | None:
    """What a term is, if it only takes fields from a scan's column."""
    match term:
        case Column():
            return origins.get(term)
        case Call("field", (struct, Literal(place))) if struct.type.names and (outer := _member(struct, origins)):
            return outer[0], (*outer[1], place)
    return None


def _uses(
    plan: Relation, origins: Mapping[Column, Member], tables: Mapping[Scan, Flattened | None]
) -> Iterator[tuple[Term, Member]]:
    """To pass a struct on, under any name, is no use of it. Nor is a filter that comes before its members are taken."""
    pending: list[Term] = list(plan.columns)
    for node in plan.walk():
        if isinstance(node, Project):
            pending += [value for column, value in node.items if column not in origins]
        elif not isinstance(node, Scan) and not _whole_scan(node, tables):
            pending += node.terms
    seen = set()
    while pending:
        if (term := pending.pop()) not in seen and not origins.keys().isdisjoint(term.columns):
            seen.add(term)
            if member := _member(term, origins):
                yield term, member
            else:
                pending += term.terms()


def _column_for(member: Member) -> Column:
    struct, path = member
    name, kind = struct.name, struct.type
    for place in path:
        name, kind = f"{name}.{kind.names[place]}", kind.children[place]
    return Column(name, kind, struct.table)


def _reading(scan: Scan, flat: Flattened | None, columns: Mapping[Member, Column]) -> Scan:
    """The scan, with those of the columns that come from its own."""
    own = {member: column for member, column in columns.items() if member[0] in scan.column_set}
    if not (own and flat):
        return scan
    added = [flat.positions[scan.positions[scan.places[struct]], path] for struct, path in own]
    return Scan((*scan.outputs, *own.values()), flat.table, (*scan.positions, *added))
