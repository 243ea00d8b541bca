"""Registers the tables that a --data option names."""

import contextlib
import os

from sqlmr.connection import Connection
from sqlmr.errors import NoFilesError
from sqlmr.runtime.sources.detection import split_name


def register_data(connection: Connection, option: str) -> None:
    name, equals, location = option.partition("=")
    if equals and "/" not in name and not os.path.exists(option):
        connection.register(name, location)
    elif os.path.isdir(os.path.expanduser(option)):
        connection.register_folder(option)
    else:
        if not os.path.exists(os.path.expanduser(option)):  # it may be a folder that only workers have
            with contextlib.suppress(NoFilesError):
                connection.register_folder(option)
                return
        parts = [part for part in option.split("/") if part and not set(part) & set("*?")]
        connection.register(split_name(parts[-1])[0] if parts else "data", option)
