"""Registers the tables that a --data option names."""

from pathlib import Path

from sqlmr.connection import Connection
from sqlmr.errors import SourceError
from sqlmr.runtime.formats.files import is_data

_SUFFIXES = (".parquet", ".parq", ".pq")


def register_data(connection: Connection, option: str) -> None:
    name, equals, location = option.partition("=")
    if equals and "/" not in name and not Path(option).exists():
        connection.register(name, location)
        return
    path = Path(option).expanduser()
    tables: dict[str, Path] = {}
    for source in _tables_in(path) if path.is_dir() else [path]:
        name = source.name if source.is_dir() else source.stem
        if tables.setdefault(name.lower(), source) != source:
            raise SourceError(f'{tables[name.lower()]} and {source} would both be the table "{name}". Use NAME=PATH.')
        connection.register(name, source)
    if not tables:
        raise SourceError(f"There are no Parquet files in {path}.")


def _tables_in(folder: Path) -> list[Path]:
    def holds_data(path: Path) -> bool:
        return is_data(path) and (
            any(map(holds_data, path.iterdir())) if path.is_dir() else path.suffix.lower() in _SUFFIXES
        )

    return sorted(filter(holds_data, folder.iterdir()))
