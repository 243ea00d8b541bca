"""Expands `*`, `t.*` and COLUMNS(...) in a select list."""

import re
from typing import NamedTuple

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar, text
from sqlmr.compiler.binder.context import Entry, Scope, pointing_at, schema_of
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.binder.placement import StructSpread, forbid
from sqlmr.compiler.functions.folding import is_constant
from sqlmr.compiler.functions.lists import field_at
from sqlmr.compiler.rewrites.name_outputs import spell
from sqlmr.errors import BindError, did_you_mean
from sqlmr.grammar.dialects import OWN, dialect_of
from sqlmr.grammar.trees import nodes_of

UNNAMED = "?column?"

Groups = tuple[str | None, ...]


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
    if isinstance(node, exp.Aliases):
        return _renamed_items(bind_item(binder, node.this), [name.name for name in node.expressions])
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Star):
        if not (struct := binder.bind(node.this)).type.is_struct:
            raise BindError(f".* takes a struct, not {struct.type}.")
        return _fields(struct.struct if isinstance(struct, StructSpread) else struct)
    if isinstance(node, exp.Alias) and _is_star(node.this):
        return [Item(node.alias, value) for _, value in _star(binder, node.this)]
    binder, node = _unpacked(binder, node)
    if selectors := _selectors(node):
        return _for_each_column(binder, node, selectors)
    value = binder.bind(node.unalias())
    if isinstance(value, StructSpread):
        return _fields(value.struct, value.depth, value.keeps_paths)
    if StructSpread in value.kinds:
        forbid(value, "an expression")
    return [Item(_name(binder, node), binder.context.at(node).dialect.selected(value))]


def _renamed_items(items: list[Item], names: list[str]) -> list[Item]:
    if len(items) != len(names):
        raise BindError(f"This gives {len(items)} columns, but {len(names)} names are given.")
    return [Item(name, value) for name, (_, value) in zip(names, items, strict=True)]


def bind_for_each(binder: Binder, node: exp.Expr) -> list[Scalar]:
    """An expression of another clause, once for each column if it uses COLUMNS."""
    if _is_star(node):
        return [value for _, value in _star(binder, node)]
    binder, node = _unpacked(binder, node)
    selectors = _selectors(node)
    return [value for _, value in _for_each_column(binder, node, selectors)] if selectors else [binder.bind(node)]


def _is_star(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) or (isinstance(node, exp.Column) and isinstance(node.this, exp.Star))


def may_expand(node: exp.Expr) -> bool:
    """Whether a select item can stand for several columns."""
    bare = node.unalias().unnest()
    return _is_star(bare) or bool(_selectors(node)) or (isinstance(bare, exp.Anonymous) and bare.name == "unnest")


def _name(binder: Binder, node: exp.Expr) -> str:
    if isinstance(node, exp.Alias):
        return node.alias
    if argument := binder.context.argument_for(node):
        return argument.node.name if isinstance(argument.node, exp.Column) else spell(argument.node)
    bare = node
    while isinstance(bare, exp.Paren):
        bare = bare.this
    if isinstance(bare, exp.PositionalColumn):
        return binder.entry_at(bare).name
    if isinstance(bare, exp.Column):
        own = binder.scope.find(bare.name, bare.table or None, schema_of([bare.db]).lower() if bare.db else None)
        return own.name if own and own.name.lower() == bare.name.lower() else bare.name
    if isinstance(bare, exp.Dot):
        return bare.name
    return binder.context.dialect.column_name(bare, str(node.meta.get("name", UNNAMED)))


def _fields(struct: Scalar, depth: int = 1, keeps_paths: bool = False, path: str = "") -> list[Item]:
    """The fields of a row, which has no names, start a new path."""
    names = [path + name for name in struct.type.names]
    items: list[Item] = []
    for position, name in enumerate(names or [f"element{n + 1}" for n in range(len(struct.type.children))]):
        value = field_at(struct, position)
        if depth > 1 and value.type.is_struct:
            items += _fields(value, depth - 1, keeps_paths, f"{name}." if keeps_paths else "")
        else:
            items.append(Item(name, value))
    return items


def _star(binder: Binder, node: exp.Expr) -> list[Item]:
    scope, star = binder.scope, node
    entries = [entry for entry in scope.entries if entry.in_star]
    if isinstance(node, exp.Column):
        if dialect_of(node) != OWN:  # the table may be one of an enclosing query
            scope = next((level for level in scope.visible_levels() if level.of_table(node.table)), scope)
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
            if entry.name.lower() == name.lower()
            and (not table or entry.in_table(table) or any(own.value in entry.using for own in scope.of_table(table)))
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


def _own_parts(node: exp.Expr) -> list[exp.Expr]:
    return nodes_of(node, closed=(exp.Select, exp.SetOperation, exp.Columns))


def _selectors(node: exp.Expr) -> list[exp.Expr]:
    return [part for part in _own_parts(node) if isinstance(part, exp.Columns)]


def _unpackings(node: exp.Expr) -> list[exp.Expr]:
    calls = [part for part in _own_parts(node) if isinstance(part, exp.Anonymous) and part.name == "unpack"]
    return [call for call in calls if call is not node.unalias().unnest()]


def _unpacked(binder: Binder, node: exp.Expr) -> tuple[Binder, exp.Expr]:
    """Replace each `*COLUMNS(...)` or `UNPACK(...)` by an argument for each column, under a hidden name."""
    if not _unpackings(node):
        return binder, node
    node, scope = node.copy(), binder.scope
    for number, call in enumerate(_unpackings(node)):
        if len(call.expressions) != 1 or not (selectors := _selectors(call)):
            raise BindError("UNPACK takes one expression with COLUMNS in it.")
        items = _for_each_column(binder, call.expressions[0], selectors)
        while isinstance(call.parent, exp.Paren):
            call = call.parent
        if call.index is None and len(items) > 1:
            raise BindError(f"*COLUMNS gives {len(items)} columns where one value is needed.")
        arguments = []
        for place, (name, value) in enumerate(items):
            scope = scope.with_name(hidden := f"\0{number} {place}", value)
            arguments.append(_hidden(hidden, name, call.parent))
        call.replace(arguments[0] if call.index is None else arguments)
    return Binder(binder.context, scope, binder.grouped), node


def _hidden(hidden: str, name: str, parent: exp.Expr | None) -> exp.Expr:
    """A use of a column by its hidden name. A struct's field takes the column's real name."""
    if isinstance(parent, exp.Anonymous) and parent.name == "struct_pack":
        return exp.PropertyEQ(this=exp.to_identifier(name), expression=exp.column(hidden))
    is_field = isinstance(parent, exp.Anonymous) and parent.name == "struct"
    return exp.Alias(this=exp.column(hidden), alias=exp.to_identifier(name)) if is_field else exp.column(hidden)


def _for_each_column(binder: Binder, node: exp.Expr, selectors: list[exp.Expr]) -> list[Item]:
    if any(selector != selectors[0] for selector in selectors):
        raise BindError("All uses of COLUMNS in one expression must be the same.")
    items = []
    for (name, value), groups in _select(binder, selectors[0]):
        scope = binder.scope.with_name("\0", value)
        template = node.unalias().transform(_stand_in, name)
        name = (_renamed(node.alias, groups) or name) if isinstance(node, exp.Alias) else name
        items.append(Item(name, binder.within(scope).bind(template)))
    return items


def _stand_in(part: exp.Expr, name: str) -> exp.Expr:
    return _hidden("\0", name, part.parent) if isinstance(part, exp.Columns) else part


def _renamed(alias: str, groups: Groups) -> str:
    r"""In an alias, \0 is the column's name, \1 and so on are the groups of its pattern, and \\ is a backslash."""
    parts = {"\\": "\\", **{str(number): group for number, group in enumerate(groups)}}
    return re.sub(r"\\([\d\\])", lambda found: parts.get(found[1]) or "", alias)


def _select(binder: Binder, columns: exp.Expr) -> list[tuple[Item, Groups]]:
    """The chosen columns, each with its name and the groups of the pattern that matched it."""
    selector = columns.this
    everything = _star(binder, selector if _is_star(selector) else exp.Star())
    chosen: list[tuple[Item, Groups]] = [(item, (item.name,)) for item in everything]
    if test := (selector if isinstance(selector, exp.Lambda) else columns.expression):
        chosen = [(item, groups) for item, groups in chosen if _passes(binder, test, item.name)]
    elif not _is_star(selector):
        chosen = _matching(binder, binder.bind(selector), everything)
    if not chosen:
        raise BindError("COLUMNS matches no column.")
    return chosen


def _passes(binder: Binder, test: exp.Expr, name: str) -> bool:
    if len(test.expressions) != 1:
        raise BindError("The lambda of COLUMNS takes one parameter, a column's name.")
    scope = Scope([Entry(None, test.expressions[0].name, text(name))])
    passed = binder.within(scope).condition(test.this, "COLUMNS")
    if not is_constant(passed):
        raise BindError("The lambda of COLUMNS can only use the column's name and constants.")
    return bool(passed.value if isinstance(passed, Literal) else binder.context.catalog.evaluate(passed))


def _matching(binder: Binder, selector: Scalar, everything: list[Item]) -> list[tuple[Item, Groups]]:
    match selector:
        case Literal(str(pattern), t.VARCHAR):
            try:
                matches = [(item, re.search(pattern, item.name)) for item in everything]
            except re.error as error:
                raise BindError(f"Bad regular expression {pattern!r}: {error}.") from None
            return [(item, (item.name, *found.groups())) for item, found in matches if found]
        case Literal(tuple(names), kind) if kind == t.list_of(t.VARCHAR) and None not in names:
            for name in names:
                binder.bind(exp.column(name))
            return [(item, (item.name,)) for item in everything if item.name.lower() in map(str.lower, names)]
    raise BindError("COLUMNS takes *, a regular expression, a list of names or a lambda.")
