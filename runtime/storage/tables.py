"""Stored tables: Delta Lake tables whose files the workers write, and which one commit then changes."""

from __future__ import annotations

import datetime as dt
import itertools
import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.compiler.binder.tables import can_partition_by
from sqlmr.compiler.modification import IDS_PER_SEGMENT
from sqlmr.compiler.operations import Operation
from sqlmr.compiler.schema import TableSchema
from sqlmr.compiler.versions import HistoryEntry
from sqlmr.errors import ConflictError, SourceError, UnsupportedError
from sqlmr.runtime.kernels import export
from sqlmr.runtime.kernels.casts import checked
from sqlmr.runtime.kernels.registry import now
from sqlmr.runtime.sources import delta
from sqlmr.runtime.sources.file_table import FileTable
from sqlmr.runtime.sources.numbered import NumberedPart
from sqlmr.runtime.sources.parts import Part
from sqlmr.runtime.sources.pruning import matching_rows
from sqlmr.runtime.sources.segments import ROW_ID, Edit, Segment, VersionedTable, history_entry
from sqlmr.runtime.storage import log as delta_log
from sqlmr.runtime.storage import records
from sqlmr.runtime.storage.datafiles import Written, order_of, parts_in
from sqlmr.runtime.storage.descriptions import Description, delta_type, view_of
from sqlmr.runtime.storage.layout import OWN
from sqlmr.runtime.storage.log import Json, LogState, entry_path, milliseconds
from sqlmr.runtime.storage.rules import Rule, rules_of
from sqlmr.runtime.storage.unopened import open_together, parts_at
from sqlmr.runtime.storage.urls import Location

_STATE = "sqlmr.state"
_STATISTICS = f"{OWN}/statistics.json"


@dataclass(frozen=True)
class DataFile(Segment):
    """Its name is its path from the table's folder, and `uri` the log's spelling of that. `added` orders the files."""

    part: Part
    uri: str
    added: int
    stats: str | None = None

    def add_action(self, schema: TableSchema) -> Json:
        kinds = [schema.fields[position].type for position in schema.positions(schema.partitioned_by)]
        values = dict(zip(schema.partitioned_by, map(_partition_value, self.partition, kinds), strict=True))
        facts = {"size": self.part.file.size, "modificationTime": self.added}
        stats = self.stats or json.dumps({"numRecords": self.rows})
        return {"path": self.uri, "partitionValues": values, **facts, "stats": stats}


def _partition_value(text: str | None, kind: t.Type) -> str | None:
    """As Delta spells it, which is as SQL does, except for a time in UTC."""
    return text.removesuffix("+00").replace(" ", "T") + "Z" if text and kind.stored == t.TIMESTAMPTZ else text


class StoredTable(FileTable, VersionedTable):
    """One version of a stored table or a materialized view, or what a transaction has made of the version `base`.

    `state` numbers a materialized view's state.
    """

    segments: Sequence[DataFile]
    base: StoredTable | None
    has_sparse_segments = True

    def __init__(
        self,
        place: Location,
        log: LogState,
        description: Description,
        files: Sequence[DataFile],
        state: int | None = None,
    ) -> None:
        self.place, self.log, self.description, self.state = place, log, description, state
        self.segments = sorted(files, key=lambda file: (file.added, file.uri))
        self.version, self.base, schema = log.version, None, description.schema
        self._stamp: object = None
        parts = [file.part for file in self.segments]
        super().__init__(description.name, schema.fields, parts, self._partition_values(schema))
        self.definition = view_of(self.name, description.text, description.search_path) if description.text else None
        # A file may have been sorted by a column that has since been dropped by another program.
        self.order = schema.positions(itertools.takewhile({f.name for f in self.fields}.__contains__, order_of(parts)))
        # Its files never change, and have the same names wherever the folder is moved to.
        self.origin, self.identity = log.metadata["id"], tuple(file.name for file in self.segments)

    @staticmethod
    def new(place: Location, name: str) -> StoredTable:
        """One that has had no commit."""
        return StoredTable(place, LogState(), Description(name, TableSchema(())), ())

    @staticmethod
    def read(place: Location, version: int | None = None) -> StoredTable:
        from sqlmr.runtime.sources.delta_version import snapshot_of

        with delta.opened(str(place), version) as opened:
            snapshot, log = snapshot_of(opened, str(place)), LogState.of(opened)
            added, state = delta_log.added_files(opened, place), opened.transaction_version(_STATE)
        kinds = {field.name: field.type for field in snapshot.fields}
        texts = [export.to_strings(snapshot.partitions[key], kinds[key]) for key in log.metadata["partitionColumns"]]
        partitions = zip(*texts, strict=True) if texts else itertools.repeat(())
        files, parts = [], parts_at(snapshot.paths, snapshot.rows, is_partitioned=bool(texts))
        for path, part, partition in zip(snapshot.paths, parts, partitions, strict=False):
            name = delta_log.path_from(place, path)
            files.append(DataFile(name, part.rows, partition, part, *added[name]))
        table = StoredTable(place, log, Description.read(log, place, snapshot.fields), files, state)
        if (saved := records.read(place / _STATISTICS)) and saved["of"] == [table.origin, table.version]:
            table._statistics, table.source = dict(enumerate(saved["columns"])), "analyzed"
        table._stamp = records.stamp(entry_path(place, table.version))
        return table

    def _partition_values(self, schema: TableSchema) -> dict[int, pl.Series]:
        return {
            position: now(
                pl.Series([file.partition[number] for file in self.segments], dtype=pl.String),
                checked(pl.col("x"), t.VARCHAR, schema.fields[position].type),
            )
            for number, position in enumerate(schema.positions(schema.partitioned_by))
        }

    @property
    def schema(self) -> TableSchema:
        return self.description.schema

    @property
    def is_latest(self) -> bool:
        is_there = self._stamp is not None and records.stamp(entry_path(self.place, self.version)) == self._stamp
        return is_there and not entry_path(self.place, self.version + 1).exists()

    def opened(self, condition: Scalar, positions: Mapping[Column, int]) -> FileTable:
        """The files of the partitions that a filter rules out are not opened."""
        keys = {column: self._constants[place] for column, place in positions.items() if place in self._constants}
        kept = None if self.paths or self.order else matching_rows(condition, keys)
        if kept is None or len(kept) == len(self.parts):
            return self
        table = self.of_sources([self.identity[number] for number in sorted(kept)])
        open_together(table.parts)
        table.access = table.opening = f"opened {len(kept):,} of {len(self.parts):,} files"
        return table

    def is_version_of(self, other: object) -> bool:
        """Whether both are the same version of the same table."""
        return isinstance(other, StoredTable) and (other.origin, other.version) == (self.origin, self.version)

    def check_allows(self, operation: Operation) -> None:
        """Refuse what might break a rule that another program has given the table."""
        for rule in self._rules():
            if operation in rule.forbids:
                raise UnsupportedError(
                    f'Another program has given "{self.name}" {rule.name}, which sqlmr cannot keep to '
                    f"in this {operation.name.replace('_', ' ')}. Nothing was changed."
                )

    def _rules(self) -> Iterator[Rule]:
        types = [delta_type(field.type.stored) for field in self.fields]
        keys = [self.fields[position] for position in self.schema.positions(self.schema.partitioned_by)]
        odd_keys = [key.name for key in keys if not can_partition_by(key.type)]
        return rules_of(self.log, types, self.description.delta_constraints, odd_keys)

    def files_of(self, written: Sequence[Written]) -> list[DataFile]:
        """New files in its folder, which come after those that it has."""
        added = max([milliseconds(), *[file.added + 1 for file in self.segments[-1:]]])
        files = []
        for file, part in zip(written, parts_in(self.place, [file["name"] for file in written]), strict=True):
            partition, uri = tuple(file["partition"]), quote(file["name"], safe="/=")
            files.append(DataFile(file["name"], part.rows, partition, part, uri, added, file["stats"]))
        return files

    def edited(self, edit: Edit, description: Description | None = None, state: int | None = None) -> StoredTable:
        removed, log = set(edit.removed), self.log
        files = [file for file in self.segments if file.name not in removed]
        files += [file for file in (*edit.rewritten, *edit.added) if isinstance(file, DataFile)]
        description = replace(description or self.description, schema=edit.schema)
        if description != self.description or edit.operation == Operation.RENAME:
            columns, constraints = description.columns(log.columns), description.delta_constraints
            log = log.with_schema(columns, edit.schema.partitioned_by)
            log = log.with_constraints(constraints, instead_of=self.description.delta_constraints)
        table = StoredTable(self.place, log, description, files, self.state if state is None else state)
        table.base, table.edits = self.base or self, (*self.edits, edit.without_segments())
        return table

    def restored(self, earlier: StoredTable, edit: Edit) -> StoredTable:
        return self.edited(replace(edit, removed=self.identity, added=earlier.segments))

    def rebased(self, latest: StoredTable) -> StoredTable:
        """The same edits on a later version, unless its new commits concern what they have read."""
        assert self.base
        known, own, current = set(self.base.identity), set(self.identity), set(latest.identity)
        changed = [file for file in latest.segments if file.name not in known]
        changed += [file for file in self.base.segments if file.name not in current]
        reads = [wanted for edit in self.edits for wanted in edit.reads]
        is_same_table = (latest.origin, latest.description) == (self.origin, self.base.description)
        if not is_same_table or {} in reads or any(f.is_in(each, self.schema) for f in changed for each in reads):
            raise conflict(self.name)
        for edit in self.edits:
            latest.check_allows(edit.operation)
        added = [file for file in self.segments if file.name not in known]
        table = latest.edited(replace(self.edits[0], added=added, removed=known - own))
        table.edits = self.edits
        return table

    def actions(self) -> list[Json]:
        """The log entry that makes this table of its base."""
        assert self.base
        time, known, own = milliseconds(), set(self.base.identity), set(self.identity)
        entry = history_entry(self.version + 1, dt.datetime.min, self.edits)
        info = {"timestamp": time, "operation": entry.operation, "engineInfo": entry.engine, "txnId": str(uuid.uuid4())}
        info |= {"operationParameters": entry.parameters, "operationMetrics": entry.metrics}
        actions: list[Json] = [{"commitInfo": info}, *self.log.actions_since(self.base.log)]
        change = {"dataChange": any(edit.operation != Operation.OPTIMIZE for edit in self.edits)}
        for file in self.base.segments:
            if file.name not in own:
                actions.append({"remove": {"path": file.uri, "deletionTimestamp": time, **change}})
        actions += [{"add": file.add_action(self.schema) | change} for file in self.segments if file.name not in known]
        if self.state != self.base.state:
            actions.append({"txn": {"appId": _STATE, "version": self.state}})
        return actions

    def committed(self) -> StoredTable:
        """The version that those actions have made."""
        log = replace(self.log, version=self.version + 1)
        table = StoredTable(self.place, log, self.description, self.segments, self.state)
        table._stamp = records.stamp(entry_path(self.place, table.version))
        return table

    def history(self) -> Iterator[HistoryEntry]:
        return delta_log.history(self.place, self.version)

    def at_version(self, version: int) -> StoredTable:
        if version == self.version:
            return self.base or self
        with delta.opened(str(self.place), version) as opened:
            if not all((self.place / name).exists() for name in delta_log.added_files(opened, self.place)):
                raise SourceError(f'Version {version} of "{self.name}" is gone: VACUUM has deleted its files.')
        return StoredTable.read(self.place, version)

    def numbered(self, numbers: Sequence[int] | None = None) -> FileTable:
        chosen = range(len(self.parts)) if numbers is None else numbers
        parts = [NumberedPart(self.parts[number], number * IDS_PER_SEGMENT) for number in chosen]
        constants = {position: values.gather(list(chosen)) for position, values in self._constants.items()}
        table = FileTable(self.name, (*self.fields, ROW_ID), parts, constants)
        if numbers is None:
            table._statistics, table._samples = dict(self._statistics), dict(self._samples)
        return table

    def save_statistics(self) -> None:
        """They are kept for a committed version only."""
        if not self.edits:
            columns = [self.statistics(position) for position in range(len(self.fields))]
            records.write(self.place / _STATISTICS, {"of": [self.origin, self.version], "columns": columns})


def conflict(name: str) -> ConflictError:
    return ConflictError(
        f'"{name}" was changed by another statement meanwhile. Nothing was written: run this one again.'
    )
