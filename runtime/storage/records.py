"""Small records: JSON that keeps SQL's values, and files that are replaced in one step."""

import dataclasses
import datetime as dt
import json
import os
import uuid
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

from sqlmr.compiler.algebra.types import Interval, Type
from sqlmr.compiler.catalog import ColumnStatistics
from sqlmr.compiler.schema import Check, Key, SavedExpression
from sqlmr.compiler.statistics.histograms import Bucket, Histogram
from sqlmr.compiler.statistics.sketches import Sketch
from sqlmr.errors import SourceError
from sqlmr.runtime.sources import objects
from sqlmr.runtime.storage.urls import Location
from sqlmr.runtime.writing.disk import created, remove_file, sync_folder, writing_to

# A value that JSON lacks is an object with one key: a dollar sign and its class's name.
_TEXTS: dict[type, Callable[[str], Any]] = {
    Decimal: Decimal,
    dt.datetime: dt.datetime.fromisoformat,
    dt.date: dt.date.fromisoformat,
    dt.time: dt.time.fromisoformat,
}
_RECORDS = (Bucket, Check, ColumnStatistics, Histogram, Interval, Key, SavedExpression, Sketch, Type)
_DECODERS: dict[str, Callable[[Any], Any]] = {
    **{f"${kind.__name__}": parse for kind, parse in _TEXTS.items()},
    **{f"${kind.__name__}": lambda fields, kind=kind: kind(**fields) for kind in _RECORDS},
    "$bytes": bytes.fromhex,
    "$tuple": tuple,
    "$dict": dict,
}


def _plain(value: Any) -> Any:
    tag = f"${type(value).__name__}"
    match value:
        case _ if type(value) in _TEXTS:
            return {tag: str(value)}
        case Type():  # only the parameters that its kind has
            return {tag: {name: _plain(own) for name, own in vars(value).items() if own}}
        case _ if isinstance(value, _RECORDS):
            names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]  # type: ignore[arg-type]
            return {tag: {name: _plain(getattr(value, name)) for name in names}}
        case bytes():
            return {tag: value.hex()}
        case list() | tuple():
            return list(map(_plain, value)) if isinstance(value, list) else {"$tuple": list(map(_plain, value))}
        case dict() if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _plain(item) for key, item in value.items()}
        case dict():
            return {"$dict": [[_plain(key), _plain(item)] for key, item in value.items()]}
    return value


def _restored(found: dict[str, Any]) -> Any:
    tag = next(iter(found), "")
    return _DECODERS[tag](found[tag]) if tag.startswith("$") else found


def dumps(value: Any) -> str:
    return json.dumps(_plain(value))


def loads(text: str | bytes) -> Any:
    return json.loads(text, object_hook=_restored)


def read(path: Location) -> Any:
    """None if there is no such file."""
    try:
        return decoded(path.read_bytes(), path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise SourceError(f"Cannot read {path}: {error.strerror}.") from None


def decoded(data: bytes, source: object) -> Any:
    try:
        return loads(data)
    except (ValueError, KeyError, TypeError) as error:
        raise SourceError(f"Cannot read {source}: it is damaged ({error}).") from None


def write(path: Location, value: Any) -> None:
    if isinstance(path, Path):
        replace_file(path, dumps(value).encode())
    else:
        objects.put(str(path), dumps(value).encode())


def replace_file(path: Path, data: bytes) -> None:
    """In one step, and durably."""
    staged = path.with_name(f".{uuid.uuid4().hex}.tmp")
    with created(staged) as stream:
        stream.write(data)
    with writing_to(path):
        try:
            os.replace(staged, path)
        finally:
            remove_file(staged)
    try:
        with writing_to(path):
            sync_folder(path.parent)
    except SourceError as error:
        raise objects.UnknownOutcomeError(str(error)) from None


def stamp(path: Location) -> tuple[object, int, int] | None:
    """Differs once the file is replaced."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
