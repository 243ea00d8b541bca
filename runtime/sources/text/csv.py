"""CSV: checks every record, gathers the evidence for the types, and parses blocks."""

import codecs
import functools
import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.catalog import Field
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.registry import shown
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text.content import Fault, for_polars, line_ended, lines_in
from sqlmr.runtime.sources.text.evidence import Evidence, Place, Sighting, with_cells
from sqlmr.runtime.sources.text.layout import Layout, column_names
from sqlmr.runtime.sources.text.lines import raw_lines
from sqlmr.runtime.sources.text.readings import (
    Reading,
    converted,
    declared_types,
    is_missing,
    no_evidence,
    spellings_for,
)
from sqlmr.runtime.sources.text.records import RECORD, literal
from sqlmr.runtime.sources.text.spellings import COMMA, is_word
from sqlmr.runtime.sources.text.survey import Block, Parser, Scanned, Syntax


class CsvFacts(NamedTuple):
    """The evidence for each column's type, and the last record.

    `has_bare` says that a file which seemed to quote all its fields does not. Of a sheet, `columns` covers the cells
    of text, `typed` those with a type of their own, and `errors` those with an error.
    """

    columns: tuple[Evidence, ...]
    last: Sighting | None = None
    has_bare: bool = False
    typed: tuple[Evidence, ...] = ()
    errors: tuple[Evidence, ...] = ()


# Polars compiles no longer pattern, and a text this short takes less time to cut up than a pattern to compile.
_LONGEST_PATTERN = 60_000
_SHORT_TEXT = 100_000
FIELDS = pl.col("fields")


def _has_bare_returns(text: bytes) -> bool:
    return b"\r" in text and text.count(b"\r") > text.count(b"\r\n")


@dataclass(frozen=True)
class CsvSyntax(Syntax[CsvFacts]):
    layout: Layout
    options: Options
    quoted_empty_is_null: bool = False

    @property
    def needs_line_numbers(self) -> bool:  # type: ignore[override]
        return bool(self.options.skip_lines)

    def no_facts(self) -> CsvFacts:
        """What is known before any record. A named column that is to be text needs no evidence."""
        names = column_names(self.layout, self.options)
        declared = declared_types(names, self.options)
        default = t.VARCHAR if self.options.all_varchar else None
        unknown = no_evidence(self.options)
        is_text = [
            written and declared.get(name, default) == t.VARCHAR
            for name, written in zip(names, self.layout.names, strict=True)
        ]
        return CsvFacts(tuple(Evidence(()) if own else unknown for own in is_text))

    def scan(self, text: bytes, facts: CsvFacts, start: Place, is_last: bool) -> Scanned[CsvFacts]:
        """One pattern checks the form and the types of a whole record. Only those that fail it are cut up."""
        self._check_lines(text)
        quiet = self._quiet_record(facts) if len(text) > _SHORT_TEXT else None
        skips = any(0 <= line - start.line <= len(text) for line in self.options.skip_lines or ())
        if quiet and not skips and not self.options.max_line_size:
            lines = raw_lines(text).select(record="line")
            may_be_blank = RECORD.str.contains(self.layout.dialect.blank)
            passed_over = self._is_passed_over() if self.layout.dialect.comment else may_be_blank
            checks = RECORD.str.contains(quiet).sum(), passed_over.any().alias("doubtful")
            count, good, doubtful = lines.select(pl.len(), *checks).collect(engine="streaming").row(0)
            if doubtful and count == good:
                good -= lines.select(self._is_passed_over().sum()).collect(engine="streaming").item()
            if count == good and not text.endswith(b"\r") and (b"\r" not in text or lines_in(text) <= count):
                last = text[text.rfind(b"\n", 0, -1) + 1 :].decode().rstrip("\r\n")
                return Scanned(count, count, True, facts._replace(last=Sighting(Place(start.offset, count - 1), last)))

        records, unfinished = self.layout.dialect.records(text), ""
        if not is_last and records.tail(1).select(RECORD.str.contains(f"^{self.layout.dialect.unfinished}")).item():
            cut = len(text) - records["size"][-1]
            text, unfinished, records = text[:cut], text[cut:].decode(), records.head(-1)
        kept = self._kept(records, start.line)
        kept = self._within_size(kept)
        loud = kept.lazy().filter(~RECORD.str.contains(quiet)).collect(engine="streaming") if quiet else kept
        rows = self._cut(loud)
        self._check_for_headers(rows)
        facts = self._with_rows(facts, rows, start.offset)
        last_row = Sighting(Place(start.offset, kept["line"][-1]), kept["record"][-1]) if kept.height else facts.last
        facts = facts._replace(last=last_row, has_bare=facts.has_bare or loud.select(self._has_bare().any()).item())
        standard = kept.height == records.height and rows.height == loud.height and not _has_bare_returns(text)
        standard = standard and rows.select(self._is_standard().all()).item()
        return Scanned(kept.height - loud.height + rows.height, lines_in(text), standard, facts, unfinished)

    def scan_together(self, texts: Sequence[bytes], offset: int) -> list[Scanned[CsvFacts]] | None:
        """What `scan` finds in the first block of each of several files, at the fixed cost of one.

        None if a record runs on from one text into the next. A fault's line is of no use.
        """
        dialect, known = self.layout.dialect, self.no_facts().columns
        ended = list(map(line_ended, texts))
        firsts = pl.Series([0, *itertools.accumulate(map(lines_in, ended[:-1]))], dtype=pl.Int64)
        number = (pl.lit(firsts).search_sorted(pl.col("line"), side="right") - 1).cast(pl.Int64)
        own_line = pl.col("line") - pl.lit(firsts).gather(number)
        for text in texts:
            self._check_lines(text)
        records = dialect.records(b"".join(ended))
        if not firsts.is_in(records["line"].implode()).all() or not records.select(dialect.is_whole().all()).item():
            return None
        kept = self._within_size(self._kept(records, -1))
        rows = self._cut(kept)
        self._check_for_headers(rows)
        # Each column of each file counts as a column of one wide table.
        cells = self._cells(rows).with_columns(column=number * len(known) + pl.col("column"), line=own_line)
        columns = with_cells(known * len(texts), cells, offset, spellings_for(self.options))

        is_row = pl.col("line").is_in(rows["line"].implode())
        is_kept = pl.col("line").is_in(kept["line"].implode())
        is_standard = pl.col("line").is_in(rows.filter(self._is_standard())["line"].implode())
        summaries = (
            records.with_columns(number=number, own=own_line, row=is_row, kept=is_kept, standard=is_standard)
            .with_columns(bare=pl.col("kept") & self._has_bare())
            .group_by("number", maintain_order=True)
            .agg(pl.sum("row"), pl.all("standard"), pl.any("bare"), pl.col("own", "record").filter("kept").last())
        )
        scans = []
        for text, (n, count, standard, has_bare, line, last) in zip(texts, summaries.iter_rows(), strict=True):
            sighting = None if last is None else Sighting(Place(offset, line), last)
            facts = CsvFacts(columns[n * len(known) : (n + 1) * len(known)], sighting, has_bare)
            scans.append(Scanned(count, lines_in(text), standard and not _has_bare_returns(text), facts))
        return scans

    def merged(self, first: CsvFacts, second: CsvFacts) -> CsvFacts:
        return CsvFacts(
            tuple(map(operator.add, first.columns, second.columns)),
            max(filter(None, [first.last, second.last]), default=None),
            first.has_bare or second.has_bare,
            tuple(map(operator.add, first.typed, second.typed)),
            tuple(map(operator.add, first.errors, second.errors)),
        )

    def passed_over_too_much(self, assumed: CsvFacts, found: CsvFacts) -> bool:
        pairs = zip(assumed.columns, found.columns, strict=True)
        return any(after.overturns(before, spellings_for(self.options)) for before, after in pairs)

    def starts_record(self, text: bytes) -> bool:
        dialect = self.layout.dialect
        records = self._kept(dialect.records(text).head(-1), -1)
        fits = dialect.is_whole() & dialect.fields().list.len().is_between(self.layout.least, len(self.layout.names))
        return bool(records.select(fits.all()).item())

    def rows(self, text: bytes, first_line: int) -> pl.DataFrame:
        """The `line`, the `record` and the `fields` of each row."""
        return self._cut(self._within_size(self._kept(self.layout.dialect.records(text), first_line)))

    def value(self, field: pl.Expr) -> pl.Expr:
        """The text of a field as `Dialect.fields` gives it, or NULL."""
        dialect = self.layout.dialect
        written = dialect.trimmed(field)
        text = self.with_nulls(dialect.value(written), written.is_not_null())
        if self.keeps_quoted_nulls:
            return pl.when(written.str.starts_with(dialect.quote)).then(dialect.value(written)).otherwise(text)
        return text

    @property
    def keeps_quoted_nulls(self) -> bool:
        """Whether a `nullstr` in quotes is text. Polars cannot tell it from a bare one."""
        return bool(self.options.nullstr and self.options.allow_quoted_nulls is False and self.layout.dialect.quote)

    def with_nulls(self, text: pl.Expr, is_present: pl.Expr | bool = True) -> pl.Expr:
        """Applies `nullstr`, which takes the place of the empty field. That is NULL in the text that is given."""
        if self.options.nullstr is not None:
            text = pl.when(is_present).then(text.fill_null(""))
        nulls = [""] if self.options.nullstr is None and self.quoted_empty_is_null else list(self.options.nullstr or ())
        return pl.when(~text.is_in(nulls)).then(text) if nulls else text

    def _check_lines(self, text: bytes) -> None:
        """Raises a fault at the first record that ends otherwise than the option new_line says."""
        wanted = (self.options.new_line or "").encode()
        if not wanted or text.count(b"\r") + text.count(b"\n") == text.count(wanted) * len(wanted):
            return
        dialect = self.layout.dialect
        records = dialect.records(text).with_columns(stop=pl.col("size").cum_sum())
        for line, stop in records.filter(dialect.is_whole()).select("line", "stop").iter_rows():
            end = b"\r\n" if text.endswith(b"\r\n", 0, stop) else text[stop - 1 : stop]
            if end in b"\r\n" and end != wanted:
                raise Fault(line, f"ends with {end.decode()!r}, but the option new_line is {wanted.decode()!r}.")

    def _within_size(self, records: pl.DataFrame) -> pl.DataFrame:
        """Raises a fault at the first record that is longer than the option max_line_size, or leaves such out."""
        if not (most := self.options.max_line_size):
            return records
        fits = RECORD.str.len_bytes() <= most
        if not self.options.ignore_errors and (long := records.filter(~fits)).height:
            raise Fault(long["line"][0], f"is longer than max_line_size, which is {most:,} bytes.")
        return records.filter(fits)

    def _has_bare(self) -> pl.Expr:
        """Whether a record has a field without quotes, in a file that seemed to have none."""
        dialect = self.layout.dialect
        is_bare = ~dialect.trimmed(pl.element()).str.starts_with(dialect.quote)
        return dialect.fields().list.eval(is_bare).list.any() if self.layout.quotes_all else pl.lit(False)

    def _is_standard(self) -> pl.Expr:
        """Whether Polars reads a row as `_cut` does."""
        is_full = (FIELDS.list.len() == len(self.layout.names)) & (RECORD != "")
        return is_full & RECORD.str.contains(self.layout.dialect.standard_record)

    def _quiet_record(self, facts: CsvFacts) -> str | None:
        dialect, wants_quotes = self.layout.dialect, self.layout.quotes_all and not facts.has_bare
        quote = literal(dialect.quote)

        @functools.cache
        def field(pattern: str | None) -> str:
            if pattern is None:
                return dialect.standard_quoted if wants_quotes else dialect.padded_field
            if dialect.separator not in ",;\t|" or dialect.quote not in '"':
                return ""
            bare = pattern.replace(COMMA, r"[^\s\S]") if dialect.separator == "," else pattern
            if wants_quotes:
                return f"{quote}(?:{pattern}){quote}"
            return f"(?:{bare}|{quote}(?:{pattern}){quote})" if quote else f"(?:{bare})"

        fields = [field(evidence.quiet(spellings_for(self.options))) for evidence in facts.columns]
        pattern = f"^{literal(dialect.separator).join(fields)}$"
        return pattern if len(pattern) < _LONGEST_PATTERN else None

    def _is_passed_over(self) -> pl.Expr:
        dialect = self.layout.dialect
        blank = RECORD.str.contains(dialect.blank)
        is_row = RECORD.str.contains(f"{literal(dialect.quote)}") if dialect.quote else pl.lit(False)
        if self.layout.keeps_blank_rows:
            is_row = RECORD.str.count_matches(dialect.separator, literal=True) == len(self.layout.names) - 1
        return dialect.is_comment() | (blank & ~(is_row & (not self.layout.quotes_all)))

    def _kept(self, records: pl.DataFrame, first_line: int) -> pl.DataFrame:
        skipped = [line - first_line for line in self.options.skip_lines or ()] if first_line >= 0 else []
        return records.filter(
            ~self._is_passed_over() & ~pl.col("line").is_in(pl.Series(skipped, dtype=pl.Int64).implode())
        )

    def _cut(self, records: pl.DataFrame) -> pl.DataFrame:
        """Raises a fault at the first broken record, unless the options say what to do with such."""
        dialect, most = self.layout.dialect, len(self.layout.names)
        least = 1 if self.options.null_padding else self.layout.least
        is_good = dialect.is_whole() & FIELDS.list.len().is_between(least, most)
        if self.layout.spare:
            is_good &= self.value(FIELDS.list.get(most - 1, null_on_oob=True)).fill_null("") == ""
        rows = (
            records.lazy().with_columns(fields=dialect.fields()).with_columns(good=is_good).collect(engine="streaming")
        )
        if not self.options.ignore_errors and not rows["good"].all():
            line, record, count, is_whole = (
                rows.filter(~pl.col("good")).select("line", RECORD, FIELDS.list.len(), whole=dialect.is_whole()).row(0)
            )
            raise Fault(line, self._broken(record, count if is_whole else None))
        return rows.filter("good").select("line", "record", "fields")

    def _broken(self, record: str, count: int | None) -> str:
        start = shown(record.splitlines()[0] if record else "")
        if count is None:
            return (
                f"has a quote that is not closed where its field ends: {start}. "
                "Give the option quote = '' if quotes mean nothing here, or escape = '\\' if that escapes them."
            )
        wanted = len(self.layout.names) - self.layout.spare
        remedy = "null_padding = true to fill in short rows" if count < wanted else "delim if the separator is wrong"
        return (
            f"has {count} field{'s' * (count != 1)}, but the table has {wanted} "
            f"(separated by {self.layout.dialect.separator!r}): {start}. Give the option {remedy}, "
            "skip to pass over lines above the header, or skip_lines to leave out a footnote."
        )

    def _with_rows(self, facts: CsvFacts, rows: pl.DataFrame, offset: int) -> CsvFacts:
        return facts._replace(columns=with_cells(facts.columns, self._cells(rows), offset, spellings_for(self.options)))

    def _cells(self, rows: pl.DataFrame, wanted: pl.Expr | bool = True) -> pl.DataFrame:
        """The `column`, `line` and `text` of the fields that are filled. `wanted` tests them as they are written."""
        cells = rows.lazy().select("line", FIELDS, column=pl.int_ranges(FIELDS.list.len())).explode("fields", "column")
        cells = cells.filter(wanted)
        cells = cells.select("column", "line", text=self.value(FIELDS)).filter(pl.col("text") != "")
        return cells.collect(engine="streaming")

    def _check_for_headers(self, rows: pl.DataFrame) -> None:
        if not self.layout.has_header or self.options.skip_lines is not None or self.options.all_varchar:
            return
        named = [(n, name) for n, name in enumerate(self.layout.names) if name]
        if len({name for _, name in named}) > 1 and any(is_word(name) for _, name in named):
            for number, name in named:
                rows = rows.filter(self.value(FIELDS.list.get(number, null_on_oob=True)) == name)
                if not rows.height:
                    return
            raise Fault(rows["line"][0], "repeats the header, as if a second table began. List it in skip_lines.")


@dataclass(frozen=True)
class CsvParser(Parser):
    """`sources` has each field's place and reading in this file; None if the file lacks it."""

    syntax: CsvSyntax
    fields: tuple[Field, ...]
    sources: tuple[tuple[int, Reading] | None, ...]

    def parse(self, text: bytes, block: Block, start: int, stop: int) -> pl.DataFrame:
        places = sorted({source[0] for source in self.sources if source})
        if not places:
            rows = pl.LazyFrame().select(pl.repeat(True, stop - start).alias("filler"))
        else:
            rows = self._texts(text, block, places)
            rows = rows if stop - start == block.rows else rows.slice(start, stop - start)
        values, failures = {}, {}
        for number, (field, source) in enumerate(zip(self.fields, self.sources, strict=True)):
            values[str(number)] = pl.lit(None, dtype_of(field.type))
            if source:
                cell = pl.col(f"t{source[0]}")
                values[str(number)] = self._converted(*source, field.type)
                if field.type != t.VARCHAR and source[1].type not in (field.type, t.NULL):
                    failures[number] = pl.when(pl.col(str(number)).is_null() & ~is_missing(cell)).then(cell)
        rows = rows.with_columns(**values)
        if not failures:
            return rows.select(list(values) or ["filler"]).collect(engine="streaming")
        frame = rows.collect(engine="streaming").with_row_index(offset=start)
        for number, culprit in failures.items():
            if not self.syntax.options.ignore_errors and (bad := frame.select("index", culprit).drop_nulls()).height:
                field, (row, cell) = self.fields[number], bad.row(0)
                line = self.syntax.rows(text, block.first_line)["line"][row]
                raise Fault(line, f'has {shown(cell)} in the column "{field.name}", which is {field.type}.')
            frame = frame.filter(culprit.is_null())
        return frame.select(list(values))

    def _converted(self, place: int, reading: Reading, to: Type) -> pl.Expr:
        return converted(pl.col(f"t{place}"), reading, self.syntax.options, to)

    def _texts(self, text: bytes, block: Block, places: list[int]) -> pl.LazyFrame:
        """The text of the fields at some places, in columns named as in `t0`."""
        syntax, layout = self.syntax, self.syntax.layout
        # Polars would drop a leading U+FEFF, even after a skipped line.
        if not block.standard or syntax.keeps_quoted_nulls or text.startswith(codecs.BOM_UTF8):
            return self._cut_texts(text, block.first_line, places).lazy()
        source, added = for_polars(text)
        rows = pl.scan_csv(
            source,
            has_header=False,
            skip_lines=added,
            separator=layout.dialect.separator,
            quote_char=layout.dialect.quote or None,
            schema={f"t{n}": pl.String for n in range(len(layout.names))},
        ).select(f"t{n}" for n in places)
        values = [syntax.with_nulls(pl.col(f"t{n}")).alias(f"t{n}") for n in places]
        untyped = {source[0] for source in self.sources if source and source[1].spelling is None}
        if not untyped:
            return rows.select(values)
        # Only columns of text can have blanks around them in a standard block. Those rows are cut up again.
        texts = [pl.col(f"t{n}").str for n in untyped]
        is_padded = pl.any_horizontal(
            own.strip_chars(layout.dialect.blanks).str.len_bytes() < own.len_bytes() for own in texts
        )
        frame = rows.select(*values, padded=is_padded).collect(engine="streaming")
        numbers = frame.drop_in_place("padded").fill_null(False).arg_true()
        if numbers.is_empty():
            return frame.lazy()
        lines = raw_lines(text).with_row_index().collect()
        if lines.height != frame.height:  # a record has several lines
            return self._cut_texts(text, block.first_line, places).lazy()
        lines = lines[numbers].filter(~pl.col("line").str.contains(layout.dialect.standard_record))
        if lines.height:
            again = self._cut_texts(lines["line"].str.join("\n").item().encode(), -1, places)
            frame = pl.DataFrame([old.scatter(lines["index"], new) for old, new in zip(frame, again, strict=True)])
        return frame.lazy()

    def _cut_texts(self, text: bytes, first_line: int, places: list[int]) -> pl.DataFrame:
        cells = {f"t{n}": self.syntax.value(FIELDS.list.get(n, null_on_oob=True)) for n in places}
        return self.syntax.rows(text, first_line).lazy().select(**cells).collect(engine="streaming")
