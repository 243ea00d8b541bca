"""Builds sqlglot nodes for the grammar's statement rules."""

from lark import Token, v_args
from sqlglot import exp

from sqlmr.errors import ParseError
from sqlmr.grammar.changes import Flag
from sqlmr.grammar.expressions import Node, at
from sqlmr.grammar.queries import select_all
from sqlmr.grammar.tables import TableBuilder

Names = list[Node] | None


def _create(
    kind: str, replace: Flag, exists: Flag, table: Node, columns: Names, query: Node | None, **details: object
) -> Node:
    schema = exp.Schema(this=table, expressions=columns)
    return exp.Create(kind=kind, this=schema, expression=query, replace=replace, exists=exists, **details)


@v_args(inline=True)
class StatementBuilder(TableBuilder):
    def start(self, *statements: Node | None) -> list[Node]:
        return [statement for statement in statements if statement is not None]

    def create_table(
        self,
        replace: Flag,
        temp: Flag,
        exists: Flag,
        table: Node,
        columns: Names,
        partitions: Names,
        order: Names,
        options: Node | None,
    ) -> Node:
        layout = {"partitioned_by": partitions, "order": order}
        return _create("TABLE", replace, exists, table, columns, None, temporary=temp, properties=options, **layout)

    def options(self, *assignments: tuple[Node, Node]) -> Node:
        return exp.Properties(expressions=[self.named_argument(name, value) for name, value in assignments])

    def create_table_as(
        self,
        replace: Flag,
        temp: Flag,
        exists: Flag,
        table: Node,
        columns: Names,
        partitions: Names,
        order: Names,
        query: Node,
        no_data: Flag,
    ) -> Node:
        if no_data:
            query = self.modified(select_all(exp.Subquery(this=query)), [exp.Limit(expression=exp.Literal.number(0))])
        return _create(
            "TABLE", replace, exists, table, columns, query, temporary=temp, partitioned_by=partitions, order=order
        )

    def create_view(self, replace: Flag, temp: Flag, exists: Flag, table: Node, names: Names, query: Node) -> Node:
        return _create("VIEW", replace, exists, table, names, query, temporary=temp)

    def create_materialized_view(self, replace: Flag, exists: Flag, table: Node, names: Names, query: Node) -> Node:
        return _create("MATERIALIZED VIEW", replace, exists, table, names, query)

    def create_index(
        self, replace: Flag, unique: Flag, exists: Flag, name: Node, table: Node, keys: Names, included: Names
    ) -> Node:
        return _create("INDEX", replace, exists, table, keys, None, index=name, included=included, unique=unique)

    def schema_name(self, first: Node, second: Node | None) -> Node:
        return at(exp.Table(catalog=first, db=second) if second else exp.Table(db=first), first)

    def create_schema(self, replace: Flag, exists: Flag, schema: Node) -> Node:
        return exp.Create(kind="SCHEMA", this=schema, replace=replace, exists=exists)

    def drop_schema(self, exists: Flag, schema: Node, cascade: Flag) -> Node:
        return self.drop("SCHEMA", exists, schema, cascade)

    def use(self, schema: Node) -> Node:
        return exp.Use(this=schema)

    def show_tables_from(self, schema: Node) -> Node:
        return self.show("TABLES", schema)

    def describe_history(self, table: Node) -> Node:
        return self.show("HISTORY", table)

    def create_type(self, replace: Flag, temp: Flag, exists: Flag, name: Node, definition: Node) -> Node:
        """The definition is a type, or the query that gives an ENUM's values."""
        return _create("TYPE", replace, exists, name, None, definition, temporary=temp)

    def create_enum_from(self, replace: Flag, temp: Flag, exists: Flag, name: Node, kind: Node, query: Node) -> Node:
        if kind.name.upper() != "ENUM":
            raise ParseError("Syntax error: only an ENUM can be made from a query.", kind.meta["start"])
        return self.create_type(replace, temp, exists, name, query)

    def create_macro(self, replace: Flag, temp: Flag, exists: Flag, name: Node, *overloads: Node) -> Node:
        if len({overload.args["is_table"] for overload in overloads}) > 1:
            raise ParseError("Syntax error: a macro's overloads must all give tables, or none.", name.meta["start"])
        kind = "TABLE MACRO" if overloads[0].args["is_table"] else "MACRO"
        return _create(kind, replace, exists, name, None, exp.MacroOverloads(expressions=[*overloads]), temporary=temp)

    def scalar_overload(self, parameters: list[Node], body: Node) -> Node:
        return exp.MacroOverload(this=body, expressions=parameters, is_table=False)

    def table_overload(self, parameters: list[Node], query: Node) -> Node:
        return exp.MacroOverload(this=query, expressions=parameters, is_table=True)

    def macro_parameter(self, name: Node, kind: Node | None, default: Node | None) -> Node:
        return exp.ColumnDef(this=name, kind=kind, default=default)

    def macro_kind(self, *words: Token) -> str:
        return "TABLE MACRO" if len(words) > 1 else "MACRO"

    def refresh(self, table: Node, in_full: Flag) -> Node:
        return exp.Refresh(this=table, kind="FULL" if in_full else "")

    def cache(self, table: Node, keys: Names, query: Node | None) -> Node:
        return exp.Cache(this=table, options=keys, expression=query)

    def uncache(self, exists: Flag, table: Node) -> Node:
        return exp.Uncache(this=table, exists=exists)

    def copied_table(self, table: Node, names: Names) -> Node:
        query = select_all(table)
        if names:
            query.set("expressions", [exp.Column(this=name) for name in names])
        return query

    def copy_to(self, query: Node, path: Node, options: Names) -> Node:
        return exp.Copy(this=query, files=[path], params=options)

    def copy_from(self, table: Node, names: Names, path: Node, options: Names) -> Node:
        return exp.Copy(this=exp.Schema(this=table, expressions=names), files=[path], params=options, kind=True)

    def drop(self, kind: str, exists: Flag, table: Node, cascade: Flag) -> Node:
        return exp.Drop(tables=[table], kind=kind, exists=exists, cascade=cascade)

    def set(self, name: Node, value: Node | None) -> Node:
        return exp.SetItem(this=name, expressions=[value] if value else [])

    def set_time_zone(self, zone: Node | None = None) -> Node:
        is_local = isinstance(zone, exp.Column) and zone.name.upper() == "LOCAL"
        return self.set(exp.to_identifier("TimeZone"), None if is_local else zone)

    def reset(self, name: Node) -> Node:
        return self.set(name, None)

    def set_variable(self, name: Node, value: Node | None = None) -> Node:
        return exp.SetItem(this=name, expressions=[value] if value else [], kind="VARIABLE")

    def analyze(self, table: Node | None, options: Node | None) -> Node:
        return exp.Analyze(this=table, properties=options)

    def explain(self, *parts: str | Node) -> Node:
        return exp.Describe(this=parts[-1], kind="EXPLAIN", style=" ".join(map(str, parts[:-1])))
