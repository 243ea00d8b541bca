"""Which files hold data, and in which format: by their names, or else by their first bytes."""

import functools
import os
import re
from collections.abc import Sequence

from sqlmr.errors import SourceError
from sqlmr.runtime.sources import delta, iceberg
from sqlmr.runtime.sources.arrow import MAGIC
from sqlmr.runtime.sources.files import File
from sqlmr.runtime.sources.placement import Placement

SUFFIXES = {
    "arrow": ".arrow .arrows .feather .ipc",
    "avro": ".avro",
    "csv": ".csv .tsv .tab .psv .tbl",
    "excel": ".xlsx .xlsm .xlsb .xls .ods",
    "json": ".json .jsonl .ndjson",
    "orc": ".orc",
    "parquet": ".parquet .parq .pq",
}
FORMATS = {suffix: format for format, suffixes in SUFFIXES.items() for suffix in suffixes.split()}
_PACKED = (".gz", ".gzip", ".zst", ".zstd", ".bz2")
_MAGIC = {
    MAGIC: "arrow",
    b"Obj\1": "avro",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\3\4": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
    b"{": "json",
    b"[{": "json",
}
# A task of Hive that had no rows leaves a file of no bytes.
_MAY_BE_EMPTY = ("csv", "orc", "avro")
TABLE_FORMATS = ("delta", "iceberg")
# Formats that have no reader, by their first bytes.
_FOREIGN_MAGIC = {b"SQLite format 3\0": "SQLite", b"\x89HDF": "HDF5", b"FEA1\0": "Feather version 1"}


def split_name(path: str) -> tuple[str, str | None]:
    """A file's name less its suffixes, and the format that they stand for."""
    stem, suffix = os.path.splitext(os.path.basename(path))
    if suffix.lower() in _PACKED:
        stem, suffix = os.path.splitext(stem)
    return stem, FORMATS.get(suffix.lower())


def table_format_at(folder: str) -> str | None:
    return "delta" if delta.is_delta(folder) else "iceberg" if iceberg.is_iceberg(folder) else None


def may_hold_rows(path: str) -> bool:
    return bool(split_name(path)[1]) or "." not in os.path.basename(path)


def data_files(files: tuple[File, ...], format: str | None) -> tuple[File, ...]:
    """The data among a folder's files. A README is none, but Hive's `000000_0` is."""
    known = tuple(file for file in files if split_name(file.path)[1] and format in (None, split_name(file.path)[1]))
    numbered = [file for file in files if re.fullmatch(r"[^.]*\d[^.]*", os.path.basename(file.path))]
    return tuple(sorted({*known, *numbered})) if known else files


def format_of(files: Sequence[File], placement: Placement) -> str:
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
    if head.startswith(b"ORC") and tail.startswith(b"ORC") and tail[3:] not in (b"\n", b"\r"):
        return "orc"
    if foreign := next((name for magic, name in _FOREIGN_MAGIC.items() if head.startswith(magic)), None):
        raise SourceError(f"{file.path} is in the {foreign} format, which sqlmr does not read. Convert it to Parquet.")
    return next((format for magic, format in _MAGIC.items() if head.startswith(magic)), "csv")


def without_empty(files: tuple[File, ...], format: str) -> tuple[File, ...]:
    return (tuple(file for file in files if file.size) or files) if format in _MAY_BE_EMPTY else files
