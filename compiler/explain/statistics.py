"""SHOW STATS: a row for each column, then a bar for each of its frequent values and buckets."""

from typing import Any

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Query, Values
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.catalog import ColumnStatistics, Table

_COLUMNS = {"column": t.VARCHAR, "part": t.VARCHAR, "values": t.VARCHAR, "rows": t.BIGINT, "distinct": t.BIGINT}
_BAR_WIDTH = 24
_EIGHTHS = " ▏▎▍▌▋▊▉"
_LONGEST_VALUE = 36


def show_statistics(table: Table) -> Query:
    rows: list[tuple[Any, ...]] = []
    for position, field in enumerate(table.fields):
        known = table.statistics(position)
        whole = f"all ({table.source})", _span(known.low, known.high, field.type), table.rows, round(known.distinct), ""
        parts = _parts(known, field.type)
        tallest = max([share for _, _, share, _ in parts], default=1)
        rows.append((field.name, *whole))
        for part, values, share, distinct in parts:
            rows.append((field.name, part, values, round(share * table.rows), round(distinct), _bar(share / tallest)))
    columns = (*[Column(name, kind) for name, kind in _COLUMNS.items()], Column("histogram", t.VARCHAR))
    return Query(Values(columns, rows), columns, tuple(column.name for column in columns))


def _parts(known: ColumnStatistics, kind: t.Type) -> list[tuple[str, str, float, float]]:
    parts = [("null", "", known.null_fraction, 0.0)] if known.null_fraction else []
    if histogram := known.histogram:
        frequent = sorted(histogram.common.items(), key=lambda item: (-item[1], item[0]))
        parts += [("frequent", _span(value, value, kind), share, 1) for value, share in frequent]
        parts += [
            ("bucket", _span(low, high, kind), share, distinct) for low, high, share, distinct in histogram.buckets
        ]
    return parts


def _span(low: object, high: object, kind: t.Type) -> str:
    ends = (low,) if low == high else (low, high)
    return " to ".join(str(kind.readable(end))[:_LONGEST_VALUE] for end in ends if end is not None)


def _bar(height: float) -> str:
    eighths = max(1, round(height * _BAR_WIDTH * 8))
    return ("█" * (eighths // 8) + _EIGHTHS[eighths % 8]).rstrip()
