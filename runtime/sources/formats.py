"""Some locations as a table: finds the files and their format, and keeps what it has learnt about each file."""

import functools
import itertools
import os
import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.catalog import Field
from sqlmr.errors import BindError, SourceError
from sqlmr.runtime.sources import delta, objects, partitions
from sqlmr.runtime.sources.arrow import MAGIC, ArrowPart
from sqlmr.runtime.sources.files import HOST, File, NoFilesError, files_under, in_parallel, is_data
from sqlmr.runtime.sources.listing import Hosts, Lister
from sqlmr.runtime.sources.options import Options, check_same_columns
from sqlmr.runtime.sources.parquet import parquet_part
from sqlmr.runtime.sources.parts import FileTable, Part, Unreadable, merged_fields
from sqlmr.runtime.sources.placement import Placement
from sqlmr.runtime.sources.text.cache import remember
from sqlmr.runtime.sources.text.columns import check_end, typed
from sqlmr.runtime.sources.text.opening import opened_files
from sqlmr.runtime.sources.text.parts import TextTable
from sqlmr.runtime.sources.text.survey import Opened, completed

_SUFFIXES = {
    "arrow": ".arrow .arrows .feather .ipc",
    "csv": ".csv .tsv .tab .psv .tbl",
    "excel": ".xlsx .xlsm .xlsb .xls .ods",
    "json": ".json .jsonl .ndjson",
    "parquet": ".parquet .parq .pq",
}
_FORMATS = {suffix: format for format, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_PACKED = (".gz", ".gzip", ".zst", ".zstd", ".bz2")
_MAGIC = {
    MAGIC: "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\3\4": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
    b"{": "json",
    b"[{": "json",
}
# Formats that have no reader, by suffix and by their first bytes.
_FOREIGN_SUFFIXES = {".orc": "ORC", ".avro": "Avro"}
_FOREIGN_MAGIC = {b"Obj\1": "Avro", b"SQLite format 3\0": "SQLite", b"\x89HDF": "HDF5", b"FEA1\0": "Feather version 1"}
# Text files of fewer bytes are surveyed whole at once, and in the client.
_SMALL_TEXT = 16_000_000
# Each change of host from one file to the next costs a task. With more changes, files are read host by host.
_MOST_HOST_CHANGES = 200


def split_name(path: str) -> tuple[str, str | None]:
    """A file's name less its suffixes, and the format that they stand for."""
    stem, suffix = os.path.splitext(os.path.basename(path))
    if suffix.lower() in _PACKED:
        stem, suffix = os.path.splitext(stem)
    return stem, _FORMATS.get(suffix.lower())


def format_named(name: str) -> str:
    format = name.lower() if name.lower() in (*_SUFFIXES, "delta", "lines") else _FORMATS.get(f".{name.lower()}")
    if format is None:
        raise BindError(f"The format must be one of {', '.join(_SUFFIXES)}, delta or lines, not {name!r}.")
    return format


def tables_in(folder: str, hosts: Hosts) -> dict[str, str]:
    """The path of each table that the client or a worker has in a folder, by name."""
    look = functools.partial(_table_paths, folder)
    paths = look()
    workers = {} if objects.is_url(folder) else hosts.workers(wait=not paths)
    if others := {host: look for host in workers.values() if host and host != HOST}:
        for host, answer in hosts.ask(others).items():
            if isinstance(answer, SourceError):
                raise SourceError(f"On the host {host}: {answer}")
            paths += answer
    tables: dict[str, tuple[str, str]] = {}
    for path, name in sorted(paths):
        if (other := tables.setdefault(name.lower(), (name, path))[1]) != path:
            raise SourceError(f'{other} and {path} would both be the table "{name}". Name them one by one.')
    if not tables:
        raise NoFilesError(
            f"There are no data files in {folder}." if os.path.isdir(folder) else f"There is no folder {folder}."
        )
    return dict(tables.values())


def _table_paths(folder: str) -> list[tuple[str, str]]:
    """The path and the name of each table that this host has in a folder."""

    def holds_data(path: str) -> bool:
        if not os.path.isdir(path):
            return bool(split_name(path)[1])
        return delta.is_delta(path) or any(split_name(file)[1] for file in files_under(path))

    try:
        paths = [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if is_data(name)]
        paths = list(filter(holds_data, paths))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise SourceError(f"Cannot read {error.filename}: {error.strerror}.") from None
    if delta.is_delta(folder) or any(os.path.isdir(path) and "=" in os.path.basename(path) for path in paths):
        paths = [folder]
    return [(path, os.path.basename(path) if os.path.isdir(path) else split_name(path)[0]) for path in paths]


def _chosen(files: tuple[File, ...], format: str | None) -> tuple[File, ...]:
    """The data among a folder's files. A README is none, but Hive's `000000_0` is."""
    known = tuple(file for file in files if split_name(file.path)[1] and format in (None, split_name(file.path)[1]))
    numbered = [file for file in files if re.fullmatch(r"[^.]*\d[^.]*", os.path.basename(file.path))]
    return tuple(sorted({*known, *numbered})) if known else files


def _format_of(files: Sequence[File], placement: Placement) -> str:
    named = {format: file.path for file in reversed(files) if (format := split_name(file.path)[1])}
    if len(named) > 1:
        first, second, *_ = sorted(named.values())
        raise SourceError(f"{first} and {second} have different formats. Choose one with a glob, such as *.csv.")
    if named:
        return next(iter(named))
    file = next((file for file in files if file.size), files[0])
    return str(placement.call(file, functools.partial(_format_by_content, file)))


def _format_by_content(file: File) -> str:
    """The marks of Parquet and ORC could start a line of text, so they count only if the file ends with them too."""
    with file.open() as stream:
        head = stream.read(16)
        if head.startswith((b"PAR1", b"ORC")):
            stream.seek(max(file.size - 4, 0))
        tail = stream.read(4)
    if head.startswith(b"PAR1") and (tail == b"PAR1" or head[4:5] == b"\x15"):  # which begins the first page
        return "parquet"
    foreign = next((name for magic, name in _FOREIGN_MAGIC.items() if head.startswith(magic)), None)
    if head.startswith(b"ORC") and tail.startswith(b"ORC") and tail[3:] not in (b"\n", b"\r"):
        foreign = "ORC"
    if foreign := foreign or _FOREIGN_SUFFIXES.get(os.path.splitext(file.path)[1].lower()):
        raise SourceError(f"{file.path} is in the {foreign} format, which sqlmr does not read. Convert it to Parquet.")
    return next((format for magic, format in _MAGIC.items() if head.startswith(magic)), "csv")


class Source:
    """Its files are looked at again each time that its table is asked for."""

    def __init__(self, name: str, locations: Sequence[str], format: str | None, options: Mapping[str, Any]) -> None:
        self.name = name
        self._locations, self._format, self._given = locations, format, options
        self._lock = threading.Lock()
        self._lister = Lister(locations, self._data_among)
        self._known: dict[File, Any] = {}
        self._latest: tuple[object, FileTable, bool] | None = None

    def table(self, hosts: Hosts, *, sampled: bool) -> FileTable:
        """The types of a `sampled` table's text files may be those of their first rows."""
        if self._format == "delta" or (self._format in (None, "parquet") and delta.is_delta(self._locations[0])):
            return self._delta_table()
        with self._lock:
            files, placement = self._lister.files(hosts, wait=not sampled)
            format = self._format or _format_of(files, placement)
            if format == "csv":  # a task that had no rows leaves an empty file
                files = tuple(file for file in files if file.size) or files
            files = _in_reading_order(files, placement)
            if not (self._latest and self._latest[0] == files and (sampled or self._latest[2])):
                self._known = {file: self._known[file] for file in files if file in self._known}
                table, is_exact = self._build(files, format, placement, sampled)
                self._latest = files, table.placed(placement), is_exact
            elif self._latest[1].placement != placement:
                self._latest = files, self._latest[1].placed(placement), self._latest[2]
            return self._latest[1]

    def format(self, hosts: Hosts) -> str:
        return "delta" if delta.is_delta(self._locations[0]) else _format_of(*self._lister.files(hosts, wait=False))

    def _data_among(self, location: str, files: tuple[File, ...]) -> tuple[File, ...]:
        is_picked = len(files) == 1 or ("." in os.path.basename(location).rpartition("*")[2] and "*" in location)
        return files if is_picked else _chosen(files, self._format)

    def _delta_table(self) -> FileTable:
        options = Options.of("delta", self._given)
        if len(self._locations) > 1:
            raise SourceError("A Delta table is read from one folder, not from a list.")
        snapshot = delta.snapshot_at(self._locations[0], options.version)
        with self._lock:
            if not self._latest or self._latest[0] != snapshot[:2]:
                parts = self._parts(snapshot.files, parquet_part, Placement())
                fields, constants = snapshot.fields, dict(snapshot.partitions.to_dict())
                self._latest = snapshot[:2], self._assembled(FileTable, fields, parts, constants, options), True
            return self._latest[1]

    def _parts(self, files: Sequence[File], kind: Callable[[File], Part], placement: Placement) -> list[Part]:
        new = [file for file in files if file not in self._known]
        opened = dict(zip(new, placement.in_batches(new, functools.partial(_opened_parts, kind)), strict=True))
        parts: list[Part] = [self._known.get(file) or opened[file] for file in files]
        self._known = {part.file: part for part in parts if not isinstance(part, Unreadable)}
        return parts

    def _build(self, files: Sequence[File], format: str, placement: Placement, sampled: bool) -> tuple[FileTable, bool]:
        """The table, and whether its types are certain."""
        options = Options.of(format, self._given)
        values = [partitions.values_in(file.path) if options.hive_partitioning else {} for file in files]
        keys = [key for key in dict.fromkeys(key for own in values for key in own) if format != "lines"]
        if format in ("parquet", "arrow"):
            as_parquet = functools.partial(parquet_part, binary_as_string=options.binary_as_string)
            parts = self._parts(files, as_parquet if format == "parquet" else ArrowPart, placement)
            _check_readable(parts, bool(keys))
            check_same_columns({p.file.path: [f.name for f in p.fields] for p in parts if p.fields}, options)
            kind, fields, remarks, is_exact = FileTable, merged_fields(parts, placement), list[str](), True
        else:
            surveyed = self._surveyed(files, format, options, placement, sampled)
            _check_readable(surveyed, bool(keys))
            good = [opened for opened in surveyed if isinstance(opened, Opened)]
            fields, own_parts, remarks = typed(good, format, options)
            ready = iter(own_parts)
            parts = [next(ready) if isinstance(opened, Opened) else opened for opened in surveyed]
            kind, is_exact = TextTable, all(opened.survey.is_complete for opened in good)
        constants: dict[str, pl.Series] = {}
        for key in keys:
            if key.lower() not in {field.name.lower() for field in fields}:
                value_type, constants[key] = partitions.typed(key, values)
                fields += (Field(key, value_type),)
        if format == "lines":
            fields, constants["path"] = (Field("path", t.VARCHAR), *fields), _paths(parts)
        table = self._assembled(kind, fields, parts, constants, options)
        table.remarks, table.access = remarks, "" if is_exact else "types and rows from a sample"
        return table, is_exact

    def _assembled(
        self,
        kind: type[FileTable],
        fields: tuple[Field, ...],
        parts: Sequence[Part],
        constants: dict[str, pl.Series],
        options: Options,
    ) -> FileTable:
        if options.filename:
            if "filename" in {field.name.lower() for field in fields}:
                raise SourceError(f'The option filename adds a column "filename", but "{self.name}" has one.')
            fields, constants["filename"] = (*fields, Field("filename", t.VARCHAR)), _paths(parts)
        table = kind(
            self.name, fields, parts, {n: constants[f.name] for n, f in enumerate(fields) if f.name in constants}
        )
        table.origin = repr((options, [(field.name, str(field.type)) for field in fields]))
        table.identity = tuple(part.file.identity for part in parts)
        return table

    def _surveyed(
        self, files: Sequence[File], format: str, options: Options, placement: Placement, sampled: bool
    ) -> list[Opened[Any] | Unreadable]:
        new, began = [file for file in files if file not in self._known], time.time()
        first = placement.in_batches(new, functools.partial(_opened_text, format, options))
        found: dict[File, Any] = {**self._known, **dict(zip(new, first, strict=True))}
        unfinished = [file for file in files if isinstance(found[file], Opened) and not found[file].survey.is_complete]
        is_small = sum(file.size for file in unfinished) < _SMALL_TEXT
        if is_small or not sampled:
            run = functools.partial(placement.each, prefer_workers=not is_small)
            found |= {unfinished[number]: opened for number, opened in completed([found[f] for f in unfinished], run)}
        for file in {*new, *unfinished}:
            try:
                if isinstance(found[file], Opened) and found[file].survey.is_complete:
                    check_end(found[file], options)
                    remember(found[file], format, options, began)
            except SourceError as error:
                found[file] = error
        self._known = {file: opened for file, opened in found.items() if isinstance(opened, Opened)}
        return [self._known.get(file) or Unreadable(file, found[file]) for file in files]


def _opened_parts(kind: Callable[[File], Part], files: Sequence[File]) -> list[Part]:
    def opened(file: File) -> Part:
        try:
            return kind(file)
        except SourceError as error:
            return Unreadable(file, error)

    return in_parallel(opened, files, files)


def _opened_text(format: str, options: Options, files: Sequence[File]) -> list[Opened[Any] | SourceError]:
    return list(opened_files(files, format, options))


def _in_reading_order(files: tuple[File, ...], placement: Placement) -> tuple[File, ...]:
    if not placement.hosts:
        return files
    hosts = [placement.hosts.get(file.path) for file in files]
    if sum(before != after for before, after in itertools.pairwise(hosts)) <= _MOST_HOST_CHANGES:
        return files
    ranks = dict(zip(dict.fromkeys(hosts), itertools.count()))
    return tuple(sorted(files, key=lambda file: ranks[placement.hosts.get(file.path)]))


def _paths(parts: Sequence[Part]) -> pl.Series:
    return pl.Series([part.file.path for part in parts], dtype=pl.String)


def _check_readable(parts: Sequence[object], may_be_pruned: bool) -> None:
    faults = [part.error for part in parts if isinstance(part, Unreadable)]
    if faults and (not may_be_pruned or len(faults) == len(parts)):
        raise faults[0]
