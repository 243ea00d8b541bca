"""Rows in the kernels' form as the bytes of each format."""

import io
import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import IO, Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.catalog import Field
from sqlmr.runtime.kernels import export
from sqlmr.runtime.kernels.casts import checked
from sqlmr.runtime.kernels.dtypes import contains, pack
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.kernels.json.conversions import to_json
from sqlmr.runtime.kernels.json.spelling import quote
from sqlmr.runtime.kernels.list_items import items_of, lists_of
from sqlmr.runtime.kernels.registry import fail_where, now
from sqlmr.runtime.kernels.sizes import size_of
from sqlmr.runtime.kernels.to_text import to_text
from sqlmr.runtime.writing import pyarrow_files

# Readers fetch a whole row group for one row, so those of wide rows are kept short.
_GROUP_BYTES = 16_000_000
_GROUP_ROWS = 122_880
_NUMBER = uuid.uuid4().hex


def outside(rows: pl.DataFrame, fields: Sequence[Field]) -> pl.DataFrame:
    """With the fields' names, in types that Arrow has."""
    columns = {}
    for values, own in zip(rows, fields, strict=True):
        has_map = contains(own.type, lambda kind: kind.is_map)
        columns[own.name] = export.to_arrow_form(_compact(values) if has_map else values, own.type)
    return pl.DataFrame(columns)


def _compact(values: pl.Series) -> pl.Series:
    """Without the items that lie hidden under NULL lists. Polars' writer takes a hidden key of a map for a NULL key."""
    if isinstance(values.dtype, pl.List):
        return lists_of(_compact(items_of(values)), values.list.len())
    if isinstance(values.dtype, pl.Struct):
        fields = pl.DataFrame({field.name: _compact(field) for field in values.struct.unnest()}).to_struct()
        return fields.zip_with(values.is_not_null(), fields.clear(1))
    return values


def converted(rows: pl.DataFrame, fields: Sequence[Field], types: Sequence[Type]) -> tuple[pl.DataFrame, list[Field]]:
    values = [checked(pl.nth(n), f.type, to).alias(str(n)) for n, (f, to) in enumerate(zip(fields, types, strict=True))]
    return rows.select(values), [Field(f.name, to) for f, to in zip(fields, types, strict=True)]


@dataclass(frozen=True)
class Parquet:
    compression: str = "zstd"
    group_rows: int = _GROUP_ROWS
    group_bytes: int = _GROUP_BYTES
    metadata: Mapping[str, str] = field(default_factory=dict)

    def encode(self, rows: pl.DataFrame, fields: Sequence[Field], stream: IO[bytes]) -> None:
        group_rows = self.for_rows(rows.height, size_of(rows)).group_rows
        if pyarrow_files.is_needed(fields):
            table = pyarrow_files.table_of(rows, fields, for_parquet=True)
            pyarrow_files.write_parquet([table], fields, stream, group_rows, self.options)
        else:
            outside(rows, fields).write_parquet(stream, row_group_size=group_rows, **self.options)

    def for_rows(self, rows: int, size: int) -> "Parquet":
        """With no more rows in a group than fit its bytes, where so many rows take `size` bytes in memory."""
        return replace(self, group_rows=max(1, min(self.group_rows, self.group_bytes * rows // max(size, 1))))

    @property
    def options(self) -> dict[str, Any]:
        level = 1 if self.compression == "zstd" else None
        return {"compression": self.compression, "compression_level": level, "metadata": dict(self.metadata) or None}


@dataclass(frozen=True)
class Arrow:
    def encode(self, rows: pl.DataFrame, fields: Sequence[Field], stream: IO[bytes]) -> None:
        if pyarrow_files.is_needed(fields):
            pyarrow_files.write_arrow([pyarrow_files.table_of(rows, fields, for_parquet=False)], fields, stream)
        else:
            outside(rows, fields).write_ipc(stream, compression="lz4")


@dataclass(frozen=True)
class JsonLines:
    def encode(self, rows: pl.DataFrame, fields: Sequence[Field], stream: IO[bytes]) -> None:
        with translating_errors():
            if any(own.type.contains(t.JSON) for own in fields):
                members = pl.DataFrame({str(n): _json_member(rows[:, n], own) for n, own in enumerate(fields)})
                text = members.select(("{" + pl.concat_str(pl.all(), separator=",") + "}\n").str.join()).item()
            else:
                text = _json_frame(rows, fields).write_ndjson()
        stream.write(text.replace(f'"{_NUMBER}', "").replace(f'{_NUMBER}"', "").encode())


def _json_frame(rows: pl.DataFrame, fields: Sequence[Field]) -> pl.DataFrame:
    values = [_for_json(pl.nth(n), own.type).alias(str(n)) for n, own in enumerate(fields)]
    columns = zip(rows.select(values), fields, strict=True)
    return pl.DataFrame({own.name: export.to_polars(column, _as_text(own.type)) for column, own in columns})


def _json_member(values: pl.Series, own: Field) -> pl.Series:
    """A field's key and value. Polars would write a document as a string."""
    if own.type.contains(t.JSON):
        return now(values, f"{quote(own.name)}:" + to_json(pl.col("x"), own.type).fill_null("null"))
    objects = _json_frame(values.to_frame(), [own]).to_struct().struct.json_encode()
    return objects.str.strip_prefix("{").str.strip_suffix("}")


def _as_text(kind: Type) -> Type:
    """With VARCHAR, at any depth, for the types that JSON lacks."""
    if kind.is_map:
        return t.map_of(t.VARCHAR, _as_text(kind.children[1]))
    if kind.children:
        return replace(kind, children=tuple(map(_as_text, kind.children)))
    return kind if kind.is_integer or kind.is_float or kind == t.BOOLEAN else t.VARCHAR


def _for_json(value: pl.Expr, kind: Type) -> pl.Expr:
    """Polars writes a decimal as a string. Marks that no other text has show which quotes to take off."""
    if kind.is_map:
        key, item = pl.element().struct[0], pl.element().struct[1]
        return value.list.eval(pack([to_text(key, kind.children[0]), _for_json(item, kind.children[1])]))
    if kind.physical.is_list:
        return value.list.eval(_for_json(pl.element(), kind.element))
    if kind.is_struct:
        return pack([_for_json(value.struct[n], child) for n, child in enumerate(kind.children)], value.is_not_null())
    if kind.is_float:
        return fail_where(~value.is_finite(), value, kind, "JSON has no NaN or infinity, so cast {} to VARCHAR.", value)
    text = value if _as_text(kind) == kind else to_text(value, kind)
    return _NUMBER + text + _NUMBER if kind.is_decimal or kind == t.UHUGEINT else text


@dataclass(frozen=True)
class Csv:
    separator: str = ","
    quote: str = '"'
    null: str = ""
    quoted: tuple[str, ...] = ()
    is_raw: bool = False

    def encode(self, rows: pl.DataFrame, fields: Sequence[Field], stream: IO[bytes]) -> None:
        cells = [self._cell(pl.nth(n), own).alias(str(n)) for n, own in enumerate(fields)]
        options: dict[str, Any] = {"include_header": False, "quote_style": "never", "null_value": self.null}
        rows.lazy().select(cells).collect(engine="streaming").write_csv(stream, separator=self.separator, **options)

    def header(self, names: Sequence[str], has_null_row: bool) -> bytes:
        """Quotes around the first name alone tell sqlmr's reader that a row of empty fields is no blank line."""
        name = pl.col("x")
        looks_like_data = name.str.contains(r"(?i)^([^a-z]*|true|false)$")
        spelt = pl.when(looks_like_data).then(self._text(name, True)).otherwise(self._text(name, False))
        cells = now(pl.Series(names, dtype=pl.String), spelt).to_list()
        if has_null_row and not self.null:
            cells[0] = now(pl.Series(names[:1]), self._text(pl.col("x"), True))[0]
        return (self.separator.join(cells) + "\n").encode()

    @property
    def _is_like_values(self) -> bool:
        """Whether a number, a date or a boolean could be mistaken for the separator, the quote or NULL."""
        is_null_like = re.fullmatch(r"(?i)[-+]?(\d.*|nan|inf|infinity)|true|false", self.null) is not None
        return is_null_like or self.separator in "+-." or self.quote in "+-."

    def _cell(self, value: pl.Expr, own: Field) -> pl.Expr:
        is_forced = "*" in self.quoted or own.name.lower() in self.quoted
        is_plain = own.type.is_numeric or own.type in (t.DATE, t.BOOLEAN)
        if is_plain and not is_forced and not self._is_like_values:
            return to_text(value, own.type) if own.type.is_float or own.type == t.DATE else value
        return self._text(value if own.type == t.VARCHAR else to_text(value, own.type), is_forced)

    def _text(self, text: pl.Expr, is_forced: bool) -> pl.Expr:
        """Quoted wherever a reader might cut it, trim it or take it for NULL."""
        if self.is_raw:
            return text
        special = f"\\x{ord(self.separator):02x}\\x{ord(self.quote):02x}"
        needs = text.str.contains(rf"[{special},;|\t\r\n\\]|^[\s#\u{{feff}}]|\s$|^$") | (text == self.null)
        quoted = self.quote + text.str.replace_all(self.quote, self.quote * 2, literal=True) + self.quote
        return quoted if is_forced else pl.when(needs).then(quoted).otherwise(text)


Encoder = Parquet | Arrow | JsonLines | Csv


def packed(data: bytes, codec: str | None) -> bytes:
    """Such pieces can be joined as they are."""
    if not codec:
        return data
    import pyarrow as pa

    return bytes(pa.Codec(codec, 6 if codec == "gzip" else None).compress(data, asbytes=True))


def encoded(encoder: Encoder, rows: pl.DataFrame, fields: Sequence[Field]) -> bytes:
    stream = io.BytesIO()
    encoder.encode(rows, fields, stream)
    return stream.getvalue()
