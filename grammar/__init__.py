"""SQL text to sqlglot trees."""

from sqlmr.grammar.dialects import DIALECTS, transpile
from sqlmr.grammar.parser import parse

__all__ = ["DIALECTS", "parse", "transpile"]
