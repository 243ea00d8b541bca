"""Built-in functions that are written in SQL, as macros. Any section can have such functions."""

from sqlmr.compiler.functions.table import Section

session = Section("Session")
session.macro("current_database current_catalog", "() AS 'memory'")
session.macro(
    "current_schema", "() AS coalesce(nullif(split_part(current_setting('search_path'), ',', 1), ''), 'main')"
)

Section("Conditional").macro("pg_typeof", "(value) AS lower(typeof(value))")
Section("Text").macro(
    "overlay",
    """(text VARCHAR, part VARCHAR, start BIGINT) AS overlay(text, part, start, length(part)),
    (text VARCHAR, part VARCHAR, start BIGINT, count BIGINT) AS
        left(text, greatest(start - 1, 0)) || part || substring(text, start + if(count < 0, length(part), count))""",
)
