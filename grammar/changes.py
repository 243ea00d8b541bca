"""Builds sqlglot nodes for the statements that change a table's rows, and for transactions."""

from typing import Any

from lark import Token, v_args
from sqlglot import exp

from sqlmr.errors import ParseError
from sqlmr.grammar.expressions import Node, at
from sqlmr.grammar.nodes import MergeError, Optimize, Restore, Vacuum
from sqlmr.grammar.queries import QueryBuilder

Flag = bool | None
Nodes = list[Node] | None


@v_args(inline=True)
class ChangeBuilder(QueryBuilder):
    def insert_into(self, alternative: str | None, table: Node, alias: Node | None, partition: Node | None) -> Node:
        table.set("partition", partition)
        return exp.Insert(this=self.table(table, alias and self.alias(alias, None)), alternative=alternative)

    def insert_overwrite(self, table: Node, partition: Node | None) -> Node:
        table.set("partition", partition)
        return exp.Insert(this=table, overwrite=True)

    def partition(self, *items: Node) -> Node:
        return exp.Partition(expressions=list(items))

    def partition_item(self, name: Node, value: Node | None) -> Node:
        return self.column_assignment(name, value) if value else exp.Column(this=name)

    def insert(self, insert: Node, by_name: Flag, query: Node | None, conflict: Node | None) -> Node:
        insert.set("this", exp.Schema(this=insert.this))
        for name, value in {"by_name": by_name, "expression": query, "conflict": conflict}.items():
            insert.set(name, value)
        return insert

    def insert_columns(self, insert: Node, names: list[Node], query: Node, conflict: Node | None) -> Node:
        self.insert(insert, None, query, conflict).this.set("expressions", names)
        return insert

    def insert_defaults(self, insert: Node, conflict: Node | None) -> Node:
        insert.set("default", True)
        return self.insert(insert, None, None, conflict)

    def conflict_columns(self, names: list[Node]) -> dict[str, Any]:
        return {"conflict_keys": [exp.Ordered(this=exp.Column(this=name)) for name in names]}

    def conflict_constraint(self, name: Node) -> dict[str, Any]:
        return {"constraint": name}

    def on_conflict_nothing(self, target: dict[str, Any] | None) -> Node:
        return exp.OnConflict(action=exp.Var(this="DO NOTHING"), **target or {})

    def on_conflict_update(self, target: dict[str, Any] | None, assignments: list[Node], where: Node | None) -> Node:
        return exp.OnConflict(action=exp.Var(this="DO UPDATE"), expressions=assignments, where=where, **target or {})

    def update(
        self, table: Node, alias: Node | None, assignments: list[Node], sources: Nodes, where: Node | None
    ) -> Node:
        from_ = exp.From(this=_as_one_item(sources)) if sources else None
        return exp.Update(this=self.table(table, alias), expressions=assignments, from_=from_, where=where)

    def column_assignment(self, name: Node, value: Node) -> Node:
        return exp.EQ(this=exp.Column(this=name), expression=value)

    def row_assignment(self, names: list[Node], *values: Node) -> Node:
        if len(names) != len(values):
            message = f"Syntax error: {len(names)} columns are given {len(values)} values."
            raise ParseError(message, names[0].meta["start"])
        columns = [exp.Column(this=name) for name in names]
        return exp.EQ(this=exp.Tuple(expressions=columns), expression=exp.Tuple(expressions=list(values)))

    def delete(self, table: Node, alias: Node | None, sources: Nodes, where: Node | None) -> Node:
        return exp.Delete(this=self.table(table, alias), using=sources and [_as_one_item(sources)], where=where)

    def truncate(self, table: Node) -> Node:
        return exp.TruncateTable(expressions=[table])

    def merge(self, table: Node, alias: Node | None, source: Node, condition: Node | list[Node], *whens: Node) -> Node:
        join = {"using_cond" if isinstance(condition, list) else "on": condition}
        return exp.Merge(this=self.table(table, alias), using=source, whens=exp.Whens(expressions=list(whens)), **join)

    def merge_when(self, match: str, condition: Node | None, action: Node) -> Node:
        return exp.When(matched=match == "MATCHED", source=match.endswith("SOURCE"), condition=condition, then=action)

    def merge_update(self, assignments: list[Node]) -> Node:
        return exp.Update(expressions=assignments)

    def merge_update_all(self, by_name: Flag = None) -> Node:
        return exp.Update(by_name=by_name)

    def merge_insert(self, names: Nodes, values: list[Node]) -> Node:
        columns = names and exp.Tuple(expressions=[exp.Column(this=name) for name in names])
        return exp.Insert(this=columns, expression=exp.Tuple(expressions=values))

    def merge_insert_all(self, by_name: Flag = None) -> Node:
        return exp.Insert(by_name=by_name)

    def merge_insert_defaults(self) -> Node:
        return exp.Insert(default=True)

    def merge_word(self, *words: Token) -> Node:
        return at(exp.Var(this=self.words(*words)), words[0])

    def merge_error(self, message: Node | None) -> Node:
        return MergeError(this=message)

    def returning(self, change: Node, *items: Node) -> Node:
        change.set("returning", exp.Returning(expressions=list(items)))
        return change

    def change_with_ctes(self, ctes: Node, change: Node) -> Node:
        change.set("with_", ctes)
        return change

    def optimize(self, table: Node) -> Node:
        return Optimize(this=table)

    def vacuum(self, table: Node | None, amount: Token | None, unit: Token | None) -> Node:
        return Vacuum(this=table, expression=amount and self.number(amount), unit=unit and exp.Var(this=str(unit)))

    def restore(self, table: Node, unit: Node, value: Node) -> Node:
        return Restore(this=table, when=self.at_version(unit, value))

    def at_version(self, unit: Node, value: Node) -> Node:
        return at(exp.HistoricalData(this="AT", kind=unit.name.upper(), expression=value), unit)

    def earlier_table(self, table: Node, alias: Node | None, when: Node) -> Node:
        table.set("when", when)
        return self.table(table, alias)

    def earlier_table_then_alias(self, table: Node, when: Node, alias: Node) -> Node:
        return self.earlier_table(table, alias, when)

    def begin(self, mode: str | None = None) -> Node:
        return exp.Transaction(modes=[mode] if mode else [])

    def commit(self) -> Node:
        return exp.Commit()

    def rollback(self) -> Node:
        return exp.Rollback()


def _as_one_item(sources: list[Node]) -> Node:
    """As in sqlglot's tree, the first item has those after the commas as its joins."""
    first, *others = sources
    for other in others:
        first.append("joins", exp.Join(this=other))
    return first
