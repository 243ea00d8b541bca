"""What a statement gives back."""

from typing import Any

import polars as pl
import pyarrow as pa

from sqlmr.compiler.binder.context import unique_names
from sqlmr.compiler.explain import FORMATS
from sqlmr.compiler.explain.render import render
from sqlmr.compiler.explain.report import Report
from sqlmr.errors import Error
from sqlmr.runtime import export
from sqlmr.runtime.session import Answer


class Result:
    """The rows of a query. A statement that only changes something has no columns."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._columns = list(zip(answer.rows, answer.types, strict=True))

    @property
    def columns(self) -> list[str]:
        return list(self._answer.names)

    @property
    def types(self) -> list[str]:
        return [str(kind) for kind in self._answer.types]

    @property
    def plan(self) -> str | None:
        """What EXPLAIN said, which is also its one row. None for other statements."""
        return str(self._answer.rows.item()) if self._answer.is_plan else None

    def fetchall(self) -> list[tuple[Any, ...]]:
        return list(zip(*[export.to_python(*column) for column in self._columns], strict=True))

    def to_arrow(self) -> Any:
        return pa.table([export.to_arrow(*column) for column in self._columns], names=self.columns)

    def to_polars(self) -> pl.DataFrame:
        """Repeated names get a number, as in `a`, `a_1`."""
        return self._frame(export.to_polars)

    def to_pandas(self) -> Any:
        try:
            import pandas  # noqa: F401
        except ImportError:
            raise Error("to_pandas needs pandas, which is not installed.") from None
        return self.to_arrow().rename_columns(unique_names(self.columns)).to_pandas(date_as_object=False)

    def to_text(self) -> pl.DataFrame:
        """Every value as CAST(value AS VARCHAR) spells it."""
        return self._frame(export.to_strings)

    def _frame(self, convert: Any) -> pl.DataFrame:
        names = unique_names(self.columns)
        return pl.DataFrame({name: convert(*column) for name, column in zip(names, self._columns, strict=True)})

    def __repr__(self) -> str:
        columns = ", ".join(f"{name} {kind}" for name, kind in zip(self.columns, self.types, strict=True))
        return f"<sqlmr.Result: {self._answer.rows.height:,} rows of ({columns})>"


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
