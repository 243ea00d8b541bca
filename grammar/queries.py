"""Builds sqlglot nodes for the grammar's query rules.

While a FROM item is built it carries its joins. A SELECT then lists them with its commas, as sqlglot's parser does.
"""

from typing import Any

from lark import Token, v_args
from sqlglot import exp

from sqlmr.errors import ParseError
from sqlmr.grammar import nodes
from sqlmr.grammar.expressions import ExpressionBuilder, Node, at, call

Nodes = list[Node]
Projection = tuple[Node | None, list[Node]]

_SET_OPERATIONS = {"UNION": exp.Union, "EXCEPT": exp.Except, "INTERSECT": exp.Intersect}
_CLAUSES = ("where", "group", "having", "windows", "qualify", "sample")
_MODIFIERS = ("with_", "order", "limit", "offset")


def select_all(source: Node) -> Node:
    return exp.Select(expressions=[exp.Star()], from_=exp.From(this=source))


def _joins_of(sources: Nodes) -> Nodes:
    """All that follows the first item of a FROM clause."""
    joins: Nodes = []
    for position, source in enumerate(sources):
        own = source.args.pop("joins", None) or []
        joins += [exp.Join(this=source), *own] if position else own
    return joins


def _set_operand(query: Node, *binding_looser: type[Node]) -> Node:
    needs_parentheses = isinstance(query, binding_looser) or any(map(query.args.get, _MODIFIERS))
    return exp.Subquery(this=query) if needs_parentheses else query


def _with_pivot(source: Node, pivot: Node) -> Node:
    """It follows the last join, if there is one."""
    (source.args["joins"][-1] if source.args.get("joins") else source).append("pivots", pivot)
    return source


def _can_take(query: Node, clauses: list[str]) -> bool:
    """Whether clauses written outside a query's parentheses mean the same inside them."""
    present = [name for name in _MODIFIERS if query.args.get(name)]
    if "with_" in clauses:
        return "with_" not in present
    return not set(present) & {*clauses, "limit", "offset"}


def grouping_keys(node: Node) -> Nodes:
    """The expressions in a GROUP BY, or in one of its sets."""
    if isinstance(node, exp.Group | exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple | exp.Paren):
        return [key for part in node.iter_expressions() for key in grouping_keys(part)]
    return [node]


def as_query(node: Node) -> Node:
    """A SELECT or a set operation for a query in parentheses, or for VALUES."""
    if not isinstance(node, exp.Subquery | exp.Values):
        return node
    clauses = {name: clause for name in _MODIFIERS if (clause := node.args.pop(name, None))}
    if isinstance(node, exp.Values) or node.args.get("alias"):
        query = select_all(node)
    elif not _can_take(query := as_query(node.this), list(clauses)) and clauses:
        query = select_all(exp.Subquery(this=query))
    for name, clause in clauses.items():
        query.set(name, clause)
    query.meta.update({**node.meta, **query.meta})
    return query


@v_args(inline=True)
class QueryBuilder(ExpressionBuilder):
    def modified(self, query: Node, modifiers: list[Node | None]) -> Node:
        clauses = {modifier.key: modifier for modifier in modifiers if modifier}
        if len(clauses) < len([modifier for modifier in modifiers if modifier]):
            raise ParseError("Syntax error: a query has ORDER BY, LIMIT or OFFSET twice.")
        if not _can_take(query, list(clauses)):
            query = select_all(exp.Subquery(this=query))
        for key, clause in clauses.items():
            query.set(key, clause)
        return query

    def with_ctes(self, ctes: Node, query: Node, modifiers: list[Node | None] | None) -> Node:
        query = self.modified(query, modifiers) if modifiers else query
        if not _can_take(query, ["with_"]):
            query = select_all(exp.Subquery(this=query))
        query.set("with_", ctes)
        return query

    def ctes(self, recursive: bool | None, *ctes: Node) -> Node:
        return exp.With(expressions=list(ctes), recursive=recursive)

    def cte(self, name: Node, columns: list[Node] | None, query: Node) -> Node:
        return exp.CTE(this=query, alias=self.alias(name, columns))

    def set_operation(
        self, left: Node, operator: str, quantifier: str | None, by_name: bool | None, right: Node
    ) -> Node:
        kind = _SET_OPERATIONS[operator]
        left = _set_operand(left, exp.Union, exp.Except) if kind is exp.Intersect else _set_operand(left)
        right = _set_operand(right, exp.SetOperation)
        return kind(this=left, expression=right, distinct=quantifier != "ALL", by_name=by_name)

    def order(self, *terms: Node) -> Node:
        return exp.Order(expressions=list(terms))

    def order_all(self, direction: str | None, nulls: str | None) -> Node:
        return self.order(self.ordered(exp.Var(this="ALL"), direction, nulls))

    def ordered(self, key: Node, direction: str | None, nulls: str | None) -> Node:
        if isinstance(key, exp.Star) and not any(key.args.values()):
            key = exp.Var(this="ALL")
        descending = None if direction is None else direction == "DESC"
        ordered = exp.Ordered(this=key, desc=descending, nulls_first=nulls == "NULLS FIRST")
        ordered.meta["default_nulls"] = nulls is None
        return ordered

    def limit(self, count: Node | None, percent: bool | None, with_ties: bool | None) -> Node:
        options = exp.LimitOptions(percent=percent, with_ties=with_ties) if percent or with_ties else None
        return exp.Limit(expression=count or exp.Literal.number(1), limit_options=options)

    def sample(self, size: tuple[Token, bool | None], method: Node | None, seed: Token | None) -> Node:
        method = exp.Var(this=method.name.upper()) if method else None
        amount = {"percent" if size[1] else "size": self.number(size[0])}
        return at(exp.TableSample(method=method, seed=self.number(seed) if seed else None, **amount), size[0])

    def sample_by_method(self, method: Node | None, size: tuple[Token, bool | None], seed: Token | None) -> Node:
        return self.sample(size, method, seed)

    def sampled_table(self, source: Node, sample: Node) -> Node:
        if source.args.get("joins") or source.args.get("sample"):
            raise ParseError("Syntax error: TABLESAMPLE takes one table or subquery.", sample.meta["start"])
        source.set("sample", sample)
        return source

    def describe(self, query: Node) -> Node:
        return select_all(exp.Subquery(this=exp.Describe(this=query)))

    def summarize(self, query: Node) -> Node:
        return select_all(exp.Subquery(this=exp.Summarize(this=query)))

    def show(self, listing: str, table: Node | None = None) -> Node:
        return select_all(
            exp.Subquery(this=nodes.Show(this=listing, target=table) if table else exp.Show(this=listing))
        )

    def show_statistics(self, table: Node) -> Node:
        return self.show("STATS", table)

    def offset(self, count: Node) -> Node:
        return exp.Offset(expression=count)

    def select(self, projection: Projection, sources: list[Node] | None, clauses: list[Node]) -> Node:
        return exp.Select(
            distinct=projection[0],
            expressions=projection[1],
            from_=exp.From(this=sources[0]) if sources else None,
            joins=_joins_of(sources or []),
            **dict(zip(_CLAUSES, clauses, strict=True)),
        )

    def select_from_first(self, sources: list[Node], projection: Projection | None, rest: list[Node]) -> Node:
        return self.select(projection or (None, [exp.Star()]), sources, rest)

    def whole_table(self, table: Node) -> Node:
        return select_all(table)

    def whole_file(self, path: Token) -> Node:
        return select_all(self.file_table(path, None))

    def values(self, *rows: list[Node]) -> Node:
        return select_all(exp.Values(expressions=[exp.Tuple(expressions=row) for row in self.items(*rows)]))

    def values_table(self, *parts: Any) -> Node:
        *rows, alias = parts
        return self.derived_table(self.values(*rows), alias)

    def default_value(self) -> Node:
        return exp.Var(this="DEFAULT")

    def projection(self, distinct: Node | None, *items: Node) -> Projection:
        return distinct, list(items)

    def distinct(self, on: list[Node] | None) -> Node:
        return exp.Distinct(on=exp.Tuple(expressions=on) if on else None)

    def aliased(self, value: Node, name: Node) -> Node:
        return exp.Alias(this=value, alias=name)

    def prefix_alias(self, name: Node, value: Node) -> Node:
        return self.aliased(value, name)

    def star(self, path: list[Node] | None, *changes: list[Node] | None) -> Node:
        star = exp.Star(**dict(zip(("except_", "replace", "rename"), changes, strict=True)))
        return at(exp.Column(this=star, table=path[-1]), path[0]) if path else star

    def matching_star(self, star: Node, negated: bool | None, kind: str, pattern: Node) -> Node:
        return self.match(star, negated, kind, pattern, None)

    def operator_star(self, star: Node, operator: Token, pattern: Node) -> Node:
        return self.binary(star, operator, pattern)

    def where(self, condition: Node) -> Node:
        return exp.Where(this=condition)

    def having(self, condition: Node) -> Node:
        return exp.Having(this=condition)

    def qualify(self, condition: Node) -> Node:
        return exp.Qualify(this=condition)

    def group(self, *items: Node) -> Node:
        return exp.Group(expressions=list(items))

    def group_all(self) -> Node:
        return exp.Group(all=True)

    def rollup(self, items: list[Node]) -> Node:
        return exp.Rollup(expressions=items)

    def cube(self, items: list[Node]) -> Node:
        return exp.Cube(expressions=items)

    def grouping_sets(self, *items: Node) -> Node:
        return exp.GroupingSets(expressions=list(items))

    def named_window(self, name: Node, window: Node) -> Node:
        window.set("this", name)
        return window

    def table_name(self, *parts: Node) -> Node:
        if len(parts) > 3:
            raise ParseError("Syntax error: a table name has at most three parts.", parts[0].meta["start"])
        return at(exp.Table(**dict(zip(("this", "db", "catalog"), reversed(parts), strict=False))), parts[0])

    def alias(self, name: Node, columns: list[Node] | None) -> Node:
        return exp.TableAlias(this=name, columns=columns)

    def table(self, table: Node, alias: Node | None) -> Node:
        table.set("alias", alias)
        return table

    def prefix_table_alias(self, name: Node, source: Node) -> Node:
        if source.args.get("alias"):
            raise ParseError("Syntax error: this table has two aliases.", name.meta["start"])
        alias = self.alias(name, None)
        return self.joined_table(source, alias) if source.args.get("joins") else self.table(source, alias)

    def file_table(self, path: Token, alias: Node | None) -> Node:
        return at(exp.Table(this=self.string(path), alias=alias), path)

    def table_function(
        self, name: Node, arguments: list[Node] | None, ordinality: bool | None, alias: Node | None
    ) -> Node:
        function = at(call(name.name.lower(), *arguments or []), name)
        return at(exp.Table(this=function, ordinality=ordinality, alias=alias), name)

    def derived_table(self, query: Node, alias: Node | None) -> Node:
        return exp.Subquery(this=query, alias=alias)

    def joined_table(self, joined: Node, alias: Node | None) -> Node:
        return exp.Subquery(this=joined, alias=alias)

    def _join(self, left: Node, kind: str | None, right: Node, **arguments: object) -> Node:
        words = set((kind or "").split())
        join = exp.Join(
            this=right,
            side=next(iter(words & {"LEFT", "RIGHT", "FULL"}), None),
            kind=next(iter(words & {"SEMI", "ANTI", "CROSS"}), None),
            method=next(iter(words & {"ASOF", "NATURAL"}), None),
            **arguments,
        )
        left.append("joins", join)
        return left

    def join_on(self, left: Node, kind: str | None, right: Node, condition: Node) -> Node:
        return self._join(left, kind, right, on=condition)

    def join_using(self, left: Node, kind: str | None, right: Node, names: list[Node]) -> Node:
        return self._join(left, kind, right, using=names)

    def natural_join(self, left: Node, kind: str | None, right: Node) -> Node:
        return self._join(left, f"NATURAL {kind or ''}", right)

    def cross_join(self, left: Node, right: Node) -> Node:
        return self._join(left, "CROSS", right)

    def pivot_on(self, key: Node, values: list[Node] | Node | None) -> Node:
        """The values are listed, or else come from a query or an ENUM type, or else from the rows."""
        if isinstance(values, list):
            return exp.In(this=key, expressions=values)
        return exp.In(this=key, query=exp.Subquery(this=values) if isinstance(values, exp.Query) else values)

    def pivot_row(self, first: Node, rest: list[Node] | None) -> Node:
        return self.row(first, rest) if rest else first

    def pivot(self, source: Node, aggregates: list[Node], *rest: Node | list[Node] | None) -> Node:
        *fields, group, alias = rest
        grouping = exp.Group(expressions=group) if group else None
        return _with_pivot(source, exp.Pivot(expressions=aggregates, fields=fields, group=grouping, alias=alias))

    def pivot_statement(
        self, source: Node, fields: Nodes | None, aggregates: Nodes | None, group: Nodes | None
    ) -> Node:
        if not (fields or aggregates or group):
            raise ParseError("Syntax error: PIVOT needs ON, USING or GROUP BY.", source.meta.get("start"))
        keys = [field if field.expressions or field.args.get("query") else field.this for field in fields or []]
        grouping = exp.Group(expressions=group) if group else None
        return select_all(exp.Subquery(this=exp.Pivot(this=source, expressions=keys, using=aggregates, group=grouping)))

    def unpivot(
        self, source: Node, include_nulls: bool | None, values: Nodes, names: Nodes, columns: Nodes, alias: Node | None
    ) -> Node:
        if len(names) > 1:
            raise ParseError("Syntax error: UNPIVOT takes one name after FOR.", names[1].meta["start"])
        value = exp.Tuple(expressions=values) if len(values) > 1 else values[0]
        fields = [exp.In(this=names[0], expressions=columns)]
        pivot = exp.Pivot(expressions=[value], fields=fields, unpivot=True, include_nulls=include_nulls, alias=alias)
        return _with_pivot(source, pivot)

    def unpivot_statement(self, source: Node, columns: Nodes, into: tuple[Node, Nodes] | None) -> Node:
        names = exp.UnpivotColumns(this=into[0], expressions=into[1]) if into else None
        return select_all(exp.Subquery(this=exp.Pivot(this=source, expressions=columns, into=names, unpivot=True)))
