"""COPY: each batch of each task becomes a staged file, and only those of the attempts that count are published."""

import io
import shutil
import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Limit, Query
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.binder.context import unique_names
from sqlmr.compiler.catalog import Field
from sqlmr.compiler.functions import session
from sqlmr.compiler.functions.table import call
from sqlmr.compiler.modification import rows_for
from sqlmr.compiler.statements import Copy
from sqlmr.compiler.time_zones import UTC
from sqlmr.errors import BindError, LimitError, SourceError, did_you_mean
from sqlmr.runtime.kernels import export
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.failures import check_row_count, translating_errors
from sqlmr.runtime.kernels.sizes import size_of
from sqlmr.runtime.sources.columnar import scan_options
from sqlmr.runtime.sources.files import File, absolute
from sqlmr.runtime.sources.partitions import folder_name
from sqlmr.runtime.writing import pyarrow_files, workbook
from sqlmr.runtime.writing.disk import created
from sqlmr.runtime.writing.encoders import Arrow, Csv, Encoder, JsonLines, Parquet, encoded, packed
from sqlmr.runtime.writing.options import checked_options, format_for
from sqlmr.runtime.writing.places import Place

Written = dict[str, Any]

_SUFFIXES = {"parquet": ".parquet", "csv": ".csv", "json": ".jsonl", "excel": ".xlsx", "arrow": ".arrow"}
_CODECS = {".gz": "gzip", ".zst": "zstd", ".gzip": "gzip", ".zstd": "zstd"}
_FORMAT_OPTIONS = {
    kind: "dateformat" if kind == t.DATE else "timestampformat" for kind in t.TEMPORAL if kind.has_infinity
}
_COPIED_BYTES = 8_000_000
# Pieces that are encoded again as one file stay well below so many times their size.
_MOST_GROWTH = 2


@dataclass(frozen=True)
class _Staged:
    """`keys` are the places of the partition columns, and `kept` those of the columns that the files hold.

    With no `encoder` the rows stay in the kernels' form. If `is_final`, each file is complete by itself.
    """

    description: str
    folder: str
    fields: tuple[Field, ...]
    keys: tuple[int, ...]
    kept: tuple[int, ...]
    encoder: Encoder | None
    codec: str | None
    header: bool
    is_final: bool

    @property
    def written_fields(self) -> list[Field]:
        return [self.fields[place] for place in self.kept]

    def write(self, rows: pl.DataFrame, task: int, batch: int) -> list[Written]:
        keys = {f"k{n}": export.to_strings(rows.to_series(n), self.fields[n].type) for n in self.keys}
        rows = rows.select(pl.nth(self.kept))
        groups = rows.with_columns(**keys).partition_by(list(keys), as_dict=True, include_key=False) if keys else None
        return [self.stage(part, key) for key, part in ({(): rows} if groups is None else groups).items()]

    def stage(self, rows: pl.DataFrame, key: Sequence[Any]) -> Written:
        has_null_row = bool(rows.select(pl.all_horizontal(pl.all().is_null()).any()).item())
        data = encoded(self.encoder, rows, self.written_fields) if self.encoder else rows.write_ipc(None).getvalue()
        with created(path := f"{self.folder}/{uuid.uuid4().hex}") as stream:
            size = stream.write(packed(self.start(has_null_row) + data if self.is_final else data, self.codec))
        folders = [folder_name(self.fields[n].name, value) for n, value in zip(self.keys, key, strict=True)]
        sizes = {"size": size, "rows": rows.height, "memory": size_of(rows)}
        return {"path": path, **sizes, "folders": folders, "has_null_row": has_null_row}

    def start(self, has_null_row: bool) -> bytes:
        if isinstance(self.encoder, Csv) and self.header:
            return self.encoder.header([field.name for field in self.written_fields], has_null_row)
        return b""


class Export:
    """One COPY statement. Making it checks the options and writes nothing."""

    def __init__(self, statement: Copy) -> None:
        path, query = absolute(statement.path), statement.query
        self._format = format_for(statement.options, path)
        self._options = options = checked_options(statement.options, self._format)
        wants_folder = options.get("partition_by") or options.get("per_thread_output") or statement.path.endswith("/")
        self._place = Place.at(path, self._format, as_folder=bool(wants_folder))
        zone = UTC if self._format in ("parquet", "arrow") else session.current().zone
        names = unique_names(query.names)
        fields = tuple(Field(name, c.type.in_zone(zone)) for name, c in zip(names, query.columns, strict=True))
        keys = _partition_places(fields, options.get("partition_by", ()))
        kept = tuple(n for n in range(len(fields)) if n not in keys or options.get("write_partition_columns"))
        if not kept:
            raise BindError("Every column is in PARTITION_BY, so the files would have none.")
        if "dateformat" in options or "timestampformat" in options:
            query, fields, kept = _with_formatted_times(query, fields, kept, options)
        self._is_folder = self._place.gets_folder
        self._codec = _codec(options, path) if self._format in ("csv", "json") else None
        # What cannot be joined byte by byte is put together in the client.
        self._is_joined = self._format == "excel" or bool(options.get("array"))
        self._staged = _Staged(
            f"{self._format} to {statement.path}",
            self._place.pieces,
            fields,
            keys,
            kept,
            _encoder(self._format, options, [fields[n] for n in kept], path),
            None if self._is_joined else self._codec,
            options.get("header", True),
            self._is_folder,
        )
        if self._format == "excel" and not keys:
            query = replace(query, plan=Limit(query.plan, workbook.MOST_ROWS + 1))
        self.query = replace(query, destination=self._staged)

    def run(self, write: Callable[[Query], list[Written]]) -> int:
        """Returns the number of rows."""
        place, overwrite = self._place, self._options.get("overwrite", False)
        appends, replaces = self._options.get("append"), self._options.get("overwrite_or_ignore")
        if appends and not self._is_folder:
            raise BindError("APPEND adds files to a folder. Give PARTITION_BY, or end the path with a slash.")
        if self._is_folder and (appends or replaces):
            place.check_is_no_file()
        elif self._is_folder:
            place.check_free(overwrite)
        elif self._options.get("overwrite") is False and place.is_file:
            raise SourceError(f"{place.path} exists, and OVERWRITE is false.")
        with place.staging():
            files = write(self.query)
            with translating_errors():
                if not files and not self._staged.keys:
                    schema = {str(n): dtype_of(field.type) for n, field in enumerate(self._staged.written_fields)}
                    files = [self._staged.stage(pl.DataFrame(schema=schema), ())]
                if self._is_folder and (appends or replaces):
                    place.add_to_folder(self._named(files), replaces=bool(replaces))
                elif self._is_folder:
                    place.publish_folder(self._named(files), overwrite)
                else:
                    place.publish_file(self._joined(files))
        return sum(file["rows"] for file in files)

    def _named(self, files: Sequence[Written]) -> dict[str, str]:
        """The names sort in the order of the rows, and differ from those of any earlier COPY."""
        by_folder: dict[tuple[str, ...], list[Written]] = {}
        for file in files:
            by_folder.setdefault(tuple(file["folders"]), []).append(file)
        suffix = ".json" if self._options.get("array") else _SUFFIXES[self._format]
        suffix += next((own for own, codec in _CODECS.items() if codec == self._codec), "")
        token, names = uuid.uuid4().hex[:8], dict[str, str]()
        for folders, own in by_folder.items():
            paths = [self._joined(own)] if self._is_joined else [file["path"] for file in own]
            names |= {path: "/".join([*folders, f"part-{n:06}-{token}{suffix}"]) for n, path in enumerate(paths)}
        return names

    def _joined(self, files: Sequence[Written]) -> str:
        staged, parts = self._staged, [File.at(file["path"]) for file in files]
        if [part.size for part in parts] != [file["size"] for file in files]:
            raise SourceError(f"The client does not see all that the workers wrote in {staged.folder}.")
        rows = sum(file["rows"] for file in files)
        start = staged.start(any(file["has_null_row"] for file in files))
        if len(parts) == 1 and not start and not self._is_joined:
            return parts[0].path
        by_pyarrow = pyarrow_files.is_needed(staged.written_fields) or not parts[0].suits_polars
        encoder = staged.encoder
        if isinstance(encoder, Parquet):
            encoder = encoder.for_rows(rows, sum(file["memory"] for file in files))
        most_bytes = _MOST_GROWTH * sum(part.size for part in parts)
        with created(path := f"{staged.folder}/{uuid.uuid4().hex}", most_bytes) as stream:
            if self._format == "excel":
                self._write_sheet(parts, rows, stream)
            elif self._is_joined:
                for number, part in enumerate(part for part in parts if part.size):
                    records = part.content().rstrip(b"\n").replace(b"\n", b",\n")
                    stream.write(packed((b",\n" if number else b"[\n") + records, self._codec))
                stream.write(packed(b"\n]\n" if any(part.size for part in parts) else b"[]\n", self._codec))
            elif isinstance(encoder, Parquet | Arrow) and by_pyarrow:
                check_row_count(_write_with_pyarrow(parts, staged.written_fields, encoder, stream), rows)
            elif isinstance(encoder, Parquet | Arrow):
                _write_tables(parts, encoder, stream)
            else:
                stream.write(packed(start, self._codec) if start else b"")
                for part in parts:
                    with part.open() as source:
                        shutil.copyfileobj(source, stream, _COPIED_BYTES)
        if isinstance(encoder, Parquet | Arrow) and not by_pyarrow:
            check_row_count(_scan([File.at(path)], encoder).select(pl.len()).collect().item(), rows)
        return path

    def _write_sheet(self, parts: Sequence[File], rows: int, stream: IO[bytes]) -> None:
        if rows + self._staged.header > workbook.MOST_ROWS:
            raise LimitError(f"An Excel sheet holds {workbook.MOST_ROWS:,} rows, and there are more.")
        frames, book = (pl.read_ipc(part.content()) for part in parts), io.BytesIO()
        sheet = self._options.get("sheet", "Sheet1")
        workbook.write_workbook(frames, self._staged.written_fields, book, sheet, self._staged.header)
        stream.write(book.getvalue())


def _scan(parts: Sequence[File], encoder: Parquet | Arrow) -> pl.LazyFrame:
    paths, options = [part.path for part in parts], scan_options(parts[0])
    return pl.scan_ipc(paths, **options) if isinstance(encoder, Arrow) else pl.scan_parquet(paths, **options)


def _write_tables(parts: Sequence[File], encoder: Parquet | Arrow, stream: IO[bytes]) -> None:
    if isinstance(encoder, Arrow):
        _scan(parts, encoder).sink_ipc(stream, compression="lz4")
    else:
        _scan(parts, encoder).sink_parquet(stream, row_group_size=encoder.group_rows, **encoder.options)


def _write_with_pyarrow(
    parts: Sequence[File], fields: Sequence[Field], encoder: Parquet | Arrow, stream: IO[bytes]
) -> int:
    tables = pyarrow_files.tables_in(parts, are_parquet=isinstance(encoder, Parquet))
    if isinstance(encoder, Arrow):
        return pyarrow_files.write_arrow(tables, fields, stream)
    return pyarrow_files.write_parquet(tables, fields, stream, encoder.group_rows, encoder.options)


def _codec(options: Mapping[str, Any], path: str) -> str | None:
    """How a text file is compressed."""
    if (codec := options.get("compression", "auto")) != "auto":
        return str(codec) if codec in _CODECS.values() else None
    if path.lower().endswith((".bz2", ".xz", ".zip", ".lz4")):
        raise BindError("COPY compresses text only with gzip or zstd. End the name in .gz or .zst.")
    return _CODECS.get(path[path.rfind(".") :].lower())


def _with_formatted_times(
    query: Query, fields: tuple[Field, ...], kept: Sequence[int], options: Mapping[str, Any]
) -> tuple[Query, tuple[Field, ...], tuple[int, ...]]:
    """Adds a column of `strftime` text for each date and timestamp that has a format, and keeps that instead."""
    values, places = list[Scalar](query.columns), list(kept)
    for number, place in enumerate(kept):
        if format := options.get(_FORMAT_OPTIONS.get(fields[place].type, "")):
            places[number] = len(values)
            values.append(call("strftime", values[place], format))
            fields += (Field(fields[place].name, t.VARCHAR),)
    return rows_for(fields, query.plan, values), fields, tuple(places)


def _partition_places(fields: Sequence[Field], names: Sequence[str]) -> tuple[int, ...]:
    places = {field.name.lower(): place for place, field in enumerate(fields)}
    for name in names:
        if name not in places:
            raise BindError(f'PARTITION_BY names "{name}", which is no column.{did_you_mean(name, places)}')
    return tuple(dict.fromkeys(places[name] for name in names))


def _encoder(format: str, options: Mapping[str, Any], fields: Sequence[Field], path: str) -> Encoder | None:
    if format == "csv":
        return _csv(options, fields, path)
    if format in ("json", "excel"):
        return JsonLines() if format == "json" else None
    if format == "arrow":
        return Arrow()
    for field in fields:
        if field.type.children and field.type.contains(t.INTERVAL):
            raise BindError(f'COPY to Parquet cannot write the nested INTERVAL in "{field.name}". Cast it to VARCHAR.')
    compression = options.get("compression", "zstd")
    if "row_group_size" in options:
        return Parquet(compression, options["row_group_size"], group_bytes=sys.maxsize)
    return Parquet(compression)


def _csv(options: Mapping[str, Any], fields: Sequence[Field], path: str) -> Csv:
    separator = options.get("delimiter", "\t" if ".tsv" in path.lower()[-9:] else ",")
    quote, null, quoted = options.get("quote", '"'), options.get("null", ""), options.get("force_quote", ())
    if separator == quote:
        raise BindError("DELIMITER and QUOTE must differ.")
    if any(character in null for character in (separator, quote, "\r", "\n")):
        raise BindError("The text for NULL cannot hold the delimiter, the quote or a line end.")
    names = [field.name.lower() for field in fields]
    for name in quoted:
        if name not in (*names, "*"):
            raise BindError(f'FORCE_QUOTE names "{name}", which is no column of the file.{did_you_mean(name, names)}')
    if options.get("raw") and options.keys() & {"quote", "force_quote"}:
        raise BindError("RAW writes no quotes, and so takes neither QUOTE nor FORCE_QUOTE.")
    return Csv(separator, quote, null, quoted, options.get("raw", False))
