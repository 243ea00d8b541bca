"""The syntax of BigQuery."""

from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.parser import Parser as PlainParser
from sqlglot.parsers.bigquery import BigQueryParser
from sqlglot.tokenizer_core import TokenType

from sqlmr.grammar.dialects.as_written import AsWritten
from sqlmr.grammar.dialects.restating import named_call, prefer_aliases_in_order, restate

_BINDING: dict[type[exp.Expr], int] = {
    exp.BitwiseOr: 0,
    exp.BitwiseXor: 1,
    exp.BitwiseAnd: 2,
    exp.BitwiseLeftShift: 3,
    exp.BitwiseRightShift: 3,
}
_KINDS = ("date", "datetime", "timestamp")


class Parser(AsWritten, BigQueryParser):
    WORD_ARGUMENTS: ClassVar = {
        **{(f"{kind}_diff", 3): 2 for kind in _KINDS},
        **{(f"{kind}_trunc", 2): 1 for kind in _KINDS},
        ("timestamp_trunc", 3): 1,
        ("last_day", 2): 1,
    }

    @classmethod
    def finished(cls, tree: exp.Expr) -> exp.Expr:
        return restate(tree, _restated)

    def _parse_table_parts(self, *args: Any, **options: Any) -> Any:
        """sqlglot splits a quoted name at its dots, and would split a path too."""
        if self._curr and self._curr.token_type == TokenType.STRING:
            return PlainParser._parse_table_parts(self, *args, **options)
        return super()._parse_table_parts(*args, **options)


def _restated(node: exp.Expr) -> exp.Expr:
    match node:
        case exp.Binary() if _BINDING.get(type(node.this), len(_BINDING)) < _BINDING.get(type(node), 0):
            left: exp.Expr = node.this  # sqlglot gives all these operators one precedence
            return type(left)(
                this=left.this, expression=_restated(type(node)(this=left.expression, expression=node.expression))
            )
        case exp.Unnest() if isinstance(node.parent, exp.From | exp.Join) and not (
            node.args.get("alias") or node.args.get("offset")
        ):
            return exp.Table(this=named_call("unnest unnamed", *node.expressions), joins=node.args.get("joins"))
        case exp.Select():
            prefer_aliases_in_order(node)
            _group_by_aliases(node)
        case exp.Anonymous(expressions=[exp.Column() as day]) if node.name.lower() == "week":
            return exp.Literal.string(f"week({day.name})")
    return node


def _group_by_aliases(select: exp.Select) -> None:
    """A name in GROUP BY means a select item's alias, even if a column has that name."""
    aliases = {item.alias.lower() for item in select.expressions if isinstance(item, exp.Alias)}
    for column in list(select.args["group"].find_all(exp.Column)) if select.args.get("group") else []:
        is_key = isinstance(column.parent, exp.Group | exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple)
        if is_key and not column.table and column.name.lower() in aliases:
            column.set("table", exp.to_identifier("alias"))
