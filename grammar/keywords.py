"""Which words may be names."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Names only when quoted, or after AS or a dot.
RESERVED = _words("""
    ALL AND ANY ARRAY AS ASC ASOF BETWEEN BOTH CASE CAST COLUMN CREATE CROSS DEFAULT DESC DISTINCT ELSE END
    EXCEPT FALSE FETCH FOR FROM FULL GROUP HAVING ILIKE IN INNER INTERSECT INTO IS ISNULL JOIN LATERAL
    LEADING LEFT LIKE LIMIT NATURAL NOT NOTNULL NULL OFFSET ON OR ORDER OUTER PIVOT QUALIFY RIGHT SELECT
    SIMILAR SOME TABLE THEN TO TRAILING TRUE UNION UNPIVOT USING WHEN WHERE WINDOW WITH
    CHECK COLLATE CONSTRAINT FOREIGN POSITIONAL PRIMARY REFERENCES RETURNING TABLESAMPLE UNIQUE
""")

# Reserved, but also the names of functions.
FUNCTION_NAMES = _words("LEFT RIGHT")

# Keywords only before one of these tokens, and names anywhere else.
FOLLOWERS = {
    **dict.fromkeys(
        _words("COLUMNS CUBE EXTRACT FILTER OVERLAY POSITION ROLLUP SUBSTRING TRIM TRY_CAST VALUES"), _words("LPAR")
    ),
    "AT": _words("TIME"),
    "CURRENT": _words("ROW"),
    "GROUPING": _words("LPAR SETS"),
    "INTERVAL": _words("LPAR NUMBER STRING"),
    "LAMBDA": _words("WORD QUOTED_NAME NAME VALUE ROW DATA TYPE"),
    "WITHOUT": _words("TIME"),
    "MAP": _words("LBRACE"),
    "ANTI": _words("JOIN"),
    "SEMI": _words("JOIN"),
}

# Keywords after these tokens, whatever follows.
LEADERS = {"POSITION": _words("BY"), "VALUES": _words("DEFAULT")}

QUERY_STARTS = _words("FROM PIVOT SELECT TABLE UNPIVOT VALUES WITH")

# They start a query if what they inspect follows.
INSPECTING = _words("DESCRIBE SHOW SUMMARIZE")

# Functions whose second argument is a lambda. There, `x -> ...` does not extract from JSON.
LAMBDA_TAKERS = _words("""
    APPLY ARRAY_APPLY ARRAY_FILTER ARRAY_REDUCE ARRAY_TRANSFORM FILTER LIST_APPLY LIST_FILTER LIST_REDUCE
    LIST_TRANSFORM REDUCE
""")

UNITS = frozenset(
    unit + plural
    for unit in _words("DECADE YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND MILLISECOND MICROSECOND")
    for plural in ("", "S")
) | _words("CENTURY CENTURIES MILLENNIUM MILLENNIA")
