"""Binds a scalar expression. Aggregates, windows and unnests stay in it, for the SELECT to take out."""

from __future__ import annotations

import copy
import functools

from sqlglot import exp

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Limit, Query, Subquery
from sqlmr.compiler.algebra.scalars import AggregateCall, Call, Column, Literal, Scalar, SortKey, double, null, text
from sqlmr.compiler.binder import calls
from sqlmr.compiler.binder.collations import collate, key_of, keys_of
from sqlmr.compiler.binder.context import Context, Entry, Scope, UnknownColumn, place, schema_of
from sqlmr.compiler.binder.placement import PLACED, forbid, keeping_placed
from sqlmr.compiler.binder.type_names import type_of
from sqlmr.compiler.dialects.standard.rules import StandardDialect
from sqlmr.compiler.dialects.table import TableDialect
from sqlmr.compiler.functions import call, json
from sqlmr.compiler.functions.casts import cast, for_comparison
from sqlmr.compiler.functions.conditionals import choose, compare, member_of
from sqlmr.compiler.functions.folding import fold
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.lists import field_at, make_struct
from sqlmr.errors import BindError, Error, UnsupportedError, did_you_mean
from sqlmr.grammar.dialects import mark
from sqlmr.grammar.operators import OPERATORS

_SYMBOLS = {kind: symbol for symbol, kind in OPERATORS.items()}
_CLOCK_WORDS = ("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp")
_SESSION_WORDS = ("current_catalog", "current_role", "current_schema", "current_user", "session_user")
_SUBSCRIPTS: dict[t.Kind, str] = {"STRUCT": "struct_extract", "MAP": "map_extract_value"}


def _path(node: exp.Expr) -> list[str] | None:
    """The names in `a.b.c.d`; None for any other expression."""
    if isinstance(node, exp.Dot):
        start = _path(node.this)
        return start and [*start, node.expression.name]
    return [part.name for part in node.parts] if isinstance(node, exp.Column) and node.db else None


class Binder:
    """After grouping, `grouped` holds the columns that the keys use; an alias outranks any other column."""

    def __init__(self, context: Context, scope: Scope, grouped: frozenset[Column] | None = None) -> None:
        self.context = context
        self.scope = scope
        self.grouped = grouped
        self._operands: dict[int, Scalar] = {}
        self._bound: list[Scalar] = []  # a stack: the parts of the expressions that are being bound

    def within(self, scope: Scope) -> Binder:
        return Binder(self.context, scope)

    def in_macro(self, context: Context) -> Binder:
        return Binder(context, self.scope.without_names())

    def _with(self, context: Context) -> Binder:
        """A binder for a part of the expression that this one is binding."""
        binder = copy.copy(self)
        binder.context = context
        return binder

    def bind(self, node: exp.Expr) -> Scalar:
        if (context := self.context.at(node)) is not self.context:
            return self._with(context).bind(node)
        first_part = len(self._bound)
        try:
            value = fold(self._bind(node), self.context.catalog)
        except Error as error:
            place(error, node)
            raise
        value = keeping_placed(value, self._bound[first_part:])
        self._bound[first_part:] = [value]
        if (operand := node.meta_get("operand")) is not None:
            self._operands[operand] = value
        return value

    def plain(self, node: exp.Expr, clause: str, *allowed: type) -> Scalar:
        """A value with no aggregate, window or unnest in it, other than those allowed."""
        value = self.bind(node)
        try:
            return forbid(value, clause, *allowed)
        except Error as error:
            place(error, node)
            raise

    def condition(self, node: exp.Expr, clause: str, *allowed: type) -> Scalar:
        return self.context.at(node).dialect.condition(self.plain(node, clause, *allowed))

    def sort_key(self, node: exp.Expr, value: Scalar) -> SortKey:
        descending, nulls_first = node.args["desc"], node.args["nulls_first"]
        if descending is None:
            descending = self.context.settings.default_order.startswith("desc")
        if nulls_first is None:
            nulls_first = self.context.settings.nulls_first(descending)
        return SortKey(key_of(self.context.dialect.sortable(value), self.context), descending, nulls_first)

    def _bind(self, node: exp.Expr) -> Scalar:
        if symbol := _SYMBOLS.get(type(node)):
            return self._operator(symbol, node)
        dialect = self.context.dialect
        match node:
            case exp.Column(this=exp.Identifier()):
                return self._behind_alias(node) or self._column([part.name for part in node.parts])
            case exp.Neg(this=exp.Literal(is_string=False)):
                return dialect.number(f"-{node.this.this}")
            case exp.Literal():
                return dialect.string(node.this) if node.is_string else dialect.number(node.this)
            case exp.Anonymous() | exp.Window():
                return calls.bind_call(self, node)
            case exp.And() | exp.Or():
                terms = [dialect.condition(self.bind(term)) for term in node.flatten(unnest=False)]
                return logic.all_of(terms) if isinstance(node, exp.And) else logic.any_of(terms)
            case exp.Paren():
                return self.bind(node.this)
            case exp.Null():
                return null()
            case exp.Boolean():
                return Literal(node.this, t.BOOLEAN)
            case exp.Not():
                return logic.negate(dialect.condition(self.bind(node.this)))
            case exp.Neg() | exp.BitwiseNot():
                apply = dialect.call if isinstance(dialect, TableDialect) else call
                return apply("-" if isinstance(node, exp.Neg) else "~", self.bind(node.this))
            case exp.Is(expression=exp.Null()):
                return logic.is_null(self.bind(node.this))
            case exp.Is():
                return compare("same", dialect.condition(self.bind(node.this)), self.bind(node.expression))
            case exp.NullSafeEQ() | exp.NullSafeNEQ():
                same = compare("same", *self._keys(self.bind(node.this), self.bind(node.expression)))
                return same if isinstance(node, exp.NullSafeEQ) else logic.negate(same)
            case exp.Cast():
                to = type_of(node.args["to"], self.context.catalog)
                if to == t.DOUBLE and isinstance(node.this, exp.Literal) and node.this.is_int:
                    return double(float(node.this.this))  # it may be too large for any integer type
                return dialect.cast(self.bind(node.this), to, lenient=isinstance(node, exp.TryCast))
            case exp.Case():
                return self._case(node)
            case exp.In() if node.args.get("query"):
                return self._any("=", self.bind(node.this), self.context.bind(node.args["query"], self.scope))
            case exp.In():
                value, *items = self._keys(*map(self.bind, [node.this, *node.expressions]))
                return member_of(value, items)
            case exp.Exists():
                return Subquery("exists", self.context.bind(node.this, self.scope).plan, (), t.BOOLEAN)
            case exp.Subquery():
                query = self._one_column(node.this)
                is_checked = self.context.settings.scalar_subquery_error_on_multiple_rows
                return Subquery(
                    "scalar", query.plan if is_checked else Limit(query.plan, 1), query.columns, query.columns[0].type
                )
            case exp.Array():
                return self._array(self._one_column(node.expressions[0]))
            case exp.Interval():
                unit = node.args.get("unit")
                words = [word.name for word in unit.find_all(exp.Var)] if unit else []
                return dialect.interval(self.bind(node.this), " TO ".join(words))
            case exp.Tuple() if node.expressions:
                return dialect.row([self.bind(item.unalias()) for item in node.expressions], node.expressions)
            case exp.Dot():
                if path := _path(node):
                    return self._column(path)
                return dialect.member(self.bind(node.this), node.expression.name)
            case exp.Bracket():
                value, key = self.bind(node.this), self.bind(node.expressions[0])
                if value.type == t.JSON:
                    return json.subscript(value, key)
                return call(_SUBSCRIPTS.get(value.type.kind, "list_extract"), value, key)
            case exp.Collate():
                return collate(self.bind(node.this), node.expression.name)
            case exp.PositionalColumn():
                return self.entry_at(node).value
            case exp.Var(this="ALL"):
                raise UnsupportedError("ORDER BY ALL is not supported in a function's call or a window.")
            case exp.Var(this="DEFAULT"):
                raise BindError("DEFAULT can only be a value of INSERT or UPDATE.")
            case exp.Parameter():
                return self._operands[int(node.expression.name)]
            case exp.Placeholder() if argument := self.context.argument_for(node):
                return argument.value or Binder(argument.binder.context, self.scope).bind(argument.node)
            case exp.Placeholder():
                name = node.name.lower()
                if given := self.context.parameters.get(name) or self.context.catalog.variables.get(name):
                    return given
                raise BindError(f"No value was given for the parameter ${node.name}.")
            case exp.Star() | exp.Column() | exp.Columns():
                raise BindError("* and COLUMNS cannot be used here.")
            case exp.Lambda():
                raise BindError("A lambda can only be an argument of a list function.")
            case exp.PropertyEQ():
                raise BindError(f'The argument "{node.name}" cannot have a name here.')
        raise UnsupportedError(f"{node.key.upper()} is not supported here.")

    def _operator(self, symbol: str, node: exp.Expr) -> Scalar:
        left, right = self.bind(node.this), node.expression
        if isinstance(right, exp.Any):
            return self._quantified(symbol, left, right.this)
        if isinstance(right, exp.All):
            return logic.negate(self._quantified(logic.OPPOSITE[symbol], left, right.this))
        if symbol in logic.COMPARISONS:
            left = left if symbol in ("=", "<>") else self.context.dialect.sortable(left)
            return compare(symbol, *self._keys(left, self.bind(right)))
        if isinstance(self.context.dialect, TableDialect):
            return self.context.dialect.call(symbol, left, self.bind(right))
        name = "//" if symbol == "/" and self.context.settings.integer_division else symbol
        return calls.apply(self, name, [left, self.bind(right)])

    def _case(self, node: exp.Expr) -> Scalar:
        dialect, default = self.context.dialect, node.args.get("default")
        branches = [(self.bind(branch.this), self.bind(branch.args["true"])) for branch in node.args["ifs"]]
        *values, otherwise = dialect.mixed(
            [*[value for _, value in branches], self.bind(default) if default else null()]
        )
        conditions = [dialect.condition(condition) for condition, _ in branches]
        return choose(list(zip(conditions, values, strict=True)), otherwise)

    def _keys(self, *values: Scalar) -> list[Scalar]:
        return keys_of(values, self.context)

    def entry_at(self, node: exp.Expr) -> Entry:
        """The column of the FROM clause that `#n` stands for."""
        scope = next((scope for scope in self.scope.visible_levels() if not scope.is_lambda), self.scope)
        entries, position = [entry for entry in scope.entries if entry.in_star], int(node.name)
        if not 1 <= position <= len(entries):
            raise BindError(f"#{position} is not among the {len(entries)} columns of the FROM clause.")
        return entries[position - 1]

    def _quantified(self, symbol: str, value: Scalar, node: exp.Expr) -> Scalar:
        """ANY over a query's rows or a list's items. A list that is the same for all rows is joined, as a query is."""
        if not isinstance(node, exp.Select | exp.SetOperation):
            items = self.bind(node.copy())
            if items.type.is_sequence and items.columns and Subquery not in items.kinds:
                return self._any_item(symbol, value, cast(items, t.list_of(items.type.element)))
            if symbol == "=" and isinstance(items, Literal) and items.type.is_list and items.value:
                value, *listed = self._keys(value, *[Literal(item, items.type.element) for item in items.value])
                return member_of(value, listed)
            node = exp.Select(expressions=[exp.Anonymous(this="unnest", expressions=[node.copy()])])
        return self._any(symbol, value, self.context.bind(node, self.scope))

    def _any_item(self, symbol: str, value: Scalar, items: Scalar) -> Scalar:
        item = Column("item", items.type.element, collation=items.collation)
        value, key = for_comparison(self._keys(value, item), equality=symbol == "=")
        keys = items if key == item else transformed(items, lambda each: key.substitute({item: each}))
        return Call("any_item", (value, keys, text(symbol)), t.BOOLEAN)

    def _one_column(self, node: exp.Expr) -> Query:
        query = self.context.bind(node, self.scope)
        if len(query.columns) != 1:
            raise BindError(f"This subquery must give one column, not {len(query.columns)}.")
        return query

    def _any(self, symbol: str, value: Scalar, query: Query) -> Scalar:
        operands = [value]
        columns: list[Scalar] = list(query.columns)
        if value.type.is_struct and (len(columns) > 1 or not (value.type.names or columns[0].type.is_struct)):
            fields = [field_at(value, position) for position in range(len(value.type.children))]
            if symbol == "=" or len(fields) != len(columns) or len(fields) == 1:
                operands = fields
            elif symbol == "<>":  # some row differs if some row differs in some field
                copies = [build.copy(query.plan) for _ in fields]
                single = [Query(plan, (new[c],), ("",)) for (plan, new), c in zip(copies, query.columns, strict=True)]
                return logic.any_of([self._any(symbol, *pair) for pair in zip(fields, single, strict=True)])
            else:
                columns = [make_struct(columns)]
        if len(operands) != len(columns):
            raise BindError(f"This subquery gives {len(columns)} columns, but {len(operands)} are compared.")
        pairs = [for_comparison(self._keys(*p), equality=symbol == "=") for p in zip(operands, columns, strict=True)]
        computed = build.Computed(query.plan)
        outputs = tuple(computed.column(inner) for _, inner in pairs)
        return Subquery(symbol, computed.plan(), outputs, t.BOOLEAN, tuple(outer for outer, _ in pairs))

    def _array(self, query: Query) -> Scalar:
        items = Column("items", t.list_of(query.columns[0].type))
        gathered = build.aggregate(query.plan, (), [(items, AggregateCall("list", query.columns, items.type))])
        return logic.coalesce(Subquery("scalar", gathered, (items,), items.type), Literal((), items.type))

    def _behind_alias(self, node: exp.Column) -> Scalar | None:
        """The enclosing query's column of an alias's name, in a dialect where the alias does not hide it."""
        dialect = self.context.dialect
        if not isinstance(dialect, StandardDialect) or dialect.aliases_hide_outer_columns or node.table:
            return None
        if node.name.lower() not in self.scope.aliases or self.scope.find(node.name):
            return None
        if isinstance(node.find_ancestor(exp.Group, exp.Order, exp.Select), exp.Group | exp.Order):
            return None
        return next((entry.value for scope in self.scope.visible_levels() if (entry := scope.find(node.name))), None)

    def _column(self, parts: list[str]) -> Scalar:
        """`a.b.c` may start with a schema, a table or a column, and go on into struct fields."""
        for scope in self.scope.visible_levels():
            if found := self._find(scope, parts):
                value, fields = found
                for name in fields:
                    value = self.context.dialect.member(value, name)
                return value
        if len(parts) == 1 and self._is_niladic(parts[0].lower()):
            return self.bind(mark(exp.Anonymous(this=parts[0].lower()), self.context.dialect.name))
        if self.context.dialect.has_bare_variables and (known := self.context.catalog.variables.get(parts[0].lower())):
            return functools.reduce(self.context.dialect.member, parts[1:], known)
        raise UnknownColumn(self._unknown(parts))

    def _is_niladic(self, name: str) -> bool:
        """Whether it names a function that is called without parentheses."""
        if isinstance(dialect := self.context.dialect, TableDialect):
            return name in dialect.functions and dialect.functions[name].niladic
        return name in _CLOCK_WORDS + _SESSION_WORDS

    def _find(self, scope: Scope, parts: list[str]) -> tuple[Scalar, list[str]] | None:
        for start in reversed(range(len(parts) - 1)):
            schema = schema_of(parts[:start]).lower() if start else None
            if entry := scope.find(parts[start + 1], parts[start], schema):
                return entry.value, parts[start + 2 :]
        if len(parts) > 1 and parts[0].lower() == "alias" and parts[1].lower() in scope.aliases:
            return scope.aliases[parts[1].lower()], parts[2:]
        entry, alias = scope.find(parts[0]), scope.aliases.get(parts[0].lower())
        ungrouped = entry and scope is self.scope and self.grouped is not None and entry.value.columns - self.grouped
        value = alias if alias and (ungrouped or not entry) else entry and entry.value
        if value and (len(parts) == 1 or self.context.dialect.has_members(value.type)):
            if scope is not self.scope and value is alias and not PLACED.keys().isdisjoint(value.kinds):
                raise UnsupportedError(f'The alias "{parts[0]}" of an aggregate or window cannot be used here.')
            return value, parts[1:]
        if len(parts) == 1 and (row := scope.of_table(parts[0])):
            return make_struct([entry.value for entry in row], [entry.name for entry in row]), []
        return None

    def _unknown(self, parts: list[str]) -> str:
        entries = [entry for scope in self.scope.visible_levels() for entry in scope.entries]
        if parts[-1].lower() == "rowid":
            return "rowid is not supported. Number the rows with row_number() OVER (ORDER BY ...)."
        if len(parts) == 1:
            known = [*[entry.name for entry in entries], *self.scope.aliases]
            return f'There is no column "{parts[0]}".{did_you_mean(parts[0], known)}'
        table, name = parts[-2:]
        if len(parts) > 2 and not any(entry.schema == schema_of(parts[:-2]).lower() for entry in entries):
            table, name = parts[:2]
        if own := [entry.name for entry in entries if entry.in_table(table)]:
            return f'The table "{table}" has no column "{name}".{did_you_mean(name, own)}'
        tables = [entry.table for entry in entries if entry.table]
        return f'There is no table "{table}" in the FROM clause.{did_you_mean(table, tables)}'
