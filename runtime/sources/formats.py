"""Some locations as a table: finds the files and their format, and keeps what it has learnt about each file."""

import functools
import itertools
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.compiler.catalog import Field
from sqlmr.compiler.functions import session
from sqlmr.errors import BindError, NoFilesError, SourceError
from sqlmr.runtime.sources import iceberg, objects, partitions
from sqlmr.runtime.sources.arrow import ArrowPart
from sqlmr.runtime.sources.deferred import DeferredTable, OtherColumnsError, attempt
from sqlmr.runtime.sources.detection import (
    FORMATS,
    SUFFIXES,
    TABLE_FORMATS,
    data_files,
    format_of,
    may_hold_rows,
    split_name,
    table_format_at,
    without_empty,
)
from sqlmr.runtime.sources.file_table import FileTable, merged_fields
from sqlmr.runtime.sources.files import HOST, File, files_under, in_parallel, is_data
from sqlmr.runtime.sources.listing import Hosts, Lister
from sqlmr.runtime.sources.options import Options, check_same_columns
from sqlmr.runtime.sources.parquet import parquet_part
from sqlmr.runtime.sources.partition_tree import PartitionTree
from sqlmr.runtime.sources.parts import Part, Unreadable
from sqlmr.runtime.sources.placement import Placement
from sqlmr.runtime.sources.table import BaseTable
from sqlmr.runtime.sources.text.cache import remember
from sqlmr.runtime.sources.text.columns import check_end, typed
from sqlmr.runtime.sources.text.opening import opened_files
from sqlmr.runtime.sources.text.parts import TextTable
from sqlmr.runtime.sources.text.survey import Opened, completed

# So many choices of a table's files keep their statistics.
_REMEMBERED_TABLES = 8
# Text files of fewer bytes are surveyed whole at once, and in the client.
_SMALL_TEXT = 16_000_000
# Each change of host from one file to the next costs a task. With more changes, files are read host by host.
_MOST_HOST_CHANGES = 200


def format_named(name: str) -> str:
    names = (*SUFFIXES, *TABLE_FORMATS, "lines")
    format = name.lower() if name.lower() in names else FORMATS.get(f".{name.lower()}")
    if format is None:
        raise BindError(f"The format must be one of {', '.join(names)}, not {name!r}.")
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
        return bool(table_format_at(path)) or any(split_name(file)[1] for file in files_under(path))

    try:
        paths = [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if is_data(name)]
        paths = list(filter(holds_data, paths))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise SourceError(f"Cannot read {error.filename}: {error.strerror}.") from None
    if table_format_at(folder) or any(os.path.isdir(path) and "=" in os.path.basename(path) for path in paths):
        paths = [folder]
    return [(path, os.path.basename(path) if os.path.isdir(path) else split_name(path)[0]) for path in paths]


class Source:
    """Its files are looked at again each time that its table is asked for."""

    def __init__(self, name: str, locations: Sequence[str], format: str | None, options: Mapping[str, Any]) -> None:
        self.name = name
        self._locations, self._format, self._given = locations, format, options
        self._lock = threading.Lock()
        self._lister = Lister(locations, self._data_among)
        self._known: dict[File, Any] = {}
        self._latest: tuple[object, FileTable, bool] | None = None
        self._chosen_tables: dict[object, FileTable] = {}

    def table(self, hosts: Hosts, *, sampled: bool) -> BaseTable:
        """The types of a `sampled` table's text files may be those of their first rows."""
        location = self._locations[0]
        if self._format in TABLE_FORMATS:
            return self._snapshot_table(str(self._format), hosts)
        may_be_folder = _may_be_folder(location)
        may_be_table = may_be_folder and not _is_glob(location) and self._format in (None, "parquet", "orc", "avro")
        if may_be_table and (format := table_format_at(location)):
            return self._snapshot_table(format, hosts)
        partitioned = self._partitioned_table(hosts, sampled) if may_be_folder else None
        return partitioned or self._whole_table(hosts, sampled)

    def format(self, hosts: Hosts) -> str:
        location = self._locations[0]
        found = table_format_at(location) if _may_be_folder(location) and not _is_glob(location) else None
        return found or format_of(*self._lister.files(hosts, wait=False))

    def _whole_table(self, hosts: Hosts, sampled: bool) -> FileTable:
        with self._lock:
            files, placement = self._lister.files(hosts, wait=not sampled)
            format = self._format or format_of(files, placement)
            files = _in_reading_order(without_empty(files, format), placement)
            if not (self._latest and self._latest[0] == files and (sampled or self._latest[2])):
                self._known = {file: self._known[file] for file in files if file in self._known}
                table, is_exact = self._build(files, format, placement, sampled)
                self._latest = files, table.placed(placement), is_exact
            elif self._latest[1].placement != placement:
                self._latest = files, self._latest[1].placed(placement), self._latest[2]
            return self._latest[1]

    def _remembered(self, key: object, build: Callable[[], FileTable]) -> FileTable:
        """One with a file that could not be read is built again, since the fault may have passed."""
        with self._lock:
            table = self._chosen_tables.pop(key, None) or build()
            if not any(isinstance(part, Unreadable) for part in table.parts):
                self._chosen_tables = dict([*self._chosen_tables.items(), (key, table)][-_REMEMBERED_TABLES:])
            return table

    def _partitioned_table(self, hosts: Hosts, sampled: bool) -> DeferredTable | None:
        """For many `key=value` folders. Its fields are those of a few files, and are checked against those it opens."""
        location, trial = self._locations[0], attempt()
        wants_all = any(name.lower() == "union_by_name" for name in self._given)
        if not trial.may_assume or wants_all or len(self._locations) > 1 or self._format == "lines":
            return None
        if not self._lister.sees_all(hosts, wait=not sampled):
            return None
        tree = PartitionTree(location, may_hold_rows)
        if not (found := self._data_among(location, tree.examples())):
            return None
        placement, folders, zone = Placement(run=hosts.each), tuple(tree.listed), session.current().zone
        format = self._format or format_of(found, placement)
        by_folder = {os.path.dirname(file.path): file for file in without_empty(found, format)[::-1]}
        examples = tuple(by_folder.values())[::-1]

        def table_of(chosen: tuple[File, ...]) -> FileTable:
            files = sorted({*examples, *chosen}, key=lambda file: file.path.split("/"))
            if not self._format:
                format_of(files, placement)
            built, _ = self._build(files, format, placement, sampled, folders)
            table = built.of_sources([file.identity for file in chosen])
            table.remarks, table.folder_keys = built.remarks, built.folder_keys
            table.access = table.opening = f"opened {len(chosen):,} of the partitions' files"
            return table

        def remembered(chosen: tuple[File, ...]) -> FileTable:
            return self._remembered((examples, chosen, folders, sampled), lambda: table_of(chosen))

        try:
            assumed = remembered(())
        except SourceError:  # other partitions may be sound
            return None

        whole = functools.cache(lambda: self._whole_table(hosts, sampled))

        def opened(condition: Scalar, positions: Mapping[Column, int]) -> FileTable:
            trial.has_opened = True
            names = {assumed.fields[positions[column]].name: column for column in condition.columns & positions.keys()}
            if keys := {name: column for name, column in names.items() if name in assumed.folder_keys}:
                files = tree.files_for(condition, keys)
                data = set(without_empty(self._data_among(location, (*examples, *files)), format))
                table = remembered(tuple(file for file in files if file in data))
            else:
                table = whole()
            if table.fields != assumed.fields:
                raise OtherColumnsError(f"The files in {location} differ in their columns. Add union_by_name = true.")
            return table.in_zone(zone) if isinstance(table, TextTable) else table

        trial.has_assumed = True
        return DeferredTable(self.name, assumed.fields, opened, assumed.remarks)

    def _data_among(self, location: str, files: tuple[File, ...]) -> tuple[File, ...]:
        is_picked = len(files) == 1 or ("." in os.path.basename(location).rpartition("*")[2] and "*" in location)
        return files if is_picked else data_files(files, self._format)

    def _snapshot_table(self, format: str, hosts: Hosts) -> DeferredTable:
        """A Delta or Iceberg table. Its metadata gives its fields, and says which files a filter rules out."""
        from sqlmr.runtime.sources.delta_version import version_at
        from sqlmr.runtime.sources.snapshots import parts_of

        options, location = Options.of(format, self._given), self._locations[0]
        if len(self._locations) > 1:
            raise SourceError(f"A table in the {format.title()} format is read from one folder, not from a list.")
        is_delta = format == "delta"
        snapshot = version_at(location, options.version) if is_delta else iceberg.snapshot_at(location, options)

        def opened(condition: Scalar, positions: Mapping[Column, int]) -> FileTable:
            entries, total, constants = snapshot.files_for(condition, positions)
            files = tuple(in_parallel(File.at, [entry.path for entry in entries], [File(location, 0, 0)]))

            def build() -> FileTable:
                parts = parts_of(snapshot, entries, files, Placement(run=hosts.each))
                table = self._assembled(FileTable, snapshot.fields, parts, dict(constants), options)
                table.origin += repr(snapshot.stored_names)
                if total and len(files) < total:
                    table.access = table.opening = f"opened {len(files):,} of {total:,} files"
                return table

            values = repr([own.to_list() for own in constants.values()])
            return self._remembered((snapshot.fields, snapshot.stored_names, entries, files, values, total), build)

        return DeferredTable(self.name, self._with_filename(snapshot.fields, options), opened)

    def _parts(self, files: Sequence[File], kind: Callable[[File], Part], placement: Placement) -> list[Part]:
        new = [file for file in files if file not in self._known]
        opened = dict(zip(new, placement.in_batches(new, functools.partial(_opened_parts, kind)), strict=True))
        parts: list[Part] = [self._known.get(file) or opened[file] for file in files]
        self._known |= {part.file: part for part in parts if not isinstance(part, Unreadable)}
        return parts

    def _opener(
        self, files: Sequence[File], format: str, options: Options, placement: Placement
    ) -> Callable[[File], Part]:
        """What makes the part of a file that has a schema. The rarer formats are imported only when they are met."""
        if format == "orc":
            from sqlmr.runtime.sources.orc import OrcPart

            return OrcPart
        if format == "avro":
            from sqlmr.runtime.sources.avro import AvroPart, large_parts

            self._known |= large_parts([file for file in files if file not in self._known], placement)
            return AvroPart
        as_parquet = functools.partial(parquet_part, binary_as_string=options.binary_as_string)
        return as_parquet if format == "parquet" else ArrowPart

    def _build(
        self, files: Sequence[File], format: str, placement: Placement, sampled: bool, folders: Sequence[str] = ()
    ) -> tuple[FileTable, bool]:
        """The table, and whether its types are certain. The values of other `folders` have a say in the keys' types."""
        options = Options.of(format, self._given)
        values = [partitions.values_in(file.path) if options.hive_partitioning else {} for file in files]
        keys = [key for key in dict.fromkeys(key for own in values for key in own) if format != "lines"]
        values += [partitions.values_in(f"{folder}/") for folder in folders]
        if format in ("parquet", "arrow", "orc", "avro"):
            parts = self._parts(files, self._opener(files, format, options, placement), placement)
            _check_readable(parts, bool(keys))
            if not any(part.fields for part in parts):
                raise SourceError(f"{files[0].path} has no columns.")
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
                value_type, column = partitions.typed(key, values)
                constants[key] = column.head(len(files))
                fields += (Field(key, value_type),)
        folder_keys = frozenset(constants)
        if format == "lines":
            fields, constants["path"] = (Field("path", t.VARCHAR), *fields), _paths(parts)
        table = self._assembled(kind, fields, parts, constants, options)
        table.remarks, table.access = remarks, "" if is_exact else "types and rows from a sample"
        table.folder_keys = folder_keys
        return table, is_exact

    def _with_filename(self, fields: tuple[Field, ...], options: Options) -> tuple[Field, ...]:
        if options.filename and "filename" in {field.name.lower() for field in fields}:
            raise SourceError(f'The option filename adds a column "filename", but "{self.name}" has one.')
        return (*fields, Field("filename", t.VARCHAR)) if options.filename else fields

    def _assembled(
        self,
        kind: type[FileTable],
        fields: tuple[Field, ...],
        parts: Sequence[Part],
        constants: dict[str, pl.Series],
        options: Options,
    ) -> FileTable:
        fields = self._with_filename(fields, options)
        if options.filename:
            constants["filename"] = _paths(parts)
        table = kind(
            self.name, fields, parts, {n: constants[f.name] for n, f in enumerate(fields) if f.name in constants}
        )
        table.origin = repr((options, [(field.name, str(field.type)) for field in fields]))
        table.identity = tuple(part.identity for part in parts)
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


def _is_glob(location: str) -> bool:
    return "*" in location and not os.path.exists(location)


def _may_be_folder(location: str) -> bool:
    """Or a glob."""
    if objects.is_url(location):
        return not objects.is_web(location) and ("*" in location or not objects.exists(location))
    return not os.path.isfile(location)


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
