"""SQL text to sqlglot trees."""

from sqlmr.grammar.dialects import DIALECTS
from sqlmr.grammar.dialects.scripts import parse

__all__ = ["DIALECTS", "parse"]
