"""What PostgreSQL, MySQL, SQLite, Trino, BigQuery and Snowflake have in common.

`rules.py` has the base of their classes, and `catalog.py` the functions that mean the same in several of them.
"""
