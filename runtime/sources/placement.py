"""File placement: which hosts have each file of a table, and so where work on that file must run.

A host is one view of the file system, which all workers on a machine or in a container share. The client is on one too.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.sources.files import HOST, File

_HERE = frozenset({HOST})
_FILES_PER_CALL = 64


class Copy(NamedTuple):
    """A file as some hosts see it. Hosts that share a file system have one copy between them."""

    file: File
    hosts: frozenset[str]


class Locality(NamedTuple):
    """Only the workers on `hosts` can read the file at `path`."""

    hosts: frozenset[str]
    path: str


# A call that reads a file, and where it must run if not every worker can.
PlacedCall = tuple[Callable[[], Any], Locality | None]
# Runs calls on the workers, and gives their values in order.
RunCalls = Callable[[Sequence[PlacedCall]], list[Any]]


@dataclass(frozen=True)
class LocalSplit:
    """A split that only some hosts can read."""

    split: Split
    locality: Locality

    def read(self) -> pl.LazyFrame:
        return self.split.read()

    def check(self) -> None:
        self.split.check()


def check_unchanged(copies: Sequence[Copy]) -> None:
    """Compares this host's copy of a file with how it was. Of a host that was not asked, the inode is not known."""
    own = next((copy for copy in copies if HOST in copy.hosts), None)
    (own or copies[0]).file.check_unchanged(by_inode=own is not None)


@dataclass(frozen=True)
class Placement:
    """`copies` has those of each file that was looked for on the workers, by path.

    `hosts` has, for each file that not every worker can be trusted to read, the hosts of those that can: none if only
    the client has it. Any other file is read anywhere, so also by a worker that joins later.
    """

    copies: Mapping[str, tuple[Copy, ...]] = field(default_factory=dict)
    hosts: Mapping[str, frozenset[str]] = field(default_factory=dict)
    run: RunCalls | None = field(default=None, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Placement, (self.copies, self.hosts)

    def copies_of(self, file: File) -> tuple[Copy, ...]:
        return self.copies.get(file.path) or (Copy(file, _HERE),)

    def is_here(self, file: File) -> bool:
        return file.path not in self.hosts or any(HOST in copy.hosts for copy in self.copies[file.path])

    def locality(self, file: File) -> Locality | None:
        hosts = self.hosts.get(file.path)
        return Locality(hosts, file.path) if hosts else None

    def each(self, calls: Sequence[tuple[File, Callable[[], Any]]], *, prefer_workers: bool = False) -> list[Any]:
        """The values of calls that each read a file, or others on the same hosts. The client runs those that it can."""

        def is_for_workers(file: File) -> bool:
            return self.hosts.get(file.path) != frozenset() if prefer_workers else not self.is_here(file)

        remote = {n: (call, self.locality(file)) for n, (file, call) in enumerate(calls) if is_for_workers(file)}
        values = dict(zip(remote, self.run(list(remote.values())), strict=True)) if remote and self.run else {}
        return [values[number] if number in values else call() for number, (_, call) in enumerate(calls)]

    def call(self, file: File, call: Callable[[], Any]) -> Any:
        return self.each([(file, call)])[0]

    def in_batches(self, files: Sequence[File], function: Callable[[Sequence[File]], Sequence[Any]]) -> list[Any]:
        """A value for each file, from a function that takes several files and is called where they are."""
        groups: dict[frozenset[str] | None, list[File]] = {}
        for file in files:
            groups.setdefault(None if self.is_here(file) else self.hosts[file.path], []).append(file)
        batches = [
            group[start : start + size]
            for hosts, group in groups.items()
            for size in [len(group) if hosts is None else _FILES_PER_CALL]
            for start in range(0, len(group), size)
        ]
        results = self.each([(batch[0], functools.partial(function, batch)) for batch in batches])
        values = dict(zip(itertools.chain(*batches), itertools.chain(*results), strict=True))
        return [values[file] for file in files]
