"""What a statement gives back."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl
import pyarrow as pa

from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.binder.context import unique_names
from sqlmr.compiler.explain import FORMATS
from sqlmr.compiler.explain.render import render
from sqlmr.compiler.explain.report import Report
from sqlmr.errors import Error
from sqlmr.runtime import export
from sqlmr.runtime.answers import InHand
from sqlmr.runtime.session import Answer

_BATCH_ROWS = 100_000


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

    def batches(self) -> Iterator["Result"]:
        """The rows in order, a part at a time. Only the part in hand takes memory here."""
        for frame in self._answer.rows.frames() if self._answer.rows else ():
            for part in frame.iter_slices(_BATCH_ROWS):
                yield Result(dataclasses.replace(self._answer, rows=InHand(part)))

    def fetchall(self) -> list[tuple[Any, ...]]:
        return list(zip(*self._converted(export.to_python), strict=True))

    def to_arrow(self) -> Any:
        return pa.table(self._converted(export.to_arrow), names=self.columns)

    def to_polars(self) -> pl.DataFrame:
        """Repeated names get a number, as in `a`, `a_1`."""
        return pl.DataFrame(dict(zip(unique_names(self.columns), self._converted(export.to_polars), strict=True)))

    def to_pandas(self) -> Any:
        try:
            import pandas  # noqa: F401
        except ImportError:
            raise Error("to_pandas needs pandas, which is not installed.") from None
        return self.to_arrow().rename_columns(unique_names(self.columns)).to_pandas(date_as_object=False)

    def to_text(self) -> pl.DataFrame:
        """Every value as CAST(value AS VARCHAR) spells it."""
        return pl.DataFrame(dict(zip(unique_names(self.columns), self._converted(export.to_strings), strict=True)))

    def _converted(self, convert: Callable[[pl.Series, Type], Any]) -> list[Any]:
        rows = self._answer.rows.whole() if self._answer.rows else pl.DataFrame()
        return [convert(column, kind) for column, kind in zip(rows, self._answer.types, strict=True)]

    def __repr__(self) -> str:
        columns = ", ".join(f"{name} {kind}" for name, kind in zip(self.columns, self.types, strict=True))
        return f"<sqlmr.Result: {self._answer.rows.count if self._answer.rows else 0:,} rows of ({columns})>"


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
