"""The nodes of sqlglot's tree that the compiler handles, each with the arguments that it obeys.

sqlglot parses far more than that. Whatever is not listed here is refused by name, so that no clause is ignored.
"""

import re

from sqlglot import exp

from sqlmr.errors import UnsupportedError
from sqlmr.grammar.operators import OPERATOR_NAMES, OPERATORS

_BINARY = "this expression"
_MODIFIERS = "with_ order limit offset"
_DISTRIBUTION = "distribute sort cluster"
_FROM_ITEM = "alias joins pivots sample"

_EXPRESSIONS: dict[type[exp.Expr], str] = {
    **dict.fromkeys([*OPERATORS.values(), *OPERATOR_NAMES], _BINARY),
    **dict.fromkeys([exp.And, exp.Or, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Escape, exp.Collate, exp.Dot], _BINARY),
    **dict.fromkeys([exp.Not, exp.Neg, exp.Pos, exp.BitwiseNot, exp.Paren, exp.Boolean, exp.Var], "this"),
    **dict.fromkeys([exp.Any, exp.All, exp.Exists, exp.IgnoreNulls, exp.RespectNulls, exp.Placeholder], "this"),
    **dict.fromkeys([exp.Abs, exp.Sqrt, exp.Cbrt], "this"),
    **dict.fromkeys([exp.Filter, exp.WithinGroup, exp.Kwarg, exp.PropertyEQ, exp.Extract, exp.Slice], _BINARY),
    **dict.fromkeys([exp.Like, exp.ILike, exp.Is], f"{_BINARY} negate"),
    **dict.fromkeys([exp.Tuple, exp.Struct], "expressions"),
    **dict.fromkeys([exp.Anonymous, exp.Lambda, exp.Aliases], "this expressions"),
    **dict.fromkeys([exp.Alias, exp.PivotAlias], "this alias"),
    # `typed` and `safe` say what the operator does in the dialect, as its table does.
    **dict.fromkeys([exp.Div, exp.Mod, exp.IntDiv, exp.DPipe], f"{_BINARY} typed safe"),
    exp.Array: "expressions value_constructor struct_name_inheritance",
    exp.AtTimeZone: "this zone",
    exp.Between: "this low high symmetric",
    exp.Bracket: "this expressions offset safe source_offset",
    exp.Case: "this ifs default",
    exp.Cast: "this to",
    exp.Column: "this table db catalog",
    exp.DataType: "this expressions nested kind",
    exp.DataTypeParam: "this",
    exp.Distinct: "expressions on",
    exp.HexString: "this",
    exp.Identifier: "this quoted",
    exp.If: "this true",
    exp.In: "this expressions query unnest",
    exp.Interval: "this unit",
    exp.IntervalSpan: _BINARY,
    exp.Literal: "this is_string",
    exp.Null: "",
    exp.Overlay: "this expression from_ for_",
    exp.Star: "except_ replace rename",
    exp.StrPosition: "this substr",
    exp.Substring: "this start length",
    exp.Trim: "this expression position",
    exp.TryCast: "this to safe requires_string",
    exp.Window: "this partition_by order spec alias over",
    exp.WindowSpec: "kind start start_side end end_side exclude",
}
_QUERIES: dict[type[exp.Expr], str] = {
    **dict.fromkeys([exp.From, exp.Where, exp.Having, exp.Qualify], "this"),
    **dict.fromkeys([exp.Rollup, exp.Cube, exp.GroupingSets, exp.Distribute, exp.Sort, exp.Cluster], "expressions"),
    **dict.fromkeys([exp.Union, exp.Except, exp.Intersect], f"{_BINARY} distinct by_name {_MODIFIERS} {_DISTRIBUTION}"),
    exp.CTE: "this alias materialized",
    exp.Fetch: "direction count limit_options",
    exp.Group: "expressions all rollup cube grouping_sets",
    exp.Join: "this on using side kind method pivots",
    exp.Lateral: "this view outer alias ordinality",
    exp.Limit: "expression limit_options",
    exp.LimitOptions: "percent rows with_ties",
    exp.Offset: "expression",
    exp.Order: "this expressions",
    exp.Ordered: "this desc nulls_first",
    exp.Pivot: "expressions fields unpivot include_nulls alias columns "
    "identify_pivot_strings prefixed_pivot_columns pivot_column_naming value_columns_first",
    exp.Select: "expressions distinct from_ joins laterals where group having qualify windows "
    f"{_MODIFIERS} {_DISTRIBUTION}",
    exp.Subquery: f"this {_FROM_ITEM} {_MODIFIERS}",
    exp.Table: f"this db catalog ordinality {_FROM_ITEM}",
    exp.TableAlias: "this columns",
    exp.TableSample: "method percent size seed",
    exp.Unnest: "expressions alias offset offset_base joins",
    exp.Values: f"expressions {_FROM_ITEM} {_MODIFIERS}",
    exp.With: "expressions recursive",
}
_STATEMENTS: dict[type[exp.Expr], str] = {
    exp.ColumnDef: "this kind",
    exp.Create: "this kind expression replace exists temporary",
    exp.Insert: "this expression by_name default with_",
    exp.Schema: "this expressions",
}
SHAPES = {kind: frozenset(names.split()) for kind, names in (_EXPRESSIONS | _QUERIES | _STATEMENTS).items()}

_WORDS = {"JOIN": ("", "INNER", "OUTER", "CROSS", "SEMI", "ANTI")}


def check_shapes(tree: exp.Expr, dialect: str) -> None:
    for node in tree.walk():
        if (problem := _problem(node)) is not None:
            raise UnsupportedError(f"{problem} is not supported in the {dialect} dialect.", _place(node))


def _problem(node: exp.Expr) -> str | None:
    if type(node) not in SHAPES:
        return _spoken(type(node).__name__)
    for name, value in node.args.items():
        if value and name not in SHAPES[type(node)]:
            return f"{_spoken(name)} in {_spoken(type(node).__name__)}"
    match node:
        case exp.Join() if node.kind not in _WORDS["JOIN"] or node.method not in ("", "NATURAL"):
            return f"{node.method} {node.kind} JOIN".strip()
        case exp.Join() if node.kind in ("SEMI", "ANTI") and node.side not in ("", "LEFT"):
            return f"{node.side} {node.kind} JOIN"
        case exp.Window() if node.args.get("over") not in (None, "OVER"):
            return str(node.args["over"])
        case exp.Group() if node.args.get("all") is False:
            return "GROUP BY DISTINCT"
        case exp.Create() if node.kind not in ("TABLE", "VIEW"):
            return f"CREATE {node.kind}"
    return None


def _spoken(name: str) -> str:
    """MatchRecognize and match_recognize are both MATCH RECOGNIZE."""
    return re.sub("(?<=[a-z])(?=[A-Z])|_", " ", name).strip().upper()


def _place(node: exp.Expr | None) -> int | None:
    while node is not None and node.meta.get("start") is None:
        node = node.parent
    return node.meta["start"] if node else None
