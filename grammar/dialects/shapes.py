"""The nodes of sqlglot's tree that the compiler handles, each with the arguments that it obeys.

sqlglot parses far more than that. Whatever is not listed here is refused by name, so that no clause is ignored.
"""

import re

from sqlglot import exp

from sqlmr.errors import UnsupportedError
from sqlmr.grammar import nodes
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
    exp.Table: f"this db catalog ordinality when partition {_FROM_ITEM}",
    exp.TableAlias: "this columns",
    exp.TableSample: "method percent size seed",
    exp.Unnest: "expressions alias offset offset_base joins",
    exp.Values: f"expressions {_FROM_ITEM} {_MODIFIERS}",
    exp.With: "expressions recursive",
}
_STATEMENTS: dict[type[exp.Expr], str] = {
    **dict.fromkeys(
        [exp.AddConstraint, exp.MacroOverloads, exp.Partition, exp.PrimaryKey, exp.Properties], "expressions"
    ),
    **dict.fromkeys([exp.Returning, exp.TruncateTable, exp.Whens], "expressions"),
    **dict.fromkeys([exp.CheckColumnConstraint, exp.CollateColumnConstraint, exp.DefaultColumnConstraint], "this"),
    **dict.fromkeys([exp.AlterRename, exp.PartitionedByProperty, exp.UniqueColumnConstraint, nodes.Relist], "this"),
    **dict.fromkeys([exp.PrimaryKeyColumnConstraint, exp.TemporaryProperty], ""),
    **dict.fromkeys([exp.Constraint, exp.Schema], "this expressions"),
    exp.Alter: "this kind exists actions",
    exp.AlterColumn: "this dtype using default drop allow_null",
    exp.ColumnConstraint: "this kind",
    exp.ColumnDef: "this kind constraints exists default",
    exp.Create: "this kind expression replace exists properties",
    exp.Delete: "this using where returning with_",
    exp.Drop: "tables kind exists",
    exp.HistoricalData: "this kind expression",
    exp.Insert: "this expression by_name default overwrite partition conflict alternative returning with_",
    exp.LoadData: "this inpath local overwrite partition",
    exp.MacroOverload: "this expressions is_table",
    exp.Merge: "this using on whens returning with_",
    exp.NotNullColumnConstraint: "allow_null",
    exp.OnConflict: "action conflict_keys constraint expressions where",
    exp.RenameColumn: "this to",
    exp.Update: "this expressions from_ where returning with_",
    exp.When: "matched source condition then",
    exp.WithDataProperty: "no",
    nodes.Files: "this format options columns partitions query",
    nodes.SetVariable: "this expression",
}
SHAPES = {kind: frozenset(names.split()) for kind, names in (_EXPRESSIONS | _QUERIES | _STATEMENTS).items()}

_WORDS = {"JOIN": ("", "INNER", "OUTER", "CROSS", "SEMI", "ANTI")}


def check_shapes(tree: exp.Expr, dialect: str) -> None:
    for node in tree.walk():
        if (problem := _problem(node)) is not None:
            raise UnsupportedError(f"{problem} is not supported in the {dialect} dialect.", _place(node))


def _problem(node: exp.Expr) -> str | None:
    if type(node) not in SHAPES:
        return "A foreign key" if isinstance(node, exp.Reference | exp.ForeignKey) else _spoken(type(node).__name__)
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
        case exp.Create() if node.kind not in ("TABLE", "VIEW", "MACRO", "TABLE MACRO"):
            return f"CREATE {node.kind}"
        case exp.Insert() if node.text("alternative").upper() not in ("", "REPLACE", "IGNORE"):
            return f"INSERT OR {node.text('alternative').upper()}"
        case exp.Table() if node.args.get("partition") and not _is_inserted_into(node):
            return "PARTITION after a table"
        case exp.PrimaryKey() | exp.Schema() if any(
            isinstance(key, exp.Ordered | exp.Anonymous) for key in node.expressions
        ):
            return "An expression or an order among a list of columns"
    return None


def _is_inserted_into(table: exp.Expr) -> bool:
    target = table.parent if isinstance(table.parent, exp.Schema) else table
    return isinstance(target.parent, exp.Insert)


def _spoken(name: str) -> str:
    """MatchRecognize and match_recognize are both MATCH RECOGNIZE."""
    return re.sub("(?<=[a-z])(?=[A-Z])|_", " ", name.removesuffix("Property")).strip().upper()


def _place(node: exp.Expr | None) -> int | None:
    while node is not None and node.meta.get("start") is None:
        node = node.parent
    return node.meta["start"] if node else None
