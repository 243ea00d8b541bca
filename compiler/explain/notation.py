"""Spells expressions and operators for people."""

from collections import Counter as Tally
from collections.abc import Iterable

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
    Frame,
    Lambda,
    Literal,
    Scalar,
    SortKey,
    Term,
    WindowCall,
)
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
    """Columns that share a name are told apart by their tables, or else by a number in order of appearance."""

    def __init__(self, plans: Iterable[Relation]) -> None:
        self._names: dict[Column, str] = {}
        self._spelt: dict[tuple[Term, int], str] = {}
        self._taken: Tally[str] = Tally()
        columns = {(c.name, c.table) for plan in plans for node in plan.walk() for c in node.defines if c.table}
        self._tables = Tally(name for name, _ in columns)

    def name(self, column: Column) -> str:
        if column not in self._names:
            qualified = column.table and self._tables[column.name] > 1
            name = f"{t.quote(column.table)}.{t.quote(column.name)}" if qualified else t.quote(column.name)
            self._taken[name] += 1
            self._names[column] = name if self._taken[name] == 1 else f"{name}#{self._taken[name]}"
        return self._names[column]

    def all(self, terms: Iterable[Term]) -> str:
        return ", ".join(map(self.term, terms))

    def term(self, term: Term, within: int = 0) -> str:
        """`within` is the precedence of the operator around it."""
        if (term, within) not in self._spelt:
            text = self._spell(term, within)
            self._spelt[term, within] = text if len(text) <= _LONGEST else text[:_LONGEST] + "..."
        return self._spelt[term, within]

    def _spell(self, term: Term, within: int) -> str:
        match term:
            case Column():
                return self.name(term)
            case Literal(value, kind):
                return literal(value, kind)
            case UserCall(function=UserFunction(name=name, kind=kind), args=(_, *args)):
                return f"{name}{'.reduce' * (kind == 'aggregate')}({self.all(args)})"
            case UserAggregate(part, args, function=UserFunction(name=name)):
                return f"{name}.{part.removeprefix('user_')}({'DISTINCT ' * bool(term.distinct)}{self.all(args)})"
            case Call():
                own = _PRECEDENCE.get(term.name, 9)
                return f"({self._call(term, own)})" if own <= within else self._call(term, own)
            case SortKey(value, descending, nulls_first):
                return self.term(value) + " DESC" * descending + " NULLS FIRST" * nulls_first
            case Lambda(parameters, body):
                return f"lambda {self.all(parameters)}: {self.term(body)}"
            case AggregateCall(name, args, _, condition, order, distinct):
                inside = "DISTINCT " * bool(distinct) + (self.all(args) or "*" * (name == "count"))
                name = f"approx_{name}" if isinstance(term, ApproximateCall) else name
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
        return ", ".join(self.name(c) if c == value else f"{self.name(c)} = {self.term(value)}" for c, value in items)

    def operator(self, node: Relation) -> tuple[str, str]:
        """Its kind, and its details."""
        match node:
            case Scan(outputs, table):
                return "scan", f"{table.name} [{self.all(outputs)}]" + f", {table.access}" * bool(table.access)
            case Values(outputs, rows):
                return "values", f"{len(rows)} row{'s' * (len(rows) != 1)} [{self.all(outputs)}]"
            case Counter(outputs, count):
                return "range", f"{count} [{self.all(outputs)}]"
            case Reference(outputs, target):
                return "read", f"{target.name} [{self.all(outputs)}]"
            case WorkTable(outputs, token):
                return "last round", f"of {token.name} [{self.all(outputs)}]"
            case Receive(outputs, stage, _, _, (_, *_) as keys):
                return "merge runs", f"by {self.all(keys)} from stage {stage} [{self.all(outputs)}]"
            case Receive(outputs, stage, _, mode):
                return "receive" if mode in (
                    "partition",
                    "local",
                ) else mode, f"from stage {stage} [{self.all(outputs)}]"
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
                return "union all", f"[{self.all(node.outputs)}] in {' + '.join(map(str, node.tasks))} tasks"
            case Union():
                return "union all", f"[{self.all(node.outputs)}]"
            case Recursion():
                return "recursive union" + " all" * (not node.distinct), f"{node.token.name} [{self.all(node.outputs)}]"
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
        details = [f"{self.name(node.mark)} ="] if node.mark else []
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
