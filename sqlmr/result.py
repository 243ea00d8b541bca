"""What a statement gives back."""

import dataclasses
import html
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.binder.context import unique_names
from sqlmr.compiler.explain import FORMATS
from sqlmr.compiler.explain.render import render
from sqlmr.compiler.explain.report import Report
from sqlmr.compiler.explain.text import shortened, visible
from sqlmr.errors import Error, InterfaceError
from sqlmr.runtime.kernels import export, pandas_export
from sqlmr.runtime.kernels.failures import translating_panics
from sqlmr.runtime.session.results import FrameRows
from sqlmr.runtime.session.session import Answer

_BATCH_ROWS = 100_000
_SHOWN_ROWS = 20
_SHOWN_CHARACTERS = 200


class Result:
    """The rows of a query. A statement that only changes something has no columns.

    A large result stays on the workers, in RAM or on disk, so read it before the connection closes.
    """

    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    @property
    def columns(self) -> list[str]:
        return list(self._answer.names)

    @property
    def types(self) -> list[str]:
        return [str(kind) for kind in self._answer.types]

    @property
    def plan(self) -> str | None:
        """What EXPLAIN said, which is also its one row. None for other statements."""
        return str(self.fetchall()[0][0]) if self._answer.is_plan else None

    @property
    def row_count(self) -> int:
        """Of a query, or those that a statement wrote; -1 if that is not known."""
        return self._answer.rows.count if self._answer.rows else self._answer.written

    def head(self, rows: int) -> "Result":
        """The first rows. No more than their batches come to the client."""
        parts: list[pl.DataFrame] = []
        for frame in self._answer.rows.frames() if self._answer.rows else [pl.DataFrame()]:
            parts.append(frame.head(rows - sum(map(len, parts))))
            if sum(map(len, parts)) >= rows:
                break
        return self._of(pl.concat(parts))

    def tail(self, rows: int) -> "Result":
        return self._of(self._answer.rows.tail(rows) if self._answer.rows else pl.DataFrame())

    def _of(self, frame: pl.DataFrame) -> "Result":
        return Result(dataclasses.replace(self._answer, rows=FrameRows(frame)))

    def batches(self) -> Iterator["Result"]:
        """The rows in order, a part at a time. Only the part in hand takes memory here."""
        for frame in self._answer.rows.frames() if self._answer.rows else ():
            yield from map(self._of, frame.iter_slices(_BATCH_ROWS))

    def fetchall(self) -> list[tuple[Any, ...]]:
        return list(zip(*self._converted(export.to_python), strict=True))

    def to_arrow(self) -> Any:
        import pyarrow as pa

        return pa.table(self._converted(export.to_arrow), names=self.columns)

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        """For any library that takes Arrow data. The rows come a batch at a time."""
        import pyarrow as pa

        batches = (batch for part in self.batches() for batch in part.to_arrow().to_batches())
        reader = pa.RecordBatchReader.from_batches(self.head(0).to_arrow().schema, batches)
        return reader.__arrow_c_stream__(requested_schema)

    def to_polars(self) -> pl.DataFrame:
        """Repeated names get a number, as in `a`, `a_1`."""
        return pl.DataFrame(dict(zip(unique_names(self.columns), self._converted(export.to_polars), strict=True)))

    def to_pandas(self) -> Any:
        """Numbers get NumPy's dtypes. A column that would lose a digit that way has Python's own numbers."""
        pandas_export.require_pandas("to_pandas")
        rows, types = self._whole(), self._answer.types
        with translating_panics():
            layouts = pandas_export.layouts_of(rows, types)
            return pandas_export.to_pandas(rows, unique_names(self.columns), types, layouts)

    def to_dask(self) -> Any:
        """A Dask DataFrame with the dtypes of `to_pandas`. Its partitions are made on the workers that hold them."""
        pandas_export.require_pandas("to_dask")
        if not self._answer.rows:
            raise InterfaceError("The statement was not a query, so it has no rows for a frame.")
        with translating_panics():
            return self._answer.rows.to_dask(unique_names(self.columns), self._answer.types)

    def to_text(self) -> pl.DataFrame:
        """Every value as CAST(value AS VARCHAR) spells it."""
        return pl.DataFrame(dict(zip(unique_names(self.columns), self._converted(export.to_strings), strict=True)))

    def _whole(self) -> pl.DataFrame:
        return self._answer.rows.whole() if self._answer.rows else pl.DataFrame()

    def _converted(self, convert: Callable[[pl.Series, Type], Any]) -> list[Any]:
        rows = self._whole()
        with translating_panics():
            return [convert(column, kind) for column, kind in zip(rows, self._answer.types, strict=True)]

    def _repr_html_(self) -> str | None:
        if self.plan or not self.columns:
            return self.plan and f"<pre>{html.escape(self.plan)}</pre>"
        is_cut = self.row_count > _SHOWN_ROWS
        rows: list[Any] = self.head(_SHOWN_ROWS // (1 + is_cut)).to_text().rows()
        rows += [["⋮"] * len(self.columns), *self.tail(_SHOWN_ROWS // 2).to_text().rows()] if is_cut else []
        sides = [f'style="text-align:{"right" if kind.is_numeric else "left"}"' for kind in self._answer.types]
        names = zip(sides, self.columns, self.types, strict=True)
        heading = "".join(
            f"<th {side}>{_as_html(name)}<br><small>{_as_html(kind.lower())}</small></th>" for side, name, kind in names
        )
        body = "".join(
            f"<tr>{''.join(f'<td {side}>{_as_html(cell)}</td>' for side, cell in zip(sides, row, strict=True))}</tr>"
            for row in rows
        )
        count = f"{self.row_count:,} row{'s' * (self.row_count != 1)}"
        classes = "tex2jax_ignore mathjax_ignore"  # or text between dollar signs would be read as a formula
        return f'<table class="{classes}"><thead><tr>{heading}</tr></thead><tbody>{body}</tbody></table><p>{count}</p>'

    def __repr__(self) -> str:
        columns = ", ".join(f"{name} {kind}" for name, kind in zip(self.columns, self.types, strict=True))
        return f"<sqlmr.Result: {self._answer.rows.count if self._answer.rows else 0:,} rows of ({columns})>"


def _as_html(text: str | None) -> str:
    return "<i>NULL</i>" if text is None else html.escape(shortened(visible(text), _SHOWN_CHARACTERS))


class Explanation:
    """A query's algebra, stages and cost. Printing it shows them as text, and a notebook draws them."""

    def __init__(self, report: Report) -> None:
        self._report = report

    def to_dict(self) -> dict[str, Any]:
        """What `sqlmr explain --format json` prints."""
        return self._report

    def render(self, format: str = "text") -> str:
        """As text, json, dot or svg."""
        if format not in FORMATS:
            raise Error(f"The format must be one of {', '.join(FORMATS)}, not {format!r}.")
        return render(self._report, format)

    def __repr__(self) -> str:
        return self.render()

    def _repr_svg_(self) -> str:
        return self.render("svg")
