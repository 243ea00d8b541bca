"""Builds sqlglot nodes for columns' definitions, constraints and ALTER TABLE."""

from contextvars import ContextVar

from lark import Token, v_args
from sqlglot import exp

from sqlmr.errors import ParseError
from sqlmr.grammar.changes import ChangeBuilder, Flag
from sqlmr.grammar.expressions import Node, at

# The tokens that the parser has taken so far. When a rule is reduced, they end with its last one.
CONSUMED: ContextVar[list[Token]] = ContextVar("consumed tokens")


def _with_source(clause: Node, before: Token, *, is_enclosed: bool = False) -> Node:
    """Gives a clause that a table will keep the text of its expression, which follows the token `before`."""
    consumed = CONSUMED.get()
    first = next(index for index in reversed(range(len(consumed))) if consumed[index].start_pos == before.start_pos) + 1
    tokens, text, end = consumed[first + 1 : -1] if is_enclosed else consumed[first:], "", None
    for token in tokens:
        text += str(token) if end in (None, token.start_pos) else f" {token}"
        end = token.end_pos
    clause.meta["source"] = text
    return at(clause, before)


def _dotted(path: list[Node]) -> Node:
    return exp.Dot.build(path) if len(path) > 1 else path[0]


@v_args(inline=True)
class TableBuilder(ChangeBuilder):
    def column_definition(self, name: Node, kind: Node | None, *constraints: Node) -> Node:
        wrapped = [c if isinstance(c, exp.ColumnConstraint) else exp.ColumnConstraint(kind=c) for c in constraints]
        return at(exp.ColumnDef(this=name, kind=kind, constraints=wrapped), name)

    def named_column_constraint(self, name: Node, kind: Node) -> Node:
        return exp.ColumnConstraint(this=name, kind=kind)

    def not_null(self) -> Node:
        return exp.NotNullColumnConstraint()

    def nullable(self) -> Node:
        return exp.NotNullColumnConstraint(allow_null=True)

    def column_collation(self, names: list[Node]) -> Node:
        return exp.CollateColumnConstraint(this=exp.Var(this=".".join(name.name for name in names)))

    def column_default(self, keyword: Token, value: Node) -> Node:
        return _with_source(exp.DefaultColumnConstraint(this=value), keyword)

    def column_primary_key(self) -> Node:
        return exp.PrimaryKeyColumnConstraint()

    def primary_key(self, names: list[Node]) -> Node:
        return exp.PrimaryKey(expressions=names)

    def unique(self, names: list[Node] | None = None) -> Node:
        return exp.UniqueColumnConstraint(this=names and exp.Schema(expressions=names))

    def check(self, keyword: Token, condition: Node) -> Node:
        return _with_source(exp.CheckColumnConstraint(this=condition), keyword, is_enclosed=True)

    def named_constraint(self, name: Node, kind: Node) -> Node:
        return at(exp.Constraint(this=name, expressions=[kind]), name)

    def alter(self, kind: str, exists: Flag, table: Node, *actions: Node) -> Node:
        return exp.Alter(this=table, kind=kind.removeprefix("MATERIALIZED "), exists=exists, actions=list(actions))

    def add_column(self, exists: Flag, path: list[Node], kind: Node, *constraints: Node) -> Node:
        definition = self.column_definition(path[0], kind, *constraints)
        definition.set("this", _dotted(path))
        definition.set("exists", exists)
        return definition

    def add_columns(self, *definitions: Node) -> Node:
        return exp.Schema(expressions=list(definitions))

    def add_constraint(self, constraint: Node) -> Node:
        return exp.AddConstraint(expressions=[constraint])

    def drop_column(self, exists: Flag, path: list[Node]) -> Node:
        return exp.Drop(kind="COLUMN", exists=exists, tables=[_dotted(path)])

    def drop_constraint(self, exists: Flag, name: Node) -> Node:
        return exp.Drop(kind="CONSTRAINT", exists=exists, tables=[exp.Table(this=name)])

    def rename_column(self, path: list[Node], name: Node) -> Node:
        return exp.RenameColumn(this=_dotted(path), to=exp.Column(this=name))

    def rename_table(self, table: Node) -> Node:
        return exp.AlterRename(this=table)

    def alter_type(self, name: Node, kind: Node | None, using: Node | None) -> Node:
        if kind is None and using is None:
            raise ParseError("Syntax error: TYPE needs a type, or USING and an expression.", name.meta["start"])
        return exp.AlterColumn(this=name, dtype=kind, using=using)

    def set_default(self, name: Node, keyword: Token, value: Node) -> Node:
        return _with_source(exp.AlterColumn(this=name, default=value), keyword)

    def drop_default(self, name: Node) -> Node:
        return exp.AlterColumn(this=name, drop=True)

    def set_not_null(self, name: Node) -> Node:
        return exp.AlterColumn(this=name, allow_null=False)

    def drop_not_null(self, name: Node) -> Node:
        return exp.AlterColumn(this=name, drop=True, allow_null=True)
