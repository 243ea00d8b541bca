"""A table of many `key=value` folders, listed level by level, so that a filter spares the folders that it rules out."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence

import polars as pl

from sqlmr.compiler.algebra.scalars import Column, Scalar
from sqlmr.runtime.kernels.from_text import from_text
from sqlmr.runtime.kernels.registry import now
from sqlmr.runtime.sources import objects
from sqlmr.runtime.sources.files import File, Glob, check_complete, files_under, in_parallel, is_data, objects_among
from sqlmr.runtime.sources.partitions import values_in
from sqlmr.runtime.sources.pruning import matching_rows

# A table of no more partitions is opened whole, which is quick and finds every column.
_FEW_IN_STORE = 32
_FEW_ON_DISK = 1000
# One listing of everything is quicker than those of more folders.
_MOST_LISTED = 200


class PartitionTree:
    """The folders as one statement sees them. `holds_rows` says whether a file of some name may be data."""

    def __init__(self, location: str, holds_rows: Callable[[str], bool]) -> None:
        self._glob, self._holds_rows = Glob.of(location), holds_rows
        self._is_remote = objects.is_url(location)
        self._levels: dict[str, list[str]] = {}
        self._markers: list[str] = []

    @property
    def listed(self) -> list[str]:
        """The folders that it has seen so far."""
        return sorted(folder for level in self._levels.values() for folder in level)

    def examples(self) -> tuple[File, ...]:
        """The files of the first, the middle and the last partition. Empty if the table has only a few."""
        if not all(map(is_data, self._glob.rest.split("/"))) or not self._partitions_in(self._glob.root):
            return ()
        ways = self._each(self._way_down, [0.0, 0.5, 1.0])
        count = max(math.prod(len(self._levels[folder]) for folder in way[:-1]) for way in ways)
        has_each_key_once = all(len(values_in(f"{way[-1]}/")) == way[-1].count("=") for way in ways)
        if count <= (_FEW_IN_STORE if self._is_remote else _FEW_ON_DISK) or not has_each_key_once:
            return ()
        return self._files_in(list(dict.fromkeys(way[-1] for way in ways)))

    def _way_down(self, share: float) -> list[str]:
        """From the root to a partition, through the folder that is so far along each level."""
        way = [self._glob.root]
        while level := self._partitions_in(way[-1]):
            way.append(level[round(share * (len(level) - 1))])
        return way

    def files_for(self, condition: Scalar, keys: Mapping[str, Column]) -> tuple[File, ...]:
        """The files whose paths do not rule the condition out. `keys` has the column of each key that it names."""
        folders, leaves, is_pruned = [self._glob.root], list[str](), False
        while any(keys.keys() - values_in(f"{folder}/").keys() for folder in folders) and len(folders) <= _MOST_LISTED:
            levels = self._each(self._partitions_in, folders)
            leaves += [folder for folder, level in zip(folders, levels, strict=True) if not level]
            below = [folder for level in levels for folder in level]
            folders = [below[number] for number in _kept([f"{folder}/" for folder in below], condition, keys)]
            is_pruned |= len(folders) < len(below)
        files = self._files_in([*leaves, *folders] if is_pruned else [self._glob.root])
        return tuple(files[number] for number in _kept([file.path for file in files], condition, keys))

    def _each(self, function: Callable[..., list[str]], items: Sequence[object]) -> list[list[str]]:
        return in_parallel(function, items, [File(self._glob.root, 0, 0)])

    def _partitions_in(self, folder: str) -> list[str]:
        """Empty unless all of a folder's data lies in `key=value` folders."""
        if folder not in self._levels:
            files, folders = self._entries(folder)
            folders = [path for path in folders if is_data(os.path.basename(path)) and self._glob.may_enter(path)]
            has_rows = any(self._glob.matches(path) and self._holds_rows(path) for path in files)
            is_partitioned = not has_rows and all(os.path.basename(path).find("=") > 0 for path in folders)
            self._levels[folder] = sorted(folders) if is_partitioned else []
        return self._levels[folder]

    def _entries(self, folder: str) -> tuple[list[str], list[str]]:
        """Its files and its folders. One that has a link, or cannot be listed, is not looked into here."""
        if self._is_remote:
            found, folders = objects.children(folder)
            self._markers += [url for url in found if url.endswith(objects.INCOMPLETE)]
            return [url for url, entry in found.items() if entry.size], folders
        try:
            with os.scandir(folder) as scan:
                entries = list(scan)
        except OSError:
            return [], []
        if any(entry.is_symlink() for entry in entries):
            return [], []
        return [each.path for each in entries if not each.is_dir()], [each.path for each in entries if each.is_dir()]

    def _files_in(self, folders: Sequence[str]) -> tuple[File, ...]:
        if not self._is_remote:
            paths = [path for own in folders for path in files_under(own) if self._glob.matches(path)]
            check_complete(paths)
            return tuple(map(File.at, paths))
        listings = in_parallel(objects.listed, folders, [File(self._glob.root, 0, 0)])
        listing = {url: entry for own in listings for url, entry in own.items() if url not in folders}
        files = objects_among(listing, self._glob)
        objects.check_complete(self._glob.root, [*self._markers, *listing], [file.path for file in files])
        return files


def _kept(paths: Sequence[str], condition: Scalar, keys: Mapping[str, Column]) -> Sequence[int]:
    """The numbers of the paths that may meet the condition, by the keys that all of them have in the expected type."""
    rows, columns = list(map(values_in, paths)), {}
    for key, column in keys.items():
        if rows and all(key in row for row in rows):
            texts = pl.Series([row[key] for row in rows], dtype=pl.String)
            values = texts if column.type.kind == "VARCHAR" else now(texts, from_text(pl.col("x"), column.type))
            if values.null_count() == texts.null_count():
                columns[column] = values
    kept = matching_rows(condition, columns)
    return range(len(paths)) if kept is None else sorted(kept)
