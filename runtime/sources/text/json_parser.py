"""Parses blocks of JSON records into the types that were found or declared.

The survey has checked the records, so only the wanted members are looked for, and the rest of the text is passed over.
"""

import bisect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.catalog import Field
from sqlmr.compiler.functions.json_paths import Step
from sqlmr.errors import DataError
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.json.children import is_object
from sqlmr.runtime.kernels.json.conversions import Rules, from_json
from sqlmr.runtime.kernels.json.layouts import Keys, Layout
from sqlmr.runtime.kernels.json.lookup import Wanted, find_in_valid
from sqlmr.runtime.kernels.json.search import captured_values
from sqlmr.runtime.kernels.json.shapes import Shape
from sqlmr.runtime.kernels.json.spelling import only
from sqlmr.runtime.kernels.json.syntax import WHITESPACE
from sqlmr.runtime.kernels.registry import now, shown
from sqlmr.runtime.sources.text.content import Fault
from sqlmr.runtime.sources.text.json import JsonSyntax, holds_only_strings, learn
from sqlmr.runtime.sources.text.json_decoding import decoded
from sqlmr.runtime.sources.text.json_documents import records_of_block
from sqlmr.runtime.sources.text.json_types import with_keys
from sqlmr.runtime.sources.text.readings import Reading, converted
from sqlmr.runtime.sources.text.survey import Block, Parser

_AS_TEXT = Reading(None, t.VARCHAR)


class Source(NamedTuple):
    """Where a field comes from: the member under a `key`, or else the record itself. Strings have a `reading`.

    `inner` keys lead on to a member of that. A source that `skips_objects` has only the records that are no objects,
    since their members are other fields.
    """

    key: str | None
    shape: Shape
    reading: Reading | None = None
    skips_objects: bool = False
    inner: Keys = ()

    @property
    def keys(self) -> Keys:
        return self.inner if self.key is None else (self.key, *self.inner)

    def member(self, keys: Keys) -> "Source":
        return Source(self.key, reduce(lambda shape, key: shape.members[key], keys, self.shape), inner=keys)

    def is_spelt_as(self, to: Type) -> bool:
        """Whether a string's content is read as the type, as a CSV file's field would be and by the same options."""
        return to == t.VARCHAR if self.inner else not to.children and to != t.JSON

    def is_text_for(self, to: Type) -> bool:
        """Whether its values are looked up as the contents of strings."""
        return bool(self.keys) and holds_only_strings(self.shape) and self.is_spelt_as(to)

    def wanted_for(self, to: Type) -> Wanted:
        return Wanted(tuple(map(Step, self.keys)), "text" if self.is_text_for(to) else "written")


@dataclass(frozen=True)
class JsonParser(Parser):
    """`shape` covers the records of all the table's files."""

    syntax: JsonSyntax
    shape: Shape
    fields: tuple[Field, ...]
    sources: tuple[Source | None, ...]

    def parse(self, text: bytes, block: Block, start: int, stop: int) -> pl.DataFrame:
        if not self.fields:
            return pl.select(filler=pl.repeat(True, stop - start))
        columns = self._columns(text, block, start, stop) if any(self.sources) else {}
        for number, field in enumerate(self.fields):
            if number not in columns:
                columns[number] = pl.Series(dtype=dtype_of(field.type)).clear(stop - start)
        return pl.DataFrame({str(number): columns[number] for number in sorted(columns)})

    def _columns(self, text: bytes, block: Block, start: int, stop: int) -> dict[int, pl.Series]:
        """The fields that have a source, by their positions."""
        used = {number: source for number, source in enumerate(self.sources) if source}
        is_sample = stop - start < block.rows / 4  # whose other fields would have a pattern compiled for nothing
        if block.standard and not is_sample and (captured := self._captured(text, block, used)):
            values = {number: own[start:stop] for number, own in captured.items()}
            return self._typed(values, lambda row: start + row, is_standard=True)
        records = records_of_block(text, self.syntax.framing)
        rows = pl.DataFrame({"text": records.texts}).with_row_index("row")
        if len(rows) != block.rows:
            rows = rows.filter(pl.col("text").str.strip_chars(WHITESPACE) != "")
        rows, layout = rows[start:stop], None
        if block.standard:
            layout = Layout(self.shape, self.syntax.colon, escapes=b"\\" in text, is_ascii=not block.encoding)
        texts = rows["text"] if layout else self._whole(rows)
        whole = {number: source.key for number, source in used.items() if source.key is not None and not source.inner}
        ready = decoded(texts, self.shape, {key: self.fields[n].type for n, key in whole.items()}) if layout else {}
        columns = {number: ready[key] for number, key in whole.items() if key in ready}
        wanted = {n: source.wanted_for(self.fields[n].type) for n, source in used.items() if n not in columns}
        values = dict(zip(wanted, find_in_valid(texts, list(wanted.values()), layout), strict=True))
        return columns | self._typed(values, lambda row: records.line_of(rows["row"][row]), is_standard=block.standard)

    def _captured(self, text: bytes, block: Block, used: Mapping[int, Source]) -> dict[int, pl.Series] | None:
        """The values for those fields, if machine code can find them all in one pass."""
        paths = self.shape.in_text_order({source.keys for source in used.values()})
        tight = paths and all(paths) and self.syntax.line_layout(text, self.shape)
        if not (paths and tight):
            return None
        layout, codes = replace(tight, is_known=True, escapes=b"\\" in text), np.frombuffer(text, np.uint8)
        matcher = self.syntax.line_matcher(layout.pattern(captures=paths), text)
        if not matcher or (found := matcher.spans(codes, block.rows)) is None:
            return None
        bounds = dict(zip(paths, found, strict=True))
        return {
            number: captured_values(
                codes,
                bounds[source.keys],
                replace(layout, shape=source.shape),
                as_text=source.is_text_for(self.fields[number].type),
            )
            for number, source in used.items()
        }

    def _typed(
        self, values: Mapping[int, pl.Series], line_of: Callable[[int], int], *, is_standard: bool
    ) -> dict[int, pl.Series]:
        columns = {}
        for number, own in values.items():
            source, field = self.sources[number], self.fields[number]
            assert source
            try:
                columns[number] = self._converted(own, source, field.type, is_standard)
            except DataError as error:
                row, message = self._misfit(own, source, field, error)
                raise Fault(line_of(row), message) from None
        return columns

    def _whole(self, rows: pl.DataFrame) -> pl.Series:
        """The records of a block that is not standard, with NULL for a broken one."""
        rows = rows.with_columns(pl.col("text").str.strip_chars(WHITESPACE))
        if not self.syntax.options.ignore_errors:
            return rows["text"]
        broken = learn(self.shape.copy(), rows, only_objects=self.syntax.takes_only_objects)
        return only(rows["text"], ~rows["row"].is_in([each.row for each in broken]))

    def _converted(self, values: pl.Series, source: Source, to: Type, is_standard: bool = False) -> pl.Series:
        """With `ignore_errors`, a misfit is NULL."""
        options = self.syntax.options
        rules = Rules(strict=not options.ignore_errors, is_file=True)
        if source.skips_objects:
            values = only(values, ~is_object(values))
        if not source.keys and to == t.JSON:
            return values
        is_text = source.is_text_for(to)
        if not is_text and (to.is_numeric or to == t.BOOLEAN or not source.is_spelt_as(to)):
            layout = Layout(source.shape, self.syntax.colon) if is_standard else None
            return from_json(values, with_keys(to, source.shape), rules, layout)
        texts = values if is_text else from_json(values, t.VARCHAR, rules)
        result = now(texts, converted(pl.col("x"), source.reading or _AS_TEXT, options, to))
        if rules.strict and result.null_count() > texts.null_count():
            raise DataError(f"Cannot convert {shown(texts.filter(result.is_null()).drop_nulls()[0])} to {to}.")
        return result

    def _misfit(self, values: pl.Series, source: Source, field: Field, error: DataError) -> tuple[int, str]:
        """The first row that cannot be converted, and what to say about it."""
        errors = [error]

        def fails(row: int) -> bool:
            try:
                self._converted(values.head(row + 1), source, field.type)
            except DataError as own:
                errors.append(own)
                return True
            return False

        row = bisect.bisect_left(range(len(values)), True, key=fails)
        place = f'in the column "{field.name}"' if source.key is None else f'under the key "{source.key}"'
        return row, f"has {shown(values[row])} {place}. {errors[-1]} With ignore_errors = true it is NULL."
