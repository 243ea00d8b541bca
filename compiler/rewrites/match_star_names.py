"""Spell a star that is matched against a pattern as COLUMNS with a test of each name.

SELECT * EXCLUDE (a) LIKE 'x%'      ->      SELECT COLUMNS(* EXCLUDE (a), lambda name: name LIKE 'x%')
"""

from sqlglot import exp

from sqlmr.grammar.nodes import MatchingColumns

_MATCHERS = ("like", "ilike", "glob", "regexp_matches", "regexp_full_match", "starts_with")
_NAME = "the name"


def match_star_names(select: exp.Select) -> exp.Select:
    for item in select.expressions:
        written = test = item.unalias()
        while isinstance(test, exp.Not | exp.Paren):
            test = test.this
        if isinstance(test, exp.Anonymous) and test.name in _MATCHERS and test.expressions:
            star = test.expressions[0]
            if isinstance(star, exp.Star | exp.Column) and star.is_star:
                star.replace(exp.column(_NAME))
                function = exp.Lambda(this=written.copy(), expressions=[exp.to_identifier(_NAME)])
                written.replace(MatchingColumns(this=star, expression=function))
    return select
