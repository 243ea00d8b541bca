"""Parses blocks of JSON Lines into the types that were found or declared.

Polars reads a fraction as a double and spells other values as text in its own way. So it parses a key only where that
loses nothing. Otherwise Python turns the key's values into texts, which are then cast.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_EVEN, Decimal
from typing import Any, NamedTuple

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.catalog import Field
from sqlmr.runtime.kernels.casts import checked, convert
from sqlmr.runtime.kernels.dtypes import dtype_of, imported, type_of
from sqlmr.runtime.kernels.registry import fail_where, shown
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text.content import Fault
from sqlmr.runtime.sources.text.json import held_as, objects_in, read_lines
from sqlmr.runtime.sources.text.lines import raw_lines
from sqlmr.runtime.sources.text.readings import Reading, converted
from sqlmr.runtime.sources.text.survey import Block, Parser

# What follows a key whose value is no string, or a list with such a value, or a number that a double may round.
_NO_STRING = r"[-0-9tf\[{]"
_LIST_OF_OTHERS = r'\[(?:"(?:[^"\\]|\\.)*"|[\s,]|null)*' + _NO_STRING
_LONG_NUMBER = r"-?[0-9.]{16}"


class Key(NamedTuple):
    """Where a field comes from. Text has a `reading`."""

    name: str
    shape: Any
    reading: Reading | None

    @property
    def type(self) -> Type:
        if self.reading or self.shape == pl.Null:
            return self.reading.type if self.reading else t.NULL
        return _type_for(self.shape)


def _type_for(shape: Any) -> Type:
    """The SQL type of a shape. A struct's fields keep the spelling of their keys, which may differ only in case."""
    if isinstance(shape, pl.Struct) and shape.fields:
        return t.struct_of([_type_for(field.dtype) for field in shape.fields], [field.name for field in shape.fields])
    kind = t.list_of(_type_for(shape.inner)) if isinstance(shape, pl.List) else type_of(held_as(shape))
    assert kind
    return kind


def keys_named(names: Sequence[str], keys: Sequence[str]) -> list[str]:
    """The key that each name means: its exact spelling, or else one in another case that no name spells."""
    exact, named = set(keys), set(names)
    others = {key.lower(): key for key in reversed(keys) if key not in named}
    return [name if name in exact else others.get(name.lower(), name) for name in names]


@dataclass(frozen=True)
class _Target:
    """A key, an item or a member: its shape in the files, and the type that it is wanted in."""

    key: str
    shape: Any
    type: Type
    children: tuple["_Target", ...]

    @classmethod
    def of(cls, key: str, shape: Any, kind: Type) -> "_Target":
        children = []
        if kind.is_list:
            children = [cls.of(key, shape.inner if isinstance(shape, pl.List) else pl.Null(), kind.element)]
        elif kind.is_struct:
            shapes = shape.to_schema() if isinstance(shape, pl.Struct) else {}
            members = zip(keys_named(kind.names, list(shapes)), kind.children, strict=True)
            children = [cls.of(name, shapes.get(name, pl.Null()), child) for name, child in members]
        return cls(key, shape, kind, tuple(children))

    def quick_dtype(self, hazards: set[str], depth: int = 0) -> Any:
        """The type in which Polars can read it exactly, in a text that has none of the `hazards`; None if none.

        Adds its own patterns to the hazards. `depth` counts the lists between it and its key.
        """
        if self.children:
            if not isinstance(self.shape, pl.List if self.type.is_list else pl.Struct) and self.shape != pl.Null:
                return None
            inner = [child.quick_dtype(hazards, depth + 1 if self.type.is_list else 0) for child in self.children]
            if any(dtype is None for dtype in inner):
                return None
            keys = [child.key for child in self.children]
            return pl.List(inner[0]) if self.type.is_list else pl.Struct(dict(zip(keys, inner, strict=True)))
        dtype = held_as(self.shape)
        if self.shape == pl.String:
            hazards.add(self._before_value() + [_NO_STRING, _LIST_OF_OTHERS, r"\["][min(depth, 2)])
            return dtype
        if self.shape == pl.Float64 and self.type.is_decimal and not depth:
            hazards.add(self._before_value() + _LONG_NUMBER)
            return pl.String()
        is_whole = (dtype.is_integer() or dtype == pl.Boolean) and (self.type.is_numeric or self.type == t.BOOLEAN)
        is_exact = is_whole or (dtype.is_float() and self.type.is_float) or self.shape == pl.Null
        return dtype if is_exact else None

    def _before_value(self) -> str:
        """The pattern of the key and its colon; that of any key, if this one can be escaped in several ways."""
        return (f'"{self.key}' if re.fullmatch(r"[\w @:-]*", self.key, re.ASCII) else "") + r'"\s*:\s*'

    def text_dtype(self) -> Any:
        """The type of what `as_texts` gives."""
        inner = [child.text_dtype() for child in self.children]
        if self.type.is_struct:
            return pl.Struct({f"f{place}": dtype for place, dtype in enumerate(inner)})
        return pl.List(inner[0]) if inner else pl.String()

    def as_texts(self, value: Any, ignores_errors: bool) -> Any:
        """The value in the structure of its type, with each scalar as the text that casts to it."""
        if value is None:
            return None
        if not self.children:
            return _scalar_text(value, self.type)
        if self.type.is_list and isinstance(value, list):
            return [self.children[0].as_texts(item, ignores_errors) for item in value]
        if self.type.is_struct and isinstance(value, dict):
            members = enumerate(self.children)
            return {f"f{place}": child.as_texts(value.get(child.key), ignores_errors) for place, child in members}
        if ignores_errors:
            return None
        raise ValueError(f'has {shown(_spelt(value))} under the key "{self.key}", which is {self.type}.')


def _scalar_text(value: Any, kind: Type) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int | Decimal):
        if kind == t.BOOLEAN or (kind.is_numeric and isinstance(value, bool)):
            return "1" if value else "0"
        if kind.is_integer and isinstance(value, Decimal):
            return str(value.to_integral_value(ROUND_HALF_EVEN))
    return _spelt(value)


def _spelt(value: Any) -> str:
    """A value as JSON without spaces. A number is spelt as a double is, unless that would round it."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_spelt(key)}:{_spelt(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_spelt, value)) + "]"
    if isinstance(value, Decimal):
        short = repr(float(value))
        return re.sub(r"[eE]\+?(-?)0?", r"e\1", short if Decimal(short) == value else str(value))
    return json.dumps(value, ensure_ascii=False)


def _by_position(kind: Type) -> Type:
    """The type without the names of its members, which a cast would match whatever their case."""
    return Type(kind.kind, children=tuple(map(_by_position, kind.children))) if kind.children else kind


@dataclass(frozen=True)
class JsonParser(Parser):
    options: Options
    fields: tuple[Field, ...]
    keys: tuple[Key | None, ...]

    def parse(self, text: bytes, block: Block, start: int, stop: int) -> pl.DataFrame:
        targets = {
            number: _Target.of(key.name, key.shape, field.type)
            for number, (field, key) in enumerate(zip(self.fields, self.keys, strict=True))
            if key and key.shape != pl.Null
        }
        rows = pl.select(filler=pl.repeat(True, stop - start))
        if targets:
            own = list(targets.values())
            quick = _through_polars(text, own) if block.standard else None
            rows = (self._through_python(text, own) if quick is None else quick)[start:stop]
            rows.columns = [f"k{number}" for number in targets]  # since Polars takes some keys for patterns
        values = {
            str(number): self._cast(number, rows.schema[f"k{number}"])
            if number in targets
            else pl.lit(None, dtype_of(field.type))
            for number, field in enumerate(self.fields)
        }
        return rows.with_columns(**values).select(list(values)) if values else rows

    def _through_python(self, text: bytes, targets: Sequence[_Target]) -> pl.DataFrame:
        lines, ignores_errors = [], self.options.ignore_errors
        for number, record in objects_in(text, ignores_errors):
            try:
                texts = {f"k{n}": each.as_texts(record.get(each.key), ignores_errors) for n, each in enumerate(targets)}
            except ValueError as error:
                raise Fault(number, str(error)) from None
            lines.append(json.dumps(texts))
        return read_lines("\n".join(lines).encode(), {f"k{n}": each.text_dtype() for n, each in enumerate(targets)})

    def _cast(self, number: int, dtype: Any) -> pl.Expr:
        """With `ignore_errors`, a value that is none of the field's type is NULL."""
        field, key, source = self.fields[number], self.keys[number], type_of(dtype)
        assert key and source
        value = imported(pl.col(f"k{number}"), dtype)
        if source == t.VARCHAR != field.type:
            result = converted(value, key.reading or Reading(None, t.VARCHAR), self.options, field.type)
            if self.options.ignore_errors or key.type == field.type:
                return result
            name = field.name.replace("{", "{{").replace("}", "}}")
            message = (
                f'Cannot convert {{}} to {field.type}, in the column "{name}". With ignore_errors = true it is NULL.'
            )
            return fail_where(value.is_not_null() & result.is_null(), result, field.type, message, value)
        if self.options.ignore_errors:
            return convert(value, _by_position(source), _by_position(field.type), False)
        return checked(value, _by_position(source), _by_position(field.type))


def _through_polars(text: bytes, targets: Sequence[_Target]) -> pl.DataFrame | None:
    """None if Polars would not read these keys of this text exactly."""
    hazards: set[str] = set()
    schema = {target.key: target.quick_dtype(hazards) for target in targets}
    if any(dtype is None for dtype in schema.values()):
        return None
    if hazards and raw_lines(text).select(pl.col("line").str.contains("|".join(hazards)).any()).collect().item():
        return None
    return read_lines(text, schema)
