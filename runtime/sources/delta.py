"""Delta Lake tables: the Parquet files of one version, and their partition values."""

import functools
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import polars as pl

from sqlmr.compiler.catalog import Field
from sqlmr.errors import InternalError, SourceError, UnsupportedError
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.failures import translating_panics
from sqlmr.runtime.sources import objects
from sqlmr.runtime.sources.columns import field_names, field_of
from sqlmr.runtime.sources.files import File, in_parallel, reading
from sqlmr.runtime.sources.stores import repeated

LOG = "_delta_log"

# deltalake decodes a path once too often, and refuses some characters.
_MISREAD_PATH = re.compile(r"%[0-9a-fA-F]{2}|[\\\x00-\x1f\x7f]")


class Snapshot(NamedTuple):
    """`partitions` has a column for each partition key, and a row for each file."""

    fields: tuple[Field, ...]
    files: tuple[File, ...]
    partitions: pl.DataFrame


def is_delta(location: str) -> bool:
    if objects.is_url(location):
        is_folder = not objects.is_web(location) and "*" not in location and not objects.exists(location)
        return is_folder and bool(objects.listed(f"{location.rstrip('/')}/{LOG}", most=1))
    return os.path.isdir(os.path.join(location, LOG))


@contextmanager
def delta_errors(location: str) -> Iterator[None]:
    from deltalake.exceptions import DeltaError

    try:
        yield
    except (DeltaError, OSError, ValueError, InternalError) as error:  # the last is a panic
        cause = str(error).partition("\n")[0]
        raise SourceError(f"Cannot use the Delta table {location}: {cause}") from None


@contextmanager
def opened(location: str, version: int | None = None) -> Iterator[Any]:
    """The table's log as a `DeltaTable`.

    A path that deltalake would misread is given to it as a link, and a log that it cannot reach as a copy.
    """
    from deltalake import DeltaTable

    with delta_errors(location), translating_panics(), ExitStack() as held:
        root = location
        if objects.needs_fsspec(location):
            root = held.enter_context(tempfile.TemporaryDirectory(prefix="sqlmr-"))
            _download_log(location, root)
        elif not objects.is_url(location) and _MISREAD_PATH.search(real := os.path.realpath(location)):
            root = held.enter_context(tempfile.TemporaryDirectory(prefix="sqlmr-"))
            os.symlink(os.path.join(real, LOG), os.path.join(root, LOG))
        yield repeated(lambda: DeltaTable(root, version, objects.storage_options(root) or None))


def _download_log(location: str, folder: str) -> None:
    def download(file: File) -> None:
        path = Path(folder, file.path.removeprefix(location.rstrip("/")).lstrip("/"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content())

    listing = objects.listed(f"{location.rstrip('/')}/{LOG}")
    files = [File(url, entry.size, entry.version) for url, entry in listing.items() if ".." not in url.split("/")[-3:]]
    in_parallel(download, files, files)


def snapshot_at(location: str, version: int | None) -> Snapshot:
    with opened(location, version) as table:
        return snapshot_of(table, location)


def _path_of(uri: str, location: str) -> str:
    """Where a data file is. The log has a URI, which is relative to the table unless the table is a shallow clone."""
    parts = urlsplit(uri, allow_fragments=False)
    if parts.scheme == "file":
        if objects.is_url(location):
            raise SourceError(f"The Delta table {location} is in an object store, but names the local file {uri}.")
        return unquote(parts.path)
    if objects.is_url(uri):
        objects.check_url(uri)
        return uri if uri.startswith("http") else unquote(uri)
    if uri.startswith("/"):
        return "/".join(location.split("/")[:3]) + unquote(uri) if objects.is_url(location) else unquote(uri)
    return f"{location.rstrip('/')}/{unquote(uri)}"


def _check_commits(location: str, version: int) -> None:
    """Looks for damage in a local log since its last checkpoint. Object stores keep checksums of their own."""
    folder = os.path.join(location, LOG)
    names = [name for name in os.listdir(folder) if name[:20].isdecimal() and int(name[:20]) <= version]
    checkpoint = max((name[:20] for name in names if ".checkpoint." in name), default="")
    for name in names:
        if name[20:] == ".json" and name[:20] > checkpoint:
            _check_commit(File.at(os.path.join(folder, name)))


@functools.lru_cache(maxsize=4096)
def _check_commit(file: File) -> None:
    """deltalake passes over an empty commit, and over an action whose name is damaged, and so loses their files."""
    with reading(file, "a Delta commit"), file.open() as stream:
        actions = [action for line in stream if line.strip() for action in dict(json.loads(line)).items()]
        if not actions:
            raise ValueError("it is empty.")
        for name, fields in actions:
            if name not in ("add", "remove", "cdc") and {"path", "dataChange"} <= set(fields or ()):
                raise ValueError(f"it has the unknown action {name!r} for a data file.")


def snapshot_of(table: Any, location: str) -> Snapshot:
    """The files are in the order in which they were added."""
    metadata, features = table.metadata(), table.protocol().reader_features or []
    if metadata.configuration.get("delta.columnMapping.mode", "none") != "none":
        raise UnsupportedError(f"The Delta table {location} maps its columns to other names, which is not supported.")
    if "deletionVectors" in features and any(batch.num_rows for batch in table.deletion_vectors()):
        raise UnsupportedError(f"The Delta table {location} has deletion vectors. Purge them with REORG TABLE.")
    if not objects.is_url(location):
        _check_commits(location, table.version())
    schema = pl.Schema(table.schema().to_arrow())
    fields = tuple(
        field_of(*column, location) for column in zip(field_names(schema, location), schema.dtypes(), strict=True)
    )
    keys = {field.name: dtype_of(field.type) for field in fields if field.name in metadata.partition_columns}
    added = pl.DataFrame(table.get_add_actions(flatten=False)).sort("modification_time", "path")
    paths = [_path_of(uri, location) for uri in added["path"]]
    files = in_parallel(File.at, paths, [File(location, 0, 0)])
    values = [added["partition"].struct.field(key) for key in keys] if added.height else []
    values = [each.dt.replace_time_zone(None) if each.dtype == pl.Datetime else each for each in values]
    return Snapshot(fields, tuple(files), pl.DataFrame(values) if values else pl.DataFrame(schema=keys))
