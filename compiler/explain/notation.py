"""Spells expressions and operators for people."""

from collections import Counter as Tally
from collections.abc import Collection, Iterable

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.logic import MIRRORED
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Counter,
    Filter,
    GroupLimit,
    Join,
    Limit,
    Project,
    Recursion,
    Reference,
    Relation,
    Scan,
    Sort,
    Subquery,
    Union,
    Unnest,
    Values,
    Window,
    WorkTable,
)
from sqlmr.compiler.algebra.scalars import (
    TRUE,
    AggregateCall,
    ApproximateCall,
    Bound,
    Call,
    Column,
    Effect,
    Frame,
    Lambda,
    Literal,
    Scalar,
    SortKey,
    Term,
    WindowCall,
)
from sqlmr.compiler.explain.definitions import PARTIAL, nodes_of, unnamed_columns
from sqlmr.compiler.functions.user import UserAggregate, UserCall, UserFunction
from sqlmr.compiler.planner.stages import (
    Combine,
    Concat,
    KeyFilter,
    KeySummary,
    Page,
    PlannedJoin,
    Receive,
    Sample,
    SortedAggregate,
    Write,
)

_MOST_ITEMS = 8
_LONGEST = 2000
_LONGEST_SPELT_OUT = 60
_PRECEDENCE = {
    "or": 1,
    "and": 2,
    "not": 3,
    "is_null": 4,
    "in": 4,
    "like": 4,
    "ilike": 4,
    "||": 5,
    "+": 6,
    "-": 6,
}
_PRECEDENCE |= dict.fromkeys(MIRRORED, 4) | dict.fromkeys(("*", "/", "//", "%"), 7)


class Notation:
    """Columns that share a name are told apart by their tables, or else by a number in order of appearance.

    One that the query has not named is spelt as its expression, if that is short. If only some columns are `used`, a
    table's others are left out.
    """

    def __init__(self, plans: Iterable[Relation], used: Collection[Column] | None = None) -> None:
        nodes = list(nodes_of(plans))
        self._spelt: dict[tuple[Term, int], str] = {}
        self._owners: dict[str, list[object]] = {}
        self._unnamed, self._used = unnamed_columns(nodes), used
        columns = {(c.name, c.table) for node in nodes for c in self._shown(node.defines) if c.table}
        self._tables = Tally(name for name, _ in columns)

    def _shown(self, columns: Iterable[Column]) -> list[Column]:
        return [column for column in columns if self._used is None or column in self._used]

    def _column(self, column: Column, within: int) -> str:
        if self._is_spelt_out(column):
            value, node = self._unnamed[column]
            is_plain = isinstance(node, Project) and value.effect < Effect.PINNED
            number = "" if is_plain else self._number(self.term(value), node)
            return self.term(value, 8 if number else within) + number
        name = column.name.removeprefix("\0")  # which keeps a hidden field apart from any of the user's
        name = t.quote(name.replace(PARTIAL, "partial_") if column in self._unnamed else name)
        is_qualified = column.table and self._tables[column.name] > 1
        name = f"{t.quote(column.table)}.{name}" if is_qualified else name
        return name + self._number(name, column)

    def _is_spelt_out(self, column: Column) -> bool:
        return column in self._unnamed and len(self.term(self._unnamed[column].value)) <= _LONGEST_SPELT_OUT

    def _number(self, name: str, owner: object) -> str:
        if owner not in (owners := self._owners.setdefault(name, [])):
            owners.append(owner)
        return f"#{number + 1}" if (number := owners.index(owner)) else ""

    def all(self, terms: Iterable[Term]) -> str:
        return ", ".join(map(self.term, terms))

    def columns(self, columns: Iterable[Column]) -> str:
        return f"[{', '.join(dict.fromkeys(map(self.term, columns)))}]"

    def term(self, term: Term, within: int = 0) -> str:
        """`within` is the precedence of the operator around it."""
        if (term, within) not in self._spelt:
            text = self._spell(term, within)
            self._spelt[term, within] = text if len(text) <= _LONGEST else text[:_LONGEST] + "..."
        return self._spelt[term, within]

    def _spell(self, term: Term, within: int) -> str:
        match term:
            case Column():
                return self._column(term, within)
            case Literal(value, kind):
                return literal(value, kind)
            case UserCall(function=UserFunction(name=name, kind=kind), args=(_, *args)):
                return f"{name}{'.reduce' * (kind == 'aggregate')}({self.all(args)})"
            case UserAggregate(part, args, function=UserFunction(name=name)):
                return f"{name}.{part.removeprefix('user_')}({'DISTINCT ' * bool(term.distinct)}{self.all(args)})"
            case Call("/", (Call("unscaled", (total,)), Call("*", (count, Literal(scale))))) if (
                scale == 10**total.type.scale
            ):
                return self.term(Call("/", (total, count), term.type), within)
            case Call("unscaled", (value,)):
                return self.term(Call("*", (value, Literal(10**value.type.scale, t.HUGEINT)), term.type), within)
            case Call("in_place", (value,)):
                return self.term(value, within)
            case Call():
                own = _PRECEDENCE.get(term.name, 9)
                return f"({self._call(term, own)})" if own <= within else self._call(term, own)
            case SortKey(value, descending, nulls_first):
                return self.term(value) + " DESC" * descending + " NULLS FIRST" * nulls_first
            case Lambda(parameters, body):
                return f"lambda {self.all(parameters)}: {self.term(body)}"
            case AggregateCall(name, args, _, condition, order, distinct):
                inside = "DISTINCT " * bool(distinct) + (self.all(args) or "*" * (name == "count"))
                name = f"approx_{name}" if isinstance(term, ApproximateCall) else name.replace("sum_counts", "sum")
                text = f"{name}({inside}{f' ORDER BY {self.all(order)}' if order else ''})"
                return f"{text} FILTER ({self.term(condition)})" if condition else text
            case WindowCall():
                return self.term(term.aggregate) + " IGNORE NULLS" * term.ignore_nulls + self._frame(term.frame)
            case Subquery(kind, _, _, _, operands):
                return f"({self.all(operands)}) {kind} ANY (subquery)" if operands else f"{kind}(subquery)"
        raise AssertionError(term)

    def _call(self, call: Call, own: int) -> str:
        match call.name, call.args:
            case "not", (Call("is_null", (value,)),):
                return f"{self.term(value, 4)} IS NOT NULL"
            case "not", (value,):
                return f"NOT {self.term(value, own)}"
            case "is_null", (value,):
                return f"{self.term(value, own)} IS NULL"
            case "cast", (value,):
                return f"{self.term(value, 8)}::{call.type}"
            case "try_cast", (value,):
                return f"TRY_CAST({self.term(value)} AS {call.type})"
            case "cast" | "try_cast", (value, zone, *_):
                return f"{call.name.upper()}({self.term(value)} AS {call.type} IN {self.term(zone)})"
            case "case", (*branches, otherwise):
                pairs = zip(branches[::2], branches[1::2], strict=True)
                whens = " ".join(f"WHEN {self.term(test)} THEN {self.term(value)}" for test, value in pairs)
                has_else = otherwise != Literal(None, otherwise.type)
                return f"CASE {whens}{f' ELSE {self.term(otherwise)}' if has_else else ''} END"
            case "any_item", (value, items, Literal(symbol)):
                return f"({self.term(value, 8)} {symbol} ANY ({self.term(items)}))"
            case "random", _:
                return "random()"
            case name, args if name in _PRECEDENCE:
                word = "IS NOT DISTINCT FROM" if name == "same" else name.upper()
                return f" {word} ".join(self.term(arg, own) for arg in args)
        return f"{call.name}({self.all(call.args)})"

    def _frame(self, frame: Frame) -> str:
        def bound(end: Bound) -> str:
            if end.offset and frame.unit == "RANGE":
                return self.term(end.offset)
            distance = self.term(end.offset) if end.offset else "UNBOUNDED"
            return ("CURRENT ROW", f"{distance} FOLLOWING", f"{distance} PRECEDING")[end.side]

        if frame == Frame():
            return ""
        if frame.is_whole:
            return " of all"
        return f" {frame.unit} {bound(frame.start)} to {bound(frame.end)}" + f" EXCLUDE {frame.exclude}" * bool(
            frame.exclude
        )

    def _items(self, items: Iterable[tuple[Column, Scalar]]) -> str:
        def item(column: Column, value: Scalar) -> str:
            is_evident = column == value or self._is_spelt_out(column)
            return self.term(column) if is_evident else f"{self.term(column)} = {self.term(value)}"

        return ", ".join(dict.fromkeys(item(column, value) for column, value in items))

    def operator(self, node: Relation) -> tuple[str, str]:
        """Its kind, and its details."""
        match node:
            case Scan(outputs, table):
                return "scan", f"{table.name} {self.columns(self._shown(outputs))}" + f", {table.access}" * bool(
                    table.access
                )
            case Values(outputs, rows):
                return "values", f"{len(rows)} row{'s' * (len(rows) != 1)} {self.columns(outputs)}"
            case Counter(outputs, count):
                return "range", f"{count} {self.columns(outputs)}"
            case Reference(outputs, target):
                return "read", f"{target.name} {self.columns(self._shown(outputs))}"
            case WorkTable(outputs, token):
                return "last round", f"of {token.name} {self.columns(outputs)}"
            case Receive(outputs, stage, _, _, (_, *_) as keys):
                return "merge runs", f"by {self.all(keys)} from stage {stage} {self.columns(outputs)}"
            case Receive(outputs, stage, _, mode):
                return "receive" if mode in (
                    "partition",
                    "local",
                ) else mode, f"from stage {stage} {self.columns(outputs)}"
            case Filter(_, condition):
                return "filter", self.term(condition)
            case Project(source) if node.computed and source.column_set <= node.column_set:
                return "project", f"*, {self._items(node.computed.items())}"
            case Project(_, items):
                return "project", self._items(items)
            case Join():
                return self._join(node)
            case Aggregate(_, keys, calls):
                kind = "combine" if isinstance(node, Combine) else "aggregate" if calls else "distinct"
                kind = f"sorted {kind}" if isinstance(node, SortedAggregate) else kind
                return kind, " ".join(filter(None, [self._items(calls), f"by {self.all(keys)}" * bool(keys)]))
            case Window(_, calls):
                over = (
                    f"by {self.all(node.partition)}" * bool(node.partition),
                    f"ordered by {self.all(node.order)}" * bool(node.order),
                )
                return "window", " ".join(filter(None, [self._items(calls), *over]))
            case GroupLimit(_, keys, order, count):
                groups = f" by {self.all(keys)}" if keys else ""
                return "group limit", f"{count}{groups} ordered by {self.all(order)}"
            case Write(_, written, destination):
                return "write", f"{destination.description} [{self.all(written)}]"
            case Unnest(_, items):
                return "unnest", self._items(items)
            case Sort(_, keys):
                return "sort", self.all(keys)
            case Limit(_, count, offset):
                return "limit", ("all" if count is None else str(count)) + f" offset {offset}" * bool(offset)
            case Page(_, _, _, keys, count, offset):
                by = f" by {self.all(keys)}" if keys else ""
                return "page", f"{'all' if count is None else count} offset {offset} of all tasks' rows{by}"
            case Concat():
                return "union all", f"{self.columns(node.outputs)} in {' + '.join(map(str, node.tasks))} tasks"
            case Union():
                return "union all", self.columns(node.outputs)
            case Recursion():
                return "recursive union" + " all" * (
                    not node.distinct
                ), f"{node.token.name} {self.columns(node.outputs)}"
            case KeySummary(_, keys, words):
                return "summarize", f"{self.all(keys)} as ranges and a Bloom filter of {words * 8:,} bytes"
            case KeyFilter(_, _, keys):
                return "key filter", f"{self.all(keys)} by ranges and Bloom filter"
            case Sample(_, rows):
                return "sample", f"{rows} rows"
        raise AssertionError(node)

    def _join(self, node: Join) -> tuple[str, str]:
        words = [] if node.kind == "inner" else [node.kind.replace("_", " ")]
        if isinstance(node, PlannedJoin):
            words = [node.strategy] * (node.strategy != "local") + [node.algorithm] * (node.algorithm != "asof") + words
        details = [f"{self.term(node.mark)} ="] if node.mark else []
        details += [self.term(node.condition)] if node.condition != TRUE else ["of all pairs"]
        return " ".join([*words, "join"]), " ".join(details)


def literal(value: object, kind: t.Type) -> str:
    if value is None or isinstance(value, bool):
        return "NULL" if value is None else str(value).lower()
    if isinstance(value, t.Interval):
        parts = [f"{amount} {unit}" for unit, amount in value._asdict().items() if amount]
        return f"INTERVAL '{' '.join(parts).replace('micros', 'microseconds') or '0 days'}'"
    value = kind.readable(value)
    if isinstance(value, tuple):
        kinds = kind.children if kind.is_struct else (kind.element,) * _MOST_ITEMS
        items = [literal(item, child) for item, child in zip(value, kinds, strict=False)]
        more = [f"... {len(value) - len(items):,} more"] * (len(value) > len(items))
        return ("({})" if kind.is_struct else "[{}]").format(", ".join(items + more))
    if kind.is_numeric:
        return str(value)
    value = f"{value}+00" if kind == t.TIMESTAMPTZ else value
    quoted = "'" + (value.hex() if isinstance(value, bytes) else str(value)).replace("'", "''") + "'"
    return quoted if kind == t.VARCHAR else f"x{quoted}" if kind == t.BLOB else f"{kind.kind} {quoted}"
