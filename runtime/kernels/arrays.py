"""Arrays of a fixed size: their outside forms."""

from typing import Any

import polars as pl

from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels import export
from sqlmr.runtime.kernels.forms import FORMS, Form
from sqlmr.runtime.kernels.nested_casts import nested_from_text
from sqlmr.runtime.kernels.on_demand import pa


def _to_polars(value: pl.Expr, kind: Type) -> pl.Expr:
    return export.polars_form(value, kind.physical).list.to_array(kind.size)


def _to_arrow(array: Any, kind: Type) -> Any:
    items = array.values.slice(array.offset * kind.size, len(array) * kind.size)
    return pa.FixedSizeListArray.from_arrays(export.arrow_form(items, kind.element), kind.size, mask=array.is_null())


FORMS["ARRAY"] = Form(from_text=nested_from_text, to_polars=_to_polars, to_arrow=_to_arrow)
