"""Recognizes SQL that sqlmr does not run, at the token that the parser has refused."""

import re

# A pattern is matched against the statement's words in upper case, with a "@" before the refused token.
# It must cover that mark. In a feature's name, \1 and so on are the pattern's groups.
_CREATE = r"^(CREATE|DROP) (?:OR REPLACE )?(?:(?:TEMP|TEMPORARY|@?PERSISTENT) )?"
_FEATURES = (
    (r"^@(SAVEPOINT|RELEASE)\b|^ROLLBACK (?:\w+ )?@TO", "A savepoint", ""),
    (r"^@(PREPARE|EXECUTE|DEALLOCATE)\b", r"\1", " Give parameters with the query, or use a macro."),
    (r"^@(ATTACH|DETACH)\b", r"\1", " A connection has one database, which it opens at the start."),
    (r"^@(INSTALL|LOAD)\b", r"\1", " There are no extensions."),
    (r"^@(CALL|CHECKPOINT|COMMENT|EXPORT|FORCE|GRANT|IMPORT|PRAGMA|REVOKE)\b", r"\1", ""),
    (_CREATE + r"@?(DATABASE|SECRET|SEQUENCE|TRIGGER|USER|ROLE|PROCEDURE|RECURSIVE VIEW)\b", r"\1 \2", ""),
    (r"^ALTER @(\w+)", r"ALTER \1", ""),
    (r"^ALTER TABLE .*@(SET|RESET) ?(PARTITIONED BY|SORTED BY)?", r"ALTER TABLE ... \1 \2", " Make a new table."),
    (
        r"^(?:CREATE|ALTER) .*TABLE .*(?:@GENERATED|GENERATED @ALWAYS|[(,] [^(),]+ @AS \()",
        "A generated column",
        " Use a view.",
    ),
    (r"^CREATE .*TABLE .*@(USING COMPRESSION)", r"\1", ""),
    (r"^CREATE .*INDEX .*@(USING|WHERE)", r"CREATE INDEX ... \1", ""),
    (r"^COPY @FROM DATABASE", "COPY FROM DATABASE", ""),
    (r"^(?:RE)?SET (GLOBAL|LOCAL) @\w", r"A \1 setting", " Settings belong to the connection."),
    (r"^EXPLAIN .*@(ALTER|CREATE|DROP|COPY)", r"EXPLAIN of \1", " Explain its query."),
    (r"(?:AS|MATERIALIZED) \( @(INSERT|UPDATE|DELETE|MERGE|COPY)", r"\1 in a CTE", ""),
    (r"@USING KEY", "A recursive CTE with USING KEY", ""),
    (r"@POSITIONAL JOIN", "POSITIONAL JOIN", " Rows have no order: join on row_number() OVER (ORDER BY ...)."),
    (
        r"JOIN .*(?:@(?:APPROX |EXACT )?NEAREST|(?:APPROX|EXACT) @NEAREST|NEAREST @)",
        "A NEAREST join",
        " Use LATERAL with LIMIT.",
    ),
    (r"JOIN BY \( TYPE @", "JOIN BY", ""),
    (r"@UNION \( (?!SELECT|FROM|VALUES|WITH|\()", "The type UNION", ""),
    (r"@FOR (UPDATE|SHARE)", r"FOR \1", ""),
    (r"SELECT .*@INTO", "SELECT INTO", " Write CREATE TABLE ... AS."),
    (r"@EXPORT_STATE|EXPORT_STATE @", "EXPORT_STATE", ""),
    (r"CONNECT @BY", "CONNECT BY", " Use a recursive CTE."),
    (r"@MATCH_RECOGNIZE|MATCH_RECOGNIZE \( \S+ @", "MATCH_RECOGNIZE", ""),
    (r"@OVERLAPS|OVERLAPS @", "OVERLAPS", ""),
    (r"BETWEEN SYMMETRIC @|BETWEEN SYMMETRIC \S+ @", "BETWEEN SYMMETRIC", ""),
    (r"(YEAR|DAY|HOUR|MINUTE) @TO \w+|@(YEAR|DAY|HOUR|MINUTE) TO \w+", "An interval with a range of units", ""),
)
_CONSTRAINT = r"^(?:CREATE|ALTER) .*TABLE .*@(FOREIGN KEY|REFERENCES)\b"


def unsupported_feature(words: str) -> str | None:
    """The message that refuses the feature at the mark, if one is known."""
    if found := re.search(_CONSTRAINT, words):
        return f"{found[1]} is refused: sqlmr would not enforce a foreign key."
    for pattern, feature, advice in _FEATURES:
        if found := next((match for match in re.finditer(pattern, words) if "@" in match[0]), None):
            return f"{found.expand(feature).strip()} is not supported.{advice}"
    return None
