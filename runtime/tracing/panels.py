"""Turns what a stage's tasks recorded into panels: what each task reads, emits, combines, receives and returns.

A panel is plain data, with a `title`, the names of its `key` and `value`, and a list of lines for each of the `tasks`.
A line has its `key` and `value` as text, and on its way into a shuffle its `bucket`.
"""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Columns,
    Filter,
    GroupLimit,
    Join,
    Leaf,
    Limit,
    Project,
    Relation,
    Scan,
    Sort,
    Unnest,
    Window,
)
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.explain.actuals import Address, addressed
from sqlmr.compiler.explain.notation import Notation
from sqlmr.compiler.explain.report import Report
from sqlmr.compiler.planner.plan import Plan
from sqlmr.compiler.planner.stages import Combine, EarlierRounds, LocalRecursion, Page, Receive, Stage
from sqlmr.runtime.execution.taps import Recording
from sqlmr.runtime.kernels import export
from sqlmr.runtime.kernels.dtypes import name_of

# A panel shows so many lines of a task, and counts the rest.
_MOST_LINES = 16
_BUCKET = "bucket"


class Panels:
    def __init__(self, plan: Plan, stage: Stage, recordings: Sequence[Recording], notation: Notation) -> None:
        self._plan, self._stage, self._notation = plan, stage, notation
        self._tasks = sorted(recordings, key=lambda recording: recording.index)
        nodes = dict(addressed(stage.root))
        self._nodes = {
            at: node
            for at, node in nodes.items()
            if any(at in task.rows for task in self._tasks)
            and not isinstance(nodes[at[:-1]] if at else None, EarlierRounds)
        }

    def all(self) -> list[Report]:
        combine = next((at for at, node in addressed(self._stage.root) if isinstance(node, Combine)), None)
        panels = [*self._inputs(), *self._computed(), *self._combined(combine)]
        only_hands_on = panels and isinstance(self._stage.root, Leaf) and not self._stage.shuffle
        return panels if only_hands_on else [*panels, self._output(combine is not None)]

    def _inputs(self) -> Iterator[Report]:
        leaves = {
            at: node for at, node in self._nodes.items() if isinstance(node, Leaf | EarlierRounds) and node.columns
        }
        keyed = {at: keys for at, node in leaves.items() if isinstance(node, Receive) and (keys := self._keys_of(node))}
        keyed = keyed if len(set(map(len, keyed.values()))) == 1 else {}
        if keyed:
            yield self._grouped(keyed)
        for at, node in leaves.items():
            if at not in keyed:
                yield self._panel(_title_of(node), self._rows_at(at), (), node.columns, is_ordered=True)

    def _keys_of(self, receive: Receive) -> Columns:
        source = self._plan.by_id.get(receive.stage)
        keys = source.shuffle.keys if source and source.shuffle and receive.mode == "partition" else ()
        own = dict(zip(receive.sources, receive.outputs, strict=True))
        return tuple(own[key.id] for key in keys) if all(key.id in own for key in keys) else ()

    def _grouped(self, keyed: Mapping[Address, Columns]) -> Report:
        """Each key that a reducer receives, with a list of its values from each shuffle."""
        values = {at: _others(self._nodes[at].columns, keys) for at, keys in keyed.items()}
        tasks = []
        for task in self._tasks:
            groups: dict[str, dict[Address, list[str]]] = {}
            for at in filter(task.rows.__contains__, keyed):
                rows = _sorted(task.rows[at], keyed[at])
                for key, value in zip(_texts(rows, keyed[at]), _texts(rows, values[at]), strict=True):
                    groups.setdefault(key, {each: [] for each in keyed})[at].append(value)
            tasks.append([{"key": key, "value": " ".join(map(_listed, own.values()))} for key, own in groups.items()])
        names = " ".join(_listed([self._names(own)]) for own in values.values())
        return _with_lines("receives", self._names(next(iter(keyed.values()))), names, tasks)

    def _computed(self) -> Iterator[Report]:
        """The rows of the last join, aggregate or window, if the stage goes on to drop or to group some."""
        above: list[Relation] = []
        for at, node in self._nodes.items():
            if isinstance(node, Join | Aggregate | Window) and not isinstance(node, Combine):
                if any(isinstance(each, Filter | Limit | Page | GroupLimit) for each in above):
                    keys = node.keys if isinstance(node, Aggregate) and node.calls else ()
                    title = "joins" if isinstance(node, Join) else "computes"
                    yield self._panel(title, self._rows_at(at), keys, _others(node.columns, keys))
                return
            above.append(node)

    def _combined(self, at: Address | None) -> Iterator[Report]:
        """What goes into the combiner. A count needs no value, so it gets the 1 of the textbooks."""
        if at in self._nodes and isinstance(combine := self._nodes[at], Combine):
            used = frozenset().union(*[call.columns for _, call in combine.calls])
            values = tuple(column for column in combine.input.columns if column in used)
            rows, filler = self._rows_at((*at, 0)), "1" if combine.calls else "()"
            yield self._panel("emits", rows, combine.keys, values, _is_ordered(combine.input), filler)

    def _output(self, has_combiner: bool) -> Report:
        root, shuffle = self._stage.root, self._stage.shuffle
        keys = (*shuffle.keys, *[column for key in shuffle.order for column in key.columns]) if shuffle else ()
        is_answer = self._stage is self._plan.stages[-1]
        rows = [
            pl.concat([part.with_columns(**{_BUCKET: pl.lit(bucket)}) for bucket, part in sorted(task.buckets.items())])
            if shuffle and task.buckets
            else task.buckets.get(0)
            for task in self._tasks
        ]
        title = "combines" if has_combiner else "returns" if is_answer or not shuffle else "emits"
        values = self._plan.columns if is_answer else _others(root.columns, keys)
        panel = self._panel(title, rows, keys, values, _is_ordered(root) and not shuffle)
        return panel | {"value": _tuple(self._plan.names)} if is_answer else panel

    def _rows_at(self, at: Address) -> list[pl.DataFrame | None]:
        return [task.rows.get(at) for task in self._tasks]

    def _panel(
        self,
        title: str,
        tasks: Sequence[pl.DataFrame | None],
        keys: Columns,
        values: Columns,
        is_ordered: bool = False,
        filler: str = "()",
    ) -> Report:
        """Rows whose order is an accident are sorted, so that a trace is the same each time."""

        def lines(rows: pl.DataFrame) -> list[Report]:
            rows = rows if is_ordered else _sorted(rows, (*keys, *values))
            parts: dict[str, Sequence[object]] = {"value": _texts(rows, values, filler)}
            parts |= {"key": _texts(rows, keys)} if keys else {}
            parts |= {"bucket": rows[_BUCKET].to_list()} if _BUCKET in rows.columns else {}
            return [dict(zip(parts, line, strict=True)) for line in zip(*parts.values(), strict=True)]

        names = self._names(keys) if keys else None, self._names(values) if values else filler
        return _with_lines(title, *names, [[] if rows is None else lines(rows) for rows in tasks])

    def _names(self, columns: Columns) -> str:
        return _tuple(list(map(self._notation.term, columns)))


def _title_of(leaf: Relation) -> str:
    match leaf:
        case Receive():
            return f"receives from stage {leaf.stage}"
        case EarlierRounds():
            return "receives the rounds so far"
    return f"reads {leaf.table.name}" if isinstance(leaf, Scan) else "reads"


def _with_lines(title: str, key: str | None, value: str, tasks: Sequence[Sequence[Report]]) -> Report:
    shown = [{"lines": lines[:_MOST_LINES], "rows": len(lines)} for lines in tasks]
    return {"title": title, "key": key, "value": value, "tasks": shown}


def _others(columns: Columns, keys: Columns) -> Columns:
    return tuple(column for column in columns if column not in keys)


def _is_ordered(node: Relation) -> bool:
    if isinstance(node, Filter | Project | Unnest | Limit):
        return _is_ordered(node.inputs[0])
    return isinstance(node, Sort | Page | Leaf | LocalRecursion)


def _sorted(rows: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
    names = [name for name in dict.fromkeys(map(name_of, columns)) if not rows.schema[name].is_nested()]
    return rows.sort(names, nulls_last=True, maintain_order=True) if names else rows


def _texts(rows: pl.DataFrame, columns: Columns, filler: str = "()") -> list[str]:
    cells = [[_cell(text, c.type) for text in export.to_strings(rows[name_of(c)], c.type)] for c in columns]
    return list(map(_tuple, zip(*cells, strict=True))) if columns else [filler] * rows.height


def _cell(text: str | None, kind: t.Type) -> str:
    """Only text that could be mistaken for something else has quotes."""
    if text is None:
        return "NULL"
    is_plain = text and text == text.strip() and text != "NULL" and not any(mark in text for mark in ",()[]'→")
    return text if is_plain or kind != t.VARCHAR else "'" + text.replace("'", "''") + "'"


def _tuple(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"({', '.join(items)})"


def _listed(items: Sequence[str]) -> str:
    return f"[{', '.join(items)}]"
