"""ORC files. Tasks share them out by stripes, and PyArrow decodes only the wanted columns of each."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlmr.runtime.sources.columnar import ColumnarPart, Decoder, stored_columns
from sqlmr.runtime.sources.extras import importing
from sqlmr.runtime.sources.files import File, reading
from sqlmr.runtime.sources.varints import read_varint
from sqlmr.runtime.sources.widths import guessed_bytes

_BATCH_ROWS = 65_536
# The numbers of the fields in ORC's protocol buffers that PyArrow does not show, and two of their values.
_FOOTER, _STRIPES, _WRITER, _CALENDAR, _STRIPE_ROWS = 2, 3, 9, 11, 5
_JAVA_WRITER, _GREGORIAN, _JULIAN = 0, 2, 1
_FIXED_WIDTHS = {1: 8, 5: 4}  # by wire type
_VARINT = 0


def _fields_of(message: bytes) -> dict[int, list[Any]]:
    """The values of each field of a protocol buffer: numbers for varints, and else bytes."""
    fields: dict[int, list[Any]] = {}
    place = 0
    while place < len(message):
        tag, place = read_varint(message, place)
        number, wire_type = divmod(tag, 8)
        count, place = (_FIXED_WIDTHS[wire_type], place) if wire_type in _FIXED_WIDTHS else read_varint(message, place)
        fields.setdefault(number, []).append(count if wire_type == _VARINT else message[place : place + count])
        place += 0 if wire_type == _VARINT else count
    return fields


def _as_meant(field: Any) -> Any:
    """Timestamps are in microseconds, which reach every year. Spark stores one without a zone as an integer."""
    import pyarrow as pa

    kind = field.type
    if _is_ntz(field):
        kind = pa.timestamp("us")
    elif pa.types.is_timestamp(kind):
        kind = pa.timestamp("us", kind.tz)
    elif pa.types.is_map(kind):
        kind = pa.map_(_as_meant(kind.key_field), _as_meant(kind.item_field))
    elif pa.types.is_list(kind):
        kind = pa.list_(_as_meant(kind.value_field))
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(_as_meant, kind))
    return field.with_type(kind)


@contextlib.contextmanager
def _opened(file: File) -> Iterator[Any]:
    import pyarrow as pa
    from pyarrow import orc

    with reading(file, "ORC"), file.open() as stream:
        try:
            yield orc.ORCFile(stream)
        except pa.ArrowException as error:  # some are of no class that `reading` knows
            raise ValueError(str(error)) from None


@dataclass(frozen=True)
class _Decoder:
    """`ends` has the row at which each stripe ends."""

    file: File
    ends: tuple[int, ...]

    def batches(self, places: Sequence[int], start: int, stop: int) -> Iterator[tuple[int, Any]]:
        import pyarrow as pa

        with _opened(self.file) as opened:
            schema = pa.schema(_as_meant(opened.schema.field(place)) for place in places)
            for stripe, (first, end) in enumerate(itertools.pairwise((0, *self.ends))):
                if first >= stop or end <= start:
                    continue
                try:
                    for batch in opened.iter_batches(_BATCH_ROWS, [stripe], schema.names):
                        yield first, batch.cast(schema, safe=False)
                        first += batch.num_rows
                except pa.ArrowInvalid as error:
                    if "out of range for nanosecond" not in str(error):
                        raise
                    yield from self._with_far_timestamps(schema, max(first, start), min(end, stop))

    def _with_far_timestamps(self, schema: Any, start: int, stop: int) -> Iterator[tuple[int, Any]]:
        """PyArrow has only nanoseconds for them. pyorc is far slower, since it makes Python's values."""
        import pyarrow as pa

        with importing("orc", f"{self.file.path} has a timestamp outside the years 1678 to 2261, which"):
            import pyorc
            from pyorc.converters import DateConverter, TimestampConverter

        class Micros(TimestampConverter):
            @staticmethod
            def from_orc(seconds: int, nanoseconds: int, timezone: Any) -> Any:
                return seconds * 1_000_000 + nanoseconds // 1000

        class Days(DateConverter):
            @staticmethod
            def from_orc(days: int) -> Any:
                return days

        kinds = pyorc.TypeKind
        converters: Any = {kinds.TIMESTAMP: Micros, kinds.TIMESTAMP_INSTANT: Micros, kinds.DATE: Days}
        with self.file.open() as stream:
            reader: Any = pyorc.Reader(stream, column_names=schema.names, converters=converters)  # type: ignore[arg-type]
            reader.seek(start)
            for first in range(start, stop, _BATCH_ROWS):
                rows = pa.array(reader.read(min(_BATCH_ROWS, stop - first)), pa.struct(schema))
                yield first, pa.RecordBatch.from_struct_array(rows)


class OrcPart(ColumnarPart):
    def __init__(self, file: File) -> None:
        import pyarrow as pa

        with _opened(file) as opened:
            footer = _fields_of(_fields_of(opened.reader.serialized_file_tail())[_FOOTER][0])
            counts = [_fields_of(stripe).get(_STRIPE_ROWS, [0])[0] for stripe in footer.get(_STRIPES, ())]
            if sum(counts) != opened.nrows:
                raise ValueError("its footer is damaged: the stripes do not have the file's rows.")
            schema = pa.schema(map(_as_meant, opened.schema))
            # Hive writes a file without columns for a task that had no rows.
            columns = stored_columns(file, schema, [()] * len(schema), None) if len(schema) or sum(counts) else []
        is_java = footer.get(_WRITER, [_JAVA_WRITER])[0] == _JAVA_WRITER
        is_julian = footer.get(_CALENDAR, [_JULIAN if is_java else _GREGORIAN])[0] == _JULIAN
        self._ends = tuple(itertools.accumulate(counts))
        columns = [replace(column, is_julian=is_julian and not _is_ntz(column.arrow)) for column in columns]
        super().__init__(file, columns, sum(counts))

    def ends(self) -> Sequence[int]:
        return self._ends or [0]

    def stored_bytes(self, name: str) -> float:
        return guessed_bytes(self, name)

    def decoder(self, start: int, stop: int) -> Decoder:
        return _Decoder(self.file, self._ends)


def _is_ntz(field: Any) -> bool:
    """Whether it is Spark's timestamp without a zone, whose calendar is always the Gregorian."""
    return bool((field.metadata or {}).get(b"spark.sql.catalyst.type") == b"timestamp_ntz")
