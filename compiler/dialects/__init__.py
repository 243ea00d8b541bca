"""What each dialect means. `dialect.py` is our own, and each folder has the table of another."""

import functools
import importlib

from sqlmr.compiler.dialects.dialect import Dialect
from sqlmr.grammar.dialects import OWN

OWN_DIALECT = Dialect(OWN, "sqlmr")


@functools.cache
def dialect_named(name: str) -> Dialect:
    """A table is built when its dialect is first used."""
    found: Dialect = OWN_DIALECT if name == OWN else importlib.import_module(f"{__name__}.{name}").DIALECT
    return found
