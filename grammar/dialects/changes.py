"""Restates what sqlglot's parser gives for the statements that define and change tables, where ours differs."""

from sqlglot import exp

from sqlmr.errors import UnsupportedError


def restated(node: exp.Expr) -> exp.Expr:
    match node:
        case exp.IndexParameters() if not any(node.args.values()) and node.parent:
            node.parent.set(str(node.arg_key), None)
        case exp.ColumnDef():
            kept = [each for each in node.constraints if not isinstance(each.kind, exp.CommentColumnConstraint)]
            node.set("constraints", kept)
        case exp.Column() if _is_default(node):
            return exp.Var(this="DEFAULT")
        case exp.Insert(this=exp.Tuple(expressions=[exp.Var(this="DEFAULT")])) if not node.expression:
            return exp.Insert(default=True)
        case exp.Version() if node.text("kind").upper() == "AS OF" and node.parent:
            node.parent.set("when", exp.HistoricalData(this="AT", kind=node.name.upper(), expression=node.expression))
            node.parent.set("version", None)
        case exp.Update() | exp.Merge() if node.this is not None:
            _check_assigned_columns(node)
    return node


def _is_default(column: exp.Column) -> bool:
    """sqlglot takes the DEFAULT of an UPDATE or a MERGE for a column."""
    if column.table or column.name.upper() != "DEFAULT" or column.this.args.get("quoted"):
        return False
    holder = column.parent
    while isinstance(holder, exp.Tuple | exp.EQ):
        holder = holder.parent
    return isinstance(holder, exp.Update | exp.Insert | exp.OnConflict)


def _check_assigned_columns(statement: exp.Expr) -> None:
    """In `SET a.b = ...`, a must be the table. Else b is a struct's field, which would be bound as a column."""
    for update in statement.find_all(exp.Update):
        for column in (each.this for each in update.expressions if isinstance(each, exp.EQ)):
            if isinstance(column, exp.Column) and column.table.lower() not in (
                "",
                statement.this.alias_or_name.lower(),
            ):
                raise UnsupportedError("An UPDATE of a struct's field is not supported.", column.meta.get("start"))
