"""Gives decoded values the meaning that a file's annotations add: bytes may be a UUID, or text."""

from dataclasses import replace

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.dtypes import dtype_of, pack
from sqlmr.runtime.kernels.registry import in_batches
from sqlmr.runtime.kernels.uuids import from_bytes


def reconciled(decoded: Type, declared: Type) -> Type | None:
    """The type of a column that Polars decodes as one type and PyArrow declares as another; None if they disagree.

    For timestamps with Parquet's older annotations, only Polars agrees with DuckDB that they have no zone.
    """
    if not declared.children:
        if decoded.is_timestamp and declared.is_timestamp:
            return decoded
        is_annotated = decoded == t.BLOB and declared in (t.UUID, t.JSON, t.VARCHAR)
        return declared if is_annotated or declared == decoded or (decoded, declared) == (t.VARCHAR, t.JSON) else None
    if (decoded.kind, len(decoded.children)) != (declared.kind, len(declared.children)):
        return None
    children = tuple(filter(None, map(reconciled, decoded.children, declared.children)))
    return replace(decoded, children=children) if len(children) == len(decoded.children) else None


def with_text_for_blobs(kind: Type) -> Type:
    return t.VARCHAR if kind == t.BLOB else replace(kind, children=tuple(map(with_text_for_blobs, kind.children)))


def annotated(value: pl.Expr, dtype: pl.DataType, kind: Type, origin: str = "it") -> pl.Expr:
    """Values that are in the kernels' form but for such bytes. An error says that the value is in `origin`."""
    if dtype == dtype_of(kind):
        return value
    if isinstance(dtype, pl.List):
        assert isinstance(dtype.inner, pl.DataType)
        return value.list.eval(annotated(pl.element(), dtype.inner, kind.element, origin))
    if isinstance(dtype, pl.Struct):
        parts = zip(pl.Schema(dtype.to_schema()).items(), kind.children, strict=True)
        fields = [annotated(value.struct.field(name), own, child, origin) for (name, own), child in parts]
        return pack(fields, value.is_not_null())

    def decode(blobs: pl.Series) -> pl.Series:
        try:
            return blobs.cast(pl.String)
        except pl.exceptions.PolarsError:
            raise DataError(f"A value in {origin} is not text in UTF-8.") from None

    return from_bytes(value) if kind == t.UUID else in_batches([value], kind, decode)
