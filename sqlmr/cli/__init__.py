"""The `sqlmr` command."""

from sqlmr.cli.main import main

__all__ = ["main"]
