"""The database folder: stored tables, views, indexes and materialized views."""
