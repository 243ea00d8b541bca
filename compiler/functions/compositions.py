"""Built-in functions that are written in SQL, as macros. Any section can have such functions."""

from sqlmr.compiler.functions.table import Section

session = Section("Session")
session.macro("current_database current_catalog", "() AS 'memory'")
session.macro("current_schema", "() AS 'main'")
