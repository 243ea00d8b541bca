"""Lists a table's files on every host of a cluster, and finds which of them are replicas of one another."""

from __future__ import annotations

import functools
import hashlib
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from sqlmr.errors import ClusterError, NoFilesError, SourceError
from sqlmr.runtime.sources import delta, iceberg, objects
from sqlmr.runtime.sources.files import HOST, File, find_files, reading
from sqlmr.runtime.sources.placement import Copy, PlacedCall, Placement

# Copies of one size and time of modification are compared by so many bytes at each end. Others are compared whole.
_END_BYTES = 65_536


class Hosts(Protocol):
    """The hosts of a cluster's workers, as one statement sees them."""

    @property
    def patience(self) -> float:
        """The seconds to wait for a host that does not answer."""

    def workers(self, *, wait: bool) -> Mapping[str, str | None]:
        """Each worker's host by its address, or None if it has yet to say. A local cluster lists none.

        With `wait`, a cluster that has no worker is given time to start one.
        """

    def ask(self, calls: Mapping[str, Callable[[], Any]]) -> dict[str, Any]:
        """The value of a call on each of some hosts. Those that do not answer are left out."""

    def refresh(self) -> None:
        """Look at the workers again, after a moment."""

    def each(self, calls: Sequence[PlacedCall]) -> list[Any]:
        """The values of calls that run as tasks."""


class _Listing(NamedTuple):
    """The files at each location on one host."""

    files: tuple[tuple[File, ...], ...]

    @property
    def paths(self) -> set[str]:
        return {file.path for own in self.files for file in own}

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(repr(self.files).encode()).digest()


class Lister:
    """Lists some locations for each statement. `choose` picks the data among the files at one of them.

    It remembers which hosts had each file, so that the loss of a host is an error and not a smaller table.
    """

    def __init__(self, locations: Sequence[str], choose: Callable[[str, tuple[File, ...]], tuple[File, ...]]) -> None:
        self._locations, self._choose = locations, choose
        self._paths = [location for location in locations if not objects.is_url(location)]
        self._copies: Mapping[str, tuple[Copy, ...]] = {}
        self._mirrors: set[str] = set()  # the hosts that had every file when they last answered
        self._answered: set[str] = set()
        self._names = {HOST: "the client"}
        self._digests: dict[tuple[Copy, bool], bytes] = {}

    def files(self, hosts: Hosts, *, wait: bool) -> tuple[tuple[File, ...], Placement]:
        """Each file once, as the client sees it if it does. `wait` is for a statement that is about to read them."""
        if self.sees_all(hosts, wait=wait):
            try:
                return self._chosen(map(find_files, self._locations)), Placement(run=hosts.each)
            except NoFilesError:
                if not self._paths or hosts.workers(wait=False) or not hosts.workers(wait=True):
                    raise
        listings, silent = self._listings(hosts)
        found = [_copies_at(number, listings) for number in range(len(self._paths))]
        if lost := self._out_of_reach(listings):
            raise ClusterError(
                f"{lost[0].file.path} is only on {self._name(lost[0])}, where no worker answers. Start one there. "
                "To go on without that host's files, register the table again or open a new connection."
            )
        by_location = dict(zip(self._paths, found, strict=True))
        files = self._chosen(
            tuple(own[0].file for own in by_location[location].values())
            if by_location.get(location)
            else self._only_here(location, hosts)
            for location in self._locations
        )
        known = {path: own for each in found for path, own in each.items()}
        self._copies = copies = self._replicas([known[file.path] for file in files if file.path in known], hosts)
        self._answered |= listings.keys()
        self._mirrors -= listings.keys()
        self._mirrors |= {
            host for listing, own in _alike(listings).items() if copies.keys() <= listing.paths for host in own
        }
        able = (frozenset(hosts.workers(wait=False).values()) & listings.keys()) | silent
        return files, Placement(copies, _restrictions(copies, frozenset(filter(None, able))), hosts.each)

    def sees_all(self, hosts: Hosts, *, wait: bool) -> bool:
        """Whether the client's own listing is all that there is."""
        return not self._paths or (set(hosts.workers(wait=wait).values()) <= {HOST} and not self._copies)

    def _chosen(self, by_location: Iterable[tuple[File, ...]]) -> tuple[File, ...]:
        chosen = map(self._choose, self._locations, by_location)
        return tuple(dict.fromkeys(file for own in chosen for file in own))

    def _only_here(self, location: str, hosts: Hosts) -> tuple[File, ...]:
        """The files at a URL, or the error for a path at which no host has any."""
        try:
            return find_files(location)
        except NoFilesError as error:
            others = set(hosts.workers(wait=False).values()) - {HOST}
            raise NoFilesError(f"{error} The workers see none either." if others else str(error)) from None

    def _listings(self, hosts: Hosts) -> tuple[dict[str, _Listing], set[str]]:
        """That of each host that answers, the client's first; and the silent hosts that can be done without."""
        own = _listing_of(self._paths)
        listings, deadline = {HOST: own}, time.monotonic() + hosts.patience
        owed: set[str] = set()
        while True:
            workers = hosts.workers(wait=False)
            self._names |= {h: f"the host {h} (worker {address})" for address, h in workers.items() if h and h != HOST}
            owed |= {host for host in workers.values() if host}
            if asked := owed - listings.keys():
                call = functools.partial(_listing_unless, self._paths, own.digest)
                for host, answer in sorted(hosts.ask(dict.fromkeys(asked, call)).items()):
                    listings[host] = self._value(host, answer) or own
            silent = (owed - listings.keys()) | {address for address, host in workers.items() if not host}
            needed = sorted(host for host in silent if not self._can_do_without(host, listings))
            if not needed:
                return listings, silent
            if time.monotonic() > deadline:
                raise ClusterError(
                    f"Cannot list {self._paths[0]}, since {self._names.get(needed[0], f'the worker at {needed[0]}')} "
                    "does not answer and may have files of its own. Restart or stop that worker, "
                    "or wait longer for it with SET worker_wait."
                )
            hosts.refresh()

    def _can_do_without(self, host: str, listings: Mapping[str, _Listing]) -> bool:
        """Whether a silent host is known to add nothing: each location is one file, or it sees what others see."""
        named = {file.path for each in listings.values() for own in each.files for file in own[:1]}
        if named.issuperset(self._paths):
            return True
        if host in self._answered:
            return host in self._mirrors and not self._out_of_reach(listings)
        return len(listings) > 1 and len(_alike(listings)) == 1 and bool(listings[HOST].paths)

    def _out_of_reach(self, listings: Mapping[str, _Listing]) -> list[Copy]:
        """The files of the last statement that no host has now, and whose hosts have not answered."""
        answering = set(listings)
        unasked = [own[0] for own in self._copies.values() if all(answering.isdisjoint(c.hosts) for c in own)]
        paths = set[str]().union(*[listing.paths for listing in _alike(listings)]) if unasked else set()
        return [copy for copy in unasked if copy.file.path not in paths]

    def _replicas(self, files: Sequence[tuple[Copy, ...]], hosts: Hosts) -> dict[str, tuple[Copy, ...]]:
        """Raises an error if the copies of a file differ. Those on a host that has gone silent are left out."""
        compared = [copies for copies in files if len(copies) > 1]
        for first, *others in compared:
            self._check_same(first, [other for other in others if other.file.size != first.file.size])
        wanted = {copy: len({each.file.version for each in copies}) > 1 for copies in compared for copy in copies}
        self._digests = {key: self._digests[key] for key in wanted.items() if key in self._digests}
        self._fetch_digests([key for key in wanted.items() if key not in self._digests], hosts)
        result = {copies[0].file.path: copies for copies in files}
        for copies in compared:
            digests = {copy: self._digests[key] for copy in copies if (key := (copy, wanted[copy])) in self._digests}
            first, *others = digests or copies[:1]
            self._check_same(first, [other for other in others if digests[other] != digests[first]])
            result[first.file.path] = first, *others
        return result

    def _fetch_digests(self, wanted: Sequence[tuple[Copy, bool]], hosts: Hosts) -> None:
        by_host: dict[str, list[tuple[Copy, bool]]] = {}
        for copy, is_whole in wanted:
            by_host.setdefault(HOST if HOST in copy.hosts else min(copy.hosts), []).append((copy, is_whole))
        calls = {host: functools.partial(_digests_of, own) for host, own in by_host.items()}
        answers = {HOST: calls.pop(HOST)()} if HOST in calls else {}
        for host, answer in (answers | (hosts.ask(calls) if calls else {})).items():
            self._digests.update(zip(by_host[host], self._value(host, answer), strict=True))

    def _check_same(self, first: Copy, different: Sequence[Copy]) -> None:
        if different:
            raise SourceError(
                f"{first.file.path} differs between {self._name(first)} and {self._name(different[0])}. "
                "Make the two the same, or give them different names to read both."
            )

    def _name(self, copy: Copy) -> str:
        return self._names[HOST if HOST in copy.hosts else min(copy.hosts)]

    def _value(self, host: str, answer: Any) -> Any:
        if isinstance(answer, SourceError):
            raise SourceError(f"On {self._names[host]}: {answer}")
        return answer


def _listing_of(locations: Sequence[str]) -> _Listing:
    def files_at(location: str) -> tuple[File, ...]:
        try:
            return find_files(location)
        except NoFilesError:
            return ()

    return _Listing(tuple(map(files_at, locations)))


def _listing_unless(locations: Sequence[str], digest: bytes) -> _Listing | None:
    """None if it is the client's, so that a shared file system costs each host a few bytes."""
    if (listing := _listing_of(locations)).digest == digest:
        return None
    if delta.is_delta(locations[0]) or iceberg.is_iceberg(locations[0]):
        raise SourceError(f"{locations[0]} is a Delta or Iceberg table, which the client and every worker must see.")
    return listing


def _alike(listings: Mapping[str, _Listing]) -> dict[_Listing, frozenset[str]]:
    """The hosts that gave each distinct listing."""
    by_object: dict[int, list[str]] = {}  # hashing a long listing once for each host would be slow
    for host, listing in listings.items():
        by_object.setdefault(id(listing), []).append(host)
    groups: dict[_Listing, frozenset[str]] = {}
    for hosts in by_object.values():
        groups[listings[hosts[0]]] = groups.get(listings[hosts[0]], frozenset()).union(hosts)
    return groups


def _copies_at(location: int, listings: Mapping[str, _Listing]) -> dict[str, tuple[Copy, ...]]:
    """The copies of each file at one of the locations, in the order of their paths."""
    groups = _alike(listings)
    holders: dict[File, frozenset[str]] = {}
    for listing, hosts in groups.items():
        for file in listing.files[location]:
            holders[file] = holders[file] | hosts if file in holders else hosts
    copies: dict[str, tuple[Copy, ...]] = {}
    for file in sorted(holders, key=lambda file: file.path.split("/")) if len(groups) > 1 else holders:
        copies[file.path] = *copies.get(file.path, ()), Copy(file, holders[file])
    return copies


def _restrictions(copies: Mapping[str, tuple[Copy, ...]], workers: frozenset[str]) -> dict[str, frozenset[str]]:
    """The workers' hosts that have each file, unless the client and all of them do."""

    @functools.cache
    def restriction(groups: tuple[frozenset[str], ...]) -> frozenset[str] | None:
        holders = frozenset[str]().union(*groups)
        return None if HOST in holders and workers <= holders else holders & workers

    found = {path: restriction(tuple(copy.hosts for copy in own)) for path, own in copies.items()}
    return {path: hosts for path, hosts in found.items() if hosts is not None}


def _digests_of(wanted: Sequence[tuple[Copy, bool]]) -> list[bytes]:
    return [_digest_of(copy.file, is_whole) for copy, is_whole in wanted]


def _digest_of(file: File, is_whole: bool) -> bytes:
    digest = hashlib.sha256()
    with reading(file), file.open() as stream:
        if not is_whole and file.size > 2 * _END_BYTES:
            digest.update(stream.read(_END_BYTES))
            stream.seek(file.size - _END_BYTES)
        while data := stream.read(16 * _END_BYTES):
            digest.update(data)
    return digest.digest()
