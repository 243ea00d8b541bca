"""Apache Iceberg tables. PyIceberg reads their metadata and prunes their manifests, and sqlmr reads the data files.

This module finds a table's metadata file. The others import PyIceberg, which is an extra.
"""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from sqlmr.errors import SourceError
from sqlmr.runtime.sources import objects
from sqlmr.runtime.sources.extras import importing
from sqlmr.runtime.sources.files import File, reading
from sqlmr.runtime.sources.options import Options

if TYPE_CHECKING:
    from sqlmr.runtime.sources.snapshots import Snapshot

_FOLDER = "metadata"
_HINT = "version-hint.text"
_METADATA = re.compile(r"(?P<stem>v?(?P<version>\d+)(-[\w-]+)?)(\.gz)?\.metadata\.json(\.gz)?")
_MANIFEST = re.compile(r"snap-.*\.avro|.*-m\d+\.avro")


def is_iceberg(folder: str) -> bool:
    return any(_METADATA.fullmatch(name) or _MANIFEST.fullmatch(name) for name in _names_in(folder, most=100))


def _names_in(table: str, most: int | None = None) -> list[str]:
    folder = f"{table.rstrip('/')}/{_FOLDER}"
    if objects.is_url(folder):
        return [url.removeprefix(f"{folder}/") for url in objects.listed(folder, most)]
    return os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []


def snapshot_at(location: str, options: Options) -> Snapshot:
    """`location` is the table's folder, or one of its metadata files."""
    with importing("iceberg", "Reading Iceberg"):
        from sqlmr.runtime.sources.iceberg.snapshot import snapshot_in

    if not re.search(r"\.metadata\.json(\.gz)?$", location):
        location = _metadata_path(location.rstrip("/"), options.version)
    elif options.version is not None:
        raise SourceError(f"{location} is one version already. With the option version, name the table's folder.")
    return snapshot_in(File.at(location), options)


def _metadata_path(table: str, version: int | None) -> str:
    """That of a version, by default of the one in the hint or else of the highest.

    Only a catalog knows which of two files with one number was committed.
    """
    names = _names_in(table)
    found = [match for name in sorted(names) if (match := _METADATA.fullmatch(name))]
    if not found:
        raise SourceError(f"{table} is no Iceberg table: it has no file {_FOLDER}/*.metadata.json.")
    wanted = str(max(int(match["version"]) for match in found) if version is None else version)
    if version is None and _HINT in names:
        with reading(hint := File.at(f"{table}/{_FOLDER}/{_HINT}")):
            wanted = hint.content().decode().strip()
    chosen = [m[0] for m in found if wanted in (m[0], m["stem"], m["version"], str(int(m["version"])))]
    if not chosen:
        raise SourceError(f"The Iceberg table {table} has no version {wanted}.")
    if len(chosen) > 1:
        raise SourceError(
            f"The Iceberg table {table} has two files for version {wanted}: {chosen[0]} and {chosen[1]}. "
            "Give the path of the one that its catalog names."
        )
    return f"{table}/{_FOLDER}/{chosen[0]}"
