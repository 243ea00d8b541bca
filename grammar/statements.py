"""Builds sqlglot nodes for the grammar's statement rules."""

from lark import Token, v_args
from sqlglot import exp

from sqlmr.errors import ParseError
from sqlmr.grammar import nodes
from sqlmr.grammar.changes import Flag
from sqlmr.grammar.expressions import Node, at
from sqlmr.grammar.queries import select_all
from sqlmr.grammar.tables import TableBuilder

Names = list[Node] | None


def _create(
    kind: str, replace: Flag, exists: Flag, table: Node, columns: Names, query: Node | None, *properties: Node | None
) -> Node:
    schema, given = exp.Schema(this=table, expressions=columns), [each for each in properties if each is not None]
    listed = exp.Properties(expressions=given) if given else None
    return exp.Create(kind=kind, this=schema, expression=query, replace=replace, exists=exists, properties=listed)


def _temporary(temp: Flag) -> Node | None:
    return exp.TemporaryProperty() if temp else None


def _layout(partitions: Names, order: Names) -> list[Node | None]:
    return [
        exp.PartitionedByProperty(this=exp.Schema(expressions=partitions)) if partitions else None,
        exp.SortKeyProperty(this=order) if order else None,
    ]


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
        properties = _temporary(temp), *_layout(partitions, order), *(options.expressions if options else ())
        return _create("TABLE", replace, exists, table, columns, None, *properties)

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
        properties = _temporary(temp), *_layout(partitions, order), exp.WithDataProperty(no=True) if no_data else None
        return _create("TABLE", replace, exists, table, columns, query, *properties)

    def create_view(self, replace: Flag, temp: Flag, exists: Flag, table: Node, names: Names, query: Node) -> Node:
        return _create("VIEW", replace, exists, table, names, query, _temporary(temp))

    def create_materialized_view(self, replace: Flag, exists: Flag, table: Node, names: Names, query: Node) -> Node:
        return _create("MATERIALIZED VIEW", replace, exists, table, names, query)

    def create_index(
        self, replace: Flag, unique: Flag, exists: Flag, name: Node, table: Node, keys: Names, included: Names
    ) -> Node:
        flags = {"replace": replace, "exists": exists, "unique": unique}
        keyed = exp.Schema(this=table, expressions=keys)
        return nodes.CreateIndex(kind="INDEX", this=keyed, index=name, included=included, **flags)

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
        return _create("TYPE", replace, exists, name, None, definition, _temporary(temp))

    def create_enum_from(self, replace: Flag, temp: Flag, exists: Flag, name: Node, kind: Node, query: Node) -> Node:
        if kind.name.upper() != "ENUM":
            raise ParseError("Syntax error: only an ENUM can be made from a query.", kind.meta["start"])
        return self.create_type(replace, temp, exists, name, query)

    def create_macro(self, replace: Flag, temp: Flag, exists: Flag, name: Node, *overloads: Node) -> Node:
        if len({overload.args["is_table"] for overload in overloads}) > 1:
            raise ParseError("Syntax error: a macro's overloads must all give tables, or none.", name.meta["start"])
        kind = "TABLE MACRO" if overloads[0].args["is_table"] else "MACRO"
        return _create(
            kind, replace, exists, name, None, exp.MacroOverloads(expressions=[*overloads]), _temporary(temp)
        )

    def scalar_overload(self, parameters: list[Node], body: Node) -> Node:
        return exp.MacroOverload(this=body, expressions=parameters, is_table=False)

    def table_overload(self, parameters: list[Node], query: Node) -> Node:
        return exp.MacroOverload(this=query, expressions=parameters, is_table=True)

    def macro_parameter(self, name: Node, kind: Node | None, default: Node | None) -> Node:
        return exp.ColumnDef(this=name, kind=kind, default=default)

    def macro_kind(self, *words: Token) -> str:
        return "TABLE MACRO" if len(words) > 1 else "MACRO"

    def refresh(self, table: Node, in_full: Flag) -> Node:
        return nodes.Refresh(this=table, full=in_full)

    def cache(self, table: Node, keys: Names, query: Node | None) -> Node:
        return nodes.Cache(this=table, keys=keys, expression=query)

    def uncache(self, exists: Flag, table: Node) -> Node:
        return exp.Uncache(this=table, exists=exists)

    def copied_table(self, table: Node, names: Names) -> Node:
        query = select_all(table)
        if names:
            query.set("expressions", [exp.Column(this=name) for name in names])
        return query

    def copy_to(self, query: Node, path: Node, options: Names) -> Node:
        return nodes.CopyTo(this=query, path=path, options=options)

    def copy_from(self, table: Node, names: Names, path: Node, options: Names) -> Node:
        return nodes.CopyFrom(this=exp.Schema(this=table, expressions=names), path=path, options=options)

    def drop(self, kind: str, exists: Flag, table: Node, cascade: Flag) -> Node:
        return exp.Drop(tables=[table], kind=kind, exists=exists, cascade=cascade)

    def set(self, name: Node, value: Node | None) -> Node:
        return nodes.Set(this=name, expression=value)

    def set_time_zone(self, zone: Node | None = None) -> Node:
        is_local = isinstance(zone, exp.Column) and zone.name.upper() == "LOCAL"
        return self.set(exp.to_identifier("TimeZone"), None if is_local else zone)

    def reset(self, name: Node) -> Node:
        return self.set(name, None)

    def set_variable(self, name: Node, value: Node | None = None) -> Node:
        return nodes.SetVariable(this=name, expression=value)

    def analyze(self, table: Node | None, options: Node | None) -> Node:
        return nodes.Analyze(this=table, properties=options)

    def explain(self, *parts: str | Node) -> Node:
        return nodes.Explain(this=parts[-1], style=" ".join(map(str, parts[:-1])))
