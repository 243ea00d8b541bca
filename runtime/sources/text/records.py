"""Cuts delimited text into records and fields, however untidy it is.

Polars' CSV reader pads short rows and loses rows at a stray quote, so it gets only text that these patterns pass.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

_END = r"(?:\r\n|\n|\r|\z)"
RECORD = pl.col("record")


def literal(character: str) -> str:
    return rf"\x{ord(character):02x}" if character else ""


@dataclass(frozen=True)
class Dialect:
    """`escape` is empty if a quote within quotes is doubled."""

    separator: str
    quote: str = '"'
    escape: str = ""
    comment: str = ""

    @functools.cached_property
    def blanks(self) -> str:
        return " \t\u00a0".replace(self.separator, "")

    @functools.cached_property
    def _inside(self) -> str:
        quote, escape = literal(self.quote), literal(self.escape)
        return f"(?:[^{quote}{escape}]|{quote}{quote}" + (f"|{escape}(?s:.))*" if escape else ")*")

    @functools.cached_property
    def field(self) -> str:
        separator, quote, pad = literal(self.separator), literal(self.quote), f"[{self.blanks}]*"
        ends = rf"{separator}{literal(self.comment)}\r\n"
        bare = f"(?:[^{self.blanks}{quote}{ends}][^{ends}]*)?"
        return f"{pad}(?:{quote}{self._inside}{quote}{pad}|{bare})" if quote else pad + bare

    @functools.cached_property
    def standard_field(self) -> str:
        """What Polars reads as `fields` would."""
        banned = rf"{literal(self.quote)}{literal(self.separator)}{literal(self.comment)}\r\n"
        bare = f"(?:[^{self.blanks}{banned}](?:[^{banned}]*[^{self.blanks}{banned}])?)?"
        return f"(?:{self.standard_quoted}|{bare})" if self.quote else bare

    @functools.cached_property
    def padded_field(self) -> str:
        """What Polars reads as `fields` would, but for the blanks around a field without quotes."""
        bare = rf"[^{literal(self.quote)}{literal(self.separator)}{literal(self.comment)}\r\n]*"
        return f"(?:{self.standard_quoted}|{bare})" if self.quote else bare

    @functools.cached_property
    def standard_record(self) -> str:
        return f"^{self.standard_field}(?:{literal(self.separator)}{self.standard_field})*$"

    @functools.cached_property
    def standard_quoted(self) -> str:
        quote, escape = literal(self.quote), literal(self.escape)
        return f"{quote}(?:[^{quote}{escape}]|{quote}{quote})*{quote}"

    @functools.cached_property
    def record(self) -> str:
        return f"{self.field}(?:{literal(self.separator)}{self.field})*"

    @functools.cached_property
    def unfinished(self) -> str:
        """A record that ends inside quotes."""
        opening = f"[{self.blanks}]*{literal(self.quote)}{self._inside}" if self.quote else r"[^\s\S]"
        return rf"(?:{self.field}{literal(self.separator)})*{opening}\z"

    @functools.cached_property
    def blank(self) -> str:
        """A record of empty fields."""
        cell = f"[{self.blanks}]*(?:{literal(self.quote) * 2}[{self.blanks}]*)?"
        return f"^{cell}(?:{literal(self.separator)}{cell})*$"

    @functools.cached_property
    def _comment(self) -> str:
        return rf"(?:{literal(self.comment)}[^\r\n]*)?" if self.comment else ""

    def few_records(self, text: str) -> Iterator[tuple[str, list[str], bool]]:
        """Each record with its line end, its trimmed fields, and whether it is well formed.

        It does in Python what `records` and `fields` do, since starting Polars costs more than a few records do.
        A line that is only a comment has no fields.
        """
        pattern = rf"({self.record}){self._comment}{_END}|{self.unfinished}|[^\r\n]*{_END}"
        field = re.compile(f"({self.field}){literal(self.separator)}")
        for match in re.finditer(pattern.replace(r"\z", r"\Z"), text):
            if not match[0]:
                return
            record = match[0].rstrip("\r\n") if match[1] is None else match[1]
            has_quotes = self.quote and self.quote in record
            fields = field.findall(record + self.separator) if has_quotes else record.split(self.separator)
            is_comment = self.comment and match[0].startswith(self.comment)
            yield match[0], [] if is_comment else [each.strip(self.blanks) for each in fields], match[1] is not None

    def unquoted(self, trimmed: str) -> str:
        """What `value` gives for one field, but the empty string for NULL."""
        if not self.quote or not trimmed.startswith(self.quote):
            return trimmed
        inside, quote, escape = trimmed[1:].removesuffix(self.quote), literal(self.quote), literal(self.escape)
        if self.escape:
            return re.sub(f"{escape}([{quote}{escape}])|{quote}({quote})", r"\1\2", inside)
        return inside.replace(self.quote * 2, self.quote)

    def records(self, text: bytes) -> pl.DataFrame:
        """Each `record` without its comment and line end, its `size` with them, and its first `line`.

        A malformed record is one line.
        """
        pattern = rf"{self.record}{self._comment}{_END}|{self.unfinished}|[^\r\n]*{_END}"
        found = pl.Series("record", [text]).cast(pl.String).str.extract_all(pattern).explode(empty_as_null=False)
        breaks = RECORD.str.count_matches("\n", literal=True)
        if b"\r" in text:
            breaks = RECORD.str.count_matches(r"\r\n?|\n")
        record = RECORD.str.strip_suffix("\n").str.strip_suffix("\r")
        if self.comment:  # a line that is only a comment stays one, so as not to be taken for an empty field
            bare = record.str.extract(f"^({self.record}){self._comment}$")
            record = pl.when(bare != "").then(bare).otherwise(record)
        return (
            found.to_frame()
            .filter(RECORD != "")
            .select(record=record, size=RECORD.str.len_bytes(), line=(breaks.cum_sum() - breaks).cast(pl.Int64))
        )

    def is_comment(self) -> pl.Expr:
        return RECORD.str.starts_with(self.comment) if self.comment else pl.lit(False)

    def is_whole(self) -> pl.Expr:
        return RECORD.str.contains(f"^{self.record}$")

    def fields(self) -> pl.Expr:
        """A list of each record's fields as they are written, each with a separator after it."""
        return (RECORD + self.separator).str.extract_all(self.field + literal(self.separator))

    def trimmed(self, field: pl.Expr) -> pl.Expr:
        return field.str.head(-1).str.strip_chars(self.blanks)

    def value(self, trimmed: pl.Expr) -> pl.Expr:
        """NULL for an empty field that has no quotes."""
        bare = pl.when(trimmed != "").then(trimmed)
        if not self.quote:
            return bare
        inside = trimmed.str.strip_prefix(self.quote).str.strip_suffix(self.quote)
        if self.escape:
            quote, escape = literal(self.quote), literal(self.escape)
            inside = inside.str.replace_all(f"{escape}([{quote}{escape}])|{quote}({quote})", "${1}${2}")
        else:
            inside = inside.str.replace_all(self.quote * 2, self.quote, literal=True)
        return pl.when(trimmed.str.starts_with(self.quote)).then(inside).otherwise(bare)
