"""The syntax of Snowflake."""

from typing import ClassVar

from sqlglot import exp
from sqlglot.parsers.snowflake import SnowflakeParser

from sqlmr.grammar.dialects.as_written import AsWritten
from sqlmr.grammar.dialects.restating import restate

_OVER_THE_PARTITION = ("first_value", "last_value", "nth_value")


class Parser(AsWritten, SnowflakeParser):
    WORD_ARGUMENTS: ClassVar = {
        **{(name, 3): 0 for name in ("dateadd", "timestampadd", "datediff", "timestampdiff")},
        ("date_trunc", 2): 0,
        ("date_part", 2): 0,
        ("last_day", 2): 1,
    }

    @classmethod
    def finished(cls, tree: exp.Expr) -> exp.Expr:
        return restate(tree, _restated)


def _restated(node: exp.Expr) -> exp.Expr:
    """The default frame of `last_value` and its like is the whole partition."""
    for flag in ("full_match", "null_on_text_overflow"):  # the table sees to these
        node.args.pop(flag, None)
    if isinstance(node, exp.Window) and node.this and not node.args.get("spec"):
        function = node.this.find(exp.Anonymous)
        if function and function.name.lower() in _OVER_THE_PARTITION:
            ends = {"start": "UNBOUNDED", "start_side": "PRECEDING", "end": "UNBOUNDED", "end_side": "FOLLOWING"}
            node.set("spec", exp.WindowSpec(kind="ROWS", **ends))
    return node
