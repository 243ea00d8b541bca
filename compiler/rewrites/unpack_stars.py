"""In Spark and Hive, a star among a call's arguments stands for each of its columns.

struct(t.*)      ->      struct(UNPACK(COLUMNS(t.*)))
"""

from sqlglot import exp

from sqlmr.grammar.dialects import dialect_of
from sqlmr.grammar.expressions import call

_WITH_STAR_ARGUMENTS = ("spark", "hive")


def unpack_stars(node: exp.Anonymous) -> exp.Expr:
    if dialect_of(node) in _WITH_STAR_ARGUMENTS:
        stars = [isinstance(each, exp.Star | exp.Column) and each.is_star for each in node.expressions]
        pairs = zip(node.expressions, stars, strict=True)
        node.set(
            "expressions", [call("unpack", exp.Columns(this=each)) if is_star else each for each, is_star in pairs]
        )
    return node
