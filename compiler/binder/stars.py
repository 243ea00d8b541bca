"""Expands `*`, `t.*` and COLUMNS(...) in a select list."""

import re
from typing import NamedTuple

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar
from sqlmr.compiler.binder.context import Entry, pointing_at, schema_of
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.placement import StructSpread, forbid
from sqlmr.compiler.functions.lists import field_at
from sqlmr.compiler.rewrites.name_outputs import spell
from sqlmr.errors import BindError, did_you_mean

UNNAMED = "?column?"


class Item(NamedTuple):
    name: str
    value: Scalar


def bind_items(binder: Binder, nodes: list[exp.Expr]) -> list[Item]:
    """Bind a select list. Each alias is in view for the items after it, and for the other clauses."""
    items: list[Item] = []
    for node in nodes:
        with pointing_at(node):
            bound = bind_item(binder, node)
        if isinstance(node, exp.Alias):
            binder.scope.aliases.update({name.lower(): value for name, value in bound})
        items += bound
    return items


def bind_item(binder: Binder, node: exp.Expr) -> list[Item]:
    if _is_star(node):
        return _star(binder, node)
    if selectors := _selectors(node):
        return _for_each_column(binder, node, selectors)
    value = binder.bind(node.unalias())
    if isinstance(value, StructSpread):
        return _fields(value.struct, value.recursive)
    if StructSpread in value.kinds:
        forbid(value, "an expression")
    return [Item(_name(binder, node), value)]


def bind_for_each(binder: Binder, node: exp.Expr) -> list[Scalar]:
    """An expression of another clause, once for each column if it uses COLUMNS."""
    selectors = _selectors(node)
    return [value for _, value in _for_each_column(binder, node, selectors)] if selectors else [binder.bind(node)]


def _is_star(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) or (isinstance(node, exp.Column) and isinstance(node.this, exp.Star))


def may_expand(node: exp.Expr) -> bool:
    """Whether a select item can stand for several columns."""
    bare = node.unalias().unnest()
    return _is_star(node) or bool(_selectors(node)) or (isinstance(bare, exp.Anonymous) and bare.name == "unnest")


def _name(binder: Binder, node: exp.Expr) -> str:
    if isinstance(node, exp.Alias):
        return node.alias
    if argument := binder.context.argument_for(node):
        return argument.node.name if isinstance(argument.node, exp.Column) else spell(argument.node)
    bare = node
    while isinstance(bare, exp.Paren):
        bare = bare.this
    if isinstance(bare, exp.Column):
        own = binder.scope.find(bare.name, bare.table or None, schema_of([bare.db]).lower() if bare.db else None)
        return own.name if own and own.name.lower() == bare.name.lower() else bare.name
    return bare.name if isinstance(bare, exp.Dot) else str(node.meta.get("name", UNNAMED))


def _fields(struct: Scalar, recursive: bool = False) -> list[Item]:
    names = struct.type.names or [f"element{n + 1}" for n in range(len(struct.type.children))]
    items: list[Item] = []
    for position, name in enumerate(names):
        value = field_at(struct, position)
        items += _fields(value, True) if recursive and value.type.is_struct else [Item(name, value)]
    return items


def _star(binder: Binder, node: exp.Expr) -> list[Item]:
    scope, star = binder.scope, node
    entries = [entry for entry in scope.entries if entry.in_star]
    if isinstance(node, exp.Column):
        star, entries = node.this, scope.of_table(node.table)
        if node.db:
            schema = schema_of(part.name for part in node.parts[:-2]).lower()
            entries = [entry for entry in entries if entry.schema == schema]
        struct = scope.find(node.table, node.db or None)
        if not entries and struct and struct.value.type.is_struct:
            entries = [Entry(None, *item) for item in _fields(struct.value)]
        if not entries:
            hint = did_you_mean(node.table, [entry.table for entry in scope.entries if entry.table])
            raise BindError(f'There is no table "{node.table}" in the FROM clause.{hint}')
    if not entries:
        raise BindError("SELECT * needs a FROM clause.")

    def matching(name: str, table: str, clause: str) -> list[int]:
        found = [
            index
            for index, entry in enumerate(entries)
            if entry.name.lower() == name.lower() and (not table or entry.in_table(table))
        ]
        if not found:
            hint = did_you_mean(name, [entry.name for entry in entries])
            raise BindError(f'{clause} names "{name}", which is not among the columns.{hint}')
        return found

    items = {index: Item(entry.name, entry.value) for index, entry in enumerate(entries)}
    for change in star.args.get("replace") or []:
        for index in matching(change.alias, "", "REPLACE"):
            items[index] = Item(change.alias, binder.bind(change.this))
    for change in star.args.get("rename") or []:
        for index in matching(change.unalias().name, change.unalias().text("table"), "RENAME"):
            items[index] = Item(change.alias_or_name, items[index].value)
    for column in star.args.get("except_") or []:
        for index in matching(column.name, column.text("table"), "EXCLUDE"):
            items.pop(index, None)
    return list(items.values())


def _selectors(node: exp.Expr) -> list[exp.Expr]:
    parts = node.walk(prune=lambda part: isinstance(part, exp.Select | exp.SetOperation | exp.Columns))
    return [part for part in parts if isinstance(part, exp.Columns)]


def _for_each_column(binder: Binder, node: exp.Expr, selectors: list[exp.Expr]) -> list[Item]:
    if any(selector != selectors[0] for selector in selectors):
        raise BindError("All uses of COLUMNS in one expression must be the same.")
    items = []
    for (name, value), groups in _select(binder, selectors[0].this):
        scope = binder.scope.with_name("\0", value)
        template = node.unalias().transform(_stand_in, name)
        if isinstance(node, exp.Alias):
            name = node.alias
            for number, group in enumerate(groups):
                name = name.replace(f"\\{number}", group or "")
        items.append(Item(name, binder.within(scope).bind(template)))
    return items


def _stand_in(part: exp.Expr, name: str) -> exp.Expr:
    """Replace COLUMNS by the hidden name of the current column. A struct's field takes the column's real name."""
    if not isinstance(part, exp.Columns):
        return part
    if isinstance(part.parent, exp.Anonymous) and part.parent.name == "struct_pack":
        return exp.PropertyEQ(this=exp.to_identifier(name), expression=exp.column("\0"))
    return exp.column("\0")


def _select(binder: Binder, selector: exp.Expr) -> list[tuple[Item, tuple[str, ...]]]:
    """The chosen columns, each with its name and the groups of the pattern that matched it."""
    if _is_star(selector):
        return [(item, (item.name,)) for item in _star(binder, selector)]
    everything = _star(binder, exp.Star())
    match binder.bind(selector):
        case Literal(str(pattern), t.VARCHAR):
            try:
                matches = [(item, re.search(pattern, item.name)) for item in everything]
            except re.error as error:
                raise BindError(f"Bad regular expression {pattern!r}: {error}.") from None
            chosen = [(item, (item.name, *found.groups())) for item, found in matches if found]
        case Literal(tuple(names), kind) if kind == t.list_of(t.VARCHAR) and None not in names:
            for name in names:
                binder.bind(exp.column(name))
            chosen = [(i, (i.name,)) for i in everything if i.name.lower() in map(str.lower, names)]
        case _:
            raise BindError("COLUMNS takes *, a regular expression or a list of names.")
    if not chosen:
        raise BindError("COLUMNS matches no column.")
    return chosen
