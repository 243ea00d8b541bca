"""Surveys a JSON file: checks every record, and finds the shape of all of them.

The records that match the pattern of the shape so far say nothing new, and cost one pass. Python parses only others.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.runtime.kernels.json.layouts import Layout, comma_in
from sqlmr.runtime.kernels.json.lookup import members
from sqlmr.runtime.kernels.json.matchers import Matcher, matcher_for
from sqlmr.runtime.kernels.json.shapes import Kinds, Shape, parsed
from sqlmr.runtime.kernels.json.spelling import as_text
from sqlmr.runtime.kernels.json.syntax import WHITESPACE, cause_of
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text.content import Fault, lines_in
from sqlmr.runtime.sources.text.evidence import Evidence, Place, with_cells
from sqlmr.runtime.sources.text.json_documents import Framing, Records, records_in
from sqlmr.runtime.sources.text.readings import no_evidence, spellings_for
from sqlmr.runtime.sources.text.spellings import MISSING
from sqlmr.runtime.sources.text.survey import Scanned, Syntax

_FIRST_LESSON = 64  # records
_GROWTH = 4
_NO_STRING = r"[^\s\S]"
_LINE_END = "\n?"
_TEXT = pl.col("text")


class JsonFacts(NamedTuple):
    """The shape of the records, and the evidence for dates among the keys that hold strings."""

    shape: Shape
    texts: Mapping[str, Evidence]


class Broken(NamedTuple):
    row: int
    error: ValueError | RecursionError


def holds_only_strings(shape: Shape) -> bool:
    return shape.holds_only(Kinds.STRING)


def learn(shape: Shape, records: pl.DataFrame, *, only_objects: bool) -> Iterator[Broken]:
    """Widens the shape to cover the `text` of each `row`, but for the broken ones, which it gives in their order."""
    count = _FIRST_LESSON
    while len(records):
        if shape.kinds and len(records) > _FIRST_LESSON:
            records = records.filter(~Layout(shape, None).fits(records["text"]))
        for row, text in records.head(count).iter_rows():
            try:
                value = parsed(text)
                if only_objects and not isinstance(value, dict):
                    raise ValueError("it is no object")
                shape.add(value)
            except (ValueError, RecursionError) as error:
                yield Broken(row, error)
        records, count = records.slice(count), count * _GROWTH


@dataclass(frozen=True)
class JsonSyntax(Syntax[JsonFacts]):
    """A block is standard if all its records fit the layout of the shape with this `colon`.

    If the file `is_large`, its patterns are worth compiling.
    """

    options: Options
    framing: Framing
    colon: str
    is_large: bool = False

    @property
    def takes_only_objects(self) -> bool:
        return self.options.records == "true" or (self.framing == "lines" and self.options.records == "auto")

    def no_facts(self) -> JsonFacts:
        most_keys = self.options.map_inference_threshold
        return JsonFacts(Shape(most_keys if most_keys >= 0 else float("inf")), {})

    def scan(self, text: bytes, facts: JsonFacts, start: Place, is_last: bool) -> Scanned[JsonFacts]:
        layout, strings = Layout(facts.shape, self.colon), self._quiet_strings(facts)
        tight = self.line_layout(text, facts.shape)
        matcher = tight and self.line_matcher(tight.pattern(strings), text)
        if matcher and (count := matcher.count(np.frombuffer(text, np.uint8))):
            return Scanned(count, count, True, facts)
        records = records_in(text, self.framing, is_last=is_last)
        is_known = layout.fits(records.texts, strings, ending=_LINE_END)
        rows, standard = len(records.texts), True
        if not is_known.all():
            news = pl.DataFrame({"row": (~is_known).arg_true(), "text": records.texts.filter(~is_known)})
            filled = news.filter(_TEXT.str.strip_chars(WHITESPACE) != "")
            rows -= len(news) - len(filled)
            facts = self._with_news(facts, filled, records, start)
            standard = bool(Layout(facts.shape, self.colon).fits(filled["text"], ending=_LINE_END).all())
        lines = len(records.texts) if self.framing == "lines" else lines_in(text[: records.end])
        return Scanned(rows, lines, standard, facts, text[records.end :].decode())

    def line_layout(self, text: bytes, shape: Shape) -> Layout | None:
        """The layout of lines that are spaced as the first is, if that is in one of the two usual ways.

        It has no whitespace to choose from, so none of its records goes past a line's end.
        """
        first = text[: max(text.find(b"\n"), 0)].decode().removesuffix("\r")
        comma = self.framing == "lines" and comma_in([first], self.colon)
        return Layout(shape, self.colon, comma) if comma else None

    def line_matcher(self, pattern: str | None, text: bytes) -> Matcher | None:
        return matcher_for(pattern and rf"{pattern}\r?\n", len(text), is_in_large_file=self.is_large)

    def _quiet_strings(self, facts: JsonFacts) -> dict[str, str]:
        """For each key whose strings may all be dates, the pattern of those that would change nothing."""
        spellings, patterns = spellings_for(self.options), {}
        for key, evidence in facts.texts.items():
            if evidence.fits:
                is_settled = evidence.quiet(spellings) not in ("", MISSING)
                patterns[key] = f'"(?:{spellings[evidence.fits[0]].pattern})"' if is_settled else _NO_STRING
        return patterns

    def _with_news(self, facts: JsonFacts, news: pl.DataFrame, records: Records, start: Place) -> JsonFacts:
        shape, broken = facts.shape.copy(), []
        news = news.with_columns(_TEXT.str.strip_chars(WHITESPACE))
        for row, error in learn(shape, news, only_objects=self.takes_only_objects):
            if not self.options.ignore_errors or self.framing != "lines":
                raise self._fault(records.line_of(row), records.texts[row].strip(WHITESPACE), error)
            broken.append(row)
        news = news.filter(~pl.col("row").is_in(broken)) if broken else news

        dated = no_evidence(self.options, lambda each: each.type.is_timestamp or each.type in (t.DATE, t.TIME))
        texts = {key: facts.texts.get(key, dated) for key, own in shape.members.items() if holds_only_strings(own)}
        keys = [key for key, evidence in texts.items() if evidence.fits]
        cells = []
        for number, (key, values) in enumerate(zip(keys, map(as_text, members(news["text"], keys)), strict=True)):
            if values.str.contains(f"^(?:{MISSING})$").any():  # JSON has its own null, so "-" is a value
                texts[key] = Evidence(())
            else:
                cells.append(pl.DataFrame({"line": news["row"], "text": values}).with_columns(column=number))
        if cells:
            known = [texts[key] for key in keys]
            found = with_cells(known, pl.concat(cells).drop_nulls(), start.offset, spellings_for(self.options))
            texts |= {key: _on_lines(own, old, records) for key, own, old in zip(keys, found, known, strict=True)}
        return JsonFacts(shape, texts)

    def _fault(self, line: int, record: str, error: ValueError | RecursionError) -> Fault:
        cause, place = str(error) if isinstance(error, ValueError) else "it is nested too deeply", 0
        if isinstance(error, json.JSONDecodeError):
            line, place = line + error.lineno - 1, max(error.pos - 30, error.pos - error.colno + 1)
            has_last_comma = record[: error.pos].rstrip().endswith(",") and record.startswith(("]", "}"), error.pos)
            cause = "a comma stands after the last item" if has_last_comma else cause_of(error)
            cause += f" at character {error.colno}" if self.framing == "lines" else ""
        wanted = "a JSON object" if self.takes_only_objects else "JSON"
        return Fault(line, f"is not {wanted}: {cause}: {record[place : place + 60]!r}.")

    def merged(self, first: JsonFacts, second: JsonFacts) -> JsonFacts:
        both = {key: first.texts[key] + second.texts[key] for key in first.texts.keys() & second.texts.keys()}
        shape = first.shape.copy().merge(second.shape)
        texts = {**first.texts, **second.texts, **both}
        return JsonFacts(shape, {key: texts[key] for key, own in shape.members.items() if holds_only_strings(own)})

    def passed_over_too_much(self, assumed: JsonFacts, found: JsonFacts) -> bool:
        own = spellings_for(self.options)
        return any(after.overturns(assumed.texts.get(key, Evidence(())), own) for key, after in found.texts.items())


def _on_lines(evidence: Evidence, before: Evidence, records: Records) -> Evidence:
    """With the lines of its new sightings in place of their rows."""
    moved = {
        kind: each._replace(place=each.place._replace(line=records.line_of(each.place.line)))
        for kind, each in evidence.seen.items()
        if each is not before.seen.get(kind)
    }
    return Evidence(evidence.fits, {**evidence.seen, **moved})
